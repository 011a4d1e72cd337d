//! How much of a formula's error is its own shortfall, and not noise.
//!
//! Weights make a fit better only if the formula is right. If it is not, they decide where it is wrong, and even
//! weights then predict best. So any other noise model must win by more, the likelier a shortfall is.

use evolute_core::OwnedData;

use crate::config::TUNING;
use crate::data::variance;

/// The rows whose nearest neighbours are looked for, among all.
const MOST_ROWS: usize = 256;

/// The deviance for each row by which a noise model must beat even noise, if its formula leaves this share
/// `unexplained`, and this share of its error is seen to be `shortfall`.
pub(crate) fn handicap(unexplained: f64, shortfall: f64) -> f64 {
    let tuning = &TUNING.noise;
    tuning.handicap * (unexplained / tuning.loose_fit).max(shortfall.min(1.0))
}

/// The share of the variance of `residuals` that a row shares with its nearest neighbour in the columns that are
/// `read`, less what chance could give. Noise shares none.
pub(super) fn shortfall(rows: &OwnedData, read: &[usize], residuals: &[f64]) -> f64 {
    let count = rows.count();
    let asked = count.min(MOST_ROWS);
    let ranks: Vec<Vec<f32>> = read.iter().map(|&input| ranks(&rows.columns[input])).collect();
    let mut distances = vec![0.0; count];
    let mut products = 0.0;
    for row in 0..asked {
        distances.fill(0.0);
        for column in &ranks {
            distances.iter_mut().zip(column).for_each(|(sum, rank)| *sum += (rank - column[row]).powi(2));
        }
        distances[row] = f32::INFINITY;
        let nearest = (0..count).min_by(|&a, &b| distances[a].total_cmp(&distances[b])).unwrap_or(row);
        products += residuals[row] * residuals[nearest];
    }
    let correlation = products / asked as f64 / variance(residuals);
    (correlation - 2.0 / (asked as f64).sqrt()).max(0.0)
}

/// For each of `values`, how many are less. Distances in ranks suit a column that spans decades.
fn ranks(values: &[f64]) -> Vec<f32> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    values.iter().map(|value| sorted.partition_point(|other| other < value) as f32).collect()
}
