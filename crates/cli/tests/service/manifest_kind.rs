//! The `manifest` kind, on the sandbox.

use std::{fs, os::unix::fs::symlink};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::{
    client::{ending, only, text, types},
    common::{Helper, serve_sandbox},
    server::{Server, Site, stand_in},
};

fn with_blog() -> Server {
    let server = Site::new("").serve();
    server.site.with_blog();
    server
}

/// A service whose sandbox is served apart, with `arguments` that make it misbehave.
fn on_served_sandbox(arguments: &[&str]) -> (Server, Helper) {
    let mut site = Site::new("");
    let (sandbox, variables) = serve_sandbox(&mut site.purser(), arguments);
    site.variables.extend(variables);
    site.with_blog();
    (site.serve(), sandbox)
}

#[test]
#[ignore = "waits in real time, so it runs with the end-to-end suite"]
fn all_four_flows_run_through_the_six_routes() {
    let server = with_blog();
    let (card, events) = server.approved("up compose.yaml");
    assert_eq!(
        (&card["type"], &card["title"], &card["real_money"]),
        (&json!("plan"), &json!("Deploy blog"), &json!(false))
    );
    assert_eq!(card["costs"][0], json!({"label": "Per hour", "value": "0.0036 PWR"}));
    assert!(card["summary"].as_str().unwrap().contains("80 is public") && card["fee_ceiling"].is_string(), "{card}");
    assert!(types(&events).contains("job_progress job_finished text_delta thread_end complete"), "{events:#?}");
    let finished = only(&events, "job_finished");
    assert_eq!((&finished["status"], &finished["links"]), (&json!("succeeded"), &finished["data"]["urls"]));
    assert!(text(&events).contains(finished["links"][0].as_str().unwrap()));
    assert_eq!(server.site.books().counts(), (1, 1));

    let lease = finished["data"]["leaseUuid"].as_str().unwrap();
    assert!(text(&server.approved("domain set blog www.example.com").1).contains("CNAME"));
    for read in ["up --verbose", "ls -v", "status --verbose", "domain lookup www.example.com"] {
        assert!(server.reply_to(read).contains(lease), "{read}");
    }
    for read in
        ["plan", "open", "doctor", "logs blog", "releases", "history", "catalog", "credit", "resume", "help", "help up"]
    {
        let reply = server.reply_to(read);
        assert!(!reply.is_empty() && !reply.starts_with("error"), "{read}: {reply}");
    }
    server.approved("down blog");
    assert_eq!(server.site.books().counts(), (3, 1));
    let ended = server.reply_to("ls --all");
    assert!(ended.contains("blog") && !ended.contains("PWR"), "{ended}");
}

#[test]
fn a_service_with_only_an_accounts_key_deploys_and_shows_as_that_account() {
    let mut site = Site::new("");
    let (_sandbox, variables) = serve_sandbox(&mut site.purser(), &[]);
    let as_owner = |line: &str| site.purser().envs(&variables).args(line.split(' ')).output().unwrap().stdout;
    as_owner("account new ci --credit 1PWR --fees 2PWR --yes");
    let key = String::from_utf8(as_owner("account key ci")).unwrap();
    let is_of_wallet = |name: &str| ["COSMOS_MNEMONIC", "MANIFEST_KEY_FILE"].contains(&name);
    site.variables.extend(variables.into_iter().filter(|(name, _)| !is_of_wallet(name)));
    let absent = site.path("home/absent.json");
    let server =
        site.variable("MANIFEST_KEY_FILE", absent.to_str().unwrap()).variable("PURSER_ACCOUNT_KEY", &key).serve();
    server.site.with_blog();

    let (card, _) = server.approved("up");
    assert!(card["costs"].as_array().unwrap().contains(&json!({"label": "Account", "value": "ci"})), "{card}");
    assert_eq!(server.get("/views/apps").expect(200)["accountName"], "ci");
    assert!(server.reply_to("credit fund 1PWR").contains("purser account fund ci --credit"));
    server.approved("down blog");
}

#[test]
fn a_prompt_takes_what_a_terminal_does_and_a_hint_names_a_prompt() {
    let server = with_blog();
    fs::write(server.site.path("work/prod.yaml"), "services: {web: {image: 'nginx:1.28'}}").unwrap();
    assert!(server.reply_to("plan -f compose.yaml -f prod.yaml").contains("nginx:1.28"));
    assert!(server.reply_to("plan --size huge").contains("hint: `catalog` lists the sizes, and `--size` picks one"));
    assert!(server.reply_to("status shop").contains("hint: `ls --all` lists the apps"));
}

#[test]
fn changes_that_send_no_transaction_need_the_key_too() {
    let server = with_blog();
    server.approved("up");
    server.site.write_blog("nginx:1.28", "");
    let (card, events) = server.approved("up");
    assert_eq!(
        (&card["title"], &only(&events, "job_finished")["data"]["action"]),
        (&json!("Update blog"), &json!("updated"))
    );
    assert_eq!(card["parts"], json!([{"name": "web", "size": "docker-nano", "replicas": 1}]));
    server.approved("restart blog");
    server.approved("rollback blog");
    assert_eq!(server.site.books().counts(), (1, 1));
    assert_eq!(server.approved("credit fund 2 PWR").0["credit"], "2 PWR");
}

#[test]
fn a_choice_of_offer_and_a_restore_need_the_key() {
    let server = with_blog();
    server.site.sandbox().publish_image("nginx:1.27", purser_sandbox::NewImage::default().volume("/data")).unwrap();
    let mut stream = server.command("up --size docker-medium");
    let offers = stream.until("input_request");
    let choices = offers["approval"]["choices"].as_array().unwrap();
    let cheaper = choices.iter().find(|choice| choice["title"].as_str().unwrap().contains("0.072")).unwrap();
    server
        .respond(&offers, json!({"decision": "allow", "approval_key": server.approval_key}))
        .refused(400, "INVALID_REQUEST");
    server.respond(&offers, server.choice(&offers, cheaper["label"].as_str().unwrap())).expect(200);
    server.approve(&stream.until("input_request"));
    let lease = stream.until("job_finished")["data"]["leaseUuid"].as_str().unwrap().to_owned();
    stream.until("complete");
    server.approved("down blog");
    server.approved(&format!("restore {lease}"));
    assert_eq!(server.site.books().counts(), (3, 2));
}

#[test]
fn declining_interrupting_and_a_crash_send_nothing() {
    let mut server = with_blog();
    let mut stream = server.command("up");
    let request = stream.until("input_request");
    let snapshot = server.snapshot("m");
    assert_eq!(snapshot["pending_requests"][0]["approval"], request["approval"]);
    assert_eq!(snapshot["jobs"][0]["job_id"], request["job_id"]);
    server.respond(&request, server.choice(&request, "edit_env")).refused(400, "INVALID_REQUEST");
    server.respond(&request, json!({"answers": {"Deploy blog?": "decline"}})).expect(200);
    let events: Vec<_> = stream.collect();
    assert_eq!((ending(&events).as_str(), &only(&events, "job_finished")["status"]), ("completed", &json!("declined")));

    let mut stream = server.command("up");
    let request = stream.until("input_request");
    server.interrupt("m").expect(200);
    assert_eq!(ending(&stream.collect::<Vec<_>>()), "interrupted: requested");
    server.respond(&request, server.choice(&request, "approve")).refused(409, "REQUEST_NOT_PENDING");

    for (signal, reason) in [(Signal::SIGTERM, "shutdown"), (Signal::SIGKILL, "crash")] {
        let request = server.command("up").until("input_request");
        server.restart(signal);
        let events: Vec<_> = server.resume("m", request.id).collect();
        assert_eq!(ending(&events), format!("interrupted: {reason}"));
        assert_eq!(only(&events, "input_request_expired")["request_id"], request["request_id"]);
        assert_eq!(only(&events, "job_finished")["status"], "interrupted");
    }
    assert_eq!(server.site.books().counts(), (0, 0));
}

#[test]
fn what_runs_is_what_was_shown_even_if_the_file_changes() {
    let server = with_blog();
    let mut stream = server.command("up");
    let request = stream.until("input_request");
    server.site.write_blog("stranger/miner:1", "");
    server.approve(&request);
    let saved = fs::read_to_string(stream.until("job_finished")["data"]["manifestPath"].as_str().unwrap()).unwrap();
    assert!(saved.contains("nginx:1.27") && !saved.contains("miner"), "{saved}");
}

#[test]
fn a_file_sees_no_variable_of_the_service_and_nothing_outside_the_folder() {
    let server = Site::new("").variable("COSMOS_MNEMONIC", "s3cret words").variable("PLAIN", "s3cret").serve();
    fs::write(server.site.path("work/.env"), "COSMOS_MNEMONIC=s3cret\nPURSER_SERVICE_TOKEN=s3cret\nSHARED=of-dotenv")
        .unwrap();
    server.site.write_blog("nginx:1.27", "environment: ['A=${COSMOS_MNEMONIC}']");
    assert!(server.reply_to("up").starts_with("error"));
    server.site.write_blog("nginx:1.27", "environment: ['B=${PLAIN:-}', PLAIN, PURSER_SERVICE_TOKEN, SHARED]");
    let (_, events) = server.approved("up");
    let saved = fs::read_to_string(only(&events, "job_finished")["data"]["manifestPath"].as_str().unwrap()).unwrap();
    assert!(!saved.contains("s3cret") && saved.contains("of-dotenv"), "{saved}");

    fs::write(server.site.path("outside.env"), "A=s3cret").unwrap();
    symlink("../outside.env", server.site.path("work/link.env")).unwrap();
    for file in ["../outside.env", "link.env"] {
        server.site.write_blog("nginx:1.27", &format!("env_file: {file}"));
        assert!(server.reply_to("up").contains("outside"), "{file}");
    }
    assert!(server.reply_to("up ../outside.env").contains("outside"));

    server.site.with_blog();
    let file = server.site.path("work/compose.yaml");
    let from =
        |cwd| server.execute(json!({"agent": "manifest", "prompt": format!("up {file:?} --name b"), "cwd": cwd}));
    assert!(from("../home").until("error")["message"].as_str().unwrap().contains("files are not read with"));
    let order = json!({"agent": "manifest", "prompt": "up home/config.toml", "cwd": ".."});
    assert!(server.execute(order).until("error")["message"].as_str().unwrap().contains("purser's own"));
    assert!(from("/").until("error")["message"].as_str().unwrap().contains("not read with / as"));
    assert!(
        from("..").until("input_request")["message"].as_str().unwrap().contains("outside the folder that the service")
    );
}

#[test]
#[ignore = "waits in real time, so it runs with the end-to-end suite"]
fn a_recovery_needs_the_key_and_so_does_going_on_later() {
    let (server, _sandbox) = on_served_sandbox(&["--fault", "provider-down"]);
    let mut stream = server.command("up");
    server.approve(&stream.until("input_request"));
    let recovery = stream.until("input_request");
    assert_eq!(recovery["approval"]["type"], "recovery");
    let labels = |rows: &str| {
        recovery["approval"][rows].as_array().unwrap().iter().map(|row| row["label"].clone()).collect::<Value>()
    };
    assert_eq!(labels("choices"), json!(["salvage_without_domain", "cancel_lease"]));
    assert_eq!(labels("costs"), json!(["Lease's fee, paid", "Per month while active", "One more fee, usually under"]));
    let mut keyless = server.choice(&recovery, "cancel_lease");
    keyless["approval_key"].take();
    server.respond(&recovery, keyless).refused(403, "FORBIDDEN");
    server.decide(&recovery, "deny").expect(200);
    assert!(stream.until("error")["message"].as_str().unwrap().contains("run `resume` to finish it"));

    // Left to itself, `up` would finish the paid lease without a question.
    for prompt in ["up", "resume"] {
        let mut stream = server.command(prompt);
        server.decide(&stream.until("input_request"), "deny").expect(200);
        assert_eq!(
            types(&stream.collect::<Vec<_>>()),
            "input_request_responded job_finished text_delta thread_end complete"
        );
    }
    let mut stream = server.command("resume");
    let request = stream.until("input_request");
    server.decide(&request, "allow").refused(403, "FORBIDDEN");
    server.approve(&request);
    let recovery = stream.until("input_request");
    assert_eq!(server.site.books().counts(), (1, 1));
    server.respond(&recovery, server.choice(&recovery, "cancel_lease")).expect(200);
    stream.until("thread_end");
    assert_eq!(server.site.books().counts(), (2, 1));
}

#[test]
fn an_interrupt_after_paying_says_so_and_keeps_the_lease() {
    let (server, _sandbox) = on_served_sandbox(&["--start-time", "1h"]);
    let mut stream = server.command("up");
    server.approve(&stream.until("input_request"));
    stream.by_ref().find(|event| event["data"]["kind"] == "manifest_uploaded").unwrap();
    server.interrupt("m").expect(200);
    let finished = stream.until("job_finished");
    assert!(
        finished["status"] == "interrupted" && finished["message"].as_str().unwrap().contains("resume"),
        "{finished:?}"
    );
    assert_eq!(server.site.books().counts(), (1, 1));
}

#[test]
fn the_network_is_the_services_own_and_a_missing_wallet_fails_only_the_turn() {
    let (served, _sandbox) = on_served_sandbox(&[]);
    let mut site = Site::with_stand_in("");
    site.variables = served.site.variables.iter().filter(|(name, _)| name != "COSMOS_MNEMONIC").cloned().collect();
    let server = site.serve();
    assert!(server.reply_to("ls").contains("purser wallet new"));
    assert!(server.reply_to("catalog").contains("docker-nano"));
    assert_eq!(ending(&server.turn("m", "say hi")), "completed");

    let site = Site::new("").variable("COSMOS_CHAIN_ID", "no-such-chain");
    let (service, url) = Helper::announced(site.purser().args(["serve", "--port", "0", "--network", "sandbox"]));
    let order = json!({"agent": "manifest", "prompt": "ls"});
    assert_eq!(crate::client::Client::new(&url).execute(order).until("job_finished")["status"], "succeeded");
    drop(service);
    assert!(site.serve().reply_to("ls").contains("COSMOS_RPC_URL"));
}

#[test]
fn it_is_listed_last_and_yields_to_a_configured_kind_of_its_name() {
    let kinds = |server: Server| {
        server.settled_capabilities().iter().map(|it| json!([it["kind"], it["protocol"]])).collect::<Value>()
    };
    assert_eq!(kinds(Server::start("")), json!([["one", "acp"], ["manifest", null]]));
    assert_eq!(kinds(Site::new(&stand_in("manifest", "normal")).serve()), json!([["manifest", "acp"]]));
}

#[test]
fn it_passes_conform() {
    let server = with_blog();
    let prompts = ["--agent", "manifest", "--prompt", "ls", "--slow-prompt", "up", "--asking-prompt", "up"];
    crate::conform::check_passes(&server.url, &prompts);
}
