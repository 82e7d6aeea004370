//! A pass's top-ups, and what it reports of them.

use purser_protocol::{Amount, Coin};

use super::{
    WatchPass,
    event::{WatchEvent, WatchEventKind},
    is_interruption,
    troubles::explain,
};
use crate::{
    flows::{HOUR, TopUp, buy_by_rule, buy_for_account_by_rule},
    model::{CreditLine, Error, describe_runway, seconds_between},
};

/// How long a purchase that failed in its block, and so may have paid its fee, is not tried again.
const PAUSE_HOURS: u64 = 6;

impl WatchPass<'_> {
    /// Buys what `line` needs, and leaves it as it then is.
    pub(super) async fn top_up(&mut self, line: &mut CreditLine, rule: TopUp) -> Result<(), Error> {
        if !rule.is_due(line) || (self.session.sponsor().is_some() && self.funder.is_none()) {
            return Ok(());
        }
        let obstacle = self.buy(line, rule).await?;
        let session = self.session;
        let denoms = &self.session.network.denoms;
        let show = |amount: &Amount| denoms.format(&Coin::new(amount.clone(), line.denom.clone()));
        // A limit that only spreads a top-up over several days needs nobody.
        let most = session.limits.daily_credit(&line.denom);
        let shortage = (most < line.per_day).then(|| {
            let most = show(&most);
            let cost = show(&line.per_day);
            format!("The limit `credit_per_day` allows {most}, and the apps cost {cost} a day; raise it.")
        });
        if let Some(why) = obstacle.or(shortage) {
            let headline = format!("Credit in {} is not being kept up", denoms.symbol(&line.denom));
            self.raise(
                format!("top-up:{}", line.denom.as_str()),
                WatchEventKind::TopUpFailed,
                headline,
                &format!(" {why}"),
            );
        }
        Ok(())
    }

    /// Answers what stood in the way, if anything did.
    async fn buy(&mut self, line: &mut CreditLine, rule: TopUp) -> Result<Option<String>, Error> {
        if let Some(pause) = self.pause_after_failure() {
            return Ok(Some(pause));
        }
        let bought = match self.funder {
            Some((wallet, account)) => Box::pin(buy_for_account_by_rule(wallet, account, line, rule)).await,
            None => buy_by_rule(self.session, line, rule).await,
        };
        match bought {
            Ok(None) => Ok(None),
            Ok(Some(bought)) => {
                let bought = self.session.network.denoms.format(&bought);
                let runway = describe_runway(line.runway_seconds.unwrap_or(u64::MAX));
                let message = format!("Bought {bought} of credit, which now lasts {runway}.");
                self.memory.tell(WatchEvent::note(self.at, WatchEventKind::CreditBought, message));
                Ok(None)
            }
            Err(error) => self.note_failed_purchase(error).map(Some),
        }
    }

    pub(super) fn pause_after_failure(&self) -> Option<String> {
        let is_paused = self.memory.failed_purchase.is_some_and(|at| seconds_between(at, self.at) < PAUSE_HOURS * HOUR);
        is_paused.then(|| format!("A purchase failed in its block, so the next waits {PAUSE_HOURS} hours."))
    }

    /// Gives the cause in words, unless the pass was interrupted.
    pub(super) fn note_failed_purchase(&mut self, error: Error) -> Result<String, Error> {
        if is_interruption(&error) {
            return Err(error);
        }
        if error.submission().is_some_and(|sent| sent.inclusion.is_some()) {
            self.memory.failed_purchase = Some(self.at);
        }
        Ok(explain(&error))
    }
}
