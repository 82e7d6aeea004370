//! Between approval and payment: the host pushes the app's builds, and each is then pulled as a provider would pull it.

use indexmap::IndexMap;
use purser_protocol::manifest::ImageRef;

use super::DeployContext;
use crate::{
    model::{
        Error, ErrorKind, PublicImage,
        spec::{BuildState, ImageFacts},
    },
    plan::WantedApp,
};

/// Answers whether anything was pushed. The manifest then has other digests, so the plan must be made again.
pub(super) async fn publish_builds(deploy: &DeployContext<'_>, wanted: &mut WantedApp) -> Result<bool, Error> {
    let mut published = IndexMap::new();
    for image in wanted.images() {
        let approved = match wanted.spec.build_state(&image.service) {
            Some(BuildState::Unpublished(approved)) => approved,
            Some(BuildState::Deferred { .. }) => return Err(Error::invalid("an image of this app has not been built")),
            _ => continue,
        };
        if !published.contains_key(&image.name) {
            let facts = deploy.session.call.race(publish(deploy, &image.name, approved)).await?;
            published.insert(image.name.clone(), facts);
        }
        let state = BuildState::Published(published[&image.name].clone());
        wanted.spec = wanted.spec.clone().with_built_image(&image.service, &image.name, state);
    }
    Ok(!published.is_empty())
}

async fn publish(deploy: &DeployContext<'_>, name: &str, approved: &ImageFacts) -> Result<ImageFacts, Error> {
    deploy.hooks.push_build(name).await?;
    pull_as_a_provider(deploy, name, Some(&approved.configuration_digest)).await
}

/// Reads an image that was just pushed, with no login. With a digest, it must be the image of that configuration.
pub(super) async fn pull_as_a_provider(
    deploy: &DeployContext<'_>,
    name: &str,
    configuration_digest: Option<&str>,
) -> Result<ImageFacts, Error> {
    let image: ImageRef = name.parse().map_err(|_| Error::invalid("a build has no valid name"))?;
    let failed = |message: String| Error::new(ErrorKind::BuildFailed, message).note("Nothing was paid.");
    match deploy.session.find_pushed_image(&image, configuration_digest).await {
        PublicImage::Found(facts) if configuration_digest.is_none_or(|digest| facts.configuration_digest == digest) => {
            Ok(*facts)
        }
        PublicImage::Found(_) => Err(failed(format!("{name} was pushed, but its registry serves another image there"))
            .hint("if another deploy of this project is pushing, let it finish; then deploy again")),
        PublicImage::Refused => {
            Err(failed(format!("{name} was pushed, but it is private, and providers pull without a login"))
                .hint(format!("{}; then deploy again", how_to_make_public(&image))))
        }
        PublicImage::Unknown(why) => {
            Err(failed(format!("{name} was pushed, but its registry did not show that anyone can pull it: {why}"))
                .hint("check that the repository is public, and deploy again"))
        }
    }
}

fn how_to_make_public(image: &ImageRef) -> String {
    match (image.registry(), image.path().split_once('/')) {
        ("ghcr.io", Some((owner, package))) => format!(
            "GitHub makes each new package private: open `{package}` at https://github.com/{owner}?tab=packages, and \
             under Package settings change its visibility to Public"
        ),
        ("docker.io", _) => {
            format!("make it public at https://hub.docker.com/repository/docker/{}/settings", image.path())
        }
        (registry, _) => format!("make the repository {} public in the settings of {registry}", image.path()),
    }
}
