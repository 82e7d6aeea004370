//! Every key of the Compose specification, and what becomes of those that a manifest has no field for.

use purser_core::spec::Severity::{self, Error, Note, Warning};

use crate::{field::Field, value::Kind};

/// The keys that other modules turn into the spec, or that are resolved before.
const CONVERTED: &str = "image build ports expose environment env_file entrypoint command healthcheck depends_on \
    init user labels label_file stop_grace_period volumes tmpfs secrets configs profiles scale extends \
    container_name hostname links networks deploy working_dir";

const RESTART: &str =
    "purser's launcher starts it again whenever it dies after a good start; `purser watch` reports that";
const LIMITS: &str = "the service's size sets its limits; choose one that is large enough with `x-purser.size`";
const SWARM: &str = "this is for Swarm, and is dropped; it can be removed";

/// Keys, how much their loss matters, and what to say.
const DROPPED: [(&str, Severity, &str); 18] = [
    ("restart", Note, RESTART),
    (
        "mem_limit mem_reservation mem_swappiness memswap_limit cpus cpu_count cpu_percent cpu_shares cpu_quota \
         cpu_period cpu_rt_period cpu_rt_runtime cpuset blkio_config oom_kill_disable oom_score_adj storage_opt",
        Note,
        LIMITS,
    ),
    ("read_only", Note, "the root file system is read-only anyway; list folders to write to under `tmpfs`"),
    ("cap_drop", Note, "all capabilities are dropped anyway; it can be removed"),
    ("logging", Note, "the provider keeps the logs; read them with `purser logs`"),
    (
        "pull_policy pull_refresh_after",
        Note,
        "a tag that has moved is not followed by itself; pin a digest, or run `purser up --pull`",
    ),
    (
        "attach develop annotations isolation",
        Note,
        "this has no effect on a provider, and is dropped; it can be removed",
    ),
    ("tty stdin_open", Note, "there is no terminal; the service must keep running without one"),
    ("stop_signal", Warning, "the image's own stop signal is used; set STOPSIGNAL in the image"),
    ("platform", Warning, "the provider pulls for its own platform; use an image that is built for linux/amd64"),
    ("pids_limit", Warning, "the provider's limit applies, 256 processes by default; check that the app fits"),
    (
        "sysctls ulimits shm_size security_opt group_add userns_mode cgroup cgroup_parent",
        Warning,
        "a provider cannot be asked for this, so it is dropped; check that the app works without it",
    ),
    (
        "dns dns_opt dns_search domainname extra_hosts mac_address external_links",
        Warning,
        "the provider's own network settings apply, so this is dropped; reach other hosts by their public names",
    ),
    (
        "privileged cap_add",
        Error,
        "containers run with no privileges or capabilities; remove this if the app can do without",
    ),
    (
        "devices device_cgroup_rules gpus runtime credential_spec use_api_socket models provider",
        Error,
        "a provider gives no access to its host, devices or GPUs; remove this if the app can do without",
    ),
    (
        "network_mode pid ipc uts",
        Error,
        "every container has namespaces of its own; remove this, publish with `ports` and reach services by name",
    ),
    (
        "volumes_from",
        Error,
        "every container has storage of its own; run both programs in one service, or share through a database",
    ),
    ("pre_start post_start pre_stop", Error, "a provider runs no hooks; run these commands from the entrypoint"),
];

fn service_keys() -> impl Iterator<Item = &'static str> {
    DROPPED.iter().map(|(keys, ..)| *keys).chain([CONVERTED]).flat_map(str::split_whitespace)
}

pub(crate) fn is_service_key(key: &str) -> bool {
    service_keys().any(|known| known == key)
}

pub(crate) fn is_dropped_key(key: &str) -> bool {
    DROPPED.iter().flat_map(|(keys, ..)| keys.split_whitespace()).any(|known| known == key)
}

pub(super) fn top_level(root: &Field) {
    if let Some(version) = root.get("version") {
        version.note("this is obsolete, and has no effect; it can be removed");
    }
    if let Some(models) = root.get("models") {
        models.note("a provider runs no models; it can be removed");
    }
    misspelt_settings(root);
    for (_, network) in root.get("networks").iter().flat_map(Field::entries) {
        network.allow(&[
            "name",
            "driver",
            "driver_opts",
            "ipam",
            "external",
            "internal",
            "enable_ipv4",
            "enable_ipv6",
            "attachable",
            "labels",
        ]);
        if network.get("external").is_some_and(|external| external.value.as_map().is_some())
            || network.is_on("external")
        {
            network
                .warn("there are no external networks; what the app expects to find on it must be one of its services");
        } else if network.is_on("internal") {
            network.warn(
                "no network is internal, so its services can reach the internet; remove `internal` if that is fine",
            );
        } else if network.get("ipam").is_some() {
            network.warn("the provider chooses the addresses; reach services by name");
        } else {
            network.note("no network is made, as the provider puts all of an app's services on one; it can be removed");
        }
    }
}

pub(super) fn service(service: &Field, is_job: bool) {
    service.allow(&service_keys().collect::<Vec<_>>());
    misspelt_settings(service);
    for (key, field) in service.keys().into_iter().filter(|(key, _)| !(is_job && *key == "restart")) {
        let usual = DROPPED.iter().find(|(keys, ..)| keys.split_whitespace().any(|known| known == key));
        if let Some((severity, message)) = usual.map(|(_, severity, message)| (*severity, *message)) {
            let (severity, message) = exception(key, &field).unwrap_or((severity, message));
            field.report(severity, message);
        }
    }
    if let Some(field) = service.get("deploy") {
        deploy(&field);
    }
}

/// The values for which a key's usual verdict is wrong.
fn exception(key: &str, field: &Field) -> Option<(Severity, &'static str)> {
    let is_default = match (key, field.value.as_text().unwrap_or_default()) {
        ("restart", "no" | "false") => {
            return Some((
                Warning,
                "a container that exits, even with 0, fails the whole app; keep it running, or mark it with `x-purser: {job: true}`",
            ));
        }
        ("read_only", _) if field.flag() == Some(false) => {
            return Some((
                Warning,
                "the root file system is read-only all the same; list folders to write to under `tmpfs`",
            ));
        }
        ("privileged" | "use_api_socket", _) => field.flag() == Some(false),
        ("network_mode", "bridge" | "default" | "") | ("ipc", "private" | "shareable" | "") | ("pid" | "uts", "") => {
            true
        }
        ("runtime", "runc" | "crun") | ("platform", "linux/amd64" | "linux/x86_64" | "linux" | "amd64") => true,
        ("cgroup", "private") => true,
        ("runtime", _) if !is_empty(field) => {
            return Some((
                Error,
                "a provider runs only ordinary Linux containers, with no GPU; remove this if the image is one",
            ));
        }
        ("security_opt", _) => field
            .items()
            .iter()
            .filter_map(Field::text)
            .all(|option| matches!(option.strip_prefix("no-new-privileges"), Some("" | ":true" | "=true"))),
        _ => is_empty(field),
    };
    is_default.then_some((Note, "this is how a provider runs it anyway; it can be removed"))
}

fn is_empty(field: &Field) -> bool {
    match &field.value.kind {
        Kind::Text(scalar) => scalar.text.is_empty(),
        Kind::List(items) => items.is_empty(),
        Kind::Map(entries) => entries.is_empty(),
        Kind::Null | Kind::Broken => false,
    }
}

fn deploy(deploy: &Field) {
    deploy.allow(&[
        "replicas",
        "resources",
        "restart_policy",
        "mode",
        "endpoint_mode",
        "labels",
        "rollback_config",
        "update_config",
        "placement",
    ]);
    for (key, field) in deploy.keys() {
        match key {
            "resources" => resources(&field),
            "restart_policy" => field.note(RESTART),
            "mode" if field.text().is_some_and(|mode| mode.ends_with("-job")) => {}
            "mode" | "endpoint_mode" | "labels" | "rollback_config" | "update_config" | "placement" => {
                field.note(SWARM)
            }
            _ => {}
        }
    }
}

fn resources(resources: &Field) {
    resources.allow(&["limits", "reservations"]);
    resources.note(LIMITS);
    for (_, amounts) in resources.keys() {
        amounts.allow(&["cpus", "memory", "pids", "devices", "generic_resources"]);
        let asked = ["devices", "generic_resources"].into_iter().filter_map(|key| amounts.get(key));
        for devices in asked.filter(|devices| !is_empty(devices)) {
            devices.error("a provider gives no access to devices or GPUs; remove this if the app can do without");
        }
    }
}

/// Any other extension is another tool's, but a slip in ours would silently lose a size or a domain.
fn misspelt_settings(parent: &Field) {
    let is_near = |key: &str| key != "x-purser" && strsim::osa_distance(&key.to_ascii_lowercase(), "x-purser") <= 1;
    for (key, _) in
        parent.entries().into_iter().filter(|(key, _)| key.len() < 16 && key.starts_with("x-") && is_near(key))
    {
        if let Some(field) = parent.get(key) {
            field.warn("this extension is ignored; did you mean `x-purser`?");
        }
    }
}
