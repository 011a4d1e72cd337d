//! Measures columns that lie far from zero, such as Unix time, from an origin among the rows.
//!
//! In `a*exp(k*year)` the smallest change in `k` must be undone by a vast one in `a`, and the terms
//! of a polynomial in Unix time differ only in their last digits. No search works there. But such a
//! formula describes the same curves from any origin, only with other values of some parameters. So
//! it is fitted as `a*exp(k*(year - 2008))`, and [`continuation`] carries the values back.
//!
//! Whether an origin may move is not read from the formula's spelling. It may if the formula's slope by
//! the origin is a combination of its slopes by the parameters, whatever their values are.

pub(crate) mod continuation;
mod slopes;

use evolute_core::{Expr, Halt, Interval, Node, Op, Rng};
use rayon::prelude::*;

use crate::model::{Model, Set};
use crate::sample::{Sample, ends};
use crate::search::starts::Starts;
use crate::solve::svd::Svd;
use crate::solve::triangle::norm;
use slopes::slopes;

/// A column is far from zero if that is more than this many of its ranges away.
const FAR: f64 = 2.0;
/// Origins are tried at this many sets of values. One of them may fail by rounding.
const TRIALS: usize = 8;
/// A smaller share of a slope is rounding.
const NEGLIGIBLE: f64 = 1e-6;

pub(crate) fn is_far(least: f64, greatest: f64) -> bool {
    least < greatest && least.abs().min(greatest.abs()) > FAR * (greatest - least)
}

/// A measure says how a feature `u` is measured from its origin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Measure {
    /// It becomes `u - origin`.
    Difference,
    /// The base of a power becomes `u/origin`.
    Ratio,
    /// A divisor becomes the factor `1/u - origin`.
    Reciprocal,
}

/// A site is a place in the formula at which a feature is far from zero.
#[derive(Clone, Copy, Debug)]
struct Site {
    node: usize,
    measure: Measure,
    origin: f64,
}

/// An origin is a constant that has been put into a formula at a site.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    /// This is the position of its constant.
    pub place: usize,
    measure: Measure,
    value: f64,
}

impl Origin {
    /// Returns the constant, a `share` of the way from the formula as it was given.
    pub fn at(self, share: f64) -> f64 {
        match self.measure {
            Measure::Ratio => self.value.powf(share),
            Measure::Difference | Measure::Reciprocal => self.value * share,
        }
    }

    /// Returns the derivative of [`Origin::at`] by the `share`.
    pub fn rate(self, share: f64) -> f64 {
        match self.measure {
            Measure::Ratio => self.at(share) * self.value.ln(),
            Measure::Difference | Measure::Reciprocal => self.value,
        }
    }
}

/// A centred model has its origins among the rows.
pub(crate) struct Centred {
    /// It has the same parameters. Those that are `moved` have no bounds.
    pub model: Model,
    pub origins: Vec<Origin>,
    /// The values of these parameters depend on the origins.
    pub moved: Vec<usize>,
}

impl Centred {
    /// Centres `model`, unless no feature is far from zero or an origin would change the model.
    pub fn new(model: &Model, rows: &Sample, seed: u64, halt: &Halt) -> Option<Self> {
        let mut sites = Vec::new();
        find_sites(model, rows, model.expr.root(), &mut sites);
        if sites.is_empty() {
            return None;
        }
        let everywhere = Self::at(model, &sites, Set::MAX);
        let scattered = rows.scattered(2 * model.places.len() + 32, &mut Rng::stream(seed, &[]));
        let starts = Starts::new(&everywhere.model, scattered);
        let trial = |index: usize| everywhere.trial(&starts, &mut Rng::stream(seed, &[index as u64]), halt);
        let trials: Vec<Trial> = (0..TRIALS).into_par_iter().filter_map(trial).collect();

        let mut chosen = vec![false; sites.len()];
        let mut moved = 0;
        for group in groups(model, &sites) {
            if group.iter().all(|&site| !chosen[site])
                && let Some(absorbing) = absorbers(&everywhere.model, &trials, &group)
            {
                group.iter().for_each(|&site| chosen[site] = true);
                moved |= absorbing;
            }
        }
        let sites: Vec<Site> =
            (0..sites.len()).filter(|&site| chosen[site]).map(|site| sites[site]).collect();
        (!sites.is_empty()).then(|| Self::at(model, &sites, moved))
    }

    /// Puts an origin at each of `sites`, which are in the formula's order.
    fn at(model: &Model, sites: &[Site], moved: Set) -> Self {
        let mut nodes = Vec::new();
        let mut origins = Vec::new();
        let mut follows_divisor = false;
        for (position, &node) in model.formula.nodes().iter().enumerate() {
            nodes.push(if std::mem::take(&mut follows_divisor) { Node::Op(Op::Mul) } else { node });
            let Some(&Site { measure, origin, .. }) = sites.iter().find(|site| site.node == position) else {
                continue;
            };
            if measure == Measure::Reciprocal {
                nodes.insert(nodes.len() - model.formula.span(position).len(), Node::Const(1.0));
                nodes.push(Node::Op(Op::Div));
                follows_divisor = true;
            }
            origins.push(Origin { place: nodes.len(), measure, value: origin });
            nodes.extend([
                Node::Const(origin),
                Node::Op(if measure == Measure::Ratio { Op::Div } else { Op::Sub }),
            ]);
        }
        let is_moved = |parameter: &usize| moved >> parameter & 1 == 1 && !model.is_fixed(*parameter);
        let moved: Vec<usize> = model.all().filter(is_moved).collect();
        let mut bounds = model.bounds.clone();
        for &parameter in &moved {
            bounds[parameter] = Interval::EVERYTHING;
        }
        Self { model: Model::new(&Expr::new(nodes), model.columns, bounds), origins, moved }
    }

    /// Returns the slopes at random values, with terms that are alike in size.
    fn trial(&self, starts: &Starts<'_>, rng: &mut Rng, halt: &Halt) -> Option<Trial> {
        let model = &self.model;
        let rows = &starts.rows;
        let origins = self.origins.iter().map(|origin| vec![origin.place]);
        let places: Vec<Vec<usize>> = model.places.iter().cloned().chain(origins).collect();
        let slopes_at = |expr: &Expr| rows.data.with_data(|data| slopes(expr, &places, data));
        // Many values are outside a formula's domain, or flatten it.
        for _ in 0..8 {
            if halt.is_due() {
                break;
            }
            let mut expr = starts.fresh(rng);
            let terms = slopes_at(&expr);
            for parameter in self.moved.iter().copied().filter(|&parameter| model.is_linear(parameter)) {
                model.set(
                    &mut expr,
                    parameter,
                    rng.sign() * rng.uniform(0.5, 1.0) / norm(terms[parameter].iter().copied()),
                );
            }
            let mut columns = slopes_at(&expr);
            let residuals = columns.pop()?;
            let by_origin = columns.split_off(model.places.len());
            let is_alive = |column: &Vec<f64>| column.iter().filter(|slope| slope.is_normal()).count() > 8;
            if residuals.iter().all(|residual| residual.is_finite()) && by_origin.iter().any(is_alive) {
                return Some(Trial { by_parameters: Svd::of(&columns, &self.moved), by_origin });
            }
        }
        None
    }
}

/// A trial holds a formula's slopes on some rows, at one set of values.
struct Trial {
    /// These are the slopes by all the parameters that are not fixed.
    by_parameters: Svd,
    by_origin: Vec<Vec<f64>>,
}

/// Returns the parameters that make up for a move of the origins in `group` together, if any can.
fn absorbers(model: &Model, trials: &[Trial], group: &[usize]) -> Option<Set> {
    let free: Vec<usize> = model.all().filter(|&parameter| !model.is_fixed(parameter)).collect();
    let mut votes = vec![0; free.len()];
    let mut passes = 0;
    let mut failures = 0;
    for Trial { by_parameters, by_origin } in trials {
        let row_slope = |row: usize| group.iter().map(|&site| by_origin[site][row]).sum();
        let mut slope: Vec<f64> = (0..by_origin[0].len()).map(row_slope).collect();
        let length = norm(slope.iter().copied());
        if !length.is_normal() {
            continue;
        }
        slope.iter_mut().for_each(|entry| *entry /= length);
        if norm(by_parameters.unexplained(&slope).into_iter()) > NEGLIGIBLE {
            failures += 1;
            continue;
        }
        passes += 1;
        let changes = by_parameters.solve(&slope);
        for ((votes, change), length) in votes.iter_mut().zip(changes).zip(&by_parameters.lengths) {
            *votes += usize::from((change * length).abs() > NEGLIGIBLE);
        }
    }
    let voted = free.iter().zip(votes).filter(|&(_, votes)| 3 * votes >= passes);
    (failures <= 1 && passes >= 3).then(|| voted.map(|(parameter, _)| 1 << parameter).sum())
}

/// Returns the sets of sites whose origins might move together, largest first: all those of one feature,
/// those inside functions, those outside, and each by itself.
fn groups(model: &Model, sites: &[Site]) -> Vec<Vec<usize>> {
    let expr = &model.expr;
    let tree = &model.tree;
    let is_inside = |&site: &usize| {
        std::iter::successors(tree.parent[sites[site].node], |&node| tree.parent[node])
            .any(|node| matches!(expr.nodes()[node], Node::Op(op) if op.arity() == 1 && op != Op::Neg))
    };
    let feature = |site: usize| (sites[site].measure, &expr.nodes()[expr.span(sites[site].node)]);
    let mut groups = Vec::new();
    for first in 0..sites.len() {
        let alike: Vec<usize> = (0..sites.len()).filter(|&site| feature(site) == feature(first)).collect();
        if alike[0] == first {
            let (inside, outside) = alike.iter().copied().partition(is_inside);
            groups.extend([alike.clone(), inside, outside]);
            groups.extend(alike.into_iter().map(|site| vec![site]));
        }
    }
    groups.retain(|group| !group.is_empty());
    groups
}

/// Appends the sites in the subtree at `node`, in the formula's order. A feature that is a side of a
/// sum or a comparison is none: it has an origin already, as in `unix - start`.
fn find_sites(model: &Model, rows: &Sample, node: usize, sites: &mut Vec<Site>) {
    let expr = &model.expr;
    let tree = &model.tree;
    if tree.column[node].is_none() {
        return;
    }
    let Node::Op(op) = expr.nodes()[node] else {
        return sites.extend(site(model, rows, node, Measure::Difference));
    };
    let [left, right, _] = tree.arguments[node];
    let is_polynomial = match op {
        Op::Mul | Op::Neg | Op::Exp => true,
        Op::Div => tree.column[right].is_none(),
        Op::Pow => expr.constant_at(right).is_some_and(|power| power >= 1.0 && power.fract() == 0.0),
        _ => false,
    };
    if tree.is_feature(node) && !is_polynomial {
        return sites.extend(site(model, rows, node, Measure::Difference));
    }
    for &argument in &tree.arguments[node][..op.arity()] {
        match op {
            _ if !tree.is_feature(argument) => find_sites(model, rows, argument, sites),
            Op::Add | Op::Sub | Op::Min | Op::Max | Op::Less | Op::LessEqual | Op::Equal | Op::Where => {}
            Op::Div if argument == right => sites.extend(site(model, rows, right, Measure::Reciprocal)),
            Op::Pow if argument == left && !is_polynomial => {
                sites.extend(site(model, rows, left, Measure::Ratio))
            }
            _ => find_sites(model, rows, argument, sites),
        }
    }
}

/// Returns the feature at `node` as a site, if it is far from zero by this `measure`.
fn site(model: &Model, rows: &Sample, node: usize, measure: Measure) -> Option<Site> {
    let value = |row: usize| {
        let value = model.tree.value(&model.expr, node, &|column| rows.data.columns[column][row]);
        if measure == Measure::Reciprocal { value.recip() } else { value }
    };
    let values: Vec<f64> = (0..rows.data.count()).map(value).collect();
    let [least, greatest] = ends(&values).map(|row| values[row]);
    let is_far =
        if measure == Measure::Ratio { is_far(least.ln(), greatest.ln()) } else { is_far(least, greatest) };
    is_far.then_some(Site { node, measure, origin: least })
}
