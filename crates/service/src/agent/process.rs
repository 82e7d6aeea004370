//! A child process that talks in lines.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::Path,
    process::{ExitStatus, Stdio},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use bytes::{Buf, BufMut, BytesMut};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, ChildStderr, ChildStdout, Command},
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

use super::{
    Program,
    tree::{MARK_VARIABLE, Tree},
};
use crate::event::{Failure, FailureCode};

const READ_BYTES: usize = 64 << 10;
/// One read becomes one batch, which is held several times on its way out. So with many agents, reads are smaller.
const ALL_READS_BYTES: usize = 1 << 20;
const MIN_READ_BYTES: usize = 4 << 10;
/// Beside another agent, a read is no larger than this, and a large one is followed by a pause. A flood would
/// otherwise keep the thread, the store and the disk busy. No model writes nearly as fast as this allows.
const READ_BYTES_IN_COMPANY: usize = 8 << 10;
const PAUSE_IN_COMPANY: Duration = Duration::from_millis(1);
/// A longer line is translated on another thread and stored in parts, so the rest of it is read at full speed.
const SLOWED_BYTES_OF_A_LINE: usize = 1 << 20;
/// How much may wait for an agent to read it, besides a few lines as long as the longest that it was sent.
const MAX_UNSENT_BYTES: usize = 4 << 20;
const LAST_WORDS_BYTES: usize = 2 << 10;
/// A child of the agent can hold its output open for ever, so after the agent exits a silence counts as the end.
const SILENCE: Duration = Duration::from_millis(100);
/// The same child may never fall silent.
const DRAIN: Duration = Duration::from_secs(2);

pub(super) struct Process {
    child: Child,
    tree: Tree,
    stdin: mpsc::UnboundedSender<Vec<u8>>,
    /// How much is in `stdin`, behind the line that is being written.
    unsent_bytes: Arc<AtomicUsize>,
    longest_sent_bytes: usize,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    unread: BytesMut,
    /// How much of `unread` is known to hold no line break.
    scanned: usize,
    max_line_bytes: usize,
    readers: Arc<()>,
    paused_until: Option<Instant>,
    /// The end of what was printed outside the protocol.
    noise: Vec<u8>,
    exit: Option<(Option<ExitStatus>, Instant)>,
}

impl Process {
    pub(super) fn spawn(
        program: &Program,
        arguments: &[String],
        variables: &[(&str, String)],
        cwd: &Path,
    ) -> Result<Self, Failure> {
        let surroundings = &program.surroundings;
        let arguments = program.definition.arguments.iter().chain(arguments);
        let mark = Tree::new_mark(&surroundings.owner);
        let mut command = Command::new(&program.path);
        command.args(arguments).current_dir(cwd).kill_on_drop(true);
        #[cfg(unix)]
        command.process_group(0);
        command.env_clear().envs(&surroundings.environment).envs(bypass_proxy(&surroundings.environment));
        command.envs(&program.definition.env).envs(variables.iter().cloned());
        command.env("PWD", cwd).env(MARK_VARIABLE, &mark);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(|error| {
                Failure::new(FailureCode::AgentExited, format!("cannot start {}: {error}", program.path.display()))
            })?;

        // An agent that is busy writing may not be reading, so sending must never hold up receiving.
        let (stdin, mut lines) = mpsc::unbounded_channel::<Vec<u8>>();
        let unsent_bytes = Arc::new(AtomicUsize::new(0));
        let unsent = unsent_bytes.clone();
        let mut pipe = child.stdin.take().expect("standard input is piped");
        tokio::spawn(async move {
            while let Some(line) = lines.recv().await {
                unsent.fetch_sub(line.len(), Ordering::Relaxed);
                if pipe.write_all(&line).await.is_err() {
                    break;
                }
            }
        });
        Ok(Self {
            tree: Tree::new(child.id(), mark),
            stdin,
            unsent_bytes,
            longest_sent_bytes: 0,
            stdout: child.stdout.take(),
            stderr: child.stderr.take(),
            child,
            unread: BytesMut::new(),
            scanned: 0,
            max_line_bytes: surroundings.max_line_bytes,
            readers: surroundings.readers.clone(),
            paused_until: None,
            noise: Vec::new(),
            exit: None,
        })
    }

    pub(super) fn send(&mut self, line: Vec<u8>) {
        self.longest_sent_bytes = self.longest_sent_bytes.max(line.len());
        self.unsent_bytes.fetch_add(line.len(), Ordering::Relaxed);
        // If the agent has gone, reading reports it.
        let _ = self.stdin.send(line);
    }

    /// Whether some of what has been read is still to be looked at.
    pub(super) fn may_have_line(&self) -> bool {
        self.scanned < self.unread.len() && self.scanned <= self.max_line_bytes
    }

    /// The next whole line that has been read and is not blank, without the space before it or its line feed.
    pub(super) fn line(&mut self) -> Option<BytesMut> {
        if self.scanned == 0 {
            self.unread.advance(self.unread.len() - self.unread.trim_ascii_start().len());
        }
        let within_limit = self.unread.len().min(self.max_line_bytes.saturating_add(1));
        let Some(offset) = memchr::memchr(b'\n', &self.unread[self.scanned..within_limit]) else {
            self.scanned = within_limit;
            if self.unread.is_empty() && self.unread.try_reclaim(4 * READ_BYTES) {
                self.unread = BytesMut::new();
            }
            return None;
        };
        let line = self.unread.split_to(std::mem::take(&mut self.scanned) + offset);
        self.unread.advance(1);
        if line.len() > 4 * READ_BYTES {
            // What follows a long line would keep its memory.
            self.unread = BytesMut::from(&self.unread[..]);
        }
        Some(line)
    }

    /// Reads more output, once [`Self::line`] has no more. Cancel-safe. Fails when there will be none.
    pub(super) async fn fill(&mut self) -> Result<(), Failure> {
        if self.scanned > self.max_line_bytes {
            let limit = self.max_line_bytes;
            let message = format!("the agent wrote a line of more than {limit} bytes; `max_line_bytes` sets the limit");
            return Err(Failure::new(FailureCode::LineTooLong, message));
        }
        if self.unsent_bytes.load(Ordering::Relaxed) > MAX_UNSENT_BYTES + 2 * self.longest_sent_bytes {
            let message = "the agent goes on asking, and does not read the answers";
            return Err(Failure::new(FailureCode::AgentFailed, message));
        }
        let mut complaint = [0; 512];
        if let Some(end) = self.paused_until {
            sleep_until(end).await;
            self.paused_until = None;
        }
        let processes = Arc::strong_count(&self.readers) - 1;
        let gives_way = processes > 1 && self.scanned < SLOWED_BYTES_OF_A_LINE;
        let largest = if gives_way { READ_BYTES_IN_COMPANY } else { READ_BYTES };
        let share = (ALL_READS_BYTES / processes.max(1)).clamp(MIN_READ_BYTES, largest);
        loop {
            let (exited, closed) = (self.exit.is_some(), self.stdout.is_none());
            if (exited && closed && self.stderr.is_none()) || self.exit.is_some_and(|(_, at)| at.elapsed() > DRAIN) {
                return Err(self.gone());
            }
            if self.unread.capacity() - self.unread.len() < share / 2 {
                self.unread.reserve(share);
            }
            let mut room = (&mut self.unread).limit(share);
            tokio::select! {
                biased;
                status = self.child.wait(), if !exited => self.exit = Some((status.ok(), Instant::now())),
                Some(read) = async { Some(self.stdout.as_mut()?.read_buf(&mut room).await) } => {
                    match read {
                        Ok(0) | Err(_) => {
                            self.stdout = None;
                            self.unread.extend_from_slice(b"\n");
                        }
                        Ok(length) if gives_way && length >= share / 2 => {
                            self.paused_until = Some(Instant::now() + PAUSE_IN_COMPANY);
                        }
                        Ok(_) => {}
                    }
                    return Ok(());
                }
                Some(read) = async { Some(self.stderr.as_mut()?.read(&mut complaint).await) } => match read {
                    Ok(length @ 1..) => self.add_noise(&complaint[..length]),
                    _ => self.stderr = None,
                },
                () = async { sleep(if exited { SILENCE } else { DRAIN }).await }, if exited || closed => {
                    return Err(self.gone());
                }
            }
        }
    }

    pub(super) fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// Keeps a line that was not part of the protocol.
    pub(super) fn remember(&mut self, line: &[u8]) {
        self.add_noise(line);
        self.noise.push(b'\n');
    }

    fn add_noise(&mut self, noise: &[u8]) {
        self.noise.extend(tail(noise));
        if self.noise.len() > 2 * LAST_WORDS_BYTES {
            self.noise.drain(..self.noise.len() - LAST_WORDS_BYTES);
        }
    }

    pub(super) fn last_words(&self) -> String {
        // A prompt for input has no line break after it.
        let bytes = [tail(&self.noise), tail(&self.unread)].concat();
        let text = String::from_utf8_lossy(&bytes).replace(|letter: char| letter.is_control() && letter != '\n', " ");
        match text.trim() {
            "" => String::new(),
            words => format!(" It printed: {words}"),
        }
    }

    pub(super) async fn stop(&mut self) {
        self.tree.end(&mut self.child).await;
    }

    fn gone(&self) -> Failure {
        let how = match self.exit {
            Some((Some(status), _)) => format!("ended ({status})"),
            _ => "closed its output".to_owned(),
        };
        Failure::new(FailureCode::AgentExited, format!("the agent's process {how}.{}", self.last_words()))
    }
}

/// The tools are on loopback, which an agent would otherwise try to reach through the user's proxy.
fn bypass_proxy(environment: &BTreeMap<OsString, OsString>) -> Vec<(&'static str, OsString)> {
    const NAMES: [&str; 2] = ["NO_PROXY", "no_proxy"];
    let is_proxy =
        |name: &OsString| ["http_proxy", "https_proxy", "all_proxy"].iter().any(|it| name.eq_ignore_ascii_case(it));
    let given = |name: &str| environment.get(OsStr::new(name)).filter(|hosts| !hosts.is_empty());
    let extended = |name| match given(name).or_else(|| NAMES.into_iter().find_map(given)) {
        Some(all) if all == "*" => (name, all.clone()),
        Some(hosts) => (name, [hosts.as_os_str(), OsStr::new("127.0.0.1")].join(OsStr::new(","))),
        None => (name, "127.0.0.1".into()),
    };
    if environment.keys().any(is_proxy) { NAMES.map(extended).into() } else { Vec::new() }
}

fn tail(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.len().saturating_sub(LAST_WORDS_BYTES)..]
}
