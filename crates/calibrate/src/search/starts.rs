//! Draws starting values at the magnitudes at which each parameter matters.
//!
//! A blind draw over sixty decades would seldom put a peak among the rows. So the formula is walked
//! from its root with an aim for each subtree, which ends as the value of a parameter: the whole
//! should be near the target, the argument of a function should be moderate, and the two sides of a
//! sum should be alike in size or cancel on some row. The units of the table then make no difference.
//! A walk may keep to the rows of one stretch, and a wave may take its frequency from a periodogram.

use std::f64::consts::{PI, TAU};

use evolute_core::{Expr, Family, Halt, Interval, Node, Op, Rng};

use crate::model::waves::{Wave, Waves};
use crate::model::{Model, Set};
use crate::sample::{Rows, ends};
use crate::search::periodogram::peaks;

/// The share of waves that start at a frequency from a periodogram.
const TUNED: f64 = 0.6;
/// The first few frequencies of each periodogram outlast it, up to a number in all.
const LASTING: usize = 3;
const MOST_LASTING: usize = 24;

/// What the walk needs to know of a model.
pub(crate) struct Starts<'a> {
    pub model: &'a Model,
    pub rows: Rows,
    pub waves: Waves,
    /// For each of the waves' abscissas.
    spectra: Vec<Spectrum>,
    /// The different sets of nonlinear parameters that make up a subtree, such as those of one peak.
    groups: Vec<Set>,
}

/// The frequencies that periodograms have shown along one abscissa.
struct Spectrum {
    /// The abscissa on each row, and the rows of its least and greatest value.
    places: Vec<f64>,
    ends: [usize; 2],
    /// What the best fit lacks, likeliest first.
    latest: Vec<f64>,
    /// What earlier fits lacked, and a chain that starts again will need.
    earlier: Vec<f64>,
}

impl Spectrum {
    /// For the argument of a wave of this `frequency`.
    fn aim(&self, frequency: f64) -> Aim {
        let [from, row] = self.ends;
        Aim { value: TAU * frequency * (self.places[row] - self.places[from]), row, from: Some(from) }
    }
}

/// What a subtree should come to.
#[derive(Clone, Copy)]
struct Aim {
    value: f64,
    row: usize,
    /// If there is one, `value` is the change from this row.
    from: Option<usize>,
}

impl Aim {
    fn at(self, value: f64) -> Self {
        Self { value, ..self }
    }
}

impl<'a> Starts<'a> {
    pub fn new(model: &'a Model, rows: Rows) -> Self {
        let (nodes, tree) = (model.expr.nodes(), &model.tree);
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
        let (waves, mut spectra) = (Waves::of(model), Vec::new());
        for abscissa in &waves.abscissas {
            let places = abscissa.values(model, &rows.columns, rows.count());
            spectra.push(Spectrum { ends: ends(&places), places, latest: Vec::new(), earlier: Vec::new() });
        }
        Self { model, rows, waves, spectra, groups }
    }

    /// Has later starts favour the waves that `residuals` hold.
    pub fn learn_frequencies(&mut self, residuals: &[f64], halt: &Halt) {
        for Spectrum { places, latest, earlier, .. } in &mut self.spectra {
            earlier.extend(latest.iter().take(LASTING));
            earlier.truncate(MOST_LASTING);
            let found = peaks(places, residuals, self.rows.weights.as_deref(), halt);
            *latest = found.into_iter().map(|peak| peak.frequency).collect();
        }
    }

    /// Has later starts favour the frequencies that the waves of `expr` have.
    pub fn remember_frequencies(&mut self, expr: &Expr) {
        for wave in &self.waves.all {
            let spectrum = &self.spectra[wave.abscissa];
            let [first, last] = spectrum.ends.map(|row| self.value(expr, wave.argument, row));
            let frequency = (last - first).abs() / spectrum.aim(1.0).value;
            self.spectra[wave.abscissa].earlier.insert(0, frequency);
        }
    }

    /// New values for all the parameters.
    pub fn fresh(&self, rng: &mut Rng) -> Expr {
        self.redraw(&self.model.expr, Set::MAX, None, rng)
    }

    /// `expr` with new values for one or two of its parts, or with one parameter nudged. The new values
    /// suit the rows of `stretch`, if that is given.
    pub fn varied(&self, expr: &Expr, stretch: Option<&[usize]>, rng: &mut Rng) -> Expr {
        if self.groups.is_empty() {
            return expr.clone();
        }
        let group = *rng.pick(&self.groups);
        if stretch.is_none() && group.is_power_of_two() && rng.chance(0.3) {
            let (mut nudged, parameter) = (expr.clone(), group.trailing_zeros() as usize);
            let factor = 1.0 + rng.sign() * log_uniform(rng, 1e-4, 3.0);
            self.model.set(&mut nudged, parameter, self.model.get(expr, parameter) * factor);
            return nudged;
        }
        let second = if rng.chance(0.25) { *rng.pick(&self.groups) } else { 0 };
        self.redraw(expr, group | second, stretch, rng)
    }

    /// `expr` with one `wave` at this `frequency`, and at a random phase.
    pub fn tuned(&self, expr: &Expr, wave: &Wave, frequency: f64, rng: &mut Rng) -> Expr {
        let mut walk = Walk { starts: self, expr: expr.clone(), open: Set::MAX, stretch: None, rng };
        walk.draw(wave.argument, self.spectra[wave.abscissa].aim(frequency));
        walk.finish()
    }

    fn redraw(&self, expr: &Expr, open: Set, stretch: Option<&[usize]>, rng: &mut Rng) -> Expr {
        let mut walk = Walk { starts: self, expr: expr.clone(), open, stretch, rng };
        let row = walk.row();
        walk.draw(expr.root(), Aim { value: self.rows.target[row], row, from: None });
        walk.finish()
    }

    /// For each of the formula's waves, the turns that it makes across the rows, and the most that
    /// evenly spaced rows could show.
    pub fn turns(&self, expr: &Expr) -> impl Iterator<Item = (f64, f64)> {
        self.waves.all.iter().filter_map(|wave| {
            let column = self.model.tree.column[wave.argument]?;
            let [first, last] = self.rows.ends[column].map(|row| self.value(expr, wave.argument, row));
            Some(((last - first).abs() / TAU, self.rows.levels[column] / 2.0))
        })
    }

    fn value(&self, expr: &Expr, node: usize, row: usize) -> f64 {
        self.model.tree.value(expr, node, &|column| self.rows.columns[column][row])
    }
}

/// One draw, under way.
struct Walk<'a> {
    starts: &'a Starts<'a>,
    expr: Expr,
    /// The parameters that are still to be drawn.
    open: Set,
    /// The rows to keep to, in the order of some column.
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

    fn draw(&mut self, node: usize, aim: Aim) {
        if !self.is_open(node) {
            return;
        }
        let aim = if aim.value.is_normal() { aim } else { self.any_aim() };
        let Node::Op(op) = self.expr.nodes()[node] else {
            return self.assign(self.starts.model.tree.below[node].trailing_zeros() as usize, aim.value);
        };
        let [first, second, third] = self.starts.model.tree.arguments[node];
        let inner = match op {
            Op::Add | Op::Sub | Op::Min | Op::Max | Op::Less | Op::LessEqual | Op::Equal => {
                return self.sum(op, first, second, aim);
            }
            Op::Mul | Op::Div => return self.product(op, first, second, aim),
            Op::Pow => return self.power(first, second, aim),
            Op::Where => {
                return [first, second, third].into_iter().for_each(|argument| self.draw(argument, aim));
            }
            Op::Neg => aim.at(-aim.value),
            Op::Exp if self.rng.chance(0.25) => Aim { from: None, ..aim.at(aim.value.abs().ln()) },
            _ => match op.family() {
                Family::Arithmetic | Family::Piecewise => aim,
                Family::Root => aim.at(aim.value * aim.value),
                Family::Exponential | Family::Sigmoid => self.moderate(first),
                Family::Logarithmic => self.anywhere(1e-2, 1e3),
                Family::InverseSine => self.anywhere(1e-2, 1.0),
                Family::Periodic => self.wave(first),
                Family::Defined => unreachable!("a model holds built-in operators only"),
            },
        };
        self.draw(first, inner);
    }

    /// Also a comparison, a minimum or a maximum, which are about a difference.
    fn sum(&mut self, op: Op, left: usize, right: usize, aim: Aim) {
        let varies = |node: usize| self.starts.model.tree.column[node].is_some();
        let left_first = match (self.is_elastic(left), self.is_elastic(right)) {
            (true, true) if aim.from.is_some() && varies(left) != varies(right) => varies(left),
            (true, true) | (false, false) => self.rng.chance(0.5),
            (elastic, _) => !elastic,
        };
        let sign = |node: usize| if node == right && op != Op::Add { -1.0 } else { 1.0 };
        let (first, second) = if left_first { (left, right) } else { (right, left) };
        let is_arithmetic = matches!(op, Op::Add | Op::Sub);
        self.draw(first, aim.at(if is_arithmetic { sign(first) * aim.value } else { aim.value }));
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
            } else if choice < 0.6 && aim.from.is_none() {
                (aim.value - sign(first) * self.value(first, aim.row), aim.row)
            } else {
                let same = if self.rng.chance(0.7) { 1.0 } else { -1.0 };
                (there * same * (2.0 * self.rng.normal()).exp(), row)
            };
        self.draw(second, Aim { value: sign(second) * value, row, from: None });
    }

    fn product(&mut self, op: Op, left: usize, right: usize, aim: Aim) {
        let left_first = match (self.is_elastic(left), self.is_elastic(right)) {
            (true, true) | (false, false) => self.rng.chance(0.5),
            // A parameter of both sides may belong to the scale of the whole.
            (elastic, _) => {
                elastic
                    == (self.starts.model.tree.below[left] & self.starts.model.tree.below[right] & self.open
                        != 0
                        && self.rng.chance(0.3))
            }
        };
        let (first, second) = if left_first { (left, right) } else { (right, left) };
        let power = |node: usize| if node == right && op == Op::Div { -1 } else { 1 };
        if self.is_open(first) {
            let own =
                if self.rng.chance(0.3) { aim.at(aim.value.powi(power(first))) } else { self.any_aim() };
            self.draw(first, own);
        }
        let factor = |row| self.value(first, row).powi(power(first));
        let change = aim.from.map(|from| factor(aim.row) - factor(from)).filter(|change| *change != 0.0);
        let value = (aim.value / change.unwrap_or_else(|| factor(aim.row))).powi(power(second));
        self.draw(second, Aim { value, row: aim.row, from: aim.from.filter(|_| change.is_none()) });
    }

    fn power(&mut self, base: usize, exponent: usize, aim: Aim) {
        if self.is_open(exponent) {
            let own = if self.starts.model.tree.column[exponent].is_some() {
                self.moderate(exponent)
            } else {
                let sign = if self.rng.chance(0.7) { 1.0 } else { -1.0 };
                Aim { value: sign * self.rng.normal().exp(), row: aim.row, from: None }
            };
            self.draw(exponent, own);
        }
        let size = if self.starts.model.tree.column[exponent].is_some() {
            log_uniform(self.rng, 1e-3, 1e3)
        } else {
            aim.value.abs()
        };
        self.draw(base, aim.at(size.powf(self.value(exponent, aim.row).recip())));
    }

    fn assign(&mut self, parameter: usize, aimed: f64) {
        let model = self.starts.model;
        let mut value = if self.rng.chance(0.2) { aimed.abs() } else { aimed };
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

    /// For the argument of a function that flattens or overflows far from zero.
    fn moderate(&mut self, node: usize) -> Aim {
        let most = if self.rng.chance(0.7) { 30.0 } else { 3e3 };
        let aim = self.anywhere(0.1, most);
        let aim = aim.at(aim.value * self.rng.sign());
        match self.stretch {
            _ if self.rng.chance(0.5) => aim,
            Some(&[from, .., row]) => Aim { value: aim.value, row, from: Some(from) },
            _ => self.across(node, aim),
        }
    }

    /// For the argument of a wave: a frequency from a periodogram, or else up to half a turn from row
    /// to row, and seldom more, as uneven rows can show.
    fn wave(&mut self, node: usize) -> Aim {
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
            return spectrum.aim(if self.rng.chance(0.15) { frequency / 2.0 } else { frequency });
        }
        let levels =
            self.starts.model.tree.column[node].map_or(2.0, |column| self.starts.rows.levels[column]);
        let most = PI * levels * if self.rng.chance(0.1) { 20.0 } else { 1.0 };
        let aim = self.anywhere(0.5, most);
        let aim = if self.rng.chance(0.4) { aim.at(self.rng.uniform(0.0, most)) } else { aim };
        self.across(node, aim)
    }

    /// `aim` as the change from one end of the rows to the other.
    fn across(&self, node: usize, aim: Aim) -> Aim {
        let ends = self.starts.model.tree.column[node].map(|column| self.starts.rows.ends[column]);
        ends.map_or(aim, |[from, row]| Aim { value: aim.value, row, from: Some(from) })
    }

    /// For a subtree of which nothing is known: a size near 1, or near some value in the table.
    fn any_aim(&mut self) -> Aim {
        let (rows, aim) = (&self.starts.rows, self.anywhere(0.1, 10.0));
        let column = rows.columns.get(self.rng.below(rows.columns.len() + 1)).unwrap_or(&rows.target);
        if column[aim.row] != 0.0 && self.rng.chance(0.5) { aim.at(aim.value * column[aim.row]) } else { aim }
    }

    fn anywhere(&mut self, least: f64, most: f64) -> Aim {
        Aim { value: log_uniform(self.rng, least, most), row: self.row(), from: None }
    }

    fn row(&mut self) -> usize {
        match self.stretch {
            Some(rows) => *self.rng.pick(rows),
            None => self.rng.below(self.starts.rows.count()),
        }
    }

    fn value(&self, node: usize, row: usize) -> f64 {
        self.starts.value(&self.expr, node, row)
    }

    fn is_open(&self, node: usize) -> bool {
        self.starts.model.tree.below[node] & self.open != 0
    }

    /// Whether the open parameters can give the subtree any size. One that is not so is drawn
    /// first, and its neighbour adapts.
    fn is_elastic(&self, node: usize) -> bool {
        let [first, second, _] = self.starts.model.tree.arguments[node];
        self.is_open(node)
            && match self.expr.nodes()[node] {
                Node::Op(Op::Mul | Op::Div) => self.is_elastic(first) || self.is_elastic(second),
                Node::Op(Op::Add | Op::Sub) => self.is_elastic(first) && self.is_elastic(second),
                Node::Op(Op::Neg | Op::Abs | Op::Sqrt | Op::Pow) => self.is_elastic(first),
                other => other.arity() == 0,
            }
    }
}

fn log_uniform(rng: &mut Rng, least: f64, most: f64) -> f64 {
    rng.uniform(least.ln(), most.ln()).exp()
}
