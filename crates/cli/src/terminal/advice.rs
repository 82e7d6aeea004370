//! The command that comes next, after each kind of failure.

use purser_core::{Error, ErrorKind, Rescue};
use purser_protocol::LeaseUuid;

use super::Terminal;
use crate::failure::Failure;

impl Terminal {
    /// A command to suggest, on the same network as this one.
    pub(crate) fn command(&self, arguments: &str) -> String {
        format!("`purser {arguments}{}`", self.network_flag)
    }

    /// The exact command for a rescue, and what it does.
    pub(crate) fn rescue(&self, rescue: Rescue, lease: LeaseUuid) -> String {
        let app = self.app_or_it(lease);
        match rescue {
            Rescue::Restore => {
                format!("{} brings {app} back, if its data is retained", self.command_on("restore", lease))
            }
            _ => format!("{} starts {app} again", self.command_on("restart", lease)),
        }
    }

    /// Adds the command that comes next.
    pub(crate) fn explain(&self, error: Error) -> Failure {
        let failure = Failure::from(error.clone());
        let on_lease = |verb: &str| error.lease().map(|lease| self.command_on(verb, lease));
        let app = error.lease().map(|lease| self.app_or_it(lease)).unwrap_or_default();
        let (doctor, down) = (on_lease("doctor"), on_lease("down"));
        match (error.kind(), doctor.zip(down)) {
            (ErrorKind::PriceChanged, Some((_, down))) => {
                failure.hint(format!("run the same command again, or end {app} with {down}"))
            }
            (_, lease) if failure.is_unfinished() => {
                let resume = error.unfinished().map(|_| format!("run {} to finish it", self.command("resume")));
                let look = lease.map(|(doctor, down)| format!("{doctor} says how {app} stands, and {down} ends it"));
                // The library's advice on a start that is unconfirmed is these two commands, in general words.
                let is_repeated = resume.is_some() && *error.kind() == ErrorKind::Unconfirmed && error.is_partial();
                let failure = if is_repeated { failure.without_hints() } else { failure };
                resume.into_iter().chain(look).fold(failure, Failure::hint)
            }
            (ErrorKind::Unconfirmed, Some((doctor, _))) => {
                failure.without_hints().hint(format!("{doctor} says how {app} stands"))
            }
            (ErrorKind::AppExists, Some((_, down))) => failure.hint(format!("{down} ends {app}")),
            (ErrorKind::ReleaseFailed | ErrorKind::LeaseEnded(_), Some((doctor, _))) => {
                failure.hint(format!("{doctor} says how {app} stands"))
            }
            (ErrorKind::OverLimit, _) => failure.hint("limits are under `[limits]` in config.toml"),
            (ErrorKind::WalletMissing, _) => failure.hint("run `purser wallet new` or `purser wallet import`"),
            (ErrorKind::NotReady { shortfalls, .. }, _) if self.has_faucet && !shortfalls.is_empty() => {
                failure.hint(format!("{} asks for test tokens", self.command("wallet faucet")))
            }
            (ErrorKind::UnknownSize(_), _) => failure.hint(format!("{} lists the sizes", self.command("catalog"))),
            _ => failure,
        }
    }
}
