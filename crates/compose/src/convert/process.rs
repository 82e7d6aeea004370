//! What runs in a container, as whom, and how it is watched and stopped.

use purser_core::spec::{Gap, GapPlace, RestartPolicy};
use purser_protocol::manifest::parse_duration;
use serde_json::Map;

use super::{Draft, durations};
use crate::{field::Field, value::Kind, variables::Unset};

const OPERATORS: [&str; 8] = ["&&", "||", "|", ";", "&", ">", ">>", "<"];

pub(super) fn convert<'a>(service: &Field<'a>, draft: &mut Draft<'a>) {
    for (key, own, instruction) in [("entrypoint", "command", "ENTRYPOINT"), ("command", "args", "CMD")] {
        let Some(field) = service.get(key) else { continue };
        match words(&field) {
            // An entrypoint of one's own does away with the image's CMD.
            Some(words) if words.is_empty() && draft.document.contains_key("command") => {}
            Some(words) if words.iter().all(String::is_empty) => field.warn(format!(
                "the image's {instruction} cannot be cleared, and stays in force; put the whole command in `entrypoint`"
            )),
            Some(words) => draft.set(own, words, &field),
            None => {}
        }
    }
    if let Some(field) = service.get("user")
        && let Some(user) = user(&field)
    {
        draft.set("user", user, &field);
    }
    if let Some(field) = service.get("x-purser").and_then(|own| own.get("supervise"))
        && let Some(is_on) = field.flag()
    {
        draft.set("supervise", is_on, &field);
    }
    if let Some(field) = service.get("working_dir")
        && let Some(folder) = field.text().filter(|folder| !folder.is_empty())
    {
        draft.set("working_dir", folder, &field);
    }
    if let Some(check) = service.get("healthcheck") {
        health_check(&check, draft);
    }
    if let Some(period) = service.get("stop_grace_period") {
        stop_grace_period(&period, draft);
    }
    if let Some(init) = service.get("init")
        && let Some(flag) = init.flag()
    {
        draft.set("init", flag, &init);
    }
}

/// When the file wants the service started again, if it says.
pub(super) fn restarts(service: &Field) -> Option<RestartPolicy> {
    let policy = service.value.get("deploy").and_then(|deploy| deploy.get("restart_policy"));
    let condition =
        policy.map(|policy| policy.get("condition").and_then(|condition| condition.as_text()).unwrap_or("any"));
    let stated = condition.or_else(|| service.value.get("restart")?.as_text()).filter(|stated| !stated.is_empty())?;
    Some(match stated {
        "no" | "false" | "none" => RestartPolicy::Never,
        _ if stated.starts_with("on-failure") => RestartPolicy::OnFailure,
        _ => RestartPolicy::Always,
    })
}

/// Docker takes a blank user for root and a blank group for the user's own. A provider wants neither half blank.
fn user(field: &Field) -> Option<String> {
    let text = field.text().filter(|text| !text.is_empty())?;
    let Some((user, group)) = text.split_once(':').filter(|(user, group)| user.is_empty() || group.is_empty()) else {
        return Some(text.to_owned());
    };
    // Running as someone else by accident could lock the app out of its data.
    if field.value.scalars().iter().any(|scalar| scalar.unset.iter().any(Unset::is_required)) {
        field.error(format!(
            "`{}` lacks a user or a group, as a variable is not set, and a provider needs both; set it in {}, \
             or remove `user`",
            field.written(),
            field.import.place_for_variables()
        ));
        return None;
    }
    match (user, group) {
        ("", "") => None,
        ("", group) => Some(format!("0:{group}")),
        (user, _) => Some(user.to_owned()),
    }
}

/// Where a command or a health check lacks a variable that is not set.
pub(super) fn gaps(service: &Field) -> Vec<Gap> {
    let places = [
        (GapPlace::Entrypoint, service.value.get("entrypoint")),
        (GapPlace::Command, service.value.get("command")),
        (GapPlace::HealthCheck, service.value.get("healthcheck").and_then(|check| check.get("test"))),
    ];
    let mut gaps = Vec::new();
    for (place, value) in places {
        let scalars = value.map(|value| value.scalars()).unwrap_or_default();
        gaps.extend(Unset::gravest(scalars.iter().flat_map(|scalar| &scalar.unset)).map(|unset| unset.gap(place)));
    }
    gaps
}

fn words(field: &Field) -> Option<Vec<String>> {
    if matches!(field.value.kind, Kind::List(_)) {
        return Some(strings(field));
    }
    // To Compose a `#` is text, and to shlex the start of a comment. No argument can hold a NUL.
    let text = field.text()?;
    let words = Some(text)
        .filter(|text| !text.contains('\0'))
        .and_then(|text| shlex::split(&join_lines(text).replace('#', "\0")));
    let Some(words) = words else {
        field.error("this cannot be split into words; close its quotes, or write a list");
        return None;
    };
    if let Some(operator) = OPERATORS.iter().find(|operator| words.iter().any(|word| word == *operator)) {
        field.warn(format!("no shell runs this, so `{operator}` is only an argument; write `sh -c \"…\"`"));
    }
    Some(words.iter().map(|word| word.replace('\0', "#")).collect())
}

/// Drops each backslash that ends a line, as a shell does outside single quotes. shlex would make an empty word of it.
fn join_lines(text: &str) -> String {
    let mut joined = String::new();
    let mut quote = None;
    let mut chars = text.chars();
    while let Some(next) = chars.next() {
        match next {
            '\\' if quote != Some('\'') => {
                match chars.next() {
                    Some('\n') => {}
                    escaped => joined.extend([next].into_iter().chain(escaped)),
                }
                continue;
            }
            '"' | '\'' if quote.is_none() => quote = Some(next),
            _ if quote == Some(next) => quote = None,
            _ => {}
        }
        joined.push(next);
    }
    joined
}

fn strings(list: &Field) -> Vec<String> {
    list.items().iter().filter_map(Field::text).map(str::to_owned).collect()
}

/// Whether a service has a check that the provider will run.
pub(super) fn has_health_check(service: &Field) -> bool {
    service
        .get("healthcheck")
        .and_then(|check| test(&check))
        .is_some_and(|test| test.first().is_none_or(|kind| kind != "NONE"))
}

fn test(check: &Field) -> Option<Vec<String>> {
    if check.is_on("disable") {
        return Some(vec!["NONE".to_owned()]);
    }
    let test = check.get("test")?;
    let mut words = match test.value.kind {
        Kind::List(_) => strings(&test),
        _ => vec!["CMD-SHELL".to_owned(), test.text().unwrap_or_default().to_owned()],
    };
    // To Docker an empty list means the image's own test, and nothing after `NONE` counts.
    if words.first()? == "NONE" {
        words.truncate(1);
    }
    Some(words)
}

fn health_check<'a>(check: &Field<'a>, draft: &mut Draft<'a>) {
    check.allow(&["test", "interval", "timeout", "retries", "start_period", "start_interval", "disable"]);
    let Some(test) = test(check) else {
        return check
            .warn("without a `test` this is dropped, as a provider does not wait for the image's own; add one");
    };
    let mut own = Map::from_iter([("test".to_owned(), test.into())]);
    for (key, field) in check.keys() {
        match key {
            "interval" | "timeout" | "start_period" => {
                own.extend(durations::read(&field).map(|text| (key.to_owned(), text.into())))
            }
            "retries" => own.extend(field.number().map(|count| (key.to_owned(), count.into()))),
            "start_interval" => field.note("`interval` applies from the start; shorten that for a quicker start"),
            _ => {}
        }
        draft.fields.insert(format!("health_check.{key}"), field);
    }
    draft.set("health_check", own, check);
}

fn stop_grace_period<'a>(field: &Field<'a>, draft: &mut Draft<'a>) {
    let Some(text) = durations::read(field) else { return };
    const SECOND: i64 = 1_000_000_000;
    let nearest = match parse_duration(&text) {
        Some(nanos) if nanos < SECOND => "1s",
        Some(nanos) if nanos > 120 * SECOND => "120s",
        _ => return draft.set("stop_grace_period", text, field),
    };
    field.warn(format!(
        "a provider allows 1s to 120s, so this becomes {nearest}; check that the app stops in that time"
    ));
    draft.set("stop_grace_period", nearest, field);
}
