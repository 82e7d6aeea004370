//! The person's files, variables and standard input.

use std::{
    env,
    fs::File,
    io::{self, Read},
    path::Path,
};

use purser_core::spec::SpecText;
use purser_operations::Folder;

use crate::{failure::Failure, output};

/// The current folder, read as Docker Compose would read it.
pub(crate) fn folder() -> Folder {
    let variables = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    Folder::own(variables, || standard_input().map_err(Failure::into_error))
}

fn standard_input() -> Result<String, Failure> {
    String::from_utf8(read(Path::new("-"), SpecText::MAX_BYTES)?)
        .map_err(|_| Failure::bad_input("standard input is not UTF-8 text").hint("save it again as UTF-8"))
}

/// The bytes of a file, or of standard input for `-`.
pub(crate) fn read(file: &Path, limit: usize) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let reader: io::Result<Box<dyn Read>> =
        if is_stdin(file) { Ok(Box::new(io::stdin())) } else { File::open(file).map(|file| Box::new(file) as _) };
    reader.and_then(|reader| reader.take(limit as u64 + 1).read_to_end(&mut bytes)).map_err(|error| {
        Failure::bad_input(format!("cannot read {}: {error}", label(file))).hint("give the path of a file")
    })?;
    if bytes.len() > limit {
        return Err(Failure::bad_input(format!("{} is over {limit} bytes", label(file))).hint("make it smaller"));
    }
    Ok(bytes)
}

fn is_stdin(file: &Path) -> bool {
    file == Path::new("-")
}

pub(crate) fn label(file: &Path) -> String {
    if is_stdin(file) { "standard input".to_owned() } else { output::path(file) }
}
