//! What parts the cells of a row, and how that is guessed.

use std::fmt;

use crate::cell::Cell;
use crate::cursor::is_line_end;
use crate::quantity::Quantity;
use crate::sample::Sample;
use crate::{limits, units};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Separator {
    Byte(u8),
    /// Any run of spaces and tabs.
    Spaces,
    /// A tab or at least two spaces, so that a cell may have several words.
    Aligned,
}

pub(crate) const TAB: Separator = Separator::Byte(b'\t');
pub(crate) const SEMICOLON: Separator = Separator::Byte(b';');
pub(crate) const COMMA: Separator = Separator::Byte(b',');

/// In order of preference: commas and spaces turn up inside the cells of the others, seldom the reverse.
const USUAL: [(Separator, &str); 6] = [
    (TAB, "tab"),
    (SEMICOLON, "semicolon"),
    (Separator::Byte(b'|'), "|"),
    (COMMA, "comma"),
    (Separator::Spaces, "spaces"),
    (Separator::Aligned, "aligned"),
];

/// The cells on which each separator is tried.
const TRIED_CELLS: usize = 5_000;

impl Separator {
    pub fn named(name: &str) -> Option<Self> {
        match name.as_bytes() {
            b"\t" | b"\\t" => Some(TAB),
            b" " | b"space" => Some(Self::Spaces),
            &[byte] if byte.is_ascii_punctuation() && !b"\"+-.#".contains(&byte) => Some(Self::Byte(byte)),
            _ => USUAL.iter().find(|(_, own)| *own == name).map(|(separator, _)| *separator),
        }
    }

    /// The byte after a cell, where that is always the same.
    pub fn byte(self) -> u8 {
        if let Self::Byte(byte) = self { byte } else { b' ' }
    }

    /// The one that gives most rows the same width, and most of their text a value. Nothing for one column.
    pub fn guess(text: &[u8]) -> Option<Self> {
        if is_one_column(text) {
            return None;
        }
        let (mut best, mut width_by_tabs, mut is_headed) = (None, 0, false);
        for (separator, _) in USUAL {
            let sample = Sample::new(text, separator, TRIED_CELLS);
            let (width, by_spaces) = (sample.width(), separator.byte() == b' ');
            let cells = || sample.plain_rows().flat_map(|row| &row.cells);
            let is_value = |cell: &str| Cell::is_value(cell) || Quantity::read_suffixed(cell).is_some();
            let valued: usize = cells().filter(|cell| is_value(cell)).map(|cell| cell.len()).sum();
            width_by_tabs = if separator == TAB { width } else { width_by_tabs };
            if width < 2 || (by_spaces && (valued == 0 || width == width_by_tabs || is_headed)) {
                continue;
            }
            // Under `dose,time`, the row `1,5 min` has no decimal comma.
            let above =
                sample.plain_rows().take_while(|row| !row.cells.iter().any(|cell| Cell::is_value(cell)));
            is_headed |=
                !by_spaces && separator != TAB && above.last().is_some_and(|row| row.cells.len() == width);
            let alike = sample.plain_rows().filter(|row| row.cells.len() == width).count();
            let fit = alike as f64 / sample.plain_rows().count() as f64
                + valued as f64 / (1 + cells().map(|cell| cell.len()).sum::<usize>()) as f64;
            if best.is_none_or(|(most, _)| fit > most) {
                best = Some((fit, separator));
            }
        }
        // A first row that is past a limit fits none, and must be refused for the right reason.
        let long = text.split(|&byte| is_line_end(byte)).next().filter(|line| line.len() > limits::COLUMNS);
        let within = |line: &[u8]| [TAB, SEMICOLON, COMMA].into_iter().find(|own| line.contains(&own.byte()));
        best.map(|(_, separator)| separator).or_else(|| long.and_then(within))
    }
}

/// Whether one name stands over values, which may have commas or spaces in them.
fn is_one_column(text: &[u8]) -> bool {
    let sample = Sample::new(text, TAB, TRIED_CELLS);
    let mut rows = sample.plain_rows();
    let Some([name]) = rows.next().map(|row| &row.cells[..]) else { return false };
    // Columns of digits that stand apart look like thousands too.
    let is_value = |cell: &str| Cell::is_value(cell) && (!cell.contains(' ') || cell.contains(':'));
    let is_quantity = |cell: &str| {
        let has_suffix =
            |quantity: Quantity<'_>| quantity.is_uncertain || quantity.unit.is_some_and(units::is_known);
        Quantity::read_suffixed(cell).is_some_and(has_suffix)
            && cell.split_whitespace().count() != name.split_whitespace().count()
    };
    let fits = |cell: &str| is_value(cell) || !cell.contains([',', ';', '|', ' ']) || is_quantity(cell);
    !name.contains([',', ';', '|'])
        && !Cell::is_value(name)
        && rows.all(|row| matches!(&row.cells[..], [cell] if fits(cell)))
}

impl fmt::Display for Separator {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            TAB => out.write_str("tabs"),
            SEMICOLON => out.write_str("semicolons"),
            COMMA => out.write_str("commas"),
            Self::Byte(byte) => write!(out, "`{}`", char::from(byte)),
            Self::Spaces => out.write_str("spaces"),
            Self::Aligned => out.write_str("runs of two spaces or more"),
        }
    }
}
