//! Real containers, as a probe that shares no code with purser finds them.

use std::{
    env,
    path::PathBuf,
    process::{Command, Stdio},
    thread,
};

use super::podman::Podman;
use crate::user::Ran;

/// Each group's verdict. The groups mostly wait, so each has a sandbox of its own and they wait together.
fn probe(flags: &str, cases: &str, recorded: &str, groups: [&str; 3]) -> [String; 3] {
    let folder = env::var_os("PURSER_CONFORMANCE_DIR").expect("set PURSER_CONFORMANCE_DIR to the conformance folder");
    let folder = PathBuf::from(folder).canonicalize().unwrap();
    let podman = Podman::start();
    let ask = |group: &str| {
        let tenant = podman.user();
        let (_server, variables) = tenant.serve(&format!("--block-time 1s {flags}"));
        assert_eq!(variables["PURSER_SANDBOX_CONTAINERS"], "on");
        let mut probe = Command::new("python3");
        probe.args(["-B", "probe.py", group, "--cases", cases, "--recorded"]).arg(folder.join(recorded));
        probe.current_dir(folder.join("tools/wire-probe")).env_clear();
        probe.env("PATH", env::var_os("PATH").unwrap_or_default()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ran::from(probe.envs(variables).spawn().unwrap()).exits(0).stdout
    };
    thread::scope(|scope| groups.map(|group| scope.spawn(move || ask(group))).map(|asking| asking.join().unwrap()))
}

#[test]
#[ignore = "end-to-end: needs root, python3, e2e/containers/install.sh and PURSER_CONFORMANCE_DIR"]
fn it_answers_the_wire_probes_container_cases_as_fred_did() {
    let verdicts = probe("", "container_cases.py", "cases/recorded", ["failures", "volumes", "names"]);
    assert_eq!(verdicts, ["6 of 6 cases match\n", "2 of 2 cases match\n", "1 of 1 cases match\n"]);
}

#[test]
#[ignore = "end-to-end: needs root, python3, e2e/containers/install.sh and PURSER_CONFORMANCE_DIR"]
fn it_answers_the_wire_probes_retention_cases_as_fred_did() {
    let groups = ["retention", "unretained", "restored_crashes"];
    let verdicts = probe("--retention --sweep 10s", "retention_cases.py", "cases/recorded/more", groups);
    assert_eq!(verdicts, ["28 of 28 cases match\n", "5 of 5 cases match\n", "4 of 4 cases match\n"]);
}
