//! The verdict on whether the wallet and its credit are up to a plan.

use purser_protocol::Coin;
use serde::{Deserialize, Serialize};

use super::remark::{Remark, RemarkKind};
use crate::model::{
    account::ask_the_owner,
    advice::Advice,
    error::{Error, ErrorKind, ListedProblem, Shortfall},
};

/// The wallet and credit, judged against a plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Readiness {
    /// The worst of the findings.
    pub status: ReadinessStatus,
    /// Each finding, in words.
    pub reasons: Vec<String>,
    /// What would help, without repeats.
    pub suggested_actions: Vec<SuggestedAction>,
    /// What the wallet holds.
    pub wallet_balances: Vec<Coin>,
    /// The credit account, if there is one.
    pub credits: Option<Credits>,
    /// The size that was chosen.
    pub sku: Option<SkuQuote>,
    #[serde(skip)]
    pub(crate) shortfalls: Vec<Shortfall>,
    /// The `reasons`, each with its kind.
    #[serde(skip)]
    pub(crate) remarks: Vec<Remark>,
    /// The findings that block the plan.
    #[serde(skip)]
    pub(crate) problems: Vec<ListedProblem>,
}

/// How serious a readiness finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ReadinessStatus {
    /// Nothing to say.
    Ok,
    /// The plan can go ahead.
    Warn,
    /// It cannot.
    Block,
}

/// Something that would clear a readiness finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SuggestedAction {
    /// Choose another size.
    PickDifferentSku,
    /// Ask a test network's faucet for tokens.
    RequestFaucet,
    /// Send tokens to the wallet.
    TopupWallet,
    /// Buy credit.
    FundCredit,
}

/// A tenant's credit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Credits {
    /// What is not reserved by open leases.
    pub available_balances: Vec<Coin>,
}

/// A size and its price.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SkuQuote {
    /// Its name.
    pub name: String,
    /// Its price. A size with none gets no quote.
    #[cfg_attr(feature = "schema", schemars(with = "Coin"))]
    pub price: Option<Coin>,
}

impl Readiness {
    pub(crate) fn block(&mut self, problem: ListedProblem, actions: &[SuggestedAction]) {
        self.warn(RemarkKind::Blocked.saying(&problem.message), actions);
        self.status = ReadinessStatus::Block;
        self.problems.push(problem);
    }

    /// For an account, which can do nothing about it itself.
    pub(crate) fn block_for_owner(&mut self, problem: ListedProblem, advice: Advice) {
        self.warn(RemarkKind::Blocked.saying(&problem.message).advise(advice), &[]);
        self.status = ReadinessStatus::Block;
        self.problems.push(problem);
    }

    pub(crate) fn warn(&mut self, remark: Remark, actions: &[SuggestedAction]) {
        self.add(remark.message.clone(), remark, actions);
    }

    pub(crate) fn add(&mut self, reason: String, remark: Remark, actions: &[SuggestedAction]) {
        self.status = self.status.max(ReadinessStatus::Warn);
        self.reasons.push(reason);
        self.remarks.push(remark);
        for action in actions {
            if !self.suggested_actions.contains(action) {
                self.suggested_actions.push(*action);
            }
        }
    }

    pub(crate) fn require(&self) -> Result<(), Error> {
        if self.status != ReadinessStatus::Block {
            return Ok(());
        }
        let kind = ErrorKind::NotReady { shortfalls: self.shortfalls.clone(), actions: self.suggested_actions.clone() };
        let error = Error::new(kind, "this plan cannot go ahead")
            .detail("readiness", self)
            .with_problems(self.problems.clone());
        let error = self.reasons.iter().fold(error, Error::note);
        let blocks = self.remarks.iter().filter(|remark| remark.kind == RemarkKind::Blocked);
        let advice: Vec<_> = blocks.flat_map(|remark| remark.advice.clone()).collect();
        let error = match advice.first() {
            Some(Advice::FundAccount { wallet, .. }) => error.hint(ask_the_owner(wallet)),
            Some(Advice::FundWallet { address }) => error.hint(format!("send tokens to {address}")),
            _ => error,
        };
        Err(advice.into_iter().fold(error, Error::advise))
    }
}
