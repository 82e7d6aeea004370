//! What a journal's implementation may ask of an entry.

use crate::{
    journal::check_record,
    model::{Entry, StorageError},
};

impl Entry {
    /// Fails unless this release can read the entry as the record of an operation or a transaction.
    #[doc(hidden)]
    pub fn check_record(&self) -> Result<(), StorageError> {
        check_record(self)
    }
}
