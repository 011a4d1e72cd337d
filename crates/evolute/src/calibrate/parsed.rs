//! Sorts the names in a formula into columns and parameters.

use std::cell::RefCell;

use evolute_calibrate::{MAX_NODES, MAX_PARAMETERS};
use evolute_core::{Expr, Interval, parse};

use crate::error::list;
use crate::parameters::{euler, misspelling};
use crate::{Error, Table};

pub(super) const EULER_NOTE: &str = "took `e` for Euler's number: to fit it, give it a bound or another name";

/// A formula over `inputs` and then `parameters`.
pub(super) struct ParsedModel {
    pub expr: Expr,
    /// The table's columns that it reads.
    pub inputs: Vec<usize>,
    /// The names of the parameters are in the order in which they first appear.
    pub parameters: Vec<String>,
    /// Whether `e` was taken for Euler's number.
    pub has_euler: bool,
}

impl ParsedModel {
    /// Parses `formula` against the columns of `table`. A name that is among the `bounded` is never Euler's
    /// number.
    pub fn new(formula: &str, table: &Table, bounded: &[(String, Interval)]) -> Result<Self, Error> {
        let width = table.names().len();
        let parameters = RefCell::new(Vec::<String>::new());
        let variable = |name: &str| {
            table.position(name).or_else(|| {
                let mut parameters = parameters.borrow_mut();
                let known = parameters.iter().position(|known| known == name);
                parameters.extend(known.is_none().then(|| name.to_owned()));
                Some(width + known.unwrap_or(parameters.len() - 1))
            })
        };
        let mut expr = parse(formula, variable).map_err(|error| Error::Formula(error.to_string()))?;
        let mut parameters = parameters.into_inner();
        let mut has_euler = false;
        if let Some(parameter) = parameters.iter().position(|name| name == euler::NAME)
            && bounded.iter().all(|(name, _)| name != euler::NAME)
            && let Some(rewritten) = euler::with_exponentials(&expr, width + parameter)
        {
            parameters.remove(parameter);
            expr = rewritten;
            has_euler = true;
        }
        if parameters.is_empty() {
            return Err(Error::Formula(format!(
                "the formula has no parameter to fit: each name in it is a column of {}{}",
                table.name(),
                if has_euler { format!("; {EULER_NOTE}") } else { String::new() }
            )));
        }
        if parameters.len() > MAX_PARAMETERS || expr.size() > MAX_NODES {
            return Err(Error::Formula(format!(
                "the formula has {} parameters and a size of {}, but the limits are {MAX_PARAMETERS} and {MAX_NODES}",
                parameters.len(),
                expr.size()
            )));
        }
        let mut inputs: Vec<usize> = expr.variables().filter(|&variable| variable < width).collect();
        inputs.sort_unstable();
        inputs.dedup();
        let expr = expr.renumber(|variable| {
            inputs.binary_search(&variable).unwrap_or_else(|_| inputs.len() + variable - width)
        });
        Ok(Self { expr, inputs, parameters, has_euler })
    }

    /// Returns each parameter's bounds, from those that were `given` by name.
    pub fn bounds(&self, given: &[(String, Interval)]) -> Result<Vec<Interval>, Error> {
        let mut bounds = vec![None; self.parameters.len()];
        for &(ref name, Interval { low, high }) in given {
            let fault = match self.parameters.iter().position(|parameter| parameter == name) {
                None => format!("it is no parameter of the formula; those are {}", self.listed()),
                Some(_) if low.is_nan() || high.is_nan() => "a bound is NaN".to_owned(),
                Some(_) if low > high => format!("the lower bound {low} is above the upper bound {high}"),
                Some(_) if low == high && low.is_infinite() => {
                    "no finite value is within the bounds".to_owned()
                }
                Some(parameter) if bounds[parameter].replace(Interval { low, high }).is_some() => {
                    "it has bounds already".to_owned()
                }
                Some(_) => continue,
            };
            return Err(Error::Option(format!("cannot bound `{}`: {fault}", name.escape_debug())));
        }
        let everything = Interval { low: f64::NEG_INFINITY, high: f64::INFINITY };
        Ok(bounds.into_iter().map(|bounds| bounds.unwrap_or(everything)).collect())
    }

    pub fn listed(&self) -> String {
        list(self.parameters.iter().map(String::as_str))
    }

    /// Returns a warning for each faint sign that a misspelt column has become a parameter. A clear sign is
    /// an error, and so is a formula that reads the `target`.
    pub fn misspelling_warnings(&self, table: &Table, target: usize) -> Result<Vec<String>, Error> {
        if self.inputs.contains(&target) {
            return Err(Error::Option(format!(
                "the formula reads `{}`, which is also the target: name another column as the target",
                table.names()[target]
            )));
        }
        let is_unused = |column| column != target && !self.inputs.contains(&column);
        misspelling::check(self.parameters.iter().map(String::as_str), table, is_unused)?;
        let unread = || {
            (0..table.names().len())
                .filter(|&column| is_unused(column))
                .map(|column| table.names()[column].as_str())
        };
        if self.inputs.is_empty() && unread().next().is_some() {
            return Ok(vec![format!(
                "the formula reads no column of {}, which has {}",
                table.name(),
                list(unread())
            )]);
        }
        let suspicion = |parameter: &String| {
            let column = unread().find(|column| column.eq_ignore_ascii_case(parameter))?;
            Some(format!("`{parameter}` is taken as a parameter, and not as the column `{column}`"))
        };
        Ok(self.parameters.iter().filter_map(suspicion).collect())
    }
}
