//! The chain, provider and faucet clients: against other implementations' bytes, the real network's
//! recorded replies, and the sandbox.

mod chain;
mod faucet;
mod net;
mod provider;
mod recorded;
mod vectors;
