//! The sines, cosines and tangents of a model: what each runs along, and which parameters are phases.

use std::f64::consts::TAU;

use evolute_core::{Expr, Family, Interval, Node, Op};

use crate::model::Model;
use crate::origins::is_far;
use crate::sample::Sample;

/// A wave that is faster than the rows must explain this many variances of one row's noise beyond its rivals.
/// Rounding in the inputs lets some alias of the true wave fit a little better by chance.
const ALIAS_MARGIN: f64 = 10.0;

/// A wave is a periodic function whose argument has a parameter and a column.
pub(crate) struct Wave {
    /// This is the root of its argument.
    pub argument: usize,
    /// This is its place among [`Waves::abscissas`].
    pub abscissa: usize,
}

/// An abscissa is what a wave's argument grows with: `t` in `sin(w*t + p)`, and `1/x` in `cos(k/x)`.
pub(crate) struct Abscissa {
    feature: usize,
    is_divisor: bool,
}

impl Abscissa {
    /// Returns its value on each of `rows` rows.
    pub fn values(&self, model: &Model, columns: &[impl AsRef<[f64]>], rows: usize) -> Vec<f64> {
        let value = |row: usize| {
            let value = model.tree.value(&model.expr, self.feature, &|column| columns[column].as_ref()[row]);
            if self.is_divisor { value.recip() } else { value }
        };
        (0..rows).map(value).collect()
    }
}

pub(crate) struct Waves {
    pub all: Vec<Wave>,
    /// They are all different.
    pub abscissas: Vec<Abscissa>,
}

impl Waves {
    pub fn of(model: &Model) -> Self {
        let expr = &model.expr;
        let tree = &model.tree;
        let mut waves = Self { all: Vec::new(), abscissas: Vec::new() };
        for argument in (0..expr.root()).filter(|&node| expr.nodes()[node + 1].is_in(Family::Periodic)) {
            let is_whole_feature = |&node: &usize| {
                tree.is_feature(node) && tree.parent[node].is_some_and(|parent| tree.below[parent] != 0)
            };
            let Some(feature) = expr.span(argument).find(is_whole_feature) else { continue };
            let is_divisor = expr.nodes()[feature + 1] == Node::Op(Op::Div);
            let is_same = |known: &Abscissa| {
                known.is_divisor == is_divisor && expr.subtree(known.feature) == expr.subtree(feature)
            };
            let abscissa = waves.abscissas.iter().position(is_same).unwrap_or_else(|| {
                waves.abscissas.push(Abscissa { feature, is_divisor });
                waves.abscissas.len() - 1
            });
            waves.all.push(Wave { argument, abscissa });
        }
        waves
    }
}

/// Returns what the loss of a wave is multiplied by, if it makes more `turns` than the `most` that evenly
/// spaced rows could show. The faster it is, the more such waves there are to fit the noise, so the penalty
/// grows as the gain of the luckiest of them would on `spare_rows`.
pub(crate) fn alias_penalty(turns: f64, most: f64, spare_rows: usize) -> f64 {
    let rows = spare_rows.max(1) as f64;
    if turns > most { (1.0 + ALIAS_MARGIN / rows) * (turns / most).powf(2.0 / rows) } else { 1.0 }
}

/// A phase is a parameter that is only ever added to the arguments of waves.
pub(crate) struct Phase {
    pub parameter: usize,
    /// This is the least change in it that changes nothing.
    pub turn: f64,
    /// It is shown near this value, which is 0, or the start of a far column from which it is taken.
    pub home: f64,
}

impl Phase {
    /// Finds the phases of `model`, at the values in `expr`.
    pub fn all(model: &Model, expr: &Expr, rows: &Sample) -> Vec<Self> {
        let phase = |parameter: usize| {
            let slopes = model.places[parameter].iter().map(|&place| slope(model, expr, parameter, place));
            let slopes: Vec<f64> = slopes.collect::<Option<_>>()?;
            let least = slopes.iter().copied().fold(f64::INFINITY, f64::min);
            let is_harmonic = |slope: &f64| (slope / least - (slope / least).round()).abs() < 1e-12;
            let phase = Self { parameter, turn: TAU / least, home: home(model, parameter, rows) };
            (phase.turn.is_normal() && slopes.iter().all(is_harmonic)).then_some(phase)
        };
        model.nonlinear().filter_map(phase).collect()
    }

    /// Moves each phase in `expr` by whole turns, as near to its home as its bounds allow.
    pub fn wrap_all(model: &Model, expr: &mut Expr, rows: &Sample) {
        for phase in Self::all(model, expr, rows) {
            let wrapped = phase.wrapped(model.get(expr, phase.parameter), model.bounds[phase.parameter]);
            if model.allows(phase.parameter, wrapped) {
                model.set(expr, phase.parameter, wrapped);
            }
        }
    }

    /// Returns `value` moved by whole turns, as near to its home as these bounds allow, or else as it is.
    pub fn wrapped(&self, value: f64, Interval { low, high }: Interval) -> f64 {
        let nearest = value - self.turn * ((value - self.home.clamp(low, high)) / self.turn).round();
        let choices = [nearest, nearest + self.turn, nearest - self.turn];
        choices.into_iter().find(|choice| (low..=high).contains(choice)).unwrap_or(value)
    }
}

/// Returns the size of the factor with which the parameter at `place` enters the nearest wave above it, if
/// that is the same on every row and for every value of the parameter.
fn slope(model: &Model, expr: &Expr, parameter: usize, place: usize) -> Option<f64> {
    let tree = &model.tree;
    let mut node = place;
    let mut slope = 1.0;
    loop {
        let parent = tree.parent[node]?;
        let [left, right, _] = tree.arguments[parent];
        let factor = |other: usize| {
            let is_constant = tree.column[other].is_none() && tree.below[other] >> parameter & 1 == 0;
            is_constant.then(|| tree.value(expr, other, &|_| f64::NAN).abs())
        };
        match expr.nodes()[parent] {
            Node::Op(Op::Add | Op::Sub | Op::Neg) => {}
            Node::Op(Op::Mul) => slope *= factor(if node == left { right } else { left })?,
            Node::Op(Op::Div) if node == left => slope /= factor(right)?,
            other => return other.is_in(Family::Periodic).then_some(slope),
        }
        node = parent;
    }
}

/// In `sin(w*(unix - start))`, the data determine a `start` among the rows far better than one near 0.
fn home(model: &Model, parameter: usize, rows: &Sample) -> f64 {
    let place = model.places[parameter][0];
    let Some(parent) = model.tree.parent[place] else { return 0.0 };
    let [left, right, _] = model.tree.arguments[parent];
    let nodes = model.expr.nodes();
    let (Node::Op(op @ (Op::Add | Op::Sub)), Node::Var(column)) =
        (nodes[parent], nodes[if place == left { right } else { left }])
    else {
        return 0.0;
    };
    let [least, greatest] = rows.ends[column as usize].map(|row| rows.data.columns[column as usize][row]);
    match (is_far(least, greatest), op) {
        (false, _) => 0.0,
        (true, Op::Sub) => least,
        (true, _) => -least,
    }
}
