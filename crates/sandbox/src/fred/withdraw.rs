//! A provider's hourly withdrawal, which is also what closes a lease whose credit has run out.

use std::collections::BTreeSet;

use purser_protocol::proto::{
    billing::{LeaseState, MsgWithdraw},
    pack,
};

use crate::{
    chain::{
        billing::{Of, accrued, rate},
        coins::Coins,
    },
    keys::HOUSE,
    time::{HOUR, Nanos, SECOND},
    world::World,
};

pub(super) const TIMER: &str = "withdraw";

impl World<'_> {
    pub(super) fn plan_withdrawal(&mut self, provider: &str) {
        self.set_timer(self.tick_after(self.now, HOUR), &format!("{TIMER}/{provider}"));
    }

    pub(super) fn withdraw_earnings(&mut self, provider: &str) {
        let leases: Vec<_> = self.state().leases(Of::Provider(provider), LeaseState::Active).collect();
        let Some(signer) = leases.first().map(|lease| self.fred_of(lease) as usize) else { return };
        for page in leases.chunks(100) {
            let (sender, key) = (HOUSE[signer].address.clone(), page[0].uuid.clone().into_bytes());
            self.order(
                signer,
                pack(&MsgWithdraw {
                    sender,
                    provider_uuid: provider.to_owned(),
                    limit: 100,
                    key,
                    ..Default::default()
                }),
            );
        }
        // After an idle gap, one withdrawal stands for all those in which nobody's credit ran out.
        let tenants: BTreeSet<_> = leases.iter().map(|lease| &lease.tenant).collect();
        let quiet = tenants.into_iter().map(|tenant| self.runway(tenant)).fold(self.present - self.now, Nanos::min);
        let next = self.tick_after(self.now.max(self.now + quiet - HOUR), HOUR);
        self.set_timer(next, &format!("{TIMER}/{provider}"));
    }

    /// How long until a tenant's charges reach its credit.
    fn runway(&self, tenant: &str) -> Nanos {
        let state = self.state();
        let (mut left, mut spending) = (state.credit(tenant), Coins::default());
        for lease in state.leases(Of::Tenant(tenant), LeaseState::Active) {
            (left, spending) = (left.minus(&accrued(&lease, self.now)), spending.plus(&rate(&lease)));
        }
        let spans = spending.iter().filter_map(|(denom, rate)| Nanos::try_from(left.get(denom) / rate * SECOND).ok());
        spans.min().unwrap_or(Nanos::MAX)
    }
}
