//! Fee allowances, as a client that shares no code with purser finds them.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use crate::{common::purser, served::Served};

/// Runs Python beside the wire probe's modules, and gives its output.
fn python(arguments: &[&str], variables: &BTreeMap<String, String>) -> String {
    let folder = env::var_os("PURSER_CONFORMANCE_DIR").expect("set PURSER_CONFORMANCE_DIR to the conformance folder");
    let mut command = Command::new("python3");
    command.arg("-B").args(arguments).current_dir(PathBuf::from(folder).join("tools/wire-probe"));
    command.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default()).env("PYTHONPATH", ".").envs(variables);
    let output = command.output().expect("cannot run python3");
    assert!(output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The lines that name a case which differs, and the total.
fn probe(groups: &[&str]) -> Vec<String> {
    let home = tempfile::tempdir().unwrap();
    let served = Served::start(home.path(), &["--block-time", "100ms"]);
    // A refused authz message has no events, and reading them must not keep the later cases from being asked.
    let program = "import collections, probe, wire; read = wire.attributes; \
        wire.attributes = lambda result, kind: read(result, kind) if 'events' in result else collections.defaultdict(str); \
        probe.main()";
    let arguments = ["-c", program, "--cases", "fee_grant_cases.py", "--recorded", "../../cases/recorded/more"];
    let output = python(&[&arguments[..], groups].concat(), &served.env);
    eprintln!("{output}");
    output.lines().filter(|line| !line.starts_with(' ')).map(str::to_owned).collect()
}

#[test]
#[ignore = "end-to-end: needs python3 and PURSER_CONFORMANCE_DIR"]
fn allowances_and_transfers_work_as_on_the_real_chain_and_only_authz_is_missing() {
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(probe(&["allowances", "transfers"]), ["41 of 41 cases match"]));
        let differences = [
            "sponsorship: the tenant lets the sponsor close its leases",
            "sponsorship: the sponsor closes it by that grant",
            "14 of 16 cases match",
        ];
        assert_eq!(probe(&["sponsorship"]), differences);
    });
}

#[test]
#[ignore = "end-to-end: needs python3 and PURSER_CONFORMANCE_DIR"]
fn a_key_cannot_cost_its_wallet_more_than_its_allowance_and_credit_even_by_hand() {
    let home = tempfile::tempdir().unwrap();
    let served = Served::start(home.path(), &[]);
    let run = |variables: &BTreeMap<String, String>, line: &str| {
        let home = tempfile::tempdir().unwrap();
        let output =
            purser(home.path()).envs(variables).env("HOME", home.path()).args(line.split(' ')).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    let owner = &served.env;
    run(owner, "up --image nginx:1.27 --port 80 --name production --yes");
    run(owner, "account new ci --credit 1PWR --fees 3PWR --yes");
    let mut runner = owner.clone();
    runner.retain(|name, _| name != "COSMOS_MNEMONIC" && name != "MANIFEST_KEY_FILE");
    runner.insert("PURSER_ACCOUNT_KEY".to_owned(), run(owner, "account key ci"));

    let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../e2e/accounts/by_hand.py");
    assert_eq!(
        python(&[program.to_str().unwrap()], &runner),
        "the wallet paid 3000000, and the key left 1 lease open\n"
    );
    run(owner, "account close ci --yes --accept-risk data-loss");
    let apps: serde_json::Value = run(owner, "ls --accounts --json").parse().unwrap();
    assert_eq!((apps.as_array().unwrap().len(), apps[0]["name"].as_str()), (1, Some("production")));
}
