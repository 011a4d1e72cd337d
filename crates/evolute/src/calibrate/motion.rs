//! A model of differential equations against a table: its runs, its initial values and when they hold.

use evolute_core::{Expr, Node};

use super::differential::Differential;
use super::equations::{Candidate, Equation, Meaning, Names, Parameter, ParsedModel, Read, Scope};
use crate::data::special::header;
use crate::error::list;
use crate::model::Motion;
use crate::predict::trajectory::{BoundMotion, DrivenRuns};
use crate::{Error, Input, Table};

/// If the first time is so many spans of the data from 0, as a year is, then `x(0)` means the first row.
const FAR_ORIGIN: f64 = 10.0;

pub(super) struct ParsedMotion {
    /// These are columns of the table.
    pub time: usize,
    pub runs: Option<usize>,
    pub states: Vec<String>,
    /// These are the rates, and then the initial values.
    pub exprs: Vec<Expr>,
    pub start: Option<f64>,
    pub notes: Vec<String>,
}

impl Scope<'_> {
    pub fn differential(&self, mut statements: Differential) -> Result<ParsedModel, Error> {
        let table = self.table;
        let named = statements.clocks.iter().find(|clock| table.position(clock).is_some());
        let time = table.time_column(self.options.along.as_ref().or(named).map(String::as_str))?;
        if let Some(other) =
            statements.clocks.iter().find(|clock| *clock != "t" && table.position(clock) != Some(time))
        {
            return Err(Error::Formula(format!(
                "a derivative is taken by `{other}`, but the time is {}",
                header(table, time)
            )));
        }
        if let ([], [only], Some(target)) =
            (&statements.outputs[..], &statements.states[..], &self.options.target)
        {
            statements.outputs.push((table.find(target, "the target")?, only.clone()));
        }
        let Differential { text, states, rates, initial, start, outputs, .. } = statements;
        if outputs.is_empty() {
            return Err(Error::Formula(format!(
                "no state is a column of {}, which has {}: name a state after its column, or add an equation such as `COLUMN = {}`",
                table.name(),
                list(table.headers()),
                states[0]
            )));
        } else if outputs.iter().any(|(column, _)| *column == time) {
            return Err(Error::Formula(format!(
                "{} is the time, so no equation can explain it",
                header(table, time)
            )));
        }
        let mut names = Names::new(self, &text, &[], &states);
        names.variable(Meaning::Input(Read { column: time, label: None }));
        let rates = rates.iter().map(|rate| names.formula(rate)).collect::<Result<Vec<_>, _>>()?;
        let initial = initial
            .iter()
            .map(|own| own.as_deref().map(|own| names.formula(own)).transpose())
            .collect::<Result<Vec<_>, _>>()?;
        let observed =
            outputs.iter().map(|(_, formula)| names.formula(formula)).collect::<Result<Vec<_>, _>>()?;
        if let Some(state) = initial.iter().flatten().flat_map(|own| names.states_in(own)).next() {
            return Err(Error::Formula(format!(
                "an initial value reads the state `{}`: use a parameter in both",
                states[state]
            )));
        }

        let runs = self.runs(&names)?;
        let influential = influential(&names, &rates, &observed);
        let mut notes = Vec::new();
        let mut exprs = rates;
        for (state, given) in initial.into_iter().enumerate() {
            let name = &states[state];
            exprs.push(match given {
                Some(given) => given,
                None if influential[state] => {
                    names.variable(Meaning::Parameter(Parameter { name: format!("{name}_0"), groups: runs }))
                }
                None => {
                    notes.push(format!("nothing that was measured depends on `{name}`, so it starts at 0"));
                    Expr::constant(0.0)
                }
            });
        }
        exprs.extend(observed);
        let mut model = names.finish(Candidate::Text(text.clone(), Vec::new()), &mut exprs);
        let observed = exprs.split_off(2 * states.len());
        model.equations = outputs
            .iter()
            .zip(observed)
            .map(|((column, _), expr)| Equation { target: Some(*column), expr: Some(expr) })
            .collect();
        model.motion = Some(ParsedMotion { time, runs, states: states.clone(), exprs, start, notes });
        Ok(model)
    }

    /// Returns the column of the runs: the one that is named so, or else that of the batches, or else the finest by
    /// which a parameter differs.
    fn runs(&self, names: &Names<'_>) -> Result<Option<usize>, Error> {
        if let Some(name) = self.options.runs.as_ref().or(self.options.groups.as_ref()) {
            return self.table.find(name, "the runs").map(Some);
        }
        let counted = names.groupings().map(|column| Ok((self.table.groups(column)?.names.len(), column)));
        Ok(counted.collect::<Result<Vec<_>, Error>>()?.into_iter().max().map(|(_, column)| column))
    }
}

/// Says for each state whether something that is `observed` depends on it, through any chain of `rates`.
fn influential(names: &Names<'_>, rates: &[Expr], observed: &[Expr]) -> Vec<bool> {
    let mut is_influential = vec![false; rates.len()];
    let mut pending = Vec::from_iter(observed);
    while let Some(formula) = pending.pop() {
        for state in names.states_in(formula) {
            if !std::mem::replace(&mut is_influential[state], true) {
                pending.push(&rates[state]);
            }
        }
    }
    is_influential
}

impl ParsedModel {
    /// Returns the columns that its differential equations read, in the table's order.
    pub fn driving_inputs(&self, table: &Table) -> Result<Vec<Input>, Error> {
        if let Some(Read { column, .. }) = self.inputs.iter().find(|read| read.label.is_some()) {
            let name = &table.names()[*column];
            return Err(Error::Formula(format!(
                "a differential equation cannot read a label of `{name}`: use a parameter such as k[{name}]"
            )));
        }
        let mut inputs =
            self.inputs.iter().map(|read| table.whole_input(read.column)).collect::<Result<Vec<_>, _>>()?;
        inputs.sort_by_key(|input| input.position);
        Ok(inputs)
    }
}

impl ParsedMotion {
    /// Puts it on the runs of `table`. It is a part of `model`, and reads these `inputs` once it is `renumbered`.
    pub fn plan(
        &self,
        model: &ParsedModel,
        table: &Table,
        inputs: &[Input],
        renumbered: impl Fn(&Expr) -> Expr,
    ) -> Result<(Motion, BoundMotion), Error> {
        let time = inputs.iter().position(|input| input.position == self.time).expect("the time is an input");
        let runs = table.runs_along(self.time, self.runs, &mut Vec::new())?;
        let columns = Vec::from_iter(inputs.iter().map(|input| input.position));
        let mut notes = self.notes.clone();
        let experiments = table.experiments(&runs, &columns, time, &mut notes)?;
        for column in model
            .parameters
            .iter()
            .filter_map(|parameter| parameter.groups)
            .filter(|column| Some(*column) != self.runs)
        {
            let codes = &table.groups(column)?.codes;
            let changes = runs.iter().flat_map(|run| {
                run.rows.iter().filter(|&&row| codes[row] != codes[run.rows[0]] && !codes[row].is_nan())
            });
            if let Some(&row) = changes.min() {
                return Err(Error::Table(format!(
                    "{}: the label changes within a run, so no parameter can differ by it",
                    table.place(row, column)
                )));
            }
        }

        let firsts = Vec::from_iter(experiments.iter().map(|experiment| experiment.times()[0]));
        let earliest = firsts.iter().copied().fold(f64::INFINITY, f64::min);
        let span = experiments
            .iter()
            .flat_map(|experiment| experiment.times().last())
            .fold(0.0, |span, last| (last - earliest).max(span));
        let is_far = inputs[time].form.is_some_and(crate::Form::is_date) || earliest > FAR_ORIGIN * span;
        let start = self.start.filter(|start| *start != 0.0 || !is_far);
        if start != self.start {
            notes.push(format!(
                "took the initial values to be those on the first row, since {} lies far from 0",
                header(table, self.time)
            ));
        } else if let Some(start) = start.filter(|start| *start > earliest) {
            return Err(Error::Table(format!(
                "the initial values are at the time {start}, but {} begins earlier, at {earliest}",
                header(table, self.time)
            )));
        }
        let first_state = model.inputs.len() + model.parameters.len();
        let measured = |state: usize| {
            let is_own = |equation: &&Equation| {
                equation
                    .expr
                    .as_ref()
                    .is_some_and(|expr| expr.nodes() == [Node::Var((first_state + state) as u32)])
            };
            model
                .equations
                .iter()
                .find(is_own)
                .and_then(|equation| equation.target)
                .map(|column| table.whole_input(column))
                .transpose()
        };
        let motion = Motion {
            time,
            runs: self.runs.map(|column| table.label_input(column, &runs)),
            states: self.states.clone(),
            measured: (0..self.states.len()).map(measured).collect::<Result<_, _>>()?,
            formulas: Vec::new(),
            exprs: self.exprs.iter().map(renumbered).collect(),
            start,
            first_times: runs
                .iter()
                .map(|run| run.label.clone().unwrap_or_default())
                .zip(firsts)
                .filter(|_| start.is_none())
                .collect(),
        };
        let driven = DrivenRuns { time: self.time, runs, experiments, notes };
        let bound = motion.bind([inputs.len(), model.parameters.len()], driven, table.rows());
        Ok((motion, bound))
    }
}
