//! Where a Docker or Podman on this machine may listen.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use purser_native::read_text;
use serde_json::Value;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The Unix socket or the named pipe in an engine's address. One on another machine has neither.
pub(super) fn local_socket(address: &str) -> Option<PathBuf> {
    address.strip_prefix(if cfg!(windows) { "npipe://" } else { "unix://" }).map(PathBuf::from)
}

/// That of Docker's current context, and then the places that the usual installations use.
pub(super) fn usual_sockets() -> Vec<PathBuf> {
    let home = env::home_dir();
    let runtime = env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    let within = |folder: &Option<PathBuf>, path: &str| Some(folder.as_ref()?.join(path));
    let settings = env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| within(&home, ".docker"));
    let chosen = env::var("DOCKER_CONTEXT").ok().filter(|name| !name.is_empty());
    let mut sockets = vec![settings.and_then(|settings| socket_of_context(&settings, chosen))];
    if cfg!(windows) {
        let pipes = ["docker_engine", "dockerDesktopLinuxEngine", "podman-machine-default"];
        sockets.extend(pipes.map(|pipe| Some(format!("//./pipe/{pipe}").into())));
    } else {
        sockets.extend([
            Some("/var/run/docker.sock".into()),
            within(&home, ".docker/run/docker.sock"),
            within(&home, ".docker/desktop/docker.sock"),
            within(&home, ".colima/default/docker.sock"),
            within(&runtime, "docker.sock"),
            within(&runtime, "podman/podman.sock"),
            Some("/run/podman/podman.sock".into()),
        ]);
    }
    sockets.into_iter().flatten().collect()
}

/// Docker Desktop, OrbStack, Colima and Rancher Desktop each make a context, and make it the current one.
fn socket_of_context(settings: &Path, chosen: Option<String>) -> Option<PathBuf> {
    let read = |path: PathBuf| read_text(&path, MAX_FILE_BYTES).ok()?.parse::<Value>().ok();
    let current = || Some(read(settings.join("config.json"))?["currentContext"].as_str()?.to_owned());
    let name = chosen.or_else(current)?;
    let folders = fs::read_dir(settings.join("contexts/meta")).ok()?.flatten();
    let mut contexts = folders.filter_map(|folder| read(folder.path().join("meta.json")));
    local_socket(contexts.find(|context| context["Name"] == name)?["Endpoints"]["docker"]["Host"].as_str()?)
}

#[cfg(all(test, unix))]
#[test]
fn the_current_context_gives_its_socket_if_that_is_on_this_machine() {
    let settings = tempfile::tempdir().unwrap();
    for (name, host) in [("desktop", "unix:///desktop.sock"), ("orb", "unix:///orb.sock"), ("far", "ssh://far.invalid")]
    {
        let folder = settings.path().join("contexts/meta").join(name.len().to_string() + name);
        fs::create_dir_all(&folder).unwrap();
        let context = serde_json::json!({"Name": name, "Endpoints": {"docker": {"Host": host}}});
        fs::write(folder.join("meta.json"), context.to_string()).unwrap();
    }
    let socket = |chosen: Option<&str>| socket_of_context(settings.path(), chosen.map(str::to_owned));
    assert_eq!(socket(None), None);
    fs::write(settings.path().join("config.json"), r#"{"currentContext": "orb"}"#).unwrap();
    assert_eq!(socket(None), Some("/orb.sock".into()));
    assert_eq!(socket(Some("desktop")), Some("/desktop.sock".into()));
    assert_eq!([socket(Some("far")), socket(Some("default"))], [None, None]);
}
