//! The only code that reads files, and so the only place where confinement is enforced.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Read},
    path::{Component, Path, PathBuf},
};

use cap_std::{ambient_authority, fs::Dir};
use purser_core::spec::{BuildConfinement, SpecText};
use purser_protocol::text::clean_to;

use crate::Request;

/// A file's text, or text that stands in for one.
pub(crate) struct Text {
    /// From the request's folder.
    pub(crate) path: Option<PathBuf>,
    pub(crate) label: String,
    pub(crate) text: String,
}

/// Who chose a path. A caller may mean a pipe; a file that names one would only make us hang.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ChosenBy {
    Caller,
    File,
}

/// What is at a path, as far as may be known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Entry {
    Absent,
    File,
    Folder,
    Outside,
}

pub(crate) enum Unreadable {
    Outside,
    Withheld,
    Io(io::Error),
    NotRegular,
    TooLarge,
    NotText,
}

impl From<io::Error> for Unreadable {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl Unreadable {
    pub(crate) fn message(&self, label: &str) -> String {
        match self {
            Self::Outside => format!("{label} lies outside the working folder, so it is not read; move it inside"),
            Self::Withheld => format!("{label} is purser's own here, so it is not read; give the app another file"),
            Self::Io(error) => format!("cannot read {label}: {error}; give the path of a file"),
            Self::NotRegular => format!("cannot read {label}: it is not a regular file; give the path of one"),
            Self::TooLarge => format!("{label} is over {} bytes; make it smaller", SpecText::MAX_BYTES),
            Self::NotText => format!("{label} is not UTF-8 text; save it again as UTF-8"),
        }
    }
}

pub(crate) fn read(request: &Request, path: &Path, chooser: ChosenBy) -> Result<String, Unreadable> {
    String::from_utf8(read_bytes(request, path, chooser)?).map_err(|_| Unreadable::NotText)
}

pub(crate) fn read_bytes(request: &Request, path: &Path, chooser: ChosenBy) -> Result<Vec<u8>, Unreadable> {
    let mut bytes = Vec::new();
    // The usual way to say "no file".
    if path != Path::new("/dev/null") {
        open(request, path, chooser)?.take(SpecText::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    }
    if bytes.len() > SpecText::MAX_BYTES {
        return Err(Unreadable::TooLarge);
    }
    Ok(bytes)
}

fn open(request: &Request, path: &Path, chooser: ChosenBy) -> Result<File, Unreadable> {
    if is_withheld(request, path) {
        return Err(Unreadable::Withheld);
    }
    let whole = request.folder.join(path);
    let inside = request.is_confined.then(|| inside(request, path)).transpose()?;
    if (request.is_confined || chooser == ChosenBy::File) && !fs::metadata(&whole)?.is_file() {
        return Err(Unreadable::NotRegular);
    }
    Ok(match inside {
        // Opened through the folder, so that a link swapped in since the check cannot lead out of it either.
        Some(inside) => Dir::open_ambient_dir(root(request)?, ambient_authority())?.open(inside)?.into_std(),
        None => File::open(whole)?,
    })
}

/// Where under the folder a path leads. One that leads outside is refused alike whether or not it exists.
fn inside(request: &Request, path: &Path) -> Result<PathBuf, Unreadable> {
    let root = root(request)?;
    let whole = root.join(path);
    let (known, real) = existing_part(&whole).ok_or(Unreadable::Outside)?;
    let inside = real.strip_prefix(&root).map_err(|_| Unreadable::Outside)?;
    if known != whole {
        whole.canonicalize()?;
    }
    Ok(inside.to_owned())
}

/// The longest start of a path that exists, and where it leads.
fn existing_part(path: &Path) -> Option<(&Path, PathBuf)> {
    // A file can name a path of half a million parts, too many to try in turn.
    let parts: Vec<_> = path.ancestors().filter(|part| !part.as_os_str().is_empty()).collect();
    let known = *parts.get(parts.partition_point(|part| part.canonicalize().is_err()))?;
    Some((known, known.canonicalize().ok()?))
}

pub(crate) fn is_withheld(request: &Request, path: &Path) -> bool {
    let holds = |outer: &Path, inner: &Path| identity(request, inner).starts_with(identity(request, outer));
    request.withheld.iter().any(|withheld| holds(withheld, path) && !holds(withheld, Path::new(".")))
}

/// The same rules, for a build, which reads its files later and elsewhere.
pub(crate) fn confinement(request: &Request) -> Option<BuildConfinement> {
    let folder = identity(request, Path::new("."));
    let withheld = request.withheld.iter().map(|path| identity(request, path));
    let withheld = withheld.filter(|path| !folder.starts_with(path)).collect();
    request.is_confined.then_some(BuildConfinement { folder, withheld })
}

fn root(request: &Request) -> io::Result<PathBuf> {
    request.folder.join(".").canonicalize()
}

pub(crate) fn entry(request: &Request, path: &Path) -> Entry {
    if request.is_confined && matches!(inside(request, path), Err(Unreadable::Outside)) {
        return Entry::Outside;
    }
    match fs::metadata(request.folder.join(".").join(path)) {
        Ok(metadata) if metadata.is_dir() => Entry::Folder,
        Ok(_) => Entry::File,
        Err(_) => Entry::Absent,
    }
}

pub(crate) fn has_contents(request: &Request, folder: &Path) -> bool {
    entry(request, folder) == Entry::Folder
        && fs::read_dir(request.folder.join(".").join(folder)).is_ok_and(|mut entries| entries.next().is_some())
}

/// Up to `limit` of the names in a folder, sorted.
pub(crate) fn names_in(request: &Request, folder: &Path, limit: usize) -> Result<Vec<OsString>, Unreadable> {
    if entry(request, folder) == Entry::Outside {
        return Err(Unreadable::Outside);
    }
    let entries = fs::read_dir(request.folder.join(".").join(folder))?.take(limit);
    let mut names = entries.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// Git keeps only this bit of a file's mode, so only it is the same on every machine.
pub(crate) fn is_executable(request: &Request, file: &Path) -> bool {
    #[cfg(unix)]
    if let Ok(metadata) = fs::metadata(request.folder.join(file)) {
        return std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o100 != 0;
    }
    #[cfg(not(unix))]
    let _ = (request, file);
    false
}

/// The same for every path to one file, whether or not it exists yet.
pub(crate) fn identity(request: &Request, path: &Path) -> PathBuf {
    let whole = request.folder.join(".").join(path);
    let resolved = existing_part(&whole).and_then(|(known, real)| Some(real.join(whole.strip_prefix(known).ok()?)));
    tidy(&resolved.unwrap_or(whole))
}

/// The whole path of a regular file. A link keeps its own place, since two projects can link to one shared file.
pub(crate) fn location(request: &Request, file: &Path) -> Option<PathBuf> {
    let whole = identity(request, file.parent()?).join(file.file_name()?);
    // Such a name as `/dev/stdin` stands for another file each time.
    let is_stream = whole.starts_with("/dev/stdin") || whole.starts_with("/dev/fd") || whole.starts_with("/proc");
    (whole.is_file() && !is_stream).then_some(whole)
}

/// A folder and those above it that may be searched, nearest first.
pub(crate) fn upwards(request: &Request, folder: &Path) -> Vec<PathBuf> {
    let levels = identity(request, folder).ancestors().count();
    let folders = std::iter::successors(Some(folder.to_owned()), |folder| Some(folder.join("..")));
    folders.take(levels).take_while(|folder| entry(request, folder) == Entry::Folder).collect()
}

pub(crate) fn folder_name(request: &Request, folder: &Path) -> Option<String> {
    Some(tidy(&root(request).ok()?.join(folder)).file_name()?.to_str()?.to_owned())
}

/// A path that is safe to print.
pub(crate) fn label(path: &Path) -> String {
    let path = tidy(path);
    clean_to(&if path.as_os_str().is_empty() { ".".into() } else { path.to_string_lossy() }, 512)
}

fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => _ = tidy.pop(),
            component => tidy.push(component),
        }
    }
    tidy
}
