//! Guarded HTTP, wallet files, the SQLite journal and saved manifests for purser.
