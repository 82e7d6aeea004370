//! `build`: what a host needs in order to build a service's image. Nothing is built here.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use purser_core::spec::{ServiceBuild, UNBUILT_IMAGE};
use purser_protocol::{manifest::ImageRef, text::clean};

use super::{Draft, service::Service, settings};
use crate::{
    disk::{self, ChosenBy, Entry},
    dockerfile,
    field::{Field, listed},
    value::Kind,
    variables::{self, WITHHELD},
};

const READ_KEYS: [&str; 4] = ["context", "dockerfile", "target", "args"];
/// The image runs the same without these.
const DROPPED_KEYS: &str = "cache_from cache_to no_cache no_cache_filter pull tags platforms labels provenance sbom \
    isolation shm_size ulimits network extra_hosts";
const UNSUPPORTED_KEYS: &str = "secrets ssh additional_contexts dockerfile_inline privileged entitlements";
const INSTEAD: &str = "build and push the image yourself, and name it as `image`";

pub(super) struct Build {
    pub(super) recipe: ServiceBuild,
    /// What the Dockerfile copies, as whole paths.
    pub(super) copied: Vec<PathBuf>,
}

/// Why a service cannot be built, and what to do.
struct Obstacle(String);

/// A service that also has an `image` can do without a build, so there an obstacle is only a warning.
pub(super) fn convert<'a>(root: &Field<'a>, service: &Field<'a>, draft: &mut Draft<'a>) -> Option<Build> {
    let field = service.get("build")?;
    let has_image = service.get("image").is_some();
    if !has_image {
        draft.document.insert("image".to_owned(), UNBUILT_IMAGE.into());
    }
    let is_build_demanded = registry_field(root).is_some()
        || service.get("pull_policy").is_some_and(|policy| policy.value.as_text() == Some("build"));
    let prefers_named_image = has_image && !is_build_demanded;
    match read(&field, prefers_named_image) {
        Ok(build) => {
            mention_dropped_keys(&field);
            if prefers_named_image {
                field.warn(
                    "`image` is deployed if a provider can pull it, and is built only otherwise; \
                     to deploy this folder's code, add `pull_policy: build`",
                );
            }
            return Some(build);
        }
        Err(_) if prefers_named_image => {
            field.warn("nothing is built, and the provider pulls `image`; push your build under that name, publicly");
        }
        Err(Obstacle(message)) => field.error(message),
    }
    None
}

/// Keeps each folder that a service stores its data in out of every build, since `COPY . .` would publish that data.
///
/// A folder that a Dockerfile copies by name is meant to be in the image.
pub(super) fn withhold_data(services: &mut [Service]) {
    let volumes = services.iter().flat_map(|service| &service.volumes);
    let folders: Vec<_> = volumes.filter_map(|volume| volume.local_folder().cloned()).collect();
    for Service { provenance, copied_paths, .. } in services {
        let Some(build) = &mut provenance.build else { continue };
        let is_wanted = |folder: &PathBuf| copied_paths.iter().any(|copied| copied.starts_with(folder));
        let inside = folders.iter().filter(|folder| folder.starts_with(&build.context) && **folder != build.context);
        build.data_folders = inside.filter(|folder| !is_wanted(folder)).cloned().collect();
    }
}

/// Does the same for the files that the manifest carries, which may be private, and whose edits need no push.
pub(super) fn withhold_carried_files(services: &mut [Service]) {
    let sources: BTreeSet<_> = services.iter().flat_map(|service| service.carried.sources.clone()).collect();
    for Service { provenance, copied_paths, member, .. } in services {
        let (Some(build), Some(field)) = (&mut provenance.build, member.field.get("build")) else { continue };
        let (mut named, mut left_out) = (Vec::new(), Vec::new());
        for source in &sources {
            let Ok(inside) = source.strip_prefix(&build.context) else { continue };
            let label = disk::label(&Path::new(".").join(inside));
            let is_named = copied_paths.iter().any(|copied| copied.starts_with(source));
            let is_swept_up = copied_paths.iter().any(|copied| source.starts_with(copied));
            if is_named || (is_swept_up && build.dockerfile.starts_with(source)) {
                named.push(label);
            } else if is_swept_up {
                build.data_folders.push(source.clone());
                left_out.push(label);
            }
        }
        if !named.is_empty() {
            field.warn(format!(
                "the Dockerfile copies {}, which is also mounted, so anyone can read it in the pushed image; if it is \
                 private, list it in .dockerignore and do not copy it",
                listed(&named)
            ));
        }
        if !left_out.is_empty() {
            field.warn(format!(
                "the build does not get {}, since what is mounted stays out of a public image; if the image needs \
                 it, `COPY` it by name",
                listed(&left_out)
            ));
        }
    }
}

/// The repository of `x-purser.registry`.
pub(super) fn registry(root: &Field) -> Option<String> {
    let field = registry_field(root)?;
    let text = field.text()?.trim();
    let is_repository = is_repository(text);
    if !is_repository {
        field.error("this is not a repository; write one in lower case and with no tag, such as `ghcr.io/me/shop`");
    }
    is_repository.then(|| text.to_owned())
}

/// Whether `x-purser.registry` takes this text.
pub fn is_repository(text: &str) -> bool {
    text.contains('/') && text.parse::<ImageRef>().is_ok_and(|image| image.tag().is_none() && image.digest().is_none())
}

fn registry_field<'a>(root: &Field<'a>) -> Option<Field<'a>> {
    settings::text(&root.get("x-purser")?, "registry")
}

fn read(build: &Field, prefers_named_image: bool) -> Result<Build, Obstacle> {
    if build.value.as_map().is_none() {
        return Err(Obstacle("must be a folder, or a map with `context`; write `build: .`".to_owned()));
    }
    let others = [DROPPED_KEYS, UNSUPPORTED_KEYS].into_iter().flat_map(|keys| keys.split(' '));
    build.allow(&READ_KEYS.into_iter().chain(others).collect::<Vec<_>>());
    if let Some(key) = UNSUPPORTED_KEYS.split(' ').find(|key| build.get(key).is_some()) {
        return Err(Obstacle(format!("purser does not build with `{key}`; {INSTEAD}")));
    }
    let request = build.import.request;
    let context = context(build)?;
    let dockerfile = context.join(shown_text(build, "dockerfile")?.unwrap_or("Dockerfile"));
    let dockerfile_label = disk::label(&dockerfile);
    if disk::entry(request, &dockerfile) == Entry::Absent {
        return Err(Obstacle(format!("there is no {dockerfile_label}; add it, or name another as `dockerfile`")));
    }
    let text = build.import.read(&dockerfile, ChosenBy::File);
    let text = text.map_err(|error| Obstacle(error.message(&dockerfile_label)))?.map(|file| file.text);
    let whole_context = disk::identity(request, &context);
    let copied = dockerfile::copied_paths(&text.unwrap_or_default());
    Ok(Build {
        copied: copied.iter().map(|path| whole_context.join(path)).collect(),
        recipe: ServiceBuild {
            context: whole_context,
            dockerfile: disk::identity(request, &dockerfile),
            context_label: disk::label(&context),
            dockerfile_label,
            target: shown_text(build, "target")?.map(str::to_owned),
            arguments: arguments(build)?,
            data_folders: Vec::new(),
            confinement: disk::confinement(request),
            prefers_named_image,
        },
    })
}

fn context(build: &Field) -> Result<PathBuf, Obstacle> {
    let written = shown_text(build, "context")?.unwrap_or(".");
    if written.contains("://") || written.starts_with("git@") {
        return Err(Obstacle("nothing is fetched from the network; clone the project and give its folder".to_owned()));
    }
    let homeless = || Obstacle("there is no home folder for `~` here; give a path from the Compose file's".to_owned());
    let path = build.get("context").unwrap_or_else(|| build.clone()).local(written).ok_or_else(homeless)?;
    let request = build.import.request;
    let fault = match disk::entry(request, &path) {
        Entry::Outside => "lies outside the working folder, so it is not read; move it inside",
        _ if disk::is_withheld(request, &path) => "is purser's own here, so it is not read; build from another folder",
        Entry::Folder => return Ok(path),
        _ => "is not a folder; give the folder that the Dockerfile copies from",
    };
    Err(Obstacle(format!("the context {} {fault}", disk::label(&path))))
}

/// A value that questions and errors quote. A blank one is none.
fn shown_text<'a>(build: &Field<'a>, key: &str) -> Result<Option<&'a str>, Obstacle> {
    let Some(field) = build.get(key) else { return Ok(None) };
    if field.value.is_withheld() {
        return Err(Obstacle(format!("`{key}` is shown, so here it cannot come from an env file; write the value")));
    }
    Ok(field.text().filter(|text| !text.is_empty()))
}

/// As in Docker, a name with no value takes that of the variable, and is left out if there is none.
fn arguments(build: &Field) -> Result<BTreeMap<String, String>, Obstacle> {
    let Some(field) = build.get("args") else { return Ok(BTreeMap::new()) };
    let mut written = Vec::new();
    if let Kind::List(_) = field.value.kind {
        for item in field.items() {
            let Some(text) = item.text() else { continue };
            let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
            written.push((name, value, item));
        }
    } else {
        written.extend(field.entries().into_iter().map(|(name, entry)| (name, entry.text_unless_null(), entry)));
    }
    let mut arguments = BTreeMap::new();
    for (name, value, entry) in written {
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)) {
            return Err(Obstacle("an entry of `args` has no valid name; write `NAME: value`".to_owned()));
        }
        if value.is_none() && WITHHELD.contains(&name) {
            return Err(Obstacle(variables::withheld(name)));
        }
        let is_from_variable = value.is_none() || entry.value.is_withheld();
        let value = value.map(str::to_owned).or_else(|| entry.value.file.scope.get(entry.import, name));
        // A plan shows the build's key, which is a plain hash that guesses at a value can be tested against.
        if is_from_variable && value.is_some() && entry.import.request.is_confined {
            let name = clean(name);
            return Err(Obstacle(format!("here the argument `{name}` cannot come from an env file; write the value")));
        }
        if value.as_ref().is_some_and(|value| value.contains('\0')) {
            return Err(Obstacle(format!("the argument `{}` holds a NUL; remove it", clean(name))));
        }
        arguments.extend(value.map(|value| (name.to_owned(), value)));
    }
    Ok(arguments)
}

fn mention_dropped_keys(build: &Field) {
    for field in DROPPED_KEYS.split(' ').filter_map(|key| build.get(key)) {
        field.note("purser builds for linux/amd64 with the engine's defaults, so this is dropped; it can stay");
    }
}
