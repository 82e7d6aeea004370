//! Files and folders that only their owner can read. Windows has no modes, and relies on the profile's own.

#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, Read, Write},
    path::Path,
};

use purser_protocol::text::clean_to;
use tempfile::NamedTempFile;

/// Creates a folder and its missing parents as 0700. One that exists is left as it is.
pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)
}

/// Options for writing under which a new file is 0600.
pub(crate) fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.write(true);
    options
}

/// Whether anyone but the owner has any access.
#[cfg(unix)]
pub(crate) fn is_shared(path: &Path) -> io::Result<bool> {
    Ok(fs::metadata(path)?.permissions().mode() & 0o077 != 0)
}

#[cfg(not(unix))]
pub(crate) fn is_shared(path: &Path) -> io::Result<bool> {
    fs::metadata(path).map(|_| false)
}

/// Takes away all access but the owner's.
pub(crate) fn restrict(path: &Path) -> io::Result<()> {
    if is_shared(path)? {
        #[cfg(unix)]
        fs::set_permissions(path, fs::Permissions::from_mode(if path.is_dir() { 0o700 } else { 0o600 }))?;
    }
    Ok(())
}

/// Writes a 0600 file whole or not at all, and durably, in place of any that is there.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    stage(path, bytes)?.persist(path)?;
    sync_folder(path)
}

/// Like [`replace`], but fails with [`io::ErrorKind::AlreadyExists`] rather than replace anything.
pub(crate) fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    stage(path, bytes)?.persist_noclobber(path)?;
    sync_folder(path)
}

fn stage(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(folder_of(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Makes it durable that `path` is, or is no longer, in its folder.
pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder_of(path))?.sync_all() } else { Ok(()) }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// An ordinary file of at most `limit` bytes. A pipe or a device is refused, since reading one may never end.
pub fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not an ordinary file"));
    }
    let mut bytes = Vec::new();
    if File::open(path)?.take(limit.saturating_add(1)).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("it is over {limit} bytes")));
    }
    Ok(bytes)
}

/// The same, for a file of UTF-8 text.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    String::from_utf8(read_bytes(path, limit)?).map_err(|_| io::Error::other("it is not UTF-8 text; save it as that"))
}

/// A path as it may stand in a message.
pub(crate) fn shown(path: &Path) -> String {
    clean_to(&path.to_string_lossy(), 1024)
}

/// Runs file work off the runtime's threads. It finishes even if the caller stops waiting.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
