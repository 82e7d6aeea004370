//! The reads that cover a wallet's accounts, or that differ for an account.

use futures_util::{future::try_join_all, try_join};

use super::{overview::list_statuses, status::AppStatus};
use crate::{
    model::{Error, Session},
    money::read_account_standing,
    plan::{CreditReport, FoundAccount, client_of_account, find_accounts, read_credit_report},
};

pub(crate) async fn read_own_credit(session: &Session<'_>) -> Result<CreditReport, Error> {
    let (report, account) = try_join!(read_credit_report(session, session.tenant()), read_account_standing(session))?;
    Ok(CreditReport { account, ..report })
}

/// A provider answers only a lease's tenant, so each account asks for itself.
pub(crate) async fn list_statuses_of_accounts(
    session: &Session<'_>,
    with_ended: bool,
) -> Result<Vec<AppStatus>, Error> {
    let (accounts, _) = find_accounts(session).await?;
    let reads: Vec<_> = accounts.iter().map(|account| statuses_of(session, account, with_ended)).collect();
    Ok(try_join_all(reads).await?.concat())
}

async fn statuses_of(session: &Session<'_>, account: &FoundAccount, with_ended: bool) -> Result<Vec<AppStatus>, Error> {
    let client = client_of_account(session, account).await?;
    let mut statuses = list_statuses(&Session::open(&client, &session.call).await?, with_ended).await?;
    for status in &mut statuses {
        status.account = Some(account.name.clone());
    }
    Ok(statuses)
}
