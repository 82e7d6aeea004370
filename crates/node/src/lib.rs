//! Joins the Agent Service to purser's flows.
//!
//! [`attach`] adds the `manifest` kind and gives every coding agent the tools. A command of the one and a call of the
//! other both become a call of [`purser_mcp::Toolbox`], whose questions go to the holder of the approval key.

mod card;
mod grammar;
mod host;
mod kind;
mod node;
mod report;
mod steps;
mod tools;

use std::{path::PathBuf, sync::Arc};

use purser_core::{Error, Purser};
use purser_service::Config;

use crate::{kind::ManifestKind, node::Node, tools::AgentTools};

/// Adds the `manifest` kind and the agents' tools to a service.
///
/// `connect` runs when a job first needs the network, and again after it or the wallet has failed. So a service that
/// never deploys needs no wallet. No app is made from the files and folders in `private`, such as the keyfile.
pub fn attach(
    config: &mut Config,
    private: Vec<PathBuf>,
    connect: impl Fn() -> Result<Purser, Error> + Send + Sync + 'static,
) {
    let node = Arc::new(Node::new(&config.working_folder, private, connect));
    config.local_agents.insert("manifest", Arc::new(ManifestKind(node.clone())));
    config.tools = Some(Arc::new(AgentTools(node)));
}
