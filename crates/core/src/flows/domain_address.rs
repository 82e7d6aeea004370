//! What a change of domain means for an app that is given its own address.

use std::time::Duration;

use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
};

use super::{
    address::{AddressedLease, follow_address, readdressed},
    maintenance::container_lock_name,
};
use crate::{
    journal::Operation,
    model::{Advice, AppValues, Error, FlowHooks, Lock, Prompt, Risk, Session},
    money::{Approved, TransactionNeed, ask_for_approval},
    plan::{name_in_releases, read_holdings, read_provider_releases},
};

const RESTARTS: &str = "The app uses its own address, so it restarts at once with the new one.";

/// A running app whose containers are given its address.
pub(super) struct AddressUser {
    lease: LeaseUuid,
    provider_url: String,
    /// The service that the address leads to.
    pub(super) service: String,
    /// The lock under which its containers change.
    lock: String,
    risk: Option<Risk>,
}

impl AddressUser {
    /// A domain must be able to leave a provider that is gone, so silence only brings a notice.
    pub(super) async fn find(session: &Session<'_>, lease: &Lease) -> Result<Option<Self>, Error> {
        // Only a Compose file can use the address, and its services have names.
        if lease.state != LeaseState::Active || lease.items.iter().any(|item| item.service_name.is_none()) {
            return Ok(None);
        }
        let provider_url = session.provider_url(lease).await?;
        let Ok(now) = read_provider_releases(session, &provider_url, lease.uuid).await else {
            session.notice("the provider is silent; if the app uses `${PURSER_URL}`, deploy it again after this");
            return Ok(None);
        };
        let Some((_, manifest)) = now.good() else { return Ok(None) };
        let Some(service) = AppValues::of(&manifest)?.address_service else { return Ok(None) };
        let may_hold_data = now.is_on_last_chance() && read_holdings(session, lease).await.may_hold_data();
        let risk = now.stakes_of_release(&manifest, true, may_hold_data)?.risk;
        let lock = container_lock_name(name_in_releases(&now.releases).flatten().as_ref(), lease.uuid);
        Ok(Some(Self { lease: lease.uuid, provider_url, service, lock, risk }))
    }

    pub(super) async fn lock(&self, session: &Session<'_>) -> Result<Lock, Error> {
        session.lock(&self.lock, "another change to this app").await
    }

    /// Adds the update to the question about the domain, so that one yes covers both.
    pub(super) fn add_to(&self, need: &mut TransactionNeed<()>) {
        if let TransactionNeed::Send(proposal) = need {
            proposal.text += &format!("\n{RESTARTS}");
            proposal.summary += &format!("\n{RESTARTS}");
            proposal.risks.extend(self.risk.clone());
        }
    }

    /// Follows a change that `operation` made. If the domain was so already, any update is asked about first.
    pub(super) async fn follow<R>(
        &self,
        session: &Session<'_>,
        operation: &Operation,
        hooks: &dyn FlowHooks<R>,
        patience: Duration,
    ) -> Result<(), Error> {
        if operation.is_recorded {
            return self.update(session, &Approved::recorded_in(operation, &[])?, patience).await;
        }
        let lease = session.own_lease(self.lease).await?;
        let now = read_provider_releases(session, &self.provider_url, self.lease).await?;
        if readdressed(session, &lease, &self.provider_url, &now).await?.is_none() {
            return Ok(());
        }
        let text = format!("The domain is as asked already. {RESTARTS} There is no fee.");
        let prompt = Prompt::free(text.clone(), text, Vec::from_iter(self.risk.clone()));
        self.update(session, &ask_for_approval(session, hooks, (), prompt).await?, patience).await
    }

    async fn update<T>(&self, session: &Session<'_>, approved: &Approved<T>, patience: Duration) -> Result<(), Error> {
        let followed = async {
            let lease = &session.own_lease(self.lease).await?;
            let target = AddressedLease { lease, provider_url: &self.provider_url, lock: &self.lock, patience };
            Box::pin(follow_address(session, approved, target)).await
        };
        followed.await.map(drop).map_err(|error| {
            let error = error.note("The domain is changed, but the app may still have its old address.");
            error.with_lease(self.lease).advise(Advice::Deploy)
        })
    }
}

/// The rest of an interrupted change of domain, whose transaction has been settled.
pub(super) async fn resume_following(
    session: &Session<'_>,
    operation: &Operation,
    patience: Duration,
) -> Result<(), Error> {
    let Some(lease) = operation.lease else { return Ok(()) };
    let Some(user) = AddressUser::find(session, &session.own_lease(lease).await?).await? else { return Ok(()) };
    // Others take the app's lock before the lease's, which is held here, so waiting could last for ever.
    let Some(_held) = session.journal.try_lock(&session.scope, &user.lock).await? else {
        session.notice("another process is changing the app; deploy it afterwards to be sure of its address");
        return Ok(());
    };
    user.update(session, &Approved::recorded_in(operation, &[])?, patience).await
}
