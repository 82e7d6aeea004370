//! One paired machine: staying connected to it, and asking it things across any number of connections.

use std::{path::PathBuf, sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
use serde::Serialize;
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

use super::{
    Events, Listener,
    connection::{Connection, Cut, Exchange},
    pairing::{Failure, Pairing},
};
use crate::{
    Dialler, LinkId, MachineId, Problem, RelayUrl, Reply,
    backoff::Backoff,
    files,
    keys::{base64url, random},
    wire::{RequestHead, Welcome},
};

/// How long a new request waits for a machine that is cut off.
const FIRST_PATIENCE: Duration = Duration::from_secs(5);
/// How long one that was cut off after it was sent goes on being sent again.
const RESEND_PATIENCE: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 64 << 20;

/// A paired machine. Clones are the same machine.
#[derive(Clone)]
pub struct Machine(watch::Sender<Presence>);

/// What is known of a machine now.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Presence {
    /// Its id.
    pub id: MachineId,
    /// The relay that it is reached through.
    pub relay: RelayUrl,
    /// What it last said of itself. No agent is online while it is not.
    #[serde(flatten)]
    pub about: Welcome,
    /// Whether it is connected, end to end.
    pub online: bool,
    /// Why not, once an attempt has failed.
    pub problem: Option<Problem>,
    /// It has refused this device for good.
    pub revoked: bool,
    #[serde(skip)]
    connection: Option<Arc<Connection>>,
}

/// A machine's answer.
pub enum Response {
    /// JSON.
    Whole(Reply),
    /// A session's events.
    Stream(Events),
}

pub(super) enum Attempt {
    Whole(Reply),
    Stream(Exchange),
}

impl Machine {
    pub(super) fn new(Pairing { keys, welcome, .. }: &Pairing) -> Self {
        let mut presence = Presence {
            id: keys.machine,
            relay: keys.relay.clone(),
            about: welcome.clone(),
            online: false,
            problem: None,
            revoked: false,
            connection: None,
        };
        presence.go_offline(None);
        Self(watch::Sender::new(presence))
    }

    /// Its id.
    pub fn id(&self) -> MachineId {
        self.0.borrow().id
    }

    /// What is known of it, and each change.
    pub fn presence(&self) -> watch::Receiver<Presence> {
        self.0.subscribe()
    }

    /// Sends a request, and again after any cut. The machine acts on it once.
    pub async fn request(&self, mut head: RequestHead, body: Bytes) -> Response {
        if head.method != "GET" && head.once.is_none() {
            head.once = Some(base64url(random::<16>()));
        }
        let mut first_cut = None;
        loop {
            let deadline = first_cut.map_or(Instant::now() + FIRST_PATIENCE, |cut| cut + RESEND_PATIENCE);
            let connection = match self.connection(deadline).await {
                Ok(connection) if Instant::now() < deadline => connection,
                Err(refusal) if first_cut.is_none() || head.method == "GET" || refusal.status == 403 => {
                    return Response::Whole(refusal);
                }
                _ => {
                    let message = "the machine was cut off after this was sent, so it may have been done";
                    return Response::Whole(Reply::refusal(504, "OUTCOME_UNKNOWN", message));
                }
            };
            match attempt(&connection, &head, body.clone()).await {
                Ok(Attempt::Whole(reply)) => return Response::Whole(reply),
                Ok(Attempt::Stream(exchange)) => return Response::Stream(Events::new(self.clone(), head, exchange)),
                Err(Cut) => first_cut = first_cut.or(Some(Instant::now())),
            }
        }
    }

    pub(super) async fn connection(&self, deadline: Instant) -> Result<Arc<Connection>, Reply> {
        let open = |presence: &Presence| presence.connection.clone().filter(|connection| connection.is_open());
        _ = timeout_at(deadline, self.presence().wait_for(|it| it.revoked || open(it).is_some())).await;
        let presence = self.0.borrow();
        open(&presence).ok_or_else(|| match presence.problem.clone() {
            Some(problem) if presence.revoked => problem.with_status(403),
            problem => {
                let cause = problem.map_or("it has not answered yet".to_owned(), |problem| problem.message);
                Reply::refusal(503, "MACHINE_OFFLINE", format!("cut off from {}: {cause}", presence.about.name))
            }
        })
    }

    /// Until the machine refuses this device.
    pub(super) async fn keep(self, mut pairing: Pairing, path: PathBuf, dialler: Dialler, listener: Listener) {
        let mut backoff = Backoff::default();
        loop {
            let failure = match pairing.keys.open(&dialler, LinkId::NONE, "").await {
                Err(failure) => failure,
                Ok(opened) => {
                    let (connection, queued) = Connection::new();
                    let welcome = opened.welcome.clone();
                    listener(&format!("Connected to {}.", welcome.name));
                    let mut announce = |about: Welcome| {
                        if pairing.welcome != about {
                            pairing.welcome = about.clone();
                            // Only what is shown while the machine is offline would be out of date.
                            _ = files::write(&path, &pairing);
                        }
                        let connection = Some(connection.clone());
                        self.0.send_modify(|it| {
                            *it = Presence { about, online: true, problem: None, connection, ..it.clone() }
                        });
                    };
                    announce(welcome.clone());
                    let on_roster = |agents| announce(Welcome { agents, ..welcome.clone() });
                    let Err(failure) = connection.run(opened, queued, on_roster).await;
                    backoff = Backoff::default();
                    failure
                }
            };
            let revoked = matches!(failure, Failure::Refused(_));
            let (Failure::Refused(problem) | Failure::CutOff(problem)) = failure;
            if self.0.borrow().problem.as_ref() != Some(&problem) {
                let next = if revoked { "" } else { " Trying again." };
                listener(&format!("Cut off from {}: {problem}.{next}", pairing.welcome.name));
            }
            self.0.send_modify(|presence| {
                presence.revoked = revoked;
                presence.go_offline(Some(problem));
            });
            if revoked {
                return;
            }
            backoff.wait().await;
        }
    }
}

impl Presence {
    fn go_offline(&mut self, problem: Option<Problem>) {
        self.online = false;
        self.connection = None;
        self.problem = problem;
        self.about.agents.iter_mut().for_each(|agent| agent.online = false);
    }
}

pub(super) async fn attempt(connection: &Arc<Connection>, head: &RequestHead, body: Bytes) -> Result<Attempt, Cut> {
    let mut exchange = connection.send(head, body);
    let answer = exchange.head().await?;
    if answer.is_stream {
        return Ok(Attempt::Stream(exchange));
    }
    let mut body = BytesMut::new();
    while let Some(piece) = exchange.next().await? {
        body.extend_from_slice(&piece);
        if body.len() > MAX_REPLY_BYTES {
            return Ok(Attempt::Whole(Reply::refusal(502, "BODY_TOO_LARGE", "the machine answered with too much")));
        }
    }
    Ok(Attempt::Whole(Reply { status: answer.status, body: body.freeze() }))
}
