//! A deterministic simulation of the flows against the sandbox, judged from the sandbox's ledger.
//!
//! A [`script::Script`] says which flows run and what befalls them. The [`world::World`] plays it under a
//! paused clock, each flow as a [`process::Process`] that can die at any step, and [`audit`] compares
//! what was approved and reported with what the chain did.

mod audit;
mod backups;
mod chance;
mod evidence;
mod host;
mod mishap;
mod node;
mod process;

mod script;
mod tests;
mod world;
