//! A session's events, stored as the bytes that a stream sends.
//!
//! A row holds a batch of frames, or one part of a large batch. A reader therefore never parses an event, and holds
//! little memory however large an event is. A large batch is written over several transactions, its first part last, so
//! it exists only once that part does.

use std::{
    io::{self, Write},
    mem,
    ops::Range,
};

use bytes::Bytes;
use jiff::Timestamp;
use rusqlite::{Connection, params};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Store, StoreError};
use crate::{
    event::Event,
    ids::{EventId, SessionId, TurnId},
    json::Json,
};

const PIECE_BYTES: usize = 64 << 10;
/// A field that is longer is not read again after a crash.
const MAX_REPLAYED_BYTES: usize = 1 << 20;
/// `id`, `event`, `data` and a blank one. JSON has no line break of its own.
const LINES_PER_FRAME: usize = 4;

/// Names a row of the log. The default comes before them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(super) first_id: EventId,
    pub(super) part: i64,
}

/// Consecutive events of one session, as server-sent event frames.
#[derive(Clone)]
pub(crate) struct Batch {
    first_id: EventId,
    pub(crate) last_id: EventId,
    pub(crate) frames: Bytes,
}

/// The `data` of a frame.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Event")]
pub(crate) struct Envelope<'a> {
    #[serde(flatten)]
    event: &'a Event,
    #[serde(flatten)]
    stamp: Stamp<'a>,
}

/// What all the events of a batch share.
#[derive(Serialize, JsonSchema)]
struct Stamp<'a> {
    session_id: &'a SessionId,
    turn_id: &'a TurnId,
    /// Unix time in seconds.
    timestamp: f64,
}

impl Batch {
    pub(crate) fn render(events: Vec<Event>, after: EventId, session_id: &SessionId, turn_id: &TurnId) -> Option<Self> {
        let timestamp = Timestamp::now().as_millisecond() as f64 / 1000.0;
        // Escapes can double a text. Growing would copy it, whereas room that is never written takes no memory.
        let mut frames = Vec::with_capacity(2 * events.iter().map(Event::size).sum::<usize>());
        let mut last_id = after;
        // Each `data` is an `Envelope`, joined from its two objects so that the stamp is written out only once.
        let mut stamp = serde_json::to_vec(&Stamp { session_id, turn_id, timestamp }).expect("a stamp has string keys");
        stamp[0] = b',';
        for event in events {
            last_id = last_id.next();
            write_open_frame(&mut frames, last_id, &event).expect("events have string keys");
            frames.extend_from_slice(&stamp);
            frames.extend_from_slice(b"\n\n");
        }
        // It is held until it is stored, and when many turns end together each has a large one.
        frames.shrink_to_fit();
        (last_id > after).then(|| Self { first_id: after.next(), last_id, frames: frames.into() })
    }

    pub(crate) fn end(&self) -> Position {
        Position { first_id: self.first_id, part: ((self.frames.len() - 1) / PIECE_BYTES) as i64 }
    }

    pub(super) fn parts(&self) -> usize {
        self.frames.len().div_ceil(PIECE_BYTES)
    }

    /// Returns how many bytes that was.
    pub(super) fn write(&self, db: &Connection, session: &SessionId, parts: Range<usize>) -> rusqlite::Result<usize> {
        let sql = "INSERT INTO pieces (session, first_id, part, last_id, bytes) VALUES (?, ?, ?, ?, ?)";
        let mut insert = db.prepare_cached(sql)?;
        let mut written = 0;
        for (part, bytes) in (0_i64..).zip(self.frames.chunks(PIECE_BYTES)).take(parts.end).skip(parts.start) {
            insert.execute(params![session.as_str(), self.first_id.0, part, self.last_id.0, bytes])?;
            written += bytes.len();
        }
        Ok(written)
    }
}

/// Writes a frame up to the last field of its event.
fn write_open_frame(frames: &mut Vec<u8>, id: EventId, event: &Event) -> io::Result<()> {
    frames.extend_from_slice(b"id: ");
    serde_json::to_writer(&mut *frames, &id)?;
    // Nearly all events are of this type, and all but its text is fixed.
    if let Event::TextDelta { text } = event {
        frames.extend_from_slice(b"\nevent: text_delta\ndata: {\"type\":\"text_delta\",\"text\":");
        return Ok(serde_json::to_writer(frames, text)?);
    }
    write!(frames, "\nevent: {}\ndata: ", <&str>::from(event))?;
    serde_json::to_writer(&mut *frames, event)?;
    frames.pop();
    Ok(())
}

/// A reader's place in a session's log.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    /// The last row that was read.
    pub(crate) position: Position,
    /// What the reader already has of the rows to come, when it began inside a batch.
    skip_lines: usize,
}

impl Cursor {
    pub(crate) fn at(position: Position) -> Self {
        Self { position, skip_lines: 0 }
    }

    fn unread<'a>(&mut self, mut bytes: &'a [u8]) -> &'a [u8] {
        while self.skip_lines > 0 {
            let Some(end) = memchr::memchr(b'\n', bytes) else { return &[] };
            bytes = &bytes[end + 1..];
            self.skip_lines -= 1;
        }
        bytes
    }
}

impl Store {
    /// A cursor whose first event is the one that follows `after`, which must exist.
    pub(crate) async fn seek(&self, session: &SessionId, after: EventId) -> Result<Cursor, StoreError> {
        let session = session.clone();
        self.call(move |db| {
            let sql = "SELECT max(first_id) FROM pieces WHERE session = ? AND first_id <= ?";
            let first_id: i64 =
                db.prepare_cached(sql)?.query_row(params![session.as_str(), after.next().0], |row| row.get(0))?;
            let skip_lines = (after.next().0 - first_id) as usize * LINES_PER_FRAME;
            Ok(Cursor { position: Position { first_id: EventId(first_id), part: -1 }, skip_lines })
        })
        .await
    }

    /// Moves the cursor towards `until` and returns what it passed. That may end inside a frame.
    pub(crate) async fn read(
        &self,
        session: &SessionId,
        cursor: &mut Cursor,
        until: Position,
    ) -> Result<Bytes, StoreError> {
        let (session, start) = (session.clone(), *cursor);
        let (bytes, moved) = self.call(move |db| read(db, &session, start, until)).await?;
        *cursor = moved;
        Ok(bytes)
    }

    /// Shows `visit` each event that follows `after`, up to `until`.
    pub(crate) async fn replay(
        &self,
        session: &SessionId,
        after: EventId,
        until: Position,
        mut visit: impl FnMut(Event),
    ) -> Result<(), StoreError> {
        let (mut cursor, mut line) = (self.seek(session, after).await?, Vec::new());
        while cursor.position < until {
            for part in self.read(session, &mut cursor, until).await?.split_inclusive(|&byte| byte == b'\n') {
                line.extend(part);
                if line.ends_with(b"\n") {
                    // An event nested too deeply to parse again must not make its session unrecoverable.
                    let line = Bytes::from(mem::take(&mut line));
                    let data = line.strip_prefix(b"data: ").and_then(|json| Json::parse(line.slice_ref(json)).ok());
                    if let Some(event) = data.and_then(|data| serde_json::from_value(outline(&data)).ok()) {
                        visit(event);
                    }
                }
            }
        }
        Ok(())
    }
}

/// An event without its very long fields. Ending a turn needs none of them, and as a tree one could fill the memory.
fn outline(event: &Json) -> Value {
    let field = |(key, value): (&str, &Json)| match value.size() {
        ..MAX_REPLAYED_BYTES => (key.to_owned(), serde_json::to_value(value).unwrap_or_default()),
        _ if key == "event" => (key.to_owned(), outline(value)),
        _ => (key.to_owned(), " […] ".into()),
    };
    event.fields().map(field).collect()
}

fn read(
    db: &Connection,
    session: &SessionId,
    mut cursor: Cursor,
    until: Position,
) -> Result<(Bytes, Cursor), StoreError> {
    let mut select = db.prepare_cached(
        "SELECT first_id, part, bytes FROM pieces WHERE session = ? AND (first_id, part) > (?, ?) ORDER BY first_id, part",
    )?;
    let mut rows = select.query(params![session.as_str(), cursor.position.first_id.0, cursor.position.part])?;
    let mut bytes = Vec::new();
    while cursor.position < until && bytes.len() < PIECE_BYTES / 2 {
        let row = rows.next()?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
        cursor.position = Position { first_id: EventId(row.get(0)?), part: row.get(1)? };
        bytes.extend(cursor.unread(row.get_ref(2)?.as_blob().map_err(rusqlite::Error::from)?));
    }
    Ok((bytes.into(), cursor))
}

/// Where a session's log ends, once the parts of any batch that was never finished are removed.
pub(super) fn end(db: &Connection, session: &SessionId) -> rusqlite::Result<(Position, EventId)> {
    let sql = "SELECT first_id, part, last_id, EXISTS (SELECT 1 FROM pieces AS first
                   WHERE first.session = last.session AND first.first_id = last.first_id AND first.part = 0)
               FROM pieces AS last WHERE session = ? ORDER BY first_id DESC, part DESC LIMIT 1";
    loop {
        let (position, last_id, is_whole) = db.prepare_cached(sql)?.query_row([session.as_str()], |row| {
            Ok((Position { first_id: EventId(row.get(0)?), part: row.get(1)? }, EventId(row.get(2)?), row.get(3)?))
        })?;
        if is_whole {
            return Ok((position, last_id));
        }
        forget_from(db, session, position.first_id)?;
    }
}

pub(super) fn forget_from(db: &Connection, session: &SessionId, first_id: EventId) -> rusqlite::Result<()> {
    let sql = "DELETE FROM pieces WHERE session = ? AND first_id >= ?";
    db.prepare_cached(sql)?.execute(params![session.as_str(), first_id.0]).map(drop)
}
