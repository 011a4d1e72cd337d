//! Writes results to standard output, and notes to standard error.
//!
//! Every note and warning is remembered, so that `--json` can repeat it. The other fields come from
//! [`evolute::json`].

pub mod ending;
pub mod estimates;
pub mod front;
pub mod laws;
pub mod values;

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::sync::Mutex;

use serde::Serialize;

/// Each kind and message that has gone to standard error.
static TOLD: Mutex<Vec<(&str, String)>> = Mutex::new(Vec::new());

/// Writes a line to standard error. If that is closed, there is nobody to tell.
pub fn tell(kind: &'static str, message: &impl Display) {
    TOLD.lock().expect("nothing panics under the lock").push((kind, message.to_string()));
    let _ = writeln!(io::stderr(), "{kind}: {message}");
}

pub fn notes(notes: &[String]) {
    notes.iter().for_each(|note| tell("note", note));
}

pub fn warnings(warnings: &[String]) {
    warnings.iter().for_each(|warning| tell("warning", warning));
}

/// Gives `write` a buffered standard output.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut out)?;
    out.flush()
}

/// Prints a result as one JSON object, with the notes and warnings so far. Numbers that are not finite become null.
pub fn json(result: impl Serialize) -> io::Result<()> {
    let mut object = serde_json::to_value(result)?;
    let told = std::mem::take(&mut *TOLD.lock().expect("nothing panics under the lock"));
    for (field, kind) in [("notes", "note"), ("warnings", "warning")] {
        object[field] = told.iter().filter(|(own, _)| *own == kind).map(|(_, message)| &**message).collect();
    }
    print(|out| writeln!(out, "{object}"))
}

/// A number in CSV, with every digit.
pub struct Number(pub f64);

impl Display for Number {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.0.is_nan() { out.write_str("nan") } else { write!(out, "{:?}", self.0) }
    }
}

/// Prints CSV with one column of numbers.
pub fn column(header: &str, values: impl IntoIterator<Item = f64>) -> io::Result<()> {
    print(|out| {
        writeln!(out, "{header}")?;
        values.into_iter().try_for_each(|value| writeln!(out, "{}", Number(value)))
    })
}

/// Returns a number to so many significant digits, with an exponent only if it is large or small.
pub fn significant(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e10).contains(&rounded.abs()) {
        format!("{rounded}")
    } else {
        format!("{rounded:e}")
    }
}
