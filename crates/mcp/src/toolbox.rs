//! Listing and calling tools, with no transport.

use std::{
    path::{Path, PathBuf},
    pin::pin,
    sync::{Arc, Mutex, PoisonError},
};

use purser_core::{Abort, DeployHooks, Error, ErrorKind, Interruption, Options, Purser, spec::AppName};
use purser_protocol::{
    Address, LeaseUuid,
    text::{clean, nearest},
};
use serde::Serialize;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use crate::{
    Tool,
    arguments::{Arguments, invalid},
    envelope::envelope,
    hooks::{Confirming, Watching},
    tools,
};

/// Every tool, over one wallet and network.
pub struct Toolbox {
    connect: Box<dyn Fn() -> Result<Arc<Purser>, Error> + Send + Sync>,
    purser: Mutex<Option<Arc<Purser>>>,
    withheld: Vec<PathBuf>,
}

/// One call of a tool.
#[non_exhaustive]
pub struct Call<'a> {
    /// The tool's name.
    tool: &'a str,
    /// Its arguments, not yet checked.
    arguments: &'a Map<String, Value>,
    /// The working folder. A tool reads no file outside it.
    folder: &'a Path,
    /// Hears the progress and answers the questions. Of a tool that only reads it is asked nothing.
    ///
    /// A deploy asks `on_plan` and then `on_confirm`; other changes ask only `on_confirm`. A yes accepts the
    /// risks and the purchase of credit in the question.
    host: &'a dyn DeployHooks,
    /// Stops the call. Go on awaiting it: its failure says what was paid for, and the same call continues that.
    cancellation: CancellationToken,
}

impl<'a> Call<'a> {
    /// A call that nothing cancels.
    pub fn new(tool: &'a str, arguments: &'a Map<String, Value>, folder: &'a Path, host: &'a dyn DeployHooks) -> Self {
        Self { tool, arguments, folder, host, cancellation: CancellationToken::new() }
    }

    /// Lets this token stop it.
    pub fn cancelled_by(self, cancellation: CancellationToken) -> Self {
        Self { cancellation, ..self }
    }
}

/// What a tool gave.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// An object that fits the tool's output schema.
    pub content: Value,
    /// The gist of it for a person, safe to print.
    pub text: String,
}

impl Output {
    pub(crate) fn new(content: impl Serialize, text: impl Into<String>) -> Self {
        Self { content: json!(content), text: text.into() }
    }
}

/// Why a tool gave nothing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The error, whose message and next step are for a person.
    pub error: Error,
    /// The same for a model: `{error, tool, code, message, details, input}`, with no secret, within 8,000 characters.
    pub envelope: Value,
}

impl Failure {
    /// The failure of a call, for a host that refuses one itself.
    pub fn new(tool: &str, arguments: &Map<String, Value>, error: Error) -> Self {
        Self { envelope: envelope(tool, arguments, &error), error }
    }
}

impl Toolbox {
    /// `connect` runs when a call first needs the network, and again after it or the wallet has failed.
    pub fn new(connect: impl Fn() -> Result<Arc<Purser>, Error> + Send + Sync + 'static) -> Self {
        Self { connect: Box::new(connect), purser: Mutex::default(), withheld: Vec::new() }
    }

    /// Keeps a file or folder, such as the keyfile, out of every app, should it lie under a working folder.
    ///
    /// The working folder's `.env` is always kept out.
    pub fn withholding(mut self, path: PathBuf) -> Self {
        self.withheld.push(path);
        self
    }

    /// The tools.
    pub fn tools(&self) -> impl Iterator<Item = &'static Tool> + use<> {
        tools::ALL.into_iter().flatten()
    }

    /// The tool of this name.
    pub fn tool(&self, name: &str) -> Result<&'static Tool, Error> {
        self.tools().find(|tool| tool.name == name).ok_or_else(|| {
            let hint = nearest(name, self.tools().map(Tool::name)).map(|meant| format!("did you mean `{meant}`?"));
            invalid(format!("there is no tool `{}`", clean(name))).hint(hint.as_deref().unwrap_or("list the tools"))
        })
    }

    /// Checks the arguments and runs the tool.
    pub async fn call(&self, call: Call<'_>) -> Result<Output, Failure> {
        self.run(&call).await.map_err(|error| {
            if matches!(error.kind(), ErrorKind::WalletMissing | ErrorKind::WalletFailed) {
                // A signer remembers its failure, and the user may be about to mend the keyfile.
                self.purser.lock().unwrap_or_else(PoisonError::into_inner).take();
            }
            Failure::new(call.tool, call.arguments, error)
        })
    }

    async fn run(&self, call: &Call<'_>) -> Result<Output, Error> {
        let (tool, abort, watching) = (self.tool(call.tool)?, Abort::new(), Watching(call.host));
        let context = Context {
            toolbox: self,
            arguments: Arguments::check(call.arguments, tool.parameters)?,
            folder: call.folder,
            host: if tool.is_read_only() { &watching } else { call.host },
            options: Options::default().abort(abort.clone()),
            cancellation: &call.cancellation,
        };
        let mut work = pin!((tool.run)(&context));
        match context.unless_cancelled(&mut work).await {
            // A flow that may be paying is told to stop, and never dropped.
            Err(_) if !tool.is_read_only() => {
                abort.abort();
                work.await
            }
            outcome => outcome?,
        }
    }

    pub(crate) fn purser(&self) -> Result<Arc<Purser>, Error> {
        let mut kept = self.purser.lock().unwrap_or_else(PoisonError::into_inner);
        let purser = kept.clone().map_or_else(&self.connect, Ok)?;
        Ok(kept.insert(purser).clone())
    }
}

/// What a running tool has at hand.
pub(crate) struct Context<'a> {
    toolbox: &'a Toolbox,
    pub(crate) arguments: Arguments<'a>,
    pub(crate) folder: &'a Path,
    pub(crate) host: &'a dyn DeployHooks,
    pub(crate) options: Options,
    cancellation: &'a CancellationToken,
}

impl Context<'_> {
    pub(crate) fn purser(&self) -> Result<Arc<Purser>, Error> {
        self.toolbox.purser()
    }

    pub(crate) fn withheld(&self) -> &[PathBuf] {
        &self.toolbox.withheld
    }

    pub(crate) fn hooks(&self) -> Confirming<'_> {
        Confirming(self.host)
    }

    pub(crate) async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        tokio::select! {
            biased;
            () = self.cancellation.cancelled() => Err(Interruption::Aborted.into()),
            outcome = work => Ok(outcome),
        }
    }

    /// The lease that an argument stands for, by its id or its app's name.
    pub(crate) async fn lease(&self, name: &str) -> Result<LeaseUuid, Error> {
        let text = self.arguments.needed(name)?;
        if let Ok(lease) = text.parse() {
            return Ok(lease);
        }
        self.with_app(name, async { self.unless_cancelled(self.purser()?.reader(&self.hooks()).find_app(text)).await? })
            .await
    }

    /// Does work on the app or lease that an argument names, and blames that argument if there is no such app.
    pub(crate) async fn with_app<T>(
        &self,
        name: &str,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        const HINT: &str = "list_apps gives the ids and names";
        let text = self.arguments.needed(name)?;
        let is_id = text.parse::<LeaseUuid>().is_ok();
        if !is_id && text.parse::<AppName>().is_err() {
            return Err(invalid(format!("`{name}` must be a lease's UUID or an app's name")).hint(HINT));
        }
        work.await.map_err(|error| match error.kind() {
            ErrorKind::Missing if !is_id => invalid(format!("`{name}` is not a UUID, and {error}")).hint(HINT),
            _ => error,
        })
    }

    /// What a result calls a lease's app: its name if this machine knows it, or else `lease ID`.
    pub(crate) async fn app(&self, lease: LeaseUuid) -> Result<String, Error> {
        Ok(self.purser()?.known_name(lease).await.map_or_else(|| format!("lease {lease}"), |name| name.to_string()))
    }

    /// The `tenant` argument, else the wallet.
    pub(crate) async fn tenant(&self) -> Result<Address, Error> {
        match self.arguments.parsed("tenant", "a wallet's address, such as manifest1…")? {
            Some(tenant) => Ok(tenant),
            None => self.purser()?.address().await,
        }
    }
}
