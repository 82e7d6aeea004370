//! What codex asks of its client, and the answers.

use std::{collections::HashMap, path::PathBuf};

use serde_json::{Map, json};

use super::items::Items;
use crate::{
    agent::{
        driver::{MAX_QUESTIONS_BYTES, Output, Reach, Reply, mcp_name, questions, some_word, word},
        form::Form,
        rpc,
    },
    event::{Ask, Event},
    ids::RequestId,
    json::{Json, object},
};

#[derive(Default)]
pub(super) struct Requests {
    /// With codex's id for each.
    open: HashMap<RequestId, (Json, Pending)>,
}

enum Pending {
    Approval,
    /// The sandbox permissions that were asked for.
    Permissions(Json),
    Questions(Json),
    /// Questions that codex does not wait for. Their answers are more input.
    Input,
    Form(Form),
}

impl Requests {
    pub(super) fn receive(&mut self, id: &Json, method: &str, params: &Json, items: &Items, output: &mut Output) {
        let permission = |tool_name: &str, tool_input| Ask::Permission {
            tool_name: tool_name.to_owned(),
            tool_input,
            tool_use_id: some_word(&params["itemId"]),
        };
        let (reason, meta) = (&params["reason"], &params["_meta"]);
        // Codex asks leave to call a tool through the same method as the tool's server asks a person.
        let is_tool_call = meta["codex_approval_kind"] == "mcp_tool_call";
        let is_small = params.size() - if is_tool_call { meta.size() } else { 0 } <= MAX_QUESTIONS_BYTES;
        let (pending, ask, reach) = match method {
            "item/commandExecution/requestApproval" => {
                let input = object! {command: &params["command"], cwd: &params["cwd"], reason: reason};
                (Pending::Approval, permission("shell", Json::of(input)), Reach::Tool)
            }
            "item/fileChange/requestApproval" => {
                let (changes, root) = (items.changes(params["itemId"].word()), &params["grantRoot"]);
                let paths = changes.items().iter().flat_map(|change| [&change["path"], &change["kind"]["move_path"]]);
                let paths = paths.chain([root]).filter(|path| !path.is_null()).map(|path| PathBuf::from(path.word()));
                let input = Json::of(object! {changes: &changes, reason: reason, grant_root: root});
                (Pending::Approval, permission("apply_patch", input), Reach::Edit(paths.collect()))
            }
            "item/permissions/requestApproval" => {
                let wanted = &params["permissions"];
                let input = Json::of(object! {permissions: wanted, reason: reason});
                (Pending::Permissions(wanted.clone()), permission("request_permissions", input), Reach::Tool)
            }
            "item/tool/requestUserInput" if is_small => {
                (Pending::Questions(params["questions"].clone()), questions(&params["questions"]), Reach::Person)
            }
            "mcpServer/elicitation/request" if is_small => {
                let server = &params["serverName"];
                let (form, ask) = Form::read(server, &params["message"], &params["requestedSchema"], &params["url"]);
                if is_tool_call && matches!(ask, Ask::Permission { .. }) {
                    let ask = permission(&mcp_name(server, &meta["tool_name"]), meta["tool_params"].clone());
                    (Pending::Form(form), ask, Reach::Tool)
                } else {
                    (Pending::Form(form), ask, Reach::Person)
                }
            }
            _ => return rpc::refuse(id, output),
        };
        self.open.insert(output.ask(ask, reach), (id.clone(), pending));
    }

    /// Takes a finished message of the agent's, which may carry questions.
    pub(super) fn ask_without_waiting(&mut self, message: &Json, output: &mut Output) {
        let list = &message["questions"];
        if list.size() <= MAX_QUESTIONS_BYTES && !list.items().is_empty() {
            self.open.insert(output.ask(questions(list), Reach::Person), (message["id"].clone(), Pending::Input));
        }
    }

    pub(super) fn withdraw(&mut self, withdrawn: &Json, output: &mut Output) {
        for (request_id, _) in self.open.extract_if(|_, (id, _)| id == withdrawn) {
            output.event(Event::InputRequestExpired { request_id });
        }
    }

    /// Returns the answers as text, if they must be sent as input.
    pub(super) fn reply(&mut self, request: &RequestId, reply: &Reply, output: &mut Output) -> Option<String> {
        let (id, pending) = self.open.remove(request)?;
        let result = match pending {
            Pending::Approval => Json::of(object! {decision: if reply.allows() { "accept" } else { "decline" }}),
            Pending::Permissions(wanted) if reply.allows() => Json::of(object! {permissions: wanted}),
            Pending::Permissions(_) => Json::of(json!({"permissions": {}})),
            Pending::Form(form) => Json::of(form.result(reply)),
            Pending::Questions(list) => {
                let answer = |question: &Json| {
                    let labels = reply.answers.get(&question["question"].text())?.labels();
                    Some((word(&question["id"]), json!({"answers": labels})))
                };
                Json::of(object! {answers: list.items().iter().filter_map(answer).collect::<Map<_, _>>()})
            }
            Pending::Input => {
                let lines =
                    reply.answers.iter().map(|(asked, answer)| format!("{asked} {}", answer.labels().join(", ")));
                return reply.allows().then(|| lines.collect::<Vec<_>>().join("\n"));
            }
        };
        rpc::respond(&id, result, output);
        None
    }
}
