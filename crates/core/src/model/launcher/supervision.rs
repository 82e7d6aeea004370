//! Whether and how the launcher starts a program again.

use purser_protocol::{ImageStart, manifest::Service};
use serde::{Deserialize, Serialize};

use super::shell::quoted;
use crate::model::spec::{KnownImage, RestartPolicy};

/// Fred gives each service with no health check this long to die in, and looks at one after another.
const PROVIDER_WAIT_SECONDS: usize = 5;
/// A database that fails while it first sets itself up must not be restarted, since it would then skip the rest.
const DATABASE_SETUP_SECONDS: usize = 120;
const FORWARDED_SIGNALS: [&str; 7] = ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "WINCH"];
/// These are init systems, which refuse to run unless they are the first process.
const FIRST_PROCESSES: [&str; 3] = ["/init", "/sbin/init", "/lib/systemd/systemd"];

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Supervision {
    /// Without `SIG`.
    stop_signal: String,
    /// Whether an exit with status 0 is its end.
    may_end: bool,
    /// Whether the launcher stays only so that the program can be frozen, and ends when that does.
    #[serde(default)]
    pub(super) runs_once: bool,
    /// With no health check, how long it must have lived before an exit, and before a kill, for a good start.
    good_start_seconds: Option<(usize, usize)>,
}

impl Supervision {
    /// `None` if the image cannot be supervised. `unchecked_services` counts the app's that have no health check.
    ///
    /// A container's first process cannot be frozen, so the launcher stays in a service that `is_backed_up`.
    pub(super) fn of(
        service: &Service,
        image: &ImageStart,
        policy: RestartPolicy,
        unchecked_services: usize,
        is_backed_up: bool,
    ) -> Option<Self> {
        let program = [&service.command, &image.entrypoint, &service.args, &image.command]
            .into_iter()
            .find_map(|words| words.first());
        let stop_signal = match image.stop_signal.trim_start_matches("SIG") {
            "" | "15" => "TERM",
            "2" => "INT",
            "3" => "QUIT",
            name => name,
        };
        let must_be_first = program.is_some_and(|program| FIRST_PROCESSES.contains(&program.as_str()));
        let runs_once = policy == RestartPolicy::Never || !FORWARDED_SIGNALS.contains(&stop_signal);
        if must_be_first || (runs_once && !is_backed_up) {
            return None;
        }
        Some(Self {
            stop_signal: stop_signal.to_owned(),
            may_end: policy == RestartPolicy::OnFailure,
            runs_once,
            good_start_seconds: good_start_seconds(service, unchecked_services),
        })
    }

    /// The last steps of a launcher. `tmpfs` are the service's own folders in memory.
    pub(super) fn steps(&self, tmpfs: &[String]) -> String {
        let (exit, kill) =
            self.good_start_seconds.map(|(exit, kill)| (exit.to_string(), kill.to_string())).unwrap_or_default();
        let memory: Vec<_> = ["/tmp", "/run"].into_iter().chain(tmpfs.iter().map(String::as_str)).map(quoted).collect();
        let settings = [
            ("stop_signal", self.stop_signal.as_str()),
            ("memory", &memory.join(" ")),
            ("may_end", if self.may_end { "yes" } else { "" }),
            ("runs_once", if self.runs_once { "yes" } else { "" }),
            ("exit_seconds", &exit),
            ("kill_seconds", &kill),
        ];
        settings.map(|(name, value)| format!("purser_{name}={}\n", quoted(value))).concat() + "supervise \"$@\"\n"
    }
}

/// How long a program with no health check must live before an exit, and before a kill, to have started well.
pub(super) fn good_start_seconds(service: &Service, unchecked_services: usize) -> Option<(usize, usize)> {
    // Whatever the provider would have taken for a failed start still is one.
    let watched = PROVIDER_WAIT_SECONDS * unchecked_services;
    let known = service.image.parse().ok().and_then(|name| KnownImage::of(&name));
    let before_exit =
        if known.is_some_and(KnownImage::keeps_data) { watched.max(DATABASE_SETUP_SECONDS) } else { watched };
    (!has_health_check(service)).then_some((before_exit, watched))
}

pub(super) fn has_health_check(service: &Service) -> bool {
    service.health_check.as_ref().is_some_and(|check| check.is_active())
}
