//! Running a transaction against a state.
//!
//! Gas is a fixed price for each step, set near what the real chain used.

use prost::Message;
use purser_protocol::proto::{Any, billing::*, pack};

use super::{
    billing,
    decode::{Msg, Tx},
    error::{ChainError, Outcome, SKU_UNAUTHORIZED, require, sdk},
    sha256,
    state::State,
};
use crate::time::{MILLISECOND, Nanos};

pub(crate) const BLOCK_GAS: u64 = 1_000_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// Deciding whether a transaction may enter the mempool. Its messages do not run.
    Admit,
    /// Counting the fee and sequence of a transaction that is in the mempool.
    Recheck,
    Simulate,
    Deliver,
}

pub(crate) struct Exec<'a> {
    pub(crate) state: State<'a>,
    pub(crate) chain_id: &'a str,
    pub(crate) height: u64,
    pub(crate) time: Nanos,
    pub(crate) events: Vec<Event>,
    gas_used: u64,
    gas_limit: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Event {
    #[prost(string, tag = "1")]
    pub(crate) kind: String,
    #[prost(message, repeated, tag = "2")]
    pub(crate) attributes: Vec<Attribute>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Attribute {
    #[prost(string, tag = "1")]
    pub(crate) key: String,
    #[prost(string, tag = "2")]
    pub(crate) value: String,
}

impl Event {
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.attributes.iter().find(|attribute| attribute.key == key).map(|attribute| attribute.value.as_str())
    }

    pub(crate) fn add(&mut self, key: &str, value: &str) {
        self.attributes.push(Attribute { key: key.to_owned(), value: value.to_owned() });
    }
}

pub(crate) struct Execution {
    /// One response for each message.
    pub(crate) outcome: Outcome<Vec<Any>>,
    pub(crate) gas_wanted: u64,
    pub(crate) gas_used: u64,
    pub(crate) events: Vec<Event>,
}

impl Execution {
    pub(crate) fn undecoded(error: ChainError) -> Self {
        Self { outcome: Err(error), gas_wanted: 0, gas_used: 0, events: Vec::new() }
    }
}

impl<'a> Exec<'a> {
    pub(crate) fn new(state: State<'a>, chain_id: &'a str, height: u64, time: Nanos) -> Self {
        Self { state, chain_id, height, time, events: Vec::new(), gas_used: 0, gas_limit: u64::MAX }
    }

    /// A refusal before the messages changes nothing. A failed message leaves the fee and sequence spent.
    pub(crate) fn run(&mut self, tx: &Tx, mode: Mode) -> Execution {
        let gas_wanted = if mode == Mode::Simulate { BLOCK_GAS } else { tx.fee.gas_limit };
        (self.gas_used, self.gas_limit) = (0, gas_wanted);
        let outcome = self
            .atomically(|exec| {
                require!(!tx.messages.is_empty(), sdk::INVALID_REQUEST, "must contain at least one message");
                tx.messages.iter().try_for_each(billing::validate)?;
                exec.ante(tx, mode)
            })
            .and_then(|()| match mode {
                Mode::Admit | Mode::Recheck => Ok(Vec::new()),
                Mode::Simulate | Mode::Deliver => self.atomically(|exec| exec.messages(tx)),
            });
        self.gas_limit = u64::MAX;
        Execution { outcome, gas_wanted, gas_used: self.gas_used, events: std::mem::take(&mut self.events) }
    }

    fn atomically<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let (changes, events) = (self.state.changes.clone(), self.events.len());
        work(self).inspect_err(|_| {
            self.state.changes = changes;
            self.events.truncate(events);
        })
    }

    fn messages(&mut self, tx: &Tx) -> Outcome<Vec<Any>> {
        let mut responses = Vec::new();
        for (index, (message, any)) in tx.messages.iter().zip(&tx.body.messages).enumerate() {
            let first = self.events.len();
            let module = any.type_url.split('.').nth(1).unwrap_or_default();
            self.emit("message", &[("action", &any.type_url), ("sender", message.signer()), ("module", module)]);
            responses.push(self.charge(2000).and_then(|()| self.message(message)).map_err(|error| {
                // Running out of gas aborts the whole transaction, and names no message.
                let aborted = self.gas_used > self.gas_limit;
                if aborted {
                    error
                } else {
                    error.within(format_args!("failed to execute message; message index: {index}"))
                }
            })?);
            self.events[first..].iter_mut().for_each(|event| event.add("msg_index", &index.to_string()));
        }
        Ok(responses)
    }

    fn message(&mut self, message: &Msg) -> Outcome<Any> {
        let signer = &message.signer().to_ascii_lowercase();
        Ok(match message {
            Msg::Send(message) => {
                self.send(message)?;
                Any { type_url: "/cosmos.bank.v1beta1.MsgSendResponse".into(), value: Vec::new() }
            }
            Msg::Grant(message) => pack(&self.grant_allowance(signer, message)?),
            Msg::Revoke(message) => pack(&self.revoke_allowance(signer, &message.grantee)?),
            Msg::Fund(message) => pack(&self.fund_credit(signer, message)?),
            Msg::Create(message) => pack(&MsgCreateLeaseResponse { lease_uuid: self.create_lease(signer, message)? }),
            Msg::CreateFor(_) => return Err(billing::not_the_authority(signer)),
            Msg::Cancel(message) => pack(&self.cancel_leases(signer, &message.lease_uuids)?),
            Msg::Close(message) => pack(&self.close_leases(signer, message)?),
            Msg::SetDomain(message) => pack(&self.set_domain(signer, message)?),
            Msg::Acknowledge(message) => pack(&self.acknowledge_leases(signer, &message.lease_uuids)?),
            Msg::Reject(message) => pack(&self.reject_leases(signer, message)?),
            Msg::Withdraw(message) => pack(&self.withdraw(signer, message)?),
            Msg::Catalog(_) => {
                return Err(SKU_UNAUTHORIZED.with(format_args!("{signer} is not the authority or in the allowed list")));
            }
        })
    }

    pub(crate) fn charge(&mut self, gas: u64) -> Outcome {
        self.gas_used += gas;
        let (wanted, used) = (self.gas_limit, self.gas_used);
        require!(
            used <= wanted,
            sdk::OUT_OF_GAS,
            "out of gas in location: WritePerByte; gasWanted: {wanted}, gasUsed: {used}"
        );
        Ok(())
    }

    pub(crate) fn emit(&mut self, kind: &str, attributes: &[(&str, &str)]) -> &mut Event {
        let mut event = Event { kind: kind.to_owned(), attributes: Vec::new() };
        attributes.iter().for_each(|(key, value)| event.add(key, value));
        self.events.push_mut(event)
    }

    /// A UUIDv7 from the block's time, a counter and the block itself.
    pub(crate) fn mint_uuid(&mut self, counter: &str) -> String {
        let number = self.state.count(counter);
        let noise = sha256(format!("{}/{}/{counter}/{number}", self.chain_id, self.height));
        let time = self.time / MILLISECOND;
        let (variant, node) = (noise[0] & 0x3f | 0x80, hex::encode(&noise[2..8]));
        format!("{:08x}-{:04x}-7{:03x}-{variant:02x}{:02x}-{node}", time >> 16, time & 0xffff, number & 0xfff, noise[1])
    }
}
