//! The tools, as coding agents get them.

use std::sync::Arc;

use async_trait::async_trait;
use purser_service::job::{Job, Report, Tools};
use serde_json::{Map, Value, json};

use crate::{node::Node, report};

const INSTRUCTIONS: &str = "These tools run container apps on the Manifest Network, a hosting service paid in tokens. \
    To deploy, write a Compose file in the working folder and call `up` with it. A tool that spends or changes \
    something shows its plan to the user and returns a job_id: only the user can approve it, so do not ask them \
    yourself and do not try another way. Call wait_for_job until the job ends. If it is declined, do not propose it \
    again unasked. Use these tools in place of the `purser` command.";
const POLLING: &str = " It returns a job_id while it waits for the user or works: pass that to wait_for_job.";

pub(crate) struct AgentTools(pub(crate) Arc<Node>);

#[async_trait]
impl Tools for AgentTools {
    fn name(&self) -> &str {
        "purser"
    }

    fn instructions(&self) -> String {
        INSTRUCTIONS.to_owned()
    }

    fn list(&self) -> Vec<Value> {
        let entries = self.0.toolbox.tools().map(|tool| {
            let mut entry = json!(tool);
            entry.as_object_mut().map(|entry| entry.shift_remove("outputSchema"));
            if !tool.is_read_only() {
                entry["description"] = format!("{}{POLLING}", tool.description()).into();
            }
            entry
        });
        entries.collect()
    }

    async fn call(&self, name: String, arguments: Map<String, Value>, job: Job) -> Report {
        let mut report = report::of(self.0.call(&name, &arguments, &job).await);
        // A model pays for every word, and the data of a read has all that its text has.
        if self.0.toolbox.tool(&name).is_ok_and(|tool| tool.is_read_only()) && report.data.get("error").is_none() {
            report.message.clear();
        }
        report
    }
}
