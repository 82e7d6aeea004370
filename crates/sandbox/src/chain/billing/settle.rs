//! Closing and withdrawing: the only two messages that move credit to a provider.

use purser_protocol::proto::{billing::*, sku::Provider};

use super::{Of, accrued, unsettled_seconds};
use crate::{
    chain::{
        address,
        coins::Coins,
        error::{Outcome, billing::*, require},
        exec::Exec,
    },
    store::Span,
    time,
};

pub(crate) const EXHAUSTED: &str = "credit exhausted";

struct Settlement {
    paid: Coins,
    /// The charges reached the balance in some denom, and the lease is now closed.
    exhausted: bool,
}

impl Exec<'_> {
    pub(crate) fn close_leases(&mut self, sender: &str, message: &MsgCloseLease) -> Outcome<MsgCloseLeaseResponse> {
        let mut leases = Vec::new();
        for uuid in &message.lease_uuids {
            let lease = self.existing(uuid)?;
            require!(lease.state() == LeaseState::Active, NOT_ACTIVE, "lease {uuid} is not active");
            let allowed = lease.tenant == sender || self.provider_of(&lease.provider_uuid)?.address == sender;
            require!(allowed, UNAUTHORIZED, "sender {sender} is not authorized to close lease {uuid}");
            leases.push(lease);
        }
        let (mut total, mut role) = (Coins::default(), "");
        for lease in &mut leases {
            role = if lease.tenant == sender { "tenant" } else { "provider" };
            let seconds = unsettled_seconds(lease, self.time);
            let Settlement { paid, exhausted } = self.settle(lease)?;
            if !exhausted {
                self.mark_closed(lease, &message.reason);
            }
            let account = self.state.put_lease(lease);
            let event = self.emit_for(
                "lease_closed",
                lease,
                &[
                    ("settled_amounts", &paid.to_string()),
                    ("closed_by", if exhausted { "credit_exhaustion" } else { role }),
                    ("duration_seconds", &seconds.to_string()),
                    ("active_lease_count", &account.active_lease_count.to_string()),
                ],
            );
            if !lease.closure_reason.is_empty() {
                event.add("closure_reason", &lease.closure_reason);
            }
            total = total.plus(&paid);
        }
        self.emit_batch("batch_closed", leases.len(), &[("closed_by", role), ("settled_amounts", &total.to_string())]);
        self.charge(35_000)?;
        Ok(MsgCloseLeaseResponse {
            closed_at: time::to_proto(self.time),
            closed_count: leases.len() as u64,
            total_settled_amounts: total.to_proto(),
        })
    }

    pub(crate) fn withdraw(&mut self, sender: &str, message: &MsgWithdraw) -> Outcome<MsgWithdrawResponse> {
        let by_uuids = !message.lease_uuids.is_empty();
        let (provider, leases, next_key) = if by_uuids {
            let leases = self.of_one_provider(&message.lease_uuids, |_| Ok(()))?;
            (self.operated_by(sender, &leases[0].provider_uuid)?, leases, None)
        } else {
            let provider = self.operated_by(sender, &message.provider_uuid)?;
            let index = Of::Provider(&provider.uuid).index(LeaseState::Active.into());
            let span = Span::prefix(&index).from(format!("{index}{}", String::from_utf8_lossy(&message.key)));
            let mut uuids = self.state.names_in(&index, span);
            let limit = if message.limit == 0 { 50 } else { message.limit as usize };
            let leases = uuids.by_ref().take(limit).filter_map(|uuid| self.state.lease(&uuid)).collect();
            (provider, leases, uuids.next())
        };
        let (mut total, mut count) = (Coins::default(), 0);
        for mut lease in leases {
            if accrued(&lease, self.time).is_empty() {
                continue;
            }
            let Settlement { paid, exhausted } = self.settle(&mut lease)?;
            self.state.put_lease(&lease);
            if by_uuids {
                let last =
                    if exhausted { ("auto_closed", "true") } else { ("payout_address", &*provider.payout_address) };
                let amount = paid.to_string();
                self.emit(
                    "provider_withdraw",
                    &[("lease_uuid", &lease.uuid), ("provider_uuid", &provider.uuid), ("amount", &amount), last],
                );
            } else if exhausted {
                self.emit_for("lease_auto_closed", &lease, &[("reason", "credit_exhausted")]);
            }
            (total, count) = (total.plus(&paid), count + 1);
        }
        if by_uuids && count == 0 {
            return Err(NOTHING_TO_WITHDRAW.bare());
        }
        let amount = total.to_string();
        let summary =
            [("provider_uuid", &*provider.uuid), ("amount", &amount), ("payout_address", &provider.payout_address)];
        self.emit_batch("batch_withdraw", count, &summary);
        Ok(MsgWithdrawResponse {
            total_amounts: total.to_proto(),
            payout_address: provider.payout_address,
            withdrawal_count: count as u64,
            has_more: next_key.is_some(),
            next_key: next_key.unwrap_or_default().into_bytes(),
        })
    }

    /// Pays what the credit can cover. A shortfall is forgiven.
    fn settle(&mut self, lease: &mut Lease) -> Outcome<Settlement> {
        let (due, credit) = (accrued(lease, self.time), self.state.credit(&lease.tenant));
        let paid = due.capped_by(&credit);
        if !paid.is_empty() {
            let payout = self.provider_of(&lease.provider_uuid)?.payout_address;
            self.transfer(&address::of_credit(&lease.tenant), &payout, &paid)?;
        }
        lease.last_settled_at = time::to_proto(self.time);
        let exhausted = super::rate(lease).iter().any(|(denom, _)| due.get(denom) >= credit.get(denom));
        if exhausted {
            self.mark_closed(lease, EXHAUSTED);
        }
        self.charge(75_000)?;
        Ok(Settlement { paid, exhausted })
    }

    fn mark_closed(&self, lease: &mut Lease, reason: &str) {
        lease.set_state(LeaseState::Closed);
        lease.closed_at = time::to_proto(self.time);
        lease.closure_reason = reason.to_owned();
    }

    pub(super) fn provider_of(&self, uuid: &str) -> Outcome<Provider> {
        self.state.provider(uuid).ok_or_else(|| PROVIDER_NOT_FOUND.with(format_args!("provider_uuid {uuid} not found")))
    }

    pub(super) fn operated_by(&self, sender: &str, uuid: &str) -> Outcome<Provider> {
        let provider = self.provider_of(uuid)?;
        require!(provider.address == sender, UNAUTHORIZED, "sender {sender} is not authorized for provider {uuid}");
        Ok(provider)
    }

    pub(super) fn of_one_provider(&self, uuids: &[String], check: impl Fn(&Lease) -> Outcome) -> Outcome<Vec<Lease>> {
        let mut leases: Vec<Lease> = Vec::new();
        for uuid in uuids {
            let lease = self.existing(uuid)?;
            check(&lease)?;
            let (found, expected) = (&lease.provider_uuid, &leases.first().unwrap_or(&lease).provider_uuid);
            require!(
                found == expected,
                MIXED_PROVIDERS,
                "lease {uuid} belongs to provider {found}, expected {expected}"
            );
            leases.push(lease);
        }
        Ok(leases)
    }
}
