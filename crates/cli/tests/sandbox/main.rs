//! `purser sandbox`, through the binary.

mod accounts;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod four_hosts;
mod outside_clients;
mod rehearsals;
mod served;
mod typescript;
