//! An app's snapshots, and whether they keep coming. The repository says what there is, and the logs only why not.

use futures_util::join;
use indexmap::IndexMap;
use jiff::Timestamp;
use purser_protocol::{LeaseUuid, text::clean_to};
use serde::Serialize;

use crate::{
    flows::read_values,
    model::{
        AppValues, BackupRecord, BackupSnapshot, DAY, Error, MAX_LOCATION_LETTERS, ProviderDeadline, Remedy,
        Repository, RepositoryError, RepositoryFault, SEE_LOGS, Session, SnapshotKind,
        launcher::{backed_up_volumes, last_failed_prune, last_failed_snapshot},
        no_backups_error, seconds_between,
    },
    plan::{ProviderViewOrFault, last_good_release, read_logs},
};

/// A snapshot of the largest data that backups suit, and the wait for a first good start, fit in this.
const SPARE_SECONDS: u64 = 15 * 60;
/// How long it is reported that a service has lost its volumes.
const LOSS_SECONDS: u64 = 7 * DAY;
const SEARCHED_LINES: u32 = 1000;

/// What an app's repository holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AppBackups {
    /// The repository, as restic names it.
    pub repository: String,
    /// Oldest first.
    pub snapshots: Vec<BackupSnapshot>,
}

/// How an app's backups stand. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackupStatus {
    /// The repository, as restic names it.
    pub repository: String,
    /// The time from one snapshot to the next.
    pub every_seconds: u64,
    /// The worst state among its services.
    pub state: BackupState,
    /// The time up to which every service's data is saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub last_good: Option<Timestamp>,
    /// Why it is late, failed or unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// The states of [`BackupStatus`], from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BackupState {
    /// The last snapshot is as recent as it should be.
    Good,
    /// The first snapshot is not due yet.
    Awaited,
    /// The provider or the repository did not answer.
    Unknown,
    /// A snapshot is overdue.
    Late,
    /// The last attempt failed, old snapshots stay, the repository is gone, or a service has lost its volumes.
    Failed,
}

impl BackupStatus {
    /// What is wrong, as a clause, and what to do.
    pub(super) fn trouble(&self) -> Option<(&'static str, String, Remedy)> {
        let (what, remedy) = match self.state {
            BackupState::Good | BackupState::Awaited => return None,
            BackupState::Unknown => {
                ("cannot be checked", Remedy::new("check the storage, and restic on this machine", &[]))
            }
            BackupState::Late => ("is late", Remedy::new("read the logs", &[SEE_LOGS])),
            BackupState::Failed => ("has failed", Remedy::new("put that right; snapshots go on by themselves", &[])),
        };
        let last = self
            .last_good
            .map(|time| format!(" The last good snapshot is of {}.", time.strftime("%Y-%m-%d %H:%M UTC")));
        Some((what, format!("{}.{}", self.reason.as_deref().unwrap_or_default(), last.unwrap_or_default()), remedy))
    }
}

pub(crate) async fn repository_of_lease(session: &Session<'_>, lease: LeaseUuid) -> Result<Repository, Error> {
    let repository = read_values(session, lease).await?.repository().ok_or_else(no_backups_error)?;
    // The caller may hand it to a restic of their own.
    repository.checked_login()?;
    Ok(repository)
}

pub(crate) async fn list_backups(session: &Session<'_>, repository: &Repository) -> Result<AppBackups, Error> {
    let snapshots = session.repositories()?.snapshots(repository).await?;
    Ok(AppBackups { repository: clean_to(&repository.location, MAX_LOCATION_LETTERS), snapshots })
}

/// A service that is backed up runs a derived image, so the releases of most apps need not be read.
pub(super) fn may_have_backups(viewed: &ProviderViewOrFault) -> bool {
    let connection = viewed.as_ref().ok().and_then(|view| view.connection());
    // An engine may leave out the tag of an image that has a digest.
    let has_no_tag = |image: &str| {
        image.split_once('@').is_some_and(|(name, _)| name.rsplit('/').next().is_some_and(|last| !last.contains(':')))
    };
    connection
        .is_some_and(|connection| connection.images().any(|image| image.contains(":derived-") || has_no_tag(image)))
}

/// `Ok(None)` if the app backs nothing up, and an error if its provider does not say.
pub(super) async fn read_backup_status(
    session: &Session<'_>,
    lease: LeaseUuid,
    provider_url: &str,
) -> Result<Option<BackupStatus>, Error> {
    let provider = session.provider_at(provider_url)?;
    let patience = ProviderDeadline::new(&*session.clock, &session.call, provider_url);
    let releases = patience.wait(provider.releases(lease)).await?;
    let Some((version, manifest)) = last_good_release(&releases) else { return Ok(None) };
    let values = AppValues::of(&manifest)?;
    let services = Vec::from_iter(backed_up_volumes(&manifest).into_keys());
    let (Some(record), Some(repository), false) = (&values.backup, values.repository(), services.is_empty()) else {
        return Ok(None);
    };
    let listing = async { session.repositories()?.snapshots(&repository).await };
    let (listed, logs) = join!(listing, patience.wait(read_logs(&provider, lease, SEARCHED_LINES)));
    let logs: IndexMap<_, _> = logs.map(|tail| tail.logs).unwrap_or_default();
    let with_backups =
        releases.iter().filter(|release| release.manifest().is_some_and(|it| !backed_up_volumes(&it).is_empty()));
    let since = with_backups.filter_map(|release| release.created_at).next();
    let released_at = releases.iter().find(|release| release.version == version).and_then(|it| it.created_at);
    let services = services.iter().map(|service| ServiceLog {
        service,
        failed_snapshot: last_failed_snapshot(&logs, &manifest, service),
        failed_prune: last_failed_prune(&logs, &manifest, service),
    });
    Ok(Some(judge(record, &listed, services.collect(), since, released_at, session.clock.now())))
}

/// The failures that a service's log ends in.
struct ServiceLog<'a> {
    service: &'a str,
    failed_snapshot: Option<(Timestamp, String)>,
    failed_prune: Option<String>,
}

/// `since` is when the lease's backups began, and `released_at` when it got these settings.
fn judge(
    record: &BackupRecord,
    listed: &Result<Vec<BackupSnapshot>, RepositoryError>,
    services: Vec<ServiceLog<'_>>,
    since: Option<Timestamp>,
    released_at: Option<Timestamp>,
    now: Timestamp,
) -> BackupStatus {
    let mut findings = Vec::new();
    if let Err(error) = listed {
        let is_certain = matches!(error.fault, RepositoryFault::Missing | RepositoryFault::WrongPassword);
        let state = if is_certain { BackupState::Failed } else { BackupState::Unknown };
        let cure =
            if error.fault == RepositoryFault::Missing { ", which `purser backup now` creates anew" } else { "" };
        findings.push((state, Some(format!("{error}{cure}"))));
    }
    let mut lasts = Vec::new();
    for ServiceLog { service, failed_snapshot: failure, failed_prune } in services {
        let own = listed.iter().flatten().filter(|snapshot| snapshot.service == service);
        let own: Vec<_> = own.collect();
        if let Some(lost) = last_before_loss(&own, since)
            && seconds_between(lost.taken_at, now) < record.every_seconds + LOSS_SECONDS
        {
            let id = lost.id.short();
            let reason =
                format!("`{service}` has started again on empty volumes, and its earlier data is in the snapshot {id}");
            findings.push((BackupState::Failed, Some(reason)));
        }
        let last = own.iter().map(|snapshot| snapshot.taken_at).max();
        lasts.push(last);
        let is_new = since.is_some_and(|since| seconds_between(since, now) < SPARE_SECONDS);
        let is_recent = last.is_some_and(|last| seconds_between(last, now) < record.every_seconds + SPARE_SECONDS);
        findings.push(
            match failure.filter(|(failed_at, _)| last.is_none_or(|last| last.as_second() <= failed_at.as_second())) {
                Some((_, reason)) => (BackupState::Failed, Some(format!("`{service}` says: {reason}"))),
                None if listed.is_err() || is_recent => (BackupState::Good, None),
                None if is_new => (BackupState::Awaited, None),
                None if last.is_some() => {
                    (BackupState::Late, Some(format!("the next snapshot of `{service}` is overdue")))
                }
                None => (BackupState::Late, Some(format!("`{service}` has no snapshot"))),
            },
        );
        if let Some(cause) = failed_prune.or_else(|| describe_surplus(&own, record.keep, released_at)) {
            let reason = format!("`{service}` cannot remove old snapshots, so its storage fills up: {cause}");
            findings.push((BackupState::Failed, Some(reason)));
        }
    }
    let (state, reason) =
        findings.into_iter().rev().max_by_key(|(state, _)| *state).unwrap_or((BackupState::Good, None));
    let last_good = lasts.into_iter().min().flatten();
    BackupStatus {
        repository: clean_to(&record.location, MAX_LOCATION_LETTERS),
        every_seconds: record.every_seconds,
        state,
        last_good,
        reason,
    }
}

/// Present if a service has more snapshots than pruning leaves. Its log may have lost the line that says why.
fn describe_surplus(own: &[&BackupSnapshot], keep: u64, released_at: Option<Timestamp>) -> Option<String> {
    let newest = own.last()?;
    let series = own.iter().filter(|snapshot| snapshot.series == newest.series && snapshot.kind == SnapshotKind::Live);
    let series: Vec<_> = series.collect();
    // The newest may be about to push others out, and only the one before it shows that this `keep` has been applied.
    let has_pruned = released_at? <= series.iter().rev().nth(1)?.taken_at;
    let count = series.len() as u64;
    (has_pruned && count > keep + 1).then(|| format!("it has {count}, and is to keep {keep}"))
}

/// The last snapshot of volumes that this lease has since lost. `own` are one service's, oldest first.
fn last_before_loss<'a>(own: &[&'a BackupSnapshot], since: Option<Timestamp>) -> Option<&'a BackupSnapshot> {
    let newest = own.last().filter(|newest| newest.ancestors.is_empty())?;
    let earlier = own.iter().copied().take_while(|snapshot| snapshot.series != newest.series);
    // A volume that is still empty begins a new series at each start, and has had nothing to lose.
    let before = earlier.filter(|snapshot| snapshot.bytes != Some(0)).last()?;
    // A lease that was called off was filled from this series.
    let is_of_this_lease = before.kind == SnapshotKind::Live && since? <= before.taken_at;
    (is_of_this_lease && !before.ancestors.contains(&newest.series)).then_some(before)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(minutes: i64) -> Timestamp {
        Timestamp::from_second(minutes * 60).unwrap()
    }

    fn hourly_keeping_two() -> BackupRecord {
        BackupRecord { location: "r".into(), credentials: [].into(), password: None, every_seconds: 3600, keep: 2 }
    }

    fn snapshot(service: &str, minute: i64) -> BackupSnapshot {
        BackupSnapshot::new("1".repeat(64).parse().unwrap(), service, at(minute), SnapshotKind::Live)
    }

    fn quiet(service: &str) -> ServiceLog<'_> {
        ServiceLog { service, failed_snapshot: None, failed_prune: None }
    }

    #[test]
    fn old_snapshots_that_stay_are_a_failure_whether_or_not_the_log_says_so() {
        let trouble = |hours: i64, failed_prune: Option<&str>, released: i64| {
            let listed = Ok((0..hours).map(|hour| snapshot("db", hour * 60)).collect());
            let log = ServiceLog { failed_prune: failed_prune.map(str::to_owned), ..quiet("db") };
            let status = judge(&hourly_keeping_two(), &listed, vec![log], None, Some(at(released)), at(hours * 60));
            status.trouble().map(|(_, why, _)| why).unwrap_or_default()
        };
        assert_eq!(trouble(3, None, 0), "");
        assert!(trouble(3, Some("Access Denied"), 0).contains("so its storage fills up: Access Denied."));
        assert!(trouble(4, None, 0).contains("it has 4, and is to keep 2"));
        // `keep` may have been lowered in that release.
        assert_eq!(trouble(4, None, 150), "");
    }

    #[test]
    fn the_worst_service_decides_and_silence_is_never_good() {
        let record = hourly_keeping_two();
        let state = |listed, failed_at: Option<i64>, now| {
            let failed_snapshot = failed_at.map(|minute| (at(minute), "full".to_owned()));
            let services = vec![ServiceLog { failed_snapshot, ..quiet("db") }, quiet("files")];
            let status = judge(&record, &listed, services, Some(at(0)), Some(at(0)), at(now));
            (status.state, status.last_good.map(|time| time.as_second() / 60))
        };
        let both = || Ok::<_, RepositoryError>(vec![snapshot("db", 1), snapshot("files", 2), snapshot("db", 61)]);
        let fault = |fault| Err(RepositoryError::new(fault, "no"));
        assert_eq!(state(Ok(vec![snapshot("db", 1)]), None, 5), (BackupState::Awaited, None));
        assert_eq!(state(Ok(vec![snapshot("db", 1)]), None, 20), (BackupState::Late, None));
        assert_eq!(state(both(), None, 70), (BackupState::Good, Some(2)));
        assert_eq!(state(both(), None, 80), (BackupState::Late, Some(2)));
        let anew = BackupSnapshot { series: "anew".to_owned(), ..snapshot("db", 65) };
        let restored = BackupSnapshot { ancestors: vec![String::new()], ..anew.clone() };
        let then = |snapshot| both().map(|earlier| [earlier, vec![snapshot]].concat());
        assert_eq!(
            [state(then(anew), None, 70).0, state(then(restored), None, 70).0],
            [BackupState::Failed, BackupState::Good]
        );
        let empty =
            |minute: i64| BackupSnapshot { bytes: Some(0), series: minute.to_string(), ..snapshot("db", minute) };
        assert_eq!(state(Ok(vec![empty(1), snapshot("files", 2), empty(3)]), None, 5).0, BackupState::Good);
        let lost_and_restarted = both().map(|earlier| [earlier, vec![empty(65), empty(66)]].concat());
        assert_eq!(state(lost_and_restarted, None, 70).0, BackupState::Failed);
        assert_eq!(state(both(), Some(30), 70), (BackupState::Good, Some(2)));
        assert_eq!(state(both(), Some(65), 70), (BackupState::Failed, Some(2)));
        assert_eq!(state(fault(RepositoryFault::Unreachable), None, 70), (BackupState::Unknown, None));
        assert_eq!(state(fault(RepositoryFault::Unreachable), Some(65), 70), (BackupState::Failed, None));
        assert_eq!(state(fault(RepositoryFault::Missing), None, 70), (BackupState::Failed, None));
    }
}
