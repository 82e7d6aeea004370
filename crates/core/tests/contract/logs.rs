//! Reading and following logs.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use purser_core::{ErrorKind, LogEvent, LogQuery, Options};
use purser_protocol::{Clock, LeaseUuid, chain::LeaseState};
use purser_sandbox::Fault;

use crate::support::*;

const LOGS: &str = "provider/logs";

/// An app whose one container's log is the text, cut to each request's `tail`.
async fn logging(world: &World) -> (LeaseUuid, Arc<Mutex<String>>) {
    let lease = world.running(flat(json!({"env": {"DB_PASSWORD": "hunter22"}}))).await;
    let log = Arc::new(Mutex::new(String::new()));
    let (text, wire) = (log.clone(), Arc::downgrade(&world.wire));
    world.wire.edit_json(LOGS, move |reply| {
        let request = wire.upgrade().unwrap().sent().into_iter().rfind(|sent| sent.name == LOGS).unwrap().request;
        let tail: usize = request.url.query().unwrap().strip_prefix("tail=").unwrap().parse().unwrap();
        let text = text.lock().unwrap();
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        reply["logs"] = json!({"app/0": lines[lines.len().saturating_sub(tail)..].concat()});
    });
    (lease, log)
}

/// The lines and notices of following a log while `step` changes it, `steps` times and 5 s apart.
async fn follow(first: &str, steps: usize, mut step: impl FnMut(usize, &mut String, &World)) -> [Vec<String>; 2] {
    let world = World::new();
    let (lease, log) = logging(&world).await;
    first.clone_into(&mut log.lock().unwrap());
    let (mut lines, mut notices) = (Vec::new(), Vec::new());
    let sink = |event| {
        match event {
            LogEvent::Line { text, .. } => lines.push(text),
            LogEvent::Notice { message, .. } => notices.push(message),
            _ => {}
        }
        ControlFlow::Continue(())
    };
    let writer = async {
        for index in 0..steps {
            world.clock.sleep(seconds(5)).await;
            step(index, &mut log.lock().unwrap(), &world);
        }
        world.clock.sleep(seconds(10)).await;
        world.sandbox.close(lease, "done").unwrap();
    };
    let (purser, query) = (world.purser(), LogQuery::default().tail(2));
    let (ended, ()) = tokio::join!(purser.follow_logs(lease, &query, sink, &world.options), writer);
    assert_eq!(ended.unwrap(), Some(LeaseState::Closed));
    let asked: Vec<_> = world.wire.sent().into_iter().filter(|sent| sent.name.starts_with("provider/")).collect();
    assert!(asked.windows(6).all(|six| six[5].at - six[0].at >= seconds(1)), "over five requests in a second");
    [lines, notices]
}

fn numbered(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("line {number}\n")).collect()
}

#[tokio::test(start_paused = true)]
async fn logs_are_cut_to_the_tail_and_show_no_secret_or_control_code() {
    let world = World::new();
    let (lease, log) = logging(&world).await;
    let long = "x".repeat(5000);
    *log.lock().unwrap() = format!("old\n\u{1b}[2Jthe password is hunter22\r\n{long}\n");
    let logs = world.purser().logs(lease, &LogQuery::default().tail(2)).await.unwrap();
    assert_eq!(logs.logs["app/0"], format!("[2Jthe password is [REDACTED]\n{long}"));
    world.wire.refuse("provider/releases", 500);
    assert!(world.purser().logs(lease, &LogQuery::default()).await.is_err(), "secrets could not be known");
}

#[tokio::test(start_paused = true)]
async fn a_service_is_chosen_by_name_and_a_wrong_query_is_refused() {
    let world = World::new();
    let (lease, purser) = (world.running(stack(json!({}))).await, world.purser());
    world.wire.edit_json(LOGS, |reply| reply["logs"]["failed/db/0"] = json!("no\n"));
    let logs = purser.logs(lease, &LogQuery::default().service("db")).await.unwrap().logs;
    assert_eq!(logs.keys().collect::<Vec<_>>(), ["db/0", "failed/db/0"]);
    let error = purser.logs(lease, &LogQuery::default().service("bd")).await.unwrap_err();
    assert_eq!(error.next_step(), Some("choose from web, db"));
    assert_says(purser.logs(lease, &LogQuery::default().tail(10_001)).await.unwrap_err(), &["at most 10000"]);
}

#[tokio::test(start_paused = true)]
async fn following_gives_each_line_once_through_bursts_and_repeats() {
    for seed in 0..4 {
        let (mut chance, mut expected) = (fastrand::Rng::with_seed(seed), String::from("b\nc\n"));
        let [lines, notices] = follow("a\nb\nc\n", 12, |_, log, _| {
            let (count, kinds) = ([0, 1, 7, 199, 200, 700][chance.usize(..6)], [1, 2, 1000][chance.usize(..3)]);
            let new: String = (0..count).map(|_| format!("line {}\n", chance.usize(..kinds))).collect();
            log.push_str(&new);
            expected.push_str(&new);
        })
        .await;
        assert!(
            lines.iter().eq(expected.lines()),
            "seed {seed}: {} lines of {}",
            lines.len(),
            expected.lines().count()
        );
        assert_eq!(notices, [""; 0], "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn following_a_long_log_outlasts_an_outage_and_loses_nothing() {
    let [lines, notices] = follow(&numbered(0..12_000), 8, |index, log, world| {
        log.push_str(&numbered(12_000 + index * 100..12_100 + index * 100));
        match index {
            1 => world.sandbox.inject(Fault::ProviderDown),
            6 => world.sandbox.clear_faults(),
            _ => {}
        }
    })
    .await;
    assert!(lines.iter().eq(numbered(11_998..12_800).lines()));
    assert_eq!(notices.len(), 2);
    assert_says(notices.join("\n"), &["still trying", "answers again"]);
}

#[tokio::test(start_paused = true)]
async fn lines_that_may_be_lost_are_announced() {
    let [lines, notices] = follow("a\n", 1, |_, log, _| log.push_str(&numbered(0..10_500))).await;
    assert_eq!((lines.len(), notices.len()), (10_001, 1));
    assert_says(&notices[0], &["lines of app/0 are missing"]);

    let [lines, notices] = follow("a\nb\n", 1, |_, log, _| *log = "a\nhunter22\n".to_owned()).await;
    assert_eq!(lines, ["a", "b", "a", "[REDACTED]"]);
    assert_says(&notices[0], &["app/0 has a new log"]);

    let [_, notices] = follow(&"tick\n".repeat(10_001), 1, |_, log, _| log.push_str("tick\n")).await;
    assert_eq!(notices.len(), 1);
    assert_says(&notices[0], &["repeats itself"]);
}

#[tokio::test(start_paused = true)]
async fn a_line_that_comes_in_pieces_is_not_repeated() {
    let pieces = ["", "ing", "\n", "\ndone\n"];
    let [lines, notices] = follow("wait", pieces.len(), |index, log, _| log.push_str(pieces[index])).await;
    assert_eq!((lines, notices.len()), (["wait", "ing", "", "done"].map(String::from).into(), 0));
}

#[tokio::test(start_paused = true)]
async fn following_ends_when_the_sink_breaks_or_the_time_is_up() {
    let world = World::new();
    let (lease, purser, query) = (world.running(web()).await, world.purser(), LogQuery::default());
    assert_eq!(purser.follow_logs(lease, &query, |_| ControlFlow::Break(()), &world.options).await.unwrap(), None);
    let options = Options::default().timeout(seconds(30));
    let error = purser.follow_logs(lease, &query, |_| ControlFlow::Continue(()), &options).await.unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Interrupted(_)));
}
