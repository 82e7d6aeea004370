//! Where a host joins a flow. Hosts differ in nothing else.
//!
//! The confirming hooks have no default, so nothing is ever spent unless a host says so. The observing
//! ones may panic without changing the outcome.

use async_trait::async_trait;
use indexmap::IndexMap;
use purser_protocol::{
    Coin, Shared, SkuUuid,
    chain::{Payout, Sku},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    deploy_result::DeployResult,
    error::Error,
    launcher::{Derivation, DerivedImage},
    plan::{Plan, Risk},
    progress::Progress,
    recovery::{PartialFailure, Recovery, RecoveryOption},
    secret::{SecretName, SecretValue},
};
use crate::model::spec::AppSpec;

/// The host's part in a deploy.
#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
pub trait DeployHooks: Shared {
    /// Judges a plan. Confirming accepts its risks and its purchase of credit. After an edit comes a new plan.
    async fn on_plan(&self, plan: &Plan) -> Result<Verdict, Error>;

    /// Has the last word on a confirmed plan, given what will run and what will be public.
    async fn on_confirm(&self, recap: &Prompt) -> Result<bool, Error>;

    /// Chooses among SKUs of one name. Without a choice the deploy fails with `SKU_AMBIGUOUS`.
    async fn on_resolve_sku(&self, _candidates: &[Sku]) -> Result<Option<SkuUuid>, Error> {
        Ok(None)
    }

    /// Chooses what to do with a lease whose app did not start. Without a choice it is left to be resumed.
    async fn on_failure(
        &self,
        _failure: &PartialFailure,
        _options: &[RecoveryOption],
    ) -> Result<Option<Recovery>, Error> {
        Ok(None)
    }

    /// Gives the first value of a secret that a Compose file says to `ask` for. Without one the deploy fails.
    async fn ask_for_secret(&self, _name: &SecretName) -> Result<Option<SecretValue>, Error> {
        Ok(None)
    }

    /// Pushes a build that the host has put in the spec. It is called only once the plan is approved.
    #[doc(hidden)]
    async fn push_build(&self, _image: &str) -> Result<(), Error> {
        Err(Error::invalid("an image of this app is not published, and nothing is pushed here"))
    }

    /// Builds an image that the launcher needs, and puts it where providers find it. It too follows the approval.
    #[doc(hidden)]
    async fn derive_image(&self, _derivation: &Derivation) -> Result<DerivedImage, Error> {
        Err(Error::invalid("this app needs a derived image, and nothing is built here"))
    }

    /// Observes each step.
    fn on_progress(&self, _event: &Progress) {}

    /// Observes the result.
    fn on_complete(&self, _result: &DeployResult) {}
}

/// The host's part in any other flow, whose result is an `R`.
#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
pub trait FlowHooks<R>: Shared {
    /// Says whether to send the transaction. Flows that only read never ask.
    async fn on_confirm(&self, prompt: &Prompt) -> Result<bool, Error>;

    /// Observes each step.
    fn on_progress(&self, _event: &Progress) {}

    /// Observes the result.
    fn on_complete(&self, _result: &R) {}

    /// Observes a failed verification or read, before the flow returns its error.
    fn on_failure(&self, _failure: &Failure) {}
}

/// An answer to a plan.
#[derive(Clone)]
#[non_exhaustive]
pub enum Verdict {
    /// Go on to the recap.
    Confirm,
    /// Stop, sending nothing.
    Cancel,
    /// Set these variables, keep the rest, and plan again.
    EditEnv {
        /// The service, which a stack needs.
        service: Option<String>,
        /// The variables.
        env: IndexMap<String, String>,
    },
    /// Plan this spec instead.
    ReplaceSpec(Box<AppSpec>),
    /// Plan again with this purchase of credit, such as the plan's own offer.
    Fund(Vec<Coin>),
}

impl Verdict {
    /// Reads `"confirm"`, `"cancel"`, or an object whose `kind` is `edit_env`, `replace_spec` or `fund`.
    pub fn from_value(mut value: Value) -> Result<Self, Error> {
        // The parser's message could quote a variable's value.
        fn field<T: DeserializeOwned>(verdict: &mut Value, key: &str, shape: &str) -> Result<T, Error> {
            let value = verdict.get_mut(key).map(Value::take).unwrap_or_default();
            serde_json::from_value(value).map_err(|_| Error::invalid(format!("the verdict's `{key}` must be {shape}")))
        }
        match (value.as_str(), value["kind"].as_str()) {
            (Some("confirm"), _) => Ok(Self::Confirm),
            (Some("cancel"), _) => Ok(Self::Cancel),
            (_, Some("edit_env")) => Ok(Self::EditEnv {
                service: field(&mut value, "service", "a service's name")?,
                env: field(&mut value, "env", "an object of strings")?,
            }),
            (_, Some("replace_spec")) => Ok(Self::ReplaceSpec(AppSpec::from_value(value["spec"].take())?.into())),
            (_, Some("fund")) => Ok(Self::Fund(field(&mut value, "amounts", "a list of coins")?)),
            _ => Err(Error::invalid("that is not a verdict on a plan")
                .hint("answer `confirm`, `cancel`, or an object whose `kind` is `edit_env`, `replace_spec` or `fund`")),
        }
    }
}

/// A question whose yes spends money.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Prompt {
    /// What will happen, in lines that are safe to print.
    pub text: String,
    /// The same in short: what changes, what it costs and any warnings. It leaves the risks out, and has a lease's id
    /// only if the app has no name.
    pub summary: String,
    /// The likely losses that a yes accepts.
    pub risks: Vec<Risk>,
    /// The credit that a yes buys.
    pub funding: Vec<Coin>,
    /// The most that a yes spends on fees.
    #[serde(rename = "feeCeiling")]
    pub fee_ceiling: Vec<Coin>,
    /// What a yes gives to other addresses. Any credit among it is in `funding` too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub payouts: Vec<Payout>,
}

impl Prompt {
    /// A host's own question, whose yes spends nothing and accepts no risk. The text must be safe to print.
    #[doc(hidden)]
    pub fn plain(text: String) -> Self {
        Self::free(text.clone(), text, Vec::new())
    }

    /// A question whose yes buys nothing and approves no fee.
    pub(crate) fn free(text: String, summary: String, risks: Vec<Risk>) -> Self {
        Self { text, summary, risks, funding: Vec::new(), fee_ceiling: Vec::new(), payouts: Vec::new() }
    }
}

/// Why a verification or a read failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Failure {
    /// The error's message.
    pub reason: String,
}
