//! Finds a model's inputs in a new table, and says where they leave what training covered.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use evolute_core::Interval;
use evolute_table::{Column, is_same_unit};

use crate::data::categories::positions;
use crate::data::cells::Cells;
use crate::data::inspection::spelled_range;
use crate::error::list;
use crate::model::Schema;
use crate::{Error, Form, Input, Table};

/// More columns than this that leave their range are only counted.
const MOST_WARNINGS: usize = 10;

/// Some of a model's inputs on the rows of a table.
pub(crate) struct MatchedInputs<'t> {
    pub values: Vec<Cells<'t>>,
    /// The table's column for each.
    pub columns: Vec<usize>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl Schema {
    /// Returns the values in `table` of the inputs that are `read`, which are in order.
    pub fn values_in<'t>(&self, table: &'t Table, read: &[usize]) -> Result<MatchedInputs<'t>, Error> {
        let mut notes = Vec::new();
        let mut warnings = Vec::new();
        let mut outside = Vec::new();
        let columns = self.columns_in(table, read, &mut notes)?;
        let mut values = Vec::new();
        let mut coded = None::<(usize, Vec<&str>, Arc<Vec<f64>>)>;
        for (&input, &column) in read.iter().zip(&columns) {
            let input = &self.inputs[input];
            let Some(category) = &input.category else {
                let numbers = input.without_marks(table.numbers(column)?);
                warnings.extend(other_form(input, table, column));
                outside.extend(extrapolation(input, &numbers, table));
                values.push(Cells::Numbers(numbers));
                continue;
            };
            if coded.as_ref().is_none_or(|(last, ..)| *last != column) {
                let alike = self.inputs.iter().filter(|other| other.column == input.column);
                let known: Vec<&str> = alike.filter_map(|other| other.category.as_deref()).collect();
                let codes = positions(table, column, &known, &mut warnings)?;
                coded = Some((column, known, codes.into()));
            }
            let (_, known, codes) = coded.as_ref().expect("it was just set");
            let code = known.iter().take_while(|own| *own != category).count();
            values.push(Cells::Indicator { codes: codes.clone(), code });
        }
        if outside.len() > MOST_WARNINGS {
            let more = outside.drain(MOST_WARNINGS..).count();
            outside.push(format!("{more} more columns go outside their range in training"));
        }
        warnings.append(&mut outside);
        Ok(MatchedInputs { values, columns, notes, warnings })
    }

    /// Returns the column with each one's header, or else the only one that is spelled almost so.
    pub fn columns_in(
        &self,
        table: &Table,
        read: &[usize],
        notes: &mut Vec<String>,
    ) -> Result<Vec<usize>, Error> {
        let headers: HashMap<&str, usize> = table.headers().zip(0..).collect();
        let is_own =
            |header: &str| header == self.target || self.inputs.iter().any(|input| input.column == header);
        let mut columns = Vec::new();
        let mut missing = BTreeSet::new();
        for wanted in read.iter().map(|&input| &*self.inputs[input].column) {
            // Against a table that lacks thousands of columns, each search for a likeness would be slow.
            let alike = || table.alike(wanted).filter(|&column| !is_own(&table.columns()[column].name));
            match headers.get(wanted).copied().or_else(|| missing.is_empty().then(alike).flatten()) {
                Some(column) => columns.push(column),
                None => drop(missing.insert(wanted)),
            }
        }
        if !missing.is_empty() {
            return Err(table.missing(&Vec::from_iter(missing), "the model"));
        }
        for (&input, &column) in read.iter().zip(&columns) {
            check_meaning(&self.inputs[input], table, column)?;
        }
        let renamed = read
            .iter()
            .zip(&columns)
            .map(|(&input, &column)| (&*self.inputs[input].column, &*table.columns()[column].name));
        let (wanted, found): (BTreeSet<_>, BTreeSet<_>) =
            renamed.filter(|(wanted, found)| wanted != found).unzip();
        if !found.is_empty() {
            notes.push(format!("took {} for the model's {}", list(found), list(wanted)));
        }
        Ok(columns)
    }
}

/// Refuses a column whose numbers mean something else than those of the `input` did in training.
pub(super) fn check_meaning(input: &Input, table: &Table, column: usize) -> Result<(), Error> {
    let (Ok(numbers), None) = (table.numbers(column), &input.category) else { return Ok(()) };
    let Some(row) = numbers.iter().position(|number| !number.is_nan()) else { return Ok(()) };
    let Column { form, unit, .. } = &table.columns()[column];
    let kind = |form: Option<Form>| match form {
        Some(form) if form.is_date() => "dates",
        Some(Form::Time) => "times",
        _ => "numbers",
    };
    let trained = kind(input.form);
    let found = kind(*form);
    // Numbers that fall among the dates of training can only be counts of the same days.
    let margin = (input.max - input.min).max(366.0);
    let are_days =
        || numbers.iter().all(|day| day.is_nan() || (input.min - margin..input.max + margin).contains(day));
    let fault = match (&input.written_unit, unit) {
        _ if trained != found
            && table.is_from_file()
            && !((trained, found) == ("dates", "numbers") && are_days()) =>
        {
            let example = spelled_range(Interval { low: input.max, high: input.max }, input.form);
            format!("has {found}, and had {trained} in training; write them as then, such as {example}")
        }
        (Some(trained), Some(found)) if input.form.is_none() && !is_same_unit(trained, found) => {
            format!("is in {}, and was in {} in training; convert it", list([&**found]), list([&**trained]))
        }
        _ => return Ok(()),
    };
    Err(Error::Table(format!("{}: the column {fault}", table.place(row, column))))
}

/// Returns a warning if one of the input and the column has dates or times, and the other has not.
fn other_form(input: &Input, table: &Table, column: usize) -> Option<String> {
    let meaning =
        |form: Option<Form>| form.filter(|form| *form != Form::Boolean).map_or("numbers", Form::meaning);
    let trained = meaning(input.form);
    let found = meaning(table.columns()[column].form);
    let is_empty = || table.numbers(column).is_ok_and(|numbers| numbers.iter().all(|number| number.is_nan()));
    (table.is_from_file() && trained != found && !is_empty())
        .then(|| format!("{} was read as {found} here, and as {trained} in training", list([&*input.column])))
}

fn extrapolation(input: &Input, numbers: &[f64], table: &Table) -> Option<String> {
    let is_outside = |value: &f64| *value < input.min || *value > input.max;
    let first = numbers.iter().position(is_outside)?;
    let spelled = |low, high| spelled_range(Interval { low, high }, input.form);
    Some(format!(
        "{} is outside its range in training ({}) on {} of {} rows, first on {} with {}; the model extrapolates there",
        list([&*input.column]),
        spelled(input.min, input.max),
        numbers[first..].iter().filter(|value| is_outside(value)).count(),
        numbers.len(),
        table.source.place(first),
        spelled(numbers[first], numbers[first])
    ))
}
