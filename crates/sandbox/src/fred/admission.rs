//! The images that Fred v0.14 refuses to run.

use std::collections::BTreeMap;

use purser_protocol::manifest::clean_path;

const MAX_VOLUMES: usize = 16;
const MAX_PATH_BYTES: usize = 4096;
const MAX_VOLUME_BYTES: usize = 16 << 10;
const MAX_LABELS: usize = 128;
const MAX_LABEL_BYTES: usize = 64 << 10;
const RESERVED_PATHS: [&str; 3] = ["/", "/tmp", "/run"];
const RESERVED_TREES: [&str; 4] = ["/proc", "/sys", "/dev", "/_wp"];
const RESERVED_LABELS: [&str; 3] = ["fred.", "traefik.", COMPOSE_LABELS];
const COMPOSE_LABELS: &str = "com.docker.compose.";
/// Compose puts these on every image that it builds.
const TOLERATED_COMPOSE_LABELS: [&str; 4] = ["project", "service", "version", "image.builder"];

/// Why an image with these `VOLUME`s and labels is refused, if it is. A tenant is told only that the pull failed.
pub(super) fn refusal(volumes: &[String], labels: &BTreeMap<String, String>) -> Option<String> {
    let label_bytes: usize = labels.iter().map(|(name, value)| name.len() + value.len()).sum();
    if volumes.len() > MAX_VOLUMES || volumes.iter().map(String::len).sum::<usize>() > MAX_VOLUME_BYTES {
        return Some(format!("it has over {MAX_VOLUMES} VOLUMEs, or over {MAX_VOLUME_BYTES} bytes of them"));
    } else if labels.len() > MAX_LABELS || label_bytes > MAX_LABEL_BYTES {
        return Some(format!("it has over {MAX_LABELS} labels, or over {MAX_LABEL_BYTES} bytes of them"));
    } else if let Some(name) = labels.keys().find(|name| is_reserved_label(name)) {
        return Some(format!("its label {name:?} is reserved"));
    }
    volumes.iter().find_map(|path| Some(format!("its VOLUME {path:?} {}", volume_fault(path, volumes)?)))
}

fn volume_fault(path: &str, all: &[String]) -> Option<&'static str> {
    let is_inside = |folder: &str| path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'));
    if path.len() > MAX_PATH_BYTES {
        Some("is too long")
    } else if !path.starts_with('/') || clean_path(path) != path {
        Some("is not an absolute path in its shortest form")
    } else if RESERVED_PATHS.contains(&path) || RESERVED_TREES.iter().any(|tree| path == *tree || is_inside(tree)) {
        Some("is reserved")
    } else if all.iter().any(|other| is_inside(other)) {
        Some("lies inside another")
    } else {
        None
    }
}

fn is_reserved_label(name: &str) -> bool {
    let is_tolerated = name.strip_prefix(COMPOSE_LABELS).is_some_and(|rest| TOLERATED_COMPOSE_LABELS.contains(&rest));
    let name = name.to_lowercase();
    !is_tolerated && RESERVED_LABELS.iter().any(|prefix| name.starts_with(prefix))
}
