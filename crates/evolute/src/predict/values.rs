//! A number for each row of a table, and the way from the scores of classes to their probabilities.

/// A number for each row of a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Values {
    /// A value is NaN where an input is missing.
    pub values: Vec<f64>,
    /// The device that computed them.
    pub device: String,
    /// What the user should be told.
    pub notes: Vec<String>,
    /// Where a model's inputs are outside their range in training, or have a label that it never saw.
    pub warnings: Vec<String>,
}

impl Values {
    /// Takes the values for probabilities of so many `classes`, and returns the position of the likeliest on
    /// each row.
    pub fn likeliest(&self, classes: usize) -> Vec<f64> {
        self.values.chunks(classes.max(1)).map(likeliest).collect()
    }
}

/// Returns the position of the first of the greatest `probabilities`, or NaN if they are NaN.
pub(crate) fn likeliest(probabilities: &[f64]) -> f64 {
    let best = (0..probabilities.len()).rev().max_by(|&a, &b| probabilities[a].total_cmp(&probabilities[b]));
    best.filter(|&class| !probabilities[class].is_nan()).map_or(f64::NAN, |class| class as f64)
}

/// Turns scores into probabilities, all NaN if a score is. An infinite score is a certainty.
pub(crate) fn softmax(scores: &mut [f64]) {
    let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    scores.iter_mut().for_each(|score| *score = if *score == top { 1.0 } else { (*score - top).exp() });
    let total: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
}
