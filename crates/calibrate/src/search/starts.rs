//! Draws starting values at the magnitudes at which each parameter matters.
//!
//! A blind draw over sixty decades would seldom put a peak among the rows. So the formula is walked
//! from its root with a goal for each subtree, which ends as the value of a parameter: the whole
//! should be near the target, the argument of a function should be moderate, and the two sides of a
//! sum should be alike in size or cancel on some row. The units of the table then make no difference.
//! A walk may keep to the rows of one stretch, and a wave may take its frequency from a periodogram.

use std::f64::consts::{PI, TAU};

use evolute_core::{Expr, Family, Halt, Interval, Node, Op, Rng};

use crate::model::waves::{Wave, Waves};
use crate::model::{Model, Set};
use crate::sample::{Sample, ends};
use crate::search::periodogram::peaks;

/// This share of waves start at a frequency from a periodogram.
const TUNED: f64 = 0.6;
/// The first few frequencies of each periodogram outlast it, up to a number in all.
const LASTING: usize = 3;
const MAX_LASTING: usize = 24;

/// This holds what the walk needs to know of a model.
pub(crate) struct Starts<'a> {
    pub model: &'a Model,
    pub rows: Sample,
    pub waves: Waves,
    /// There is one for each of the waves' abscissas.
    spectra: Vec<Spectrum>,
    /// These are the different sets of nonlinear parameters that make up a subtree, such as those of one
    /// peak.
    groups: Vec<Set>,
}

/// A spectrum holds the frequencies that periodograms have shown along one abscissa.
struct Spectrum {
    /// These are the abscissa on each row, and the rows of its least and greatest value.
    places: Vec<f64>,
    ends: [usize; 2],
    /// The best fit lacks these frequencies. The likeliest comes first.
    latest: Vec<f64>,
    /// Earlier fits lacked these frequencies, and a chain that starts again will need them.
    earlier: Vec<f64>,
}

impl Spectrum {
    /// Returns the goal for the argument of a wave of this `frequency`.
    fn goal(&self, frequency: f64) -> Goal {
        let [from, row] = self.ends;
        Goal { value: TAU * frequency * (self.places[row] - self.places[from]), row, from: Some(from) }
    }
}

/// A goal is the value that a subtree should come to on one row.
#[derive(Clone, Copy)]
struct Goal {
    value: f64,
    row: usize,
    /// If there is one, `value` is the change from this row.
    from: Option<usize>,
}

impl Goal {
    fn at(self, value: f64) -> Self {
        Self { value, ..self }
    }
}

impl<'a> Starts<'a> {
    pub fn new(model: &'a Model, rows: Sample) -> Self {
        let nodes = model.expr.nodes();
        let tree = &model.tree;
        let nonlinear: Set = model.nonlinear().map(|parameter| 1 << parameter).sum();
        // In a long sum each prefix is a subtree, and those would crowd out the terms.
        let is_sum = |position: usize| matches!(nodes[position], Node::Op(Op::Add | Op::Sub));
        let prefix = |position: usize| is_sum(position) && is_sum(tree.arguments[position][0]);
        let mut groups: Vec<Set> = (0..nodes.len())
            .filter(|&node| !prefix(node))
            .map(|node| tree.below[node] & nonlinear)
            .filter(|&group| group != 0)
            .collect();
        groups.sort_unstable();
        groups.dedup();
        let waves = Waves::of(model);
        let mut spectra = Vec::new();
        for abscissa in &waves.abscissas {
            let places = abscissa.values(model, &rows.data.columns, rows.data.count());
            spectra.push(Spectrum { ends: ends(&places), places, latest: Vec::new(), earlier: Vec::new() });
        }
        Self { model, rows, waves, spectra, groups }
    }

    /// Has later starts favour the waves that `residuals` hold.
    pub fn learn_frequencies(&mut self, residuals: &[f64], halt: &Halt) {
        for Spectrum { places, latest, earlier, .. } in &mut self.spectra {
            earlier.extend(latest.iter().take(LASTING));
            earlier.truncate(MAX_LASTING);
            let found = peaks(places, residuals, self.rows.data.weights.as_deref(), halt);
            *latest = found.into_iter().map(|peak| peak.frequency).collect();
        }
    }

    /// Has later starts favour the frequencies that the waves of `expr` have.
    pub fn remember_frequencies(&mut self, expr: &Expr) {
        for wave in &self.waves.all {
            let spectrum = &self.spectra[wave.abscissa];
            let [first, last] = spectrum.ends.map(|row| self.value(expr, wave.argument, row));
            let frequency = (last - first).abs() / spectrum.goal(1.0).value;
            self.spectra[wave.abscissa].earlier.insert(0, frequency);
        }
    }

    /// Draws new values for all the parameters.
    pub fn fresh(&self, rng: &mut Rng) -> Expr {
        self.redraw(&self.model.expr, Set::MAX, None, rng)
    }

    /// Returns `expr` with new values for one or two of its parts, or with one parameter nudged. The new
    /// values suit the rows of `stretch`, if that is given.
    pub fn varied(&self, expr: &Expr, stretch: Option<&[usize]>, rng: &mut Rng) -> Expr {
        if self.groups.is_empty() {
            return expr.clone();
        }
        let group = *rng.pick(&self.groups);
        if stretch.is_none() && group.is_power_of_two() && rng.chance(0.3) {
            let mut nudged = expr.clone();
            let parameter = group.trailing_zeros() as usize;
            let factor = 1.0 + rng.sign() * log_uniform(rng, 1e-4, 3.0);
            self.model.set(&mut nudged, parameter, self.model.get(expr, parameter) * factor);
            return nudged;
        }
        let second = if rng.chance(0.25) { *rng.pick(&self.groups) } else { 0 };
        self.redraw(expr, group | second, stretch, rng)
    }

    /// Returns `expr` with one `wave` at this `frequency`, and at a random phase.
    pub fn tuned(&self, expr: &Expr, wave: &Wave, frequency: f64, rng: &mut Rng) -> Expr {
        let mut walk = Walk { starts: self, expr: expr.clone(), open: Set::MAX, stretch: None, rng };
        walk.draw(wave.argument, self.spectra[wave.abscissa].goal(frequency));
        walk.finish()
    }

    fn redraw(&self, expr: &Expr, open: Set, stretch: Option<&[usize]>, rng: &mut Rng) -> Expr {
        let mut walk = Walk { starts: self, expr: expr.clone(), open, stretch, rng };
        let row = walk.row();
        walk.draw(expr.root(), Goal { value: self.rows.data.target[row], row, from: None });
        walk.finish()
    }

    /// Returns, for each of the formula's waves, the turns that it makes across the rows, and the most that
    /// evenly spaced rows could show.
    pub fn turns(&self, expr: &Expr) -> impl Iterator<Item = (f64, f64)> {
        self.waves.all.iter().filter_map(|wave| {
            let column = self.model.tree.column[wave.argument]?;
            let [first, last] = self.rows.ends[column].map(|row| self.value(expr, wave.argument, row));
            Some(((last - first).abs() / TAU, self.rows.levels[column] / 2.0))
        })
    }

    fn value(&self, expr: &Expr, node: usize, row: usize) -> f64 {
        self.model.tree.value(expr, node, &|column| self.rows.data.columns[column][row])
    }
}

/// A walk is one draw, under way.
struct Walk<'a> {
    starts: &'a Starts<'a>,
    expr: Expr,
    /// These parameters are still to be drawn.
    open: Set,
    /// The walk keeps to these rows, which are in the order of some column.
    stretch: Option<&'a [usize]>,
    rng: &'a mut Rng,
}

impl Walk<'_> {
    /// The solve for the linear parameters starts from 0, so that its residual cannot cancel.
    fn finish(mut self) -> Expr {
        let linear = &self.starts.model.linear;
        linear.store(&mut self.expr, &vec![0.0; linear.count()]);
        self.expr
    }

    fn draw(&mut self, node: usize, goal: Goal) {
        if !self.is_open(node) {
            return;
        }
        let goal = if goal.value.is_normal() { goal } else { self.any_goal() };
        let Node::Op(op) = self.expr.nodes()[node] else {
            return self.assign(self.starts.model.tree.below[node].trailing_zeros() as usize, goal.value);
        };
        let [first, second, third] = self.starts.model.tree.arguments[node];
        let inner = match op {
            Op::Add | Op::Sub | Op::Min | Op::Max | Op::Less | Op::LessEqual | Op::Equal => {
                return self.sum(op, first, second, goal);
            }
            Op::Mul | Op::Div => return self.product(op, first, second, goal),
            Op::Pow => return self.power(first, second, goal),
            Op::Where => {
                return [first, second, third].into_iter().for_each(|argument| self.draw(argument, goal));
            }
            Op::Voigt => return self.profile(first, [second, third]),
            Op::Gamma | Op::LogGamma => self.anywhere(0.1, 1e2),
            Op::J0 | Op::J1 => self.wave(first),
            Op::Neg => goal.at(-goal.value),
            Op::Exp if self.rng.chance(0.25) => Goal { from: None, ..goal.at(goal.value.abs().ln()) },
            _ => match op.family() {
                Family::Arithmetic | Family::Piecewise => goal,
                Family::Root => goal.at(goal.value * goal.value),
                Family::Exponential | Family::Sigmoid | Family::Special => self.moderate(first),
                Family::Logarithmic => self.anywhere(1e-2, 1e3),
                Family::InverseSine => self.anywhere(1e-2, 1.0),
                Family::Periodic => self.wave(first),
                Family::Defined => unreachable!("a model holds built-in operators only"),
            },
        };
        self.draw(first, inner);
    }

    /// Draws both sides of a sum, or of a comparison, a minimum or a maximum, which are about a difference
    /// too.
    fn sum(&mut self, op: Op, left: usize, right: usize, goal: Goal) {
        let varies = |node: usize| self.starts.model.tree.column[node].is_some();
        let left_first = match (self.is_scalable(left), self.is_scalable(right)) {
            (true, true) if goal.from.is_some() && varies(left) != varies(right) => varies(left),
            (true, true) | (false, false) => self.rng.chance(0.5),
            (scalable, _) => !scalable,
        };
        let sign = |node: usize| if node == right && op != Op::Add { -1.0 } else { 1.0 };
        let (first, second) = if left_first { (left, right) } else { (right, left) };
        let is_arithmetic = matches!(op, Op::Add | Op::Sub);
        self.draw(first, goal.at(if is_arithmetic { sign(first) * goal.value } else { goal.value }));
        if !self.is_open(second) {
            return;
        }
        let row = self.row();
        let there = sign(first) * self.value(first, row);
        let choice = self.rng.uniform(0.0, 1.0);
        let (value, row) =
            if choice < if varies(first) != varies(second) { 0.5 } else { 0.1 } || !is_arithmetic {
                // Not exactly, or a divisor would be zero on that row.
                (-there * (1.0 + self.rng.sign() * log_uniform(self.rng, 1e-9, 1e-2)), row)
            } else if choice < 0.6 && goal.from.is_none() {
                (goal.value - sign(first) * self.value(first, goal.row), goal.row)
            } else {
                let same = if self.rng.chance(0.7) { 1.0 } else { -1.0 };
                (there * same * (2.0 * self.rng.normal()).exp(), row)
            };
        self.draw(second, Goal { value: sign(second) * value, row, from: None });
    }

    fn product(&mut self, op: Op, left: usize, right: usize, goal: Goal) {
        let left_first = match (self.is_scalable(left), self.is_scalable(right)) {
            (true, true) | (false, false) => self.rng.chance(0.5),
            // A parameter of both sides may belong to the scale of the whole.
            (scalable, _) => {
                scalable
                    == (self.starts.model.tree.below[left] & self.starts.model.tree.below[right] & self.open
                        != 0
                        && self.rng.chance(0.3))
            }
        };
        let (first, second) = if left_first { (left, right) } else { (right, left) };
        let power = |node: usize| if node == right && op == Op::Div { -1 } else { 1 };
        if self.is_open(first) {
            let own =
                if self.rng.chance(0.3) { goal.at(goal.value.powi(power(first))) } else { self.any_goal() };
            self.draw(first, own);
        }
        let factor = |row| self.value(first, row).powi(power(first));
        let change = goal.from.map(|from| factor(goal.row) - factor(from)).filter(|change| *change != 0.0);
        let value = (goal.value / change.unwrap_or_else(|| factor(goal.row))).powi(power(second));
        self.draw(
            second,
            Goal { value, row: goal.row, from: if change.is_none() { goal.from } else { None } },
        );
    }

    fn power(&mut self, base: usize, exponent: usize, goal: Goal) {
        if self.is_open(exponent) {
            let own = if self.starts.model.tree.column[exponent].is_some() {
                self.moderate(exponent)
            } else {
                let sign = if self.rng.chance(0.7) { 1.0 } else { -1.0 };
                Goal { value: sign * self.rng.normal().exp(), row: goal.row, from: None }
            };
            self.draw(exponent, own);
        }
        let size = if self.starts.model.tree.column[exponent].is_some() {
            log_uniform(self.rng, 1e-3, 1e3)
        } else {
            goal.value.abs()
        };
        self.draw(base, goal.at(size.powf(self.value(exponent, goal.row).recip())));
    }

    /// Draws a line's `offset` from its centre, and then `widths` that are below the offset of some row.
    fn profile(&mut self, offset: usize, widths: [usize; 2]) {
        let goal = self.moderate(offset);
        let known = widths.iter().filter(|&&width| !self.is_open(width));
        let known: f64 = known.map(|&width| self.value(width, goal.row).abs()).sum();
        self.draw(offset, if known > 0.0 { goal.at(goal.value * known) } else { goal });
        let Goal { value: share, row, .. } = self.anywhere(0.02, 1.0);
        let reach = share * self.value(offset, row).abs();
        for width in widths {
            let value = reach * log_uniform(self.rng, 0.2, 1.0);
            self.draw(width, Goal { value, row, from: None });
        }
    }

    fn assign(&mut self, parameter: usize, wanted: f64) {
        let model = self.starts.model;
        let mut value = if self.rng.chance(0.2) { wanted.abs() } else { wanted };
        if self.rng.chance(0.05) {
            value *= (5.0 * self.rng.normal()).exp();
        }
        let allowed = [value, -value].into_iter().find(|&value| model.allows(parameter, value));
        let value = allowed.unwrap_or_else(|| match model.bounds[parameter] {
            Interval { low, high } if (high - low).is_finite() => self.rng.uniform(low, high),
            Interval { low, .. } if low > value => low + low.abs() * log_uniform(self.rng, 1e-3, 1e2),
            Interval { high, .. } => high - high.abs() * log_uniform(self.rng, 1e-3, 1e2),
        });
        model.set(&mut self.expr, parameter, value);
        self.open &= !(1 << parameter);
    }

    /// Draws a goal for the argument of a function that flattens or overflows far from zero.
    fn moderate(&mut self, node: usize) -> Goal {
        let most = if self.rng.chance(0.7) { 30.0 } else { 3e3 };
        let goal = self.anywhere(0.1, most);
        let goal = goal.at(goal.value * self.rng.sign());
        match self.stretch {
            _ if self.rng.chance(0.5) => goal,
            Some(&[from, .., row]) => Goal { value: goal.value, row, from: Some(from) },
            _ => self.across(node, goal),
        }
    }

    /// Draws a goal for the argument of a wave: a frequency from a periodogram, or else up to half a turn
    /// from row to row, and seldom more, as uneven rows can show.
    fn wave(&mut self, node: usize) -> Goal {
        let wave = self.starts.waves.all.iter().find(|wave| wave.argument == node);
        if let Some(spectrum) = wave.map(|wave| &self.starts.spectra[wave.abscissa])
            && !spectrum.latest.is_empty()
            && self.rng.chance(TUNED)
        {
            let frequency = if !spectrum.earlier.is_empty() && self.rng.chance(0.5) {
                *self.rng.pick(&spectrum.earlier)
            } else {
                spectrum.latest[(self.rng.uniform(0.0, 1.0).powi(2) * spectrum.latest.len() as f64) as usize]
            };
            // The square or the size of a wave shows at twice its frequency.
            return spectrum.goal(if self.rng.chance(0.15) { frequency / 2.0 } else { frequency });
        }
        let levels =
            self.starts.model.tree.column[node].map_or(2.0, |column| self.starts.rows.levels[column]);
        let most = PI * levels * if self.rng.chance(0.1) { 20.0 } else { 1.0 };
        let goal = self.anywhere(0.5, most);
        let goal = if self.rng.chance(0.4) { goal.at(self.rng.uniform(0.0, most)) } else { goal };
        self.across(node, goal)
    }

    /// Returns `goal` as the change from one end of the rows to the other.
    fn across(&self, node: usize, goal: Goal) -> Goal {
        let ends = self.starts.model.tree.column[node].map(|column| self.starts.rows.ends[column]);
        ends.map_or(goal, |[from, row]| Goal { value: goal.value, row, from: Some(from) })
    }

    /// Draws a goal for a subtree of which nothing is known: a size near 1, or near some value in the table.
    fn any_goal(&mut self) -> Goal {
        let rows = &self.starts.rows;
        let goal = self.anywhere(0.1, 10.0);
        let column =
            rows.data.columns.get(self.rng.below(rows.data.columns.len() + 1)).unwrap_or(&rows.data.target);
        if column[goal.row] != 0.0 && self.rng.chance(0.5) {
            goal.at(goal.value * column[goal.row])
        } else {
            goal
        }
    }

    fn anywhere(&mut self, least: f64, most: f64) -> Goal {
        Goal { value: log_uniform(self.rng, least, most), row: self.row(), from: None }
    }

    fn row(&mut self) -> usize {
        match self.stretch {
            Some(rows) => *self.rng.pick(rows),
            None => self.rng.below(self.starts.rows.data.count()),
        }
    }

    fn value(&self, node: usize, row: usize) -> f64 {
        self.starts.value(&self.expr, node, row)
    }

    fn is_open(&self, node: usize) -> bool {
        self.starts.model.tree.below[node] & self.open != 0
    }

    /// Says whether the open parameters can give the subtree any size. One that is not so is drawn first, and
    /// its neighbour adapts.
    fn is_scalable(&self, node: usize) -> bool {
        let [first, second, _] = self.starts.model.tree.arguments[node];
        self.is_open(node)
            && match self.expr.nodes()[node] {
                Node::Op(Op::Mul | Op::Div) => self.is_scalable(first) || self.is_scalable(second),
                Node::Op(Op::Add | Op::Sub) => self.is_scalable(first) && self.is_scalable(second),
                Node::Op(Op::Neg | Op::Abs | Op::Sqrt | Op::Pow) => self.is_scalable(first),
                other => other.arity() == 0,
            }
    }
}

pub(crate) fn log_uniform(rng: &mut Rng, least: f64, most: f64) -> f64 {
    rng.uniform(least.ln(), most.ln()).exp()
}
