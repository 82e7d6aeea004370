//! Getting a plan: observing, planning, simulating and asking after the provider.

use futures_util::{future::OptionFuture, join};
use purser_protocol::{
    Coin, TransportFault,
    chain::{Draft, LeaseState},
    provider::ProviderError,
};

use super::{
    DeployContext,
    plan_inputs::{PlanInputs, gather_plan_inputs},
    retained_advice::find_retained_data,
};
use crate::{
    model::{
        Advice, Block, Error, ErrorCircumstance, ErrorKind, Progress, Remark, RemarkKind, Risk, RiskKind,
        SnapshotChoice, SuggestedAction,
    },
    money::{
        EarlySimulation, Quote, fees_short_error, quote_transaction_after, until_sequence_is_free, wallet_short_error,
    },
    plan::{
        PreparedPlan, Snapshot, WantedApp, check_plan_limits, count_leases_of_accounts, journal_warning,
        review_backups, review_images, review_launchers, review_source,
    },
};

/// A plan with its transaction, or the height at which the wallet's sequence was found in use.
pub(super) type PlanOrStaleHeight = Result<(PreparedPlan, Option<Quote>), u64>;

/// What simulating a new lease and asking after its provider add to a plan.
#[derive(Default)]
struct NewLeasePricing {
    quote: Option<Quote>,
    warnings: Vec<Remark>,
    risks: Vec<Risk>,
}

/// Who a look is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PlanAudience {
    /// Someone who only looks, and so is not kept waiting.
    Reader,
    User,
    /// The check, just before signing, that the approved plan still holds.
    Signer,
}

pub(super) async fn prepare_plan(
    deploy: &DeployContext<'_>,
    wanted: &mut WantedApp,
    audience: PlanAudience,
) -> Result<PreparedPlan, Error> {
    let call = &deploy.session.call;
    loop {
        let error =
            match until_sequence_is_free(&deploy.session, || observe_and_plan(deploy, wanted, audience, None)).await {
                Ok((prepared, _)) => {
                    call.emit(Progress::DeploymentPlanRendered { block: Block { text: prepared.plan.text.clone() } });
                    return Ok(prepared);
                }
                Err(error) => error,
            };
        let ErrorKind::AmbiguousSize(_, candidates) = error.kind() else { return Err(error) };
        if error.arose_in(ErrorCircumstance::SecondarySize) {
            return Err(error);
        }
        call.emit(Progress::SkuAmbiguous { candidates: candidates.clone() });
        match call.race(deploy.hooks.on_resolve_sku(candidates)).await? {
            Some(pick) if candidates.iter().any(|sku| sku.sku_uuid == pick) => wanted.pick = Some(pick),
            Some(pick) => return Err(Error::invalid(format!("SKU {pick} was not among the choices"))),
            None => return Err(error),
        }
    }
}

/// Observes, plans and simulates: two round trips to the chain, or one if the transaction is the `expected` one.
pub(super) async fn observe_and_plan(
    deploy: &DeployContext<'_>,
    wanted: &WantedApp,
    audience: PlanAudience,
    expected: Option<&Draft>,
) -> Result<PlanOrStaleHeight, Error> {
    let session = &deploy.session;
    let (inputs, early) = join!(
        Box::pin(gather_plan_inputs(deploy, wanted, audience)),
        OptionFuture::from(expected.map(|trial| Box::pin(EarlySimulation::of(session, trial))))
    );
    let PlanInputs { wanted, seen, app_leases, values_review, move_review } = inputs?;
    let mut prepared = PreparedPlan::new(&wanted, &seen, &app_leases, session)?;
    let priced = price_new_lease(deploy, &wanted, &prepared, &seen, audience, early.flatten()).await;
    if audience != PlanAudience::Signer && !matches!(priced, Ok(Err(_))) {
        session.call.emit(Progress::ReadinessEvaluated { readiness: prepared.plan.readiness.clone() });
    }
    let NewLeasePricing { quote, warnings, risks } = match priced? {
        Ok(priced) => priced,
        Err(height) => return Ok(Err(height)),
    };
    // The provider's health was asked for beside the simulation, and has only now shown its version.
    if session.known_fred_policy(&prepared.deployment.provider_url) != prepared.policy() {
        prepared = PreparedPlan::new(&wanted, &seen, &app_leases, session)?;
    }
    Box::pin(review_source(session, &wanted, &app_leases, prepared.has_new_manifest(), &mut prepared.plan)).await?;
    prepared.plan.remarks.extend(warnings);
    prepared.plan.risks.extend(risks);
    values_review.apply_to(&mut prepared.plan);
    // A lease that awaits its data gets its address in the same step.
    prepared.plan.remarks.retain(|remark| remark.kind != RemarkKind::AddressFollows || wanted.arrival.is_none());
    prepared.plan.remarks.extend(move_review.remarks);
    prepared.plan.risks.extend(move_review.risks);
    if !prepared.changes_nothing() {
        prepared.plan.remarks.extend(journal_warning(session));
    }
    if prepared.has_new_manifest() {
        review_images(session, &wanted, &prepared.plan, prepared.policy()).apply_to(&mut prepared.plan)?;
    }
    if prepared.writes_a_manifest() {
        review_launchers(session, &wanted, &mut prepared.plan)?;
        review_backups(&wanted, &mut prepared.plan);
    }
    prepared.trial = quote.as_ref().map(|quote| quote.trial.clone());
    prepared.finish(&wanted.spec, quote.as_ref().map(|quote| &quote.draft.fee), session);
    Box::pin(check_plan_limits(session, &prepared.plan, &seen)).await?;
    Ok(Ok((prepared, quote)))
}

async fn price_new_lease(
    deploy: &DeployContext<'_>,
    wanted: &WantedApp,
    prepared: &PreparedPlan,
    seen: &Snapshot,
    audience: PlanAudience,
    early: Option<EarlySimulation>,
) -> Result<Result<NewLeasePricing, u64>, Error> {
    let session = &deploy.session;
    let wallet = &seen.wallet;
    let plan = &prepared.plan;
    plan.readiness.require().map_err(|error| {
        let error = error.note(format!("The app would cost {}.", plan.cost.describe(&session.network.denoms)));
        match plan.readiness.suggested_actions.contains(&SuggestedAction::TopupWallet) {
            _ if error.next_step().is_some() => error,
            true => error
                .hint(format!("send tokens to {}", session.tenant()))
                .advise(Advice::FundWallet { address: session.tenant().clone() }),
            false => error.hint("choose another size").advise(Advice::ChooseSize),
        }
    })?;
    if plan.existing_lease.is_some() {
        if prepared.existing_state == Some(LeaseState::Pending) {
            session.fred_policy(&prepared.deployment.provider_url).await;
        }
        return Ok(Ok(NewLeasePricing::default()));
    }
    let messages = prepared.deployment.messages();
    let advice = async {
        match &plan.name {
            Some(name) if audience != PlanAudience::Signer && plan.replaces.is_empty() => {
                find_retained_data(session, name, wanted).await
            }
            _ => None,
        }
    };
    let leases_of_accounts = async {
        // Setting up an account takes a transaction, so a wallet that has sent none has no accounts to ask about.
        if plan.funding.is_empty() || wallet.next_sequence() == 0 {
            return Ok(0);
        }
        count_leases_of_accounts(session).await
    };
    let (quote, probed, advice, leases_of_accounts) = join!(
        quote_transaction_after(session, wallet, &messages, early.as_ref()),
        probe_provider(deploy, prepared, audience),
        Box::pin(advice),
        Box::pin(leases_of_accounts)
    );
    let (mut priced, Some(quote)) = (probed?, quote?) else { return Ok(Err(wallet.height)) };
    match advice {
        Some(retained) if wanted.start_from == Some(SnapshotChoice::Last) => {
            priced.risks.extend(retained.risk_to(wanted))
        }
        Some(retained) if wanted.arrival.is_none() => priced.warnings.push(retained.advice()),
        _ => {}
    }
    let mut spending = [&plan.funding[..], &quote.draft.fee.coins].concat();
    if plan.fees.set_domain.is_some() {
        spending.push(wallet.ample_fee(1, &spending));
    }
    if let (Some(_), Some(succession)) = (&wallet.sponsored, &prepared.deployment.succession) {
        spending.push(wallet.ample_fee(succession.moves.len() as u64, &spending));
    }
    let closes = (seen.leases.len() + 1 + leases_of_accounts?) as u64;
    if !wallet.can_close_after(closes, &spending) {
        let mut needed = wallet.ample_fee(closes, &spending);
        needed.amount += &Coin::total(&spending, &needed.denom);
        if wallet.sponsored.is_some() {
            return Err(fees_short_error(session, wallet, needed, "to do this and still close its leases"));
        }
        if !plan.funding.is_empty() {
            return Err(wallet_short_error(
                session,
                wallet.shortfall(needed),
                "to buy the credit and still close its leases",
            ));
        }
        let warning =
            RemarkKind::NoFeesForClosing.saying("After this, the wallet may not have the fees for closing its leases.");
        priced.warnings.push(warning.advise(Advice::FundWallet { address: wallet.address.clone() }));
    }
    Ok(Ok(NewLeasePricing { quote: Some(quote), ..priced }))
}

/// What the provider's health means for a new lease, or an error if it could never be reached.
async fn probe_provider(
    deploy: &DeployContext<'_>,
    prepared: &PreparedPlan,
    audience: PlanAudience,
) -> Result<NewLeasePricing, Error> {
    let url = &prepared.deployment.provider_url;
    let mut found = NewLeasePricing::default();
    if audience == PlanAudience::Signer {
        return Ok(found);
    }
    let unusable = |fault: String| {
        let message = format!("provider {} cannot be used: {fault}", prepared.deployment.provider_uuid);
        Error::invalid(message).hint("choose a size from another provider").advise(Advice::ChooseSize)
    };
    let likely_rejected = |why: String| {
        let message = format!(
            "The app will probably not start, because {why}. The fee and any credit are not refunded. Try again \
             later, or choose a size from another provider."
        );
        RiskKind::LikelyRejected.because(message).advise(Advice::RunAgainLater).advise(Advice::ChooseSize)
    };
    match deploy.session.provider_health(url).await {
        Ok(health) if health.has_no_working_backend() => {
            found.risks.push(likely_rejected("the provider says that none of its backends works".to_owned()));
        }
        Ok(health) => {
            let message = health.complaint().map(|complaint| format!("The provider says that it is {complaint}."));
            found.warnings.extend(message.map(|message| RemarkKind::ProviderDegraded.saying(message)));
        }
        Err(error @ ProviderError::NoAddress) => return Err(unusable(error.to_string())),
        Err(ProviderError::Transport(error)) if error.fault == TransportFault::Blocked => {
            return Err(unusable(error.message));
        }
        Err(error) if error.status() == Some(429) => {}
        Err(error) => found.risks.push(likely_rejected(error.to_string())),
    }
    Ok(found)
}
