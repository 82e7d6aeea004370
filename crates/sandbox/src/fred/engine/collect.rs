//! Removing what is ours and no longer wanted.

use std::{collections::HashSet, fs, path::Path, sync::atomic::Ordering};

use bollard::query_parameters::{ListNetworksOptions, ListVolumesOptions, RemoveVolumeOptions};
use futures_util::future::try_join_all;

use super::{
    Engine, Trouble,
    duties::Duty,
    found,
    site::{GROUP, Labels, PROVIDER_GRACE_SECONDS, Site},
};
use crate::{Sandbox, SandboxError, fred::run::Holding};

/// Volumes or networks, by name.
type Things = Vec<(String, Labels)>;

impl Engine {
    /// Removes every container, volume and network that the sandbox in `dir` made here, and counts them.
    /// Images stay. This goes with [`Sandbox::reset`], and needs nothing from the sandbox's store.
    pub async fn clear(&self, dir: impl AsRef<Path>) -> Result<usize, SandboxError> {
        let site = Site::open(dir.as_ref(), self.clone())?;
        let cleared = site.remove_all_but(|| Ok(Default::default())).await;
        let failed = |cause| SandboxError::Engine { socket: self.socket().to_owned(), cause };
        cleared.map(|(_, count)| count).map_err(|trouble| failed(trouble.to_string()))
    }
}

impl Site {
    pub(super) async fn collect(&self, sandbox: &Sandbox) -> Result<(), Trouble> {
        self.has_collected.store(false, Ordering::Relaxed);
        let wanted = || Ok(sandbox.with(|world| (world.duties(self), world.groups_out_of_reach(self)))?);
        let (duties, _) = self.remove_all_but(wanted).await?;
        for duty in duties.iter().filter(|duty| duty.has_surplus) {
            sandbox.with(|world| world.collected(duty))?;
            if duty.wanted == Holding::Nothing {
                _ = fs::remove_file(self.lock_path(&duty.groups.lease));
            }
        }
        self.has_collected.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// A thing is recorded before it is made. So the engine is listed first: what a later state does not want is
    /// surplus, whatever other processes are doing.
    async fn remove_all_but(
        &self,
        wanted: impl Fn() -> Result<(Vec<Duty>, Vec<String>), Trouble>,
    ) -> Result<(Vec<Duty>, usize), Trouble> {
        let (containers, volumes, networks) = tokio::try_join!(self.containers(), self.volumes(), self.networks())?;
        let (known, spared) = wanted()?;
        let kept = wanted_groups(&known, &spared);
        let surplus: Vec<_> = containers.iter().filter(|container| !kept.contains(container.label(GROUP))).collect();
        let mut count = surplus.len();
        try_join_all(surplus.into_iter().map(async |container| {
            let duty = known.iter().find(|duty| duty.groups.lease == container.label(GROUP));
            match duty.filter(|duty| duty.wanted == Holding::Volumes) {
                Some(duty) => self.retire(container, duty.has_ended.then_some(PROVIDER_GRACE_SECONDS.into())).await,
                None => self.remove(&container.id).await,
            }
        }))
        .await?;
        for name in self.outside(&volumes, &kept) {
            let _lock = self.lock_making().await?;
            self.remove_volume(name).await?;
            count += 1;
        }
        // Unlike the others, a network can come to be wanted again.
        if !self.outside(&networks, &kept).is_empty() {
            let _lock = self.lock_making().await?;
            let (known, spared) = wanted()?;
            for name in self.outside(&networks, &wanted_groups(&known, &spared)) {
                found(self.engine.docker.remove_network(name).await)?;
                count += 1;
            }
        }
        Ok((known, count))
    }

    fn outside<'t>(&self, things: &'t Things, kept: &HashSet<&str>) -> Vec<&'t str> {
        let is_surplus = |labels| self.group_of(labels).is_some_and(|group| !kept.contains(group.as_str()));
        things.iter().filter(|(_, labels)| is_surplus(labels)).map(|(name, _)| name.as_str()).collect()
    }

    pub(super) async fn volumes(&self) -> Result<Things, Trouble> {
        let listed = self.engine.docker.list_volumes(Some(ListVolumesOptions { filters: self.filter() })).await?;
        Ok(listed.volumes.into_iter().flatten().map(|volume| (volume.name, volume.labels)).collect())
    }

    pub(super) async fn remove_volume(&self, name: &str) -> Result<(), Trouble> {
        found(self.engine.docker.remove_volume(name, None::<RemoveVolumeOptions>).await).map(drop)
    }

    pub(super) async fn networks(&self) -> Result<Things, Trouble> {
        let listed = self.engine.docker.list_networks(Some(ListNetworksOptions { filters: self.filter() })).await?;
        Ok(listed.into_iter().filter_map(|network| network.name.zip(network.labels)).collect())
    }
}

fn wanted_groups<'g>(duties: &'g [Duty], spared: &'g [String]) -> HashSet<&'g str> {
    let groups = duties.iter().flat_map(|Duty { groups, wanted, .. }| match wanted {
        Holding::Containers => vec![&groups.lease, &groups.data, &groups.network],
        Holding::Volumes => vec![&groups.data],
        Holding::Nothing => Vec::new(),
    });
    groups.chain(spared).map(String::as_str).collect()
}
