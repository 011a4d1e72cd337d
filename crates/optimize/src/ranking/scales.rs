//! The scale of each constraint, for a problem with equalities.
//!
//! No fixed tolerance suits both `L*C == 2.5e-14` and `m*c**2 == 9e16`. So an equality's scale at a point
//! is how much it changes when each variable changes by its own size, and it holds within a share of
//! that: its backward error is small (Oettli and Prager, 1964). Only values are known of a function, so
//! a few probes measure the scale around a run's best point whenever that has moved far.
//!
//! Violations are ranked in units of each constraint's typical size, so that none drowns the others.

use evolute_core::Rng;
use serde::{Deserialize, Serialize};

use crate::ranking::evaluated_point::EvaluatedPoint;
use crate::ranking::score::{Outputs, Score};
use crate::space::Space;

/// Up to this scale, a scale above 1 does not loosen the tolerance.
const ORDINARY: f64 = 1e3;
/// A probe moves continuous variables by about this share of their sizes, and integers by 1.
const PROBE_STEP: f64 = 1e-3;
/// These are the most probes for continuous variables and for integers. Beyond, variables share them.
const PROBES: [usize; 2] = [4, 8];
/// This is the least number of points from which typical sizes are taken.
const UNIT_SAMPLE: usize = 5;
/// A point is far from another if some variable differs by this share of its size.
const FAR: f64 = 0.25;
/// Until it is feasible, a point is probed only once its run has grown longer by this factor.
const GROWTH: f64 = 1.5;
/// A tolerance is set for a scale this many times less, and stays while the scale keeps within that
/// factor. A best point lies at the edge of its tolerance, and would be lost to every small change.
const SLACK: f64 = 2.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scales {
    /// An equality holds within this share of its scale.
    #[serde(rename = "tolerance")]
    relative_tolerance: f64,
    /// This is the typical size of each inequality, and then of each equality.
    units: Vec<f64>,
    /// This says whether those are from enough points.
    #[serde(rename = "is_surveyed")]
    has_sampled_units: bool,
    /// This says how far from 0 each equality holds, at `probed`. It is 0 until the first probes.
    #[serde(rename = "allowances")]
    tolerances: Vec<f64>,
    probed: Option<Vec<f64>>,
    /// These are the evaluations of the present run, and how many it had at its last probes.
    spent: u64,
    probed_after: u64,
    /// This is the best point of the present run.
    #[serde(rename = "leader")]
    pub run_best: Option<EvaluatedPoint>,
    /// This was the best point before `run_best` took its place. It is kept in case probes show that to be
    /// infeasible.
    #[serde(rename = "displaced")]
    pub previous_best: Option<EvaluatedPoint>,
    /// This says whether the run's best point is to be probed next.
    pub is_due: bool,
}

impl Scales {
    /// Takes the first scales from the `first` batch that has equalities.
    pub fn new(first: &Outputs, relative_tolerance: f64) -> Self {
        Self {
            relative_tolerance,
            units: first.constraints().map(|column| typical(column)).collect(),
            has_sampled_units: first.objectives[0].len() >= UNIT_SAMPLE,
            tolerances: vec![0.0; first.equalities.len()],
            probed: None,
            spent: 0,
            probed_after: 0,
            run_best: None,
            previous_best: None,
            is_due: false,
        }
    }

    pub fn tolerance_of(&self, equality: usize) -> f64 {
        self.tolerances.get(equality).copied().unwrap_or(0.0)
    }

    pub fn scores(&self, values: &Outputs) -> Vec<Score> {
        let unit = |constraint: usize| self.units.get(constraint).copied().unwrap_or(1.0);
        values.scores(|equality| self.tolerance_of(equality), unit)
    }

    /// Returns the score of `best` at the present tolerances.
    pub fn rescored(&self, best: &EvaluatedPoint) -> Score {
        self.scores(&best.outputs())[0]
    }

    /// Returns a violation in the ranking's units that is as small as a tolerance.
    pub fn least_level(&self) -> f64 {
        let units = &self.units[self.units.len() - self.tolerances.len()..];
        let levels = self.tolerances.iter().zip(units).map(|(tolerance, unit)| tolerance / unit);
        levels.filter(|level| *level > 0.0).fold(self.relative_tolerance, f64::min)
    }

    pub fn begin_run(&mut self) {
        self.run_best = None;
        self.spent = 0;
        self.probed_after = 0;
    }

    /// Decides whether to probe the run's best point, after so many more `evaluations` of a run that may have
    /// `ended`.
    pub fn schedule(&mut self, space: &Space, evaluations: usize, ended: bool) {
        self.spent += evaluations as u64;
        let Some(run_best) = &self.run_best else { return };
        let has_moved = |probed: &Vec<f64>| {
            (0..probed.len())
                .any(|at| (run_best.point[at] - probed[at]).abs() > FAR * space.size(at, probed[at]))
        };
        let matters = run_best.score.violation == 0.0
            || ended
            || self.spent as f64 >= GROWTH * self.probed_after as f64;
        let is_measurable = run_best.equalities.len() == self.tolerances.len()
            && run_best.equalities.iter().all(|h| h.is_finite());
        self.is_due = matters && is_measurable && self.probed.as_ref().is_none_or(has_moved);
    }

    /// Returns the points that measure the scales around the run's best point, and then any for a sample of
    /// the units.
    pub fn probes(&self, space: &Space, rng: &mut Rng) -> Vec<f64> {
        let centre = &self.run_best.as_ref().expect("probes are due only for a run's best point").point;
        let mut points = Vec::new();
        for (coordinates, _) in probe_plan(space) {
            let mut point = centre.clone();
            for at in coordinates {
                let (x, integer_step) = (centre[at], space.integer_step(at, centre[at]));
                // Steps of unlike lengths do not cancel in `x - y`.
                let length = if integer_step > 0.0 {
                    integer_step
                } else {
                    PROBE_STEP * space.size(at, x) * rng.uniform(0.6, 1.0)
                };
                let step = rng.sign() * length;
                point[at] =
                    space.clamp(at, if space.clamp(at, x + step) == x + step { x + step } else { x - step });
            }
            points.extend(point);
        }
        if !self.has_sampled_units {
            points.extend(space.sample(UNIT_SAMPLE, None, rng));
        }
        points
    }

    /// Takes in what the probes gave, of which a budget may have cut some.
    pub fn measure(&mut self, space: &Space, values: &Outputs) {
        let run_best = self.run_best.as_ref().expect("a run's best point was probed");
        let plan = probe_plan(space);
        self.is_due = false;
        self.probed = Some(run_best.point.clone());
        self.probed_after = self.spent;
        if values.objectives[0].len() < plan.len() || values.constraints().count() != self.units.len() {
            return;
        }
        for ((tolerance, column), centre) in
            self.tolerances.iter_mut().zip(&values.equalities).zip(&run_best.equalities)
        {
            let changes = column.iter().zip(&plan).map(|(value, (_, step))| (value - centre).abs() / step);
            let scale: f64 = changes.filter(|change| change.is_finite()).sum();
            let permitted = |scale: f64| self.relative_tolerance * scale.min((scale / ORDINARY).max(1.0));
            if !(permitted(scale / SLACK.powi(2))..=permitted(scale)).contains(tolerance) {
                *tolerance = permitted(scale / SLACK);
            }
        }
        if !self.has_sampled_units {
            self.has_sampled_units = true;
            self.units = values.constraints().map(|column| typical(&column[plan.len()..])).collect();
        }
    }
}

/// Returns, for each probe, the coordinates that it moves, and by what share of their sizes.
fn probe_plan(space: &Space) -> Vec<(Vec<usize>, f64)> {
    let (continuous, whole): (Vec<usize>, Vec<usize>) =
        (0..space.dimensions()).partition(|&at| !space.is_integer(at));
    let mut plan = Vec::new();
    for ((coordinates, step), most) in [(continuous, PROBE_STEP), (whole, 1.0)].into_iter().zip(PROBES) {
        let shared = |first: usize| (coordinates[first..].iter().copied().step_by(most).collect(), step);
        plan.extend((0..most.min(coordinates.len())).map(shared));
    }
    plan
}

/// Returns the median size of those `values` that have one, or else 1.
fn typical(values: &[f64]) -> f64 {
    let mut sizes: Vec<f64> =
        values.iter().map(|value| value.abs()).filter(|size| (1e-300..1e300).contains(size)).collect();
    sizes.sort_unstable_by(f64::total_cmp);
    sizes.get(sizes.len() / 2).copied().unwrap_or(1.0)
}
