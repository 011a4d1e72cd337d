//! Prints a result that has a value for each row of a table, as CSV or as JSON.

use std::io;

use evolute::{Values, json};

use crate::output::{self, Number};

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
    output::print(|out| {
        writeln!(out, "prediction,lower,upper")?;
        for (&value, &[lower, upper]) in predicted.values.iter().zip(bounds) {
            writeln!(out, "{},{},{}", Number(value), Number(lower), Number(upper))?;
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
    let headers: Vec<String> = classes.iter().map(|class| output::cell(&format!("p({class})"))).collect();
    let likeliest = probabilities.likeliest(classes.len());
    output::print(|out| {
        writeln!(out, "prediction,{}", headers.join(","))?;
        for (class, row) in likeliest.into_iter().zip(probabilities.values.chunks(classes.len())) {
            if !class.is_nan() {
                write!(out, "{}", output::cell(&classes[class as usize]))?;
            }
            for &probability in row {
                write!(out, ",{}", Number(probability))?;
            }
            writeln!(out)?;
        }
        Ok(())
    })
}

fn tell_remarks(computed: &Values) {
    output::notes(&computed.notes);
    for warning in &computed.warnings {
        output::tell("warning", warning);
    }
}
