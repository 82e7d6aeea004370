//! The faucet.

use purser_protocol::{
    Method, Request, Response,
    proto::{cosmos::bank::v1beta1::MsgSend, pack},
};
use serde_json::{Value, json};

use crate::{
    MFX, PWR,
    chain::{address, coins::coin},
    front::{self, text},
    genesis::TOKEN,
    keys::{FAUCET, HOUSE},
    time::{DAY, Nanos, SECOND},
    world::World,
};

const DENOMS: [&str; 2] = [MFX, PWR];
const GRANT: u64 = 100 * TOKEN;
const COOLDOWN: Nanos = DAY;

impl World<'_> {
    pub(crate) fn faucet(&mut self, path: &str, request: &Request) -> Response {
        match (path, request.method) {
            ("/status", _) => self.faucet_status(),
            ("/credit", Method::Post) => self.grant(request).map_or_else(|refusal| refusal, |()| text(200, "ok")),
            ("/credit", _) => text(405, "This endpoint requires a POST request"),
            _ => text(404, "Not Found"),
        }
    }

    fn faucet_status(&self) -> Response {
        let address = &HOUSE[FAUCET].address;
        let balance =
            DENOMS.map(|denom| json!({"denom": denom, "amount": self.state().balance(address, denom).to_string()}));
        let account = json!({"address": address, "balance": balance});
        front::json(
            200,
            &json!({
                "status": "ok",
                "nodeUrl": format!("{}{}", self.options.origin, front::RPC),
                "chainId": self.genesis.chain_id,
                "chainTokens": DENOMS,
                "availableTokens": DENOMS,
                "holder": account,
                "distributors": [account],
            }),
        )
    }

    fn grant(&mut self, request: &Request) -> Result<(), Response> {
        let kind = request.header("content-type").and_then(|kind| kind.split(';').next());
        if kind.map(str::trim) != Some("application/json") {
            return Err(text(415, "Content-type application/json expected"));
        }
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let field = |name: &str| {
            let value = body[name].as_str().filter(|value| !value.is_empty());
            value.ok_or_else(|| text(400, format!("Property '{name}' must be a string that is not empty.")))
        };
        let (to_address, denom) = (field("address")?, field("denom")?);
        let to_address = address::canonical(to_address)
            .map_err(|_| text(400, "Address is not in the expected format for this chain."))?;
        if !DENOMS.contains(&denom) {
            return Err(text(422, format!("Token is not available. Available tokens are: {}", DENOMS.join(","))));
        }
        let key = format!("granted/{to_address}/{denom}");
        if self.store.load::<Nanos>(&key).is_some_and(|last| self.now < last + COOLDOWN) {
            let seconds = COOLDOWN / SECOND;
            return Err(text(
                405,
                format!("Too many requests for the same address and denom. Try again in {seconds} seconds."),
            ));
        }
        self.store.save(&key, &self.now);
        let (from_address, amount) = (HOUSE[FAUCET].address.clone(), vec![coin(denom, &GRANT.into())]);
        self.order(FAUCET, pack(&MsgSend { from_address, to_address, amount }));
        Ok(())
    }
}
