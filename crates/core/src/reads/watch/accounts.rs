//! Watching a wallet's accounts. Each gets a pass of its own, since a provider answers only a lease's tenant.

use purser_protocol::AccountName;

use super::{
    WatchHooks, WatchPass, WatchPolicy, WatchReport,
    event::{WatchEvent, WatchEventKind},
    troubles::explain,
    watch_tenant,
};
use crate::{
    flows::refill_allowance,
    model::{Error, Options, Session},
    money::read_wallet,
    plan::{FoundAccount, client_of_account, find_accounts},
};

const ALLOWANCE_KEY: &str = "allowance";

/// Makes the account's pass, and adds what it found to the wallet's report.
pub(super) async fn watch_account(
    session: &Session<'_>,
    account: &FoundAccount,
    report: &mut WatchReport,
    policy: &WatchPolicy,
    hooks: &dyn WatchHooks,
    options: &Options,
) -> Result<(), Error> {
    let client = client_of_account(session, account).await?;
    let as_account = Session::open(&client, &session.call).await?;
    let (found, _) = Box::pin(watch_tenant(&as_account, Some((session, account)), policy, hooks, options)).await?;
    report.needs_person |= found.needs_person;
    report.news.extend(found.news);
    report.alerts.extend(found.alerts);
    report.apps.extend(found.apps);
    Ok(())
}

pub(super) fn name_account_in(report: &mut WatchReport, name: &AccountName) {
    for event in report.news.iter_mut().chain(&mut report.alerts) {
        event.message = format!("Account {name}: {}", event.message);
        event.account = Some(name.clone());
    }
    for app in &mut report.apps {
        app.account = Some(name.clone());
    }
}

impl WatchPass<'_> {
    /// An account's pass looks at its allowance, and a wallet's finds the accounts that are to be watched.
    pub(super) async fn look_after_accounts(&mut self, policy: &WatchPolicy, open_leases: usize) -> Result<(), Error> {
        if self.session.sponsor().is_some() {
            self.refill().await?;
            self.note_allowance(open_leases).await;
        } else if policy.covers_accounts {
            match find_accounts(self.session).await {
                Ok((accounts, _)) => self.accounts = accounts,
                Err(error) => {
                    let headline = "The wallet's accounts cannot be listed, so none is watched".to_owned();
                    self.raise(
                        "accounts".to_owned(),
                        WatchEventKind::Unreachable,
                        headline,
                        &format!(" {}", explain(&error)),
                    );
                }
            }
        }
        Ok(())
    }

    async fn refill(&mut self) -> Result<(), Error> {
        let Some((wallet, account)) = self.funder else { return Ok(()) };
        if self.pause_after_failure().is_some() {
            return Ok(());
        }
        match Box::pin(refill_allowance(wallet, account)).await {
            Ok(None) => {}
            Ok(Some(limit)) => {
                let message = format!("Refilled the allowance for fees to {}.", wallet.network.denoms.format(&limit));
                self.memory.tell(WatchEvent::note(self.at, WatchEventKind::AllowanceRefilled, message));
            }
            Err(error) => {
                let why = self.note_failed_purchase(error)?;
                let headline = "The allowance for fees is not being kept up".to_owned();
                self.raise("refill".to_owned(), WatchEventKind::TopUpFailed, headline, &format!(" {why}"));
            }
        }
        Ok(())
    }

    async fn note_allowance(&mut self, open_leases: usize) {
        if open_leases == 0 {
            return;
        }
        let Ok(state) = read_wallet(self.session).await else { return self.unchecked.push(ALLOWANCE_KEY.to_owned()) };
        if !state.can_close_after(open_leases as u64, &[]) {
            let usable = self.session.network.denoms.format_all(&state.balances);
            let headline = "The account may be unable to pay for closing its leases".to_owned();
            let rest = format!(" It has {usable} for fees. Its wallet must fund it, and hold the tokens for that.");
            self.raise(ALLOWANCE_KEY.to_owned(), WatchEventKind::LowAllowance, headline, &rest);
        }
    }
}
