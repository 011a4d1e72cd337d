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

use crate::optimizer::Best;
use crate::score::{Outputs, Score};
use crate::space::Space;

/// Up to this scale, a scale above 1 does not loosen the tolerance.
const ORDINARY: f64 = 1e3;
/// A probe moves continuous variables by about this share of their sizes, and integers by 1.
const PROBE_STEP: f64 = 1e-3;
/// The most probes for continuous variables and for integers. Beyond, variables share them.
const PROBES: [usize; 2] = [4, 8];
/// The least number of points from which typical sizes are taken.
const SURVEY: usize = 5;
/// A point is far from another if some variable differs by this share of its size.
const FAR: f64 = 0.25;
/// Until it is feasible, a point is probed only once its run has grown longer by this factor.
const GROWTH: f64 = 1.5;
/// An allowance is set for a scale this many times less, and stays while the scale keeps within that
/// factor. A best point lies at the edge of its allowance, and would be lost to every small change.
const SLACK: f64 = 2.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scales {
    tolerance: f64,
    /// The typical size of each inequality, and then of each equality.
    units: Vec<f64>,
    /// Whether those are from enough points.
    is_surveyed: bool,
    /// How far from 0 each equality holds, at `probed`. It is 0 until the first probes.
    allowances: Vec<f64>,
    probed: Option<Vec<f64>>,
    /// The evaluations of the present run, and how many it had at its last probes.
    spent: u64,
    probed_after: u64,
    /// The best point of the present run.
    pub leader: Option<Best>,
    /// The best point before the leader took its place, in case probes show the leader infeasible.
    pub displaced: Option<Best>,
    /// Whether the leader is to be probed next.
    pub is_due: bool,
}

impl Scales {
    /// From the `first` batch that has equalities.
    pub fn new(first: &Outputs, tolerance: f64) -> Self {
        Self {
            tolerance,
            units: first.constraints().map(|column| typical(column)).collect(),
            is_surveyed: first.objectives[0].len() >= SURVEY,
            allowances: vec![0.0; first.equalities.len()],
            probed: None,
            spent: 0,
            probed_after: 0,
            leader: None,
            displaced: None,
            is_due: false,
        }
    }

    pub fn allowance(&self, equality: usize) -> f64 {
        self.allowances.get(equality).copied().unwrap_or(0.0)
    }

    pub fn scores(&self, values: &Outputs) -> Vec<Score> {
        let unit = |constraint: usize| self.units.get(constraint).copied().unwrap_or(1.0);
        values.scores(|equality| self.allowance(equality), unit)
    }

    /// The score of `best` at the present allowances.
    pub fn rescored(&self, best: &Best) -> Score {
        self.scores(&best.outputs())[0]
    }

    /// A violation in the ranking's units that is as small as an allowance.
    pub fn least_level(&self) -> f64 {
        let units = &self.units[self.units.len() - self.allowances.len()..];
        let levels = self.allowances.iter().zip(units).map(|(allowance, unit)| allowance / unit);
        levels.filter(|level| *level > 0.0).fold(self.tolerance, f64::min)
    }

    pub fn begin_run(&mut self) {
        (self.leader, self.spent, self.probed_after) = (None, 0, 0);
    }

    /// Decides whether to probe the leader, after so many more `evaluations` of a run that may have `ended`.
    pub fn schedule(&mut self, space: &Space, evaluations: usize, ended: bool) {
        self.spent += evaluations as u64;
        let Some(leader) = &self.leader else { return };
        let has_moved = |probed: &Vec<f64>| {
            (0..probed.len())
                .any(|at| (leader.point[at] - probed[at]).abs() > FAR * space.size(at, probed[at]))
        };
        let matters =
            leader.score.violation == 0.0 || ended || self.spent as f64 >= GROWTH * self.probed_after as f64;
        let is_measurable = leader.equalities.len() == self.allowances.len()
            && leader.equalities.iter().all(|h| h.is_finite());
        self.is_due = matters && is_measurable && self.probed.as_ref().is_none_or(has_moved);
    }

    /// The points that measure the scales around the leader, and then any for a survey.
    pub fn probes(&self, space: &Space, rng: &mut Rng) -> Vec<f64> {
        let centre = &self.leader.as_ref().expect("probes are due only for a leader").point;
        let mut points = Vec::new();
        for (coordinates, _) in probe_plan(space) {
            let mut point = centre.clone();
            for at in coordinates {
                let (x, grain) = (centre[at], space.grain(at, centre[at]));
                // Steps of unlike lengths do not cancel in `x - y`.
                let length =
                    if grain > 0.0 { grain } else { PROBE_STEP * space.size(at, x) * rng.uniform(0.6, 1.0) };
                let step = rng.sign() * length;
                point[at] =
                    space.clamp(at, if space.clamp(at, x + step) == x + step { x + step } else { x - step });
            }
            points.extend(point);
        }
        if !self.is_surveyed {
            points.extend(space.scatter(SURVEY, None, rng));
        }
        points
    }

    /// Takes in what the probes gave, of which a budget may have cut some.
    pub fn measure(&mut self, space: &Space, values: &Outputs) {
        let (leader, plan) = (self.leader.as_ref().expect("a leader was probed"), probe_plan(space));
        (self.is_due, self.probed, self.probed_after) = (false, Some(leader.point.clone()), self.spent);
        if values.objectives[0].len() < plan.len() || values.constraints().count() != self.units.len() {
            return;
        }
        for ((allowance, column), centre) in
            self.allowances.iter_mut().zip(&values.equalities).zip(&leader.equalities)
        {
            let changes = column.iter().zip(&plan).map(|(value, (_, step))| (value - centre).abs() / step);
            let scale: f64 = changes.filter(|change| change.is_finite()).sum();
            let permitted = |scale: f64| self.tolerance * scale.min((scale / ORDINARY).max(1.0));
            if !(permitted(scale / SLACK.powi(2))..=permitted(scale)).contains(allowance) {
                *allowance = permitted(scale / SLACK);
            }
        }
        if !std::mem::replace(&mut self.is_surveyed, true) {
            self.units = values.constraints().map(|column| typical(&column[plan.len()..])).collect();
        }
    }
}

/// For each probe, the coordinates that it moves, and by what share of their sizes.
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

/// The median size of those `values` that have one, or else 1.
fn typical(values: &[f64]) -> f64 {
    let mut sizes: Vec<f64> =
        values.iter().map(|value| value.abs()).filter(|size| (1e-300..1e300).contains(size)).collect();
    sizes.sort_unstable_by(f64::total_cmp);
    sizes.get(sizes.len() / 2).copied().unwrap_or(1.0)
}
