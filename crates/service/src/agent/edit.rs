//! Making one shape out of the ways in which agents report a change to a file.

use std::{path::Path, time::Duration};

use similar::TextDiff;

use crate::{
    event::{Event, FileChange, FileEdit},
    json::Json,
};

/// A larger file gets no diff. Comparing takes memory for each line, so lines have a limit too.
pub(super) const MAX_FILE_BYTES: usize = 2 << 20;
const MAX_FILE_LINES: usize = 100_000;
/// After this the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(200);

/// A file that a tool has changed. A relative path starts at `cwd`.
pub(super) struct EditedFile<'a> {
    pub(super) tool_use_id: &'a str,
    pub(super) cwd: &'a str,
    pub(super) path: &'a str,
    pub(super) moved_from: Option<&'a str>,
    pub(super) change: FileChange,
}

impl EditedFile<'_> {
    /// From its text before and after. `None` is a text that is not known, and a file that is absent is empty.
    pub(super) fn compared(&self, before: Option<&str>, after: Option<&str>) -> Event {
        let is_small = |text: &&str| text.len() <= MAX_FILE_BYTES && text.lines().count() <= MAX_FILE_LINES;
        self.with_hunks(before.filter(is_small).zip(after.filter(is_small)).map(|(before, after)| hunks(before, after)))
    }

    pub(super) fn with_hunks(&self, hunks: Option<String>) -> Event {
        let absolute = |path| Path::new(self.cwd).join(path).components().collect::<std::path::PathBuf>();
        let name = |side, path, is_absent| match is_absent {
            true => "/dev/null".to_owned(),
            false => name_in_header(side, &absolute(path), self.cwd),
        };
        let old = name("a", self.moved_from.unwrap_or(self.path), self.change == FileChange::Created);
        let new = name("b", self.path, self.change == FileChange::Deleted);
        Event::FileEdit(Box::new(FileEdit {
            tool_use_id: self.tool_use_id.to_owned(),
            path: absolute(self.path).to_string_lossy().into_owned(),
            moved_from: self.moved_from.map(|path| absolute(path).to_string_lossy().into_owned()),
            change: self.change,
            diff: hunks.map(|hunks| format!("--- {old}\n+++ {new}\n{hunks}")),
        }))
    }
}

/// A file's text as an agent reports it, unless it is too large. Escapes can make it twice as long in JSON.
pub(super) fn file_text(text: &Json) -> Option<String> {
    (text.is_string() && text.size() <= 2 * MAX_FILE_BYTES).then(|| text.text())
}

fn hunks(before: &str, after: &str) -> String {
    // The library's own lines also end at a lone carriage return, where those of `patch` do not.
    let [before, after] = [before, after].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(PATIENCE).newline_terminated(true).diff_slices(&before, &after);
    diff.unified_diff().to_string()
}

/// As git writes it: quoted if it could break the line, and followed by a tab if it has a space.
fn name_in_header(side: &str, path: &Path, cwd: &str) -> String {
    let relative = path.strip_prefix(cwd).or_else(|_| path.strip_prefix("/")).unwrap_or(path);
    let name = format!("{side}/{}", relative.display());
    if name.contains(|letter: char| letter.is_control() || letter == '"' || letter == '\\') {
        let escape = |byte: u8| match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
            _ => format!("\\{byte:03o}"),
        };
        return format!("\"{}\"", name.bytes().map(escape).collect::<String>());
    }
    if name.contains(' ') { name + "\t" } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diff(path: &str, change: FileChange, before: &str, after: &str) -> Option<String> {
        let file = EditedFile { tool_use_id: "t", cwd: "/w", path, moved_from: None, change };
        let Event::FileEdit(edit) = file.compared(Some(before), Some(after)) else { unreachable!() };
        edit.diff
    }

    #[test]
    fn a_diff_is_as_git_would_write_it() {
        assert_eq!(
            diff("./src/a b", FileChange::Modified, "one\r\nt\rwo\n", "one\r\n2").unwrap(),
            "--- a/src/a b\t\n+++ b/src/a b\t\n@@ -1,2 +1,2 @@\n one\r\n-t\rwo\n+2\n\\ No newline at end of file\n"
        );
        assert_eq!(
            diff("/etc/a\n+++ b", FileChange::Created, "", "x\n").unwrap(),
            "--- /dev/null\n+++ \"b/etc/a\\012+++ b\"\n@@ -0,0 +1 @@\n+x\n"
        );
    }

    #[test]
    fn a_file_past_the_limits_has_none() {
        for text in ["x".repeat(MAX_FILE_BYTES + 1), "\n".repeat(MAX_FILE_LINES + 1)] {
            assert_eq!(diff("a", FileChange::Deleted, &text, ""), None);
        }
    }
}
