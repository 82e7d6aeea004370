//! The wallet's operations, fit to show.

use purser_protocol::secrets::Scrubber;

use crate::{
    journal::{HistoryEntry, operation_history},
    model::{Client, Error, Outcome, address_only_session},
    plan::{LearntNames, read_learnt_names},
};

pub(crate) async fn read_history(client: &Client) -> Result<Vec<HistoryEntry>, Error> {
    let session = address_only_session(client).await?;
    let mut history = operation_history(&session).await?;
    let LearntNames(learnt) = read_learnt_names(&session).await;
    for entry in history.iter_mut().filter(|entry| entry.name.is_none()) {
        entry.name = entry.lease_uuid.and_then(|lease| learnt.get(&lease)?.clone());
    }
    // An earlier release recorded a provider's refusal as it came.
    for entry in history.iter_mut().filter(|entry| entry.outcome != Some(Outcome::Done)) {
        let Some(note) = &mut entry.note else { continue };
        let manifest = match entry.lease_uuid {
            Some(lease) => client.saved_manifest_of(lease).await,
            None => None,
        };
        *note = Scrubber::new(manifest).scrub(note);
    }
    Ok(history)
}
