//! What a volume or a bind mount is for, and so whether an empty folder of the provider's can stand in for it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use purser_core::spec::{FindingTopic, Severity};

use super::{
    carried::Carried,
    mounted_files,
    mounts::{Mount, Source, is_under},
    service::Service,
    stack::Stack,
};
use crate::{
    disk::{self, Entry},
    field::listed,
};

const PERSISTENCE: &str =
    "a volume lasts only under a VOLUME, which purser adds if it can derive an image; see what the plan keeps";

const HOST_FOLDERS: &str = "/proc /sys /dev /run /var/run /lib/modules /usr/src /var/lib/docker /var/log /etc/ssl";
const DATA_WORDS: &str = "data db database pgdata appdata storage uploads media logs cache backup backups volumes";
const CODE_WORDS: &str = "app src code html www htdocs public dist static site conf configuration templates scripts";
const SETUP_WORDS: &str = "migrations sql init certs provisioning dashboards themes plugins bin lib jobs";

/// A mount that is expected to persist.
pub(super) struct Volume<'a> {
    pub(super) mount: Mount<'a>,
    /// What another mount would share with it.
    store: Option<Store<'a>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Store<'a> {
    Named(&'a str),
    Folder(PathBuf),
}

impl Volume<'_> {
    /// Whether the two put the same data at the same path.
    pub(super) fn is_shared_with(&self, other: &Self) -> bool {
        self.store.is_some() && self.store == other.store && self.mount.target == other.mount.target
    }

    /// The folder on this machine that holds its data under Docker.
    pub(super) fn local_folder(&self) -> Option<&PathBuf> {
        match &self.store {
            Some(Store::Folder(path)) => Some(path),
            _ => None,
        }
    }
}

impl Store<'_> {
    fn is_inside(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Folder(inner), Self::Folder(outer)) if inner.starts_with(outer))
    }
}

enum Purpose {
    Clock,
    Host,
    Files,
    Data,
}

pub(super) fn judge<'a>(stack: &Stack<'a>, mount: Mount<'a>, carried: &mut Carried<'a>) -> Option<Volume<'a>> {
    let store = match mount.source {
        Source::Bind(source) => return bind(mount, source, carried),
        Source::Named(name) => Some(named(stack, &mount, name)?),
        _ => None,
    };
    mount.field.report_on(Some(FindingTopic::Persistence), Severity::Note, PERSISTENCE);
    Some(Volume { mount, store })
}

fn named<'a>(stack: &Stack<'a>, Mount { field, label, .. }: &Mount, name: &'a str) -> Option<Store<'a>> {
    let all = stack.root.get("volumes");
    let Some(all) = all.filter(|all| all.value.get(name).is_some()) else {
        field.error(format!(
            "the volume of `{label}` is not defined; add it to the top-level `volumes`, or start a path with `./`"
        ));
        return None;
    };
    let Some(definition) = all.get(name) else { return Some(Store::Named(name)) };
    definition.allow(&["name", "driver", "driver_opts", "external", "labels"]);
    let has_driver = definition.get("driver").is_some_and(|driver| driver.text() != Some("local"));
    if definition
        .get("external")
        .is_some_and(|external| external.value.as_map().is_some() || external.flag() == Some(true))
    {
        field.error(format!(
            "the volume of `{label}` is external, and a provider's all start empty; \
            remove `external`, and load the data afterwards"
        ));
    } else if has_driver || definition.get("driver_opts").is_some() {
        field.error(format!(
            "the volume of `{label}` has a driver, and a provider has only its own disk; \
            remove `driver` and `driver_opts`"
        ));
    } else {
        if let Some(labels) = definition.get("labels") {
            labels.note("a provider's volumes have no labels; they can be removed");
        }
        // Two keys with one `name` are one volume.
        return Some(Store::Named(definition.get("name").and_then(|own| own.text()).unwrap_or(name)));
    }
    None
}

fn bind<'a>(mount: Mount<'a>, source: &str, carried: &mut Carried<'a>) -> Option<Volume<'a>> {
    let (field, label, request) = (&mount.field, &mount.label, mount.field.import.request);
    let path = field.local(source);
    let has_contents = path.as_deref().is_some_and(|path| disk::has_contents(request, path));
    let is_file = path.as_deref().is_some_and(|path| disk::entry(request, path) == Entry::File);
    match purpose(&mount, source, is_file, has_contents) {
        Purpose::Clock => {
            field.warn(format!("`{label}` is dropped, so the clock reads UTC; set the variable `TZ` for another zone"))
        }
        Purpose::Host => {
            let what = if source.ends_with("docker.sock") { "Docker socket" } else { "own files" };
            field.error(format!(
                "`{label}` needs the host's {what}, which a provider does not share; \
                remove it, or the service that needs it"
            ));
        }
        Purpose::Files => mounted_files::carry(&mount, source, path.as_deref(), carried),
        Purpose::Data => {
            let upload = if has_contents { "what it holds now is not uploaded" } else { "nothing is uploaded" };
            field.warn(format!("`{label}` becomes an empty volume, as {upload}; load any data after deploying"));
            field.report_on(Some(FindingTopic::Persistence), Severity::Note, PERSISTENCE);
            let store = path.map_or_else(|| source.into(), |path| disk::identity(request, &path));
            return Some(Volume { mount, store: Some(Store::Folder(store)) });
        }
    }
    None
}

/// Whether a bind mount is of code or configuration, as opposed to data or the host's own files.
pub(super) fn brings_in_files(mount: &Mount, source: &str) -> bool {
    let request = mount.field.import.request;
    let Some(path) = mount.field.local(source) else { return false };
    let is_file = disk::entry(request, &path) == Entry::File;
    matches!(purpose(mount, source, is_file, disk::has_contents(request, &path)), Purpose::Files)
}

pub(super) fn is_named_like_data(target: &str) -> bool {
    has_word(target.rsplit('/').next().unwrap_or_default(), DATA_WORDS)
}

/// Whether a mounted folder's path says that the app keeps nothing there.
pub(super) fn is_surely_code_or_configuration(target: &str) -> bool {
    let name = target.rsplit('/').next().unwrap_or_default();
    is_under(target, "/etc") || name.ends_with(".d") || has_word(name, CODE_WORDS) || has_word(name, SETUP_WORDS)
}

pub(super) fn has_word_of_data(path: &str) -> bool {
    has_word(path, DATA_WORDS)
}

fn has_word(path: &str, words: &str) -> bool {
    path.split(|c: char| !c.is_alphanumeric())
        .any(|word| words.split(' ').any(|known| known.eq_ignore_ascii_case(word)))
}

/// The surer signs come first. A folder that gives no sign is data only if it has nothing to bring in.
fn purpose(mount: &Mount, source: &str, is_file: bool, has_contents: bool) -> Purpose {
    let target = mount.target.as_str();
    let name = target.rsplit('/').next().unwrap_or_default();
    if matches!(source, "/etc/localtime" | "/etc/timezone") {
        Purpose::Clock
    } else if source == "/"
        || source.ends_with(".sock")
        || HOST_FOLDERS.split(' ').any(|folder| is_under(source, folder))
    {
        Purpose::Host
    } else if mount.is_read_only
        || is_file
        || Path::new(name).extension().is_some()
        || Path::new(source).file_name().is_none()
        || is_under(target, "/docker-entrypoint-initdb.d")
    {
        Purpose::Files
    } else if has_word(name, DATA_WORDS) || is_under(target, "/var/lib") {
        Purpose::Data
    } else if is_under(target, "/etc") {
        Purpose::Files
    } else if has_word(source, DATA_WORDS) || !(has_contents || has_word(name, CODE_WORDS)) {
        Purpose::Data
    } else {
        Purpose::Files
    }
}

/// Refuses storage that several services mount. A folder inside another is often only kept there, so that warns.
pub(super) fn check_sharing(services: &[Service]) {
    let mut mounts: BTreeMap<&Store, Vec<&Mount>> = BTreeMap::new();
    for Volume { mount, store } in services.iter().flat_map(|service| &service.volumes) {
        if let Some(store) = store {
            mounts.entry(store).or_default().push(mount);
        }
    }
    // In this order, the folders inside one come straight after it.
    let stores: Vec<_> = mounts.into_iter().collect();
    let own = |index: usize| stores[index].1.iter().filter_map(|mount| mount.field.service);
    let mut users: Vec<BTreeSet<_>> = (0..stores.len()).map(|index| own(index).collect()).collect();
    for (outer, (store, _)) in stores.iter().enumerate() {
        let nested = stores[outer + 1..].partition_point(|(other, _)| other.is_inside(store));
        for inner in outer + 1..=outer + nested {
            users[outer].extend(own(inner));
            users[inner].extend(own(outer));
        }
    }
    for (index, users) in users.iter().enumerate().filter(|(_, users)| users.len() > 1) {
        let direct: BTreeSet<_> = own(index).collect();
        for Mount { field, label, .. } in &stores[index].1 {
            if direct.len() > 1 {
                field.error(format!(
                    "`{label}` is shared by {}, and every container has storage of its own; \
                     keep it in one service, or share through a database or object store",
                    listed(&direct)
                ));
            } else {
                field.warn(format!(
                    "`{label}` overlaps between {}, and every container has storage of its own, \
                     so none will see another's files; if they must, share through a database or object store",
                    listed(users)
                ));
            }
        }
    }
}
