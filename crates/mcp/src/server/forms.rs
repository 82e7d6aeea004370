//! The forms, and what their answers mean. Each is flat, all strings, and led by a required choice.

use purser_core::{DenomMap, Error, ErrorKind, Recovery, RecoveryOption, Risk, Verdict};
use purser_operations::text::size_choice;
use purser_protocol::{Coin, SkuUuid, chain::Sku};
use serde_json::{Map, Value, json};

pub(super) struct Form {
    message: String,
    fields: Map<String, Value>,
    required: Vec<&'static str>,
}

/// What a yes must be given to by name, beside the form's own question.
#[derive(Clone, Default)]
pub(super) struct Stakes {
    pub(super) risks: Vec<Risk>,
    pub(super) funding: Vec<Coin>,
}

const ACCEPT_RISKS: &str = "accept_risks";
const BUY_CREDIT: &str = "buy_credit";

impl Form {
    /// The parameters of `elicitation/create`.
    pub(super) fn parameters(&self) -> Value {
        let schema = json!({"type": "object", "properties": self.fields, "required": self.required});
        json!({"mode": "form", "message": self.message, "requestedSchema": schema})
    }

    pub(super) fn sku(candidates: &[Sku], denoms: &DenomMap) -> Self {
        Self::new(format!("{} sizes have that name. Which one should the app run on?", candidates.len())).choice(
            "sku_uuid",
            "Size",
            candidates.iter().map(|sku| (sku.sku_uuid, size_choice(sku, denoms))),
        )
    }

    pub(super) fn plan(text: &str, stakes: &Stakes, denoms: &DenomMap) -> Self {
        let verdicts = [
            ("confirm", "Go on with this plan"),
            ("edit_env", "Change variables and plan again"),
            ("replace_spec", "Replace the spec and plan again"),
            ("cancel", "Cancel"),
        ];
        Self::new(text)
            .choice("verdict", "Your decision", verdicts)
            .stakes(stakes, denoms)
            .text("env_json", "Variables", r#"Only to change variables: a JSON object, such as {"MODE": "live"}"#)
            .text("edit_service", "Service", "Only to change the variables of an app with several services: which one")
            .text("spec_json", "Spec", "Only to replace the spec: the whole new one, as JSON")
    }

    pub(super) fn confirm(text: &str, stakes: &Stakes, denoms: &DenomMap) -> Self {
        Self::new(text).choice("verdict", "Go ahead?", [("yes", "Yes"), ("no", "No")]).stakes(stakes, denoms)
    }

    pub(super) fn recovery(reason: &str, options: &[RecoveryOption]) -> Self {
        let described: String =
            options.iter().map(|option| format!("\n{}: {}", option.label, option.description)).collect();
        Self::new(format!("{reason}\n{described}")).choice(
            "choice",
            "What now?",
            options.iter().map(|option| (option.id, &option.label)),
        )
    }

    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), fields: Map::new(), required: Vec::new() }
    }

    fn choice(
        mut self,
        name: &'static str,
        title: &str,
        choices: impl IntoIterator<Item = (impl serde::Serialize, impl ToString)>,
    ) -> Self {
        let (ids, labels): (Vec<_>, Vec<_>) =
            choices.into_iter().map(|(id, label)| (json!(id), label.to_string())).unzip();
        self.fields.insert(name.into(), json!({"type": "string", "title": title, "enum": ids, "enumNames": labels}));
        self.required.push(name);
        self
    }

    fn text(mut self, name: &'static str, title: &str, description: &str) -> Self {
        self.fields.insert(name.into(), json!({"type": "string", "title": title, "description": description}));
        self
    }

    /// No comes first, for a client that fills in the first choice.
    fn stakes(self, stakes: &Stakes, denoms: &DenomMap) -> Self {
        let questions = stakes.questions(denoms);
        questions.fold(self, |form, (name, what)| {
            form.choice(name, &format!("Do you {what}?"), [("no", "No"), ("yes", "Yes")])
        })
    }
}

impl Stakes {
    fn questions(&self, denoms: &DenomMap) -> impl Iterator<Item = (&'static str, String)> + use<> {
        let mut names: Vec<_> = self.risks.iter().map(|risk| risk.name.to_string()).collect();
        names.dedup();
        let risks = (!names.is_empty()).then(|| (ACCEPT_RISKS, format!("accept the risk of {}", names.join(" and "))));
        let credit = format!("agree to buy {} of credit, which is not refundable", denoms.format_all(&self.funding));
        risks.into_iter().chain((!self.funding.is_empty()).then_some((BUY_CREDIT, credit)))
    }

    /// Fails unless the answer says yes to each.
    pub(super) fn require_consent(&self, answer: &Value, denoms: &DenomMap) -> Result<(), Error> {
        match self.questions(denoms).find(|(name, _)| answer[name] != "yes") {
            None => Ok(()),
            Some((name, what)) => {
                let error = Error::new(ErrorKind::ApprovalNeeded, format!("the user did not {what}; nothing was sent"));
                Err(error.hint(format!("going ahead takes a yes in the form's `{name}` as well")))
            }
        }
    }
}

pub(super) fn sku(answer: &Value) -> Result<SkuUuid, Error> {
    let id = answer["sku_uuid"].as_str().and_then(|id| id.parse().ok());
    id.ok_or_else(|| invalid("the form's `sku_uuid` must be one of the sizes offered; nothing was sent"))
}

pub(super) fn verdict(answer: &Value) -> Result<Verdict, Error> {
    let service = answer["edit_service"].as_str().map(str::trim).filter(|name| !name.is_empty());
    Ok(match answer["verdict"].as_str() {
        Some("confirm") => Verdict::Confirm,
        Some("edit_env") => {
            let env = serde_json::from_value(embedded(answer, "env_json")?);
            let env =
                env.map_err(|_| invalid("every value in the form's `env_json` must be a string; nothing was sent"))?;
            Verdict::EditEnv { service: service.map(Into::into), env }
        }
        Some("replace_spec") => {
            Verdict::from_value(json!({"kind": "replace_spec", "spec": embedded(answer, "spec_json")?}))?
        }
        _ => Verdict::Cancel,
    })
}

fn embedded(answer: &Value, field: &str) -> Result<Value, Error> {
    let object = answer[field].as_str().and_then(|text| serde_json::from_str(text).ok()).filter(Value::is_object);
    object.ok_or_else(|| invalid(format!("the form's `{field}` must be a JSON object; nothing was sent")))
}

pub(super) fn recovery(answer: &Value, options: &[RecoveryOption]) -> Option<Recovery> {
    options.iter().map(|option| option.id).find(|id| json!(id) == answer["choice"])
}

pub(super) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
