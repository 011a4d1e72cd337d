//! Finds sentinels: numbers such as -999 that an instrument or a program writes where it has no value.
//!
//! Nothing in a file says whether such a number is a measurement, so a fit stops until the user does. A sentinel
//! lies at one end of its column, far from all the rest. The less it looks like a convention, the more evidence it
//! needs, so that zeros, caps, the levels of a design and heavy tails pass.

use std::collections::HashSet;

use evolute_core::Interval;
use evolute_table::Form;
use rayon::prelude::*;

use super::inspection::spelled_range;
use crate::error::list;
use crate::{Error, Table};

/// Conventions that are not all nines, by their size: the ends of integer types, and marks of surveys and well logs.
const CONVENTIONS: [f64; 12] = [
    888.0,
    999.25,
    6999.0,
    7777.0,
    7999.0,
    8888.0,
    32_767.0,
    32_768.0,
    65_535.0,
    2_147_483_647.0,
    2_147_483_648.0,
    4_294_967_295.0,
];
/// The fill values of floats, such as netCDF's 9.96921e36, are at least so large.
const HUGE: f64 = 1e20;
/// A column may have a sentinel for each of a few causes, one beyond the other.
const MOST_AT_AN_END: usize = 3;
/// A gap of so many times the range of the other values is far.
const FAR: f64 = 3.0;
/// The top level of a design, such as 100 after 1 to 10, is seldom further than this.
const VERY_FAR: f64 = 10.0;
/// With fewer different values, the range of a column says little.
const SOME_VALUES: usize = 5;
/// With so many different values, a column is no set of levels that someone chose.
const MANY_VALUES: usize = 20;
/// The other values of a longer column are judged by evenly spaced rows, of which there are so many.
const SAMPLED_ROWS: usize = 20_000;

/// A value that may stand for a missing one.
pub(crate) struct Sentinel {
    column: usize,
    value: f64,
    count: usize,
    first_row: usize,
    /// The range of the column without it.
    rest: Interval,
}

/// Stops at the sentinels in the `kept` rows of `columns`. A table that was built in memory has no flags by which to
/// settle them, so it gets a note.
pub(crate) fn check(
    table: &Table,
    columns: &[(usize, &[f64])],
    kept: &[bool],
    notes: &mut Vec<String>,
) -> Result<(), Error> {
    let in_column = |&(column, values): &(usize, &[f64])| find(table, column, values, |row| kept[row]);
    let found: Vec<Sentinel> = columns.par_iter().flat_map_iter(in_column).collect();
    match describe(table, &found) {
        Some(problem) if table.was_read() => Err(Error::Table(problem)),
        problem => {
            notes.extend(problem);
            Ok(())
        }
    }
}

/// Returns the sentinels among the `values` of `column`, on the rows that are kept, but for those that were
/// declared real.
pub(crate) fn find(
    table: &Table,
    column: usize,
    values: &[f64],
    is_kept: impl Fn(usize) -> bool + Copy,
) -> Vec<Sentinel> {
    let cells = || values.iter().enumerate().filter(move |&(row, value)| value.is_finite() && is_kept(row));
    let within = |range: Interval| {
        cells().map(|(_, value)| *value).filter(move |value| (range.low..=range.high).contains(value))
    };
    let is_date = table.columns()[column].form.is_some_and(Form::is_date);
    // The ends are peeled off while they could be sentinels, since one at each end, or two at one, hide each other.
    let everything = Interval { low: f64::MIN, high: f64::MAX };
    let (mut lowest, mut highest) = ends(within(everything));
    let mut suspects: [Vec<Extreme>; 2] = Default::default();
    let whole = Interval { low: lowest.value, high: highest.value };
    for _ in 0..MOST_AT_AN_END {
        let mut range = Interval { low: lowest.value, high: highest.value };
        if lowest.is_suspect() {
            suspects[0].push(lowest);
            range.low = lowest.next;
        }
        if highest.is_suspect() {
            suspects[1].push(highest);
            range.high = highest.next;
        }
        if range.low >= range.high || (range.low, range.high) == (lowest.value, highest.value) {
            break;
        }
        (lowest, highest) = ends(within(range));
    }
    let stride = values.len().div_ceil(SAMPLED_ROWS).max(1);
    let sample = |range: Interval| {
        let rows = (0..values.len()).step_by(stride).filter(move |&row| is_kept(row));
        rows.map(|row| values[row]).filter(move |value| (range.low..=range.high).contains(value))
    };
    // The ends that are sentinels, counted from the outside.
    let mut peeled = [0, 0];
    let rest = |peeled: [usize; 2]| Interval {
        low: suspects[0][..peeled[0]].last().map_or(whole.low, |end| end.next),
        high: suspects[1][..peeled[1]].last().map_or(whole.high, |end| end.next),
    };
    for lows in 0..=suspects[0].len() {
        for highs in 0..=suspects[1].len() {
            let range = rest([lows, highs]);
            let stands_out = |ends: &[Extreme]| {
                ends.last().is_none_or(|end| end.is_sentinel(range, is_date, || sample(range), stride))
            };
            if lows + highs > peeled[0] + peeled[1]
                && range.low <= range.high
                && stands_out(&suspects[0][..lows])
                && stands_out(&suspects[1][..highs])
            {
                peeled = [lows, highs];
            }
        }
    }
    let found = suspects[0][..peeled[0]].iter().chain(&suspects[1][..peeled[1]]);
    found
        .filter(|end| !table.source.is_real(end.value))
        .map(|&Extreme { value, count, .. }| Sentinel {
            column,
            value,
            count,
            first_row: cells().find(|(_, own)| **own == value).map_or(0, |(row, _)| row),
            rest: rest(peeled),
        })
        .collect()
}

/// Returns a message that gives the place of the first, and the flags that settle them all.
pub(crate) fn describe(table: &Table, found: &[Sentinel]) -> Option<String> {
    let first = found.first()?;
    let form = table.columns()[first.column].form;
    let spell = |value: f64| form.map_or_else(|| exact(value), |form| form.spell(value));
    let mut values = Vec::new();
    let mut seen = HashSet::new();
    values.extend(
        found.iter().map(|sentinel| exact(sentinel.value)).filter(|value| seen.insert(value.clone())),
    );
    let flags = |flag: &str| Vec::from_iter(values.iter().map(|value| format!("{flag}={value}"))).join(" ");
    let mut others: Vec<&str> = found
        .iter()
        .filter(|own| own.column != first.column)
        .map(|own| &*table.columns()[own.column].name)
        .collect();
    others.dedup();
    let others =
        if others.is_empty() { String::new() } else { format!(", as do values in {}", list(others)) };
    let advice = if table.was_read() {
        format!(
            "give {} if it marks a missing value, or {} if it is data",
            flags("--missing"),
            flags("--real")
        )
    } else {
        "it is fitted as data, so leave out those rows if it marks a missing value".to_owned()
    };
    Some(format!(
        "{}: {}, on {} of {} rows, lies far outside the rest of its column ({}){others}; {advice}",
        table.place(first.first_row, first.column),
        spell(first.value),
        first.count,
        table.rows(),
        spelled_range(first.rest, form),
    ))
}

/// Returns a number with every digit, as a flag takes it.
fn exact(value: f64) -> String {
    if value.abs() < 1e15 { value.to_string() } else { format!("{value:e}") }
}

/// The least or the greatest of some values.
#[derive(Clone, Copy)]
struct Extreme {
    value: f64,
    count: usize,
    /// The nearest other value, which is infinite if there is none.
    next: f64,
}

/// Returns the least and the greatest of `values`.
fn ends(values: impl Iterator<Item = f64>) -> (Extreme, Extreme) {
    let lower = |end: &mut Extreme, value: f64| {
        if value < end.value {
            *end = Extreme { value, count: 1, next: end.value };
        } else if value == end.value {
            end.count += 1;
        } else if value < end.next {
            end.next = value;
        }
    };
    let mut lowest = Extreme { value: f64::INFINITY, count: 0, next: f64::INFINITY };
    let mut negated = lowest;
    for value in values {
        lower(&mut lowest, value);
        lower(&mut negated, -value);
    }
    (lowest, Extreme { value: -negated.value, count: negated.count, next: -negated.next })
}

impl Extreme {
    /// Returns whether the value could be a sentinel. Zero never is: a machine that is off, or a day without
    /// rain, is far from the rest and real.
    fn is_suspect(self) -> bool {
        self.next.is_finite() && self.value != 0.0 && (self.count > 1 || is_convention(self.value))
    }

    /// Returns whether it is a sentinel beside the other values, which span `range`. `rest` has one in
    /// `stride` of them.
    fn is_sentinel<I: Iterator<Item = f64>>(
        self,
        range: Interval,
        is_date: bool,
        rest: impl Fn() -> I,
        stride: usize,
    ) -> bool {
        let Self { value, count, next } = self;
        let gap = (value - next).abs();
        let span = range.high - range.low;
        let is_only_negative = value < 0.0 && range.low >= 0.0;
        // Masses and counts of atoms are as large as a fill value, but so is the rest of their column.
        // In a column that spans more decades than the gap, as an exponential's can, the gap is only its tail.
        let is_fill = || {
            let sizes = rest().map(f64::abs).filter(|size| *size > 0.0).collect();
            gap > 1e9 * span && evolute_gp::median(sizes).is_none_or(|typical| gap / span > span / typical)
        };
        let is_known = is_convention(value) && (value.abs() < HUGE || is_fill());
        if (!is_known && (count == 1 || span == 0.0)) || rest().nth(2).is_none() {
            return false;
        }
        if is_known && value < 0.0 {
            if range.low > value / 2.0 {
                return count > 1 || is_only_negative || gap > span;
            } else if value <= -999.0 && count > 1 && 4.0 * gap > span {
                return true;
            }
        }
        let may_be_code = is_only_negative && value <= -9.0 && is_round(value);
        if gap <= span && !may_be_code {
            return false;
        }
        let mut different = different(rest());
        different.sort_by(|a, b| (a - value).abs().total_cmp(&(b - value).abs()));
        if continues_a_series(value, &different) {
            return false;
        }
        let is_far = gap > FAR * span;
        let kinds = different.len();
        let rows = rest().count();
        if is_known {
            let are_prices =
                2 * different.iter().filter(|own| own.to_string().ends_with('9')).count() > kinds;
            // Among a few rows, a cap at 99 or 999 may be far from the rest by chance.
            let may_be_cap = rows < MANY_VALUES && value.abs() < 1000.0;
            let stands_out = match count {
                1 => is_far && kinds >= SOME_VALUES,
                _ => (is_far && kinds >= 2) || (kinds >= SOME_VALUES && !may_be_cap),
            };
            return stands_out && !are_prices;
        }
        if may_be_code && kinds >= SOME_VALUES && gap > 2.0 * (different[2] - next) {
            return true;
        }
        // A value that describes a group repeats as all of its column do.
        let repeats_alone = count >= 3 && kinds >= SOME_VALUES && 2 * rows < 3 * kinds;
        let is_foreign = is_round(value) || is_date || value * next < 0.0 || gap > 1e3 * span;
        let stands_out = match (repeats_alone, is_foreign) {
            (true, true) => is_far || (gap > span && kinds >= MANY_VALUES),
            (true, false) => is_far,
            (false, true) => {
                (is_far && kinds >= MANY_VALUES) || (gap > VERY_FAR * span && kinds >= SOME_VALUES)
            }
            (false, false) => false,
        };
        // A value on most rows is a state of rest.
        stands_out && count < rows * stride
    }
}

/// Returns each of `values` once.
fn different(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut seen = HashSet::new();
    values.filter(|value| seen.insert(value.to_bits())).collect()
}

/// Returns whether `value` is one more step in a series such as 0.1, 1, 10, of which the `others` are in
/// order of nearness.
fn continues_a_series(value: f64, others: &[f64]) -> bool {
    let alike: Vec<f64> = others.iter().copied().take_while(|other| other * value > 0.0).take(4).collect();
    let step = |a: f64, b: f64| (a / b).ln().abs();
    let longest = alike.windows(2).map(|pair| step(pair[0], pair[1])).fold(0.0, f64::max);
    alike.len() > 1 && step(value, alike[0]) <= 1.5 * longest
}

/// Returns whether programs and instruments are known to write this for no value.
fn is_convention(value: f64) -> bool {
    let size = value.abs();
    let are_nines = |digits: String| digits.bytes().all(|digit| b"9.".contains(&digit));
    // A file may have kept 999.9 in float32.
    let is_nines = size >= 99.0 && (are_nines(size.to_string()) || are_nines((size as f32).to_string()));
    is_nines || size >= HUGE || CONVENTIONS.contains(&size) || value == -127.0 || value == -128.0
}

/// Returns whether it has at most two digits that are not zero, or one digit throughout, or is the end of a
/// byte.
fn is_round(value: f64) -> bool {
    let digits = value.abs().to_string().replace('.', "");
    let digits = digits.trim_matches('0').as_bytes();
    value == 255.0 || digits.len() <= 2 || digits.iter().all(|digit| *digit == digits[0])
}
