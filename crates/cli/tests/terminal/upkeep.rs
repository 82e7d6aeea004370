//! Logs, limits and the watch.

use std::{
    fs,
    io::{BufRead, BufReader},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;

use crate::user::{Ran, User};

const CONFIG: &str = "data/config.toml";

fn with_an_app() -> User {
    let user = User::new();
    user.run("up hello.json --yes").exits(0);
    user
}

/// The first line that a command prints as JSON, after which it must end quietly on SIGTERM.
fn first_line(user: &User, command: &str) -> Value {
    let mut child = user.start(command);
    let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM).unwrap();
    Ran::from(child).exits(0);
    serde_json::from_str(&line).unwrap()
}

#[test]
fn logs_are_printed_and_followed_until_a_signal() {
    let user = with_an_app();
    user.run("logs hello --service db").exits(2).says("choose from app");
    let text = first_line(&user, "logs hello -f -n 1 --json")["text"].take();
    assert_eq!(user.json("logs hello -n 1")["logs"]["app/0"], text);
}

#[test]
fn ls_says_which_apps_are_billed_and_not_running() {
    let user = with_an_app();
    user.sandbox().drop_workload(user.ledger().leases[0].uuid).unwrap();
    user.run("ls").exits(0).prints("billed, not running").hides("https://");
    assert_eq!(user.json("ls")[0]["leaseState"], "LEASE_STATE_ACTIVE");
}

#[test]
fn limits_bind_every_command_but_down() {
    let user = with_an_app();
    user.write(CONFIG, "\u{feff}[limits]\r\napp_cost_per_day = '0.01 PWR'\r\ncredit_per_day = ['3PWR', '1 MFX']\r\n");
    user.run("plan hello.json --name other").exits(1).says("`app_cost_per_day` is 0.01 PWR");
    user.run("credit fund 2PWR --yes").exits(0);
    assert_eq!(user.run("credit fund 2PWR --yes --json").exits(1).json()["error"]["code"], "LIMIT_EXCEEDED");
    user.write(CONFIG, "[limits]\nfees_per_day = []");
    user.run("credit fund 1PWR --yes").exits(1).says("`fees_per_day` is nothing");
    user.run("down hello --yes --accept-risk data-loss").exits(0);
}

#[test]
fn a_slip_in_the_limits_or_the_watch_is_an_error() {
    let user = User::new();
    for (config, complaint) in [
        ("[limit]\ncredit_per_day = '1PWR'", "did you mean `limits`"),
        ("[budget]\ncredit_per_day = '1PWR'", "outside `[limits]`"),
        ("credit_per_day = '1PWR'", "outside `[limits]`"),
        ("[limits]\ncredit_per_dya = '1PWR'", "is not a limit"),
        ("[limits]\ncredit_per_day = 1", "not an amount in quotes"),
        ("[limits]\ncredit_per_day = '1 PWRR'", "not known on this network"),
        ("[limits]\ncredit_per_day = '1,5 PWR'", "no commas"),
        ("[limits]\ncredit_per_day = ['1PWR', '2PWR']", "PWR twice"),
        ("limits = 'none'", "config.toml:1"),
        ("[watch]\nevery = '5'", "config.toml:2: give a number and a unit"),
        ("[watch.topup]\nbelow = '1d'", "unknown field `topup`"),
        ("[watch]\ncommand = 'curl https://hook.test/s3cret'", "a list of a program"),
        ("[watch.top_up]\nbelow = '1d'\nto = '1w'", "set the limit `credit_per_day`"),
    ] {
        user.write(CONFIG, config);
        user.run("watch --once").exits(2).says(complaint).hides("s3cret");
    }
}

#[test]
fn one_pass_tells_a_command_once_and_fails_while_a_person_is_needed() {
    let mut user = with_an_app();
    user.set("MANIFEST_KEY_PASSWORD", "hunter22");
    assert_eq!(user.run("watch --once").exits(0).stdout, "");
    user.sandbox().drop_workload(user.ledger().leases[0].uuid).unwrap();
    user.write(CONFIG, "[watch]\ncommand = ['./absent']");
    user.run("watch --once").exits(1).prints("alert: The app `hello` is billed, not running").says("could not be run");

    user.write(CONFIG, r#"watch.command = ['/bin/sh', '-c', 'cat >>told; env >env; echo "$0"', '$HOME; x']"#);
    let ran = user.run("watch --once --json").exits(1).says("$HOME; x");
    assert_eq!(ran.json()["error"]["details"]["report"]["news"][0]["kind"], "not_running");
    assert_eq!(user.run("watch --once").exits(1).says("Still so: The app `hello`").stdout, "");
    let told: Value = serde_json::from_slice(&fs::read(user.path("told")).unwrap()).unwrap();
    assert_eq!(told["news"][0]["name"], "hello");
    assert!(!fs::read_to_string(user.path("env")).unwrap().contains("hunter22"));
}

#[test]
fn a_watch_buys_by_its_policy_and_runs_until_a_signal() {
    let user = User::new();
    user.run("up hello.json --yes").exits(0);
    user.write(CONFIG, "limits.credit_per_day = '5 PWR'\nwatch.top_up = { below = '364d', to = '365d' }");
    let sandbox = user.sandbox();
    sandbox
        .set_price(
            sandbox.sku(purser_sandbox::Fred::First, "docker-nano").unwrap(),
            purser_protocol::Coin::new(360_000, purser_sandbox::PWR),
        )
        .unwrap();
    user.run("up hello.json --name dear --yes").exits(0);
    let event = first_line(&user, "watch --json");
    assert!(event["message"].as_str().unwrap().starts_with("Bought 5 PWR"), "{event}");
}
