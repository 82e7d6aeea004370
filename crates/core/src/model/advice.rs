//! What to do next, as data. The core knows no host's commands or flags, so each host words these itself.

use purser_protocol::{AccountName, Address, Coin, LeaseUuid};
use serde::{Deserialize, Serialize};

use super::{account::AccountNeed, limits::LimitKind, operation::OperationId, plan::RiskKind};
use crate::model::spec::AppName;

/// A next step for which a host may have a command, a flag or an argument. In JSON it is tagged by `kind`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Advice {
    /// Make the same call again.
    RunAgain,
    /// Make the same call again after a while.
    RunAgainLater,
    /// Finish the operations that are open.
    Resume,
    /// Give up an open operation whose outcome cannot be learnt.
    Abandon {
        /// The operation.
        operation_id: OperationId,
    },
    /// Make the call again, accepting this risk.
    AcceptRisk {
        /// The risk.
        risk: RiskKind,
    },
    /// Make the call again, with this purchase of credit in it.
    FundWith {
        /// The credit to buy.
        amounts: Vec<Coin>,
    },
    /// Buy credit.
    BuyCredit,
    /// Send tokens to the wallet. On a network with a faucet, ask that.
    FundWallet {
        /// The wallet.
        address: Address,
    },
    /// Have the owner of an account's wallet give it more.
    FundAccount {
        /// The account.
        account: AccountName,
        /// Its wallet.
        wallet: Address,
        /// What it lacks.
        need: AccountNeed,
    },
    /// Deploy the app in an account of its own.
    UseSeparateAccount,
    /// List the wallet's accounts.
    ListAccounts,
    /// Create or import a wallet.
    CreateWallet,
    /// Name a size from the catalog.
    ChooseSize,
    /// Name one SKU by its id, since several have the size's name.
    ChooseSku,
    /// State the app's name.
    NameApp,
    /// Say which service is meant.
    NameService {
        /// The app's services.
        choices: Vec<String>,
    },
    /// Name the Compose file, which leaves its override file out.
    NameFile,
    /// Deploy the app, following tags that have moved.
    Pull,
    /// Deploy the app from its file.
    Deploy,
    /// Make the call again with the image check off.
    SkipImageCheck,
    /// Make the call again with this name, which is the nearest to the one given.
    UseApp {
        /// An app that exists.
        name: AppName,
    },
    /// List the wallet's apps, with their leases' ids.
    ListApps,
    /// List the operations, with their ids.
    SeeHistory,
    /// Read an app's logs.
    SeeLogs {
        /// The app's lease.
        lease_uuid: LeaseUuid,
        /// The service whose logs matter, if that is known.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        service: Option<String>,
    },
    /// Have an app examined.
    SeeDoctor {
        /// The app's lease.
        lease_uuid: LeaseUuid,
    },
    /// Restart an app.
    Restart {
        /// The app's lease.
        lease_uuid: LeaseUuid,
    },
    /// Start an app on the data that its provider has retained.
    Restore {
        /// The closed lease that had the data.
        lease_uuid: LeaseUuid,
    },
    /// Start a closed app on its last snapshots, from its files.
    RestoreBackup,
    /// List an app's snapshots, and start it on one of them.
    RestoreSnapshot,
    /// Move an app, with its data, to a new lease.
    Move {
        /// The app's lease.
        lease_uuid: LeaseUuid,
    },
    /// End a lease.
    Close {
        /// The lease.
        lease_uuid: LeaseUuid,
    },
    /// Set a domain on a lease.
    SetDomain {
        /// The lease.
        lease_uuid: LeaseUuid,
        /// The domain.
        domain: String,
    },
    /// Clear a lease's domain.
    ClearDomain {
        /// The lease.
        lease_uuid: LeaseUuid,
    },
    /// Set the damaged journal aside.
    SetJournalAside,
    /// Have the wallet's owner change a limit.
    RaiseLimit {
        /// The limit.
        limit: LimitKind,
    },
    /// Check the node's address, or use another node.
    UseAnotherNode,
    /// Set a gas price, or a higher one.
    SetGasPrice,
    /// Allow a transaction more gas.
    RaiseGasLimit,
}

impl Advice {
    pub(crate) fn see_logs(lease_uuid: LeaseUuid) -> Self {
        Self::SeeLogs { lease_uuid, service: None }
    }

    pub(crate) fn see_doctor(lease_uuid: LeaseUuid) -> Self {
        Self::SeeDoctor { lease_uuid }
    }

    pub(crate) fn restart(lease_uuid: LeaseUuid) -> Self {
        Self::Restart { lease_uuid }
    }

    pub(crate) fn restore(lease_uuid: LeaseUuid) -> Self {
        Self::Restore { lease_uuid }
    }

    pub(crate) fn close(lease_uuid: LeaseUuid) -> Self {
        Self::Close { lease_uuid }
    }
}

/// Adds the steps that a list does not have yet.
pub(super) fn add_new_advice(advice: &mut Vec<Advice>, more: impl IntoIterator<Item = Advice>) {
    for step in more {
        if !advice.contains(&step) {
            advice.push(step);
        }
    }
}
