//! Learning which apps the wallet has, before another is planned.

use std::{collections::HashMap, time::Duration};

use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
};

use super::{Deploy, planning::Audience};
use crate::{
    Error, Progress,
    identity::Identity,
    plan::{Outline, Wanted},
    runway::seconds_between,
    snapshot::Snapshot,
};

/// How long after its creation a pending lease is still expected to start. After that it is a risk.
const START_SECONDS: u64 = 120;
const MAX_WAITS: usize = 32;
const POLL: Duration = Duration::from_millis(500);

impl Deploy<'_> {
    /// A pending lease from another machine may be this app with another manifest, and a provider shows a
    /// manifest only once its lease is active. So a named app waits for such a lease.
    pub(super) async fn survey(&self, wanted: &Wanted, audience: Audience) -> Result<(Snapshot, Outline), Error> {
        let session = &self.session;
        let mut awaited = Vec::new();
        loop {
            let seen = Box::pin(session.observe(wanted.spec.custom_domain())).await?;
            let identities = match wanted.name.is_some() && wanted.existing(&seen).is_none() {
                true => session.identify(&seen.leases, &seen.providers).await?,
                false => HashMap::new(),
            };
            let outline = Outline::new(wanted, &seen, &identities, session)?;
            let left =
                |lease: &Lease| START_SECONDS.saturating_sub(seconds_between(lease.created_at, seen.wallet.time));
            let newcomer = seen.leases.iter().find(|lease| {
                lease.state == LeaseState::Pending
                    && identities.get(&lease.uuid) == Some(&Identity::Unknown)
                    && left(lease) > 0
                    && !awaited.contains(&lease.uuid)
            });
            let Some(lease) = newcomer.filter(|_| audience != Audience::Reader && awaited.len() < MAX_WAITS) else {
                return Ok((seen, outline));
            };
            awaited.push(lease.uuid);
            self.await_start(lease.uuid, Duration::from_secs(left(lease))).await?;
        }
    }

    async fn await_start(&self, lease: LeaseUuid, limit: Duration) -> Result<(), Error> {
        let session = &self.session;
        let reason = format!("lease {lease}, made elsewhere, to start and show which app it is");
        session.call.emit(Progress::Waiting { reason });
        let deadline = session.clock.elapsed() + limit;
        while session.clock.elapsed() < deadline {
            session.call.pause(POLL).await?;
            if session.chain.lease(lease).await?.is_some_and(|lease| lease.state != LeaseState::Pending) {
                break;
            }
        }
        Ok(())
    }
}
