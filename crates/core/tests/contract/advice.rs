//! Next steps and listed problems, as data.

use purser_core::{Advice, Error, LimitKind, Limits, Policy, ProblemKind, RiskKind, spec::AppSpec};
use purser_sandbox::Fault;

use crate::support::*;

fn problem_kinds(error: &Error) -> Vec<ProblemKind> {
    error.problems().iter().map(|problem| problem.kind).collect()
}

#[tokio::test(start_paused = true)]
async fn a_policy_names_each_risk_and_purchase_that_it_lacks() {
    let world = World::new();
    let spec = flat(json!({"image": "quay.io/me/postgres:17", "port": 5432}));
    let error = world.deploy(spec, &Policy::approve()).await.unwrap_err();
    let accept = |risk| Advice::AcceptRisk { risk };
    assert_eq!(error.advice(), [accept(RiskKind::LikelyRejected), accept(RiskKind::PublicPort)]);

    let error = Box::pin(world.purser().fund_credit(pwr(5), &Policy::approve(), &world.options)).await.unwrap_err();
    assert_eq!(error.advice(), [Advice::FundWith { amounts: vec![pwr(5)] }]);
}

#[tokio::test(start_paused = true)]
async fn an_unfinished_deploy_advises_resuming_first() {
    let world = World::new();
    world.sandbox.inject(Fault::UploadUnavailable);
    let error = world.deploy(web(), &Host::new()).await.unwrap_err();
    let lease_uuid = world.only_lease().uuid;
    assert_eq!(error.advice(), [Advice::Resume, Advice::SeeDoctor { lease_uuid }, Advice::Close { lease_uuid }]);
}

#[tokio::test(start_paused = true)]
async fn a_wrong_size_a_limit_and_a_missing_or_empty_wallet_each_have_their_step() {
    let world = World::new();
    assert_eq!(world.plan(flat(json!({"size": "huge"}))).await.unwrap_err().advice(), [Advice::ChooseSize]);
    assert_eq!(world.without_wallet().apps().await.unwrap_err().advice(), [Advice::CreateWallet]);

    let limited = world.purser().with_limits(Limits::default().credit_per_day([pwr(1)]));
    let error = Box::pin(limited.fund_credit(pwr(5), &Host::new(), &world.options)).await.unwrap_err();
    assert_eq!(error.advice(), [Advice::RaiseLimit { limit: LimitKind::CreditPerDay }]);

    let empty = world.wallet(&[], &[pwr(TOKEN)]);
    let error = empty.plan(web()).await.unwrap_err();
    assert_eq!(error.advice(), [Advice::FundWallet { address: empty.address().clone() }]);
    assert_eq!(problem_kinds(&error), [ProblemKind::NoTokensForFees]);
}

#[tokio::test(start_paused = true)]
async fn a_mistyped_name_carries_the_nearest_one_even_of_an_app_that_has_ended() {
    let world = World::new();
    let lease = world.up("guestbook", web(), &Host::new()).await.unwrap().result.lease_uuid;
    for is_closed in [false, true] {
        if is_closed {
            world.close(lease, &Host::new()).await.unwrap();
        }
        let error = world.purser().find_app("guestbok").await.unwrap_err();
        assert_eq!(error.advice(), [Advice::UseApp { name: "guestbook".parse().unwrap() }, Advice::ListApps]);
        assert_fails(&error, "QUERY_FAILED", json!({"nearest_app": "guestbook"}));
    }
    assert_eq!(world.purser().find_app("shop").await.unwrap_err().advice(), [Advice::ListApps]);
}

#[tokio::test(start_paused = true)]
async fn an_error_that_lists_problems_gives_each_with_its_kind() {
    let error = Error::from(AppSpec::from_value(json!({"image": "nginx", "port": 0})).unwrap_err());
    assert_eq!(problem_kinds(&error), [ProblemKind::InvalidSpec; 2]);

    let world = World::new();
    let error = world.deploy(flat(json!({"env": {"PATH": "/"}})), &Policy::approve()).await.unwrap_err();
    assert_eq!((error.problems()[0].kind, &*error.problems()[0].subject), (ProblemKind::InvalidManifest, "env.PATH"));
}

#[tokio::test(start_paused = true)]
async fn a_diagnosis_and_a_status_name_their_steps() {
    let world = World::new();
    let lease_uuid = world.running(web()).await;
    assert_eq!(world.doctor(lease_uuid, &Host::new()).await.unwrap().findings[0].advice, []);
    world.sandbox.crash(lease_uuid).unwrap();
    let report = world.doctor(lease_uuid, &Host::new()).await.unwrap();
    assert_eq!(
        report.findings[0].advice,
        [Advice::SeeLogs { lease_uuid, service: None }, Advice::Restart { lease_uuid }]
    );
    assert_eq!(world.purser().status(lease_uuid).await.unwrap().advice, [Advice::Restart { lease_uuid }]);
}
