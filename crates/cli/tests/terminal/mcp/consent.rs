//! Nothing is spent without an answer that says so.

use serde_json::{Value, json};

use super::client::{CURRENT, Client, OLDER, Step, spec, verdict};
use crate::user::User;

const DEPLOY: &str = "deploy_app_orchestrated";
const CANCELLED: &str = "OPERATION_CANCELLED";

#[test]
fn clients_of_every_revision_deploy_and_hear_each_step() {
    for revision in ["2024-11-05", "2025-03-26", OLDER, "2025-11-25", CURRENT] {
        let user = User::new();
        let mut client = Client::start(&user, revision);
        let plan = client.begin(DEPLOY, &spec()).asks(&["verdict"], "0.0036 PWR/hour");
        let recap = client.answer(&plan, verdict("confirm")).asks(&["verdict"], "GREETING");
        assert!(user.ledger().transactions.is_empty());
        let app = client.answer(&recap, verdict("yes")).done();
        assert!(matches!(&user.ledger().leases[..], [lease] if lease.ready && app["leaseUuid"] == json!(lease.uuid)));

        let of = |method| client.notifications.iter().filter(move |message| message["method"] == method);
        let (steps, logs): (Vec<_>, Vec<_>) =
            (of("notifications/progress").collect(), of("notifications/message").collect());
        assert_eq!(logs.last().unwrap()["params"]["data"]["event"], json!({"kind": "success_rendered", "result": app}));
        // Only the client of the current revision gives a progress token.
        assert_eq!(steps.len(), if revision == CURRENT { logs.len() } else { 0 });
        for (count, (step, log)) in (0..).zip(steps.iter().zip(logs)) {
            assert_eq!(step["params"]["progress"].as_f64(), Some(count.into()));
            assert_eq!(step["params"]["message"], log["params"]["data"]["event"].to_string());
        }
        client.hang_up().exits(0).hides("hunter2");
    }
}

#[test]
fn anything_but_a_plain_yes_sends_nothing() {
    for revision in [OLDER, CURRENT] {
        let user = User::new();
        let mut client = Client::start(&user, revision);
        for answer in
            [Value::Null, json!({}), verdict("cancel"), verdict("yes"), json!({"verdict": true}), json!("confirm")]
        {
            client.call(DEPLOY, &spec(), [answer]).fails(CANCELLED, "nothing was sent");
        }
        for answer in [Value::Null, json!({}), verdict("no"), verdict("confirm")] {
            client.call(DEPLOY, &spec(), [verdict("confirm"), answer]).fails(CANCELLED, "nothing was sent");
        }
        for env in ["hunter2", r#"{"A": ["hunter2"]}"#, "[]"] {
            let edit = json!({"verdict": "edit_env", "env_json": env});
            client.call(DEPLOY, &spec(), [edit]).fails("INVALID_CONFIG", "`env_json`");
        }
        assert!(user.ledger().transactions.is_empty());
    }
}

#[test]
fn a_client_without_forms_gets_jobs_and_can_still_read() {
    for (revision, capabilities) in [(OLDER, json!({})), (CURRENT, json!({"elicitation": {"url": {}}}))] {
        let user = User::new();
        let mut client = Client::capable(&user, revision, capabilities);
        let tools = client.ask("tools/list", json!({}))["tools"].take();
        let tools = tools.as_array().unwrap();
        for tool in tools.iter().filter(|tool| tool["_meta"]["manifest"]["broadcasts"] == true) {
            let says_to_poll = tool["description"].as_str().unwrap().contains("wait_for_job");
            assert!(says_to_poll && tool["outputSchema"].is_null(), "{tool}");
        }
        assert_eq!(tools.last().unwrap()["name"], "wait_for_job");
        assert!(client.read("plan", spec())["text"].as_str().unwrap().contains("PWR/hour"));
        let ambiguous = json!({"spec": {"image": "nginx:1.27", "port": 80, "size": "docker-medium"}});
        client.begin("plan", &ambiguous).fails("SKU_AMBIGUOUS", "candidates");
    }
}

#[test]
fn a_risk_and_a_purchase_each_need_a_yes_of_their_own() {
    let user = User::new();
    let mut client = Client::start(&user, OLDER);
    let spec = json!({"image": "nginx:1.27", "port": 80, "size": "vault-small", "storage": "storage-10g"});
    let arguments = json!({"spec": spec, "fund": "2PWR"});
    let answer = |risks, credit| json!({"verdict": "confirm", "accept_risks": risks, "buy_credit": credit});
    client.call("up", &arguments, [verdict("confirm")]).fails(CANCELLED, "accept_risks");
    client.call("up", &arguments, [answer("yes", "no")]).fails(CANCELLED, "2 PWR");
    client.call("fund_credit", &json!({"amount": "1PWR"}), [verdict("yes")]).fails(CANCELLED, "buy_credit");
    assert!(user.ledger().transactions.is_empty());

    let plan = client.begin("up", &arguments).asks(&["verdict", "accept_risks", "buy_credit"], "risk (storage)");
    let recap = client.answer(&plan, answer("yes", "yes")).asks(&["verdict"], "2 PWR");
    client.answer(&recap, verdict("yes")).done();
    client
        .begin("close_lease_orchestrated", &json!({"lease_uuid": "nginx"}))
        .asks(&["verdict", "accept_risks"], "data-loss");
}

#[test]
fn a_size_is_chosen_and_a_spec_replaced_in_the_forms() {
    let user = User::new();
    let mut client = Client::start(&user, CURRENT);
    let arguments = json!({"spec": {"image": "nginx:1.27", "port": 80, "size": "docker-medium", "enviroment": {}}});
    let unoffered = json!({"sku_uuid": "01a2b1d5-d661-7002-92eb-90dd009156c8"});
    client.call("deploy_app_orchestrated", &arguments, [unoffered]).fails("INVALID_CONFIG", "not among the choices");

    let sizes = client.begin(DEPLOY, &arguments).asks(&["sku_uuid"], "2 sizes");
    let Step::Form { schema, .. } = &sizes else { unreachable!() };
    let plan = client.answer(&sizes, json!({"sku_uuid": schema["properties"]["sku_uuid"]["enum"][1]}));
    let plan =
        plan.asks(&["verdict"], "0.072 PWR/hour").asks(&["verdict"], "`enviroment` is ignored; did you mean `env`?");
    let plan = client.answer(&plan, json!({"verdict": "replace_spec", "spec_json": spec()["spec"].to_string()}));
    assert!(!format!("{plan:?}").contains("enviroment"));
    let recap = client.answer(&plan.asks(&["verdict"], "docker-nano"), verdict("confirm"));
    client.answer(&recap, verdict("yes")).done();
    assert!(String::from_utf8_lossy(user.ledger().leases[0].running.as_ref().unwrap()).contains("GREETING"));
}

#[test]
fn an_answer_counts_once_and_only_for_the_call_that_asked() {
    let user = User::new();
    let mut client = Client::start(&user, CURRENT);
    let (yes, fields) = (json!({"verdict": "yes", "buy_credit": "yes"}), ["verdict", "buy_credit"]);
    let small = client.begin("fund_credit", &json!({"amount": "1PWR"}));
    assert_eq!(client.answer(&small, yes.clone()).done()["code"], 0);
    let again = client.answer(&small, yes.clone()).asks(&fields, "Buy 1 PWR");
    // The purchase that is still being asked about holds the lock that this one needs.
    client.begin("fund_credit", &json!({"amount": "50PWR"})).asks(&fields, "Buy 50 PWR");
    client.answer(&again, yes).asks(&fields, "Buy 50 PWR");
    assert_eq!(user.ledger().transactions.len(), 1);
}

#[test]
fn a_form_that_nobody_answers_cancels() {
    let mut user = User::new();
    user.set("MANIFEST_AGENT_ELICIT_TIMEOUT_MS", "1");
    let mut client = Client::start(&user, OLDER);
    client.begin(DEPLOY, &spec()).asks(&["verdict"], "Plan");
    client.next().fails(CANCELLED, "not answered in time");
    let warning = client.log(|data| data["kind"] == "elicit_timeout");
    let said = ["callback", "dismissed_action", "applied_default"].map(|key| warning[key].clone());
    assert_eq!(said, ["onPlan", "timeout", "cancel"]);
    assert!(user.ledger().transactions.is_empty());
}
