//! Reading and writing whole files.
//!
//! Every file that Evolute writes goes through [`write()`], so it is replaced whole or not at all. Every file but
//! a table or a checkpoint is read through [`read`], which bounds its size.

mod read;
mod write;

pub(crate) use read::{LARGEST, START, decode, fill, open, text, too_large};
pub use write::{check, write};
pub(crate) use write::{hidden_beside, tried};

/// Writes text as a cell of CSV. What a spreadsheet would run as a formula gets an apostrophe before it.
#[doc(hidden)]
pub fn csv_cell(text: &str) -> String {
    let runs = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    let text =
        if runs && text.contains(char::is_alphanumeric) { format!("'{text}") } else { text.to_owned() };
    if text.contains([',', '"', '\n', '\r']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}
