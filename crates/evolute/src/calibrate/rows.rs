//! The rows to which every candidate is fitted, for each output, with their weights, error bars and groups.

use evolute_core::Defined;

use super::equations::{ParsedModel, Read, split_assignment, statements};
use crate::data::selection::{ChosenColumns, Selection};
use crate::data::sigma::Sigma;
use crate::data::special::{SpecialColumns, header};
use crate::error::list;
use crate::model::Grouping;
use crate::options::Options;
use crate::priors::loss::ParsedLoss;
use crate::priors::{LossScale, noise};
use crate::{Error, Input, Table, Task};

pub(super) struct Rows<'t> {
    pub outputs: Vec<OutputRows<'t>>,
    /// There is one for each column that groups a parameter of some candidate, with the labels that the rows have.
    pub groupings: Vec<Grouping>,
}

pub(super) struct OutputRows<'t> {
    pub selection: Selection<'t>,
    /// This is its column of the table.
    pub target: usize,
    /// These are its error bars, as they were given or found.
    pub sigma: Option<String>,
    /// These columns of the table have errors, with a standard deviation on each row.
    pub input_sigmas: Vec<(usize, Vec<f64>)>,
    /// For each grouping, this has the group of each row.
    pub groups: Vec<Vec<usize>>,
    /// This is the loss with any default written out, unless it is the squared one.
    pub loss: Option<(String, LossScale)>,
    /// This is a new row's weight as a formula over the table, if it has one that is known without its target.
    pub weight: Option<String>,
}

/// This is the error bar of an input.
struct InputSigma {
    column: usize,
    sigma: Sigma,
}

impl<'t> Rows<'t> {
    /// Selects the rows that are complete for all the `models`. What is left out is said in `notes`.
    pub fn select(
        table: &'t Table,
        models: &[ParsedModel],
        options: &Options,
        defined: &[Defined],
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        noise::check(options)?;
        let mut columns: Vec<usize> = models
            .iter()
            .flat_map(|model| &model.parameters)
            .filter_map(|parameter| parameter.groups)
            .collect();
        columns.sort_unstable();
        columns.dedup();
        let labels = columns.iter().map(|&column| table.groups(column)).collect::<Result<Vec<_>, _>>()?;
        let input_sigmas = input_sigmas(options, table)?;
        let targets = targets(models, options, table)?;
        if targets.len() > 1 && !input_sigmas.is_empty() {
            return Err(Error::Option(
                "errors in the inputs go with only one output: fit each by itself".to_owned(),
            ));
        }
        let sigmas = sigmas(options, &targets, table)?;
        let described = input_sigmas.iter().filter_map(|own| own.sigma.column());
        let not_targets: Vec<usize> = columns.iter().copied().chain(described).collect();

        let mut outputs = Vec::new();
        for (index, (target, sigma)) in targets.iter().zip(sigmas).enumerate() {
            let reads: Vec<&Read> = models.iter().flat_map(|model| model.read_by(index)).collect();
            // The models name their columns as a template does.
            let template = Vec::from_iter(reads.iter().map(|read| &*table.names()[read.column])).join(" ");
            let target = target.map(|column| table.columns()[column].name.clone());
            let options = Options {
                task: Some(Task::Regress),
                template: Some(template),
                target,
                sigma,
                not_targets: not_targets.clone(),
                ..options.clone()
            };
            let mut complete = Vec::from_iter(
                columns.iter().zip(&labels).map(|(&column, labels)| (column, labels.codes.clone())),
            );
            for runs in models
                .iter()
                .filter_map(|model| model.motion.as_ref()?.runs)
                .filter(|runs| !columns.contains(runs))
            {
                complete.push((runs, table.groups(runs)?.into_owned().codes));
            }
            outputs.push(OutputRows::select(table, &options, &reads, complete, defined, notes)?);
        }
        if let [output] = &mut outputs[..] {
            output.read_input_sigmas(&input_sigmas, table, notes)?;
        }

        let mut groupings = Vec::new();
        for (&column, labels) in columns.iter().zip(&labels) {
            let code =
                |output: &OutputRows<'_>, row: usize| labels.codes[output.selection.table_row(row)] as usize;
            let mut groups = vec![None; labels.names.len()];
            for output in &outputs {
                (0..output.selection.rows()).for_each(|row| groups[code(output, row)] = Some(0));
            }
            groups.iter_mut().flatten().enumerate().for_each(|(number, group)| *group = number);
            for output in &mut outputs {
                output
                    .groups
                    .push((0..output.selection.rows()).filter_map(|row| groups[code(output, row)]).collect());
            }
            let (present, absent): (Vec<_>, Vec<_>) =
                labels.names.iter().zip(&groups).partition(|(_, group)| group.is_some());
            if !absent.is_empty() {
                let absent = list(absent.iter().map(|(label, _)| label.as_str()));
                notes.push(format!(
                    "left out {absent} of {}, for want of a complete row",
                    header(table, column)
                ));
            }
            let labels: Vec<String> = present.into_iter().map(|(label, _)| label.clone()).collect();
            let input = table.input(column, evolute_core::Interval { low: 0.0, high: 1.0 });
            groupings.push(Grouping { input: Input { category: labels.first().cloned(), ..input }, labels });
        }
        Ok(Self { outputs, groupings })
    }

    pub fn count(&self) -> usize {
        self.outputs.iter().map(|output| output.selection.rows()).sum()
    }

    /// Says whether a column of the table is a target or describes the rows.
    pub fn is_described(&self, table: &Table, column: usize) -> bool {
        let header = &*table.columns()[column].name;
        self.outputs
            .iter()
            .any(|output| output.target == column || output.selection.auxiliary.contains(&header))
    }
}

impl<'t> OutputRows<'t> {
    fn select(
        table: &'t Table,
        options: &Options,
        reads: &[&Read],
        complete: Vec<(usize, Vec<f64>)>,
        defined: &[Defined],
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let advice = if table.is_from_file() {
            "--noise even fits without them"
        } else {
            r#"noise="even" fits without them"#
        };
        let mut guesses = Vec::new();
        let options = &noise::with_error_bars(options, table, advice, &mut guesses)?;
        let loss =
            options.loss.as_deref().map(|text| ParsedLoss::read(text, defined, table)).transpose()?.flatten();
        let [inputs, groups] = [false, true].map(|is_indicator| {
            let columns =
                reads.iter().filter(|read| read.label.is_some() == is_indicator).map(|read| read.column);
            Vec::from_iter(columns.collect::<std::collections::BTreeSet<usize>>())
        });
        let mut target = 0;
        let mut selection = Selection::new(table, options, notes, |special, notes| {
            target = special.target;
            notes.append(&mut guesses);
            check_parts(table, special, &inputs, &groups, &complete)?;
            if special.sigma.is_none() && options.loss.is_none() && options.noise.is_none() {
                notes.extend(special.note_on_unweighted(table));
            }
            notes.extend(special.note_on_sigma(table));
            let loss_columns = loss.as_ref().map(|loss| loss.columns.clone()).unwrap_or_default();
            Ok(ChosenColumns { inputs, groups, loss_columns, complete, ..ChosenColumns::default() })
        })?;
        let weight = match &selection.sigma {
            Some(sigma) if sigma.columns().contains(&target) => None,
            Some(sigma) => Some(sigma.weight(table, selection.target, "")),
            None => crate::priors::row_weight(&selection, loss.as_ref(), table)?,
        };
        let loss = loss.map(|loss| loss.apply(&mut selection, table, notes)).transpose()?;
        Ok(Self {
            selection,
            target,
            sigma: options.sigma.clone(),
            input_sigmas: Vec::new(),
            groups: Vec::new(),
            loss,
            weight,
        })
    }

    fn read_input_sigmas(
        &mut self,
        given: &[InputSigma],
        table: &Table,
        notes: &mut Vec<String>,
    ) -> Result<(), Error> {
        let rows = Vec::from_iter((0..self.selection.rows()).map(|row| self.selection.table_row(row)));
        for InputSigma { column, sigma } in given {
            let input = header(table, *column);
            if self.sigma.is_none() {
                return Err(Error::Option(format!(
                    "the errors in {input} can only be weighed against those of the target: give its sigma too"
                )));
            } else if !self
                .selection
                .inputs
                .iter()
                .any(|input| input.position == *column && input.category.is_none())
            {
                return Err(Error::Option(format!(
                    "{input} is given errors, but the model does not read it"
                )));
            }
            let values = sigma.values(table, Some(&rows), self.target)?;
            if let Some(bad) = values.iter().position(|value| !(0.0..1e145).contains(value)) {
                let place = table.place(rows[bad], sigma.column().unwrap_or(*column));
                let fault = if values[bad].is_nan() { "missing".to_owned() } else { values[bad].to_string() };
                return Err(Error::Table(format!(
                    "{place}: the sigma of {input} is {fault}, and must be 0 or above"
                )));
            }
            match values.iter().filter(|value| **value == 0.0).count() {
                0 => {}
                exact => notes.push(format!(
                    "the sigma of {input} is 0 on {exact} of {} rows, where it is taken as exact",
                    rows.len()
                )),
            }
            self.input_sigmas.push((*column, values));
        }
        Ok(())
    }
}

/// Refuses a model that reads a column with another part, and error bars that a row lacks.
fn check_parts(
    table: &Table,
    special: &SpecialColumns,
    inputs: &[usize],
    indicated: &[usize],
    groups: &[(usize, Vec<f64>)],
) -> Result<(), Error> {
    let name = |column: usize| &table.names()[column];
    if inputs
        .iter()
        .chain(indicated)
        .chain(groups.iter().map(|(column, _)| column))
        .any(|column| *column == special.target)
    {
        return Err(Error::Option(format!(
            "the formula reads `{}`, which is also the target: name another column with {}",
            name(special.target),
            table.option("target")
        )));
    }
    let is_own_sigma = |column: &usize| {
        inputs.contains(column) && special.errors.iter().any(|error| error.column == *column)
    };
    if let Some(column) = special.sigma_column().filter(is_own_sigma) {
        return Err(Error::Option(format!(
            "the formula reads `{}`, which is the column of error bars: if that is a parameter, give it another name",
            name(column)
        )));
    }
    let needed = inputs
        .iter()
        .chain([&special.target])
        .filter_map(|&column| table.numbers(column).ok())
        .collect::<Vec<_>>();
    for column in special.sigma.iter().flat_map(Sigma::columns) {
        let sigmas = table.numbers(column)?;
        if let Some(row) = (0..table.rows())
            .find(|&row| sigmas[row].is_nan() && needed.iter().all(|values| !values[row].is_nan()))
        {
            return Err(Error::Table(format!(
                "{}: the sigma is missing; fill it in, or remove the row",
                table.place(row, column)
            )));
        }
    }
    Ok(())
}

/// Returns the column of each output, if it is named. All the `models` must have the same.
fn targets(models: &[ParsedModel], options: &Options, table: &Table) -> Result<Vec<Option<usize>>, Error> {
    let option = options.target.as_deref().map(|name| table.find(name, "the target")).transpose()?;
    let of_model =
        |model: &ParsedModel| Vec::from_iter(model.equations.iter().map(|equation| equation.target));
    let mut named = models.iter().map(of_model).chain([vec![option]]).filter(|targets| targets[0].is_some());
    let targets = named.next().unwrap_or(vec![None]);
    let listed = |targets: &[Option<usize>]| {
        list(targets.iter().flatten().map(|&column| &*table.columns()[column].name))
    };
    if let Some(others) = named.find(|others| *others != targets) {
        return Err(Error::Option(format!(
            "the target is given both as {} and as {}",
            listed(&targets),
            listed(&others)
        )));
    }
    match models.iter().find(|model| model.equations.len() != targets.len()) {
        Some(model) => Err(Error::Option(format!(
            "{} needs an equation for each of {}",
            model.title(),
            listed(&targets)
        ))),
        None => Ok(targets),
    }
}

/// Returns the sigma of each output, from a text such as `0.1`, or `u = u_err; v = 0.05*v`.
fn sigmas(options: &Options, targets: &[Option<usize>], table: &Table) -> Result<Vec<Option<String>>, Error> {
    let Some(text) = &options.sigma else { return Ok(vec![None; targets.len()]) };
    let mut sigmas = vec![None; targets.len()];
    if table.position(text).is_some() || split_assignment(text).0.is_none() {
        return Ok(vec![Some(text.clone()); targets.len()]);
    }
    for (name, sigma) in statements(text).into_iter().map(split_assignment) {
        let column = name.map(|name| table.find(name, "sigma")).transpose()?;
        let Some(output) = targets.iter().position(|target| column.is_some() && *target == column) else {
            return Err(Error::Option(format!(
                "the sigma {} is not given for a column that an equation names",
                list([sigma])
            )));
        };
        sigmas[output] = Some(sigma.to_owned());
    }
    Ok(sigmas)
}

/// Reads the error bars of the inputs.
fn input_sigmas(options: &Options, table: &Table) -> Result<Vec<InputSigma>, Error> {
    let mut all: Vec<InputSigma> = Vec::new();
    for text in &options.x_sigma {
        let Some((name, sigma)) = text.split_once('=') else {
            return Err(Error::Option(format!(
                "write an input and its sigma, such as x=x_err, and not {}",
                list([&**text])
            )));
        };
        let column = table.find(name.trim(), "an input with errors")?;
        if all.iter().any(|earlier| earlier.column == column) {
            return Err(Error::Option(format!("{} is given errors twice", header(table, column))));
        }
        all.push(InputSigma { column, sigma: Sigma::read(sigma.trim(), table)? });
    }
    Ok(all)
}
