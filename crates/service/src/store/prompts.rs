//! What became of each prompt: whether it waits in its session's queue, and where its turn is in the log.

use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::de::DeserializeOwned;

use super::{Position, Store, StoreError};
use crate::ids::{EventId, IdempotencyKey, SessionId, TurnId};

const SELECT_STATE: &str =
    "SELECT queued IS NOT NULL, number, after, end_id, end_part, turn_id, fingerprint FROM prompts";

/// A client's key for a prompt, and a hash of what it asked for under that key.
#[derive(Clone, Copy)]
pub(crate) struct Idempotency {
    pub(crate) key: IdempotencyKey,
    pub(crate) fingerprint: [u8; 32],
}

#[derive(Clone, Copy)]
pub(crate) enum PromptState {
    Queued,
    Withdrawn,
    Begun {
        /// Counts the session's turns.
        number: u32,
        /// The last event before the turn.
        after: EventId,
        /// `None` while it runs.
        end: Option<Position>,
    },
}

/// Stored with the first events of a turn, or with its last.
pub(crate) enum TurnMark {
    /// It takes the prompt out of the queue, if that is where it was.
    Began { turn_id: TurnId, number: u32, after: EventId, idempotency: Option<Idempotency> },
    /// `summary` is JSON.
    Ended { turn_id: TurnId, number: u32, summary: String },
}

impl TurnMark {
    pub(super) fn write(&self, db: &Connection, session: &SessionId, end: Position) -> rusqlite::Result<()> {
        match self {
            Self::Began { turn_id, number, after, idempotency } => {
                let sql = "INSERT INTO prompts (turn_id, session, key, fingerprint, number, after) VALUES (?, ?, ?, ?, ?, ?)
                           ON CONFLICT (turn_id) DO UPDATE SET number = excluded.number, after = excluded.after, queued = NULL";
                let (key, fingerprint) = columns(*idempotency);
                db.prepare_cached(sql)?.execute(params![
                    turn_id.as_str(),
                    session.as_str(),
                    key,
                    fingerprint,
                    number,
                    after.0
                ])?;
            }
            Self::Ended { turn_id, number, summary } => {
                db.prepare_cached("INSERT INTO turns (session, number, summary) VALUES (?, ?, ?)")?
                    .execute(params![session.as_str(), number, summary])?;
                db.prepare_cached("UPDATE prompts SET end_id = ?, end_part = ? WHERE turn_id = ?")?
                    .execute(params![end.first_id.0, end.part, turn_id.as_str()])?;
            }
        }
        Ok(())
    }
}

impl Store {
    /// Puts a prompt, as JSON, at the end of its session's queue.
    pub(crate) async fn enqueue(
        &self,
        session: &SessionId,
        turn_id: &TurnId,
        idempotency: Option<Idempotency>,
        prompt: String,
    ) -> Result<(), StoreError> {
        let (session, turn_id, (key, fingerprint)) = (session.clone(), turn_id.clone(), columns(idempotency));
        self.call(move |db| {
            let sql = "INSERT INTO prompts (turn_id, session, key, fingerprint, queued) VALUES (?, ?, ?, ?, ?)";
            db.prepare_cached(sql)?.execute(params![turn_id.as_str(), session.as_str(), key, fingerprint, prompt])?;
            Ok(())
        })
        .await
    }

    /// Its key is kept, so that a late retry does not bring the prompt back.
    pub(crate) async fn withdraw(&self, turn_id: &TurnId) -> Result<(), StoreError> {
        let turn_id = turn_id.clone();
        let sql = "UPDATE prompts SET queued = NULL WHERE turn_id = ?";
        self.call(move |db| Ok(db.prepare_cached(sql)?.execute([turn_id.as_str()]).map(drop)?)).await
    }

    /// The next to run comes first.
    pub(crate) async fn queued<P: DeserializeOwned + Send + 'static>(
        &self,
        session: &SessionId,
    ) -> Result<Vec<P>, StoreError> {
        let session = session.clone();
        self.call(move |db| {
            let sql = "SELECT queued FROM prompts WHERE session = ? AND queued IS NOT NULL ORDER BY place";
            let mut select = db.prepare_cached(sql)?;
            let rows = select.query_map([session.as_str()], |row| row.get::<_, String>(0))?;
            rows.map(|json| Ok(serde_json::from_str(&json?)?)).collect()
        })
        .await
    }

    pub(crate) async fn prompt_state(&self, turn_id: &TurnId) -> Result<Option<PromptState>, StoreError> {
        let turn_id = turn_id.clone();
        self.call(move |db| {
            let mut select = db.prepare_cached(&format!("{SELECT_STATE} WHERE turn_id = ?"))?;
            Ok(select.query_row([turn_id.as_str()], state).optional()?)
        })
        .await
    }

    /// The prompt that was sent with a key, and its fingerprint.
    pub(crate) async fn prompt_with_key(
        &self,
        session: &SessionId,
        key: IdempotencyKey,
    ) -> Result<Option<(TurnId, PromptState, [u8; 32])>, StoreError> {
        let session = session.clone();
        self.call(move |db| {
            let mut select = db.prepare_cached(&format!("{SELECT_STATE} WHERE session = ? AND key = ?"))?;
            let read = |row: &Row<'_>| Ok((row.get::<_, String>(5)?, state(row)?, row.get(6)?));
            let Some((turn_id, state, fingerprint)) =
                select.query_row(params![session.as_str(), key.0], read).optional()?
            else {
                return Ok(None);
            };
            Ok(Some((turn_id.try_into().map_err(StoreError)?, state, fingerprint)))
        })
        .await
    }
}

fn columns(idempotency: Option<Idempotency>) -> (Option<[u8; 32]>, Option<[u8; 32]>) {
    idempotency.map(|Idempotency { key, fingerprint }| (key.0, fingerprint)).unzip()
}

fn state(row: &Row<'_>) -> rusqlite::Result<PromptState> {
    let Some(number) = row.get(1)? else {
        return Ok(if row.get(0)? { PromptState::Queued } else { PromptState::Withdrawn });
    };
    let end = row.get::<_, Option<i64>>(3)?.zip(row.get(4)?);
    let end = end.map(|(first_id, part)| Position { first_id: EventId(first_id), part });
    Ok(PromptState::Begun { number, after: EventId(row.get(2)?), end })
}
