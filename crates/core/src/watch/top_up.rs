//! Buying credit by a written policy.
//!
//! The policy names a runway to reach, not a sum to pay, and the need is judged again under the signer's lock from
//! the chain. So a purchase that another watcher or an earlier life of this one has made is not made twice.

use purser_protocol::{Amount, Coin, Denom};

use super::{Pass, TopUp, WatchEvent, WatchEventKind, is_interruption, troubles::explain};
use crate::{
    CreditLine, Error, Outcome, Policy,
    credit::fees_to_keep,
    describe_runway,
    money::{Look, Transacted, Wallet},
    records::{Operation, Purpose},
    runway::{DAY, seconds_between},
    session::Session,
};

const LOCK: &str = "top-up";
const HOUR: u64 = 3600;
/// How long a purchase that failed in its block, and so may have paid its fee, is not tried again.
const PAUSE_HOURS: u64 = 6;

impl Pass<'_> {
    /// Buys what `line` needs, and leaves it as it then is.
    pub(super) async fn top_up(&mut self, line: &mut CreditLine, rule: TopUp) -> Result<(), Error> {
        if !rule.is_due(line) {
            return Ok(());
        }
        let obstacle = self.buy(line, rule).await?;
        let (session, denoms) = (self.session, &self.session.network.denoms);
        let show = |amount: &Amount| denoms.format(&Coin::new(amount.clone(), line.denom.clone()));
        // A limit that only spreads a top-up over several days needs nobody.
        let most = session.limits.daily_credit(&line.denom);
        let shortage = (most < line.per_day).then(|| {
            let (most, cost) = (show(&most), show(&line.per_day));
            format!("The limit `credit_per_day` allows {most}, and the apps cost {cost} a day; raise it.")
        });
        if let Some(why) = obstacle.or(shortage) {
            let message = format!("Credit in {} is not being kept up. {why}", denoms.symbol(&line.denom));
            self.raise(format!("top-up:{}", line.denom.as_str()), WatchEventKind::TopUpFailed, message);
        }
        Ok(())
    }

    /// Answers what stood in the way, if anything did.
    async fn buy(&mut self, line: &mut CreditLine, rule: TopUp) -> Result<Option<String>, Error> {
        if self.memory.failed_purchase.is_some_and(|at| seconds_between(at, self.at) < PAUSE_HOURS * HOUR) {
            return Ok(Some(format!("A purchase failed in its block, so the next waits {PAUSE_HOURS} hours.")));
        }
        match self.session.buy_by_rule(line, rule).await {
            Ok(None) => Ok(None),
            Ok(Some(bought)) => {
                let bought = self.session.network.denoms.format(&bought);
                let runway = describe_runway(line.runway_seconds.unwrap_or(u64::MAX));
                let message = format!("Bought {bought} of credit, which now lasts {runway}.");
                self.memory.tell(WatchEvent::note(self.at, WatchEventKind::CreditBought, message));
                Ok(None)
            }
            Err(error) if is_interruption(&error) => Err(error),
            Err(error) => {
                if error.submission().is_some_and(|sent| sent.inclusion.is_some()) {
                    self.memory.failed_purchase = Some(self.at);
                }
                Ok(Some(explain(&error)))
            }
        }
    }
}

impl TopUp {
    fn is_due(self, line: &CreditLine) -> bool {
        line.runway_seconds.is_some_and(|seconds| seconds < self.below.as_secs())
    }
}

impl Session<'_> {
    /// What was bought; `None` if somebody else has seen to it, or the limit has no room today.
    async fn buy_by_rule(&self, line: &mut CreditLine, rule: TopUp) -> Result<Option<Coin>, Error> {
        let _held = self.lock(LOCK, "another top-up").await?;
        let (wallet, open_leases, seen) = self.call.race(self.read_credit(&line.denom)).await?;
        *line = seen.clone();
        if !rule.is_due(&seen) {
            return Ok(None);
        }
        let Some(amount) = self.size_purchase(&wallet, open_leases, &seen, rule).await? else { return Ok(None) };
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
    ) -> Result<Option<Coin>, Error> {
        let cost_of = |seconds: u64| (&line.per_day * seconds).checked_div(&DAY.into()).unwrap_or_default();
        let needed = (&cost_of(rule.to.as_secs()) + &line.unsettled).saturating_sub(&line.balance);
        // Less than an hour's worth is not worth a fee.
        let least = cost_of(HOUR).min(needed.clone()).min(self.limits.daily_credit(&line.denom));
        let tally = self.tally(wallet.next_sequence()).await?;
        let allowed = self.limits.credit_left(&line.denom, &tally);
        if allowed.is_zero() || allowed < least {
            return Ok(None);
        }
        let spare = wallet.most_to_spend(&line.denom, fees_to_keep(open_leases), &[]);
        Ok(Some(Coin::new(needed.min(allowed).min(spare).max(least), line.denom.clone())))
    }
}
