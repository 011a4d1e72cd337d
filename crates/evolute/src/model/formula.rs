//! One member of a model's front: its text, its size and its predictions.

use std::sync::Arc;

use evolute_core::{Digits, Expr, Feature, Steps, print};

use super::Schema;
use super::details::Details;
use crate::data::cells::{self, Cells};
use crate::predict::kernels;
use crate::predict::matching::Matched;
use crate::{Device, Error, Kind, Table, Values};

/// One member of a model's front.
///
/// A regression's formula has one part, its prediction. With two classes it has one part, the log
/// odds of the second. With more it has a score for each class, and their softmax gives the
/// probabilities.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    /// Over the schema's inputs.
    pub(crate) parts: Vec<Expr>,
    pub(crate) schema: Arc<Schema>,
    pub(crate) loss: f64,
    pub(crate) accuracy: Option<f64>,
    pub(crate) details: Details,
}

impl Formula {
    /// The formula in Python's syntax, with every digit of every constant. Commas separate its parts.
    pub fn text(&self) -> String {
        self.parts(None).join(", ")
    }

    /// The formula with its constants rounded to `digits` significant digits, for reading.
    pub fn rounded(&self, digits: usize) -> String {
        self.parts(Some(digits)).join(", ")
    }

    /// The text of each part, with constants rounded to `digits` significant digits if that is given.
    pub fn parts(&self, digits: Option<usize>) -> Vec<String> {
        let names = self.names(0);
        self.parts.iter().map(|part| print(part, &names, shown(digits))).collect()
    }

    /// The formula as lines of Python: an assignment for each value that is used more than once,
    /// and then a line for each part in terms of those.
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

    /// The inputs' names, and then `steps` more that differ from them.
    pub(crate) fn names(&self, steps: usize) -> Vec<String> {
        let inputs = self.schema.inputs.iter().map(|input| input.name.clone());
        let free = (1..)
            .map(|number| format!("t{number}"))
            .filter(|name| inputs.clone().all(|input| input != *name));
        inputs.clone().chain(free.take(steps)).collect()
    }

    /// The number of operators, variables and constants. In a linear program, a value that is used
    /// again counts as one variable there.
    pub fn size(&self) -> usize {
        match self.schema.kind {
            Kind::LinearGp => self.factored().size(),
            _ => self.parts.iter().map(Expr::size).sum(),
        }
    }

    /// The weighted mean loss on the training rows: by default the squared error, or the log loss of classes.
    pub fn loss(&self) -> f64 {
        self.loss
    }

    /// The weighted share of the training rows that it classifies rightly, if there are classes.
    pub fn accuracy(&self) -> Option<f64> {
        self.accuracy
    }

    /// A prediction for each row of `table`, in float64: a value, or the position of the likeliest
    /// of the model's classes. Columns are matched by header, and only those that the formula reads
    /// need be there.
    pub fn predict(&self, table: &Table, device: Device) -> Result<Values, Error> {
        if self.schema.classes.is_empty() {
            return self.values(table, device);
        }
        let computed = self.probabilities(table, device)?;
        Ok(Values { values: computed.likeliest(self.schema.classes.len()), ..computed })
    }

    /// The probability of each class on the first row of `table`, then on the next, and so on.
    pub fn probabilities(&self, table: &Table, device: Device) -> Result<Values, Error> {
        if self.schema.classes.is_empty() {
            return Err(Error::Option("the model is a regression, and gives no probabilities".to_owned()));
        }
        let scores = self.values(table, device)?;
        Ok(Values { values: self.softmax_of(&scores.values), ..scores })
    }

    /// The prediction, or the probability of each class, on each row of the model's inputs.
    pub(crate) fn outputs_on(&self, inputs: &[Feature<'_>]) -> Result<Vec<f64>, Error> {
        let values = cells::values(&self.expanded().parts, inputs)?;
        Ok(if self.schema.classes.is_empty() { values } else { self.softmax_of(&values) })
    }

    /// From the values of each part in turn, the probabilities on each row in turn.
    fn softmax_of(&self, scores: &[f64]) -> Vec<f64> {
        let (classes, rows) = (self.schema.classes.len(), scores.len() / self.parts.len());
        let mut values = vec![0.0; rows * classes];
        for (row, values) in values.chunks_mut(classes).enumerate() {
            let scored = values.iter_mut().skip(classes - self.parts.len());
            scored.zip(scores.chunks(rows)).for_each(|(value, part)| *value = part[row]);
            softmax(values);
        }
        values
    }

    /// The values of each part in turn.
    fn values(&self, table: &Table, device: Device) -> Result<Values, Error> {
        let read = self.inputs_read();
        let Matched { values, notes, warnings, .. } = self.schema.values_in(table, &read)?;
        let names = read.iter().map(|&input| &*self.schema.inputs[input].name);
        let values: Vec<_> = values.iter().map(Cells::numbers).collect();
        let columns: Vec<_> = names.zip(values.iter().map(AsRef::as_ref)).collect();
        let computed = kernels::values(&self.expanded().parts, &read, &columns, table.rows(), device)?;
        Ok(Values { notes: [notes, computed.notes].concat(), warnings, ..computed })
    }
}

fn shown(digits: Option<usize>) -> Digits {
    digits.map_or(Digits::All, |digits| Digits::Significant(digits.min(17)))
}

/// The position of the first of the greatest `chances`, or NaN if they are.
pub(crate) fn likeliest(chances: &[f64]) -> f64 {
    let best = (0..chances.len()).rev().max_by(|&a, &b| chances[a].total_cmp(&chances[b]));
    best.filter(|&class| !chances[class].is_nan()).map_or(f64::NAN, |class| class as f64)
}

/// Turns scores into probabilities, all NaN if a score is. An infinite score is a certainty.
pub(crate) fn softmax(scores: &mut [f64]) {
    let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    scores.iter_mut().for_each(|score| *score = if *score == top { 1.0 } else { (*score - top).exp() });
    let total: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
}
