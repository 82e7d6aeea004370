//! What one of upstream's tools declares, and how that makes it a call like any operation's.

use async_trait::async_trait;
use purser_core::{DenomMap, Error};
use purser_operations::{
    Answer, Call, Context, Declaration, Effect, Failure, JournalUse, Operation, argument_schema, perform,
    read_arguments, text::Screen,
};
use purser_protocol::Coin;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::records::record;
use crate::{Tool, ToolCall, result_schema::result_schema};

/// A tool in upstream's shape. The implementing type holds its arguments.
pub(super) trait UpstreamTool: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// Its name, its words and its effect. What it does not state comes from its operation, or from [`READING`].
    const DECLARATION: &'static Declaration;

    /// The operations that it takes the place of in the list of tools.
    const SERVES: &'static [Served] = &[];

    /// What it calls those of the operations' arguments that it names otherwise.
    const RENAMES: &'static [(&'static str, &'static str)] = &[("app", "lease_uuid"), ("service", "service_name")];

    /// MCP's `openWorldHint`.
    const REACHES_THE_NETWORK: bool = true;

    type Output: Serialize + JsonSchema + Send;

    fn run(&self, context: &Context<'_>) -> impl Future<Output = Result<Reply<Self::Output>, Failure>> + Send;

    /// See [`Operation::headline`].
    fn headline(&self) -> String {
        Self::DECLARATION.title.to_owned()
    }
}

/// The start of a declaration for a tool that only reads, and has no operation.
pub(super) const READING: Declaration = Declaration {
    name: "",
    command: "",
    other_commands: &[],
    title: "",
    summary: "",
    description: "",
    effect: Effect::Reads,
    journal: JournalUse::Kept,
    examples: &[],
};

/// An operation that a tool serves.
pub(crate) struct Served {
    pub(crate) operation: &'static Declaration,
    /// The value of `action` that picks it, in a tool that serves several.
    action: Option<&'static str>,
}

impl Served {
    pub(super) const fn of<O: Operation>() -> Self {
        Self { operation: O::DECLARATION, action: None }
    }

    pub(super) const fn by_action<O: Operation>(action: &'static str) -> Self {
        Self { operation: O::DECLARATION, action: Some(action) }
    }
}

/// How a tool's names differ from those of the operations.
#[derive(Default)]
pub(crate) struct Translation {
    pub(crate) serves: &'static [Served],
    renames: &'static [(&'static str, &'static str)],
    pub(crate) stays_on_this_machine: bool,
}

impl Translation {
    pub(crate) fn action_for(&self, operation: &Declaration) -> Option<&'static str> {
        self.serves.iter().find(|served| served.operation == operation)?.action
    }

    pub(crate) fn name_of(&self, argument: &'static str) -> &'static str {
        self.renames.iter().find(|(ours, _)| *ours == argument).map_or(argument, |(_, theirs)| theirs)
    }
}

/// A result, with what a person who approved the call is told of it.
pub(super) struct Reply<T> {
    pub(super) result: T,
    pub(super) screen: Screen,
    pub(super) links: Vec<String>,
}

impl<T> Reply<T> {
    /// For a tool that only reads, whose result no person is shown.
    pub(super) fn bare(result: T) -> Self {
        Self { result, screen: Screen::default(), links: Vec::new() }
    }

    pub(super) fn map<U>(self, translate: impl FnOnce(T) -> U) -> Reply<U> {
        Reply { result: translate(self.result), screen: self.screen, links: self.links }
    }
}

impl<T: Serialize> From<Reply<T>> for Answer {
    fn from(Reply { result, screen, links }: Reply<T>) -> Self {
        Self { document: json!(result), screen, links, trouble: None }
    }
}

/// Runs an operation with these arguments, which are under the operation's own names.
pub(super) async fn perform_with<O: Operation>(
    arguments: Value,
    context: &Context<'_>,
) -> Result<Reply<O::Output>, Failure> {
    let operation = read_arguments::<O>(&record(arguments))?;
    let result = perform(&operation, context).await?;
    let Answer { screen, links, .. } = Answer::of(&operation, &result, context);
    Ok(Reply { result, screen, links })
}

pub(super) fn tool<T: UpstreamTool>() -> Tool {
    Tool {
        declaration: T::DECLARATION,
        translation: Some(Translation {
            serves: T::SERVES,
            renames: T::RENAMES,
            stays_on_this_machine: !T::REACHES_THE_NETWORK,
        }),
        input_schema: argument_schema::<T>,
        output_schema: result_schema::<T::Output>,
        read: |arguments| Ok(ToolCall::Pending(Box::new(UpstreamCall(read_arguments::<T>(arguments)?)))),
    }
}

struct UpstreamCall<T>(T);

#[async_trait]
impl<T: UpstreamTool> Call for UpstreamCall<T> {
    fn declaration(&self) -> &'static Declaration {
        T::DECLARATION
    }

    fn describe(&self) -> String {
        self.0.headline()
    }

    /// A model's arguments approve no purchase: a person is always asked.
    fn funding(&self, _: &DenomMap) -> Result<Vec<Coin>, Error> {
        Ok(Vec::new())
    }

    async fn answer(&self, context: &Context<'_>) -> Result<Answer, Failure> {
        let work = Box::pin(self.0.run(context));
        let outcome = match T::DECLARATION.effect {
            Effect::Reads => context.unless_aborted(work).await?,
            Effect::Changes { .. } => work.await,
        };
        match outcome {
            Ok(reply) => Ok(reply.into()),
            Err(failure) => Err(context.explain(failure).await),
        }
    }
}
