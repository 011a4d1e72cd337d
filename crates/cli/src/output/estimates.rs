//! Prints a calibration: its table of estimates, its formula, how well it fits, and its candidates.

use std::io::{self, Write};

use console::{Alignment, measure_text_width, pad_str, style};
use evolute::{Calibration, Estimate};

use super::{ending, significant};

pub fn write(out: &mut dyn Write, fit: &Calibration, seed: u64) -> io::Result<()> {
    write_estimates(out, fit)?;
    writeln!(out)?;
    for equation in fit.fitted_equations() {
        writeln!(out, "{}", style(equation.replace(char::is_control, " ")).bold())?;
    }
    writeln!(out)?;
    for output in &fit.outputs {
        let of = if fit.outputs.len() > 1 {
            format!(" of {}", output.target.escape_debug())
        } else {
            String::new()
        };
        let r2 = if output.r2.is_nan() { String::new() } else { format!(", R2 {:.6}", output.r2) };
        writeln!(
            out,
            "Residual sum of squares{of} {} on {} rows{r2}.",
            significant(output.rss, 8),
            output.rows
        )?;
    }
    if let Some(loss) = fit.loss {
        writeln!(out, "Mean loss {}.", significant(loss, 6))?;
    }
    for remark in fit.remarks() {
        writeln!(out, "{remark}")?;
    }
    if !fit.rivals.is_empty() {
        write_candidates(out, fit)?;
    } else if fit.aic.is_finite() && !fit.outputs.iter().any(|output| output.noise.is_exact) {
        writeln!(out, "AIC {:.2}, BIC {:.2}.", fit.aic, fit.bic)?;
    }
    let done = format!("Searched for {:.1} s", fit.elapsed.as_secs_f64());
    if fit.repeatable {
        ending::write_repeatable(out, fit.stop, &done, seed, fit.generations)
    } else {
        ending::write(out, fit.stop, &done)
    }
}

fn write_estimates(out: &mut dyn Write, fit: &Calibration) -> io::Result<()> {
    let name = |estimate: &Estimate| estimate.name.replace(char::is_control, " ");
    let all = || fit.parameters.iter().chain(&fit.derived);
    let width = all().map(|estimate| measure_text_width(&name(estimate))).fold("parameter".len(), usize::max);
    let header = format!(
        "{:width$} {:>16} {:>15}  {}% interval",
        "parameter",
        "value",
        "standard error",
        fit.percentage()
    );
    writeln!(out, "{}", style(header).dim())?;
    for (index, estimate) in all().enumerate() {
        if index == fit.parameters.len() {
            writeln!(out, "{}", style("derived").dim())?;
        }
        let error = estimate.standard_error.map_or("-".to_owned(), |error| significant(error, 3));
        let interval = match estimate.rounded_interval() {
            Some([low, high]) if estimate.is_profiled => format!("  {low} to {high} (profile)"),
            Some([low, high]) => format!("  {low} to {high}"),
            None if estimate.is_fixed => "  fixed".to_owned(),
            None => String::new(),
        };
        let name = name(estimate);
        let name = pad_str(&name, width, Alignment::Left, None);
        writeln!(out, "{name} {:>16} {error:>15}{interval}", significant(estimate.value, 8))?;
    }
    Ok(())
}

fn write_candidates(out: &mut dyn Write, best: &Calibration) -> io::Result<()> {
    let header = format!("{:>10} {:>10} {:>10} {:>7}  model", "parameters", "AICc", "BIC", "weight");
    writeln!(out, "\n{}", style(header).dim())?;
    for Calibration { rows, degrees_of_freedom, aicc, bic, weight, equation, .. } in
        [best].into_iter().chain(&best.rivals)
    {
        let equation = equation.replace(char::is_control, " ");
        writeln!(
            out,
            "{:>10} {aicc:>10.2} {bic:>10.2} {weight:>7.3}  {equation}",
            rows - degrees_of_freedom
        )?;
    }
    writeln!(out)
}
