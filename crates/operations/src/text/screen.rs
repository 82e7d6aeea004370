//! Text with its structure, so that a host can wrap and colour it without reading it.

use std::fmt;

use purser_core::RiskKind;
use textwrap::{
    Options, WordSeparator, WordSplitter,
    core::{Word, display_width},
};

use super::table::Table;

/// How far prose is indented when it stands under its label.
const UNDER_A_LABEL: usize = 4;

/// A page of text, safe to print.
#[derive(Clone, Debug, Default)]
pub struct Screen(Vec<Block>);

#[derive(Clone, Debug)]
enum Block {
    /// A label, and prose that is wrapped with its further lines indented this far.
    Prose(Line, usize),
    /// A line that must stay whole, such as an address or a line of a log.
    Verbatim(Line),
    Table(Table),
    Gap,
}

/// One line as it is printed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// Who it is for.
    pub stream: Stream,
    /// What it is.
    pub tone: Tone,
    /// Its start, such as `warning: `, which is what a host colours.
    pub label: String,
    /// The rest.
    pub text: String,
}

/// Who a line is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// It is the result, which a script may read. The JSON form has all that these lines have.
    Data,
    /// It is said to the person.
    Remarks,
}

/// What a line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// Nothing special.
    Plain,
    /// The line that says most.
    Heading,
    /// Something that can be passed over.
    Faint,
    /// Something new.
    Added,
    /// Something that changes.
    Changed,
    /// Something that goes.
    Removed,
    /// Something worth knowing, or what to do next.
    Note,
    /// Something to act on.
    Warning,
    /// A likely loss, or a failure.
    Danger,
}

impl Screen {
    /// Adds prose for the person.
    pub fn say(&mut self, text: impl Into<String>) {
        self.labelled(Tone::Plain, "", text);
    }

    /// Adds something worth knowing.
    pub fn note(&mut self, text: impl Into<String>) {
        self.labelled(Tone::Note, "note: ", text);
    }

    /// Adds something to act on.
    pub fn warn(&mut self, text: impl Into<String>) {
        self.labelled(Tone::Warning, "warning: ", text);
    }

    /// Adds what to do next.
    pub fn hint(&mut self, text: impl Into<String>) {
        self.labelled(Tone::Note, "hint: ", text);
    }

    /// Adds a likely loss, with the name that accepts it.
    pub fn risk(&mut self, name: Option<RiskKind>, text: impl Into<String>) {
        self.labelled(Tone::Danger, name.map_or("risk: ".to_owned(), |name| format!("risk ({name}): ")), text);
    }

    /// Adds prose for the person after a label. Its further lines are indented a little.
    pub fn labelled(&mut self, tone: Tone, label: impl Into<String>, text: impl Into<String>) {
        let line = Line { stream: Stream::Remarks, tone, label: label.into(), text: text.into() };
        let indent = if line.label.is_empty() { 0 } else { 2 };
        self.0.push(Block::Prose(line, indent));
    }

    /// Adds prose for the person that stays in a column to the right of its label.
    pub fn row(&mut self, tone: Tone, label: impl Into<String>, text: impl Into<String>) {
        let line = Line { stream: Stream::Remarks, tone, label: label.into(), text: text.into() };
        let indent = display_width(&line.label);
        self.0.push(Block::Prose(line, indent));
    }

    /// Adds rows of the result, with their texts in one column.
    pub(crate) fn data_rows(&mut self, rows: Vec<(&str, String)>) {
        let width = rows.iter().map(|(label, _)| label.len()).max().unwrap_or_default();
        let mut aligned = Self::default();
        rows.into_iter().for_each(|(label, text)| aligned.row(Tone::Plain, format!("{label:width$}  "), text));
        self.append(aligned.into_data());
    }

    /// Adds a table of the result whose last column is prose, and is wrapped.
    pub fn log<const COLUMNS: usize>(&mut self, header: [&str; COLUMNS], mut rows: Vec<[String; COLUMNS]>) {
        rows.insert(0, header.map(str::to_owned));
        let widths: [usize; COLUMNS] =
            std::array::from_fn(|column| rows.iter().map(|row| display_width(&row[column])).max().unwrap_or_default());
        let mut aligned = Self::default();
        for (prose, cells) in rows.iter().filter_map(|row| row.split_last()) {
            let label: String = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
            aligned.row(Tone::Plain, label, prose);
        }
        self.append(aligned.into_data());
    }

    /// Adds a line of the result that is never wrapped.
    pub fn data(&mut self, text: impl Into<String>) {
        let line = Line { stream: Stream::Data, tone: Tone::Plain, label: String::new(), text: text.into() };
        self.0.push(Block::Verbatim(line));
    }

    pub(crate) fn table(&mut self, table: Table) {
        self.0.push(Block::Table(table));
    }

    /// Adds an empty line, if anything stands on both sides of it.
    pub fn gap(&mut self) {
        self.0.push(Block::Gap);
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The same text as a result in its own right.
    pub(crate) fn into_data(mut self) -> Self {
        for block in &mut self.0 {
            if let Block::Prose(line, _) | Block::Verbatim(line) = block {
                line.stream = Stream::Data;
            }
        }
        self
    }

    /// Whether it has nothing to show.
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|block| matches!(block, Block::Gap))
    }

    /// The lines to print. `width_of` says how many columns each stream has, if it has a limit.
    pub fn lines(&self, width_of: impl Fn(Stream) -> Option<usize>) -> Vec<Line> {
        let mut lines: Vec<Line> = Vec::new();
        let mut has_gap = false;
        for block in &self.0 {
            let next = match block {
                Block::Prose(line, indent) => wrap(line, *indent, width_of(line.stream)),
                Block::Verbatim(line) => vec![line.clone()],
                Block::Table(table) => table.lines(width_of(Stream::Data)),
                Block::Gap => {
                    has_gap = true;
                    continue;
                }
            };
            if let Some((before, after)) = lines.last().zip(next.first())
                && std::mem::take(&mut has_gap)
            {
                // A script that reads the result gets an empty line only from inside it.
                let stream = if before.stream == after.stream { after.stream } else { Stream::Remarks };
                lines.push(Line { stream, tone: Tone::Plain, label: String::new(), text: String::new() });
            }
            has_gap = false;
            lines.extend(next);
        }
        lines
    }
}

/// Both streams as one text, not wrapped.
impl fmt::Display for Screen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.lines(|_| None).into_iter().map(|line| line.label + &line.text);
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

fn wrap(line: &Line, indent: usize, width: Option<usize>) -> Vec<Line> {
    if width.is_some_and(|width| indent > width * 2 / 3) {
        // So wide a label would leave room for only a word or two on each line.
        let label = Line { label: line.label.trim_end().to_owned(), text: String::new(), ..*line };
        let text = Line { label: " ".repeat(UNDER_A_LABEL), ..line.clone() };
        return [vec![label], wrap_at_words(&text, UNDER_A_LABEL, width)].concat();
    }
    wrap_at_words(line, indent, width)
}

fn wrap_at_words(line: &Line, indent: usize, width: Option<usize>) -> Vec<Line> {
    let margin = " ".repeat(indent);
    let options = Options::new(width.unwrap_or(usize::MAX / 2))
        .initial_indent(&line.label)
        .subsequent_indent(&margin)
        .break_words(false)
        .word_splitter(WordSplitter::NoHyphenation)
        .word_separator(WordSeparator::Custom(words_outside_backticks));
    let mut rows = textwrap::wrap(&line.text, options).into_iter();
    let first = rows.next().unwrap_or_default();
    let text = first.get(line.label.len()..).unwrap_or_default().to_owned();
    let label = if text.is_empty() { line.label.trim_end().to_owned() } else { line.label.clone() };
    let first = Line { label, text, ..*line };
    let further = rows.map(|row| Line { label: String::new(), text: row.trim_end().to_owned(), ..*line });
    [first].into_iter().chain(further).collect()
}

/// A command in backticks counts as one word, so that it can be copied.
fn words_outside_backticks(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let is_balanced = line.matches('`').count().is_multiple_of(2);
    let mut is_inside = false;
    let ends_word = move |letter: char| {
        is_inside ^= is_balanced && letter == '`';
        letter == ' ' && !is_inside
    };
    Box::new(line.split_inclusive(ends_word).map(Word::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(screen: &Screen, width: usize) -> Vec<String> {
        screen.lines(|_| Some(width)).into_iter().map(|line| line.label + &line.text).collect()
    }

    #[test]
    fn prose_breaks_between_words_and_never_inside_a_command_or_an_address() {
        let mut screen = Screen::default();
        screen.warn("to see why, run `purser doctor my-blog` or open https://a-long-name.example.com/path");
        assert_eq!(
            shown(&screen, 30),
            [
                "warning: to see why, run",
                "  `purser doctor my-blog` or",
                "  open",
                "  https://a-long-name.example.com/path"
            ]
        );
    }

    #[test]
    fn prose_goes_under_a_label_that_leaves_it_no_room() {
        let mut screen = Screen::default();
        screen.row(Tone::Plain, "a-name-that-takes-the-line  ", "one two three");
        assert_eq!(shown(&screen, 30), ["a-name-that-takes-the-line", "    one two three"]);
    }

    #[test]
    fn gaps_stand_only_between_lines_and_stay_out_of_a_scripts_data() {
        let mut screen = Screen::default();
        screen.gap();
        screen.say("It runs.");
        screen.gap();
        screen.gap();
        screen.data("https://a.example");
        screen.gap();
        let lines: Vec<_> = screen.lines(|_| None).into_iter().map(|line| (line.stream, line.text)).collect();
        let expected = [(Stream::Remarks, "It runs."), (Stream::Remarks, ""), (Stream::Data, "https://a.example")];
        assert_eq!(lines, expected.map(|(stream, text)| (stream, text.to_owned())));
    }
}
