//! How all of a wallet's apps stand, from one look at the chain and one at each provider.

use futures_util::{join, try_join};
use jiff::Timestamp;
use purser_protocol::chain::{LeaseState, Provider};

use crate::{AppStatus, CreditLine, Error, Purser, session::Session, view::Viewed};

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
    /// The provider is asked only about an active lease.
    pub(crate) viewed: Option<Viewed>,
}

impl Purser {
    /// The condition, addresses, cost and credit of each pending or active lease, oldest first.
    ///
    /// A provider that does not answer within 15 s leaves only its own apps' condition unknown.
    pub async fn statuses(&self) -> Result<Vec<AppStatus>, Error> {
        self.quiet_session().await?.list_statuses(false).await
    }

    /// The same for every lease that the wallet has had.
    pub async fn all_statuses(&self) -> Result<Vec<AppStatus>, Error> {
        self.quiet_session().await?.list_statuses(true).await
    }
}

impl Session<'_> {
    pub(crate) async fn list_statuses(&self, with_ended: bool) -> Result<Vec<AppStatus>, Error> {
        Ok(Box::pin(self.overview(with_ended)).await?.apps.into_iter().map(|app| app.status).collect())
    }

    pub(crate) async fn overview(&self, with_ended: bool) -> Result<Overview, Error> {
        let account = async { Ok(self.chain.credit_account(self.tenant()).await?) };
        let (listing, account) = try_join!(self.listing(with_ended), account)?;
        let open: Vec<_> = listing.leases.iter().filter(|lease| !lease.state.is_terminal()).cloned().collect();
        let active = open.iter().filter(|lease| lease.state == LeaseState::Active).cloned().collect();
        let credit = CreditLine::all(account.as_ref(), &open, listing.time);
        // Side by side, so that a provider that hangs is waited for once.
        let (identities, mut views) = join!(
            Box::pin(self.identify(&listing.leases, &listing.providers)),
            Box::pin(self.ask_about_each(active, &listing.providers, |at| self.view(at)))
        );
        let mut apps = Vec::new();
        for (app, lease) in listing.apps(&identities?).into_iter().zip(&listing.leases) {
            let viewed = views.remove(&lease.uuid).map(|view| view.map_err(|error| error.to_string()));
            let mut own_credit = credit.clone();
            own_credit.retain(|line| line.pays_for(lease) && !lease.state.is_terminal());
            let status = AppStatus::new(app, lease, viewed.as_ref(), own_credit, listing.time);
            apps.push(ObservedApp { status, viewed });
        }
        Ok(Overview { apps, credit, providers: listing.providers, time: listing.time })
    }
}
