//! What the tests of deploys share: an app, an approver, and a look at the sandbox's own books.

use std::{fs, sync::Arc};

use purser_native::SystemClock;
use purser_sandbox::{Options, Sandbox};
use serde_json::{Value, json};

use crate::{
    client::{Event, Stream, ending},
    server::{Server, Site},
};

/// What has reached the chain.
#[derive(Debug, PartialEq)]
pub(crate) struct Books {
    transactions: usize,
    leases: usize,
}

impl Books {
    /// How many transactions and leases there have been.
    pub(crate) fn counts(&self) -> (usize, usize) {
        (self.transactions, self.leases)
    }
}

impl Site {
    pub(crate) fn with_blog(&self) -> &Self {
        self.write_blog("nginx:1.27", "");
        self
    }

    /// `more` goes inside the service.
    pub(crate) fn write_blog(&self, image: &str, more: &str) {
        let compose = format!("name: blog\nservices:\n  web:\n    image: {image}\n    ports: ['80:80']\n    {more}\n");
        fs::write(self.path("work/compose.yaml"), compose).unwrap();
    }

    pub(crate) fn sandbox(&self) -> Sandbox {
        Sandbox::open(self.path("home/sandbox"), Arc::new(SystemClock), Options::default()).unwrap()
    }

    pub(crate) fn books(&self) -> Books {
        let ledger = self.sandbox().ledger().unwrap();
        Books { transactions: ledger.transactions.len(), leases: ledger.leases.len() }
    }
}

impl Server {
    /// Begins a turn of the `manifest` kind in the session `m`.
    pub(crate) fn command(&self, prompt: &str) -> Stream {
        self.execute(json!({"session_id": "m", "agent": "manifest", "prompt": prompt}))
    }

    pub(crate) fn approve(&self, request: &Event) {
        self.respond(request, json!({"decision": "allow", "approval_key": self.approval_key})).expect(200);
    }

    pub(crate) fn choice(&self, request: &Event, label: &str) -> Value {
        let question = request["questions"][0]["question"].as_str().unwrap();
        json!({"answers": {question: label}, "approval_key": self.approval_key})
    }

    /// Runs a command that must ask once and be refused without the key, and gives its card and its later events.
    #[track_caller]
    pub(crate) fn approved(&self, prompt: &str) -> (Value, Vec<Event>) {
        let before = self.site.books();
        let mut stream = self.command(prompt);
        let request = stream.until("input_request");
        self.decide(&request, "allow").refused(403, "FORBIDDEN");
        assert_eq!(self.site.books(), before, "{prompt}");
        self.approve(&request);
        let events: Vec<_> = stream.inspect(|event| assert_ne!(event["type"], "input_request", "{event:?}")).collect();
        assert_eq!(ending(&events), "completed", "{events:#?}");
        (request["approval"].clone(), events)
    }

    /// The reply or the error of a command that asks nothing.
    pub(crate) fn reply_to(&self, prompt: &str) -> String {
        let events = self.command(prompt).inspect(|event| assert_ne!(event["type"], "input_request", "{event:?}"));
        let last = events.last().unwrap();
        last["result"].as_str().map_or_else(|| format!("error: {}", last["message"].as_str().unwrap()), Into::into)
    }
}
