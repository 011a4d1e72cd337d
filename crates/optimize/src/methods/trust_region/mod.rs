//! A trust-region search on quadratic models, after Powell's (2009) BOBYQA and Ragonneau and Zhang's (2022) COBYQA.
//!
//! Each evaluation refits a [quadratic](crate::models::quadratic) to every output. The next point is the least of
//! the models within an ellipsoid around the best point, by sequential quadratic programming, or else one that
//! tells the models what they lack. Points are compared by an exact penalty function.
//!
//! Unlike in those methods, the ellipsoid slowly takes the shape of the Hessian, so that a narrow valley looks
//! round to the models. An integer moves with the other coordinates for as long as the ellipsoid reaches its next
//! value. Unordered choices stay as they are. [`step`] has the constraints.

mod step;

use evolute_core::Generation;
use serde::{Deserialize, Serialize};

use crate::archive::PointOutputs;
use crate::method::{Context, Evaluated, Method, NamedMethod, Restart, Status};
use crate::models::matrix::{Matrix, dot, length};
use crate::models::quadratic::{Interpolation, Quadratic};
use crate::models::subproblem::{Ball, Step};
use crate::space::Space;
use step::Constraint;

/// An integer moves while the ellipsoid reaches this share of the way to its next value.
const INTEGER_REACH: f64 = 0.55;

/// It keeps a few more points than determine a quadratic, but no more than this unless two for each coordinate are.
const MOST_SAMPLES: usize = 100;
/// A step that gains this share of what was expected lets the ellipsoid grow by the next factor.
const GOOD_RATIO: f64 = 0.6;
const GROWTH: f64 = 1.85;
/// A short step that succeeds shrinks it by no more than this, and one that fails by the next factor.
const LEAST_RESIZING: f64 = 0.55;
const SHRINKING: f64 = 0.5;
/// The search ends once the ellipsoid has shrunk by this factor with no step that went as expected.
const MOST_SHRINKAGE: f64 = 0.003;
/// After a step that fails, a gradient more uncertain than this gets a point before the ellipsoid shrinks.
const KNOWN_GRADIENT: f64 = 1.0;
/// At each step the ellipsoid takes on about this share of the Hessian's shape, over the dimensions.
const SHAPING_RATE: f64 = 0.5;
const MOST_LOG_STIFFNESS: f64 = 7.0;
/// This is the weight of the last step in the accuracy.
const ACCURACY_RATE: f64 = 0.04;
/// A step that gains this many times what was expected was luck, as under jitter.
const LUCKY_RATIO: f64 = 3.0;
/// Below this accuracy, or the second in a brief run, the objective is rough, if the ellipsoid also reaches less than
/// the next share of every range.
const LEAST_ACCURACIES: [f64; 2] = [0.06, 0.3];
const SMALL_REACH: f64 = 0.01;
/// A brief run takes this many steps for each coordinate.
const BRIEF_STEPS: usize = 5;
/// A run that is behind the best point must gain this share of the distance over a span of steps.
const LEAST_GAIN: f64 = 0.1;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Sample {
    point: Vec<f64>,
    /// These are the objective, and then the constraints.
    outputs: Vec<f64>,
}

/// `Trial` is what the models expect of a step that waits for its value.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Trial {
    outputs: Vec<f64>,
    length: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TrustRegion {
    /// These coordinates move.
    free: Vec<usize>,
    /// A step is a combination of the rows of `axes`, and the dot products with the rows of `inverse` give it back.
    axes: Matrix,
    inverse: Matrix,
    /// The first is the centre. There are none until the start has been evaluated.
    samples: Vec<Sample>,
    /// These are the points to ask for next.
    next: Vec<f64>,
    trial: Option<Trial>,
    hessians: Vec<Matrix>,
    constraints: Vec<Constraint>,
    /// This says whether the last step fell short of what the models expected.
    is_doubtful: bool,
    /// This is the factor by which the ellipsoid has shrunk since the last good step.
    shrinkage: f64,
    /// This is the recent share of steps that gained about what the models expected.
    accuracy: f64,
    is_brief: bool,
    /// This holds the centre's merit after each evaluation.
    merits: Vec<f64>,
    /// So many evaluations of the archive have been looked at.
    seen: usize,
}

impl TrustRegion {
    /// Starts at `start`, in an ellipsoid with these `radii` along the coordinates.
    pub fn new(context: &Context<'_>, start: &[f64], radii: &[f64]) -> Self {
        let space = context.space;
        let start = space.snapped(start);
        let moves = |&at: &usize| {
            !space.is_unordered(at) && radii[at] >= INTEGER_REACH * space.integer_step(at, start[at])
        };
        let free: Vec<usize> = (0..start.len()).filter(moves).collect();
        let radius = |&at: &usize| radii[at].max(space.integer_step(at, start[at]));
        let mut next = start.clone();
        for at in &free {
            // Near a bound, both points are on its inner side.
            let (x, radius) = (start[*at], radius(at));
            let inward = if x + radius > space.high[*at] { -radius } else { radius };
            let second =
                if space.clamp(*at, x - 0.5 * inward) == x - 0.5 * inward { -inward } else { 2.0 * inward };
            for step in [inward, second] {
                let first = next.len();
                next.extend_from_slice(&start);
                next[first + at] = space.snap(*at, x + step);
            }
        }
        Self {
            axes: Matrix::diagonal(&Vec::from_iter(free.iter().map(radius))),
            inverse: Matrix::diagonal(&Vec::from_iter(free.iter().map(|at| radius(at).recip()))),
            free,
            samples: Vec::new(),
            next,
            trial: None,
            hessians: Vec::new(),
            constraints: Vec::new(),
            is_doubtful: false,
            shrinkage: 1.0,
            accuracy: 0.6,
            is_brief: false,
            merits: Vec::new(),
            seen: context.archive.len(),
        }
    }

    /// Makes it take only a few steps for each coordinate, and give up sooner on an objective that quadratics fit
    /// badly, because another method will take over.
    pub fn brief(self) -> Self {
        Self { is_brief: true, ..self }
    }

    /// Returns whether a brief run has taken all of its steps.
    pub fn is_out_of_steps(&self) -> bool {
        self.is_brief && self.merits.len() > BRIEF_STEPS * self.free.len()
    }

    /// Returns the matrix whose rows span the ellipsoid, if every coordinate moves.
    pub fn shape(&self, dimensions: usize) -> Option<&Matrix> {
        (self.free.len() == dimensions).then_some(&self.axes)
    }

    fn centre(&self) -> &Sample {
        &self.samples[0]
    }

    fn merit(&self, outputs: &[f64]) -> f64 {
        let penalties = self.constraints.iter().zip(&outputs[1..]);
        outputs[0]
            + penalties.map(|(constraint, &value)| constraint.penalty * constraint.excess(value)).sum::<f64>()
    }

    fn step_to(&self, point: &[f64]) -> Vec<f64> {
        let centre = &self.centre().point;
        self.inverse.apply(&Vec::from_iter(self.free.iter().map(|&at| point[at] - centre[at])))
    }

    fn point_at(&self, space: &Space, step: &[f64]) -> Vec<f64> {
        let mut point = self.centre().point.clone();
        for (&at, change) in self.free.iter().zip(self.axes.combine(step)) {
            point[at] = space.snap(at, point[at] + change);
        }
        point
    }

    /// Returns how much a step of each axis changes the free coordinate at this position.
    fn extents(&self, position: usize) -> Vec<f64> {
        self.axes.rows().map(|axis| axis[position]).collect()
    }

    /// Returns the largest share of a coordinate's range that the ellipsoid reaches.
    fn reach(&self, space: &Space) -> f64 {
        let share = |(position, &at): (usize, &usize)| length(&self.extents(position)) / space.width(at);
        self.free.iter().enumerate().map(share).fold(0.0, f64::max)
    }

    /// Keeps an evaluation, if it is finite and new, and differs from the centre only where the search moves.
    fn add(&mut self, point: Vec<f64>, outputs: &PointOutputs) {
        if !outputs.is_finite() || self.samples.iter().any(|sample| sample.point == point) {
            return;
        }
        if self.samples.is_empty() {
            let constraint =
                |is_equality| Constraint { is_equality, multiplier: 0.0, penalty: 0.0, error: 0.0 };
            self.constraints = vec![constraint(false); outputs.inequalities.len()];
            self.constraints.extend(vec![constraint(true); outputs.equalities.len()]);
            self.hessians = vec![Matrix::zeros(self.free.len(), self.free.len()); 1 + self.constraints.len()];
        } else if (0..point.len())
            .any(|at| point[at] != self.centre().point[at] && self.free.binary_search(&at).is_err())
        {
            return;
        }
        self.samples.push(Sample { point, outputs: outputs.values().collect() });
    }

    /// Makes the best sample the centre, and keeps those nearest to it.
    fn recentre(&mut self) {
        // Until the models have given multipliers, the penalties say nothing.
        if self.constraints.is_empty() || !self.merits.is_empty() {
            let merit = |at: usize| self.merit(&self.samples[at].outputs);
            let best = (0..self.samples.len()).min_by(|&a, &b| merit(a).total_cmp(&merit(b)));
            self.samples.swap(0, best.unwrap_or(0));
        }
        let n = self.free.len();
        let most = ((n + 1) * (n + 2) / 2 * 11 / 10).min(MOST_SAMPLES).max(2 * n + 4);
        while self.samples.len() > most {
            let distances: Vec<f64> =
                self.samples.iter().map(|sample| length(&self.step_to(&sample.point))).collect();
            let farthest = (1..distances.len()).max_by(|&a, &b| distances[a].total_cmp(&distances[b]));
            self.samples.swap_remove(farthest.expect("there are several"));
        }
    }

    /// Turns the ellipsoid to the rows of `directions`, and stretches it along each by its factor.
    fn reshape(&mut self, directions: &Matrix, factors: &[f64]) {
        let stretched = directions.with_rows_scaled(|at| factors[at]);
        self.axes = stretched.times(&self.axes);
        self.inverse = directions.with_rows_scaled(|at| factors[at].recip()).times(&self.inverse);
        for hessian in &mut self.hessians {
            *hessian = stretched.times(hessian).times_transpose(&stretched);
        }
        let mean_log = factors.iter().map(|factor| factor.ln()).sum::<f64>() / factors.len() as f64;
        self.constraints.iter_mut().for_each(|constraint| constraint.error *= (2.0 * mean_log).exp());
    }

    /// Stretches the ellipsoid a little where the objective of the `ball` is flat, and keeps its volume.
    fn follow_curvature(&mut self, ball: &Ball) {
        let logs: Vec<f64> = ball.stiffness().map(f64::ln).collect();
        let mean = logs.iter().sum::<f64>() / logs.len() as f64;
        let rate = SHAPING_RATE / (logs.len() as f64 + 2.0);
        let factor = |log: &f64| (rate * (mean - log).clamp(-MOST_LOG_STIFFNESS, MOST_LOG_STIFFNESS)).exp();
        self.reshape(&ball.eigenvectors, &Vec::from_iter(logs.iter().map(factor)));
    }

    fn resize(&mut self, factor: f64) {
        let n = self.free.len();
        self.reshape(&Matrix::diagonal(&vec![1.0; n]), &vec![factor; n]);
        self.shrinkage = (self.shrinkage * factor).min(1.0);
    }

    fn fit(&self) -> Option<(Interpolation, Vec<Quadratic>)> {
        let others = &self.samples[1..];
        let steps =
            Matrix::from_rows(self.free.len(), others.iter().map(|sample| self.step_to(&sample.point)));
        let interpolation = Interpolation::new(steps)?;
        let model = |(at, hessian): (usize, &Matrix)| {
            let changes = others.iter().map(|sample| sample.outputs[at] - self.centre().outputs[at]);
            interpolation.fit(&Vec::from_iter(changes), hessian.clone())
        };
        let models = self.hessians.iter().enumerate().map(model).collect();
        Some((interpolation, models))
    }

    /// Sets the next point, or returns `None` if the search is over.
    fn plan(&mut self, context: &mut Context<'_>) -> Option<()> {
        let space = context.space;
        loop {
            let radius = |position: usize| length(&self.extents(position));
            let centre = self.centre().point.clone();
            let resolves = |(position, &at): (usize, &usize)| {
                radius(position) > (16.0 * f64::EPSILON * centre[at].abs()).max(1e-17 * space.width(at))
            };
            if self.shrinkage < MOST_SHRINKAGE || !self.free.iter().enumerate().any(resolves) {
                return None;
            }
            if self.free.iter().enumerate().any(|(position, &at)| {
                radius(position) < 0.99 * INTEGER_REACH * space.integer_step(at, centre[at])
            }) {
                let mut radii = vec![0.0; centre.len()];
                self.free.iter().enumerate().for_each(|(position, &at)| radii[at] = radius(position));
                *self = Self { is_brief: self.is_brief, ..Self::new(context, &centre, &radii) };
                return Some(());
            }
            let (interpolation, models) = self.fit()?;
            self.hessians = models.iter().map(|model| model.hessian.clone()).collect();
            if std::mem::take(&mut self.is_doubtful) {
                let (uncertainty, mut direction) = interpolation.least_known()?;
                if uncertainty > KNOWN_GRADIENT {
                    let downhill = -dot(&direction, &models[0].gradient).signum();
                    direction.iter_mut().for_each(|part| *part *= downhill);
                    let opposite: Vec<f64> = direction.iter().map(|part| -part).collect();
                    let [ahead, behind] = [&direction, &opposite].map(|step| self.point_at(space, step));
                    let reach = |point: &[f64]| dot(&self.step_to(point), &direction).abs();
                    self.next = if reach(&ahead) > 0.7 * reach(&behind) { ahead } else { behind };
                    if self.is_new(&self.next) {
                        return Some(());
                    }
                }
                self.resize(SHRINKING);
                continue;
            }
            let mut lagrangian = models[0].hessian.clone();
            self.constraints
                .iter()
                .zip(&models[1..])
                .for_each(|(constraint, model)| lagrangian.add(constraint.multiplier, &model.hessian));
            let ball = Ball::new(&models[0].gradient, &lagrangian)?;
            let Step { step, multipliers } = self.solve(space, &models, &ball);
            self.update_penalties(&models, &multipliers);
            self.next = self.point_at(space, &step);
            let step = self.step_to(&self.next);
            let outputs = self.expected(&models, &step);
            if self.is_new(&self.next) {
                self.favour_feasibility(&outputs);
            }
            let merit = self.merit(&self.centre().outputs);
            let promises = merit - self.merit(&outputs) > 2.0 * f64::EPSILON * merit.abs();
            if promises && self.is_new(&self.next) {
                self.trial = Some(Trial { outputs, length: length(&step) });
                self.follow_curvature(&ball);
                return Some(());
            }
            self.is_doubtful = true;
        }
    }

    fn is_new(&self, point: &[f64]) -> bool {
        self.samples.iter().all(|sample| sample.point != point)
    }

    /// Resizes the ellipsoid by how much of the expected gain a step has brought.
    fn judge(&mut self, trial: &Trial, outputs: &[f64]) {
        let before = self.merit(&self.centre().outputs);
        let ratio = (before - self.merit(outputs)) / (before - self.merit(&trial.outputs));
        for (at, constraint) in self.constraints.iter_mut().enumerate() {
            constraint.error =
                (outputs[1 + at] - trial.outputs[1 + at]).abs() / trial.length.powi(2).max(1e-12);
        }
        self.accuracy += ACCURACY_RATE * (f64::from((ratio - 1.0).abs() < 0.6) - self.accuracy);
        if ratio > GOOD_RATIO {
            self.resize((GROWTH * trial.length.min(1.0)).max(LEAST_RESIZING));
        } else if ratio > 0.1 {
            self.resize(trial.length.clamp(LEAST_RESIZING, 1.0));
        } else {
            self.is_doubtful = true;
        }
        if ratio > 0.1 && ratio < LUCKY_RATIO {
            self.shrinkage = 1.0;
        }
    }

    /// Returns whether the last evaluations have gained too little for the run to go on.
    fn has_stalled(&self, context: &Context<'_>) -> bool {
        let span = 4 * self.free.len() + 10;
        let [.., now] = self.merits[..] else { return false };
        let Some(earlier) = self.merits.len().checked_sub(span).map(|at| self.merits[at]) else {
            return false;
        };
        let behind = if context.incumbent.violation == 0.0 { now - context.incumbent.value } else { 0.0 };
        (earlier - now).abs() <= (LEAST_GAIN * behind).max(1e-13 * now.abs())
    }
}

impl NamedMethod for TrustRegion {
    const NAMES: &[&str] = &["trust-region", "bobyqa", "cobyqa"];
    const FITS_MODELS: bool = true;

    fn start(Restart { start, .. }: Restart, context: &mut Context<'_>) -> Self {
        let space = context.space;
        let start = match start {
            Some(start) => start,
            None if context.archive.is_empty() => space.start.clone(),
            None => space.sample(1, None, &mut context.rng),
        };
        Self::new(context, &start, &space.step)
    }
}

impl Method for TrustRegion {
    fn ask(&mut self, _: &mut Context<'_>, points: &mut Vec<f64>) -> Option<Generation> {
        points.clone_from(&self.next);
        None
    }

    fn holds_scores(&self) -> bool {
        false
    }

    fn tell(&mut self, context: &mut Context<'_>, evaluated: &Evaluated<'_>) -> Status {
        let (space, archive) = (context.space, context.archive);
        let first = PointOutputs::at(0, evaluated.values);
        match self.trial.take() {
            Some(trial) if first.is_finite() => self.judge(&trial, &Vec::from_iter(first.values())),
            _ if !first.is_finite() && !self.samples.is_empty() => self.resize(0.6),
            _ => {}
        }
        for (row, point) in
            evaluated.points.chunks(space.dimensions()).take(evaluated.scores.len()).enumerate()
        {
            self.add(space.snapped(point), &PointOutputs::at(row, evaluated.values));
        }
        if self.samples.is_empty() || self.free.is_empty() {
            return Status::Finished;
        }
        for evaluation in archive.iter().skip(std::mem::replace(&mut self.seen, archive.len())) {
            self.add(evaluation.point.clone(), &evaluation.outputs);
        }
        self.recentre();
        self.is_doubtful |= self.samples.len() <= self.free.len();
        if self.plan(context).is_none() {
            return Status::Finished;
        }
        if let Some(centre) = self.samples.first() {
            self.merits.push(self.merit(&centre.outputs));
        }
        let least_accuracy = LEAST_ACCURACIES[usize::from(self.is_brief)];
        let is_rough = self.accuracy < least_accuracy && self.reach(space) < SMALL_REACH;
        Status::finished_if(is_rough || self.is_out_of_steps() || self.has_stalled(context))
    }
}
