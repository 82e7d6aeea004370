//! `depends_on`, and the order that `links` implies.

use purser_protocol::{manifest::child_path, text::clean};
use serde_json::{Map, json};

use super::{
    Draft,
    jobs::is_job,
    process::has_health_check,
    stack::{Absence, Member, Stack},
};
use crate::field::Field;

const STARTED: &str = "service_started";
pub(super) const COMPLETED: &str = "service_completed_successfully";

pub(super) fn convert<'a>(stack: &Stack<'a>, service: &Field<'a>, draft: &mut Draft<'a>) {
    let (own, links) = (service.get("depends_on"), service.get("links"));
    let mut dependencies = Map::new();
    for (name, entry) in own.iter().flat_map(Field::entries) {
        entry.allow(&["condition", "required", "restart"]);
        let Some(target) = target(stack, name, &entry) else { continue };
        let shown = clean(name);
        let condition = match entry.get("condition").and_then(|condition| condition.text()).unwrap_or(STARTED) {
            STARTED | "service_healthy" | COMPLETED if is_job(stack, target) => COMPLETED,
            COMPLETED => {
                entry.error(format!(
                    "`{shown}` has `job: false`, and so never ends; remove that, or wait for `{STARTED}`"
                ));
                continue;
            }
            "service_healthy" if !has_health_check(&target.field) => {
                entry.error(format!(
                    "`{shown}` has no `healthcheck` with a `test`, and its image's own does not count; \
                     add one, or wait for `{STARTED}`"
                ));
                continue;
            }
            condition => condition,
        };
        if entry.is_on("restart") || entry.is_off("required") {
            entry.note(
                "`restart` and `required` are dropped, as an app starts and restarts as a whole; they can be removed",
            );
        }
        dependencies.insert(target.name.clone(), json!({"condition": condition}));
        draft.fields.insert(child_path("depends_on", &target.name), entry);
    }
    for link in links.iter().flat_map(Field::items) {
        if let Some(target) = link.text().and_then(|text| target(stack, text.split(':').next()?, &link)) {
            dependencies.entry(target.name.clone()).or_insert_with(|| json!({"condition": STARTED}));
        }
    }
    if let Some(field) = own.or(links) {
        draft.set("depends_on", dependencies, &field);
    }
}

fn target<'s, 'a>(stack: &'s Stack<'a>, name: &str, entry: &Field) -> Option<&'s Member<'a>> {
    let member = stack.members.get(name);
    match stack.absent.get(name) {
        None if member.is_some() => {}
        Some(Absence::Profile) if !entry.is_off("required") => {
            entry.error(format!("`{}` is left out by its profile; turn that on, or add `required: false`", clean(name)))
        }
        None if !entry.is_off("required") => entry.error(stack.no_such_service(name)),
        _ => entry.note(format!("`{}` is not deployed, so it is not waited for; nothing needs doing", clean(name))),
    }
    member
}
