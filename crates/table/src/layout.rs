//! All that is settled about a text before its rows are parsed. Each guess that could be wrong leaves a note.

use std::collections::{HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;

use crate::cell::Style;
use crate::cursor::{Cursor, FORM_FEED, Place, refuse_binary};
use crate::error::{Fault, TableError, quoted};
use crate::header::Header;
use crate::options::Options;
use crate::sample::Sample;
use crate::separator::{COMMA, SEMICOLON, Separator, TAB};
use crate::styles;

/// The cells from which the header and the styles are guessed.
const SAMPLED_CELLS: usize = 50_000;

pub(crate) struct Layout<'o> {
    pub separator: Separator,
    /// The header's cells as they are written. Empty if there is none.
    pub header: Vec<String>,
    /// The line of the header, or else of the first row.
    pub line: u64,
    pub names: Vec<String>,
    /// The cells that each row must have. Those after them may come from a trailing separator.
    pub required: usize,
    pub valued: Vec<bool>,
    pub styles: Vec<Style>,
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
        let Header { names, body, width, mut valued } =
            Header::find(&sample, separator, options.header, notes)
                .map_err(|fault| TableError::of(file, fault))?;
        let (line, header) = names.unwrap_or((body.line + 1, Vec::new()));
        let (required, names) = match header.iter().rposition(|name| !name.is_empty()) {
            Some(last) => {
                (last + 1, named(&header).map_err(|fault| Fault::new(0, fault).locate(file, line))?)
            }
            None => (width, (1..=sample.width()).map(|position| format!("x{position}")).collect()),
        };
        let rows = sample
            .plain_rows()
            .filter(|row| row.start.line >= body.line && row.cells.len() >= required && row.cells != header);
        let mut styles = styles::guess(rows, &names, separator, options, notes);
        for (style, is_labelled) in styles.iter_mut().zip(options.labelled(&names, file)?) {
            (style.is_labelled, style.is_text) = (is_labelled, style.is_text || is_labelled);
        }
        valued.resize(names.len(), false);
        valued.iter_mut().zip(&styles).for_each(|(valued, style)| *valued &= !style.is_labelled);
        Ok((Self { separator, header, line, names, required, valued, styles, options }, body))
    }

    /// Whether a row of these cells has the table's width.
    pub fn fits(&self, cells: &[impl AsRef<str>]) -> bool {
        cells.len() >= self.required
            && cells.iter().skip(self.names.len()).all(|cell| cell.as_ref().is_empty())
    }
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
                "columns {first} and {second} are both named {name}; rename one, or give --header another line"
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
