//! A model that is a Pareto front of formulas.

use std::sync::Arc;

use super::{Formula, Input, Schema, Training};
use crate::Kind;

/// A front of formulas, each more accurate than every shorter one, with one recommended.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) schema: Arc<Schema>,
    /// In order of cost. Never empty.
    pub(crate) front: Vec<Formula>,
    pub(crate) recommended: usize,
    pub(crate) training: Training,
}

impl Model {
    /// How its formulas were bred.
    pub fn kind(&self) -> Kind {
        self.schema.kind
    }

    /// The labels that it chooses among, in order. A regression has none.
    pub fn classes(&self) -> &[String] {
        &self.schema.classes
    }

    /// The header of the column that it predicts.
    pub fn target(&self) -> &str {
        &self.schema.target
    }

    /// The columns that the search could use, in the table's order.
    pub fn inputs(&self) -> &[Input] {
        &self.schema.inputs
    }

    /// The formulas, shortest first.
    pub fn front(&self) -> &[Formula] {
        &self.front
    }

    /// The formula that should do best on new data.
    pub fn recommended(&self) -> &Formula {
        &self.front[self.recommended]
    }

    /// How it was fitted.
    pub fn training(&self) -> &Training {
        &self.training
    }
}
