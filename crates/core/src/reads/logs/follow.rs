//! Following logs. A provider has no stream of them, so their end is read again and again.

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow,
    time::Duration,
};

use indexmap::IndexMap;
use purser_protocol::{LeaseUuid, Shared, chain::LeaseState};
use serde::Serialize;

use super::{
    LogQuery, LogSource, MAX_TAIL,
    cursor::{Cursor, Place, Window},
    last, open_log_source, shown,
};
use crate::{
    model::{Call, Client, Error, Options, Progress, Session},
    plan::LogTail,
};

/// A poll is four requests at most, and a provider allows a tenant five a second.
const POLL: Duration = Duration::from_secs(2);
const POLLS_PER_LOOK_AT_THE_LEASE: u32 = 5;
/// How many lines are asked for. A longer window is read only when a shorter one cannot be placed.
const WINDOWS: [u32; 3] = [200, 2000, MAX_TAIL];

/// What happens while logs are followed. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum LogEvent {
    /// A line.
    #[non_exhaustive]
    Line {
        /// `service/index`.
        container: String,
        /// The line, without control codes or secrets.
        text: String,
    },
    /// Lines may be missing, a container is new, or the provider's answers stopped or came back.
    #[non_exhaustive]
    Notice {
        /// What happened.
        message: String,
    },
}

pub(crate) async fn follow_logs(
    client: &Client,
    lease: LeaseUuid,
    query: &LogQuery,
    mut sink: impl FnMut(LogEvent) -> ControlFlow<()> + Shared,
    options: &Options,
) -> Result<Option<LeaseState>, Error> {
    let call = Call::new(&*client.clock, options, &|_: &Progress| {})?;
    let session = Session::open(client, &call).await?;
    let source = call.race(Box::pin(open_log_source(&session, lease, query))).await?;
    let (mut follower, mut events) = call.race(source.unless_hung(Box::pin(Follower::start(&source)))).await?;
    let mut state = source.lease.state;
    let mut is_cut_off = false;
    let mut polls = 0u32;
    loop {
        if events.drain(..).try_for_each(&mut sink).is_break() {
            return Ok(None);
        }
        if state.is_terminal() {
            return Ok(Some(state));
        }
        call.pause(POLL).await?;
        polls = (polls + 1) % POLLS_PER_LOOK_AT_THE_LEASE;
        // Before the logs are read, so that the last read comes after the end.
        if polls == 0 {
            state = call.race(client.existing_lease(lease)).await.map_or(state, |found| found.state);
        }
        let polled = call.race(Box::pin(follower.poll(&source))).await;
        call.check()?;
        let message = match &polled {
            Ok(_) if is_cut_off => Some("the provider answers again".to_owned()),
            Err(error) if !is_cut_off => Some(format!("{error}; still trying")),
            _ => None,
        };
        is_cut_off = polled.is_err();
        events.extend(message.map(|message| LogEvent::Notice { message }));
        events.extend(polled.unwrap_or_default());
    }
}

#[derive(Default)]
struct Follower {
    cursors: HashMap<String, Cursor>,
    /// The containers of which it has been said that their lines cannot be counted.
    repeating: HashSet<String>,
}

impl Follower {
    async fn start(source: &LogSource<'_>) -> Result<(Self, Vec<LogEvent>), Error> {
        let tail = source.query.tail;
        let (logs, asked) = read_until(source, tail, |_, window| window.is_distinct()).await?;
        let scrubber = source.scrubber().await?;
        let mut follower = Self::default();
        let mut events = Vec::new();
        if asked < tail {
            events
                .push(LogEvent::Notice { message: format!("the provider could deliver only the last {asked} lines") });
        }
        for (container, text) in &logs {
            follower.cursors.insert(container.clone(), Cursor::at_end_of(&Window::new(text, asked)));
            let lines = last(text.lines().collect(), tail);
            events.extend(lines.map(|line| LogEvent::Line { container: shown(container), text: scrubber.scrub(line) }));
        }
        Ok((follower, events))
    }

    /// No cursor moves unless this succeeds.
    async fn poll(&mut self, source: &LogSource<'_>) -> Result<Vec<LogEvent>, Error> {
        let unseen = Cursor::default();
        let place = |container: &str, window: &Window<'_>| self.cursors.get(container).unwrap_or(&unseen).place(window);
        let (mut logs, asked) =
            read_until(source, 0, |container, window| place(container, window).is_certain()).await?;
        // A provider gives an empty log for a container that it cannot read just now.
        logs.retain(|_, text| !text.is_empty());
        if logs.is_empty() {
            return Ok(Vec::new());
        }
        // After the logs, so that it knows the secrets of whichever release wrote them.
        let scrubber = source.scrubber().await?;
        let mut events = Vec::new();
        for (container, text) in &logs {
            let window = Window::new(text, asked);
            let name = shown(container);
            let cursor = self.cursors.entry(container.clone()).or_default();
            let place = cursor.place(&window);
            let message = match place {
                Place::Anew => Some(format!("{name} has a new log; the old one's last lines may be missing")),
                Place::Beyond => Some(format!("lines of {name} are missing here: the provider gives the last {asked}")),
                Place::Repeating(_) if self.repeating.insert(container.clone()) => {
                    Some(format!("{name} repeats itself, so its lines cannot be counted and some may be missing"))
                }
                Place::Repeating(_) => None,
                Place::After(_) => {
                    self.repeating.remove(container);
                    None
                }
            };
            events.extend(message.map(|message| LogEvent::Notice { message }));
            let lines = cursor.advance(&window, place).into_iter();
            events.extend(lines.map(|line| LogEvent::Line { container: name.clone(), text: scrubber.scrub(line) }));
        }
        Ok(events)
    }
}

/// The logs in the shortest window of at least `least` lines that is enough for each container, and its length.
async fn read_until(
    source: &LogSource<'_>,
    least: u32,
    is_enough: impl Fn(&str, &Window<'_>) -> bool,
) -> Result<(IndexMap<String, String>, u32), Error> {
    let mut asked = least.max(WINDOWS[0]);
    loop {
        let LogTail { logs, lines } = source.read(asked).await?;
        if lines < asked {
            return Ok((logs, lines));
        }
        match WINDOWS.into_iter().find(|&longer| longer > asked) {
            Some(longer) if logs.iter().any(|(name, text)| !is_enough(name, &Window::new(text, asked))) => {
                asked = longer
            }
            _ => return Ok((logs, asked)),
        }
    }
}
