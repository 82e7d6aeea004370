//! What the stored state asks of the engine, and what the engine's answers do to it.

use purser_protocol::{manifest::Service, proto::billing::Lease};

use super::site::Site;
use crate::{
    Fred,
    fred::{
        containers::service_name,
        run::{Container, Holding, Run, runs},
        start::{Death, ImageSource},
        workload::{Images, Workload},
    },
    world::World,
};

/// A real lease in this handle's engine.
pub(super) struct Duty {
    pub(super) lease: String,
    pub(super) groups: Groups,
    pub(super) launches: u32,
    pub(super) is_launching: bool,
    /// The containers that should be running undisturbed.
    pub(super) steady: Vec<Container>,
    pub(super) wanted: Holding,
    pub(super) has_ended: bool,
    /// Whether the engine may hold more than is wanted, or the record has served its purpose.
    pub(super) has_surplus: bool,
}

pub(super) struct Groups {
    /// Of the containers, and the volumes that end with them.
    pub(super) lease: String,
    pub(super) data: String,
    pub(super) network: String,
}

/// All that is needed to carry out a launch.
pub(super) struct Order {
    pub(super) lease: String,
    pub(super) number: u32,
    pub(super) fred: Fred,
    pub(super) groups: Groups,
    pub(super) units: Vec<Unit>,
    pub(super) images: ImageSource,
    pub(super) previous: Vec<Container>,
    pub(super) replaces_running: bool,
}

/// A service, and what was leased for it.
pub(super) struct Unit {
    pub(super) service: Service,
    /// The indexes of its containers.
    pub(super) replicas: Vec<u64>,
    pub(super) has_disk: bool,
    pub(super) memory_mib: i64,
}

/// What a launch that worked has made.
pub(super) struct Launched {
    pub(super) containers: Vec<Container>,
    pub(super) images: Images,
}

impl World<'_> {
    pub(super) fn duties(&self, site: &Site) -> Vec<Duty> {
        let duty = |(uuid, run): (String, Run)| {
            let (lease, workload) = (self.state().lease(&uuid)?, self.workload(&uuid));
            let (wanted, is_launching) = (wanted(&run, &workload), is_launching(&run, &workload));
            Some(Duty {
                groups: self.groups(site, &lease, &run),
                lease: uuid,
                launches: run.launches,
                is_launching,
                wanted,
                has_ended: workload.is_torn_down(),
                has_surplus: wanted < run.held || wanted == Holding::Nothing,
                steady: if workload.is_ready() { run.containers } else { Vec::new() },
            })
        };
        runs(self.store).filter(|(_, run)| self.reaches(run)).filter_map(duty).collect()
    }

    /// What belongs to leases that were started through another socket, which may lead to this very engine.
    pub(super) fn groups_out_of_reach(&self, site: &Site) -> Vec<String> {
        let others = runs(self.store).filter(|(_, run)| !self.reaches(run));
        let groups = others.filter_map(|(uuid, run)| Some(self.groups(site, &self.state().lease(&uuid)?, &run)));
        groups.flat_map(|Groups { lease, data, network }| [lease, data, network]).collect()
    }

    fn groups(&self, site: &Site, lease: &Lease, run: &Run) -> Groups {
        let group = |identity: String| site.group(&format!("{}/{identity}", self.genesis.chain_id));
        let sharers = if run.has_own_network { &lease.uuid } else { &lease.tenant };
        Groups {
            lease: group(format!("lease/{}", lease.uuid)),
            data: group(format!("data/{}", run.data)),
            network: group(format!("network/{}/{sharers}", lease.provider_uuid)),
        }
    }

    pub(super) fn launch_order(&self, site: &Site, uuid: &str) -> Option<Order> {
        let (lease, run) = (self.state().lease(uuid)?, self.run(uuid)?);
        let workload = self.workload(uuid);
        let launch = run.launch.as_ref().filter(|_| is_launching(&run, &workload))?;
        let app = self.app(&lease, &launch.manifest);
        let units = app.services.iter().filter_map(|(service, count)| {
            let sku = &lease.items.iter().find(|item| service_name(item) == service.name)?.sku_uuid;
            let memory_mib = memory_mib(&self.state().sku(sku)?.name);
            let replicas = app.replicas(service, *count).collect();
            Some(Unit { service: service.clone(), replicas, has_disk: self.offer(sku).disk, memory_mib })
        });
        Some(Order {
            lease: uuid.to_owned(),
            number: run.launches,
            fred: self.fred_of(&lease),
            groups: self.groups(site, &lease, &run),
            units: units.collect(),
            images: self.image_source(&lease, &workload, launch),
            replaces_running: workload.running.is_some() && launch.undoes.is_none(),
            previous: run.containers,
        })
    }

    pub(super) fn awaits(&self, order: &Order) -> bool {
        let run = self.run(&order.lease).filter(|run| run.launches == order.number);
        run.is_some_and(|run| is_launching(&run, &self.workload(&order.lease)))
    }

    /// Says whether the launch was still awaited.
    pub(super) fn launched(&mut self, order: &Order, outcome: Result<Launched, Death>) -> bool {
        let Some((lease, mut run)) = self.state().lease(&order.lease).zip(self.run(&order.lease)) else { return false };
        let Some(launch) = run.launch.take().filter(|_| self.awaits(order)) else { return false };
        let mut workload = self.workload(&order.lease);
        let outcome = outcome.map(|Launched { containers, images }| {
            run.containers = containers;
            images
        });
        self.save_run(&order.lease, &run);
        self.finish_launch(&lease, &mut workload, launch, outcome);
        self.save_workload(&order.lease, &workload);
        true
    }

    /// One of the containers that were steady has stopped.
    pub(super) fn died(&mut self, duty: &Duty, logs: Vec<(String, String)>) {
        let mut workload = self.workload(&duty.lease);
        if workload.is_ready()
            && self.run(&duty.lease).is_some_and(|run| run.launches == duty.launches)
            && let Some(lease) = self.state().lease(&duty.lease)
        {
            self.notice_exit(&lease, &mut workload, logs);
            self.save_workload(&duty.lease, &workload);
        }
    }

    /// The engine holds no more than was wanted.
    pub(super) fn collected(&mut self, duty: &Duty) {
        let Some(mut run) = self.run(&duty.lease).filter(|run| run.launches == duty.launches) else { return };
        run.held = run.held.min(duty.wanted);
        match duty.wanted {
            Holding::Nothing => self.forget_run(&duty.lease),
            _ => self.save_run(&duty.lease, &run),
        }
    }
}

fn is_launching(run: &Run, workload: &Workload) -> bool {
    run.launch.is_some() && workload.starting().is_some()
}

fn wanted(run: &Run, workload: &Workload) -> Holding {
    if is_launching(run, workload) || workload.running.is_some() {
        Holding::Containers
    } else if !workload.is_torn_down() || workload.retained_until.is_some() {
        Holding::Volumes
    } else {
        Holding::Nothing
    }
}

/// The chain does not say what a size is worth, so the last word of its name does.
fn memory_mib(sku: &str) -> i64 {
    match sku.rsplit('-').next() {
        Some("pico") => 128,
        Some("nano") => 256,
        Some("medium") => 1024,
        Some("large") => 2048,
        _ => 512,
    }
}
