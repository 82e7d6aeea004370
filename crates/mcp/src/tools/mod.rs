//! The tools. Each translates arguments into one flow or read, and its result into JSON.

mod apps;
mod catalog;
mod leases;
mod maintenance;
mod orchestrated;
mod providers;
mod views;

use crate::{
    Tool,
    arguments::{Kind, Parameter, optional, required},
};

pub(crate) const ALL: [&[Tool]; 6] =
    [orchestrated::TOOLS, apps::TOOLS, maintenance::TOOLS, catalog::TOOLS, leases::TOOLS, providers::TOOLS];

const LEASE_ABOUT: &str = "The UUID of the app's lease, or the app's name. list_apps gives both.";
const LEASE: Parameter = required("lease_uuid", Kind::Text, LEASE_ABOUT);
const TENANT: Parameter = optional("tenant", Kind::Text, "A wallet's address. The default is the user's own.");

/// The keys of the result of `up`: three of its own, and then a `DeployResult`'s.
const UP_RESULT: &[(&str, &str)] = &[
    ("name", "string"),
    ("action", "string"),
    ("creditRunsOutAt?", "string"),
    ("leaseUuid", "string"),
    ("providerUuid", "string"),
    ("leaseState", "string"),
    ("urls", "array"),
    ("tcpAddresses?", "array"),
    ("warnings?", "array"),
    ("customDomain?", "string"),
    ("manifestPath", "string"),
];
const DEPLOY_RESULT: &[(&str, &str)] = UP_RESULT.split_at(3).1;
