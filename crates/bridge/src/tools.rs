//! The tools, as coding agents get them.

use std::sync::Arc;

use async_trait::async_trait;
use purser_mcp::{Tool, ToolCall, ToolDialect, envelope, toolbox};
use purser_operations::{Answer, Failure, text::Detail};
use purser_service::job::{Job, Report, Tools};
use serde_json::{Map, Value, json};

use crate::{report, runner::Runner};

const INSTRUCTIONS: &str = "These tools run container apps on the Manifest Network, a hosting service paid in tokens. \
    To deploy, write a Compose file in the working folder and call `up` with it. A tool that spends or changes \
    something shows its plan to the user and returns a job_id: only the user can approve it, so do not ask them \
    yourself and do not try another way. Call wait_for_job until the job ends. If it is declined, do not propose it \
    again unasked. Use these tools in place of the `purser` command.";

pub(crate) struct AgentTools(pub(crate) Arc<Runner>);

#[async_trait]
impl Tools for AgentTools {
    fn name(&self) -> &str {
        "purser"
    }

    fn instructions(&self) -> String {
        INSTRUCTIONS.to_owned()
    }

    fn list(&self) -> Vec<Value> {
        toolbox::tools().iter().map(Tool::entry_as_job).collect()
    }

    async fn call(&self, name: String, arguments: Map<String, Value>, job: Job) -> Report {
        let tool = toolbox::find(&name);
        let outcome = match &tool {
            Ok(tool) => self.answer(tool, &arguments, &job).await,
            Err(failure) => Err(failure.clone()),
        };
        let mut report = report::of(&outcome);
        match &outcome {
            // A failure's own details may be more than a model can read, and the envelope's are cut to size.
            Err(failure) | Ok(Answer { trouble: Some(failure), .. }) => {
                let envelope = envelope(&name, &arguments, failure);
                let details = envelope.get("details").cloned().unwrap_or_else(|| json!({}));
                report.data =
                    json!({"error": {"code": envelope["code"], "message": envelope["message"], "details": details}});
            }
            // A model pays for every word, and the data of a read has all that its text has.
            Ok(_) if tool.is_ok_and(Tool::is_read_only) => report.message.clear(),
            Ok(_) => {}
        }
        report
    }
}

impl AgentTools {
    async fn answer(&self, tool: &'static Tool, arguments: &Map<String, Value>, job: &Job) -> Result<Answer, Failure> {
        let call = match tool.read(arguments)? {
            ToolCall::Pending(call) => call,
            ToolCall::Answered(answer) => return Ok(answer),
        };
        if !tool.is_read_only() {
            job.announce(call.describe());
        }
        let answer = self.0.run(&*call, &ToolDialect(tool), Detail::BriefWithSources, job).await?;
        Ok(Answer { document: tool.result(answer.document), ..answer })
    }
}
