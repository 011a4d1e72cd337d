//! Every small formula over some leaves, from the cheapest up.
//!
//! A formula's values are computed from those of its arguments, so subtrees are shared. One whose values another has
//! already is masked, and so is never an argument either. A leaf costs 1, and so does an arithmetic operator.

use std::collections::HashSet;
use std::ops::Range;

use evolute_core::{BackendError, Expr, Family, Op, Precision, Program, Rng, mix};

use super::Sample;
use super::pool::typical_size;

const DEAREST: usize = 10;
/// What a function costs further if its argument holds one.
const NESTING_COST: usize = 2;
/// Two terms are added only if their sizes are within this factor, or one would hide the other.
const COMPARABLE: f64 = 1e4;
/// So many rows tell two formulas apart.
const COMPARED_ROWS: usize = 64;

/// A formula and its values on the screened rows.
pub(super) struct Entry {
    pub formula: Expr,
    pub values: Vec<f64>,
    pub kind: Kind,
    /// The typical magnitude of the values.
    size: f64,
    has_function: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Monomial,
    Sum,
    Other,
}

/// A formula of one argument, which is its variable 0.
struct Unary {
    formula: Expr,
    form: Form,
    cost: usize,
    /// The typical sizes of an argument at which it is of use.
    sizes: Range<f64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Function,
    WholePower,
    Shift,
    Multiple,
}

struct Levels<'a> {
    sample: &'a Sample<'a>,
    /// The formulas of each cost so far.
    levels: Vec<Vec<Entry>>,
    seen: Seen,
}

/// The fingerprints of the formulas so far.
#[derive(Default)]
struct Seen(HashSet<u64>);

/// The formulas over some `leaves` of each cost, and at most `room` in all. Those of the last cost are taken at random.
pub(super) fn by_cost(
    sample: &Sample<'_>,
    leaves: &[Expr],
    mut room: usize,
) -> Result<Vec<Vec<Entry>>, BackendError> {
    let mut seen = Seen::default();
    let leaf = |(leaf, values): (&Expr, Vec<f64>)| seen.entry(values, || leaf.clone(), Kind::Monomial, false);
    let leaves = leaves.iter().zip(sample.values(leaves, sample.screened_rows())?).filter_map(leaf).collect();
    let mut levels = Levels { sample, levels: vec![Vec::new(), leaves], seen };
    let unaries = unaries(sample);
    while room > 0 && levels.levels.len() <= DEAREST {
        let mut level = Vec::new();
        for unary in &unaries {
            level.extend(levels.next_under(unary)?);
        }
        level.extend(levels.next_joined(room.saturating_sub(level.len())));
        level.truncate(room);
        room -= level.len();
        levels.levels.push(level);
    }
    Ok(levels.levels)
}

/// The functions, powers, shifts and multiples that the operators can spell.
fn unaries(sample: &Sample<'_>) -> Vec<Unary> {
    let operators = sample.operators;
    let x = || Expr::variable(0);
    let any_size = |formula, form, cost| Unary { formula, form, cost, sizes: 0.0..f64::INFINITY };
    let function = |op: Op, argument: Expr| {
        let sizes = match op.family() {
            Family::Periodic => COMPARABLE.recip()..COMPARABLE,
            Family::Exponential | Family::Sigmoid => COMPARABLE.recip()..64.0,
            _ => 0.0..f64::INFINITY,
        };
        let cost = if op.family() == Family::Sigmoid { 3 } else { 2 };
        Unary { formula: argument.apply(op, &[]), form: Form::Function, cost, sizes }
    };
    let shift =
        |formula| Unary { formula, form: Form::Shift, cost: 2, sizes: COMPARABLE.recip()..COMPARABLE };

    let rare = [&operators.rare(), operators.reserved()].concat();
    let usual = operators.functions().into_iter().filter(|op| op.arity() == 1 && !rare.contains(op));
    let mut unaries = Vec::from_iter(usual.map(|op| function(op, x())));
    unaries.extend([
        any_size(x().pow(2.0), Form::WholePower, 1),
        any_size(x().pow(-1.0), Form::WholePower, 1),
        any_size(x().pow(-0.5), Form::Function, 2),
        any_size(x().pow(-2.0), Form::WholePower, 2),
        function(Op::Exp, x() * -1.0),
        shift(x() + 1.0),
        shift(x() - 1.0),
        shift(Expr::constant(1.0) - x()),
        any_size(x() * 2.0, Form::Multiple, 3),
        any_size(x() * 0.5, Form::Multiple, 3),
    ]);
    unaries.retain(|unary| operators.admit(sample.algebra.simplify(&unary.formula).nodes()));
    unaries
}

/// A hash of `values` times `scale`, which rounding seldom changes.
pub(super) fn fingerprint(values: &[f64], scale: f64) -> u64 {
    // The half step keeps round numbers away from the edges of their cells.
    let rounded = |value: &f64| (value * scale + 0.0).to_bits().wrapping_add(1 << 21) >> 22;
    values.iter().take(COMPARED_ROWS).map(rounded).fold(0, mix)
}

impl Levels<'_> {
    /// The formulas of the next cost that have `unary` at their root.
    fn next_under(&mut self, unary: &Unary) -> Result<Vec<Entry>, BackendError> {
        let is_function = unary.form == Form::Function;
        let mut arguments = Vec::new();
        for (cost, level) in self.levels.iter().enumerate() {
            let suits = |argument: &&Entry| {
                let nesting = if is_function && argument.has_function { NESTING_COST } else { 0 };
                cost + unary.cost + nesting == self.levels.len() && unary.sizes.contains(&argument.size)
            };
            arguments.extend(level.iter().filter(suits));
        }
        let column = Vec::from_iter(arguments.iter().flat_map(|argument| argument.values.iter().copied()));
        let program = [Program::compile(&unary.formula)];
        let values = self.sample.cpu.evaluate(&program, &[&column], column.len(), Precision::F64)?;
        let entry = |(argument, values): (&Entry, &[f64])| {
            let kind = match (unary.form, argument.kind) {
                (Form::Shift, _) => Kind::Sum,
                (Form::Multiple, kind) | (Form::WholePower, kind @ Kind::Monomial) => kind,
                _ => Kind::Other,
            };
            let formula = || unary.formula.substitute(|_| argument.formula.clone());
            self.seen.entry(values.to_vec(), formula, kind, is_function || argument.has_function)
        };
        Ok(arguments.into_iter().zip(values.chunks(self.sample.screened_rows())).filter_map(entry).collect())
    }

    /// At most `count` of the sums, differences, products and quotients of the next cost, in random order.
    fn next_joined(&mut self, count: usize) -> Vec<Entry> {
        let cost = self.levels.len();
        let divides = self.sample.operators.divides();
        let mut joins = Vec::new();
        for left_cost in 1..cost - 1 {
            let right_cost = cost - 1 - left_cost;
            for (left_place, left) in self.levels[left_cost].iter().enumerate() {
                for (right_place, right) in self.levels[right_cost].iter().enumerate() {
                    let is_in_order = (left_cost, left_place) < (right_cost, right_place);
                    let adds = left.size < COMPARABLE * right.size && right.size < COMPARABLE * left.size;
                    let ops = [
                        (Op::Add, adds && is_in_order),
                        (Op::Sub, adds),
                        (Op::Mul, is_in_order),
                        (Op::Div, divides),
                    ];
                    joins.extend(
                        ops.into_iter().filter(|(_, is_due)| *is_due).map(|(op, _)| (op, left, right)),
                    );
                }
            }
        }
        let entry = |place: usize| {
            let (op, left, right) = joins[place];
            let values =
                left.values.iter().zip(&right.values).map(|(&a, &b)| op.value([a, b, 0.0])).collect();
            let kind = match (op, left.kind, right.kind) {
                (Op::Add | Op::Sub, ..) => Kind::Sum,
                (_, Kind::Monomial, Kind::Monomial) => Kind::Monomial,
                _ => Kind::Other,
            };
            let formula = || left.formula.clone().apply(op, &[&right.formula]);
            self.seen.entry(values, formula, kind, left.has_function || right.has_function)
        };
        let order = Rng::stream(0, &[cost as u64]).sample(joins.len(), joins.len());
        order.into_iter().filter_map(entry).take(count).collect()
    }
}

impl Seen {
    /// The entry with these `values`, if they are finite, vary and are new.
    fn entry(
        &mut self,
        values: Vec<f64>,
        formula: impl FnOnce() -> Expr,
        kind: Kind,
        has_function: bool,
    ) -> Option<Entry> {
        let varies = values.iter().any(|value| (value - values[0]).abs() > 1e-9 * values[0].abs());
        if !varies
            || !values.iter().all(|value| value.is_finite())
            || !self.0.insert(fingerprint(&values, 1.0))
        {
            return None;
        }
        Some(Entry { formula: formula(), size: typical_size(&values), values, kind, has_function })
    }
}
