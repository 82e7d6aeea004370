//! Running restic.

use std::{ffi::OsString, fs, io, path::PathBuf, process::Stdio, time::Duration};

use async_trait::async_trait;
use purser_core::{ResticOutput, ResticProgram, ResticRun};
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::Command,
};

/// It allows for an engine that first has to pull restic's image.
const PATIENCE: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 64 << 20;
const MAX_ERROR_BYTES: u64 = 1 << 20;

/// A restic of version 0.17 or later on this machine, for [`Restic`](purser_core::Restic).
#[derive(Clone, Debug)]
pub struct ResticCommand {
    program: PathBuf,
    variables: Vec<(OsString, OsString)>,
}

impl ResticCommand {
    /// It gets these variables, such as `HOME` for its cache, and none of this process's.
    pub fn new(program: impl Into<PathBuf>, variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self { program: program.into(), variables: variables.into_iter().collect() }
    }

    /// Whether it runs, and is new enough to tell a missing repository by its exit status.
    pub async fn works(&self) -> bool {
        let answer = self.command().arg("version").stdin(Stdio::null()).output().await;
        let answer = answer.map(|answer| String::from_utf8_lossy(&answer.stdout).into_owned()).unwrap_or_default();
        let mut numbers = answer.split([' ', '.']).skip(1).map(|number| number.parse::<u32>().ok());
        (numbers.next().flatten(), numbers.next().flatten()) >= (Some(0), Some(17))
    }

    /// Completes and runs a command that starts restic in some other way, such as in a container.
    #[doc(hidden)]
    pub async fn run_as(mut command: Command, run: &ResticRun<'_>) -> io::Result<ResticOutput> {
        command.args(run.arguments).envs(run.variables.iter().cloned()).stdin(Stdio::null()).stderr(Stdio::piped());
        let mut child =
            command.stdout(if run.reads_data { Stdio::null() } else { Stdio::piped() }).kill_on_drop(true).spawn()?;
        let (output, errors) = (child.stdout.take(), child.stderr.take());
        let mut ended = ResticOutput::default();
        let read_output = async {
            let Some(output) = output else { return Ok(0) };
            output.take(MAX_OUTPUT_BYTES).read_to_end(&mut ended.output).await
        };
        let read_errors = async {
            let Some(errors) = errors else { return Ok(()) };
            let mut errors = BufReader::new(errors.take(MAX_ERROR_BYTES));
            while errors.read_line(&mut ended.errors).await? > 0 {
                if ResticRun::is_stuck(&ended.errors) {
                    return Err(io::ErrorKind::TimedOut.into());
                }
            }
            Ok::<_, io::Error>(())
        };
        let finishing = async { tokio::try_join!(read_output, read_errors, child.wait()) };
        let patience = if run.reads_data { Duration::MAX } else { PATIENCE };
        if let Ok(Ok((.., status))) = tokio::time::timeout(patience, finishing).await {
            ended.status = status.code();
        }
        Ok(ended)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().envs(self.variables.iter().cloned());
        #[cfg(unix)]
        keep_from_terminal(&mut command);
        command
    }
}

/// restic hands its terminal to rclone, and afterwards to its own group, whoever had it before.
#[cfg(unix)]
#[allow(unsafe_code, reason = "the standard library has no stable way to start a session")]
fn keep_from_terminal(command: &mut Command) {
    // SAFETY: `setsid` is one system call, which may be made between a fork and an exec.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
}

#[async_trait]
impl ResticProgram for ResticCommand {
    async fn run(&self, run: &ResticRun<'_>) -> Result<ResticOutput, String> {
        let mut command = self.command();
        // Only their owner can read them, and they go when the run ends.
        let mut key_files = Vec::new();
        for (variable, text) in &run.key_files {
            let written = NamedTempFile::new().and_then(|file| fs::write(&file, text).map(|()| file));
            let file = written.map_err(|error| format!("its key file could not be written: {error}"))?;
            command.env(variable, file.path());
            key_files.push(file);
        }
        Self::run_as(command, run).await.map_err(|error| format!("it could not be started: {error}"))
    }
}
