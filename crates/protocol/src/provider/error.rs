//! What can go wrong with a provider.

use std::time::Duration;

use serde::Deserialize;

use crate::{Clock, Response, SignerError, TransportError, TransportFault, retry, secrets::Scrubber, text::clean_to};

/// A request to a provider failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProviderError {
    /// The chain gives no usable address for the provider.
    #[error("the provider has no usable API address")]
    NoAddress,
    /// No reply arrived.
    #[error("the provider did not answer: {0}")]
    Transport(#[from] TransportError),
    /// The token could not be signed.
    #[error(transparent)]
    Signer(#[from] SignerError),
    /// The provider, or a proxy before it, refused.
    #[error("the provider answered with HTTP {status}{}", message.as_ref().map(|text| format!(": {text}")).unwrap_or_default())]
    #[non_exhaustive]
    Refused {
        /// The status.
        status: u16,
        /// Fred's words, made safe to show and without secrets. `None` if the reply is not in Fred's form.
        message: Option<String>,
        /// The machine-readable reason that newer versions add.
        reason: Option<String>,
        /// The reply's `Retry-After`.
        retry_after: Option<Duration>,
    },
    /// The reply does not have the promised shape.
    #[error("the provider sent a reply that purser cannot read")]
    Malformed,
    /// A reply with logs stops halfway, as Fred v0.14's does for a slow reader. A shorter tail may arrive whole.
    #[error("the provider cut its reply short")]
    CutShort,
}

impl ProviderError {
    pub(super) fn refused(reply: &Response, clock: &dyn Clock, scrubber: &Scrubber) -> Self {
        #[derive(Deserialize)]
        struct Body {
            error: String,
            reason: Option<String>,
            // A proxy's JSON error has no numeric code.
            #[serde(rename = "code")]
            _code: u16,
        }
        let body = serde_json::from_slice::<Body>(&reply.body).ok();
        Self::Refused {
            status: reply.status,
            message: body.as_ref().map(|body| clean_to(&scrubber.scrub(&body.error), 600)),
            reason: body.and_then(|body| body.reason).map(|reason| clean_to(&scrubber.scrub(&reason), 64)),
            retry_after: retry::retry_after(reply, clock),
        }
    }

    /// The HTTP status, if there was a reply.
    pub fn status(&self) -> Option<u16> {
        if let Self::Refused { status, .. } = self { Some(*status) } else { None }
    }

    /// The machine-readable reason that newer versions add, such as `restore_in_progress` or `target_has_payload`.
    pub fn reason(&self) -> Option<&str> {
        if let Self::Refused { reason, .. } = self { reason.as_deref() } else { None }
    }

    /// Whether Fred itself, and not a proxy, says that there is no such thing.
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Refused { status: 404, message: Some(_), .. })
    }

    /// Whether the lease's SKU runs no app. Before v0.14, Fred gives no code for that, only words.
    pub fn is_billing_only(&self) -> bool {
        self.reason() == Some("billing_only")
            || matches!(self, Self::Refused { message: Some(message), .. } if message.contains("billing-only"))
    }

    /// Whether the same request may succeed a moment later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Transport(error) => error.fault.is_transient(),
            Self::Refused { status, .. } => matches!(status, 408 | 429 | 500 | 502..),
            Self::Malformed => true,
            Self::NoAddress | Self::Signer(_) | Self::CutShort => false,
        }
    }

    /// Whether the provider may have acted on a request that ended in this error.
    pub fn may_have_arrived(&self) -> bool {
        use TransportFault::{Blocked, Refused, UnknownHost};
        match self {
            Self::Transport(error) => !matches!(error.fault, Refused | UnknownHost | Blocked),
            Self::Malformed => true,
            _ => matches!(self.status(), Some(408 | 409 | 500..)),
        }
    }

    /// How long the provider asked us to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        if let Self::Refused { retry_after, .. } = self { *retry_after } else { None }
    }
}
