//! The `manifest` agent kind, which needs no model.

use std::sync::Arc;

use async_trait::async_trait;
use purser_service::job::{Job, LocalAgent, Report};

use crate::{
    dialect::PromptDialect,
    prompt::{self, Request},
    report,
    runner::Runner,
    waiting_plan,
};

pub(crate) struct ManifestKind(pub(crate) Arc<Runner>);

#[async_trait]
impl LocalAgent for ManifestKind {
    fn version(&self) -> String {
        env!("CARGO_PKG_VERSION").to_owned()
    }

    async fn run(&self, prompt: String, job: Job) -> Report {
        match prompt::parse(&prompt) {
            Ok(Request::Help(text)) => report::of_help(text),
            Ok(Request::Call(call, detail)) => {
                job.announce(call.describe());
                report::of(&self.0.run(&*call, &PromptDialect, detail, &job).await)
            }
            Ok(Request::WaitingPlan(id)) => report::of(&waiting_plan::answer(&self.0, id, &job).await),
            Err(failure) => report::of(&Err(failure)),
        }
    }
}
