//! What a host can render from a plan or a prompt without reading a sentence.

use purser_core::{
    Advice, DataFate, Plan, Policy, RemarkKind, RiskKind,
    spec::{AppSpec, Finding, FindingTopic, Origin, Severity},
};
use purser_protocol::{Clock, Coin};
use purser_sandbox::{Fred, NewImage};
use serde_json::Value;

use crate::support::*;

const PGDATA: &str = "/var/lib/postgresql/data";

fn world() -> World {
    let mut world = World::new().checking_images();
    world.network = world.network.with_disk("docker-small", true).with_disk("docker-nano", false);
    for name in ["nginx:1", "nginx:2"] {
        world.sandbox.publish_image(name, NewImage::default()).unwrap();
    }
    world.sandbox.publish_image("postgres:17", NewImage::default().volume(PGDATA)).unwrap();
    world.sandbox.publish_image("postgres:18", NewImage::default().volume("/var/lib/postgresql")).unwrap();
    world
}

/// The services `web` and `db`, with these keys of each replaced.
fn shop(web: Value, db: Value) -> AppSpec {
    let mut services = json!({
        "web": {"image": "nginx:1", "ports": {"80/tcp": {}, "53/udp": {}}, "env": {"OLD": "hunter2", "SAME": "1"}},
        "db": {"image": "postgres:17", "size": "docker-small", "expose": ["5432"]},
    });
    for (name, changes) in [("web", web), ("db", db)] {
        services[name].as_object_mut().unwrap().extend(changes.as_object().cloned().unwrap_or_default());
    }
    stack(json!({"services": services, "customDomain": DOMAIN, "serviceName": "web"}))
}

async fn running_shop() -> World {
    let world = world();
    world.up("shop", shop(json!({}), json!({})), &Host::new()).await.unwrap();
    tokio::time::sleep(seconds(15)).await;
    world
}

async fn plan(world: &World, spec: AppSpec) -> Plan {
    Box::pin(world.purser().plan("shop".parse().ok(), spec, &Host::new(), &world.options)).await.unwrap()
}

fn differences(plan: &Plan) -> Vec<String> {
    plan.differences.iter().map(ToString::to_string).collect()
}

fn kinds(plan: &Plan) -> Vec<RemarkKind> {
    plan.remarks.iter().map(|remark| remark.kind).collect()
}

#[tokio::test(start_paused = true)]
async fn a_first_deploy_lists_each_service_with_its_cost_and_one_fee_ceiling() {
    let world = world();
    let plan = plan(&world, shop(json!({"replicas": 2}), json!({}))).await;
    let ports =
        json!([{"port": 80, "protocol": "tcp", "isHttps": true}, {"port": 53, "protocol": "udp", "isHttps": false}]);
    let web = json!({
        "name": "web", "image": "nginx:1", "size": "docker-nano", "replicas": 2,
        "ports": ports, "privatePorts": [], "domain": DOMAIN, "dataFolders": [],
    });
    let db = json!({
        "name": "db", "image": "postgres:17", "size": "docker-small", "replicas": 1,
        "ports": [], "privatePorts": ["5432"], "domain": null, "dataFolders": [PGDATA],
    });
    assert_eq!(json!(plan.services), json!([web, db]));
    assert!(plan.differences.is_empty() && plan.data.is_empty() && !plan.restarts);
    assert_eq!((&plan.cost_per_month, &plan.previous_cost_per_month), (&plan.cost.for_hours(720), &None));
    let most = plan.fees.at_most.clone().unwrap();
    assert_eq!(most.amount, Coin::total(&plan.fees.ceiling, &plan.fees.create_lease.coins[0].denom));
    let lasts = plan.credit_lasts_until.unwrap().duration_since(world.clock.now()).as_secs();
    assert!(lasts.abs_diff(plan.credit[0].runway_seconds.unwrap() as i64) < 60);
    assert_eq!(
        (kinds(&plan), plan.warnings.len(), plan.notes.len()),
        (vec![RemarkKind::Persistence, RemarkKind::Unsupervised, RemarkKind::Unsupervised, RemarkKind::NoBackup], 1, 3)
    );
}

#[tokio::test(start_paused = true)]
async fn an_update_gives_each_difference_and_no_value() {
    let world = running_shop().await;
    let web = json!({"image": "nginx:2", "env": {"NEW": "swordfish", "SAME": "2"}, "args": ["--key", "opensesame"]});
    let plan = plan(&world, shop(web, json!({}))).await;
    let image = json!({
        "sign": "changed", "service": "web", "subject": "image", "key": null, "before": "nginx:1", "after": "nginx:2",
    });
    assert_eq!(json!(plan.differences[0]), image);
    assert_eq!(
        differences(&plan)[1..],
        ["+ web variable NEW", "~ web variable SAME", "- web variable OLD", "~ web arguments"]
    );
    assert_eq!(plan.changes[..2], ["web: image nginx:1 -> nginx:2", "web: variables added: NEW"]);
    assert_omits(json!(plan), &["hunter2", "swordfish", "opensesame"]);
    assert_eq!(json!(plan.data), json!([{"service": "db", "folders": [PGDATA], "fate": "kept"}]));
    assert!(plan.restarts && plan.fees.at_most.is_none());
    assert_eq!(plan.warnings, ["The data of db has no backup. Name a bucket under `x-purser.backup`."]);
    assert_eq!(plan.previous_cost_per_month, Some(plan.cost_per_month));
}

#[tokio::test(start_paused = true)]
async fn data_that_an_image_or_a_replacement_puts_at_stake_is_named_by_its_service() {
    let world = running_shop().await;
    let upgrade = plan(&world, shop(json!({}), json!({"image": "postgres:18"}))).await;
    assert_eq!((upgrade.data[0].service.as_str(), upgrade.data[0].fate), ("db", DataFate::MayBeLost));

    let resized = plan(&world, shop(json!({"size": "docker-small", "replicas": 2}), json!({}))).await;
    assert_eq!(differences(&resized), ["~ web size docker-nano -> docker-small", "~ web replicas 1 -> 2"]);
    assert_eq!(json!(resized.data), json!([{"service": "db", "folders": [PGDATA], "fate": "lost"}]));
    assert!(resized.previous_cost_per_month.unwrap()[0].amount < resized.cost_per_month[0].amount);
    assert!(resized.fees.at_most.unwrap().amount > &resized.fees.create_lease.coins[0].amount * 2);
    assert_eq!(resized.replaces, [world.only_lease().uuid]);
}

#[tokio::test(start_paused = true)]
async fn one_sentence_names_every_service_that_it_is_true_of() {
    let services = json!({"one": {"image": "postgres:17"}, "two": {"image": "postgres:17"}});
    let plan = plan(&world(), stack(json!({"services": services}))).await;
    let [risk] = plan.risks.try_into().unwrap();
    assert_eq!((risk.name, risk.advice), (RiskKind::EphemeralData, vec![Advice::ChooseSize]));
    assert_says(risk.message, &["`one`, `two` keep data"]);
}

#[tokio::test(start_paused = true)]
async fn a_files_doubt_about_a_registry_gives_way_to_the_plans_risk() {
    let mut finding = Finding::new(Severity::Warning, "image", "providers may refuse quay.io");
    finding.topic = Some(FindingTopic::Registry);
    let mut origin = Origin::default();
    origin.findings.push(finding);
    let plan = plan(&World::new(), flat(json!({"image": "quay.io/me/app:1"})).with_origin(origin)).await;
    assert_eq!((plan.risks[0].name, plan.risks.len(), plan.warnings.len()), (RiskKind::LikelyRejected, 1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_summary_names_the_app_and_leaves_out_its_id_and_the_risks() {
    let world = running_shop().await;
    world.sandbox.set_retention(Fred::First, true).unwrap();
    let lease = world.only_lease().uuid;
    world.up("shop", shop(json!({"image": "nginx:2"}), json!({})), &Policy::approve()).await.unwrap();
    let purser = world.purser();
    let host = Host::new();
    Box::pin(purser.restart(lease, &host, &world.options)).await.unwrap();
    Box::pin(purser.rollback(lease, &host, &world.options)).await.unwrap();
    world.domain(json!({"action": "clear", "leaseUuid": lease}), &host).await.unwrap();
    world.close(lease, &host).await.unwrap();
    Box::pin(purser.restore(lease, &host, &world.options)).await.unwrap();

    let prompts = host.seen().prompts;
    let expected =
        ["Restart shop", "~ web image nginx:2 -> nginx:1", "domain of web of shop", "Close shop", "Restore shop"];
    assert_eq!(prompts.len(), expected.len());
    for (prompt, words) in prompts.iter().zip(expected) {
        assert_says(&prompt.summary, &[words, "fee"]);
        assert_omits(&prompt.summary, &[&lease.to_string(), "risk ("]);
        assert_says(&prompt.text, &[&lease.to_string()]);
    }
    assert_eq!(prompts[3].risks[0].name, RiskKind::DataLoss);
}
