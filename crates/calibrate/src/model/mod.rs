//! A formula with parameters, and local fits that keep them within their bounds.
//!
//! A [`Model`] knows where each parameter stands, and which of them a linear solve gives. [`tree`] says what each
//! subtree reads, and [`waves`] finds the periodic parts and their phases. None of this depends on the
//! parameters' values, which the stages keep in their own copies of the formula.

mod tree;
pub(crate) mod waves;

use evolute_core::{Expr, Fit, Interval, Node, Op, Parameters};

use tree::Tree;

/// A model may have at most this many parameters.
pub const MAX_PARAMETERS: usize = 100;
/// A model may have at most this many operators, variables and constants.
pub const MAX_NODES: usize = 2000;

/// A set of parameters has a bit for each.
pub(crate) type Set = u128;

/// A model is a formula whose parameters are constants at known places.
#[derive(Clone, Debug)]
pub(crate) struct Model {
    /// This is the formula as it was given, with a variable for each parameter after those of the `columns`.
    pub(crate) formula: Expr,
    pub(crate) columns: usize,
    pub(crate) expr: Expr,
    pub(crate) tree: Tree,
    pub(crate) bounds: Vec<Interval>,
    /// Each parameter stands at these positions.
    pub(crate) places: Vec<Vec<usize>>,
    /// These are all the parameters that can move.
    pub(crate) free: Parameters,
    /// A linear solve gives these free parameters.
    pub(crate) linear: Parameters,
}

impl Model {
    /// `formula` reads the data's `columns` columns, and after them a variable for each of `bounds`.
    /// Each of those must occur in it, and it must be within the limits.
    pub fn new(formula: &Expr, columns: usize, bounds: Vec<Interval>) -> Self {
        let mut expr = formula.clone();
        let mut places = vec![Vec::new(); bounds.len()];
        for (position, &node) in formula.nodes().iter().enumerate() {
            if let Node::Var(variable) = node
                && let Some(parameter) = (variable as usize).checked_sub(columns)
            {
                places[parameter].push(position);
                expr.set_constant(position, 0f64.clamp(bounds[parameter].low, bounds[parameter].high));
            }
        }
        let free = places
            .iter()
            .enumerate()
            .filter(|&(parameter, _)| bounds[parameter].low < bounds[parameter].high);
        let mut model = Self {
            formula: formula.clone(),
            columns,
            tree: Tree::new(&expr, free),
            expr,
            bounds,
            places,
            free: Parameters::default(),
            linear: Parameters::default(),
        };
        model.free = model.select(|parameter| !model.is_fixed(parameter));
        model.linear = model.select(|parameter| model.is_linear(parameter));
        model
    }

    fn select(&self, wanted: impl Fn(usize) -> bool) -> Parameters {
        let places: Vec<&[usize]> = self
            .all()
            .filter(|&parameter| wanted(parameter))
            .map(|parameter| &self.places[parameter][..])
            .collect();
        Parameters::named(&self.expr, &places)
    }

    pub(crate) fn all(&self) -> std::ops::Range<usize> {
        0..self.places.len()
    }

    pub(crate) fn is_fixed(&self, parameter: usize) -> bool {
        self.bounds[parameter].low == self.bounds[parameter].high
    }

    pub(crate) fn is_linear(&self, parameter: usize) -> bool {
        self.free.positions()[..self.free.linear()].contains(&self.places[parameter][0])
    }

    /// Says whether a `formula` is linear in all its variables after the first `columns`.
    pub(crate) fn is_linear_in_all(formula: &Expr, columns: usize) -> bool {
        let mut read: Vec<usize> = formula.variables().filter(|variable| *variable >= columns).collect();
        read.sort_unstable();
        read.dedup();
        let formula = formula
            .renumber(|variable| variable.min(columns) + read.partition_point(|other| *other < variable));
        Self::new(&formula, columns, vec![Interval::EVERYTHING; read.len()]).nonlinear().next().is_none()
    }

    /// Says whether a parameter is a factor or a divisor of an exponential or a power that has parameters and columns.
    pub(crate) fn scales_an_exponential(&self, parameter: usize) -> bool {
        let tree = &self.tree;
        let is_product =
            |node: &usize| matches!(self.expr.nodes()[*node], Node::Op(Op::Mul | Op::Div | Op::Neg));
        // This is the root of the product of which a node is a factor.
        let product = |node: usize| {
            std::iter::successors(Some(node), |&node| tree.parent[node].filter(is_product)).last()
        };
        let is_exponential = |&node: &usize| match self.expr.nodes()[node] {
            Node::Op(Op::Exp | Op::Pow) => tree.below[node - 1] != 0 || tree.column[node - 1].is_some(),
            _ => false,
        };
        let mut exponentials = (0..self.expr.size())
            .filter(|&node| tree.below[node] != 0 && tree.column[node].is_some())
            .filter(is_exponential);
        exponentials.any(|node| self.places[parameter].iter().any(|&place| product(place) == product(node)))
    }

    /// Returns the parameters that need a starting value.
    pub(crate) fn nonlinear(&self) -> impl Iterator<Item = usize> {
        self.all().filter(|&parameter| !self.is_fixed(parameter) && !self.is_linear(parameter))
    }

    /// Returns the columns that are read in a term with a nonlinear parameter, which may place a shape along
    /// them.
    pub(crate) fn shaped_columns(&self) -> impl Iterator<Item = usize> {
        let nonlinear: Set = self.nonlinear().map(|parameter| 1 << parameter).sum();
        let mut is_shaped = vec![false; self.expr.size()];
        let mut columns = vec![false; self.columns];
        for (position, &node) in self.expr.nodes().iter().enumerate().rev() {
            let is_term = !matches!(node, Node::Op(Op::Add | Op::Sub | Op::Neg));
            is_shaped[position] = (is_term && self.tree.below[position] & nonlinear != 0)
                || self.tree.parent[position].is_some_and(|parent| is_shaped[parent]);
            if let Node::Var(column) = node {
                columns[column as usize] |= is_shaped[position];
            }
        }
        (0..self.columns).filter(move |&column| columns[column])
    }

    pub(crate) fn allows(&self, parameter: usize, value: f64) -> bool {
        (self.bounds[parameter].low..=self.bounds[parameter].high).contains(&value)
    }

    pub(crate) fn is_at_bound(&self, parameter: usize, value: f64) -> bool {
        value == self.bounds[parameter].low || value == self.bounds[parameter].high
    }

    pub(crate) fn get(&self, expr: &Expr, parameter: usize) -> f64 {
        expr.constant_at(self.places[parameter][0]).expect("a parameter is a constant")
    }

    pub(crate) fn values(&self, expr: &Expr) -> Vec<f64> {
        self.all().map(|parameter| self.get(expr, parameter)).collect()
    }

    /// Returns the formula at these `values`, whatever the bounds are.
    pub(crate) fn at(&self, values: &[f64]) -> Expr {
        let mut expr = self.expr.clone();
        for (places, &value) in self.places.iter().zip(values) {
            places.iter().for_each(|&place| expr.set_constant(place, value));
        }
        expr
    }

    /// Gives the parameter the nearest finite value that its bounds allow.
    pub(crate) fn set(&self, expr: &mut Expr, parameter: usize, value: f64) {
        let Interval { low, high } = self.bounds[parameter];
        let value = value.max(low.max(f64::MIN)).min(high.min(f64::MAX));
        self.places[parameter].iter().for_each(|&place| expr.set_constant(place, value));
    }

    /// Makes a request to fit every parameter from the values in `expr`.
    pub(crate) fn fit(&self, expr: Expr, steps: usize) -> Fit {
        Fit { steps, ..Fit::new(expr, self.free.clone()) }
    }

    /// Runs each fit by `fitter`. That knows no bounds, so parameters that end beyond theirs are held
    /// there while the rest are fitted again.
    pub(crate) fn fit_locally(&self, fits: &mut [Fit], fitter: impl Fn(&mut [Fit])) {
        fitter(fits);
        for fit in fits {
            while self.all().any(|parameter| !self.allows(parameter, self.get(&fit.expr, parameter))) {
                let values = self.values(&fit.expr);
                self.all().for_each(|parameter| self.set(&mut fit.expr, parameter, values[parameter]));
                fit.parameters = self.select(|parameter| {
                    self.allows(parameter, values[parameter])
                        && fit.parameters.positions().contains(&self.places[parameter][0])
                });
                fitter(std::slice::from_mut(fit));
            }
        }
    }
}
