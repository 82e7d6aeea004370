//! The flows, run against the sandbox and judged by its ledger.

mod close;
mod credit;
mod deploy;
mod doctor;
mod domain;
mod library;
mod logs;
mod resume;
mod support;
