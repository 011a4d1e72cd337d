//! Prints a result that has a value for each row of a table, as CSV or as JSON.

use std::io;

use evolute::{Simulation, Solved, Values, csv_cell, json};

use crate::output::{self, Number};

/// These are the predictions of one of a calibration's outputs.
pub struct Output<'a> {
    pub target: &'a str,
    pub predicted: Values,
    pub bounds: Option<Vec<[f64; 2]>>,
}

/// Prints the values of the user's own formula.
pub fn values(computed: &Values, as_json: bool) -> io::Result<()> {
    tell_remarks(computed);
    if as_json {
        return output::json(json::values(computed));
    }
    output::column("value", computed.values.iter().copied())
}

/// Prints the predictions of a regression.
pub fn predictions(predicted: &Values, as_json: bool) -> io::Result<()> {
    tell_remarks(predicted);
    if as_json {
        return output::json(json::predictions(predicted));
    }
    output::column("prediction", predicted.values.iter().copied())
}

/// Prints the predictions of a regression, with the `bounds` of each row's interval.
pub fn intervals(predicted: &Values, bounds: &[[f64; 2]], as_json: bool) -> io::Result<()> {
    tell_remarks(predicted);
    if as_json {
        return output::json(json::intervals(predicted, bounds));
    }
    bounded_column("prediction", &predicted.values, bounds)
}

/// Prints the inputs that give each row's target, with their intervals.
pub fn solved(solved: &Solved, as_json: bool) -> io::Result<()> {
    tell_remarks(&solved.values);
    if as_json {
        return output::json(json::solved(solved));
    }
    bounded_column(&csv_cell(&solved.column), &solved.values.values, &solved.bounds)
}

fn bounded_column(header: &str, values: &[f64], bounds: &[[f64; 2]]) -> io::Result<()> {
    output::print(|out| {
        writeln!(out, "{header},lower,upper")?;
        for (&value, &[lower, upper]) in values.iter().zip(bounds) {
            writeln!(out, "{},{},{}", Number(value), Number(lower), Number(upper))?;
        }
        Ok(())
    })
}

/// Prints a column for each of several outputs, and two more for its bounds if it has any.
pub fn outputs(outputs: &[Output<'_>], as_json: bool) -> io::Result<()> {
    let mut told = Vec::new();
    for Output { predicted: Values { notes, warnings, .. }, .. } in outputs {
        let remarks = notes
            .iter()
            .map(|note| ("note", note))
            .chain(warnings.iter().map(|warning| ("warning", warning)));
        for remark in remarks {
            if !told.contains(&remark) {
                output::tell(remark.0, remark.1);
                told.push(remark);
            }
        }
    }
    if as_json {
        return output::json(json::outputs(
            outputs.iter().map(|own| (own.target, &own.predicted, own.bounds.as_deref())),
        ));
    }
    let headers = outputs.iter().flat_map(|own| {
        let endings = if own.bounds.is_some() { &["", " lower", " upper"][..] } else { &[""] };
        endings.iter().map(|ending| csv_cell(&[own.target, ending].concat()))
    });
    output::print(|out| {
        writeln!(out, "{}", Vec::from_iter(headers).join(","))?;
        for row in 0..outputs[0].predicted.values.len() {
            let numbers = outputs.iter().flat_map(|own| {
                [own.predicted.values[row]]
                    .into_iter()
                    .chain(own.bounds.iter().flat_map(|bounds| bounds[row]))
            });
            writeln!(out, "{}", Vec::from_iter(numbers.map(|number| Number(number).to_string())).join(","))?;
        }
        Ok(())
    })
}

/// Prints the time of each row, any label of its run, and each state with any bounds.
pub fn simulation(simulation: &Simulation, as_json: bool) -> io::Result<()> {
    let Simulation { time, times, runs, states, notes, warnings, .. } = simulation;
    output::notes(notes);
    output::warnings(warnings);
    if as_json {
        return output::json(json::simulation(simulation));
    }
    let mut headers =
        Vec::from_iter([&time.column].into_iter().chain(runs.as_ref().map(|(header, _)| header)).cloned());
    for state in states {
        let endings = if state.bounds.is_some() { &["", " lower", " upper"][..] } else { &[""] };
        headers.extend(endings.iter().map(|ending| [&state.name, *ending].concat()));
    }
    output::print(|out| {
        writeln!(out, "{}", Vec::from_iter(headers.iter().map(|header| csv_cell(header))).join(","))?;
        for (row, &at) in times.iter().enumerate() {
            match time.form {
                Some(form) if !at.is_nan() => write!(out, "{}", form.spell(at))?,
                _ => write!(out, "{}", Number(at))?,
            }
            runs.iter().try_for_each(|(_, labels)| write!(out, ",{}", csv_cell(&labels[row])))?;
            for state in states {
                let mut numbers =
                    [state.values[row]].into_iter().chain(state.bounds.iter().flat_map(|bounds| bounds[row]));
                numbers.try_for_each(|number| write!(out, ",{}", Number(number)))?;
            }
            writeln!(out)?;
        }
        Ok(())
    })
}

/// Prints each row's label, which is empty if it has none, and the probability of each class.
pub fn classes(classes: &[String], probabilities: &Values, as_json: bool) -> io::Result<()> {
    tell_remarks(probabilities);
    if as_json {
        return output::json(json::classes(classes, probabilities));
    }
    by_row(None, classes, probabilities)
}

/// Prints the name of each file before its prediction, and with `classes` before their probabilities.
pub fn of_files(files: &[String], classes: &[String], outputs: &Values, as_json: bool) -> io::Result<()> {
    tell_remarks(outputs);
    match (as_json, classes) {
        (true, []) => output::json(json::of_files(files, json::predictions(outputs))),
        (true, _) => output::json(json::of_files(files, json::classes(classes, outputs))),
        (false, _) => by_row(Some(files), classes, outputs),
    }
}

fn by_row(files: Option<&[String]>, classes: &[String], outputs: &Values) -> io::Result<()> {
    let headers: String =
        classes.iter().map(|class| format!(",{}", csv_cell(&format!("p({class})")))).collect();
    let likeliest = outputs.likeliest(classes.len());
    output::print(|out| {
        writeln!(out, "{}prediction{headers}", if files.is_some() { "file," } else { "" })?;
        for (index, (class, row)) in
            likeliest.into_iter().zip(outputs.values.chunks(classes.len().max(1))).enumerate()
        {
            files.iter().try_for_each(|files| write!(out, "{},", csv_cell(&files[index])))?;
            if classes.is_empty() {
                write!(out, "{}", Number(row[0]))?;
            } else if !class.is_nan() {
                write!(out, "{}", csv_cell(&classes[class as usize]))?;
            }
            for &probability in &row[..classes.len()] {
                write!(out, ",{}", Number(probability))?;
            }
            writeln!(out)?;
        }
        Ok(())
    })
}

fn tell_remarks(computed: &Values) {
    output::notes(&computed.notes);
    output::warnings(&computed.warnings);
}
