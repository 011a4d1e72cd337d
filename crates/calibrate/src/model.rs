//! A formula with parameters, and local fits that keep them within their bounds.

use evolute_core::{Expr, Fit, Fitter, Interval, Node, Parameters};

/// The most parameters in a model.
pub const MOST_PARAMETERS: usize = 100;
/// The most operators, variables and constants in a model.
pub const MOST_NODES: usize = 2000;

/// A set of parameters, a bit for each.
pub(crate) type Set = u128;

/// A formula whose parameters are constants at known places.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) expr: Expr,
    pub(crate) bounds: Vec<Interval>,
    /// For each parameter, each position at which it stands.
    pub(crate) places: Vec<Vec<usize>>,
    /// All the parameters that can move.
    pub(crate) free: Parameters,
    /// Those of them that a linear solve gives.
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
        let mut model =
            Self { expr, bounds, places, free: Parameters::default(), linear: Parameters::default() };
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

    /// The parameters that need a starting value.
    pub(crate) fn nonlinear(&self) -> impl Iterator<Item = usize> {
        self.all().filter(|&parameter| !self.is_fixed(parameter) && !self.is_linear(parameter))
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

    /// Gives the parameter the nearest finite value that its bounds allow.
    pub(crate) fn set(&self, expr: &mut Expr, parameter: usize, value: f64) {
        let Interval { low, high } = self.bounds[parameter];
        let value = value.max(low.max(f64::MIN)).min(high.min(f64::MAX));
        self.places[parameter].iter().for_each(|&place| expr.set_constant(place, value));
    }

    /// A request to fit every parameter from the values in `expr`.
    pub(crate) fn fit(&self, expr: Expr, steps: usize) -> Fit {
        Fit { steps, ..Fit::new(expr, self.free.clone()) }
    }

    /// Runs each fit. The fitter knows no bounds, so parameters that end beyond theirs are held
    /// there while the rest are fitted again.
    pub(crate) fn descend(&self, fitter: &dyn Fitter, fits: &mut [Fit]) {
        fitter.fit(fits);
        for fit in fits {
            while self.all().any(|parameter| !self.allows(parameter, self.get(&fit.expr, parameter))) {
                let values = self.values(&fit.expr);
                self.all().for_each(|parameter| self.set(&mut fit.expr, parameter, values[parameter]));
                fit.parameters = self.select(|parameter| {
                    self.allows(parameter, values[parameter])
                        && fit.parameters.positions().contains(&self.places[parameter][0])
                });
                fitter.fit(std::slice::from_mut(fit));
            }
        }
    }
}
