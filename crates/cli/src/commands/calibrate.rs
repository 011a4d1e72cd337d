//! The `calibrate` command.

use std::path::PathBuf;

use evolute::{Calibrate, Calibration, json};

use crate::args::data::Data;
use crate::args::options::{Flags, after};
use crate::args::{Shared, destination};
use crate::error::Failure;
use crate::output::{self, estimates};
use crate::{progress, signals};

const EXAMPLES: &str = r#"Examples:
  evolute calibrate "room + rise*exp(-minutes/tau)" cooling.csv --bound tau=0: --derive "half = tau*log(2)"
  evolute calibrate "top[run]*dose/(dose + half)" assay.csv --sigma 0.02 --out curve.json --report curve.html
  evolute calibrate "S' = -b*S*I; I' = b*S*I - g*I; in_bed = I" influenza.csv --along day"#;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("target", |flag| flag.help("The column to fit [default: the last]")))]
#[command(mut_arg("noise", |flag| flag.help("How the target scatters: even, proportional, counts or auto [default: even]")))]
#[command(mut_arg("groups", |flag| flag.help("A column that names each row's batch, whose rows may share an error")))]
#[command(mut_arg("order", |flag| flag.help("A column that puts the rows in order, along which errors may persist")))]
#[command(mut_arg("along", |flag| flag.help("The time of differential equations [default: a column that is named t or time]")))]
#[command(mut_arg("runs", |flag| flag.help("A column that names each row's run, for differential equations [default: that of the groups]")))]
pub struct Arguments {
    /// The model. Each name in it that is no column is a parameter, and k[COL] has a value for each label of COL.
    /// Equations such as "u = a*x; v = a*x**2" fit several columns at once, and those such as "x' = -k*x" are differential
    #[arg(allow_hyphen_values = true)]
    formula: String,
    #[command(flatten)]
    data: Data,
    /// Save the model here, for predict and export
    #[arg(long, value_name = "MODEL", display_order = after("seed"))]
    out: Option<PathBuf>,
    /// Write a page with the figure and the table here, to open in a browser
    #[arg(long, value_name = "HTML", display_order = after("seed") + 1)]
    report: Option<PathBuf>,
    #[command(flatten)]
    options: Flags<Calibrate>,
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let Arguments { formula, data, out, report, options } = arguments;
    shared.require_cpu("calibrate")?;
    destination::check_all(&data.path, &[(out, "the model"), (report, "the report")])?;
    let has_groups =
        options.runs.is_some() || options.candidates.iter().chain([formula]).any(|text| text.contains('['));
    let table = if has_groups { data.read_groups()? } else { data.read()? };
    let job = Calibrate::new(formula).with_options(options.for_table(&table)).interrupt(signals::interrupt());
    let mut watch = progress::watch();
    let fit = job.run_with(&table, move |now| watch(now.share, &|| format!("RMSE {:.4e}", now.rmse)))?;

    output::notes(&fit.notes);
    output::tell("note", &note_on_parameters(&fit));
    output::warnings(&fit.warnings);
    // Neither a full disk nor a closed pipe may cost the result its other way out.
    let saved = out.as_ref().map(|out| fit.save(out)).transpose();
    let shown = if shared.json {
        output::json(json::calibration(&fit, true))
    } else {
        output::print(|out| estimates::write(out, &fit, options.seed()))
    };
    let reported =
        report.as_ref().map(|path| evolute::write_file(path, fit.report(&table, None)?)).transpose();
    saved?;
    reported?;
    Ok(shown?)
}

/// Names the parameters of all the candidates, each once and without its groups.
fn note_on_parameters(fit: &Calibration) -> String {
    let mut names: Vec<&str> = Vec::new();
    for estimate in [fit].into_iter().chain(&fit.rivals).flat_map(|fit| &fit.parameters) {
        let name = estimate.name.split_once('[').map_or(&*estimate.name, |(name, _)| name);
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let role = if names.len() == 1 { "a parameter" } else { "parameters" };
    format!("took `{}` as {role}, since no column is named so", names.join("`, `"))
}
