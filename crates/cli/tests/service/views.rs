//! The documents behind the console's screens of apps.

use serde_json::{Value, json};

use crate::server::{Server, Site, eventually};

impl Server {
    /// The view, once it has what the test waits for.
    #[track_caller]
    fn view(&self, path: &str, is_ready: impl Fn(&Value) -> bool) -> Value {
        let mut view = Value::Null;
        eventually(path, || {
            view = self.get(&format!("/views/{path}")).expect(200);
            is_ready(&view)
        });
        view
    }

    fn cli(&self, line: &str) -> String {
        let output = self.site.purser().args(line.split(' ')).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

#[test]
fn an_app_is_read_with_no_turn_and_without_its_secrets_or_variables() {
    let server = Site::new("").serve();
    let more = "environment: {KEY: '${KEY}', MODE: plain-value}\nx-purser: {secrets: {KEY: generate}}";
    server.site.write_blog("nginx:1.27", more);
    server.cli("up --yes");
    server.cli("domain set blog www.example.com --yes");
    let secret = server.cli("secret show KEY");
    let books = server.site.books();

    let list = server.view("apps", |list| list["apps"][0]["phase"] == "running");
    let row = &list["apps"][0];
    assert_eq!((&row["name"], &row["monthly"]), (&json!("blog"), &json!("2.592 PWR")));
    assert_eq!((&list["network"]["kind"], &list["network"]["containers"]), (&json!("sandbox"), &json!("simulated")));
    assert!(list["credit"].as_array().unwrap().iter().any(|line| line["monthly"] == "2.592 PWR"), "{list}");

    let path = format!("apps/{}", row["leaseUuid"].as_str().unwrap());
    let parts = [("doctor", "findings"), ("releases", "releases"), ("list_secrets", "secrets")];
    let app = server.view(&path, |app| parts.iter().all(|(part, key)| app[part][key].is_array()));
    assert_eq!(app["list_secrets"]["secrets"], json!([{"name": "KEY", "services": ["web"]}]));
    assert!(app["doctor"].to_string().contains("www.example.com needs a DNS record: CNAME "), "{app}");
    let logs = server.view(&format!("{path}/logs"), |logs| logs["logs"]["logs"].is_object());
    let new = server.view("new", |new| new["project"].is_object());
    assert_eq!((&new["project"]["name"], &new["namesInUse"]), (&json!("blog"), &json!(["blog"])));

    for view in [list, app, logs, new].map(|view| view.to_string()) {
        assert!(!view.contains(secret.trim()) && !view.contains("plain-value"), "{view}");
    }
    assert_eq!(server.get("/sessions").expect(200)["sessions"], json!([]));
    assert_eq!(server.site.books(), books);
}

#[test]
fn a_job_outdates_the_list_and_an_ended_app_leads_to_its_successor() {
    let server = Site::new("").serve();
    server.site.with_blog();
    server.view("apps", |list| list["apps"] == json!([]));
    server.approved("up");
    let first = server.view("apps", |list| list["apps"][0].is_object())["apps"][0]["leaseUuid"].take();
    server.approved("down blog");
    server.view("apps", |list| list["apps"][0]["phase"] == "ended");
    server.approved("up");
    let list = server.view("apps", |list| list["apps"][0]["leaseUuid"] != first);
    assert_eq!(list["apps"].as_array().unwrap().len(), 1);
    let ended = server.view(&format!("apps/{}", first.as_str().unwrap()), |_| true);
    assert_eq!(ended["app"]["successor"], list["apps"][0]["leaseUuid"]);
}

#[test]
fn a_service_that_acts_as_an_account_names_it() {
    let site = Site::new("");
    let made = site.purser().args("account new ci --credit 1PWR --fees 1PWR --yes --json".split(' ')).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    let list = site.variable("PURSER_ACCOUNT", "ci").serve().view("apps", |list| list["apps"].is_array());
    assert_eq!(list["accountName"], "ci");
    assert!(String::from_utf8(made.stdout).unwrap().contains(list["account"].as_str().unwrap()), "{list}");
}

#[test]
fn views_need_the_token_and_say_what_is_missing() {
    let locked = Site::new("").variable("PURSER_SERVICE_TOKEN", "s3cret").serve();
    locked.get("/views/apps").refused(401, "UNAUTHORIZED");

    let server = Site::new("").serve();
    for path in ["nothing", "apps/blog", "apps/%ff", "apps/../sessions"] {
        server.get(&format!("/views/{path}")).refused(404, "ROUTE_NOT_FOUND");
    }
    let stranger = server.view("apps/01912345-6789-7abc-8def-0123456789ab", |app| app.get("app").is_some());
    assert_eq!(stranger["app"], Value::Null);

    let site = Site::new("").variable("COSMOS_CHAIN_ID", "own-chain").variable("COSMOS_RPC_URL", "http://127.0.0.1:1");
    let key_file = site.path("home/absent.json");
    let walletless = site.variable("MANIFEST_KEY_FILE", key_file.to_str().unwrap()).serve();
    let list = walletless.view("apps", |list| list["problem"].is_string());
    assert!(list["problem"].as_str().unwrap().contains("there is no wallet"), "{list}");
    assert_eq!((&list["network"]["kind"], list.get("apps")), (&json!("other"), None));
}
