//! A change finishes what an earlier call left open before it asks anything. That would get round the approval key, so
//! the service asks first.

use async_trait::async_trait;
use purser_core::{DenomMap, Error, ErrorKind};
use purser_operations::{Answer, Call, Context, Declaration, Effect, Failure, Operation, operations::Resume};
use purser_protocol::Coin;

use crate::host::CardHost;

/// A call that goes ahead only if the journal has nothing open, or the key's holder agrees.
pub(crate) struct AskingAboutUnfinishedWork<'a> {
    pub(crate) call: &'a dyn Call,
    pub(crate) host: &'a CardHost<'a>,
}

impl AskingAboutUnfinishedWork<'_> {
    async fn ask(&self, context: &Context<'_>) -> Result<(), Error> {
        // `resume` asks the same question itself.
        if self.declaration().effect == Effect::Reads || self.declaration() == Resume::DECLARATION {
            return Ok(());
        }
        let Some(prompt) = context.purser.resume_prompt().await? else { return Ok(()) };
        if self.host.approves_unfinished_work(&prompt).await {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Declined, "declined; nothing was sent, and the interrupted work stays as it is"))
    }
}

#[async_trait]
impl Call for AskingAboutUnfinishedWork<'_> {
    fn declaration(&self) -> &'static Declaration {
        self.call.declaration()
    }

    fn describe(&self) -> String {
        self.call.describe()
    }

    fn funding(&self, denoms: &DenomMap) -> Result<Vec<Coin>, Error> {
        self.call.funding(denoms)
    }

    async fn answer(&self, context: &Context<'_>) -> Result<Answer, Failure> {
        match self.ask(context).await {
            Ok(()) => self.call.answer(context).await,
            Err(error) => Err(context.explain(error).await),
        }
    }
}
