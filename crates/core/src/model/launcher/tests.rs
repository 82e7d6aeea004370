use std::collections::BTreeMap;

use indexmap::IndexMap;
use purser_protocol::{
    LocalImage,
    manifest::{FredPolicy, validate},
    secrets::Scrubber,
};
use serde_json::{Value, json};

use super::*;
use crate::model::{
    Image, problems_of_manifest,
    spec::{AppSpec, RestartPolicy},
};

const PLAINLY: FitChoices = FitChoices { may_derive: true, restarts: RestartPolicy::Never, looks_for_disk: false };

fn image(change: impl FnOnce(&mut LocalImage)) -> Image {
    let mut local = LocalImage::default();
    local.id = format!("sha256:{}", "1".repeat(64));
    local.start.entrypoint = vec!["/entrypoint.sh".to_owned()];
    local.start.command = vec!["serve".to_owned()];
    local.start.history = vec!["# debian.sh".to_owned()];
    change(&mut local);
    Image { local: None, ..Image::of_local(local) }
}

fn spec(services: Value) -> AppSpec {
    AppSpec::from_value(json!({"size": "s", "services": services})).unwrap()
}

/// The wrapped manifest, and the last lines of each Dockerfile, in which the script is left out.
fn launched(spec: &AppSpec, image: &Image) -> (String, String) {
    let plain = spec.manifest_json(None);
    let mut fittings = BTreeMap::new();
    for (launch, view) in ServiceLaunch::all(&plain).into_iter().zip(spec.services()) {
        fittings.extend(launch.fit(image, "app", &view.volumes, PLAINLY).map(|fitting| (launch.service.name, fitting)));
    }
    let derivations: Vec<_> = fittings.values().filter_map(|fitting| fitting.derivation.clone()).collect();
    let names = derivations.iter().map(|derivation| (derivation.key.clone(), format!("me/app:{}", derivation.key)));
    let manifest = wrapped(plain, &fittings, &names.collect());
    assert_eq!(validate(manifest.as_bytes(), FredPolicy::Pr240), []);
    assert_eq!(problems_of_manifest(&manifest), []);
    let additions = derivations.iter().filter_map(|derivation| derivation.dockerfile.split_once(r#"done","sh""#));
    (manifest, additions.map(|(_, additions)| additions).collect())
}

fn parsed(manifest: impl AsRef<[u8]>) -> Value {
    serde_json::from_slice(manifest.as_ref()).unwrap()
}

fn busy_app() -> AppSpec {
    spec(json!({
        "proxy": {"image": "nginx:1.27", "depends_on": {"web": {"condition": "service_started"}}},
        "web": {
            "image": "app", "env": {"a.b": "it's"}, "working_dir": "/app", "health_check": {"test": ["CMD", "true"]},
            "jobs": [{"name": "migrate", "args": ["migrate"], "env": {"DB_PASSWORD": "hunter-job"}}],
            "files": {
                "/etc/app.conf": {"content": "listen on all ports\npassword = hunter-config\n'$(x)' # é"},
                "/run/secrets/key": {"content": "hunter-file\n", "secret": true, "mode": "400"},
                "/srv/site": {"folder": true},
                "/srv/site/icon": {"base64": "AP8="},
                "/srv/site/long": {"content": "'".repeat(50_000)},
            },
        },
        "plain": {"image": "app"},
    }))
}

#[test]
fn wrapping_is_undone_whole_and_leaves_other_services_alone() {
    let spec = busy_app();
    let (manifest, _) = launched(&spec, &image(|_| {}));
    let plain = parsed(spec.manifest_json(None));
    assert!(parsed(unwrapped(manifest.as_bytes())) == plain);
    let services = &parsed(&manifest)["services"];
    assert_eq!(services["plain"], plain["services"]["plain"]);
    assert_eq!(services["proxy"]["image"], format!("nginx:1.27@sha256:{}", "1".repeat(64)));
    assert_eq!(services["proxy"]["args"], json!(["/entrypoint.sh", "serve"]));
    assert_eq!(services["proxy"]["depends_on"]["web"]["condition"], "service_healthy");
    for service in services.as_object().unwrap().values() {
        assert!(!json!([service["command"], service["args"]]).to_string().contains("hunter"));
    }
}

#[test]
fn a_running_manifest_is_edited_to_what_its_spec_would_give() {
    let image = image(|_| {});
    let (held, _) = launched(&busy_app().with_held_service("web"), &image);
    assert!(parsed(&held)["services"]["proxy"]["env"]["PURSER_STEPS"].as_str().unwrap().ends_with("idle\n"));
    let edit = |service: &mut Value| service["files"]["/run/secrets/key"]["content"] = "another".into();
    let edited = edit_launched_manifest(held.as_bytes(), |name, service| {
        service["held"] = false.into();
        (name == "web").then(|| edit(service));
    });
    let mut document = json!(busy_app());
    edit(&mut document["services"]["web"]);
    assert_eq!(parsed(edited.unwrap()), parsed(launched(&AppSpec::from_value(document).unwrap(), &image).0));
    assert!(edit_launched_manifest(held.as_bytes(), |_, service| service["held"] = true.into()).is_none());
}

#[test]
fn logs_lose_the_secrets_of_jobs_and_files_and_keep_ordinary_lines() {
    let scrubber = Scrubber::new([launched(&busy_app(), &image(|_| {})).0]);
    assert_eq!(scrubber.scrub("hunter-job hunter-config hunter-file"), "[REDACTED] [REDACTED] [REDACTED]");
    let ordinary = "listen on all ports\npurser: the job migrate starts";
    assert_eq!(scrubber.scrub(ordinary), ordinary);
}

#[test]
fn an_image_is_derived_only_where_a_tmpfs_will_not_do() {
    let file = json!({"content": ""});
    let folder = json!({"folder": true});
    let script = json!({"content": "#!/bin/sh\ntrue", "mode": "755"});
    for (keys, tmpfs, additions) in [
        (json!({"files": {"/run/secrets/a": file, "/tmp/a": file}}), json!(null), ""),
        (json!({"files": {"/run/secrets/a": file}, "user": "5"}), json!(["/run/secrets"]), ""),
        (json!({"files": {"/run/a": file}, "user": "5"}), json!(null), r#""open","/run""#),
        (json!({"files": {"/etc/a": folder, "/etc/a/b": file}}), json!(["/etc/a"]), ""),
        (json!({"files": {"/etc/a": folder}, "user": "5"}), json!(["/etc/a"]), r#""open","/etc/a""#),
        (
            json!({"files": {"/e": folder}, "tmpfs": ["/a", "/b", "/c", "/d"]}),
            json!(["/a", "/b", "/c", "/d"]),
            r#""link","/e""#,
        ),
        (json!({"files": {"/etc/a": file}}), json!(null), r#""link","/etc/a""#),
        (json!({"files": {"/a.sh": script}}), json!(null), r#""script","/a.sh""#),
        (
            json!({"files": {"/etc/nginx/conf.d/default.conf": file}, "image": "nginx"}),
            json!(["/etc/nginx/conf.d"]),
            "",
        ),
        (json!({"files": {"/etc/nginx/conf.d/default.conf": file}}), json!(null), r#""link""#),
        (json!({"volumes": ["/data", "/data/x", "/tmp/x", "/$x"]}), json!(null), "VOLUME [\"/data\"]"),
    ] {
        let mut service = json!({"image": "app"});
        service.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        let (manifest, derived) = launched(&spec(json!({"web": service})), &image(|_| {}));
        assert_eq!(parsed(manifest)["services"]["web"]["tmpfs"], tmpfs, "{keys}");
        assert!(derived.contains(additions) && derived.is_empty() == additions.is_empty(), "{keys}: {derived}");
    }
}

#[test]
fn a_derived_image_does_not_change_with_a_files_content_and_holds_none() {
    let with = |content: &str| {
        let spec = spec(json!({"web": {"image": "app", "files": {"/etc/a": {"content": content}}}}));
        let launch = ServiceLaunch::all(&spec.manifest_json(None)).remove(0);
        launch.fit(&image(|_| {}), "app", &[], PLAINLY).unwrap().derivation.unwrap()
    };
    assert_eq!(with("hunter2"), with("hunter3"));
    assert!(with("").dockerfile.starts_with("FROM docker.io/library/app@sha256:111"));
}

#[test]
fn an_image_gets_busybox_unless_it_shows_a_shell() {
    for (history, shell) in [
        (&["RUN /bin/sh -c apt-get update # buildkit"][..], "/bin/sh"),
        (&["/bin/sh -c #(nop)  CMD [\"bash\"]"], "/bin/sh"),
        (&["/bin/sh -c #(nop) COPY file:1 in /", "COPY /app /app # buildkit"], "/.purser/bin/sh"),
        (&["RUN /bin/sh -c apk add x && rm -f /bin/sh"], "/.purser/bin/sh"),
        (&[], "/.purser/bin/sh"),
    ] {
        let image = image(|image| {
            image.start.entrypoint.clear();
            image.start.history = history.iter().map(ToString::to_string).collect();
        });
        let (manifest, _) = launched(&spec(json!({"web": {"image": "app", "working_dir": "/a"}})), &image);
        assert_eq!(parsed(manifest)["services"]["web"]["command"][0], shell, "{history:?}");
    }
}

#[test]
fn supervision_leaves_the_providers_own_check_of_a_start_in_force() {
    let steps = |services: Value, image: &Image| {
        let launch = ServiceLaunch::all(&spec(services).manifest_json(None)).remove(0);
        launch
            .fit(image, "app", &[], FitChoices { restarts: RestartPolicy::Always, ..PLAINLY })
            .map(|fitting| fitting.steps([].into_iter()))
    };
    let usual = image(|_| {});
    let app = json!({"image": "app"});
    let checked = json!({"image": "app", "health_check": {"test": ["CMD", "true"]}});
    for (services, seconds) in [
        (json!({"a": app}), ["5", "5"]),
        (json!({"a": app, "b": app, "c": checked}), ["10", "10"]),
        (json!({"a": {"image": "mysql:8"}}), ["120", "5"]),
        (json!({"a": checked}), ["", ""]),
    ] {
        let expected = format!("purser_exit_seconds='{}'\npurser_kill_seconds='{}'", seconds[0], seconds[1]);
        assert!(steps(services, &usual).unwrap().contains(&expected), "{seconds:?}");
    }
    assert_eq!(steps(json!({"a": app}), &image(|image| image.start.entrypoint = vec!["/init".to_owned()])), None);
}

#[test]
fn a_program_is_in_a_crash_loop_until_it_has_outlived_its_last_life() {
    let plain = spec(json!({"a": {"image": "app"}})).manifest_json(None);
    let choices = FitChoices { restarts: RestartPolicy::Always, ..PLAINLY };
    let fitting = ServiceLaunch::all(&plain)[0].fit(&image(|_| {}), "app", &[], choices).unwrap();
    let steps = fitting.steps([].into_iter());
    let mark = steps.split_once("purser_mark='").unwrap().1.split('\'').next().unwrap();
    let manifest = wrapped(plain, &[("a".to_owned(), fitting)].into(), &BTreeMap::new());
    let is_looping = |in_a_row: u8, mark: &str, now: &str| {
        let line = format!(
            "purser: restart 9 ({in_a_row} in a row), after 20 s and status 1 at 2030-01-01T00:00:00Z [{mark}]chmod: [x]"
        );
        let logs = IndexMap::from([("a/0".to_owned(), line)]);
        Restarts::find(&logs, manifest.as_bytes(), now.parse().unwrap()).pop().map(|restarts| restarts.is_looping)
    };
    assert_eq!(is_looping(3, mark, "2030-01-01T00:00:25Z"), Some(true));
    assert_eq!(is_looping(3, mark, "2030-01-01T00:01:00Z"), Some(false));
    assert_eq!(is_looping(2, mark, "2030-01-01T00:00:25Z"), Some(false));
    assert_eq!(is_looping(3, "0123456789ab", "2030-01-01T00:00:25Z"), None);
}

#[test]
fn a_waiter_that_is_held_back_is_a_failure_even_if_no_job_says_so() {
    let (manifest, _) = launched(&busy_app(), &image(|_| {}));
    let steps = parsed(&manifest)["services"]["proxy"]["env"]["PURSER_STEPS"].take();
    let mark =
        steps.as_str().unwrap().lines().find(|line| line.starts_with("await")).unwrap().split('\'').nth(3).unwrap();
    let logs = IndexMap::from([(
        "proxy/0".to_owned(),
        format!("purser: not started, because a job in web has failed [{mark}]"),
    )]);
    assert_eq!(
        FailedJob::find(&logs, manifest.as_bytes()).map(|job| (job.name, job.status)),
        Some(("web".to_owned(), None))
    );
    assert!(!shows_every_job(&logs, manifest.as_bytes()));
}

#[test]
fn only_the_launchers_own_line_counts_as_a_failed_job() {
    let (manifest, _) = launched(&busy_app(), &image(|_| {}));
    let steps = parsed(&manifest)["services"]["web"]["env"]["PURSER_STEPS"].take();
    let mark =
        steps.as_str().unwrap().lines().find(|line| line.starts_with("run_job")).unwrap().split('\'').nth(5).unwrap();
    let found = |container: &str, mark: &str| {
        let log = format!(
            "purser: the job migrate starts\nno login: hunter-job\ncutpurser: the job migrate failed with status 3 [{mark}]\n"
        );
        FailedJob::find(&IndexMap::from([(container.to_owned(), log)]), manifest.as_bytes())
    };
    let last_lines = vec!["no login: [REDACTED]".to_owned(), "cut".to_owned()];
    assert_eq!(
        found("web/0", mark),
        Some(FailedJob { name: "migrate".to_owned(), status: Some(3), last_lines, refusal: None })
    );
    assert_eq!((found("web/0", "0123456789ab"), found("proxy/0", mark)), (None, None));
}
