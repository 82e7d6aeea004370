//! Which snapshots the launcher removes. Its script runs under BusyBox, with functions in the place of restic.

use std::{fs, process::Command};

use super::engine::repository;

/// The series is `aa`, and one snapshot is kept. Each of `snapshots` is a time, a kind and a tag, and its data's id is
/// that time.
fn run_with(snapshots: &[(u32, &str, &str)], steps: &str) -> String {
    let work = tempfile::tempdir().unwrap();
    let lines = |(at, kind, tag): &(u32, &str, &str)| {
        format!("{at} {at} data aa - - -\n{at} s{at} seal aa {at} {kind} {tag}\n")
    };
    fs::write(work.path().join("list"), snapshots.iter().map(lines).collect::<String>()).unwrap();
    let script = format!(
        r#". "$0"; work=$1 series=aa keep=1 every=60
        list() {{ true; }}; with_volumes() {{ true; }}; restic_with_lock() {{ echo "restic $1"; status=0; }}
        {steps}"#
    );
    let mut shell = Command::new("/bin/busybox");
    shell.args(["sh", "-c", &script]).arg(repository().join("crates/core/src/model/launcher/backup.sh"));
    String::from_utf8(shell.arg(work.path()).output().unwrap().stdout).unwrap()
}

#[test]
#[ignore = "end-to-end: needs e2e/containers/install.sh"]
fn the_snapshot_from_before_a_move_outlasts_that_of_a_failed_start() {
    let snapshots =
        [(1, "cold", "move-x"), (2, "live", "-"), (3, "cold", "move-y"), (4, "cold", "start-3-y"), (5, "live", "-")];
    assert_eq!(run_with(&snapshots, "list_unwanted 5; echo \"$unwanted\" | sort | xargs"), "1 2 s1 s2\n");
}

#[test]
#[ignore = "end-to-end: needs e2e/containers/install.sh"]
fn a_failure_to_prune_is_called_off_once_although_nothing_is_left_to_remove() {
    let said = run_with(&[(1, "live", "-")], "data=1 mark=m has_prune_failed=yes; prune; prune");
    assert_eq!(said, "purser: old snapshots are removed [m]\n");
}
