//! A manifest's health check, run inside its container.

use std::time::Duration;

use bollard::{exec::StartExecResults, models::ExecConfig};
use futures_util::TryStreamExt;
use purser_protocol::manifest::HealthCheck;
use tokio::time::{sleep, timeout};

use super::{Engine, Trouble};

/// Docker's, for both the interval and the time that a check may take.
const DEFAULT_TIMING: Duration = Duration::from_secs(30);
const DEFAULT_RETRIES: u32 = 3;
const MAX_OUTPUT_BYTES: usize = 400;

/// The age at which Docker would have counted enough failures to call a container unhealthy.
pub(super) fn deadline(check: &HealthCheck) -> Duration {
    let retries = if check.retries > 0 { u32::try_from(check.retries).unwrap_or(u32::MAX) } else { DEFAULT_RETRIES };
    let failing = timing(check.interval_nanos).unwrap_or(DEFAULT_TIMING).saturating_mul(retries);
    timing(check.start_period_nanos).unwrap_or_default().saturating_add(failing)
}

fn timing(nanos: i64) -> Option<Duration> {
    u64::try_from(nanos).ok().filter(|nanos| *nanos > 0).map(Duration::from_nanos)
}

impl Engine {
    /// Runs the check once, and says how it failed if it did.
    pub(super) async fn complaint(&self, container: &str, check: &HealthCheck) -> Result<Option<String>, Trouble> {
        let mut command: Vec<_> = check.test.iter().skip(1).cloned().collect();
        if check.test.first().is_some_and(|kind| kind == "CMD-SHELL") {
            command.splice(..0, ["/bin/sh".to_owned(), "-c".to_owned()]);
        }
        match timeout(timing(check.timeout_nanos).unwrap_or(DEFAULT_TIMING), self.execute(container, command)).await {
            Ok(Ok((0, _))) => Ok(None),
            Ok(Ok((status, output))) => Ok(Some(format!("exited with status {status}: {}", output.trim()))),
            Ok(Err(Trouble::Absent(why) | Trouble::Refused(why))) => Ok(Some(format!("could not be run: {why}"))),
            Ok(Err(trouble)) => Err(trouble),
            Err(_) => Ok(Some("took longer than its timeout".to_owned())),
        }
    }

    /// A command's exit status, and the beginning of its output.
    async fn execute(&self, container: &str, command: Vec<String>) -> Result<(i64, String), Trouble> {
        let config = ExecConfig {
            cmd: Some(command),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let id = self.docker.create_exec(container, config).await?.id;
        let mut bytes = Vec::new();
        if let StartExecResults::Attached { mut output, .. } = self.docker.start_exec(&id, None).await? {
            // The exit status decides, however the output ends.
            while let Ok(Some(chunk)) = output.try_next().await {
                bytes.extend(chunk.as_ref().iter().take(MAX_OUTPUT_BYTES - bytes.len()));
            }
        }
        loop {
            let inspected = self.docker.inspect_exec(&id).await?;
            if let (Some(false), Some(status)) = (inspected.running, inspected.exit_code) {
                return Ok((status, String::from_utf8_lossy(&bytes).into_owned()));
            }
            sleep(Duration::from_millis(100)).await;
        }
    }
}
