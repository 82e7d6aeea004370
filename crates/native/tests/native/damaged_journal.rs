//! Telling damage from other faults, and setting a damaged journal aside.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
};

use jiff::Timestamp;
use purser_core::{Entry, Journal, Scope, Selection, StorageFault};
use purser_native::SqliteJournal;
use rusqlite::Connection;
use tempfile::TempDir;

const PAGE: usize = 4096;

fn scope() -> Scope {
    Scope::new("a", "manifest1r5v5srda7xfth3hn2s26txvrcrntldju6f9vrh".parse().unwrap())
}

fn record(id: &str) -> Entry {
    let operation = r#"{"id":"1","started_at":"2027-01-01T00:00:00Z","lock":"a","purpose":"close"}"#;
    Entry::new(id, true, format!(r#"{{"version":1,"operation":{operation}}}"#))
}

/// A closed journal that has been used, and that fills several pages.
async fn used_journal() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal.db");
    let journal = SqliteJournal::open(&path).unwrap();
    drop(journal.try_lock(&scope(), "signer").await.unwrap());
    for number in 0..4 {
        journal.write(&scope(), &record(&number.to_string().repeat(1000))).await.unwrap();
    }
    (folder, path)
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn execute(path: &Path, sql: &str) {
    Connection::open(path).unwrap().execute_batch(sql).unwrap();
}

#[tokio::test]
async fn each_kind_of_damage_is_called_damage_and_is_set_aside_as_it_was() {
    let damages: [fn(&Path); 6] = [
        |path| edit(path, |bytes| bytes[..100].fill(b'x')),
        |path| edit(path, |bytes| bytes[PAGE..].fill(0xff)),
        |path| edit(path, |bytes| bytes.truncate(PAGE + 100)),
        |path| edit(path, Vec::clear),
        |path| execute(path, "DROP TABLE entries"),
        |path| execute(path, "UPDATE entries SET document = CAST(x'ff' AS TEXT)"),
    ];
    for (number, damage) in damages.into_iter().enumerate() {
        let (_folder, path) = used_journal().await;
        damage(&path);
        let (damaged, start) = (fs::read(&path).unwrap(), Timestamp::now());
        let error = match SqliteJournal::open(&path) {
            Ok(journal) => journal.read(&scope(), Selection::All).await.unwrap_err(),
            Err(error) => error,
        };
        assert!(
            error.fault() == StorageFault::Damaged && error.to_string().contains("is damaged"),
            "{number}: {error}"
        );

        let set_aside = SqliteJournal::set_aside_if_damaged(&path).unwrap().unwrap();
        assert_eq!(fs::read(set_aside.folder.join("journal.db")).unwrap(), damaged, "{number}");
        let journal = SqliteJournal::open(&path).unwrap();
        assert_eq!(journal.read(&scope(), Selection::All).await.unwrap(), []);
        assert!(journal.last_loss().await.unwrap().unwrap().as_millisecond() >= start.as_millisecond());
    }
}

#[tokio::test]
async fn the_side_files_go_with_it_even_after_a_move_that_was_cut_short() {
    for has_database in [true, false] {
        let (folder, path) = used_journal().await;
        if has_database {
            edit(&path, |bytes| bytes.fill(b'x'));
        } else {
            fs::remove_file(&path).unwrap();
        }
        fs::write(folder.path().join("journal.db-wal"), "the log").unwrap();
        fs::write(folder.path().join("journal.db-shm"), "its index").unwrap();
        assert_eq!(SqliteJournal::open(&path).unwrap_err().fault(), StorageFault::Damaged);

        let kept = SqliteJournal::set_aside_if_damaged(&path).unwrap().unwrap().folder;
        assert_eq!(fs::read_to_string(kept.join("journal.db-wal")).unwrap(), "the log");
        assert!(kept.join("journal.db-shm").exists() && !folder.path().join("journal.db-shm").exists());
    }
}

#[tokio::test]
async fn a_sound_newer_or_foreign_journal_stays_in_its_place() {
    let newer_record = r#"UPDATE entries SET document = iif(position = 4, '{"version": 999}', 'damaged')"#;
    for (sql, fault) in [
        ("INSERT INTO entries VALUES (9, 'a#watch', 'me', 'watch', 0, 'a damaged note')", None),
        ("PRAGMA user_version = 2; DROP TABLE entries", Some(StorageFault::Newer)),
        (newer_record, Some(StorageFault::Newer)),
        ("PRAGMA application_id = 7", Some(StorageFault::Foreign)),
    ] {
        let (folder, path) = used_journal().await;
        execute(&path, sql);
        let before = fs::read(&path).unwrap();
        let outcome = SqliteJournal::set_aside_if_damaged(&path);
        assert_eq!(outcome.err().map(|error| error.fault()), fault, "{sql}");
        assert!(fs::read(&path).unwrap() == before && !folder.path().join("journal.db.damaged").exists(), "{sql}");
    }
}

#[tokio::test]
async fn a_handle_that_was_open_goes_on_in_the_new_journal_and_keeps_its_locks() {
    let (_folder, path) = used_journal().await;
    let earlier = SqliteJournal::open(&path).unwrap();
    let idle = SqliteJournal::open(&path).unwrap();
    let _held = earlier.try_lock(&scope(), "signer").await.unwrap().unwrap();
    earlier.write(&scope(), &Entry::new("only in the log", true, "damaged")).await.unwrap();
    assert!(SqliteJournal::set_aside_if_file_is_damaged(&path).unwrap().is_none());
    let kept = SqliteJournal::set_aside_if_damaged(&path).unwrap().unwrap().folder;

    earlier.write(&scope(), &record("after")).await.unwrap();
    drop(idle);
    let later = SqliteJournal::open(&path).unwrap();
    assert_eq!(later.read(&scope(), Selection::All).await.unwrap(), [record("after")]);
    assert!(later.try_lock(&scope(), "signer").await.unwrap().is_none());
    assert!(earlier.last_loss().await.unwrap().is_some());
    let old = SqliteJournal::open(kept.join("journal.db")).unwrap();
    assert_eq!(old.read(&scope(), Selection::All).await.unwrap().last().unwrap().id, "only in the log");
}

#[tokio::test]
async fn of_several_that_find_the_damage_one_sets_it_aside_and_a_second_loss_is_a_later_one() {
    let (_folder, path) = used_journal().await;
    let mut losses = Vec::new();
    for _ in 0..2 {
        edit(&path, |bytes| bytes.fill(b'x'));
        let moves = thread::scope(|threads| {
            let all = [(); 4].map(|()| threads.spawn(|| SqliteJournal::set_aside_if_damaged(&path).unwrap()));
            all.into_iter().filter_map(|thread| thread.join().unwrap()).count()
        });
        assert_eq!(moves, 1);
        losses.push(SqliteJournal::open(&path).unwrap().last_loss().await.unwrap().unwrap());
    }
    assert!(losses[0] < losses[1]);
}
