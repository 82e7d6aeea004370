//! The reads that may wait for a provider, for a host that shows what is being waited for.

use purser_protocol::{
    LeaseUuid,
    chain::Lease,
    provider::{Connection, LeaseStatus},
};

use crate::{AppStatus, Error, FlowHooks, Options, Progress, Purser, call::Call, session::Session};

/// Reads that tell their progress to hooks, and ask them nothing.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    purser: &'a Purser,
    hooks: &'a dyn FlowHooks<()>,
}

/// An app's status, with the records that it was made from. Their text is a stranger's: clean it before showing it.
#[doc(hidden)]
#[non_exhaustive]
pub struct Glance {
    /// What they show.
    pub status: AppStatus,
    /// The chain's record.
    pub lease: Lease,
    /// The provider's, or why there is none.
    pub provider_status: Result<LeaseStatus, String>,
    /// Where the app can be reached, or why that is unknown.
    pub connection: Result<Option<Connection>, String>,
}

impl Purser {
    /// A reader whose waits these hooks hear of.
    #[doc(hidden)]
    pub fn reader<'a>(&'a self, hooks: &'a dyn FlowHooks<()>) -> Reader<'a> {
        Reader { purser: self, hooks }
    }
}

impl Reader<'_> {
    /// As [`Purser::find_app`].
    pub async fn find_app(self, name_or_id: &str) -> Result<LeaseUuid, Error> {
        if let Ok(lease) = name_or_id.trim().parse() {
            return Ok(lease);
        }
        let sink = |event: &Progress| self.hooks.on_progress(event);
        let call = Call::new(&*self.purser.clock, &Options::default(), &sink)?;
        Session::open(self.purser, &call).await?.find_lease(name_or_id).await
    }

    /// As [`Purser::statuses`], or as [`Purser::all_statuses`].
    pub async fn statuses(self, with_ended: bool) -> Result<Vec<AppStatus>, Error> {
        let sink = |event: &Progress| self.hooks.on_progress(event);
        let call = Call::new(&*self.purser.clock, &Options::default(), &sink)?;
        Session::open(self.purser, &call).await?.list_statuses(with_ended).await
    }

    /// As [`Purser::status`], with the records behind it.
    pub async fn glance(self, lease: LeaseUuid) -> Result<Glance, Error> {
        let sink = |event: &Progress| self.hooks.on_progress(event);
        let call = Call::new(&*self.purser.clock, &Options::default(), &sink)?;
        self.purser.glance(lease, &call).await
    }
}
