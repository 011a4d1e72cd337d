//! How well predictions agree with a table's target.

use evolute_core::Observations;

use crate::predict::values::likeliest;

/// The weighted means over some rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quality {
    /// The squared error, or the log loss.
    pub loss: f64,
    /// The squared error, of the probabilities if there are classes.
    pub squared: f64,
    /// With classes, this share of the predictions is right.
    pub accuracy: f64,
}

impl Quality {
    /// Measures `outputs`, which has the prediction, or the probability of each class, for each of `rows`.
    pub fn of(data: Observations<'_>, rows: &[usize], outputs: &[f64]) -> Self {
        let mut sums = [0.0; 4];
        let weight = relative(data);
        for (&row, outputs) in rows.iter().zip(outputs.chunks(outputs.len() / rows.len())) {
            let target = data.target[row];
            let terms = match outputs {
                [value] => [1.0, (value - target).powi(2), (value - target).powi(2), 0.0],
                probabilities => {
                    let right = probabilities[target as usize];
                    let squares = probabilities.iter().map(|p| p * p).sum::<f64>();
                    [
                        1.0,
                        0.0 - right.ln(),
                        squares - 2.0 * right + 1.0,
                        f64::from(likeliest(probabilities) == target),
                    ]
                }
            };
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight(row) * term);
        }
        let [_, loss, squared, accuracy] = sums.map(|sum| sum / sums[0]);
        Self { loss, squared, accuracy }
    }
}

/// Returns the best constant's outputs, and its loss.
pub(crate) fn constant(data: Observations<'_>, classes: usize) -> (Vec<f64>, f64) {
    let rows = 0..data.target.len();
    let weight = relative(data);
    let total: f64 = rows.clone().map(&weight).sum();
    if classes == 0 {
        let mean = |of: &dyn Fn(f64) -> f64| {
            rows.clone().map(|row| weight(row) / total * of(data.target[row])).sum()
        };
        let centre: f64 = data.target[0] + mean(&|value| value - data.target[0]);
        return (vec![centre], mean(&|value| (value - centre).powi(2)));
    }
    let mut shares = vec![0.0; classes];
    rows.for_each(|row| shares[data.target[row] as usize] += weight(row) / total);
    let entropy = shares.iter().filter(|&&share| share > 0.0).map(|share| -share * share.ln()).sum();
    (shares, entropy)
}

/// Returns R2 against a constant whose loss is `baseline`, or the accuracy if there are classes.
pub(crate) fn score(loss: f64, accuracy: f64, classes: usize, baseline: f64) -> f64 {
    match classes {
        0 if baseline > 0.0 => 1.0 - loss / baseline,
        0 => 1.0,
        _ => accuracy,
    }
}

/// Returns each row's weight over the heaviest, so that sums stay finite.
pub(crate) fn relative(data: Observations<'_>) -> impl Fn(usize) -> f64 {
    let heaviest = data.weights.map_or(1.0, |weights| weights.iter().copied().fold(0.0, f64::max));
    move |row| data.weights.map_or(1.0, |weights| (weights[row] / heaviest).max(1e-200))
}
