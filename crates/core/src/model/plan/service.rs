//! What a plan says of each service: what it runs, who can reach it, and what becomes of its data.

use serde::{Deserialize, Serialize};

/// One service as it would run. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlannedService {
    /// Its name, which is `app` in a spec without `services`.
    pub name: String,
    /// Its image.
    pub image: String,
    /// The name of its size.
    pub size: String,
    /// How many containers it has.
    pub replicas: u64,
    /// The ports that are open to the internet.
    pub ports: Vec<PlannedPort>,
    /// The ports that only the wallet's own services reach.
    pub private_ports: Vec<String>,
    /// The custom domain that the spec gives it.
    pub domain: Option<String>,
    /// The folders that its spec or its image says persist.
    pub data_folders: Vec<String>,
    /// The files and folders that the manifest carries to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

/// A public port. Each is open without TLS, on a port of the provider's host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PlannedPort {
    /// The port inside the container.
    pub port: u16,
    /// `tcp` or `udp`.
    pub protocol: String,
    /// Whether the provider also serves it over HTTPS.
    pub is_https: bool,
}

/// What a plan does to the data that a service has now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServiceData {
    /// The service.
    pub service: String,
    /// Where the data is; empty if that is not known.
    pub folders: Vec<String>,
    /// What becomes of it.
    pub fate: DataFate,
}

/// What becomes of a service's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DataFate {
    /// It stays.
    Kept,
    /// It stays if it lies on a disk and under a `VOLUME`, but one of those is not known.
    Unknown,
    /// It may be destroyed. One of the plan's risks says why.
    MayBeLost,
    /// It is destroyed.
    Lost,
}
