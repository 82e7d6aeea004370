//! Which file of which git repository an app came from.

use purser_protocol::MetaHash;

/// Names the way in which the hash is made, so that a later way is never compared with this one.
const VERSION: &str = "git1:";

/// A hash of a git remote and a file's path in that repository. Every clone gives the same one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct ProjectId(String);

impl ProjectId {
    /// `path` starts at the repository's root, and has `/` between its parts.
    pub fn new(remote: &str, path: &str) -> Self {
        let hash = MetaHash::of(format!("{}\n{path}", repository(remote)).as_bytes());
        Self(format!("{VERSION}{hash}"))
    }

    /// Reads a label's value.
    pub(crate) fn from_label(label: String) -> Option<Self> {
        label.starts_with(VERSION).then_some(Self(label))
    }

    pub(crate) fn as_label(&self) -> &str {
        &self.0
    }
}

/// A remote as `host/path`. The scheme, the port and the credentials differ between clones of one repository.
fn repository(remote: &str) -> String {
    let remote = remote.trim().to_lowercase();
    let after_scheme = remote.split_once("://").map(|(_, rest)| rest);
    let address = after_scheme.unwrap_or(&remote).rsplit('@').next().unwrap_or_default();
    let address = address.split(['?', '#']).next().unwrap_or_default();
    let (host, path) = if after_scheme.is_some() {
        address.split_once('/').unwrap_or((address, ""))
    } else {
        address.split_once(':').unwrap_or(("", address))
    };

    let path = path.trim_end_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    // Azure DevOps has `_git` only in its HTTPS addresses, and `v3` only in the others. Bitbucket's HTTPS has `scm`.
    let mut parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | "_git")).collect();
    if matches!(parts[..], ["v3" | "scm", _, _, ..]) {
        parts.remove(0);
    }
    format!("{}/{}", forge(host), parts.join("/"))
}

/// A host's name, without what tells its ways in apart.
fn forge(host: &str) -> &str {
    let host = host.split(':').next().unwrap_or_default();
    let host = ["ssh.", "altssh.", "www."].iter().find_map(|prefix| host.strip_prefix(prefix)).unwrap_or(host);
    // People with two accounts give ssh an alias for each, by custom in the form `github.com-work`.
    let Some(last_dot) = host.rfind('.') else { return host };
    host[last_dot..].find('-').map_or(host, |hyphen| &host[..last_dot + hyphen])
}
