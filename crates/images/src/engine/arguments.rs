//! Handing a build's arguments to an engine.
//!
//! Any user of the machine can read a command line, so a value goes in the engine's environment and only its name on
//! the command line. That will not do for a name that the engine itself obeys, since a file could then steer it.

use std::collections::BTreeMap;

use purser_protocol::text::clean;
use tokio::process::Command;

use crate::{BuildError, secrets::may_be_secret};

/// The starts of the names that an engine, its helpers or the system's loader read.
const OBEYED_PREFIXES: &str = "LD_ DYLD_ GLIBC_ GCONV_ MALLOC_ DOCKER BUILDX_ BUILDKIT_ BUILDAH_ _BUILDAH PODMAN_ \
    CONTAINER _CONTAINER REGISTRY_AUTH REGISTRIES_ STORAGE_ XDG_ SSL_ SSH_ GIT_ GNUPG DBUS_ OTEL_ BASH_ PYTHONPATH \
    PYTHONHOME PYTHONSTARTUP EXPERIMENTAL_ CLOUDSDK_ AWS_CONFIG AWS_SHARED NETAVARK_ CNI_ XTABLES_";
const OBEYED_NAMES: &str = "PATH HOME USER SHELL ENV IFS TMPDIR LOCPATH GODEBUG GOFLAGS NODE_OPTIONS PERL5OPT";

pub(super) fn add_to(command: &mut Command, arguments: &BTreeMap<String, String>) -> Result<(), BuildError> {
    for (name, value) in arguments {
        let is_inherited = std::env::var_os(name).is_some_and(|own| own == value.as_str());
        if is_inherited || !is_obeyed(name) {
            command.env(name, value).arg(format!("--build-arg={name}"));
        } else if may_be_secret(name, value) {
            return Err(BuildError::new(
                format!("the build argument `{}` looks secret, and the engine itself reads that name", clean(name)),
                "rename it, or export it with the same value before running purser",
            ));
        } else {
            command.arg(format!("--build-arg={name}={value}"));
        }
    }
    Ok(())
}

fn is_obeyed(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    name.ends_with("_PROXY")
        || OBEYED_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
        || OBEYED_NAMES.split(' ').any(|known| name == known)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The command line, and the names that are set in the environment.
    fn handed_over(name: &str, value: &str) -> Result<String, BuildError> {
        let mut command = Command::new("engine");
        add_to(&mut command, &[(name.to_owned(), value.to_owned())].into())?;
        let command = command.as_std();
        let words = command.get_args().chain(command.get_envs().map(|(name, _)| name));
        Ok(words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_value_stays_off_the_command_line_unless_its_name_would_steer_the_engine() {
        assert_eq!(handed_over("NPM_TOKEN", "made-up").unwrap(), "--build-arg=NPM_TOKEN NPM_TOKEN");
        assert_eq!(handed_over("LD_PRELOAD", "a.so").unwrap(), "--build-arg=LD_PRELOAD=a.so");
        assert!(handed_over("ftp_proxy", "http://me:made-up@proxy.invalid").unwrap_err().message.contains("secret"));
    }
}
