//! The little that an import reads from a Dockerfile, and the Compose file that a lone Dockerfile stands for.

use std::path::Path;

use purser_core::spec::AppName;
use serde_json::json;

use crate::{disk::Text, import::Import};

pub(crate) const NAME: &str = "Dockerfile";

pub(crate) fn is_dockerfile(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == NAME)
}

pub(crate) fn as_compose_file(import: &Import, file: &Text, name: Option<AppName>) -> Option<Text> {
    let Some(port) = exposed_port(&file.text) else {
        import.refuse(format!(
            "{} does not say which port the app serves on; add a line such as `EXPOSE 8080` to its last stage, or \
             write a compose.yaml",
            file.label
        ));
        return None;
    };
    // Some providers give all of a wallet's apps one network, where two services called `web` would clash.
    let service = name.as_ref().map_or("web", AppName::as_str);
    let text = json!({"services": {service: {"build": ".", "ports": [format!("{port}:{port}")]}}}).to_string();
    Some(Text { path: file.path.clone(), label: file.label.clone(), text })
}

/// The first TCP port of the last stage. Only that one is made public.
fn exposed_port(dockerfile: &str) -> Option<u16> {
    let instructions = instructions(dockerfile);
    let last_stage = instructions.rsplit(|(keyword, _)| keyword == "FROM").next()?;
    let mut ports = last_stage.iter().filter(|(keyword, _)| keyword == "EXPOSE").flat_map(|(_, ports)| ports);
    ports.find_map(|port| port.strip_suffix("/tcp").unwrap_or(port).parse().ok())
}

/// The sources of `COPY` and `ADD`, from the context. One with a wildcard or a variable stands for its folder.
pub(crate) fn copied_paths(dockerfile: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for (keyword, words) in instructions(dockerfile) {
        if !matches!(keyword.as_str(), "COPY" | "ADD") || words.iter().any(|word| word.starts_with("--from=")) {
            continue;
        }
        for source in words.iter().rev().skip(1).filter(|word| !word.starts_with("--")) {
            let parts = source.trim_matches(['[', ']', '"', ',']).split('/').filter(|part| !matches!(*part, "" | "."));
            paths.push(parts.take_while(|part| !part.contains(['*', '?', '$'])).collect::<Vec<_>>().join("/"));
        }
    }
    paths
}

/// Each keyword in capitals, with the words after it.
fn instructions(dockerfile: &str) -> Vec<(String, Vec<String>)> {
    let lines = dockerfile.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let joined = lines.collect::<Vec<_>>().join("\n").replace("\\\n", " ");
    let instruction = |line: &str| {
        let mut words = line.split_whitespace();
        Some((words.next()?.to_ascii_uppercase(), words.map(str::to_owned).collect()))
    };
    joined.lines().filter_map(instruction).collect()
}
