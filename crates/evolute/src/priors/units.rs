//! The unit of each column, from a list or from the headers, and the units that constants then have.

use evolute_core::Expr;
use evolute_gp::{Dimension, Dimensions};

use super::unit::Unit;
use crate::error::list;
use crate::{Error, Input, Table};

pub(crate) struct Units {
    inputs: Vec<Unit>,
    target: Unit,
}

/// Returns what stands in the brackets that end `header`.
fn bracketed(header: &str) -> Option<&str> {
    let header = header.trim_end();
    if let Some(open) = header.strip_suffix(']') {
        return Some(open.rsplit_once('[')?.1);
    }
    let open = header.strip_suffix(')')?;
    let mut depth = 0;
    let start = open.rfind(|c| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth < 0
    });
    Some(&open[start? + 1..])
}

impl Units {
    /// Reads `name=unit, ...`, and gives each of the `columns` the text of its unit.
    pub fn read(
        text: &str,
        table: &Table,
        columns: &mut [Input],
        target: &str,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let mut given = vec![None; table.names().len()];
        let mut from_headers = false;
        for entry in text.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            match entry.rsplit_once('=') {
                None if entry == "headers" => from_headers = true,
                None => {
                    let entry = entry.escape_debug();
                    return Err(Error::Option(format!(
                        "`{entry}` gives no unit: write a column and its unit, as in v=m/s, or `headers`"
                    )));
                }
                Some((name, unit)) => {
                    if given[table.find(name.trim(), "a unit")?].replace(unit.trim()).is_some() {
                        return Err(Error::Option(format!("`{}` is given two units", name.trim())));
                    }
                }
            }
        }
        let mut lacking = Vec::new();
        let mut of_column = |column: usize| {
            let header = &*table.columns()[column].name;
            let text = match given[column] {
                None if from_headers => bracketed(header),
                text => text,
            };
            if text.is_none() {
                lacking.push(header);
            }
            let unit = Unit::parse(text.unwrap_or_default()).map_err(|fault| {
                let text = text.unwrap_or_default().escape_debug();
                Error::Option(format!("the unit `{text}` of `{header}` {fault}; write it in SI units, such as kg*m/s^2, or 1 for none"))
            });
            Ok::<_, Error>((unit?, text.map(str::to_owned)))
        };
        let mut inputs = vec![Unit::default(); columns.len()];
        for (input, unit) in columns.iter_mut().zip(&mut inputs).filter(|(input, _)| input.category.is_none())
        {
            (*unit, input.unit) = of_column(input.position)?;
        }
        let (target, text) = of_column(table.find(target, "the target")?)?;
        if text.is_none() && columns.iter().all(|input| input.unit.is_none()) {
            return Err(Error::Option(
                "no input has a unit: give them as in v=m/s, or end each header as in `v (m/s)`".to_owned(),
            ));
        }
        if !lacking.is_empty() {
            notes.push(format!("took {} for pure numbers, having no unit", list(lacking)));
        }
        Ok(Self { inputs, target })
    }

    /// Returns the units of each differential equation of this `order`, where the target is the time and the first so
    /// many inputs are `states`. Their velocities follow those in an equation of the second order.
    pub fn of_rates(&self, states: usize, order: usize) -> Vec<Self> {
        let rate = |state: &Unit, order: usize| state.times(&self.target, -(order as f64));
        let velocities = self.inputs[..states].iter().filter(|_| order == 2).map(|state| rate(state, 1));
        let mut inputs = self.inputs.clone();
        inputs.splice(states..states, velocities);
        self.inputs[..states]
            .iter()
            .map(|state| Self { inputs: inputs.clone(), target: rate(state, order) })
            .collect()
    }

    pub fn dimensions(&self, strict: bool) -> Dimensions {
        self.measured(Unit::dimension, strict)
    }

    fn measured(&self, measure: impl Fn(&Unit) -> Dimension, strict: bool) -> Dimensions {
        Dimensions {
            inputs: self.inputs.iter().map(&measure).collect(),
            target: measure(&self.target),
            strict,
        }
    }

    /// Returns the value of each constant of `expr` that has a dimension, and its unit in the columns' own
    /// symbols.
    pub fn of_constants(&self, expr: &Expr) -> Vec<(f64, String)> {
        let constants = self.dimensions(false).of_constants(expr);
        let mut units = vec![Unit::default(); constants.len()];
        let mut seen = Vec::new();
        for (symbol, _) in [&self.target].into_iter().chain(&self.inputs).flat_map(|unit| &unit.0) {
            if !seen.contains(&symbol) {
                seen.push(symbol);
                // Each symbol's exponents follow the rules of a dimension's.
                let own = self
                    .measured(|unit| Dimension::of_first(unit.exponent(symbol)), false)
                    .of_constants(expr);
                units
                    .iter_mut()
                    .zip(own)
                    .for_each(|(unit, (_, own))| unit.0.push((symbol.clone(), own.0[0])));
            }
        }
        let carrying = constants
            .into_iter()
            .zip(units)
            .filter(|((value, dimension), _)| *value != 0.0 && !dimension.is_pure());
        carrying.map(|((value, _), unit)| (value, unit.to_string())).collect()
    }
}
