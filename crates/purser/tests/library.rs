//! The library as a program uses it: one import, real files, and the sandbox for a network.

use std::{fs, io, net::TcpListener, path::Path, sync::Arc};

use purser::{
    DomainArgs, DomainResult, MemoryJournal, Network, Options, Policy, Purser, Severity, StopOutcome, async_trait,
    load_chain_denom_map,
    native::{GuardedHttp, ManifestFolder, SqliteJournal, SystemClock},
    protocol::{Http, KeySigner, Request, Response, TransportError, Trust},
    spec::AppSpec,
};
use purser_sandbox::{Fred, Sandbox};

const CHAIN_DATA: &str = r#"{"feeTokens": [{"denom": "umfx", "symbol": "MFX"}]}"#;

fn sandbox() -> Sandbox {
    Sandbox::in_memory(Arc::new(SystemClock), Default::default())
}

fn network(sandbox: &Sandbox) -> Network {
    Network::new(sandbox.chain_id(), sandbox.rpc_url())
}

fn wallet(sandbox: &Sandbox) -> Arc<KeySigner> {
    Arc::new(KeySigner::from_mnemonic(&sandbox.mnemonic(), "manifest").unwrap())
}

fn without_files(sandbox: &Sandbox, network: Network) -> Purser {
    Purser::new(network, Arc::new(sandbox.clone()), Arc::new(SystemClock), Arc::new(MemoryJournal::default()))
        .with_signer(wallet(sandbox))
}

/// An app that is priced in `umfx`.
fn app() -> AppSpec {
    AppSpec::single("nginx:1.27", 80, "vault-small").unwrap()
}

/// The plan's text under the names in a file, and any warning about that file.
async fn plan_with_names(path: &Path) -> (String, Option<String>) {
    let (sandbox, mut warning) = (sandbox(), None);
    let mut network = network(&sandbox);
    network.denoms = load_chain_denom_map(path, |message| warning = Some(message));
    let plan = without_files(&sandbox, network).plan(None, app(), &Policy::approve(), &Options::default()).await;
    (plan.unwrap().text, warning)
}

#[tokio::test]
async fn one_import_deploys_an_app_gives_it_a_domain_examines_it_and_closes_it() {
    let (sandbox, folder) = (sandbox(), tempfile::tempdir().unwrap());
    let journal = Arc::new(SqliteJournal::open(folder.path().join("journal.db")).unwrap());
    let purser = Purser::new(network(&sandbox), Arc::new(sandbox.clone()), Arc::new(SystemClock), journal)
        .with_signer(wallet(&sandbox));
    let (policy, options) = (Policy::approve(), Options::default());

    let lease = purser.deploy_app(app(), &policy, &options).await.unwrap().lease_uuid;
    let set = DomainArgs::Set { lease_uuid: lease, fqdn: "app.example.com".into(), service_name: None };
    assert!(matches!(purser.manage_domain(set, &policy, &options).await, Ok(DomainResult::Set(_))));
    let report = purser.troubleshoot_deployment(lease, &policy, &options).await.unwrap();
    assert_eq!(report.findings[0].severity, Severity::Note);
    // With the image check off, nothing says that the app holds no data.
    let policy = policy.accept_risk(purser::RiskKind::DataLoss);
    assert_eq!(purser.close_lease(lease, &policy, &options).await.unwrap().outcome, StopOutcome::Stopped);
    assert_eq!(purser.history().await.unwrap().len(), 3);
    assert!(!sandbox.ledger().unwrap().leases[0].is_open());
}

#[tokio::test]
async fn a_chain_data_file_names_the_tokens_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("chain.json");
    for text in [CHAIN_DATA.to_owned(), format!("\u{feff}{CHAIN_DATA}\r\n")] {
        fs::write(&path, text).unwrap();
        let (plan, warning) = plan_with_names(&path).await;
        assert!(plan.contains("0.036 MFX/hour") && warning.is_none(), "{plan}\n{warning:?}");
    }
}

#[tokio::test]
async fn a_chain_data_file_that_cannot_be_used_warns_and_leaves_amounts_raw() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cut.json"), &CHAIN_DATA[..20]).unwrap();
    fs::write(folder.path().join("huge.json"), " ".repeat(1 << 20) + CHAIN_DATA).unwrap();
    for (name, cause) in [("absent.json", "os error"), ("cut.json", "at 1:20"), ("huge.json", "over 1048576 bytes")] {
        let (plan, warning) = plan_with_names(&folder.path().join(name)).await;
        let warning = warning.unwrap();
        assert!(warning.contains(name) && warning.contains(cause), "{warning}");
        assert!(plan.contains("36000 umfx/hour"), "{plan}");
    }
}

#[tokio::test]
async fn files_are_written_only_where_asked_and_a_place_that_cannot_hold_them_is_named() {
    let (sandbox, folder) = (sandbox(), tempfile::tempdir().unwrap());
    let (policy, options) = (Policy::approve(), Options::default());
    let purser = without_files(&sandbox, network(&sandbox));
    assert_eq!(purser.deploy_app(app(), &policy, &options).await.unwrap().manifest_path, "");

    let purser = purser.with_manifest_store(Arc::new(ManifestFolder::new(folder.path())));
    let saved = purser.deploy_app(app(), &policy, &options).await.unwrap().manifest_path;
    assert!(Path::new(&saved).starts_with(folder.path()) && fs::read_to_string(&saved).unwrap().contains("nginx:1.27"));

    let error = SqliteJournal::open(Path::new(&saved).join("journal.db")).err().unwrap();
    assert!(error.to_string().contains(&saved), "{error}");
}

/// The sandbox's chain, with providers reached as they are on a real network.
struct GuardedProviders(Sandbox, GuardedHttp);

#[async_trait]
impl Http for GuardedProviders {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        if request.trust == Trust::Untrusted { self.1.send(request).await } else { self.0.send(request).await }
    }
}

#[tokio::test]
async fn the_guarded_client_keeps_a_providers_address_off_this_machine() {
    let (sandbox, listener) = (sandbox(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    sandbox.set_provider_url(Fred::Second, &format!("https://{}", listener.local_addr().unwrap())).unwrap();
    let http = Arc::new(GuardedProviders(sandbox.clone(), GuardedHttp::default()));
    let purser = Purser::new(network(&sandbox), http, Arc::new(SystemClock), Arc::new(MemoryJournal::default()))
        .with_signer(wallet(&sandbox));

    let error = purser.deploy_app(app(), &Policy::approve(), &Options::default()).await.unwrap_err();
    assert!(error.to_string().contains("cannot be used"), "{error}");
    assert_eq!(listener.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
    assert!(sandbox.ledger().unwrap().leases.is_empty());
}
