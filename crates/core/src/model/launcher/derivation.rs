//! A derived image: a service's own, with one small layer for what the launcher cannot do on a read-only root.

use std::collections::BTreeSet;

use purser_protocol::{MetaHash, manifest::ImageRef};
use serde_json::json;

use super::shell::compact;
use crate::model::{Image, RESTIC_IMAGE};

const SCRIPT: &str = include_str!("derive.sh");
/// Its one program is static, and so runs in any image.
const BUSYBOX_IMAGE: &str = "docker.io/library/busybox:musl";
/// Its `/usr/local/bin/rclone` is static too.
const RCLONE_IMAGE: &str = "docker.io/rclone/rclone:1.73.3";
const KEY_DIGITS: usize = 24;

/// One thing that a derived image adds.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Addition {
    /// Every derived image has BusyBox, so this adds nothing more.
    Shell,
    /// A link to where the launcher stores the carried file or folder of this path.
    Link(String),
    /// A file with this text, which has a shell read the carried script of this path.
    Script(String, String),
    /// A folder that any user may write to once it is a tmpfs.
    OpenFolder(String),
    Volume(String),
    /// restic, with the authorities that it trusts.
    Restic,
    /// rclone, through which restic reaches some kinds of storage.
    Rclone,
}

/// An image for a host to build. It holds the paths of the user's files, and nothing of their content.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct Derivation {
    /// The same on any machine, for the same base and additions.
    pub key: String,
    /// The base's name as it may be printed.
    pub base: String,
    /// It copies nothing from a context.
    pub dockerfile: String,
}

/// Where a host has put a derived image.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub enum DerivedImage {
    /// In the sandbox's container engine, under this name.
    InEngine(String),
    /// In a registry, under this name.
    Pushed(String),
}

impl Derivation {
    /// Its tag is not a build's, since it makes nothing of the user's public.
    pub fn name_in(&self, repository: &str) -> String {
        format!("{repository}:derived-{}", self.key)
    }

    pub(super) fn of(name: &str, shown: &str, base: &Image, additions: &BTreeSet<Addition>) -> Self {
        let owner_of = base.volumes.first().map_or("", String::as_str);
        let mut run = ["/.purser/busybox", "sh", "-c", &compact(SCRIPT), "sh"].map(str::to_owned).to_vec();
        let mut volumes = Vec::new();
        for addition in additions {
            let words = match addition {
                Addition::Shell | Addition::Restic | Addition::Rclone => continue,
                Addition::Link(path) => ["link", path, ""],
                Addition::Script(path, text) => ["script", path, text],
                Addition::OpenFolder(path) => ["open", path, ""],
                Addition::Volume(path) => {
                    volumes.push(path);
                    ["volume", path, owner_of]
                }
            };
            run.extend(words.map(str::to_owned));
        }
        // Only the JSON form of an instruction is free of a Dockerfile's own quoting.
        let mut steps =
            vec![format!("COPY --from={BUSYBOX_IMAGE} /bin/busybox /.purser/busybox"), format!("RUN {}", json!(run))];
        if additions.contains(&Addition::Restic) {
            steps.push(format!("COPY --from={RESTIC_IMAGE} /usr/bin/restic /.purser/restic"));
            steps.push(format!(
                "COPY --from={RESTIC_IMAGE} /etc/ssl/certs/ca-certificates.crt /.purser/authorities.pem"
            ));
        }
        if additions.contains(&Addition::Rclone) {
            steps.push(format!("COPY --from={RCLONE_IMAGE} /usr/local/bin/rclone /.purser/bin/rclone"));
        }
        if !base.start.user.is_empty() {
            steps.insert(0, "USER 0".to_owned());
            steps.push(format!("USER {}", base.start.user.replace(|letter| !is_plain(letter), "")));
        }
        if !volumes.is_empty() {
            steps.push(format!("VOLUME {}", json!(volumes)));
        }
        let steps = steps.join("\n");
        let key = MetaHash::of(format!("{}\n{steps}", base.configuration_digest).as_bytes()).to_string();
        let source = match name.parse::<ImageRef>() {
            Ok(image) if base.local.is_none() => format!("{}/{}@{}", image.registry(), image.path(), base.digest),
            _ => name.to_owned(),
        };
        Self {
            key: key.chars().take(KEY_DIGITS).collect(),
            base: shown.to_owned(),
            dockerfile: format!("FROM {source}\n{steps}\n"),
        }
    }
}

/// A Dockerfile expands variables and quotes in `USER` and `VOLUME`, so those take only such letters.
pub(super) fn is_plain(letter: char) -> bool {
    !letter.is_control() && !"$\\\"'`".contains(letter)
}
