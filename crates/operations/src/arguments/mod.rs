//! Arguments that several operations share.

mod app;
mod app_source;
mod duration;
mod one_or_many;
mod repository;
mod secret;
mod spec_schema;

pub(crate) use app::AppArgument;
pub use app::headline;
pub use app_source::AppFiles;
pub(crate) use app_source::{AppSource, ClosedAppSource, DescribedApp};
pub(crate) use duration::Wait;
pub use duration::parse_duration;
pub(crate) use one_or_many::{OneOrMany, one_or_many};
pub use repository::RepositoryArgument;
pub use secret::SecretArgument;
pub use spec_schema::spec_schema;
