//! What a running operation has at hand.

use std::pin::pin;

use futures_util::future::{Either, select};
use purser_core::{Abort, DenomMap, Error, Interruption, Options, Purser};

use crate::{
    Dialect, Host,
    host::Questions,
    names::Names,
    text::{Detail, View},
};
#[cfg(not(target_arch = "wasm32"))]
use crate::{Folder, SourceSlot};

/// One call's surroundings: all that differs between hosts.
pub struct Context<'a> {
    /// The wallet and the network.
    pub purser: &'a Purser,
    /// Who is asked, and hears of progress.
    pub host: &'a dyn Host,
    /// How hints name a command or an argument.
    pub dialect: &'a dyn Dialect,
    /// The options that the flows start from.
    pub options: Options,
    pub(crate) detail: Detail,
    pub(crate) asks_before_resuming: bool,
    pub(crate) names: Names,
    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) folder: Option<&'a Folder>,
    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) source: SourceSlot,
    abort: Abort,
}

impl<'a> Context<'a> {
    /// A context with no files, whose call `abort` stops.
    pub fn new(purser: &'a Purser, host: &'a dyn Host, dialect: &'a dyn Dialect, abort: Abort) -> Self {
        Self {
            purser,
            host,
            dialect,
            options: Options::default().abort(abort.clone()),
            detail: Detail::Brief,
            asks_before_resuming: false,
            names: Names::default(),
            #[cfg(not(target_arch = "wasm32"))]
            folder: None,
            #[cfg(not(target_arch = "wasm32"))]
            source: SourceSlot::default(),
            abort,
        }
    }

    /// Starts every flow from these options, such as a timeout. An operation's own arguments win over them.
    pub fn with_options(self, options: Options) -> Self {
        Self { options: options.abort(self.abort.clone()), ..self }
    }

    /// How much the text says.
    pub fn with_detail(self, detail: Detail) -> Self {
        Self { detail, ..self }
    }

    /// For a host whose calls may come from a model: `resume` asks, although its work was approved before.
    pub fn asking_before_resuming(self) -> Self {
        Self { asks_before_resuming: true, ..self }
    }

    /// Lets operations read an app's files.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn with_folder(self, folder: &'a Folder) -> Self {
        Self { folder: Some(folder), ..self }
    }

    /// For a host that lets a person edit the app between plans. The files that were read are kept there.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn sharing_source(self, source: SourceSlot) -> Self {
        Self { source, ..self }
    }

    /// The host, as the hooks of a flow that is not a deploy.
    pub fn hooks(&self) -> Questions<'a> {
        Questions(self.host)
    }

    /// What text is made for.
    pub fn view(&self) -> View<'a> {
        View {
            network: self.purser.network(),
            account: self.purser.acting_account(),
            dialect: self.dialect,
            detail: self.detail,
        }
    }

    pub(crate) fn denoms(&self) -> &'a DenomMap {
        &self.purser.network().denoms
    }

    pub(crate) fn is_verbose(&self) -> bool {
        self.detail == Detail::Verbose
    }

    /// Does work that sends nothing, and drops it if the call is stopped.
    pub async fn unless_aborted<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        match select(pin!(self.abort.aborted()), pin!(work)).await {
            Either::Left(_) => Err(Interruption::Aborted.into()),
            Either::Right((outcome, _)) => Ok(outcome),
        }
    }
}
