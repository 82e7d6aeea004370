//! The host that needs no person.

use async_trait::async_trait;
use purser_protocol::{
    Address, Coin,
    chain::{Payout, PayoutKind},
};

use super::{
    advice::{Advice, add_new_advice},
    denoms::DenomMap,
    error::{Error, ErrorKind},
    hooks::{DeployHooks, FlowHooks, Prompt, Verdict},
    plan::{Plan, Risk, RiskKind},
    recovery::{PartialFailure, Recovery, RecoveryOption},
};

/// Answers every flow's questions by rules that a person wrote beforehand.
///
/// What the rules do not cover fails with [`ErrorKind::ApprovalNeeded`], and nothing is sent.
#[derive(Clone, Debug)]
pub struct Policy {
    risks: Vec<RiskKind>,
    funding: Vec<Coin>,
    transfers: Vec<Payout>,
    recovery: Vec<Recovery>,
}

impl Policy {
    /// Approves fees and prices whatever the warnings, but accepts no risk, buys no credit, sends no tokens
    /// and recovers nothing.
    pub fn approve() -> Self {
        Self { risks: Vec::new(), funding: Vec::new(), transfers: Vec::new(), recovery: Vec::new() }
    }

    /// Also accepts this risk.
    pub fn accept_risk(mut self, risk: RiskKind) -> Self {
        self.risks.push(risk);
        self
    }

    /// Also lets each operation buy up to this much credit.
    pub fn fund_up_to(mut self, limit: Coin) -> Self {
        self.funding.push(limit);
        self
    }

    /// Also lets each operation send up to this much to this address.
    pub fn send_up_to(mut self, to: &Address, limit: &Coin) -> Self {
        self.transfers.push(Payout::new(PayoutKind::Transfer, to, limit));
        self
    }

    /// After a partial success, takes the first of these that is on offer.
    ///
    /// It never cancels or closes a lease whose app may be running, nor one that may hold data unless `data-loss` is accepted.
    pub fn recover_by(self, preferences: impl IntoIterator<Item = Recovery>) -> Self {
        Self { recovery: preferences.into_iter().collect(), ..self }
    }

    fn judge(&self, risks: &[Risk], funding: &[Coin]) -> Result<(), Error> {
        if let Some(risk) = risks.iter().find(|risk| !self.risks.contains(&risk.name)) {
            let message = format!("the risk `{}` has not been accepted: {}", risk.name, risk.message);
            let mut advice = Vec::new();
            for unaccepted in risks.iter().filter(|risk| !self.risks.contains(&risk.name)) {
                add_new_advice(&mut advice, [Advice::AcceptRisk { risk: unaccepted.name }]);
                add_new_advice(&mut advice, unaccepted.advice.iter().cloned());
            }
            let error = Error::new(ErrorKind::ApprovalNeeded, message).detail("risk", risk.name);
            return Err(advice.into_iter().fold(error, Error::advise));
        }
        if funding.iter().any(|coin| Coin::total(funding, &coin.denom) > Coin::total(&self.funding, &coin.denom)) {
            let message =
                format!("buying {} of credit has not been approved", DenomMap::manifest().format_all(funding));
            let error = Error::new(ErrorKind::ApprovalNeeded, message).detail("funding", funding);
            return Err(error.advise(Advice::FundWith { amounts: funding.to_vec() }));
        }
        Ok(())
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl DeployHooks for Policy {
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error> {
        plan.require_valid_manifest()?;
        self.judge(&plan.risks, &plan.funding).map(|()| Verdict::Confirm)
    }

    async fn on_confirm(&self, recap: &Prompt) -> Result<bool, Error> {
        self.judge(&recap.risks, &recap.funding).map(|()| true)
    }

    async fn on_failure(
        &self,
        failure: &PartialFailure,
        options: &[RecoveryOption],
    ) -> Result<Option<Recovery>, Error> {
        let is_unaccepted_loss = failure.may_hold_data && !self.risks.contains(&RiskKind::DataLoss);
        let is_guess = |choice: Recovery| (failure.may_be_running || is_unaccepted_loss) && choice.ends_the_lease();
        let offered = |choice: Recovery| options.iter().any(|option| option.id == choice);
        Ok(self.recovery.iter().copied().find(|&choice| offered(choice) && !is_guess(choice)))
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl<R> FlowHooks<R> for Policy {
    async fn on_confirm(&self, prompt: &Prompt) -> Result<bool, Error> {
        let mut transfers = prompt.payouts.clone();
        transfers.retain(|payout| payout.kind == PayoutKind::Transfer);
        if !Payout::are_within(&transfers, &self.transfers) {
            let error =
                Error::new(ErrorKind::ApprovalNeeded, "sending these tokens to that address has not been approved");
            return Err(error.detail("payouts", transfers));
        }
        self.judge(&prompt.risks, &prompt.funding).map(|()| true)
    }
}
