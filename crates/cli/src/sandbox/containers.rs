//! Whether the sandbox's containers are real, and in which engine.

use std::{path::PathBuf, str::FromStr};

use console::{Term, style};
use purser_protocol::text::clean_to;
use purser_sandbox::{Engine, Placement};

use super::{
    FAILED,
    engine_sockets::{local_socket, usual_sockets},
};
use crate::{failure::Failure, output, terminal::Verbosity, variables};

pub(super) const VARIABLE: &str = "PURSER_SANDBOX_CONTAINERS";

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Off,
    Auto,
    On,
}

impl FromStr for Mode {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match &*text.to_ascii_lowercase() {
            "off" => Ok(Self::Off),
            "auto" => Ok(Self::Auto),
            "on" => Ok(Self::On),
            _ => Err(()),
        }
    }
}

impl Mode {
    fn read() -> Result<Self, Failure> {
        Ok(variables::parsed(VARIABLE, "off, auto or on")?.unwrap_or(Self::Auto))
    }
}

pub(super) enum Containers {
    Real(Engine),
    /// With the reason, unless that was asked for.
    Simulated(Option<String>),
}

impl Containers {
    /// With `off`, nothing is looked for.
    pub(super) fn choose() -> Result<Self, Failure> {
        let mode = Mode::read()?;
        if mode == Mode::Off {
            return Ok(Self::Simulated(None));
        }
        match find(variables::text("DOCKER_HOST")?.as_deref(), usual_sockets) {
            Ok(engine) => Ok(Self::Real(engine.on_notice(show).with_remedies(purser_core::remedy_for_log))),
            Err(why) if mode == Mode::Auto => Ok(Self::Simulated(Some(why))),
            Err(why) => Err(Failure::failed(FAILED, format!("{VARIABLE} is on, but {why}"))
                .hint(format!("start Docker or Podman's API service, or set {VARIABLE}=off to simulate containers"))),
        }
    }

    pub(super) fn engine(&self) -> Option<&Engine> {
        match self {
            Self::Real(engine) => Some(engine),
            Self::Simulated(_) => None,
        }
    }

    /// Ends a sentence that has begun with the sandbox's money, and adds a line for each exception.
    pub(super) fn describe(&self, placement: &Placement) -> String {
        let mut lines = vec![match self {
            Self::Real(engine) => format!("containers run for real, at {}.", output::path(engine.socket())),
            Self::Simulated(None) => "containers are simulated, not run.".to_owned(),
            Self::Simulated(Some(why)) => format!("containers are simulated, not run: {why}."),
        }];
        match placement.simulated {
            0 => {}
            1 => lines.push("One app was deployed without an engine, and stays simulated until it is closed.".into()),
            n => lines.push(format!("{n} apps were deployed without an engine, and stay simulated until closed.")),
        }
        lines.extend(placement.out_of_reach.iter().map(|socket| {
            format!(
                "Some apps have real containers at {}. They are shown as last seen, and only a command with that \
                 engine can change or remove them.",
                clean_to(socket, 512)
            )
        }));
        lines.join("\n")
    }
}

/// The same for a sandbox that another process serves, which exports what it does.
pub(crate) fn served() -> Result<&'static str, Failure> {
    Ok(match Mode::read()? {
        Mode::Off => "containers are simulated, not run.",
        Mode::On => "containers run for real, in its server's engine.",
        Mode::Auto => "its server says whether containers run or are simulated.",
    })
}

/// The engine that `DOCKER_HOST` names, and no other; without that, the first of the usual ones that answers.
fn find(docker_host: Option<&str>, usual: impl FnOnce() -> Vec<PathBuf>) -> Result<Engine, String> {
    let sockets = match docker_host {
        // Ports are published on the engine's own loopback, so one on another machine would be of no use.
        Some(host) => {
            vec![
                local_socket(host)
                    .ok_or("DOCKER_HOST does not name a local socket, such as unix:///var/run/docker.sock")?,
            ]
        }
        None => usual().into_iter().filter(|socket| socket.exists()).collect(),
    };
    let mut first_fault = None;
    for socket in sockets {
        match Engine::connect(socket) {
            Ok(engine) => return Ok(engine),
            Err(error) => _ = first_fault.get_or_insert(clean_to(&error.to_string(), 700)),
        }
    }
    Err(first_fault.unwrap_or_else(|| "no Docker or Podman was found".to_owned()))
}

fn show(notice: &str) {
    if Verbosity::read() == Verbosity::Quiet {
        return;
    }
    // A spinner may be on this line. It draws itself again on the next.
    let terminal = Term::stderr();
    if terminal.is_term() {
        _ = terminal.clear_line();
    }
    output::say(format!("{} {notice}", style("sandbox:").for_stderr().dim()));
}

#[cfg(all(test, unix))]
mod tests {
    use std::{
        io::{BufRead, BufReader, Write},
        os::unix::net::UnixListener,
        path::Path,
    };

    use super::*;

    /// A socket that answers every request as an engine answers a ping.
    fn stand_in(path: &Path) -> PathBuf {
        let listener = UnixListener::bind(path).unwrap();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nOK");
            }
        });
        path.canonicalize().unwrap()
    }

    #[test]
    fn the_first_usual_socket_that_answers_is_used_under_its_real_path() {
        let folder = tempfile::tempdir().unwrap();
        let [absent, stale, link, first, second] = ["a", "b", "c", "d", "e"].map(|name| folder.path().join(name));
        std::fs::write(&stale, "").unwrap();
        let (first, second) = (stand_in(&first), stand_in(&second));
        std::os::unix::fs::symlink(&first, &link).unwrap();
        assert_eq!(find(None, || vec![absent.clone(), stale.clone(), link, second]).unwrap().socket(), first);
        assert_eq!(find(None, || vec![absent.clone()]).unwrap_err(), "no Docker or Podman was found");
        assert!(find(None, || vec![absent, stale]).unwrap_err().contains("/b cannot be used: "));
    }

    #[test]
    fn docker_host_is_the_only_engine_tried() {
        let folder = tempfile::tempdir().unwrap();
        let socket = stand_in(&folder.path().join("engine"));
        let named = |host: &str| find(Some(host), || panic!("the usual sockets were looked for"));
        assert_eq!(named(&format!("unix://{}", socket.display())).unwrap().socket(), socket);
        assert!(named(&format!("unix://{}-gone", socket.display())).unwrap_err().contains("No such file"));
        assert!(named("ssh://me:secret@host.invalid").unwrap_err().starts_with("DOCKER_HOST does not name"));
    }
}
