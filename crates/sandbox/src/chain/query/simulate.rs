//! A simulation's result, as each of the two paths gives it.

use base64::prelude::*;
use prost::Message;
use purser_protocol::proto::{
    Any,
    cosmos::base::abci::v1beta1::{GasInfo, TxMsgData},
};
use serde_json::json;

use super::{Reply, invalid, reply};
use crate::{
    chain::{
        error::{Outcome, sdk},
        exec::{Event, Execution},
    },
    rpc::render,
};

#[derive(Message)]
struct Request {
    /// A whole `Tx`, which is laid out like the `TxRaw` in field 2. Older clients send it.
    #[prost(bytes = "vec", tag = "1")]
    tx: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    tx_bytes: Vec<u8>,
}

#[derive(Message)]
struct Response {
    #[prost(message, optional, tag = "1")]
    gas_info: Option<GasInfo>,
    #[prost(message, optional, tag = "2")]
    result: Option<Effects>,
}

#[derive(Message)]
struct Effects {
    #[prost(bytes = "vec", tag = "1")]
    data: Vec<u8>,
    #[prost(message, repeated, tag = "3")]
    events: Vec<Event>,
    #[prost(message, repeated, tag = "4")]
    msg_responses: Vec<Any>,
}

pub(super) fn request(data: &[u8]) -> Outcome<Vec<u8>> {
    let Request { tx, tx_bytes } = Request::decode(data).map_err(|error| sdk::INVALID_REQUEST.with(error))?;
    [tx_bytes, tx].into_iter().find(|bytes| !bytes.is_empty()).ok_or_else(|| invalid("empty txBytes is not allowed"))
}

/// The gRPC service, where a failure loses its code.
pub(super) fn as_proto(Execution { outcome, gas_wanted, gas_used, events }: Execution) -> Reply {
    let msg_responses = outcome.map_err(|error| {
        let source = match (error.codespace, error.code) {
            ("sdk", 32) => "manifest-network/cosmos-sdk@v0.50.14-liftedinit.1/x/auth/ante/sigverify.go:290",
            _ => "cosmossdk.io/errors@v1.0.2/errors.go:155",
        };
        let cause = format!("{} [{source}] with gas used: '{gas_used}'", error.log);
        sdk::UNKNOWN_REQUEST.with(format_args!("rpc error: code = Unknown desc = {cause}"))
    })?;
    let result = Effects { data: data(&msg_responses), events, msg_responses };
    reply(Response { gas_info: Some(GasInfo { gas_wanted, gas_used }), result: Some(result) })
}

/// `/app/simulate`, where it keeps it.
pub(super) fn as_json(Execution { outcome, gas_wanted, gas_used, events }: Execution) -> Reply {
    let responses = outcome.map_err(|error| error.within("failed to simulate tx"))?;
    let types: Vec<_> = responses.iter().map(|response| json!({"@type": response.type_url})).collect();
    let document = json!({
        "gas_info": {"gas_wanted": gas_wanted.to_string(), "gas_used": gas_used.to_string()},
        "result": {"data": BASE64_STANDARD.encode(data(&responses)), "log": "", "events": render::events(&events), "msg_responses": types},
    });
    Ok(document.to_string().into_bytes())
}

fn data(responses: &[Any]) -> Vec<u8> {
    TxMsgData { msg_responses: responses.to_vec(), ..Default::default() }.encode_to_vec()
}
