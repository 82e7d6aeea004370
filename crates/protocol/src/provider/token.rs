//! The bearer tokens that prove to a provider who is asking.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::SecretString;
use serde_json::json;

use crate::{Clock, LeaseUuid, MetaHash, Signer, SignerError};

/// Signs an ADR-036 token for a lease at a Unix time: an upload token with `meta_hash`, else an access token.
pub async fn sign_token(
    signer: &dyn Signer,
    lease: LeaseUuid,
    meta_hash: Option<MetaHash>,
    timestamp: i64,
) -> Result<SecretString, SignerError> {
    let account = signer.account().await?;
    let message = match meta_hash {
        Some(hash) => format!("manifest lease data {lease} {hash} {timestamp}"),
        None => format!("{}:{lease}:{timestamp}", account.address),
    };
    let mut token = json!({
        "tenant": account.address,
        "lease_uuid": lease,
        "timestamp": timestamp,
        "pub_key": BASE64_STANDARD.encode(account.public_key.as_bytes()),
        "signature": BASE64_STANDARD.encode(signer.sign_arbitrary(message.as_bytes()).await?),
    });
    if let Some(hash) = meta_hash {
        token["meta_hash"] = json!(hash);
    }
    Ok(BASE64_STANDARD.encode(token.to_string()).into())
}

/// How a route treats its token.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Repeatable,
    Once,
    Upload(MetaHash),
}

impl Use {
    /// How often a 401 is answered with a new token. Another process may have spent every second that it can reach.
    pub(super) fn renewals(self) -> i64 {
        if self == Self::Once { LEAD_SECONDS + 1 } else { 1 }
    }
}

/// Makes one signer's tokens. Share it between clients, so that no single-use token is made twice.
pub struct Tokens {
    signer: Arc<dyn Signer>,
    clock: Arc<dyn Clock>,
    leases: Mutex<HashMap<LeaseUuid, PerLease>>,
}

#[derive(Default)]
struct PerLease {
    /// How far this lease's provider's clock is ahead of ours, in seconds.
    skew: i64,
    last_single_use: i64,
    /// Kept for a while, since a browser wallet asks its user about every signature.
    repeatable: Option<(i64, SecretString)>,
}

/// A provider takes tokens from 30 s old to 10 s ahead; these keep well inside that.
const REUSE_SECONDS: i64 = 15;
const LEAD_SECONDS: i64 = 4;

impl Tokens {
    /// Tokens signed by `signer`.
    pub fn new(signer: Arc<dyn Signer>, clock: Arc<dyn Clock>) -> Self {
        Self { signer, clock, leases: Mutex::default() }
    }

    fn leases(&self) -> MutexGuard<'_, HashMap<LeaseUuid, PerLease>> {
        self.leases.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn issue(&self, lease: LeaseUuid, usage: Use) -> Result<SecretString, SignerError> {
        let (now, timestamp) = {
            let mut leases = self.leases();
            let state = leases.entry(lease).or_default();
            let now = self.clock.now().as_second() + state.skew;
            match (usage, &state.repeatable) {
                (Use::Repeatable, Some((made, token))) if (0..REUSE_SECONDS).contains(&(now - made)) => {
                    return Ok(token.clone());
                }
                // Signatures are deterministic, so only a later timestamp gives a new token. One that is
                // far ahead is left from before the clock was set back, and is no longer a constraint.
                (Use::Once, _) => {
                    let next = state.last_single_use + 1;
                    state.last_single_use = if (now..now + 60).contains(&next) { next } else { now };
                    (now, state.last_single_use)
                }
                _ => (now, now),
            }
        };
        if let Ok(wait @ 1..) = u64::try_from(timestamp - now - LEAD_SECONDS) {
            self.clock.sleep(Duration::from_secs(wait)).await;
        }
        let meta_hash = if let Use::Upload(hash) = usage { Some(hash) } else { None };
        let token = sign_token(&*self.signer, lease, meta_hash, timestamp).await?;
        if usage == Use::Repeatable {
            self.leases().entry(lease).or_default().repeatable = Some((timestamp, token.clone()));
        }
        Ok(token)
    }

    /// Learns from a 401, which hides its cause: our clock may be off, or another process used the same token.
    pub(super) fn refused(&self, lease: LeaseUuid, provider_time: Option<jiff::Timestamp>) {
        let mut leases = self.leases();
        let state = leases.entry(lease).or_default();
        state.repeatable = None;
        let skew = provider_time.map_or(state.skew, |time| time.as_second() - self.clock.now().as_second());
        if (skew - state.skew).abs() > LEAD_SECONDS {
            state.last_single_use = 0;
        } else {
            // Processes that collided must not all move to the same second.
            state.last_single_use += (self.clock.random() % 3) as i64;
        }
        state.skew = skew;
    }
}
