//! The trust-region subproblem: the least of a quadratic within the unit ball and linear constraints.
//!
//! As in Moré and Sorensen (1983), a shift is added to the Hessian until the step is short enough. For each shift
//! the problem is convex, and an active set solves its dual (Lawson and Hanson, 1974). Constraints that cannot be
//! reached within the ball are relaxed (Vardi, 1985).

use super::matrix::{Matrix, add, dot, length};

/// The way to the constraints takes at most this share of the radius, which leaves the rest to the objective.
const NORMAL_SHARE: f64 = 0.8;
/// With this, constraints that depend on each other, or contradict each other, hold by least squares.
const RIDGE: f64 = 1e-13;
const BISECTIONS: usize = 50;

/// A curvature below this share of the slope hardly shows within the ball.
const NEGLIGIBLE_CURVATURE: f64 = 0.01;

/// `Linear` is the constraint that `value + normal'step` is at most 0, or is 0.
#[derive(Clone, Debug)]
pub(crate) struct Linear {
    pub value: f64,
    pub normal: Vec<f64>,
    pub is_equality: bool,
}

pub(crate) struct Step {
    pub step: Vec<f64>,
    /// This holds the Lagrange multiplier of each constraint.
    pub multipliers: Vec<f64>,
}

/// `Ball` is a subproblem's objective, in the eigenvectors of its Hessian and scaled to a size of 1.
#[derive(Clone)]
pub(crate) struct Ball {
    pub eigenvectors: Matrix,
    curvatures: Vec<f64>,
    slopes: Vec<f64>,
    size: f64,
}

impl Ball {
    pub fn new(gradient: &[f64], hessian: &Matrix) -> Option<Self> {
        let (mut curvatures, eigenvectors) = hessian.eigen()?;
        let mut slopes = eigenvectors.apply(gradient);
        let size = curvatures.iter().chain(&slopes).fold(1e-300, |size: f64, part| part.abs().max(size));
        curvatures.iter_mut().chain(&mut slopes).for_each(|part| *part /= size);
        Some(Self { eigenvectors, curvatures, slopes, size })
    }

    /// Returns the objective of the shortest step.
    pub fn nearest(n: usize) -> Self {
        Self {
            eigenvectors: Matrix::diagonal(&vec![1.0; n]),
            curvatures: vec![1.0; n],
            slopes: vec![0.0; n],
            size: 1.0,
        }
    }

    /// Returns an objective with the same Hessian.
    pub fn with_gradient(&self, gradient: &[f64]) -> Self {
        let slopes = self.eigenvectors.apply(gradient).iter().map(|slope| slope / self.size).collect();
        Self { slopes, ..self.clone() }
    }

    /// Returns how much the objective curves along each eigenvector, against its slope over the ball.
    pub fn stiffness(&self) -> impl Iterator<Item = f64> {
        let slope = length(&self.slopes);
        let floor = NEGLIGIBLE_CURVATURE * slope + 1e-9;
        self.curvatures.iter().map(move |curvature| curvature.abs() + floor)
    }

    pub fn solve(&self, constraints: &[Linear]) -> Step {
        let n = self.slopes.len();
        let mut dual = Dual::new(&self.eigenvectors, constraints);
        let nearest = length(&dual.minimize(&vec![0.0; n], &vec![1.0; n]));
        if nearest > NORMAL_SHARE {
            dual.relax(NORMAL_SHARE / nearest);
        }
        // The error in a constraint is the ridge over the shift.
        let least = if dual.values.is_empty() { 1e-12 } else { 1e7 * RIDGE };
        let convexity = (-self.curvatures[0]).max(0.0);
        let mut at = |shift: f64| {
            let shifted: Vec<f64> =
                self.curvatures.iter().map(|curvature| curvature + convexity + shift).collect();
            dual.minimize(&self.slopes, &shifted)
        };
        let (mut low, mut high): (f64, f64) = (least, 1e3 * n as f64);
        let mut step = at(low);
        if length(&step) > 1.0 {
            for _ in 0..BISECTIONS {
                let middle = (low * high).sqrt();
                step = at(middle);
                match length(&step) {
                    0.98..=1.0 => break,
                    ..0.98 => high = middle,
                    _ => low = middle,
                }
            }
        }
        let excess = length(&step).max(1.0);
        step.iter_mut().for_each(|part| *part /= excess);
        let mut multipliers = vec![0.0; constraints.len()];
        for (&(at, norm), multiplier) in dual.sources.iter().zip(&dual.multipliers) {
            multipliers[at] = multiplier * self.size / norm;
        }
        Step { step: self.eigenvectors.combine(&step), multipliers }
    }
}

/// `Dual` holds the constraints that reach into the ball, with unit normals, and their last multipliers.
struct Dual {
    normals: Matrix,
    values: Vec<f64>,
    is_equality: Vec<bool>,
    /// This holds the position of each among those given, and the length that its normal had.
    sources: Vec<(usize, f64)>,
    multipliers: Vec<f64>,
}

impl Dual {
    fn new(basis: &Matrix, constraints: &[Linear]) -> Self {
        let norms = constraints.iter().map(|constraint| length(&constraint.normal)).enumerate();
        let reaches = |&(at, norm): &(usize, f64)| {
            norm.is_normal() && (constraints[at].is_equality || constraints[at].value > -norm)
        };
        let sources: Vec<(usize, f64)> = norms.filter(reaches).collect();
        let normals =
            Matrix::from_rows(basis.width(), sources.iter().map(|&(at, _)| &constraints[at].normal));
        Self {
            normals: normals.with_rows_scaled(|row| sources[row].1.recip()).times_transpose(basis),
            values: sources.iter().map(|&(at, norm)| constraints[at].value / norm).collect(),
            is_equality: sources.iter().map(|&(at, _)| constraints[at].is_equality).collect(),
            multipliers: vec![0.0; sources.len()],
            sources,
        }
    }

    /// Asks for only this `share` of the way to each constraint that is broken.
    fn relax(&mut self, share: f64) {
        for (value, &is_equality) in self.values.iter_mut().zip(&self.is_equality) {
            if is_equality || *value > 0.0 {
                *value *= share;
            }
        }
    }

    /// Returns the least of `slopes'step + sum(curvatures * step**2) / 2` under the constraints.
    fn minimize(&mut self, slopes: &[f64], curvatures: &[f64]) -> Vec<f64> {
        let count = self.values.len();
        let mut active: Vec<usize> =
            (0..count).filter(|&at| self.is_equality[at] || self.multipliers[at] > 0.0).collect();
        let mut step = Vec::new();
        for _ in 0..=3 * count {
            self.settle(&mut active, slopes, curvatures);
            step = self.normals.combine(&self.multipliers);
            add(&mut step, 1.0, slopes);
            step.iter_mut().zip(curvatures).for_each(|(part, curvature)| *part /= -curvature);
            let excess = |at: usize| (at, self.values[at] + dot(&self.normals[at], &step));
            let others = (0..count).filter(|at| !active.contains(at)).map(excess);
            match others.max_by(|a, b| a.1.total_cmp(&b.1)) {
                Some((at, excess)) if excess > 1e-12 => active.push(at),
                _ => break,
            }
        }
        step
    }

    /// Moves the multipliers toward those that make the `active` constraints hold, and lets go of each
    /// inequality whose multiplier reaches 0 on the way.
    fn settle(&mut self, active: &mut Vec<usize>, slopes: &[f64], curvatures: &[f64]) {
        while !active.is_empty() {
            let normals = Matrix::from_rows(slopes.len(), active.iter().map(|&at| &self.normals[at]));
            let scaled =
                Matrix::from_fn(active.len(), slopes.len(), |row, at| normals[row][at] / curvatures[at]);
            let mut gram = normals.times_transpose(&scaled);
            (0..active.len()).for_each(|at| gram[at][at] *= 1.0 + RIDGE);
            let excesses: Vec<f64> = active
                .iter()
                .zip(scaled.rows())
                .map(|(&at, row)| self.values[at] - dot(row, slopes))
                .collect();
            let Some(factor) = gram.cholesky() else { return };
            let goals = factor.solve(&excesses);
            let blocked =
                (0..active.len()).filter(|&row| !self.is_equality[active[row]] && goals[row] <= 0.0);
            let reach = |row: usize| {
                let multiplier = self.multipliers[active[row]];
                (row, multiplier / (multiplier - goals[row]).max(f64::MIN_POSITIVE))
            };
            let first_blocked = blocked.map(reach).min_by(|a, b| a.1.total_cmp(&b.1));
            let share = first_blocked.map_or(1.0, |(_, share)| share);
            for (&at, goal) in active.iter().zip(&goals) {
                self.multipliers[at] += share * (goal - self.multipliers[at]);
            }
            let Some((row, _)) = first_blocked else { return };
            self.multipliers[active.remove(row)] = 0.0;
        }
    }
}

#[cfg(test)]
mod tests {
    use evolute_core::Rng;

    use super::*;
    use crate::models::quadratic::Quadratic;

    #[test]
    fn no_sampled_point_beats_the_step_of_a_convex_problem() {
        let mut rng = Rng::stream(3, &[]);
        for _ in 0..200 {
            let n = 1 + rng.below(3);
            let root = Matrix::from_fn(n, n, |_, _| rng.normal());
            let model = Quadratic {
                gradient: (0..n).map(|_| rng.normal()).collect(),
                hessian: root.times_transpose(&root),
            };
            let constraint = |_| Linear {
                value: -rng.uniform(0.0, 0.7),
                normal: (0..n).map(|_| rng.normal()).collect(),
                is_equality: false,
            };
            let constraints: Vec<Linear> = (0..4).map(constraint).collect();
            let holds = |step: &[f64]| constraints.iter().all(|c| c.value + dot(&c.normal, step) < 1e-6);
            let Step { step, .. } = Ball::new(&model.gradient, &model.hessian).unwrap().solve(&constraints);
            assert!(holds(&step) && length(&step) < 1.0 + 1e-9);
            for _ in 0..300 {
                let other: Vec<f64> = (0..n).map(|_| rng.uniform(-1.0, 1.0)).collect();
                assert!(
                    length(&other) > 0.98
                        || !holds(&other)
                        || model.value(&other) > model.value(&step) - 1e-6
                );
            }
        }
    }
}
