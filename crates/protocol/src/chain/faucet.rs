//! A test network's faucet.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::{Address, Denom, Http, Request, Response, TransportError, Trust, http::below, text::clean_to};

/// A client for a CosmJS faucet.
pub struct Faucet {
    http: Arc<dyn Http>,
    url: Url,
}

/// What a faucet offers.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FaucetStatus {
    /// The chain that it pays on.
    pub chain_id: String,
    /// The denoms that it can give now.
    pub available_tokens: Vec<Denom>,
}

/// The faucet gave nothing.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FaucetError {
    /// No reply arrived.
    #[error("the faucet did not answer: {0}")]
    Transport(#[from] TransportError),
    /// This address was given this denom too recently.
    #[error("the faucet gave this address some recently, and waits before giving more (usually 24 hours)")]
    Cooldown,
    /// Any other refusal.
    #[error("the faucet answered with HTTP {status}: {message}")]
    Refused {
        /// The status.
        status: u16,
        /// Its words, made safe to show.
        message: String,
    },
}

impl Faucet {
    /// A client for the faucet at `url`.
    pub fn new(http: Arc<dyn Http>, url: Url) -> Self {
        Self { http, url }
    }

    /// What it offers.
    pub async fn status(&self) -> Result<FaucetStatus, FaucetError> {
        let reply = self.send(Request::get(below(&self.url, "status"))).await?;
        serde_json::from_slice(&reply.body).map_err(|_| refused(&reply))
    }

    /// Asks for one denom. There is no receipt: watch the balance.
    pub async fn credit(&self, address: &Address, denom: &Denom) -> Result<(), FaucetError> {
        let body = json!({"address": address, "denom": denom}).to_string().into_bytes();
        let reply = self.send(Request::post(below(&self.url, "credit"), "application/json", body)).await?;
        if reply.body.trim_ascii() == b"ok" { Ok(()) } else { Err(refused(&reply)) }
    }

    async fn send(&self, mut request: Request) -> Result<Response, FaucetError> {
        request.trust = Trust::Configured;
        let reply = self.http.send(request).await?;
        match reply.status {
            200 => Ok(reply),
            405 if reply.body.starts_with(b"Too many requests") => Err(FaucetError::Cooldown),
            _ => Err(refused(&reply)),
        }
    }
}

fn refused(reply: &Response) -> FaucetError {
    FaucetError::Refused { status: reply.status, message: clean_to(&String::from_utf8_lossy(&reply.body), 200) }
}
