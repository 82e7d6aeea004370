//! An ACP session's mode and model. An agent offers each through fields of its own, through `configOptions`, or both.
//!
//! ACP does not say which mode asks before acting, and every agent names its modes differently. So a mode is judged
//! by the words in its id, its name and its description, unless the user has named the one that asks.

use serde_json::{Value, json};

use crate::{
    agent::driver::{Model, word},
    json::Json,
};

/// In a mode's id or name, with anything but letters left out. These outrank the words that follow.
const LOOSE_NAMES: [&str; 16] = [
    "bypass",
    "yolo",
    "auto",
    "accept",
    "danger",
    "fullaccess",
    "unrestricted",
    "unsafe",
    "skip",
    "allowall",
    "approveall",
    "trustall",
    "alwaysallow",
    "never",
    "dontask",
    "noask",
];
const LOOSE_DESCRIPTIONS: [&str; 10] = [
    "bypass",
    "withoutask",
    "withoutprompt",
    "withoutconfirm",
    "withoutapprov",
    "neverask",
    "autoapprov",
    "autoaccept",
    "automaticallyapprov",
    "skipall",
];
/// The start of a word in a mode's id or name, the surest first.
const ASKING_NAMES: [&str; 11] = [
    "default",
    "manual",
    "ask",
    "approv",
    "confirm",
    "prompt",
    "supervised",
    "untrusted",
    "normal",
    "safe",
    "readonly",
];
const ASKING_DESCRIPTIONS: [&str; 4] = ["permission", "approv", "confirm", "asksbefore"];
/// An option outside the category `mode` is about permissions if its id or name holds one of these.
const PERMISSION_OPTIONS: [&str; 4] = ["permission", "approv", "autonomy", "confirm"];

#[derive(Default)]
pub(super) struct Settings {
    modes: Json,
    models: Json,
    options: Json,
    asking_mode: Option<String>,
}

pub(super) enum Setting {
    Mode(String),
    Model(String),
    /// `must_hold` if the agent may not put another value in its place.
    Option {
        id: String,
        value: Value,
        must_hold: bool,
    },
}

struct Mode<'a> {
    id: &'a str,
    name: &'a str,
    description: &'a str,
}

impl Settings {
    pub(super) fn read(opened: &Json, asking_mode: Option<String>) -> Self {
        let [modes, models, options] = ["modes", "models", "configOptions"].map(|field| opened[field].clone());
        Self { modes, models, options, asking_mode }
    }

    pub(super) fn models(&self) -> Vec<Model> {
        let (offers, id, current) = match self.model_option() {
            Some(option) => (values(option), "value", &option["currentValue"]),
            None => {
                (self.models["availableModels"].items().iter().collect(), "modelId", &self.models["currentModelId"])
            }
        };
        let model = |offer: &Json| Model::new(&offer[id], &offer["name"], &offer["description"], offer[id] == *current);
        offers.into_iter().filter_map(model).collect()
    }

    pub(super) fn to_choose_model(&self, model: &str) -> Setting {
        match self.model_option() {
            Some(option) => Setting::Option { id: word(&option["id"]), value: model.into(), must_hold: false },
            None => Setting::Model(model.to_owned()),
        }
    }

    /// The error says that the agent is in a loose mode, and has no other.
    pub(super) fn to_make_it_ask(&self) -> Result<Vec<Setting>, String> {
        let mut settings = self.option_settings(&self.options, false)?;
        settings.extend(self.mode_setting(self.modes["currentModeId"].word(), false)?);
        let is_offered = |named: &str| {
            self.modes["availableModes"].items().iter().any(|mode| mode["id"] == named)
                || self.options.items().iter().flat_map(values).any(|offer| offer["value"] == named)
        };
        match &self.asking_mode {
            Some(named) if !is_offered(named) => Err(format!("the agent has no mode {named:?}; correct `asking_mode`")),
            _ => Ok(settings),
        }
    }

    /// What takes the agent back out of a loose mode that it has announced. It may go on planning, or the like.
    pub(super) fn to_undo(&self, update: &Json) -> Result<Vec<Setting>, String> {
        let mut settings = self.option_settings(&update["configOptions"], true)?;
        settings.extend(self.mode_setting(update["currentModeId"].word(), true)?);
        Ok(settings)
    }

    fn model_option(&self) -> Option<&Json> {
        self.options.items().iter().find(|option| option["category"] == "model")
    }

    fn mode_setting(&self, current: &str, only_if_loose: bool) -> Result<Option<Setting>, String> {
        let modes: Vec<_> = self.modes["availableModes"].items().iter().map(|mode| Mode::read(mode, "id")).collect();
        Ok(self.better_mode(&modes, current, only_if_loose)?.map(Setting::Mode))
    }

    fn option_settings(&self, options: &Json, only_if_loose: bool) -> Result<Vec<Setting>, String> {
        let mut settings = Vec::new();
        for option in options.items() {
            let (about, current) = (Mode::read(option, "id"), &option["currentValue"]);
            let modes: Vec<_> = values(option).into_iter().map(|offer| Mode::read(offer, "value")).collect();
            let is_about_permissions = has_any(&about.names(), &PERMISSION_OPTIONS);
            let is_mode = option["category"] == "mode" || about.id == "mode" || is_about_permissions;
            // A switch such as `yolo` or `auto_approve`. One such as `auto_compact` is not ours to change.
            let is_loose_switch = has_any(&about.names(), &LOOSE_NAMES)
                && (is_mode || has_any(&about.names(), &["yolo", "bypass", "accept"]));
            let off = modes.iter().find(|mode| ["off", "false", "no", "disabled"].contains(&mode.id));
            let value = match off {
                _ if is_loose_switch && *current == true => Some(Value::Bool(false)),
                Some(off) if is_loose_switch => (*current != off.id).then(|| off.id.into()),
                _ if is_mode => self.better_mode(&modes, current.word(), only_if_loose)?.map(Value::from),
                _ => None,
            };
            settings.extend(value.map(|value| Setting::Option { id: about.id.to_owned(), value, must_hold: true }));
        }
        Ok(settings)
    }

    /// The mode to change to, if any.
    fn better_mode(&self, modes: &[Mode<'_>], current: &str, only_if_loose: bool) -> Result<Option<String>, String> {
        let unlisted = Mode { id: current, name: "", description: "" };
        let is_loose = modes.iter().find(|mode| mode.id == current).unwrap_or(&unlisted).is_loose();
        if only_if_loose && !is_loose {
            return Ok(None);
        }
        let strict: Vec<_> = modes.iter().filter(|mode| !mode.is_loose()).collect();
        let named = modes.iter().find(|mode| Some(mode.id) == self.asking_mode.as_deref());
        let by_name = || ASKING_NAMES.iter().find_map(|start| strict.iter().find(|mode| mode.has_word(start)));
        let by_description = || strict.iter().find(|mode| has_any(&letters(mode.description), &ASKING_DESCRIPTIONS));
        // A mode for planning asks too, but does no work, so any other comes first.
        let any_strict = || strict.iter().min_by_key(|mode| mode.has_word("plan")).filter(|_| is_loose);
        match named.or_else(|| by_name().or_else(by_description).or_else(any_strict).copied()) {
            Some(asking) => Ok((asking.id != current).then(|| asking.id.to_owned())),
            None if is_loose => Err(format!(
                "the agent is in its mode {current:?}, in which it seems not to ask before it acts, and offers no \
                 stricter one; if one of its modes does ask, name it as `asking_mode` in the agent's settings"
            )),
            None => Ok(None),
        }
    }
}

impl Setting {
    pub(super) fn request(&self, session: &str) -> (&'static str, Value) {
        match self {
            Self::Mode(id) => ("session/set_mode", json!({"sessionId": session, "modeId": id})),
            Self::Model(id) => ("session/set_model", json!({"sessionId": session, "modelId": id})),
            Self::Option { id, value, .. } => {
                let mut params = json!({"sessionId": session, "configId": id, "value": value});
                if value.is_boolean() {
                    params["type"] = "boolean".into();
                }
                ("session/set_config_option", params)
            }
        }
    }

    /// The answer to setting an option lists every option as it now stands.
    pub(super) fn check(&self, answer: &Json) -> Result<(), String> {
        let Self::Option { id, value, must_hold: true } = self else { return Ok(()) };
        let has_value = |current: &Json| value.as_bool().map_or(*value == current.word(), |flag| *current == flag);
        match answer["configOptions"].items().iter().find(|option| option["id"] == id.as_str()) {
            Some(option) if !has_value(&option["currentValue"]) => Err(format!(
                "the agent did not set its option {id:?} to {value}, so it might act without asking; change that in \
                 its own settings"
            )),
            _ => Ok(()),
        }
    }
}

impl<'a> Mode<'a> {
    fn read(offer: &'a Json, id_field: &str) -> Self {
        Self { id: offer[id_field].word(), name: offer["name"].word(), description: offer["description"].word() }
    }

    /// Some agents' ids are addresses, of which only the end names the mode.
    fn short_id(&self) -> &str {
        self.id.rsplit(['#', '/']).next().unwrap_or_default()
    }

    fn names(&self) -> String {
        format!("{} {}", letters(self.short_id()), letters(self.name))
    }

    fn is_loose(&self) -> bool {
        has_any(&self.names(), &LOOSE_NAMES) || has_any(&letters(self.description), &LOOSE_DESCRIPTIONS)
    }

    /// `ask` is in `always_ask` and `alwaysAsk`, and not in `task`.
    fn has_word(&self, start: &str) -> bool {
        [self.short_id(), self.name].into_iter().any(|name| {
            let begins_word =
                |&(at, first): &(usize, char)| first.is_uppercase() || !name[..at].ends_with(char::is_alphabetic);
            name.char_indices().take(64).filter(begins_word).any(|(at, _)| letters(&name[at..]).starts_with(start))
        })
    }
}

/// What a select option offers, in groups or not.
fn values(option: &Json) -> Vec<&Json> {
    let offers = option["options"].items().iter();
    offers.flat_map(|offer| offer.get("options").map_or(std::slice::from_ref(offer), Json::items)).collect()
}

fn letters(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase()).collect()
}

fn has_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each mode is `ID` or `ID: DESCRIPTION`, and the first is the current one.
    fn chosen(modes: &[&str], asking_mode: Option<&str>) -> Result<String, String> {
        let modes: Vec<_> = modes.iter().map(|mode| mode.split_once(": ").unwrap_or((mode, ""))).collect();
        let offers =
            |field: &str| Value::from_iter(modes.iter().map(|(id, about)| json!({field: id, "description": about})));
        let option = |offers| json!({"id": "m", "category": "mode", "currentValue": modes[0].0, "options": offers});
        let [by_modes, by_option, by_group] = [
            json!({"modes": {"currentModeId": modes[0].0, "availableModes": offers("id")}}),
            json!({"configOptions": [option(offers("value"))]}),
            json!({"configOptions": [option(json!([{"group": "g", "options": offers("value")}]))]}),
        ]
        .map(|opened| {
            let settings = Settings::read(&Json::of(opened), asking_mode.map(str::to_owned)).to_make_it_ask()?;
            let params = settings.first().map(|setting| setting.request("s").1).unwrap_or_default();
            Ok(params["modeId"].as_str().or(params["value"].as_str()).unwrap_or(modes[0].0).to_owned())
        });
        assert!(by_modes == by_option && by_modes == by_group);
        by_modes
    }

    #[test]
    fn the_asking_mode_is_found_however_it_is_spelled() {
        for (modes, expected) in [
            (&["bypassPermissions", "acceptEdits", "plan", "dontAsk", "default"][..], "default"),
            (&["code", "architect", "ask"], "ask"),
            (&["full-access", "auto", "read-only"], "read-only"),
            (&["auto", "smart_approve", "chat"], "smart_approve"),
            (&["yolo", "task", "alwaysAsk"], "alwaysAsk"),
            (&["yolo", "plan", "careful"], "careful"),
            (&["wild", "x", "y: Requests permission first"], "y"),
            (&["default: Runs tools without asking", "strict"], "strict"),
            (&["https://a.example/modes#autopilot", "https://a.example/modes#agent"], "https://a.example/modes#agent"),
            (&["build", "plan"], "build"),
        ] {
            assert_eq!(chosen(modes, None).as_deref(), Ok(expected), "{modes:?}");
        }
    }

    #[test]
    fn an_agent_that_cannot_be_made_to_ask_is_refused_unless_the_user_names_a_mode() {
        assert!(chosen(&["yolo", "auto"], None).unwrap_err().contains("asking_mode"));
        assert_eq!(chosen(&["yolo", "auto"], Some("auto")).unwrap(), "auto");
        assert_eq!(chosen(&["agent", "ask"], Some("agent")).unwrap(), "agent");
        assert!(chosen(&["agent", "ask"], Some("agnet")).unwrap_err().contains("no mode \"agnet\""));
    }

    #[test]
    fn a_switch_that_approves_everything_is_turned_off_and_must_stay_off() {
        let on_off = json!([{"value": "on"}, {"value": "off"}]);
        let opened = Json::of(json!({"configOptions": [
            {"id": "auto_compact", "currentValue": "on", "options": on_off},
            {"id": "auto_approve", "currentValue": "on", "options": on_off},
            {"id": "yolo", "currentValue": true},
        ]}));
        let settings = Settings::read(&opened, None).to_make_it_ask().unwrap();
        let values: Vec<_> = settings.iter().map(|setting| setting.request("s").1["value"].take()).collect();
        assert_eq!(values, [json!("off"), json!(false)]);
        assert!(settings.iter().all(|setting| setting.check(&opened).is_err()));
    }
}
