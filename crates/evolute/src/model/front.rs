//! A model that is a Pareto front of formulas.

use std::sync::Arc;

use super::{Formula, Input, Schema, Training};
use crate::Kind;

/// A front of formulas, each more accurate than every shorter one, with one recommended.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) schema: Arc<Schema>,
    /// The formulas are in order of cost, and there is at least one.
    pub(crate) front: Vec<Formula>,
    pub(crate) recommended: usize,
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

    /// Returns how it was fitted.
    pub fn training(&self) -> &Training {
        &self.training
    }
}
