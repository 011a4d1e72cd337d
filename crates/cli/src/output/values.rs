//! Prints a value for each row of a table, as CSV or as JSON.

use std::io;

use evolute::Values;
use serde_json::json;

use crate::output;

fn remark(computed: &Values) {
    output::notes(&computed.notes);
    computed.warnings.iter().for_each(|warning| output::tell("warning", warning));
}

pub fn show_intervals(predicted: &Values, bounds: &[[f64; 2]], json: bool) -> io::Result<()> {
    remark(predicted);
    if json {
        let [lower, upper] = [0, 1].map(|end| bounds.iter().map(|bounds| bounds[end]).collect::<Vec<_>>());
        return output::json(
            json!({ "predictions": predicted.values, "lower": lower, "upper": upper, "device": predicted.device }),
        );
    }
    output::print(|out| {
        writeln!(out, "prediction,lower,upper")?;
        predicted.values.iter().zip(bounds).try_for_each(|(&value, &[lower, upper])| {
            writeln!(out, "{},{},{}", output::Number(value), output::Number(lower), output::Number(upper))
        })
    })
}

/// Each row's label, which is empty if it has none, and the probability of each class.
pub fn show_classes(classes: &[String], predicted: &Values, json: bool) -> io::Result<()> {
    remark(predicted);
    let labels = predicted
        .likeliest(classes.len())
        .into_iter()
        .map(|class| (!class.is_nan()).then(|| &classes[class as usize]));
    let chances = predicted.values.chunks(classes.len());
    if json {
        let (labels, chances): (Vec<_>, Vec<_>) = labels.zip(chances).unzip();
        return output::json(
            json!({ "predictions": labels, "classes": classes, "probabilities": chances, "device": predicted.device }),
        );
    }
    let headers = classes.iter().map(|class| output::cell(&format!("p({class})")));
    output::print(|out| {
        writeln!(out, "prediction,{}", headers.collect::<Vec<_>>().join(","))?;
        labels.zip(chances).try_for_each(|(label, chances)| {
            write!(out, "{}", label.map_or(String::new(), |label| output::cell(label)))?;
            chances.iter().try_for_each(|&chance| write!(out, ",{}", output::Number(chance)))?;
            writeln!(out)
        })
    })
}

pub fn show(computed: Values, name: &str, json: bool) -> io::Result<()> {
    remark(&computed);
    if json {
        output::json(json!({ format!("{name}s"): computed.values, "device": computed.device }))
    } else {
        output::column(name, computed.values)
    }
}
