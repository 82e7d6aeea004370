//! Reading and changing the secrets of a running app. Neither needs the app's files.

use purser_protocol::{
    LeaseUuid,
    chain::{Lease, LeaseState},
    text::clean,
};
use serde::Serialize;

use super::maintenance::LockedLease;
use crate::{
    journal::{ReleaseCommand, Rollout, RolloutKind},
    model::{
        Advice, AppValues, Error, ErrorKind, FlowHooks, Options, PASSWORD_VARIABLE, Prompt, SecretName, SecretValue,
        Session, describe_differences, problems_of_manifest,
    },
    money::{Answer, Approved, CarriedOut, Proposed, WorkToApprove, ask_and_carry_out, ask_for_approval},
    plan::{
        ProviderReleases, journal_warning, manifest_differences, name_in_releases, no_release_error, read_holdings,
        read_provider_releases,
    },
};

const OLD_PASSWORD: &str = "warning: A database keeps the password that it was first started with. If this is one, \
    change it inside the database first, or the app will be locked out. Data that was encrypted with the old value \
    needs that value too.";

/// One of an app's secrets, without its value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AppSecret {
    /// Its name.
    pub name: SecretName,
    /// The services that are given it, and `the backups` if it is one of their credentials.
    pub services: Vec<String>,
}

/// A secret that has the value that was asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SecretResult {
    /// The app's lease.
    pub lease_uuid: LeaseUuid,
    /// The secret.
    #[serde(flatten)]
    pub secret: AppSecret,
    /// False if it had that value already, so that nothing restarted.
    pub is_changed: bool,
}

pub(crate) async fn list_secrets(session: &Session<'_>, lease: LeaseUuid) -> Result<Vec<AppSecret>, Error> {
    let values = read_values(session, lease).await?;
    Ok(values.secret_names().map(|name| describe(name, &values)).collect())
}

pub(crate) async fn read_secret(
    session: &Session<'_>,
    lease: LeaseUuid,
    name: &SecretName,
) -> Result<SecretValue, Error> {
    let values = read_values(session, lease).await?;
    values.secret(name.as_str()).ok_or_else(|| {
        let names: Vec<_> = values.secret_names().map(SecretName::as_str).collect();
        let hint = match &names[..] {
            [] => "list it under `x-purser.secrets`, and deploy the app".to_owned(),
            names => format!("name one of {}", names.join(", ")),
        };
        Error::new(ErrorKind::Missing, format!("the app has no secret {name}")).hint(hint)
    })
}

pub(crate) async fn set_secret(
    session: &Session<'_>,
    lease: LeaseUuid,
    name: SecretName,
    value: SecretValue,
    hooks: &dyn FlowHooks<SecretResult>,
    options: &Options,
) -> Result<SecretResult, Error> {
    let target = lock_running_app(session, lease, options).await?;
    ask_and_carry_out(session, &mut NewValue { target, hooks, name, value }).await
}

/// Takes the lock of an active lease, and finishes its interrupted updates.
pub(super) async fn lock_running_app<'a>(
    session: &'a Session<'a>,
    lease: LeaseUuid,
    options: &Options,
) -> Result<LockedLease<'a>, Error> {
    let (lease, provider_url, now) = session.call.race(Box::pin(read_running_app(session, lease))).await?;
    let target = LockedLease::take(session, lease, provider_url, &now, options.ready_timeout).await?;
    target.finish_earlier_rollouts(None).await?;
    Ok(target)
}

async fn read_running_app(session: &Session<'_>, uuid: LeaseUuid) -> Result<(Lease, String, ProviderReleases), Error> {
    session.node_status().await?;
    let lease = session.own_lease(uuid).await?;
    if lease.state != LeaseState::Active {
        let message = format!("lease {uuid} is {}, and a provider shows only a running app's secrets", lease.state);
        let error = Error::invalid(message).with_lease(uuid).hint("deploy the app, or restore it");
        return Err(error.advise(Advice::Deploy).advise(Advice::restore(uuid)));
    }
    let provider_url = session.provider_url(&lease).await?;
    let now = read_provider_releases(session, &provider_url, uuid).await?;
    Ok((lease, provider_url, now))
}

pub(crate) async fn read_values(session: &Session<'_>, lease: LeaseUuid) -> Result<AppValues, Error> {
    let (.., now) = Box::pin(read_running_app(session, lease)).await?;
    AppValues::of(&running_manifest(&now, lease)?)
}

pub(super) fn running_manifest(now: &ProviderReleases, lease: LeaseUuid) -> Result<Vec<u8>, Error> {
    now.good().map(|(_, manifest)| manifest).ok_or_else(|| no_release_error(lease, ErrorKind::QueryFailed))
}

fn describe(name: &SecretName, values: &AppValues) -> AppSecret {
    let services = values.services_using(name.as_str()).into_iter().map(clean);
    let backups = values.is_credential(name.as_str()).then(|| "the backups".to_owned());
    AppSecret { name: name.clone(), services: services.chain(backups).collect() }
}

/// A change of one secret of an active lease.
struct NewValue<'a> {
    target: LockedLease<'a>,
    hooks: &'a dyn FlowHooks<SecretResult>,
    name: SecretName,
    value: SecretValue,
}

struct ProposedValue {
    rollout: Rollout,
    prompt: Prompt,
    secret: AppSecret,
}

impl WorkToApprove for NewValue<'_> {
    type Proposal = ProposedValue;
    type Output = SecretResult;

    async fn propose(&mut self) -> Result<Proposed<ProposedValue, SecretResult>, Error> {
        let LockedLease { session, lease, provider_url, .. } = &self.target;
        let name = &self.name;
        let now = self.target.settled_releases().await?;
        now.require_no_move(lease.uuid)?;
        let running = running_manifest(&now, lease.uuid)?;
        let mut values = AppValues::of(&running)?;
        let secret = describe(name, &values);
        if values.secret(name.as_str()).as_ref() == Some(&self.value) {
            return Ok(Proposed::AlreadySo(SecretResult { lease_uuid: lease.uuid, secret, is_changed: false }));
        }
        values.insert_secret(name.clone(), self.value.clone());
        values.set_in_advance.extend(secret.services.is_empty().then(|| name.clone()));
        let manifest = values.refill(&running)?;
        if let Some(problem) = problems_of_manifest(&manifest).first() {
            return Err(Error::invalid(format!("the app cannot start with that value: {problem}")));
        }

        let may_hold_data = now.is_on_last_chance() && Box::pin(read_holdings(session, lease)).await.may_hold_data();
        let stakes = now.stakes_of_release(manifest.as_bytes(), true, may_hold_data)?;
        let app_name = name_in_releases(&now.releases).flatten();
        let app = app_name.as_ref().map_or_else(|| format!("lease {}", lease.uuid), ToString::to_string);
        let mut lines = vec![format!("Set the secret {name} of {app}, on {}.", session.network.describe())];
        lines.push(match &secret.services[..] {
            [] => "No service uses it until it is listed under `x-purser.secrets` and deployed.".to_owned(),
            services => format!("It is given to {}.", services.join(", ")),
        });
        lines.push("All services restart. The cost stays the same, and there is no fee.".to_owned());
        let is_only_a_login = values.services_using(name.as_str()).is_empty()
            && values.is_credential(name.as_str())
            && name.as_str() != PASSWORD_VARIABLE;
        lines.extend((!is_only_a_login).then(|| OLD_PASSWORD.to_owned()));
        lines.extend(stakes.warning.into_iter().chain(journal_warning(session)).map(|remark| remark.to_string()));
        let summary = lines.join("\n");
        lines.extend(stakes.risk.iter().map(ToString::to_string));
        let prompt = Prompt::free(lines.join("\n"), summary, Vec::from_iter(stakes.risk));

        let changes = describe_differences(&manifest_differences(&running, manifest.as_bytes()));
        let command = ReleaseCommand {
            needs_spare_failure: stakes.needs_spare_failure,
            ..ReleaseCommand::update(&*session.clock, now.latest())
        };
        let rollout =
            Rollout { changes, ..Rollout::new(RolloutKind::Update, app_name, provider_url, manifest, command) };
        Ok(Proposed::Ask(ProposedValue { rollout, prompt, secret }))
    }

    async fn ask(&mut self, proposal: ProposedValue) -> Result<Answer<ProposedValue>, Error> {
        let prompt = proposal.prompt.clone();
        ask_for_approval(self.target.session, self.hooks, proposal, prompt).await.map(Answer::Yes)
    }

    async fn carry_out(&mut self, approved: Approved<ProposedValue>) -> Result<CarriedOut<SecretResult>, Error> {
        let lease_uuid = self.target.lease.uuid;
        let released = self.target.roll_out(&approved, approved.rollout.clone()).await?;
        Ok(released.map(|_| SecretResult { lease_uuid, secret: approved.secret.clone(), is_changed: true }))
    }
}
