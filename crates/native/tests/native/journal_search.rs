//! Searches, on a file that the first release made and goes on writing to.

use purser_core::{Journal, JournalSearch, Scope, Selection};
use purser_native::SqliteJournal;
use purser_protocol::{LeaseUuid, MetaHash};
use rusqlite::{Connection, params};
use serde_json::{Value, json};
use tempfile::TempDir;

const FIRST_FORMAT: &str = "
    PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
    PRAGMA application_id = 1886745203; PRAGMA user_version = 1;
    CREATE TABLE entries (
        position INTEGER PRIMARY KEY, chain_id TEXT NOT NULL, signer TEXT NOT NULL, id TEXT NOT NULL,
        open INTEGER NOT NULL, document TEXT NOT NULL, UNIQUE (chain_id, signer, id)
    ) STRICT;
    CREATE INDEX open_entries ON entries (chain_id, signer) WHERE open;
";

/// The records of each version, as the flows wrote them.
const SAMPLES: [&str; 3] = [
    include_str!("../../../core/src/simulation/tests/journal-v1.jsonl"),
    include_str!("../../../core/src/simulation/tests/journal-v2.jsonl"),
    include_str!("../../../core/src/simulation/tests/journal-v3.jsonl"),
];

struct Files {
    journal: SqliteJournal,
    first_release: Connection,
    _folder: TempDir,
}

impl Files {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.db");
        let first_release = Connection::open(&path).unwrap();
        first_release.execute_batch(FIRST_FORMAT).unwrap();
        Self { journal: SqliteJournal::open(&path).unwrap(), first_release, _folder: folder }
    }

    fn write(&self, chain_id: &str, id: &str, open: bool, document: impl ToString) {
        let sql = "INSERT INTO entries (chain_id, signer, id, open, document) VALUES (?, ?, ?, ?, ?)
                   ON CONFLICT (chain_id, signer, id) DO UPDATE SET open = excluded.open, document = excluded.document";
        let values = params![chain_id, scope().signer.to_string(), id, open, document.to_string()];
        self.first_release.execute(sql, values).unwrap();
    }

    /// The same record goes to another chain too, where no search may find it.
    fn operation(&self, id: &str, second: u8, on: u8, purpose: Value) {
        let started_at = format!("2027-01-15T08:00:{second:02}.5Z");
        let operation = json!({"id": id, "started_at": started_at, "lease": lease(on), "purpose": purpose});
        for chain_id in ["a", "b"] {
            self.write(chain_id, id, false, json!({"version": 3, "operation": operation}));
        }
    }

    async fn search(&self, search: JournalSearch) -> Vec<String> {
        self.journal.search(&scope(), search).await.unwrap().into_iter().map(|entry| entry.id).collect()
    }
}

fn scope() -> Scope {
    Scope::new("a", "manifest1r5v5srda7xfth3hn2s26txvrcrntldju6f9vrh".parse().unwrap())
}

fn lease(number: u8) -> LeaseUuid {
    format!("01a3185c-6770-7000-8dfa-{number:012}").parse().unwrap()
}

#[tokio::test]
async fn each_search_finds_what_it_asks_for_and_leaves_the_rest() {
    use JournalSearch::*;
    let files = Files::new();
    let hash = MetaHash::of(b"blog");
    let deploy = |id, second, on, deploy: Value| files.operation(id, second, on, json!({"deploy": deploy}));
    deploy("first", 1, 1, json!({"name": "blog", "meta_hash": hash}));
    deploy("second", 2, 2, json!({"name": "blog", "meta_hash": hash}));
    files.write("a", "payment", false, json!({"version": 1, "transaction": {"operation": "second"}}));
    assert_eq!(files.search(LastStarted(1)).await, ["second", "payment"]);

    // The indexes exist by now, and the first release knows nothing of them.
    files.operation("update", 3, 2, json!({"rollout": {"name": "blog"}}));
    files.operation("last update", 4, 2, json!({"rollout": {"name": "blog"}}));
    files.operation("restart", 5, 2, json!({"rollout": {"name": null}}));
    deploy("spare", 6, 3, json!({"name": "blog", "succession": {"leases": [lease(2)]}}));
    deploy("restore", 7, 4, json!({"name": null, "meta_hash": hash, "restores": lease(1)}));
    deploy("shop", 8, 5, json!({"name": "shop", "restores": lease(4)}));
    files.operation("close", 9, 2, json!("close"));
    let last_leases = |name: &str, count| LastLeasesOf(name.parse().unwrap(), count);
    for (search, expected) in [
        (TransactionsOf("second".into()), &["payment"][..]),
        (OperationsOn(vec![lease(2)]), &["second", "payment", "update", "last update", "restart", "close"]),
        (OutlinesOf(vec![lease(2), lease(1)]), &["first", "second", "payment", "last update", "close"]),
        (last_leases("blog", 1), &["second", "payment", "last update", "spare", "close"]),
        (last_leases("blog", 3), &["first", "second", "payment", "last update", "spare", "close"]),
        (last_leases("shop", 3), &["restore", "shop"]),
        (last_leases("wiki", 3), &[]),
        (LastDeploysOf(vec![hash, MetaHash::of(b"wiki")]), &["second", "payment"]),
        (StartedSince("2027-01-15T08:00:08Z".parse().unwrap()), &["shop", "close"]),
    ] {
        assert_eq!(files.search(search.clone()).await, expected, "{search:?}");
    }
}

#[tokio::test]
async fn what_is_open_damaged_or_newer_is_found_by_any_search() {
    let files = Files::new();
    let transaction = |version| json!({"version": version, "transaction": {"operation": "other"}});
    files.write("a", "closed", false, transaction(3));
    files.write("a", "open", true, transaction(3));
    files.write("a", "newer", false, transaction(99));
    files.write("a", "cut", false, &transaction(3).to_string()[..20]);
    files.write("a", "no record", false, json!({"version": 1, "transaction": {"oparation": "this"}}));
    files.write("a", "no time", false, json!({"version": 1, "operation": {"id": "a", "startad_at": "2026-01-01"}}));
    let found = files.search(JournalSearch::TransactionsOf("this".into())).await;
    assert_eq!(found, ["open", "newer", "cut", "no record", "no time"]);
}

#[tokio::test]
async fn the_records_of_every_version_are_kept_whole_and_found_by_their_fields() {
    for sample in SAMPLES {
        let files = Files::new();
        let entries: Vec<Value> = sample.lines().map(|line| line.parse().unwrap()).collect();
        entries.iter().for_each(|entry| files.write("a", entry["id"].as_str().unwrap(), false, &entry["document"]));
        let before = files.journal.read(&scope(), Selection::All).await.unwrap();
        assert_eq!(files.search(JournalSearch::OutlinesOf(Vec::new())).await, [""; 0]);
        assert_eq!(files.journal.search(&scope(), JournalSearch::LastStarted(1000)).await.unwrap(), before);

        let mut named = 0;
        for entry in &entries {
            let operation = &entry["document"]["operation"];
            let deploy = &operation["purpose"]["deploy"];
            let (Some(name), Some(lease)) = (deploy["name"].as_str(), operation["lease"].as_str()) else { continue };
            let id = entry["id"].as_str().unwrap().to_owned();
            let hash = deploy["meta_hash"].as_str().unwrap().parse().unwrap();
            assert!(files.search(JournalSearch::OutlinesOf(vec![lease.parse().unwrap()])).await.contains(&id));
            assert!(files.search(JournalSearch::LastLeasesOf(name.parse().unwrap(), 16)).await.contains(&id));
            assert!(!files.search(JournalSearch::LastDeploysOf(vec![hash])).await.is_empty());
            named += 1;
        }
        assert!(named > 0);
    }
}
