//! The command that comes next, after each kind of failure.

use purser_core::{ErrorKind, Rescue};
use purser_protocol::LeaseUuid;

use crate::{
    Argument, Chore, Context, Ending, Failure,
    operations::{Catalog, Doctor, Down, Restart, Restore, Resume},
};

impl Context<'_> {
    /// The exact command for a rescue, and what it does.
    pub fn rescue(&self, rescue: Rescue, lease: LeaseUuid) -> String {
        let app = self.app_or_it(lease);
        match rescue {
            Rescue::Restore => {
                format!("{} brings {app} back, if its data is retained", self.command_on::<Restore>(lease))
            }
            _ => format!("{} starts {app} again", self.command_on::<Restart>(lease)),
        }
    }

    /// Adds what to do next, in the host's own words.
    pub async fn explain(&self, failure: impl Into<Failure>) -> Failure {
        let failure = failure.into();
        if let Some(lease) = failure.error().lease() {
            self.recall_name(lease).await;
        }
        self.advise(failure)
    }

    pub(crate) fn advise(&self, failure: Failure) -> Failure {
        let error = failure.error().clone();
        let chore = |failure: Failure, chore| self.dialect.chore(&chore).into_iter().fold(failure, Failure::hint);
        let examine = |lease| format!("{} says how {} stands", self.command_on::<Doctor>(lease), self.app_or_it(lease));
        let end = |lease| format!("{} ends {}", self.command_on::<Down>(lease), self.app_or_it(lease));
        match (error.kind(), error.lease()) {
            (ErrorKind::PriceChanged, Some(lease)) => failure.hint(end(lease)),
            (_, lease) if failure.ending() == Ending::Unfinished => {
                let resume = error.unfinished().map(|_| format!("run {} to finish it", self.command::<Resume>()));
                let look =
                    lease.map(|lease| format!("{}, and {} ends it", examine(lease), self.command_on::<Down>(lease)));
                let is_repeated = resume.is_some() && *error.kind() == ErrorKind::Unconfirmed && error.is_partial();
                let failure = if is_repeated { failure.without_hints() } else { failure };
                resume.into_iter().chain(look).fold(failure, Failure::hint)
            }
            (ErrorKind::Unconfirmed, Some(lease)) => failure.without_hints().hint(examine(lease)),
            (ErrorKind::AppExists, Some(lease)) => failure.hint(end(lease)),
            (ErrorKind::ReleaseFailed | ErrorKind::LeaseEnded(_), Some(lease)) => failure.hint(examine(lease)),
            (ErrorKind::OverLimit, _) => chore(failure, Chore::ChangeLimits),
            (ErrorKind::WalletMissing, _) => chore(failure, Chore::MakeWallet),
            (ErrorKind::JournalFailed, _) if error.is_journal_damaged() => {
                chore(failure.without_hints(), Chore::SetJournalAside)
            }
            (ErrorKind::NotReady { shortfalls, .. }, _)
                if self.purser.network().faucet_url.is_some() && !shortfalls.is_empty() =>
            {
                chore(failure, Chore::AskFaucet)
            }
            (ErrorKind::UnknownSize(_), _) => failure.hint(format!("{} lists the sizes", self.command::<Catalog>())),
            (ErrorKind::AmbiguousSize(..), _) => {
                failure.hint(format!("or pass one of those ids as {}", self.dialect.argument(&Argument::named("size"))))
            }
            _ => failure,
        }
    }
}
