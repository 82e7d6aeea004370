//! What a plan has to say beside its risks: warnings, which the user can act on now, and notes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::advice::Advice;

/// A warning or a note. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Remark {
    /// What it is about.
    pub kind: RemarkKind,
    /// Whether the user can act on it now. Otherwise it is a note.
    pub is_warning: bool,
    /// Whole sentences, which name no host's command or flag.
    pub message: String,
    /// The steps that the message names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<Advice>,
}

/// The kinds of [`Remark`]. Each is always a warning, or always a note.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RemarkKind {
    /// The wallet cannot go ahead with the plan.
    Blocked,
    /// The wallet has little left for fees.
    FewTokensForFees,
    /// The wallet might afterwards be unable to pay for closing its leases.
    NoFeesForClosing,
    /// The credit runs out within a day, or there is none.
    CreditLow,
    /// The wallet lacks credit, which this plan buys.
    CreditNeeded,
    /// Credit was asked for, and none is bought.
    CreditNotBought,
    /// An item has no price.
    Unpriced,
    /// Another lease runs the same manifest.
    AlreadyRunning,
    /// Whether an open lease is this app already cannot be told.
    NameUnknown,
    /// The name was guessed, and the app that has it may be another project's.
    OtherProject,
    /// The lease is empty, although the provider has an earlier lease's data.
    DataRetained,
    /// The lease first starts on the manifest that it was paid for.
    EarlierVersionStarts,
    /// The provider reports a fault of its own.
    ProviderDegraded,
    /// The journal ends with this process.
    JournalInMemory,
    /// A domain is released.
    DomainReleased,
    /// A domain that the spec does not name stays.
    DomainKept,
    /// A domain moves to the new lease.
    DomainMoves,
    /// A domain's service has no port to route to.
    DomainUnserved,
    /// A domain answers only after the provider's next sweep.
    DomainDelayed,
    /// The containers are recreated.
    ContainersRecreated,
    /// Why the manifest that runs already is sent again.
    ManifestSentAgain,
    /// A failed update could not be undone.
    NoWayBack,
    /// One more failure could close the lease.
    LastFailure,
    /// An old lease is ended.
    LeaseReplaced,
    /// The old and the new lease share service names for a while.
    ServiceNamesShared,
    /// An image's tag now stands for another build.
    TagMoved,
    /// Nobody can say whether a tag has moved.
    TagUnchecked,
    /// An image was read from a container engine.
    LocalImage,
    /// A registry did not say whether it has an image.
    ImageUnchecked,
    /// A provider would refuse an image.
    ImageRefused,
    /// A service is served from a port that its image does not expose.
    PortNotExposed,
    /// Which folders outlast a restart.
    Persistence,
    /// Whether a folder outlasts a restart is not known: its image is unchecked, or its size may have no disk.
    PersistenceInDoubt,
    /// A service with data has a size with no disk.
    SizeWithoutDisk,
    /// A size was chosen for a service, and may not suit it.
    SizeGuessed,
    /// A size with disk was chosen for a service.
    SizeChosen,
    /// The app may behave differently from what its files say.
    FileWarning,
    /// The spec differs from its files in a way that is unlikely to be noticed.
    FileNote,
    /// The plan was made without building an image, so it knows nothing of that image.
    NotBuilt,
    /// A well-known image is given the user or the folders that it needs.
    Addition,
    /// When a job runs, and what it costs.
    Job,
    /// An image is derived from a service's own.
    DerivedImage,
    /// A service cannot be given the launcher, so each of its crashes counts against the lease.
    Unsupervised,
    /// A secret gets its first value.
    SecretCreated,
    /// A value that the app has already becomes a secret.
    SecretKept,
    /// The app's files no longer declare a secret that it uses.
    SecretNotDeclared,
    /// The secrets were read from this machine's copy of a manifest.
    SecretsFromCopy,
    /// The app is given its address by an update that follows.
    AddressFollows,
    /// A service keeps data, of which no snapshots are taken.
    NoBackup,
    /// The app's repository is new, and so has none of its earlier snapshots.
    RepositoryCreated,
    /// What is backed up, where to and how often.
    Backup,
    /// The new lease starts on the old one's data or on a snapshot, and how long the app is down for that.
    DataMoves,
    /// A lease that is held for a move runs its app again.
    BackInService,
}

impl RemarkKind {
    fn is_warning(self) -> bool {
        use RemarkKind::*;
        match self {
            Blocked | FewTokensForFees | NoFeesForClosing | CreditLow | CreditNotBought | Unpriced => true,
            AlreadyRunning | NameUnknown | OtherProject | DataRetained | EarlierVersionStarts => true,
            ProviderDegraded | JournalInMemory | DomainReleased | DomainMoves | DomainUnserved => true,
            NoWayBack | LastFailure | TagMoved | ImageRefused | PortNotExposed => true,
            SizeWithoutDisk | SizeGuessed | FileWarning | NotBuilt => true,
            SecretNotDeclared | SecretsFromCopy => true,
            NoBackup | RepositoryCreated => true,
            Backup | DataMoves | BackInService => false,
            SecretCreated | SecretKept | AddressFollows => false,
            CreditNeeded | DomainKept | DomainDelayed | ContainersRecreated | ManifestSentAgain => false,
            LeaseReplaced | ServiceNamesShared | TagUnchecked | LocalImage | ImageUnchecked => false,
            Persistence | PersistenceInDoubt | SizeChosen | FileNote | Addition | Job | DerivedImage | Unsupervised => {
                false
            }
        }
    }

    pub(crate) fn saying(self, message: impl Into<String>) -> Remark {
        Remark { kind: self, is_warning: self.is_warning(), message: message.into(), advice: Vec::new() }
    }
}

impl Remark {
    pub(crate) fn advise(mut self, advice: Advice) -> Self {
        self.advice.push(advice);
        self
    }
}

/// As `warning: message` or `note: message`.
impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", if self.is_warning { "warning" } else { "note" }, self.message)
    }
}
