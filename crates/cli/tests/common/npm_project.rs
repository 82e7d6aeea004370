//! The npm package, installed from its tarball in a project outside the checkout.

#![cfg(unix)]

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

/// A project whose only dependency is the package, with the examples and the tests compiled.
pub(crate) struct Project {
    outside: TempDir,
}

impl Project {
    pub(crate) fn install() -> Self {
        let tarball = root().join("target/e2e/js/purser.tgz");
        assert!(tarball.is_file(), "the package is missing: run e2e/js/install.sh");
        let project = Self { outside: tempfile::tempdir().unwrap() };
        // The tests' tools are found one folder up.
        symlink(root().join("target/e2e/js/node_modules"), project.outside.path().join("node_modules")).unwrap();
        fs::create_dir(project.folder()).unwrap();
        fs::write(project.folder().join("package.json"), r#"{"private": true, "type": "module"}"#).unwrap();
        let sources = ["js/examples", "e2e/js/tests", "e2e/js/tsconfig.json"].map(|path| root().join(path));
        run(project.command("cp").arg("-R").args(sources).arg("."));
        let install = ["install", "--offline", "--no-audit", "--no-fund", "--no-update-notifier"];
        run(project.command("npm").args(install).arg(tarball));
        run(project.command("node").arg("../node_modules/typescript/bin/tsc"));
        project
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder()).env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.outside.path()).env("PURSER_BINARY", env!("CARGO_BIN_EXE_purser"));
        command.env("PURSER_CHROMIUM_LAUNCHER", root().join("e2e/browser/chromium.mjs"));
        command.env("PURSER_RESTIC_FOLDER", root().join("target/e2e/containers/storage"));
        command
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.outside.path().join("project")
    }
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// What a command prints. It must succeed.
pub(crate) fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{stdout}\n{stderr}");
    stdout.into_owned()
}
