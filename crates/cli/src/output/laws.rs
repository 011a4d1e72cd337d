//! The results of `dynamics` and `invariant`, for people.

use std::io::{self, Write};
use std::time::Duration;

use console::style;
use evolute::{Formula, Input, InvariantFit, Level, OdeSystem, Stop, SystemModel, Training};

use super::ending;
use super::front::{brief, write_constants};

const DIGITS: usize = 4;
/// The levels of so many runs are listed.
const MOST_LEVELS: usize = 12;

pub fn write_system(out: &mut dyn Write, model: &SystemModel) -> io::Result<()> {
    let best = model.recommended();
    let heading = style(format!("  {:>4} {:>9}  equations", "size", "R2")).dim();
    let member = |out: &mut dyn Write, system: &OdeSystem, mark: &str| {
        let mut start = format!("{mark:<2}{:>4} {:>9.6}", system.size, 1.0 - system.loss);
        system
            .lines(Some(DIGITS))
            .iter()
            .try_for_each(|line| writeln!(out, "{:16}  {line}", std::mem::take(&mut start)))
    };
    writeln!(out, "{heading}")?;
    for system in &model.front {
        member(out, system, if std::ptr::eq(system, best) { ">" } else { "" })?;
    }
    writeln!(out)?;
    best.lines(Some(6)).iter().try_for_each(|line| writeln!(out, "{}", style(line).bold()))?;
    write_aliases(out, &model.inputs())?;
    write_constants(out, &best.constants)?;
    if !model.rivals.is_empty() {
        writeln!(out, "\nThe data cannot tell these rivals from it:\n{heading}")?;
        model
            .rivals
            .iter()
            .zip(1..)
            .try_for_each(|(rival, number)| member(out, rival, &format!("{number}.")))?;
    }
    let error = |((state, _), error): ((&str, String), &f64)| {
        format!("{} in {}", brief(*error), state.escape_debug())
    };
    let errors = Vec::from_iter(best.equations(None).into_iter().zip(&best.errors).map(error)).join(", ");
    match best.stretches() {
        1 => writeln!(out, "\nOne simulation from fitted states has an RMSE of {errors}.")?,
        count => writeln!(
            out,
            "\nSimulations of {count} stretches, each from fitted states, have an RMSE of {errors}."
        )?,
    }
    write_ending(out, &model.training, model.stop, model.elapsed)
}

pub fn write_invariant(out: &mut dyn Write, fit: &InvariantFit) -> io::Result<()> {
    let model = &fit.model;
    let best = model.recommended();
    let heading = style(format!("  {:>4} {:>10}  formula", "size", "distance")).dim();
    let member = |out: &mut dyn Write, formula: &Formula, mark: &str| {
        writeln!(
            out,
            "{mark:<2}{:>4} {:>10}  {}",
            formula.cost(),
            brief(formula.loss().sqrt()),
            formula.rounded(DIGITS)
        )
    };
    writeln!(out, "{heading}")?;
    model
        .front()
        .iter()
        .try_for_each(|formula| member(out, formula, if formula == best { ">" } else { "" }))?;
    let verdict = if fit.is_constant { "is constant" } else { "comes closest, but is not constant" };
    writeln!(out, "\n{} {verdict}.", style(best.rounded(6)).bold())?;
    write_aliases(out, model.inputs())?;
    writeln!(out, "\n{}", style(format!("  {:>10} {:>10}", "level", "deviation")).dim())?;
    for Level { run, mean, deviation, .. } in fit.levels.iter().take(MOST_LEVELS) {
        let run = run.as_ref().map_or(String::new(), |label| format!("  run {}", label.escape_debug()));
        writeln!(out, "  {:>10} {:>10}{run}", brief(*mean), brief(*deviation))?;
    }
    if fit.levels.len() > MOST_LEVELS {
        writeln!(out, "  And {} more runs.", fit.levels.len() - MOST_LEVELS)?;
    }
    if !model.rivals().is_empty() {
        writeln!(out, "\nThe data cannot tell these rivals from it:\n{heading}")?;
        model
            .rivals()
            .iter()
            .zip(1..)
            .try_for_each(|(rival, number)| member(out, rival, &format!("{number}.")))?;
    }
    writeln!(
        out,
        "\nThe distance is that of a typical row from its level, in standard deviations of the columns."
    )?;
    write_ending(out, model.training(), fit.stop, fit.elapsed)
}

fn write_aliases(out: &mut dyn Write, inputs: &[Input]) -> io::Result<()> {
    for Input { name, column, form, .. } in inputs.iter().filter(|input| input.category.is_none()) {
        match form {
            Some(form) => writeln!(out, "  {name} is the column {column:?}, as {}", form.meaning())?,
            None if name != column => writeln!(out, "  {name} is the column {column:?}")?,
            None => {}
        }
    }
    Ok(())
}

fn write_ending(out: &mut dyn Write, training: &Training, stop: Stop, elapsed: Duration) -> io::Result<()> {
    let done =
        format!("Searched {} rows for {:.1} s, on {}", training.rows, elapsed.as_secs_f64(), training.device);
    if training.is_repeatable() {
        ending::write_repeatable(out, stop, &done, training.seed, training.generations)
    } else {
        ending::write(out, stop, &done)
    }
}
