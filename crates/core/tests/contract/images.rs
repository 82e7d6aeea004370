//! Looking at images before paying, against a registry in memory.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use purser_core::{Advice, Error, ErrorKind, Plan, Policy, ProblemKind, Purser, RiskKind, spec::AppSpec};
use purser_protocol::{
    Clock, Http, LocalImage, LocalImages, MetaHash, Request, Response, TransportError, TransportFault, Trust,
};
use serde_json::Value;

use crate::support::*;

const HUB: &str = "https://registry-1.docker.io/v2/library";
const STORE: &str = "https://blobs.test/";
const OCI: &str = "application/vnd.oci.image.config.v1+json";
const DOCKER: &str = "application/vnd.docker.container.image.v1+json";

/// Wants a token, and keeps its blobs on another host. Whatever is not for a registry goes to the sandbox.
struct Registry {
    world: World,
    /// No reply stands for one that never comes.
    replies: Mutex<HashMap<String, Option<Response>>>,
    asked: Mutex<Vec<Request>>,
}

fn error_reply(status: u16, code: &str) -> Response {
    Response::new(status, json!({"errors": [{"code": code}]}).to_string())
}

#[async_trait]
impl Http for Registry {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        if request.url.host_str() == Some("sandbox.invalid") {
            return self.world.wire.send(request).await;
        }
        self.asked.lock().unwrap().push(request.clone());
        self.world.clock.sleep(seconds(1) / 2).await;
        if request.url.host_str() == Some("auth.test") {
            return Ok(Response::new(200, r#"{"token": "", "access_token": "anonymous"}"#));
        }
        if request.url.as_str().starts_with(HUB) && request.header("authorization") != Some("Bearer anonymous") {
            let challenge = r#"Bearer realm="https://auth.test/token",service="a, b""#;
            return Ok(error_reply(401, "UNAUTHORIZED").with_header("www-authenticate", challenge));
        }
        let reply = self.replies.lock().unwrap().get(request.url.as_str()).cloned();
        match reply {
            None => Ok(error_reply(404, "MANIFEST_UNKNOWN")),
            Some(None) => std::future::pending().await,
            Some(Some(reply)) if reply.body.len() > request.max_reply_bytes => {
                Err(TransportError::new(TransportFault::TooLarge, "the reply is too large"))
            }
            Some(Some(reply)) => Ok(reply),
        }
    }
}

impl Registry {
    /// It has `nginx:1.27`, and `postgres:17` and `:18` with their own volumes.
    fn new() -> Arc<Self> {
        let registry = Arc::new(Self { world: World::new(), replies: Mutex::default(), asked: Mutex::default() });
        registry.tag("nginx:1.27", &registry.image("nginx", DOCKER, "amd64", &[]));
        for (tag, volume) in [("postgres:17", "/var/lib/postgresql/data/"), ("postgres:18", "/var/lib/postgresql")] {
            registry.tag(tag, &registry.index("postgres", &["arm64", "amd64"], &[volume]));
        }
        registry
    }

    fn answer(&self, url: String, reply: Option<Response>) {
        self.replies.lock().unwrap().insert(url, reply);
    }

    fn answer_for(&self, image: &str, reply: Option<Response>) {
        self.answer(format!("{HUB}/{}", image.replacen(':', "/manifests/", 1)), reply);
    }

    fn tag(&self, image: &str, document: &Value) {
        self.answer_for(image, Some(Response::new(200, document.to_string())));
    }

    fn image(&self, name: &str, media_type: &str, architecture: &str, volumes: &[&str]) -> Value {
        let volumes = (!volumes.is_empty()).then(|| Value::from_iter(volumes.iter().map(|&path| (path, json!({})))));
        let config = json!({"os": "linux", "architecture": architecture, "config": {"Volumes": volumes}});
        let (digest, stored) = (digest(&config), format!("{STORE}{}", digest(&config)));
        self.answer(
            format!("{HUB}/{name}/blobs/{digest}"),
            Some(Response::new(307, "").with_header("location", &stored)),
        );
        self.answer(stored, Some(Response::new(200, config.to_string())));
        json!({"schemaVersion": 2, "config": {"mediaType": media_type, "digest": digest}, "layers": []})
    }

    fn index(&self, name: &str, architectures: &[&str], volumes: &[&str]) -> Value {
        let attestation = json!({"digest": "sha256:00", "platform": {"os": "unknown", "architecture": "unknown"}});
        let entries = architectures.iter().map(|&architecture| {
            let manifest = self.image(name, OCI, architecture, volumes);
            self.tag(&format!("{name}:{}", digest(&manifest)), &manifest);
            json!({"digest": digest(&manifest), "platform": {"os": "linux", "architecture": architecture}})
        });
        json!({"schemaVersion": 2, "manifests": Value::from_iter([attestation].into_iter().chain(entries))})
    }

    fn purser(self: &Arc<Self>) -> Purser {
        let World { network, clock, journal, .. } = self.world.clone();
        Purser::new(network, self.clone(), clock, journal).with_signer(self.world.signer()).with_image_check()
    }

    async fn plan(self: &Arc<Self>, spec: AppSpec) -> Result<Plan, Error> {
        plan(&self.purser(), spec).await
    }

    fn asked(&self) -> Vec<Request> {
        self.asked.lock().unwrap().clone()
    }
}

fn digest(document: &Value) -> String {
    format!("sha256:{}", MetaHash::of(document.to_string().as_bytes()))
}

async fn plan(purser: &Purser, spec: AppSpec) -> Result<Plan, Error> {
    Box::pin(purser.plan(None, spec, &Host::new(), &Default::default())).await
}

fn of(image: &str) -> AppSpec {
    flat(json!({"image": image}))
}

fn database(image: &str, volume: &str) -> AppSpec {
    stack(json!({"services": {"db": {"image": image, "volumes": [volume]}}}))
}

#[tokio::test(start_paused = true)]
async fn images_are_read_side_by_side_and_once_and_the_token_stays_with_its_registry() {
    let registry = Registry::new();
    let (purser, start) = (registry.purser(), registry.world.clock.elapsed());
    let plan = plan(&purser, stack(json!({}))).await.unwrap();
    assert_eq!(registry.world.clock.elapsed() - start, seconds(3), "the longer image's six requests");
    assert_eq!((plan.notes.len(), plan.warnings.len(), plan.risks.len()), (1, 0, 0));
    assert_says(&plan.text, &["keeps /var/lib/postgresql/data/ in `db`", "a size that has disk", "does not say which"]);
    Box::pin(purser.deploy_app(stack(json!({})), &Host::new(), &Default::default())).await.unwrap();

    let asked = registry.asked();
    assert_eq!(asked.len(), 5 + 6);
    assert!(
        asked.iter().any(|asked| asked.url.query() == Some("service=a%2C+b&scope=repository%3Alibrary%2Fnginx%3Apull"))
    );
    for request in asked {
        assert_eq!(request.trust, Trust::Untrusted);
        assert!(request.url.as_str().starts_with(HUB) || request.header("authorization").is_none(), "{request:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_image_that_no_provider_could_run_is_refused_before_anything_is_paid() {
    let registry = Registry::new();
    registry.answer_for("private:1", Some(error_reply(401, "UNAUTHORIZED")));
    registry.tag("arm:1", &registry.image("arm", DOCKER, "arm64", &[]));
    registry.tag("arm:2", &registry.index("arm", &["arm64", "s390x"], &[]));
    registry.tag("chart:1", &registry.image("chart", "application/vnd.cncf.helm.config.v1+json", "", &[]));
    for (kind, image, why) in [
        (ProblemKind::ImageMissing, "nginx:1.72", "nginx:1.72 is not in its registry"),
        (ProblemKind::ImagePrivate, "private:1", "is private or does not exist"),
        (ProblemKind::ImageForOtherPlatform, "arm:1", "only for linux/arm64."),
        (ProblemKind::ImageForOtherPlatform, "arm:2", "only for linux/arm64, linux/s390x."),
        (ProblemKind::NotAnImage, "chart:1", "some other artifact"),
    ] {
        let error = Box::pin(registry.purser().deploy_app(of(image), &Host::new(), &Default::default())).await;
        let error = error.unwrap_err();
        assert_eq!((error.kind(), error.problems()[0].kind), (&ErrorKind::InvalidInput, kind));
        assert_eq!(error.advice(), [Advice::SkipImageCheck]);
        assert_says(error, &[why]);
        let lenient = registry.world.purser().with_sandbox_image_check(registry.clone());
        assert_says(plan(&lenient, of(image)).await.unwrap().text, &[why, "A real provider would reject"]);
    }
    registry.world.assert_nothing_sent();
}

#[tokio::test(start_paused = true)]
async fn an_image_that_is_pushed_after_a_refusal_is_soon_found() {
    let registry = Registry::new();
    let purser = registry.purser();
    plan(&purser, of("late")).await.unwrap_err();
    registry.tag("late:latest", &registry.image("late", OCI, "amd64", &[]));
    registry.world.clock.sleep(seconds(10)).await;
    assert_eq!(plan(&purser, of("late")).await.unwrap().remarks, []);
}

#[tokio::test(start_paused = true)]
async fn a_registry_that_is_silent_or_talks_nonsense_is_a_quick_warning() {
    let registry = Registry::new();
    let (reply, config) = (
        |status, body: &str| Some(Response::new(status, body)),
        |digest| json!({"config": {"mediaType": OCI, "digest": digest}}).to_string(),
    );
    let absent = format!("sha256:{}", "0".repeat(64));
    let circle = Response::new(302, "").with_header("location", "1");
    for (reply, why) in [
        (None, "no answer within 5 s"),
        (reply(403, "blocked by your proxy"), "HTTP 403"),
        (reply(404, "<html>"), "HTTP 404"),
        (Some(error_reply(429, "TOOMANYREQUESTS")), "HTTP 429"),
        (reply(200, "<html>"), "cannot read"),
        (reply(200, r#"{"schemaVersion": 1}"#), "cannot read"),
        (reply(200, &" ".repeat(5 << 20)), "too large"),
        (reply(200, &config("sha256:../../x")), "other than a SHA-256"),
        (reply(200, &config(&absent)), "does not give"),
        (Some(circle), "too many redirects"),
    ] {
        registry.answer_for("odd:1", reply);
        let start = registry.world.clock.elapsed();
        let plan = registry.plan(database("odd:1", "/data")).await.unwrap();
        assert!(registry.world.clock.elapsed() - start <= seconds(5));
        assert_says(&plan.text, &["odd:1", why, "Persistence was not checked for `db`", "a size that has disk"]);
        assert_eq!(plan.risks, []);
    }
    registry.tag(&format!("odd:{absent}"), &registry.image("odd", OCI, "amd64", &[]));
    assert_says(registry.plan(of(&format!("odd:1@{absent}"))).await.unwrap().text, &["does not match its digest"]);
}

#[tokio::test(start_paused = true)]
async fn data_outside_every_volume_is_a_risk() {
    let registry = Registry::new();
    for path in ["/var/lib/postgresql/data", "/var/lib//postgresql/data/pg/"] {
        assert_eq!(registry.plan(database("postgres:17", path)).await.unwrap().risks, [], "{path}");
    }
    for path in ["/var/lib/postgresql", "/var/lib/postgresql/data2", "/var/lib/postgresql/data/../x"] {
        let [risk] = registry.plan(database("postgres:17", path)).await.unwrap().risks.try_into().unwrap();
        assert_eq!(risk.name, RiskKind::EphemeralData);
        assert_says(risk.message, &[path, "declares /var/lib/postgresql/data/"]);
    }
    let (purser, policy) = (registry.purser(), Policy::approve());
    let error = Box::pin(purser.deploy_app(database("nginx:1.27", "/srv"), &policy, &Default::default())).await;
    assert_says(error.unwrap_err(), &["ephemeral-data", "declares none"]);
    registry.world.assert_nothing_sent();
}

#[tokio::test(start_paused = true)]
async fn an_update_whose_image_moves_a_volume_risks_the_data() {
    let registry = Registry::new();
    registry.tag("postgres:17.1", &registry.image("postgres", DOCKER, "amd64", &["/var/lib/postgresql/data"]));
    let spec = |image| database(image, "/var/lib/postgresql/data");
    registry.world.up("shop", spec("postgres:17"), &Host::new()).await.unwrap();
    let update = async |image| {
        let (purser, name) = (registry.purser(), "shop".parse().ok());
        Box::pin(purser.plan(name, spec(image), &Host::new(), &Default::default())).await.unwrap()
    };
    assert_eq!(update("postgres:17.1").await.risks, []);
    let [risk] = update("postgres:18").await.risks.try_into().unwrap();
    assert_eq!(risk.name, RiskKind::DataLoss);
    assert_says(risk.message, &["postgres:18 declares /var/lib/postgresql,", "will not follow"]);
    registry.answer_for("postgres:17", Some(error_reply(404, "MANIFEST_UNKNOWN")));
    assert_says(update("postgres:18").await.text, &["risk (data-loss)", "`db` runs now are not known"]);
}

#[tokio::test(start_paused = true)]
async fn without_the_check_a_plan_says_that_persistence_is_unknown() {
    let plan = World::new().plan(database("postgres:17", "/data")).await.unwrap();
    let [note] = plan.notes.try_into().unwrap();
    assert_says(note, &["Persistence was not checked for `db`, because the image check is off", "has disk"]);
}

#[tokio::test(start_paused = true)]
async fn an_image_in_a_local_engine_is_judged_without_its_registry() {
    struct Engine;
    #[async_trait]
    impl LocalImages for Engine {
        async fn local_image(&self, name: &str) -> Option<LocalImage> {
            let mut image = LocalImage::default();
            (image.platform, image.user) = ("linux/arm64".into(), "\x1b[2Jpg".into());
            (image.volumes, image.ports) = (vec!["/data".into()], vec!["5432/tcp".into()]);
            (name == "mine:1").then_some(image)
        }
    }
    let registry = Registry::new();
    let purser = registry.purser().with_local_images(Arc::new(Engine));
    let text = plan(&purser, database("mine:1", "/srv")).await.unwrap().text;
    assert_says(&text, &["mine:1 (linux/arm64; VOLUME /data; USER ", "pg; EXPOSE 5432/tcp)", "local only"]);
    assert_says(&text, &["keeps /data in `db`", "`db` expects /srv to persist"]);
    assert!(registry.asked().is_empty() && !text.contains('\x1b'));
    assert_eq!(plan(&purser, of("nginx:1.27")).await.unwrap().remarks, []);
    assert!(!registry.asked().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_replacement_is_a_risk_only_if_an_old_image_has_a_volume() {
    for (image, is_risky) in [("nginx:1.27", false), ("postgres:17", true)] {
        let (purser, options) = (Registry::new().purser(), Default::default());
        let yes = Policy::approve().accept_risk(purser_core::RiskKind::EphemeralData);
        let sized = |size: &str| flat(json!({"image": image, "size": size}));
        Box::pin(purser.up("app".parse().unwrap(), sized("docker-small"), &yes, &options)).await.unwrap();
        let replaced = Box::pin(purser.up("app".parse().unwrap(), sized("docker-nano"), &yes, &options)).await;
        assert_eq!(replaced.is_err_and(|error| error.to_string().contains("/var/lib/postgresql")), is_risky);
    }
}
