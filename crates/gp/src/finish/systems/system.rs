//! A system as sums of terms, with the constants that are held or shared.

use evolute_core::{Expr, Lowered, mix};

use crate::finish::terms::Term;

/// A term of one equation.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub equation: usize,
    pub term: Term,
    pub coefficient: f64,
}

/// What decides a constant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Binding {
    Free,
    Held(f64),
    /// It is this multiple of an earlier constant.
    Tied(usize, f64),
}

/// Its *constants* are each entry's coefficient and then those inside its term. Its *parameters* are the free ones.
#[derive(Clone, Debug)]
pub(super) struct System {
    pub entries: Vec<Entry>,
    pub bindings: Vec<Binding>,
}

impl System {
    pub fn new(entries: Vec<Entry>) -> Self {
        let count = entries.iter().map(|entry| 1 + entry.term.inner.len()).sum();
        Self { entries, bindings: vec![Binding::Free; count] }
    }

    /// For each constant, its entry, and which of the term's it is unless it is the coefficient.
    pub fn places(&self) -> impl Iterator<Item = (&Entry, Option<usize>)> {
        self.entries.iter().flat_map(|entry| {
            [None].into_iter().chain((0..entry.term.inner.len()).map(Some)).map(move |inner| (entry, inner))
        })
    }

    pub fn constants(&self) -> Vec<f64> {
        self.places()
            .map(|(entry, inner)| inner.map_or(entry.coefficient, |inner| entry.term.constant(inner)))
            .collect()
    }

    /// Those of some `values`, one for each constant, that belong to the parameters.
    pub fn of_parameters(&self, values: &[f64]) -> Vec<f64> {
        values
            .iter()
            .zip(&self.bindings)
            .filter(|(_, binding)| **binding == Binding::Free)
            .map(|(value, _)| *value)
            .collect()
    }

    /// Each constant, given a `parameter` of each number and the `multiple` of a value.
    fn bound<T: Clone>(
        &self,
        parameter: impl Fn(usize) -> T,
        held: impl Fn(f64) -> T,
        multiple: impl Fn(T, f64) -> T,
    ) -> Vec<T> {
        let mut constants: Vec<T> = Vec::new();
        let mut free = 0..;
        for binding in &self.bindings {
            constants.push(match *binding {
                Binding::Free => parameter(free.next().expect("it has no end")),
                Binding::Held(value) => held(value),
                Binding::Tied(other, factor) => multiple(constants[other].clone(), factor),
            });
        }
        constants
    }

    /// The same with these `parameters`.
    pub fn at(&self, parameters: &[f64]) -> Self {
        let mut constants =
            self.bound(|at| parameters[at], |value| value, |value, factor| value * factor).into_iter();
        let mut system = self.clone();
        for Entry { term, coefficient, .. } in &mut system.entries {
            *coefficient = constants.next().expect("each has a binding");
            term.inner
                .iter()
                .zip(constants.by_ref())
                .for_each(|(&position, value)| term.expr.set_constant(position, value));
        }
        system
    }

    /// The right side of each of so many `equations`, in built-in operators. It reads `variable(v)` for the variable `v`,
    /// and its parameters from `first` on.
    pub fn shapes(&self, equations: usize, variable: impl Fn(usize) -> usize, first: usize) -> Vec<Expr> {
        let multiple = |expr: Expr, factor: f64| if factor == 1.0 { expr } else { expr * factor };
        let mut constants = self.bound(|at| Expr::variable(first + at), Expr::constant, multiple).into_iter();
        let mut sums: Vec<Option<Expr>> = vec![None; equations];
        for Entry { equation, term, .. } in &self.entries {
            let coefficient = constants.next().expect("each has a binding");
            let inner = Vec::from_iter(term.inner.iter().zip(constants.by_ref()));
            // The later positions go first, so that the earlier stay where they are.
            let opened =
                inner.iter().rev().fold(term.expr.renumber(&variable), |expr, (position, constant)| {
                    expr.replace(**position, constant)
                });
            let product = coefficient * opened;
            sums[*equation] = Some(sums[*equation].take().map_or(product.clone(), |sum| sum + product));
        }
        sums.into_iter().map(|sum| Lowered::inline(&sum.unwrap_or(Expr::constant(0.0))).expr).collect()
    }

    /// Whether each of its terms is a monomial.
    pub fn is_plain(&self) -> bool {
        self.entries.iter().all(|entry| entry.term.is_monomial())
    }

    /// The same with these `entries` as one of its equations, and with no bindings.
    pub fn with_equation(&self, equation: usize, entries: &[Entry]) -> Self {
        let mut all = Vec::from_iter(
            self.entries.iter().filter(|entry| entry.equation != equation).chain(entries).cloned(),
        );
        all.sort_by_key(|entry| entry.equation);
        Self::new(all)
    }

    /// A hash of what `of_term` makes of each entry, whatever their order.
    pub fn hash(&self, of_term: impl Fn(&Term) -> u64) -> u64 {
        self.entries
            .iter()
            .map(|entry| mix(of_term(&entry.term), entry.equation as u64))
            .fold(0, u64::wrapping_add)
    }
}
