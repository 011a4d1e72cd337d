//! Finds the point that is most worth evaluating, by Gaussian processes of all outputs.
//!
//! The worth of a point is its expected improvement (Jones, Schonlau and Welch, 1998), as a logarithm (Ament and
//! others, 2023), times the probability that it is feasible and does not fail (Gardner and others, 2014). With
//! several objectives it is how far an optimistic prediction lies ahead of the front (Svenson and Santner, 2016).
//!
//! Proposals take turns, as in TREGO (Diouane and others, 2023). One searches the whole box. The next searches
//! around the best point, with models of the nearest points alone, which see finer detail.

use evolute_core::Rng;
use serde::{Deserialize, Serialize};

use super::frame::{Frame, MOST_POINTS};
use super::gaussian_process::{Hyperparameters, Process};
use super::matrix::Matrix;
use crate::archive::{Archive, Evaluation};
use crate::space::Space;

/// Past this many constraints, several share a process, which models the largest of them.
const MOST_CONSTRAINTS: usize = 8;
/// At most this many points that wait for their values are taken into account: the latest.
const MOST_BELIEVED: usize = 100;
/// With fewer points than this there is nothing to fit.
const LEAST_POINTS: usize = 3;

/// A process of fewer points than this is cheap, and takes more steps of learning.
const FEW_POINTS: usize = 50;
/// With several objectives, a prediction is so many standard deviations better than its mean.
const OPTIMISM: f64 = 0.7;

/// `Acquisition` holds what the processes have learnt so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Acquisition {
    /// These are the hyperparameters of each output, for the whole box and around the best point.
    global: Vec<Hyperparameters>,
    local: Vec<Hyperparameters>,
    proposals: u64,
    /// This is the evaluated point with the best predicted value, which noise misleads less than its own.
    pub estimate: Option<Vec<f64>>,
}

impl Acquisition {
    /// Returns a point to evaluate that is neither in the `archive` nor among those `waiting`, if one is found.
    pub fn propose(
        &mut self,
        space: &Space,
        archive: &Archive,
        waiting: &[Vec<f64>],
        rng: &mut Rng,
    ) -> Option<Vec<f64>> {
        let data = Data::new(archive)?;
        self.proposals += 1;
        let n = space.dimensions();
        let centre = &data.usable[*rng.pick(&data.leaders)].point;
        let neighbours = 4 * n + 12;
        let is_local = data.usable.len() > 2 * n + 6 && !self.proposals.is_multiple_of(2);
        let lengths: Vec<f64> =
            (0..n).map(|at| self.global.first().map_or(1.0, |learnt| learnt.length(at))).collect();
        let mut frame = Frame::whole(space, centre, &lengths);
        let mut chosen = frame.nearest_first(data.usable.iter().map(|evaluation| &evaluation.point));
        if is_local {
            // The frame holds about enough points to give a slope.
            let reach = frame.distance(&data.usable[chosen[(n + 3).min(chosen.len() - 1)]].point);
            frame.narrow(reach / (n as f64).sqrt());
            chosen.truncate(neighbours.min(MOST_POINTS));
        } else {
            chosen = frame.thinned(chosen, &data.usable);
        }
        let learnt = if is_local { &mut self.local } else { &mut self.global };
        let believed = frame.inputs(&waiting[waiting.len().saturating_sub(MOST_BELIEVED)..]);
        let models = Models::fit(&data, &chosen, &frame, &believed, learnt)?;
        if !is_local {
            self.estimate = models.best_predicted.map(|row| data.usable[row].point.clone());
        }
        let resolution = archive.resolution();
        let is_new = |point: &[f64]| match &resolution {
            None => archive.find(point).is_none() && waiting.iter().all(|other| other != point),
            Some(steps) => {
                let differs =
                    |other: &Vec<f64>| (0..n).any(|at| (point[at] - other[at]).abs() > 0.5 * steps[at]);
                archive.iter().map(|evaluation| &evaluation.point).chain(waiting).all(differs)
            }
        };
        frame.maximize(|points| models.worths(&frame.inputs(points)), is_new, rng)
    }
}

/// `Data` is the archive as the processes see it. Equalities are bands, and so pairs of inequalities.
struct Data<'a> {
    usable: Vec<&'a Evaluation>,
    failed: Vec<&'a Evaluation>,
    /// This holds a column for each modelled constraint, which must be at most 0.
    constraints: Vec<Vec<f64>>,
    /// These are the feasible points that no other dominates, or else the one that is nearest to feasible.
    leaders: Vec<usize>,
}

impl<'a> Data<'a> {
    fn new(archive: &'a Archive) -> Option<Self> {
        let (usable, failed): (Vec<&Evaluation>, _) =
            archive.iter().partition(|evaluation| evaluation.outputs.is_finite());
        if usable.len() < LEAST_POINTS {
            return None;
        }
        let first = &usable[0].outputs;
        let mut columns: Vec<Vec<f64>> = Vec::new();
        for at in 0..first.inequalities.len() {
            columns.push(usable.iter().map(|evaluation| evaluation.outputs.inequalities[at]).collect());
        }
        for at in 0..first.equalities.len() {
            let column: Vec<f64> =
                usable.iter().map(|evaluation| evaluation.outputs.equalities[at]).collect();
            let band = size_at(&column, 0.15);
            columns.extend([1.0, -1.0].map(|sign| column.iter().map(|value| sign * value - band).collect()));
        }
        let mut constraints = vec![vec![f64::MIN; usable.len()]; columns.len().min(MOST_CONSTRAINTS)];
        for (at, column) in columns.iter().enumerate() {
            let unit = size_at(column, 0.5);
            for (largest, value) in constraints[at % MOST_CONSTRAINTS].iter_mut().zip(column) {
                *largest = largest.max((value / unit).min(f64::MAX));
            }
        }
        let violation = |row: usize| constraints.iter().map(|column| column[row].max(0.0)).sum::<f64>();
        let feasible = (0..usable.len()).filter(|&row| violation(row) == 0.0);
        let mut leaders =
            crate::ranking::front::undominated(feasible, |&row| &usable[row].outputs.objectives);
        if leaders.is_empty() {
            leaders.extend((0..usable.len()).min_by(|&a, &b| violation(a).total_cmp(&violation(b))));
        }
        Some(Self { usable, failed, constraints, leaders })
    }

    fn is_feasible(&self, row: usize) -> bool {
        self.constraints.iter().all(|column| column[row] <= 0.0)
    }
}

/// Returns the size that this `share` of the `values` stay below, of those that are not 0.
fn size_at(values: &[f64], share: f64) -> f64 {
    let mut sizes: Vec<f64> =
        values.iter().map(|value| value.abs()).filter(|size| size.is_normal()).collect();
    sizes.sort_unstable_by(f64::total_cmp);
    sizes.get((share * sizes.len() as f64) as usize).copied().unwrap_or(1.0)
}

struct Models {
    objectives: Vec<Process>,
    /// The last of these tells failures from successes, if any evaluation has failed.
    constraints: Vec<Process>,
    /// These are the objectives of the points to beat. There are none until a point is feasible.
    front: Vec<Vec<f64>>,
    /// This is the extent of the front in each objective.
    ranges: Vec<f64>,
    best_predicted: Option<usize>,
}

impl Models {
    fn fit(
        data: &Data<'_>,
        chosen: &[usize],
        frame: &Frame<'_>,
        waiting: &Matrix,
        learnt: &mut Vec<Hyperparameters>,
    ) -> Option<Self> {
        let inputs = frame.inputs(&Vec::from_iter(chosen.iter().map(|&row| &data.usable[row].point)));
        let count = data.usable[0].outputs.objectives.len();
        let mut fitted = 0;
        let mut fit = |inputs: &Matrix, values: &[f64], origin: f64| {
            let mut steps = if inputs.height() < FEW_POINTS { 3 } else { 1 };
            if fitted == learnt.len() {
                learnt.push(Hyperparameters::new(inputs.width()));
                steps = 12;
            }
            fitted += 1;
            Process::fit(inputs, &frame.unordered, (values, origin), &mut learnt[fitted - 1], steps)
        };
        let mut objectives = Vec::new();
        let mut ranges = Vec::new();
        for at in 0..count {
            let value = |&row: &usize| data.usable[row].outputs.objectives[at];
            let values: Vec<f64> = chosen.iter().map(value).collect();
            let least = values.iter().copied().fold(f64::MAX, f64::min);
            objectives.push(fit(&inputs, &values, least)?);
            let leading: Vec<f64> = data.leaders.iter().map(|row| value(row) - least).collect();
            let spread = size_at(&Vec::from_iter(values.iter().map(|value| value - least)), 0.25);
            ranges.push(leading.into_iter().fold(spread, f64::max));
        }
        let mut constraints = Vec::new();
        for column in &data.constraints {
            constraints.push(fit(&inputs, &Vec::from_iter(chosen.iter().map(|&row| column[row])), 0.0)?);
        }
        if !data.failed.is_empty() {
            let nearest = frame.nearest_first(data.failed.iter().map(|evaluation| &evaluation.point));
            let failures = frame.thinned(nearest, &data.failed);
            let failures = frame.inputs(&Vec::from_iter(failures.iter().map(|&row| &data.failed[row].point)));
            let labels = [vec![-1.0; inputs.height()], vec![1.0; failures.height()]].concat();
            constraints.push(fit(
                &Matrix::from_rows(inputs.width(), inputs.rows().chain(failures.rows())),
                &labels,
                0.0,
            )?);
        }
        let mut models = Self { objectives, constraints, front: Vec::new(), ranges, best_predicted: None };
        models.set_front(data, chosen, &inputs, waiting);
        models
            .objectives
            .iter_mut()
            .chain(&mut models.constraints)
            .for_each(|process| process.believe(waiting));
        Some(models)
    }

    /// Sets the points to beat: the best so far, and those that wait if they are predicted to be feasible.
    fn set_front(&mut self, data: &Data<'_>, chosen: &[usize], inputs: &Matrix, waiting: &Matrix) {
        if self.objectives.len() == 1 {
            let predicted = self.predicted(inputs, 0.0);
            let feasible = (0..chosen.len()).filter(|&at| data.is_feasible(chosen[at]));
            let best = feasible.min_by(|&a, &b| predicted[a][0].total_cmp(&predicted[b][0]));
            self.best_predicted = best.map(|at| chosen[at]);
            self.front.extend(best.map(|at| predicted[at].clone()));
        } else {
            let leaders = data.leaders.iter().filter(|&&row| data.is_feasible(row));
            self.front.extend(leaders.map(|&row| data.usable[row].outputs.objectives.clone()));
        }
        let expected = self.predicted(waiting, 0.0).into_iter().zip(self.log_feasibility(waiting));
        self.front.extend(expected.filter(|(_, chance)| chance.exp() > 0.5).map(|(values, _)| values));
    }

    /// Returns the objectives at each input, so many standard deviations below their means.
    fn predicted(&self, inputs: &Matrix, optimism: f64) -> Vec<Vec<f64>> {
        let mut rows = vec![Vec::new(); inputs.height()];
        for process in &self.objectives {
            for (row, (mean, deviation)) in rows.iter_mut().zip(process.predict(inputs)) {
                row.push(process.warp.invert(mean - optimism * deviation));
            }
        }
        rows
    }

    fn log_feasibility(&self, inputs: &Matrix) -> Vec<f64> {
        let mut sums = vec![0.0; inputs.height()];
        for process in &self.constraints {
            for (sum, (mean, deviation)) in sums.iter_mut().zip(process.predict(inputs)) {
                *sum += log_normal_below(-mean / deviation);
            }
        }
        sums
    }

    /// Returns the logarithm of each input's worth.
    fn worths(&self, inputs: &Matrix) -> Vec<f64> {
        let improvements: Vec<f64> = match &self.objectives[..] {
            _ if self.front.is_empty() => vec![0.0; inputs.height()],
            [process] => {
                let best =
                    process.warp.apply(self.front.iter().map(|values| values[0]).fold(f64::MAX, f64::min));
                let expected = |(mean, deviation): (f64, f64)| {
                    deviation.ln() + log_improvement((best - mean) / deviation)
                };
                process.predict(inputs).into_iter().map(expected).collect()
            }
            _ => {
                let lead = |values: &[f64], other: &Vec<f64>| {
                    (0..values.len())
                        .map(|at| (other[at] - values[at]) / self.ranges[at])
                        .fold(f64::MIN, f64::max)
                };
                let ahead = |values: Vec<f64>| {
                    self.front.iter().map(|other| lead(&values, other)).fold(f64::MAX, f64::min)
                };
                self.predicted(inputs, OPTIMISM)
                    .into_iter()
                    .map(|values| log_improvement(100.0 * ahead(values)))
                    .collect()
            }
        };
        improvements.iter().zip(self.log_feasibility(inputs)).map(|(a, b)| (a + b).max(f64::MIN)).collect()
    }
}

fn log_density(z: f64) -> f64 {
    -0.5 * z * z - 0.5 * std::f64::consts::TAU.ln()
}

fn normal_below(z: f64) -> f64 {
    0.5 * libm::erfc(-z * std::f64::consts::FRAC_1_SQRT_2)
}

/// Below this many standard deviations, the tails are taken from their asymptotic forms.
const TAIL: f64 = -20.0;

fn log_normal_below(z: f64) -> f64 {
    if z > TAIL { normal_below(z).ln() } else { log_density(z) - (-z).ln() }
}

/// Returns the logarithm of the amount by which a standard normal number is expected to fall below `z`.
fn log_improvement(z: f64) -> f64 {
    if z > TAIL {
        (log_density(z).exp() + z * normal_below(z)).ln()
    } else {
        log_density(z) - 2.0 * (-z).ln()
    }
}
