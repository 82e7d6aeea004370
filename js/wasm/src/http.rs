//! Requests, through the host's `fetch`.

use async_trait::async_trait;
use purser_protocol::{Http, Request, Response, TransportError, TransportFault, Trust, guard::Guard, text::clean_to};
use serde_json::json;
use url::Position;

use crate::host::{Host, bytes, field, finish, parsed};

pub(crate) struct Fetch {
    pub(crate) host: Host,
    pub(crate) guard: Guard,
}

#[async_trait(?Send)]
impl Http for Fetch {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        // The rest of a URL may hold a key.
        let authority = &request.url[Position::BeforeHost..Position::AfterPort];
        let is_configured = request.trust == Trust::Configured;
        if !is_configured {
            let located = |error: TransportError| TransportError::new(error.fault, format!("{authority}: {error}"));
            self.guard.check_url(&request.url).map_err(located)?;
        }
        let head = json!({
            "method": request.method.as_str(),
            "url": request.url,
            "headers": request.headers,
            "isConfigured": is_configured,
            "reportsRedirect": request.reports_redirect,
            "timeout": request.timeout.as_millis() as u64,
            "maxReplyBytes": request.max_reply_bytes,
        });
        match finish(self.host.send(&head.to_string(), request.body)).await {
            Ok(reply) => {
                let status = field(&reply, "status").as_f64().unwrap_or_default() as u16;
                let mut response = Response::new(status, bytes(&reply, "body"));
                response.headers = parsed(&field(&reply, "headers")).unwrap_or_default();
                Ok(response)
            }
            Err(failure) => {
                let fault = fault_with_code(&field(&failure, "fault").as_string().unwrap_or_default());
                let thrown = field(&failure, "thrown");
                // Some kinds of `fetch` quote the URL.
                let rest = &request.url[Position::BeforeHost..];
                let said = clean_to(&self.host.describe(&thrown).replace(rest, authority), 400);
                Err(TransportError::new(fault, self.host.remember(format!("{authority}: {said}"), thrown)))
            }
        }
    }
}

fn fault_with_code(code: &str) -> TransportFault {
    use TransportFault::*;
    [Refused, Reset, TimedOut, UnknownHost, Blocked, TooLarge].into_iter().find(|f| f.code() == code).unwrap_or(Other)
}
