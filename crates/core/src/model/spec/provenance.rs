//! What only the reader of an app's files can know, and a plan needs in order to see its risks.

use std::collections::BTreeMap;

use super::{AppName, BuildState, ProjectId, ServiceBuild};
use crate::model::secret::{SecretName, SecretSource};

/// The part of an [`Origin`](super::Origin) that is not shown. Only a build's arguments hold variables' values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub struct Provenance {
    /// The app's name, if nobody stated one and it was made from a folder's, a file's or an image's.
    pub guessed_name: Option<AppName>,
    /// The first file, if it lies in a git repository that has a remote.
    pub project: Option<ProjectId>,
    /// The first file's whole path on this machine.
    pub path: Option<String>,
    /// Whether a size's name holds a value that must not be shown before a plan is approved.
    pub has_withheld_size: bool,
    /// The repository that the file names for its builds.
    pub registry: Option<String>,
    /// Whether a model may have written the files.
    pub is_confined: bool,
    /// The secrets that the spec may have marks for.
    pub secrets: BTreeMap<SecretName, SecretSource>,
    /// The service that the app's address leads to, if the spec has a mark for that address.
    pub address_service: Option<String>,
    /// By their names in the spec.
    pub services: BTreeMap<String, ServiceProvenance>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub struct ServiceProvenance {
    /// The image as the file has it, if its real name is withheld.
    pub written_image: Option<String>,
    pub build: Option<ServiceBuild>,
    /// Present once a host has made the build this service's image.
    pub build_state: Option<BuildState>,
    pub gaps: Vec<Gap>,
    /// Its optional env files that do not exist.
    pub absent_env_files: Vec<String>,
    /// The public ports, such as `9000/tcp`, that only an override file which nobody named adds.
    pub override_ports: Vec<String>,
    /// Whether the file says `public: true`.
    pub is_public: bool,
    /// What was added because its image is known to need it, such as "the user postgres".
    pub additions: Vec<String>,
    /// What Compose's `restart` says.
    pub restarts: Option<RestartPolicy>,
    /// Whether its container is to start and run nothing.
    pub is_held: bool,
}

/// When a program that has ended is started again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum RestartPolicy {
    Never,
    OnFailure,
    Always,
}

/// A place in a service where a variable that is not set has left nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct Gap {
    pub place: GapPlace,
    /// The variable that is not set. It has no name if that may be the tail of a password.
    pub source: Option<String>,
    /// Whether the file allows for that, as `${NAME:-}` does.
    pub is_optional: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum GapPlace {
    /// A variable of the container.
    Variable(String),
    Entrypoint,
    Command,
    HealthCheck,
}
