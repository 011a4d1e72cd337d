//! Multinomial logistic regression with a ridge penalty.
//!
//! A [`Multinomial`] is the problem: it gives the loss and its gradient at any coefficients, and finds the
//! optimum by Newton's method. That holds a Hessian of all the coefficients, so a caller with thousands of
//! them takes first-order steps on [`Multinomial::gradient`] instead. The loss on new rows is estimated by
//! one Newton step for each row that is left out (Rad and Maleki, 2020).
//!
//! Sums are taken over fixed blocks of rows in a fixed order, so no result depends on the number of threads.

use std::ops::Range;

use rayon::prelude::*;

use crate::{Cholesky, NormalEquations, dot};

/// A row's Hessian between two classes is ignored below this, which skips most pairs of classes.
const NEGLIGIBLE_HESSIAN: f64 = 1e-4;
/// A class whose score is this far below the highest has a probability that is lost in rounding.
const NEGLIGIBLE_SCORE: f64 = -40.0;
const MOST_STEPS: usize = 50;
const MOST_HALVINGS: i32 = 20;

/// A design holds the inputs that the coefficients multiply. The coefficients are in order of class.
pub enum Design<'a> {
    /// Every class has a coefficient for every input.
    Shared {
        /// The inputs are stored row by row.
        rows: &'a [f64],
        /// A row has this many inputs.
        width: usize,
    },
    /// Each class has inputs of its own, and may have none.
    PerClass {
        /// Each coefficient multiplies one of these.
        columns: Vec<&'a [f64]>,
        /// Each class has one of these ranges of the coefficients.
        spans: Vec<Range<usize>>,
    },
}

/// A covariance is the inverse of the Hessian of the penalised loss, row by row.
pub type Covariance = Vec<Vec<f64>>;

/// A problem of multinomial regression. Its methods return `None` if they are cut short.
pub struct Multinomial<'a> {
    /// A class's score is the sum of its coefficients times these inputs.
    pub design: Design<'a>,
    /// There are this many classes.
    pub classes: usize,
    /// Each row has the position of its class. Any further rows of the design are not used.
    pub labels: &'a [usize],
    /// Each row's loss is multiplied by its weight.
    pub weights: &'a [f64],
    /// Each coefficient adds its penalty times half its square to the loss.
    pub penalties: Vec<f64>,
    /// One task takes this many rows, which fixes the order of the sums.
    pub block_rows: usize,
    /// This is asked before each task, and cuts the work short by returning true.
    pub is_cut: Box<dyn Fn() -> bool + Sync + 'a>,
}

/// A span says where a class's coefficients are, and where a row has the inputs that they multiply.
struct Span {
    coefficients: Range<usize>,
    inputs: Range<usize>,
}

/// One row, with what the present coefficients make of it.
struct Row<'a> {
    inputs: &'a [f64],
    scores: &'a [f64],
    probabilities: &'a [f64],
    normalizer: Normalizer,
    label: usize,
    weight: f64,
}

/// The softmax divides by `exp(top)*total`.
#[derive(Clone, Copy)]
struct Normalizer {
    top: f64,
    total: f64,
}

impl Normalizer {
    fn log_loss(self, score: f64) -> f64 {
        self.top - score + self.total.ln()
    }
}

fn softmax(scores: &[f64], probabilities: &mut [f64]) -> Normalizer {
    let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    for (odds, score) in probabilities.iter_mut().zip(scores) {
        *odds = if score - top < NEGLIGIBLE_SCORE { 0.0 } else { (score - top).exp() };
    }
    let total: f64 = probabilities.iter().sum();
    probabilities.iter_mut().for_each(|odds| *odds /= total);
    Normalizer { top, total }
}

/// Sets `probabilities` to the softmax of `scores`, and returns the log loss of the class `label`.
pub fn softmax_log_loss(scores: &[f64], label: usize, probabilities: &mut [f64]) -> f64 {
    softmax(scores, probabilities).log_loss(scores[label])
}

impl Row<'_> {
    /// Returns the log loss, without the row's weight.
    fn loss(&self) -> f64 {
        self.normalizer.log_loss(self.scores[self.label])
    }

    /// Returns the derivative of the weighted loss by a class's score.
    #[inline]
    fn gradient(&self, class: usize) -> f64 {
        self.weight * (self.probabilities[class] - f64::from(class == self.label))
    }

    /// Returns the second derivative of the weighted loss by the scores of two classes.
    #[inline]
    fn hessian(&self, a: usize, b: usize) -> f64 {
        self.weight * self.probabilities[a] * (f64::from(a == b) - self.probabilities[b])
    }

    #[inline]
    fn add_gradient(&self, spans: &[Span], gradient: &mut [f64]) {
        for (class, span) in spans.iter().enumerate() {
            axpy(
                &mut gradient[span.coefficients.clone()],
                self.gradient(class),
                &self.inputs[span.inputs.clone()],
            );
        }
    }

    /// Adds to the lower triangle of a Hessian of `count` coefficients.
    #[inline]
    fn add_hessian(&self, spans: &[Span], hessian: &mut [f64], count: usize) {
        for (class, span) in spans.iter().enumerate() {
            for (other, across) in spans[..=class].iter().enumerate() {
                let factor = self.hessian(class, other);
                if factor.abs() > NEGLIGIBLE_HESSIAN {
                    for (at, input) in span.coefficients.clone().zip(&self.inputs[span.inputs.clone()]) {
                        let columns = across.coefficients.start..across.coefficients.end.min(at + 1);
                        axpy(
                            &mut hessian[at * count..][columns],
                            factor * input,
                            &self.inputs[across.inputs.clone()],
                        );
                    }
                }
            }
        }
    }

    /// Returns the log loss that the row would have if it had been left out of the fit.
    fn leave_one_out_loss(&self, spans: &[Span], covariance: &Covariance) -> f64 {
        /// The scores' shift solves `shift = spread*(gradient + hessian*shift)`. Iterating only so often caps
        /// the effect of a row that alone decides a coefficient.
        const ITERATIONS: usize = 12;
        let least = 1e-3 * (1.0 - self.probabilities[self.label]);
        let classes: Vec<usize> = (0..spans.len())
            .filter(|&class| class == self.label || self.probabilities[class] > least)
            .collect();
        let between = |a: &Span, b: &Span| {
            let with_b =
                |at: usize| dot(&covariance[at][b.coefficients.clone()], &self.inputs[b.inputs.clone()]);
            a.coefficients
                .clone()
                .zip(&self.inputs[a.inputs.clone()])
                .map(|(at, input)| input * with_b(at))
                .sum()
        };
        // This is the covariance of those classes' scores.
        let spread: Vec<f64> = classes
            .iter()
            .flat_map(|&a| classes.iter().map(move |&b| between(&spans[a], &spans[b])))
            .collect();
        let mut shift = vec![0.0; classes.len()];
        let mut gradient = vec![0.0; classes.len()];
        for _ in 0..ITERATIONS {
            for (part, &a) in gradient.iter_mut().zip(&classes) {
                let change: f64 =
                    classes.iter().zip(&shift).map(|(&b, shift)| self.hessian(a, b) * shift).sum();
                *part = change + self.gradient(a);
            }
            // Adding one number to every score changes nothing, so the gradient must add up to 0.
            let mean = gradient.iter().sum::<f64>() / gradient.len() as f64;
            gradient.iter_mut().for_each(|part| *part -= mean);
            for (shift, spread) in shift.iter_mut().zip(spread.chunks(classes.len())) {
                *shift = dot(spread, &gradient);
            }
        }
        let scores: Vec<f64> =
            classes.iter().zip(&shift).map(|(&class, shift)| self.scores[class] + shift).collect();
        let label = classes.partition_point(|class| *class < self.label);
        let mut probabilities = gradient;
        softmax_log_loss(&scores, label, &mut probabilities)
    }
}

impl Multinomial<'_> {
    /// Returns the weighted sum of the log loss over `rows`, without the penalty.
    pub fn loss(&self, coefficients: &[f64], rows: Range<usize>) -> Option<f64> {
        let totals =
            self.blocks(coefficients, rows, || 0.0, |total, row| *total += row.weight * row.loss())?;
        Some(totals.into_iter().sum())
    }

    fn penalised_loss(&self, coefficients: &[f64]) -> Option<f64> {
        let squares = self.penalties.iter().zip(coefficients).map(|(penalty, value)| penalty * value.powi(2));
        Some(self.loss(coefficients, 0..self.labels.len())? + squares.sum::<f64>() / 2.0)
    }

    /// Returns the gradient of the penalised loss.
    pub fn gradient(&self, coefficients: &[f64]) -> Option<Vec<f64>> {
        let spans = self.spans();
        let mut gradient =
            self.sums(coefficients, coefficients.len(), |sums, row| row.add_gradient(&spans, sums))?;
        for ((sum, penalty), value) in gradient.iter_mut().zip(&self.penalties).zip(coefficients) {
            *sum += penalty * value;
        }
        Some(gradient)
    }

    /// Takes `coefficients` to their optimum by Newton's method with step halving, and returns their
    /// covariance. A step that promises less than `tolerance`, in nats over all the rows, is the last.
    pub fn fit(&self, coefficients: &mut [f64], tolerance: f64) -> Option<Covariance> {
        let count = coefficients.len();
        let mut loss = self.penalised_loss(coefficients)?;
        let mut factor = self.factor(coefficients)?;
        for _ in 0..MOST_STEPS {
            let Some(lower) = self.line_search(coefficients, &factor.step(count), loss)? else { break };
            loss = lower;
            if factor.gain(count) < 2.0 * tolerance {
                break;
            }
            factor = self.factor(coefficients)?;
        }
        let column = |index| if (self.is_cut)() { None } else { Some(factor.covariance(index)) };
        (0..count).into_par_iter().map(column).collect()
    }

    /// Halves `step` until it does not raise `loss`, and takes it. The inner value is the new loss, if there
    /// is such a step.
    fn line_search(&self, coefficients: &mut [f64], step: &[f64], loss: f64) -> Option<Option<f64>> {
        for halvings in 0..MOST_HALVINGS {
            let mut trial = coefficients.to_vec();
            axpy(&mut trial, 0.5_f64.powi(halvings), step);
            let next = self.penalised_loss(&trial)?;
            if next <= loss {
                coefficients.copy_from_slice(&trial);
                return Some(Some(next));
            }
        }
        Some(None)
    }

    /// Returns the Cholesky factor of the penalised loss's Hessian, with minus the gradient beside it.
    fn factor(&self, coefficients: &[f64]) -> Option<Cholesky> {
        let count = coefficients.len();
        let spans = self.spans();
        let sums = self.sums(coefficients, (count + 1) * count, |sums, row| {
            let (hessian, gradient) = sums.split_at_mut(count * count);
            row.add_gradient(&spans, gradient);
            row.add_hessian(&spans, hessian, count);
        })?;
        let (hessian, gradient) = sums.split_at(count * count);
        let mut equations = NormalEquations::new(count, f64::EPSILON);
        for (at, penalty) in self.penalties.iter().enumerate() {
            for row in at..count {
                *equations.entry(row, at) = hessian[row * count + at];
            }
            *equations.entry(at, at) += penalty;
            *equations.entry(count, at) = -(gradient[at] + penalty * coefficients[at]);
        }
        Some(equations.factor())
    }

    /// Returns the weighted sum of the log loss, with each row in turn left out of the fit. `coefficients` and
    /// `covariance` are those of the optimum.
    pub fn leave_one_out_loss(&self, coefficients: &[f64], covariance: &Covariance) -> Option<f64> {
        /// A row with less loss than this has no say in the fit.
        const NEGLIGIBLE_LOSS: f64 = 1e-7;
        let spans = self.spans();
        let add = |total: &mut f64, row: &Row<'_>| {
            let loss = row.loss();
            if loss < NEGLIGIBLE_LOSS {
                return;
            }
            *total += row.weight * row.leave_one_out_loss(&spans, covariance).max(loss);
        };
        Some(self.blocks(coefficients, 0..self.labels.len(), || 0.0, add)?.into_iter().sum())
    }

    fn spans(&self) -> Vec<Span> {
        let span = |class: usize| match &self.design {
            Design::Shared { width, .. } => {
                Span { coefficients: class * width..(class + 1) * width, inputs: 0..*width }
            }
            Design::PerClass { spans, .. } => {
                Span { coefficients: spans[class].clone(), inputs: spans[class].clone() }
            }
        };
        (0..self.classes).map(span).collect()
    }

    /// Returns `count` sums over all the rows, to which `add` adds one row.
    fn sums(
        &self,
        coefficients: &[f64],
        count: usize,
        add: impl Fn(&mut [f64], &Row<'_>) + Sync,
    ) -> Option<Vec<f64>> {
        let zeros = || vec![0.0; count];
        let mut sums = zeros();
        for block in self.blocks(coefficients, 0..self.labels.len(), zeros, |sums, row| add(sums, row))? {
            axpy(&mut sums, 1.0, &block);
        }
        Some(sums)
    }

    /// Returns a total for each block of `rows`, which begins as `start` and to which `add` adds one row.
    fn blocks<T: Send>(
        &self,
        coefficients: &[f64],
        rows: Range<usize>,
        start: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, &Row<'_>) + Sync,
    ) -> Option<Vec<T>> {
        let spans = self.spans();
        let block = |first: usize| {
            if (self.is_cut)() {
                return None;
            }
            let mut gathered = Vec::new();
            let mut scores = vec![0.0; self.classes];
            let mut probabilities = vec![0.0; self.classes];
            let mut total = start();
            for index in first..rows.end.min(first + self.block_rows) {
                let inputs = match &self.design {
                    Design::Shared { rows, width } => &rows[index * width..][..*width],
                    Design::PerClass { columns, .. } => {
                        gathered.clear();
                        gathered.extend(columns.iter().map(|column| column[index]));
                        &gathered
                    }
                };
                for (score, span) in scores.iter_mut().zip(&spans) {
                    *score = dot(&coefficients[span.coefficients.clone()], &inputs[span.inputs.clone()]);
                }
                let normalizer = softmax(&scores, &mut probabilities);
                let row = Row {
                    inputs,
                    scores: &scores,
                    probabilities: &probabilities,
                    normalizer,
                    label: self.labels[index],
                    weight: self.weights[index],
                };
                add(&mut total, &row);
            }
            Some(total)
        };
        rows.clone().into_par_iter().step_by(self.block_rows).map(block).collect()
    }
}

/// Adds `factor` times `values` to `sums`, as far as the shorter goes.
#[inline]
pub fn axpy(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    fn problem<'a>(
        design: Design<'a>,
        labels: &'a [usize],
        weights: &'a [f64],
        penalties: Vec<f64>,
    ) -> Multinomial<'a> {
        Multinomial {
            design,
            classes: 3,
            labels,
            weights,
            penalties,
            block_rows: 4,
            is_cut: Box::new(|| false),
        }
    }

    fn assert_close(found: &[f64], expected: &[f64]) {
        let is_close = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-9);
        assert!(found.len() == expected.len() && is_close, "{found:?} is not {expected:?}");
    }

    /// With one indicator as the input, the optimum gives each group of rows its own frequencies.
    #[test]
    fn the_fit_finds_the_log_odds_of_a_table_of_counts() {
        let x = [0.0, 0.0, 0.0, 1.0, 1.0, 1.0];
        let labels = [0, 1, 2, 0, 1, 2];
        let counts = [10.0, 20.0, 50.0, 40.0, 20.0, 10.0];
        let ones = [1.0; 6];
        let design = Design::PerClass { columns: vec![&ones, &x, &ones, &x], spans: vec![0..0, 0..2, 2..4] };
        let mut coefficients = [0.0; 4];
        let covariance =
            problem(design, &labels, &counts, vec![0.0; 4]).fit(&mut coefficients, 1e-20).unwrap();
        assert_close(&coefficients, &[2.0, 0.25, 5.0, 0.05].map(f64::ln));
        // The variance of a log odds is the sum of the inverses of its counts.
        let variances = [covariance[0][0], covariance[1][1]];
        assert_close(&variances, &[0.1 + 0.05, 0.1 + 0.05 + 0.025 + 0.05]);
    }

    /// With a constant alone and a penalty of 1, the optimum has `count = total*probability + coefficient`.
    #[test]
    fn a_shared_design_has_its_known_optimum_under_a_penalty() {
        let optimum = [2_f64.ln(), 0.0, -2_f64.ln()];
        let counts = [40.0 + optimum[0], 20.0, 10.0 + optimum[2]];
        let problem =
            problem(Design::Shared { rows: &[1.0; 3], width: 1 }, &[0, 1, 2], &counts, vec![1.0; 3]);
        assert_close(&problem.gradient(&optimum).unwrap(), &[0.0; 3]);
        assert_close(&problem.gradient(&[0.0; 3]).unwrap(), &counts.map(|count| 70.0 / 3.0 - count));
        let mut coefficients = [0.0; 3];
        problem.fit(&mut coefficients, 1e-20).unwrap();
        assert_close(&coefficients, &optimum);
        assert_eq!(Multinomial { is_cut: Box::new(|| true), ..problem }.fit(&mut coefficients, 1e-20), None);
    }

    #[test]
    fn the_leave_one_out_loss_is_that_of_really_leaving_rows_out() {
        const ROWS: usize = 90;
        let mut rng = Rng::stream(1, &[]);
        let rows: Vec<f64> =
            (0..ROWS).flat_map(|_| [1.0, rng.normal(), rng.normal(), rng.normal()]).collect();
        let label = |row: &[f64]| (1.0 + row[1] + 0.7 * rng.normal()).round().clamp(0.0, 2.0) as usize;
        let labels: Vec<usize> = rows.chunks(4).map(label).collect();
        let design = || Design::Shared { rows: &rows, width: 4 };
        let penalties = [1e-3, 1.0, 1.0, 1.0].repeat(3);
        let whole = problem(design(), &labels, &[1.0; ROWS], penalties.clone());
        let mut coefficients = [0.0; 12];
        let covariance = whole.fit(&mut coefficients, 1e-9).unwrap();
        let without = |row: usize| {
            let mut weights = [1.0; ROWS];
            weights[row] = 0.0;
            let mut refitted = coefficients;
            problem(design(), &labels, &weights, penalties.clone()).fit(&mut refitted, 1e-9).unwrap();
            whole.loss(&refitted, row..row + 1).unwrap()
        };
        let fitted = whole.loss(&coefficients, 0..ROWS).unwrap();
        let real: f64 = (0..ROWS).map(without).sum();
        let estimated = whole.leave_one_out_loss(&coefficients, &covariance).unwrap();
        assert!(real > fitted + 4.0, "{real} {fitted}");
        assert!((estimated - real).abs() < 0.1 * (real - fitted), "{estimated} {real} {fitted}");
    }
}
