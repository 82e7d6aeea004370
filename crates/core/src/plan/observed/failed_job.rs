//! Whether a job has failed in an app that its provider calls ready.

use indexmap::IndexMap;
use purser_protocol::{
    LeaseUuid,
    provider::{Connection, ProviderClient, ProviderError, Release},
    text::clean_to,
};

use super::{
    log_tail::{SHOWN_LOG_LINES, read_logs},
    releases::last_good_release,
};
use crate::model::{
    BuildDestination, Client, DEPLOY, Error, RESTART, Remedy,
    launcher::{FailedJob, runs_jobs, shows_every_job},
};

const MAX_LINE: usize = 400;

/// For a caller that has the releases. It costs a request only if the app has jobs.
pub(crate) async fn read_failed_job_of(
    provider: &ProviderClient,
    lease: LeaseUuid,
    releases: &[Release],
) -> Result<Option<FailedJob>, ProviderError> {
    let Some((_, manifest)) = last_good_release(releases).filter(|(_, manifest)| runs_jobs(manifest)) else {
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

/// The releases can take megabytes, so they are read only if the logs leave a doubt.
pub(crate) async fn read_failed_job(
    provider: &ProviderClient,
    lease: LeaseUuid,
) -> Result<Option<FailedJob>, ProviderError> {
    match read_logs(provider, lease, SHOWN_LOG_LINES).await {
        Ok(tail) if !FailedJob::may_be_in(&tail.logs) => Ok(None),
        _ => read_failed_job_of(provider, lease, &provider.releases(lease).await?).await,
    }
}

/// A service with the launcher names its image by a digest, unless the image is in the sandbox's own engine.
pub(crate) fn may_have_launcher(client: &Client, connection: &Connection) -> bool {
    let destination = client.builds.as_ref().map(|settings| &settings.destination);
    matches!(destination, Some(BuildDestination::SandboxEngine(_)))
        || connection.images().any(|image| image.contains('@') || image.contains("purser-build:"))
}

impl FailedJob {
    /// As in "the job `migrate` failed with status 1".
    pub(crate) fn describe(&self) -> String {
        match self.status {
            Some(status) => format!("the job `{}` failed with status {status}", self.name),
            None => format!("a job in `{}` failed", self.name),
        }
    }

    pub(crate) fn remedy() -> Remedy {
        Remedy::new("correct the job and deploy again, or restart the app to run it once more", &[DEPLOY, RESTART])
    }

    pub(crate) fn add_log_to(&self, error: Error) -> Error {
        let lines: Vec<_> = self.last_lines.iter().map(|line| clean_to(line, MAX_LINE)).collect();
        let error = error.note("Nothing that waits for it was started.").detail("failed_job", &self.name);
        let error = lines.iter().fold(error, |error, line| error.note(format!("{} | {line}", self.name)));
        error.detail("logs", serde_json::json!({&self.name: lines.join("\n")}))
    }
}
