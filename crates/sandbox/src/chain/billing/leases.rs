//! Buying credit, and a lease's life up to the moment that billing starts.

use purser_protocol::proto::billing::*;

use super::{Of, rate};
use crate::{
    chain::{
        catalog,
        coins::{self, Coins},
        error::{Outcome, billing::*, require},
        exec::Exec,
        state::State,
    },
    time::{self, Nanos, SECOND},
};

impl State<'_> {
    /// The oldest pending lease, and the last instant at which a block leaves it pending.
    pub(crate) fn next_expiry(&self) -> Option<(Lease, Nanos)> {
        let lease = self.leases(Of::All, LeaseState::Pending).next()?;
        let deadline = time::from_proto(&lease.created_at) + self.params().pending_timeout as Nanos * SECOND;
        Some((lease, deadline))
    }
}

impl Exec<'_> {
    pub(crate) fn fund_credit(&mut self, sender: &str, message: &MsgFundCredit) -> Outcome<MsgFundCreditResponse> {
        let (tenant, amount) = (message.tenant.to_ascii_lowercase(), message.amount.clone().unwrap_or_default());
        let opening = if self.state.credit_account(&tenant).is_none() { 11_000 } else { 0 };
        let credit_address = self.state.open_credit_account(&tenant);
        let coins = Coins::one(&amount.denom, coins::amount_of(&amount));
        self.transfer(sender, &credit_address, &coins)
            .map_err(|error| INVALID_CREDIT.with(format_args!("failed to transfer tokens: {}", error.log)))?;
        let balance = self.state.balance(&credit_address, &amount.denom);
        self.emit(
            "credit_funded",
            &[
                ("tenant", &tenant),
                ("credit_address", &credit_address),
                ("sender", sender),
                ("amount", &coins.to_string()),
                ("new_balance", &format!("{balance}{}", amount.denom)),
            ],
        );
        self.charge(40_000 + opening)?;
        Ok(MsgFundCreditResponse { credit_address, new_balance: Some(coins::coin(&amount.denom, &balance)) })
    }

    pub(crate) fn create_lease(&mut self, tenant: &str, message: &MsgCreateLease) -> Outcome<String> {
        let params = self.state.params();
        let (count, most) = (message.items.len() as u64, params.max_items_per_lease);
        require!(count <= most, TOO_MANY_ITEMS, "lease has {count} items, maximum allowed is {most}");
        let account = self
            .state
            .credit_account(tenant)
            .ok_or_else(|| NO_CREDIT_ACCOUNT.with(format_args!("tenant {tenant} has no credit account")))?;
        let (active, most) = (account.active_lease_count, params.max_leases_per_tenant);
        require!(active < most, TOO_MANY_LEASES, "tenant has {active} active leases, max is {most}");
        let (pending, most) = (account.pending_lease_count, params.max_pending_leases_per_tenant);
        require!(pending < most, TOO_MANY_PENDING, "tenant has {pending} pending leases, max is {most}");

        let (provider_uuid, items) = self.priced(&message.items)?;
        let lease = Lease {
            uuid: self.mint_uuid("leases"),
            tenant: tenant.to_owned(),
            provider_uuid,
            items,
            state: LeaseState::Pending.into(),
            created_at: time::to_proto(self.time),
            last_settled_at: time::to_proto(self.time),
            meta_hash: message.meta_hash.clone(),
            min_lease_duration_at_creation: params.min_lease_duration,
            ..Default::default()
        };
        let (balances, reserved) = (self.state.credit(tenant), Coins::from_proto(&account.reserved_amounts));
        for (denom, needed) in rate(&lease).times(params.min_lease_duration).iter() {
            let available = balances.minus(&reserved).get(denom);
            require!(
                available >= *needed,
                INSUFFICIENT_CREDIT,
                "insufficient available credit for denom {denom}: need {needed}, have {available} available \
                 (balance: {}, reserved: {})",
                balances.get(denom),
                reserved.get(denom)
            );
        }
        let account = self.state.put_lease(&lease);
        let event = self.emit_for(
            "lease_created",
            &lease,
            &[
                ("item_count", &count.to_string()),
                ("total_rate_per_second", &rate(&lease).to_string()),
                ("pending_lease_count", &account.pending_lease_count.to_string()),
                ("created_by", "tenant"),
            ],
        );
        if !lease.meta_hash.is_empty() {
            event.add("meta_hash", &hex::encode(&lease.meta_hash));
        }
        self.charge(72_000 + 8000 * count)?;
        Ok(lease.uuid)
    }

    /// The items' one provider, and the items at today's prices.
    fn priced(&self, inputs: &[LeaseItemInput]) -> Outcome<(String, Vec<LeaseItem>)> {
        let (mut owner, mut items) = (None, Vec::new());
        for LeaseItemInput { sku_uuid: uuid, quantity, service_name } in inputs {
            let sku =
                self.state.sku(uuid).ok_or_else(|| SKU_NOT_FOUND.with(format_args!("sku_uuid {uuid} not found")))?;
            require!(sku.active, SKU_NOT_ACTIVE, "sku_uuid {uuid} is not active");
            let (found, expected) = (&sku.provider_uuid, owner.get_or_insert_with(|| sku.provider_uuid.clone()));
            require!(
                found == expected,
                MIXED_PROVIDERS,
                "sku_uuid {uuid} belongs to provider {found}, expected provider {expected}"
            );
            items.push(LeaseItem {
                sku_uuid: uuid.clone(),
                quantity: *quantity,
                locked_price: catalog::price_per_second(&sku).map(|(denom, amount)| coins::coin(denom, &amount)),
                service_name: service_name.clone(),
                custom_domain: String::new(),
            });
        }
        let uuid = owner.unwrap_or_default();
        require!(self.provider_of(&uuid)?.active, PROVIDER_NOT_ACTIVE, "provider_uuid {uuid} is not active");
        Ok((uuid, items))
    }

    pub(crate) fn acknowledge_leases(
        &mut self,
        sender: &str,
        uuids: &[String],
    ) -> Outcome<MsgAcknowledgeLeaseResponse> {
        let (now, leases) = (time::to_proto(self.time), self.awaiting_provider(sender, uuids)?);
        for lease in &leases {
            let state = LeaseState::Active.into();
            self.state.put_lease(&Lease { state, acknowledged_at: now, last_settled_at: now, ..lease.clone() });
            self.emit_for("lease_acknowledged", lease, &[("acknowledged_by", sender)]);
        }
        let summary = [("provider_uuid", &*leases[0].provider_uuid), ("acknowledged_by", sender)];
        self.emit_batch("batch_acknowledged", uuids.len(), &summary);
        self.charge(70_000 * uuids.len() as u64)?;
        Ok(MsgAcknowledgeLeaseResponse { acknowledged_at: now, acknowledged_count: uuids.len() as u64 })
    }

    pub(crate) fn reject_leases(&mut self, sender: &str, message: &MsgRejectLease) -> Outcome<MsgRejectLeaseResponse> {
        let leases = self.awaiting_provider(sender, &message.lease_uuids)?;
        for lease in &leases {
            self.turn_down(lease, &message.reason)?;
            self.emit_for("lease_rejected", lease, &[("rejected_by", sender), ("rejection_reason", &message.reason)]);
        }
        let summary = [("provider_uuid", &*leases[0].provider_uuid), ("rejected_by", sender)];
        self.emit_batch("batch_rejected", leases.len(), &summary);
        Ok(MsgRejectLeaseResponse { rejected_at: time::to_proto(self.time), rejected_count: leases.len() as u64 })
    }

    pub(crate) fn cancel_leases(&mut self, tenant: &str, uuids: &[String]) -> Outcome<MsgCancelLeaseResponse> {
        let mut leases = Vec::new();
        for uuid in uuids {
            let lease = self.existing(uuid)?;
            require!(lease.tenant == tenant, UNAUTHORIZED, "sender {tenant} is not the tenant of lease {uuid}");
            require!(lease.state() == LeaseState::Pending, NOT_PENDING, "lease {uuid} is not in PENDING state");
            leases.push(lease);
        }
        for lease in &leases {
            self.turn_down(lease, "cancelled by tenant")?;
            self.emit_for("lease_cancelled", lease, &[("cancelled_by", tenant)]);
        }
        self.emit_batch("batch_cancelled", uuids.len(), &[("tenant", tenant), ("cancelled_by", tenant)]);
        self.charge(35_000)?;
        Ok(MsgCancelLeaseResponse { cancelled_at: time::to_proto(self.time), cancelled_count: uuids.len() as u64 })
    }

    /// The end of a block.
    pub(crate) fn expire_overdue(&mut self) {
        for _ in 0..100 {
            match self.state.next_expiry() {
                Some((lease, deadline)) if self.time > deadline => self.expire(&lease),
                _ => return,
            }
        }
    }

    pub(crate) fn expire(&mut self, lease: &Lease) {
        let (state, expired_at) = (LeaseState::Expired.into(), time::to_proto(self.time));
        self.state.put_lease(&Lease { state, expired_at, ..lease.clone() });
        self.emit_for("lease_expired", lease, &[("reason", "pending_timeout"), ("mode", "EndBlock")]);
    }

    fn turn_down(&mut self, lease: &Lease, reason: &str) -> Outcome {
        let (state, rejected_at) = (LeaseState::Rejected.into(), time::to_proto(self.time));
        self.state.put_lease(&Lease { state, rejected_at, rejection_reason: reason.to_owned(), ..lease.clone() });
        self.charge(45_000)
    }

    /// The leases of a batch, which is never empty, if all are pending with the sender.
    fn awaiting_provider(&self, sender: &str, uuids: &[String]) -> Outcome<Vec<Lease>> {
        let leases = self.of_one_provider(uuids, |lease| {
            require!(lease.state() == LeaseState::Pending, NOT_PENDING, "lease {} is not in PENDING state", lease.uuid);
            Ok(())
        })?;
        self.operated_by(sender, &leases[0].provider_uuid)?;
        Ok(leases)
    }
}
