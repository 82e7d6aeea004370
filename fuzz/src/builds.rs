//! Dockerfiles, and the `.dockerignore` beside them.

use std::{fs, sync::LazyLock};

use purser_compose::Request;
use purser_images::{Inputs, Recipe};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::assert_printable;

const FILES: [&str; 5] = [".env", "app.py", "src/a.log", "src/lib/b.py", "a b/[c]"];

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().build().unwrap());
static FOLDER: LazyLock<TempDir> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    for file in FILES.map(|file| folder.path().join(file)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }
    folder
});

/// `text` is a Dockerfile, a line of three hyphens, and a `.dockerignore`.
pub(crate) fn check(text: &str) {
    let (dockerfile, ignored) = text.split_once("\n---\n").unwrap_or((text, ""));
    let as_saved = count_of_files_read(dockerfile, ignored);
    for finding in purser_compose::load(&Request::new(FOLDER.path())).findings {
        assert_printable(&finding.to_string());
    }
    if !text.contains(['\r', '\u{feff}']) {
        let from_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(count_of_files_read(&from_windows(dockerfile), &from_windows(ignored)), as_saved);
    }
}

fn count_of_files_read(dockerfile: &str, ignored: &str) -> Option<usize> {
    let context = FOLDER.path().canonicalize().unwrap();
    let recipe = Recipe { dockerfile: context.join("Dockerfile"), context, ..Recipe::default() };
    fs::write(&recipe.dockerfile, dockerfile).unwrap();
    fs::write(recipe.context.join(".dockerignore"), ignored).unwrap();
    let inputs = RUNTIME.block_on(Inputs::read(recipe)).inspect_err(|error| assert_printable(&error.message));
    inputs.ok().map(|inputs| inputs.file_count())
}
