//! `purser init`.

mod contents;
mod template;

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use purser_compose::{Format, Loaded, PURSER_FILES, Suggestions, is_repository, suggest};
use purser_core::{
    SecretSource,
    spec::{AppName, Finding, Severity},
};
use purser_operations::{
    Source, Template,
    arguments::AppFiles,
    text::{Screen, Tone},
};
use purser_protocol::text::clean;
use serde_json::json;

use self::contents::contents;
use crate::{failure::Failure, input, invocation::Invocation, output};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The app's name. The default is the one that `up` would use now
    #[arg(long, value_name = "NAME")]
    name: Option<AppName>,
    /// The public repository that builds are pushed to, such as ghcr.io/me/shop
    #[arg(long, value_name = "REPOSITORY", value_parser = repository)]
    registry: Option<String>,
    /// Write the files of a ready-made app into a folder that has no project yet
    #[arg(long, conflicts_with = "registry")]
    template: Option<Template>,
}

fn repository(text: &str) -> Result<String, &'static str> {
    if is_repository(text) {
        return Ok(text.to_owned());
    }
    Err("write a repository in lower case and with no tag, such as `ghcr.io/me/shop`")
}

pub(super) fn run(arguments: Arguments, invocation: &Invocation) -> Result<(), Failure> {
    if let Some(template) = arguments.template {
        return template::run(template, arguments.name, invocation);
    }
    let request = input::folder().request(&AppFiles::default())?;
    let source = Source::load(request.clone());
    let first_file = first_file(&source)?;
    let mut existing = PURSER_FILES.into_iter().map(|name| first_file.with_file_name(name));
    if let Some(existing) = existing.find(|path| fs::symlink_metadata(path).is_ok()) {
        let message = format!("{} is there already, and was left as it is", output::path(&existing));
        return Err(Failure::bad_input(message).hint("edit it, and run `purser check` to see what is left to do"));
    }
    // Stating a guess would turn off the check that the running app of that name is this project's.
    let is_guess = arguments.name.is_none() && source.loaded().is_name_guessed;
    let name = match arguments.name {
        Some(name) => name,
        None => present_name(&source)?,
    };
    let path = first_file.with_file_name(PURSER_FILES[0]);
    let suggestions = suggest(&request.name(name.clone()));
    write_new(&path, &contents(&name, is_guess, arguments.registry.as_deref(), &suggestions)).map_err(|error| {
        Failure::failed("OUTPUT_FAILED", format!("cannot write {}: {error}", output::path(&path)))
            .hint("check the folder's permissions and the free space, and run `purser init` again")
    })?;

    let after = source.reread();
    let mut warnings = warnings(source.loaded(), after.loaded(), &name);
    warnings.extend(suggestions.left_to_do.iter().cloned());
    let document = json!({
        "file": path.to_string_lossy(),
        "name": name,
        "valid": after.loaded().spec.is_some(),
        "findings": after.loaded().findings,
        "warnings": warnings,
        "secrets": suggestions.secrets.keys().collect::<Vec<_>>(),
    });
    invocation.print(&document, || format!("Wrote {} for the app {name}.", output::path(&path)))?;
    if !invocation.globals.json {
        output::show_remarks(&left_to_do(after.loaded(), &suggestions, warnings));
    }
    Ok(())
}

fn first_file(source: &Source) -> Result<&Path, Failure> {
    let loaded = source.loaded();
    if loaded.format == Some(Format::Spec) {
        let message = format!("{} is an app spec, and `init` is for a Compose file", source.label());
        return Err(Failure::bad_input(message).hint("put a `name` in the spec, and run `purser up`"));
    }
    loaded.file.as_deref().ok_or_else(|| {
        let failure = Failure::bad_input(format!("there is no project to set up here:\n{}", errors(loaded).join("\n")));
        failure.hint("run `purser init` in the folder that has your compose.yaml or Dockerfile, or pass --template")
    })
}

/// The name that `up` uses without the new file, so that an app which runs already stays the same app.
fn present_name(source: &Source) -> Result<AppName, Failure> {
    source.name().cloned().ok_or_else(|| {
        let reasons = errors(source.loaded());
        if reasons.is_empty() {
            return Failure::bad_input("the folder's name cannot name an app")
                .hint("give one of a-z, 0-9 and `-`, as in `purser init --name shop`");
        }
        Failure::bad_input(format!("the app's name cannot be told:\n{}", reasons.join("\n")))
            .hint("correct that, or give a name, as in `purser init --name shop`")
    })
}

/// Leaves no half-written file, which a second `init` would refuse to replace.
fn write_new(path: &Path, text: &str) -> io::Result<()> {
    File::create_new(path)?.write_all(text.as_bytes()).inspect_err(|_| _ = fs::remove_file(path))
}

/// How the new file changes what `up` deploys.
fn warnings(before: &Loaded, after: &Loaded, name: &AppName) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(unread) = &before.automatic_override {
        warnings.push(format!(
            "purser no longer reads {}; copy what the deployed app needs from it to {}",
            output::path(unread),
            PURSER_FILES[0]
        ));
    }
    match (&before.name, &after.name) {
        (_, Some(used)) if used != name => {
            warnings
                .push(format!("COMPOSE_PROJECT_NAME names the app `{used}` all the same; unset it to use `{name}`"));
        }
        (Some(earlier), _) if earlier != name => warnings.push(format!(
            "this folder's app was called `{earlier}`; if that one runs, it stays billed until `purser down {earlier}`"
        )),
        _ => {}
    }
    warnings
}

fn left_to_do(loaded: &Loaded, suggestions: &Suggestions, warnings: Vec<String>) -> Screen {
    let mut screen = what_was_found(suggestions);
    warnings.into_iter().for_each(|warning| screen.warn(warning));
    for (severity, line) in Finding::summary(&loaded.findings) {
        match severity {
            Severity::Warning => screen.warn(line),
            Severity::Risk => screen.risk(None, line),
            Severity::Error => screen.labelled(Tone::Danger, "to do: ", line),
            _ => {}
        }
    }
    if !suggestions.files_for_other_machines.is_empty() {
        screen.hint(format!(
            "another machine, such as CI, needs {} too, but not the lines with secrets",
            suggestions.files_for_other_machines.iter().cloned().collect::<Vec<_>>().join(" and ")
        ));
    }
    if lacks_a_registry(loaded) {
        screen.hint(
            "on a real network, builds need a public repository; run `docker login`, and name one as \
             `x-purser.registry`, unless PURSER_REGISTRY or config.toml does",
        );
    }
    screen.hint(match loaded.spec {
        Some(_) => "run `purser up`, which shows the price and asks first",
        None => "see to each `to do`, and run `purser check` until it passes; then run `purser up`",
    });
    screen
}

fn what_was_found(suggestions: &Suggestions) -> Screen {
    let mut screen = Screen::default();
    for (source, verb) in [(SecretSource::Generate, "generate"), (SecretSource::Ask, "ask once for")] {
        let names = suggestions.secrets.iter().filter(|(_, own)| **own == source).map(|(name, _)| name.as_str());
        let names = names.collect::<Vec<_>>().join(", ");
        if !names.is_empty() {
            screen.say(format!("purser will {verb} {names}."));
        }
    }
    if !suggestions.secrets.is_empty() {
        screen.say(
            "Secrets live with the app, and the values in your env files stay for Docker. An app that runs already \
             keeps the values that it has.",
        );
    }
    for (service, variables) in &suggestions.environments {
        for (name, value) in variables.iter().filter(|(_, value)| value.starts_with("${PURSER_")) {
            screen.say(format!("{} of {} is now {value}, in place of localhost.", clean(name), clean(service)));
        }
    }
    screen
}

fn lacks_a_registry(loaded: &Loaded) -> bool {
    let Some(spec) = &loaded.spec else { return false };
    let provenance = &spec.origin().provenance;
    provenance.registry.is_none() && provenance.services.values().any(|service| service.build.is_some())
}

fn errors(loaded: &Loaded) -> Vec<String> {
    let errors = loaded.findings.iter().filter(|finding| finding.severity == Severity::Error);
    Finding::summary(errors).into_iter().map(|(_, line)| line).collect()
}
