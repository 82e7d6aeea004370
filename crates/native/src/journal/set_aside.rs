//! Moving a damaged journal out of the way, whole.
//!
//! Its files go to `<file>.damaged/<time>/`. That folder is made before anything is moved, and is itself the record of
//! the loss. So however this is cut short, no process finds an empty journal and no sign of the old one.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::Offset};
use purser_core::{StorageError, StorageFault};

use super::{
    SqliteJournal,
    database::{Database, Fault},
    entry_of,
    place::Place,
};
use crate::files;

const FOLDER_SUFFIX: &str = ".damaged";
/// In UTC, and without the colons that some file systems refuse.
const FOLDER_NAME: &str = "%Y-%m-%dT%H.%M.%S%.3fZ";

/// A damaged journal that was set aside.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SetAside {
    /// The folder that now holds its files.
    pub folder: PathBuf,
    /// What was wrong with it.
    pub damage: StorageError,
}

/// What counts as damage.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    File,
    FileAndRecords,
}

impl SqliteJournal {
    /// Examines the journal at `path`, and sets it aside if the file or any record in it is damaged.
    ///
    /// Nothing is deleted. Every handle on the journal, in any process, goes on with an empty one, whose
    /// [`last_loss`](purser_core::Journal::last_loss) is now. A journal that a newer release wrote is an error, and is
    /// left in its place. This blocks while it reads the whole file.
    pub fn set_aside_if_damaged(path: impl AsRef<Path>) -> Result<Option<SetAside>, StorageError> {
        let path = path.as_ref();
        set_aside(path, Extent::FileAndRecords).map_err(|fault| fault.explain("set aside", path))
    }

    /// The same, but a damaged record in a sound file is left alone, since it hinders only its own wallet.
    #[doc(hidden)]
    pub fn set_aside_if_file_is_damaged(path: &Path) -> Result<Option<SetAside>, StorageError> {
        set_aside(path, Extent::File).map_err(|fault| fault.explain("open", path))
    }
}

fn set_aside(path: &Path, extent: Extent) -> Result<Option<SetAside>, Fault> {
    let place = Place::prepare(path)?;
    let _turn = place.take_turn_to_move()?;
    let damage = match examine(&place, extent) {
        Ok(()) => return Ok(None),
        Err(fault) if fault.is_damage() => fault.explain("read", &place.file),
        Err(fault) => return Err(fault),
    };
    let folder = record_loss(&place)?;
    // The database goes first. Were it left without its log, it could pass for a sound journal of an earlier day.
    for file in place.files() {
        let target = folder.join(file.file_name().unwrap_or_default());
        match fs::rename(&file, &target) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            moved => {
                moved?;
                files::sync_folder(&target)?;
                files::sync_folder(&file)?;
            }
        }
    }
    // If the journal's path is a symbolic link, others find this place only while the link leads to a file.
    Database::open(&place)?;
    Ok(Some(SetAside { folder, damage }))
}

fn examine(place: &Place, extent: Extent) -> Result<(), Fault> {
    let database = Database::open(place)?;
    database.leave_files_as_they_are(true)?;
    let file = check_file(&database);
    if file.is_err() || extent == Extent::FileAndRecords {
        // The records are judged first, so that one from a newer release outranks damage to the file.
        check_records(&database)?;
    }
    file?;
    database.leave_files_as_they_are(false)
}

fn check_file(database: &Database) -> Result<(), Fault> {
    let verdict: String =
        database.run(|connection| connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0)))?;
    if verdict == "ok" { Ok(()) } else { Err(Fault::damaged("SQLite's check of the file fails")) }
}

fn check_records(database: &Database) -> Result<(), Fault> {
    // The notes that are kept beside the records can be done without, and a damaged one starts afresh.
    let sql = "SELECT id, open, document FROM entries WHERE instr(chain_id, '#') = 0";
    let mut faults = Vec::new();
    let read = database.run(|connection| {
        for entry in connection.prepare(sql)?.query_map([], entry_of)? {
            match entry {
                Ok(entry) => faults.extend(entry.check_record().err().map(Fault::from)),
                Err(error) => faults.push(error.into()),
            }
        }
        Ok(())
    });
    faults.extend(read.err());
    faults.into_iter().min_by_key(|fault| fault.kind == StorageFault::Damaged).map_or(Ok(()), Err)
}

fn record_loss(place: &Place) -> io::Result<PathBuf> {
    // The latest time is taken for the latest loss, so this one's must be later even if the clock was put back.
    let after_last = last_loss(place)?.and_then(|last| last.checked_add(SignedDuration::from_millis(1)).ok());
    let time = Timestamp::now().max(after_last.unwrap_or_default());
    let parent = place.with_suffix(FOLDER_SUFFIX);
    let folder = parent.join(time.strftime(FOLDER_NAME).to_string());
    files::create_folder(&folder)?;
    files::sync_folder(&folder)?;
    files::sync_folder(&parent)?;
    Ok(folder)
}

pub(super) fn last_loss(place: &Place) -> io::Result<Option<Timestamp>> {
    let entries = match fs::read_dir(place.with_suffix(FOLDER_SUFFIX)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        entries => entries?,
    };
    let mut last = None;
    for entry in entries {
        let time = DateTime::strptime(FOLDER_NAME, entry?.file_name().as_encoded_bytes());
        last = last.max(time.and_then(|time| Offset::UTC.to_timestamp(time)).ok());
    }
    Ok(last)
}
