//! Reading an app's files, under the rules of the host that asks.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use purser_compose::{Format, Loaded, Request};
use purser_core::{
    Error, ErrorKind,
    spec::{AppName, AppSpec, Finding, Position, Severity},
};
use purser_protocol::{manifest::child_path, text::clean};
use serde_json::json;

use crate::{Failure, arguments::AppFiles, text::Screen};

/// Its files are each process's variables and memory.
const PROCESSES: &str = "/proc";

/// Where a host's files are, and which of them an app may be made from.
#[derive(Clone)]
pub struct Folder {
    request: Result<Request, Error>,
    read_standard_input: Option<fn() -> Result<String, Error>>,
    pub(crate) warning: Option<String>,
}

impl Folder {
    /// The current folder of a person's own command, with their variables. The file `-` is standard input.
    pub fn own(
        variables: impl IntoIterator<Item = (String, String)>,
        read_standard_input: fn() -> Result<String, Error>,
    ) -> Self {
        let request = Ok(Request::new("").variables(variables));
        Self { request, read_standard_input: Some(read_standard_input), warning: None }
    }

    /// A folder whose files a model may name. No variable of the process is read, nor anything in `withheld`.
    pub fn confined(folder: &Path, withheld: &[PathBuf]) -> Self {
        if folder.canonicalize().is_ok_and(|folder| folder.starts_with(PROCESSES)) {
            let message = format!("files are not read with a working folder in {PROCESSES}");
            let error = Error::new(ErrorKind::InvalidInput, message);
            return Self::refused(error.hint("make the app's own folder the working folder"));
        }
        // Some clients start their servers in `/`.
        let request = Request::new(folder).confined().withholding(PROCESSES);
        let request = withheld.iter().fold(request, Request::withholding);
        Self { request: Ok(request), read_standard_input: None, warning: None }.sharing_env_file(Path::new(".env"))
    }

    /// For a file that may hold purser's own settings. An app gets only its other variables, and never the file.
    pub fn sharing_env_file(self, path: &Path) -> Self {
        Self { request: self.request.map(|request| request.sharing_env_file(path)), ..self }
    }

    /// A folder from which nothing may be read. A call that needs a file fails with this error.
    pub fn refused(error: Error) -> Self {
        Self { request: Err(error), read_standard_input: None, warning: None }
    }

    /// Adds a warning for whoever approves a plan that was made from its files.
    pub fn with_warning(self, warning: String) -> Self {
        Self { warning: Some(warning), ..self }
    }

    /// Otherwise a model may have written the call.
    pub(crate) fn is_persons_own(&self) -> bool {
        self.read_standard_input.is_some()
    }

    /// The request for these files.
    pub fn request(&self, files: &AppFiles) -> Result<Request, Error> {
        let mut request = self.request.clone()?;
        for file in files.file.iter().chain(&files.files) {
            request = match self.read_standard_input {
                Some(read) if file == Path::new("-") => request.text("standard input", read()?),
                _ => request.file(file),
            };
        }
        let request = files.profiles.iter().fold(request, Request::profile);
        Ok(files.env_file.iter().fold(request, Request::env_file))
    }
}

/// An app as it was read, and how to read it again.
#[derive(Clone)]
pub struct Source {
    request: Request,
    loaded: Loaded,
}

impl Source {
    /// Reads the files. What is wrong with them comes from [`Source::spec`].
    pub fn load(request: Request) -> Self {
        Self { loaded: purser_compose::load(&request), request }
    }

    /// Reads them on another thread, so that a server goes on answering.
    pub(crate) async fn load_aside(request: Request) -> Result<Self, Failure> {
        let loading = tokio::task::spawn_blocking(move || Self::load(request));
        loading.await.map_err(|_| Failure::bad_input("the app's files could not be read"))
    }

    /// The files as they are now.
    pub fn reread(&self) -> Self {
        Self::load(self.request.clone())
    }

    /// All that was read.
    pub fn loaded(&self) -> &Loaded {
        &self.loaded
    }

    /// The first file, if it is one that an editor can open.
    pub fn editable(&self) -> Option<&Path> {
        self.loaded.file.as_deref().filter(|file| file.is_file())
    }

    /// What messages call the first file.
    pub fn label(&self) -> String {
        self.loaded.label.clone().unwrap_or_default()
    }

    /// The app's name, whether stated or taken from its file or folder.
    pub fn name(&self) -> Option<&AppName> {
        self.loaded.name.as_ref()
    }

    /// The spec. Where there is none, no plan will show the lesser findings, so the failure carries them.
    pub fn spec(&self) -> Result<AppSpec, Failure> {
        let loaded = &self.loaded;
        loaded.require_spec().cloned().map_err(|error| {
            let failure = Failure::from(error).with_preamble(self.lesser_findings());
            match loaded.format {
                Some(Format::Spec) => failure.detail("problems", &loaded.problems),
                _ => failure.detail("findings", &loaded.findings),
            }
        })
    }

    /// All findings but the errors, which a failure lists.
    pub fn lesser_findings(&self) -> Screen {
        let lesser = self.loaded.findings.iter().filter(|finding| finding.severity != Severity::Error);
        let mut screen = Screen::default();
        for (severity, line) in Finding::summary(lesser) {
            match severity {
                Severity::Note => screen.note(line),
                Severity::Warning => screen.warn(line),
                _ => screen.risk(None, line),
            }
        }
        screen
    }

    /// Adds the places in the files that a flow's error is about.
    pub(crate) fn locate(&self, failure: Failure) -> Failure {
        let shown = |(file, Position { line, column })| format!("{file}:{line}:{column}: ");
        let error = failure.error().clone();
        match error.kind() {
            ErrorKind::UnknownSize(size) | ErrorKind::AmbiguousSize(size, _) => match self.place_of_size(size) {
                Some(place) => failure.with_message(format!("{}{error}", shown(place))).detail("position", place.1),
                None => failure,
            },
            ErrorKind::InvalidManifest(problems) => {
                let lines = problems.iter().map(|problem| {
                    format!("\n{}{problem}", self.loaded.place(&problem.path).map(shown).unwrap_or_default())
                });
                let headline = format!("the provider would reject the manifest of {}:", self.label());
                failure.with_message(lines.fold(headline, |text, line| text + &line))
            }
            _ => failure,
        }
    }

    fn place_of_size(&self, size: &str) -> Option<(&str, Position)> {
        let spec = json!(self.loaded.spec);
        let top = ["skuUuid", "sku_uuid", "size", "storage"].map(|key| (key.to_owned(), &spec[key]));
        let services = spec["services"].as_object().into_iter().flatten();
        let own = services.map(|(name, service)| (child_path(&child_path("services", name), "size"), &service["size"]));
        let (path, _) =
            top.into_iter().chain(own).find(|(_, value)| value.as_str().map(clean).as_deref() == Some(size))?;
        self.loaded.place(&path)
    }
}

/// The app of the deploy in hand, as last edited. Clones share it.
#[derive(Clone, Default)]
pub struct SourceSlot(Arc<Mutex<Option<Draft>>>);

/// An app that may yet be edited.
#[derive(Clone)]
pub struct Draft {
    /// The spec as it stands after the edits so far.
    pub spec: AppSpec,
    /// Its files, if it has any.
    pub source: Option<Source>,
}

impl SourceSlot {
    /// The app, once one has been read.
    pub fn get(&self) -> Option<Draft> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Keeps an app, so that a later error is placed in these files.
    pub fn set(&self, draft: Draft) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(draft);
    }
}
