//! A change finishes what an earlier call left open before it asks anything. A model's call would get round the
//! person in that way, so they are asked first.

use async_trait::async_trait;
use purser_core::{DenomMap, Error, ErrorKind};
use purser_operations::{Answer, Call, Context, Declaration, Failure, Operation, operations::Resume};
use purser_protocol::Coin;

use crate::tool::asks_first;

/// A call that goes ahead only if the journal has nothing open, or the host agrees.
pub struct AskingAboutUnfinishedWork<'a>(pub &'a dyn Call);

impl AskingAboutUnfinishedWork<'_> {
    async fn ask(&self, context: &Context<'_>) -> Result<(), Error> {
        // `resume` asks the same question itself.
        if !asks_first(self.declaration()) || self.declaration() == Resume::DECLARATION {
            return Ok(());
        }
        let Some(prompt) = context.purser.resume_prompt().await? else { return Ok(()) };
        if context.host.on_unfinished_work(&prompt).await? {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Declined, "declined; nothing was sent, and the interrupted work stays as it is"))
    }
}

#[async_trait]
impl Call for AskingAboutUnfinishedWork<'_> {
    fn declaration(&self) -> &'static Declaration {
        self.0.declaration()
    }

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn funding(&self, denoms: &DenomMap) -> Result<Vec<Coin>, Error> {
        self.0.funding(denoms)
    }

    async fn answer(&self, context: &Context<'_>) -> Result<Answer, Failure> {
        match self.ask(context).await {
            Ok(()) => self.0.answer(context).await,
            Err(error) => Err(context.explain(error).await),
        }
    }
}
