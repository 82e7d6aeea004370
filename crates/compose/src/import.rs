//! The state of one load: what was read, what was found, and how much more work is allowed.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use indexmap::IndexSet;
use purser_core::spec::{Finding, Position, Severity};

use crate::{
    Loaded, Request,
    disk::{self, ChosenBy, Text, Unreadable},
    variables::{SecretNames, Supplied, Unset},
};

/// How much may be read, copied and expanded in all, so that a few lines cannot stand for gigabytes.
const MAX_BYTES: usize = 16 << 20;
/// What opening a file counts for, however short it is.
const FILE_BYTES: usize = 16 << 10;
const MAX_FINDINGS: usize = 1000;

pub(crate) struct Import<'r> {
    pub(crate) request: &'r Request,
    pub(crate) supplied: Supplied,
    files: RefCell<IndexSet<String>>,
    /// The texts of the files that the caller named. Such a file may be a pipe, which cannot be read twice.
    named_texts: RefCell<HashMap<PathBuf, String>>,
    variables: RefCell<BTreeSet<String>>,
    /// The variables of env files, by name and value, that were themselves made from one that is not set.
    incomplete: RefCell<HashMap<(String, String), Unset>>,
    findings: RefCell<Vec<Finding>>,
    /// The worst of the findings that there was no room for.
    unlisted: Cell<Option<Severity>>,
    spent: Cell<usize>,
}

impl<'r> Import<'r> {
    pub(crate) fn new(request: &'r Request, secrets: SecretNames) -> Self {
        Self {
            request,
            supplied: Supplied::new(secrets),
            files: RefCell::default(),
            named_texts: RefCell::default(),
            variables: RefCell::default(),
            incomplete: RefCell::default(),
            findings: RefCell::default(),
            unlisted: Cell::default(),
            spent: Cell::default(),
        }
    }

    /// A load of the same files that has found nothing yet.
    pub(crate) fn start_over(self, secrets: SecretNames) -> Self {
        Self { named_texts: self.named_texts, ..Self::new(self.request, secrets) }
    }

    /// There is no text once the allowance is spent.
    pub(crate) fn read(&self, path: &Path, chooser: ChosenBy) -> Result<Option<Text>, Unreadable> {
        self.read_under(self.request, path, chooser)
    }

    /// The same for a file of variables, which may be a `.env` that is otherwise withheld.
    pub(crate) fn read_variables(&self, path: &Path, chooser: ChosenBy) -> Result<Option<Text>, Unreadable> {
        self.read_under(&self.request.for_variables(), path, chooser)
    }

    fn read_under(&self, request: &Request, path: &Path, chooser: ChosenBy) -> Result<Option<Text>, Unreadable> {
        if self.spend(FILE_BYTES).is_none() {
            return Ok(None);
        }
        let earlier = self.named_texts.borrow().get(path).filter(|_| !disk::is_withheld(request, path)).cloned();
        let text = earlier.map_or_else(|| disk::read(request, path, chooser), Ok)?;
        if chooser == ChosenBy::Caller {
            self.named_texts.borrow_mut().insert(path.to_owned(), text.clone());
        }
        let label = disk::label(path);
        self.files.borrow_mut().insert(label.clone());
        Ok(self.spend(text.len()).map(|()| Text { path: Some(path.to_owned()), label, text }))
    }

    /// The same, for a file that need not be text.
    pub(crate) fn read_bytes(&self, path: &Path) -> Result<Option<Vec<u8>>, Unreadable> {
        if self.spend(FILE_BYTES).is_none() {
            return Ok(None);
        }
        let bytes = disk::read_bytes(self.request, path, ChosenBy::File)?;
        self.files.borrow_mut().insert(disk::label(path));
        Ok(self.spend(bytes.len()).map(|()| bytes))
    }

    /// Reads a file that no key names, and reports a failure.
    pub(crate) fn read_or_report(&self, path: &Path, chooser: ChosenBy) -> Option<Text> {
        self.read(path, chooser).inspect_err(|error| self.refuse(error.message(&disk::label(path)))).ok()?
    }

    /// The same for a file of variables.
    pub(crate) fn read_variables_or_report(&self, path: &Path, chooser: ChosenBy) -> Option<Text> {
        self.read_variables(path, chooser).inspect_err(|error| self.refuse(error.message(&disk::label(path)))).ok()?
    }

    /// Counts work. Where this gives nothing, the load is bound to fail and the caller need only stop.
    pub(crate) fn spend(&self, bytes: usize) -> Option<()> {
        self.spent.set(self.spent.get().saturating_add(bytes));
        (self.spent.get() <= MAX_BYTES).then_some(())
    }

    pub(crate) fn used_variable(&self, name: String) {
        if !self.supplied.has(&name) {
            self.variables.borrow_mut().insert(name);
        }
    }

    pub(crate) fn mark_incomplete(&self, name: &str, value: &str, unset: Unset) {
        self.incomplete.borrow_mut().insert((name.to_owned(), value.to_owned()), unset.inherited());
    }

    /// The variable for want of which this one has this value, if there is one.
    pub(crate) fn unset_behind(&self, name: &str, value: &str) -> Option<Unset> {
        self.incomplete.borrow().get(&(name.to_owned(), value.to_owned())).cloned()
    }

    /// Where a message says to set a variable.
    pub(crate) fn place_for_variables(&self) -> &'static str {
        match disk::is_withheld(&self.request.for_variables(), Path::new(".env")) {
            true => "a file that you pass as the env file (`.env` is not read here)",
            false => "`.env`",
        }
    }

    /// Whether a further error would be listed, and so is worth a search for what was meant.
    pub(crate) fn has_room(&self) -> bool {
        self.findings.borrow().len() < MAX_FINDINGS
    }

    pub(crate) fn refuse(&self, message: String) {
        self.report(Finding::new(Severity::Error, "", message));
    }

    pub(crate) fn report_at(&self, mut finding: Finding, file: &str, position: Option<Position>) {
        (finding.file, finding.position) = (Some(file.to_owned()), position);
        self.report(finding);
    }

    pub(crate) fn report(&self, finding: Finding) {
        let mut findings = self.findings.borrow_mut();
        // Errors have room of their own, so that notes cannot crowd them out.
        let room = if finding.severity == Severity::Error { MAX_FINDINGS } else { MAX_FINDINGS * 4 / 5 };
        if findings.len() >= room {
            self.unlisted.set(self.unlisted.get().max(Some(finding.severity)));
        } else if self.spend(0).is_some() && !findings.contains(&finding) {
            findings.push(finding);
        }
    }

    pub(crate) fn finish(self, loaded: Loaded) -> Loaded {
        let is_too_large = self.spend(0).is_none();
        let (files, mut findings) = (self.files.into_inner(), self.findings.into_inner());
        let rank = |file: &String| files.get_index_of(file);
        findings
            .sort_by_cached_key(|finding| (finding.file.is_none(), finding.file.as_ref().map(rank), finding.position));
        if is_too_large {
            let message = format!(
                "with its variables, `extends` and `include` written out, the app is over {} MiB; make it smaller",
                MAX_BYTES >> 20
            );
            findings.push(Finding::new(Severity::Error, "", message));
        }
        let more = |severity| Finding::new(severity, "", "there are more findings; see to these and check again");
        findings.extend(self.unlisted.get().map(more));

        let mut origin = loaded.spec.as_ref().map(|spec| spec.origin().clone()).unwrap_or_default();
        origin.files = files.into_iter().collect();
        origin.variables = self.variables.into_inner().into_iter().collect();
        origin.findings.clone_from(&findings);
        let is_valid = findings.iter().all(|finding| finding.severity != Severity::Error);
        Loaded { spec: loaded.spec.filter(|_| is_valid).map(|spec| spec.with_origin(origin)), findings, ..loaded }
    }
}
