//! Which git repository a file lies in.

use std::{
    io::{self, Read},
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use purser_core::spec::ProjectId;

use crate::variables::WITHHELD;

/// A repository's settings can include any file, and a pipe would keep git waiting for ever.
const DEADLINE: Duration = Duration::from_secs(5);
const MAX_OUTPUT: u64 = 1 << 20;

/// There is none outside a repository, in one without a remote, or where git is not installed.
pub(crate) fn project_of(file: &Path) -> Option<ProjectId> {
    // In a worktree or a submodule `.git` is a file that names the real folder, which git follows.
    let root = file.ancestors().skip(1).find(|folder| folder.join(".git").exists())?;
    let listing = list_remotes(root)?;
    let remotes = listing.lines().filter_map(|line| line.split_once(" (fetch)")?.0.split_once('\t'));
    let (_, remote) = remotes.min_by_key(|(name, _)| *name != "origin")?;
    // A relative path names another repository from each place.
    if remote.starts_with('.') {
        return None;
    }
    let parts: Vec<_> = file.strip_prefix(root).ok()?.iter().map(|part| part.to_string_lossy()).collect();
    Some(ProjectId::new(remote, &parts.join("/")))
}

fn list_remotes(root: &Path) -> Option<String> {
    let mut command = Command::new("git");
    command.arg("--git-dir").arg(root.join(".git")).args(["remote", "-v"]);
    // In a git hook the first two describe the hook's repository, which need not be the file's.
    for name in ["GIT_COMMON_DIR", "GIT_WORK_TREE"].into_iter().chain(WITHHELD) {
        command.env_remove(name);
    }
    let mut git = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let (sender, receiver) = mpsc::channel();
    if let Some(output) = git.stdout.take() {
        thread::spawn(move || sender.send(io::read_to_string(output.take(MAX_OUTPUT))));
    }
    let listing = receiver.recv_timeout(DEADLINE);
    _ = git.kill();
    _ = git.wait();
    listing.ok()?.ok()
}
