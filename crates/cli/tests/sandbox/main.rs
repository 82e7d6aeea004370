//! `purser sandbox`, through the binary.

mod commands;
#[path = "../common/mod.rs"]
mod common;
mod outside_clients;
mod rehearsals;
mod served;
mod typescript;
