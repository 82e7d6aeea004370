//! Reads a Compose file or an app spec, and reports all that a provider cannot run as written.
//!
//! [`load`] is how every host reads an app from disk. It opens no socket, and sees no variables but those that
//! its [`Request`] hands in. In a git repository it runs `git remote -v`, to tell one project from another.
//!
//! ```
//! use purser_compose::{Request, load};
//!
//! let text = "name: hello\nservices: {web: {image: 'traefik/whoami:${TAG}', ports: ['80:80']}}";
//! let loaded = load(&Request::new(".").text("the example", text).variables([("TAG", "v1.11")]).confined());
//! let (name, spec) = loaded.app()?;
//! assert_eq!(name.as_str(), "hello");
//! assert_eq!(spec.origin().variables, ["TAG"]);
//! # Ok::<(), purser_core::Error>(())
//! ```

mod convert;
mod disk;
mod dockerfile;
mod field;
mod git;
mod import;
mod loaded;
mod plain;
mod project;
mod recognise;
mod redaction;
mod request;
mod value;
mod variables;

#[doc(hidden)]
pub use convert::is_repository;
pub use loaded::{Format, Loaded};
#[doc(hidden)]
pub use project::PURSER_FILES;
pub use purser_core::spec::DEFAULT_SIZE;
pub use request::Request;

use import::Import;
use recognise::Start;

/// Reads the app that a request names, or else the one in its folder. What goes wrong is among the findings.
pub fn load(request: &Request) -> Loaded {
    let import = Import::new(request);
    let loaded = match recognise::start(&import) {
        Some(Start::Spec(file)) => return plain::load(request, file),
        Some(Start::Compose(named)) => convert::load(&import, named),
        None => Loaded::new(None),
    };
    import.finish(loaded)
}
