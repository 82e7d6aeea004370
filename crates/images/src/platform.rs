//! All that differs between Unix and Windows.

pub(crate) use implementation::*;

#[cfg(unix)]
mod implementation {
    use std::{
        borrow::Cow,
        fs::{File, Metadata, Permissions},
        io,
        os::unix::{ffi::OsStrExt, fs::PermissionsExt},
        path::Path,
    };

    use tokio::{io::AsyncRead, net::unix::pipe, process::ChildStdout};

    pub(crate) const SOCKET_SCHEME: &str = "unix://";

    pub(crate) fn path_bytes(path: &Path) -> Cow<'_, [u8]> {
        path.as_os_str().as_bytes().into()
    }

    pub(crate) fn make_link(target: &Path, link: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(target, link)
    }

    pub(crate) fn mode_in_image(metadata: &cap_std::fs::Metadata) -> u32 {
        cap_std::fs::PermissionsExt::mode(&metadata.permissions())
    }

    pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
        file.set_permissions(Permissions::from_mode(mode))
    }

    pub(crate) fn is_program(metadata: &Metadata) -> bool {
        metadata.is_file() && metadata.permissions().mode() & 0o111 != 0
    }

    pub(crate) fn private_folder(prefix: &str) -> io::Result<tempfile::TempDir> {
        tempfile::Builder::new().prefix(prefix).permissions(Permissions::from_mode(0o700)).tempdir()
    }

    pub(crate) fn async_reader(reader: io::PipeReader) -> io::Result<impl AsyncRead + Unpin> {
        pipe::Receiver::from_owned_fd(reader.into())
    }

    pub(crate) fn blocking_reader(output: ChildStdout) -> io::Result<File> {
        output.into_owned_fd().map(File::from)
    }
}

#[cfg(windows)]
mod implementation {
    use std::{
        borrow::Cow,
        fs::{File, Metadata},
        io,
        os::windows::io::OwnedHandle,
        path::Path,
    };

    use tokio::{io::AsyncRead, process::ChildStdout};

    pub(crate) const SOCKET_SCHEME: &str = "npipe://";

    pub(crate) fn path_bytes(path: &Path) -> Cow<'_, [u8]> {
        path.to_string_lossy().replace('\\', "/").into_bytes().into()
    }

    pub(crate) fn make_link(target: &Path, link: &Path) -> io::Result<()> {
        std::os::windows::fs::symlink_file(target, link)
    }

    /// Windows has no modes, and its Docker client gives every file this one.
    pub(crate) fn mode_in_image(_: &cap_std::fs::Metadata) -> u32 {
        0o755
    }

    pub(crate) fn set_mode(_: &File, _: u32) -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn is_program(metadata: &Metadata) -> bool {
        metadata.is_file()
    }

    /// The folder for temporary files is in the user's profile, which is private.
    pub(crate) fn private_folder(prefix: &str) -> io::Result<tempfile::TempDir> {
        tempfile::Builder::new().prefix(prefix).tempdir()
    }

    pub(crate) fn async_reader(reader: io::PipeReader) -> io::Result<impl AsyncRead + Unpin> {
        ChildStdout::from_std(OwnedHandle::from(reader).into())
    }

    pub(crate) fn blocking_reader(output: ChildStdout) -> io::Result<File> {
        output.into_owned_handle().map(File::from)
    }
}
