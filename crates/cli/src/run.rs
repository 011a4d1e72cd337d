//! The commands that run formulas without searching: `predict`, `score`, `eval` and `devices`.

use std::io;

use evolute::{Error, Precision, SavedModel, Scoring, Values};
use serde_json::json;

use crate::arguments::{Bits, Eval, Mode, Predict, Score, Shared};
use crate::data::{STANDARD_INPUT, is_stdin};
use crate::{Failure, output};

pub fn predict(arguments: &Predict, shared: &Shared) -> Result<(), Failure> {
    let model = match SavedModel::load(&arguments.model)? {
        SavedModel::Formulas(model) => model,
        SavedModel::BlackBox(model) => return crate::learn::predict(&model, arguments, shared),
        _ => unreachable!("the command is built with the library"),
    };
    let formula = arguments.size.map_or(Ok(model.recommended()), |size| model.within(size))?;
    if arguments.size.is_some_and(|size| size != formula.cost()) {
        output::tell(
            "note",
            &format!("using the formula of size {}, the best within that limit", formula.cost()),
        );
    }
    let table = arguments.data.read_for(model.inputs())?;
    Ok(match (arguments.interval, model.classes()) {
        (Some(level), _) => show_intervals(
            &formula.predict(&table, shared.device)?,
            &formula.intervals(&table, level)?,
            shared,
        ),
        (None, []) => show(formula.predict(&table, shared.device)?, "prediction", shared),
        (None, classes) => show_classes(classes, &formula.probabilities(&table, shared.device)?, shared),
    }?)
}

fn remark(computed: &Values) {
    output::notes(&computed.notes);
    computed.warnings.iter().for_each(|warning| output::tell("warning", warning));
}

fn show_intervals(predicted: &Values, bounds: &[[f64; 2]], shared: &Shared) -> io::Result<()> {
    remark(predicted);
    if shared.json {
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
pub fn show_classes(classes: &[String], predicted: &Values, shared: &Shared) -> io::Result<()> {
    remark(predicted);
    let labels = predicted
        .likeliest(classes.len())
        .into_iter()
        .map(|class| (!class.is_nan()).then(|| &classes[class as usize]));
    let chances = predicted.values.chunks(classes.len());
    if shared.json {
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

pub fn eval(arguments: &Eval, shared: &Shared) -> Result<(), Failure> {
    let table = arguments.data.read_for(&[])?;
    Ok(show(evolute::eval(&arguments.formula, &table, shared.device)?, "value", shared)?)
}

pub fn show(computed: Values, name: &str, shared: &Shared) -> io::Result<()> {
    remark(&computed);
    if shared.json {
        output::json(json!({ format!("{name}s"): computed.values, "device": computed.device }))
    } else {
        output::column(name, computed.values)
    }
}

pub fn score(arguments: &Score, shared: &Shared) -> Result<(), Failure> {
    let path = &arguments.formulas;
    if is_stdin(path) && is_stdin(&arguments.data.path) {
        return Err(Error::Option(
            "the formulas and the table cannot both come from standard input".to_owned(),
        )
        .into());
    }
    let table = arguments.data.read()?;
    let precision = match arguments.precision {
        Bits::Single => Precision::F32,
        Bits::Double => Precision::F64,
    };
    let mode = match arguments.mode {
        Mode::Auto => evolute::Mode::Auto,
        Mode::Interpret => evolute::Mode::Interpret,
        Mode::Compile => evolute::Mode::Compile,
    };
    let scoring = Scoring::new().precision(precision).device(shared.device).mode(mode);
    let scoring = arguments.loss.iter().fold(scoring, Scoring::loss);
    let scoring = arguments.target.iter().fold(scoring, Scoring::target);
    let scores = if is_stdin(path) {
        scoring.score_from(io::stdin().lock(), STANDARD_INPUT, &table)
    } else {
        scoring.score_file(path, &table)
    }?;
    output::notes(&scores.notes);
    if shared.json {
        let seconds = scores.elapsed.as_secs_f64();
        return Ok(output::json(
            json!({ "losses": scores.losses, "rows": scores.rows, "device": scores.device, "seconds": seconds }),
        )?);
    }
    output::tell("note", &format!("scored on {} rows, on {}", scores.rows, scores.device));
    Ok(output::column("loss", scores.losses.into_iter().map(|loss| loss.unwrap_or(f64::NAN)))?)
}

pub fn devices(shared: &Shared) -> Result<(), Failure> {
    let devices = evolute::devices();
    if shared.json {
        let listed = devices.iter().map(|device| json!({ "name": device.name, "available": device.available, "description": device.description }));
        return Ok(output::json(json!({ "devices": listed.collect::<Vec<_>>() }))?);
    }
    Ok(output::print(|out| {
        devices.iter().try_for_each(|device| {
            writeln!(
                out,
                "{:10}{}{}",
                device.name,
                if device.available { "" } else { "not available: " },
                device.description
            )
        })
    })?)
}
