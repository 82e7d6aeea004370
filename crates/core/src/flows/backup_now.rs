//! Having a running app take a snapshot now. Nothing but a new release reaches its containers, so the app restarts.

use std::time::Duration;

use purser_protocol::LeaseUuid;
use serde::Serialize;

use super::{
    maintenance::LockedLease,
    secrets::{lock_running_app, running_manifest},
};
use crate::{
    journal::{ReleaseCommand, Rollout, RolloutKind},
    model::{
        Advice, AppValues, BackupSnapshot, Error, ErrorKind, FlowHooks, Options, Progress, Prompt, Repository,
        RepositoryFault, Session,
        launcher::{TaskReport, backed_up_volumes, edit_launched_manifest},
        list_briefly, no_backups_error,
    },
    money::{Answer, Approved, CarriedOut, Proposed, WorkToApprove, ask_and_carry_out, ask_for_approval},
    plan::{journal_warning, name_in_releases, read_logs},
};

const POLL: Duration = Duration::from_secs(1);
/// A launcher's line can be lost among the app's, so the repository is asked this often whatever the logs say.
const POLLS_BETWEEN_LISTINGS: u32 = 15;
const SEARCHED_LINES: u32 = 200;

/// The snapshots that were asked for, as the repository lists them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackupResult {
    /// The app's lease.
    pub lease_uuid: LeaseUuid,
    /// One for each service with data.
    pub snapshots: Vec<BackupSnapshot>,
}

pub(crate) async fn take_backup(
    session: &Session<'_>,
    lease: LeaseUuid,
    hooks: &dyn FlowHooks<BackupResult>,
    options: &Options,
) -> Result<BackupResult, Error> {
    let target = lock_running_app(session, lease, options).await?;
    ask_and_carry_out(session, &mut WantedSnapshot { target, hooks }).await
}

/// A snapshot of an active lease.
struct WantedSnapshot<'a> {
    target: LockedLease<'a>,
    hooks: &'a dyn FlowHooks<BackupResult>,
}

struct ProposedSnapshot {
    rollout: Rollout,
    prompt: Prompt,
    repository: Repository,
    creates_repository: bool,
    services: Vec<String>,
    tag: String,
}

impl WorkToApprove for WantedSnapshot<'_> {
    type Proposal = ProposedSnapshot;
    type Output = BackupResult;

    async fn propose(&mut self) -> Result<Proposed<ProposedSnapshot, BackupResult>, Error> {
        let LockedLease { session, lease, provider_url, .. } = &self.target;
        let now = self.target.settled_releases().await?;
        now.require_no_move(lease.uuid)?;
        let running = running_manifest(&now, lease.uuid)?;
        let services = Vec::from_iter(backed_up_volumes(&running).into_keys());
        let repository = AppValues::of(&running)?.repository().filter(|_| !services.is_empty());
        let repository = repository.ok_or_else(no_backups_error)?;
        let looking = async {
            match session.repositories()?.snapshots(&repository).await {
                Err(error) if error.fault == RepositoryFault::Missing => Ok(true),
                listed => listed.map(|_| false).map_err(Error::from),
            }
        };
        let creates_repository = session.call.race(looking).await.map_err(Error::having_sent_nothing)?;

        let tag = format!("now-{}", session.clock.now().as_millisecond());
        let mut is_held = false;
        let manifest = edit_launched_manifest(&running, |name, service| {
            is_held |= service["held"] == true;
            if services.iter().any(|own| own == name) {
                service["snapshot_as"] = tag.as_str().into();
            }
        });
        let manifest = manifest.filter(|_| !is_held && now.failed_job.is_none()).ok_or_else(|| {
            Error::invalid("the app is held back, and so takes no snapshot")
                .hint("resume its deploy, or deploy it again")
        })?;
        let stakes = now.stakes_of_release(manifest.as_bytes(), true, true)?;
        let app_name = name_in_releases(&now.releases).flatten();
        let app = app_name.as_ref().map_or_else(|| format!("lease {}", lease.uuid), ToString::to_string);
        let mut lines = vec![
            format!("Take a snapshot of {} in {app}, on {}.", list_briefly(&services), session.network.describe()),
            "All services restart first, since only a release reaches a container. There is no fee.".to_owned(),
        ];
        if creates_repository {
            lines.push(format!("warning: The repository {} is gone, and is created anew.", repository.location));
        }
        lines.extend(stakes.warning.into_iter().chain(journal_warning(session)).map(|remark| remark.to_string()));
        let summary = lines.join("\n");
        lines.extend(stakes.risk.iter().map(ToString::to_string));
        let prompt = Prompt::free(lines.join("\n"), summary, Vec::from_iter(stakes.risk));
        let command = ReleaseCommand {
            needs_spare_failure: stakes.needs_spare_failure,
            ..ReleaseCommand::update(&*session.clock, now.latest())
        };
        let changes = vec!["none, but a snapshot is taken".to_owned()];
        let rollout =
            Rollout { changes, ..Rollout::new(RolloutKind::Update, app_name, provider_url, manifest, command) };
        Ok(Proposed::Ask(ProposedSnapshot { rollout, prompt, repository, creates_repository, services, tag }))
    }

    async fn ask(&mut self, proposal: ProposedSnapshot) -> Result<Answer<ProposedSnapshot>, Error> {
        let prompt = proposal.prompt.clone();
        ask_for_approval(self.target.session, self.hooks, proposal, prompt).await.map(Answer::Yes)
    }

    async fn carry_out(&mut self, approved: Approved<ProposedSnapshot>) -> Result<CarriedOut<BackupResult>, Error> {
        let session = self.target.session;
        let lease_uuid = self.target.lease.uuid;
        if approved.creates_repository {
            session.repositories()?.create(&approved.repository).await?;
        }
        let CarriedOut::Done(_) = self.target.roll_out(&approved, approved.rollout.clone()).await? else {
            return Ok(CarriedOut::Outdated);
        };
        let snapshots = session.call.race(Box::pin(self.await_snapshots(&approved))).await;
        let snapshots = snapshots.map_err(|error| error.note("The app runs.").with_lease(lease_uuid))?;
        Ok(CarriedOut::Done(BackupResult { lease_uuid, snapshots }))
    }
}

impl WantedSnapshot<'_> {
    async fn await_snapshots(&self, asked: &ProposedSnapshot) -> Result<Vec<BackupSnapshot>, Error> {
        let session = self.target.session;
        let provider = session.provider_at(&self.target.provider_url)?;
        session.call.emit(Progress::Waiting { reason: format!("the snapshot of {}", list_briefly(&asked.services)) });
        let deadline = session.clock.elapsed() + self.target.patience;
        let mut polls = 0;
        let mut working = Vec::from_iter(&asked.services);
        while session.clock.elapsed() < deadline {
            session.clock.sleep(POLL).await;
            polls += 1;
            let logs = read_logs(&provider, self.target.lease.uuid, SEARCHED_LINES)
                .await
                .map(|tail| tail.logs)
                .unwrap_or_default();
            working = TaskReport::still_working(&logs, asked.rollout.manifest.as_bytes(), working, "snapshot")
                .map_err(|error| {
                    error.hint("put that right; the app keeps trying, and its earlier snapshots are as they were")
                })?;
            if working.is_empty() || polls % POLLS_BETWEEN_LISTINGS == 0 {
                let mut snapshots = session.repositories()?.snapshots(&asked.repository).await?;
                snapshots.retain(|snapshot| snapshot.tag.as_ref() == Some(&asked.tag));
                if asked.services.iter().all(|service| snapshots.iter().any(|snapshot| snapshot.service == *service)) {
                    return Ok(snapshots);
                }
            }
        }
        Err(Error::new(ErrorKind::Unconfirmed, "the snapshot is not in the repository yet, and may still be under way")
            .hint("list the app's snapshots later")
            .advise(Advice::see_logs(self.target.lease.uuid)))
    }
}
