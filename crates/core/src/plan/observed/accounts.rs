//! Finding a wallet's accounts from its phrase alone.
//!
//! Accounts take their indexes in order, and the grant that sets one up creates its address on the chain for good. So
//! the first index whose address is absent ends the list, and no index is ever used twice.

use std::sync::Arc;

use futures_util::{future::try_join_all, try_join};
use jiff::Timestamp;
use purser_protocol::{AccountKey, AccountName, Address, Coin};
use serde::{Deserialize, Serialize};

use super::credit::{CreditReport, read_credit_report};
use crate::{
    journal::{Payment, SideDocument, read_records, read_side_document, write_side_document},
    model::{Advice, Client, CreditLine, Error, ErrorKind, Outcome, Selection, Session},
};

/// A node that shows more than this is one that finds every address.
const MAX_ACCOUNTS: usize = 10_000;

/// One of a wallet's accounts, and how it stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AccountReport {
    /// Its name. One whose name is unknown, or has gone to a later account, goes by its number, as in `account-3`.
    pub name: AccountName,
    /// Its address.
    pub address: Address,
    /// What is left of its allowance for fees. It is empty once that is used up or revoked.
    pub allowance: Vec<Coin>,
    /// Its credit in each denom that is held or charged.
    pub credit: Vec<CreditLine>,
    /// How many of its leases are pending or active.
    pub open_leases: usize,
    /// When its first credit runs out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub runs_out_at: Option<Timestamp>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct FoundAccount {
    index: u32,
    /// As in [`AccountReport::name`].
    pub(crate) name: AccountName,
    pub(crate) address: Address,
    pub(crate) is_name_known: bool,
}

/// What never changes once it is on the chain, by index. A node may stop showing the names.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct KnownAccounts {
    accounts: Vec<KnownAccount>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct KnownAccount {
    address: Address,
    name: Option<AccountName>,
}

impl SideDocument for KnownAccounts {
    const NAME: &str = "accounts";
    const VERSION: u64 = 1;
}

/// Every account that the wallet has had, oldest first, and the address that the next one gets.
pub(crate) async fn find_accounts(session: &Session<'_>) -> Result<(Vec<FoundAccount>, Address), Error> {
    session.require_wallet("have accounts of its own")?;
    let stored: KnownAccounts = read_side_document(session).await?;
    let mut known = stored.clone();
    let (_, next) = try_join!(session.node_status(), add_new_accounts(session, &mut known.accounts))?;
    let unnamed = known.accounts.iter_mut().filter(|account| account.name.is_none());
    let lookups: Vec<_> = unnamed.map(|account| learn_name(session, account)).collect();
    try_join_all(lookups).await?;
    if known != stored {
        // It only saves requests next time.
        drop(write_side_document(session, &known).await);
    }
    let mut found = Vec::new();
    for (KnownAccount { address, name }, index) in known.accounts.iter().zip(0u32..) {
        let is_latest = known.accounts[index as usize + 1..].iter().all(|later| later.name != *name);
        let shown = name.clone().filter(|_| is_latest).unwrap_or_else(|| AccountName::of_index(index));
        found.push(FoundAccount { index, name: shown, address: address.clone(), is_name_known: name.is_some() });
    }
    Ok((found, next))
}

async fn add_new_accounts(session: &Session<'_>, accounts: &mut Vec<KnownAccount>) -> Result<Address, Error> {
    while accounts.len() < MAX_ACCOUNTS {
        let index = accounts.len() as u32;
        let key =
            session.signer.derive_account(&session.network.chain_id, index, &AccountName::of_index(index)).await?;
        let address = key.signer().address().clone();
        if session.chain.account(&address).await?.value.is_none() {
            return Ok(address);
        }
        accounts.push(KnownAccount { address, name: None });
    }
    Err(Error::new(ErrorKind::QueryFailed, format!("the node shows over {MAX_ACCOUNTS} accounts of this wallet"))
        .hint("use another node")
        .advise(Advice::UseAnotherNode))
}

/// From the memo of a grant, or else from the journal of the machine that set the account up.
async fn learn_name(session: &Session<'_>, account: &mut KnownAccount) -> Result<(), Error> {
    let memos = session.chain.memos_of_grants(session.tenant(), &account.address).await;
    account.name = memos.iter().flatten().find_map(|memo| Payment::account_named_in(memo));
    if account.name.is_none() {
        let operations = read_records(session, Selection::All).await?.operations;
        let mut done = operations.iter().filter(|operation| operation.outcome == Some(Outcome::Done));
        let name = done.find_map(|operation| match operation.payment()? {
            Payment::NewAccount { name, address, .. } if *address == account.address => Some(name.clone()),
            _ => None,
        });
        account.name = name;
    }
    match memos {
        Err(error) if error.is_transient() && account.name.is_none() => Err(error.into()),
        _ => Ok(()),
    }
}

pub(crate) async fn find_account(session: &Session<'_>, name: &AccountName) -> Result<FoundAccount, Error> {
    let (accounts, _) = find_accounts(session).await?;
    let is_meant = |account: &&FoundAccount| account.name == *name || AccountName::of_index(account.index) == *name;
    if let Some(account) = accounts.iter().find(is_meant) {
        let is_named = AccountName::of_index(account.index) != *name;
        if is_named && accounts[account.index as usize..].iter().any(|later| !later.is_name_known) {
            require_in_use(session, account).await?;
        }
        return Ok(account.clone());
    }
    let network = session.network.describe();
    let message = match accounts.iter().all(|account| account.is_name_known) {
        true => format!("the wallet has no account named {name} on {network}"),
        false => format!(
            "no account of the wallet on {network} is known to be {name}: this node cannot show every account's name, \
             so some go by their numbers"
        ),
    };
    Err(Error::new(ErrorKind::Missing, message).advise(Advice::ListAccounts))
}

/// The name of a closed account may have gone to a later one, perhaps because its key had leaked.
async fn require_in_use(session: &Session<'_>, account: &FoundAccount) -> Result<(), Error> {
    let granted = session.chain.allowances_by_granter(session.tenant()).await?;
    if granted.iter().any(|allowance| allowance.grantee == account.address) {
        return Ok(());
    }
    let message = format!(
        "the account that was {} has no allowance, and this node cannot show whether a later one has taken its name",
        account.name
    );
    let hint = format!("name an account by its number; this one is {}", AccountName::of_index(account.index));
    Err(Error::new(ErrorKind::Missing, message).hint(hint).advise(Advice::ListAccounts))
}

/// The open leases whose closing this wallet must pay for, besides its own. It needs no key.
///
/// The chain deletes an allowance that is used up, so the accounts that this machine knows of count too.
pub(crate) async fn count_leases_of_accounts(session: &Session<'_>) -> Result<usize, Error> {
    let known: KnownAccounts = read_side_document(session).await?;
    let mut addresses = Vec::from_iter(known.accounts.into_iter().map(|account| account.address));
    for allowance in session.chain.allowances_by_granter(session.tenant()).await? {
        if !addresses.contains(&allowance.grantee) {
            addresses.push(allowance.grantee);
        }
    }
    let reads: Vec<_> = addresses.iter().map(|address| session.open_leases(address)).collect();
    Ok(try_join_all(reads).await?.iter().map(Vec::len).sum())
}

pub(crate) async fn key_of_account(session: &Session<'_>, account: &FoundAccount) -> Result<AccountKey, Error> {
    Ok(session.signer.derive_account(&session.network.chain_id, account.index, &account.name).await?)
}

pub(crate) async fn client_of_account(session: &Session<'_>, account: &FoundAccount) -> Result<Client, Error> {
    Ok(session.for_signer(Arc::new(key_of_account(session, account).await?.signer().clone())))
}

pub(crate) async fn read_account_reports(session: &Session<'_>) -> Result<Vec<AccountReport>, Error> {
    let (accounts, _) = find_accounts(session).await?;
    let reads: Vec<_> = accounts.into_iter().map(|account| read_account_report(session, account)).collect();
    try_join_all(reads).await
}

async fn read_account_report(session: &Session<'_>, account: FoundAccount) -> Result<AccountReport, Error> {
    let FoundAccount { name, address, .. } = account;
    let allowance = async { Ok(session.chain.allowance(session.tenant(), &address).await?) };
    let (report, allowance) = try_join!(read_credit_report(session, &address), allowance)?;
    let CreditReport { credit, open_leases, runs_out_at, .. } = report;
    let allowance = allowance.map(|allowance| allowance.left).unwrap_or_default();
    Ok(AccountReport { name, address, allowance, credit, open_leases, runs_out_at })
}
