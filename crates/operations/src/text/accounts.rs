//! A wallet's accounts, as a table.

use purser_core::{AccountNeed, AccountReport, CreditLine};

use super::{Detail, Screen, Table, View, credit_lasts, or_dash};
use crate::Chore;

/// A row for each account, and a warning for each that is about to lose its apps or cannot close them.
pub fn accounts_screen(accounts: &[AccountReport], view: View<'_>) -> Screen {
    let mut screen = Screen::default();
    if accounts.is_empty() {
        screen.say("This wallet has no accounts on this network.");
        return screen;
    }
    let mut header = vec!["ACCOUNT", "APPS", "FOR FEES", "CREDIT", "LASTS"];
    if view.detail == Detail::Verbose {
        header.push("ADDRESS");
    }
    screen.table(Table::new(&header, accounts.iter().map(|account| row(account, view))));
    screen.gap();
    for account in accounts {
        let mut warn = |trouble: &str, chore: Chore| {
            let remedy = view.dialect.chore(&chore).map(|remedy| format!("; {remedy}")).unwrap_or_default();
            screen.warn(format!("{} {trouble}{remedy}", account.name));
        };
        if account.credit.iter().any(CreditLine::is_low) {
            warn("runs out of credit within a day", Chore::FundAccount(account.name.clone(), AccountNeed::Credit));
        }
        if account.open_leases > 0 && account.allowance.is_empty() {
            warn(
                "has no allowance, so it cannot close its apps",
                Chore::FundAccount(account.name.clone(), AccountNeed::Fees),
            );
        }
    }
    screen
}

fn row(account: &AccountReport, view: View<'_>) -> Vec<String> {
    let denoms = &view.network.denoms;
    let is_closed = account.allowance.is_empty() && account.open_leases == 0;
    let credit: Vec<_> = account.credit.iter().map(CreditLine::left).collect();
    let mut row = vec![
        account.name.to_string(),
        account.open_leases.to_string(),
        if is_closed { "closed".to_owned() } else { denoms.format_all(&account.allowance) },
        denoms.format_all(&credit),
        or_dash(account.runs_out_at.map(|until| credit_lasts(until, &account.credit))),
    ];
    if view.detail == Detail::Verbose {
        row.push(account.address.to_string());
    }
    row
}
