//! The billing module. There is no authority and no allowed list: nobody holds their keys.

mod domains;
mod leases;
mod settle;
mod validate;

use purser_protocol::proto::billing::{CreditAccount, Lease, LeaseState, Params};
pub(crate) use validate::validate;

use super::{
    address,
    coins::{self, Coins},
    error::{ChainError, Outcome, billing},
    exec::{Event, Exec},
    state::State,
};
use crate::time::{self, Nanos, SECOND};

pub(crate) const PARAMS: &str = "s/params";

/// Whose leases an index lists.
#[derive(Clone, Copy)]
pub(crate) enum Of<'a> {
    All,
    Tenant(&'a str),
    Provider(&'a str),
    Sku(&'a str),
}

impl Of<'_> {
    /// State 0 lists every state.
    pub(crate) fn index(self, state: i32) -> String {
        match self {
            Self::All => format!("s/leases/{state}/"),
            Self::Tenant(tenant) => format!("s/tenant-leases/{state}/{tenant}/"),
            Self::Provider(uuid) => format!("s/provider-leases/{state}/{uuid}/"),
            Self::Sku(uuid) => format!("s/sku-leases/{state}/{uuid}/"),
        }
    }
}

pub(super) fn not_the_authority(signer: &str) -> ChainError {
    billing::UNAUTHORIZED.with(format_args!("{signer} is not the authority or in the allowed list"))
}

pub(crate) fn is_live(lease: &Lease) -> bool {
    matches!(lease.state(), LeaseState::Pending | LeaseState::Active)
}

pub(crate) fn state_name(state: LeaseState) -> String {
    format!("LEASE_STATE_{state:?}").to_ascii_uppercase()
}

/// What a lease costs each second.
pub(crate) fn rate(lease: &Lease) -> Coins {
    let priced = lease.items.iter().filter_map(|item| Some((item.locked_price.as_ref()?, item.quantity)));
    priced.map(|(price, quantity)| (price.denom.as_str(), coins::amount_of(price) * quantity)).collect()
}

fn unsettled_seconds(lease: &Lease, now: Nanos) -> u64 {
    u64::try_from((now - time::from_proto(&lease.last_settled_at)) / SECOND).unwrap_or_default()
}

/// What an active lease has run up since it was last settled.
pub(crate) fn accrued(lease: &Lease, now: Nanos) -> Coins {
    if lease.state() == LeaseState::Active {
        rate(lease).times(unsettled_seconds(lease, now))
    } else {
        Coins::default()
    }
}

impl State<'_> {
    pub(crate) fn params(&self) -> Params {
        self.get(PARAMS).unwrap_or_default()
    }

    pub(crate) fn lease(&self, uuid: &str) -> Option<Lease> {
        self.get(&format!("s/lease/{uuid}"))
    }

    /// Oldest first.
    pub(crate) fn leases(&self, of: Of<'_>, state: LeaseState) -> impl Iterator<Item = Lease> {
        self.names(&of.index(state.into())).filter_map(|uuid| self.lease(&uuid))
    }

    pub(crate) fn credit_account(&self, tenant: &str) -> Option<CreditAccount> {
        self.get(&format!("s/credit/{tenant}"))
    }

    pub(crate) fn credit(&self, tenant: &str) -> Coins {
        self.credit_account(tenant).map(|account| self.balances(&account.credit_address)).unwrap_or_default()
    }

    /// Gives the address of the tenant's credit account, which is created if it is new.
    pub(crate) fn open_credit_account(&mut self, tenant: &str) -> String {
        let account = self.credit_account(tenant).unwrap_or_else(|| CreditAccount {
            tenant: tenant.to_owned(),
            credit_address: address::of_credit(tenant),
            ..Default::default()
        });
        self.put(format!("s/credit/{tenant}"), &account);
        account.credit_address
    }

    /// The live lease that holds a domain.
    pub(crate) fn domain_holder(&self, domain: &str) -> Option<Lease> {
        self.lease(&self.get::<String>(&format!("s/domain/{domain}"))?)
    }

    /// Stores a lease, with all that follows from it: indexes, domain claims, counts and the reservation.
    fn put_lease(&mut self, lease: &Lease) -> CreditAccount {
        let mut account = self.credit_account(&lease.tenant).unwrap_or_default();
        if let Some(old) = self.lease(&lease.uuid) {
            self.book(&old, &mut account, false);
        }
        self.book(lease, &mut account, true);
        self.put(format!("s/lease/{}", lease.uuid), lease);
        self.put(format!("s/credit/{}", lease.tenant), &account);
        account
    }

    fn book(&mut self, lease: &Lease, account: &mut CreditAccount, enter: bool) {
        let skus = lease.items.iter().map(|item| Of::Sku(&item.sku_uuid));
        for of in [Of::All, Of::Tenant(&lease.tenant), Of::Provider(&lease.provider_uuid)].into_iter().chain(skus) {
            for key in [0, lease.state].map(|state| of.index(state) + &lease.uuid) {
                if enter { self.put(key, &()) } else { self.delete(key) }
            }
        }
        let count = match lease.state() {
            LeaseState::Pending => &mut account.pending_lease_count,
            LeaseState::Active => &mut account.active_lease_count,
            _ => return,
        };
        *count = count.saturating_add_signed(if enter { 1 } else { -1 });
        let reserved = Coins::from_proto(&account.reserved_amounts);
        let held = rate(lease).times(lease.min_lease_duration_at_creation);
        account.reserved_amounts = if enter { reserved.plus(&held) } else { reserved.minus(&held) }.to_proto();
        for item in lease.items.iter().filter(|item| !item.custom_domain.is_empty()) {
            let key = format!("s/domain/{}", item.custom_domain);
            if enter { self.put(key, &lease.uuid) } else { self.delete(key) }
        }
    }
}

impl Exec<'_> {
    fn existing(&self, uuid: &str) -> Outcome<Lease> {
        self.state.lease(uuid).ok_or_else(|| billing::LEASE_NOT_FOUND.with(format_args!("lease {uuid} not found")))
    }

    fn emit_for(&mut self, kind: &str, lease: &Lease, more: &[(&str, &str)]) -> &mut Event {
        let ids = [("lease_uuid", &*lease.uuid), ("tenant", &lease.tenant), ("provider_uuid", &lease.provider_uuid)];
        self.emit(kind, &[&ids, more].concat())
    }

    /// A batch of two or more also gets a summary.
    fn emit_batch(&mut self, kind: &str, count: usize, more: &[(&str, &str)]) {
        if count > 1 {
            self.emit(kind, &[&[("lease_count", &*count.to_string())], more].concat());
        }
    }
}
