//! A local search for smooth problems: L-BFGS on finite differences, projected onto the bounds,
//! with constraints in an augmented Lagrangian (Nocedal and Wright, 2006, chapters 7 and 17).
//!
//! Differences are one-sided until those no longer give a way down, and then central. With
//! constraints it ends with Newton steps onto them, because a penalty stops just outside. Lengths
//! are in widths of the starting box, and narrow integers stay as they are. Wide ones move
//! with the others, by differences of whole steps, until that has converged.

use std::collections::VecDeque;

use evolute_core::Generation;
use serde::{Deserialize, Serialize};

use crate::method::{Context, Evaluated, Method, Status};
use crate::models::matrix::{add, dot};
use crate::restarts::stagnation::ABANDON_SHARE;
use crate::space::Space;

const MEMORY: usize = 30;
/// A batch of differences has at most this many coordinates.
const BATCH: usize = 1 << 20;
const FIRST_STEP: f64 = 0.02;
/// These are the sizes of variables, as shares of their ranges, that are usual and that count as 0.
const USUAL_SIZE: f64 = 0.25;
const AT_ORIGIN: f64 = 1.5e-6;
/// An integer with this many values has a slope.
const WIDE: f64 = 50.0;
const MOST_TRIES: u32 = 12;
const MOST_ROUNDS: u32 = 12;
const MOST_PROJECTIONS: u32 = 12;
/// One projection may visit this many entries of the Jacobian: a fraction of a second.
const PROJECTION_WORK: usize = 50_000_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Phase {
    Start,
    /// It takes finite differences by the coordinates that `jacobian` lacks.
    Differences,
    Line(Line),
    Project,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Line {
    direction: Vec<f64>,
    length: f64,
    tries: u32,
    /// This is the merit at its start.
    merit: f64,
    origin: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Constraint {
    equality: bool,
    multiplier: f64,
    penalty: f64,
    /// This says how far it was from holding after the last round.
    residual: f64,
}

impl Constraint {
    /// Returns the derivative of its term of the merit by its value.
    fn updated_multiplier(&self, value: f64) -> f64 {
        let updated = self.multiplier + self.penalty * value;
        if self.equality || updated > 0.0 || updated.is_nan() { updated } else { 0.0 }
    }

    fn merit(&self, value: f64) -> f64 {
        let shift = (self.updated_multiplier(value) - self.multiplier) / self.penalty;
        shift * (self.multiplier + 0.5 * self.penalty * shift)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct QuasiNewton {
    phase: Phase,
    point: Vec<f64>,
    /// These are the values at `point` of the objective, and then of the constraints.
    outputs: Vec<f64>,
    /// Each output has its derivative by each coordinate here.
    jacobian: Vec<Vec<f64>>,
    constraints: Vec<Constraint>,
    central: bool,
    /// These are the point and the gradient before the latest step.
    before: Option<[Vec<f64>; 2]>,
    /// These are steps, and the changes of the gradient over them. The newest is first.
    memory: VecDeque<[Vec<f64>; 2]>,
    /// These are what the latest steps gained. The newest is first.
    gains: [f64; 3],
    steps: usize,
    /// These are updates of the multipliers, and after those, projections.
    rounds: u32,
    #[serde(default)]
    moves_wide_integers: bool,
}

impl QuasiNewton {
    pub fn new(space: &Space, point: Vec<f64>) -> Self {
        Self {
            phase: Phase::Start,
            moves_wide_integers: (0..point.len()).any(|at| is_wide_integer(space, at, point[at])),
            point,
            outputs: Vec::new(),
            jacobian: Vec::new(),
            constraints: Vec::new(),
            central: false,
            before: None,
            memory: VecDeque::new(),
            gains: [f64::INFINITY; 3],
            steps: 0,
            rounds: 0,
        }
    }

    fn merit(&self, outputs: &[f64]) -> f64 {
        let terms =
            self.constraints.iter().zip(&outputs[1..]).map(|(constraint, &value)| constraint.merit(value));
        let merit = outputs[0] + terms.sum::<f64>();
        if merit.is_finite() { merit } else { f64::INFINITY }
    }

    fn gradient(&self) -> Vec<f64> {
        let mut gradient = self.jacobian[0].clone();
        for ((constraint, &value), row) in
            self.constraints.iter().zip(&self.outputs[1..]).zip(&self.jacobian[1..])
        {
            add(&mut gradient, constraint.updated_multiplier(value), row);
        }
        gradient
    }

    /// Returns the coordinates of the next batch of differences.
    fn pending(&self) -> std::ops::Range<usize> {
        let (n, done) = (self.point.len(), self.jacobian[0].len());
        done..n.min(done + BATCH.div_ceil(2 * n))
    }

    /// Returns where to evaluate for the derivative by one coordinate.
    fn probes(&self, space: &Space, at: usize) -> impl Iterator<Item = f64> {
        let x = self.point[at];
        let size = x.abs().min(space.width(at)).max(0.01 * space.width(at));
        let step = (size * if self.central { 1e-5 } else { 1e-7 }).max(16.0 * f64::EPSILON * x.abs());
        let step = step.max(space.integer_step(at, x));
        let step = if x + step > space.high[at] { -step } else { step };
        let moves = !space.is_integer(at) || (self.moves_wide_integers && is_wide_integer(space, at, x));
        let count = if moves { 1 + usize::from(self.central) } else { 0 };
        [x + step, x - step].map(|x| space.clamp(at, x)).into_iter().take(count)
    }

    fn differentiate(&mut self, space: &Space, evaluated: &Evaluated<'_>) {
        let mut row = 0;
        for at in self.pending() {
            let probes: Vec<f64> = self.probes(space, at).collect();
            for ((derivatives, column), &here) in
                self.jacobian.iter_mut().zip(evaluated.values.columns()).zip(&self.outputs)
            {
                // The point itself stands in for a probe that is missing or not finite.
                let [(x1, y1), (x2, y2)] = [0, 1].map(|side| match probes.get(side) {
                    Some(&x) if column[row + side].is_finite() => (x, column[row + side]),
                    _ => (self.point[at], here),
                });
                let derivative = (y1 - y2) / (x1 - x2) * space.width(at);
                derivatives.push(if derivative.is_finite() { derivative } else { 0.0 });
            }
            row += probes.len();
        }
    }

    fn begin_differences(&mut self) -> Status {
        self.jacobian = vec![Vec::new(); self.outputs.len()];
        self.phase = Phase::Differences;
        Status::Running
    }

    /// Takes in a new Jacobian.
    fn update_curvature(&mut self, space: &Space) {
        let length = |row: &[f64]| {
            let length = dot(row, row).sqrt();
            if length.is_normal() { length } else { 1.0 }
        };
        // Where the variables are far smaller than their ranges, an equality curves on their own scale,
        // and a penalty that suits the box lets the point slide off it. At the origin they have no scale.
        let share = (0..self.point.len())
            .map(|at| space.size(at, self.point[at]) / space.width(at))
            .fold(0.0, f64::max);
        let tightness = if share > AT_ORIGIN { (USUAL_SIZE / share).max(1.0) } else { 1.0 };
        for (constraint, row) in self.constraints.iter_mut().zip(&self.jacobian[1..]) {
            if constraint.penalty == 0.0 {
                let strength = if constraint.equality { 100.0 * tightness } else { 100.0 };
                constraint.penalty = strength * length(&self.jacobian[0]) / length(row).powi(2);
            }
        }
        let Some([point, gradient]) = self.before.take() else { return };
        let step: Vec<f64> =
            (0..point.len()).map(|at| (self.point[at] - point[at]) / space.width(at)).collect();
        let change = self.gradient().into_iter().zip(gradient).zip(&step);
        // A coordinate that a bound held says nothing about the curvature among the others.
        let change: Vec<f64> =
            change.map(|((new, old), &step)| if step == 0.0 { 0.0 } else { new - old }).collect();
        if dot(&step, &change) > 1e-12 * length(&step) * length(&change) {
            self.memory.truncate(MEMORY - 1);
            self.memory.push_front([step, change]);
        }
    }

    fn begin_line(&mut self, space: &Space) -> Status {
        let gradient = self.gradient();
        let held =
            |at: usize| self.point[at] == if gradient[at] > 0.0 { space.low[at] } else { space.high[at] };
        let project =
            |vector: &mut [f64]| (0..vector.len()).filter(|&at| held(at)).for_each(|at| vector[at] = 0.0);
        let mut direction: Vec<f64> = gradient.iter().map(|slope| -slope).collect();
        project(&mut direction);
        let mut shares = Vec::new();
        for [step, change] in &self.memory {
            let share = dot(step, &direction) / dot(step, change);
            add(&mut direction, -share, change);
            shares.push(share);
        }
        let scale = match self.memory.front() {
            Some([step, change]) => dot(step, change) / dot(change, change),
            None => FIRST_STEP / dot(&direction, &direction).sqrt(),
        };
        direction.iter_mut().for_each(|part| *part *= scale);
        for ([step, change], share) in self.memory.iter().zip(shares).rev() {
            let back = dot(change, &direction) / dot(step, change);
            add(&mut direction, share - back, step);
        }
        project(&mut direction);
        let slope = dot(&gradient, &direction);
        if slope.is_nan() || slope >= 0.0 {
            return self.recover(space);
        }
        let merit = self.merit(&self.outputs);
        let origin = self.point.clone();
        self.phase = Phase::Line(Line { direction, length: 1.0, tries: 0, merit, origin: origin.clone() });
        self.before = Some([origin, gradient]);
        Status::Running
    }

    fn search(&mut self, context: &Context<'_>, mut line: Line, point: &[f64], outputs: Vec<f64>) -> Status {
        let space = context.space;
        let gradient = &self.before.as_ref().expect("a line starts from a gradient")[1];
        let predicted: f64 =
            (0..point.len()).map(|at| gradient[at] * (line.origin[at] - point[at]) / space.width(at)).sum();
        let gain = line.merit - self.merit(&outputs);
        let earlier_gain = line.merit - self.merit(&self.outputs);
        let better = gain > earlier_gain && gain >= 1e-4 * predicted;
        if better {
            self.point.copy_from_slice(point);
            self.outputs = outputs;
        }
        let unresolved = predicted.abs() <= f64::EPSILON * line.merit.abs();
        line.tries += 1;
        // The least of the parabola through what is known, within safe limits.
        let factor = predicted / (2.0 * (predicted - gain)).max(0.0);
        if better && line.length >= 1.0 && factor > 2.0 && line.tries < MOST_TRIES {
            line.length *= factor.min(8.0);
        } else if better || earlier_gain > 0.0 {
            return self.stepped(context, gain.max(earlier_gain));
        } else if line.tries < MOST_TRIES && !unresolved {
            line.length *= 0.05_f64.max(factor).min(0.5);
        } else {
            return self.recover(space);
        }
        self.phase = Phase::Line(line);
        Status::Running
    }

    fn stepped(&mut self, context: &Context<'_>, gain: f64) -> Status {
        self.gains = [gain, self.gains[0], self.gains[1]];
        self.steps += 1;
        let recent: f64 = self.gains.iter().sum();
        let value = self.outputs[0];
        let behind = if context.incumbent.violation == 0.0 { value - context.incumbent.value } else { 0.0 };
        if self.constraints.is_empty() && recent < ABANDON_SHARE * behind {
            return Status::Finished;
        }
        // Until the multipliers are right, the last digits of a round are wasted.
        let slack = self.constraints.iter().zip(&self.outputs[1..]).map(|(constraint, &value)| {
            (constraint.updated_multiplier(value) - constraint.multiplier).powi(2) / constraint.penalty
        });
        if recent < 1e-3 * slack.sum::<f64>()
            || self.steps > 100 + 20 * self.point.len()
            || recent <= 8.0 * f64::EPSILON * value.abs()
        {
            return self.end_round();
        }
        self.begin_differences()
    }

    /// Goes on where no way down was found: it tries better differences, and then forgetting the curvature.
    fn recover(&mut self, space: &Space) -> Status {
        self.before = None;
        if !self.central {
            self.central = true;
            self.begin_differences()
        } else if !self.memory.is_empty() {
            self.memory.clear();
            self.begin_line(space)
        } else {
            self.end_round()
        }
    }

    fn end_round(&mut self) -> Status {
        if std::mem::take(&mut self.moves_wide_integers) {
            // Rounding has hidden the last digits of the other coordinates.
            self.memory.clear();
            return self.begin_round();
        }
        let mut settled = true;
        for ((constraint, &value), row) in
            self.constraints.iter_mut().zip(&self.outputs[1..]).zip(&self.jacobian[1..])
        {
            let updated = constraint.updated_multiplier(value);
            let residual = (updated - constraint.multiplier).abs() / constraint.penalty;
            settled &= residual <= 1e-10 * dot(row, row).sqrt();
            if residual > 0.05 * constraint.residual {
                constraint.penalty *= 10.0;
            }
            constraint.multiplier = updated;
            constraint.residual = residual;
        }
        if self.constraints.is_empty() {
            return Status::Finished;
        }
        self.rounds = if settled { MOST_ROUNDS } else { self.rounds + 1 };
        self.begin_round()
    }

    fn begin_round(&mut self) -> Status {
        self.before = None;
        self.gains = [f64::INFINITY; 3];
        self.steps = 0;
        self.begin_differences()
    }

    /// Returns the nearest point at which the linearised constraints hold, by Hildreth's method. Each
    /// projection aims further inside, until rounding can no longer leave it outside.
    fn projection(&self, space: &Space) -> Vec<f64> {
        let margin = 1e-17 * 4.0_f64.powi((self.rounds - MOST_ROUNDS) as i32);
        let mut step = vec![0.0; self.point.len()];
        let mut multipliers = vec![0.0; self.constraints.len()];
        let free = |at: usize| space.low[at] < self.point[at] && self.point[at] < space.high[at];
        let movable =
            |row: &Vec<f64>| (0..row.len()).map(|at| if free(at) { row[at] } else { 0.0 }).collect();
        let rows: Vec<Vec<f64>> = self.jacobian[1..].iter().map(movable).collect();
        for _ in 0..(PROJECTION_WORK / (rows.len() * step.len())).clamp(1, 200) {
            for (at, row) in rows.iter().enumerate().filter(|(_, row)| dot(row, row).is_normal()) {
                let squares = dot(row, row);
                let equality = self.constraints[at].equality;
                let inward = if equality { 0.0 } else { margin * squares.sqrt() };
                let updated = multipliers[at] + (self.outputs[1 + at] + inward + dot(row, &step)) / squares;
                let updated = if equality { updated } else { updated.max(0.0) };
                add(&mut step, multipliers[at] - updated, row);
                multipliers[at] = updated;
            }
        }
        moved(space, &self.point, 1.0, &step)
    }
}

impl Method for QuasiNewton {
    fn ask(&mut self, context: &mut Context<'_>, points: &mut Vec<f64>) -> Option<Generation> {
        let space = context.space;
        match &self.phase {
            Phase::Start => points.clone_from(&self.point),
            Phase::Line(line) => *points = moved(space, &line.origin, line.length, &line.direction),
            Phase::Project => *points = self.projection(space),
            Phase::Differences => {
                points.clear();
                for at in self.pending() {
                    for x in self.probes(space, at) {
                        let first = points.len();
                        points.extend_from_slice(&self.point);
                        points[first + at] = x;
                    }
                }
                // A batch of integers alone has no probes, and still must have a point.
                if points.is_empty() {
                    points.clone_from(&self.point);
                }
            }
        }
        None
    }

    /// It works from the raw outputs, which no tolerance changes.
    fn holds_scores(&self) -> bool {
        false
    }

    fn tell(&mut self, context: &mut Context<'_>, evaluated: &Evaluated<'_>) -> Status {
        let outputs: Vec<f64> = evaluated.values.columns().map(|column| column[0]).collect();
        // A batch that failed altogether may come without its constraints.
        if !self.outputs.is_empty() && outputs.len() != self.outputs.len() {
            return Status::Finished;
        }
        match std::mem::replace(&mut self.phase, Phase::Differences) {
            Phase::Start if outputs.iter().all(|output| output.is_finite()) => {
                let equality = |at: usize| at > evaluated.values.inequalities.len();
                let constraint = |at| Constraint {
                    equality: equality(at),
                    multiplier: 0.0,
                    penalty: 0.0,
                    residual: f64::INFINITY,
                };
                self.constraints = (1..outputs.len()).map(constraint).collect();
                self.outputs = outputs;
                self.begin_differences()
            }
            Phase::Start => Status::Finished,
            Phase::Line(line) => self.search(context, line, evaluated.points, outputs),
            Phase::Project => {
                self.point = evaluated.points.to_vec();
                self.outputs = outputs;
                self.phase = Phase::Project;
                self.rounds += 1;
                let done = evaluated.scores[0].violation == 0.0 || !evaluated.scores[0].is_finite();
                Status::finished_if(done || self.rounds >= MOST_ROUNDS + MOST_PROJECTIONS)
            }
            Phase::Differences => {
                self.differentiate(context.space, evaluated);
                if !self.pending().is_empty() {
                    Status::Running
                } else if self.rounds >= MOST_ROUNDS {
                    self.phase = Phase::Project;
                    Status::Running
                } else {
                    self.update_curvature(context.space);
                    self.begin_line(context.space)
                }
            }
        }
    }
}

fn is_wide_integer(space: &Space, at: usize, position: f64) -> bool {
    space.is_integer(at)
        && !space.is_unordered(at)
        && space.width(at) >= WIDE * space.integer_step(at, position)
}

fn moved(space: &Space, origin: &[f64], length: f64, direction: &[f64]) -> Vec<f64> {
    (0..origin.len())
        .map(|at| space.clamp(at, origin[at] + length * direction[at] * space.width(at)))
        .collect()
}
