//! The containers' output.

use std::time::Duration;

use bollard::query_parameters::LogsOptions;
use futures_util::TryStreamExt;
use purser_protocol::{Request, Response};
use serde_json::{Map, Value};

use super::{
    Trouble,
    site::{GROUP, INSTANCE, Listed, Site},
    within,
};
use crate::{
    Sandbox,
    fred::{reports::tail, routes::refusal},
};

const MAX_BYTES: usize = 5 << 20;
const MAX_REPLY_BYTES: usize = 32 << 20;
/// What is stored of each container after a failure.
const KEPT_LINES: usize = 100;
const KEPT_BYTES: usize = 64 << 10;

/// Adds the output of real containers to a provider's reply on `/logs`, which has passed every check.
pub(super) async fn complete(site: &Site, sandbox: &Sandbox, request: &Request, reply: &mut Response) {
    if reply.status != 200 || !request.url.path().ends_with("/logs") {
        return;
    }
    let (Ok(mut body), Ok(lines)) = (serde_json::from_slice::<Value>(&reply.body), tail(request)) else { return };
    let read = async {
        let duties = sandbox.with(|world| world.duties(site))?;
        let Some(duty) = duties.iter().find(|duty| body["lease_uuid"] == *duty.lease) else { return Ok(Map::new()) };
        let (containers, mut logs) = (site.instances(&duty.groups.lease).await?, Map::new());
        for container in &containers {
            let text = site.output(container, lines, MAX_BYTES.min(MAX_REPLY_BYTES / containers.len())).await?;
            logs.insert(container.label(INSTANCE).to_owned(), text.into());
        }
        Ok(logs)
    };
    match within(Duration::from_secs(25), read).await {
        Ok(mut logs) => {
            logs.extend(body["logs"].as_object().cloned().unwrap_or_default());
            body["logs"] = logs.into();
            reply.body = body.to_string().into();
        }
        Err(trouble) => {
            site.engine.say(format!("the logs could not be read: {trouble}"));
            *reply = refusal(500, "internal server error");
        }
    }
}

impl Site {
    /// The end of the output of each of a lease's containers, and what only the engine knows about its death.
    pub(super) async fn last_words(&self, group: &str) -> Result<Vec<(String, String)>, Trouble> {
        let mut logs = Vec::new();
        for container in self.instances(group).await? {
            let mut text = self.output(&container, KEPT_LINES, KEPT_BYTES).await?;
            let inspected = self.inspect(&container.id).await?;
            let state = inspected.and_then(|container| container.state).unwrap_or_default();
            if state.running != Some(true) {
                match (state.oom_killed, state.exit_code) {
                    (Some(true), _) => remark(&mut text, "the container ran out of memory, and was killed"),
                    (_, Some(status)) => remark(&mut text, &format!("the process exited with status {status}")),
                    (_, None) => {}
                }
            }
            logs.push((container.label(INSTANCE).to_owned(), text));
        }
        Ok(logs)
    }

    async fn instances(&self, group: &str) -> Result<Vec<Listed>, Trouble> {
        let mut containers = self.containers().await?;
        containers.retain(|container| container.label(GROUP) == group && !container.label(INSTANCE).is_empty());
        containers.sort_by(|a, b| a.label(INSTANCE).cmp(b.label(INSTANCE)));
        Ok(containers)
    }

    async fn output(&self, container: &Listed, lines: usize, limit: usize) -> Result<String, Trouble> {
        let options = LogsOptions { stdout: true, stderr: true, tail: lines.to_string(), ..Default::default() };
        let chunks = self.engine.docker.logs(&container.id, Some(options));
        let read = chunks.try_fold(Vec::new(), async |mut bytes, chunk| {
            bytes.extend_from_slice(chunk.as_ref());
            if bytes.len() > 2 * limit {
                bytes.drain(..bytes.len() - limit);
            }
            Ok(bytes)
        });
        match read.await.map_err(Trouble::from) {
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(limit)..]).into_owned()),
            // It is being removed, or has never started.
            Err(Trouble::Absent(_) | Trouble::Refused(_)) => Ok(String::new()),
            Err(trouble) => Err(trouble),
        }
    }
}

/// Ends a log with a line that is the sandbox's and not the container's.
pub(super) fn remark(log: &mut String, words: &str) {
    let gap = if log.is_empty() || log.ends_with('\n') { "" } else { "\n" };
    log.push_str(&format!("{gap}sandbox: {words}\n"));
}
