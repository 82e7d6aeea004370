//! What a deploy would do and cost, as its host is shown it.

mod cost;
mod difference;
mod item;
mod readiness;
mod remark;
mod risk;
mod service;

use jiff::Timestamp;
use purser_protocol::{
    Coin, LeaseUuid, MetaHash, ProviderUuid,
    chain::Fee,
    manifest::{Domain, FredPolicy, Problem},
};
use serde::{Deserialize, Serialize};

pub use cost::Cost;
pub(crate) use difference::describe_differences;
pub use difference::{Difference, Sign, Subject};
pub(crate) use item::STORAGE;
pub use item::{ItemKind, PlannedItem};
pub use readiness::{Credits, Readiness, ReadinessStatus, SkuQuote, SuggestedAction};
pub use remark::{Remark, RemarkKind};
pub use risk::{Risk, RiskKind};
pub use service::{DataFate, PlannedPort, PlannedService, ServiceData};

use super::{
    account::AccountStanding,
    deploy_result::Action,
    error::{Error, ErrorKind, ListedProblem, ProblemKind},
    hooks::Prompt,
    runway::CreditLine,
};
use crate::model::spec::AppName;

/// A priced proposal. It holds no value of a variable or label.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Plan {
    /// The spec in figures.
    pub summary: Summary,
    /// Whether the wallet and credit are up to it.
    pub readiness: Readiness,
    /// The transactions' fees.
    pub fees: Fees,
    /// What is leased, in the order that the chain is given.
    pub lease_items: Vec<PlannedItem>,
    /// Whether the provider would take the manifest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest_validation: Option<ManifestValidation>,
    /// The app's name, if it is deployed by name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<AppName>,
    /// The account that it is deployed as, if it is not the wallet's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<AccountStanding>,
    /// Who would run it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_uuid: Option<ProviderUuid>,
    /// The hash of the manifest's bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub meta_hash: Option<MetaHash>,
    /// The domain that would be claimed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub custom_domain: Option<Domain>,
    /// The open lease that already is this app. With one, no other is created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub existing_lease: Option<LeaseUuid>,
    /// What confirming does.
    #[serde(default)]
    pub action: Action,
    /// The leases of this name that are closed once the app runs on its own.
    #[serde(default)]
    pub replaces: Vec<LeaseUuid>,
    /// Each service as it would run.
    #[serde(default)]
    pub services: Vec<PlannedService>,
    /// How the app would differ from what runs now. It is empty for a first deploy.
    #[serde(default)]
    pub differences: Vec<Difference>,
    /// Whether containers that run now are recreated, so that the app is down for a moment.
    #[serde(default)]
    pub restarts: bool,
    /// What becomes of the data of each service that has any now, or may have.
    #[serde(default)]
    pub data: Vec<ServiceData>,
    /// `differences`, in lines.
    #[serde(default)]
    pub changes: Vec<String>,
    /// What the replaced leases cost in a day.
    #[serde(default)]
    pub replaced_cost_per_day: Vec<Coin>,
    /// The files that the spec was read from.
    #[serde(default)]
    pub files: Vec<String>,
    /// The names of the variables that were read for it.
    #[serde(default)]
    pub variables: Vec<String>,
    /// The messages of the `remarks` that are not warnings.
    #[serde(default)]
    pub notes: Vec<String>,
    /// What the items cost while they run.
    #[serde(default)]
    pub cost: Cost,
    /// What they cost in 30 days.
    #[serde(default)]
    pub cost_per_month: Vec<Coin>,
    /// What the app costs in 30 days now; absent for a first deploy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_cost_per_month: Option<Vec<Coin>>,
    /// When the first of `credit` would run out; absent if nothing draws on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub credit_lasts_until: Option<Timestamp>,
    /// The credit in each charged denom, as it would be with this app and any purchase.
    #[serde(default)]
    pub credit: Vec<CreditLine>,
    /// The credit that confirming buys, in the same transaction as the lease. It cannot be refunded.
    #[serde(default)]
    pub funding: Vec<Coin>,
    /// A purchase that is advised but not needed. [`crate::Verdict::Fund`] takes it up.
    #[serde(default)]
    pub funding_offer: Vec<Coin>,
    /// The warnings and the notes.
    #[serde(default)]
    pub remarks: Vec<Remark>,
    /// The messages of the `remarks` that the user can act on now.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// Likely losses, which no blanket approval accepts.
    #[serde(default)]
    pub risks: Vec<Risk>,
    /// All of it, in lines that are safe to print.
    #[serde(default)]
    pub text: String,
    /// What will run and what will be public: the text that `on_confirm` gets, for a host that asks only once.
    #[serde(default)]
    pub recap: String,
}

impl Plan {
    /// Adds a warning about how the app's files were read, which only the host knows. It must be safe to print.
    #[doc(hidden)]
    pub fn add_file_warning(&mut self, message: &str) {
        let remark = RemarkKind::FileWarning.saying(message);
        self.text += &format!("\n{remark}");
        self.warnings.push(remark.message.clone());
        self.remarks.push(remark);
    }

    /// Fails, listing every problem, if the provider would reject the manifest.
    pub fn require_valid_manifest(&self) -> Result<(), Error> {
        let Some(validation) = self.manifest_validation.as_ref().filter(|validation| !validation.valid) else {
            return Ok(());
        };
        let message = format!("a {} provider would reject this manifest:", validation.fred_compatibility.version());
        let error = Error::new(ErrorKind::InvalidManifest(validation.problems.clone()), message);
        let problems = validation.problems.iter().cloned();
        let problems = problems.map(|problem| ListedProblem::in_spec(ProblemKind::InvalidManifest, problem.into()));
        let error = validation.errors.iter().fold(error, Error::note).with_problems(problems);
        Err(error.having_sent_nothing().hint("correct the spec"))
    }
}

/// A spec in figures.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    /// `single` or `stack`.
    #[cfg_attr(feature = "schema", schemars(extend("enum" = ["single", "stack"])))]
    pub format: String,
    /// How many services it has.
    pub service_count: usize,
    /// How many ports they publish.
    pub port_count: usize,
    /// The length of `env_keys`.
    pub env_count: usize,
    /// The names of all services' variables, sorted.
    pub env_keys: Vec<String>,
    /// Each service's image.
    pub images: Vec<String>,
}

/// What a deploy's transactions cost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Fees {
    /// The simulated fee of the lease and any purchase; nothing if the lease exists.
    pub create_lease: Fee,
    /// Present if a domain is to be claimed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_domain: Option<UnestimatedFee>,
    /// The most that confirming spends on fees, in each token that may pay them.
    #[serde(default)]
    pub ceiling: Vec<Coin>,
    /// The ceiling in the one token that is expected to pay: the lease's, the domain's and the handover's fees
    /// together. It is absent if there is no fee.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_most: Option<Coin>,
}

/// A fee that could not be simulated.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct UnestimatedFee {
    /// Always true.
    pub not_estimated: bool,
    /// Why not.
    pub reason: String,
}

/// The manifest, judged by its provider's rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ManifestValidation {
    /// The rules that were applied.
    pub fred_compatibility: FredPolicy,
    /// Whether it passed.
    pub valid: bool,
    /// Each fault, with its path.
    pub errors: Vec<String>,
    #[serde(skip)]
    pub(crate) problems: Vec<Problem>,
}

impl Plan {
    /// The recap as the question that `on_confirm` gets.
    pub(crate) fn prompt(&self) -> Prompt {
        let risks = self.risks.clone();
        let funding = self.funding.clone();
        let fee_ceiling = self.fees.ceiling.clone();
        Prompt {
            text: self.recap.clone(),
            summary: self.recap.clone(),
            risks,
            funding,
            fee_ceiling,
            payouts: Vec::new(),
        }
    }
}
