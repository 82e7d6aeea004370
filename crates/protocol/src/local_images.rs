//! Images that are at hand without a registry.

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::Shared;

/// A container engine, which may have images that no registry does.
#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
pub trait LocalImages: Shared {
    /// The image that a manifest means by `name`, if it would be run from the engine and may exist nowhere else.
    async fn local_image(&self, name: &str) -> Option<LocalImage>;
}

/// What an image declares, in its own words.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LocalImage {
    /// The engine's id for it, which changes with each build; empty if the engine gave none.
    pub id: String,
    /// Such as `linux/amd64`.
    pub platform: String,
    /// Its `VOLUME`s.
    pub volumes: Vec<String>,
    /// Its `USER`, or nothing.
    pub user: String,
    /// What it `EXPOSE`s, such as `80/tcp`.
    pub ports: Vec<String>,
    #[doc(hidden)]
    pub start: ImageStart,
}

/// How an image starts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub struct ImageStart {
    pub entrypoint: Vec<String>,
    pub command: Vec<String>,
    /// Each as `NAME=value`.
    pub env: Vec<String>,
    pub user: String,
    pub working_dir: String,
    /// Such as `SIGQUIT`, or nothing.
    pub stop_signal: String,
    /// The instructions that built it.
    pub history: Vec<String>,
}

impl ImageStart {
    /// From an image's configuration, in the form that registries keep.
    pub fn of(configuration: &Value) -> Self {
        let settings = &configuration["config"];
        let items = |list: &'_ Value| list.as_array().cloned().unwrap_or_default().into_iter();
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let texts = |list: &Value| items(list).map(|item| text(&item)).collect();
        Self {
            // A Dockerfile clears its base's entrypoint with `[""]`.
            entrypoint: if settings["Entrypoint"] == json!([""]) { Vec::new() } else { texts(&settings["Entrypoint"]) },
            command: texts(&settings["Cmd"]),
            env: texts(&settings["Env"]),
            user: text(&settings["User"]),
            working_dir: text(&settings["WorkingDir"]),
            stop_signal: text(&settings["StopSignal"]),
            history: items(&configuration["history"]).map(|step| text(&step["created_by"])).collect(),
        }
    }
}
