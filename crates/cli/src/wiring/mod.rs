//! From flags, variables and `config.toml` to a [`Purser`].

mod account;
mod app_addresses;
mod builds;
mod config;
mod disks;
pub(crate) mod http;
mod limits;
mod network;
mod restic;
mod wallet;

use std::sync::Arc;

pub(crate) use account::ChosenAccount;
pub(crate) use config::Config;
use network::Choice;
pub(crate) use network::{NetworkName, address_prefix, is_network_chosen, points_at_sandbox};
use purser_core::{BuildDestination, DenomMap, Journal, MemoryJournal, Network, Purser, Restic};
use purser_native::{LazySigner, ManifestFolder, SqliteJournal, SystemClock};
use purser_operations::text::{Screen, Tone};
use purser_protocol::{Http, KeySigner, manifest::FredCompatibility};
use purser_sandbox::{CHAIN_ID_PREFIX, Options, Sandbox};
pub(crate) use wallet::{PASSWORD_VARIABLE, SECRET_VARIABLES, key_file, keyfile_in_use, own_wallet, with_password};

use crate::{Globals, failure::Failure, home::Home, output, variables};

/// Whether a command reads or writes the journal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Records {
    Kept,
    Unused,
}

/// Whom a command acts as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Identity {
    /// The account that is chosen, or else the wallet.
    Chosen,
    /// The wallet, whichever account is chosen.
    Wallet,
}

/// Sends no request and unlocks no key.
pub(crate) fn connect(home: &Home, globals: &Globals, records: Records) -> Result<Purser, Failure> {
    connect_as(Identity::Chosen, home, globals, records)
}

pub(crate) fn connect_as(
    identity: Identity,
    home: &Home,
    globals: &Globals,
    records: Records,
) -> Result<Purser, Failure> {
    let config = Config::read(home)?;
    let account = if identity == Identity::Wallet { None } else { ChosenAccount::read(globals)? };
    // The journal has the accounts' names, which a node may no longer show.
    let records = if matches!(account, Some(ChosenAccount::Named(_))) { Records::Kept } else { records };
    let Wires { network, http, signer, fred, embedded, build_destination } =
        match Choice::make(globals.network, &config)? {
            Choice::Sandbox => sandbox(home)?,
            Choice::Node(node) => Wires {
                build_destination: match node.network.chain_id.starts_with(CHAIN_ID_PREFIX) {
                    true => BuildDestination::ServedSandbox,
                    false => BuildDestination::Registry,
                },
                http: Arc::new(http::guarded()?),
                signer: wallet::signer(&config, &node.network.address_prefix)?,
                network: node.network,
                fred: node.fred,
                embedded: None,
            },
        };
    let network = disks::with_known_disks(network, home)?;
    let (limits, is_sandbox) = (limits::read(home, &network.denoms)?, network.chain_id.starts_with(CHAIN_ID_PREFIX));
    let (sandbox, containers) = embedded.unzip();
    if is_sandbox {
        let containers = containers.map_or_else(|| crate::sandbox::served().map(str::to_owned), Ok)?;
        let mut banner = Screen::default();
        banner.labelled(Tone::Faint, "", format!("This is the sandbox: play money, and {containers}"));
        output::show_remarks(&banner);
    }
    let journal: Arc<dyn Journal> = match records {
        Records::Kept => Arc::new(SqliteJournal::open(home.journal_file()).map_err(purser_core::Error::from)?),
        Records::Unused => Arc::new(MemoryJournal::default()),
    };
    let manifests = variables::path("MANIFEST_AGENT_DATA_DIR")?.unwrap_or_else(|| home.data.clone());
    let builds = builds::settings(home, &config, build_destination)?;
    let restic = (builds.destination != BuildDestination::SimulatedSandbox).then(|| restic::AnyRestic::new(&builds));
    let purser = Purser::new(network, http::logged(http.clone()), Arc::new(SystemClock), journal)
        .with_signer(Arc::new(signer))
        .with_fred_compatibility(fred)
        .with_limits(limits)
        .with_build_settings(builds)
        .with_manifest_store(Arc::new(ManifestFolder::new(manifests)));
    let purser = restic.into_iter().fold(purser, |purser, restic| purser.with_repositories(Arc::new(Restic(restic))));
    let purser = account.into_iter().fold(purser, |purser, account| account.apply_to(purser));
    let purser = match variables::switch("PURSER_IMAGE_CHECK")?.unwrap_or(true) && !globals.no_image_check {
        false => purser,
        // The embedded sandbox's own client reaches nothing outside this process.
        true if sandbox.is_some() => purser.with_sandbox_image_check(http::logged(Arc::new(http::guarded()?))),
        true if is_sandbox => purser.with_sandbox_image_check(http::logged(http)),
        true => purser.with_image_check(),
    };
    Ok(match sandbox {
        Some(sandbox) => purser.with_local_images(sandbox),
        None => purser,
    })
}

/// All that differs from one network to another.
struct Wires {
    network: Network,
    http: Arc<dyn Http>,
    signer: LazySigner,
    fred: FredCompatibility,
    /// The sandbox that this process runs, and what becomes of its containers.
    embedded: Option<(Arc<Sandbox>, String)>,
    build_destination: BuildDestination,
}

fn sandbox(home: &Home) -> Result<Wires, Failure> {
    let crate::sandbox::Opened { sandbox, containers, engine_socket } = crate::sandbox::open(home, Options::default())?;
    let mut network = Network::new(sandbox.chain_id(), sandbox.rpc_url());
    network.faucet_url = Some(sandbox.faucet_url());
    network.denoms = DenomMap::manifest();
    let (mnemonic, prefix) = (sandbox.mnemonic(), network.address_prefix.clone());
    let signer = LazySigner::new(move || KeySigner::from_mnemonic(&mnemonic, &prefix));
    let sandbox = Arc::new(sandbox);
    Ok(Wires {
        network,
        signer,
        fred: sandbox.fred_compatibility(),
        http: Arc::new(app_addresses::WithAppAddresses::new(sandbox.clone())),
        embedded: Some((sandbox, containers)),
        build_destination: engine_socket.map_or(BuildDestination::SimulatedSandbox, BuildDestination::SandboxEngine),
    })
}
