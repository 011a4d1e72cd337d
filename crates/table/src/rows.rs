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
use crate::sample::starts_comment;
use crate::separator::COMMA;

/// The line of each row, as a `(row, line)` pair only where it does not follow the row before.
#[derive(Clone, Debug, Default)]
pub(crate) struct LineIndex(Vec<(usize, u64)>);

impl LineIndex {
    /// Rows must be recorded in order.
    #[inline]
    fn record(&mut self, row: usize, line: u64) {
        if self.0.last().is_none_or(|&(start, first)| first + (row - start) as u64 != line) {
            self.0.push((row, line));
        }
    }

    pub fn line_of(&self, row: usize) -> u64 {
        let (start, first) = self.0[self.0.partition_point(|&(start, _)| start <= row) - 1];
        first + (row - start) as u64
    }
}

/// A line among the data that is no row of it.
#[derive(Clone, Copy)]
enum Aside {
    Empty,
    Comment,
    Header,
    Title,
}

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
        self.index.0.clear();
        (self.count, self.asides) = Default::default();
        refuse_binary(block)?;
        let bare = layout.styles.iter().map(|style| match style.marks {
            _ if style.is_text || style.symbol == Some('%') => Bare::None,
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
                self.set_aside(Aside::Comment, start.line);
            } else {
                cells.read(&mut cursor, &bare)?;
                let is_plain = cells.texts.is_empty() && cells.numbers.len() == self.columns.len();
                match if is_plain { None } else { cells.aside(start, &mut cursor, layout)? } {
                    Some(aside) => self.set_aside(aside, start.line),
                    None => self.push(&cells, start.line, layout),
                }
            }
        }
        self.lines = cursor.at.line;
        Ok(())
    }

    fn set_aside(&mut self, aside: Aside, line: u64) {
        let (count, first) = &mut self.asides[aside as usize];
        (*count, *first) = (*count + 1, if *count == 0 { line } else { *first });
    }

    #[inline]
    fn push(&mut self, cells: &Cells<'_>, line: u64, layout: &Layout<'_>) {
        let mut texts = cells.texts.iter().peekable();
        for (position, column) in self.columns.iter_mut().enumerate() {
            match texts.next_if(|text| text.0 == position) {
                Some((_, line, text)) => {
                    column.push_text(text, *line, layout.styles[position], &layout.options.missing)
                }
                None => column.push_value(cells.numbers.get(position).copied().unwrap_or(f64::NAN), line),
            }
        }
        self.index.record(self.count, line);
        self.count += 1;
    }

    /// Adds the runs that come next in the file.
    pub fn append(&mut self, parts: &[&Self]) {
        let mut lines_before = Vec::new();
        for part in parts {
            lines_before.push(self.lines);
            for &(row, line) in &part.index.0 {
                self.index.record(self.count + row, self.lines + line);
            }
            for (ours, theirs) in self.asides.iter_mut().zip(part.asides) {
                *ours = (ours.0 + theirs.0, if ours.0 == 0 { self.lines + theirs.1 } else { ours.1 });
            }
            self.count += part.count;
            self.lines += part.lines;
        }
        // The copy is worth sharing out, because it is the first touch of the columns' pages.
        self.columns.par_iter_mut().enumerate().for_each(|(position, column)| {
            for (part, &lines) in parts.iter().zip(&lines_before) {
                column.append(&part.columns[position], lines);
            }
        });
    }
}

/// Steps over the line if it is a comment. In a column of text `#1` is a cell like any other.
fn is_comment(cursor: &mut Cursor<'_>, layout: &Layout<'_>) -> bool {
    let start = cursor.at;
    // A spreadsheet fills a cell that is too narrow with `#`.
    let may_be_cell = !layout.valued[0]
        || start.rest.starts_with(b"##")
        || layout.header.first().is_some_and(|name| name.starts_with('#'));
    let is_comment =
        starts_comment(start.rest) && !(may_be_cell && cursor.row().is_ok_and(|cells| layout.fits(&cells)));
    cursor.at = start;
    if is_comment {
        cursor.skip_line();
    }
    is_comment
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

    /// What this row is, if it is no data. `cursor` stands after it.
    fn aside(
        &self,
        start: Place<'a>,
        cursor: &mut Cursor<'a>,
        layout: &Layout<'_>,
    ) -> Result<Option<Aside>, Fault> {
        let (found, width, end) = (self.numbers.len(), layout.names.len(), cursor.at);
        let filled = found - self.texts.iter().filter(|(.., text)| text.is_empty()).count();
        if filled == 0 {
            return Ok((layout.required > 1 && !layout.options.keeps_empty_rows).then_some(Aside::Empty));
        }
        let overflows = self.texts.iter().any(|(position, _, text)| *position >= width && !text.is_empty());
        let fits = found >= layout.required && !overflows;
        let is_name = |(position, _, text): &(usize, u64, Cow<str>)| {
            layout.header.get(*position).map_or("", String::as_str) == text
        };
        let is_word = |(.., text): &(usize, u64, Cow<str>)| !text.is_empty() && !Cell::is_value(text);
        let may_repeat = self.texts.iter().all(is_name) && self.texts.iter().any(is_word);
        let may_be_title =
            (filled == 1 || !fits) && self.texts.first().is_some_and(|first| first.0 == 0 && is_word(first));
        let mut next_is_header = |from: Place<'a>| {
            cursor.at = from;
            while cursor.peek().is_some() {
                match cursor.row() {
                    Ok(cells)
                        if cells.iter().all(|cell| cell.is_empty()) && cursor.at.line < from.line + 8 => {}
                    row => return row.is_ok_and(|cells| !layout.header.is_empty() && cells == layout.header),
                }
            }
            false
        };
        // With one column of text, the header's word may be one of its labels.
        let aside =
            (may_repeat && (width > 1 || layout.valued[0]) && next_is_header(start)).then_some(Aside::Header);
        let aside =
            aside.or_else(|| (may_be_title && width > 1 && next_is_header(end)).then_some(Aside::Title));
        cursor.at = end;
        if aside.is_some() || fits {
            return Ok(aside);
        }
        let (expected, line) = (if overflows { width } else { layout.required }, layout.line);
        let advice = match expected {
            _ if !overflows => "complete the row",
            1 => "give --header the line of the names or --separator what parts them",
            _ => "quote cells that hold the separator",
        };
        let cells = if expected == 1 { "cell" } else { "cells" };
        let message = format!("expected {expected} {cells}, as on line {line}, but found {found}; {advice}");
        Err(Fault { line: start.line, message, can_skip: true })
    }
}
