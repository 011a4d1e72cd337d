//! The target's error bars, from a column or a formula over the table, as the weights of the rows.

use std::collections::BTreeSet;

use evolute_core::{Digits, Expr, Feature, Node, ParseErrorKind, parse, print};

use super::cells;
use crate::error::list;
use crate::{Error, Table};

/// Each row's standard deviation.
#[derive(Clone)]
pub(crate) struct Sigma {
    text: String,
    /// Its variables are the table's columns.
    expr: Expr,
}

impl Sigma {
    /// Reads `text` as the name of a column, or else as a formula.
    pub fn read(text: &str, table: &Table) -> Result<Self, Error> {
        let expr = match table.position(text).or_else(|| table.alike(text)) {
            Some(column) => Expr::variable(column),
            None => parse(text, |name| table.position(name)).map_err(|error| match &error.kind {
                ParseErrorKind::UnknownName(name) => table.missing(&[name], "sigma"),
                _ => Error::Formula(format!(
                    "sigma is neither a column nor a formula: {error}\nthe columns of {} are {}",
                    table.name(),
                    list(table.headers())
                )),
            })?,
        };
        Ok(Self { text: text.to_owned(), expr })
    }

    /// Returns the column that it is, unless it is a longer formula or a number.
    pub fn column(&self) -> Option<usize> {
        match self.expr.nodes() {
            &[Node::Var(column)] => Some(column as usize),
            _ => None,
        }
    }

    /// Returns the columns that it reads.
    pub fn columns(&self) -> BTreeSet<usize> {
        self.expr.variables().collect()
    }

    /// Returns whether it is a longer formula that reads a `column`, and is nowhere less than that column.
    pub fn exceeds(&self, table: &Table, column: usize) -> bool {
        if self.column().is_some() || !self.columns().contains(&column) {
            return false;
        }
        let (Ok(sigmas), Ok(values)) = (self.values(table, None, column), table.numbers(column)) else {
            return false;
        };
        !sigmas.iter().zip(values).any(|(sigma, value)| *sigma < value.abs())
    }

    /// Returns its value on each of these `rows`, or on all.
    pub fn values(&self, table: &Table, rows: Option<&[usize]>, target: usize) -> Result<Vec<f64>, Error> {
        let read = Vec::from_iter(self.columns());
        let expr = self.expr.renumber(|column| read.partition_point(|other| *other < column));
        // The target gives a formula that reads no column its number of rows.
        let features =
            read.iter().chain([&target]).map(|&column| Ok(Feature::new(table.numbers(column)?, rows)));
        cells::values(&[expr], &features.collect::<Result<Vec<_>, Error>>()?)
    }

    /// Returns 1 over the variance of each of these `rows`, or of all. A message places a bad one in its column,
    /// or else in that of the `target`.
    pub fn weights(&self, table: &Table, rows: Option<&[usize]>, target: usize) -> Result<Vec<f64>, Error> {
        let sigmas = self.values(table, rows, target)?;
        let Some(bad) = sigmas.iter().position(|&sigma| !is_usable(sigma)) else {
            return Ok(sigmas.into_iter().map(|sigma| 1.0 / (sigma * sigma)).collect());
        };
        let sigma = sigmas[bad];
        let fault = if sigma > 0.0 && sigma.is_finite() {
            format!("is {sigma:e}, and its square would not fit in float64: change the target's unit")
        } else {
            format!("is {sigma}, and must be above 0 and finite")
        };
        let fault = format!("sigma {} {fault}", list([&*self.text]));
        if self.columns().is_empty() {
            return Err(Error::Option(fault));
        }
        let place = table.place(rows.map_or(bad, |rows| rows[bad]), self.column().unwrap_or(target));
        Err(Error::Table(format!("{place}: {fault}")))
    }

    /// Returns the weight of a new row as a formula over `table`. Such a row has no `target` yet, so the text of
    /// its `prediction` stands in for that.
    pub fn weight(&self, table: &Table, target: &str, prediction: &str) -> String {
        let name = |(header, name): (&str, &String)| {
            if header == target { format!("({prediction})") } else { name.clone() }
        };
        let names: Vec<String> = table.headers().zip(table.names()).map(name).collect();
        format!("1/({})**2", print(&self.expr, &names, Digits::All))
    }
}

/// Returns whether `sigma` gives a weight of which float64 can hold the sum over any table.
pub(crate) fn is_usable(sigma: f64) -> bool {
    (1e-145..1e145).contains(&sigma)
}
