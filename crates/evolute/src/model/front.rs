//! A model that is a Pareto front of formulas.

use std::sync::Arc;

use evolute_gp::Dependence;

use super::{ClassScore, Formula, Input, NoiseModel, Schema, Training};
use crate::Kind;

/// A front of formulas, each more accurate than every shorter one, with one recommended.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) schema: Arc<Schema>,
    /// The formulas are in order of cost, and there is at least one.
    pub(crate) front: Vec<Formula>,
    pub(crate) recommended: usize,
    pub(crate) rivals: Vec<Formula>,
    pub(crate) noise: Option<NoiseModel>,
    pub(crate) dependence: Dependence,
    pub(crate) class_scores: Vec<ClassScore>,
    pub(crate) training: Training,
}

impl Model {
    /// Returns how its formulas were bred.
    pub fn kind(&self) -> Kind {
        self.schema.kind
    }

    /// Returns the labels that it chooses among, in order. A regression has none.
    pub fn classes(&self) -> &[String] {
        &self.schema.classes
    }

    /// Returns the header of the column that it predicts.
    pub fn target(&self) -> &str {
        &self.schema.target
    }

    /// Returns the columns that the search could use, in the table's order.
    pub fn inputs(&self) -> &[Input] {
        &self.schema.inputs
    }

    /// Returns the formulas, shortest first.
    pub fn front(&self) -> &[Formula] {
        &self.front
    }

    /// Returns the formula that should do best on new data.
    pub fn recommended(&self) -> &Formula {
        &self.front[self.recommended]
    }

    /// Returns other short formulas that the data cannot tell from the recommended one.
    pub fn rivals(&self) -> &[Formula] {
        &self.rivals
    }

    /// Returns how the training rows scatter about a regression.
    pub fn noise(&self) -> Option<&NoiseModel> {
        self.noise.as_ref()
    }

    /// Describes that noise in a sentence, unless a loss took its place.
    pub fn noise_summary(&self) -> Option<String> {
        if self.training.loss().is_some() {
            return None;
        }
        Some(self.noise.as_ref()?.summary(self.training.weights.is_some()))
    }

    /// Returns how the training rows depend on each other.
    pub fn dependence(&self) -> Dependence {
        self.dependence
    }

    /// Returns how the recommended formula does on each of the classes, in their order.
    pub fn class_scores(&self) -> &[ClassScore] {
        &self.class_scores
    }

    /// Returns how it was fitted.
    pub fn training(&self) -> &Training {
        &self.training
    }
}
