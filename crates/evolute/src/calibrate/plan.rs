//! One candidate on the selected rows, as a problem for the engine.

use std::sync::Arc;

use evolute_calibrate::{Curve, Dependence, Layout, MAX_BORDER, NoiseChoice, NoiseKind, Output, Problem};
use evolute_core::{Defined, Expr, Interval, Lowered, OwnedData};

use super::derived::{Quantity, Refusal};
use super::equations::{Candidate, ParsedModel, Read};
use super::rows::{OutputRows, Rows};
use super::unmeasured::CallableRows;
use crate::data::sampling::RowSampling;
use crate::error::list;
use crate::model::{Grouping, Motion, Symbol};
use crate::options::Options;
use crate::parameters::bounds::Ranges;
use crate::predict::trajectory::BoundMotion;
use crate::{Error, Input, Noise, Table};
use evolute_calibrate::ode::Accuracy;

pub(super) struct Plan<'a> {
    pub model: &'a ParsedModel,
    pub rows: &'a Rows<'a>,
    /// These are the columns that it reads. A column of labels has an indicator for each.
    pub inputs: Vec<Input>,
    pub symbols: Vec<Symbol>,
    pub groupings: Vec<Grouping>,
    /// Each of those is at this place among the rows' own.
    grouping_places: Vec<usize>,
    pub layout: Layout,
    /// Each equation's formula reads the inputs and then the symbols.
    pub exprs: Vec<Option<Expr>>,
    /// These are its differential equations, if it has any.
    pub motion: Option<(Motion, BoundMotion)>,
    /// These are the name and the bounds of each value.
    pub names: Vec<String>,
    pub bounds: Vec<Interval>,
    pub derived: Vec<Quantity>,
    /// For each quantity that was to be derived, this says why it cannot be, if that is for an unknown name.
    pub underived: Vec<Option<Error>>,
}

fn is_same(input: &Input, read: &Read) -> bool {
    input.position == read.column && input.category == read.label
}

impl<'a> Plan<'a> {
    pub fn new(
        model: &'a ParsedModel,
        rows: &'a Rows<'a>,
        table: &Table,
        options: &Options,
        bounds: &Ranges,
        defined: &[Defined],
    ) -> Result<Self, Error> {
        let inputs = if model.motion.is_some() { model.driving_inputs(table)? } else { inputs(model, rows) };
        let mut numbers = Vec::new();
        for read in &model.inputs {
            let Some(number) = inputs.iter().position(|input| is_same(input, read)) else {
                return Err(Error::Table(format!(
                    "no complete row has the label {}",
                    list(read.label.as_deref())
                )));
            };
            numbers.push(number);
        }
        let states = model.motion.as_ref().map_or(0, |motion| motion.states.len());
        numbers.extend(inputs.len()..inputs.len() + model.parameters.len() + states);
        let renumbered = |expr: &Expr| expr.renumber(|variable| numbers[variable]);

        let is_used = |place: &usize| {
            model.parameters.iter().any(|own| own.groups == Some(rows.groupings[*place].input.position))
        };
        let grouping_places: Vec<usize> = (0..rows.groupings.len()).filter(is_used).collect();
        let groupings: Vec<Grouping> =
            grouping_places.iter().map(|&place| rows.groupings[place].clone()).collect();
        let symbols = Vec::from_iter(model.parameters.iter().map(|parameter| Symbol {
            name: parameter.name.clone(),
            grouping: groupings.iter().position(|grouping| Some(grouping.input.position) == parameter.groups),
        }));
        let sizes: Vec<usize> = groupings.iter().map(|grouping| grouping.labels.len()).collect();
        let layout = Layout::new(symbols.iter().map(|symbol| symbol.grouping).collect(), &sizes);
        let names_of = |symbol: &Symbol| {
            Vec::from_iter(Quantity::names(&symbol.name, symbol.grouping.map(|at| &groupings[at])))
        };
        let names: Vec<String> = symbols.iter().flat_map(names_of).collect();
        let mut plan = Self {
            model,
            rows,
            exprs: model.equations.iter().map(|equation| equation.expr.as_ref().map(renumbered)).collect(),
            motion: model
                .motion
                .as_ref()
                .map(|motion| motion.plan(model, table, &inputs, renumbered))
                .transpose()?,
            inputs,
            bounds: names.iter().map(|name| bounds.of(name).unwrap_or(Interval::EVERYTHING)).collect(),
            names,
            symbols,
            groupings,
            grouping_places,
            layout,
            derived: Vec::new(),
            underived: Vec::new(),
        };
        plan.derive(&options.derive, defined)?;
        Ok(plan)
    }

    fn derive(&mut self, texts: &[String], defined: &[Defined]) -> Result<(), Error> {
        if texts.is_empty() {
            return Ok(());
        }
        let quantity = |(parameter, Symbol { name, grouping }): (usize, &Symbol)| Quantity {
            name: name.clone(),
            grouping: *grouping,
            exprs: self.layout.places(parameter).map(Expr::variable).collect(),
        };
        let mut known: Vec<Quantity> = self.symbols.iter().enumerate().map(quantity).collect();
        for text in texts {
            self.underived.push(match Quantity::derive(text, &known, &self.groupings, defined) {
                Ok(quantity) => {
                    known.push(quantity);
                    None
                }
                Err(Refusal::UnknownName(error)) => Some(error),
                Err(Refusal::Other(error)) => return Err(error),
            });
        }
        self.derived = known.split_off(self.symbols.len());
        Ok(())
    }

    /// Refuses more free values than rows, in all or in one group.
    fn check_size(&self, table: &Table) -> Result<(), Error> {
        let is_free = |place: &usize| self.bounds[*place].low < self.bounds[*place].high;
        for (index, (grouping, &place)) in self.groupings.iter().zip(&self.grouping_places).enumerate() {
            let mut counts = vec![0; grouping.labels.len()];
            self.rows
                .outputs
                .iter()
                .flat_map(|output| &output.groups[place])
                .for_each(|&group| counts[group] += 1);
            let own = || {
                self.layout.parameters().filter(|&parameter| self.layout.grouping(parameter) == Some(index))
            };
            let free = |group: usize| {
                own().map(|parameter| self.layout.places(parameter).start + group).filter(is_free).count()
            };
            let short: Vec<usize> = (0..counts.len()).filter(|&group| counts[group] < free(group)).collect();
            let Some((&first, others)) = short.split_first() else { continue };
            let others = list(others.iter().map(|&group| grouping.labels[group].as_str()));
            return Err(Error::Table(format!(
                "the group {} of {} has too few complete rows: {}, for {} parameters of its own ({}){}; remove it, or share or fix a parameter",
                list([&*grouping.labels[first]]),
                list([&*grouping.input.column]),
                counts[first],
                free(first),
                list(own().map(|parameter| self.symbols[parameter].name.as_str())),
                if short.len() > 1 { format!(", and so for {others}") } else { String::new() },
            )));
        }
        let free = (0..self.bounds.len()).filter(is_free).count();
        let rows = self.rows.count();
        if rows < free {
            return Err(Error::Table(format!(
                "{free} parameters need at least {free} complete rows, and {} has {rows}; the parameters are {}",
                table.name(),
                self.model.listed()
            )));
        } else if self.layout.border_size() > MAX_BORDER {
            return Err(Error::Formula(format!(
                "the model has {} values besides those of its largest grouping, and the most is {MAX_BORDER}",
                self.layout.border_size()
            )));
        }
        Ok(())
    }

    /// Returns the problem, in which values may have `starts`.
    pub fn problem(&self, options: &Options, starts: &Ranges, table: &Table) -> Result<Problem, Error> {
        self.check_size(table)?;
        let start = |(name, bounds): (&String, &Interval)| match starts.of(name).map(|start| start.low) {
            Some(start) if start < bounds.low || start > bounds.high => Err(starts
                .refusal(name, &format!("{start} is outside its bounds, {} to {}", bounds.low, bounds.high))),
            start => Ok(start),
        };
        let callable = self.callable_rows(table)?;
        let outputs = self
            .rows
            .outputs
            .iter()
            .enumerate()
            .map(|(index, rows)| self.output(index, rows, callable.clone()))
            .collect();
        Ok(Problem {
            starts: self.names.iter().zip(&self.bounds).map(start).collect::<Result<_, _>>()?,
            noise: match options.noise {
                Some(Noise::Auto)
                    if options.loss.is_none()
                        && self.rows.outputs.iter().any(|rows| rows.sigma.is_none()) =>
                {
                    NoiseChoice::Auto
                }
                Some(Noise::Proportional) => NoiseChoice::Fixed(NoiseKind::Proportional),
                Some(Noise::Counts) => NoiseChoice::Fixed(NoiseKind::Counts),
                _ => NoiseChoice::Fixed(NoiseKind::Even),
            },
            dependence: match self.rows.outputs[0].selection.sampling {
                RowSampling::Unknown => None,
                RowSampling::Groups(_) => Some(Dependence::Batches),
                RowSampling::Ordered(_) => Some(Dependence::Series),
            },
            derived: self.derived.iter().flat_map(|quantity| quantity.exprs.clone()).collect(),
            level: Some(options.level()),
            ..Problem::new(outputs, self.layout.clone(), self.bounds.clone())
        })
    }

    /// Returns the rows on which a function can be called, if some output is not fitted on them all.
    fn callable_rows(&self, table: &Table) -> Result<Option<Arc<CallableRows>>, Error> {
        let is_fitted_on = |count: usize| self.rows.outputs.iter().all(|rows| rows.selection.rows() == count);
        if self.exprs[0].is_some() || is_fitted_on(table.rows()) {
            return Ok(None);
        }
        let groupings = self.groupings.iter().map(|grouping| grouping.input.position);
        let callable = CallableRows::of(table, &self.inputs, groupings)?;
        Ok(if is_fitted_on(callable.count()) { None } else { Some(Arc::new(callable)) })
    }

    fn output(&self, index: usize, rows: &OutputRows<'_>, callable: Option<Arc<CallableRows>>) -> Output {
        let selection = &rows.selection;
        let features = selection.features();
        let all = 0..selection.rows();
        // An input that only other equations read may be missing on these rows.
        let column = |input: &Input| {
            let is_own = |own: &Input| own.position == input.position && own.category == input.category;
            let is_read = self.model.read_by(index).any(|read| read.column == input.position);
            match selection.inputs.iter().position(is_own).filter(|_| is_read) {
                Some(own) => features[own].part(all.clone()).into_owned(),
                None => vec![input.min; all.len()],
            }
        };
        let mut columns: Vec<Vec<f64>> = self.inputs.iter().map(column).collect();
        let mut curve = self.curve(index);
        if let (Some(callable), Curve::Function(function)) = (callable, &curve) {
            curve = Curve::Function(callable.around(function.clone()));
            columns.push(all.clone().map(|row| selection.table_row(row) as f64).collect());
        }
        let mut groups = Vec::from_iter(self.grouping_places.iter().map(|&place| rows.groups[place].clone()));
        if let Some((_, bound)) = &self.motion {
            let numbers = Vec::from_iter(all.clone().map(|row| bound.numbers[selection.table_row(row)]));
            groups.push(numbers.iter().map(|number| *number as usize).collect());
            columns.push(numbers);
        }
        columns.extend(selection.loss_columns.iter().map(|own| own.to_vec()));
        let data = OwnedData {
            columns,
            target: selection.targets.to_vec(),
            weights: selection.row_weights.as_deref().map(<[f64]>::to_vec),
            loss: selection.loss.clone(),
        };
        let sigmas = |(column, sigmas): &(usize, Vec<f64>)| {
            let read = Read { column: *column, label: None };
            Some((self.inputs.iter().position(|input| is_same(input, &read))?, sigmas.clone()))
        };
        Output {
            is_absolute: rows.sigma.is_some(),
            input_sigmas: rows.input_sigmas.iter().filter_map(sigmas).collect(),
            groups,
            keys: selection.sampling.values().unwrap_or_default().to_vec(),
            ..Output::new(curve, data)
        }
    }

    /// Returns the curve of one equation.
    pub fn curve(&self, index: usize) -> Curve {
        if let Some(((_, bound), observed)) = self.motion.as_ref().zip(self.exprs[index].as_ref()) {
            return bound.curve(observed, Accuracy::FINE);
        }
        let function = match (&self.exprs[index], &self.model.candidate) {
            (Some(expr), _) => return Curve::Formula(Lowered::inline(expr).expr),
            (None, Candidate::Function(function)) => function.call.clone(),
            (None, Candidate::Text(..)) => unreachable!("an equation of text has a formula"),
        };
        let number = |read: &Read| self.inputs.iter().take_while(|input| !is_same(input, read)).count();
        let order: Vec<usize> = self.model.inputs.iter().map(number).collect();
        Curve::Function(Arc::new(move |inputs, rows, parameters| {
            let values =
                function(index, &Vec::from_iter(order.iter().map(|&input| inputs[input])), parameters);
            if values.len() == rows { values } else { vec![f64::NAN; rows] }
        }))
    }
}

/// Returns the inputs of `model` in the table's order, each with its range over all outputs.
fn inputs(model: &ParsedModel, rows: &Rows<'_>) -> Vec<Input> {
    let is_read = |input: &&Input| {
        model
            .inputs
            .iter()
            .any(|read| read.column == input.position && read.label.is_some() == input.category.is_some())
    };
    let mut inputs: Vec<Input> = Vec::new();
    for input in rows.outputs.iter().flat_map(|output| &output.selection.inputs).filter(is_read) {
        match inputs
            .iter_mut()
            .find(|known| known.position == input.position && known.category == input.category)
        {
            Some(known) => (known.min, known.max) = (known.min.min(input.min), known.max.max(input.max)),
            None => inputs.push(input.clone()),
        }
    }
    inputs.sort_by_key(|input| input.position);
    inputs
}
