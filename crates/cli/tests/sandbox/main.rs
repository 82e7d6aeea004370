//! `purser sandbox`, through the binary.

mod accounts;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod four_hosts;
#[path = "../common/npm_project.rs"]
mod npm_project;
mod outside_clients;
mod rehearsals;
mod served;
mod typescript;
