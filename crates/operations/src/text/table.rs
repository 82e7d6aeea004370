//! Aligned columns with no borders.

use textwrap::core::display_width;

use super::{Line, Stream, Tone};

const GAP: usize = 2;

/// A header and its rows.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    rows: Vec<Vec<String>>,
    most_columns: Option<usize>,
}

impl Table {
    pub(crate) fn new(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let header = header.iter().map(|&title| title.to_owned()).collect();
        Self { rows: [header].into_iter().chain(rows).collect(), most_columns: None }
    }

    /// Keeps to this width even where the output has no limit.
    pub(crate) fn within(self, columns: usize) -> Self {
        Self { most_columns: Some(columns), ..self }
    }

    /// No cell is cut, since it may be an address or an id. The columns that do not fit go on a further line.
    pub(super) fn lines(&self, width: Option<usize>) -> Vec<Line> {
        let width = width.or(self.most_columns).unwrap_or(usize::MAX);
        let count = self.rows.first().map_or(0, Vec::len);
        let widths: Vec<_> = (0..count)
            .map(|column| self.rows.iter().map(|row| display_width(&row[column])).max().unwrap_or_default())
            .collect();
        let mut lines = Vec::new();
        for row in &self.rows {
            let mut text = String::new();
            for (cell, &cell_width) in row.iter().zip(&widths) {
                if !text.is_empty() && display_width(&text) + cell_width > width {
                    lines.push(std::mem::replace(&mut text, " ".repeat(GAP)));
                }
                text += cell;
                text += &" ".repeat(cell_width - display_width(cell) + GAP);
            }
            lines.push(text);
        }
        let line = |text: String| Line {
            stream: Stream::Data,
            tone: Tone::Plain,
            label: String::new(),
            text: text.trim_end().to_owned(),
        };
        lines.into_iter().map(line).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_that_do_not_fit_go_on_a_further_line_and_no_cell_is_cut() {
        let row = ["blog", "https://blog.example.com", "running"].map(String::from).to_vec();
        let table = Table::new(&["NAME", "ADDRESS", "STATE"], [row]);
        let shown = |width| table.lines(width).into_iter().map(|line| line.text).collect::<Vec<_>>();
        assert_eq!(shown(None), ["NAME  ADDRESS                   STATE", "blog  https://blog.example.com  running"]);
        assert_eq!(shown(Some(32)), ["NAME  ADDRESS", "  STATE", "blog  https://blog.example.com", "  running"]);
    }
}
