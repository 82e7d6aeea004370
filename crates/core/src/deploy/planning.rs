//! Getting a plan, and an answer to it.

use futures_util::join;
use purser_protocol::{Coin, TransportFault, provider::ProviderError};

use super::Deploy;
use crate::{
    Block, Error, ErrorKind, Progress, SuggestedAction, Verdict,
    error::Circumstance,
    money::Quote,
    plan::{Outline, Wanted},
    snapshot::Snapshot,
};

/// A plan with its transaction, or the height at which the wallet's sequence was found in use.
pub(super) type Look = Result<(Outline, Option<Quote>), u64>;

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
        let (seen, mut outline) = Box::pin(self.survey(wanted, audience)).await?;
        let priced = self.price(&mut outline, &seen, audience).await;
        if audience != Audience::Signer && !matches!(priced, Ok(Err(_))) {
            session.call.emit(Progress::ReadinessEvaluated { readiness: outline.plan.readiness.clone() });
        }
        let quote = match priced? {
            Ok(quote) => quote,
            Err(height) => return Ok(Err(height)),
        };
        if !outline.changes_nothing() {
            outline.plan.warnings.extend(session.journal_warning());
        }
        if outline.plan.existing_lease.is_none() || outline.update.is_some() {
            let running = outline.update.as_ref().map_or(&[][..], |update| &update.running);
            Box::pin(session.review_images(&wanted.spec, running)).await.apply_to(&mut outline.plan)?;
        }
        outline.finish(&wanted.spec, quote.as_ref().map(|quote| &quote.draft.fee), session);
        Box::pin(session.check_plan_limits(&outline.plan, &seen)).await?;
        Ok(Ok((outline, quote)))
    }

    async fn price(
        &self,
        outline: &mut Outline,
        seen: &Snapshot,
        audience: Audience,
    ) -> Result<Result<Option<Quote>, u64>, Error> {
        let (session, wallet) = (&self.session, &seen.wallet);
        let readiness = &outline.plan.readiness;
        readiness.require().map_err(|error| {
            let error =
                error.note(format!("The app would cost {}.", outline.plan.cost.describe(&session.network.denoms)));
            match readiness.suggested_actions.contains(&SuggestedAction::TopupWallet) {
                true => error.hint(format!("send tokens to {}", session.tenant())),
                false => error.hint("choose another size"),
            }
        })?;
        if outline.plan.existing_lease.is_some() {
            return Ok(Ok(None));
        }
        let messages = outline.deployment.messages();
        let (quote, complaint) = join!(session.quote(wallet, &messages), self.probe(outline, audience));
        let (complaint, Some(quote)) = (complaint?, quote?) else { return Ok(Err(wallet.height)) };
        let plan = &mut outline.plan;
        plan.warnings.extend(complaint);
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
            plan.warnings.push("After this, the wallet may not have the fees for closing its leases.".to_owned());
        }
        Ok(Ok(Some(quote)))
    }

    /// A warning about the provider, or an error if it could never be reached.
    async fn probe(&self, outline: &Outline, audience: Audience) -> Result<Option<String>, Error> {
        if audience == Audience::Signer {
            return Ok(None);
        }
        let unusable = |fault: String| {
            let message = format!("provider {} cannot be used: {fault}", outline.deployment.provider_uuid);
            Error::invalid(message).hint("choose a size from another provider")
        };
        let provider = self.session.provider_at(&outline.deployment.provider_url);
        match provider.map_err(|error| unusable(error.to_string()))?.health().await {
            Ok(health) => Ok(health.complaint().map(|complaint| format!("The provider says that it is {complaint}."))),
            Err(ProviderError::Transport(error)) if error.fault == TransportFault::Blocked => {
                Err(unusable(error.message))
            }
            Err(error) if error.status() == Some(429) => Ok(None),
            Err(error) => Ok(Some(format!("The app may not start: {error}."))),
        }
    }

    /// Asks about a plan. `None` is approval; otherwise it is what is wanted instead.
    pub(super) async fn approve(&self, wanted: &Wanted, outline: &Outline) -> Result<Option<Wanted>, Error> {
        let call = &self.session.call;
        let edited = |spec| Wanted { spec, is_edited: true, known_twins: None, ..wanted.clone() };
        match call.race(self.hooks.on_plan(&outline.plan)).await? {
            Verdict::Confirm => outline.plan.require_valid_manifest()?,
            Verdict::Cancel => return Err(Error::declined()),
            Verdict::Fund(fund) => return Ok(Some(Wanted { fund, ..wanted.clone() })),
            Verdict::EditEnv { service, env } => {
                return Ok(Some(edited(wanted.spec.with_env(service.as_deref(), &env)?)));
            }
            Verdict::ReplaceSpec(spec) => return Ok(Some(Wanted { pick: None, ..edited(*spec) })),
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
