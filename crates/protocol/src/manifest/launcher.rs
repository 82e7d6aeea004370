//! The variables in which a manifest carries the work of purser's launcher.

/// What the service asks of the launcher, as JSON. Its `jobs` have variables and commands, as a service does.
pub const WISHES: &str = "PURSER_LAUNCHER";
/// The fields that the launcher has taken the place of, as JSON.
pub const REPLACED: &str = "PURSER_LAUNCHED";
/// What the launcher does, as shell commands.
pub const STEPS: &str = "PURSER_STEPS";
/// Variables that start so hold shell commands that write the carried files.
pub const FILES_PREFIX: &str = "PURSER_FILES_";
/// Variables that start so hold the script that takes snapshots, with the repository's credentials.
pub const BACKUP_PREFIX: &str = "PURSER_BACKUP_";
/// Each variable that starts so holds one secret file.
pub const SECRET_FILE_PREFIX: &str = "PURSER_SECRET_FILE_";
