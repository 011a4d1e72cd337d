//! Inputs that say whether a row has one label of a column: 1 if it has, and else 0.

use std::collections::HashMap;

use crate::error::list;
use crate::{Error, Table};

/// Whether each row has the label at `code`, or NaN if it has none.
pub(crate) fn indicator(codes: &[f64], code: f64) -> Vec<f64> {
    codes.iter().map(|&own| if own.is_nan() { own } else { f64::from(own == code) }).collect()
}

/// For each row, the position among `known` of its label in `column`. A label that training never saw
/// counts as missing, which is said in `warnings`.
pub(crate) fn positions(
    table: &Table,
    column: usize,
    known: &[&str],
    warnings: &mut Vec<String>,
) -> Result<Vec<f64>, Error> {
    let labels = table.labels(column)?;
    // A column of nothing but `007` and `012` is read as numbers.
    let is_same_number = |a: &str, b: &str| a.parse::<f64>().is_ok_and(|a| Ok(a) == b.parse());
    let position = |name: &String| {
        known
            .iter()
            .position(|own| own == name)
            .or_else(|| known.iter().position(|own| is_same_number(own, name)))
    };
    let new: Vec<&str> =
        labels.names.iter().filter(|name| position(name).is_none()).map(|name| &**name).collect();
    warnings.extend((!new.is_empty()).then(|| {
        format!(
            "training saw no label {} in {}, so those rows count as missing",
            list(new),
            list([&*table.columns()[column].name])
        )
    }));
    let positions: Vec<f64> =
        labels.names.iter().map(|name| position(name).map_or(f64::NAN, |at| at as f64)).collect();
    Ok(labels.codes.iter().map(|&code| if code.is_nan() { code } else { positions[code as usize] }).collect())
}

/// A note if two labels may be one that was typed in two ways. They stay apart, as `Aa` and `aa` must.
pub(crate) fn lookalikes(column: &str, labels: &[String]) -> Option<String> {
    let mut seen = HashMap::new();
    labels.iter().find_map(|label| {
        let plain = deunicode::deunicode(label).to_lowercase().replace([' ', '_'], "");
        let other = seen.insert(plain.trim_end_matches(['.', ',', ';']).to_owned(), label)?;
        Some(format!(
            "{} in {} are taken as different labels; if they are one, spell them alike",
            list([&**other, label]),
            list([column])
        ))
    })
}
