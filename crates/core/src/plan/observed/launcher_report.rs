//! What the launcher knows of an app that its provider calls ready: that a job has failed, or a program has died.

use indexmap::IndexMap;
use jiff::Timestamp;
use purser_protocol::{
    LeaseUuid,
    provider::{Connection, ProviderClient, ProviderError, Release},
};

use super::{
    held::{is_held, may_be_held},
    log_tail::{SHOWN_LOG_LINES, read_logs},
    releases::last_good_release,
};
use crate::model::{
    BuildDestination, Client,
    launcher::{FailedJob, Restarts, has_launcher, may_refuse, runs_jobs, shows_every_job},
};

/// A restarted program may print much before its launcher repeats its line.
const SEARCHED_LINES: u32 = 1000;

/// For a caller that has the releases. It costs a request only if the app has jobs, or may refuse its size.
pub(crate) async fn read_failed_job_of(
    provider: &ProviderClient,
    lease: LeaseUuid,
    releases: &[Release],
) -> Result<Option<FailedJob>, ProviderError> {
    let Some((_, manifest)) =
        last_good_release(releases).filter(|(_, manifest)| runs_jobs(manifest) || may_refuse(manifest))
    else {
        return Ok(None);
    };
    failed_job_in(&read_logs(provider, lease, SHOWN_LOG_LINES).await?.logs, &manifest)
}

/// A log that is missing says nothing of its job.
fn failed_job_in(logs: &IndexMap<String, String>, manifest: &[u8]) -> Result<Option<FailedJob>, ProviderError> {
    match FailedJob::find(logs, manifest) {
        None if !shows_every_job(logs, manifest) => Err(ProviderError::CutShort),
        found => Ok(found),
    }
}

/// What an app's launchers have said in its logs.
#[derive(Clone, Default)]
pub(crate) struct LauncherReport {
    pub(crate) failed_job: Option<FailedJob>,
    pub(crate) restarts: Vec<Restarts>,
    pub(crate) is_held: bool,
}

/// The releases can take megabytes, so they are read only if the logs leave a doubt or the app `has_jobs`.
pub(crate) async fn read_launcher_report(
    provider: &ProviderClient,
    lease: LeaseUuid,
    now: Timestamp,
    has_jobs: bool,
) -> Result<LauncherReport, ProviderError> {
    let logs = read_logs(provider, lease, SEARCHED_LINES).await.map(|tail| tail.logs);
    if !has_jobs
        && logs
            .as_ref()
            .is_ok_and(|logs| !FailedJob::may_be_in(logs) && !Restarts::may_be_in(logs, now) && !may_be_held(logs))
    {
        return Ok(LauncherReport::default());
    }
    let (_, manifest) = last_good_release(&provider.releases(lease).await?).unwrap_or_default();
    if !has_launcher(&manifest) {
        return Ok(LauncherReport::default());
    }
    if is_held(&manifest) {
        // A held service may still refuse its size.
        let failed_job = logs.ok().and_then(|logs| FailedJob::find(&logs, &manifest));
        return Ok(LauncherReport { failed_job, is_held: true, ..LauncherReport::default() });
    }
    let logs = logs?;
    Ok(LauncherReport {
        failed_job: failed_job_in(&logs, &manifest)?,
        restarts: Restarts::find(&logs, &manifest, now),
        is_held: false,
    })
}

/// A service with the launcher names its image by a digest, unless the image is in the sandbox's own engine.
pub(crate) fn may_have_launcher(client: &Client, connection: &Connection) -> bool {
    let destination = client.builds.as_ref().map(|settings| &settings.destination);
    matches!(destination, Some(BuildDestination::SandboxEngine(_)))
        || connection.images().any(|image| image.contains('@') || image.contains("purser-build:"))
}
