//! The inputs, and what must come of each.

use serde_json::{Value, json};

use super::hosts::{App, Input};

pub(super) struct Row {
    pub(super) name: &'static str,
    pub(super) input: Input,
    pub(super) expected: Expected,
}

pub(super) enum Expected {
    /// A plan with this value at this JSON pointer.
    Plan(&'static str, Value),
    /// An error's code, and words of its hint, in the terminal, MCP, the `manifest` kind and npm.
    Error([&'static str; 4], [&'static str; 4]),
}

const WHOAMI: App = App::Image("traefik/whoami:v1.11", 80);

const COMPOSE_FILES: App = App::ComposeFiles(&[
    ("compose.yaml", "name: shop\nservices: {web: {image: 'nginx:1.27', ports: ['80:80']}}\n"),
    ("prod.yaml", "services: {web: {image: 'nginx:1.28'}}\n"),
]);

/// `sku_id` gives the id of a size.
pub(super) fn all(sku_id: impl Fn(&str) -> String) -> Vec<Row> {
    let stack = json!({"name": "shop", "services": {
        "web": {"image": "nginx:1.27", "ports": {"80/tcp": {}}, "env": {"DATABASE": "db"}},
        "db": {"image": "postgres:17", "expose": ["5432"], "volumes": ["/var/lib/postgresql/data"]},
    }});
    let pinned = json!({"name": "shop", "image": "nginx:1.27", "port": 80, "skuUuid": sku_id("docker-nano")});
    let with_data = json!({"name": "shop", "image": "nginx:1.27", "port": 80, "volumes": ["/data"]});
    let invalid = json!({"name": "shop", "image": "nginx:1.27", "port": 80, "env": {"PATH": "/bin"}});
    let changed = json!({"name": "blog", "image": "nginx:1.28", "port": 80, "env": {"MODE": "fast"}});
    let listing_the_apps = ["`purser ls --all`", "`list_apps(all=true)`", "`ls --all`", "`list({ all: true })`"];
    let size = |size: &str| vec![("size", size.to_owned())];
    vec![
        Row {
            name: "an image and a port",
            input: Input::Plan(WHOAMI, vec![]),
            expected: Expected::Plan("/services/0/size", json!("docker-nano")),
        },
        Row {
            name: "a stack, whose database gets a size with disk",
            input: Input::Plan(App::Spec(stack), vec![]),
            expected: Expected::Plan("/services/1/size", json!("docker-small")),
        },
        Row {
            name: "data on a size without disk",
            input: Input::Plan(App::Spec(with_data), size("docker-nano")),
            expected: Expected::Plan("/risks/0/name", json!("ephemeral-data")),
        },
        Row {
            name: "a size, over a spec's skuUuid",
            input: Input::Plan(App::Spec(pinned), size("docker-small")),
            expected: Expected::Plan("/services/0/size", json!("docker-small")),
        },
        Row {
            name: "a SKU id as the size",
            input: Input::Plan(WHOAMI, size(&sku_id("docker-small"))),
            expected: Expected::Plan("/services/0/size", json!("docker-small")),
        },
        Row {
            name: "credit to buy with the lease",
            input: Input::Plan(WHOAMI, vec![("fund", "2PWR".to_owned())]),
            expected: Expected::Plan("/funding/0/amount", json!("2000000")),
        },
        Row {
            name: "two Compose files",
            input: Input::Plan(COMPOSE_FILES, vec![]),
            expected: Expected::Plan("/services/0/image", json!("nginx:1.28")),
        },
        Row {
            name: "an update of a running app",
            input: Input::Plan(App::Spec(changed), vec![]),
            expected: Expected::Plan("/action", json!("updated")),
        },
        Row {
            name: "an unknown size",
            input: Input::Plan(WHOAMI, size("enormous")),
            expected: Expected::Error(
                ["QUERY_FAILED"; 4],
                ["`purser catalog`", "`browse_catalog`", "`catalog`", "`catalog()`"],
            ),
        },
        Row {
            name: "a size that two providers offer",
            input: Input::Plan(WHOAMI, size("docker-medium")),
            expected: Expected::Error(["SKU_AMBIGUOUS"; 4], ["`--size`", "`size`", "`--size`", "`size`"]),
        },
        Row {
            name: "an invalid manifest",
            input: Input::Plan(App::Spec(invalid), vec![]),
            expected: Expected::Error(["INVALID_CONFIG"; 4], [""; 4]),
        },
        Row {
            name: "an invalid image",
            input: Input::Plan(App::Image("Nginx:not a tag", 80), vec![]),
            expected: Expected::Error(["INVALID_CONFIG"; 4], [""; 4]),
        },
        Row {
            name: "a bad amount for a plan",
            input: Input::Plan(WHOAMI, vec![("fund", "lots".to_owned())]),
            expected: Expected::Error(["INVALID_CONFIG"; 4], ["PWR"; 4]),
        },
        Row {
            name: "a bad amount of credit",
            input: Input::FundCredit("lots"),
            expected: Expected::Error(["INVALID_CONFIG"; 4], ["PWR"; 4]),
        },
        Row {
            name: "a limit that is passed",
            input: Input::Plan(WHOAMI, size("docker-large")),
            expected: Expected::Error(
                ["LIMIT_EXCEEDED"; 4],
                ["config.toml", "config.toml", "config.toml", "the option `limits`"],
            ),
        },
        Row {
            name: "a mistyped app, for status",
            input: Input::Status("blgo"),
            // MCP's tool for this is upstream's `app_status`, which keeps upstream's code for what is not a lease's id.
            expected: Expected::Error(
                ["QUERY_FAILED", "INVALID_CONFIG", "QUERY_FAILED", "QUERY_FAILED"],
                listing_the_apps,
            ),
        },
        Row {
            name: "a mistyped app, for its address",
            input: Input::Open("blgo"),
            expected: Expected::Error(["QUERY_FAILED"; 4], listing_the_apps),
        },
    ]
}
