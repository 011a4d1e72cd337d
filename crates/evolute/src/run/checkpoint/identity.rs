//! What must be the same for a run to go on from another's checkpoint.

use std::collections::BTreeMap;

use evolute_table::Values;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Table;
use crate::options::Options;

const LEFT_OUT: &str = "columns left out";
const ERRORS: &str = "columns of errors";

#[derive(Serialize, Deserialize)]
pub(crate) struct Identity {
    /// Messages name the kind of run so: `a search for formulas`.
    kind: String,
    /// The JSON of each option that is set. So a new option, unset, matches older checkpoints.
    options: BTreeMap<String, String>,
    /// The rows of the table, and a checksum of each column with its header.
    table: Option<(usize, Vec<u32>)>,
}

impl Identity {
    /// Describes a run by its `options`, a struct or a map whose fields messages call by their names. One
    /// that is `None`, `false` or empty counts as absent. Limits and devices do not belong in it.
    pub fn new(kind: &str, options: &impl Serialize) -> Self {
        let Ok(Value::Object(fields)) = serde_json::to_value(options) else {
            unreachable!("options are a struct of plain data")
        };
        let texts = fields.into_iter().map(|(name, value)| (name, value.to_string()));
        let options = texts.filter(|(_, text)| !matches!(&**text, "null" | "false" | "[]" | "{}" | "\"\""));
        Self { kind: kind.to_owned(), options: options.collect(), table: None }
    }

    /// Adds the headers of the columns that the run leaves out unasked, since its state knows the inputs by
    /// position. They take the place of the options that decide it.
    pub fn leaving_out(mut self, doubtful: &[&str], errors: &[&str]) -> Self {
        for (option, name, headers) in
            [("keeps_doubtful", LEFT_OUT, doubtful), ("keeps_errors", ERRORS, errors)]
        {
            self.options.remove(option);
            if !headers.is_empty() {
                self.options.insert(name.to_owned(), Value::from(headers).to_string());
            }
        }
        self
    }

    /// Makes the `options` keep every kind of column that this run did not leave out.
    pub(super) fn keep_columns(&self, options: &mut Options) {
        options.keeps_doubtful = !self.options.contains_key(LEFT_OUT);
        options.keeps_errors = !self.options.contains_key(ERRORS);
    }

    pub fn with_table(self, table: &Table) -> Self {
        let sums = table.columns().par_iter().map(|column| {
            let mut sum = crc32fast::Hasher::new();
            let names = column.labels.iter().flat_map(|labels| &labels.names);
            for text in [&column.name].into_iter().chain(names) {
                sum.update(text.as_bytes());
                sum.update(&[0xff]);
            }
            let numbers: &[f64] = match (&column.values, &column.labels) {
                (Values::Numbers(numbers), _) => numbers,
                (_, labels) => labels.as_ref().map_or(&[], |labels| &labels.codes),
            };
            let mut bytes = [[0; 8]; 1024];
            for block in numbers.chunks(bytes.len()) {
                for (bytes, number) in bytes.iter_mut().zip(block) {
                    // The bits of a NaN differ between processors.
                    *bytes = if number.is_nan() { [0xff; 8] } else { number.to_le_bytes() };
                }
                sum.update(bytes[..block.len()].as_flattened());
            }
            sum.finalize()
        });
        Self { table: Some((table.rows(), sums.collect())), ..self }
    }

    /// Returns how `stored` differs from this run, as a clause about its file.
    pub(super) fn mismatch(&self, stored: &Self) -> Option<String> {
        if self.kind != stored.kind {
            return Some(format!("it is of {}, and this is {}", stored.kind.escape_debug(), self.kind));
        }
        if let (Some((rows, ours)), Some((had, theirs))) = (&self.table, &stored.table) {
            let place = ours.iter().zip(theirs).position(|(ours, theirs)| ours != theirs);
            if (rows, ours.len()) != (had, theirs.len()) {
                return Some(format!(
                    "it is from other data, with {had} rows and {} columns where this has {rows} and {}",
                    theirs.len(),
                    ours.len()
                ));
            } else if let Some(place) = place {
                return Some(format!("it is from other data, which differs in column {}", place + 1));
            }
        }
        // An older checkpoint may name the squared loss, which is now the lack of a loss, with or without even noise.
        let was_squared = stored.options.get("loss").is_some_and(|loss| loss == r#""squared""#);
        let is_excused = |name: &str| match (name, self.options.get(name).map(String::as_str)) {
            ("loss", None) | ("noise", Some(r#""even""#)) => was_squared,
            _ => false,
        };
        let mut names = self.options.keys().chain(stored.options.keys()).filter(|name| !is_excused(name));
        let name = names.find(|name| self.options.get(*name) != stored.options.get(*name))?;
        let shown = |of: &Self| match of.options.get(name) {
            Some(text) if text.chars().count() > 200 => text.chars().take(200).chain("...".chars()).collect(),
            Some(text) => text.clone(),
            None => "not set".to_owned(),
        };
        Some(format!(
            "it is from a run with other options, where `{}` was {} and here it is {}",
            name.escape_debug(),
            shown(stored),
            shown(self)
        ))
    }
}
