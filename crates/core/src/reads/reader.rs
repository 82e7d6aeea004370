//! The reads that may wait for a provider, for a host that shows what is being waited for.

use purser_protocol::LeaseUuid;

use super::{
    doctor::{Glance, glance_at_lease},
    overview::list_statuses,
    status::AppStatus,
};
use crate::{
    model::{Call, Client, Error, FlowHooks, Options, Progress, Session},
    plan::find_lease_of_app,
};

/// Reads that tell their progress to hooks, and ask them nothing.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    client: &'a Client,
    hooks: &'a dyn FlowHooks<()>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(client: &'a Client, hooks: &'a dyn FlowHooks<()>) -> Self {
        Self { client, hooks }
    }

    /// As [`Purser::find_app`](crate::Purser::find_app).
    pub async fn find_app(self, name_or_id: &str) -> Result<LeaseUuid, Error> {
        if let Ok(lease) = name_or_id.trim().parse() {
            return Ok(lease);
        }
        let sink = |event: &Progress| self.hooks.on_progress(event);
        let call = Call::new(&*self.client.clock, &Options::default(), &sink)?;
        find_lease_of_app(&Session::open(self.client, &call).await?, name_or_id).await
    }

    /// As [`Purser::statuses`](crate::Purser::statuses), or as [`Purser::all_statuses`](crate::Purser::all_statuses).
    pub async fn statuses(self, with_ended: bool) -> Result<Vec<AppStatus>, Error> {
        let sink = |event: &Progress| self.hooks.on_progress(event);
        let call = Call::new(&*self.client.clock, &Options::default(), &sink)?;
        list_statuses(&Session::open(self.client, &call).await?, with_ended).await
    }

    /// As [`Purser::status`](crate::Purser::status), with the records behind it.
    pub async fn glance(self, lease: LeaseUuid) -> Result<Glance, Error> {
        let sink = |event: &Progress| self.hooks.on_progress(event);
        let call = Call::new(&*self.client.clock, &Options::default(), &sink)?;
        glance_at_lease(self.client, lease, &call).await
    }
}
