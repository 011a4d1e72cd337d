//! Quick tests of how columns go together, on a sample of their complete rows.

use evolute_core::Rng;
use evolute_gp::median;

const MOST_ROWS: usize = 2000;
/// A correlation counts from this many of its standard errors.
const SIGNIFICANT: f64 = 3.0;
/// A few rows cannot reach that, so a correlation also counts from this size.
const STRONG: f64 = 0.8;
/// Columns explain another if they account for this share of its variance.
const EXPLAINED: f64 = 0.75;
/// Fewer rows than this say nothing of what remains once other columns are allowed for.
const LEAST_SPARE_ROWS: usize = 6;

/// Returns some rows on which all `columns` are finite. They are in random order, which then breaks ties.
pub(super) fn sample<const N: usize>(columns: [&[f64]; N]) -> Vec<[f64; N]> {
    let count = columns[0].len();
    let rows = Rng::stream(0, &[]).sample(count, count.min(MOST_ROWS));
    let rows = rows.into_iter().map(|row| columns.map(|column| column[row]));
    rows.filter(|row| row.iter().all(|value| value.is_finite())).collect()
}

/// Returns whether `y` follows `x`: steadily, by Spearman's correlation, or along any curve, by the serial
/// correlation of its ranks in the order of `x` (Bartels, 1982).
pub(super) fn follows(y: &[f64], x: &[f64]) -> bool {
    let mut rows = sample([x, y]);
    rows.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let [x, y] = [0, 1].map(|side| centred_ranks(&Vec::from_iter(rows.iter().map(|row| row[side]))));
    let steady = dot(&x, &y).abs() / (dot(&x, &x) * dot(&y, &y)).sqrt();
    let steps: f64 = y.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
    let serial = 1.0 - steps / (2.0 * dot(&y, &y));
    steady.max(serial) > STRONG.min(SIGNIFICANT / (rows.len() as f64).sqrt())
}

/// Returns Spearman's correlation of two columns.
pub(super) fn rank_correlation(a: &[f64], b: &[f64]) -> f64 {
    let rows = sample([a, b]);
    let [a, b] = [0, 1].map(|side| centred_ranks(&Vec::from_iter(rows.iter().map(|row| row[side]))));
    dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()
}

/// Returns whether the `columns` together explain `y`, by the adjusted R2 of a linear fit to the ranks.
pub(super) fn is_explained(y: &[f64], columns: &[&[f64]]) -> bool {
    let mut rows = Rng::stream(0, &[]).sample(y.len(), y.len().min(MOST_ROWS));
    rows.retain(|&row| y[row].is_finite() && columns.iter().all(|column| column[row].is_finite()));
    if rows.len() < columns.len() + LEAST_SPARE_ROWS {
        return false;
    }
    let ranks = |column: &[f64]| centred_ranks(&Vec::from_iter(rows.iter().map(|&row| column[row])));
    // Gram-Schmidt leaves the part of a column that the earlier ones do not explain.
    let remainder = |mut column: Vec<f64>, basis: &[Vec<f64>]| {
        for axis in basis {
            let share = dot(&column, axis) / dot(axis, axis);
            column.iter_mut().zip(axis).for_each(|(value, along)| *value -= share * along);
        }
        column
    };
    let mut basis = Vec::new();
    for column in columns {
        let axis = remainder(ranks(column), &basis);
        if dot(&axis, &axis) > 1e-6 {
            basis.push(axis);
        }
    }
    let y = ranks(y);
    let variance = dot(&y, &y) / (rows.len() - 1) as f64;
    let residuals = remainder(y, &basis);
    dot(&residuals, &residuals) / ((rows.len() - 1 - basis.len()) as f64) < (1.0 - EXPLAINED) * variance
}

/// Returns how far `y` typically lies from the line between its two neighbours in `x`, in units of `error`.
/// For true standard errors that is about 0.8, and more if `y` bends or depends on other columns too.
pub(super) fn roughness(y: &[f64], x: &[f64], error: &[f64]) -> Option<f64> {
    let distances = departures(y, x, error).map(|(departure, error)| departure.abs() / error);
    median(distances.filter(|distance| distance.is_finite()).collect())
}

/// Returns whether what `x` leaves of `y` follows a `further` column.
pub(super) fn follows_beyond(y: &[f64], x: &[f64], further: &[f64]) -> bool {
    let (departures, further): (Vec<f64>, Vec<f64>) = departures(y, x, further).unzip();
    departures.len() >= 2 * LEAST_SPARE_ROWS && follows(&departures, &further)
}

/// Returns how far each `y` lies above the line between its two neighbours in `x`, with that row's `other` value.
fn departures(y: &[f64], x: &[f64], other: &[f64]) -> impl Iterator<Item = (f64, f64)> {
    let mut rows = sample([x, y, other]);
    rows.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let departure = move |row: usize| {
        let &[[left, low, _], [x, y, other], [right, high, _]] = rows[row..].first_chunk::<3>()?;
        Some((y - low - (high - low) * (x - left) / (right - left), other))
    };
    (0..).map_while(departure).filter(|(departure, _)| departure.is_finite())
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Returns each value's rank less the mean rank. Equal values share theirs.
fn centred_ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = |value: &f64| {
        let below = sorted.partition_point(|other| other < value);
        let above = sorted.len() - sorted.partition_point(|other| other <= value);
        (below as f64 - above as f64) / 2.0
    };
    values.iter().map(rank).collect()
}
