//! The result of `fit`, for people.

use std::io::{self, Write};

use console::{Term, style, truncate_str};
use evolute::{Fit, Formula, Kind, Model};

use crate::effort::{Effort, ending};

const DIGITS: usize = 4;

pub fn write(out: &mut dyn Write, fit: &Fit, effort: &Effort) -> io::Result<()> {
    let (model, training) = (&fit.model, fit.model.training());
    write_front(out, model)?;
    write_recommended(out, model)?;
    for input in model.inputs().iter().filter(|input| input.name != input.column) {
        writeln!(out, "  {} is the column {:?}", input.name, input.column)?;
    }
    let method = match training.held_out_rows {
        0 => "leaving out each row in turn, which is optimistic".to_owned(),
        rows => format!("checked on {rows} rows that the search never saw"),
    };
    match training.expected_loss {
        Some(loss) => writeln!(
            out,
            "\nExpected {} on new rows: {} ({method}).",
            measures(model)[0],
            error(model, loss)
        )?,
        None => writeln!(out, "\nThe error on new rows is not finite ({method}).")?,
    }
    let (tried, rows, seconds) = (fit.formulas_tried, training.rows, fit.elapsed.as_secs_f64());
    let done = format!("Tried {tried} formulas on {rows} rows in {seconds:.1} s, on {}", training.device);
    if training.is_repeatable() {
        effort.write(out, fit.stop, training.generations, &done)
    } else {
        ending(out, fit.stop, &done)
    }
}

/// What is shown of a loss, and beside it.
fn measures(model: &Model) -> [&'static str; 2] {
    if model.classes().is_empty() { ["RMSE", "R2"] } else { ["log loss", "accuracy"] }
}

fn error(model: &Model, loss: f64) -> String {
    brief(if model.classes().is_empty() { loss.sqrt() } else { loss })
}

/// The formula's parts, after its steps if it is a linear program.
fn lines(model: &Model, formula: &Formula, digits: Option<usize>) -> Vec<String> {
    if model.kind() == Kind::LinearGp { formula.steps(digits) } else { formula.parts(digits) }
}

fn write_front(out: &mut dyn Write, model: &Model) -> io::Result<()> {
    let width = Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| usize::from(columns).max(50));
    let [loss, score] = measures(model);
    writeln!(out, "{}", style(format!("  size {loss:>10} {score:>9}  formula")).dim())?;
    for formula in model.front() {
        let (chosen, error) = (formula == model.recommended(), error(model, formula.loss()));
        let score = formula.accuracy().unwrap_or(model.training().r2(formula.loss()).max(0.0));
        let (mark, text) = (if chosen { '>' } else { ' ' }, lines(model, formula, Some(DIGITS)).join("; "));
        let line = format!("{mark} {:>4} {error:>10} {score:>9.6}  {text}", formula.size());
        let line = style(truncate_str(&line, width, "..."));
        writeln!(out, "{}", if chosen { line.bold() } else { line })?;
    }
    Ok(())
}

fn write_recommended(out: &mut dyn Write, model: &Model) -> io::Result<()> {
    let (best, target) = (model.recommended(), model.target().escape_debug());
    let (meaning, names) = match model.classes() {
        [] => (String::new(), vec![target.to_string()]),
        [no, yes] => (
            format!(". {target} is {yes:?} if the log odds are above 0, else {no:?}"),
            vec!["log odds".to_owned()],
        ),
        classes => (
            format!(". {target} is the class with the highest score"),
            classes.iter().map(|class| format!("score of {class:?}")).collect(),
        ),
    };
    writeln!(out, "\nRecommended (size {}){meaning}:", best.size())?;
    let lines = lines(model, best, None);
    let (steps, parts) = lines.split_at(lines.len() - names.len());
    steps.iter().try_for_each(|step| writeln!(out, "  {step}"))?;
    names.iter().zip(parts).try_for_each(|(name, part)| writeln!(out, "  {name} = {}", style(part).bold()))
}

/// A number that is not negative, to four significant digits.
pub fn brief(value: f64) -> String {
    match value {
        0.0 => "0".to_owned(),
        0.001..10_000.0 => format!("{value:.*}", (3.0 - value.log10().floor()) as usize),
        _ => format!("{value:.3e}"),
    }
}
