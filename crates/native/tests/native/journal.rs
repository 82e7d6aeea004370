use std::{
    env, fs,
    io::{self, BufRead, BufReader, Write},
    process::{self, Command, Stdio},
};

use purser_core::{Entry, Journal, Scope, Selection};
use purser_native::SqliteJournal;

use crate::assert_private;

fn scope(chain_id: &str) -> Scope {
    Scope::new(chain_id, "manifest1r5v5srda7xfth3hn2s26txvrcrntldju6f9vrh".parse().unwrap())
}

#[tokio::test]
async fn entries_keep_their_first_place_their_scope_and_their_privacy() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data/journal.db");
    let journal = SqliteJournal::open(&path).unwrap();
    let other_signer = Scope::new("a", "manifest1avgyh77ycn997ja45q5q8ss8y9mr424jpcqypf".parse().unwrap());
    let (first, second) = (Entry::new("z", false, "done"), Entry::new("y", true, "'; --\0é"));
    for entry in [&Entry::new("z", true, "hunter2".repeat(2000)), &second, &first] {
        journal.write(&scope("a"), entry).await.unwrap();
    }
    journal.write(&scope("b"), &second).await.unwrap();
    assert_private(&folder.path().join("data"));
    drop(journal);
    assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("hunter2"));

    #[cfg(unix)]
    fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o644)).unwrap();
    let journal = SqliteJournal::open(&path).unwrap();
    assert_private(&folder.path().join("data"));
    assert_eq!(journal.read(&scope("a"), Selection::All).await.unwrap(), [first, second.clone()]);
    assert_eq!(journal.read(&scope("a"), Selection::Open).await.unwrap(), [second]);
    assert_eq!(journal.read(&other_signer, Selection::All).await.unwrap(), []);
    assert_eq!(journal.forget_chain("a").await.unwrap(), 2);
    assert_eq!(journal.read(&scope("a"), Selection::All).await.unwrap(), []);
    assert_eq!(journal.read(&scope("b"), Selection::All).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_lock_holds_within_a_process_until_it_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let journal = SqliteJournal::open(folder.path().join("journal.db")).unwrap();
    let twin = SqliteJournal::open(folder.path().join("./journal.db")).unwrap();
    let held = journal.try_lock(&scope("a"), "../app").await.unwrap().unwrap();
    for journal in [&journal, &twin, &journal] {
        assert!(journal.try_lock(&scope("a"), "../app").await.unwrap().is_none());
    }
    assert!(journal.try_lock(&scope("b"), "../app").await.unwrap().is_some());
    assert!(journal.try_lock(&scope("a"), "other").await.unwrap().is_some());
    drop(held);
    assert!(twin.try_lock(&scope("a"), "../app").await.unwrap().is_some());
}

#[test]
fn what_is_not_a_journal_of_this_version_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let [newer, foreign, text] = ["newer", "foreign", "text"].map(|name| folder.path().join(name));
    drop(SqliteJournal::open(&newer).unwrap());
    rusqlite::Connection::open(&newer).unwrap().execute_batch("PRAGMA user_version = 2").unwrap();
    rusqlite::Connection::open(&foreign).unwrap().execute_batch("CREATE TABLE t (c)").unwrap();
    fs::write(&text, "notes ".repeat(100)).unwrap();
    for (path, reason) in [(newer, "upgrade purser"), (foreign, "another program's"), (text, "not a database")] {
        let before = fs::read(&path).unwrap();
        let message = SqliteJournal::open(&path).unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
        assert_eq!(fs::read(&path).unwrap(), before);
    }
}

/// Runs itself eight times over, as the children.
#[tokio::test]
async fn eight_processes_share_a_new_journal_and_their_locks_die_with_them() {
    const PATH: &str = "PURSER_TEST_JOURNAL";
    if let Some(path) = env::var_os(PATH) {
        let mut line = String::new();
        io::stdin().read_line(&mut line).unwrap();
        let journal = SqliteJournal::open(path).unwrap();
        let lock = journal.try_lock(&scope("a"), "app").await.unwrap();
        journal.write(&scope("a"), &Entry::new(process::id().to_string(), lock.is_some(), "{}")).await.unwrap();
        writeln!(io::stdout(), "written").unwrap();
        io::stdin().read_line(&mut line).unwrap();
        return;
    }

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data/journal.db");
    let mut command = Command::new(env::current_exe().unwrap());
    command.arg("journal::eight_processes").env(PATH, &path).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut children: Vec<_> = (0..8).map(|_| command.spawn().unwrap()).collect();
    children.iter_mut().for_each(|child| writeln!(child.stdin.as_mut().unwrap()).unwrap());
    for child in &mut children {
        let mut output = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        assert!(output.any(|line| line.ends_with("written")), "a child failed");
    }
    let was_held = SqliteJournal::open(&path).unwrap().try_lock(&scope("a"), "app").await.unwrap().is_none();
    for child in &mut children {
        child.kill().unwrap();
        child.wait().unwrap();
    }

    let journal = SqliteJournal::open(&path).unwrap();
    assert!(was_held && journal.try_lock(&scope("a"), "app").await.unwrap().is_some());
    assert_eq!(journal.read(&scope("a"), Selection::All).await.unwrap().len(), 8);
    assert_eq!(journal.read(&scope("a"), Selection::Open).await.unwrap().len(), 1, "one child had the lock");
    assert_private(&folder.path().join("data"));
}
