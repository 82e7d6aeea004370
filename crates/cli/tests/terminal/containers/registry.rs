//! The registries on an engine's machine. They stand in for docker.io and ghcr.io, and demand a login for pushing.

use std::{
    fs,
    path::PathBuf,
    process::{Child, Command},
};

use crate::user::eventually;

pub(super) const PASSWORD: &str = "made-up-login";
/// `me:made-up-login`, as Docker stores it and sends it.
pub(super) const LOGIN: &str = "bWU6bWFkZS11cC1sb2dpbg==";

/// The controls of `e2e/registry/serve.sh`.
pub(super) struct Registry {
    pub(super) folder: PathBuf,
}

impl Registry {
    /// The certificate that a client must trust.
    pub(super) fn authority(&self) -> PathBuf {
        self.folder.join("authority.pem")
    }

    /// How many requests to write ghcr.io has had.
    pub(super) fn writes(&self) -> usize {
        let log = fs::read_to_string(self.folder.join("ghcr.io.log")).unwrap();
        ["\"POST /v2/", "\"PATCH /v2/", "\"PUT /v2/"].iter().map(|request| log.matches(request).count()).sum()
    }

    /// Whether a blob on ghcr.io has this text, once unpacked. It shares no code with purser's own search.
    pub(super) fn has_been_pushed(&self, text: &str) -> bool {
        let script =
            r#"gzip --decompress --stdout --force ghcr.io/docker/registry/v2/blobs/*/*/*/data | grep -qaF "$0""#;
        Command::new("sh").args(["-c", script, text]).current_dir(&self.folder).status().unwrap().success()
    }

    /// Whether pulling from under `me/` needs the login too.
    pub(super) fn set_private(&self, is_private: bool) {
        let flag = self.folder.join("private");
        if is_private { fs::write(flag, "") } else { fs::remove_file(flag) }.unwrap();
    }

    /// Starts a command, and kills it while its push waits for the registry. That push is then refused.
    pub(super) fn kill_during_push(&self, start: impl FnOnce() -> Child) {
        fs::write(self.folder.join("hold"), "").unwrap();
        let mut command = start();
        eventually("the push begins", || self.folder.join("held").exists());
        command.kill().and_then(|()| command.wait()).unwrap();
        fs::remove_file(self.folder.join("hold")).unwrap();
    }
}
