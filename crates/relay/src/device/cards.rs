//! The cards that local clients have been shown, so that a client which names no card approves the one that it saw.
//!
//! Asking the machine again would not do: whoever posed as it could show one card, and leave before the answer.

use std::{collections::HashMap, sync::Mutex};

use memchr::memmem;
use serde_json::Value;

use crate::{MachineId, Reply, keys::sha256, lock, wire::card_digest};

/// Past this, no new card is noted. Forgetting old ones would let a flood erase a disagreement.
const MAX_CARDS: usize = 100_000;

/// A request that was shown in two forms has no digest.
#[derive(Default)]
pub(super) struct ShownCards(Mutex<HashMap<[u8; 32], Option<String>>>);

impl ShownCards {
    pub(super) fn note_snapshot(&self, machine: MachineId, reply: &Reply) {
        if may_hold_card(&reply.body) {
            let snapshot = reply.value();
            snapshot["pending_requests"].as_array().into_iter().flatten().for_each(|it| self.note(machine, it));
        }
    }

    pub(super) fn note_events(&self, machine: MachineId, events: &[u8]) {
        if may_hold_card(events) {
            let data = events.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"data:"));
            data.filter_map(|data| serde_json::from_slice(data).ok()).for_each(|event| self.note(machine, &event));
        }
    }

    /// `None` if no card was shown for this request.
    pub(super) fn digest(&self, machine: MachineId, request_id: &Value) -> Result<Option<String>, Reply> {
        match lock(&self.0).get(&slot(machine, request_id)) {
            Some(None) => Err(Reply::forbidden("this request was shown as two different cards; decline it")),
            shown => Ok(shown.cloned().flatten()),
        }
    }

    fn note(&self, machine: MachineId, request: &Value) {
        if request["needs_approval_key"] != true {
            return;
        }
        let (slot, digest) = (slot(machine, &request["request_id"]), Some(card_digest(request)));
        let mut cards = lock(&self.0);
        let has_room = cards.len() < MAX_CARDS;
        match cards.get_mut(&slot) {
            Some(earlier) if *earlier != digest => *earlier = None,
            None if has_room => drop(cards.insert(slot, digest)),
            _ => {}
        }
    }
}

/// Most events are not worth parsing. An escape could spell the field too.
fn may_hold_card(json: &[u8]) -> bool {
    memmem::find(json, b"needs_approval_key").is_some() || memmem::find(json, b"\\u00").is_some()
}

fn slot(machine: MachineId, request_id: &Value) -> [u8; 32] {
    sha256(format!("{machine} {request_id}").as_bytes())
}
