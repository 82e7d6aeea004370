//! Replacing a lease's containers, and seeing them through their start.
//!
//! Containers are named after their launch, and those that exist are adopted, so a launch can be run again.

use std::{pin::pin, sync::Arc, time::Duration};

use bollard::models::NetworkCreateRequest;
use futures_util::future::try_join_all;
use jiff::Timestamp;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{
    Trouble,
    container::{Instance, port_key},
    duties::{Duty, Launched, Order},
    health,
    logs::remark,
    site::{GROUP, INSTANCE, LAUNCH, Labels, Listed, Site},
    tend::RESPITE,
};
use crate::{
    Fred, Sandbox, StartFailure,
    fred::{run::Container, start::Death, workload::Image},
};

/// How long a container without a health check must live.
const SURVIVAL: Duration = Duration::from_secs(5);
const LIMIT: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_secs(1);

pub(super) struct Launcher<'a> {
    pub(super) site: &'a Site,
    pub(super) sandbox: &'a Sandbox,
    pub(super) order: &'a Order,
    is_resting: &'a watch::Sender<bool>,
}

/// Why a launch stops short.
enum Halt {
    /// With a remark for one instance's log.
    Failed(StartFailure, Option<(String, String)>),
    Postponed(Trouble),
}

impl From<Trouble> for Halt {
    fn from(trouble: Trouble) -> Self {
        Self::Postponed(trouble)
    }
}

struct Started<'a> {
    instance: Instance<'a>,
    container: Container,
    since: Instant,
    /// Its age at `since`, if another process started it.
    head_start: Duration,
    has_passed: bool,
}

/// Carries out a lease's launches in a task, unless some process is doing so. The future ends once that task has
/// finished, or has nothing to do but wait.
pub(super) fn spawn(
    site: &Arc<Site>,
    sandbox: &Sandbox,
    duty: &Duty,
) -> Result<Option<impl Future<Output = ()> + use<>>, Trouble> {
    let Some(lock) = site.try_lock(&duty.groups.lease)? else { return Ok(None) };
    let (site, sandbox, lease) = (site.clone(), sandbox.clone(), duty.lease.clone());
    let (is_resting, mut resting) = watch::channel(false);
    tokio::spawn(async move {
        let (_lock, mut is_recorded) = (lock, true);
        while let Ok(Some(order)) = sandbox.with(|world| world.launch_order(&site, &lease)) {
            let launcher = Launcher { site: &site, sandbox: &sandbox, order: &order, is_resting: &is_resting };
            let outcome = Box::pin(launcher.carry_out()).await;
            is_recorded = matches!(outcome, Ok(true));
            if let Err(trouble) = outcome {
                site.engine.say(format!("the containers could not be started, for now: {trouble}"));
                launcher.rest();
                sleep(RESPITE).await;
            }
        }
        if !is_recorded {
            // Whoever ended the lease has missed what was made since. If this fails, the next check tries again.
            _ = site.collect(&sandbox).await;
        }
    });
    Ok(Some(async move { _ = resting.wait_for(|is_resting| *is_resting).await }))
}

impl Launcher<'_> {
    /// Lets requests go on while this launch waits.
    pub(super) fn rest(&self) {
        self.is_resting.send_replace(true);
    }

    pub(super) fn labels(&self, instance: &str) -> Labels {
        let mut labels = self.site.labels(&self.order.groups.lease);
        labels.extend([(LAUNCH.to_owned(), self.order.number.to_string()), (INSTANCE.to_owned(), instance.to_owned())]);
        labels
    }

    /// Says whether its outcome was recorded, which it is not if the launch was called off.
    async fn carry_out(&self) -> Result<bool, Trouble> {
        let (mut launch, begun) = (pin!(self.launch()), Instant::now());
        let outcome = loop {
            tokio::select! {
                outcome = &mut launch => break outcome,
                () = sleep(POLL) => {}
            }
            if !self.sandbox.with(|world| world.awaits(self.order)).unwrap_or(false) {
                // The lease has ended, or the sandbox was reset. A request that is dropped may still land, so whatever
                // is being made is finished first.
                tokio::select! {
                    _ = launch => {}
                    lock = self.site.lock_making() => drop(lock?),
                }
                return self.remove_containers(|_| true).await.map(|()| false);
            } else if begun.elapsed() > LIMIT {
                break Err(Halt::Failed(StartFailure::Timeout, None));
            }
        };
        let outcome = match outcome {
            Ok(launched) => Ok(launched),
            Err(Halt::Failed(cause, remark)) => Err(self.death(cause, remark).await?),
            Err(Halt::Postponed(trouble)) => return Err(trouble),
        };
        Ok(self.sandbox.with(|world| world.launched(self.order, outcome))?)
    }

    async fn death(&self, cause: StartFailure, last: Option<(String, String)>) -> Result<Death, Trouble> {
        let mut logs = match cause {
            StartFailure::Pull | StartFailure::Creation => Vec::new(),
            _ => self.site.last_words(&self.order.groups.lease).await?,
        };
        if let Some((key, words)) = last {
            if !logs.iter().any(|(name, _)| *name == key) {
                logs.push((key.clone(), String::new()));
            }
            logs.iter_mut().filter(|(name, _)| *name == key).for_each(|(_, log)| remark(log, &words));
        }
        if self.order.replaces_running && self.order.fred == Fred::First && !logs.is_empty() {
            self.site.engine.say("the new containers failed; Fred v0.13 would not show you these last lines of theirs");
            for (name, log) in &logs {
                let lines = log.lines().skip(log.lines().count().saturating_sub(5));
                lines.for_each(|line| self.site.engine.say(format!("{name} | {}", self.without_env(line))));
            }
            if let Some(hint) =
                logs.iter().find_map(|(name, log)| (self.site.engine.remedy)(name, &self.without_env(log)))
            {
                self.site.engine.say(format!("hint: {hint}"));
            }
        }
        Ok(Death { cause, logs })
    }

    /// Any value may be a secret, unless it is too short to be one.
    fn without_env(&self, text: &str) -> String {
        let values = self.order.units.iter().flat_map(|unit| unit.service.env.values());
        let mut values: Vec<_> = values.flat_map(|value| value.lines()).filter(|value| value.len() >= 4).collect();
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        values.iter().fold(text.to_owned(), |text, value| text.replace(value, purser_protocol::text::REDACTED))
    }

    async fn launch(&self) -> Result<Launched, Halt> {
        let units = &self.order.units;
        let (mut images, mut setups) = (Vec::new(), Vec::new());
        for unit in units {
            images.push(self.fetch(&unit.service).await.map_err(|trouble| halt(trouble, StartFailure::Pull, None))?);
        }
        let refused = |key: String| move |trouble| halt(trouble, StartFailure::Creation, Some(key));
        let first_of = |name: &str| format!("{name}/0");
        for (unit, image) in units.iter().zip(images) {
            setups.push(self.set_up(&unit.service, image).await.map_err(refused(first_of(&unit.service.name)))?);
        }
        self.make_room()
            .await
            .map_err(refused(units.first().map_or_else(String::new, |unit| first_of(&unit.service.name))))?;

        let replicas = units.iter().zip(&setups);
        let mut waiting: Vec<_> = replicas
            .flat_map(|(unit, setup)| unit.replicas.iter().map(move |&index| Instance { unit, setup, index }))
            .collect();
        let mut started = Vec::new();
        loop {
            while let Some(next) = waiting.iter().position(|instance| may_start(instance, &waiting, &started)) {
                let instance = waiting.remove(next);
                started.push(self.start(instance).await.map_err(refused(instance.key()))?);
            }
            for one in &mut started {
                self.examine(one).await?;
            }
            if waiting.is_empty() && started.iter().all(|one| one.has_passed) {
                let mut containers: Vec<_> = started.into_iter().map(|one| one.container).collect();
                containers.sort_by(|a, b| (&a.service, a.index).cmp(&(&b.service, b.index)));
                let images = units.iter().zip(&setups).map(|(unit, setup)| {
                    (unit.service.name.clone(), Image { id: setup.id.clone(), volumes: setup.volumes.clone() })
                });
                return Ok(Launched { containers, images: images.collect() });
            } else if !waiting.iter().any(|instance| may_start(instance, &waiting, &started)) {
                self.rest();
                sleep(POLL).await;
            }
        }
    }

    /// Removes what earlier launches made, except data, and sees to the lease's network.
    async fn make_room(&self) -> Result<(), Trouble> {
        let (site, groups, number) = (self.site, &self.order.groups, self.order.number.to_string());
        self.remove_containers(|container| container.label(LAUNCH) != number || container.label(INSTANCE).is_empty())
            .await?;
        for (name, labels) in site.volumes().await? {
            if site.group_of(&labels) == Some(&groups.lease) && labels.get(LAUNCH) != Some(&number) {
                site.remove_volume(&name).await?;
            }
        }
        let _lock = site.lock_making().await?;
        if !site.networks().await?.iter().any(|(name, _)| *name == groups.network) {
            let (name, labels) = (groups.network.clone(), Some(site.labels(&groups.network)));
            site.engine.docker.create_network(NetworkCreateRequest { name, labels, ..Default::default() }).await?;
        }
        Ok(())
    }

    async fn remove_containers(&self, is_meant: impl Fn(&Listed) -> bool) -> Result<(), Trouble> {
        let mut containers = self.site.containers().await?;
        containers.retain(|container| container.label(GROUP) == self.order.groups.lease && is_meant(container));
        try_join_all(containers.iter().map(|container| self.site.retire(container, None))).await.map(drop)
    }

    async fn start<'i>(&self, instance: Instance<'i>) -> Result<Started<'i>, Trouble> {
        let (docker, name) = (&self.site.engine.docker, self.container_name(instance));
        let service = &instance.unit.service;
        let existing = self.site.inspect(&name).await?;
        let state = existing.as_ref().and_then(|container| container.state.as_ref());
        let has_run = state.and_then(|state| state.status).is_some_and(|status| status.as_ref() != "created");
        let born = state.filter(|_| has_run).and_then(|state| state.started_at.as_ref()?.parse::<Timestamp>().ok());
        if !has_run {
            let attempt = async |previous| {
                self.create(instance, previous).await?;
                Ok::<_, Trouble>(docker.start_container(&name, None).await?)
            };
            if existing.is_some() {
                self.site.remove(&name).await?;
            }
            let mut previous = self.order.previous.iter();
            let previous = previous.find(|old| (&old.service, old.index) == (&service.name, instance.index));
            match attempt(previous).await {
                // Something else may have taken a host port, or a killed process's request may have just landed.
                Err(Trouble::Refused(_)) => {
                    self.site.remove(&name).await?;
                    attempt(None).await?;
                }
                outcome => outcome?,
            }
        }
        let inspected = self.site.inspect(&name).await?.unwrap_or_default();
        let published = inspected.network_settings.and_then(|settings| settings.ports).unwrap_or_default();
        let host_port = |key: &str| published.get(key)?.as_ref()?.first()?.host_port.as_ref()?.parse().ok();
        let keys = service.ingress_port().into_iter().chain(&service.ports).map(port_key);
        let mut ports: Vec<(String, u16)> = Vec::new();
        for key in keys {
            let number = host_port(&key).filter(|_| ports.iter().all(|(known, _)| *known != key));
            ports.extend(number.map(|number| (key, number)));
        }
        let id = inspected.id.unwrap_or(name);
        Ok(Started {
            instance,
            container: Container { service: service.name.clone(), index: instance.index, id, ports },
            since: Instant::now(),
            head_start: born.and_then(|born| Timestamp::now().duration_since(born).try_into().ok()).unwrap_or_default(),
            has_passed: false,
        })
    }

    async fn examine(&self, one: &mut Started<'_>) -> Result<(), Halt> {
        let (id, age) = (&one.container.id, one.head_start + one.since.elapsed());
        let state = self.site.inspect(id).await?.and_then(|container| container.state);
        if state.is_none_or(|state| state.running != Some(true)) {
            return Err(Halt::Failed(StartFailure::Exit, None));
        }
        let check = one.instance.unit.service.health_check.as_ref().filter(|check| check.is_active());
        one.has_passed = match check {
            _ if one.has_passed => true,
            None => age >= SURVIVAL,
            Some(check) => match self.site.engine.complaint(id, check).await? {
                Some(complaint) if age >= health::deadline(check) => {
                    let remark = format!("the health check {}", complaint.trim_end_matches([':', ' ']));
                    return Err(Halt::Failed(StartFailure::Unhealthy, Some((one.instance.key(), remark))));
                }
                complaint => complaint.is_none(),
            },
        };
        Ok(())
    }
}

/// Whether every replica of every service that it depends on has got far enough.
fn may_start(instance: &Instance<'_>, waiting: &[Instance<'_>], started: &[Started<'_>]) -> bool {
    instance.unit.service.depends_on.iter().all(|(name, condition)| {
        let mut replicas = started.iter().filter(|one| one.container.service == *name);
        waiting.iter().all(|other| other.unit.service.name != *name)
            && (condition != "service_healthy" || replicas.all(|one| one.has_passed))
    })
}

/// The engine's refusal fails the launch, with its words in the log of the instance `key`. Its silence does not.
fn halt(trouble: Trouble, cause: StartFailure, key: Option<String>) -> Halt {
    match trouble {
        Trouble::Absent(why) | Trouble::Refused(why) => Halt::Failed(cause, key.map(|key| (key, why))),
        trouble @ Trouble::Unreachable(_) => Halt::Postponed(trouble),
    }
}
