//! From a call's options to a [`Purser`] and its limits.

use std::{num::NonZeroU64, rc::Rc, sync::Arc, time::Duration};

use purser_core::{
    Abort, DenomMap, Error, ErrorKind, Journal, MemoryJournal, Network, Options, Policy, Purser, Restic,
};
use purser_operations::Context;
use purser_protocol::{AccountKey, Address, Decimal, Denom, GasPrice, guard::Guard, manifest::FredCompatibility};
use serde::de::DeserializeOwned;
use serde_json::{Number, Value};
use url::Url;

use crate::{
    derived_images, dialect::JavaScript, hooks::Callbacks, host::Host, http::Fetch, limits, sandbox, signer::Wallet,
    storage::Storage,
};

thread_local! {
    /// Shared by the calls that keep their journal in memory, so that they still take turns.
    static MEMORY: MemoryJournal = MemoryJournal::default();
}

pub(crate) struct Settings {
    pub(crate) purser: Rc<Purser>,
    /// It answers for an absent callback, and buys no credit.
    pub(crate) policy: Policy,
    pub(crate) host: Host,
    pub(crate) abort: Abort,
    pub(crate) timeout: Option<Duration>,
    options: Options,
}

impl Settings {
    /// `given` holds the caller's options that are data, and under `host` what the others came to.
    pub(crate) fn read(given: &Value, host: &Host, abort: Abort) -> Result<Self, Error> {
        let purser = Rc::new(purser(given, host)?);
        let timeout = milliseconds(given, "timeout")?;
        let mut options = timeout.into_iter().fold(Options::default(), Options::timeout);
        if let Some(wait) = milliseconds(given, "waitForReadyTimeoutMs")? {
            options = options.ready_timeout(wait);
        }
        let mut policy = Policy::approve();
        for risk in optional::<Vec<String>>(given, "acceptRisks", "a list of risks' names")?.unwrap_or_default() {
            policy = policy.accept_risk(risk.parse()?);
        }
        Ok(Self { purser, policy, host: host.clone(), abort, timeout, options })
    }

    pub(crate) fn context<'a>(&'a self, callbacks: &'a Callbacks) -> Context<'a> {
        Context::new(&self.purser, callbacks, &JavaScript, self.abort.clone()).with_options(self.options.clone())
    }
}

fn milliseconds(given: &Value, key: &str) -> Result<Option<Duration>, Error> {
    let count = optional::<u32>(given, key, "a whole number of milliseconds")?;
    Ok(count.map(|count| Duration::from_millis(count.into())))
}

fn purser(given: &Value, host: &Host) -> Result<Purser, Error> {
    let parts = &given["host"];
    let mut network = with_known_disks(network(&given["network"])?, given)?;
    network.denoms = denoms(&network, &parts["denoms"], host);
    let allow_loopback = optional(given, "allowLoopback", "true or false")?.unwrap_or_default();
    let http = Arc::new(Fetch { host: host.clone(), guard: Guard::default().allow_loopback(allow_loopback) });
    let storage = Arc::new(Storage { host: host.clone(), is_durable: parts["isDurable"] == true });
    let journal: Arc<dyn Journal> =
        if parts["hasJournal"] == true { storage.clone() } else { Arc::new(MEMORY.with(Clone::clone)) };

    let limits = limits::read(given.get("limits"), &network.denoms)?;
    let is_sandbox = sandbox::is_sandbox(&network);
    let mut purser = Purser::new(network, http.clone(), Arc::new(host.clone()), journal).with_limits(limits);
    if parts["checksImages"] == true {
        purser = if is_sandbox { purser.with_sandbox_image_check(http) } else { purser.with_image_check() };
    }
    if parts["hasSigner"] == true {
        purser = purser.with_signer(Arc::new(Wallet::new(host.clone())));
    }
    if let Some(key) = optional::<String>(given, "accountKey", "the text that `purser account key` prints")? {
        if parts["hasSigner"] == true {
            return Err(invalid("`accountKey` is given beside a wallet").hint("pass only one of them"));
        }
        let key = AccountKey::parse(&key.into()).map_err(|error| invalid(format!("`accountKey`: {error}")))?;
        purser = purser.with_account_key(&key);
    }
    if let Some(tenant) = parts["tenant"].as_str() {
        purser = purser.expecting_tenant(tenant.parse::<Address>()?);
    }
    if parts["runsRestic"] == true {
        purser = purser.with_repositories(Arc::new(Restic(host.clone())));
    }
    if let Some(settings) = derived_images::build_settings(given)? {
        purser = purser.with_build_settings(settings);
    }
    if parts["savesManifests"] == true {
        purser = purser.with_manifest_store(storage);
    }
    Ok(match &given["fredCompatibility"] {
        Value::Null => purser,
        fred => purser.with_fred_compatibility(fred.to_string().parse::<FredCompatibility>()?),
    })
}

fn network(given: &Value) -> Result<Network, Error> {
    match given.as_str() {
        Some("mainnet") => return Ok(Network::mainnet()),
        Some("testnet") => return Ok(Network::testnet()),
        _ => {}
    }
    let Some(chain_id) = given["chainId"].as_str().filter(|id| !id.is_empty()) else {
        return Err(invalid("`network` must be \"mainnet\", \"testnet\" or `{chainId, rpcUrl}`")
            .hint("pass `network` and `signer` in the options"));
    };
    let rpc_url = given["rpcUrl"].as_str().and_then(|url| url.parse().ok()).filter(is_private_in_transit);
    let mut network = Network::new(
        chain_id,
        rpc_url.ok_or_else(|| wrong("rpcUrl", "an https:// address, or an http:// one on this machine"))?,
    );
    if let Some(prefix) = optional(given, "addressPrefix", "text such as \"manifest\"")? {
        network.address_prefix = prefix;
    }
    const PRICE: &str = "a price and a whole base denom, such as \"1.05umfx\"";
    if let Some(price) = optional::<GasPrice>(given, "gasPrice", PRICE)? {
        // A symbol would be taken for a token that the wallet does not hold.
        if ["mfx", "pwr"].iter().any(|symbol| price.denom().as_str().eq_ignore_ascii_case(symbol)) {
            return Err(wrong("gasPrice", PRICE));
        }
        network.gas_prices = vec![price];
    }
    const MULTIPLIER: &str = "a number of at least 1, such as 1.5";
    if let Some(multiplier) = optional::<Number>(given, "gasMultiplier", MULTIPLIER)? {
        let multiplier = multiplier.to_string().parse::<Decimal>();
        network.gas_multiplier = multiplier.map_err(|_| wrong("gasMultiplier", MULTIPLIER))?;
    }
    if given["maxGas"] == -1 {
        network.max_gas = None;
    } else if let Some(limit) = optional::<NonZeroU64>(given, "maxGas", "a whole number above 0, or -1 for no limit")? {
        network.max_gas = Some(limit.get());
    }
    Ok(network)
}

/// Neither the chain nor a provider says which sizes have disk.
fn with_known_disks(network: Network, given: &Value) -> Result<Network, Error> {
    let sizes = optional::<Vec<String>>(given, "sizesWithDisk", "a list of sizes' names or ids")?.unwrap_or_default();
    Ok(sizes.iter().fold(sandbox::with_built_in_sizes(network), |network, size| network.with_disk(size, true)))
}

/// A node decides what a plan says, so its answers must not cross a network in clear.
fn is_private_in_transit(url: &Url) -> bool {
    matches!((url.scheme(), url.host_str()), ("https", _) | ("http", Some("localhost" | "127.0.0.1" | "[::1]")))
}

/// MFX and PWR, and what the host's map says. That can only be asked, so it is asked about each denom in sight.
fn denoms(network: &Network, listed: &Value, host: &Host) -> DenomMap {
    let listed = listed.as_array().into_iter().flatten().filter_map(Value::as_str).map(Denom::from);
    let prices = [Network::mainnet().gas_prices, network.gas_prices.clone()].concat();
    let in_sight = listed.chain(prices.iter().map(|price| price.denom().clone()));
    in_sight.fold(DenomMap::manifest(), |map, denom| match host.symbol(denom.as_str()) {
        Some(symbol) => map.with(denom, &symbol),
        None => map,
    })
}

pub(crate) fn optional<T: DeserializeOwned>(object: &Value, key: &str, shape: &str) -> Result<Option<T>, Error> {
    serde_json::from_value(object[key].clone()).map_err(|_| wrong(key, shape))
}

fn wrong(key: &str, shape: &str) -> Error {
    invalid(format!("`{key}` must be {shape}"))
}

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
