//! Work that the service does itself, for the program that embeds it.
//!
//! The program supplies a [`LocalAgent`], which needs no process, or [`Tools`] for every other agent. Either runs as a
//! [`Job`] of a turn. A job puts its [`Approval`]s straight to the session's client, so no agent can answer or alter one.

mod approval;
mod tool_access;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

pub use self::approval::{Approval, ApprovalChoice, ApprovalKind, CostRow, Part, Risk};
pub(crate) use self::{
    approval::DECLINE,
    tool_access::{AgentToken, TokenHolder, ToolAccess, ToolEndpoint},
};
use crate::ids::JobId;

/// A kind of agent that runs inside the service. Each of its turns is one job.
#[async_trait]
pub trait LocalAgent: Send + Sync {
    /// What `/capabilities` lists as its version.
    fn version(&self) -> String;

    /// Carries out a prompt. The report's reply is the turn's, and a failure fails the turn.
    async fn run(&self, prompt: String, job: Job) -> Report;
}

/// An MCP server that is attached to every agent that the service starts. Each call is one job.
#[async_trait]
pub trait Tools: Send + Sync {
    /// The server's name: ASCII letters alone.
    fn name(&self) -> &str;

    /// What a model should know about the tools as a whole.
    fn instructions(&self) -> String;

    /// Each tool as MCP's `tools/list` has it, with no output schema: the service wraps what a tool returns.
    fn list(&self) -> Vec<Value>;

    /// Runs a tool. The name and the arguments are whatever the agent sent.
    async fn call(&self, name: String, arguments: Map<String, Value>, job: Job) -> Report;
}

/// A job's line to its session.
#[derive(Clone)]
pub struct Job {
    pub(crate) id: JobId,
    pub(crate) folder: PathBuf,
    pub(crate) notes: mpsc::UnboundedSender<(JobId, JobMessage)>,
    pub(crate) stop: CancellationToken,
}

/// What a job tells its turn.
pub(crate) enum JobMessage {
    Started(String),
    Progress(String, Value),
    Ask(Box<Approval>, oneshot::Sender<String>),
    Finished(Report),
}

impl Job {
    /// The turn's working folder, with no symbolic link in it. Any client of `/execute` can choose it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Shows the job to the client, and keeps the turn open for it. Until then it has no events, and ends with the reply.
    pub fn announce(&self, title: impl Into<String>) {
        self.note(JobMessage::Started(title.into()));
    }

    /// Reports a step, in one line and as data.
    pub fn progress(&self, message: impl Into<String>, data: Value) {
        self.note(JobMessage::Progress(message.into(), data));
    }

    /// Waits for the label of a choice, given with the approval key. `None` if it is declined or the job is stopped.
    pub async fn ask(&self, approval: Approval) -> Option<String> {
        let (answer, answered) = oneshot::channel();
        self.note(JobMessage::Ask(Box::new(approval), answer));
        answered.await.ok()
    }

    /// Resolves when the job should wind down. One that takes too long over that is dropped.
    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }

    pub(crate) fn note(&self, note: JobMessage) {
        // A turn that has ended has dropped its jobs.
        let _ = self.notes.send((self.id.clone(), note));
    }
}

/// How a job ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// In a word.
    pub status: JobStatus,
    /// In plain lines.
    pub message: String,
    /// Web addresses that came of it.
    pub links: Vec<String>,
    /// For a program or a model.
    pub data: Value,
    /// A [`LocalAgent`]'s reply, in Markdown.
    pub reply: String,
}

impl Report {
    /// With no links, data or reply.
    pub fn new(status: JobStatus, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), links: Vec::new(), data: Value::Null, reply: String::new() }
    }
}

/// How a job ended, in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum JobStatus {
    /// It did what was asked.
    Succeeded,
    /// The client said no.
    Declined,
    /// It could not do what was asked.
    Failed,
    /// It was stopped.
    Interrupted,
}

/// Where a job stands, for the agent that began it.
#[derive(Clone)]
pub(crate) enum JobState {
    /// With the latest step.
    Working(Option<String>),
    Asking(Box<Approval>),
    Finished(Report),
}
