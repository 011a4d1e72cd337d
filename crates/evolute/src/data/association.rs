//! Quick tests of how two columns go together, on a sample of their complete rows.

use evolute_core::Rng;
use evolute_gp::median;

const MOST_ROWS: usize = 2000;
/// A correlation counts from this many of its standard errors.
const SIGNIFICANT: f64 = 3.0;
/// A few rows cannot reach that, so a correlation also counts from this size.
const STRONG: f64 = 0.8;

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
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let steady = dot(&x, &y).abs() / (dot(&x, &x) * dot(&y, &y)).sqrt();
    let steps: f64 = y.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
    let serial = 1.0 - steps / (2.0 * dot(&y, &y));
    steady.max(serial) > STRONG.min(SIGNIFICANT / (rows.len() as f64).sqrt())
}

/// Returns how far `y` typically lies from the line between its two neighbours in `x`, in units of `error`.
/// For true standard errors that is about 0.8, and more if `y` bends or depends on other columns too.
pub(super) fn roughness(y: &[f64], x: &[f64], error: &[f64]) -> Option<f64> {
    let mut rows = sample([x, y, error]);
    rows.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let distance = |three: &[[f64; 3]]| {
        let ([left, low, _], [x, y, error], [right, high, _]) = (three[0], three[1], three[2]);
        (y - low - (high - low) * (x - left) / (right - left)).abs() / error
    };
    median(rows.windows(3).map(distance).filter(|distance| distance.is_finite()).collect())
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
