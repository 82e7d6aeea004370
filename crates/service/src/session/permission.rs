//! Who answers an agent's request, and whether a client's answer fits it.

use std::path::{Component, Path};

use super::{Done, Response, log::Log, progress::Progress};
use crate::{
    agent::{Agent, Reach, Reply},
    event::{Answer, Ask, Decision, Event, InputRequest, NoticeCode, PermissionMode, Question},
    ids::{JobId, RequestId},
    job::{Approval, DECLINE},
    refusal::{Code, Refusal},
    store::StoreError,
};

/// Far more than a person could answer. Each open request is held in memory, and is in every snapshot.
const MAX_OPEN_REQUESTS: usize = 256;

/// A client's answer that fits its request, and is in the log.
pub(super) struct Answered {
    pub(super) request_id: RequestId,
    /// The job that asked, if it was not the agent.
    pub(super) job: Option<JobId>,
    pub(super) reply: Reply,
}

/// Grants an agent's request if `mode` covers it, and otherwise puts it to the client.
pub(super) async fn put(
    request: InputRequest,
    reach: &Reach,
    mode: PermissionMode,
    agent: &mut Agent,
    log: &mut Log,
) -> Result<(), StoreError> {
    if grants(mode, reach, &agent.launch.cwd) {
        // The log shows the tool use before the tool can run.
        log.flush().await?;
        agent.reply(request.request_id, Reply::decided(Decision::Allow));
    } else if log.progress.requests.len() >= MAX_OPEN_REQUESTS {
        let message = format!("a request was denied, because the agent has {MAX_OPEN_REQUESTS} open already");
        log.progress.add(Event::Notice { code: NoticeCode::TooManyRequests, message });
        agent.reply(request.request_id, Reply::decided(Decision::Deny));
    } else {
        log.progress.add(Event::InputRequest(request));
    }
    Ok(())
}

/// Expires an agent's open requests. One that lives on is told no, since it would wait for ever.
pub(super) fn decline_all(agent: Option<&mut Agent>, progress: &mut Progress) {
    let expired = progress.expire_agent_requests();
    if let Some(agent) = agent {
        expired.into_iter().for_each(|request| agent.reply(request, Reply::decided(Decision::Deny)));
    }
}

/// The log has an answer before anything acts on it.
pub(super) async fn respond(log: &mut Log, response: Response, done: Done<()>) -> Result<Option<Answered>, StoreError> {
    let request_id = response.request_id.clone();
    let request = log.progress.requests.get(&request_id).ok_or_else(|| not_pending(&request_id));
    let checked = request.and_then(|request| match &request.job {
        Some(job) => Ok((Some(job.job_id.clone()), check_approval(&job.approval, response)?)),
        None => Ok((None, check(&request.ask, response)?)),
    });
    let (job, reply) = match checked {
        Ok(checked) => checked,
        Err(refusal) => {
            let _ = done.send(Err(refusal));
            return Ok(None);
        }
    };
    let (decision, answers) = (reply.decision, reply.answers.clone());
    log.progress.add(Event::InputRequestResponded { request_id: request_id.clone(), decision, answers });
    log.flush().await?;
    let _ = done.send(Ok(()));
    Ok(Some(Answered { request_id, job, reply }))
}

fn not_pending(id: &RequestId) -> Refusal {
    let message =
        format!("request `{id}` is not waiting for an answer; the session's `pending_requests` lists those that are");
    Refusal::new(Code::RequestNotPending, message)
}

/// Whether the service allows a request without asking. `cwd` must be canonical.
fn grants(mode: PermissionMode, reach: &Reach, cwd: &Path) -> bool {
    match (mode, reach) {
        (_, Reach::OwnTool) | (PermissionMode::AllowAll, Reach::Edit(_) | Reach::Tool) => true,
        (PermissionMode::AcceptEdits, Reach::Edit(paths)) => {
            !paths.is_empty() && paths.iter().all(|path| is_project_file(path, cwd))
        }
        _ => false,
    }
}

/// Hidden files hold hooks and the agents' own settings, so editing one can amount to running a command.
fn is_project_file(path: &Path, cwd: &Path) -> bool {
    // An agent may expand a tilde.
    if path.as_os_str().is_empty() || path.starts_with("~") {
        return false;
    }
    let path = cwd.join(path);
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok());
    let resolved =
        existing.and_then(|existing| Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?)));
    let is_visible =
        |part: Component<'_>| matches!(part, Component::Normal(name) if !name.as_encoded_bytes().starts_with(b"."));
    resolved.is_some_and(|path| path.strip_prefix(cwd).is_ok_and(|inside| inside.components().all(is_visible)))
}

fn check(ask: &Ask, response: Response) -> Result<Reply, Refusal> {
    let Response { decision, answers, .. } = response;
    let questions = match (ask, decision) {
        (_, Some(Decision::Deny)) => return Ok(Reply::decided(Decision::Deny)),
        (Ask::Permission { .. }, Some(Decision::Allow)) => return Ok(Reply::decided(Decision::Allow)),
        (Ask::Permission { .. }, None) => {
            return Err(Refusal::invalid("this is a permission request; send `decision` as \"allow\" or \"deny\""));
        }
        (Ask::Question { questions, .. }, _) => questions,
    };
    let refuse = |problem: String| {
        let keys: Vec<_> = questions.iter().map(|asked| &asked.question).collect();
        let advice =
            "`answers` maps the text of each question to its answer, and the decision \"deny\" declines them all";
        Err(Refusal::invalid(format!("{problem}; {advice}")).details(serde_json::json!({"questions": keys})))
    };
    if answers.keys().any(|key| questions.iter().all(|asked| asked.question != *key)) {
        return refuse("`answers` has a key that is not one of the questions".to_owned());
    }
    for Question { question, multi_select, required, .. } in questions {
        match answers.get(question).map_or(0, |answer| answer.labels().len()) {
            0 if *required => return refuse(format!("{question:?} has no answer")),
            2.. if !multi_select => return refuse(format!("{question:?} takes one answer")),
            _ => {}
        }
    }
    Ok(Reply { decision: Decision::Allow, answers })
}

/// The reply has the chosen label as its one answer, or is a denial.
fn check_approval(approval: &Approval, response: Response) -> Result<Reply, Refusal> {
    let Response { decision, answers, has_key, .. } = response;
    let question = approval.question();
    let label = match (answers.len(), answers.get(&question).map(Answer::labels), decision) {
        (_, _, Some(Decision::Deny)) => Some(DECLINE),
        (1, Some([label]), _) => Some(label.as_str()),
        (0, _, Some(Decision::Allow)) => approval.approving().map(|choice| choice.label.as_str()),
        _ => None,
    };
    if label == Some(DECLINE) {
        return Ok(Reply::decided(Decision::Deny));
    }
    if !has_key {
        let message =
            "only the holder of the approval key can grant this; send it as `approval_key`, or deny the request";
        return Err(Refusal::new(Code::Forbidden, message));
    }
    let labels: Vec<_> = approval.choices.iter().map(|choice| choice.label.as_str()).chain([DECLINE]).collect();
    let label = label.filter(|label| labels.contains(label)).ok_or_else(|| {
        Refusal::invalid(format!("`answers` must map {question:?} to one of: {}", labels.join(", ")))
            .details(serde_json::json!({"questions": [question], "options": labels}))
    })?;
    Ok(Reply { decision: Decision::Allow, answers: [(question, Answer::One(label.to_owned()))].into() })
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn accepting_edits_covers_only_visible_files_that_are_really_inside() {
        let root = tempfile::tempdir().unwrap();
        let cwd = root.path().canonicalize().unwrap().join("project");
        fs::create_dir_all(cwd.join(".git")).unwrap();
        symlink(root.path(), cwd.join("up")).unwrap();
        symlink(".git", cwd.join("alias")).unwrap();
        symlink("../absent", cwd.join("dangling")).unwrap();
        let granted = |path: &str| grants(PermissionMode::AcceptEdits, &Reach::Edit(vec![path.into()]), &cwd);

        for path in ["a.txt", "./new/folder/a.txt", "up/project/a.txt", cwd.join("a.txt").to_str().unwrap()] {
            assert!(granted(path), "{path}");
        }
        for path in ["", "../a", "new/../../a", "/a", "~/a", ".git/config", ".env", "up/a", "alias/config", "dangling"]
        {
            assert!(!granted(path), "{path}");
        }
    }

    #[test]
    fn no_mode_answers_for_a_person() {
        assert!(grants(PermissionMode::AllowAll, &Reach::Tool, Path::new("/")));
        assert!(!grants(PermissionMode::AllowAll, &Reach::Person, Path::new("/")));
    }

    #[test]
    fn answers_must_fit_their_questions() {
        let question = |text, multi_select, required| json!({"question": text, "header": "", "options": [], "multi_select": multi_select, "required": required});
        let questions = [question("Where?", false, true), question("Extras?", true, false)];
        let ask = serde_json::from_value(json!({"kind": "question", "questions": questions})).unwrap();
        let fits = |decision, answers: Value| {
            let answers = serde_json::from_value(answers).unwrap();
            check(&ask, Response { request_id: RequestId::random(), decision, answers, has_key: false }).is_ok()
        };
        assert!(fits(None, json!({"Where?": "eu"})));
        assert!(fits(None, json!({"Where?": ["eu"], "Extras?": ["a", "b"]})));
        assert!(fits(Some(Decision::Deny), json!({})));
        assert!(!fits(Some(Decision::Allow), json!({})));
        assert!(!fits(None, json!({"Where?": ["eu", "us"]})));
        assert!(!fits(None, json!({"Where?": "eu", "Why?": "because"})));
    }
}
