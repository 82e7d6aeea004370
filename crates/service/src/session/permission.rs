//! Who answers an agent's request, and whether a client's answer fits it.

use std::path::{Component, Path};

use super::Response;
use crate::{
    agent::{Reach, Reply},
    event::{Answer, Ask, Decision, PermissionMode, Question},
    job::{Approval, DECLINE},
    refusal::{Code, Refusal},
};

/// Whether the service allows a request without asking. `cwd` must be canonical.
pub(super) fn grants(mode: PermissionMode, reach: &Reach, cwd: &Path) -> bool {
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

pub(super) fn check(ask: &Ask, response: Response) -> Result<Reply, Refusal> {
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
pub(super) fn check_approval(approval: &Approval, response: Response) -> Result<Reply, Refusal> {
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
    use crate::ids::RequestId;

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
