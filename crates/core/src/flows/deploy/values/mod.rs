//! Finding the secrets and the address that a spec awaits.
//!
//! This runs at every look, the last one before signing included. So when two machines deploy a new app at once, the
//! slower one drops the values that it made and takes those of the lease that exists.

mod address;
mod adoption;
mod backup;
mod sources;

use purser_protocol::text::clean;

pub(super) use self::backup::{create_repository, look_at_repository_of_spec};
use self::sources::{SecretSources, read_secret_sources};
use super::{DeployContext, moving::snapshots_for_spec, planning::PlanAudience};
use crate::{
    journal::read_records,
    model::{
        Advice, AppValues, Error, Plan, Remark, RemarkKind, Risk, SecretName, SecretSource, SecretValue, Selection,
        spec::{MarkedText, is_address_variable},
    },
    plan::{AppLeases, Snapshot, WantedApp},
};

/// What a plan has to say of where its values came from.
#[derive(Default)]
pub(crate) struct ValuesReview {
    remarks: Vec<Remark>,
    risks: Vec<Risk>,
}

impl ValuesReview {
    pub(super) fn apply_to(self, plan: &mut Plan) {
        plan.remarks.extend(self.remarks);
        for risk in self.risks {
            if !plan.risks.contains(&risk) {
                plan.risks.push(risk);
            }
        }
    }

    fn say_of(&mut self, kind: RemarkKind, names: &[&SecretName], sentence: impl FnOnce(String) -> String) {
        if !names.is_empty() {
            self.remarks.push(kind.saying(sentence(listed(names))));
        }
    }
}

/// Takes the values of an interrupted deploy, so that the lease which it paid for is recognised by its hash.
pub(super) async fn recall_paid_values(deploy: &DeployContext<'_>, wanted: &mut WantedApp) -> Result<(), Error> {
    if wanted.values.is_some()
        || wanted.name.is_none()
        || (wanted.spec.marked_texts().is_empty() && !wanted.spec.has_backups())
    {
        return Ok(());
    }
    let open = read_records(&deploy.session, Selection::Open).await?.operations;
    let mut deployments = open.iter().filter_map(|operation| operation.deployment());
    if let Some(paid) = deployments.rfind(|found| found.name == wanted.name && !found.manifest.is_empty()) {
        *wanted = wanted.with_values_of(&paid.manifest);
        wanted.paid_values = AppValues::of(paid.manifest.as_bytes()).ok();
    }
    Ok(())
}

/// Gives `wanted` its values: those that the app has, and new ones only for secrets that it has never had.
pub(super) async fn settle_values(
    deploy: &DeployContext<'_>,
    wanted: &mut WantedApp,
    app_leases: &AppLeases,
    seen: &Snapshot,
    audience: PlanAudience,
) -> Result<ValuesReview, Error> {
    let mut values = AppValues::default();
    values.texts = wanted.spec.marked_texts();
    require_declared(wanted, &values.texts)?;
    let mut review = ValuesReview::default();
    let mut sources = read_secret_sources(&deploy.session, wanted, app_leases, &values, &mut review).await?;
    Box::pin(backup::settle_backup(deploy, wanted, app_leases, &sources, audience, &mut values)).await?;
    wanted.chosen_snapshots = snapshots_for_spec(&deploy.session, wanted, &values).await?;
    wanted.chosen_snapshots.iter().for_each(|chosen| sources.add_snapshots(&chosen.secrets));
    let missing = take_known_secrets(wanted, app_leases, &sources, &mut values, &mut review)?;
    if !missing.is_empty() {
        sources.require_complete(&missing, &mut review)?;
        let made = make_new_secrets(deploy, wanted, &missing, audience, &mut values, &mut review).await;
        made.map_err(|error| offer_snapshots(error, wanted, app_leases))?;
    }
    review.remarks.extend(wanted.chosen_snapshots.as_ref().and_then(|chosen| chosen.give_secrets_to(&mut values)));
    if values.texts.iter().any(MarkedText::uses_address) {
        address::settle_address(&deploy.session, wanted, app_leases, seen, &mut values, &mut review).await?;
    }
    review.risks.extend(Box::pin(backup::risk_of_new_repository(&deploy.session, wanted, app_leases)).await);
    wanted.values = Some(values);
    Ok(review)
}

fn offer_snapshots(error: Error, wanted: &WantedApp, app_leases: &AppLeases) -> Error {
    let has_snapshots = wanted.repository_look.as_ref().is_some_and(|look| !look.snapshots.is_empty());
    match has_snapshots && wanted.start_from.is_none() && app_leases.running_manifests().is_empty() {
        true => error.note("The app has snapshots, which hold its data and its secrets.").advise(Advice::RestoreBackup),
        false => error,
    }
}

/// The declarations are no part of a spec's JSON form, so a copy of that form has marks that nothing explains.
fn require_declared(wanted: &WantedApp, texts: &[MarkedText]) -> Result<(), Error> {
    let provenance = &wanted.spec.origin().provenance;
    let is_declared = |name: &str| match is_address_variable(name) {
        true => provenance.address_service.is_some(),
        false => provenance.secrets.contains_key(name),
    };
    match texts.iter().find(|text| !text.names().all(is_declared)) {
        Some(text) => {
            let message =
                format!("`{}` awaits a secret or an address that this spec does not declare", clean(&text.service));
            Err(Error::invalid(message).hint("deploy the Compose file that it was copied from"))
        }
        None => Ok(()),
    }
}

/// Gives the secrets that are used and that no source has.
fn take_known_secrets(
    wanted: &WantedApp,
    app_leases: &AppLeases,
    sources: &SecretSources,
    values: &mut AppValues,
    review: &mut ValuesReview,
) -> Result<Vec<SecretName>, Error> {
    let declared = &wanted.spec.origin().provenance.secrets;
    let present = sources.present_values();
    let mut abandoned = Vec::new();
    for name in present.secret_names().filter(|name| !values.is_used(name.as_str())).collect::<Vec<_>>() {
        let is_set_in_advance = present.set_in_advance.contains(name);
        // A lease's provider has seen all of its secrets already. A new lease gets only those that are still wanted.
        if app_leases.kept.is_some() || is_set_in_advance || declared.contains_key(name) {
            present.secret(name.as_str()).into_iter().for_each(|value| values.insert_secret(name.clone(), value));
            values.set_in_advance.extend(is_set_in_advance.then(|| name.clone()));
        }
        if !present.services_using(name.as_str()).is_empty() && !declared.contains_key(name) {
            abandoned.push(name);
        }
    }

    let mut missing = Vec::new();
    let mut adopted = Vec::new();
    for name in declared.keys().filter(|name| values.is_used(name.as_str())).collect::<Vec<_>>() {
        match sources.find(name, &wanted.spec, &values.texts)? {
            Some(value) => {
                adopted.extend(present.secret(name.as_str()).is_none().then_some(name));
                values.insert_secret(name.clone(), value);
            }
            None => missing.push(name.clone()),
        }
    }
    // A secret that only has a new name is still in use.
    abandoned.retain(|old| !adopted.iter().any(|new| values.secret(new.as_str()) == present.secret(old.as_str())));
    review.say_of(RemarkKind::SecretNotDeclared, &abandoned, |names| {
        format!(
            "The app stops using its own value of {names}, which these files do not list under `x-purser.secrets`. \
             A database keeps its old password, so list that again if the app needs it."
        )
    });
    review.say_of(RemarkKind::SecretKept, &adopted, |names| {
        format!("Kept as the app has it, and now a secret: {names}.")
    });
    Ok(missing)
}

async fn make_new_secrets(
    deploy: &DeployContext<'_>,
    wanted: &WantedApp,
    missing: &[SecretName],
    audience: PlanAudience,
    values: &mut AppValues,
    review: &mut ValuesReview,
) -> Result<(), Error> {
    let declared = &wanted.spec.origin().provenance.secrets;
    let (generated, asked): (Vec<_>, Vec<_>) =
        missing.iter().partition(|name| declared.get(*name) == Some(&SecretSource::Generate));
    let mut unanswered = Vec::new();
    for name in missing {
        let value = match wanted.new_secrets.get(name) {
            Some(value) => Some(value),
            None if generated.contains(&name) => Some(SecretValue::generate()?),
            None if audience == PlanAudience::Reader => None,
            None => deploy.session.call.race(deploy.hooks.ask_for_secret(name)).await?,
        };
        match value {
            Some(value) => {
                wanted.new_secrets.insert(name.clone(), value.clone());
                values.insert_secret(name.clone(), value);
            }
            None => unanswered.push(name),
        }
    }
    if audience != PlanAudience::Reader && !unanswered.is_empty() {
        return Err(Error::invalid(format!("the app has no value yet for {}", listed(&unanswered)))
            .having_sent_nothing()
            .detail("missing_secrets", &unanswered)
            .hint(
                "have a person run `purser up` once: it asks on a terminal, and otherwise reads the variable of that \
                 name. Later deploys need not know it",
            ));
    }
    // Such a plan is only shown, and is never carried out.
    unanswered.iter().for_each(|&name| values.insert_secret(name.clone(), SecretValue(format!("${{{name}}}"))));
    review.say_of(RemarkKind::SecretCreated, &generated, |names| format!("Generated, and kept with the app: {names}."));
    review.say_of(RemarkKind::SecretCreated, &asked, |names| match audience {
        PlanAudience::Reader => format!("To be asked for once, and kept with the app: {names}."),
        _ => format!("Kept with the app as given: {names}."),
    });
    Ok(())
}

fn listed(names: &[impl std::borrow::Borrow<SecretName>]) -> String {
    names.iter().map(|name| name.borrow().as_str()).collect::<Vec<_>>().join(", ")
}
