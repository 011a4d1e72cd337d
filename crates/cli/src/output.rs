//! Writing to standard output and standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

/// Writes a line to standard error. If that is closed, there is nobody to tell.
pub fn tell(kind: &str, message: &impl Display) {
    let _ = writeln!(io::stderr(), "{kind}: {message}");
}

pub fn notes(notes: &[String]) {
    notes.iter().for_each(|note| tell("note", note));
}

/// Gives `write` a buffered standard output.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut out)?;
    out.flush()
}

/// One JSON object. Numbers that are not finite become null.
pub fn json(object: &serde_json::Value) -> io::Result<()> {
    print(|out| writeln!(out, "{object}"))
}

/// CSV with one column of numbers, each with every digit.
pub fn column(header: &str, values: impl IntoIterator<Item = f64>) -> io::Result<()> {
    print(|out| {
        writeln!(out, "{header}")?;
        values.into_iter().try_for_each(|value| {
            if value.is_nan() { writeln!(out, "nan") } else { writeln!(out, "{value:?}") }
        })
    })
}
