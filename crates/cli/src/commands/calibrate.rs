//! The `calibrate` command.

use std::io::{self, Write};
use std::ops::RangeInclusive;

use console::style;
use evolute::{Calibrate, Calibration, Estimate, json};

use crate::args::Shared;
use crate::args::data::Data;
use crate::args::options::{Flags, after};
use crate::error::Failure;
use crate::output::{self, ending, significant};
use crate::{progress, signals};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  evolute calibrate \"room + rise*exp(-minutes/tau)\" cooling.csv --bound tau=0:"
)]
#[command(mut_arg("target", |flag| flag.help("The column to fit [default: the last]")))]
pub struct Arguments {
    /// The model. Each name in it that is no column is a parameter
    #[arg(allow_hyphen_values = true)]
    formula: String,
    #[command(flatten)]
    data: Data,
    /// Keep a parameter in a range, such as k=0:5 or k=0: or fix it, as k=2
    #[arg(long, value_name = "NAME=LOW:HIGH", value_parser = bound, display_order = after("weights"))]
    bound: Vec<(String, RangeInclusive<f64>)>,
    #[command(flatten)]
    options: Flags<Calibrate>,
}

fn bound(text: &str) -> Result<(String, RangeInclusive<f64>), String> {
    let end =
        |text: &str, open: f64| if text.trim().is_empty() { Some(open) } else { text.trim().parse().ok() };
    let parsed =
        text.split_once('=').filter(|(_, range)| !range.trim().is_empty()).and_then(|(name, range)| {
            let (low, high) = range.split_once(':').unwrap_or((range, range));
            Some((name.trim().to_owned(), end(low, f64::NEG_INFINITY)?..=end(high, f64::INFINITY)?))
        });
    parsed.ok_or_else(|| "write a name and a range, such as k=0:5, k=0: or k=2".to_owned())
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    shared.require_cpu("calibrate")?;
    let table = arguments.data.read()?;
    let Arguments { formula, bound, options, .. } = arguments;
    let job = Calibrate::new(formula).with_options(options.for_table(&table)).interrupt(signals::interrupt());
    let job = bound.iter().fold(job, |job, (name, range)| job.bound(name, range.clone()));
    let mut watch = progress::watch();
    let fit = job.run_with(&table, move |now| watch(now.share, &|| format!("RMSE {:.4e}", now.rmse)))?;

    output::notes(&fit.notes);
    let names: Vec<String> = fit.parameters.iter().map(|parameter| format!("`{}`", parameter.name)).collect();
    output::tell("note", &format!("took {} as parameters, since no column is named so", names.join(", ")));
    fit.warnings.iter().for_each(|warning| output::tell("warning", warning));
    Ok(if shared.json {
        output::json(json::calibration(&fit, options.seed()))
    } else {
        output::print(|out| write(out, &fit, options.seed()))
    }?)
}

fn write(out: &mut dyn Write, fit: &Calibration, seed: u64) -> io::Result<()> {
    let width =
        fit.parameters.iter().map(|parameter| parameter.name.len()).fold("parameter".len(), usize::max);
    writeln!(
        out,
        "{}",
        style(format!("{:width$} {:>16} {:>15}", "parameter", "value", "standard error")).dim()
    )?;
    for Estimate { name, value, standard_error, .. } in &fit.parameters {
        let error = standard_error.map_or("-".to_owned(), |error| significant(error, 3));
        writeln!(out, "{name:width$} {:>16} {error:>15}", significant(*value, 8))?;
    }
    writeln!(out, "\n{} = {}\n", fit.target.escape_debug(), style(&fit.formula).bold())?;
    let r2 = if fit.r2.is_nan() { String::new() } else { format!(", R2 {:.6}", fit.r2) };
    writeln!(out, "Residual sum of squares {} on {} rows{r2}.", significant(fit.rss, 8), fit.rows)?;
    let done = format!("Searched for {:.1} s", fit.elapsed.as_secs_f64());
    if fit.repeatable {
        ending::write_repeatable(out, fit.stop, &done, seed, fit.generations)
    } else {
        ending::write(out, fit.stop, &done)
    }
}
