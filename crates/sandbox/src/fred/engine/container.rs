//! One container, under Fred's restrictions.

use std::{collections::HashMap, time::Duration};

use bollard::{
    models::{
        ContainerCreateBody, EndpointSettings, HealthConfig, HostConfig, NetworkingConfig, PortBinding,
        VolumeCreateRequest,
    },
    query_parameters::{CreateContainerOptions, UploadToContainerOptions},
};
use purser_protocol::manifest::{Port, clean_path};

use super::{
    Trouble,
    duties::{Order, Unit},
    image::Setup,
    launch::Launcher,
    layout::{ROOT, folders},
    site::{GRACE, Labels, PROVIDER_GRACE_SECONDS, short_hash},
};
use crate::{
    Fred,
    fred::run::{Container, LOOPBACK},
};

const TMPFS: &str = "rw,noexec,nosuid,nodev,size=64m";
const MAX_PROCESSES: i64 = 256;
const DEFAULT_GRACE: Duration = Duration::from_secs(10);

/// One replica of a service.
#[derive(Clone, Copy)]
pub(super) struct Instance<'a> {
    pub(super) unit: &'a Unit,
    pub(super) setup: &'a Setup,
    pub(super) index: u64,
}

impl Instance<'_> {
    /// Its name in a provider's logs.
    pub(super) fn key(&self) -> String {
        format!("{}/{}", self.unit.service.name, self.index)
    }

    fn name_in(&self, group: &str) -> String {
        format!("{group}-{}-{}", self.unit.service.name, self.index)
    }
}

impl Launcher<'_> {
    /// It starts as a provider's does, since a container can learn its own name.
    pub(super) fn container_name(&self, instance: Instance<'_>) -> String {
        let Order { lease, groups, number, .. } = self.order;
        format!("{}.{}.{number}", instance.name_in(&format!("fred-{lease}")), groups.lease)
    }

    /// With `previous`, it asks for the host ports that that one had.
    pub(super) async fn create(&self, instance: Instance<'_>, previous: Option<&Container>) -> Result<(), Trouble> {
        let Instance { unit: Unit { service, memory_mib, .. }, setup, .. } = instance;
        let network = &self.order.groups.network;
        let _lock = self.site.lock_making().await?;
        let (binds, tmpfs) = self.mounts(instance).await?;
        let host = HostConfig {
            readonly_rootfs: Some(true),
            cap_drop: Some(vec!["ALL".to_owned()]),
            security_opt: Some(vec!["no-new-privileges".to_owned()]),
            pids_limit: Some(MAX_PROCESSES),
            memory: Some(memory_mib << 20),
            memory_swap: Some(memory_mib << 20),
            // Docker lets any process bind port 80, and Podman must be told to.
            sysctls: Some([("net.ipv4.ip_unprivileged_port_start".to_owned(), "0".to_owned())].into()),
            init: Some(service.init),
            network_mode: Some(network.clone()),
            port_bindings: Some(service.ports.iter().map(|port| binding(port, previous)).collect()),
            binds: Some(binds),
            tmpfs: Some(tmpfs),
            ..Default::default()
        };
        let endpoint = EndpointSettings { aliases: Some(vec![service.name.clone()]), ..Default::default() };
        let unless_empty = |words: &Vec<String>| Some(words.clone()).filter(|words| !words.is_empty());
        let body = ContainerCreateBody {
            image: Some(setup.image.clone()),
            entrypoint: unless_empty(&service.command),
            cmd: unless_empty(&service.args),
            env: Some(service.env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            user: Some(format!("{}:{}", setup.owner.0, setup.owner.1)),
            labels: Some(self.container_labels(instance)),
            exposed_ports: Some(service.ports.iter().map(port_key).collect()),
            // The launch runs the manifest's check itself, since Podman would need systemd to.
            healthcheck: setup
                .has_own_check
                .then(|| HealthConfig { test: Some(vec!["NONE".to_owned()]), ..Default::default() }),
            host_config: Some(host),
            networking_config: Some(NetworkingConfig { endpoints_config: Some([(network.clone(), endpoint)].into()) }),
            ..Default::default()
        };
        let options = CreateContainerOptions { name: Some(self.container_name(instance)), ..Default::default() };
        self.site.engine.docker.create_container(Some(options), body).await?;
        Ok(())
    }

    /// Ours come last, so that a manifest cannot claim another owner.
    fn container_labels(&self, instance: Instance<'_>) -> Labels {
        let service = &instance.unit.service;
        let writes_to_volumes = instance.unit.has_disk && !instance.setup.volumes.is_empty();
        let grace = if self.order.fred == Fred::Second && writes_to_volumes {
            PROVIDER_GRACE_SECONDS.into()
        } else {
            service.stop_grace_period.unwrap_or(DEFAULT_GRACE).as_millis().div_ceil(1000)
        };
        let ours = self.labels(&instance.key()).into_iter().chain([(GRACE.to_owned(), grace.to_string())]);
        service.labels.clone().into_iter().chain(ours).collect()
    }

    /// Makes the instance's volumes, and gives their mounts and those of its tmpfs.
    async fn mounts(&self, instance: Instance<'_>) -> Result<(Vec<String>, HashMap<String, String>), Trouble> {
        let Instance { unit, setup, .. } = instance;
        let is_podman = self.site.is_podman().await?;
        let (kept, lost) = if unit.has_disk { (&*setup.volumes, &[][..]) } else { (&[][..], &*setup.volumes) };
        let in_memory = ["/tmp", "/run"].into_iter().chain(unit.service.tmpfs.iter().chain(lost).map(String::as_str));
        // Unlike Docker, Podman would fill a tmpfs from the image, and add one at /var/tmp.
        let options = if is_podman { format!("{TMPFS},notmpcopyup") } else { TMPFS.to_owned() };
        let mut tmpfs: HashMap<_, _> = in_memory.map(|path| (clean_path(path), options.clone())).collect();
        if is_podman {
            tmpfs.entry("/var/tmp".to_owned()).or_insert_with(|| "ro".to_owned());
        }
        tmpfs.retain(|path, _| !kept.contains(path));
        if let Some(path) = kept.iter().chain(&setup.writable).find(|path| path.contains(':')) {
            return Err(Trouble::Refused(format!("the sandbox cannot mount {path:?}, which has a colon")));
        }

        let mut binds = self.data_volumes(instance, kept, is_podman).await?;
        for path in setup.writable.iter().filter(|path| !tmpfs.contains_key(*path)) {
            let name = format!("{}-{}", self.container_name(instance), short_hash(path));
            self.create_volume(&name, self.labels(""), None).await?;
            binds.push(format!("{name}:{path}"));
        }
        Ok((binds, tmpfs))
    }

    /// Each starts empty, and belongs to the user who runs the container, with mode 700.
    async fn data_volumes(
        &self,
        instance: Instance<'_>,
        paths: &[String],
        is_podman: bool,
    ) -> Result<Vec<String>, Trouble> {
        let (group, setup) = (&self.order.groups.data, instance.setup);
        let names: Vec<_> =
            paths.iter().map(|path| format!("{}-{}", instance.name_in(group), short_hash(path))).collect();
        for name in &names {
            let owner = is_podman.then(|| format!("uid={},gid={}", setup.owner.0, setup.owner.1));
            self.create_volume(name, self.site.labels(group), owner).await?;
        }
        if setup.owner != ROOT && !names.is_empty() {
            // Neither engine has an option for a volume's mode, nor Docker for its owner. They take both from an archive.
            let binds = names.iter().map(|name| format!("{name}:/.purser/{name}:nocopy")).collect();
            let id = self.create_idle(&setup.image, binds).await?;
            for name in &names {
                // Podman sees the volume only from inside it, and Docker passes over an entry for the folder itself.
                let (path, entry) =
                    if is_podman { (format!("/.purser/{name}"), ".") } else { ("/.purser".to_owned(), name.as_str()) };
                let archive = bollard::body_full(folders([(entry, setup.owner)])?.into_inner()?.into());
                let options = UploadToContainerOptions { path, ..Default::default() };
                self.site.engine.docker.upload_to_container(&id, Some(options), archive).await?;
            }
            self.site.remove(&id).await?;
        }
        let options = if is_podman && setup.owner != ROOT { "nocopy,U" } else { "nocopy" };
        Ok(names.iter().zip(paths).map(|(name, path)| format!("{name}:{path}:{options}")).collect())
    }

    /// A volume that exists is left as it is.
    async fn create_volume(&self, name: &str, labels: Labels, options: Option<String>) -> Result<(), Trouble> {
        let request = VolumeCreateRequest {
            name: Some(name.to_owned()),
            labels: Some(labels),
            driver_opts: options.map(|options| [("o".to_owned(), options)].into()),
            ..Default::default()
        };
        self.site.engine.docker.create_volume(request).await?;
        Ok(())
    }
}

pub(super) fn port_key(port: &Port) -> String {
    format!("{}/{}", port.number, port.protocol.as_str())
}

fn binding(port: &Port, previous: Option<&Container>) -> (String, Option<Vec<PortBinding>>) {
    let key = port_key(port);
    let former = previous.iter().flat_map(|container| &container.ports).find(|(former, _)| *former == key);
    let host_port = Some(former.map(|(_, number)| number.to_string()).unwrap_or_default());
    (key, Some(vec![PortBinding { host_ip: Some(LOOPBACK.to_owned()), host_port }]))
}
