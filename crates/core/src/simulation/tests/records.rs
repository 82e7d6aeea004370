//! The stored format. Each `journal-v*.jsonl` is what that version wrote, and is never edited: a new format gets a new file.

use serde_json::{Value, json};

use crate::{
    Entry, ErrorKind, Journal, Outcome, Scope, Selection, TransactionOutcome,
    journal::unfinished_operations,
    model::quiet_session,
    simulation::{
        script::{App, Flow, Run, Setting},
        world::World,
    },
};

fn scope(world: &World) -> Scope {
    Scope::new(world.sandbox.chain_id(), world.sandbox.address())
}

async fn world_with(entries: impl IntoIterator<Item = Entry>) -> World {
    let world = World::new(Setting::default());
    for entry in entries {
        world.disk(0).write(&scope(&world), &entry).await.unwrap();
    }
    world
}

fn version_1() -> impl Iterator<Item = Entry> {
    entries(include_str!("journal-v1.jsonl"))
}

fn entries(sample: &str) -> impl Iterator<Item = Entry> {
    sample.lines().map(|line| {
        let entry: Value = serde_json::from_str(line).unwrap();
        Entry::new(entry["id"].as_str().unwrap(), entry["open"] == true, entry["document"].to_string())
    })
}

#[tokio::test(start_paused = true)]
async fn a_journal_of_version_1_gives_its_history() {
    use Outcome::{Abandoned, Cancelled, Done, Dropped};
    use TransactionOutcome::{Committed, Expired, Failed, Refused, Unknown, Withheld};
    let history = world_with(version_1()).await.history(0).await;
    let found: Vec<_> = (history.iter())
        .map(|entry| (&*entry.description, entry.outcome, entry.transactions.iter().map(|tx| tx.outcome).collect()))
        .collect();
    let expected = [
        ("deploy app1", Some(Done), vec![Expired, Committed]),
        ("buy 1 PWR of credit", Some(Outcome::Failed), vec![Failed]),
        ("set the domain app1.example.com", Some(Done), vec![Refused, Committed]),
        ("clear a domain", Some(Cancelled), vec![Withheld]),
        ("close a lease", Some(Dropped), vec![Expired]),
        ("buy 0.000005 PWR of credit", Some(Abandoned), vec![Unknown]),
        ("deploy app0 and buy 2 PWR of credit", None, vec![Unknown]),
    ];
    assert_eq!(found, expected);
}

#[tokio::test(start_paused = true)]
async fn a_journal_of_version_2_gives_its_history() {
    let history = world_with(entries(include_str!("journal-v2.jsonl"))).await.history(0).await;
    let found: Vec<_> = history.iter().map(|entry| (&*entry.description, entry.transactions.len())).collect();
    let expected = [
        ("deploy blog", 2),
        ("update blog", 0),
        ("update blog", 0),
        ("roll back blog", 0),
        ("replace blog", 3),
        ("close a lease", 1),
        ("restore blog", 2),
        ("restart blog", 0),
        ("buy 1 PWR of credit", 1),
    ];
    assert_eq!((&found[..], history[1].outcome), (&expected[..], Some(Outcome::Failed)));
}

#[tokio::test(start_paused = true)]
async fn a_journal_of_version_3_gives_its_history_and_what_its_open_decisions_rested_on() {
    let world = world_with(entries(include_str!("journal-v3.jsonl"))).await;
    let history = world.history(0).await;
    let found: Vec<_> = history.iter().map(|entry| (&*entry.description, entry.outcome.is_none())).collect();
    let expected = [
        ("deploy app0", false),
        ("deploy app1", false),
        ("replace app0", true),
        ("replace app0", true),
        ("update app1", true),
    ];
    assert_eq!(found, expected);

    let purser = world.unwatched_client(0);
    let session = quiet_session(&purser.client).await.unwrap();
    let [update, later, earlier] = &unfinished_operations(&session).await.unwrap()[..] else { panic!() };
    let (update, later, earlier) =
        (update.rollout().unwrap(), later.deployment().unwrap(), earlier.deployment().unwrap());
    assert!(update.unanswered_at.is_some() && update.command.needs_spare_failure);
    assert_eq!((earlier.is_called_off, later.is_called_off), (true, false));
    assert_eq!(later.volumes, [("app".to_owned(), "/data".to_owned())]);
    let premise = later.succession.as_ref().unwrap().premises[0];
    assert_eq!((premise.release, premise.is_loss_accepted), (Some(1), true));
}

#[tokio::test(start_paused = true)]
async fn an_open_deploy_of_version_1_is_resumed_with_the_bytes_that_it_signed() {
    let world = world_with(version_1()).await;
    let signed = world.history(0).await.pop().unwrap().transactions[0].transaction_hash;
    let ending = world.run(Run::from(Flow::Resume).after_seconds(600)).await;
    assert_eq!(ending.resumed()[0].outcome, Some(Outcome::Dropped));

    let world = world_with(version_1()).await;
    world.run(Flow::Resume).await;
    assert_eq!(world.ledger().transactions.iter().map(|tx| tx.hash).collect::<Vec<_>>(), [signed]);
}

#[tokio::test(start_paused = true)]
async fn a_record_of_a_newer_version_is_refused_before_anything_is_signed() {
    let newer = json!({"version": 99, "payment": {"unheard_of": true}}).to_string();
    let world = world_with([Entry::new("payment:1", true, newer)]).await;
    for flow in [Flow::Resume, Flow::Up(App::PLAIN), Flow::Fund(1)] {
        let ending = world.run(flow).await;
        let error = ending.error();
        assert_eq!(
            error.to_string(),
            "the journal failed: the journal's entry payment:1 was written by a newer purser"
        );
        assert_eq!((error.kind(), error.next_step()), (&ErrorKind::JournalFailed, Some("upgrade purser")));
    }
    assert!(world.evidence().signatures.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_damaged_record_is_named_but_not_quoted() {
    let damaged = json!({"version": 1, "operation": "PASSWORD=hunter2"}).to_string();
    let world = world_with([Entry::new("operation:1", true, damaged)]).await;
    assert_eq!(world.run(Flow::Resume).await.error().to_string(), "the journal's entry operation:1 is damaged");
}

#[tokio::test(start_paused = true)]
async fn a_damaged_record_that_is_closed_does_not_keep_a_lease_from_being_closed() {
    let world = World::new(Setting::default());
    world.run(Flow::Up(App::PLAIN)).await;
    world.disk(0).write(&scope(&world), &Entry::new("operation:1", false, "{")).await.unwrap();
    world.run(Flow::Close(App::PLAIN)).await;
    assert!(!world.ledger().leases[0].is_open());
}

#[tokio::test(start_paused = true)]
async fn a_manifest_leaves_the_journal_when_its_deploy_ends() {
    let world = World::new(Setting::default());
    let has_manifest = async || {
        let entries = world.disk(0).read(&scope(&world), Selection::All).await.unwrap();
        entries.iter().any(|entry| entry.document.contains("purser.app"))
    };
    world.run(super::crashing(Flow::Up(App::PLAIN), super::Step::Upload.before(0))).await;
    assert!(has_manifest().await);
    world.run(Flow::Resume).await;
    assert!(!has_manifest().await);
}
