//! The result of `fit`, for people.

use std::io::{self, Write};

use console::{Term, style, truncate_str};
use evolute::{Fit, Stop};

const DIGITS: usize = 4;

pub fn write(out: &mut dyn Write, fit: &Fit) -> io::Result<()> {
    let (model, training) = (&fit.model, fit.model.training());
    let best = model.recommended();
    let width = Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| usize::from(columns).max(50));
    writeln!(out, "{}", style(format!("  size {:>10} {:>9}  formula", "RMSE", "R2")).dim())?;
    for formula in model.front() {
        let mark = if formula == best { '>' } else { ' ' };
        let (error, r2) = (brief(formula.loss().sqrt()), training.r2(formula.loss()).max(0.0));
        let line = format!("{mark} {:>4} {error:>10} {r2:>9.6}  {}", formula.size(), formula.rounded(DIGITS));
        let line = style(truncate_str(&line, width, "..."));
        writeln!(out, "{}", if formula == best { line.bold() } else { line })?;
    }
    writeln!(
        out,
        "\nRecommended (size {}):\n  {} = {}",
        best.size(),
        model.target().escape_debug(),
        style(best.text()).bold()
    )?;
    for input in model.inputs().iter().filter(|input| input.name != input.column) {
        writeln!(out, "  {} is the column {:?}", input.name, input.column)?;
    }
    let method = match training.held_out_rows {
        0 => "leaving out each row in turn, which is optimistic".to_owned(),
        rows => format!("checked on {rows} rows that the search never saw"),
    };
    match training.expected_loss {
        Some(loss) => writeln!(out, "\nExpected RMSE on new rows: {} ({method}).", brief(loss.sqrt()))?,
        None => writeln!(out, "\nThe error on new rows is not finite ({method}).")?,
    }
    let ending = match fit.stop {
        Stop::Exact => "the fit is exact",
        Stop::Interrupted => "interrupted",
        Stop::Time => "out of time",
        _ => "out of generations",
    };
    let seconds = fit.elapsed.as_secs_f64();
    writeln!(
        out,
        "Tried {} formulas on {} rows in {seconds:.1} s, on {}: {ending}.",
        fit.formulas_tried, training.rows, training.device
    )?;
    if matches!(fit.stop, Stop::Time | Stop::Interrupted) {
        writeln!(out, "To repeat this run: --seed {} --generations {}", training.seed, training.generations)?;
    }
    Ok(())
}

/// A number that is not negative, to four significant digits.
fn brief(value: f64) -> String {
    match value {
        0.0 => "0".to_owned(),
        0.001..10_000.0 => format!("{value:.*}", (3.0 - value.log10().floor()) as usize),
        _ => format!("{value:.3e}"),
    }
}
