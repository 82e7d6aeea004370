//! The argument that upstream's tools require to be a lease's UUID, and that may also be an app's name here.

use purser_core::{ErrorKind, spec::AppName};
use purser_operations::{Argument, Context, Failure, Operation, operations::List, read_arguments};
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Reply, perform_with, records::record};

/// The UUID of the app's lease, or the app's name. list_apps gives both.
#[derive(Deserialize, JsonSchema)]
pub(super) struct AppReference(String);

impl AppReference {
    /// Runs an operation on the app. `arguments` are the operation's others.
    pub(super) async fn perform<O: Operation>(
        &self,
        mut arguments: Value,
        context: &Context<'_>,
    ) -> Result<Reply<O::Output>, Failure> {
        arguments["app"] = self.well_formed(context)?.into();
        perform_with::<O>(arguments, context).await.map_err(|failure| self.blame(failure, context))
    }

    /// The lease, for a tool that has no operation.
    pub(super) async fn find(&self, context: &Context<'_>) -> Result<LeaseUuid, Failure> {
        let found = context.purser.reader(&context.hooks()).find_app(self.well_formed(context)?).await;
        match found {
            Ok(lease) => Ok(lease),
            Err(error) => Err(self.blame(context.explain(error).await, context)),
        }
    }

    /// The headline that an operation has for this app.
    pub(super) fn headline<O: Operation>(&self, mut arguments: Value) -> String {
        arguments["app"] = json!(self.0);
        let operation = read_arguments::<O>(&record(arguments));
        operation.map_or_else(|_| O::DECLARATION.title.to_owned(), |operation| operation.headline())
    }

    /// Anything else may be a secret in the wrong place, which a message about a missing app would repeat.
    fn well_formed(&self, context: &Context<'_>) -> Result<&str, Failure> {
        let text = self.0.trim();
        if self.is_uuid() || text.parse::<AppName>().is_ok() {
            return Ok(text);
        }
        let message = format!("{} must be a lease's UUID or an app's name", argument_name(context));
        Err(Failure::bad_input(message).hint(advice_to_list(context)))
    }

    /// Upstream answers a malformed UUID with `INVALID_CONFIG`, so a name that no app has gets that code too.
    fn blame(&self, failure: Failure, context: &Context<'_>) -> Failure {
        let error = failure.error();
        if self.is_uuid() || *error.kind() != ErrorKind::Missing || error.lease().is_some() {
            return failure;
        }
        let message = format!("{} is not a UUID, and {}", argument_name(context), failure.message());
        failure.hints().iter().fold(Failure::bad_input(message), Failure::hint)
    }

    fn is_uuid(&self) -> bool {
        self.0.trim().parse::<LeaseUuid>().is_ok()
    }
}

fn argument_name(context: &Context<'_>) -> String {
    context.dialect.argument(&Argument::named("app"))
}

fn advice_to_list(context: &Context<'_>) -> String {
    format!("{} lists the apps", context.command::<List>())
}
