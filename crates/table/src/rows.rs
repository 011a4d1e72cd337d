//! Parses one block into columns, and joins blocks in order.
//!
//! Lines here count from 0 at the start of the run of rows, so a block can be parsed before the
//! length of those above it is known.

use std::borrow::Cow;

use rayon::prelude::*;

use crate::builder::ColumnBuilder;
use crate::cell::Cell;
use crate::cursor::{Cursor, FORM_FEED, Place, is_line_end, refuse_binary};
use crate::error::Fault;
use crate::layout::Layout;
use crate::number::Marks;
use crate::places::LineIndex;
use crate::sample::starts_comment;
use crate::separator::COMMA;
use crate::summary::{Statistic, Summary};

/// A line among the data that is no row of it.
#[derive(Clone, Copy)]
enum Aside {
    Empty,
    Comment,
    Header,
    Title,
}

/// What a line that is not just numbers turns out to be.
enum Line {
    Row,
    /// A row without its last cells.
    Short,
    /// A row with a label such as `Total` where a value belongs.
    Total,
    Aside(Aside),
    /// A row whose cells cannot be told to their columns, and why.
    Ragged(String),
}

/// Past so many ragged rows, a file is not searched for more.
pub(crate) const MOST_RAGGED: usize = 30;

/// What each [`Aside`] is called.
pub(crate) const ASIDES: [&str; 4] = ["empty row", "comment", "repeated header", "section title"];

/// A run of consecutive rows.
#[derive(Default)]
pub(crate) struct Rows {
    pub columns: Vec<ColumnBuilder>,
    pub index: LineIndex,
    /// The lines spanned, blank ones included.
    pub lines: u64,
    pub count: usize,
    /// For each of [`ASIDES`], how many there were and the line of the first.
    pub asides: [(usize, u64); 4],
    /// The same for the rows that lack their last cells.
    pub short: (usize, u64),
    /// The lines of the titles between sections.
    pub titles: Vec<u64>,
    /// The rows that were left empty because they are totals.
    pub totals: Vec<usize>,
    /// The line of each of the first ragged rows, with what is wrong with it.
    pub ragged: Vec<(u64, String)>,
}

/// The cells of one row. Where there is a text, the number is a placeholder.
#[derive(Default)]
struct Cells<'a> {
    numbers: Vec<f64>,
    /// Each with its column and line.
    texts: Vec<(usize, u64, Cow<'a, str>)>,
}

/// Which bare numbers a column can take without a look at their text.
#[derive(Clone, Copy)]
enum Bare {
    WithPoint,
    WithComma,
    None,
}

impl Rows {
    pub fn new(width: usize) -> Self {
        Self { columns: vec![ColumnBuilder::default(); width], ..Self::default() }
    }

    /// Replaces these rows with those of a block, reusing their memory.
    pub fn parse(&mut self, block: &[u8], layout: &Layout<'_>) -> Result<(), Fault> {
        self.columns.iter_mut().for_each(ColumnBuilder::clear);
        self.index.clear();
        (self.count, self.asides, self.short, self.titles, self.totals, self.ragged) = Default::default();
        refuse_binary(block)?;
        let bare = layout.styles.columns.iter().map(|style| match style.marks {
            _ if style.is_text || style.wants_suffix() => Bare::None,
            Marks::Either => Bare::None,
            Marks::Comma if layout.separator == COMMA => Bare::None,
            Marks::Comma => Bare::WithComma,
            _ => Bare::WithPoint,
        });
        let bare: Vec<Bare> = bare.collect();
        let (mut cursor, mut cells) = (Cursor::new(block, layout.separator), Cells::default());
        while let Some(first) = cursor.peek() {
            let start = cursor.at;
            // With one column, a blank line is how an empty cell is written.
            if first == FORM_FEED || (is_line_end(first) && layout.required > 1) {
                cursor.skip_line();
            } else if b"#%/".contains(&first) && is_comment(&mut cursor, layout) {
                tally(&mut self.asides[Aside::Comment as usize], (1, start.line));
            } else {
                cells.read(&mut cursor, &bare)?;
                let is_plain = cells.texts.is_empty() && cells.numbers.len() == self.columns.len();
                if is_plain {
                    self.push(&cells, start.line, layout);
                } else {
                    let line = cells.line(start, &mut cursor, layout);
                    self.take(line, &cells, start.line, layout);
                }
            }
        }
        self.lines = cursor.at.line;
        Ok(())
    }

    fn take(&mut self, what: Line, cells: &Cells<'_>, line: u64, layout: &Layout<'_>) {
        match what {
            Line::Row => self.push(cells, line, layout),
            Line::Short => {
                tally(&mut self.short, (1, line));
                self.push(cells, line, layout);
            }
            Line::Total => {
                self.totals.push(self.count);
                self.push(&Cells::default(), line, layout);
            }
            Line::Aside(aside) => {
                tally(&mut self.asides[aside as usize], (1, line));
                // A page is no section.
                let is_page =
                    cells.texts.first().is_some_and(|(.., text)| text.to_lowercase().starts_with("page"));
                if matches!(aside, Aside::Title) && !is_page {
                    self.titles.push(line);
                }
            }
            Line::Ragged(fault) if self.ragged.len() <= MOST_RAGGED => self.ragged.push((line, fault)),
            Line::Ragged(_) => {}
        }
    }

    #[inline]
    fn push(&mut self, cells: &Cells<'_>, line: u64, layout: &Layout<'_>) {
        let mut texts = cells.texts.iter().peekable();
        for (position, column) in self.columns.iter_mut().enumerate() {
            match texts.next_if(|text| text.0 == position) {
                Some((_, line, text)) => {
                    column.push_text(text, *line, &layout.styles.columns[position], &layout.options.missing)
                }
                None => column.push_value(cells.numbers.get(position).copied().unwrap_or(f64::NAN), line),
            }
        }
        self.index.record(self.count, line);
        self.count += 1;
    }

    /// Adds the runs that come next in the file.
    pub fn append(&mut self, parts: &[&Self]) {
        let mut before = Vec::new();
        for part in parts {
            before.push((self.count, self.lines));
            self.index.append(&part.index, self.count, self.lines);
            let ours = self.asides.iter_mut().chain([&mut self.short]);
            for (ours, (count, first)) in ours.zip(part.asides.into_iter().chain([part.short])) {
                tally(ours, (count, self.lines + first));
            }
            self.titles.extend(part.titles.iter().map(|line| self.lines + line));
            self.totals.extend(part.totals.iter().map(|row| self.count + row));
            self.ragged.extend(part.ragged.iter().map(|(line, fault)| (self.lines + line, fault.clone())));
            self.count += part.count;
            self.lines += part.lines;
        }
        // The copy is worth sharing out, because it is the first touch of the columns' pages.
        self.columns.par_iter_mut().enumerate().for_each(|(position, column)| {
            for (part, &(rows, lines)) in parts.iter().zip(&before) {
                column.append(&part.columns[position], rows, lines);
            }
        });
    }
}

/// Adds to a count of lines, which also keeps the first of them.
fn tally((count, first): &mut (usize, u64), (more, line): (usize, u64)) {
    (*count, *first) = (*count + more, if *count == 0 { line } else { *first });
}

/// Steps over the line if it is a comment. In a column of text `#1` is a cell like any other.
fn is_comment(cursor: &mut Cursor<'_>, layout: &Layout<'_>) -> bool {
    let start = cursor.at;
    // A spreadsheet fills a cell that is too narrow with `#`.
    let may_be_cell = !layout.valued[0]
        || start.rest.starts_with(b"##")
        || layout.header.first().is_some_and(|name| name.starts_with('#'));
    // Where results must line up with the file, a row that was struck out keeps its place.
    let is_struck_out = |cells: &[Cow<'_, str>]| {
        let has_words =
            cells.iter().enumerate().skip(1).any(|(column, cell)| is_misplaced(cell, column, layout));
        let has_values = cells.iter().any(|cell| Cell::is_value(cell.trim_start_matches(['#', ' '])));
        layout.options.keeps_every_row && start.rest[0] == b'#' && has_values && !has_words
    };
    let is_row = |cells: Vec<_>| layout.fits(&cells) && (may_be_cell || is_struck_out(&cells));
    let is_comment = starts_comment(start.rest)
        && !((may_be_cell || layout.options.keeps_every_row) && cursor.row().is_ok_and(is_row));
    cursor.at = start;
    if is_comment {
        cursor.skip_line();
    }
    is_comment
}

/// Whether a cell is a word in a column of values.
fn is_misplaced(cell: &str, column: usize, layout: &Layout<'_>) -> bool {
    layout.valued.get(column) == Some(&true)
        && layout.read(cell, column) == Cell::Word
        && !layout.options.missing.iter().any(|mark| mark == cell)
}

impl<'a> Cells<'a> {
    #[inline]
    fn read(&mut self, cursor: &mut Cursor<'a>, bare: &[Bare]) -> Result<(), Fault> {
        self.numbers.clear();
        self.texts.clear();
        let start = cursor.at;
        loop {
            let position = self.numbers.len();
            let number = match bare.get(position) {
                Some(Bare::WithPoint) => cursor.number(),
                Some(Bare::WithComma) => cursor.comma_number(),
                _ => None,
            };
            self.numbers.push(number.unwrap_or(f64::NAN));
            if number.is_none() {
                self.texts.push((position, cursor.at.line, cursor.text(position + 1)?));
                cursor.check_row(start, position + 1)?;
            }
            if !cursor.next_cell() {
                return cursor.check_row(start, position + 1);
            }
        }
    }

    /// What this line is. `cursor` stands after it.
    fn line(&self, start: Place<'a>, cursor: &mut Cursor<'a>, layout: &Layout<'_>) -> Line {
        let (found, width) = (self.numbers.len(), layout.names.len());
        let filled = found - self.texts.iter().filter(|(.., text)| text.is_empty()).count();
        if filled == 0 {
            let is_row = layout.required == 1 || layout.options.keeps_every_row;
            return if is_row { Line::Row } else { Line::Aside(Aside::Empty) };
        }
        let overflows = self.texts.iter().any(|(position, _, text)| *position >= width && !text.is_empty());
        let fits = found >= layout.required && !overflows;
        if let Some(aside) = self.aside(start, cursor, filled == 1 || !fits, layout) {
            return Line::Aside(aside);
        } else if !overflows && self.is_total(layout) {
            return Line::Total;
        } else if fits {
            return Line::Row;
        }
        // A word among the values is the sign of a lost separator, which has shifted the cells after it.
        let is_shifted = self.texts.iter().any(|(column, _, text)| is_misplaced(text, *column, layout));
        let line = || String::from_utf8_lossy(&start.rest[..start.rest.len() - cursor.at.rest.len()]);
        let (expected, advice) = match width {
            1 if overflows => (width, "give --header the line of the names or --separator what parts them"),
            _ if overflows => (width, "quote cells that hold the separator"),
            _ if is_shifted => (layout.required, "complete the row"),
            _ if layout.lacks_last_cells(line().trim_end()) => return Line::Short,
            _ => (layout.required, "write NA in its blank cells"),
        };
        let (cells, line) = (if expected == 1 { "cell" } else { "cells" }, layout.lines.0);
        Line::Ragged(format!("expected {expected} {cells}, as on line {line}, but found {found}; {advice}"))
    }

    /// Whether a label such as `Total` or `2023 Total` stands in a column of values. In the first, which
    /// names the rows, `January total` will do.
    fn is_total(&self, layout: &Layout<'_>) -> bool {
        let is_label = |text: &str, column: usize| {
            // Nearly every cell that comes here is a date or a number.
            let has_letters = text.bytes().any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
            has_letters
                && Summary::with_group(text).is_some_and(|(summary, group)| {
                    matches!(summary.statistic, Statistic::Sum | Statistic::Mean)
                        && (summary.is_alone || column == 0 || Cell::is_value(group))
                })
        };
        !layout.options.keeps_totals
            && self
                .texts
                .iter()
                .any(|(column, _, text)| layout.valued.get(*column) == Some(&true) && is_label(text, *column))
    }

    /// Whether this line repeats the header, or is a title over such a line. Only a line that `is_odd` is a title.
    fn aside(
        &self,
        start: Place<'a>,
        cursor: &mut Cursor<'a>,
        is_odd: bool,
        layout: &Layout<'_>,
    ) -> Option<Aside> {
        let (width, end) = (layout.names.len(), cursor.at);
        let is_name = |(position, _, text): &(usize, u64, Cow<str>)| {
            layout.header_rows.iter().any(|row| row.get(*position).map_or("", String::as_str) == text)
        };
        let is_word = |(.., text): &(usize, u64, Cow<str>)| !text.is_empty() && !Cell::is_value(text);
        let may_repeat = self.texts.iter().all(is_name) && self.texts.iter().any(is_word);
        let may_be_title = is_odd && self.texts.first().is_some_and(|first| first.0 == 0 && is_word(first));
        let mut next_is_header = |from: Place<'a>| {
            cursor.at = from;
            while cursor.peek().is_some() {
                match cursor.row() {
                    Ok(cells)
                        if cells.iter().all(|cell| cell.is_empty()) && cursor.at.line < from.line + 8 => {}
                    row => return row.is_ok_and(|cells| layout.is_header(&cells)),
                }
            }
            false
        };
        // With one column of text, the header's word may be one of its labels.
        let aside = if may_repeat && (width > 1 || layout.valued[0]) && next_is_header(start) {
            Some(Aside::Header)
        } else if may_be_title && width > 1 && next_is_header(end) {
            Some(Aside::Title)
        } else {
            None
        };
        cursor.at = end;
        aside
    }
}
