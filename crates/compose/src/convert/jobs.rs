//! Services that run to an end. A provider counts any exit as a failure, so the launcher runs them.

use purser_core::spec::ServiceProvenance;
use serde_json::{Map, Value, json};

use super::{
    Draft,
    dependencies::COMPLETED,
    service::Service,
    stack::{Member, Stack},
};
use crate::field::Field;

const ONE_SHOT_WORDS: &str = "migrate migration migrations migrator init initdb initialize initializer setup seed \
    seeder seeds bootstrap createbucket createbuckets collectstatic fixtures oneshot";
/// A service that has one of these in its name or its command is meant to stay, whatever else it does first.
const LASTING_WORDS: &str =
    "sleep tail while worker server serve runserver daemon watch cron scheduler wizard exec start agent master";
/// Docker tries for ever, and a release must end.
const USUAL_ATTEMPTS: u8 = 5;
/// What a job may set differently from the service that it runs inside.
const OWN_KEYS: [&str; 4] = ["command", "args", "env", "working_dir"];

pub(super) fn is_job(stack: &Stack, member: &Member) -> bool {
    reason_for_job(stack, member).is_some()
}

/// Completes "it is taken for a job, since…".
fn reason_for_job(stack: &Stack, member: &Member) -> Option<&'static str> {
    let service = member.field.value;
    if let Some(stated) = member.field.get("x-purser").and_then(|own| own.get("job")) {
        return stated.flag()?.then_some("`x-purser.job` says so");
    }
    let waits = |other: &Member| {
        let dependency = other.field.value.get("depends_on")?.get(member.field.service?)?;
        Some(dependency.get("condition")?.as_text()? == COMPLETED)
    };
    let mode = service.get("deploy").and_then(|deploy| deploy.get("mode")?.as_text());
    if stack.members.values().any(|other| waits(other) == Some(true)) {
        Some("another service waits for its end")
    } else if mode.is_some_and(|mode| mode.ends_with("-job")) {
        Some("`deploy.mode` says so")
    } else {
        (stack.members.len() > 1 && is_plainly_a_one_shot(member))
            .then_some("it serves nothing and looks like a one-shot")
    }
}

/// A service that is wrongly taken for a job holds up every release, so any sign that it stays counts against that.
fn is_plainly_a_one_shot(member: &Member) -> bool {
    let service = member.field.value;
    let restart = service.get("restart").and_then(|restart| restart.as_text());
    let commands =
        ["entrypoint", "command"].into_iter().filter_map(|key| service.get(key)).flat_map(|value| value.scalars());
    let command = commands.map(|scalar| scalar.text.as_str()).collect::<Vec<_>>().join(" ");
    let has_word = |text: &str, words: &str| {
        let mut own = text.split(|letter: char| !letter.is_ascii_alphanumeric());
        own.any(|word| words.split(' ').any(|known| known.eq_ignore_ascii_case(word)))
    };
    // A loop that waits for a database sleeps too, and then ends.
    let last_step = command.rsplit([';', '&', '\n']).find(|step| !step.trim().is_empty()).unwrap_or_default();
    let may_stay =
        has_word(&member.name, LASTING_WORDS) || has_word(last_step, LASTING_WORDS) || last_step.trim() == "done";
    // An option such as `--init` says nothing of the program's life.
    let last_step = last_step.split_whitespace().filter(|word| !word.starts_with('-')).collect::<Vec<_>>().join(" ");
    let last_step = last_step.as_str();
    // A stock image with no command of its own is a server, whatever it is called, as a cluster's seed node is.
    let runs_own_program = !command.is_empty() || service.get("build").is_some();
    let is_named_so =
        has_word(&member.name, ONE_SHOT_WORDS) || (restart.is_some() && has_word(last_step, ONE_SHOT_WORDS));
    let serves = ["ports", "expose", "healthcheck"].into_iter().any(|key| member.field.get(key).is_some());
    is_named_so && runs_own_program && !may_stay && !serves && !matches!(restart, Some("always" | "unless-stopped"))
}

pub(super) fn convert<'a>(stack: &Stack<'a>, member: &Member<'a>, draft: &mut Draft<'a>) {
    let Some(reason) = reason_for_job(stack, member) else { return };
    let field = Field { key: "job".to_owned(), ..member.field.clone() };
    field.note(format!(
        "this is taken for a job, since {reason}, and runs to its end at each release and restart; \
         `x-purser: {{job: false}}` says otherwise"
    ));
    let restart = member.field.value.get("restart").and_then(|restart| restart.as_text()).unwrap_or_default();
    let attempts = match restart.strip_prefix("on-failure") {
        Some(retries) => {
            retries.trim_start_matches(':').parse::<u8>().map_or(USUAL_ATTEMPTS, |retries| retries.saturating_add(1))
        }
        None => 1,
    };
    draft.set("job", json!({"attempts": attempts}), &field);
}

/// Takes out each job that can run inside the one service that waits for it, and so needs no container to be paid
/// for. It gives their names and provenance.
pub(super) fn move_into_waiting_services(services: &mut Vec<Service>) -> Vec<(String, ServiceProvenance)> {
    let mut moved = Vec::new();
    while let Some((job, host)) = (0..services.len()).find_map(|job| Some((job, host_of(&services[job], services)?))) {
        let Service { member, draft: own, provenance, .. } = services.remove(job);
        let host = &mut services[if host > job { host - 1 } else { host }].draft;
        let mut inlined = Map::from_iter([("name".to_owned(), member.name.as_str().into())]);
        inlined.extend(OWN_KEYS.into_iter().filter_map(|key| Some((key.to_owned(), own.document.get(key)?.clone()))));
        inlined.insert("attempts".to_owned(), own.document["job"]["attempts"].clone());
        // The jobs that the service has already may have waited for this one.
        let jobs_of = |draft: &Draft| draft.document.get("jobs").and_then(Value::as_array).cloned().unwrap_or_default();
        let jobs = [jobs_of(&own), vec![inlined.into()], jobs_of(host)].concat();
        for (key, field) in own.fields.iter().filter(|(key, _)| *key != "jobs") {
            let key = if key.starts_with("jobs.") { key.clone() } else { format!("jobs.{}.{key}", member.name) };
            host.fields.insert(key, field.clone());
        }
        host.set("jobs", jobs, &member.field);

        let mut dependencies = host.document["depends_on"].as_object().cloned().unwrap_or_default();
        dependencies.shift_remove(&member.name);
        for (name, dependency) in own.document.get("depends_on").and_then(Value::as_object).into_iter().flatten() {
            if dependency["condition"] != "service_started" || !dependencies.contains_key(name) {
                dependencies.insert(name.clone(), dependency.clone());
            }
        }
        host.document.shift_remove("depends_on");
        host.set("depends_on", dependencies, &member.field);
        moved.push((member.name.clone(), provenance));
    }
    moved
}

/// The place of the service that a job can run inside.
fn host_of<'a>(job: &Service<'_, 'a>, services: &[Service<'_, 'a>]) -> Option<usize> {
    let own = &job.draft.document;
    own.get("job")?;
    let waits =
        |other: &Service| other.draft.document.get("depends_on").is_some_and(|all| all.get(&job.member.name).is_some());
    let mut waiting = services.iter().enumerate().filter(|(_, other)| waits(other));
    let (place, host) = waiting.next().filter(|_| waiting.next().is_none())?;
    let theirs = &host.draft.document;
    let is_alike = ["image", "user"].into_iter().all(|key| own.get(key) == theirs.get(key));
    let has_its_files = own
        .get("files")
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
        .all(|(path, file)| theirs.get("files").is_some_and(|files| files[path] == *file));
    let mut tmpfs = own.get("tmpfs").and_then(Value::as_array).into_iter().flatten();
    let has_its_folders = tmpfs
        .all(|folder| theirs.get("tmpfs").and_then(Value::as_array).is_some_and(|all| all.contains(folder)))
        && job.volumes.iter().all(|volume| host.volumes.iter().any(|other| volume.is_shared_with(other)));
    let wants_a_container = ["size", "replicas", "ports"].into_iter().any(|key| own.contains_key(key));
    let depends_on_host = own.get("depends_on").is_some_and(|all| all.get(&host.member.name).is_some());
    let fits = is_alike && job.provenance.build == host.provenance.build && has_its_files && has_its_folders;
    (fits && !wants_a_container && !depends_on_host && !theirs.contains_key("replicas")).then_some(place)
}
