//! How all of a wallet's apps stand, from one look at the chain and one at each provider.

use futures_util::{join, try_join};
use jiff::Timestamp;
use purser_protocol::chain::{Lease, LeaseState, Provider};

use super::status::AppStatus;
use crate::{
    model::{CreditLine, Error, Session, ask_providers_about_each},
    plan::{ProviderViewOrFault, identify_leases, read_listing, read_provider_view},
};

pub(crate) struct Overview {
    pub(crate) apps: Vec<ObservedApp>,
    /// The wallet's.
    pub(crate) credit: Vec<CreditLine>,
    pub(crate) providers: Vec<Provider>,
    /// The chain's.
    pub(crate) time: Timestamp,
}

pub(crate) struct ObservedApp {
    pub(crate) status: AppStatus,
    pub(crate) lease: Lease,
    /// The provider is asked only about an active lease.
    pub(crate) viewed: Option<ProviderViewOrFault>,
}

pub(crate) async fn list_statuses(session: &Session<'_>, with_ended: bool) -> Result<Vec<AppStatus>, Error> {
    Ok(Box::pin(read_overview(session, with_ended)).await?.apps.into_iter().map(|app| app.status).collect())
}

pub(super) async fn read_overview(session: &Session<'_>, with_ended: bool) -> Result<Overview, Error> {
    read_overview_asking_about(session, with_ended, |_| true).await
}

/// The providers hear only of the chosen leases. Of the others it has what the chain and this machine know.
pub(super) async fn read_overview_asking_about(
    session: &Session<'_>,
    with_ended: bool,
    is_chosen: impl Fn(&Lease) -> bool,
) -> Result<Overview, Error> {
    let account = async { Ok(session.chain.credit_account(session.tenant()).await?) };
    let (listing, account) = try_join!(read_listing(session, with_ended), account)?;
    let open: Vec<_> = listing.leases.iter().filter(|lease| !lease.state.is_terminal()).cloned().collect();
    let (chosen, others): (Vec<_>, Vec<_>) = listing.leases.iter().cloned().partition(is_chosen);
    let active = chosen.iter().filter(|lease| lease.state == LeaseState::Active).cloned().collect();
    let credit = CreditLine::all(account.as_ref(), &open, listing.time);
    // Side by side, so that a provider that hangs is waited for once.
    let (identities, mut views) = join!(
        Box::pin(identify_leases(session, &chosen, &listing.providers)),
        Box::pin(ask_providers_about_each(session, active, &listing.providers, |at| read_provider_view(session, at)))
    );
    let mut identities = identities?;
    identities.extend(Box::pin(identify_leases(session, &others, &[])).await?);
    let mut apps = Vec::new();
    for (app, lease) in listing.apps(&identities).into_iter().zip(&listing.leases) {
        let viewed = views.remove(&lease.uuid).map(|view| view.map_err(|error| error.to_string()));
        let mut own_credit = credit.clone();
        own_credit.retain(|line| line.pays_for(lease) && !lease.state.is_terminal());
        let status = AppStatus::new(app, lease, viewed.as_ref(), own_credit, listing.time);
        apps.push(ObservedApp { status, lease: lease.clone(), viewed });
    }
    Ok(Overview { apps, credit, providers: listing.providers, time: listing.time })
}
