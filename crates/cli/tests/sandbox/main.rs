//! `purser sandbox`, through the binary.

mod commands;
mod outside_clients;
mod rehearsals;
mod served;
mod typescript;
