//! The checks before a provider looks at a lease: rate limits and tokens.

use std::collections::BTreeMap;

use base64::prelude::*;
use purser_protocol::{Request, Response};
use serde::Deserialize;
use serde_json::json;

use super::{Fred, routes::refusal};
use crate::{
    chain::address,
    time::{MILLISECOND, Nanos, SECOND},
    world::World,
};

const MAX_AGE: Nanos = 30 * SECOND;
const MAX_LEAD: Nanos = 10 * SECOND;

/// When each bucket of requests will be full again. All callers of one handle count as one IP address.
#[derive(Default)]
pub(crate) struct Limits(BTreeMap<(Fred, Option<String>), Nanos>);

#[derive(Deserialize)]
pub(super) struct Token {
    pub(super) tenant: String,
    pub(super) lease_uuid: String,
    timestamp: i64,
    pub_key: String,
    signature: String,
    meta_hash: Option<String>,
}

impl Token {
    /// The request's token, with its signature in the low-S form, if it is genuine and fresh at `clock`.
    pub(super) fn verified(request: &Request, for_upload: bool, clock: Nanos) -> Option<Self> {
        let (scheme, encoded) = request.header("authorization")?.split_once(' ')?;
        let token: Self = serde_json::from_slice(&BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        let Self { tenant, lease_uuid, timestamp, .. } = &token;
        let age = clock.checked_sub(timestamp.checked_mul(SECOND)?)?;
        let message = if for_upload {
            format!("manifest lease data {lease_uuid} {} {timestamp}", token.meta_hash.as_ref()?)
        } else {
            format!("{tenant}:{lease_uuid}:{timestamp}")
        };
        let document = json!({
            "account_number": "0",
            "chain_id": "",
            "fee": {"amount": [], "gas": "0"},
            "memo": "",
            "msgs": [{"type": "sign/MsgSignData", "value": {"data": BASE64_STANDARD.encode(message), "signer": tenant}}],
            "sequence": "0",
        });
        let key = BASE64_STANDARD.decode(&token.pub_key).ok()?;
        let signature = address::with_low_s(&BASE64_STANDARD.decode(&token.signature).ok()?)?;
        let genuine = scheme.eq_ignore_ascii_case("bearer")
            && (!for_upload || token.hash().is_some())
            && (-MAX_LEAD..=MAX_AGE).contains(&age)
            && address::of_key(&key) == *tenant
            && address::verify(&key, document.to_string().as_bytes(), &signature);
        genuine.then(|| Self { signature: BASE64_STANDARD.encode(signature), ..token })
    }

    /// The hash of the manifest that an upload token is for.
    pub(super) fn hash(&self) -> Option<[u8; 32]> {
        hex::FromHex::from_hex(self.meta_hash.as_ref()?).ok()
    }
}

impl World<'_> {
    /// Counts a request against a tenant's limit, or with `None` against the caller's.
    pub(super) fn throttle(&mut self, fred: Fred, tenant: Option<&str>) -> Result<(), Response> {
        let (interval, burst) = if tenant.is_some() { (200 * MILLISECOND, 10) } else { (100 * MILLISECOND, 20) };
        let now = self.now;
        self.limits.0.retain(|_, full_at| *full_at > now);
        let full_at = self.limits.0.entry((fred, tenant.map(str::to_owned))).or_insert(now);
        if self.options.rate_limits && *full_at + interval > now + burst * interval {
            return Err(refusal(429, "rate limit exceeded").with_header("retry-after", "1"));
        }
        *full_at += interval;
        Ok(())
    }

    /// Spends a token, and says whether it was unspent.
    pub(super) fn spend(&mut self, fred: Fred, token: &Token) -> bool {
        let key = format!("spent{}", fred.path());
        let mut spent: BTreeMap<String, Nanos> = self.store.load(&key).unwrap_or_default();
        // Fred v0.13 forgets a token that was dated ahead while it is still valid.
        let memory = if fred == Fred::First { MAX_AGE } else { MAX_AGE + MAX_LEAD + 1 };
        spent.retain(|_, at| self.now - *at < memory);
        let fresh = spent.insert(token.signature.clone(), self.now).is_none();
        if fresh {
            self.store.save(&key, &spent);
        }
        fresh
    }
}
