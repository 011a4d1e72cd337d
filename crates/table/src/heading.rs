//! Makes one name and one unit for each column from a header of several rows.
//!
//! One row has the names. A row of words under it completes them, and a row of units is kept apart, so that a
//! formula calls a column the same with or without it. Any other row only tells repeated names apart.

use std::collections::HashSet;

use crate::cell::Cell;
use crate::units;

/// The names of the columns, of which some may be empty, and their units.
#[derive(Default)]
pub(crate) struct Heading {
    pub names: Vec<String>,
    pub units: Vec<Option<String>>,
    /// How many of the rows above the names were needed.
    pub rows_above: usize,
}

impl Heading {
    /// `above` are the rows that may be groups of the `names`, from the nearest.
    pub fn join(above: &[Vec<String>], names: &[String], below: &[Vec<String>]) -> Self {
        let mut names = names.to_vec();
        // pandas writes the name of its index on a last row of its own.
        let below = match (below.split_last(), names.first_mut()) {
            (Some((last, rest)), Some(first))
                if first.is_empty() && last.iter().skip(1).all(String::is_empty) =>
            {
                *first = last.first().cloned().unwrap_or_default();
                rest
            }
            _ => below,
        };
        let units_at = below.iter().position(|row| are_units(row)).unwrap_or(below.len());
        let (parts, rest) = below.split_at(units_at);
        for row in parts.iter().chain(rest.first()) {
            spread_groups(&mut names, row);
            if !are_units(row) {
                names.resize(names.len().max(row.len()), String::new());
                names.iter_mut().zip(row).for_each(|(name, part)| *name = joined(name, part));
            }
        }
        let units: Vec<Option<String>> = rest.first().into_iter().flatten().map(|cell| unit(cell)).collect();
        let mut rows_above = 0;
        for (row, count) in above.iter().zip(1..) {
            let before = names.clone();
            // A name that was merged over two rows stands in the upper.
            if row.iter().filter(|cell| !cell.is_empty()).count() > 1 && row.iter().any(String::is_empty) {
                names
                    .iter_mut()
                    .zip(row)
                    .filter(|(name, _)| name.is_empty())
                    .for_each(|(name, own)| name.clone_from(own));
            }
            let mut groups = row.clone();
            groups.resize(names.len(), String::new());
            spread_groups(&mut groups, &names);
            tell_apart(&mut names, |name, column| joined(&groups[column], name));
            rows_above = if names == before { rows_above } else { count };
        }
        tell_apart(&mut names, |name, column| match units.get(column) {
            Some(Some(unit)) => format!("{name} ({unit})"),
            _ => name.to_owned(),
        });
        for row in rest.iter().skip(1) {
            tell_apart(&mut names, |name, column| joined(name, row.get(column).map_or("", String::as_str)));
        }
        Self { names, units, rows_above }
    }
}

/// Whether a cell of a header looks like a unit.
pub(crate) fn is_unit(cell: &str) -> bool {
    let is_bracketed = cell.starts_with(['(', '[']) && cell.ends_with([')', ']']);
    let has_signs = cell.len() < 16 && cell.contains(['/', '°', '%', '^', '²', '³', 'µ', 'μ']);
    !Cell::is_value(cell) && (is_bracketed || has_signs || units::is_known(cell))
}

/// Whether at least half of the words in a row look like units.
fn are_units(row: &[String]) -> bool {
    let words = || row.iter().filter(|cell| Cell::alone(cell) == Cell::Word);
    2 * words().filter(|cell| is_unit(cell)).count() >= words().count().max(1)
}

fn unit(cell: &str) -> Option<String> {
    let inside = |open, close| cell.strip_prefix(open)?.strip_suffix(close);
    let unit = inside('(', ')').or(inside('[', ']')).unwrap_or(cell).trim();
    (Cell::alone(unit) == Cell::Word).then(|| unit.to_owned())
}

/// Copies the name of a group, which stands over its first column, to its others: those with a name `below`.
fn spread_groups(groups: &mut [String], below: &[String]) {
    for column in 1..groups.len().min(below.len()) {
        if groups[column].is_empty() && !below[column].is_empty() && !below[column - 1].is_empty() {
            groups[column] = groups[column - 1].clone();
        }
    }
}

fn joined(first: &str, second: &str) -> String {
    if first == second { first.to_owned() } else { format!("{first} {second}").trim().to_owned() }
}

/// Makes each repeated name `longer`, given its column, if more of them then differ.
fn tell_apart(names: &mut Vec<String>, longer: impl Fn(&str, usize) -> String) {
    let mut seen = HashSet::new();
    let repeated: HashSet<&String> =
        names.iter().filter(|name| !seen.insert(*name) && !name.is_empty()).collect();
    let rename = |(column, name): (usize, &String)| {
        if repeated.contains(name) { longer(name, column) } else { String::clone(name) }
    };
    let renamed: Vec<String> = names.iter().enumerate().map(rename).collect();
    if renamed.iter().collect::<HashSet<_>>().len() > seen.len() {
        *names = renamed;
    }
}
