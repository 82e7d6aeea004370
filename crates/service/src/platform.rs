//! What Windows does otherwise. No command runs agents there, but `connect` and `conform` need this crate.

pub(crate) use self::system::*;

#[cfg(unix)]
mod system {
    use std::{
        fs::{DirBuilder, File, Metadata},
        io,
        os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
        path::Path,
    };

    use nix::{
        libc::O_NONBLOCK,
        sys::signal::{Signal, kill},
        unistd::{self, getpgid},
    };
    use sysinfo::Pid;

    pub(crate) fn make_private_folder(path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    /// For writing. It is made if need be, and keeps what it holds.
    pub(crate) fn open_private_file(path: &Path) -> io::Result<File> {
        File::options().create(true).truncate(false).write(true).mode(0o600).open(path)
    }

    /// For reading. Opening a named pipe would otherwise wait for its writer.
    pub(crate) fn open_without_waiting(path: &Path) -> io::Result<File> {
        File::options().read(true).custom_flags(O_NONBLOCK).open(path)
    }

    /// Tells a file or a folder from a copy, and from a new one of the same name.
    pub(crate) fn file_identity(metadata: &Metadata) -> String {
        format!("{}.{}", metadata.dev(), metadata.ino())
    }

    /// The leader of a process's group.
    pub(crate) fn group_of(process: Pid) -> Option<Pid> {
        getpgid(Some(raw_pid(process)?)).ok()?.as_raw().try_into().ok().map(Pid::from_u32)
    }

    /// The process may have ended already.
    pub(crate) fn end_process(process: Pid, by_force: bool) {
        let signal = if by_force { Signal::SIGKILL } else { Signal::SIGTERM };
        let _ = raw_pid(process).map(|pid| kill(pid, signal));
    }

    fn raw_pid(process: Pid) -> Option<unistd::Pid> {
        process.as_u32().try_into().ok().filter(|&pid| pid > 0).map(unistd::Pid::from_raw)
    }
}

/// A file takes its folder's permissions, a process has no group, and nothing asks one to end.
#[cfg(windows)]
mod system {
    use std::{
        fs::{self, File, Metadata},
        io,
        os::windows::fs::MetadataExt,
        path::Path,
    };

    use sysinfo::{Pid, ProcessesToUpdate, System};

    pub(crate) fn make_private_folder(path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    pub(crate) fn open_private_file(path: &Path) -> io::Result<File> {
        File::options().create(true).truncate(false).write(true).open(path)
    }

    pub(crate) fn open_without_waiting(path: &Path) -> io::Result<File> {
        File::open(path)
    }

    pub(crate) fn file_identity(metadata: &Metadata) -> String {
        metadata.creation_time().to_string()
    }

    pub(crate) fn group_of(_process: Pid) -> Option<Pid> {
        None
    }

    pub(crate) fn end_process(process: Pid, _by_force: bool) {
        let Ok(mut system) = System::new() else { return };
        system.refresh_processes(ProcessesToUpdate::Some(&[process]), true);
        let _ = system.process(process).map(sysinfo::Process::kill);
    }
}
