//! One way in which an app would differ from what runs now, and how that is put in words.

use std::fmt;

use purser_protocol::text::clean;
use serde::{Deserialize, Serialize};

use crate::model::MOVE_LABEL;

/// How many keys one line lists.
const MAX_LISTED: usize = 12;

/// One change to an app. It never holds the value of a variable, a label or a command line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Difference {
    /// Whether the thing comes, changes or goes.
    pub sign: Sign,
    /// The service, unless the change is to the whole app.
    pub service: Option<String>,
    /// What sort of thing it is.
    pub subject: Subject,
    /// Which one, where a service can have several: a variable's name, a port or a folder.
    pub key: Option<String>,
    /// What it was, if that may be shown.
    pub before: Option<String>,
    /// What it becomes, if that may be shown.
    pub after: Option<String>,
}

/// What becomes of the subject of a [`Difference`]. It is shown as `+`, `~` or `-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Sign {
    /// It is new.
    Added,
    /// It stays, and is different.
    Changed,
    /// It goes.
    Removed,
}

/// What a [`Difference`] is about. It is shown as a noun, such as `health check`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Subject {
    /// A whole service. `before` or `after` is its image.
    Service,
    /// The name of a service's image.
    Image,
    /// The build that the tag in `key` stands for. Without `before` and `after`, the tag is only pulled again.
    Build,
    /// A variable.
    Variable,
    /// A secret that lives with the app.
    Secret,
    /// A label.
    Label,
    /// A port that is open to the internet, such as `80/tcp`.
    Port,
    /// A port that only the wallet's own services reach.
    PrivatePort,
    /// A folder that is expected to persist.
    Volume,
    /// A folder in memory.
    Tmpfs,
    /// A service that must start first.
    Dependency,
    /// What replaces the image's `ENTRYPOINT`.
    Entrypoint,
    /// What replaces the image's `CMD`.
    Arguments,
    /// The user that the container runs as.
    User,
    /// The health check.
    HealthCheck,
    /// The time that a container has to stop.
    StopGracePeriod,
    /// Whether an init process runs.
    Init,
    /// The size's name.
    Size,
    /// The number of containers.
    Replicas,
    /// The provider's id.
    Provider,
    /// A custom domain.
    Domain,
    /// A manifest that cannot be compared part by part.
    Manifest,
    /// The copy of the manifest that the provider keeps, which is put right. The app itself stays the same.
    StoredManifest,
    /// A file or a folder that the manifest carries to the container.
    File,
    /// The folder in which a service's program starts.
    WorkingFolder,
    /// A job that runs inside the service or, with no `key`, whether the service is a job.
    Job,
    /// Whether the service is held back, and so runs nothing.
    Hold,
    /// Whether the service is started again when it dies.
    Supervision,
    /// The app's backups. `before` and `after` are the repository, or how often snapshots are taken and how many are kept.
    Backup,
}

impl Difference {
    /// Whether it is of the label that says how far a move has come.
    #[doc(hidden)]
    pub fn marks_move(&self) -> bool {
        self.subject == Subject::Label && self.key.as_deref() == Some(MOVE_LABEL)
    }

    pub(crate) fn of_app(sign: Sign, subject: Subject) -> Self {
        Self { sign, service: None, subject, key: None, before: None, after: None }
    }

    pub(crate) fn of_service(sign: Sign, service: &str, subject: Subject) -> Self {
        Self { service: Some(clean(service)), ..Self::of_app(sign, subject) }
    }

    pub(crate) fn added_service(service: &str, image: String) -> Self {
        Self { after: Some(image), ..Self::of_service(Sign::Added, service, Subject::Service) }
    }

    pub(crate) fn with_key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub(crate) fn with_values(self, before: impl ToString, after: impl ToString) -> Self {
        Self { before: Some(before.to_string()), after: Some(after.to_string()), ..self }
    }
}

/// As `~ web image a -> b` or `+ web variable TOKEN`.
impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.sign)?;
        self.service.iter().try_for_each(|service| write!(f, " {service}"))?;
        write!(f, " {}", self.subject)?;
        self.key.iter().try_for_each(|key| write!(f, " {key}"))?;
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => write!(f, " {before} -> {after}"),
            (Some(only), None) | (None, Some(only)) => write!(f, " {only}"),
            (None, None) => Ok(()),
        }
    }
}

impl fmt::Display for Sign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Added => "+",
            Self::Changed => "~",
            Self::Removed => "-",
        })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Service => "service",
            Self::Image => "image",
            Self::Build => "build",
            Self::Variable => "variable",
            Self::Secret => "secret",
            Self::Label => "label",
            Self::Port => "public port",
            Self::PrivatePort => "private port",
            Self::Volume => "volume",
            Self::Tmpfs => "tmpfs",
            Self::Dependency => "dependency",
            Self::Entrypoint => "entrypoint",
            Self::Arguments => "arguments",
            Self::User => "user",
            Self::HealthCheck => "health check",
            Self::StopGracePeriod => "stop grace period",
            Self::Init => "init",
            Self::Size => "size",
            Self::Replicas => "replicas",
            Self::Provider => "provider",
            Self::Domain => "domain",
            Self::Manifest => "manifest",
            Self::StoredManifest => "stored manifest",
            Self::File => "file",
            Self::WorkingFolder => "working folder",
            Self::Job => "job",
            Self::Hold => "hold",
            Self::Supervision => "supervision",
            Self::Backup => "backup",
        })
    }
}

/// Lines such as `web: image a -> b`. Neighbours that differ only in their keys share a line.
pub(crate) fn describe_differences(differences: &[Difference]) -> Vec<String> {
    let share_a_line = |one: &Difference, next: &Difference| {
        one.sign == next.sign
            && one.service == next.service
            && one.subject == next.subject
            && one.subject != Subject::Build
    };
    differences.chunk_by(share_a_line).filter_map(describe_group).collect()
}

fn describe_group(group: &[Difference]) -> Option<String> {
    let Difference { sign, service, subject, key, before, after } = group.first()?;
    let verb = match sign {
        Sign::Added => "added",
        Sign::Changed => "changed",
        Sign::Removed => "removed",
    };
    let what = match (subject, key, before, after) {
        (Subject::Service, _, _, Some(image)) => format!("{verb}, with {image}"),
        (Subject::Service, ..) => verb.to_owned(),
        (Subject::Build, Some(tag), Some(before), Some(after)) => format!("image {tag}, build {before} -> {after}"),
        (Subject::Build, Some(tag), ..) => format!("image {tag} is pulled again"),
        (Subject::Manifest, ..) => "the manifest changes".to_owned(),
        (Subject::StoredManifest, ..) => "none, but this manifest is sent again".to_owned(),
        (Subject::Backup, _, None, Some(repository)) => format!("backup added, to {repository}"),
        (_, _, Some(before), Some(after)) => format!("{subject} {before} -> {after}"),
        (_, Some(_), ..) => format!("{} {verb}: {}", plural(*subject), list_keys(group)),
        _ => format!("{subject} {verb}"),
    };
    Some(match service {
        Some(service) => format!("{service}: {what}"),
        None => what,
    })
}

fn plural(subject: Subject) -> String {
    match subject {
        Subject::Tmpfs => subject.to_string(),
        Subject::Dependency => "dependencies".to_owned(),
        _ => format!("{subject}s"),
    }
}

fn list_keys(group: &[Difference]) -> String {
    let keys: Vec<_> = group.iter().take(MAX_LISTED).filter_map(|difference| difference.key.as_deref()).collect();
    match group.len().saturating_sub(MAX_LISTED) {
        0 => keys.join(", "),
        more => format!("{} and {more} more", keys.join(", ")),
    }
}
