//! Real containers, as a probe that shares no code with purser finds them.

use std::{env, path::PathBuf, thread};

use super::engine::Engine;
use crate::user::Ran;

/// Each group's verdict. The groups mostly wait, so each has a sandbox of its own and they wait together.
fn probe(engine: &Engine, flags: &str, cases: &str, recorded: &str, groups: [&str; 3]) -> [String; 3] {
    let folder = env::var_os("PURSER_CONFORMANCE_DIR").expect("set PURSER_CONFORMANCE_DIR to the conformance folder");
    let folder = PathBuf::from(folder).canonicalize().unwrap();
    let ask = |group: &str| {
        let tenant = engine.user();
        let (_server, variables) = tenant.serve(&format!("--block-time 1s {flags}"));
        assert_eq!(variables["PURSER_SANDBOX_CONTAINERS"], "on");
        let mut probe = engine.inside("python3", &folder.join("tools/wire-probe"));
        probe.args(["-B", "probe.py", group, "--cases", cases, "--recorded"]).arg(folder.join(recorded));
        probe.env("PATH", env::var_os("PATH").unwrap_or_default());
        Ran::from(probe.envs(variables).spawn().unwrap()).exits(0).stdout
    };
    thread::scope(|scope| groups.map(|group| scope.spawn(move || ask(group))).map(|asking| asking.join().unwrap()))
}

fn it_answers_the_wire_probes_container_cases_as_fred_did(engine: &Engine) {
    let verdicts = probe(engine, "", "container_cases.py", "cases/recorded", ["failures", "volumes", "names"]);
    assert_eq!(verdicts, ["6 of 6 cases match\n", "2 of 2 cases match\n", "1 of 1 cases match\n"]);
}

fn it_answers_the_wire_probes_retention_cases_as_fred_did(engine: &Engine) {
    let groups = ["retention", "unretained", "restored_crashes"];
    let verdicts = probe(engine, "--retention --sweep 10s", "retention_cases.py", "cases/recorded/more", groups);
    assert_eq!(verdicts, ["28 of 28 cases match\n", "5 of 5 cases match\n", "4 of 4 cases match\n"]);
}

on_each_engine!(docker:
    it_answers_the_wire_probes_container_cases_as_fred_did,
    it_answers_the_wire_probes_retention_cases_as_fred_did,
);
// The retention cases take minutes, and other tests retain and restore data on Podman.
on_each_engine!(podman: it_answers_the_wire_probes_container_cases_as_fred_did);
