//! Telling a node that shows the chain as it is from one that shows it as it was.

use jiff::Timestamp;
use purser_protocol::chain::NodeStatus;

use crate::model::{
    advice::Advice,
    error::{Error, ErrorKind},
    runway::{DAY, describe_runway, seconds_between},
};

/// The chain makes a block every few seconds, even with nothing to put in it.
const OLDEST_BLOCK_SECONDS: u64 = 600;
/// A wrong time zone puts this machine's clock hours out, but not a day.
const WORST_CLOCK_ERROR_SECONDS: u64 = DAY;

/// A node that has stopped still answers every query, from its last block. Nothing that it says is then known to hold.
pub(super) fn require_current_node(status: &NodeStatus, now: Timestamp) -> Result<(), Error> {
    if status.catching_up {
        let error = Error::new(ErrorKind::QueryFailed, "the node is still catching up with the chain");
        return Err(error.hint("wait for it, or use another node").advise(Advice::UseAnotherNode));
    }
    let age = seconds_between(status.time, now);
    // This machine's clock may be fast, so a short delay counts only if the node's own clock shows it too.
    let confirmed_age = status.answered_at.map_or(0, |answered_at| age.min(seconds_between(status.time, answered_at)));
    if confirmed_age <= OLDEST_BLOCK_SECONDS && age <= WORST_CLOCK_ERROR_SECONDS {
        return Ok(());
    }
    let message = format!(
        "the node's last block is {} old, from {:.0}, so the state of the chain is unknown",
        describe_runway(age),
        status.time
    );
    let hint = match confirmed_age > OLDEST_BLOCK_SECONDS {
        true => "use another node, or wait for this one to follow the chain again",
        false => "check this machine's clock; if that is right, use another node",
    };
    Err(Error::new(ErrorKind::QueryFailed, message)
        .detail("last_block_time", status.time)
        .hint(hint)
        .advise(Advice::UseAnotherNode))
}
