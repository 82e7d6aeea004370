//! Running a call as far as its first question, for a client that cannot show one.

use std::sync::OnceLock;

use async_trait::async_trait;
use purser_core::{DenomMap, DeployHooks, Error, ErrorKind, Plan, Prompt, Risk, Verdict};
use purser_operations::{
    Host,
    text::{plan_summary, size_choice, verb_of},
};
use purser_protocol::{Coin, SkuUuid, chain::Sku};

/// Approves nothing, and keeps the question for the model.
pub(super) struct PreviewHost<'a> {
    denoms: &'a DenomMap,
    question: OnceLock<String>,
    title: OnceLock<String>,
}

impl<'a> PreviewHost<'a> {
    pub(super) fn new(denoms: &'a DenomMap) -> Self {
        Self { denoms, question: OnceLock::new(), title: OnceLock::new() }
    }

    /// What the call stopped at, if it was a question.
    pub(super) fn question(&self) -> Option<&str> {
        self.question.get().map(String::as_str)
    }

    /// Such as "Update blog", if it stopped at a named app's plan. A call's arguments may name no app.
    pub(super) fn title(&self) -> Option<String> {
        self.title.get().cloned()
    }

    fn stop_at<T>(&self, lines: Vec<String>, risks: &[Risk]) -> Result<T, Error> {
        let lines = lines.into_iter().chain(risks.iter().map(ToString::to_string));
        self.question.get_or_init(|| lines.collect::<Vec<_>>().join("\n"));
        Err(Error::new(ErrorKind::ApprovalNeeded, "this waits for the user"))
    }

    fn figure(&self, label: &str, coins: &[Coin]) -> Option<String> {
        (!coins.is_empty()).then(|| format!("{label}: {}", self.denoms.format_all(coins)))
    }
}

#[async_trait]
impl DeployHooks for PreviewHost<'_> {
    /// The warnings are left out, since one may hold what only the person who approves may see.
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        plan.require_valid_manifest()?;
        if let Some(name) = &plan.name {
            self.title.get_or_init(|| format!("{} {name}", verb_of(plan)));
        }
        let mut lines = vec![plan_summary(plan).to_string()];
        lines.extend(self.figure("Per month (30 days)", &plan.cost_per_month));
        lines.extend(self.figure("Fees, at most", &plan.fees.ceiling));
        lines.extend(self.figure("Credit to buy, not refundable", &plan.funding));
        self.stop_at(lines, &plan.risks)
    }

    async fn on_confirm(&self, prompt: &Prompt) -> Result<bool, Error> {
        self.stop_at(vec![prompt.summary.clone()], &prompt.risks)
    }

    async fn on_resolve_sku(&self, candidates: &[Sku]) -> Result<Option<SkuUuid>, Error> {
        let mut lines = vec!["Several offers have that name, and the user will choose one:".to_owned()];
        lines.extend(candidates.iter().map(|sku| size_choice(sku, self.denoms)));
        self.stop_at(lines, &[])
    }
}

impl Host for PreviewHost<'_> {}
