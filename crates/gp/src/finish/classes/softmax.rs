//! A classifier in which each class has terms of its own, fitted as a [`Multinomial`] regression.
//!
//! Classes that can be separated have no best coefficients, so there is a ridge, whose strength
//! maximises the evidence (MacKay, 1992).
//!
//! Whatever passes over the rows gives `None` if overtime cuts it short.

use std::ops::Range;

use evolute_core::{Covariance, Design, Multinomial, axpy};

use crate::job::{Overtime, Step};

/// One task takes this many rows.
const BLOCK_ROWS: usize = 512;
/// A class's constant has this ridge, which is only there to keep it finite.
const INTERCEPT_RIDGE: f64 = 1e-3;
/// A Newton step that promises less than this many nats over all rows is the last.
const TOLERANCE: f64 = 0.1;

/// A sample is rows with their classes.
#[derive(Clone, Copy)]
pub(super) struct Sample<'a> {
    /// Each term has a column, with a mean square of 1. The first is all ones.
    pub terms: &'a [Vec<f64>],
    pub labels: &'a [usize],
    /// The weights have a mean of 1.
    pub weights: &'a [f64],
    pub classes: usize,
    pub overtime: &'a Overtime,
}

impl Sample<'_> {
    pub fn first(self, rows: usize) -> Self {
        Self { labels: &self.labels[..rows], weights: &self.weights[..rows], ..self }
    }
}

/// An entry is one term of one class's score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Entry {
    pub class: usize,
    pub term: usize,
    pub coefficient: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Softmax {
    /// The entries are in order of class.
    pub entries: Vec<Entry>,
    pub ridge: f64,
}

impl Softmax {
    /// Returns the best model with these entries, of which the coefficients are 0.
    pub fn new(entries: Vec<Entry>, sample: Sample<'_>) -> Option<(Self, Covariance)> {
        // Far from the optimum there are many steps and no pair of classes is skipped, so few rows go first.
        let few = sample.labels.len() / 6;
        let mut model = if few >= 3 * entries.len().max(50) {
            let (warm_start, _) = Self::new(entries, sample.first(few))?;
            warm_start
        } else {
            Self { entries, ridge: 1.0 }
        };
        let covariance = model.fit(sample, 6)?;
        Some((model, covariance))
    }

    /// Takes the coefficients to their optimum, and with `rounds` above 0 the ridge too.
    pub fn fit(&mut self, sample: Sample<'_>, rounds: usize) -> Option<Covariance> {
        let mut covariance = self.fit_coefficients(sample)?;
        for _ in 0..rounds {
            let ridged = || self.entries.iter().enumerate().filter(|(_, entry)| entry.term > 0);
            let determined: f64 = ridged().map(|(at, _)| 1.0 - self.ridge * covariance[at][at]).sum();
            let squares: f64 = ridged().map(|(_, entry)| entry.coefficient.powi(2)).sum();
            let best = (determined / squares).clamp(1e-4, 1e3);
            if best.is_nan() || (best / self.ridge).ln().abs() < 0.4 {
                break;
            }
            self.ridge = best;
            covariance = self.fit_coefficients(sample)?;
        }
        Some(covariance)
    }

    fn fit_coefficients(&mut self, sample: Sample<'_>) -> Option<Covariance> {
        let mut coefficients = self.coefficients();
        let covariance = self.regression(sample).fit(&mut coefficients, TOLERANCE)?;
        for (entry, coefficient) in self.entries.iter_mut().zip(coefficients) {
            entry.coefficient = coefficient;
        }
        Some(covariance)
    }

    /// Returns the weighted sum of the log loss over `rows`.
    pub fn total_loss(&self, sample: Sample<'_>, rows: Range<usize>) -> Option<f64> {
        self.regression(sample).loss(&self.coefficients(), rows)
    }

    /// Returns the weighted sum of the log loss, with each row in turn left out of the fit.
    pub fn leave_one_out_loss(&self, sample: Sample<'_>, covariance: &Covariance) -> Option<f64> {
        self.regression(sample).leave_one_out_loss(&self.coefficients(), covariance)
    }

    /// Drops one entry, and moves the others to their optimum in the quadratic model of the loss.
    pub fn drop_entry(&mut self, index: usize, covariance: &mut Covariance) {
        let dropped = self.entries.remove(index);
        let mut column = covariance.remove(index);
        let precision = column.remove(index).recip();
        let precision = if precision.is_finite() { precision } else { 0.0 };
        for ((entry, row), shared) in self.entries.iter_mut().zip(covariance).zip(&column) {
            row.remove(index);
            axpy(row, -shared * precision, &column);
            entry.coefficient -= shared * precision * dropped.coefficient;
        }
    }

    fn coefficients(&self) -> Vec<f64> {
        self.entries.iter().map(|entry| entry.coefficient).collect()
    }

    /// Returns the regression of `sample` on these entries' terms, at the present ridge.
    fn regression<'a>(&self, sample: Sample<'a>) -> Multinomial<'a> {
        let Sample { terms, labels, weights, classes, overtime } = sample;
        let start = |class: usize| self.entries.partition_point(|entry| entry.class < class);
        let design = Design::PerClass {
            columns: self.entries.iter().map(|entry| &terms[entry.term][..]).collect(),
            spans: (0..classes).map(|class| start(class)..start(class + 1)).collect(),
        };
        let penalty = |entry: &Entry| if entry.term == 0 { INTERCEPT_RIDGE } else { self.ridge };
        Multinomial {
            design,
            classes,
            labels,
            weights,
            penalties: self.entries.iter().map(penalty).collect(),
            block_rows: BLOCK_ROWS,
            is_cut: Box::new(|| overtime.cuts(Step::Refitting)),
        }
    }
}
