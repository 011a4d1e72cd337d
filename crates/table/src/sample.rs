//! Rows from the start or the end of a file, as text, on which guesses are made.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::cell::Cell;
use crate::cursor::{Cursor, FORM_FEED, Place, is_line_end};
use crate::error::Fault;
use crate::marks;
use crate::separator::Separator;

/// A row that has something in it.
pub(crate) struct Row<'a> {
    /// Empty for a comment that cannot be split.
    pub cells: Vec<Cow<'a, str>>,
    pub start: Place<'a>,
    pub end: Place<'a>,
    pub is_comment: bool,
    /// Whether an empty row stands above it.
    pub follows_gap: bool,
}

impl Row<'_> {
    /// The cells that are not empty, with their columns.
    pub fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        self.cells.iter().map(AsRef::as_ref).enumerate().filter(|(_, cell)| !cell.is_empty())
    }

    /// How many cells there are, not counting empty ones at the end.
    pub fn filled_width(&self) -> usize {
        self.filled().last().map_or(0, |(column, _)| column + 1)
    }

    /// Its first line as it is written.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.start.rest.split(|&byte| is_line_end(byte)).next().unwrap_or_default())
    }

    /// How many values and how many words it has in the columns that are `valued`.
    pub fn tally(&self, valued: &[bool]) -> (usize, usize) {
        self.tally_by(valued, |cell, _| Cell::alone(cell))
    }

    /// The same, where `read` knows the style of each column.
    pub fn tally_by(&self, valued: &[bool], read: impl Fn(&str, usize) -> Cell) -> (usize, usize) {
        let cells = self.filled().filter(|(column, _)| valued.get(*column) == Some(&true));
        cells.fold((0, 0), |(values, words), (column, cell)| match read(cell, column) {
            Cell::Word => (values, words + 1),
            Cell::Missing => (values, words),
            _ => (values + 1, words),
        })
    }
}

/// Whether a line starts as a comment does. `#N/A` and `#DIV/0!` are a spreadsheet's cells.
pub(crate) fn starts_comment(line: &[u8]) -> bool {
    let is_cell = || {
        let first = line.split(|byte| b",;| \t\r\n".contains(byte)).next().unwrap_or_default();
        str::from_utf8(first).is_ok_and(|first| marks::is_error(first) || marks::is_missing(first))
    };
    (line.starts_with(b"#") && !is_cell()) || line.starts_with(b"% ") || line.starts_with(b"// ")
}

pub(crate) struct Sample<'a> {
    pub rows: Vec<Row<'a>>,
    /// What ended the sample early.
    pub fault: Option<Fault>,
}

impl<'a> Sample<'a> {
    /// The first rows of `text`, which finishes with a line end: about so many `cells`, and at least a few rows.
    pub fn new(text: &'a [u8], separator: Separator, cells: usize) -> Self {
        const LEAST_ROWS: usize = 6;
        const MOST_COMMENTS: usize = 20_000;
        let (mut cursor, mut rows) = (Cursor::new(text, separator), Vec::new());
        let (mut taken, mut plain, mut follows_gap) = (0, 0, false);
        while let Some(first) = cursor
            .peek()
            .filter(|_| (taken < cells || plain < LEAST_ROWS) && rows.len() < plain + MOST_COMMENTS)
        {
            let start = cursor.at;
            let is_comment = starts_comment(start.rest);
            if first == FORM_FEED {
                cursor.skip_line();
                continue;
            }
            let cells = if is_comment {
                // A quote in a comment must not reach the lines below.
                cursor.skip_line();
                Cursor::new(&start.rest[..start.rest.len() - cursor.at.rest.len()], separator)
                    .row()
                    .unwrap_or_default()
            } else {
                match cursor.row() {
                    Ok(cells) => cells,
                    Err(fault) => return Self { rows, fault: Some(fault) },
                }
            };
            if is_comment || cells.iter().any(|cell| !cell.is_empty()) {
                // A long run of comments must not crowd out the table.
                taken += if is_comment { cells.len() / 64 } else { cells.len() };
                plain += usize::from(!is_comment || cells.len() >= 64);
                rows.push(Row { cells, start, end: cursor.at, is_comment, follows_gap });
                follows_gap = false;
            } else {
                follows_gap = true;
            }
        }
        // Under a header, rows that all start with `#` and have its width are lots or colours.
        if let Some(at) = rows.iter().position(|row| !row.is_comment)
            && let [header, below @ ..] = &mut rows[at..]
            && !header.cells.iter().any(|cell| Cell::is_value(cell))
            && below.iter().all(|row| row.is_comment && row.cells.len() == header.cells.len().max(2))
        {
            below.iter_mut().for_each(|row| row.is_comment = false);
        }
        Self { rows, fault: None }
    }

    /// The rows that are no comments.
    pub fn plain_rows(&self) -> impl Iterator<Item = &Row<'a>> {
        self.rows.iter().filter(|row| !row.is_comment)
    }

    /// The usual number of cells in a row. Rows of values count for more than titles do.
    pub fn width(&self) -> usize {
        let mut votes = BTreeMap::new();
        for row in self.plain_rows().take(2_000) {
            *votes.entry(row.cells.len()).or_insert(0) +=
                1 + row.filled().take(20).filter(|(_, cell)| Cell::is_value(cell)).count();
        }
        votes.into_iter().max_by_key(|&(_, votes)| votes).map_or(0, |(width, _)| width)
    }
}
