//! A column as a few labels, and which of them each row has.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// A column with more different values is taken for names, not labels, and they are not kept.
pub const MOST_LABELS: usize = 1000;
/// A column that is expected to name groups of rows may have so many.
pub const MOST_GROUP_LABELS: usize = 1_000_000;

/// The different values of a column, and which of them each row has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Labels {
    /// Numbers first and by value, and then words in the order of their bytes.
    pub names: Vec<String>,
    /// For each row a position in `names`, or NaN for a missing value.
    pub codes: Vec<f64>,
}

impl Labels {
    /// The labels of these cells, of which `None` is missing. Nothing, past [`MOST_LABELS`].
    pub fn of(cells: impl IntoIterator<Item = Option<impl AsRef<str>>>) -> Option<Self> {
        Self::at_most(MOST_LABELS, cells)
    }

    /// The same, past any other number.
    pub fn at_most(most: usize, cells: impl IntoIterator<Item = Option<impl AsRef<str>>>) -> Option<Self> {
        let mut words = Words::default();
        let code = |cell: Option<_>| {
            cell.map_or(Some(f64::NAN), |word| words.code(AsRef::<str>::as_ref(&word), most).map(f64::from))
        };
        let mut codes: Vec<f64> = cells.into_iter().map(code).collect::<Option<_>>()?;
        let number =
            |word: &str| word.parse().ok().filter(|number: &f64| !number.is_nan()).unwrap_or(f64::INFINITY);
        let mut sorted: Vec<(f64, String, u32)> =
            words.0.into_iter().map(|(word, code)| (number(&word), word, code)).collect();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
        let mut places = vec![0.0; sorted.len()];
        sorted.iter().enumerate().for_each(|(place, (.., code))| places[*code as usize] = place as f64);
        codes.iter_mut().filter(|code| !code.is_nan()).for_each(|code| *code = places[*code as usize]);
        Some(Self { names: sorted.into_iter().map(|(_, name, _)| name).collect(), codes })
    }
}

/// A number as a label, so that `1`, `1.0` and `1e0` are the same.
pub(crate) fn spelled(value: f64) -> Option<String> {
    (!value.is_nan()).then(|| (value + 0.0).to_string())
}

/// Different words, numbered in the order in which they came.
#[derive(Clone, Default)]
pub(crate) struct Words(HashMap<String, u32>);

impl Words {
    /// The number of `word`, unless there are the `most` already.
    pub fn code(&mut self, word: &str, most: usize) -> Option<u32> {
        let next = self.0.len();
        self.0
            .get(word)
            .copied()
            .or_else(|| (next < most).then(|| *self.0.entry(word.to_owned()).or_insert(next as u32)))
    }

    /// The words, in order of their numbers.
    pub fn list(&self) -> Vec<&str> {
        let mut list = vec![""; self.0.len()];
        self.0.iter().for_each(|(word, &code)| list[code as usize] = word);
        list
    }
}
