//! A formula that the user gives, with holes to search for and named constants to fit.
//!
//! What is bred, a genome, is still one [`Expr`], so the archive and the checkpoints need know nothing of
//! templates. It is `0 + hole + hole ... + constant + constant ...`, where the sums only hold the
//! parts together. A hole's variables are its arguments, which are numbered on from hole to hole.

mod starts;

use std::ops::Range;

use evolute_core::{Algebra, Expr, Interval, Lowered, Node, Op, Parameters, Traced, reference};

use crate::Dimensions;
use crate::rows::Rows;
pub(crate) use starts::{Starts, starts};

/// What a variable of a [`Template`] stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Slot {
    /// A column of the data.
    Column(usize),
    /// The constant of this number.
    Constant(usize),
    /// A constant for each group of rows, from this number on. Each of these columns is 1 in its group, and else 0.
    Grouped(usize, Range<usize>),
    /// The hole of this number, at formulas over earlier slots.
    Call(usize, Vec<Expr>),
}

/// A formula in which variable `i` stands for `slots[i]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    /// The formula.
    pub expr: Expr,
    /// Each hole is called in at least one.
    pub slots: Vec<Slot>,
    /// The number of arguments of each hole.
    pub arities: Vec<usize>,
    /// The number of constants.
    pub constants: usize,
}

impl Template {
    pub(crate) fn pack(holes: impl IntoIterator<Item = Expr>, constants: &[f64]) -> Expr {
        let holes = holes.into_iter().fold(Expr::constant(0.0), |genome, hole| genome + hole);
        constants.iter().fold(holes, |genome, &constant| genome + constant)
    }

    /// The position of the constant of this number.
    pub(crate) fn place(&self, genome: &Expr, constant: usize) -> usize {
        genome.size() - 2 * (self.constants - constant)
    }

    pub(crate) fn values(&self, genome: &Expr) -> Vec<f64> {
        (0..self.constants).filter_map(|constant| genome.constant_at(self.place(genome, constant))).collect()
    }

    /// The positions of each hole.
    pub(crate) fn spans(&self, genome: &Expr) -> Vec<Range<usize>> {
        let (mut end, mut spans) = (self.place(genome, 0), vec![0..0; self.arities.len()]);
        for span in spans.iter_mut().rev() {
            *span = genome.span(end - 2);
            end = span.start;
        }
        spans
    }

    pub(crate) fn holes(&self, genome: &Expr) -> impl Iterator<Item = Expr> {
        self.spans(genome).into_iter().map(|span| genome.subtree(span.end - 1))
    }

    /// The variables of a hole.
    pub(crate) fn arguments(&self, hole: usize) -> Range<usize> {
        let first = self.arities[..hole].iter().sum();
        first..first + self.arities[hole]
    }

    /// The columns that say which group a row is in. They follow each other.
    pub(crate) fn indicators(&self) -> Range<usize> {
        let each = self.slots.iter().filter_map(|slot| match slot {
            Slot::Grouped(_, indicators) => Some(indicators.clone()),
            _ => None,
        });
        each.reduce(|all, more| all.start.min(more.start)..all.end.max(more.end)).unwrap_or(0..0)
    }

    /// The arguments of each call of a hole.
    fn calls(&self, hole: usize) -> impl Iterator<Item = &[Expr]> {
        self.slots.iter().filter_map(move |slot| match slot {
            Slot::Call(called, arguments) if *called == hole => Some(&arguments[..]),
            _ => None,
        })
    }

    /// The formula over the table's columns.
    pub(crate) fn lower(&self, genome: &Expr) -> Lowered {
        self.expand(&self.expr, genome)
    }

    /// The formula with the sum of its arguments in each hole, and 1 for each constant. It reads all that any can.
    pub fn fullest(&self) -> Expr {
        let sum = |hole| self.arguments(hole).map(Expr::variable).reduce(|sum, argument| sum + argument);
        self.lower(&Self::pack((0..self.arities.len()).filter_map(sum), &vec![1.0; self.constants])).expr
    }

    /// Whether its own columns' dimensions disagree where no constant or hole of its own could make up for that.
    pub fn lacks_a_factor(&self, dimensions: &Dimensions) -> bool {
        let holes = self.arities.iter().map(|_| Expr::constant(2.0));
        let whole = self.lower(&Self::pack(holes, &vec![2.0; self.constants])).expr;
        dimensions.dress(&whole).size() > whole.size()
    }

    /// Over the table's columns, a formula over a hole's variables as it would stand in the first call.
    pub(crate) fn feature(&self, genome: &Expr, hole: usize, feature: &Expr) -> Expr {
        let (arguments, first) = (self.calls(hole).next().unwrap_or_default(), self.arguments(hole).start);
        feature.substitute(|variable| self.expand(&arguments[variable - first], genome).expr)
    }

    fn expand(&self, outline: &Expr, genome: &Expr) -> Lowered {
        let mut traced = Traced::with_capacity(outline.size() + genome.size());
        self.write(outline, genome, &self.spans(genome), &mut traced);
        Lowered::new(traced)
    }

    fn write(&self, outline: &Expr, genome: &Expr, spans: &[Range<usize>], traced: &mut Traced) {
        let from = |position: usize| (genome.nodes()[position], Some(position as u32));
        for &node in outline.nodes() {
            let Node::Var(slot) = node else {
                traced.push((node, None));
                continue;
            };
            match &self.slots[slot as usize] {
                Slot::Column(column) => traced.push((Node::Var(*column as u32), None)),
                Slot::Constant(constant) => traced.push(from(self.place(genome, *constant))),
                Slot::Grouped(first, indicators) => {
                    for (constant, column) in (*first..).zip(indicators.clone()) {
                        let rest = [Node::Var(column as u32), Node::Op(Op::Mul), Node::Op(Op::Add)];
                        traced.push(from(self.place(genome, constant)));
                        traced.extend(
                            rest[..2 + usize::from(constant > *first)].iter().map(|&node| (node, None)),
                        );
                    }
                }
                Slot::Call(hole, arguments) => {
                    for position in spans[*hole].clone() {
                        let Node::Var(variable) = genome.nodes()[position] else {
                            traced.push(from(position));
                            continue;
                        };
                        let argument = &arguments[variable as usize - self.arguments(*hole).start];
                        self.write(argument, genome, spans, traced);
                        if let Some((_, origin @ None)) = traced.last_mut() {
                            *origin = Some(position as u32);
                        }
                    }
                }
            }
        }
    }

    /// The template's own constants, and those of the holes for which `free(position, value)` holds.
    pub(crate) fn parameters(&self, genome: &Expr, free: impl Fn(usize, f64) -> bool) -> Parameters {
        let named = self.place(genome, 0);
        let is_free =
            |&at: &usize| genome.constant_at(at).is_some_and(|value| at >= named || free(at, value));
        self.lower(genome).source_parameters((1..genome.size()).filter(is_free))
    }

    /// The simplifier of holes. An argument counts as positive if it is so whatever is fitted.
    pub(crate) fn algebra(&self, ranges: &[Interval]) -> Algebra {
        let is_positive = |argument: &Expr| {
            let range =
                |slot: &Slot| if let Slot::Column(column) = slot { Some(ranges[*column]) } else { None };
            let ranges: Vec<_> = self.slots.iter().map(|slot| range(slot).unwrap_or(ranges[0])).collect();
            argument.variables().all(|slot| range(&self.slots[slot]).is_some())
                && Interval::of(argument, &ranges).is_some_and(|bounds| bounds.low >= 0.0)
        };
        let of_hole = |hole: usize| {
            (0..self.arities[hole])
                .map(move |at| self.calls(hole).all(|arguments| is_positive(&arguments[at])))
        };
        Algebra::new((0..self.arities.len()).flat_map(of_hole).collect())
    }

    /// The values of every hole's arguments on the first few `rows`, in each of its calls in turn.
    pub(crate) fn trial_rows(&self, genome: &Expr, rows: &Rows) -> Rows {
        const TRIED: usize = 256;
        let mut trial = rows.sample(TRIED);
        let points: Vec<Vec<f64>> = (0..trial.count()).map(|row| trial.row(row)).collect();
        let values = |(hole, at): (usize, usize)| {
            let calls: Vec<Expr> = self.calls(hole).map(|call| self.expand(&call[at], genome).expr).collect();
            points
                .iter()
                .zip(calls.iter().cycle())
                .map(|(point, call)| reference::value(call, point))
                .collect()
        };
        let all = (0..self.arities.len()).flat_map(|hole| (0..self.arities[hole]).map(move |at| (hole, at)));
        (trial.columns, trial.loss) = (all.map(values).collect(), Default::default());
        trial
    }
}
