//! Paths inside a container, whose rules do not depend on the host's.

/// The names in a path, with `.`, `..` and spare slashes resolved. Nothing is above the root.
pub fn path_segments(path: &str) -> Vec<&str> {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            name => segments.push(name),
        }
    }
    segments
}

/// The absolute path that [`path_segments`] spell.
pub fn clean_path(path: &str) -> String {
    format!("/{}", path_segments(path).join("/"))
}
