//! Whether a new lease gets data, from where, and what a plan says of that.

use std::time::Duration;

use purser_protocol::{LeaseUuid, chain::LeaseState, manifest::Service, provider::Release, text::clean};

use super::{
    app_leases::{AppLeases, KeptLease, ReplacedLease},
    items,
    manifest_diff::is_same_manifest,
    observed::{LeaseHoldings, ProviderReleases, Snapshot},
    snapshot_choice::last_snapshots,
    wanted::WantedApp,
};
use crate::{
    journal::MoveRole,
    model::{
        Advice, Arrival, BackupSnapshot, Client, Difference, Error, ErrorKind, MoveMark, MoveSource, PlannedItem,
        Remark, RemarkKind, Risk, RiskKind, SnapshotChoice, Subject, Volumes,
        launcher::{backed_up_volumes, is_under},
        list_briefly, manifest_without_move,
    },
};

/// How long a provider waits for the old lease's programs to stop.
const STOP_SECONDS: u64 = 30;
/// What each service adds to the three releases during which the app is down. A provider waits for one after another.
const SERVICE_SECONDS: u64 = 15;
/// How fast a move saves data or brings it back on half a core: a quarter of what the benchmark gives for two.
const BYTES_A_SECOND: u64 = 45_000_000;

#[derive(Default)]
pub(crate) struct MoveReview {
    pub(crate) remarks: Vec<Remark>,
    pub(crate) risks: Vec<Risk>,
}

impl KeptLease {
    pub(crate) fn held_for(&self) -> Option<LeaseUuid> {
        self.deployed.as_ref()?.held_for()
    }

    /// Present, with its manifest, if it has yet to get its data.
    pub(crate) fn awaited_data(&self) -> Option<(Arrival, Vec<u8>)> {
        match &self.deployed {
            Some(deployed) => Some((deployed.awaited_data()?, deployed.good()?.1)),
            None => {
                let manifest = self.first_manifest.clone()?.into_bytes();
                Some((Arrival::of(&manifest)?, manifest))
            }
        }
    }
}

impl AppLeases {
    /// Tells the leases that an earlier move has left from those with data of their own, and puts the latter first.
    pub(crate) fn assign_roles(&mut self) -> Result<(), Error> {
        for (_, deployed) in self.releases() {
            deployed.good().map_or(Ok(()), |(_, manifest)| MoveMark::require_readable(&manifest))?;
        }
        for index in 0..self.replaced.len() {
            let ReplacedLease { lease, deployed, .. } = &self.replaced[index];
            self.replaced[index].role = match deployed {
                Some(deployed) if deployed.awaited_data().is_some() => Some(MoveRole::Spare),
                Some(deployed) if self.is_superseded(lease.uuid, deployed) => Some(MoveRole::Superseded),
                _ => None,
            };
            self.replaced[index].left_behind = self.left_behind_by_failed_move(&self.replaced[index]);
        }
        self.replaced.sort_by_key(|old| old.role);
        Ok(())
    }

    /// A move may leave volumes behind, and their loss is accepted for that move alone, which must then succeed.
    fn left_behind_by_failed_move(&self, old: &ReplacedLease) -> Option<LeaseHoldings> {
        let successor = old.deployed.as_ref()?.held_for()?;
        let (_, new) = self.releases().find(|(lease, new)| *lease == successor && new.failed_start().is_some())?;
        let carried = new.last_arrival()?.source?.volumes;
        Some(old.holdings.as_ref()?.without(&carried, &carried))
    }

    /// What each lease runs, as far as its provider has said.
    pub(crate) fn releases(&self) -> impl Iterator<Item = (LeaseUuid, &ProviderReleases)> {
        let kept = self.kept.iter().map(|kept| (kept.lease.uuid, &kept.deployed));
        let all = kept.chain(self.replaced.iter().map(|old| (old.lease.uuid, &old.deployed)));
        all.filter_map(|(lease, deployed)| Some((lease, deployed.as_ref()?)))
    }

    pub(crate) fn is_superseded(&self, lease: LeaseUuid, deployed: &ProviderReleases) -> bool {
        self.releases().any(|(other, new)| deployed.has_stayed_held_for(other) && new.has_taken_over_from(lease))
    }

    /// The replaced leases that may have data which no other has.
    pub(crate) fn serving(&self) -> impl Iterator<Item = &ReplacedLease> {
        let is_serving = |old: &&ReplacedLease| matches!(old.role, None | Some(MoveRole::Source));
        self.replaced.iter().filter(|old| old.lease.state == LeaseState::Active).filter(is_serving)
    }

    /// Whether a lease that awaits this is on the way to what is asked for now.
    pub(crate) fn may_continue(&self, arrival: &Arrival, choice: Option<&SnapshotChoice>) -> bool {
        match (&self.serving().collect::<Vec<_>>()[..], &arrival.source) {
            ([], _) if arrival.chosen.is_empty() => {
                arrival.filling.is_some() && !matches!(choice, Some(SnapshotChoice::Named(_)))
            }
            ([], _) => choice.is_none() || arrival.answers(choice),
            ([old], Some(source)) => {
                let is_unchanged = old.deployed.as_ref().is_some_and(|now| now.is_still_app_of(source.release));
                old.lease.uuid == source.lease && is_unchanged && arrival.answers(choice)
            }
            _ => false,
        }
    }

    /// The lease that has the wanted sizes, if it has the wrong data or a move has left it behind.
    pub(crate) fn unfit_kept_lease(&self, wanted: &WantedApp) -> Result<Option<LeaseUuid>, Error> {
        let choice = wanted.start_from.as_ref();
        if let Some(old) = self.serving().next().filter(|_| choice == Some(&SnapshotChoice::Last)) {
            let uuid = old.lease.uuid;
            return Err(Error::new(ErrorKind::AppExists, format!("this app has the active lease {uuid}"))
                .with_lease(uuid)
                .hint("to go back in time, name the snapshot")
                .advise(Advice::RestoreSnapshot));
        }
        let Some(kept) = &self.kept else { return Ok(None) };
        let fits = match kept.awaited_data() {
            Some((arrival, manifest)) => {
                let app = manifest_without_move(&manifest)?;
                let is_as_wanted =
                    is_same_manifest(app.as_bytes(), wanted.with_values_of(&app).plain_manifest().as_bytes());
                is_as_wanted && self.may_continue(&arrival, choice)
            }
            None => {
                choice.is_none() && !kept.deployed.as_ref().is_some_and(|now| self.is_superseded(kept.lease.uuid, now))
            }
        };
        Ok((!fits).then_some(kept.lease.uuid))
    }

    /// Makes the app's only lease with data the source of a move, if any of its volumes is among `places`.
    ///
    /// The services in `going_back` start on an earlier snapshot, so a plan does not say that their data is kept.
    pub(super) fn take_source(&mut self, places: &Volumes, going_back: Vec<&String>) -> Option<MoveSource> {
        let [only] = self.serving().map(|old| old.lease.uuid).collect::<Vec<_>>()[..] else { return None };
        let old = self.replaced.iter_mut().find(|old| old.lease.uuid == only)?;
        let (release, _) = old.deployed.as_ref()?.last_in_service()?;
        let holdings = old.holdings.as_ref()?;
        let volumes = holdings.volumes_to_carry(&old.lease, places);
        if volumes.is_empty() {
            return None;
        }
        old.holdings = Some(holdings.without(&volumes, places));
        old.carried.clone_from(&volumes);
        old.carried.retain(|service, _| !going_back.contains(&service));
        old.role = Some(MoveRole::Source);
        Some(MoveSource { lease: only, release, volumes })
    }
}

/// What a spec's lease is to await, if anything.
pub(crate) fn plan_arrival(
    client: &Client,
    wanted: &WantedApp,
    app_leases: &mut AppLeases,
    seen: &Snapshot,
    review: &mut MoveReview,
) -> Result<Option<Arrival>, Error> {
    let chosen = wanted.chosen_snapshots.as_ref().map_or(&[][..], |chosen| &chosen.snapshots);
    let all = wanted.repository_look.as_ref().map_or(&[][..], |look| &look.snapshots);
    let arrival = match &app_leases.kept {
        Some(kept) => {
            let Some((arrival, manifest)) = kept.awaited_data() else { return Ok(None) };
            let places = places_on_disk(client, backed_up_volumes(&manifest), &kept.items);
            app_leases.take_source(&places, arrival.chosen.keys().collect());
            arrival
        }
        None if wanted.values.as_ref().is_none_or(|values| values.backup.is_none()) => return Ok(None),
        None => {
            let (_, items) = items::resolve(wanted, seen, app_leases, client)?;
            let places = places_on_disk(client, wanted.launchers.backed_up_volumes(), &items);
            let Some(arrival) = new_arrival(app_leases, &places, chosen, review)? else {
                review.risks.extend(risk_of_starting_empty(app_leases, &places, all));
                return Ok(None);
            };
            arrival
        }
    };
    review_arrival(&arrival, app_leases, all, review)?;
    Ok(Some(arrival))
}

pub(crate) fn places_on_disk(client: &Client, mut backed_up: Volumes, items: &[PlannedItem]) -> Volumes {
    for item in items.iter().filter(|item| client.network.has_disk(&item.sku) == Some(false)) {
        backed_up.remove(item.service_name.as_deref().unwrap_or(Service::SINGLE_NAME));
    }
    backed_up
}

/// `None` if there is nothing to bring.
pub(super) fn new_arrival(
    app_leases: &mut AppLeases,
    places: &Volumes,
    chosen: &[BackupSnapshot],
    review: &mut MoveReview,
) -> Result<Option<Arrival>, Error> {
    let mut arrival = Arrival::default();
    let mut homeless = Vec::new();
    for snapshot in chosen {
        // A copy by PostgreSQL's own tool has only the database's folder, which may lie deeper.
        let own = places.get(&snapshot.service).map_or(&[][..], Vec::as_slice);
        let has_place = |path: &&String| own.iter().any(|place| is_under(path, place));
        let (placed, left): (Vec<_>, Vec<_>) = snapshot.paths.iter().partition(has_place);
        homeless.extend(left.into_iter().map(|path| format!("{} ({path})", snapshot.service)));
        if !placed.is_empty() {
            arrival.chosen.insert(snapshot.service.clone(), snapshot.id.clone());
        }
    }
    let lacks_place = format!("no service of the same name has a volume on disk for {}", list_briefly(&homeless));
    if !chosen.is_empty() && arrival.chosen.is_empty() {
        return Err(Error::new(ErrorKind::NotRetained, format!("nothing can be restored, since {lacks_place}"))
            .hint("give the app the services, volumes and sizes that it had then"));
    }
    if !homeless.is_empty() {
        review.risks.push(RiskKind::DataLoss.because(format!("Not all is restored, since {lacks_place}.")));
    }
    arrival.source = app_leases.take_source(places, arrival.chosen.keys().collect());
    let is_carried = |service: &String| arrival.source.iter().any(|source| source.volumes.contains_key(service));
    let empty: Vec<_> = places.keys().filter(|name| !arrival.chosen.contains_key(*name) && !is_carried(name)).collect();
    if !chosen.is_empty() && !empty.is_empty() {
        let message = format!("The backup has no snapshot of {}, which would start empty.", list_briefly(empty));
        review.risks.push(RiskKind::DataLoss.because(message));
    }
    Ok((arrival != Arrival::default()).then_some(arrival))
}

fn risk_of_starting_empty(app_leases: &AppLeases, places: &Volumes, all: &[BackupSnapshot]) -> Option<Risk> {
    let last = last_snapshots(all).into_iter().map(|snapshot| snapshot.taken_at).max()?;
    (app_leases.serving().next().is_none() && !places.is_empty()).then(|| {
        let message = format!(
            "This starts the app empty, although it has a backup from {last:.0}. Restore it to start on that data."
        );
        RiskKind::DataLoss.because(message).advise(Advice::RestoreBackup)
    })
}

pub(super) fn review_arrival(
    arrival: &Arrival,
    app_leases: &AppLeases,
    all: &[BackupSnapshot],
    review: &mut MoveReview,
) -> Result<(), Error> {
    let mut say = |message: String| review.remarks.push(RemarkKind::DataMoves.saying(message));
    let chosen: Vec<_> =
        all.iter().filter(|found| arrival.chosen.values().any(|id| *id == found.id)).cloned().collect();
    for BackupSnapshot { service, id, taken_at, .. } in &chosen {
        say(format!("{} starts on the snapshot {}, taken at {taken_at:.0}.", clean(service), id.short()));
    }
    let old = app_leases.serving().find(|old| Some(old.lease.uuid) == arrival.source_lease());
    let releases_seconds = STOP_SECONDS + SERVICE_SECONDS * old.map_or(1, |old| old.lease.items.len() as u64);
    let Some((source, old)) = arrival.source.as_ref().zip(old.and_then(|old| old.deployed.as_ref())) else {
        if chosen.is_empty() {
            say("It starts on the snapshot that was taken for its move.".to_owned());
        }
        return Ok(());
    };
    let mut last = last_snapshots(all);
    last.retain(|snapshot| source.volumes.contains_key(&snapshot.service));
    let has_snapshots = last.len() == source.volumes.len();
    let restored = if chosen.is_empty() { &last } else { &chosen };
    let downtime = Duration::from_secs(releases_seconds) + time_to_copy(&last) + time_to_copy(restored);
    let mut downtime = match downtime.as_secs().div_ceil(60) {
        1 => "about a minute".to_owned(),
        minutes => format!("about {minutes} minutes"),
    };
    if !has_snapshots {
        downtime += ", and one more for each GB of data";
    }
    let services = list_briefly(source.volumes.keys());
    say(match chosen.is_empty() {
        true => format!("The data of {services} moves with it, and the app is down for {downtime}."),
        false => format!("A snapshot of the present data is taken first. The app is down for {downtime}."),
    });
    if old.held_for().is_some() {
        return Ok(());
    }
    // A launcher that has looked for a disk would have refused to start without one.
    let manifests = || old.releases.iter().filter_map(Release::manifest);
    let has_looked = manifests().any(|manifest| String::from_utf8_lossy(&manifest).contains("require_disk '"));
    let mut holdings = app_leases.serving().filter_map(|old| old.holdings.as_ref());
    if !has_looked && holdings.any(|holdings| source.volumes.keys().any(|name| !holdings.is_known_to_have_disk(name))) {
        review.risks.push(RiskKind::DataLoss.because(
            "Whether the old lease's size has disk is not known. If it has none, its data is only in memory, and \
             stopping the app destroys it, as any restart would.",
        ));
    }
    // This refuses a lease whose provider has no room for the release that holds it.
    old.stakes_of_release(&old.good().unwrap_or_default().1, false, false)?;
    if old.is_on_last_chance() {
        let danger = "The old lease has no failure to spare, and stopping it is an update that could fail.";
        match last.iter().map(|snapshot| snapshot.taken_at).min().filter(|_| has_snapshots) {
            Some(at) => say(format!("{danger} So its snapshot from {at:.0} is read back first.")),
            None => review.risks.push(RiskKind::DataLoss.because(format!("{danger} It has no snapshot yet."))),
        }
    }
    Ok(())
}

/// About how long restic takes to store these, or to bring them back.
pub(crate) fn time_to_copy(snapshots: &[BackupSnapshot]) -> Duration {
    // Each service does its own at the same time.
    Duration::from_secs(snapshots.iter().filter_map(|snapshot| snapshot.bytes).max().unwrap_or(0) / BYTES_A_SECOND)
}

/// Whether a difference only holds a service, or marks a lease, for the length of a move.
pub(super) fn is_difference_of_move(difference: &Difference) -> bool {
    difference.subject == Subject::Hold || difference.marks_move()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::model::SnapshotKind;

    #[test]
    fn a_snapshot_of_a_folder_inside_a_volume_has_a_place_and_a_service_with_no_snapshot_is_a_risk() {
        let id = "a".repeat(64).parse().unwrap();
        let mut snapshot = BackupSnapshot::new(id, "db", Timestamp::UNIX_EPOCH, SnapshotKind::Live);
        snapshot.paths = vec!["/var/lib/postgresql/18/docker".to_owned()];
        let places = [("db", "/var/lib/postgresql"), ("files", "/data")];
        let places = places.into_iter().map(|(service, path)| (service.to_owned(), vec![path.to_owned()])).collect();
        let mut review = MoveReview::default();
        let arrival = new_arrival(&mut AppLeases::default(), &places, &[snapshot], &mut review).unwrap().unwrap();
        assert_eq!(Vec::from_iter(arrival.chosen.keys()), ["db"]);
        let [risk] = &review.risks[..] else { panic!("{:?}", review.risks) };
        assert_eq!(risk.message, "The backup has no snapshot of files, which would start empty.");
    }
}
