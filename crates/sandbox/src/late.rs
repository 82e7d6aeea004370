//! Requests that a gateway has given up on, and that are still on their way to a provider.

use base64::prelude::*;
use purser_protocol::{Method, Request};
use serde::{Deserialize, Serialize};

use crate::{Fred, store::Span, time::Nanos, world::World};

pub(crate) const TIMER: &str = "late";
const PREFIX: &str = "late/";
const COUNTER: &str = "late-requests";

#[derive(Serialize, Deserialize)]
struct LateRequest {
    provider: Fred,
    /// Below the provider's base URL.
    path: String,
    url: String,
    is_post: bool,
    headers: Vec<(String, String)>,
    /// In base64.
    body: String,
}

impl World<'_> {
    pub(crate) fn deliver_later(&mut self, provider: Fred, path: &str, request: &Request, delay: Nanos) {
        let number: u64 = self.store.load(COUNTER).unwrap_or_default();
        self.store.save(COUNTER, &(number + 1));
        let late = LateRequest {
            provider,
            path: path.to_owned(),
            url: request.url.to_string(),
            is_post: request.method == Method::Post,
            headers: request.headers.clone(),
            body: BASE64_STANDARD.encode(&request.body),
        };
        self.store.save(&format!("{PREFIX}{number:020}"), &late);
        self.set_timer(self.now + delay, &format!("{TIMER}/{number:020}"));
    }

    /// The provider judges the request as of its arrival, so a token that has aged or been spent since is refused.
    pub(crate) fn deliver_late_request(&mut self, number: &str) {
        let key = format!("{PREFIX}{number}");
        let Some(late) = self.store.load::<LateRequest>(&key) else { return };
        self.store.set(&key, None);
        let (Ok(url), Ok(body)) = (late.url.parse(), BASE64_STANDARD.decode(late.body)) else {
            return self.store.damaged(&key);
        };
        let mut request = Request::get(url);
        request.method = if late.is_post { Method::Post } else { Method::Get };
        request.headers = late.headers;
        request.body = body;
        let interrupted = self.faults.provider.replace(late.provider);
        // Its sender has had the gateway's answer, so nobody reads the provider's.
        self.provider(late.provider, &late.path, &request, self.now);
        self.faults.provider = interrupted;
    }

    pub(crate) fn late_requests(&self) -> usize {
        self.store.scan(Span::prefix(PREFIX)).count()
    }
}
