//! The tools that list and end leases.

use purser_core::{CloseResult, Receipt, StopOutcome};
use purser_operations::{Context, Declaration, Failure, Operation, operations::Down};
use purser_protocol::{LeaseUuid, chain::LeaseState};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    READING, Reply, Served, UpstreamTool,
    app_reference::AppReference,
    credit::Tenant,
    records::{self, Record, UnusedGasMultiplier},
};

#[derive(Deserialize, JsonSchema)]
pub(super) struct CloseLeaseOrchestrated {
    lease_uuid: AppReference,
}

impl UpstreamTool for CloseLeaseOrchestrated {
    const DECLARATION: &Declaration = &Declaration { name: "close_lease_orchestrated", ..*Down::DECLARATION };
    const SERVES: &[Served] = &[Served::of::<Down>()];

    type Output = CloseResult;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        self.lease_uuid.perform::<Down>(json!({}), context).await
    }

    fn headline(&self) -> String {
        self.lease_uuid.headline::<Down>(json!({}))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct CloseLease {
    lease_uuid: AppReference,
    #[serde(flatten)]
    _gas: UnusedGasMultiplier,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct EndedLease {
    lease_uuid: LeaseUuid,
    outcome: StopOutcome,
    lease_state: LeaseState,
    #[serde(flatten)]
    transaction: Option<ConfirmedTransaction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rejection_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reconciliation: Option<Value>,
}

/// Absent from a result if nothing had to be sent.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ConfirmedTransaction {
    transaction_hash: String,
    code: u32,
    confirmed: bool,
}

impl From<Receipt> for ConfirmedTransaction {
    fn from(receipt: Receipt) -> Self {
        Self { transaction_hash: receipt.transaction_hash.to_string(), code: 0, confirmed: true }
    }
}

impl UpstreamTool for CloseLease {
    const DECLARATION: &Declaration = &Declaration {
        name: "close_lease",
        description: "The same as close_lease_orchestrated, with the transaction in its result. It destroys the app's \
            data, and the user is asked first.",
        ..*Down::DECLARATION
    };

    type Output = EndedLease;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        Ok(self.lease_uuid.perform::<Down>(json!({}), context).await?.map(|closed| {
            let was_rejected =
                closed.outcome == StopOutcome::AlreadyInactive && closed.final_state == LeaseState::Rejected;
            EndedLease {
                lease_uuid: closed.lease_uuid,
                outcome: closed.outcome,
                lease_state: closed.final_state,
                transaction: closed.receipt.map(Into::into),
                rejection_reason: was_rejected.then(|| closed.rejection_reason.unwrap_or_default()),
                reconciliation: closed.reconciliation.map(|reconciliation| json!(reconciliation)),
            }
        }))
    }

    fn headline(&self) -> String {
        self.lease_uuid.headline::<Down>(json!({}))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct LeasesByTenant {
    #[serde(flatten)]
    tenant: Tenant,
    /// Only leases in this state. Those that are active are billed.
    state: Option<StateFilter>,
    /// How many to give. The default is 50.
    #[schemars(range(min = 1, max = 100))]
    limit: Option<usize>,
    /// How many to skip.
    #[schemars(range(max = 9_007_199_254_740_991_u64))]
    offset: Option<usize>,
    /// Whether to start with the newest.
    #[serde(default)]
    reverse: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum StateFilter {
    All,
    Pending,
    Active,
    Closed,
    Rejected,
    Expired,
}

impl StateFilter {
    fn state(self) -> Option<LeaseState> {
        match self {
            Self::All => None,
            Self::Pending => Some(LeaseState::Pending),
            Self::Active => Some(LeaseState::Active),
            Self::Closed => Some(LeaseState::Closed),
            Self::Rejected => Some(LeaseState::Rejected),
            Self::Expired => Some(LeaseState::Expired),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct LeasePage {
    leases: Vec<Record>,
    total: String,
}

impl UpstreamTool for LeasesByTenant {
    const DECLARATION: &Declaration = &Declaration {
        name: "leases_by_tenant",
        title: "List a wallet's leases",
        description: "Lists a wallet's leases (rentals of machines, one for each app) as the blockchain records them, \
            oldest first. list_apps is shorter, and gives names.",
        ..READING
    };

    type Output = LeasePage;

    async fn run(&self, context: &Context<'_>) -> Result<Reply<Self::Output>, Failure> {
        let tenant = self.tenant.address(context).await?;
        let state = self.state.and_then(StateFilter::state);
        let mut leases = context.purser.inspect().await?.leases(&tenant, state).await?;
        if self.reverse {
            leases.reverse();
        }
        let page = leases.iter().skip(self.offset.unwrap_or(0)).take(self.limit.unwrap_or(50));
        Ok(Reply::bare(LeasePage { leases: page.map(records::lease).collect(), total: leases.len().to_string() }))
    }
}
