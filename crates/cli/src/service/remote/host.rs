//! What the adapter needs from this program: the wallet, guarded HTTP, the user's command and the terminal.

use std::sync::Arc;

use async_trait::async_trait;
use purser_mcp::Connection;
use purser_native::GuardedHttp;
use purser_protocol::{Http, Method, Request, text::clean_to};
use purser_relay::adapter::{Host, Notice};
use url::Url;

use super::RELAY_TOKEN_VARIABLE;
use crate::{
    output,
    service::{TOKEN_VARIABLE, process::KEY_VARIABLE},
    user_command::{self, CommandLine},
};

pub(super) struct AdapterHost {
    pub(super) connection: Arc<Connection>,
    pub(super) http: GuardedHttp,
    pub(super) command: Option<CommandLine>,
}

#[async_trait]
impl Host for AdapterHost {
    async fn sign(&self, statement: &str) -> Result<Vec<u8>, String> {
        self.connection.derive_secret(statement).await.map(Vec::from).map_err(|error| error.to_string())
    }

    /// The request is untrusted, so a device cannot have it sent into this machine's own network.
    async fn push(&self, endpoint: Url, headers: Vec<(&'static str, String)>) -> Result<u16, String> {
        let mut request = Request::get(endpoint);
        request.method = Method::Post;
        request.max_reply_bytes = 64 << 10;
        let request = headers.into_iter().fold(request, |request, (name, value)| request.with_header(name, value));
        self.http.send(request).await.map(|response| response.status).map_err(|error| error.to_string())
    }

    async fn notify(&self, notice: &Notice) {
        let Some(command) = &self.command else { return };
        let withheld = [KEY_VARIABLE, TOKEN_VARIABLE, RELAY_TOKEN_VARIABLE];
        user_command::run(command, "the adapter", &withheld, notice).await.unwrap_or_else(output::warn);
    }

    fn tell(&self, news: &str) {
        tell(news);
    }
}

pub(super) fn tell(news: &str) {
    output::say(clean_to(news, 600));
}
