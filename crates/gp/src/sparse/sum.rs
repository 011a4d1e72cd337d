//! A sum of terms in a goal's hole, at its least-squares coefficients.

use evolute_core::{BackendError, Data, Expr, Fit, Loss, Op, Parameters, Precision};

use super::{Goal, Projection, Sample};
use crate::config::TUNING;
use crate::finish::price::shape_price;
use crate::genome::Genome;

#[derive(Clone)]
pub(super) struct Term {
    pub formula: Expr,
    /// What it must save in chi-squared.
    pub price: f64,
    pub column: Vec<f64>,
}

#[derive(Clone)]
pub(crate) struct Sum<'a> {
    sample: &'a Sample<'a>,
    goal: &'a Goal,
    /// The target beside the slopes of the goal alone.
    empty: Projection,
    /// The same with the terms.
    projection: Projection,
    terms: Vec<Term>,
    /// The sum of squares that is only rounding.
    floor: f64,
}

impl<'a> Sum<'a> {
    /// The sum of these terms, whatever they are worth.
    pub fn new(sample: &'a Sample<'a>, goal: &'a Goal, formulas: &[Expr]) -> Result<Self, BackendError> {
        let mut empty = Projection::new(goal.target.clone());
        let floor = TUNING.sparse.floor * empty.squares();
        for slope in goal.slopes() {
            empty.push(slope);
        }
        let mut sum = Self { sample, goal, projection: empty.clone(), empty, terms: Vec::new(), floor };
        sum.extend(formulas)?;
        Ok(sum)
    }

    /// Adds each of `formulas` that is not redundant.
    pub(super) fn extend(&mut self, formulas: &[Expr]) -> Result<(), BackendError> {
        let formulas = Vec::from_iter(formulas.iter().map(|formula| self.sample.algebra.simplify(formula)));
        for (column, formula) in self.columns(&formulas)?.into_iter().zip(formulas) {
            self.push(Term { price: price(&formula, self.sample), formula, column });
        }
        Ok(())
    }

    pub(super) fn terms(&self) -> &[Term] {
        &self.terms
    }

    pub fn projection(&self) -> &Projection {
        &self.projection
    }

    pub(super) fn is_exact(&self) -> bool {
        self.projection.squares() < self.floor
    }

    /// The share that it leaves of what the context alone does.
    pub(super) fn unexplained(&self) -> f64 {
        self.projection.squares() / self.empty.squares()
    }

    /// The log of these `squares` over those of rounding.
    pub(super) fn deviance_of(&self, squares: f64) -> f64 {
        (squares / self.floor).max(1.0).ln()
    }

    pub(super) fn deviance(&self) -> f64 {
        self.deviance_of(self.projection.squares())
    }

    /// The length of its description, if the evidence is worth so many `rows`.
    pub(super) fn length(&self, rows: f64) -> f64 {
        rows * self.deviance() + self.terms.iter().map(|term| term.price).sum::<f64>()
    }

    /// The column of each of `formulas` as a term.
    pub(super) fn columns(&self, formulas: &[Expr]) -> Result<Vec<Vec<f64>>, BackendError> {
        let values = self.sample.values(formulas, self.sample.rows())?;
        Ok(values.into_iter().map(|values| self.goal.column(values)).collect())
    }

    /// Adds `term` unless it is redundant, and says whether it did.
    pub(super) fn push(&mut self, term: Term) -> bool {
        let is_new = self.projection.push(&term.column);
        if is_new {
            self.terms.push(term);
        }
        is_new
    }

    pub(super) fn remove(&mut self, place: usize) {
        let later = self.terms.split_off(place);
        self.projection.truncate(self.empty.basis().len() + place);
        for term in later.into_iter().skip(1) {
            self.push(term);
        }
    }

    /// For each term, the deviance that it saves.
    pub(super) fn savings(&self) -> Vec<f64> {
        let worths = self.projection.worths().into_iter().skip(self.empty.basis().len());
        let (squares, deviance) = (self.projection.squares(), self.deviance());
        worths.map(|worth| self.deviance_of(squares + worth) - deviance).collect()
    }

    /// The goal's context, at the constants that suit this sum.
    pub(super) fn context(&self) -> Expr {
        self.goal.moved_context(&self.projection.coefficients())
    }

    /// The same with the sum in its hole.
    pub fn formula(&self) -> Expr {
        let terms = Vec::from_iter(self.terms.iter().map(|term| &term.formula));
        let content = self.goal.content(&terms, &self.projection.coefficients(), self.sample);
        let context = self.context();
        context.replace(self.sample.hole_in(&context), &content)
    }

    /// Fits the constants inside the terms, and says whether there are any.
    pub(super) fn refine(&mut self) -> Result<bool, BackendError> {
        let free = Vec::from_iter(self.terms.iter().map(|term| Genome::Tree.free_constants(&term.formula)));
        if free.iter().all(|constants| constants.count() == 0) || self.is_exact() {
            return Ok(false);
        }
        // The model reads the variables, the multipliers, and then each column that has no constant to fit.
        let mut columns =
            Vec::from_iter(self.sample.columns.iter().chain([&self.goal.multipliers]).map(Vec::as_slice));
        let multiplier = self.sample.hole();
        let mut coefficients = self.projection.coefficients().into_iter();
        let (mut model, mut fitted) = (Expr::constant(0.0), Vec::new());
        let mut add = |part: Expr, inner: &[usize], fitted: &mut Vec<usize>| {
            let start = model.size();
            model = model.clone() + part * coefficients.next().expect("each column has a coefficient");
            fitted.extend(inner.iter().map(|position| start + position).chain([model.size() - 3]));
            start
        };
        for slope in self.goal.slopes() {
            add(Expr::variable(columns.len()), &[], &mut fitted);
            columns.push(slope);
        }
        let mut starts = Vec::new();
        for (term, constants) in self.terms.iter().zip(&free) {
            if constants.count() == 0 {
                add(Expr::variable(columns.len()), &[], &mut fitted);
                columns.push(&term.column);
                starts.push(None);
            } else {
                let formula = term.formula.clone();
                let value =
                    if self.goal.is_product() { formula.pow(2.0).apply(Op::Log, &[]) * 0.5 } else { formula };
                starts.push(Some(add(value * multiplier.clone(), constants.positions(), &mut fitted)));
            }
        }
        let parameters = Parameters::of(&model, |position, _| fitted.contains(&position));
        let fit = Fit { steps: TUNING.sparse.refining_steps, tolerance: 0.02, ..Fit::new(model, parameters) };
        let data = Data { columns: &columns, target: &self.goal.target, weights: None, loss: &Loss::Squared };
        let model = self.sample.cpu.fitter(data, Precision::F64).fit_one(fit).expr;

        let refitted = |(term, start): (&Term, Option<usize>)| match start {
            Some(start) => self.sample.algebra.simplify(&model.subtree(start + term.formula.root())),
            None => term.formula.clone(),
        };
        let formulas = Vec::from_iter(self.terms.iter().zip(starts).map(refitted));
        let mut moved =
            Self { projection: self.empty.clone(), empty: self.empty.clone(), terms: Vec::new(), ..*self };
        for ((column, formula), old) in self.columns(&formulas)?.into_iter().zip(formulas).zip(&self.terms) {
            moved.push(Term { formula, price: old.price, column });
        }
        if moved.terms.len() == self.terms.len() && moved.deviance() < self.deviance() {
            *self = moved;
        }
        Ok(true)
    }
}

/// What a term with this simplified `formula` must save.
pub(super) fn price(formula: &Expr, sample: &Sample<'_>) -> f64 {
    let constants = Genome::Tree.free_constants(formula).count();
    TUNING.sparse.price_per_term
        + shape_price(formula.nodes(), &Parameters::default(), sample.columns.len())
        + TUNING.prices.inner_constant * constants as f64
        + TUNING.archive.price_per_node * formula.size() as f64
}
