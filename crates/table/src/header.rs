//! What the first row says about a file: its separator, its width and its columns' names.
//!
//! Every guess about a file's layout is made here, and each that could be wrong leaves a note.

use std::collections::{HashMap, HashSet};

use crate::cell::{Cell, excerpt};
use crate::column::ColumnBuilder;
use crate::cursor::Cursor;
use crate::error::TableError;

/// In order of preference: commas turn up inside the cells of the other two, seldom the reverse.
const SEPARATORS: [(u8, &str); 3] = [(b'\t', "tabs"), (b';', "semicolons"), (b',', "commas")];

/// Chooses the separator from the start of a file.
pub(crate) fn choose_separator(start: &[u8], notes: &mut Vec<String>) -> u8 {
    let mut candidates = Vec::new();
    for (separator, name) in SEPARATORS {
        let mut cursor = Cursor::new(start, separator);
        let mut next_row = || {
            while cursor.skip_blank_line() {}
            if cursor.rest().is_empty() { None } else { cursor.row().ok() }
        };
        let Some(header) = next_row().filter(|cells| cells.len() > 1) else {
            continue;
        };
        // In "a,<tab>b" and in "a,b<tab>" the tab is only padding.
        let parts_names = filled_width(&header) > 1 && !header[0].ends_with([',', ';']);
        let parts_row = next_row().is_some_and(|cells| cells.len() > 1);
        candidates.push(((parts_row, parts_names), separator, name));
    }
    // Of equals, `max_by_key` takes the last.
    let Some(&(_, separator, name)) = candidates.iter().rev().max_by_key(|(fit, ..)| *fit) else {
        return b',';
    };
    if candidates.len() > 1 {
        notes.push(format!("the first line has more than one kind of separator; split at {name}"));
    }
    separator
}

/// How many cells there are, not counting empty ones at the end.
fn filled_width(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// The first row that has anything in it.
pub(crate) struct Header {
    cells: Vec<String>,
    pub line: u64,
    /// The cells that each row must have. Those after them may come from a trailing separator.
    pub required: usize,
    /// The row holds numbers and not names.
    pub is_data: bool,
}

impl Header {
    pub fn new(
        cells: Vec<String>,
        file: &str,
        line: u64,
        notes: &mut Vec<String>,
    ) -> Result<Self, TableError> {
        let is_control = |c: char| c.is_ascii_control() && !c.is_ascii_whitespace();
        if cells.iter().any(|cell| cell.contains(is_control)) {
            return Err(TableError::Binary { file: file.to_owned(), line });
        }
        let (mut numbers, mut words) = (0, 0);
        for cell in &cells {
            match Cell::read(cell) {
                Cell::Value(value) if !value.is_finite() => {}
                Cell::Value(_) | Cell::Dressed(_) => numbers += 1,
                Cell::Word => words += 1,
            }
        }
        let is_data = numbers > 0 && words == 0;
        if !is_data && numbers >= words.max(1) {
            notes.push(format!(
                "line {line} is taken as the header although it holds numbers; if it is data, add \
                 a line of column names above it"
            ));
        }
        let header = Self { required: filled_width(&cells), cells, line, is_data };
        if !is_data {
            header.refuse_duplicates(file)?;
        }
        Ok(header)
    }

    pub fn width(&self) -> usize {
        self.cells.len()
    }

    fn refuse_duplicates(&self, file: &str) -> Result<(), TableError> {
        let mut seen = HashMap::new();
        for (name, second) in self.cells.iter().zip(1..).filter(|(name, _)| !name.is_empty()) {
            if let Some(first) = seen.insert(name, second) {
                let (file, line, name) = (file.to_owned(), self.line, excerpt(name));
                return Err(TableError::DuplicateName { file, line, name, first, second });
            }
        }
        Ok(())
    }

    /// Names the columns, leaving out those at the end that have neither a name nor a value.
    pub fn name_columns(&self, columns: &[ColumnBuilder], notes: &mut Vec<String>) -> Vec<String> {
        let filled = columns.iter().rposition(|column| !column.is_vacant());
        let width = filled.map_or(0, |last| last + 1).max(self.required);
        if self.is_data {
            let names = match width {
                1 => "the column is named x1".to_owned(),
                _ => format!("the columns are named x1 to x{width}"),
            };
            notes.push(format!("line {} holds numbers, so it is read as data; {names}", self.line));
            return (1..=width).map(|position| format!("x{position}")).collect();
        }
        let taken: HashSet<&String> = self.cells.iter().collect();
        let mut names = self.cells[..width].to_vec();
        for (name, position) in names.iter_mut().zip(1..).filter(|(name, _)| name.is_empty()) {
            *name = format!("column{position}");
            while taken.contains(name) {
                name.push('_');
            }
            notes.push(format!("column {position} has no name; it is called {name}"));
        }
        names
    }
}
