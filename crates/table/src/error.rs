//! What can be wrong with a table, worded for the person who has to mend the file.

use std::fmt::Display;
use std::io;

/// Why a table, or one of its columns, cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TableError(pub(crate) String);

impl TableError {
    /// `fault` completes a sentence about `file`.
    pub(crate) fn of(file: &str, fault: impl Display) -> Self {
        Self(format!("{file} {fault}"))
    }

    pub(crate) fn from_io(file: &str, cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound => Self(format!("{file}: no such file; check the path")),
            _ => Self::of(file, format!("cannot be read: {cause}")),
        }
    }
}

/// A fault met by code that knows neither the file's name nor where in it the block lies.
#[derive(Debug)]
pub(crate) struct Fault {
    /// Lines before the fault in its block.
    pub line: u64,
    pub message: String,
}

impl Fault {
    pub fn new(line: u64, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }

    /// The error for this fault in a block that starts on `first_line` of `file`.
    pub fn locate(self, file: &str, first_line: u64) -> TableError {
        TableError(format!("{file}, line {}: {}", first_line + self.line, self.message))
    }
}

/// A user's text for a message: in backticks, cut short, and with nothing that a terminal would obey.
pub fn quoted(text: &str) -> String {
    const SHOWN: usize = 100;
    let shown = |c: char| if "'\"\\".contains(c) { c.to_string() } else { c.escape_debug().to_string() };
    let rest = if text.chars().nth(SHOWN).is_some() { "..." } else { "" };
    format!("`{}{rest}`", text.chars().take(SHOWN).map(shown).collect::<String>())
}

/// Names for a message: quoted, and cut short if there are many.
pub fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 20;
    let names: Vec<&str> = names.into_iter().collect();
    let shown = names.iter().take(SHOWN).map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
    if names.len() > SHOWN { format!("{shown} and {} more", names.len() - SHOWN) } else { shown }
}

/// `line 3`, or `lines 3 to 5`.
pub(crate) fn lines(first: u64, last: u64) -> String {
    if first == last { format!("line {first}") } else { format!("lines {first} to {last}") }
}
