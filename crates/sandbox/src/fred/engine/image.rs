//! Finding a service's image, and how Fred would run it.

use std::io;

use bollard::models::{ContainerCreateBody, HostConfig, ImageInspect};
use futures_util::TryStreamExt;
use purser_protocol::manifest::{Service, clean_path};
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::{
    Trouble, found,
    launch::Launcher,
    layout::{Layout, Owner},
    local::pulled_key,
};
use crate::{
    Fred,
    fred::{admission, containers::image, start::ImageSource},
};

/// How a service's image is run.
pub(super) struct Setup {
    /// The name that the engine knows it by.
    pub(super) image: String,
    pub(super) id: String,
    pub(super) owner: Owner,
    pub(super) has_own_check: bool,
    pub(super) volumes: Vec<String>,
    /// Folders that start as the image has them at every launch.
    pub(super) writable: Vec<String>,
}

impl Launcher<'_> {
    /// The image's name in the engine, and what that says about it.
    pub(super) async fn fetch(&self, service: &Service) -> Result<(String, ImageInspect), Trouble> {
        let (name, inspected) = self.find_or_pull(service).await?;
        if self.order.fred == Fred::Second {
            let config = inspected.config.clone().unwrap_or_default();
            let labels = config.labels.into_iter().flatten().collect();
            if let Some(why) = admission::refusal(&config.volumes.unwrap_or_default(), &labels) {
                self.site.engine.say(format!("Fred v0.14 refuses the image of `{}`: {why}", service.name));
                return Err(Trouble::Refused(why));
            }
        }
        Ok((name, inspected))
    }

    /// An image that the user put in the engine may exist nowhere else, so only those that the sandbox pulled are
    /// pulled again.
    async fn find_or_pull(&self, service: &Service) -> Result<(String, ImageInspect), Trouble> {
        let engine = &self.site.engine;
        let image = image(service).ok_or_else(|| Trouble::Refused("the image's name is not valid".to_owned()))?;
        if let ImageSource::Pinned(images) = &self.order.images
            && let Some(pinned) = images.get(&service.name)
            && let Some(inspected) = found(engine.docker.inspect_image(&pinned.id).await)?
        {
            return Ok((pinned.id.clone(), inspected));
        }
        let present = engine.find_image(&image, &service.image).await?;
        if let Some((name, inspected)) = &present {
            let follows_tag = matches!(self.order.images, ImageSource::Registry) && image.digest().is_none();
            let pulled: Option<String> = self.sandbox.with(|world| world.store.load(&pulled_key(&image)))?;
            if !follows_tag || pulled != inspected.id {
                return Ok((name.clone(), inspected.clone()));
            }
        }
        self.rest();
        match (engine.pull(&image).await, present) {
            // The sandbox is also for working offline, so here it is kinder than Fred, which would fail.
            (Err(Trouble::Absent(_) | Trouble::Refused(_)), Some(present)) => {
                engine.say(format!("using the {image} that was pulled before"));
                return Ok(present);
            }
            (outcome, _) => outcome?,
        }
        let inspected = engine.docker.inspect_image(&image.to_string()).await?;
        self.sandbox
            .with(|world| world.store.save(&pulled_key(&image), &inspected.id.as_deref().unwrap_or_default()))?;
        Ok((image.to_string(), inspected))
    }

    pub(super) async fn set_up(
        &self,
        service: &Service,
        (image, inspected): (String, ImageInspect),
    ) -> Result<Setup, Trouble> {
        let config = inspected.config.unwrap_or_default();
        let mut volumes: Vec<_> = config.volumes.iter().flatten().map(|path| clean_path(path)).collect();
        volumes.sort();
        volumes.dedup();
        let id = inspected.id.unwrap_or_else(|| image.clone());
        let key = format!("layout/{id}");
        let layout = match self.sandbox.with(|world| world.store.load::<Layout>(&key))? {
            Some(layout) => layout,
            None => {
                let layout = self.read_layout(&image, volumes.clone()).await?;
                self.sandbox.with(|world| world.store.save(&key, &layout))?;
                layout
            }
        };
        let named = [&service.user, &config.user].into_iter().flatten().find(|user| !user.is_empty());
        let owner = layout.owner(named.map(String::as_str), &volumes).map_err(Trouble::Refused)?;
        let has_own_check = config.healthcheck.is_some_and(|check| check.test.is_some());
        Ok(Setup { image, id, owner, has_own_check, writable: layout.writable(owner, &volumes), volumes })
    }

    /// Reads the whole image once, since Podman hides owners in a copy of single folders.
    async fn read_layout(&self, image: &str, volumes: Vec<String>) -> Result<Layout, Trouble> {
        let lock = self.site.lock_making().await?;
        let id = self.create_idle(image, Vec::new()).await?;
        drop(lock);
        let chunks = self.site.engine.docker.export_container(&id).map_err(io::Error::other);
        let mut stream = StreamReader::new(Box::pin(chunks));
        // The reader blocks, so it gets the bytes through a pipe, which closes if this launch is called off.
        let (mut sending, receiving) = tokio::io::duplex(1 << 20);
        let receiving = SyncIoBridge::new(receiving);
        let reading = tokio::task::spawn_blocking(move || {
            let mut receiving = io::BufReader::with_capacity(1 << 20, receiving);
            let layout = Layout::read(&mut receiving, &volumes);
            io::copy(&mut receiving, &mut io::sink()).and(layout)
        });
        let sent = tokio::io::copy_buf(&mut stream, &mut sending).await;
        drop(sending);
        let layout = reading.await.map_err(io::Error::other)?;
        self.site.remove(&id).await?;
        sent.and(layout).map_err(|error| Trouble::Refused(format!("cannot read the image's files: {error}")))
    }

    /// A container that is never started, through which files are reached.
    pub(super) async fn create_idle(&self, image: &str, binds: Vec<String>) -> Result<String, Trouble> {
        let host = HostConfig { network_mode: Some("none".to_owned()), binds: Some(binds), ..Default::default() };
        let body = ContainerCreateBody {
            image: Some(image.to_owned()),
            entrypoint: Some(vec!["/never-run".to_owned()]),
            labels: Some(self.labels("")),
            host_config: Some(host),
            ..Default::default()
        };
        Ok(self.site.engine.docker.create_container(None, body).await?.id)
    }
}
