//! What to do with a lease that is paid for, when its app is not known to run.

use purser_protocol::{chain::LeaseState, text::clean_to};

use super::{
    call_off::is_known_to_run_nothing,
    launch::LeaseLaunch,
    launched::{FinishedRecovery, Launched, StateAfterRecovery},
    pay::ClaimFee,
};
use crate::{
    flows::close::close_for_recovery,
    journal::{OperationPurpose, conclude_failed_operation, conclude_operation, write_operation},
    model::{
        Cost, DeployResult, Error, ErrorCircumstance, ErrorKind, Outcome, PartialFailure, Progress, Recovery, Step,
        recovery_options,
    },
    money::read_wallet,
    plan::read_holdings,
};

impl LeaseLaunch<'_> {
    pub(super) async fn recover(&mut self, step: Step, error: Error) -> Result<Launched, Error> {
        let is_final =
            matches!(error.kind(), ErrorKind::LeaseEnded(_) | ErrorKind::PriceChanged | ErrorKind::Interrupted(_));
        if step == Step::Handover && !is_final {
            let message = failed(step, &error);
            return Err(self.report(step, error.wrap(ErrorKind::Partial(step), message)).await);
        }
        if is_final || self.is_called_off || self.deployment.is_adopted || self.deployment.restores.is_some() {
            return Err(self.report(step, error).await);
        }
        // Money is at stake from here on, so an abort must not cut the question or its answer short.
        self.deploy.session = self.deploy.session.uninterruptible();
        let session = self.deploy.session.clone();
        let lease = session.chain.lease(self.lease).await.ok().flatten();
        if let Some(lease) = lease.as_ref().filter(|lease| lease.state.is_terminal()) {
            let ended = self.ended(lease).await.caused_by(error);
            return Err(self.report(step, ended).await);
        }
        let state = lease.as_ref().map(|lease| lease.state);
        let mut failure = self.describe(step, &error, state);
        if lease.is_some() {
            failure.next_fee = Box::pin(read_wallet(&session)).await.ok().map(|wallet| wallet.ample_fee(1, &[]));
        }
        // A deploy that is resumed late may have been serving for days.
        if !self.is_fresh && state != Some(LeaseState::Pending) && !error.arose_in(ErrorCircumstance::BillingOnly) {
            let stake = match &lease {
                Some(lease) => {
                    Box::pin(read_holdings(&session, lease)).await.at_stake(format_args!("lease {}", lease.uuid))
                }
                None => Some("Any data on it is destroyed.".to_owned()),
            };
            failure.may_hold_data = stake.is_some();
            failure.reason.extend(stake.map(|stake| format!("\nIf it is closed: {stake}")));
        }
        let prompt = failure.reason.clone();
        session.call.emit(Progress::PartialSuccessPromptRendered { prompt, lease_uuid: self.lease });
        let mut options = recovery_options(step, state);
        // The lease takes only the manifest that it was paid for, which gives the app the domain as its address.
        if step == Step::SetDomain && self.deployment.uses_address {
            options.retain(|option| option.id != Recovery::SalvageWithoutDomain);
        }
        let choice = self.deploy.hooks.on_failure(&failure, &options).await;
        let choice = choice.unwrap_or_else(|error| {
            session.notice(format!("no recovery was chosen: {error}"));
            None
        });
        // To keep a successor that may yet start is to leave its replacement open.
        let choice = match choice {
            Some(Recovery::SalvageWithoutDomain) if step == Step::Poll && self.may_yet_succeed_another(state).await => {
                None
            }
            choice => choice,
        };
        match choice {
            None if matches!(error.kind(), ErrorKind::Unconfirmed | ErrorKind::Partial(_)) => {
                Err(self.report(step, error).await)
            }
            None => {
                let message = failed(step, &error);
                Err(self.report(step, error.wrap(ErrorKind::Partial(step), message)).await)
            }
            Some(Recovery::RetrySetDomain) => Box::pin(self.retry_domain(step)).await.map(Launched::Running),
            Some(Recovery::SalvageWithoutDomain) => Box::pin(self.salvage(step)).await,
            Some(choice) => Box::pin(self.tear_down(choice, step)).await,
        }
    }

    async fn may_yet_succeed_another(&self, state: Option<LeaseState>) -> bool {
        let session = &self.deploy.session;
        let deployment = &self.deployment;
        deployment.replaces_any()
            && (state != Some(LeaseState::Active) || !is_known_to_run_nothing(session, deployment, self.lease).await)
    }

    async fn retry_domain(&mut self, step: Step) -> Result<DeployResult, Error> {
        if self.deployment.claim.is_none() {
            return Err(self.report(step, Error::invalid("there is no domain to retry: the spec names none")).await);
        }
        self.is_fresh = false;
        self.claim_fee = ClaimFee::Unspent;
        match self.start().await {
            Ok(running) => Ok(self.succeed(running).await),
            Err((step, mut error)) => {
                if error.arose_in(ErrorCircumstance::ChainDisagrees) {
                    error = error.detail("operation", Recovery::RetrySetDomain);
                }
                Err(self.report(step, error).await)
            }
        }
    }

    async fn salvage(&mut self, step: Step) -> Result<Launched, Error> {
        let choice = Recovery::SalvageWithoutDomain;
        if step == Step::Poll {
            return Ok(self.conclude_recovery(choice, StateAfterRecovery::LeftAsItWas).await);
        }
        if step == Step::SetDomain {
            self.deployment.claim = None;
            self.operation.purpose = OperationPurpose::Deploy(Box::new(self.deployment.clone()));
            if let Err(error) = write_operation(&self.deploy.session, self.operation).await {
                return Err(self.report(step, error.into()).await);
            }
        }
        self.is_fresh = false;
        let running = match self.start().await {
            Ok(running) => running,
            Err((step, error)) => return Err(self.report(step, error).await),
        };
        if step == Step::Upload {
            let result = self.succeed(running).await;
            return Ok(Launched::Recovered(self.finished_recovery(choice, StateAfterRecovery::RunsAsAsked(result))));
        }
        let result = self.result(&running).await;
        Ok(self.conclude_recovery(choice, StateAfterRecovery::RunsWithoutDomain(result)).await)
    }

    async fn tear_down(&mut self, choice: Recovery, step: Step) -> Result<Launched, Error> {
        let session = self.deploy.session.clone();
        match close_for_recovery(&session, self.operation, self.lease).await {
            Ok(stopped) => Ok(self.conclude_recovery(choice, StateAfterRecovery::LeaseEnded(Box::new(stopped))).await),
            Err(error) => Err(self.report(step, error).await),
        }
    }

    /// Closes the record of a deploy whose recovery has left something undone.
    async fn conclude_recovery(&mut self, choice: Recovery, state: StateAfterRecovery) -> Launched {
        let recovery = self.finished_recovery(choice, state);
        conclude_operation(&self.deploy.session, self.operation, Outcome::Cancelled, Some(recovery.describe())).await;
        Launched::Recovered(recovery)
    }

    fn finished_recovery(&self, choice: Recovery, state: StateAfterRecovery) -> Box<FinishedRecovery> {
        let creation = self.receipt.as_ref().map(|receipt| receipt.transaction_hash);
        Box::new(FinishedRecovery { choice, lease: self.lease, creation, state })
    }

    /// Gives an error the lease and its receipt, and closes the record if there is nothing left to resume.
    pub(super) async fn report(&mut self, step: Step, error: Error) -> Error {
        let session = &self.deploy.session;
        let deployment = &self.deployment;
        let is_interrupted = matches!(error.kind(), ErrorKind::Interrupted(_));
        let mut error = error.with_lease(self.lease);
        if is_interrupted && !self.operation.is_recorded {
            return error;
        }
        if self.only_looks() && *error.kind() == ErrorKind::Unconfirmed {
            let note = format!("Lease {} already has this manifest.", self.lease);
            return error.note(note).having_sent_nothing().hint("troubleshoot the lease, or try again later");
        }
        error = error
            .with_receipt(self.receipt.clone())
            .detail("provider_uuid", deployment.provider_uuid)
            .detail("provider_url", clean_to(&deployment.provider_url, 256));
        if !matches!(error.kind(), ErrorKind::LeaseEnded(_) | ErrorKind::NotRetained) {
            error = error.partial().detail("failedStep", step).note(self.paid_for());
        }
        for old in deployment.succession.iter().flat_map(|succession| &succession.leases) {
            error = error.note(match step {
                Step::Handover => format!("Lease {old}, which it replaces, may still be open and billed."),
                _ => format!("It has not closed lease {old}, which it was to replace."),
            });
        }
        if is_interrupted && step == Step::Poll {
            error = error.detail("readiness_unconfirmed", true);
        }
        match error.kind() {
            // Its provider starts it again or closes it, and until then the app has two leases.
            ErrorKind::Partial(Step::Poll) if deployment.replaces_any() => error.left_open(&self.operation.id),
            ErrorKind::LeaseEnded(_)
            | ErrorKind::PriceChanged
            | ErrorKind::Partial(Step::Poll)
            | ErrorKind::NotRetained => conclude_failed_operation(session, self.operation, error.concluded()).await,
            // No recovery is offered for a lease that was there before, so resuming would fail the same way for ever.
            ErrorKind::SimulationFailed | ErrorKind::TransactionFailed | ErrorKind::FeeTooHigh
                if deployment.is_adopted =>
            {
                conclude_failed_operation(session, self.operation, error).await
            }
            ErrorKind::Unconfirmed if deployment.is_adopted && error.arose_in(ErrorCircumstance::ActiveButIdle) => {
                conclude_failed_operation(
                    session,
                    self.operation,
                    error.hint("inspect the lease, and close it if it stays so"),
                )
                .await
            }
            _ if self.operation.is_recorded => error.left_open(&self.operation.id),
            _ => error,
        }
    }

    fn paid_for(&self) -> String {
        match &self.deployment.funding[..] {
            [] => format!("Lease {} is paid for, and still open.", self.lease),
            funding => {
                let credit = self.deploy.session.network.denoms.format_all(funding);
                format!("Lease {} and {credit} of credit are paid for; the lease is still open.", self.lease)
            }
        }
    }

    fn describe(&self, step: Step, error: &Error, state: Option<LeaseState>) -> PartialFailure {
        let is_verdict =
            *error.kind() == ErrorKind::Partial(Step::Poll) || error.arose_in(ErrorCircumstance::BillingOnly);
        let may_be_starting = step == Step::Poll || (step == Step::Upload && self.may_be_uploaded);
        let may_be_running = !is_verdict && (may_be_starting || state != Some(LeaseState::Pending));
        let stake = match (may_be_running, is_verdict) {
            (true, _) => "The app may be running: closing the lease may destroy a healthy app.",
            (_, true) => "The app is not running.",
            _ => "No app is running, and a pending lease is not billed.",
        };
        let mut what = failed(step, error);
        if let Some(initial) = what.get_mut(..1) {
            initial.make_ascii_uppercase();
        }
        // Further lines can be the app's logs.
        if !what.contains('\n') && !what.ends_with('.') {
            what.push('.');
        }
        let cost = Cost::of(&self.deployment.items);
        PartialFailure {
            lease_uuid: self.lease,
            requested_custom_domain: self.deployment.claim.as_ref().map(|claim| claim.domain.clone()),
            reason: format!("{}\n{what}\n{stake}", self.paid_for()),
            step,
            may_be_running,
            may_hold_data: false,
            fee_paid: self.receipt.as_ref().map(|receipt| receipt.fee.coins.clone()).unwrap_or_default(),
            credit_bought: self.deployment.funding.clone(),
            cost_per_month: if cost.unpriced == 0 { cost.for_hours(720) } else { Vec::new() },
            next_fee: None,
        }
    }
}

/// An error's message, led by the step that it stopped.
fn failed(step: Step, error: &Error) -> String {
    let names_its_step = *error.kind() == ErrorKind::Partial(Step::Upload);
    let error = error.message();
    match step {
        _ if names_its_step => error.to_owned(),
        Step::SetDomain => format!("the domain could not be set: {error}"),
        Step::Upload => format!("the manifest was not uploaded: {error}"),
        Step::Poll => format!("the wait for the app failed: {error}"),
        Step::Handover => format!("the app has started, but the handover to it is unfinished: {error}"),
    }
}
