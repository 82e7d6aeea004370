//! The host of a call that only reads.

use async_trait::async_trait;
use purser_core::{DeployHooks, Error, Plan, Progress, Prompt, Verdict};
use purser_operations::Host;

/// Passes on progress and no question, since a client that cannot show one may still read.
pub(crate) struct ReadingHost<'a>(pub(crate) &'a dyn Host);

#[async_trait]
impl DeployHooks for ReadingHost<'_> {
    async fn on_plan(&self, _: &Plan) -> Result<Verdict, Error> {
        Ok(Verdict::Cancel)
    }

    async fn on_confirm(&self, _: &Prompt) -> Result<bool, Error> {
        Ok(false)
    }

    fn on_progress(&self, event: &Progress) {
        self.0.on_progress(event);
    }
}

impl Host for ReadingHost<'_> {}
