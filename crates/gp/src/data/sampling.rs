//! What the user says of how the rows were gathered, and which of them are therefore held out together.

use std::collections::{HashMap, HashSet};

use evolute_core::{Feature, Observations, mix};

use crate::config::TUNING;

/// Copies are told by the target and so many inputs. Rows that differ only elsewhere share a side needlessly.
const MOST_COMPARED: usize = 32;

/// How the rows of a table depend on each other.
#[derive(Clone, Copy, Debug, Default)]
pub enum Sampling<'a> {
    /// Nothing is said. The finish looks for repeats, batches and serial correlation.
    #[default]
    Unknown,
    /// Each row is in the group of this code, and new rows will come from new groups.
    Groups(&'a [f64]),
    /// Each row was taken at this time, and new rows will come later.
    Ordered(&'a [f64]),
}

impl Sampling<'_> {
    /// For each of the `sampled` rows, which are in random order, whether it is kept from the search.
    pub(super) fn held_out(self, data: Observations<'_>, sampled: &[usize]) -> Vec<bool> {
        let tuning = &TUNING.rows;
        let least_rows = match self {
            Sampling::Unknown => tuning.least_to_hold_out,
            _ => tuning.least_to_hold_out_when_asked,
        };
        if sampled.len() < least_rows {
            return vec![false; sampled.len()];
        }
        let wanted = (sampled.len() / tuning.held_out_one_in).max(tuning.least_held_out);
        match self {
            Sampling::Ordered(times) => latest(&Feature::new(times, None).gather(sampled), wanted),
            _ => whole_units(&self.units(data, sampled), wanted),
        }
    }

    /// For each of `rows`, a key that it shares with the rows that must be on its side.
    pub(super) fn units(self, data: Observations<'_>, rows: &[usize]) -> Vec<u64> {
        if let Sampling::Groups(codes) | Sampling::Ordered(codes) = self {
            return rows.iter().map(|&row| key(codes[row])).collect();
        }
        let mut by_inputs = vec![0; rows.len()];
        for input in data.inputs().iter().step_by(data.inputs().len().div_ceil(MOST_COMPARED).max(1)) {
            by_inputs.iter_mut().zip(rows).for_each(|(hash, &row)| *hash = mix(*hash, key(input.at(row))));
        }
        let with_target = |(&hash, &row): (&u64, &usize)| mix(hash, key(data.target[row]));
        let by_rows: Vec<u64> = by_inputs.iter().zip(rows).map(with_target).collect();
        let distinct = |keys: &[u64]| HashSet::<&u64>::from_iter(keys).len();
        if repeat_by_chance(rows.len(), distinct(&by_rows), || distinct(&by_inputs)) {
            rows.iter().map(|&row| row as u64).collect()
        } else {
            by_rows
        }
    }
}

/// Whether equal ones among so many `rows` are chance among few values, and no copies. They are if most rows repeat, and
/// either only a few differ or the same inputs often have other targets too.
pub fn repeat_by_chance(rows: usize, distinct_rows: usize, distinct_inputs: impl FnOnce() -> usize) -> bool {
    const FEW: usize = 10;
    4 * distinct_rows <= rows && (distinct_rows < FEW || 5 * distinct_rows > 6 * distinct_inputs())
}

/// The bits of `value`, which are the same for both zeros.
pub(crate) fn key(value: f64) -> u64 {
    (value + 0.0).to_bits()
}

/// Marks about the `wanted` number of the latest `times`. Equal times share a side, and most are never marked.
fn latest(times: &[f64], wanted: usize) -> Vec<bool> {
    let first = super::statistics::ranked(&mut times.to_vec(), times.len() - wanted);
    let marks_most = 2 * times.iter().filter(|time| **time >= first).count() > times.len();
    times.iter().map(|&time| time > first || (time == first && !marks_most)).collect()
}

/// Marks whole `units`, from the last row's backwards, until the `wanted` number of rows are marked. Most never are.
fn whole_units(units: &[u64], wanted: usize) -> Vec<bool> {
    let mut sizes: HashMap<u64, usize> = HashMap::new();
    for &unit in units {
        *sizes.entry(unit).or_default() += 1;
    }
    let mut marked = HashSet::new();
    let mut rows = 0;
    for unit in units.iter().rev() {
        if rows < wanted && 2 * (rows + sizes[unit]) <= units.len() && marked.insert(unit) {
            rows += sizes[unit];
        }
    }
    units.iter().map(|unit| marked.contains(unit)).collect()
}

#[cfg(test)]
mod tests {
    use evolute_core::{Loss, Rng};

    use super::*;

    /// The rows that are held out of a table with these inputs and targets.
    fn held_out(sampling: Sampling<'_>, x: &[f64], y: &[f64], seed: u64) -> Vec<usize> {
        let columns = [Feature::new(x, None)];
        let data = Observations { columns: &columns, target: y, weights: None, loss: &Loss::Squared };
        let sampled = Rng::stream(seed, &[]).sample(x.len(), x.len());
        let marks = sampling.held_out(data, &sampled);
        let mut rows = Vec::from_iter(
            sampled.into_iter().zip(marks).filter(|(_, is_held)| *is_held).map(|(row, _)| row),
        );
        rows.sort_unstable();
        rows
    }

    #[test]
    fn groups_and_copies_are_held_out_whole() {
        let distinct = Vec::from_iter((0..200).map(f64::from));
        let fives = Vec::from_iter((0..200).map(|row| f64::from(row / 5)));
        for seed in 0..20 {
            for rows in [
                held_out(Sampling::Groups(&fives), &distinct, &distinct, seed),
                held_out(Sampling::Unknown, &fives, &fives, seed),
            ] {
                assert_eq!(rows.len(), 20);
                assert!(rows.chunks(5).all(|unit| unit[0] % 5 == 0 && unit[4] == unit[0] + 4));
            }
        }
    }

    #[test]
    fn an_order_holds_out_the_last_rows() {
        let falling = Vec::from_iter((0..100).map(|row| -f64::from(row)));
        assert_eq!(held_out(Sampling::Ordered(&falling), &falling, &falling, 0), Vec::from_iter(0..10));
    }

    #[test]
    fn one_group_or_one_time_leaves_every_row_to_the_search() {
        let x = Vec::from_iter((0..100).map(f64::from));
        assert_eq!(held_out(Sampling::Groups(&[1.0; 100]), &x, &x, 0), []);
        assert_eq!(held_out(Sampling::Ordered(&[1.0; 100]), &x, &x, 0), []);
    }

    #[test]
    fn rows_that_are_equal_by_chance_are_held_out_one_by_one() {
        let x = Vec::from_iter((0..400).map(|row| f64::from(row % 7)));
        let y = Vec::from_iter((0..400).map(|row| f64::from(row % 2)));
        assert_eq!(held_out(Sampling::Unknown, &x, &y, 0).len(), 40);
    }
}
