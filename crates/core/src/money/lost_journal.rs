//! Waiting out the transactions of a journal that was lost.
//!
//! A lost journal may hold a signed transaction whose hash and timeout height nobody knows. But it was signed before
//! the loss, with a timeout [`TIMEOUT_BLOCKS`] past a block that existed by then. So once the chain is that far past
//! any block from after the loss, the transaction has landed or never will, and the chain shows which.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{TIMEOUT_BLOCKS, settle::PATIENCE};
use crate::{
    Advice, Error, ErrorKind, FlowHooks, Options, Progress, Purser, call::Call, memo::Memo, runway::seconds_between,
    session::Session,
};

const POLL: Duration = Duration::from_millis(500);
/// A node whose last block is older than the loss by more than this is not waited for.
const MAX_LAG_SECONDS: u64 = 300;

/// How far one signer's wait has come, so that a later command neither skips it nor starts it again.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Wait {
    lost_at: Timestamp,
    /// The last block that could hold a lost transaction. It is absent until a block from after the loss is seen.
    last_height: Option<u64>,
    is_over: bool,
}

impl Memo for Wait {
    const NAME: &str = "lost-journal";
    const VERSION: u64 = 1;
}

impl Purser {
    /// Waits until no transaction of a journal that was set aside can still land. Otherwise it makes no request.
    ///
    /// Every flow does this before it signs. A host calls it before a look-up whose answer must be final.
    #[doc(hidden)]
    pub async fn wait_out_lost_journal(&self, hooks: &dyn FlowHooks<()>, options: &Options) -> Result<(), Error> {
        let sink = |event: &Progress| hooks.on_progress(event);
        let call = Call::new(&*self.clock, options, &sink)?;
        let session = Session::open(self, &call).await?;
        if session.unfinished_wait().await?.is_some() {
            drop(session.take_turn().await.map_err(|error| call.conclude(error))?);
        }
        Ok(())
    }
}

impl Session<'_> {
    pub(super) async fn unfinished_wait(&self) -> Result<Option<Wait>, Error> {
        let Some(lost_at) = self.journal.last_loss().await? else { return Ok(None) };
        let wait: Wait = self.recall().await?;
        if wait.lost_at != lost_at {
            return Ok(Some(Wait { lost_at, ..Wait::default() }));
        }
        if wait.is_over {
            self.chain.require_height(wait.last_height.unwrap_or_default());
            return Ok(None);
        }
        Ok(Some(wait))
    }

    /// The signer's lock must be held, so that no process is still sending what it wrote to the lost journal.
    pub(super) async fn outwait_lost_transactions(&self) -> Result<(), Error> {
        let Some(mut wait) = self.unfinished_wait().await? else { return Ok(()) };
        let reason =
            format!("any transaction of the damaged journal to land or expire, which takes {TIMEOUT_BLOCKS} blocks");
        self.call.emit(Progress::Waiting { reason });
        // This machine's clock may have been fast at the loss, or may be fast still. But the loss is in the past, so it
        // is no later than the present by any clock, the node's included.
        let mut lost_at = wait.lost_at.min(self.clock.now());
        let (mut height, mut advanced_at) = (0, self.clock.elapsed());
        loop {
            let status = self.call.race(self.node_status()).await?;
            lost_at = lost_at.min(status.answered_at.unwrap_or(lost_at));
            if wait.last_height.is_none() && status.time >= lost_at {
                wait.last_height = Some(status.height.saturating_add(TIMEOUT_BLOCKS));
                self.remember(&wait).await?;
            }
            match wait.last_height {
                Some(last_height) if status.height > last_height => {
                    self.chain.require_height(last_height);
                    return Ok(self.remember(&Wait { is_over: true, ..wait }).await?);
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
                (height, advanced_at) = (status.height, self.clock.elapsed());
            } else if self.clock.elapsed() >= advanced_at + PATIENCE {
                let error = could_still_land("the node shows no new block");
                return Err(error
                    .hint("try again when it does, or use another node")
                    .advise(Advice::RunAgainLater)
                    .advise(Advice::UseAnotherNode));
            }
            self.call.pause(POLL).await?;
        }
    }
}

fn could_still_land(why: &str) -> Error {
    Error::new(ErrorKind::QueryFailed, format!("a transaction of the damaged journal could still land: {why}"))
        .note("No other is signed until the node shows that it cannot.")
}
