//! Things that can be made to go wrong.

use std::{fmt, str::FromStr, time::Duration};

use crate::{
    Fred, Sandbox,
    time::{self, DAY, Nanos, SECOND},
};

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
    /// The node answers, but gets no new block, and its last one is ten days old.
    StalledNode = "stalled-node",
    /// A provider's backend is stopped: its apps still serve, and it can neither describe nor change them.
    BackendDown = "backend-down",
    /// A gateway answers 504 to an upload, restart, update or restore, and delivers it eight seconds later.
    LateDelivery = "late-delivery",
    /// An upload, restart, update or restore takes effect, and a proxy answers 403.
    LateForbidden = "late-forbidden",
    /// The request has no effect, and no reply comes before its deadline.
    Hang = "hang",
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

    /// This fault, for only this provider.
    pub fn at(self, provider: Fred) -> Injection {
        Injection::from(self).at(provider)
    }

    /// This fault, with a delay or an age of the caller's choice. See [`Injection::late_by`].
    pub fn late_by(self, delay: Duration) -> Injection {
        Injection::from(self).late_by(delay)
    }

    /// Whether its [rehearsal](Self::rehearsal) strikes a provider, and not the node.
    pub fn is_of_a_provider(self) -> bool {
        use Fault::*;
        matches!(
            self,
            ClockSkew
                | ExpiresMidUpload
                | UploadUnavailable
                | ProviderDown
                | ProviderFull
                | WithheldLogs
                | BackendDown
                | LateDelivery
                | LateForbidden
                | Hang
        )
    }

    /// The form in which a person would want to meet it: an accident happens once, to a broadcast if it
    /// could happen to any request, and a condition lasts.
    pub fn rehearsal(self) -> Injection {
        use Fault::*;
        match self {
            LostRequest | LostReply | RateLimited | ServerError | GatewayTimeout | ProxyPage | NodeRestart => {
                self.on(Target::Broadcast).times(1)
            }
            LaggingNode | PrunedBlocks | IndexOff | ClockSkew | ProviderDown | ProviderFull | WithheldLogs
            | StalledNode | BackendDown => self.into(),
            Hang => self.on(Target::Provider),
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
    /// Those to a registry, for an image of [`Sandbox::publish_image`].
    Registry,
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
    provider: Option<Fred>,
    delay: Option<Duration>,
    spared: u32,
    left: Option<u32>,
}

impl From<Fault> for Injection {
    fn from(fault: Fault) -> Self {
        Self { fault, target: Target::Any, provider: None, delay: None, spared: 0, left: None }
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

    /// Strikes only this provider.
    pub fn at(self, provider: Fred) -> Self {
        Self { provider: Some(provider), ..self }
    }

    /// How long [`Fault::LateDelivery`] holds a request, or how old [`Fault::StalledNode`]'s last block is at first.
    pub fn late_by(self, delay: Duration) -> Self {
        Self { delay: Some(delay), ..self }
    }

    pub(crate) fn delay(&self) -> Nanos {
        let usual = if self.fault == Fault::StalledNode { 10 * DAY } else { 8 * SECOND };
        self.delay.map_or(usual, time::span)
    }

    fn is_for(&self, fault: Fault, provider: Option<Fred>) -> bool {
        self.fault == fault && (self.provider.is_none() || self.provider == provider)
    }
}

impl Sandbox {
    /// Switches a fault on, for this handle and its clones. Other processes do not meet it.
    pub fn inject(&self, fault: impl Into<Injection>) {
        let injection = fault.into();
        self.rearm(|armed| armed.push(injection));
    }

    /// Switches a fault off.
    pub fn clear(&self, fault: Fault) {
        self.rearm(|armed| armed.retain(|injection| injection.fault != fault));
    }

    /// Switches all faults off.
    pub fn clear_faults(&self) {
        self.rearm(Vec::clear);
    }

    /// The faults that have struck so far, each once, in the order in which they first did.
    pub fn faults_struck(&self) -> Vec<Fault> {
        self.parts().faults.struck.clone()
    }

    /// The sandbox acts out the past only when it is asked something, so it catches up first, under the faults that
    /// held until now. If its store cannot be used, the next request says so.
    fn rearm(&self, change: impl FnOnce(&mut Vec<Injection>)) {
        let height = self.with(|world| world.head.height).unwrap_or(1);
        let faults = &mut self.parts().faults;
        change(&mut faults.armed);
        let stall = faults.lasting(Fault::StalledNode, None);
        faults.hold_stall(stall, height);
    }
}

#[derive(Default)]
pub(crate) struct Faults {
    armed: Vec<Injection>,
    struck: Vec<Fault>,
    /// The kind of the request that is being answered.
    pub(crate) request: Option<Target>,
    /// The provider that it is for.
    pub(crate) provider: Option<Fred>,
    pub(crate) stall: Option<Stall>,
}

/// Where a stalled node stands.
#[derive(Clone, Copy)]
pub(crate) struct Stall {
    pub(crate) height: u64,
    /// A sandbox is seldom as old as the stall that is asked for, so the node shows its blocks earlier by this much.
    pub(crate) backdating: Nanos,
}

impl Faults {
    /// Gives a fault its chance, and says whether it strikes.
    pub(crate) fn bite(&mut self, fault: Fault) -> bool {
        self.strike(fault, self.provider).is_some()
    }

    /// The same for a given provider, and with the injection that strikes.
    pub(crate) fn strike(&mut self, fault: Fault, provider: Option<Fred>) -> Option<Injection> {
        let request = self.request.unwrap_or(Target::Any);
        let mut striking = None;
        for armed in self.armed.iter_mut().filter(|armed| armed.is_for(fault, provider) && armed.target.covers(request))
        {
            if armed.spared > 0 {
                armed.spared -= 1;
            } else if striking.is_none() && armed.left != Some(0) {
                armed.left = armed.left.map(|left| left - 1);
                striking = Some(*armed);
            }
        }
        if striking.is_some() && !self.struck.contains(&fault) {
            self.struck.push(fault);
        }
        striking
    }

    /// The injection by which a condition holds between requests. Asking uses up none of its chances.
    pub(crate) fn lasting(&self, fault: Fault, provider: Option<Fred>) -> Option<Injection> {
        let holds = |armed: &Injection| armed.is_for(fault, provider) && armed.spared == 0 && armed.left != Some(0);
        self.armed.iter().copied().find(holds)
    }

    /// Ends the node's stall if there is no injection. Otherwise stalls it at `height`, unless it is stalled already.
    pub(crate) fn hold_stall(&mut self, injection: Option<Injection>, height: u64) {
        let height = self.stall.map_or(height, |stall| stall.height);
        self.stall = injection.map(|injection| Stall { height, backdating: injection.delay() });
    }
}
