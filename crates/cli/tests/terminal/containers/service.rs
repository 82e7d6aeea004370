//! A build that is asked for through the Agent Service's `manifest` kind.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use super::engine::{Engine, Server};

/// The service's own suite uses the rest of it.
#[allow(dead_code)]
#[path = "../../service/client.rs"]
mod client;

fn nothing_is_built_until_a_person_with_the_key_agrees(engine: &Engine) {
    let tenant = engine.developer();
    let command = r#"["sh", "-c", "trap exit TERM; httpd -f -p 80 -h /site & wait"]"#;
    let dockerfile = format!("FROM docker.io/library/busybox:probe\nCOPY site /site\nEXPOSE 80\nCMD {command}");
    tenant.user.write("Dockerfile", dockerfile);
    tenant.user.write("site/index.html", "built");
    let builds = || engine.ask("GET", "/images/json", "").to_string().matches("purser-build").count();

    let mut process = tenant.start("serve --port 0 --json");
    let output = process.stdout.take().unwrap();
    let _server = Server(process);
    let hello: Value = BufReader::new(output).lines().next().unwrap().unwrap().parse().unwrap();
    let allow = json!({"decision": "allow", "approval_key": hello["approval_key"]});
    engine.inside_network(|| {
        let service = client::Client::new(hello["url"].as_str().unwrap());
        let up = || service.execute(json!({"session_id": "m", "agent": "manifest", "prompt": "up --name site"}));

        let mut turn = up();
        let question = turn.until("input_request");
        assert!(question.to_string().contains("This runs the commands in Dockerfile"), "{question:?}");
        service.decide(&question, "allow").refused(403, "FORBIDDEN");
        service.decide(&question, "deny").expect(200);
        let rest: Vec<_> = turn.collect();
        assert!(format!("{rest:?}").contains("nothing was built"), "{rest:#?}");
        assert_eq!(builds(), 0);

        let mut turn = up();
        service.respond(&turn.until("input_request"), allow.clone()).expect(200);
        let plan = turn.until("input_request");
        assert!(builds() > 0 && tenant.user.ledger().leases.is_empty());
        service.respond(&plan, allow.clone()).expect(200);
        assert_eq!(engine.page(turn.until("job_finished")["links"][0].as_str().unwrap()), "built");
    });
}

on_each_engine!(nothing_is_built_until_a_person_with_the_key_agrees);
