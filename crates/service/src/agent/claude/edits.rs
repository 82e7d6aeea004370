//! What claude's tools do to files.
//!
//! Claude reports a file's earlier text with its line ends changed, and for some subagents not at all. But it does
//! not touch a file while it waits for leave to, so the file is read then, and again when the tool has returned. Only
//! an edit that the user's own settings allow unasked is worked out from the report.

use std::{
    collections::HashMap,
    io::{self, Read},
    path::{Path, PathBuf},
};

use memchr::memmem;

use crate::{
    agent::edit::{EditedFile, MAX_FILE_BYTES, file_text},
    event::{Event, FileChange},
    json::Json,
    platform::open_without_waiting,
};

/// Beyond so many open edits, a file's text is not kept.
const MAX_TEXTS: usize = 16;

pub(super) struct Edits {
    cwd: String,
    open: HashMap<String, Edit>,
}

struct Edit {
    path: String,
    /// Known if claude asked leave.
    before: Option<Content>,
}

enum Content {
    Absent,
    Text(String),
    Unknown,
}

impl Edits {
    pub(super) fn new(cwd: String) -> Self {
        Self { cwd, open: HashMap::new() }
    }

    pub(super) fn may_compare_files(&self, line: &[u8]) -> bool {
        !self.open.is_empty()
            && [&b"can_use_tool"[..], b"tool_result"].iter().any(|it| memmem::find(line, it).is_some())
    }

    pub(super) fn begin(&mut self, id: &str, tool_name: &str, input: &Json) {
        if let Some(path) = edited_path(tool_name, input) {
            self.open.insert(id.to_owned(), Edit { path: path.to_owned(), before: None });
        }
    }

    /// The file that a tool asks leave to edit, if it is one that edits.
    pub(super) fn ask(&mut self, id: &str, tool_name: &str, input: &Json) -> Option<PathBuf> {
        let (path, has_room) = (edited_path(tool_name, input)?, self.open.len() <= MAX_TEXTS);
        if let Some(edit) = self.open.get_mut(id) {
            // Here claude has expanded `~`.
            edit.path = path.to_owned();
            edit.before = has_room.then(|| read(&Path::new(&self.cwd).join(path)));
        }
        Some(path.into())
    }

    /// `message` is the one that holds the tool's result.
    pub(super) fn finish(&mut self, id: &str, is_error: bool, message: &Json) -> Option<Event> {
        let Edit { path, before } = self.open.remove(id).filter(|_| !is_error)?;
        let (before, after) = match before {
            Some(before) => (before, read(&Path::new(&self.cwd).join(&path))),
            None => reported(message),
        };
        let change = if matches!(before, Content::Absent) { FileChange::Created } else { FileChange::Modified };
        let file = EditedFile { tool_use_id: id, cwd: &self.cwd, path: &path, moved_from: None, change };
        Some(file.compared(before.text(), after.text()))
    }
}

impl Content {
    fn text(&self) -> Option<&str> {
        match self {
            Self::Absent => Some(""),
            Self::Text(text) => Some(text),
            Self::Unknown => None,
        }
    }
}

fn edited_path<'a>(tool_name: &str, input: &'a Json) -> Option<&'a str> {
    match tool_name {
        "Edit" | "Write" => Some(input["file_path"].word()),
        "NotebookEdit" => Some(input["notebook_path"].word()),
        _ => None,
    }
}

fn read(path: &Path) -> Content {
    let text = || {
        let file = open_without_waiting(path)?;
        let metadata = file.metadata()?;
        let is_small_file = metadata.is_file() && metadata.len() <= MAX_FILE_BYTES as u64;
        is_small_file.then(|| io::read_to_string(file.take(metadata.len()))).transpose()
    };
    match text() {
        Ok(Some(text)) => Content::Text(text),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Content::Absent,
        _ => Content::Unknown,
    }
}

/// A file's text before and after, as far as the tool's result tells.
fn reported(message: &Json) -> (Content, Content) {
    let result = &message["tool_use_result"];
    let text = |fields: [&str; 2]| fields.into_iter().find_map(|field| file_text(&result[field]));
    let is_new = result["type"] == "create"
        || message["tool_result_meta"].items().iter().any(|about| about["write_kind"] == "create");
    let before = text(["originalFile", "original_file"]);
    let replaced = || {
        let (before, old, new) = (before.as_ref()?, file_text(&result["oldString"])?, file_text(&result["newString"])?);
        let times = if result["replaceAll"] == true { before.matches(&old).count() } else { 1 };
        (times.saturating_mul(new.len()) <= MAX_FILE_BYTES).then(|| before.replacen(&old, &new, times))
    };
    let after = text(["content", "updated_file"]).or_else(replaced).map_or(Content::Unknown, Content::Text);
    (if is_new { Content::Absent } else { before.map_or(Content::Unknown, Content::Text) }, after)
}
