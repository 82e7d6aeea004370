//! Agents: finding them, running their processes, and translating their protocols.

mod acp;
mod catalog;
mod claude;
mod codex;
mod driver;
mod form;
mod probe;
mod process;
mod rpc;
mod surrogates;
mod tree;

#[cfg(any(test, fuzzing))]
pub(crate) mod invariants;
#[cfg(test)]
mod transcripts;

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;

pub(crate) use self::{
    catalog::{Capability, Catalog, Program, Runner, Surroundings},
    driver::{Reach, Reply, Signal},
    tree::sweep,
};
use self::{
    driver::{Driver, Output},
    process::Process,
};
use crate::{
    config::Protocol,
    event::{Event, Failure, FailureCode, NoticeCode, Outcome},
    ids::{NativeId, RequestId},
    job::AgentToken,
};

/// What a process is started with. A turn reuses a warm process only if all of it is the same.
#[derive(Clone, PartialEq)]
pub(crate) struct Launch {
    pub(crate) program: Program,
    pub(crate) cwd: PathBuf,
    pub(crate) model: Option<String>,
    /// Tells a folder from a new one of the same name.
    inode: Option<u64>,
}

impl Launch {
    pub(crate) fn new(program: Program, cwd: PathBuf, model: Option<String>) -> Self {
        Self { inode: inode(&cwd), program, cwd, model }
    }

    pub(crate) fn check_folder(&self) -> Result<(), Failure> {
        if self.inode.is_some() && self.inode == inode(&self.cwd) {
            return Ok(());
        }
        let message = format!("the working folder {} was removed; name another in `cwd`", self.cwd.display());
        Err(Failure::new(FailureCode::WorkingFolderGone, message))
    }
}

/// A running agent. Its methods never wait for it; what it says comes from [`Self::next`].
pub(crate) struct Agent {
    pub(crate) launch: Arc<Launch>,
    process: Process,
    driver: Box<dyn Driver>,
    output: Output,
    /// Its token for the tools ends with it.
    _token: Option<Arc<AgentToken>>,
}

impl Agent {
    /// Starts the process and greets it. [`Signal::Hello`] follows.
    pub(crate) fn start(
        launch: Arc<Launch>,
        resume: Option<NativeId>,
        token: Option<Arc<AgentToken>>,
    ) -> Result<Self, Failure> {
        let (cwd, model) = (launch.cwd.to_string_lossy().into_owned(), launch.model.clone());
        let tools = token.as_ref().map(|token| token.endpoint.clone());
        let driver = driver_for(launch.program.definition.protocol, driver::Setup { cwd, model, resume, tools });
        let process = Process::spawn(&launch.program, &driver.arguments(), &driver.variables(), &launch.cwd)?;
        let mut agent = Self { launch, process, driver, output: Output::default(), _token: token };
        agent.drive(|driver, output| driver.greet(output));
        Ok(agent)
    }

    /// Starts or resumes the agent's own session. [`Signal::Ready`] follows.
    pub(crate) fn open(&mut self) {
        self.drive(|driver, output| driver.open(output));
    }

    pub(crate) fn prompt(&mut self, text: &str) {
        self.drive(|driver, output| driver.prompt(text, output));
    }

    pub(crate) fn reply(&mut self, request: &RequestId, reply: &Reply) {
        self.drive(|driver, output| driver.reply(request, reply, output));
    }

    /// Asks the agent to end its turn. [`Signal::End`] should follow.
    pub(crate) fn interrupt(&mut self) {
        self.drive(|driver, output| driver.interrupt(output));
    }

    /// Cancel-safe. Once the process is gone, this is always a failed [`Signal::End`].
    pub(crate) async fn next(&mut self) -> Signal {
        loop {
            if let Some(signal) = self.try_next() {
                return signal;
            }
            if let Err(failure) = self.process.fill().await {
                return Signal::End(Outcome::Failed(failure));
            }
        }
    }

    /// The next signal among the lines that have already been read.
    pub(crate) fn try_next(&mut self) -> Option<Signal> {
        while self.output.signals.is_empty() {
            let line = self.process.line()?;
            if !read_line(self.driver.as_mut(), &line, &mut self.output) {
                self.process.remember(&line);
            }
            self.send();
        }
        self.output.signals.pop_front()
    }

    /// A sentence that quotes what the process printed outside its protocol, or nothing.
    pub(crate) fn last_words(&self) -> String {
        self.process.last_words()
    }

    /// Ends the process and everything that it started.
    pub(crate) async fn stop(self) {
        self.process.stop().await;
    }

    fn drive(&mut self, step: impl FnOnce(&mut dyn Driver, &mut Output)) {
        step(self.driver.as_mut(), &mut self.output);
        self.send();
    }

    fn send(&mut self) {
        for message in self.output.messages.drain(..) {
            self.process.send(format!("{message}\n"));
        }
    }
}

/// Gives a line to the driver, and says whether it was part of the protocol.
fn read_line(driver: &mut dyn Driver, line: &[u8], output: &mut Output) -> bool {
    if let Some(text) = driver.plain_text(line) {
        output.event(Event::TextDelta { text });
        return true;
    }
    let mended = |_| serde_json::from_slice(&surrogates::replace_lone(line));
    match serde_json::from_slice::<Value>(line).or_else(mended) {
        Ok(message) if message.is_object() => driver.receive(&message, output),
        Err(error) if line.starts_with(b"{\"") => output.event(Event::Notice {
            code: NoticeCode::UnreadableMessage,
            message: format!("skipped a message from the agent that is not valid JSON: {error}"),
        }),
        _ => return false,
    }
    true
}

fn inode(folder: &Path) -> Option<u64> {
    fs::metadata(folder).ok().map(|folder| folder.ino())
}

fn driver_for(protocol: Protocol, setup: driver::Setup) -> Box<dyn Driver> {
    match protocol {
        Protocol::Acp => Box::new(acp::Acp::new(setup)),
        Protocol::Claude => Box::new(claude::Claude::new(setup)),
        Protocol::Codex => Box::new(codex::Codex::new(setup)),
    }
}
