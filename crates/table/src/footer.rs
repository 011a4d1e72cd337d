//! Finds what stands below the data: totals, a source, remarks.
//!
//! A last row that is merely damaged must stay, so that it is reported as any other would be.

use memchr::memrchr;

use crate::cell::Cell;
use crate::cursor::{Cursor, Place};
use crate::layout::Layout;
use crate::sample::{Row, Sample};
use crate::summary::{Statistic, Summary};

pub(crate) struct Footer<'a> {
    /// Just after the last row of data.
    pub end_of_data: Place<'a>,
    /// The first and last lines that were guessed to be a footer, counted in the block from 0, and the text of the first.
    pub guessed: Option<(u64, u64, String)>,
}

/// Looks at the last `block`. `given` is the number of rows that the user named, and nothing comes back
/// if the block has fewer.
pub(crate) fn find<'a>(block: &'a [u8], layout: &Layout<'_>, given: Option<usize>) -> Option<Footer<'a>> {
    let Sample { rows, fault } = Sample::new(block, layout.separator, usize::MAX);
    let last = rows.last().map_or(Place { rest: block, line: 0 }, |row| row.end);
    if fault.is_some() {
        return Some(Footer { end_of_data: Place { rest: &[], line: 0 }, guessed: None });
    }
    let count = given.unwrap_or_else(|| {
        (0..rows.len()).rev().take_while(|&at| is_footer(&rows, at, layout)).take(500).count()
    });
    let (data, footer) = rows.split_at(rows.len().checked_sub(count)?);
    let guessed = footer
        .first()
        .filter(|_| given.is_none())
        .map(|first| (first.start.line, last.line - 1, first.text().into_owned()));
    let mut end_of_data = match data.last() {
        // Comments past the limit of a sample have not been looked at.
        Some(_) if count == 0 && last.rest.iter().any(u8::is_ascii_alphanumeric) => {
            Place { rest: &[], line: 0 }
        }
        Some(row) => row.end,
        None => Place { rest: block, line: 0 },
    };
    // In a table of one column, `""` is how programs write a missing value.
    if let Some(quote) = memrchr(b'"', end_of_data.rest).filter(|_| count == 0 && layout.required == 1) {
        let mut cursor = Cursor::new(&end_of_data.rest[quote..], layout.separator);
        cursor.skip_line();
        end_of_data = cursor.at;
    }
    Some(Footer { end_of_data, guessed })
}

/// Whether the row `at` holds totals, averages or the like.
fn is_summary(rows: &[Row<'_>], at: usize, layout: &Layout<'_>) -> bool {
    let statistic = |cell: &str| {
        let summary = Summary::of(cell).filter(|own| own.is_alone && own.statistic != Statistic::PossibleSum);
        summary.map(|summary| summary.statistic)
    };
    let of_row = |row: &Row<'_>| statistic(row.filled().next()?.1);
    let is_any = |row: &&Row<'_>| of_row(row).is_some();
    let is_total = |word| statistic(word) == Some(Statistic::Sum);
    let row = &rows[at];
    let first_word = row.filled().find(|(_, cell)| !Cell::is_value(cell));
    let Some((column, word)) = first_word.filter(|(_, word)| at > 0 && (is_any(&row) || is_total(word)))
    else {
        return false;
    };
    if layout.valued.get(column) == Some(&true) {
        return true;
    }
    // `average` may be a grade, and `max` a setting.
    let is_grade = layout.styles.columns.get(column).is_some_and(|style| style.is_labelled)
        || rows[..at].iter().any(|row| row.cells.get(column).is_some_and(|cell| cell == word));
    let mut run = rows[..at].iter().rev().take_while(is_any).chain(rows[at..].iter().take_while(is_any));
    !is_grade && (is_total(word) || run.any(|row| row.follows_gap || of_row(row) != Some(Statistic::Other)))
}

/// Whether the row `at` is part of a footer, given that those below it are.
fn is_footer(rows: &[Row<'_>], at: usize, layout: &Layout<'_>) -> bool {
    if !layout.options.keeps_totals && is_summary(rows, at, layout) {
        return true;
    }
    let (row, above, rows) = (&rows[at], &rows[..at], &rows[..=at]);
    let (fits, (values, words)) = (layout.fits(&row.cells), layout.tally(row));
    let Some((column, lead)) = row.filled().next().filter(|_| !row.is_comment) else {
        return !fits || values == 0;
    };
    let read = layout.read(lead, column);
    if read != Cell::Word && (fits || read != Cell::Missing)
        || layout.options.missing.iter().any(|mark| mark == lead)
    {
        return false;
    }
    let is_over_values = layout.valued.get(column) == Some(&true);
    let cells_above = || above.iter().filter_map(|row| row.cells.get(column));
    let is_data = |row: &&Row| layout.fits(&row.cells) && matches!(layout.tally(row), (1.., 0));
    let stands_apart = rows.iter().rev().take_while(|row| !is_data(row)).take(500).any(|row| row.follows_gap);
    let is_prose =
        lead.contains(':') || lead.starts_with(['*', '(', '©', '`']) || lead.split_whitespace().count() > 2;
    let is_alone = row.filled().nth(1).is_none();
    let is_name = || {
        layout.styles.columns.get(column).is_some_and(|style| style.is_text)
            && cells_above().any(|cell| cell.split_whitespace().count() > 2 || cell.contains(':'))
    };
    match (fits, is_over_values) {
        (false, true) => values <= 1,
        (false, false) => {
            (stands_apart || (values == 0 && is_prose)) && !cells_above().any(|cell| cell == lead)
        }
        (true, true) if is_alone && layout.required > 1 => stands_apart || is_prose || lead.contains(' '),
        (true, true) => {
            (stands_apart && (is_prose || words > 1))
                || lead.ends_with(':')
                || (is_prose && values == 0 && lead.contains(": "))
        }
        (true, false) => {
            layout.required > 1
                && values == 0
                && (is_alone || words > 0)
                && (stands_apart || (is_prose && !is_name()))
                && !cells_above().any(|cell| cell == lead)
                && layout.valued.contains(&true)
        }
    }
}
