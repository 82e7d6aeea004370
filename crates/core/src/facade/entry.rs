//! What a journal's implementation may ask of an entry.

use crate::{
    journal::{RECORD_VERSION, check_record},
    model::{Entry, StorageError},
};

impl Entry {
    /// The latest version of a record that this release can read.
    #[doc(hidden)]
    pub const RECORD_VERSION: u64 = RECORD_VERSION;

    /// Fails unless this release can read the entry as the record of an operation or a transaction.
    #[doc(hidden)]
    pub fn check_record(&self) -> Result<(), StorageError> {
        check_record(self)
    }
}
