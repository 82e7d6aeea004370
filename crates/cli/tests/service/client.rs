//! A blocking client of the service.

use std::{
    fmt,
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpStream},
    ops::Deref,
    time::Duration,
};

use serde_json::{Value, json};
use ureq::{Body, http};

pub(crate) struct Client {
    pub(crate) url: String,
    http: ureq::Agent,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) body: Value,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Event {
    pub(crate) id: u64,
    data: Value,
}

pub(crate) struct Stream(pub(crate) BufReader<Box<dyn Read + Send>>);

impl Client {
    pub(crate) fn new(url: &str) -> Self {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_idle_connections(0);
        Self { url: url.to_owned(), http: config.timeout_global(Some(Duration::from_secs(200))).build().into() }
    }

    pub(crate) fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> http::Response<Body> {
        let request = http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        match method {
            "POST" => self.http.run(request.body(body).unwrap()).unwrap(),
            _ => self.http.run(request.body(()).unwrap()).unwrap(),
        }
    }

    pub(crate) fn request(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let mut response = self.send(method, path, headers, body);
        let body = serde_json::from_reader(response.body_mut().as_reader()).unwrap_or_default();
        Reply { status: response.status().as_u16(), body }
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        self.request("GET", path, &[], "")
    }

    pub(crate) fn post(&self, path: &str, body: Value) -> Reply {
        self.request("POST", path, &[("content-type", "application/json")], &body.to_string())
    }

    pub(crate) fn snapshot(&self, session: &str) -> Value {
        self.get(&format!("/sessions/{session}")).expect(200)
    }

    pub(crate) fn interrupt(&self, session: &str) -> Reply {
        self.request("POST", &format!("/sessions/{session}/interrupt"), &[], "")
    }

    pub(crate) fn decide(&self, request: &Event, decision: &str) -> Reply {
        self.respond(request, json!({"decision": decision}))
    }

    pub(crate) fn respond(&self, request: &Event, mut body: Value) -> Reply {
        body["request_id"] = request["request_id"].clone();
        self.post(&format!("/sessions/{}/respond", request["session_id"].as_str().unwrap()), body)
    }

    pub(crate) fn stream(&self, path: &str, headers: &[(&str, &str)]) -> Stream {
        Stream::of(self.send("GET", path, headers, ""))
    }

    pub(crate) fn resume(&self, session: &str, after: u64) -> Stream {
        self.stream(&format!("/sessions/{session}/stream"), &[("last-event-id", &after.to_string())])
    }

    pub(crate) fn follow(&self, session: &str, after: u64) -> Stream {
        self.stream(&format!("/sessions/{session}/stream?follow=true&after={after}"), &[])
    }

    /// Sends a request as `nc` does, by closing the sending half of its socket after it, and returns all that comes back.
    pub(crate) fn send_and_half_close(&self, request_line: &str, body: &str) -> impl FnOnce() -> String + use<> {
        let mut socket = TcpStream::connect(self.url.strip_prefix("http://").unwrap()).unwrap();
        let headers = "Host: localhost\r\nContent-Type: application/json\r\nAccept: text/event-stream";
        write!(socket, "{request_line} HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        socket.shutdown(Shutdown::Write).unwrap();
        socket.peek(&mut [0]).unwrap();
        move || io::read_to_string(socket).unwrap()
    }

    /// Begins a turn and streams it from its first event.
    pub(crate) fn execute(&self, body: Value) -> Stream {
        let headers = [("content-type", "application/json"), ("accept", "text/event-stream")];
        Stream::of(self.send("POST", "/execute", &headers, &body.to_string()))
    }

    pub(crate) fn begin(&self, session: &str, script: &str) -> Stream {
        self.execute(order(session, script))
    }

    pub(crate) fn turn(&self, session: &str, script: &str) -> Vec<Event> {
        self.begin(session, script).collect()
    }
}

impl Reply {
    #[track_caller]
    pub(crate) fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    /// Returns the message.
    #[track_caller]
    pub(crate) fn refused(self, status: u16, code: &str) -> String {
        let error = &self.expect(status)["error"];
        assert_eq!(error["code"], code, "{error}");
        error["message"].as_str().unwrap().to_owned()
    }
}

impl Stream {
    fn of(mut response: http::Response<Body>) -> Self {
        assert_eq!(response.status(), 200, "{:?}", response.body_mut().read_to_string());
        Self(BufReader::new(Box::new(response.into_body().into_reader())))
    }

    #[track_caller]
    pub(crate) fn until(&mut self, kind: &str) -> Event {
        let mut passed = Vec::new();
        for event in self {
            if event["type"] == kind {
                return event;
            }
            passed.push(event);
        }
        panic!("the stream ended with no {kind}: {passed:#?}");
    }

    /// Reads on to an event of this type between turns, and returns it as if it had come in one.
    #[track_caller]
    pub(crate) fn until_between_turns(&mut self, kind: &str) -> Event {
        loop {
            let Event { id, data } = self.until("between_turns");
            if data["event"]["type"] == kind {
                return Event { id, data: with(data.clone(), data["event"].clone()) };
            }
        }
    }
}

impl Iterator for Stream {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let mut lines =
            (&mut self.0).lines().map(Result::unwrap).filter(|line| !line.is_empty() && !line.starts_with(':'));
        let id = lines.next()?.strip_prefix("id: ").unwrap().parse().unwrap();
        let (name, data) = (lines.next().unwrap(), lines.next().unwrap());
        let data: Value = serde_json::from_str(data.strip_prefix("data: ").unwrap()).unwrap();
        assert_eq!(name.strip_prefix("event: "), data["type"].as_str());
        Some(Event { id, data })
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.id, self.data)
    }
}

impl Deref for Event {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.data
    }
}

pub(crate) fn order(session: &str, script: &str) -> Value {
    json!({"session_id": session, "agent": "one", "prompt": script})
}

/// `body` with the fields of `more`.
pub(crate) fn with(mut body: Value, more: Value) -> Value {
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

pub(crate) fn types(events: &[Event]) -> String {
    events.iter().map(|event| event["type"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

pub(crate) fn text(events: &[Event]) -> String {
    events.iter().filter_map(|event| event["text"].as_str()).collect()
}

#[track_caller]
pub(crate) fn only<'a>(events: &'a [Event], kind: &str) -> &'a Event {
    let found: Vec<_> = events.iter().filter(|event| event["type"] == kind).collect();
    assert_eq!(found.len(), 1, "{kind} in {events:#?}");
    found[0]
}

/// How a turn ended, such as `completed`, `interrupted: crash` or `error: AGENT_EXITED`. It must end exactly once.
#[track_caller]
pub(crate) fn ending(events: &[Event]) -> String {
    let ends = events.iter().filter(|event| event["type"] == "complete" || event["type"] == "error");
    let [.., thread_end, last] = events else { panic!("{events:#?}") };
    assert!(ends.eq([last]) && only(events, "thread_end") == thread_end, "{events:#?}");
    let words = [&thread_end["status"], &last["reason"], &last["code"]];
    words.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(": ")
}
