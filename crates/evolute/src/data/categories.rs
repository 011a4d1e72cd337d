//! Inputs that say whether a row has one label of a column: 1 if it has, and else 0.

use std::collections::{HashMap, HashSet};

use evolute_table::{Column, Values};

use super::names::aliases;
use crate::error::list;
use crate::{Error, Table};

/// Each group is a column of its own.
pub(crate) const MOST_GROUPS: usize = 200;

/// Returns the name in formulas of the indicator of each column and label.
pub(crate) fn indicator_names<'a>(table: &Table, of: impl Iterator<Item = (usize, &'a str)>) -> Vec<String> {
    let own = of.map(|(column, label)| format!("{} {label}", table.columns()[column].name));
    let all: Vec<String> = table.names().iter().cloned().chain(own).collect();
    aliases(&Vec::from_iter(all.iter().map(String::as_str))).split_off(table.names().len())
}

/// This is an input that is 1 where a column has one label.
pub(crate) struct Indicator {
    /// Formulas know it by this name.
    pub name: String,
    pub column: usize,
    pub label: String,
    code: usize,
}

/// Returns the indicators that `formulas` name.
pub(crate) fn named_indicators(table: &Table, formulas: &str) -> Vec<Indicator> {
    let mut groups = Vec::new();
    for (at, column) in table.columns().iter().enumerate() {
        if let (Values::Text(_), Some(labels)) = (&column.values, &column.labels)
            && labels.names.len() <= MOST_GROUPS
        {
            groups.extend((0..labels.names.len()).map(|code| (at, labels, code)));
        }
    }
    if groups.is_empty() {
        return Vec::new();
    }
    let words: HashSet<&str> = formulas.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
    let names = indicator_names(table, groups.iter().map(|&(at, labels, code)| (at, &*labels.names[code])));
    let named = names.into_iter().zip(groups).filter(|(name, _)| words.contains(&**name));
    named
        .map(|(name, (column, labels, code))| Indicator {
            name,
            column,
            label: labels.names[code].clone(),
            code,
        })
        .collect()
}

/// Returns a copy of `table` with a column for each indicator that `formulas` name, if they name any.
pub(crate) fn with_indicators(table: &Table, formulas: &str) -> Option<Table> {
    let of_indicator = |Indicator { name, column, code, .. }| {
        let values = indicator(&table.columns()[column].labels.as_ref()?.codes, code as f64);
        // As an unnamed column, none can pass for the target.
        Some(Column { is_unnamed: true, ..Column::of_numbers(name, values) })
    };
    let columns: Vec<Column> =
        named_indicators(table, formulas).into_iter().filter_map(of_indicator).collect();
    if columns.is_empty() {
        return None;
    }
    let mut source = table.source.clone();
    source.columns.extend(columns);
    Some(Table::new(source))
}

/// Returns whether each row has the label at `code`, or NaN if it has none.
fn indicator(codes: &[f64], code: f64) -> Vec<f64> {
    codes.iter().map(|&own| if own.is_nan() { own } else { f64::from(own == code) }).collect()
}

/// Returns, for each row, the position among `known` of its label in `column`. A label that training never
/// saw counts as missing, which is said in `warnings`.
pub(crate) fn positions(
    table: &Table,
    column: usize,
    known: &[&str],
    warnings: &mut Vec<String>,
) -> Result<Vec<f64>, Error> {
    let labels = table.groups(column)?;
    // A column of nothing but `007` and `012` is read as numbers.
    let number = |label: &str| label.parse::<f64>().ok().map(|number| (number + 0.0).to_bits());
    let by_text: HashMap<&str, usize> = known.iter().copied().zip(0..known.len()).rev().collect();
    let by_number: HashMap<u64, usize> =
        (0..known.len()).rev().filter_map(|at| Some((number(known[at])?, at))).collect();
    let position = |name: &String| by_text.get(&**name).or_else(|| by_number.get(&number(name)?)).copied();
    // Such a column is read word for word, so `NA` is among its labels.
    let is_new = |name: &&String| position(name).is_none() && !evolute_table::is_missing(name);
    let new: Vec<&str> = labels.names.iter().filter(is_new).map(|name| &**name).collect();
    if !new.is_empty() {
        warnings.push(format!(
            "training saw no label {} in {}, so those rows count as missing",
            list(new),
            list([&*table.columns()[column].name])
        ));
    }
    let positions: Vec<f64> =
        labels.names.iter().map(|name| position(name).map_or(f64::NAN, |at| at as f64)).collect();
    Ok(labels.codes.iter().map(|&code| if code.is_nan() { code } else { positions[code as usize] }).collect())
}

/// Returns a note if two labels may be one that was typed in two ways. They stay apart, as `Aa` and `aa`
/// must.
pub(crate) fn lookalikes(column: &str, labels: &[String]) -> Option<String> {
    let is_any = |label: &String, words: [&str; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(label));
    let others = |truths| Vec::from_iter(labels.iter().filter(|label| !is_any(label, truths)));
    if labels.len() == 3
        && let [other] = others(["true", "false"])[..]
    {
        let column = list([column]);
        let other = list([&**other]);
        return Some(format!(
            "{column} is no column of truth values, because of {other}; correct that if it is a typo"
        ));
    }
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
