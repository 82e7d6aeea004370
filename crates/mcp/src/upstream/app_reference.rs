//! The argument that upstream's tools require to be a lease's UUID, and that may also be an app's name here.

use purser_core::{ErrorKind, spec::AppName};
use purser_operations::{Argument, Context, Failure, Operation, arguments, operations::List, read_arguments};
use purser_protocol::LeaseUuid;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Reply, perform_with, records::record};

/// The UUID of the app's lease, or the app's name. list_apps gives both.
#[derive(Clone, Deserialize, JsonSchema)]
pub(super) struct AppReference(String);

impl AppReference {
    /// Runs an operation on the app. `arguments` are the operation's others.
    pub(super) async fn perform<O: Operation>(
        &self,
        mut arguments: Value,
        context: &Context<'_>,
    ) -> Result<Reply<O::Output>, Failure> {
        arguments["app"] = self.well_formed(context)?.into();
        perform_with::<O>(arguments, context).await.map_err(|failure| self.with_upstreams_code(failure))
    }

    /// The lease, for a tool that has no operation.
    pub(super) async fn find(&self, context: &Context<'_>) -> Result<LeaseUuid, Failure> {
        let found = context.purser.reader(&context.hooks()).find_app(self.well_formed(context)?).await;
        match found {
            Ok(lease) => Ok(lease),
            Err(error) => Err(self.with_upstreams_code(context.explain(error).await)),
        }
    }

    /// The headline that an operation has for this app.
    pub(super) fn headline<O: Operation>(&self, mut arguments: Value) -> String {
        arguments["app"] = json!(self.0);
        let operation = read_arguments::<O>(&record(arguments));
        operation.map_or_else(|_| O::DECLARATION.title.to_owned(), |operation| operation.headline())
    }

    /// The headline of a tool that has no operation, such as "Update blog".
    pub(super) fn headline_with(&self, verb: &str) -> String {
        arguments::headline(verb, Some(&self.0))
    }

    /// Anything else may be a secret in the wrong place, which a message about a missing app would repeat.
    fn well_formed(&self, context: &Context<'_>) -> Result<&str, Failure> {
        let text = self.0.trim();
        if self.is_uuid() || text.parse::<AppName>().is_ok() {
            return Ok(text);
        }
        let argument = context.dialect.argument(&Argument::named("app"));
        let failure = Failure::bad_input(format!("{argument} must be a lease's UUID or an app's name"));
        Err(failure.hint(format!("{} lists the apps", context.command::<List>())))
    }

    /// Upstream answers a malformed UUID with `INVALID_CONFIG`, so a name that no app has gets that code too.
    fn with_upstreams_code(&self, failure: Failure) -> Failure {
        let error = failure.error();
        if self.is_uuid() || *error.kind() != ErrorKind::Missing || error.lease().is_some() {
            return failure;
        }
        let recoded = failure.hints().iter().fold(Failure::bad_input(failure.message()), Failure::hint);
        failure.details().iter().fold(recoded, |recoded, (key, value)| recoded.detail(key, value))
    }

    fn is_uuid(&self) -> bool {
        self.0.trim().parse::<LeaseUuid>().is_ok()
    }
}
