//! A formula that the user has edited, as a template in which each number to refit has a name and a start.

use evolute_core::{Defined, Placeholder, Skeleton};

use super::unreadable;
use crate::{Error, Table};

/// This is a template's text, and the value that each of its made-up names stands for.
#[derive(Default)]
pub(super) struct Edited {
    pub text: String,
    pub starts: Vec<(String, f64)>,
}

impl Edited {
    /// Names each number that has a decimal point or an exponent. Whole numbers stay as they are.
    pub fn read(
        formula: &str,
        target: Option<&str>,
        defined: &[Defined],
        table: &Table,
    ) -> Result<Self, Error> {
        let formula = right_side(formula, target, table);
        let skeleton = Skeleton::parse(formula, defined)
            .map_err(|error| unreadable("the formula", &error, &mut std::iter::empty()))?;
        if let Some(Placeholder::Call(name, _)) =
            skeleton.placeholders.iter().find(|each| matches!(each, Placeholder::Call(..)))
        {
            return Err(Error::Formula(format!(
                "the formula calls `{name}`, which is no function: to search for it, fit with a template"
            )));
        }
        let is_free = |name: &String| !formula.contains(name) && !table.names().contains(name);
        let mut names = (1..).map(|number| format!("number{number}")).filter(is_free);
        let mut edited = Self::default();
        let mut rest = formula;
        while let Some(first) = rest.chars().next() {
            let length = match first {
                '0'..='9' | '.' => number_length(rest),
                _ => rest
                    .find(|c: char| !c.is_alphanumeric() && c != '_')
                    .unwrap_or(rest.len())
                    .max(first.len_utf8()),
            };
            let word;
            (word, rest) = rest.split_at(length);
            match word.replace('_', "").parse() {
                Ok(value) if matches!(first, '0'..='9' | '.') && word.contains(['.', 'e', 'E']) => {
                    let name = names.next().expect("there is no end of names");
                    edited.text += &name;
                    edited.starts.push((name, value));
                }
                _ => edited.text += word,
            }
        }
        Ok(edited)
    }

    pub fn start(&self, name: &str) -> Option<f64> {
        self.starts.iter().find(|(own, _)| own == name).map(|(_, value)| *value)
    }
}

/// Returns a `formula` without the `target =` with which it was printed.
fn right_side<'a>(formula: &'a str, target: Option<&str>, table: &Table) -> &'a str {
    let column = |name: &str| table.find(name.trim(), "the target").ok();
    match formula.split_once('=') {
        Some((left, right))
            if !right.starts_with('=')
                && column(left).is_some()
                && column(left) == target.and_then(column) =>
        {
            right
        }
        _ => formula,
    }
}

/// Returns the length of the number that `text` starts with.
fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_part = |at: usize| match bytes[at] {
        b'0'..=b'9' | b'.' | b'_' | b'e' | b'E' => true,
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E'),
        _ => false,
    };
    (1..bytes.len()).find(|&at| !is_part(at)).unwrap_or(bytes.len())
}
