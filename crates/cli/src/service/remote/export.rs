//! `purser console export`.

use std::{fs, path::PathBuf};

use purser_console::EXPORT_MARK;
use serde_json::json;

use crate::{failure::Failure, output};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write the console's files into a folder, for any static host
    Export {
        /// A new or empty folder, or one with an earlier export
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

pub(super) fn run(Command::Export { folder }: Command, json: bool) -> Result<(), Failure> {
    let shown = output::path(&folder);
    let is_earlier_export = fs::read_to_string(folder.join("index.html")).is_ok_and(|page| page.contains(EXPORT_MARK));
    if !is_earlier_export && purser_console::exported().any(|(path, _)| folder.join(path).exists()) {
        return Err(Failure::bad_input(format!(
            "{shown} has files of another site, which the console's would replace"
        ))
        .hint("give a new folder"));
    }
    for (path, content) in purser_console::exported() {
        let path = folder.join(path);
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, content)).map_err(|error| {
            Failure::failed("STORAGE_FAILED", format!("cannot write {}: {error}", output::path(&path)))
        })?;
    }
    if json {
        return output::json(&json!({"folder": folder.to_string_lossy()}));
    }
    output::data(shown)?;
    output::say(
        "Host this folder over https, on a domain that serves nothing else and that only you can publish to. \
         Then pass its address to `purser serve` as --console.",
    );
    Ok(())
}
