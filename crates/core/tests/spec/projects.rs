//! The record of the project that an app came from.

use purser_core::spec::{AppSpec, Origin, ProjectId};
use serde_json::json;

fn id(remote: &str) -> ProjectId {
    ProjectId::new(remote, "compose.yaml")
}

#[test]
fn every_clone_of_a_repository_gives_one_id_and_no_other_repository_gives_it() {
    let repositories: [&[&str]; 7] = [
        &[
            "https://github.com/acme/shop.git",
            "https://github.com/Acme/Shop/",
            "git@github.com:acme/shop.git",
            "git@github.com-work:acme/shop",
            "ssh://git@ssh.github.com:443/acme/shop.git",
            "https://x-access-token:hunter2@github.com/acme/shop",
            "https://me@example.com:hun/ter2@github.com/acme/shop?token=hunter2",
        ],
        &["https://github.com/acme/blog.git"],
        &["https://gitlab-ci-token:hunter2@gitlab.com/acme/shop.git", "git@gitlab.com:acme/shop.git"],
        &["https://acme@dev.azure.com/acme/web/_git/shop", "git@ssh.dev.azure.com:v3/acme/web/shop"],
        &["https://git.my-firm.test/scm/web/shop.git", "ssh://git@git.my-firm.test:7999/web/shop.git"],
        &["https://git.my-club.test/scm/web/shop.git"],
        &["/srv/git/shop.git", "file:///srv/git/shop.git", "/srv/git/shop/.git"],
    ];
    for (index, remotes) in repositories.iter().enumerate() {
        for remote in *remotes {
            let equals: Vec<_> = repositories.iter().map(|other| id(other[0]) == id(remote)).collect();
            assert!(equals[index] && equals.iter().filter(|&&is_equal| is_equal).count() == 1, "{remote}");
        }
    }
    assert_ne!(id("git@github.com:acme/shop"), ProjectId::new("git@github.com:acme/shop", "api/compose.yaml"));
}

/// Running apps carry the label, so a change in how it is made would take each for another project's.
#[test]
fn only_a_named_apps_manifest_has_the_record_and_its_form_is_fixed() {
    let mut origin = Origin::default();
    origin.provenance.project = Some(id("git@github.com:acme/shop.git"));
    let spec = AppSpec::single("nginx", 80, "s").unwrap().with_origin(origin);
    let label = r#""purser.project":"git1:b603b68e19cbe3b8f67a695d79d7e3def3fd71de93299f8f5bc9b63099909c1b""#;
    assert!(spec.manifest_json(Some(&"shop".parse().unwrap())).contains(label));
    assert!(!spec.manifest_json(None).contains("purser"));
}

#[test]
fn a_spec_cannot_set_pursers_own_labels() {
    for label in ["purser.app", "purser.volumes", "purser.project", "purser.image"] {
        let spec = json!({"image": "nginx", "port": 80, "size": "s", "labels": {label: "x"}});
        assert_eq!(AppSpec::from_value(spec).unwrap_err().problems()[0].path, format!("labels.{label}"));
    }
}
