//! The images that Fred v0.14 refuses. It says only that the pull failed, and only after the lease is paid for.

use purser_protocol::{
    manifest::{clean_path, path_segments},
    text::clean_to,
};

use crate::model::Image;

const MAX_VOLUMES: usize = 16;
const MAX_VOLUME_BYTES: usize = 4096;
const MAX_VOLUME_BYTES_IN_ALL: usize = 16 << 10;
const MAX_LABELS: usize = 128;
const MAX_LABEL_BYTES_IN_ALL: usize = 64 << 10;
/// Compose writes these into the images that it builds.
const TOLERATED_COMPOSE_LABELS: [&str; 4] = ["project", "service", "version", "image.builder"];

/// Why the image would be refused, to follow its name in a sentence.
pub(super) fn objection_of_fred(Image { volumes, labels, .. }: &Image) -> Option<String> {
    if volumes.len() > MAX_VOLUMES {
        return Some(format!("has {} VOLUMEs, and may have {MAX_VOLUMES}", volumes.len()));
    }
    let lengths = || volumes.iter().map(String::len);
    if lengths().any(|length| length > MAX_VOLUME_BYTES) || lengths().sum::<usize>() > MAX_VOLUME_BYTES_IN_ALL {
        return Some("has VOLUMEs whose paths are too long".to_owned());
    }
    if let Some((volume, fault)) = volumes.iter().find_map(|volume| Some((volume, volume_fault(volume, volumes)?))) {
        return Some(format!("has the VOLUME {}, which {fault}", clean_to(volume, 200)));
    }
    let label_bytes: usize = labels.iter().map(|(key, value)| key.len() + value.len()).sum();
    if labels.len() > MAX_LABELS || label_bytes > MAX_LABEL_BYTES_IN_ALL {
        return Some(format!("has more than {MAX_LABELS} labels, or more than 64 KiB of them"));
    }
    let reserved = labels.keys().find(|key| is_reserved(&key.to_lowercase()))?;
    Some(format!("has the label {}, which providers reserve", clean_to(reserved, 200)))
}

fn volume_fault(volume: &str, all: &[String]) -> Option<&'static str> {
    let segments = path_segments(volume);
    let is_inside = |other: &String| other != volume && segments.starts_with(&path_segments(other));
    match segments[..] {
        _ if clean_path(volume) != volume => Some("is not a plain absolute path without a final `/`"),
        [] | ["tmp" | "run"] | ["proc" | "sys" | "dev" | "_wp", ..] => Some("is a folder that the provider mounts"),
        _ if all.iter().any(is_inside) => Some("lies inside another"),
        _ => None,
    }
}

fn is_reserved(label: &str) -> bool {
    match label.strip_prefix("com.docker.compose.") {
        Some(rest) => !TOLERATED_COMPOSE_LABELS.contains(&rest),
        None => label.starts_with("fred.") || label.starts_with("traefik."),
    }
}
