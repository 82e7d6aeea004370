//! What purser needs from an operating system: guarded HTTP, wallet files, the journal and saved manifests.
//!
//! Nothing here reads the environment. The asynchronous parts need a Tokio runtime.

mod chain_data;
mod clock;
mod files;
mod http;
mod journal;
mod keyfile;
mod lazy_signer;
mod manifests;
mod record_folder;
mod restic;
mod sealing;

pub use chain_data::load_chain_denom_map;
pub use clock::SystemClock;
pub use files::{read_bytes, read_text};
pub use http::{GuardedHttp, GuardedHttpBuilder, HttpSettingError, Proxy, Resolver};
pub use journal::{SetAside, SqliteJournal};
pub use keyfile::{Keyfile, KeyfileError, generate_mnemonic};
pub use lazy_signer::LazySigner;
pub use manifests::ManifestFolder;
pub use record_folder::{RecordFolder, RecordLock};
pub use restic::ResticCommand;
pub use sealing::SealingKey;
