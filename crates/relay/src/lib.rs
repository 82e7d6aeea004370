//! Remote access to any Agent Service, through a relay that is not trusted.
//!
//! A machine's [`adapter`] and a paired [`device`] each dial a [`relay`], and talk through it over a sealed channel.
//! [`wire`] has the formats, which `docs/reference/remote-protocol.md` describes for other clients.

pub mod adapter;
mod address;
mod backoff;
pub mod device;
mod dial;
mod files;
mod keys;
mod link;
pub mod relay;
mod reply;
mod scope;
pub mod wire;

pub use self::{
    address::{ConsoleUrl, RelayUrl},
    dial::Dialler,
    files::StoreError,
    keys::{DeviceId, LinkId, MachineId, PublicKey, Secret},
    link::PairLink,
    reply::{Problem, Reply},
    scope::Scope,
};

/// Locks a mutex. No code here can leave what it guards half changed, so a panic elsewhere does not spread.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
