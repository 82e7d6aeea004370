//! Waiting out the transactions of a journal that was lost.
//!
//! A lost journal may hold a signed transaction whose hash and timeout height nobody knows. But it was signed before
//! the loss, with a timeout [`TIMEOUT_BLOCKS`] past a block that existed by then. So once the chain is that far past
//! any block from after the loss, the transaction has landed or never will, and the chain shows which.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    send::{TIMEOUT_BLOCKS, take_signers_turn},
    settle::PATIENCE,
};
use crate::{
    journal::{SideDocument, read_side_document, write_side_document},
    model::{Advice, Call, Client, Error, ErrorKind, FlowHooks, Options, Progress, Session, seconds_between},
};

const POLL: Duration = Duration::from_millis(500);
/// A node whose last block is older than the loss by more than this is not waited for.
const MAX_LAG_SECONDS: u64 = 300;

/// How far one signer's wait has come, so that a later command neither skips it nor starts it again.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct LostJournalWait {
    lost_at: Timestamp,
    /// The last block that could hold a lost transaction. It is absent until a block from after the loss is seen.
    last_height: Option<u64>,
    is_over: bool,
}

impl SideDocument for LostJournalWait {
    const NAME: &str = "lost-journal";
    const VERSION: u64 = 1;
}

pub(crate) async fn wait_out_lost_journal(
    client: &Client,
    hooks: &dyn FlowHooks<()>,
    options: &Options,
) -> Result<(), Error> {
    let sink = |event: &Progress| hooks.on_progress(event);
    let call = Call::new(&*client.clock, options, &sink)?;
    let session = Session::open(client, &call).await?;
    if unfinished_lost_journal_wait(&session).await?.is_some() {
        drop(take_signers_turn(&session).await.map_err(|error| call.conclude(error))?);
    }
    Ok(())
}

pub(super) async fn unfinished_lost_journal_wait(session: &Session<'_>) -> Result<Option<LostJournalWait>, Error> {
    let Some(lost_at) = session.journal.last_loss().await? else { return Ok(None) };
    let wait: LostJournalWait = read_side_document(session).await?;
    if wait.lost_at != lost_at {
        return Ok(Some(LostJournalWait { lost_at, ..LostJournalWait::default() }));
    }
    if wait.is_over {
        session.chain.require_height(wait.last_height.unwrap_or_default());
        return Ok(None);
    }
    Ok(Some(wait))
}

/// The signer's lock must be held, so that no process is still sending what it wrote to the lost journal.
pub(super) async fn outwait_lost_transactions(session: &Session<'_>) -> Result<(), Error> {
    let Some(mut wait) = unfinished_lost_journal_wait(session).await? else { return Ok(()) };
    let reason =
        format!("any transaction of the damaged journal to land or expire, which takes {TIMEOUT_BLOCKS} blocks");
    session.call.emit(Progress::Waiting { reason });
    // This machine's clock may have been fast at the loss, or may be fast still. But the loss is in the past, so it
    // is no later than the present by any clock, the node's included.
    let mut lost_at = wait.lost_at.min(session.clock.now());
    let mut height = 0;
    let mut advanced_at = session.clock.elapsed();
    loop {
        let status = session.call.race(session.node_status()).await?;
        lost_at = lost_at.min(status.answered_at.unwrap_or(lost_at));
        if wait.last_height.is_none() && status.time >= lost_at {
            wait.last_height = Some(status.height.saturating_add(TIMEOUT_BLOCKS));
            write_side_document(session, &wait).await?;
        }
        match wait.last_height {
            Some(last_height) if status.height > last_height => {
                session.chain.require_height(last_height);
                return Ok(write_side_document(session, &LostJournalWait { is_over: true, ..wait }).await?);
            }
            None if seconds_between(status.time, lost_at) > MAX_LAG_SECONDS => {
                let why = format!("the node's last block, of {:.0}, is older than the journal's loss", status.time);
                return Err(could_still_land(&why)
                    .hint("use another node, or correct this machine's clock")
                    .advise(Advice::UseAnotherNode));
            }
            _ => {}
        }
        if status.height > height {
            height = status.height;
            advanced_at = session.clock.elapsed();
        } else if session.clock.elapsed() >= advanced_at + PATIENCE {
            let error = could_still_land("the node shows no new block");
            return Err(error
                .hint("try again when it does, or use another node")
                .advise(Advice::RunAgainLater)
                .advise(Advice::UseAnotherNode));
        }
        session.call.pause(POLL).await?;
    }
}

fn could_still_land(why: &str) -> Error {
    Error::new(ErrorKind::QueryFailed, format!("a transaction of the damaged journal could still land: {why}"))
        .note("No other is signed until the node shows that it cannot.")
}
