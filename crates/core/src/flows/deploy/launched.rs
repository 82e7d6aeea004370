//! How the start of a paid lease ended, and what each kind of caller is told of that.

use purser_protocol::{LeaseUuid, TxHash};

use crate::{
    flows::close::CloseResult,
    model::{DeployResult, Error, ErrorCircumstance, ErrorKind, Recovery},
};

/// The end of a launch that did not fail.
pub(crate) enum Launched {
    Running(DeployResult),
    Recovered(Box<FinishedRecovery>),
}

/// A salvage, a cancel or a close that was chosen and carried out.
pub(crate) struct FinishedRecovery {
    pub(super) choice: Recovery,
    pub(super) lease: LeaseUuid,
    /// The transaction that created the lease, if it is known.
    pub(super) creation: Option<TxHash>,
    pub(super) state: StateAfterRecovery,
}

pub(super) enum StateAfterRecovery {
    RunsAsAsked(DeployResult),
    RunsWithoutDomain(DeployResult),
    LeftAsItWas,
    LeaseEnded(Box<CloseResult>),
}

impl Launched {
    /// The app, if it runs as it was asked for.
    pub(super) fn running_app(&self) -> Option<&DeployResult> {
        match self {
            Self::Running(result) => Some(result),
            Self::Recovered(recovery) => match &recovery.state {
                StateAfterRecovery::RunsAsAsked(result) => Some(result),
                _ => None,
            },
        }
    }

    /// Succeeds if the app runs as it was asked for, whether or not that took a recovery.
    pub(crate) fn into_result(self) -> Result<DeployResult, Error> {
        match self.running_app() {
            Some(result) => Ok(result.clone()),
            None => self.into_upstream_result(),
        }
    }

    /// Fails after every salvage, cancel or close, as the TypeScript packages' `deployApp` does.
    pub(super) fn into_upstream_result(self) -> Result<DeployResult, Error> {
        match self {
            Self::Running(result) => Ok(result),
            Self::Recovered(recovery) => Err(recovery.into_error()),
        }
    }
}

impl FinishedRecovery {
    pub(super) fn describe(&self) -> String {
        let at = |result: &DeployResult| match &result.urls[..] {
            [] => String::new(),
            urls => format!(" at {}", urls.join(", ")),
        };
        match &self.state {
            StateAfterRecovery::RunsAsAsked(result) => format!("lease {} runs{}", self.lease, at(result)),
            StateAfterRecovery::RunsWithoutDomain(result) => {
                format!("lease {} runs{}, without its domain", self.lease, at(result))
            }
            StateAfterRecovery::LeftAsItWas => format!("lease {} was kept as it is", self.lease),
            StateAfterRecovery::LeaseEnded(stopped) => stopped.to_string(),
        }
    }

    fn into_error(self) -> Error {
        let error = Error::new(ErrorKind::Recovered(self.choice), self.describe())
            .with_lease(self.lease)
            .detail("create_transaction_hash", self.creation);
        match self.state {
            StateAfterRecovery::RunsAsAsked(result) => error
                .with_circumstance(ErrorCircumstance::NothingUndone)
                .detail("urls", result.urls)
                .detail("complete", true),
            StateAfterRecovery::RunsWithoutDomain(result) => {
                error.detail("urls", result.urls).detail("complete", false)
            }
            StateAfterRecovery::LeftAsItWas => error.detail("complete", false),
            StateAfterRecovery::LeaseEnded(stopped) => stopped.attach(error),
        }
    }
}
