//! The four hosts on one served sandbox, and how each is given an input.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
    time::Duration,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    common::{Helper, purser, serve_sandbox},
    npm_project::{Project, run},
};

const SPEC_FILE: &str = "app.json";
const APP_COST_PER_DAY: &str = "3 PWR";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Host {
    Terminal,
    Mcp,
    ManifestKind,
    Npm,
}

/// How a host is given an app. A command line cannot hold a spec, and the npm package reads no files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Files,
    Inline,
}

pub(super) enum Input {
    /// With more arguments, each by its name.
    Plan(App, Vec<(&'static str, String)>),
    Status(&'static str),
    Open(&'static str),
    FundCredit(&'static str),
}

pub(super) enum App {
    Image(&'static str, u16),
    Spec(Value),
    /// Each file's name and text.
    ComposeFiles(&'static [(&'static str, &'static str)]),
}

/// Each host has a home of its own and the same limit. They share the wallet and the working folder.
pub(super) struct Hosts {
    root: TempDir,
    variables: BTreeMap<String, String>,
    project: Project,
    _sandbox: Helper,
}

impl Hosts {
    /// The app `blog` runs from the start. No block is made after that, since a plan depends on the chain's time.
    pub(super) fn start() -> Self {
        let project = Project::install();
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("work")).unwrap();
        let owner = || purser(&root.path().join("sandbox"));
        run(owner().args("up --network sandbox --image nginx:1.27 --port 80 --name blog --yes".split(' ')));
        let (sandbox, variables) = serve_sandbox(&mut owner(), &["--block-time", "1h"]);
        Self { root, variables, project, _sandbox: sandbox }
    }

    pub(super) fn sku_id(&self, size: &str) -> String {
        let catalog: Value = run(self.purser("terminal").args(["catalog", "--json"])).parse().unwrap();
        let sku = catalog["skus"].as_array().unwrap().iter().find(|sku| sku["name"] == size).unwrap();
        sku["skuUuid"].as_str().unwrap().to_owned()
    }

    /// The result, or `{error: {code, message, details}}`. Nothing, if the host cannot take the input in this form.
    pub(super) fn send(&self, host: Host, form: Form, input: &Input) -> Option<Value> {
        let is_possible = match input {
            Input::Plan(App::Spec(_), _) => form == Form::Files || matches!(host, Host::Mcp | Host::Npm),
            Input::Plan(App::ComposeFiles(_), _) => form == Form::Files,
            _ => form == Form::Inline,
        };
        if !is_possible || (host, form) == (Host::Npm, Form::Files) {
            return None;
        }
        self.write_files(input);
        Some(match host {
            Host::Terminal => self.through_the_terminal(input),
            Host::Mcp => self.through_mcp(input, form),
            Host::ManifestKind => self.through_the_manifest_kind(input),
            Host::Npm => self.through_npm(input),
        })
    }

    fn purser(&self, home: &str) -> Command {
        let home = self.root.path().join(home);
        fs::create_dir_all(&home).unwrap();
        fs::write(home.join("config.toml"), format!("[limits]\napp_cost_per_day = \"{APP_COST_PER_DAY}\"\n")).unwrap();
        let mut command = purser(&home);
        command.envs(&self.variables).current_dir(self.root.path().join("work"));
        command
    }

    fn write_files(&self, input: &Input) {
        let write = |name, text: &str| fs::write(self.root.path().join("work").join(name), text).unwrap();
        match input {
            Input::Plan(App::Spec(spec), _) => write(SPEC_FILE, &spec.to_string()),
            Input::Plan(App::ComposeFiles(files), _) => files.iter().for_each(|(name, text)| write(name, text)),
            _ => {}
        }
    }

    fn through_the_terminal(&self, input: &Input) -> Value {
        let output = self.purser("terminal").args(command_line(input)).arg("--json").output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    }

    fn through_mcp(&self, input: &Input, form: Form) -> Value {
        let (name, arguments) = tool_call(input, form);
        let mut command = self.purser("mcp");
        command.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut server = Helper(command.spawn().unwrap());
        let mut requests = server.0.stdin.take().unwrap();
        let mut lines = BufReader::new(server.0.stdout.take().unwrap()).lines();
        let mut send = |message: Value| writeln!(requests, "{message}").unwrap();
        let mut result_of = |id: u32| {
            let mut messages = lines.by_ref().map(|line| line.unwrap().parse::<Value>().unwrap());
            messages.find(|message| message["id"] == id).expect("the server ended")["result"].take()
        };
        let hello = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"elicitation": {}},
            "clientInfo": {"name": "test", "version": "1"},
        });
        send(json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}));
        result_of(1);
        send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        let call = json!({"name": name, "arguments": arguments});
        send(json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call}));
        let result = result_of(2);
        let document: Value = result["content"][0]["text"].as_str().unwrap().parse().unwrap();
        if result["isError"] != true {
            return document;
        }
        json!({"error": {"code": document["code"], "message": document["message"], "details": document["details"]}})
    }

    fn through_the_manifest_kind(&self, input: &Input) -> Value {
        let mut command = self.purser("service");
        let (_server, line) = Helper::announced(command.args(["serve", "--port", "0", "--json"]).stderr(Stdio::null()));
        let url = format!("{}/execute", line.parse::<Value>().unwrap()["url"].as_str().unwrap());
        let prompt = command_line(input).iter().map(|word| format!("'{word}'")).collect::<Vec<_>>().join(" ");
        let order = json!({"session_id": "test", "agent": "manifest", "prompt": prompt});
        let settings = ureq::Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(200)));
        let request = ureq::Agent::from(settings.build()).post(url).header("accept", "text/event-stream");
        let stream = request.content_type("application/json").send(order.to_string()).unwrap().into_body();
        let lines = BufReader::new(stream.into_reader()).lines().map(Result::unwrap);
        let events: Vec<Value> = lines.filter_map(|line| line.strip_prefix("data: ")?.parse().ok()).collect();
        let finished = events.iter().find(|event| event["type"] == "job_finished");
        finished.unwrap_or_else(|| panic!("no job finished: {events:#?}"))["data"].clone()
    }

    fn through_npm(&self, input: &Input) -> Value {
        let mut options = json!({"limits": {"app_cost_per_day": APP_COST_PER_DAY}});
        let (function, first) = match input {
            Input::Plan(app, more) => {
                more.iter().for_each(|(name, value)| options[name] = json!(value));
                match app {
                    App::Image(image, port) => ("plan", json!({"image": image, "port": port})),
                    App::Spec(spec) => ("plan", spec.clone()),
                    App::ComposeFiles(_) => unreachable!("the package reads no files"),
                }
            }
            Input::Status(app) => ("status", json!({"app": app})),
            Input::Open(app) => ("webAddress", json!({"app": app})),
            Input::FundCredit(amount) => ("fundCredit", json!({"amount": amount})),
        };
        let mut node = self.project.command("node");
        node.envs(&self.variables).args(["tests/caller.js", function, &first.to_string(), &options.to_string()]);
        run(&mut node).parse().unwrap()
    }
}

fn command_line(input: &Input) -> Vec<String> {
    let words = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
    match input {
        Input::Plan(app, more) => {
            let app = match app {
                App::Image(image, port) => words(&["--image", image, "--port", &port.to_string()]),
                App::Spec(_) => words(&[SPEC_FILE]),
                App::ComposeFiles(files) => files.iter().flat_map(|(name, _)| words(&["-f", name])).collect(),
            };
            let flags = more.iter().map(|(name, value)| format!("--{name}={value}"));
            words(&["plan"]).into_iter().chain(app).chain(flags).collect()
        }
        Input::Status(app) => words(&["status", app]),
        Input::Open(app) => words(&["open", app]),
        Input::FundCredit(amount) => words(&["credit", "fund", amount]),
    }
}

fn tool_call(input: &Input, form: Form) -> (&'static str, Value) {
    match input {
        Input::Plan(app, more) => {
            let mut arguments = match app {
                App::Image(image, port) => json!({"image": image, "port": port}),
                App::Spec(_) if form == Form::Files => json!({"file": SPEC_FILE}),
                App::Spec(spec) => json!({"spec": spec}),
                App::ComposeFiles(files) => json!({"files": files.iter().map(|(name, _)| name).collect::<Vec<_>>()}),
            };
            more.iter().for_each(|(name, value)| arguments[name] = json!(value));
            ("plan", arguments)
        }
        Input::Status(app) => ("app_status", json!({"lease_uuid": app})),
        Input::Open(app) => ("web_address", json!({"app": app})),
        Input::FundCredit(amount) => ("fund_credit", json!({"amount": amount})),
    }
}
