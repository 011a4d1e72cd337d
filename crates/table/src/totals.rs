//! Finds the rows that sum up others, wherever they stand, and takes them out of a table.
//!
//! `Total` is also an oil company and a kind of eclipse, so a label only makes a row a candidate. It is a total
//! if its numbers are the sums, or the means, of a run of rows just above or below it, and if that holds for
//! most rows with such a label, which rules out chance.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::column::{Column, Values};
use crate::error::quoted;
use crate::options::Options;
use crate::summary::{Statistic, Summary};
use crate::table::Table;

/// A total may cover so many groups that have their own, or else all the rows on one side of it.
const MOST_GROUPS: usize = 64;
/// After so many rows with a label that are nearly all data, the rest are not tried.
const PATIENCE: usize = 50;

/// A row that may be a total, because of its cell in a column of text.
#[derive(Clone, Copy)]
pub(crate) struct Candidate {
    pub row: usize,
    pub column: usize,
    /// Nothing for an empty cell, as a total that nobody labelled has.
    pub summary: Option<Summary>,
}

impl Candidate {
    fn is(self, statistic: Statistic) -> bool {
        self.summary.is_some_and(|summary| summary.statistic == statistic)
    }

    /// Whether its label is nothing but a word such as `Total`.
    fn is_plain_total(self) -> bool {
        self.is(Statistic::Sum) && self.summary.is_some_and(|summary| summary.is_alone)
    }

    /// Rows of one kind are judged together.
    fn kind(self) -> (usize, Option<Summary>) {
        (self.column, self.summary)
    }
}

/// Takes the totals out of `table`, or empties them if every row must keep its place. `known` are rows that are
/// totals for sure, and are empty already.
pub(crate) fn leave_out(
    table: &mut Table,
    mut candidates: Vec<Candidate>,
    known: &[usize],
    options: &Options,
) {
    if options.keeps_totals {
        return;
    }
    candidates.extend(unlabelled(table));
    // The user has said where the table ends.
    candidates.retain(|candidate| options.footer.is_none() || candidate.row + 1 < table.rows);
    candidates.sort_by_key(|candidate| (candidate.row, candidate.summary.is_none()));
    let mut totals = find(table, &candidates, known);
    if options.footer.is_none() && totals.is_empty() && ends_in_sums(table) {
        totals.push(table.rows - 1);
    }
    let kept = candidates.iter().find(|own| own.is_plain_total() && totals.binary_search(&own.row).is_err());
    if let Some((row, label)) = kept.and_then(|kept| Some((kept.row, label(table, kept.column, kept.row)?))) {
        let (label, place) = (quoted(label), table.place(row));
        table.notes.push(format!(
            "took {label} on {place} for data, as it is no sum of other rows (--skip overrides this)"
        ));
    }
    let Some(&first) = totals.first().filter(|_| totals.len() < table.rows) else { return };
    let place = table.place(first);
    let rows = match totals.len() {
        1 => format!("the total on {place}"),
        count => format!("{count} rows of totals, the first on {place}"),
    };
    let verb = if options.keeps_every_row { "emptied" } else { "left out" };
    table.notes.push(format!("{verb} {rows} (--real total overrides this)"));
    if options.keeps_every_row { table.empty_rows(&totals) } else { table.remove_rows(&totals) }
}

/// The rows that lack a label in the first two columns of text, where most rows have one.
fn unlabelled(table: &Table) -> Vec<Candidate> {
    let texts =
        table.columns.iter().enumerate().filter(|(_, column)| matches!(column.values, Values::Text(_)));
    let mut found = Vec::new();
    for (column, labels) in texts.take(2).filter_map(|(at, column)| Some((at, column.labels.as_ref()?))) {
        let rows = || (0..table.rows).filter(|&row| labels.codes[row].is_nan());
        if 2 * rows().count() < table.rows {
            found.extend(rows().map(|row| Candidate { row, column, summary: None }));
        }
    }
    found
}

fn plain_numbers(column: &Column) -> Option<&[f64]> {
    match &column.values {
        Values::Numbers(numbers) if !column.form.is_some_and(crate::Form::is_date) => Some(numbers),
        _ => None,
    }
}

fn label(table: &Table, column: usize, row: usize) -> Option<&str> {
    let labels = table.columns[column].labels.as_ref()?;
    labels.codes.get(row).filter(|code| !code.is_nan()).map(|&code| &*labels.names[code as usize])
}

/// The rows that are totals, in order. So are the `candidates`.
fn find(table: &Table, candidates: &[Candidate], known: &[usize]) -> Vec<usize> {
    let mut totals: HashSet<usize> = known.iter().copied().collect();
    totals.extend(candidates.iter().filter(|own| names_its_group(table, **own)).map(|own| own.row));
    let columns: Vec<&[f64]> = table.columns.iter().filter_map(plain_numbers).collect();
    let mut tried = candidates.to_vec();
    tried.dedup_by_key(|candidate| candidate.row);
    for is_upward in [false, true] {
        let proven = Walk::new(&columns, table.rows, is_upward).proven(&tried, &totals);
        let mut shares = HashMap::new();
        for candidate in &tried {
            let (passed, count) = shares.entry(candidate.kind()).or_insert((0, 0));
            *passed += usize::from(proven.contains(&candidate.row) || totals.contains(&candidate.row));
            *count += 1;
        }
        for candidate in &tried {
            let (passed, count) = shares[&candidate.kind()];
            let is_usual = 2 * passed > count || (2 * passed == count && candidate.is(Statistic::Sum));
            if is_usual && (proven.contains(&candidate.row) || candidate.is_plain_total()) {
                totals.insert(candidate.row);
            }
        }
    }
    // A spread or a count belongs to the mean beside it.
    let mut means: HashSet<usize> = tried
        .iter()
        .filter(|own| own.is(Statistic::Mean) && totals.contains(&own.row))
        .map(|own| own.row)
        .collect();
    let others = || candidates.iter().filter(|own| own.is(Statistic::Other) || own.is(Statistic::Mean));
    for &Candidate { row, .. } in others().chain(others().rev()) {
        if means.contains(&(row + 1)) || means.contains(&row.wrapping_sub(1)) {
            means.insert(row);
        }
    }
    totals.extend(means);
    let is_grand = |own: &&Candidate| own.summary.is_some_and(|summary| summary.word == "grand total");
    totals.extend(candidates.iter().filter(is_grand).map(|own| own.row));
    let mut totals = Vec::from_iter(totals);
    totals.sort_unstable();
    totals
}

/// Whether a label such as `North Total` stands beside at least two rows of `North`, and no other of its own.
fn names_its_group(table: &Table, candidate: Candidate) -> bool {
    let label = |offset: isize| label(table, candidate.column, candidate.row.checked_add_signed(offset)?);
    let Some((summary, group)) = label(0).and_then(Summary::with_group) else { return false };
    let is_beside = |side: isize| label(side) == Some(group) && label(2 * side) == Some(group);
    matches!(summary.statistic, Statistic::Sum | Statistic::Mean)
        && (is_beside(-1) || is_beside(1))
        && label(-1) != label(0)
        && label(1) != label(0)
}

/// The sum of some values of a column, and how many they are.
#[derive(Clone, Copy, Default)]
struct Sum {
    value: f64,
    count: usize,
}

/// Goes through a table from one end, and keeps the sums of the data that it has passed.
struct Walk<'a> {
    columns: &'a [&'a [f64]],
    rows: usize,
    is_upward: bool,
    /// The rows that it has passed, whether they were data or not.
    passed: usize,
    sums: Vec<Sum>,
    /// The sums where a run may start: at the table's end, and after each of the last totals.
    starts: Vec<Vec<Sum>>,
    /// Whether the last start is after a candidate that was data. It may be a total whose numbers are off.
    is_last_in_doubt: bool,
}

impl<'a> Walk<'a> {
    fn new(columns: &'a [&'a [f64]], rows: usize, is_upward: bool) -> Self {
        let sums = vec![Sum::default(); columns.len()];
        Self {
            columns,
            rows,
            is_upward,
            passed: 0,
            starts: vec![sums.clone()],
            is_last_in_doubt: false,
            sums,
        }
    }

    /// The candidates that sum up rows before them. The `totals` are no part of any sum.
    fn proven(mut self, candidates: &[Candidate], totals: &HashSet<usize>) -> HashSet<usize> {
        if candidates.iter().all(|candidate| totals.contains(&candidate.row)) {
            return HashSet::new();
        }
        let open =
            candidates.iter().filter(|own| !totals.contains(&own.row)).map(|own| (own.row, Some(*own)));
        let mut stops: Vec<_> = open.chain(totals.iter().map(|&row| (row, None))).collect();
        stops.sort_by_key(|(row, _)| self.steps_to(*row));
        let (mut proven, mut tallies) = (HashSet::new(), HashMap::new());
        for (row, candidate) in stops {
            let (passed, tried) = tallies.entry(candidate.map(Candidate::kind)).or_insert((0, 0));
            let is_hopeless = *tried >= PATIENCE && 4 * *passed < *tried;
            // Empty cells may be too many even to start runs.
            if is_hopeless && candidate.is_some_and(|candidate| candidate.summary.is_none()) {
                continue;
            }
            self.add(self.passed..self.steps_to(row));
            let is_total = candidate
                .is_none_or(|own| !is_hopeless && !own.is(Statistic::Other) && self.is_summed_up_by(own));
            (*passed, *tried) = (*passed + usize::from(is_total), *tried + 1);
            if is_total {
                proven.insert(row);
                self.passed += 1;
            } else {
                self.add(self.passed..self.passed + 1);
            }
            if std::mem::replace(&mut self.is_last_in_doubt, !is_total) {
                self.starts.pop();
            } else if self.starts.len() > MOST_GROUPS {
                self.starts.remove(1);
            }
            self.starts.push(self.sums.clone());
        }
        proven
    }

    /// How many rows come before `row`. It is also the row that comes after so many.
    fn steps_to(&self, row: usize) -> usize {
        if self.is_upward { self.rows - 1 - row } else { row }
    }

    fn add(&mut self, steps: Range<usize>) {
        self.passed = steps.end;
        let rows = if self.is_upward { self.rows - steps.end..self.rows - steps.start } else { steps };
        for (sum, column) in self.sums.iter_mut().zip(self.columns) {
            for value in column[rows.clone()].iter().filter(|value| value.is_finite()) {
                *sum = Sum { value: sum.value + value, count: sum.count + 1 };
            }
        }
    }

    fn is_summed_up_by(&self, candidate: Candidate) -> bool {
        let Some(neighbour) = self.passed.checked_sub(1).map(|steps| self.steps_to(steps)) else {
            return false;
        };
        // Each number of the row, with its column, its last place, and whether it merely repeats the row before.
        let cells = self.columns.iter().map(|column| (column[candidate.row], column[neighbour])).enumerate();
        let cells: Vec<_> = cells
            .filter(|(_, (value, _))| value.is_finite() && *value != 0.0)
            .map(|(column, (value, before))| (column, value, last_place(value), value == before))
            .collect();
        let fits = |(back, start): (usize, &Vec<Sum>)| {
            let run = |column: usize| Sum {
                value: self.sums[column].value - start[column].value,
                count: self.sums[column].count - start[column].count,
            };
            let rows = cells.iter().map(|(column, ..)| run(*column).count).max().unwrap_or(0);
            if rows < 2 {
                return rows == 1
                    && back == 0
                    && candidate.summary.is_some()
                    && cells.iter().all(|(.., repeats)| *repeats);
            }
            // A year or a price may be carried into a total, and says nothing.
            let telling = || cells.iter().filter(|(.., repeats)| !repeats);
            let count = |agrees: &dyn Fn(f64, f64, Sum) -> bool| {
                telling().filter(|&&(column, value, place, _)| agrees(value, place, run(column))).count()
            };
            let (exact, all) =
                (count(if candidate.is(Statistic::Mean) { &is_mean } else { &is_sum }), telling().count());
            // A report that hides a few rows still has their share in its totals.
            let is_near = |value: f64, _, sum: Sum| (1.0..1.25).contains(&(value / sum.value));
            let is_rough = back == 0 && rows > 2 && candidate.is_plain_total() && 2 * count(&is_near) > all;
            // The less its label says, the more of its columns must agree. The others may hold ratios.
            is_rough
                || match candidate.summary.map(|summary| summary.statistic) {
                    Some(Statistic::Sum) if back == 0 => exact > 0 && 3 * exact >= all,
                    Some(Statistic::Mean) => exact > 0 && 3 * exact >= 2 * all,
                    Some(_) => exact > 0 && 2 * exact >= all,
                    None => exact * rows >= 4 && 2 * exact >= all,
                }
        };
        self.starts.iter().rev().enumerate().any(fits)
    }
}

/// The worth of a number's last decimal, or 1 if it has none.
fn last_place(value: f64) -> f64 {
    0.1_f64.powi(value.to_string().split_once('.').map_or(0, |(_, decimals)| decimals.len() as i32))
}

/// Whether `value` is the `sum`, but for the rounding of each number to that `place`.
fn is_sum(value: f64, place: f64, sum: Sum) -> bool {
    let rounding = (place * (sum.count as f64).sqrt()).min(0.002 * value.abs());
    sum.count > 1 && (value - sum.value).abs() <= rounding + 1e-9 * value.abs()
}

fn is_mean(value: f64, place: f64, sum: Sum) -> bool {
    let rounding = (0.51 * place).min(0.01 * value.abs());
    sum.count > 1 && (value - sum.value / sum.count as f64).abs() <= rounding + 1e-9 * value.abs()
}

/// Whether the last row has no label, and under each of its numbers the sum of the column.
fn ends_in_sums(table: &Table) -> bool {
    const LEAST_ROWS: usize = 5;
    let columns = || table.columns.iter().filter_map(plain_numbers).filter_map(<[f64]>::split_last);
    let filled = || columns().filter(|(last, _)| last.is_finite() && **last != 0.0);
    let is_total = |(&last, above): (&f64, &[f64])| {
        let values = above.iter().filter(|value| value.is_finite() && **value != 0.0);
        let sum =
            values.fold(Sum::default(), |sum, value| Sum { value: sum.value + value, count: sum.count + 1 });
        sum.count + 1 >= LEAST_ROWS && is_sum(last, last_place(last), sum)
    };
    let has_gap = columns().any(|(last, _)| last.is_nan());
    filled().count() >= if has_gap { 1 } else { 2 } && filled().all(is_total)
}
