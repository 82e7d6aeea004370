//! Running an operation, whether or not its type is known.

use async_trait::async_trait;
use purser_core::{DenomMap, Error};
use purser_protocol::{Coin, Shared};
use serde_json::{Value, json};

use crate::{Context, Declaration, Effect, Failure, Operation, text::Screen};

/// Some operation with its arguments, ready to run.
#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
pub trait Call: Shared {
    /// Which operation it is.
    fn declaration(&self) -> &'static Declaration;

    /// See [`Operation::headline`].
    fn describe(&self) -> String;

    /// See [`Operation::stated_funding`].
    fn funding(&self, denoms: &DenomMap) -> Result<Vec<Coin>, Error>;

    /// Runs it to its end, and gives its result in every form.
    async fn answer(&self, context: &Context<'_>) -> Result<Answer, Failure>;
}

/// An operation's result, in each form that a host may need.
#[derive(Debug)]
pub struct Answer {
    /// For a program.
    pub document: Value,
    /// For a person.
    pub screen: Screen,
    /// The addresses that a browser can open.
    pub links: Vec<String>,
    /// What went wrong although there is a result.
    pub trouble: Option<Failure>,
}

impl Answer {
    /// The forms of a result that [`perform`] gave.
    pub fn of<O: Operation>(operation: &O, output: &O::Output, context: &Context<'_>) -> Self {
        let mut links = O::links(output);
        // A provider chooses an app's addresses, and another scheme could start a program.
        links.retain(|link| link.starts_with("https://") || link.starts_with("http://"));
        Self {
            document: json!(output),
            screen: operation.text(output, context),
            links,
            trouble: O::trouble(output, context),
        }
    }
}

/// Runs an operation. A failure says what to do next, in the words of the context's host.
pub async fn perform<O: Operation>(operation: &O, context: &Context<'_>) -> Result<O::Output, Failure> {
    let work = Box::pin(operation.run(context));
    let failure = match O::DECLARATION.effect {
        Effect::Reads => match context.unless_aborted(work).await {
            Ok(Ok(output)) => return Ok(output),
            Ok(Err(failure)) => failure,
            Err(interruption) => interruption.into(),
        },
        Effect::Changes { .. } => match work.await {
            Ok(output) => return Ok(output),
            Err(failure) => failure,
        },
    };
    Err(context.explain(failure).await)
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl<O: Operation> Call for O {
    fn declaration(&self) -> &'static Declaration {
        O::DECLARATION
    }

    fn describe(&self) -> String {
        self.headline()
    }

    fn funding(&self, denoms: &DenomMap) -> Result<Vec<Coin>, Error> {
        self.stated_funding().iter().map(|amount| denoms.parse(amount)).collect()
    }

    async fn answer(&self, context: &Context<'_>) -> Result<Answer, Failure> {
        let output = perform(self, context).await?;
        Ok(Answer::of(self, &output, context))
    }
}
