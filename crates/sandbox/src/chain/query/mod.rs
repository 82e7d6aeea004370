//! `abci_query`: the gRPC services that a tenant uses, at a height.

mod billing;
mod cosmos;
mod fee_grants;
mod page;
mod simulate;
mod sku;

use std::fmt::Display;

use prost::Message;

use super::{
    error::{ChainError, Outcome, sdk},
    state::State,
};
use crate::{time::Nanos, world::World};

/// The one path that is not a gRPC method.
pub(crate) const SIMULATE: &str = "/app/simulate";

/// The heights that the answering node has.
#[derive(Clone, Copy)]
pub(crate) struct Horizon {
    pub(crate) earliest: u64,
    pub(crate) latest: u64,
}

struct Query<'a> {
    state: State<'a>,
    time: Nanos,
    data: &'a [u8],
    /// Where this handle is reached, and so where the providers' addresses point.
    origin: &'a str,
}

type Reply = Outcome<Vec<u8>>;
type Handler = fn(&Query<'_>) -> Reply;

impl World<'_> {
    /// Gives the height that the reply names, and the reply.
    pub(crate) fn query(&mut self, path: &str, data: &[u8], height: i64, horizon: Horizon) -> (u64, Reply) {
        let latest = horizon.latest;
        if path == SIMULATE {
            let reply = simulate::as_json(self.simulate(data, latest));
            return (if reply.is_ok() { latest } else { 0 }, reply);
        }
        let (service, method) = path.rsplit_once('/').unwrap_or_default();
        let handler = match service {
            "/liftedinit.billing.v1.Query" => billing::handler(method),
            "/liftedinit.sku.v1.Query" => sku::handler(method),
            "/cosmos.feegrant.v1beta1.Query" => fee_grants::handler(method),
            _ => cosmos::handler(path),
        };
        if handler.is_none() && path != "/cosmos.tx.v1beta1.Service/Simulate" {
            return (0, Err(sdk::UNKNOWN_REQUEST.with("unknown query path")));
        }
        let height = match horizon.resolve(height) {
            Ok(height) => height,
            Err(error) => return (0, Err(error)),
        };
        let reply = match handler {
            Some(handler) => {
                let (state, time) = (State::at(self.store, height), self.block_time(height));
                handler(&Query { state, time, data, origin: &self.options.origin })
            }
            None => simulate::request(data).and_then(|bytes| simulate::as_proto(self.simulate(&bytes, latest))),
        };
        (height, reply)
    }
}

impl Horizon {
    fn resolve(self, height: i64) -> Outcome<u64> {
        let Self { earliest, latest } = self;
        match u64::try_from(height) {
            Err(_) => Err(sdk::INVALID_REQUEST.with("cannot query with height < 0; please provide a valid height")),
            Ok(0) => Ok(latest),
            Ok(height) if height > latest => {
                Err(sdk::INVALID_HEIGHT.with("cannot query with height in the future; please provide a valid height"))
            }
            Ok(height) if height < earliest => Err(sdk::INVALID_REQUEST.with(format_args!(
                "failed to load state at height {height}; version mismatch on immutable IAVL tree; version does not \
                 exist. Version has either been pruned, or is for a future block height (latest height: {latest})"
            ))),
            Ok(height) => Ok(height),
        }
    }
}

impl Query<'_> {
    fn request<M: Message + Default>(&self) -> Outcome<M> {
        M::decode(self.data).map_err(|error| sdk::INVALID_REQUEST.with(error))
    }
}

fn reply(message: impl Message) -> Reply {
    Ok(message.encode_to_vec())
}

fn absent(detail: impl Display) -> ChainError {
    sdk::KEY_NOT_FOUND.with(format_args!("rpc error: code = NotFound desc = {detail}"))
}

fn invalid(detail: impl Display) -> ChainError {
    sdk::INVALID_REQUEST.with(format_args!("rpc error: code = InvalidArgument desc = {detail}"))
}

fn given<'a>(value: &'a str, name: &str) -> Outcome<&'a str> {
    if value.is_empty() { Err(invalid(format_args!("{name} cannot be empty"))) } else { Ok(value) }
}
