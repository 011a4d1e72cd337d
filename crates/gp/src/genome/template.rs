//! A formula that the user gives, with holes to search for and named constants to fit.
//!
//! Its genotype is one [`Expr`], `0 + hole + hole ... + constant + constant ...`, in which the sums only hold
//! the parts together. A hole's variables are its arguments, which are numbered on from hole to hole.

use std::ops::Range;

use evolute_core::{Algebra, Expr, Interval, Lowered, Node, Op, Parameters, Traced};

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
    /// The formula as the user wrote it.
    pub expr: Expr,
    /// What each variable stands for. Each hole is called in at least one of them.
    pub slots: Vec<Slot>,
    /// The number of arguments of each hole.
    pub arities: Vec<usize>,
    /// The number of constants.
    pub constants: usize,
    /// Each constant stays within its bounds. Equal ends fix it.
    pub bounds: Vec<Interval>,
    /// A constant may have a value that is tried beside the search for it.
    pub starts: Vec<Option<f64>>,
}

impl Template {
    /// The genotype with these holes and constants.
    pub(crate) fn pack(holes: impl IntoIterator<Item = Expr>, constants: &[f64]) -> Expr {
        let holes = holes.into_iter().fold(Expr::constant(0.0), |genotype, hole| genotype + hole);
        constants.iter().fold(holes, |genotype, &constant| genotype + constant)
    }

    /// The position of the constant of this number.
    pub(crate) fn place(&self, genotype: &Expr, constant: usize) -> usize {
        genotype.size() - 2 * (self.constants - constant)
    }

    pub(crate) fn values(&self, genotype: &Expr) -> Vec<f64> {
        (0..self.constants)
            .filter_map(|constant| genotype.constant_at(self.place(genotype, constant)))
            .collect()
    }

    /// The positions of each hole.
    pub(crate) fn spans(&self, genotype: &Expr) -> Vec<Range<usize>> {
        let mut end = self.place(genotype, 0);
        let mut spans = vec![0..0; self.arities.len()];
        for span in spans.iter_mut().rev() {
            *span = genotype.span(end - 2);
            end = span.start;
        }
        spans
    }

    pub(crate) fn holes(&self, genotype: &Expr) -> impl Iterator<Item = Expr> {
        self.spans(genotype).into_iter().map(|span| genotype.subtree(span.end - 1))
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
    pub(crate) fn lower(&self, genotype: &Expr) -> Lowered {
        self.expand(&self.expr, genotype)
    }

    /// The formula with the sum of its arguments in each hole, and 1 for each constant. It reads all that any can.
    pub fn fullest(&self) -> Expr {
        let sum = |hole| self.arguments(hole).map(Expr::variable).reduce(|sum, argument| sum + argument);
        self.lower(&Self::pack((0..self.arities.len()).filter_map(sum), &vec![1.0; self.constants])).expr
    }

    /// The formula with a number in each hole and for each constant, which is all that the user wrote of it.
    pub(crate) fn barest(&self) -> Expr {
        let holes = self.arities.iter().map(|_| Expr::constant(2.0));
        self.lower(&Self::pack(holes, &vec![2.0; self.constants])).expr
    }

    /// Over the table's columns, a formula over a hole's variables as it would stand in the first call.
    pub(crate) fn feature(&self, genotype: &Expr, hole: usize, feature: &Expr) -> Expr {
        let arguments = self.calls(hole).next().unwrap_or_default();
        let first = self.arguments(hole).start;
        feature.substitute(|variable| self.expand(&arguments[variable - first], genotype).expr)
    }

    fn expand(&self, outline: &Expr, genotype: &Expr) -> Lowered {
        let mut traced = Traced::with_capacity(outline.size() + genotype.size());
        self.write(outline, genotype, &self.spans(genotype), &mut traced);
        Lowered::new(traced)
    }

    fn write(&self, outline: &Expr, genotype: &Expr, spans: &[Range<usize>], traced: &mut Traced) {
        let from = |position: usize| (genotype.nodes()[position], Some(position as u32));
        for &node in outline.nodes() {
            let Node::Var(slot) = node else {
                traced.push((node, None));
                continue;
            };
            match &self.slots[slot as usize] {
                Slot::Column(column) => traced.push((Node::Var(*column as u32), None)),
                Slot::Constant(constant) => traced.push(from(self.place(genotype, *constant))),
                Slot::Grouped(first, indicators) => {
                    for (constant, column) in (*first..).zip(indicators.clone()) {
                        traced.push(from(self.place(genotype, constant)));
                        traced.push((Node::Var(column as u32), None));
                        traced.push((Node::Op(Op::Mul), None));
                        if constant > *first {
                            traced.push((Node::Op(Op::Add), None));
                        }
                    }
                }
                Slot::Call(hole, arguments) => {
                    for position in spans[*hole].clone() {
                        let Node::Var(variable) = genotype.nodes()[position] else {
                            traced.push(from(position));
                            continue;
                        };
                        let argument = &arguments[variable as usize - self.arguments(*hole).start];
                        self.write(argument, genotype, spans, traced);
                        if let Some((_, origin @ None)) = traced.last_mut() {
                            *origin = Some(position as u32);
                        }
                    }
                }
            }
        }
    }

    /// The template's own constants that are not fixed, and those of the holes for which `free(position, value)` holds.
    pub(crate) fn parameters(&self, genotype: &Expr, free: impl Fn(usize, f64) -> bool) -> Parameters {
        let is_free = |&at: &usize| {
            genotype.constant_at(at).is_some_and(|value| match self.bounds_at(genotype, at) {
                Some(Interval { low, high }) => low < high,
                None => free(at, value),
            })
        };
        self.lower(genotype).source_parameters((1..genotype.size()).filter(is_free))
    }

    /// The bounds of the constant at `position`, if it is one of the template's own.
    fn bounds_at(&self, genotype: &Expr, position: usize) -> Option<Interval> {
        position.checked_sub(self.place(genotype, 0)).map(|offset| self.bounds[offset / 2])
    }

    /// Brings each constant of `genotype` that is beyond a bound back to it, and says whether there was any.
    pub(crate) fn clamp(&self, genotype: &mut Expr) -> bool {
        let mut was_beyond = false;
        for (constant, (value, bounds)) in self.values(genotype).into_iter().zip(&self.bounds).enumerate() {
            if value < bounds.low || value > bounds.high {
                genotype.set_constant(self.place(genotype, constant), value.clamp(bounds.low, bounds.high));
                was_beyond = true;
            }
        }
        was_beyond
    }

    /// Ways to write `genotype` whose `hole` has coefficients near 1, if they have drifted far from that. Each moves the factor
    /// into one of the template's constants, and only its values can show whether it is still the same formula.
    pub(crate) fn rescalings(&self, genotype: &Expr, hole: usize) -> Vec<Expr> {
        /// Coefficients within so many decades of 1 are left alone.
        const DECADES: f64 = 3.0;
        let span = self.spans(genotype).swap_remove(hole);
        let constants = Parameters::of(&genotype.subtree(span.end - 1), |_, _| true);
        let coefficients =
            Vec::from_iter(constants.positions()[..constants.linear()].iter().map(|at| span.start + at));
        let largest =
            coefficients.iter().filter_map(|&at| genotype.constant_at(at)).map(f64::abs).fold(0.0, f64::max);
        if !largest.is_normal() || largest.log10().abs() <= DECADES {
            return Vec::new();
        }
        let factor = 10_f64.powf(largest.log10().floor());
        let scaled = |genotype: &Expr, positions: &[usize], factor: f64| {
            let mut scaled = genotype.clone();
            for &at in positions {
                scaled.set_constant(at, genotype.constant_at(at).expect("a constant stands there") * factor);
            }
            scaled
        };
        let near_one = scaled(genotype, &coefficients, factor.recip());
        let mut rescalings = Vec::new();
        for slot in &self.slots {
            let numbers = match slot {
                Slot::Constant(number) => *number..number + 1,
                Slot::Grouped(first, indicators) => *first..first + indicators.len(),
                Slot::Column(_) | Slot::Call(..) => continue,
            };
            // A constant with a bound has the scale that the user meant.
            let has_scale = |bounds: &Interval| [bounds.low, bounds.high].iter().any(|end| end.is_normal());
            if !self.bounds[numbers.clone()].iter().any(has_scale) {
                let positions = Vec::from_iter(numbers.map(|number| self.place(genotype, number)));
                rescalings
                    .extend([factor, factor.recip()].map(|factor| scaled(&near_one, &positions, factor)));
            }
        }
        rescalings
    }

    /// Those of the `parameters` of `genotype` that are not at a bound.
    pub(crate) fn off_bounds(&self, genotype: &Expr, parameters: &Parameters) -> Parameters {
        let is_off = |&at: &usize| {
            let ends = self.bounds_at(genotype, at).into_iter().flat_map(|bounds| [bounds.low, bounds.high]);
            ends.into_iter().all(|end| genotype.constant_at(at) != Some(end))
        };
        let mut positions: Vec<usize> = parameters.positions().iter().copied().filter(is_off).collect();
        positions.sort_unstable();
        self.lower(genotype).source_parameters(positions.into_iter())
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

    /// For each argument of each hole, its formula over the table's columns in each of the hole's calls.
    pub(crate) fn argument_formulas(&self, genotype: &Expr) -> Vec<Vec<Expr>> {
        let mut formulas = Vec::new();
        for (hole, &arity) in self.arities.iter().enumerate() {
            for argument in 0..arity {
                formulas
                    .push(self.calls(hole).map(|call| self.expand(&call[argument], genotype).expr).collect());
            }
        }
        formulas
    }
}
