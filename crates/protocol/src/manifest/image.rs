//! References to container images.

use std::{fmt, net::Ipv6Addr, str::FromStr};

use super::{InvalidValue, problem::Complaint};
use crate::ids::as_text;

const DOCKER_HUB: &str = "docker.io";

/// `[registry/]path[:tag][@sha256:digest]`. It displays in full, as `docker.io/library/nginx:1.27`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ImageRef {
    registry: String,
    path: String,
    tag: Option<String>,
    digest: Option<String>,
}

impl ImageRef {
    /// The registries that a provider allows unless its operator says otherwise. No route tells which.
    pub const DEFAULT_REGISTRIES: [&str; 2] = [DOCKER_HUB, "ghcr.io"];

    /// The registry's host, with any port; `docker.io` if none was written.
    pub fn registry(&self) -> &str {
        &self.registry
    }

    /// The repository, such as `library/nginx`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The tag, if one was written.
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    /// The digest with its `sha256:`, if one was written.
    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref()
    }

    /// Whether its registry is one of [`Self::DEFAULT_REGISTRIES`].
    pub fn is_on_default_registry(&self) -> bool {
        Self::DEFAULT_REGISTRIES.contains(&self.registry())
    }
}

impl FromStr for ImageRef {
    type Err = InvalidValue;

    // The text is never quoted back: people try to put registry passwords in it.
    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let (name, digest) = text.split_once('@').map_or((text, None), |(name, digest)| (name, Some(digest)));
        let (name, tag) = match name.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (name, None),
        };
        let (registry, path) = match name.split_once('/') {
            Some(("index.docker.io", path)) => (DOCKER_HUB, path),
            Some((first, path)) if names_a_registry(first) => (first, path),
            _ => (DOCKER_HUB, name),
        };
        let path =
            if registry == DOCKER_HUB && !path.contains('/') { format!("library/{path}") } else { path.to_owned() };

        let fault = if text.contains("://") {
            Complaint::with_remedy("an image is not a URL", "leave out the scheme, as in \"ghcr.io/team/app:1.0\"")
        } else if text.contains(char::is_whitespace) {
            "an image cannot hold white space".into()
        } else if is_sha256(text) {
            Complaint::with_remedy("a local image id cannot be pulled", "push the image and give its name")
        } else if digest.is_some_and(|digest| !digest.strip_prefix("sha256:").is_some_and(is_sha256)) {
            "what follows `@` must be `sha256:` and 64 lower-case hex digits".into()
        } else if tag.is_some_and(|tag| !is_tag(tag)) {
            "a tag is 1 to 128 letters, digits, `_`, `.` and `-`, and does not start with `.` or `-`".into()
        } else if !is_registry(registry) {
            "the image's registry must be a host name, with a port if it needs one".into()
        } else if path.contains(|c: char| c.is_ascii_uppercase()) {
            "an image's name must be in lower case".into()
        } else if !path.split('/').all(is_path_segment) {
            "an image's name is runs of a-z and 0-9 joined by `/`, `.`, `_`, `__` or hyphens, as in \"team/my-app:1.0\""
                .into()
        } else if path.len() > 255 {
            "an image's name is at most 255 characters".into()
        } else {
            let (tag, digest) = (tag.map(str::to_owned), digest.map(str::to_owned));
            return Ok(Self { registry: registry.to_owned(), path, tag, digest });
        };
        Err(InvalidValue(fault))
    }
}

impl fmt::Display for ImageRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.registry, self.path)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

as_text!(ImageRef);

fn names_a_registry(segment: &str) -> bool {
    segment == "localhost" || segment.contains(|c: char| c == '.' || c == ':' || c.is_ascii_uppercase())
}

fn is_registry(text: &str) -> bool {
    let host = match text.rsplit_once(':') {
        Some((host, port)) if !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => text,
    };
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        // `my_team.x/app` is no host name, but the grammar takes it as a path.
        None => host.split('.').all(is_label) || is_path_segment(text),
    }
}

fn is_path_segment(segment: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_joint = |joint: &str| matches!(joint, "." | "_" | "__") || joint.chars().all(|c| c == '-');
    segment.starts_with(plain) && segment.ends_with(plain) && segment.split(plain).all(is_joint)
}

fn is_tag(tag: &str) -> bool {
    (1..=128).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-'))
}

fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
