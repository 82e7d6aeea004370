//! Running one tool as a job.

use std::{
    path::{Path, PathBuf},
    pin::pin,
    sync::{Arc, Mutex, PoisonError},
};

use purser_core::{Error, ErrorKind, Purser};
use purser_mcp::{Call, CancellationToken, Failure, Output, Tool, Toolbox};
use purser_protocol::text::clean_to;
use purser_service::job::Job;
use serde_json::{Map, Value};

use crate::{card, host::Host};

/// Their files are this process's own memory, variables and descriptors.
const KERNEL_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];

pub(crate) struct Node {
    pub(crate) toolbox: Toolbox,
    pub(crate) link: Arc<Link>,
    working_folder: PathBuf,
    private: Vec<PathBuf>,
}

/// The one [`Purser`], made on first use.
pub(crate) struct Link {
    connect: Box<dyn Fn() -> Result<Purser, Error> + Send + Sync>,
    purser: Mutex<Option<Arc<Purser>>>,
}

impl Node {
    pub(crate) fn new(
        working_folder: &Path,
        private: Vec<PathBuf>,
        connect: impl Fn() -> Result<Purser, Error> + Send + Sync + 'static,
    ) -> Self {
        let link = Arc::new(Link { connect: Box::new(connect), purser: Mutex::default() });
        let shared = link.clone();
        let working_folder = working_folder.canonicalize().unwrap_or_else(|_| working_folder.to_owned());
        let toolbox = private.iter().cloned().fold(Toolbox::new(move || shared.purser()), Toolbox::withholding);
        // With a parent as `cwd`, this is no longer the `.env` that the tools withhold themselves.
        let toolbox = toolbox.withholding(working_folder.join(".env"));
        Self { toolbox, link, working_folder, private }
    }

    pub(crate) async fn call(&self, name: &str, arguments: &Map<String, Value>, job: &Job) -> Result<Output, Failure> {
        let refuse = |error| Failure::new(name, arguments, error);
        let tool = self.toolbox.tool(name).map_err(refuse)?;
        let title = card::title(tool, arguments);
        if !tool.is_read_only() {
            job.announce(&title);
        }
        let warning = self.check_folder(tool, arguments, job.folder()).map_err(refuse)?;
        let (host, cancellation) = (Host::new(job, &self.link, title, warning), CancellationToken::new());
        let mut work = pin!(async {
            self.ask_about_unfinished(tool, &host).await.map_err(refuse)?;
            let call = Call::new(name, arguments, job.folder(), &host).cancelled_by(cancellation.clone());
            self.toolbox.call(call).await
        });
        let outcome = tokio::select! {
            biased;
            () = job.stopped() => {
                cancellation.cancel();
                work.await
            }
            outcome = &mut work => outcome,
        };
        outcome.inspect_err(|failure| self.link.learn(&failure.error))
    }

    /// A flow finishes what an earlier call left open before it asks anything, which would get round the key.
    async fn ask_about_unfinished(&self, tool: &Tool, host: &Host<'_>) -> Result<(), Error> {
        if tool.is_read_only() || tool.name() == "resume" {
            return Ok(());
        }
        let Some(prompt) = self.link.purser()?.resume_prompt().await? else { return Ok(()) };
        if host.confirm_unfinished(&prompt).await? {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Declined, "declined; nothing was sent, and the interrupted work stays as it is"))
    }

    /// Whoever can call `/execute` chooses the folder, so an unexpected one is a warning on the plan.
    fn check_folder(
        &self,
        tool: &Tool,
        arguments: &Map<String, Value>,
        folder: &Path,
    ) -> Result<Option<String>, Error> {
        let has_spec = arguments
            .get("spec")
            .is_some_and(|spec| spec.is_object() || spec.as_str().is_some_and(|text| text.starts_with('{')))
            && !arguments.contains_key("file");
        if has_spec || tool.input_schema()["properties"].get("file").is_none() {
            return Ok(None);
        }
        let shown = clean_to(&folder.to_string_lossy(), 200);
        let is_outside = !folder.starts_with(&self.working_folder);
        let is_kernels = |kernel: &Path| kernel.starts_with(folder) || folder.starts_with(kernel);
        // Whoever starts the service inside its data folder has chosen that.
        let is_within = |private: &PathBuf| {
            private.canonicalize().is_ok_and(|private| {
                folder.starts_with(&private) && (is_outside || !self.working_folder.starts_with(&private))
            })
        };
        if KERNEL_FOLDERS.map(Path::new).into_iter().any(is_kernels) || self.private.iter().any(is_within) {
            let error =
                Error::new(ErrorKind::InvalidInput, format!("files are not read with {shown} as the working folder"));
            return Err(error.hint("name the app's own folder in `cwd`"));
        }
        Ok(is_outside.then(|| format!("Its files come from {shown}, outside the folder that the service started in.")))
    }
}

impl Link {
    pub(crate) fn purser(&self) -> Result<Arc<Purser>, Error> {
        let mut kept = self.purser.lock().unwrap_or_else(PoisonError::into_inner);
        let purser = kept.clone().map_or_else(|| (self.connect)().map(Arc::new), Ok)?;
        Ok(kept.insert(purser).clone())
    }

    /// A signer remembers its failure, and the user may be about to make the wallet.
    pub(crate) fn learn(&self, error: &Error) {
        if matches!(error.kind(), ErrorKind::WalletMissing | ErrorKind::WalletFailed) {
            self.purser.lock().unwrap_or_else(PoisonError::into_inner).take();
        }
    }
}
