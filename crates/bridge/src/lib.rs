//! Joins the Agent Service to purser's operations.
//!
//! [`attach`] adds the `manifest` kind and gives every coding agent the tools. A command of the one and a call of the
//! other both become a [`Call`](purser_operations::Call), whose questions go to the holder of the approval key.

// A deploy's futures nest deeper than the compiler follows by default.
#![recursion_limit = "256"]

mod card;
mod changes;
mod dialect;
mod folders;
mod host;
mod kind;
mod prompt;
mod report;
mod runner;
mod tools;
mod views;
mod waiting_plan;

use std::{path::PathBuf, sync::Arc};

use purser_mcp::{Connection, WaitingPlans};
use purser_service::Config;

use crate::{
    changes::Changes, folders::FolderRules, kind::ManifestKind, runner::Runner, tools::AgentTools, views::AppViews,
};

/// Adds the `manifest` kind, the agents' tools and the console's views of the apps to a service.
///
/// `connection` is opened when a job or a view first needs the network, so a service that never deploys needs no
/// wallet. No app is made from the files and folders in `private`, such as the keyfile.
pub fn attach(config: &mut Config, private: Vec<PathBuf>, waiting_plans: WaitingPlans, connection: Arc<Connection>) {
    let folders = FolderRules::new(&config.working_folder, private);
    let runner = Arc::new(Runner { connection, folders, waiting_plans, changes: Changes::default() });
    config.views = Some(Arc::new(AppViews::new(runner.clone())));
    config.local_agents.insert("manifest", Arc::new(ManifestKind(runner.clone())));
    config.tools = Some(Arc::new(AgentTools(runner)));
}
