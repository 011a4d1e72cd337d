//! The rows of a table as runs along a time, and the inputs that drive each run.

use evolute_calibrate::ode::Experiment;
use evolute_core::Interval;

use super::inspection::spelled_range;
use super::special::header;
use crate::error::list;
use crate::{Error, Table};

/// The rows that have one label, in the table's order.
pub(crate) struct Run {
    /// There is none if the table is one run.
    pub label: Option<String>,
    pub rows: Vec<usize>,
}

impl Run {
    /// Returns what a message calls it.
    pub fn title(&self, table: &Table) -> String {
        self.label.as_ref().map_or(table.name().to_owned(), |label| format!("the run {}", list([&**label])))
    }

    /// Returns its own of some `values`, one for each row of the table.
    pub fn of(&self, values: &[f64]) -> Vec<f64> {
        self.rows.iter().map(|&row| values[row]).collect()
    }
}

impl Table {
    /// Returns an option as its user would write it: as a flag for a file, and else as an argument.
    pub(crate) fn option(&self, name: &str) -> String {
        if self.is_from_file() { format!("--{name}") } else { format!("`{name}`") }
    }

    /// Returns the column of the time: the one that is named as `along`, or else `t` or `time` in any unit, or
    /// else the only one that is named as a clock.
    pub(crate) fn time_column(&self, along: Option<&str>) -> Result<usize, Error> {
        let with = |is_wanted: fn(&str) -> bool| {
            Vec::from_iter(self.headers().enumerate().filter(|(_, header)| is_wanted(header)))
        };
        let times = with(names_the_time);
        let found = if times.is_empty() { with(names_a_clock) } else { times };
        match (along, &found[..]) {
            (Some(name), _) => self.find(name, "the time"),
            (None, [(column, _)]) => Ok(*column),
            _ => Err(Error::Option(format!(
                "name the column of the time with {}; {} has {}",
                self.option("along"),
                self.name(),
                list(self.headers())
            ))),
        }
    }

    /// Returns the rows of each label of the column `runs`, or else one run. A row must have all the `needed` columns,
    /// and those that are left out are counted in `notes`.
    pub(crate) fn runs(
        &self,
        runs: Option<usize>,
        needed: &[usize],
        notes: &mut Vec<String>,
    ) -> Result<Vec<Run>, Error> {
        let labels = runs.map(|column| self.groups(column)).transpose()?;
        let mut columns = needed
            .iter()
            .map(|&column| Ok((column, self.numbers(column)?)))
            .collect::<Result<Vec<_>, Error>>()?;
        columns.extend(runs.zip(labels.as_ref()).map(|(column, labels)| (column, &labels.codes[..])));
        let kept = self
            .complete_rows(&columns, |_| true, notes)?
            .rows()
            .unwrap_or_else(|| Vec::from_iter(0..self.rows()));
        let Some(labels) = &labels else { return Ok(vec![Run { label: None, rows: kept }]) };
        let mut all = Vec::from_iter(
            labels.names.iter().map(|name| Run { label: Some(name.clone()), rows: Vec::new() }),
        );
        kept.into_iter().for_each(|row| all[labels.codes[row] as usize].rows.push(row));
        all.retain(|run| !run.rows.is_empty());
        all.sort_by_key(|run| run.rows[0]);
        Ok(all)
    }

    /// Returns the runs of the rows that have a `time`, which must rise within each.
    pub(crate) fn runs_along(
        &self,
        time: usize,
        runs: Option<usize>,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Run>, Error> {
        let all = self.runs(runs, &[time], notes)?;
        let times = self.numbers(time)?;
        for run in &all {
            let Some(&[before, row]) = run.rows.windows(2).find(|pair| times[pair[1]] <= times[pair[0]])
            else {
                continue;
            };
            let spelled = |row: usize| {
                spelled_range(Interval { low: times[row], high: times[row] }, self.columns()[time].form)
            };
            let (fault, remedy) = if times[row] == times[before] {
                (format!("the time {} repeats", spelled(row)), "average the replicates")
            } else {
                (
                    format!("the time runs backwards, from {} to {}", spelled(before), spelled(row)),
                    "sort the rows by time",
                )
            };
            let within = run.label.as_ref().map_or(String::new(), |_| format!(" within {}", run.title(self)));
            let apart =
                format!(", or give each run a label in a column and name that with {}", self.option("runs"));
            return Err(Error::Table(format!(
                "{}: {fault}{within}; {remedy}{}",
                self.place(row, time),
                if runs.is_none() { &apart } else { "" }
            )));
        }
        Ok(all)
    }

    /// Refuses an infinite value or a sentinel in a `column` that may have gaps, and returns the number of those.
    pub(crate) fn gaps(&self, column: usize, notes: &mut Vec<String>) -> Result<usize, Error> {
        let values = self.numbers(column)?;
        let gaps = values.iter().filter(|value| value.is_nan()).count();
        if gaps < values.len() {
            let mut remarks = Vec::new();
            self.complete_rows(&[(column, values)], |_| true, &mut remarks)?;
            // The first remark counts the gaps as rows that are left out.
            notes.extend(remarks.into_iter().skip(usize::from(gaps > 0)));
        }
        Ok(gaps)
    }

    /// Returns these `columns` along each of the `runs`, where the one at the place `time` is the time. A gap is bridged
    /// by a straight line, which `notes` says.
    pub(crate) fn experiments(
        &self,
        runs: &[Run],
        columns: &[usize],
        time: usize,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Experiment>, Error> {
        for &column in columns.iter().filter(|column| **column != columns[time]) {
            match self.gaps(column, notes)? {
                0 => {}
                gaps => notes.push(format!(
                    "bridged {gaps} missing values of the input {} with straight lines",
                    header(self, column)
                )),
            }
        }
        let of_run = |run: &Run| {
            let times = run.of(self.numbers(columns[time])?);
            let bridged = |&column: &usize| {
                let values = run.of(self.numbers(column)?);
                let known: (Vec<f64>, Vec<f64>) =
                    times.iter().zip(&values).filter(|(_, value)| !value.is_nan()).unzip();
                if known.0.is_empty() {
                    return Err(Error::Table(format!(
                        "the input {} has no value in {}",
                        header(self, column),
                        run.title(self)
                    )));
                }
                let known = Experiment { inputs: vec![known.0, known.1], time: 0 };
                Ok(times
                    .iter()
                    .zip(values)
                    .map(|(&time, value)| if value.is_nan() { known.value(1, time) } else { value })
                    .collect())
            };
            Ok(Experiment { inputs: columns.iter().map(bridged).collect::<Result<_, _>>()?, time })
        };
        runs.iter().map(of_run).collect()
    }

    /// Returns a `column` of numbers as a model's input, with its range over the whole table.
    pub(crate) fn whole_input(&self, column: usize) -> Result<crate::Input, Error> {
        let values = self.numbers(column)?.iter().copied().filter(|value| value.is_finite());
        Ok(self.input(column, Interval::around(values)))
    }

    /// Returns a `column` that names the `runs` as a model's input, whose category is the first label.
    pub(crate) fn label_input(&self, column: usize, runs: &[Run]) -> crate::Input {
        crate::Input {
            category: runs[0].label.clone(),
            ..self.input(column, Interval { low: 0.0, high: 1.0 })
        }
    }
}

fn first_word(header: &str) -> &str {
    header.split([' ', '(', '[', '_']).next().unwrap_or_default()
}

fn names_the_time(header: &str) -> bool {
    first_word(header) == "t" || first_word(header).eq_ignore_ascii_case("time")
}

/// Returns whether a header names the time, or something that counts it.
pub(crate) fn names_a_clock(header: &str) -> bool {
    const CLOCKS: &str = "date step frame tick second seconds minute minutes hour hours day days week weeks month months year years";
    names_the_time(header) || CLOCKS.split(' ').any(|clock| first_word(header).eq_ignore_ascii_case(clock))
}
