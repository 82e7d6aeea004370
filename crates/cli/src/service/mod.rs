//! The commands of the Agent Service.

use crate::{failure::Failure, home::Home};

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

pub(crate) fn run(command: Command, _home: &Home, _json: bool) -> Result<(), Failure> {
    match command {}
}
