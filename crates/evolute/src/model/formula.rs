//! One member of a model's front: its text and its size.

use std::collections::BTreeSet;
use std::sync::Arc;

use evolute_core::{Digits, Expr, Steps, print};

use super::{Details, Schema};
use crate::Kind;

/// One member of a model's front.
///
/// A regression's formula has one part, its prediction. With two classes it has one part, the log
/// odds of the second. With more it has a score for each class, and their softmax gives the
/// probabilities.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    /// The variables of each part are positions among the schema's inputs.
    pub(crate) parts: Vec<Expr>,
    pub(crate) schema: Arc<Schema>,
    pub(crate) loss: f64,
    pub(crate) accuracy: Option<f64>,
    pub(crate) details: Details,
}

impl Formula {
    /// Returns the formula in Python's syntax, with every digit of every constant. Commas separate its parts.
    pub fn text(&self) -> String {
        self.parts(None).join(", ")
    }

    /// Returns the formula with its constants rounded to `digits` significant digits, for reading.
    pub fn rounded(&self, digits: usize) -> String {
        self.parts(Some(digits)).join(", ")
    }

    /// Returns the text of each part, with constants rounded to `digits` significant digits if that is given.
    pub fn parts(&self, digits: Option<usize>) -> Vec<String> {
        let names = self.names(0);
        self.parts.iter().map(|part| print(part, &names, shown(digits))).collect()
    }

    /// Returns the formula as lines of Python: an assignment for each value that is used more than once, and
    /// then a line for each part in terms of those.
    pub fn steps(&self, digits: Option<usize>) -> Vec<String> {
        let Steps { columns, shared, outputs } = self.factored();
        let names = self.names(shared.len());
        let text = |expr: &Expr| print(expr, &names, shown(digits));
        let lines =
            shared.iter().zip(&names[columns..]).map(|(step, name)| format!("{name} = {}", text(step)));
        lines.chain(outputs.iter().map(text)).collect()
    }

    pub(crate) fn factored(&self) -> Steps {
        Steps::of(&self.parts, self.schema.inputs.len())
    }

    /// Returns the inputs' names, and then `steps` more that differ from them.
    pub(crate) fn names(&self, steps: usize) -> Vec<String> {
        let inputs = self.schema.inputs.iter().map(|input| input.name.clone());
        let free = (1..)
            .map(|number| format!("t{number}"))
            .filter(|name| inputs.clone().all(|input| input != *name));
        inputs.clone().chain(free.take(steps)).collect()
    }

    /// Returns the number of operators, variables and constants. In a linear program, a value that is used
    /// again counts as one variable there.
    pub fn size(&self) -> usize {
        match self.schema.kind {
            Kind::LinearGp => self.factored().size(),
            _ => self.parts.iter().map(Expr::size).sum(),
        }
    }

    /// Returns the inputs that it reads, in order.
    #[doc(hidden)]
    pub fn inputs_read(&self) -> Vec<usize> {
        let read: BTreeSet<usize> = self.parts.iter().flat_map(Expr::variables).collect();
        read.into_iter().collect()
    }

    /// Returns the weighted mean loss on the training rows: by default the squared error, or the log loss of
    /// classes.
    pub fn loss(&self) -> f64 {
        self.loss
    }

    /// Returns the weighted share of the training rows that it classifies rightly, if there are classes.
    pub fn accuracy(&self) -> Option<f64> {
        self.accuracy
    }
}

fn shown(digits: Option<usize>) -> Digits {
    digits.map_or(Digits::All, |digits| Digits::Significant(digits.min(17)))
}
