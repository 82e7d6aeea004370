//! Moving a running app to a new lease as it is, on its present data or on a snapshot. It needs none of its files.

use purser_protocol::{Coin, LeaseUuid, chain::LeaseState};

use super::review::{no_backup, read_chosen_snapshots, review_held_leases};
use crate::{
    flows::{
        deploy::{
            DeployContext,
            launch::launch_lease,
            launched::Launched,
            pay::{PaidLease, lease_creation, purchase_lease},
            plan_inputs::ask_provider_about_replaced_lease,
            restore::NoRecoveryHooks,
            resume_deploy,
        },
        maintenance::resume_rollout,
    },
    journal::{
        InterruptedOperations, Locking, Operation, OperationPurpose, conclude_failed_operation, write_operation,
    },
    model::{
        Advice, AppValues, Arrival, DeployResult, Error, ErrorKind, FlowHooks, Options, Session, SnapshotChoice,
        spec::AppName,
    },
    money::{
        Answer, Approved, CarriedOut, NextTransaction, Proposed, Quote, WorkToApprove, ask_and_carry_out,
        ask_for_approval, quote_transaction, settle_lease_changes, until_sequence_is_free,
    },
    plan::{
        AppLeases, LeaseIdentity, MoveReview, MoveWishes, PlannedMove, ReplacedLease, find_lease_of_app,
        identify_leases, journal_warning, known_app_name, name_in_releases, read_provider_releases, take_snapshot,
    },
};

pub(crate) async fn move_app(
    session: &Session<'_>,
    name_or_id: &str,
    hooks: &dyn FlowHooks<DeployResult>,
    options: &Options,
) -> Result<DeployResult, Error> {
    let deploy = DeployContext::new(session.clone(), &NoRecoveryHooks, options);
    let name = session.call.race(Box::pin(name_of_app(session, name_or_id))).await?;
    let _held = session.lock(&name.lock(), "another change to this app").await?;
    let choice = options.start_from.as_ref();
    if let Some(launched) = Box::pin(finish_earlier_work(&deploy, &name, choice)).await? {
        return launched.into_result();
    }
    Box::pin(settle_lease_changes(session)).await?;
    ask_and_carry_out(session, &mut NewMove { deploy, hooks, name, choice, fund: &options.fund }).await?.into_result()
}

async fn name_of_app(session: &Session<'_>, name_or_id: &str) -> Result<AppName, Error> {
    let Ok(uuid) = name_or_id.trim().parse::<LeaseUuid>() else { return Ok(name_or_id.trim().parse()?) };
    if let Some(name) = known_app_name(session, uuid).await {
        return Ok(name);
    }
    let lease = session.own_lease(uuid).await?;
    if lease.state != LeaseState::Active {
        return Err(not_running(&format!("lease {uuid}")));
    }
    let now = read_provider_releases(session, &session.provider_url(&lease).await?, uuid).await?;
    name_in_releases(&now.releases).flatten().ok_or_else(no_backup)
}

/// Gives the result of an interrupted move that was for the same data, since a second would only cost more fees.
async fn finish_earlier_work(
    deploy: &DeployContext<'_>,
    name: &AppName,
    choice: Option<&SnapshotChoice>,
) -> Result<Option<Launched>, Error> {
    let session = &deploy.session;
    let lock = name.lock();
    let mut finished = None;
    let mut interrupted =
        InterruptedOperations::find(session, Locking::HeldByCaller, |found| found.lock == lock).await?;
    while let Some(mut earlier) = interrupted.next().await? {
        let operation = &mut earlier.operation;
        let arrival = operation.deployment().and_then(|found| Arrival::of(found.manifest.as_bytes()));
        let is_wanted = arrival.is_some_and(|arrival| arrival.answers(choice));
        let resumed = match operation.rollout() {
            Some(_) => Box::pin(resume_rollout(session, operation, deploy.ready_timeout, false)).await.map(|_| None),
            None => Box::pin(resume_deploy(deploy, operation)).await,
        };
        match resumed {
            Ok(launched) if is_wanted => finished = launched.or(finished),
            Ok(_) => {}
            Err(error) if operation.outcome.is_none() => return Err(error),
            Err(error) => session.notice(error.to_string()),
        }
        session.call.count_payments_as_earlier_work();
    }
    Ok(finished)
}

/// A move of an app whose lock is held.
struct NewMove<'a> {
    deploy: DeployContext<'a>,
    hooks: &'a dyn FlowHooks<DeployResult>,
    name: AppName,
    choice: Option<&'a SnapshotChoice>,
    fund: &'a [Coin],
}

struct PricedMove {
    plan: PlannedMove,
    /// Absent if the new lease has been paid for already.
    quote: Option<Quote>,
}

impl NewMove<'_> {
    /// The plan with its transaction, or the height at which the wallet's sequence was found in use.
    async fn look(&self, fund: &[Coin]) -> Result<Result<PricedMove, u64>, Error> {
        let session = &self.deploy.session;
        let seen = Box::pin(take_snapshot(session, None)).await?;
        let identities = identify_leases(session, &seen.leases, &seen.providers).await?;
        let mut app_leases = AppLeases::default();
        for lease in &seen.leases {
            match &identities[&lease.uuid] {
                LeaseIdentity::Unknown => app_leases.unknown.push(lease.clone()),
                identity if identity.name() == Some(&self.name) => app_leases.replaced.push(ReplacedLease::new(lease)),
                LeaseIdentity::Known(_) => {}
            }
        }
        for old in app_leases.replaced.iter_mut().filter(|old| old.lease.state == LeaseState::Active) {
            Box::pin(ask_provider_about_replaced_lease(session, old, &seen, None)).await;
        }
        app_leases.assign_roles()?;
        let mut review = MoveReview::default();
        review_held_leases(session, &app_leases, self.choice, &mut review).await?;
        let values = AppValues::of(&Box::pin(self.manifest_in_service(&app_leases)).await?)?;
        let snapshots = match values.repository() {
            Some(repository) => session.call.race(session.repositories()?.snapshots(&repository)).await?,
            None => Vec::new(),
        };
        let chosen = match self.choice {
            Some(choice) => Box::pin(read_chosen_snapshots(session, &values, &snapshots, choice)).await?,
            None => Default::default(),
        };
        review.remarks.extend(journal_warning(session));
        let wishes = MoveWishes { name: &self.name, choice: self.choice, chosen, snapshots, fund };
        let plan = PlannedMove::new(session, wishes, app_leases, &seen, review)?;
        if plan.existing_lease.is_some() {
            return Ok(Ok(PricedMove { plan, quote: None }));
        }
        let quote = quote_transaction(session, &seen.wallet, &plan.deployment.messages()).await?;
        Ok(quote.map(|quote| PricedMove { plan, quote: Some(quote) }).ok_or(seen.wallet.height))
    }

    async fn manifest_in_service(&self, app_leases: &AppLeases) -> Result<Vec<u8>, Error> {
        let name = &self.name;
        match app_leases.serving().collect::<Vec<_>>()[..] {
            [] => {
                // This fails if there is no such app, or if a lease that cannot be identified may be it.
                if app_leases.replaced.is_empty() {
                    find_lease_of_app(&self.deploy.session, name.as_str()).await?;
                }
                Err(not_running(&format!("`{name}`")))
            }
            [old] => old.deployed.as_ref().and_then(|now| Some(now.last_in_service()?.1)).ok_or_else(|| {
                let message = format!("the provider of `{name}` does not say what it runs");
                Error::new(ErrorKind::QueryFailed, message)
                    .with_lease(old.lease.uuid)
                    .hint("try again when it answers, or close the lease and restore the app from its backup")
                    .advise(Advice::RunAgainLater)
                    .advise(Advice::close(old.lease.uuid))
                    .advise(Advice::RestoreBackup)
            }),
            _ => Err(Error::new(ErrorKind::AppExists, format!("`{name}` has several leases that may hold its data"))
                .hint("deploy it, which keeps the one that fits its file")
                .advise(Advice::Deploy)),
        }
    }
}

impl WorkToApprove for NewMove<'_> {
    type Proposal = PricedMove;
    type Output = Launched;

    async fn propose(&mut self) -> Result<Proposed<PricedMove, Launched>, Error> {
        until_sequence_is_free(&self.deploy.session, || Box::pin(self.look(self.fund))).await.map(Proposed::Ask)
    }

    async fn ask(&mut self, priced: PricedMove) -> Result<Answer<PricedMove>, Error> {
        let session = &self.deploy.session;
        let prompt = priced.plan.prompt(priced.quote.as_ref().map(|quote| &quote.draft.fee), &session.network);
        ask_for_approval(session, self.hooks, priced, prompt).await.map(Answer::Yes)
    }

    async fn carry_out(&mut self, approved: Approved<PricedMove>) -> Result<CarriedOut<Launched>, Error> {
        let session = &self.deploy.session;
        let PlannedMove { deployment, existing_lease, .. } = &approved.plan;
        let purpose = OperationPurpose::Deploy(deployment.clone().into());
        let mut operation = Operation::new(&*session.clock, &self.name.lock(), purpose, *existing_lease);
        let prepare = || async {
            Ok(match (Box::pin(self.look(&deployment.funding)).await?, &approved.quote) {
                (Ok(PricedMove { plan, quote: Some(quote) }), Some(shown)) if approved.plan.covers(&plan) => {
                    lease_creation(&approved, &shown.draft.fee, quote)
                }
                (Ok(_), _) => NextTransaction::Stop(()),
                (Err(height), _) => NextTransaction::Stale(height),
            })
        };
        let paid = match existing_lease {
            Some(lease) => match write_operation(session, &mut operation).await {
                Ok(()) => CarriedOut::Done(PaidLease::existing(*lease, deployment)),
                Err(error) => return Err(conclude_failed_operation(session, &mut operation, error.into()).await),
            },
            None => purchase_lease(session, &mut operation, deployment, prepare).await?,
        };
        let CarriedOut::Done(paid) = paid else { return Ok(CarriedOut::Outdated) };
        launch_lease(&self.deploy, &mut operation, deployment.clone(), paid).await.map(CarriedOut::Done)
    }
}

fn not_running(app: &str) -> Error {
    Error::new(ErrorKind::Missing, format!("{app} does not run"))
        .detail("in_service", false)
        .hint("restore it, from what its provider has retained or from its backup")
        .advise(Advice::RestoreBackup)
}
