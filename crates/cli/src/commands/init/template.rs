//! `purser init --template`.

use std::{env, fs, path::Path};

use purser_core::spec::AppName;
use purser_operations::{Source, Template, arguments::AppFiles, text::Screen, write_template_files};
use serde_json::json;

use crate::{failure::Failure, input, invocation::Invocation, output};

pub(super) fn run(template: Template, name: Option<AppName>, invocation: &Invocation) -> Result<(), Failure> {
    let folder =
        env::current_dir().map_err(|error| Failure::bad_input(format!("cannot use the current folder: {error}")))?;
    let is_guess = name.is_none();
    let name = name.or_else(|| AppName::derive(folder.file_name()?.to_str()?)).ok_or_else(|| {
        Failure::bad_input("the folder's name cannot name an app").hint("give one of a-z, 0-9 and `-` with --name")
    })?;
    let mut files = template.files(&name);
    // Stating a guess would turn off the check that the running app of that name is this project's.
    if is_guess && let Some((_, compose)) = files.first_mut() {
        *compose = compose.replacen("\nname: ", "\n# name: ", 1);
    }
    let paths: Vec<_> = files.iter().map(|(path, _)| *path).collect();
    let request = input::folder().request(&AppFiles::default())?;
    refuse_to_mix(&Source::load(request.clone().confined()), &paths)?;
    write_template_files(&files, &folder).map_err(|error| {
        Failure::failed("OUTPUT_FAILED", format!("cannot write the template's files: {error}"))
            .hint("check the folder's permissions and the free space, and run the command again")
    })?;

    let written = Source::load(request);
    let loaded = written.loaded();
    let document = json!({
        "file": paths.first(),
        "files": paths,
        "name": name,
        "valid": loaded.spec.is_some(),
        "findings": loaded.findings,
    });
    invocation.print(&document, || format!("Wrote {} for the app {name}.", paths.join(" and ")))?;
    written.spec()?;
    if !invocation.globals.json {
        let mut screen = Screen::default();
        screen.say(format!("Once it runs: {}", template.card().first_step));
        screen.hint("run `purser up`, which shows the price and asks first");
        output::show_remarks(&screen);
    }
    Ok(())
}

/// A second Compose file would hide the first, or be hidden by it.
fn refuse_to_mix(present: &Source, paths: &[&str]) -> Result<(), Failure> {
    let taken = paths.iter().map(Path::new).find(|path| fs::symlink_metadata(path).is_ok());
    let Some(existing) = taken.or(present.loaded().file.as_deref()) else { return Ok(()) };
    let message = format!("{} is there already, so nothing was written", output::path(existing));
    Err(Failure::bad_input(message).hint("run this in a new, empty folder"))
}
