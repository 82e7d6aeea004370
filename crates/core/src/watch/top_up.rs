//! Buying credit by a written policy.
//!
//! The policy names a runway to reach, not a sum to pay, and the need is judged again under the signer's lock from
//! the chain. So a purchase that another watcher or an earlier life of this one has made is not made twice.

use purser_protocol::{Amount, Coin, Denom};

use super::{Pass, TopUp, WatchEvent, WatchEventKind, is_interruption, troubles::explain};
use crate::{
    CreditLine, Error, ErrorKind, Outcome, Policy,
    credit::fees_to_keep,
    describe_runway,
    money::{Look, Transacted, Wallet},
    records::{Operation, Purpose},
    runway::{DAY, seconds_between},
    session::Session,
};

const LOCK: &str = "top-up";
const HOUR: u64 = 3600;
/// How long a purchase that paid its fee and failed is not tried again.
const PAUSE_HOURS: u64 = 6;

impl Pass<'_> {
    /// Buys what `line` needs, and leaves it as it then is.
    pub(super) async fn top_up(&mut self, line: &mut CreditLine, rule: TopUp) -> Result<(), Error> {
        if !rule.is_due(line) {
            return Ok(());
        }
        let (session, denoms) = (self.session, &self.session.network.denoms);
        let is_paused = self.memory.failed_purchase.is_some_and(|at| seconds_between(at, self.at) < PAUSE_HOURS * HOUR);
        let why = if is_paused {
            format!("The last one paid its fee and failed, so the next waits {PAUSE_HOURS} hours.")
        } else {
            match session.buy_by_rule(line, rule).await {
                Ok(None) => return Ok(()),
                Ok(Some(bought)) => {
                    let (bought, runway) = (denoms.format(&bought), describe_runway(line.runway_seconds.unwrap_or(0)));
                    let message = format!("Bought {bought} of credit, which now lasts {runway}.");
                    self.memory.tell(WatchEvent::note(self.at, WatchEventKind::CreditBought, message));
                    return Ok(());
                }
                Err(error) if is_interruption(&error) => return Err(error),
                Err(error) => {
                    if error.submission().is_some_and(|sent| sent.inclusion.is_some()) {
                        self.memory.failed_purchase = Some(self.at);
                    }
                    explain(&error)
                }
            }
        };
        let message = format!("A top-up of {} is due and not made. {why}", denoms.symbol(&line.denom));
        self.raise(format!("top-up:{}", line.denom.as_str()), WatchEventKind::TopUpFailed, message);
        Ok(())
    }
}

impl TopUp {
    fn is_due(self, line: &CreditLine) -> bool {
        line.runway_seconds.is_some_and(|seconds| seconds < self.below.as_secs())
    }
}

impl Session<'_> {
    /// What was bought; `None` if somebody else has seen to it.
    async fn buy_by_rule(&self, line: &mut CreditLine, rule: TopUp) -> Result<Option<Coin>, Error> {
        let _held = self.lock(LOCK, "another top-up").await?;
        let (wallet, open_leases, seen) = self.call.race(self.read_credit(&line.denom)).await?;
        *line = seen.clone();
        if !rule.is_due(&seen) {
            return Ok(None);
        }
        let amount = self.size_purchase(&wallet, open_leases, &seen, rule).await?;
        let look = || async {
            let (wallet, open_leases, now) = self.read_credit(&seen.denom).await?;
            if !rule.is_due(&now) || now.left().amount > seen.left().amount {
                return Ok(Look::Done(now));
            }
            Ok(Look::Send(Box::new(self.purchase(&amount, wallet, open_leases, &now)?)))
        };
        let mut operation = Operation::new(&*self.clock, LOCK, Purpose::Fund(amount.clone()), None);
        let consent = Policy::approve().fund_up_to(amount.clone());
        match self.ask_and_send::<(), _, _>(&mut operation, &consent, look).await {
            Ok(Transacted::Spent(attempt)) => self.judge_purchase(&mut operation, *attempt).await?,
            Ok(Transacted::Stopped(now)) => {
                *line = now;
                self.conclude(&mut operation, Outcome::Dropped, Some("it was no longer needed".to_owned())).await;
                return Ok(None);
            }
            Err(error) => return Err(self.give_up(&mut operation, error).await),
        };
        *line = seen.after(&amount.amount, &Amount::ZERO);
        Ok(Some(amount))
    }

    /// The wallet first, so that the credit is no older than the sequence that will be signed.
    async fn read_credit(&self, denom: &Denom) -> Result<(Wallet, usize, CreditLine), Error> {
        let wallet = self.observe_wallet().await?;
        let report = self.credit_of(self.tenant()).await?;
        Ok((wallet, report.open_leases, report.line(denom)))
    }

    /// What reaches the rule's runway, or as much of it as the limit and the wallet allow.
    async fn size_purchase(
        &self,
        wallet: &Wallet,
        open_leases: usize,
        line: &CreditLine,
        rule: TopUp,
    ) -> Result<Coin, Error> {
        let cost_of = |seconds: u64| (&line.per_day * seconds).checked_div(&DAY.into()).unwrap_or_default();
        let needed = (&cost_of(rule.to.as_secs()) + &line.unsettled).saturating_sub(&line.balance);
        // Less than an hour's worth is not worth a fee.
        let least = cost_of(HOUR).min(needed.clone());
        let tally = self.tally(wallet.next_sequence()).await?;
        let allowed = self.limits.credit_left(&line.denom, &tally);
        if allowed < least {
            let left = self.network.denoms.format(&Coin::new(allowed, line.denom.clone()));
            let error = Error::new(ErrorKind::OverLimit, format!("the limit `credit_per_day` leaves {left}"));
            return Err(error.hint("raise it if it is less than the apps cost"));
        }
        let spare = wallet.most_to_spend(&line.denom, fees_to_keep(open_leases), &[]);
        Ok(Coin::new(needed.min(allowed).min(spare).max(least), line.denom.clone()))
    }
}
