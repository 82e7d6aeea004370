//! Getting a plan, and an answer to it.

use futures_util::join;
use purser_protocol::{Coin, TransportFault, chain::LeaseState, provider::ProviderError};

use super::{Deploy, survey::Survey};
use crate::{
    Advice, Block, Error, ErrorKind, Progress, Remark, RemarkKind, Risk, RiskKind, SuggestedAction, Verdict,
    error::Circumstance,
    money::Quote,
    plan::{Outline, Wanted},
    snapshot::Snapshot,
};

/// A plan with its transaction, or the height at which the wallet's sequence was found in use.
pub(super) type Look = Result<(Outline, Option<Quote>), u64>;

/// What simulating a new lease and asking after its provider add to a plan.
#[derive(Default)]
struct Priced {
    quote: Option<Quote>,
    warnings: Vec<Remark>,
    risk: Option<Risk>,
}

/// Who a look is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    /// Someone who only looks, and so is not kept waiting.
    Reader,
    User,
    /// The check, just before signing, that the approved plan still holds.
    Signer,
}

impl Deploy<'_> {
    pub(super) async fn plan(&self, wanted: &mut Wanted, audience: Audience) -> Result<Outline, Error> {
        let call = &self.session.call;
        loop {
            let error = match self.session.until_fresh(|| self.look(wanted, audience)).await {
                Ok((outline, _)) => {
                    call.emit(Progress::DeploymentPlanRendered { block: Block { text: outline.plan.text.clone() } });
                    return Ok(outline);
                }
                Err(error) => error,
            };
            let ErrorKind::AmbiguousSize(_, candidates) = error.kind() else { return Err(error) };
            if error.arose_in(Circumstance::SecondarySize) {
                return Err(error);
            }
            call.emit(Progress::SkuAmbiguous { candidates: candidates.clone() });
            match call.race(self.hooks.on_resolve_sku(candidates)).await? {
                Some(pick) if candidates.iter().any(|sku| sku.sku_uuid == pick) => wanted.pick = Some(pick),
                Some(pick) => return Err(Error::invalid(format!("SKU {pick} was not among the choices"))),
                None => return Err(error),
            }
        }
    }

    /// Observes, plans and simulates: two round trips to the chain.
    pub(super) async fn look(&self, wanted: &Wanted, audience: Audience) -> Result<Look, Error> {
        let session = &self.session;
        let Survey { wanted, seen, standing } = Box::pin(self.survey(wanted, audience)).await?;
        let mut outline = Outline::new(&wanted, &seen, &standing, session)?;
        let priced = self.price(&wanted, &outline, &seen, audience).await;
        if audience != Audience::Signer && !matches!(priced, Ok(Err(_))) {
            session.call.emit(Progress::ReadinessEvaluated { readiness: outline.plan.readiness.clone() });
        }
        let Priced { quote, warnings, risk } = match priced? {
            Ok(priced) => priced,
            Err(height) => return Ok(Err(height)),
        };
        // The provider's health was asked for beside the simulation, and has only now shown its version.
        if session.known_fred_policy(&outline.deployment.provider_url) != outline.policy() {
            outline = Outline::new(&wanted, &seen, &standing, session)?;
        }
        Box::pin(session.review_source(&wanted, &standing, outline.has_new_manifest(), &mut outline.plan)).await?;
        outline.plan.remarks.extend(warnings);
        outline.plan.risks.extend(risk);
        if !outline.changes_nothing() {
            outline.plan.remarks.extend(session.journal_warning());
        }
        if outline.has_new_manifest() {
            session.review_images(&wanted, &outline.plan, outline.policy()).apply_to(&mut outline.plan)?;
        }
        outline.finish(&wanted.spec, quote.as_ref().map(|quote| &quote.draft.fee), session);
        Box::pin(session.check_plan_limits(&outline.plan, &seen)).await?;
        Ok(Ok((outline, quote)))
    }

    async fn price(
        &self,
        wanted: &Wanted,
        outline: &Outline,
        seen: &Snapshot,
        audience: Audience,
    ) -> Result<Result<Priced, u64>, Error> {
        let (session, wallet, plan) = (&self.session, &seen.wallet, &outline.plan);
        plan.readiness.require().map_err(|error| {
            let error = error.note(format!("The app would cost {}.", plan.cost.describe(&session.network.denoms)));
            match plan.readiness.suggested_actions.contains(&SuggestedAction::TopupWallet) {
                true => error
                    .hint(format!("send tokens to {}", session.tenant()))
                    .advise(Advice::FundWallet { address: session.tenant().clone() }),
                false => error.hint("choose another size").advise(Advice::ChooseSize),
            }
        })?;
        if plan.existing_lease.is_some() {
            if outline.existing_state == Some(LeaseState::Pending) {
                session.fred_policy(&outline.deployment.provider_url).await;
            }
            return Ok(Ok(Priced::default()));
        }
        let messages = outline.deployment.messages();
        let advice = async {
            match &plan.name {
                Some(name) if audience != Audience::Signer && plan.replaces.is_empty() => {
                    session.advice_to_restore(name, wanted).await
                }
                _ => None,
            }
        };
        let (quote, probed, advice) =
            join!(session.quote(wallet, &messages), self.probe(outline, audience), Box::pin(advice));
        let (mut priced, Some(quote)) = (probed?, quote?) else { return Ok(Err(wallet.height)) };
        priced.warnings.extend(advice);
        let mut spending = [&plan.funding[..], &quote.draft.fee.coins].concat();
        if plan.fees.set_domain.is_some() {
            spending.push(wallet.ample_fee(1, &spending));
        }
        let closes = seen.leases.len() as u64 + 1;
        if !wallet.can_close_after(closes, &spending) {
            let mut needed = wallet.ample_fee(closes, &spending);
            needed.amount += &Coin::total(&spending, &needed.denom);
            if !plan.funding.is_empty() {
                return Err(
                    session.wallet_short(wallet.shortfall(needed), "to buy the credit and still close its leases")
                );
            }
            let warning = RemarkKind::NoFeesForClosing
                .saying("After this, the wallet may not have the fees for closing its leases.");
            priced.warnings.push(warning.advise(Advice::FundWallet { address: wallet.address.clone() }));
        }
        Ok(Ok(Priced { quote: Some(quote), ..priced }))
    }

    /// What the provider's health means for a new lease, or an error if it could never be reached.
    async fn probe(&self, outline: &Outline, audience: Audience) -> Result<Priced, Error> {
        let (url, mut found) = (&outline.deployment.provider_url, Priced::default());
        if audience == Audience::Signer {
            return Ok(found);
        }
        let unusable = |fault: String| {
            let message = format!("provider {} cannot be used: {fault}", outline.deployment.provider_uuid);
            Error::invalid(message).hint("choose a size from another provider").advise(Advice::ChooseSize)
        };
        let likely_rejected = |why: String| {
            let message = format!(
                "The app will probably not start, because {why}. The fee and any credit are not refunded. Try again \
                 later, or choose a size from another provider."
            );
            RiskKind::LikelyRejected.because(message).advise(Advice::RunAgainLater).advise(Advice::ChooseSize)
        };
        match self.session.provider_health(url).await {
            Ok(health) if health.has_no_working_backend() => {
                found.risk = Some(likely_rejected("the provider says that none of its backends works".to_owned()));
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
            Err(error) => found.risk = Some(likely_rejected(error.to_string())),
        }
        Ok(found)
    }

    /// The approved plan, made again now that its withheld images may be looked at. `None` if it needs a new approval.
    pub(super) async fn with_every_image(
        &self,
        wanted: &mut Wanted,
        approved: Outline,
    ) -> Result<Option<Outline>, Error> {
        let was_approved = std::mem::replace(&mut wanted.is_approved, true);
        if was_approved || !approved.has_new_manifest() || wanted.spec.origin().withheld_images.is_empty() {
            return Ok(Some(approved));
        }
        let (mut informed, _) = self.session.until_fresh(|| self.look(wanted, Audience::Signer)).await?;
        let is_covered = approved.covers_but_for_records(&informed);
        (informed.plan.fees, informed.plan.risks) = (approved.plan.fees, approved.plan.risks);
        Ok(is_covered.then_some(informed))
    }

    /// Asks about a plan. `None` is approval; otherwise it is what is wanted instead.
    pub(super) async fn approve(&self, wanted: &Wanted, outline: &Outline) -> Result<Option<Wanted>, Error> {
        let call = &self.session.call;
        match call.race(self.hooks.on_plan(&outline.plan)).await? {
            Verdict::Confirm => outline.plan.require_valid_manifest()?,
            Verdict::Cancel => return Err(Error::declined()),
            Verdict::Fund(fund) => return Ok(Some(Wanted { fund, ..wanted.clone() })),
            Verdict::EditEnv { service, env } => {
                return Ok(Some(wanted.edited(wanted.spec.with_env(service.as_deref(), &env)?)));
            }
            Verdict::ReplaceSpec(spec) => return Ok(Some(Wanted { pick: None, ..wanted.edited(*spec) })),
        }
        if !call.race(self.hooks.on_confirm(&outline.plan.prompt())).await? {
            return Err(Error::declined());
        }
        call.emit(Progress::UserConfirmed);
        call.check()?;
        call.emit(Progress::DeployAppBroadcast { lease_uuid: outline.plan.existing_lease });
        Ok(None)
    }
}
