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
pub use convert::{Suggestions, is_repository};
pub use loaded::{Format, Loaded};
#[doc(hidden)]
pub use project::PURSER_FILES;
pub use purser_core::spec::DEFAULT_SIZE;
pub use request::Request;

use convert::SecretsDeclared;
use import::Import;
use recognise::Start;
use variables::SecretNames;

/// Reads the app that a request names, or else the one in its folder. What goes wrong is among the findings.
pub fn load(request: &Request) -> Loaded {
    read(Import::new(request, SecretNames::Unknown))
}

/// The secrets and addresses that a project seems to have. Its override file is left out.
#[doc(hidden)]
pub fn suggest(request: &Request) -> Suggestions {
    read(Import::new(request, SecretNames::Likely)).suggestions
}

fn read(import: Import) -> Loaded {
    let loaded = match recognise::start(&import) {
        Some(Start::Spec(file)) => return plain::load(import.request, file),
        Some(Start::Compose(named)) => match convert::load(&import, named) {
            Ok(loaded) => loaded,
            Err(SecretsDeclared(names)) => return read(import.start_over(SecretNames::Declared(names))),
        },
        None => Loaded::new(None),
    };
    import.finish(loaded)
}
