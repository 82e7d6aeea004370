//! Agents: finding them, running their processes, and translating their protocols.

mod acp;
mod catalog;
mod claude;
mod codex;
mod driver;
mod edit;
mod form;
mod probe;
mod process;
mod rpc;
mod text;
mod translator;
mod tree;

#[cfg(any(test, fuzzing))]
pub(crate) mod invariants;
#[cfg(test)]
mod scripted;
#[cfg(test)]
mod transcripts;

use std::{
    collections::VecDeque,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::task::{JoinHandle, spawn_blocking, yield_now};

pub(crate) use self::{
    catalog::{Capability, Catalog, Program, Runner, Surroundings},
    driver::{Reach, Reply, Signal},
    tree::sweep,
};
use self::{driver::Setup, process::Process, translator::Translator};
use crate::{
    attachment::{self, Attachment, AttachmentKind},
    event::{Event, Failure, FailureCode, Outcome},
    ids::{NativeId, RequestId},
    job::AgentToken,
};

/// All sessions share one thread. An agent's lines get it for this long, and then the others have their turn.
const TIME_SLICE: Duration = Duration::from_millis(1);
/// A longer line is translated on another thread.
const QUICK_LINE_BYTES: usize = 64 << 10;
/// How many signals are taken before they are stored.
const SIGNALS_IN_SLICE: u32 = 1024;

/// What a process is started with. A turn reuses a warm process only if all of it is the same.
#[derive(Clone, PartialEq)]
pub(crate) struct Launch {
    pub(crate) program: Program,
    pub(crate) cwd: PathBuf,
    pub(crate) model: Option<String>,
    /// Tells a folder from a new one of the same name.
    folder_identity: Option<String>,
}

impl Launch {
    pub(crate) fn new(program: Program, cwd: PathBuf, model: Option<String>) -> Self {
        Self { folder_identity: identity_of(&cwd), program, cwd, model }
    }

    pub(crate) fn check_folder(&self) -> Result<(), Failure> {
        if self.folder_identity.is_some() && self.folder_identity == identity_of(&self.cwd) {
            return Ok(());
        }
        let message = format!("the working folder {} was removed; choose another", self.cwd.display());
        Err(Failure::new(FailureCode::WorkingFolderGone, message))
    }
}

/// A running agent. Its methods never wait for it; what it says comes from [`Self::next`].
pub(crate) struct Agent {
    pub(crate) launch: Arc<Launch>,
    process: Process,
    /// `None` while it is on another thread, and if it met a bug there.
    translator: Option<Box<Translator>>,
    elsewhere: Option<JoinHandle<Box<Translator>>>,
    /// What was asked of the translator while it was on another thread, and whether each is slow.
    postponed: VecDeque<(Step, bool)>,
    slice_began: Instant,
    signals_in_slice: u32,
    /// Known once it has said hello.
    attachments: Vec<AttachmentKind>,
    is_gone: bool,
    /// Its token for the tools ends with it.
    _token: Option<Arc<AgentToken>>,
}

type Step = Box<dyn FnOnce(&mut Translator) + Send>;

impl Agent {
    /// Starts the process and greets it. [`Signal::Hello`] follows.
    pub(crate) fn start(
        launch: Arc<Launch>,
        resume: Option<NativeId>,
        token: Option<Arc<AgentToken>>,
    ) -> Result<Self, Failure> {
        let tools = token.as_ref().map(|token| token.endpoint.clone());
        let asking_mode = launch.program.definition.asking_mode.clone();
        let setup = Setup { model: launch.model.clone(), asking_mode, resume, tools, ..Setup::default() };
        Self::spawn(launch, setup, token)
    }

    /// The same for an agent that will only be asked about itself.
    fn start_probe(launch: Launch) -> Result<Self, Failure> {
        Self::spawn(Arc::new(launch), Setup { is_probe: true, ..Setup::default() }, None)
    }

    fn spawn(launch: Arc<Launch>, setup: Setup, token: Option<Arc<AgentToken>>) -> Result<Self, Failure> {
        let setup = Setup { cwd: launch.cwd.to_string_lossy().into_owned(), ..setup };
        let translator = Box::new(Translator::new(launch.program.definition.protocol, setup));
        let (arguments, variables) = (translator.driver.arguments(), translator.driver.variables());
        let mut agent = Self {
            process: Process::spawn(&launch.program, &arguments, &variables, &launch.cwd)?,
            launch,
            translator: Some(translator),
            elsewhere: None,
            postponed: VecDeque::new(),
            slice_began: Instant::now(),
            signals_in_slice: 0,
            attachments: Vec::new(),
            is_gone: false,
            _token: token,
        };
        agent.drive(|it| it.driver.greet(&mut it.output));
        Ok(agent)
    }

    /// Starts or resumes the agent's own session. [`Signal::Ready`] follows.
    pub(crate) fn open(&mut self) {
        self.drive(|it| it.driver.open(&mut it.output));
    }

    pub(crate) fn prompt(&mut self, text: String, attachments: Vec<Attachment>) -> Result<(), Failure> {
        attachment::check_kinds(&attachments, &self.attachments)
            .map_err(|problem| Failure::new(FailureCode::UnsupportedAttachment, problem))?;
        let is_slow = !attachments.is_empty() || text.len() > QUICK_LINE_BYTES;
        let step = move |it: &mut Translator| {
            it.unreadable_lines = 0;
            it.output.finish_text();
            it.driver.prompt(&text, &attachments, &mut it.output);
        };
        self.run(Box::new(step), is_slow);
        Ok(())
    }

    pub(crate) fn reply(&mut self, request: RequestId, reply: Reply) {
        self.drive(move |it| it.driver.reply(&request, &reply, &mut it.output));
    }

    /// Asks the agent to end its turn. [`Signal::End`] should follow.
    pub(crate) fn interrupt(&mut self) {
        self.drive(|it| it.driver.interrupt(&mut it.output));
    }

    /// Cancel-safe. Once the process is gone, this is always a failed [`Signal::End`].
    pub(crate) async fn next(&mut self) -> Signal {
        loop {
            let read = match self.next_already_read().await {
                Ok(Some(signal)) => return signal,
                Ok(None) => self.fill().await,
                Err(failure) => Err(failure),
            };
            if let Err(failure) = read {
                self.is_gone = true;
                return Signal::End(Outcome::Failed(failure));
            }
        }
    }

    /// Cancel-safe. `None` only when all that has been read is dealt with.
    pub(crate) async fn next_already_read(&mut self) -> Result<Option<Signal>, Failure> {
        loop {
            if self.is_slice_over() {
                yield_now().await;
                (self.slice_began, self.signals_in_slice) = (Instant::now(), 0);
            }
            if let Some(signal) = self.try_next() {
                return Ok(Some(signal));
            }
            match &self.translator {
                None => self.take_translator_back().await.inspect_err(|_| self.is_gone = true)?,
                Some(translator) if !translator.output.signals.is_empty() || self.process.may_have_line() => {}
                Some(_) => return Ok(None),
            }
        }
    }

    /// The next signal among the lines that have already been read, unless other sessions should now have the thread.
    pub(crate) fn try_next(&mut self) -> Option<Signal> {
        while self.signals_in_slice < SIGNALS_IN_SLICE {
            let translator = self.translator.as_mut()?;
            if let Some(signal) = translator.output.signals.pop_front() {
                if let Signal::Hello { attachments, .. } = &signal {
                    self.attachments.clone_from(attachments);
                }
                self.signals_in_slice += 1;
                return Some(signal);
            }
            let line = self.process.line()?;
            if !line.starts_with(b"{") || !line[1..].trim_ascii_start().starts_with(b"\"") {
                self.process.remember(&line);
            } else if line.len() > QUICK_LINE_BYTES {
                self.run(Box::new(|it| it.read(line)), true);
            } else if !translator.driver.receive_piece(&line, &mut translator.output) {
                let is_slow = translator.driver.may_compare_files(&line);
                self.run(Box::new(|it| it.read_message(line)), is_slow);
            } else if !translator.output.signals.is_empty() {
                // The count of signals bounds a run of text, which spares reading the clock for each piece.
                continue;
            }
            if self.is_slice_over() {
                return None;
            }
        }
        None
    }

    /// Whether its process has ended, or has failed in a way that it cannot come back from.
    pub(crate) fn is_gone(&mut self) -> bool {
        self.is_gone || self.translator.as_ref().is_some_and(|it| it.output.is_unusable) || self.process.has_exited()
    }

    /// A sentence that quotes what the process printed outside its protocol, or nothing.
    pub(crate) fn last_words(&self) -> String {
        self.process.last_words()
    }

    /// Ends the process and everything that it started. Returns the end of each piece of background work that it had.
    pub(crate) async fn stop(mut self) -> Vec<Event> {
        if self.elsewhere.is_some() {
            self.postponed.clear();
            // If this fails, there is no translator to ask.
            let _ = self.take_translator_back().await;
        }
        let stopped = |tool_use_id| {
            let message = "It was stopped, together with the agent's process.".to_owned();
            Event::BackgroundFinished { tool_use_id, message, is_error: true }
        };
        self.process.stop().await;
        self.translator.iter().flat_map(|it| it.driver.background_tools()).map(stopped).collect()
    }

    fn is_slice_over(&self) -> bool {
        self.signals_in_slice >= SIGNALS_IN_SLICE || self.slice_began.elapsed() > TIME_SLICE
    }

    /// Waiting for the agent gives the thread away too, so it begins a new slice.
    async fn fill(&mut self) -> Result<(), Failure> {
        let mut has_waited = false;
        {
            let mut filling = std::pin::pin!(self.process.fill());
            std::future::poll_fn(|context| {
                let polled = filling.as_mut().poll(context);
                has_waited |= polled.is_pending();
                polled
            })
            .await?;
        }
        if has_waited {
            (self.slice_began, self.signals_in_slice) = (Instant::now(), 0);
        }
        Ok(())
    }

    fn drive(&mut self, step: impl FnOnce(&mut Translator) + Send + 'static) {
        self.run(Box::new(step), false);
    }

    fn run(&mut self, step: Step, is_slow: bool) {
        match self.translator.take() {
            None => self.postponed.push_back((step, is_slow)),
            Some(mut translator) if is_slow => {
                self.elsewhere = Some(spawn_blocking(move || {
                    step(&mut translator);
                    translator
                }));
            }
            Some(mut translator) => {
                step(&mut translator);
                self.put_back(translator);
            }
        }
    }

    fn put_back(&mut self, mut translator: Box<Translator>) {
        translator.output.lines.drain(..).for_each(|line| self.process.send(line));
        self.translator = Some(translator);
    }

    /// Cancel-safe.
    async fn take_translator_back(&mut self) -> Result<(), Failure> {
        let returned = match &mut self.elsewhere {
            Some(work) => work.await.ok(),
            None => None,
        };
        self.elsewhere = None;
        let bug = "the service met a bug in reading the agent; its standard error has it";
        self.put_back(returned.ok_or_else(|| Failure::new(FailureCode::AgentFailed, bug))?);
        for (step, is_slow) in std::mem::take(&mut self.postponed) {
            self.run(step, is_slow);
        }
        Ok(())
    }
}

fn identity_of(folder: &Path) -> Option<String> {
    fs::metadata(folder).ok().as_ref().map(crate::platform::file_identity)
}
