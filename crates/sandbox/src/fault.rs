//! Things that can be made to go wrong.

use std::{fmt, str::FromStr};

use crate::Sandbox;

macro_rules! faults {
    ($($(#[doc = $doc:literal])+ $variant:ident = $name:literal,)+) => {
        /// Something that goes wrong on a real network. See [`Sandbox::inject`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Fault {
            $($(#[doc = $doc])+ $variant,)+
        }

        impl Fault {
            /// Every fault.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// Its name on the command line.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }

            /// What it does, in a sentence.
            pub fn description(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!($($doc),+).trim(),)+
                }
            }
        }
    };
}

faults! {
    /// The connection breaks before the request arrives.
    LostRequest = "lost-request",
    /// The request takes effect, and the connection breaks before the reply.
    LostReply = "lost-reply",
    /// A proxy answers 429, with Retry-After: 1.
    RateLimited = "rate-limited",
    /// A proxy answers 502 without passing the request on.
    ServerError = "server-error",
    /// The request takes effect, and a proxy answers 504.
    GatewayTimeout = "gateway-timeout",
    /// A proxy answers 200 with an HTML page, without passing the request on.
    ProxyPage = "proxy-page",
    /// The node refuses a transaction because its mempool is full.
    MempoolFull = "mempool-full",
    /// The node admits a transaction, then drops it.
    EvictedTransaction = "evicted-transaction",
    /// The node answers as of three blocks ago.
    LaggingNode = "lagging-node",
    /// The request takes effect, then the node restarts: the reply, its mempool and its cache are lost.
    NodeRestart = "node-restart",
    /// The node has only the last two blocks and their states.
    PrunedBlocks = "pruned-blocks",
    /// The node cannot look a transaction up by its hash.
    IndexOff = "index-off",
    /// The reply to a broadcast names another hash.
    WrongHash = "wrong-hash",
    /// The providers' clocks are two minutes ahead.
    ClockSkew = "clock-skew",
    /// The provider acknowledges a lease just ahead of the transaction that cancels it.
    AcknowledgeDuringCancel = "acknowledge-during-cancel",
    /// A lease expires while its manifest is on the way.
    ExpiresMidUpload = "expires-mid-upload",
    /// A SKU's price doubles just after a lease of it has been simulated.
    PriceChange = "price-change",
    /// Just ahead of a transaction, another client sends one with the same key, which waits three blocks.
    OtherClientPending = "other-client-pending",
    /// Just ahead of a transaction, another client's with the same key is committed.
    OtherClientCommitted = "other-client-committed",
    /// A transaction with a timeout height is held until the block after it, where it fails.
    ExpiresInBlock = "expires-in-block",
    /// An upload is answered 503 and not stored.
    UploadUnavailable = "upload-unavailable",
    /// The providers refuse connections.
    ProviderDown = "provider-down",
    /// A provider has no room: the lease stays pending, and is tried again at each sweep.
    ProviderFull = "provider-full",
    /// The logs of a failed start are empty until the provider's next sweep.
    WithheldLogs = "withheld-logs",
}

impl Fault {
    /// This fault, at only the next `count` chances.
    pub fn times(self, count: u32) -> Injection {
        Injection::from(self).times(count)
    }

    /// This fault, for only these requests.
    pub fn on(self, target: Target) -> Injection {
        Injection::from(self).on(target)
    }

    /// The form in which a person would want to meet it: an accident happens once, to a broadcast if it
    /// could happen to any request, and a condition lasts.
    pub fn rehearsal(self) -> Injection {
        use Fault::*;
        match self {
            LostRequest | LostReply | RateLimited | ServerError | GatewayTimeout | ProxyPage | NodeRestart => {
                self.on(Target::Broadcast).times(1)
            }
            LaggingNode | PrunedBlocks | IndexOff | ClockSkew | ProviderDown | ProviderFull | WithheldLogs => {
                self.into()
            }
            _ => self.times(1),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Fault {
    type Err = UnknownFault;

    fn from_str(name: &str) -> Result<Self, UnknownFault> {
        Self::ALL.iter().copied().find(|fault| fault.name() == name).ok_or(UnknownFault)
    }
}

/// A name that no [`Fault`] has.
#[derive(Clone, Debug, thiserror::Error)]
#[error("no such fault; choose from {}", Fault::ALL.iter().map(|fault| fault.name()).collect::<Vec<_>>().join(", "))]
#[non_exhaustive]
pub struct UnknownFault;

/// The requests that a fault is confined to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// All of them.
    Any,
    /// Those to the node.
    Chain,
    /// Those that send a transaction.
    Broadcast,
    /// Those to a provider.
    Provider,
    /// Those that send a provider a lease's first manifest.
    Upload,
    /// Those that restart, update or restore an app.
    Maintenance,
    /// Those to the faucet.
    Faucet,
}

impl Target {
    fn covers(self, request: Self) -> bool {
        use Target::*;
        self == request || matches!((self, request), (Any, _) | (Chain, Broadcast) | (Provider, Upload | Maintenance))
    }
}

/// A fault, and when it strikes. A bare [`Fault`] strikes at every chance until it is cleared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Injection {
    fault: Fault,
    target: Target,
    spared: u32,
    left: Option<u32>,
}

impl From<Fault> for Injection {
    fn from(fault: Fault) -> Self {
        Self { fault, target: Target::Any, spared: 0, left: None }
    }
}

impl Injection {
    /// Ends after striking this often.
    pub fn times(self, count: u32) -> Self {
        Self { left: Some(count), ..self }
    }

    /// Lets this many chances pass first.
    pub fn after(self, count: u32) -> Self {
        Self { spared: count, ..self }
    }

    /// Strikes only these requests.
    pub fn on(self, target: Target) -> Self {
        Self { target, ..self }
    }
}

impl Sandbox {
    /// Switches a fault on, for this handle and its clones. Other processes do not meet it.
    pub fn inject(&self, fault: impl Into<Injection>) {
        self.parts().faults.armed.push(fault.into());
    }

    /// Switches a fault off.
    pub fn clear(&self, fault: Fault) {
        self.parts().faults.armed.retain(|armed| armed.fault != fault);
    }

    /// Switches all faults off.
    pub fn clear_faults(&self) {
        self.parts().faults.armed.clear();
    }

    /// The faults that have struck so far, each once, in the order in which they first did.
    pub fn faults_struck(&self) -> Vec<Fault> {
        self.parts().faults.struck.clone()
    }
}

#[derive(Default)]
pub(crate) struct Faults {
    armed: Vec<Injection>,
    struck: Vec<Fault>,
    /// The kind of the request that is being answered.
    pub(crate) request: Option<Target>,
}

impl Faults {
    /// Gives a fault its chance, and says whether it strikes.
    pub(crate) fn bite(&mut self, fault: Fault) -> bool {
        let request = self.request.unwrap_or(Target::Any);
        let mut strikes = false;
        for armed in self.armed.iter_mut().filter(|armed| armed.fault == fault && armed.target.covers(request)) {
            if armed.spared > 0 {
                armed.spared -= 1;
            } else if !strikes && armed.left != Some(0) {
                armed.left = armed.left.map(|left| left - 1);
                strikes = true;
            }
        }
        if strikes && !self.struck.contains(&fault) {
            self.struck.push(fault);
        }
        strikes
    }
}
