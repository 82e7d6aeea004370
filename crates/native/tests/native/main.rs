//! The native adapters, on temporary folders and on servers that the tests start.

mod damaged_journal;
mod files;
mod http;
mod journal;
mod journal_search;
mod server;
mod wallet;

use std::path::Path;

#[track_caller]
fn assert_private(path: &Path) {
    let metadata = path.metadata().unwrap();
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&metadata) & 0o777,
        if metadata.is_dir() { 0o700 } else { 0o600 },
        "{path:?}"
    );
    if metadata.is_dir() {
        path.read_dir().unwrap().for_each(|entry| assert_private(&entry.unwrap().path()));
    }
}
