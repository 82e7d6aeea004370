//! Closing an account: ending its leases, and then its allowance.
//!
//! Only a tenant can end its leases. So the wallet first replaces the allowance with one that pays for nothing else,
//! which also stops whoever has the key from starting more at its cost, and then signs as the account.

use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use purser_protocol::{
    AccountName, Coin, LeaseUuid,
    chain::{AllowanceScope, Lease, LeaseState, Message, Payout, PayoutKind},
};

use super::{AccountResult, replace_allowance};
use crate::{
    flows::{
        close::close_one_lease,
        payment::{Payer, finish_same_payment, lock_payments, send_payment},
    },
    journal::Payment,
    model::{Advice, Error, ErrorKind, FlowHooks, Progress, Prompt, Risk, RiskKind, Session, TransactionPurpose},
    money::{
        Approved, TransactionNeed, WalletState, ask_for_approval, describe_fee_ceiling, read_wallet,
        settle_all_transactions,
    },
    plan::{FoundAccount, client_of_account, find_account, read_holdings},
};

/// Closing costs more with each item of a lease. What is not spent is revoked.
const MESSAGES_ALLOWED_FOR_A_LEASE: u64 = 4;

/// What the question is about.
struct Closing {
    leases: Vec<LeaseToEnd>,
    allowance: Coin,
}

struct LeaseToEnd {
    uuid: LeaseUuid,
    /// Its app's name, or else its id.
    subject: String,
    risk: Option<Risk>,
}

pub(crate) async fn close_account(
    session: &Session<'_>,
    name: &AccountName,
    hooks: &dyn FlowHooks<AccountResult>,
) -> Result<AccountResult, Error> {
    let _held = lock_payments(session).await?;
    let account = session.call.race(Box::pin(find_account(session, name))).await?;
    let client = client_of_account(session, &account).await?;
    let as_account = Session::open(&client, &session.call).await?;
    Box::pin(settle_earlier_work(session, &as_account, &account)).await?;
    let mut result = AccountResult::new(&account.name, &account.address, None);
    let Some((closing, prompt)) = session.call.race(Box::pin(propose_closing(session, &as_account, &account))).await?
    else {
        return Ok(result);
    };
    let approved = ask_for_approval(session, hooks, closing, prompt).await?;
    let outcome = Box::pin(carry_out(session, &as_account, &account, &approved, hooks, &mut result)).await;
    match (outcome, result.transactions.last().cloned()) {
        (Ok(()), _) => Ok(result),
        (Err(error), None) => Err(error),
        (Err(error), receipt) => {
            let note = format!("The account {} is partly closed. Closing it again does the rest.", account.name);
            Err(error.after_payment(note).with_receipt(receipt))
        }
    }
}

/// What is left to do is read from the chain, so an interrupted step only needs its record closed.
async fn settle_earlier_work(
    session: &Session<'_>,
    as_account: &Session<'_>,
    account: &FoundAccount,
) -> Result<(), Error> {
    settle_all_transactions(session).await?;
    settle_all_transactions(as_account).await?;
    let name = || account.name.clone();
    for step in [Payment::AllowEndings { name: name() }, Payment::Revoke { name: name() }] {
        // A record that cannot be closed must not keep the account open.
        drop(finish_same_payment(session, |earlier| *earlier == step).await);
    }
    Ok(())
}

/// `None` if the account is closed already.
async fn propose_closing(
    session: &Session<'_>,
    as_account: &Session<'_>,
    account: &FoundAccount,
) -> Result<Option<(Closing, Prompt)>, Error> {
    let wallet = read_wallet(session).await?;
    let open = session.open_leases(&account.address).await?;
    if open.is_empty() && session.chain.allowance(session.tenant(), &account.address).await?.is_none() {
        return Ok(None);
    }
    let mut leases = Vec::new();
    for lease in &open {
        leases.push(look_at_lease(as_account, lease).await);
    }
    let allowance = wallet.ample_fee(MESSAGES_ALLOWED_FOR_A_LEASE * leases.len().max(1) as u64, &[]);
    let closing = Closing { leases, allowance };
    let prompt = closing.prompt(session, &wallet, account);
    Ok(Some((closing, prompt)))
}

async fn look_at_lease(as_account: &Session<'_>, lease: &Lease) -> LeaseToEnd {
    let mut found = LeaseToEnd { uuid: lease.uuid, subject: format!("lease {}", lease.uuid), risk: None };
    if lease.state == LeaseState::Active {
        let holdings = Box::pin(read_holdings(as_account, lease)).await;
        found.subject = holdings.name.as_ref().map_or(found.subject, ToString::to_string);
        found.risk = holdings.at_stake(&found.subject).map(|stake| RiskKind::DataLoss.because(stake));
    }
    found
}

impl Closing {
    fn prompt(&self, session: &Session<'_>, wallet: &WalletState, account: &FoundAccount) -> Prompt {
        let mut lines = vec![format!("Close the account {}. This wallet stops paying its fees.", account.name)];
        let mut payouts = Vec::new();
        let mut transactions = 1;
        if !self.leases.is_empty() {
            let apps: Vec<_> = self.leases.iter().map(|lease| lease.subject.as_str()).collect();
            lines.push(format!("Its apps are closed for good: {}.", apps.join(", ")));
            let allowance = session.network.denoms.format(&self.allowance);
            lines.push(format!("Until then it may spend up to {allowance} on that, and so may whoever has its key."));
            payouts.push(Payout::new(PayoutKind::Allowance, &account.address, &self.allowance));
            transactions += 1 + self.leases.len() as u64;
        }
        lines.push("Its unused credit is not refunded.".to_owned());
        let fee_ceiling = vec![wallet.ample_fee(transactions, &[])];
        lines.push(describe_fee_ceiling(&fee_ceiling, &session.network));
        let summary = lines.join("\n");
        let risks: Vec<_> = self.leases.iter().filter_map(|lease| lease.risk.clone()).collect();
        lines.extend(risks.iter().map(ToString::to_string));
        Prompt { text: lines.join("\n"), summary, risks, funding: Vec::new(), fee_ceiling, payouts }
    }
}

async fn carry_out(
    session: &Session<'_>,
    as_account: &Session<'_>,
    account: &FoundAccount,
    approved: &Approved<Closing>,
    hooks: &dyn FlowHooks<AccountResult>,
    result: &mut AccountResult,
) -> Result<(), Error> {
    let FoundAccount { name, address, .. } = account;
    let fees_left = Mutex::new(approved.fee_ceiling().to_vec());
    let foreseen = ApprovedStep {
        hooks,
        fees_left: &fees_left,
        payouts: approved.payouts(),
        is_foreseen: true,
        accepts_loss: false,
    };
    if !session.open_leases(address).await?.is_empty() {
        let look = || async {
            let payer = Payer::read(session).await?;
            let old = session.chain.allowance(session.tenant(), address).await?;
            let limit = vec![approved.allowance.clone()];
            let text =
                format!("Pay up to {} for ending the apps of {name}.", session.network.denoms.format_all(&limit));
            let messages = replace_allowance(address, old.as_ref(), limit, AllowanceScope::Endings);
            Ok(payer.propose::<()>(TransactionPurpose::CloseAccount, messages, text))
        };
        let payment = Payment::AllowEndings { name: name.clone() };
        result.transactions.extend(send_payment::<(), _, _>(session, payment, &foreseen, look).await?.ok());
        for lease in session.open_leases(address).await? {
            let asked = approved.leases.iter().find(|asked| asked.uuid == lease.uuid);
            let accepts_loss = asked.is_some_and(|asked| asked.risk.is_some());
            let step = ApprovedStep { is_foreseen: asked.is_some(), accepts_loss, ..foreseen };
            let closed = Box::pin(close_one_lease(as_account, lease.uuid, None, &step)).await?;
            result.transactions.extend(closed.receipt);
            result.ended_leases.push(lease.uuid);
        }
    }
    let look = || async {
        let payer = Payer::read(session).await?;
        if session.chain.allowance(session.tenant(), address).await?.is_none() {
            return Ok(TransactionNeed::Done(()));
        }
        let messages = vec![Message::RevokeAllowance(address.clone())];
        Ok(payer.propose(TransactionPurpose::CloseAccount, messages, format!("Revoke the allowance of {name}.")))
    };
    let payment = Payment::Revoke { name: name.clone() };
    result.transactions.extend(send_payment::<(), _, _>(session, payment, &foreseen, look).await?.ok());
    match session.open_leases(address).await?.first() {
        None => Ok(()),
        Some(lease) => {
            let message =
                format!("somebody with the key of the account {name} has created lease {} meanwhile", lease.uuid);
            Err(Error::new(ErrorKind::VerificationFailed, message).hint("close it again").advise(Advice::RunAgain))
        }
    }
}

/// Says yes to a step that the one question covered, and passes any other on to the host.
#[derive(Clone, Copy)]
struct ApprovedStep<'a> {
    hooks: &'a dyn FlowHooks<AccountResult>,
    fees_left: &'a Mutex<Vec<Coin>>,
    payouts: &'a [Payout],
    is_foreseen: bool,
    accepts_loss: bool,
}

impl ApprovedStep<'_> {
    /// Takes the step's fee out of what was approved, if the step is covered.
    fn covers(&self, prompt: &Prompt) -> bool {
        let mut left = self.fees_left.lock().unwrap_or_else(PoisonError::into_inner);
        let is_covered = self.is_foreseen
            && prompt.funding.is_empty()
            && Payout::are_within(&prompt.payouts, self.payouts)
            && prompt.risks.iter().all(|risk| self.accepts_loss && risk.name == RiskKind::DataLoss)
            && prompt.fee_ceiling.iter().all(|fee| fee.amount <= Coin::total(left.iter(), &fee.denom));
        if is_covered {
            for coin in left.iter_mut() {
                coin.amount = coin.amount.saturating_sub(&Coin::total(&prompt.fee_ceiling, &coin.denom));
            }
        }
        is_covered
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl<R> FlowHooks<R> for ApprovedStep<'_> {
    async fn on_confirm(&self, prompt: &Prompt) -> Result<bool, Error> {
        if self.covers(prompt) { Ok(true) } else { self.hooks.on_confirm(prompt).await }
    }

    fn on_progress(&self, event: &Progress) {
        self.hooks.on_progress(event);
    }
}
