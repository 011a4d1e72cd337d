//! Chooses the time, the states and the inputs of a table, and refuses runs in which no law of motion could be seen.

use evolute_gp::{Series, SeriesRun};

use crate::data::error_columns::plainly_named;
use crate::data::roles::{ColumnRole, role};
use crate::data::runs::Run;
use crate::data::special::header;
use crate::error::list;
use crate::model::StateSpace;
use crate::options::Options;
use crate::{Error, Form, Table};

/// Each state has a search of its own, and the finish grows with the square of their number.
const MOST_VARIABLES: usize = 24;

pub(super) struct Selected {
    pub series: Series,
    pub space: StateSpace,
    /// There is one for each run.
    pub labels: Vec<Option<String>>,
}

/// Returns the columns that are `named` in some role, in the table's order, or else all that hold quantities and are
/// neither `taken` nor ignored.
pub(crate) fn quantities(
    table: &Table,
    (named, role_of_named): (&[String], &str),
    options: &Options,
    taken: &[usize],
    notes: &mut Vec<String>,
) -> Result<Vec<usize>, Error> {
    let find = |names: &[String], role| {
        names.iter().map(|name| table.find(name, role)).collect::<Result<Vec<_>, _>>()
    };
    let (named, ignored) = (find(named, role_of_named)?, find(&options.ignore, "the columns to ignore")?);
    if let Some(&column) = named.iter().find(|column| taken.contains(column) || ignored.contains(column)) {
        return Err(Error::Option(format!(
            "{} is among {role_of_named}, and is given another part too",
            header(table, column)
        )));
    }
    let all = 0..table.columns().len();
    if !named.is_empty() {
        return Ok(all.filter(|column| named.contains(column)).collect());
    }
    let is_quantity = |column: &usize| {
        role(table, *column) == ColumnRole::Number
            && !table.columns()[*column].form.is_some_and(Form::is_date)
    };
    let of_errors = plainly_named(table);
    let free = all.filter(|column| !taken.contains(column) && !ignored.contains(column));
    let (errors, rest): (Vec<usize>, Vec<usize>) = free.partition(|column| of_errors.contains(column));
    let (chosen, others): (Vec<usize>, Vec<usize>) = rest.into_iter().partition(is_quantity);
    for (columns, reason) in
        [(others, "text, dates or numbers that only count the rows"), (errors, "the errors of other columns")]
    {
        if !columns.is_empty() {
            let headers = list(columns.iter().map(|&column| &*table.columns()[column].name));
            notes.push(format!("left out {headers}, as {reason}"));
        }
    }
    if chosen.is_empty() {
        return Err(Error::Table(format!(
            "{} has no column of numbers for {role_of_named}; its columns are {}",
            table.name(),
            list(table.headers())
        )));
    }
    Ok(chosen)
}

impl Selected {
    pub fn of(table: &Table, options: &Options, notes: &mut Vec<String>) -> Result<Self, Error> {
        if let Some(order) = options.derivative.filter(|order| !(1..=2).contains(order)) {
            return Err(Error::Option(format!("the derivative must be 1 or 2, not {order}")));
        }
        let time = table.time_column(options.along.as_deref())?;
        let labelled = options.runs.as_deref().map(|name| table.find(name, "the runs")).transpose()?;
        let mut inputs = options
            .inputs
            .iter()
            .map(|name| table.find(name, "the inputs"))
            .collect::<Result<Vec<_>, _>>()?;
        inputs.sort_unstable();
        inputs.dedup();
        let reads_time = inputs.contains(&time);
        inputs.retain(|input| *input != time);
        let taken = Vec::from_iter(inputs.iter().copied().chain([time]).chain(labelled));
        let states = quantities(table, (&options.states, "the states"), options, &taken, notes)?;
        let variables = states.len() * options.derivative.unwrap_or(1) + inputs.len();
        if variables > MOST_VARIABLES {
            return Err(Error::Table(format!(
                "a system has at most {MOST_VARIABLES} states, velocities and inputs, and not {variables}: choose some with {}",
                table.option("states")
            )));
        }

        let runs = table.runs_along(time, labelled, notes)?;
        for &state in &states {
            check_state(table, state, &runs, notes)?;
        }
        let driving = Vec::from_iter(
            [time].into_iter().chain(inputs.iter().copied()).chain(reads_time.then_some(time)),
        );
        let of_run = |(run, experiment): (&Run, _)| {
            let states = states.iter().map(|&state| table.numbers(state).map(|values| run.of(values)));
            Ok(SeriesRun { experiment, states: states.collect::<Result<_, Error>>()? })
        };
        let all = runs.iter().zip(table.experiments(&runs, &driving, 0, notes)?).map(of_run);
        let mut series =
            Series { runs: all.collect::<Result<_, Error>>()?, order: options.derivative.unwrap_or(1) };
        if options.derivative.is_none() && states.len() == 1 && driving.len() == 1 && series.turns_back() {
            series.order = 2;
            notes.push(format!(
                "{} turns back, which a lone state of the first order cannot, so its equation is of the second ({} overrides this)",
                header(table, states[0]),
                table.option("derivative")
            ));
        }
        let columns = [time]
            .iter()
            .chain(&states)
            .chain(&inputs)
            .map(|&column| table.whole_input(column))
            .collect::<Result<_, _>>()?;
        let space = StateSpace {
            columns,
            measured: states.len(),
            order: series.order,
            reads_time,
            runs: labelled.map(|column| table.label_input(column, &runs)),
        };
        Ok(Self { series, space, labels: runs.into_iter().map(|run| run.label).collect() })
    }
}

/// Refuses a `state` that has too few values in one of the `runs`, or that changes in none.
fn check_state(table: &Table, state: usize, runs: &[Run], notes: &mut Vec<String>) -> Result<(), Error> {
    let name = header(table, state);
    let gaps = table.gaps(state, notes)?;
    let values = table.numbers(state)?;
    let mut changes = false;
    for run in runs {
        let own = Vec::from_iter(run.of(values).into_iter().filter(|value| !value.is_nan()));
        if own.len() < Series::LEAST_ROWS {
            return Err(Error::Table(format!(
                "{} has too few rows: the state {name} has {} values there, and needs {}",
                run.title(table),
                own.len(),
                Series::LEAST_ROWS
            )));
        }
        changes |= own.iter().any(|value| *value != own[0]);
    }
    if !changes {
        return Err(Error::Table(format!(
            "the state {name} is constant{}: give it to {} if it drives the others, or else to {}",
            if runs.len() > 1 { " within each run" } else { "" },
            table.option("inputs"),
            table.option("ignore")
        )));
    }
    notes.extend(
        (gaps > 0).then(|| format!("{name} is missing on {gaps} rows, which the simulations pass over")),
    );
    Ok(())
}
