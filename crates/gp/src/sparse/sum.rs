//! A sum of terms in a goal's hole, at its least-squares coefficients.

use evolute_core::{BackendError, Expr, Parameters};

use super::{Goal, Projection, Sample};
use crate::config::TUNING;
use crate::finish::price::shape_price;
use crate::genome::Genome;

/// The relative change of a constant by which a slope is measured.
const NUDGE: f64 = 1e-7;
const REFINING_STEPS: usize = 6;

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
    pub(super) fn formula(&self) -> Expr {
        let terms = Vec::from_iter(self.terms.iter().map(|term| &term.formula));
        let content = self.goal.content(&terms, &self.projection.coefficients(), self.sample);
        let context = self.context();
        context.replace(self.sample.hole_in(&context), &content)
    }

    /// Fits the constants inside the terms by Gauss-Newton steps, and says how many it tried.
    pub(super) fn refine(&mut self) -> Result<usize, BackendError> {
        let of_term = |(place, term): (usize, &Term)| {
            let constants = Genome::Tree.free_constants(&term.formula);
            Vec::from_iter(constants.positions().iter().map(|&position| (place, position)))
        };
        let constants = Vec::from_iter(self.terms.iter().enumerate().flat_map(of_term));
        if constants.is_empty() {
            return Ok(0);
        }
        for step in 1..=REFINING_STEPS {
            let changes = self.gauss_newton(&constants)?;
            let before = self.deviance();
            for length in [1.0, 0.25] {
                let moved = self.moved(&constants, changes.iter().map(|change| length * change))?;
                if moved.terms.len() == self.terms.len() && moved.deviance() < before {
                    *self = moved;
                    break;
                }
            }
            if self.deviance() > before - 0.05 {
                return Ok(step);
            }
        }
        Ok(REFINING_STEPS)
    }

    /// The relative change of each of these `constants`, which are given by term and position, that the slopes suggest.
    fn gauss_newton(&self, constants: &[(usize, usize)]) -> Result<Vec<f64>, BackendError> {
        let nudged = |&(place, position): &(usize, usize)| {
            let mut formula = self.terms[place].formula.clone();
            scale_constant(&mut formula, position, 1.0 + NUDGE);
            formula
        };
        let coefficients = self.projection.coefficients().split_off(self.empty.basis().len());
        let mut projection = self.projection.clone();
        let mut is_fitted = Vec::new();
        for (column, &(place, _)) in
            self.columns(&Vec::from_iter(constants.iter().map(nudged)))?.iter().zip(constants)
        {
            let slope = |(new, old): (&f64, &f64)| coefficients[place] * (new - old) / NUDGE;
            let slope = Vec::from_iter(column.iter().zip(&self.terms[place].column).map(slope));
            // A difference has fewer digits than a column, so more of it must be new.
            let is_new = projection.squares_beyond(&slope) > 1e-12 * super::projection::dot(&slope, &slope);
            is_fitted.push(is_new && projection.push(&slope));
        }
        let mut changes = projection.coefficients().into_iter().skip(self.projection.basis().len());
        Ok(is_fitted
            .into_iter()
            .map(|is_fitted| if is_fitted { changes.next().unwrap_or(0.0) } else { 0.0 })
            .collect())
    }

    fn moved(
        &self,
        constants: &[(usize, usize)],
        changes: impl Iterator<Item = f64>,
    ) -> Result<Self, BackendError> {
        let mut formulas = Vec::from_iter(self.terms.iter().map(|term| term.formula.clone()));
        for (&(place, position), change) in
            constants.iter().zip(changes).filter(|(_, change)| change.is_finite())
        {
            scale_constant(&mut formulas[place], position, 1.0 + change);
        }
        let mut moved =
            Self { projection: self.empty.clone(), empty: self.empty.clone(), terms: Vec::new(), ..*self };
        for ((column, formula), old) in self.columns(&formulas)?.into_iter().zip(formulas).zip(&self.terms) {
            moved.push(Term { formula, price: old.price, column });
        }
        Ok(moved)
    }
}

fn scale_constant(formula: &mut Expr, position: usize, factor: f64) {
    formula.set_constant(position, factor * formula.constant_at(position).expect("a constant"));
}

/// What a term with this simplified `formula` must save.
pub(super) fn price(formula: &Expr, sample: &Sample<'_>) -> f64 {
    let constants = Genome::Tree.free_constants(formula).count();
    TUNING.sparse.price_per_term
        + shape_price(formula.nodes(), &Parameters::default(), sample.columns.len())
        + TUNING.prices.inner_constant * constants as f64
        + TUNING.archive.price_per_node * formula.size() as f64
}
