//! How far a lease has come in a move, by its releases.

use purser_protocol::{LeaseUuid, provider::Release};

use super::releases::{ProviderReleases, has_worked, worked};
use crate::{
    model::{Advice, Arrival, Error, MoveMark},
    plan::manifest_diff::is_same_manifest,
};

impl ProviderReleases {
    /// The mark of the manifest that runs.
    pub(crate) fn move_mark(&self) -> Option<MoveMark> {
        MoveMark::of(&self.good()?.1)
    }

    /// The lease for which this one is held.
    pub(crate) fn held_for(&self) -> Option<LeaseUuid> {
        if let MoveMark::HeldFor(successor) = self.move_mark()? { Some(successor) } else { None }
    }

    /// The releases from the first that was to hold it for `successor`. One that failed may still have run for a while.
    pub(crate) fn since_hold_for(&self, successor: LeaseUuid) -> impl Iterator<Item = &Release> {
        self.releases.iter().skip_while(move |release| !is_hold_for(release, successor))
    }

    /// Whether it is held for `successor`, and has run nothing else since it first was.
    pub(crate) fn has_stayed_held_for(&self, successor: LeaseUuid) -> bool {
        self.held_for() == Some(successor) && self.since_hold_for(successor).all(|found| is_hold_for(found, successor))
    }

    /// Whether a release after this one was to hold it for another lease.
    pub(crate) fn has_been_held_since(&self, version: u64) -> bool {
        let later = self.releases.iter().filter(|release| release.version > version).filter_map(Release::manifest);
        later.filter_map(|manifest| MoveMark::of(&manifest)).any(|mark| matches!(mark, MoveMark::HeldFor(_)))
    }

    /// Present if it is the new lease of a move, and no release has yet tried to start its app.
    pub(crate) fn awaited_data(&self) -> Option<Arrival> {
        let arrival = Arrival::of(&self.good()?.1)?;
        let has_only_been_held = worked(&self.releases).all(|(_, manifest)| Arrival::of(&manifest).is_some());
        (has_only_been_held && self.failed_start().is_none() && !self.began_filled()).then_some(arrival)
    }

    /// Only a lease that is restored from a move's new lease begins so. Its releases do not show whether that one ran
    /// the app, so it may have writes of its own.
    fn began_filled(&self) -> bool {
        let first = self.releases.iter().find(|release| release.version == 1).and_then(Release::manifest);
        first.and_then(|manifest| Arrival::of(&manifest)).is_some_and(|arrival| arrival.filling.is_some())
    }

    /// Whether it runs a manifest of a move's new lease, whatever it ran before that.
    pub(crate) fn is_held_as_new_lease(&self) -> bool {
        matches!(self.move_mark(), Some(MoveMark::Arrival(_)))
    }

    /// The last release that was to start the app on a move's new lease, if none has done so well.
    pub(crate) fn failed_start(&self) -> Option<u64> {
        let mut is_filled = false;
        let mut starts = Vec::new();
        let mut failed_jobs = Vec::new();
        for (release, manifest) in self.releases.iter().filter_map(|release| Some((release, release.manifest()?))) {
            match MoveMark::of(&manifest) {
                Some(MoveMark::Arrival(arrival)) => {
                    is_filled |= arrival.filling.is_some();
                    failed_jobs.extend(arrival.failed_start);
                }
                Some(MoveMark::HeldFor(_)) => {}
                None if is_filled => starts.push(release),
                None if has_worked(release) => return None,
                None => {}
            }
        }
        let has_failed = |start: &&Release| !has_worked(start) || failed_jobs.contains(&start.version);
        starts.last().filter(|_| starts.iter().all(has_failed)).map(|start| start.version)
    }

    /// Whether nothing is lost with it. While its provider is at work, that may be on the start of its app.
    pub(crate) fn has_only_awaited_data(&self) -> bool {
        self.awaited_data().is_some() && !self.is_busy()
    }

    /// Whether its app has started after the cold snapshots of `source` were taken.
    pub(crate) fn has_taken_over_from(&self, source: LeaseUuid) -> bool {
        let is_filled = |arrival: Arrival| arrival.source_lease() == Some(source) && arrival.filling.is_some();
        self.awaited_data().is_none() && self.last_arrival().is_some_and(is_filled)
    }

    /// What it last awaited, if it began as the new lease of a move.
    pub(crate) fn last_arrival(&self) -> Option<Arrival> {
        worked(&self.releases).find_map(|(_, manifest)| Arrival::of(&manifest))
    }

    /// The last release that ran the app: one that worked outside a move, or else a start that failed.
    pub(crate) fn last_in_service(&self) -> Option<(u64, Vec<u8>)> {
        worked(&self.releases).find(|(_, manifest)| MoveMark::of(manifest).is_none()).or_else(|| {
            let start = self.failed_start()?;
            Some((start, self.releases.iter().find(|release| release.version == start)?.manifest()?))
        })
    }

    /// What ends its hold for another lease. A start that has failed is not tried again.
    pub(crate) fn manifest_before_hold(&self) -> Option<Vec<u8>> {
        let before = match self.failed_start() {
            Some(_) => worked(&self.releases).find(|(_, manifest)| Arrival::of(manifest).is_some()),
            None => self.last_in_service(),
        };
        before.map(|(_, manifest)| manifest)
    }

    /// Whether the app, holds apart, is still as it was in this release.
    pub(crate) fn is_still_app_of(&self, release: u64) -> bool {
        let then = self.releases.iter().find(|found| found.version == release).and_then(Release::manifest);
        then.zip(self.last_in_service()).is_some_and(|(then, (_, now))| is_same_manifest(&then, &now))
    }

    /// For a change that would start a held app, or that the app's other lease would not get.
    pub(crate) fn require_no_move(&self, lease: LeaseUuid) -> Result<(), Error> {
        if self.move_mark().is_none() {
            return self.good().map_or(Ok(()), |(_, manifest)| MoveMark::require_readable(&manifest));
        }
        Err(Error::invalid(format!("lease {lease} is held for a move of its app's data"))
            .with_lease(lease)
            .hint("finish the move first: resume it, or deploy the app")
            .advise(Advice::Resume)
            .advise(Advice::Deploy))
    }
}

fn is_hold_for(release: &Release, successor: LeaseUuid) -> bool {
    release.manifest().and_then(|manifest| MoveMark::of(&manifest)) == Some(MoveMark::HeldFor(successor))
}
