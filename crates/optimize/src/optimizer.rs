//! The ask and tell over all runs. It keeps the best point, and holds the budget in mid-generation.

use evolute_core::{BackendError, Generation, Population, Rng, Stop};
use serde::{Deserialize, Serialize};

use crate::method::{Context, Run, Status, Told};
use crate::noise::Noise;
use crate::portfolio::Portfolio;
use crate::scales::Scales;
use crate::score::{Level, Outputs, Score, TIE};
use crate::space::Space;
use crate::stall::Stall;
use crate::trials::Trials;
use crate::{Algorithm, l_shade, swarm, trials};

/// The most coordinates in a population: its points times the variables.
pub const MOST_COORDINATES: usize = 100_000_000;

/// Checked options.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// For several objectives, `Auto` or `NsgaII`.
    pub algorithm: Algorithm,
    /// At least 1.
    pub objectives: usize,
    /// Whether larger values are better.
    pub maximize: bool,
    /// Whether a point's value changes from one evaluation to the next. Only for one objective.
    pub noisy: bool,
    /// The points in a generation, at least 5, if the algorithm is not to choose.
    pub population: Option<usize>,
    /// At least 1.
    pub max_evaluations: Option<u64>,
    /// A value that is good enough.
    pub target: Option<f64>,
    /// How far from 0 an equality still holds.
    pub tolerance: f64,
    /// Whether the tolerance follows each equality's own scale.
    #[serde(default)]
    pub scaled: bool,
    /// The source of every random choice.
    pub seed: u64,
}

/// A point and what it gave.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Solution {
    /// The value of each variable.
    pub x: Vec<f64>,
    /// The value of each objective.
    pub values: Vec<f64>,
    /// The sum of the amounts by which it breaks the constraints: 0 if it is feasible.
    pub violation: f64,
}

/// The same in the methods' terms.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Best {
    pub point: Vec<f64>,
    pub score: Score,
    /// The objectives after the first.
    others: Vec<f64>,
    /// The constraints' values, unless the score is a mean of repeats.
    #[serde(default)]
    inequalities: Vec<f64>,
    #[serde(default)]
    pub equalities: Vec<f64>,
}

impl Best {
    pub fn new(point: Vec<f64>, score: Score) -> Self {
        Self { point, score, others: Vec::new(), inequalities: Vec::new(), equalities: Vec::new() }
    }

    /// The point in this `row` of `values`.
    fn at(row: usize, point: Vec<f64>, score: Score, values: &Outputs) -> Self {
        let [others, inequalities, equalities] =
            [&values.objectives[1..], &values.inequalities, &values.equalities]
                .map(|columns| columns.iter().map(|column| column[row]).collect());
        Self { point, score, others, inequalities, equalities }
    }

    /// Its first objective and its constraints, as a batch of one point.
    pub fn outputs(&self) -> Outputs {
        let [objectives, inequalities, equalities] =
            [&[self.score.value][..], &self.inequalities, &self.equalities]
                .map(|values| values.iter().map(|&value| vec![value]).collect());
        Outputs { objectives, inequalities, equalities }
    }
}

/// Points that wait for their values.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Asked {
    /// Fewer than the method made, if the budget ends among them.
    count: usize,
    made: usize,
    /// The points, if they are those of a contest or probes of the scales, and no method's.
    contest: Option<Vec<f64>>,
}

/// The whole state of an optimisation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Optimizer {
    settings: Settings,
    space: Space,
    portfolio: Portfolio,
    run: Option<Run>,
    /// Whether `run` has ended.
    ended: bool,
    level: Level,
    stall: Stall,
    noise: Option<Noise>,
    /// There are some once equalities have been told, if the tolerance follows them.
    #[serde(default)]
    scales: Option<Scales>,
    /// The largest size of a generation's best value.
    #[serde(default)]
    magnitude: f64,
    trials: Trials,
    asked: Option<Asked>,
    /// The asked points as variables, unless they are that already.
    decoded: Vec<f64>,
    best: Option<Best>,
    /// The best score of the present run.
    run_best: Score,
    /// The evaluations at the last gain that was more than rounding, and the runs that have ended there since.
    last_gain: u64,
    agreeing: u32,
    evaluations: u64,
    generations: u64,
}

impl Optimizer {
    /// One that has evaluated nothing.
    pub fn new(space: Space, settings: Settings) -> Self {
        Self {
            portfolio: Portfolio::new(&settings, space.dimensions()),
            noise: settings.noisy.then(Noise::default),
            settings,
            space,
            run: None,
            ended: true,
            level: Level::STRICT,
            stall: Stall::default(),
            scales: None,
            magnitude: 0.0,
            trials: Trials::default(),
            asked: None,
            decoded: Vec::new(),
            best: None,
            run_best: Score::WORST,
            last_gain: 0,
            agreeing: 0,
            evaluations: 0,
            generations: 0,
        }
    }

    /// The points to evaluate next, row by row: the same until they are told, and none once the
    /// budget is spent.
    pub fn ask(&mut self) -> &[f64] {
        if self.asked.is_none() && self.left() > 0 {
            if let Some(generation) = self.plan() {
                self.trials.advance(&self.space, &generation);
            }
            self.decode();
        }
        self.asked()
    }

    fn decode(&mut self) {
        if let Some(Asked { count, contest, .. }) = self.asked.as_ref().filter(|_| !self.space.is_plain()) {
            let (points, n) = (contest.as_ref().unwrap_or(&self.trials.points), self.space.dimensions());
            self.decoded.clear();
            (0..*count).for_each(|row| self.space.decode(&points[row * n..][..n], &mut self.decoded));
        }
    }

    /// Replaces the limits, for a run that resumes. Those of its points that are asked for follow suit.
    pub fn set_limits(&mut self, max_evaluations: Option<u64>, target: Option<f64>) {
        let most = max_evaluations.map(|most| most.max(self.evaluations));
        (self.settings.max_evaluations, self.settings.target) = (most, target);
        let left = self.left();
        self.asked = self.asked.take().filter(|_| left > 0);
        if let Some(asked) = &mut self.asked {
            asked.count = left.min(asked.made as u64) as usize;
        }
        self.decode();
    }

    /// Whether to tell `count` values would leave some of the generation's points without one.
    pub fn would_cut(&self, count: usize) -> bool {
        self.asked.as_ref().is_some_and(|asked| count < asked.made)
    }

    /// Copies the points that a device holds, so that this is the whole state again.
    pub fn download(&mut self, population: &dyn Population) -> Result<(), BackendError> {
        let Trials { points, kept, velocities } = &mut self.trials;
        [*points, *kept, *velocities] = population.download()?;
        Ok(())
    }

    /// Gives a device the points of the generations so far.
    pub fn upload(&self, population: &mut dyn Population) -> Result<(), BackendError> {
        let Trials { points, kept, velocities } = &self.trials;
        if points.is_empty() { Ok(()) } else { population.upload([points, kept, velocities]) }
    }

    /// The points that wait for their values.
    pub fn asked(&self) -> &[f64] {
        let Some(Asked { count, contest, .. }) = &self.asked else { return &[] };
        let points = if self.space.is_plain() {
            contest.as_ref().unwrap_or(&self.trials.points)
        } else {
            &self.decoded
        };
        &points[..count * self.space.axes().len()]
    }

    /// Takes the values of the asked points, or of the first of them if the others will never have any.
    ///
    /// # Panics
    /// If nothing was asked, or `values` has columns of other lengths.
    pub fn tell(&mut self, values: Outputs) {
        let asked = self.asked.take().expect("points were asked for");
        let trials = std::mem::take(&mut self.trials.points);
        let (n, points) = (self.space.dimensions(), asked.contest.as_ref().unwrap_or(&trials));
        let Ok(()) = self.absorb::<std::convert::Infallible>(&asked, points, values, |row| {
            Ok(points[row * n..][..n].to_vec())
        });
        self.trials.points = trials;
    }

    /// The bounds, if [`Optimizer::advance_on`] can run this problem.
    pub fn resident_bounds(&self) -> Option<[&[f64]; 2]> {
        let suited = matches!(self.settings.algorithm, Algorithm::Swarm | Algorithm::LShade);
        (suited && self.space.is_plain() && !self.settings.noisy)
            .then_some([&self.space.low, &self.space.high])
    }

    /// Whether the next points measure the constraints' scales. They are asked for and told on the host,
    /// and until then the best point is not known to be feasible.
    pub fn is_probing(&self) -> bool {
        self.scales.as_ref().is_some_and(|scales| scales.is_due) && self.left() > 0
    }

    /// An ask and a tell, with the points on a device. `arrange` sorts its columns into the outputs.
    pub fn advance_on(
        &mut self,
        population: &mut dyn Population,
        arrange: impl FnOnce(Vec<Vec<f64>>, &mut Outputs),
    ) -> Result<(), BackendError> {
        let generation = self.plan().expect("the algorithm is one that a device can run");
        let asked = self.asked.take().expect("it was just planned");
        let (values, mut outputs) = (population.advance(&generation)?, Outputs::default());
        arrange(
            values.chunks(asked.made).map(|column| column[..asked.count].to_vec()).collect(),
            &mut outputs,
        );
        self.absorb(&asked, &[], outputs, |row| population.trial(row))
    }

    /// Whether asking may hand work to the current thread pool.
    pub fn is_parallel(&self) -> bool {
        let n = self.space.dimensions();
        self.settings
            .population
            .unwrap_or(swarm::DEFAULT_POPULATION.max(l_shade::default_population(n, u64::MAX)))
            * n
            > trials::TASK
    }

    /// The evaluations that the budget still allows.
    pub fn left(&self) -> u64 {
        self.settings.max_evaluations.map_or(u64::MAX, |most| most - self.evaluations)
    }

    fn incumbent(&self) -> Score {
        // A lucky value is no measure of what a run can reach.
        self.best.as_ref().filter(|_| !self.settings.noisy).map_or(Score::WORST, |best| best.score)
    }

    /// Sets `asked`. The points are in `trials`, unless the way to make them is returned.
    fn plan(&mut self) -> Option<Generation> {
        let (n, mut left) = (self.space.dimensions(), self.left());
        if n == 0 {
            self.asked = Some(Asked { count: 1, made: 1, contest: None });
            return None;
        }
        if let Some(scales) = self.scales.as_ref().filter(|scales| scales.is_due) {
            let points =
                scales.probes(&self.space, &mut Rng::stream(self.settings.seed, &[self.generations, 0]));
            let made = points.len() / n;
            self.asked = Some(Asked { count: left.min(made as u64) as usize, made, contest: Some(points) });
            return None;
        }
        if let Some(noise) = &self.noise {
            if let Some(points) = noise.contest(self.best.as_ref(), self.evaluations, left) {
                let made = points.len() / n;
                self.asked = Some(Asked { count: made, made, contest: Some(points) });
                return None;
            }
            let reserve = self.settings.max_evaluations.map_or(0, Noise::reserve);
            left -= if left > reserve { reserve } else { 0 };
        }
        let restart = self.ended || self.portfolio.must_finish(&self.settings, n, left);
        if let Some(best) = self.best.as_ref().filter(|_| restart) {
            self.space.include(&best.point);
        }
        let rng = Rng::stream(self.settings.seed, &[self.generations, 0]);
        let (incumbent, least_size) = (self.incumbent(), self.least_size());
        let mut context = Context { space: &self.space, level: self.level, incumbent, least_size, rng };
        if restart {
            self.run = Some(self.portfolio.next(
                &self.settings,
                &mut context,
                self.run.take(),
                self.best.as_ref(),
                left,
            ));
            (self.ended, self.run_best) = (false, Score::WORST);
            self.scales.iter_mut().for_each(Scales::begin_run);
            (self.level, self.stall) = (self.portfolio.first_level(), Stall::default());
        }
        let generation = self.run.as_mut()?.method().ask(&mut context, &mut self.trials.points);
        let made = generation.as_ref().map_or(self.trials.points.len() / n, Generation::count);
        self.asked = Some(Asked { count: left.min(made as u64) as usize, made, contest: None });
        generation
    }

    fn absorb<E>(
        &mut self,
        asked: &Asked,
        points: &[f64],
        mut values: Outputs,
        point: impl FnOnce(usize) -> Result<Vec<f64>, E>,
    ) -> Result<(), E> {
        let count = values.objectives[0].len();
        assert!(count <= asked.count && values.columns().all(|column| column.len() == count));
        if self.settings.maximize {
            values.objectives.iter_mut().flatten().for_each(|value| *value = -*value);
        }
        self.evaluations += count as u64;
        self.generations += 1;
        if self.scales.as_ref().is_some_and(|scales| scales.is_due) {
            self.absorb_probes(&values);
            return Ok(());
        }
        if self.settings.scaled && self.space.dimensions() > 0 && !values.equalities.is_empty() && count > 0 {
            self.scales.get_or_insert_with(|| Scales::new(&values, self.settings.tolerance));
        }
        // The winner of a contest is shown, so its violation is in the constraints' own units.
        let scores = match self.scales.as_ref().filter(|_| asked.contest.is_none()) {
            Some(scales) => scales.scores(&values),
            None => values.scores(|equality| self.allowance(equality), |_| 1.0),
        };
        let told = Told { points, scores: &scores, values: &values };
        if asked.contest.is_some() {
            if let Some(noise) = self.noise.as_mut().filter(|_| count == asked.made) {
                let winner = noise.judge(&told, self.evaluations);
                self.best = Some(winner).filter(|winner| winner.score.is_finite()).or(self.best.take());
            }
            return Ok(());
        }
        if count == 0 {
            self.ended = !matches!(self.run, Some(Run::NsgaII(_)));
            return Ok(());
        }

        let top = Level::STRICT.best(&scores);
        if scores[top].is_finite() {
            self.magnitude = self.magnitude.max(scores[top].value.abs());
        }
        let improved = scores[top].is_finite()
            && self
                .best
                .as_ref()
                .is_none_or(|best| !self.settings.noisy && Level::STRICT.beats(scores[top], best.score));
        let gained = improved && !self.is_level_with_best(scores[top]);
        if gained {
            (self.last_gain, self.agreeing) = (self.evaluations, 0);
        }
        let leads = Level::STRICT.beats(scores[top], self.run_best);
        if leads {
            self.run_best = scores[top];
        }
        if improved || (leads && self.scales.is_some()) {
            let leader = Best::at(top, point(top)?, scores[top], &values);
            if let Some(scales) = &mut self.scales {
                (scales.leader, scales.displaced) = (Some(leader.clone()), self.best.clone());
            }
            if improved {
                self.best = Some(leader);
            }
        }
        self.portfolio.spend(count, scores[top], improved, gained);
        self.ended = self.teach(&told, count == asked.made) == Status::Finished;
        self.agreeing += u32::from(self.ended && self.is_level_with_best(self.run_best));
        if let Some(scales) = &mut self.scales {
            scales.schedule(&self.space, count, self.ended);
        }
        Ok(())
    }

    /// Judges the run's best point again, by the scales that probes around it show.
    fn absorb_probes(&mut self, values: &Outputs) {
        let Some(scales) = &mut self.scales else { return };
        scales.measure(&self.space, values);
        let Some(mut leader) = scales.leader.take() else { return };
        let was_feasible = leader.score.violation == 0.0;
        leader.score = scales.rescored(&leader);
        self.run_best = leader.score;
        // A population holds scores that the old allowances gave, and would keep its false winners.
        if was_feasible && leader.score.violation > 0.0 && !matches!(self.run, Some(Run::QuasiNewton(_))) {
            self.ended = true;
        }
        if self.noise.as_ref().is_none_or(|noise| !noise.has_judged()) {
            let is_best = self.best.as_ref().is_some_and(|best| best.point == leader.point);
            let mut rival = if is_best { scales.displaced.take() } else { self.best.take() };
            // One that is feasible is so by the scales around itself.
            if let Some(rival) = rival.as_mut().filter(|rival| rival.score.violation > 0.0) {
                let score = scales.rescored(rival);
                rival.score.violation =
                    if score.violation > 0.0 { score.violation } else { rival.score.violation };
            }
            self.best = rival
                .filter(|rival| !Level::STRICT.beats(leader.score, rival.score))
                .or(Some(leader.clone()));
        }
        scales.leader = Some(leader);
    }

    /// How far from 0 an equality holds at present.
    fn allowance(&self, equality: usize) -> f64 {
        self.scales.as_ref().map_or(self.settings.tolerance, |scales| scales.allowance(equality))
    }

    /// Values below this size count as alike: 0.001, or less if the objective never reaches 1.
    fn least_size(&self) -> f64 {
        1e-3 * self.magnitude.min(1.0)
    }

    /// Passes a generation on to the present run. Only NSGA-II can use one that is not `whole`.
    fn teach(&mut self, told: &Told<'_>, whole: bool) -> Status {
        self.level = if told.values.equalities.is_empty() {
            Level::STRICT
        } else {
            let least = self.scales.as_ref().map_or(self.settings.tolerance, Scales::least_level);
            self.level.tightened(told.scores, self.space.dimensions(), least)
        };
        let rng = Rng::stream(self.settings.seed, &[self.generations, 1]);
        let (incumbent, least_size) = (self.incumbent(), self.least_size());
        let mut context = Context { space: &self.space, level: self.level, incumbent, least_size, rng };
        let Some(run) = self.run.as_mut().filter(|run| whole || matches!(run, Run::NsgaII(_))) else {
            return Status::Finished;
        };
        if let Some(noise) = &mut self.noise {
            noise.observe(&self.space, self.level, told);
        }
        let method = run.method();
        let finished = method.tell(&mut context, told) == Status::Finished;
        let stalled =
            method.patience().is_some_and(|patience| self.stall.observe(&context, patience, told.scores));
        if let (Run::CmaEs(run), Some(noise)) = (run, &self.noise)
            && noise.drowns(told.scores)
        {
            run.widen();
        }
        let creeping = !told.values.equalities.is_empty()
            && !self.settings.noisy
            && self.portfolio.is_creeping(self.space.dimensions());
        Status::finished_if(finished || stalled || creeping)
    }

    fn is_level_with_best(&self, score: Score) -> bool {
        score.is_near(self.incumbent(), 1e-12, self.least_size())
    }

    /// Why there is no reason to go on, if there is none.
    pub fn finished(&self) -> Option<Stop> {
        let reaches = |target: f64| {
            let measured = self.noise.as_ref().is_none_or(Noise::has_judged) && !self.is_probing();
            let reaches =
                |best: &Best| best.score.violation == 0.0 && best.score.value <= self.signed(target);
            measured && self.best.as_ref().is_some_and(reaches)
        };
        let reasons = [
            (self.settings.target.is_some_and(reaches), Stop::Target),
            (self.left() == 0, Stop::Evaluations),
            (self.space.dimensions() == 0 && self.evaluations > 0, Stop::Converged),
        ];
        reasons.into_iter().find_map(|(holds, stop)| holds.then_some(stop))
    }

    /// Whether so many restarts have ended at the best value, and it has stood for so long, that a
    /// better one is unlikely.
    pub fn restarts_agree(&self) -> bool {
        let least = 20_000 * self.space.dimensions().min(50) as u64;
        self.agreeing >= 8 && self.evaluations >= least.max(10 * self.last_gain)
    }

    fn signed(&self, value: f64) -> f64 {
        if self.settings.maximize { -value } else { value }
    }

    fn solution<'a>(&self, point: &[f64], values: impl Iterator<Item = &'a f64>, score: Score) -> Solution {
        let mut x = Vec::new();
        self.space.decode(point, &mut x);
        Solution { x, values: values.map(|&value| self.signed(value)).collect(), violation: score.violation }
    }

    /// The first objective's value at the best point, if that is known to be feasible.
    pub fn feasible_value(&self) -> Option<f64> {
        let best = self.best.as_ref()?;
        (best.score.violation == 0.0 && !self.is_probing()).then(|| self.signed(best.score.value))
    }

    /// The best point, if any was finite. Of a front, it is the one nearest to having the best of
    /// each objective, measured in their ranges.
    pub fn best(&self) -> Option<Solution> {
        let front = self.front();
        let ends = |objective: usize| {
            let values = || front.iter().map(|solution| self.signed(solution.values[objective]));
            (values().fold(f64::INFINITY, f64::min), values().fold(f64::NEG_INFINITY, f64::max))
        };
        let ends: Vec<_> = (0..self.settings.objectives).map(ends).collect();
        let distance = |solution: &Solution| {
            let shares = solution.values.iter().zip(&ends).filter(|(_, (low, high))| low < high);
            shares
                .map(|(&value, (low, high))| ((self.signed(value) - low) / (high - low)).powi(2))
                .sum::<f64>()
        };
        front.iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).cloned().or_else(|| {
            let best = self.best.as_ref()?;
            let values = std::iter::once(&best.score.value).chain(&best.others);
            Some(Solution {
                violation: self.violation(best),
                ..self.solution(&best.point, values, best.score)
            })
        })
    }

    /// That of `best` in the constraints' own units, and not in those by which it is ranked.
    fn violation(&self, best: &Best) -> f64 {
        if best.score.violation == 0.0 || best.inequalities.len() + best.equalities.len() == 0 {
            return best.score.violation;
        }
        // `min` makes NaN the largest violation.
        best.outputs()
            .excesses(0, |equality| self.allowance(equality))
            .fold(0.0, |sum, excess| sum + excess)
            .min(f64::MAX)
            + TIE
    }

    /// With several objectives, the feasible points that no other beats in all of them.
    pub fn front(&self) -> Vec<Solution> {
        let Some(Run::NsgaII(run)) = self.run.as_ref().filter(|_| self.settings.objectives > 1) else {
            return Vec::new();
        };
        run.front()
            .iter()
            .map(|member| self.solution(&member.point, member.objectives.iter(), member.score))
            .collect()
    }

    /// The options.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The variables.
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The points that have been told.
    pub fn evaluations(&self) -> u64 {
        self.evaluations
    }

    /// The batches that have been told.
    pub fn generations(&self) -> u64 {
        self.generations
    }
}
