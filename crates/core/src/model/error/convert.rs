//! The lower layers' errors as ours.

use purser_protocol::{
    ParseError, SignerError,
    chain::{ChainError, FaucetError},
    manifest::InvalidValue,
    provider::ProviderError,
};

use super::{
    Error,
    kind::ErrorKind,
    problem::{ListedProblem, ProblemKind},
};
use crate::model::{
    advice::Advice,
    client::Interruption,
    spec::SpecError,
    storage::{StorageError, StorageFault},
};

impl Error {
    pub(crate) fn from_chain(kind: ErrorKind, message: String, error: ChainError) -> Self {
        let ours = Self::new(kind, message);
        match &error {
            ChainError::Transport(transport) => ours
                .detail("transportCode", transport.fault.code())
                .hint("check your connection and the node's address, then try again")
                .advise(Advice::RunAgain)
                .advise(Advice::UseAnotherNode),
            ChainError::Http { status, .. } => ours.detail("httpStatus", status),
            ChainError::Rejected(rejection) => ours.detail("grpcCode", rejection.grpc_code()),
            _ => ours,
        }
        .caused_by(error)
    }
}

impl From<ChainError> for Error {
    fn from(error: ChainError) -> Self {
        Self::from_chain(ErrorKind::QueryFailed, error.to_string(), error)
    }
}

impl From<ProviderError> for Error {
    fn from(error: ProviderError) -> Self {
        let transport = match &error {
            ProviderError::Signer(error) => return error.clone().into(),
            ProviderError::Transport(transport) => Some(transport.fault.code()),
            _ => None,
        };
        Self::new(ErrorKind::QueryFailed, error.to_string())
            .detail("httpStatus", error.status())
            .detail("transportCode", transport)
            .caused_by(error)
    }
}

impl From<FaucetError> for Error {
    fn from(error: FaucetError) -> Self {
        Self::new(ErrorKind::QueryFailed, error.to_string())
            .hint("try the faucet again later")
            .advise(Advice::RunAgainLater)
            .caused_by(error)
    }
}

impl From<SignerError> for Error {
    fn from(error: SignerError) -> Self {
        let kind = match error {
            SignerError::UnknownAccount(message) => {
                return Self::new(ErrorKind::Missing, message).advise(Advice::ListAccounts);
            }
            SignerError::Missing(_) => ErrorKind::WalletMissing,
            SignerError::InvalidMnemonic(_) => ErrorKind::InvalidMnemonic,
            _ => ErrorKind::WalletFailed,
        };
        Self::new(kind, error.to_string()).caused_by(error)
    }
}

impl From<StorageError> for Error {
    fn from(error: StorageError) -> Self {
        let hint = match error.fault() {
            StorageFault::Unavailable => "check that its disk has room and can be written, then try again",
            StorageFault::Damaged => "restore it from a backup, or set it aside, which deletes nothing",
            StorageFault::Newer => "upgrade purser",
            StorageFault::Foreign => "move that away, or choose another place for the journal",
        };
        let is_damaged = error.fault() == StorageFault::Damaged;
        let message = if is_damaged { error.to_string() } else { format!("the journal failed: {error}") };
        let ours = Self::new(ErrorKind::JournalFailed, message).hint(hint).caused_by(error);
        if is_damaged { ours.detail("journal_damaged", true).advise(Advice::SetJournalAside) } else { ours }
    }
}

impl From<Interruption> for Error {
    fn from(interruption: Interruption) -> Self {
        Self::new(
            ErrorKind::Interrupted(interruption),
            match interruption {
                Interruption::Aborted => "cancelled",
                Interruption::Timeout => "the time allowed ran out",
            },
        )
    }
}

impl From<ParseError> for Error {
    fn from(error: ParseError) -> Self {
        Self::invalid(error.to_string())
    }
}

impl From<InvalidValue> for Error {
    fn from(error: InvalidValue) -> Self {
        Self::invalid(error.to_string())
    }
}

impl From<SpecError> for Error {
    fn from(error: SpecError) -> Self {
        let problems = error.problems().iter().cloned();
        let problems = problems.map(|problem| ListedProblem::in_spec(ProblemKind::InvalidSpec, problem));
        Self::invalid(error.to_string()).detail("problems", error.problems()).with_problems(problems).caused_by(error)
    }
}
