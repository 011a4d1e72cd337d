//! The result of `fit`, for people.

use std::collections::HashSet;
use std::io::{self, Write};

use console::{Term, style, truncate_str};
use evolute::{ClassScore, Constant, Fit, Formula, Input, Kind, Model, NoiseModel};

use super::{ending, significant};

const DIGITS: usize = 4;

pub fn write(out: &mut dyn Write, fit: &Fit) -> io::Result<()> {
    let training = fit.model.training();
    write_model(out, &fit.model)?;
    let (rows, seconds) = (training.rows, fit.elapsed.as_secs_f64());
    if training.edited().is_some() {
        return writeln!(out, "Refitted to {rows} rows in {seconds:.1} s.");
    }
    let done = format!(
        "Tried {} formulas on {rows} rows in {seconds:.1} s, on {}",
        fit.formulas_tried, training.device
    );
    if training.is_repeatable() {
        ending::write_repeatable(out, fit.stop, &done, training.seed, training.generations)
    } else {
        ending::write(out, fit.stop, &done)
    }
}

pub fn write_model(out: &mut dyn Write, model: &Model) -> io::Result<()> {
    write_front(out, model)?;
    write_recommended(out, model)?;
    let texts: String =
        model.front().iter().chain(model.rivals()).map(|formula| formula.text() + " ").collect();
    let words: HashSet<&str> = texts.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
    for Input { name, column, category, form, written_unit, .. } in
        model.inputs().iter().filter(|input| words.contains(&*input.name))
    {
        let unit =
            written_unit.as_ref().map_or(String::new(), |unit| format!(", in {}", unit.escape_debug()));
        match (category, form) {
            (Some(label), _) => writeln!(out, "  {name} is 1 where {column:?} is {label:?}, and else 0")?,
            (_, Some(form)) => writeln!(out, "  {name} is the column {column:?}, as {}", form.meaning())?,
            _ if name != column || !unit.is_empty() => {
                writeln!(out, "  {name} is the column {column:?}{unit}")?
            }
            _ => {}
        }
    }
    for trend in model.recommended().trends() {
        writeln!(out, "  It is {trend}.")?;
    }
    write_constants(out, model.recommended().constants())?;
    write_class_scores(out, model)?;
    write_rivals(out, model)?;
    write_error(out, model)
}

/// Returns what is shown of a loss, and beside it.
fn measures(model: &Model) -> [&'static str; 2] {
    match (model.classes(), model.training().loss()) {
        ([], None) => ["RMSE", "R2"],
        ([], Some(_)) => ["loss", "explained"],
        _ => ["log loss", "accuracy"],
    }
}

fn error(model: &Model, loss: f64) -> String {
    brief(if measures(model)[0] == "RMSE" { loss.sqrt() } else { loss })
}

/// Returns the formula's parts, after its steps if it is a linear program.
fn lines(model: &Model, formula: &Formula, digits: Option<usize>) -> Vec<String> {
    if model.kind() == Kind::LinearGp { formula.steps(digits) } else { formula.parts(digits) }
}

fn write_front(out: &mut dyn Write, model: &Model) -> io::Result<()> {
    write_heading(out, model)?;
    for formula in model.front() {
        let is_chosen = formula == model.recommended();
        let line = style(table_row(model, formula, if is_chosen { ">" } else { "" }));
        writeln!(out, "{}", if is_chosen { line.bold() } else { line })?;
    }
    Ok(())
}

fn write_rivals(out: &mut dyn Write, model: &Model) -> io::Result<()> {
    if model.rivals().is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        "\nThe data cannot tell these rivals from {}:",
        if model.training().is_selected { "the search's own choice" } else { "it" }
    )?;
    write_heading(out, model)?;
    let mut numbered = model.rivals().iter().zip(1..);
    numbered
        .try_for_each(|(rival, number)| writeln!(out, "{}", table_row(model, rival, &format!("{number}."))))
}

fn is_proportional(model: &Model) -> bool {
    model.noise().is_some_and(NoiseModel::is_proportional)
}

fn write_heading(out: &mut dyn Write, model: &Model) -> io::Result<()> {
    let [loss, score] = measures(model);
    let relative = if is_proportional(model) { "  relative" } else { "" };
    let heading = format!("  {} {loss:>10} {score:>9} {:>10}{relative}  formula", extent(model), "expected");
    writeln!(out, "{}", style(heading).dim())
}

/// Returns a formula's line under that heading, after a `mark` of up to two letters.
fn table_row(model: &Model, formula: &Formula, mark: &str) -> String {
    let width = Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| usize::from(columns).max(70));
    let loss = error(model, formula.loss());
    let score = formula.accuracy().unwrap_or(model.training().r2(formula.loss()));
    // Rounding can put the constant a little below 0.
    let score = if score.abs() < 1e-6 { 0.0 } else { score };
    let mut expected =
        format!("{:>10}", formula.expected_loss().map_or("-".to_owned(), |loss| error(model, loss)));
    if is_proportional(model) {
        expected += &format!("{:>10}", formula.relative_error().map_or("-".to_owned(), percent));
    }
    // The rest of a template is the same in all.
    let holes = formula.holes(Some(DIGITS));
    let text = if holes.is_empty() { lines(model, formula, Some(DIGITS)) } else { holes }.join("; ");
    let line = format!("{mark:<2}{:>4} {loss:>10} {score:>9.6} {expected}  {text}", formula.cost());
    truncate_str(&line, width, "...").into_owned()
}

fn percent(share: f64) -> String {
    significant(100.0 * share, 3) + "%"
}

/// Writes the noise, the error to expect, and what that assumes.
fn write_error(out: &mut dyn Write, model: &Model) -> io::Result<()> {
    writeln!(out)?;
    model.noise_summary().iter().try_for_each(|noise| writeln!(out, "{noise}"))?;
    let method = model.validation();
    let Some(loss) = model.training().expected_loss else {
        return writeln!(out, "The error on new rows is not finite ({method}).");
    };
    let relative = model.recommended().relative_error();
    let relative =
        relative.map_or(String::new(), |share| format!(", or {} of the prediction", percent(share)));
    writeln!(
        out,
        "Expected {} on new rows: {}{relative} ({method}).",
        measures(model)[0],
        error(model, loss)
    )?;
    writeln!(out, "{}", model.assumption(["--groups", "--order"]))
}

fn write_class_scores(out: &mut dyn Write, model: &Model) -> io::Result<()> {
    let labels: Vec<String> = model.classes().iter().map(|class| class.escape_debug().to_string()).collect();
    let width = labels.iter().map(|label| label.chars().count().max("class".len())).max();
    let Some(width) = width.filter(|_| !model.class_scores().is_empty()) else {
        return Ok(());
    };
    writeln!(out, "\n{}", style(format!("  {:width$} {:>9} {:>7}", "class", "rows", "recall")).dim())?;
    for (label, ClassScore { rows, recall, .. }) in labels.iter().zip(model.class_scores()) {
        writeln!(out, "  {label:width$} {rows:>9} {recall:>7.3}")?;
    }
    let remarks = [model.rare_odds(), model.missed_classes("--balanced")];
    remarks.iter().flatten().try_for_each(|remark| writeln!(out, "  {remark}"))
}

fn write_recommended(out: &mut dyn Write, model: &Model) -> io::Result<()> {
    let best = model.recommended();
    let target = model.target().escape_debug();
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
    let training = model.training();
    let role = if training.is_selected || training.edited().is_some() { "Chosen" } else { "Recommended" };
    writeln!(out, "\n{role} ({} {}){meaning}:", extent(model), best.cost())?;
    let lines = lines(model, best, None);
    let (steps, parts) = lines.split_at(lines.len() - names.len());
    steps.iter().try_for_each(|step| writeln!(out, "  {step}"))?;
    names
        .iter()
        .zip(parts)
        .try_for_each(|(name, part)| writeln!(out, "  {name} = {}", style(part).bold()))?;
    if let (Some(rare), [first, _]) = (model.rare_class(), model.classes()) {
        let sign = if rare.class == *first { "-" } else { "" };
        writeln!(out, "  odds of {:?} = exp({sign}log odds)", rare.class)?;
    }
    best.holes(None).iter().chain(&best.definitions()).try_for_each(|line| writeln!(out, "  {line}"))
}

/// Returns what the front is ordered by.
fn extent(model: &Model) -> &'static str {
    if model.front().iter().all(|formula| formula.cost() == formula.size()) { "size" } else { "cost" }
}

pub fn write_constants(out: &mut dyn Write, constants: &[Constant]) -> io::Result<()> {
    let name = |constant: &Constant| constant.name.as_deref().unwrap_or_default().escape_debug().to_string();
    let Some(width) = constants.iter().map(|constant| name(constant).chars().count()).max() else {
        return Ok(());
    };
    let unit = if constants.iter().any(|constant| constant.unit.is_some()) { "  unit" } else { "" };
    writeln!(out, "\n{}", style(format!("  {:width$} {:>13}  standard error{unit}", "", "constant")).dim())?;
    constants.iter().try_for_each(|constant| {
        let (value, error) = constant.rounded();
        let error = error.unwrap_or_else(|| "not determined".to_owned());
        let unit = constant.unit.as_deref().unwrap_or_default();
        writeln!(
            out,
            "{}",
            format!("  {:width$} {value:>13}  {error:>14}  {unit}", name(constant)).trim_end()
        )
    })
}

/// Returns a number to four significant digits.
pub fn brief(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        0.001..10_000.0 => format!("{value:.*}", (3.0 - value.abs().log10().floor()) as usize),
        _ => format!("{value:.3e}"),
    }
}
