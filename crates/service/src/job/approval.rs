//! What a job asks of the person who holds the approval key.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::event::{Ask, Choice, Question};

/// The answer that every approval offers, and the only one that needs no key.
pub(crate) const DECLINE: &str = "decline";

/// A request that only the approval key can grant. Every string is plain text, ready to show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Approval {
    /// What sort of request it is.
    #[serde(rename = "type")]
    pub kind: ApprovalKind,
    /// What is asked, in a few words.
    pub title: String,
    /// Where it would happen.
    pub network: String,
    /// Whether what is spent there is real.
    pub real_money: bool,
    /// What will happen, or what went wrong. A plan's leaves money to the fields below; any other names it too.
    pub summary: String,
    /// The whole plan, in columns. May be empty.
    pub text: String,
    /// What would run, whether or not it changes.
    #[serde(default)]
    pub parts: Vec<Part>,
    /// What it costs.
    pub costs: Vec<CostRow>,
    /// The most that approving spends on fees.
    pub fee_ceiling: Option<String>,
    /// The credit that approving buys.
    pub credit: Option<String>,
    /// What the person should know.
    pub warnings: Vec<String>,
    /// The likely losses that approving accepts.
    pub risks: Vec<Risk>,
    /// Each answer but declining. A plan may offer `add_credit`, which leads to a new plan.
    pub choices: Vec<ApprovalChoice>,
}

/// The sorts of [`Approval`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ApprovalKind {
    /// A plan. The decision `allow` takes its first choice.
    Plan,
    /// Any other change. The decision `allow` takes its first choice.
    Confirm,
    /// What to do about work that was left half done.
    Recovery,
    /// Which of several offers to take.
    Choice,
}

/// One of the things that an approval would have running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Part {
    name: String,
    size: String,
    replicas: u64,
}

/// One line of an approval's costs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CostRow {
    label: String,
    value: String,
}

/// A likely loss.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Risk {
    name: String,
    message: String,
}

/// An answer to an approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ApprovalChoice {
    /// What a client sends to take it.
    pub label: String,
    /// What its button says.
    pub title: String,
    /// What comes of it.
    pub description: String,
    /// Whether it destroys something.
    pub destructive: bool,
}

impl Approval {
    /// With nothing else filled in, and so no choice yet but to decline.
    pub fn new(kind: ApprovalKind, title: impl Into<String>, summary: impl Into<String>) -> Self {
        Self {
            kind,
            title: title.into(),
            network: String::new(),
            real_money: false,
            summary: summary.into(),
            text: String::new(),
            parts: Vec::new(),
            costs: Vec::new(),
            fee_ceiling: None,
            credit: None,
            warnings: Vec::new(),
            risks: Vec::new(),
            choices: Vec::new(),
        }
    }

    /// The choice that the decision `allow` stands for.
    pub(crate) fn approving(&self) -> Option<&ApprovalChoice> {
        self.choices.first().filter(|_| matches!(self.kind, ApprovalKind::Plan | ApprovalKind::Confirm))
    }

    /// What a card shows, for a client that knows only questions.
    pub(crate) fn message(&self) -> String {
        self.describe(&self.warnings)
    }

    /// The same for the agent that proposed it. A warning may hold what only the person who approves may see.
    pub(crate) fn message_for_agent(&self) -> String {
        self.describe(&[])
    }

    fn describe(&self, warnings: &[String]) -> String {
        let mut figures: Vec<_> = self.costs.iter().map(|row| format!("{}: {}", row.label, row.value)).collect();
        if self.kind == ApprovalKind::Plan {
            let money = if self.real_money { ", with REAL MONEY" } else { "" };
            figures.insert(0, format!("Network: {}{money}", self.network));
            figures.extend(self.fee_ceiling.iter().map(|fee| format!("Fees, at most: {fee}")));
            figures.extend(self.credit.iter().map(|credit| format!("Credit to buy, not refundable: {credit}")));
        }
        let warnings = warnings.iter().map(|warning| format!("warning: {warning}"));
        let risks = self.risks.iter().map(|risk| format!("risk ({}): {}", risk.name, risk.message));
        let cautions: Vec<_> = warnings.chain(risks).collect();
        let parts: Vec<_> =
            self.parts.iter().map(|Part { name, size, replicas }| format!("{name}: {replicas} x {size}")).collect();
        let paragraphs =
            [self.title.clone(), self.summary.clone(), parts.join("\n"), figures.join("\n"), cautions.join("\n")];
        paragraphs.into_iter().filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    pub(crate) fn question(&self) -> String {
        format!("{}?", self.title)
    }

    pub(crate) fn as_ask(&self) -> Ask {
        let offered = self.choices.iter().map(|ApprovalChoice { label, title, description, .. }| Choice {
            label: label.clone(),
            description: if description.is_empty() { title.clone() } else { format!("{title}: {description}") },
        });
        let options = offered.chain([Choice { label: DECLINE.into(), description: "Decline".into() }]).collect();
        let question = Question {
            question: self.question(),
            header: "Approval".into(),
            options,
            multi_select: false,
            required: true,
        };
        Ask::Question { questions: vec![question], message: Some(self.message()) }
    }
}

impl Part {
    /// Such as `web`, `small` and 2.
    pub fn new(name: impl Into<String>, size: impl Into<String>, replicas: u64) -> Self {
        Self { name: name.into(), size: size.into(), replicas }
    }
}

impl CostRow {
    /// Such as `Per hour` and `3 EUR`.
    pub fn new(label: impl Into<String>, value: impl Into<String>) -> Self {
        Self { label: label.into(), value: value.into() }
    }
}

impl Risk {
    /// A short name, and what may be lost.
    pub fn new(name: impl Into<String>, message: impl Into<String>) -> Self {
        Self { name: name.into(), message: message.into() }
    }
}

impl ApprovalChoice {
    /// One that has no description and destroys nothing.
    pub fn new(label: impl Into<String>, title: impl Into<String>) -> Self {
        Self { label: label.into(), title: title.into(), description: String::new(), destructive: false }
    }
}
