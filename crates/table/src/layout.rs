//! All that is settled about a text before its rows are parsed. Each guess that could be wrong leaves a note.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use crate::cell::{Cell, Stored};
use crate::cursor::{Cursor, FORM_FEED, Place, refuse_binary};
use crate::error::{Fault, TableError, quoted};
use crate::header::Header;
use crate::options::Options;
use crate::sample::{Row, Sample};
use crate::separator::{COMMA, SEMICOLON, Separator, TAB};
use crate::styles::{self, SAMPLED_CELLS, Styles};

pub(crate) struct Layout<'o> {
    pub separator: Separator,
    /// The columns' names as the header gives them, of which some may be empty. There are none without a header.
    pub header: Vec<String>,
    /// The cells of each row of the header, but for empty ones at the end.
    pub header_rows: Vec<Vec<String>>,
    /// The first and the last line of the header, or else the line of the first row.
    pub lines: (u64, u64),
    pub names: Vec<String>,
    /// The units from a row under the names.
    pub units: Vec<Option<String>>,
    /// The cells in a whole row. Those after them may come from a trailing separator.
    pub required: usize,
    /// As many cells as most rows have, if that is fewer.
    usual: usize,
    /// Where each cell of a whole row stands in its line, if spaces part them.
    spans: Vec<Range<usize>>,
    pub valued: Vec<bool>,
    pub styles: Styles,
    pub options: &'o Options,
}

impl<'o> Layout<'o> {
    /// Also returns where the data starts in `head`, which is the start of `file` and finishes with a line end.
    pub fn find<'a>(
        head: &'a mut [u8],
        file: &str,
        options: &'o Options,
        notes: &mut Vec<String>,
    ) -> Result<(Self, Place<'a>), TableError> {
        refuse_binary(head).map_err(|fault| fault.locate(file, 1))?;
        let announced = take_announcement(head);
        let head = &*head;
        let separator = options.separator.or(announced).unwrap_or_else(|| {
            let guess = Separator::guess(head);
            let is_usual =
                |separator| separator == COMMA || (separator == TAB && !file.to_lowercase().contains(".csv"));
            notes.extend(
                guess
                    .filter(|guess| !is_usual(*guess))
                    .map(|guess| format!("split the columns at {guess} (--separator overrides this)")),
            );
            // One column may have decimal commas, but a header with commas is a header of several.
            let has_commas =
                || Sample::new(head, COMMA, 0).plain_rows().next().is_some_and(|row| row.cells.len() > 1);
            guess.unwrap_or_else(|| if has_commas() { COMMA } else { SEMICOLON })
        });
        let mut sample = Sample::new(head, separator, SAMPLED_CELLS);
        // A fault further down is met again when its row is parsed. Here it may come from cutting the head off.
        if let Some(fault) =
            sample.fault.take().filter(|_| sample.plain_rows().nth(1).is_none() && sample.width() < 2)
        {
            return Err(fault.locate(file, 1));
        } else if sample.rows.is_empty() {
            return Err(TableError::of(
                file,
                "is empty; a table needs a line of column names and at least one row",
            ));
        }
        let Header { heading, rows: header_rows, lines, body, width, mut valued } =
            Header::find(&sample, separator, options.header.clone(), notes)
                .map_err(|fault| TableError::of(file, fault))?;
        let (line, header, units) = (lines.0, heading.names, heading.units);
        let (required, names) = match header.iter().rposition(|name| !name.is_empty()) {
            Some(last) => {
                (last + 1, named(&header).map_err(|fault| Fault::new(0, fault).locate(file, line))?)
            }
            None => (width, (1..=sample.width()).map(|position| format!("x{position}")).collect()),
        };
        let usual = required.min(sample.width());
        let is_data = |row: &&Row| {
            row.start.line >= body.line && row.cells.len() >= usual && !repeats(&header_rows, &row.cells)
        };
        let rows = || sample.plain_rows().filter(is_data);
        let cells = rows().flat_map(Row::filled).map(|(column, text)| (column, Stored::Text(text)));
        let styles = styles::guess(cells, &names, Some(separator), options, file)?;
        let spans = match rows().find(|row| row.cells.len() == required) {
            Some(whole) if separator.byte() == b' ' => spans(&whole.text(), separator),
            _ => Vec::new(),
        };
        valued.resize(names.len(), false);
        for (valued, style) in valued.iter_mut().zip(&styles.columns) {
            *valued = (*valued || style.unit.is_some()) && !style.is_labelled;
        }
        let layout = Self {
            separator,
            header,
            header_rows,
            lines,
            names,
            units,
            required,
            usual,
            spans,
            valued,
            styles,
            options,
        };
        Ok((layout, body))
    }

    /// Whether a row of these cells is as wide as most are, and no wider than the table.
    pub fn fits(&self, cells: &[impl AsRef<str>]) -> bool {
        cells.len() >= self.usual && cells.iter().skip(self.names.len()).all(|cell| cell.as_ref().is_empty())
    }

    /// What a cell means in this `column`.
    pub fn read(&self, cell: &str, column: usize) -> Cell {
        self.styles.columns.get(column).map_or_else(|| Cell::alone(cell), |style| Cell::read(cell, style))
    }

    /// How many values and how many words a row has in the columns of values.
    pub fn tally(&self, row: &Row<'_>) -> (usize, usize) {
        row.tally_by(&self.valued, |cell, column| self.read(cell, column))
    }

    /// Whether these cells are a row of the header again.
    pub fn is_header(&self, cells: &[impl AsRef<str>]) -> bool {
        repeats(&self.header_rows, cells)
    }

    /// Whether the cells that a short `line` lacks are its last. Between spaces, any cell may have been left blank.
    pub fn lacks_last_cells(&self, line: &str) -> bool {
        if self.separator.byte() != b' ' {
            return true;
        }
        let own = spans(line, self.separator);
        let is_tight = own.first().is_some_and(|first| first.start == 0)
            && own.windows(2).all(|pair| pair[1].start == pair[0].end + 1);
        let overlaps =
            |(own, whole): (&Range<usize>, &Range<usize>)| own.start < whole.end && whole.start < own.end;
        !self.spans.is_empty() && (is_tight || own.iter().zip(&self.spans).all(overlaps))
    }

    pub fn separator_in_words(&self) -> String {
        if self.names.len() == 1 { "none".to_owned() } else { self.separator.to_string() }
    }
}

fn repeats(header_rows: &[Vec<String>], cells: &[impl AsRef<str>]) -> bool {
    let filled = cells.iter().rposition(|cell| !cell.as_ref().is_empty()).map_or(0, |last| last + 1);
    header_rows.iter().any(|row| row.iter().eq(cells[..filled].iter().map(AsRef::as_ref)))
}

/// The characters that each cell of a `line` covers, where spaces part them.
fn spans(line: &str, separator: Separator) -> Vec<Range<usize>> {
    let (mut spans, mut after_tab): (Vec<Range<usize>>, _) = (Vec::new(), false);
    let spaces_within = usize::from(separator == Separator::Aligned);
    for (at, c) in line.chars().enumerate() {
        match spans.last_mut() {
            _ if c == ' ' || c == '\t' => {}
            Some(last) if at <= last.end + spaces_within && !after_tab => last.end = at + 1,
            _ => spans.push(at..at + 1),
        }
        after_tab = c == '\t';
    }
    spans
}

/// The separator that a first line such as `sep=;` names for Excel. That line is blanked.
fn take_announcement(head: &mut [u8]) -> Option<Separator> {
    let line = Cursor::new(head, COMMA).skip_line();
    let (length, named) =
        (line.len(), line.strip_prefix(b"\"").unwrap_or(line).get(..5)?.to_ascii_lowercase());
    let separator = Separator::named(str::from_utf8(named.strip_prefix(b"sep=")?).ok()?)?;
    head[..length].fill(FORM_FEED);
    Some(separator)
}

/// A different name for each of a header's cells.
pub(crate) fn named(header: &[String]) -> Result<Vec<String>, String> {
    if header.iter().any(|name| name.contains(|c: char| c.is_ascii_control() && !c.is_ascii_whitespace())) {
        return Err("found binary data; this is no table that Evolute reads".to_owned());
    }
    let mut names: Vec<String> = header.iter().map(|name| name.nfc().collect()).collect();
    let mut seen = HashMap::new();
    for (name, second) in names.iter().zip(1..).filter(|(name, _)| !name.is_empty()) {
        if let Some(first) = seen.insert(name, second) {
            let name = quoted(name);
            return Err(format!(
                "columns {first} and {second} are both named {name}; rename one, or give --header the lines that tell them apart"
            ));
        }
    }
    let taken: HashSet<String> = names.iter().cloned().collect();
    for (name, position) in names.iter_mut().zip(1..).filter(|(name, _)| name.is_empty()) {
        *name = format!("column{position}");
        while taken.contains(name) {
            name.push('_');
        }
    }
    Ok(names)
}
