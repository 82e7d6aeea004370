//! Fee allowances: granting, revoking and drawing on them.

use prost::{Message, Name};
use purser_protocol::proto::{
    self, Any, Timestamp,
    cosmos::feegrant::v1beta1::{
        AllowedMsgAllowance, BasicAllowance, Grant, MsgGrantAllowance, MsgGrantAllowanceResponse,
        MsgRevokeAllowanceResponse, PeriodicAllowance,
    },
    pack,
};

use super::{
    address,
    coins::{self, Coins},
    decode::Tx,
    error::{ChainError, Outcome, PANIC, feegrant::*, require, sdk},
    exec::Exec,
    state::State,
};
use crate::time::{self, Nanos, SECOND};

/// The chain unpacks values within one another no deeper than this.
const MAX_DEPTH: usize = 10;

pub(crate) fn by_grantee(grantee: &str) -> String {
    format!("s/allowance/{grantee}/")
}

pub(crate) fn by_granter(granter: &str) -> String {
    format!("s/granted/{granter}/")
}

/// What an allowance allows.
pub(super) enum Terms {
    Basic(BasicAllowance),
    Periodic(PeriodicAllowance),
    OnlyFor(Vec<String>, Option<Box<Terms>>),
}

impl Terms {
    pub(super) fn decode(any: &Any) -> Outcome<Self> {
        Self::decode_within(any, MAX_DEPTH)
    }

    fn decode_within(any: &Any, depth: usize) -> Outcome<Self> {
        require!(depth > 0, sdk::TX_PARSE, "max depth exceeded");
        let unreadable = |cause| sdk::TX_PARSE.with(cause);
        if any.type_url == BasicAllowance::type_url() {
            BasicAllowance::decode(&*any.value).map(Self::Basic).map_err(unreadable)
        } else if any.type_url == PeriodicAllowance::type_url() {
            PeriodicAllowance::decode(&*any.value).map(Self::Periodic).map_err(unreadable)
        } else if any.type_url == AllowedMsgAllowance::type_url() {
            let listed = AllowedMsgAllowance::decode(&*any.value).map_err(unreadable)?;
            let inner = listed.allowance.map(|inner| Self::decode_within(&inner, depth - 1)).transpose()?;
            Ok(Self::OnlyFor(listed.allowed_messages, inner.map(Box::new)))
        } else {
            Err(sdk::TX_PARSE.with(format_args!("unable to resolve type URL {}", any.type_url)))
        }
    }

    fn encode(&self) -> Any {
        match self {
            Self::Basic(basic) => pack(basic),
            Self::Periodic(periodic) => pack(periodic),
            Self::OnlyFor(messages, inner) => pack(&AllowedMsgAllowance {
                allowance: inner.as_ref().map(|inner| inner.encode()),
                allowed_messages: messages.clone(),
            }),
        }
    }

    fn has_expired(&self, now: Nanos) -> bool {
        let is_past = |basic: &BasicAllowance| basic.expiration.as_ref().is_some_and(|end| instant(end) < now);
        match self {
            Self::Basic(basic) => is_past(basic),
            Self::Periodic(periodic) => periodic.basic.as_ref().is_some_and(is_past),
            Self::OnlyFor(_, inner) => inner.as_ref().is_some_and(|inner| inner.has_expired(now)),
        }
    }

    fn validate(&self) -> Outcome {
        let checked = |limit: &[proto::Coin]| {
            let invalid = || sdk::INVALID_COINS.with(format_args!("send amount is invalid: {}", coins::list(limit)));
            Coins::checked(limit).ok_or_else(invalid)
        };
        match self {
            Self::Basic(basic) => checked(&basic.spend_limit).map(drop),
            Self::Periodic(periodic) => {
                let total = checked(&periodic.basic.clone().unwrap_or_default().spend_limit)?;
                let each = checked(&periodic.period_spend_limit)?;
                checked(&periodic.period_can_spend)?;
                require!(!each.is_empty(), sdk::INVALID_COINS, "spend limit must be positive");
                require!(
                    total.is_empty() || each.iter().all(|(denom, _)| total.iter().any(|(other, _)| other == denom)),
                    sdk::INVALID_COINS,
                    "period spend limit has different currency than basic spend limit"
                );
                require!(period_of(periodic) >= 0, INVALID_DURATION, "negative clock step");
                Ok(())
            }
            Self::OnlyFor(messages, inner) => {
                let inner = inner.as_ref().ok_or_else(|| NO_ALLOWANCE.with("allowance should not be empty"))?;
                require!(!messages.is_empty(), NO_MESSAGES, "allowed messages shouldn't be empty");
                inner.validate()
            }
        }
    }

    /// Takes a fee out of it, and says whether that used it up.
    fn accept(&mut self, fee: &Coins, messages: &[Any], now: Nanos) -> Outcome<bool> {
        match self {
            Self::Basic(basic) => draw_from_total(basic, fee, "basic allowance"),
            Self::Periodic(periodic) => {
                begin_period_if_due(periodic, now);
                draw(&mut periodic.period_can_spend, fee, "period limit")?;
                draw_from_total(periodic.basic.get_or_insert_default(), fee, "absolute limit")
            }
            Self::OnlyFor(allowed, inner) => {
                let are_listed = messages.iter().all(|message| allowed.contains(&message.type_url));
                require!(are_listed, MESSAGE_NOT_ALLOWED, "message does not exist in allowed messages");
                inner.as_mut().ok_or_else(|| NO_ALLOWANCE.bare())?.accept(fee, messages, now)
            }
        }
    }
}

/// An empty total is no limit.
fn draw_from_total(basic: &mut BasicAllowance, fee: &Coins, name: &str) -> Outcome<bool> {
    if basic.spend_limit.is_empty() {
        return Ok(false);
    }
    draw(&mut basic.spend_limit, fee, name)?;
    Ok(basic.spend_limit.is_empty())
}

fn draw(limit: &mut Vec<proto::Coin>, fee: &Coins, name: &str) -> Outcome {
    let left = Coins::from_proto(limit);
    require!(fee.minus(&left).is_empty(), LIMIT_EXCEEDED, "{name}");
    *limit = left.minus(fee).to_proto();
    Ok(())
}

/// Only a use begins a period, which is why a query shows what the last one left.
fn begin_period_if_due(periodic: &mut PeriodicAllowance, now: Nanos) {
    let reset = periodic.period_reset.as_ref().map_or(0, instant);
    if now < reset {
        return;
    }
    let total = periodic.basic.clone().unwrap_or_default().spend_limit;
    let exceeds_total = !Coins::from_proto(&periodic.period_spend_limit).minus(&Coins::from_proto(&total)).is_empty();
    periodic.period_can_spend =
        if exceeds_total && !total.is_empty() { total } else { periodic.period_spend_limit.clone() };
    let next = reset.saturating_add(period_of(periodic));
    periodic.period_reset = time::to_proto(if now > next { now.saturating_add(period_of(periodic)) } else { next });
}

/// These numbers come from a transaction, and so may be of any size.
fn nanos(seconds: i64, nanos: i32) -> Nanos {
    seconds.saturating_mul(SECOND).saturating_add(nanos.into())
}

fn instant(time: &Timestamp) -> Nanos {
    nanos(time.seconds, time.nanos)
}

fn period_of(periodic: &PeriodicAllowance) -> Nanos {
    periodic.period.as_ref().map_or(0, |period| nanos(period.seconds, period.nanos))
}

pub(crate) fn no_grant() -> ChainError {
    sdk::NOT_FOUND.with("fee-grant not found")
}

fn party(address: &str) -> Outcome<String> {
    address::canonical(address).map_err(|cause| sdk::INVALID_ADDRESS.with(cause))
}

impl State<'_> {
    /// The chain deletes an allowance in the block in which it expires. Empty blocks are not acted out here, so an
    /// expired one is passed over instead.
    fn terms(&self, granter: &str, grantee: &str, now: Nanos) -> Option<Terms> {
        let stored: Any = self.get(&(by_grantee(grantee) + granter))?;
        Terms::decode(&stored).ok().filter(|terms| !terms.has_expired(now))
    }

    pub(crate) fn grant(&self, granter: &str, grantee: &str, now: Nanos) -> Option<Grant> {
        let allowance = Some(self.terms(granter, grantee, now)?.encode());
        Some(Grant { granter: granter.to_owned(), grantee: grantee.to_owned(), allowance })
    }

    fn put_terms(&mut self, granter: &str, grantee: &str, terms: &Terms) {
        self.put(by_grantee(grantee) + granter, &terms.encode());
        self.put(by_granter(granter) + grantee, &());
    }
}

impl Exec<'_> {
    pub(super) fn grant_allowance(
        &mut self,
        granter: &str,
        message: &MsgGrantAllowance,
    ) -> Outcome<MsgGrantAllowanceResponse> {
        let grantee = party(&message.grantee)?;
        require!(grantee != granter, sdk::INVALID_ADDRESS, "cannot self-grant fee authorization");
        let is_new = self.state.terms(granter, &grantee, self.time).is_none();
        require!(is_new, sdk::INVALID_REQUEST, "fee allowance already exists");
        let allowance = message.allowance.as_ref().ok_or_else(|| NO_ALLOWANCE.with("failed to get allowance"))?;
        let terms = Terms::decode(allowance)?;
        terms.validate()?;
        require!(!terms.has_expired(self.time), sdk::INVALID_REQUEST, "expiration is before current block time");
        let opening = if self.state.account(&grantee).is_none() { 18_000 } else { 0 };
        self.state.deposit(&grantee, &Coins::default());
        self.state.put_terms(granter, &grantee, &terms);
        self.emit("set_feegrant", &[("granter", granter), ("grantee", &grantee)]);
        self.charge(opening + 10_000 + 30 * allowance.value.len() as u64)?;
        Ok(MsgGrantAllowanceResponse {})
    }

    pub(super) fn revoke_allowance(&mut self, granter: &str, grantee: &str) -> Outcome<MsgRevokeAllowanceResponse> {
        let grantee = party(grantee)?;
        require!(grantee != granter, sdk::INVALID_ADDRESS, "addresses must be different");
        self.state.terms(granter, &grantee, self.time).ok_or_else(no_grant)?;
        self.state.delete(by_grantee(&grantee) + granter);
        self.state.delete(by_granter(granter) + &grantee);
        self.emit("revoke_feegrant", &[("granter", granter), ("grantee", &grantee)]);
        self.charge(3000)?;
        Ok(MsgRevokeAllowanceResponse {})
    }

    /// Gives the address that the fee is taken from: the granter that the transaction names, or else `payer`.
    pub(super) fn draw_on_allowance(&mut self, tx: &Tx, payer: String) -> Outcome<String> {
        if tx.fee.granter.is_empty() {
            return Ok(payer);
        }
        let granter = address::canonical(&tx.fee.granter).map_err(|cause| PANIC.with(cause))?;
        if granter == payer {
            return Ok(payer);
        }
        let refusal = |error: ChainError| {
            error.within(format_args!(
                "{} does not allow to pay fees for {}",
                address::raw(&granter),
                address::raw(&payer)
            ))
        };
        let mut terms = self.state.terms(&granter, &payer, self.time).ok_or_else(no_grant).map_err(refusal)?;
        let fee = Coins::from_proto(&tx.fee.amount);
        let is_used_up = terms.accept(&fee, &tx.body.messages, self.time).map_err(refusal)?;
        let parties = [("granter", granter.as_str()), ("grantee", payer.as_str())];
        if is_used_up {
            self.revoke_allowance(&granter, &payer)?;
            self.emit("use_feegrant", &parties);
        } else {
            self.state.put_terms(&granter, &payer, &terms);
            self.emit("use_feegrant", &parties);
            self.emit("update_feegrant", &parties);
        }
        self.charge(15_000)?;
        Ok(granter)
    }
}
