//! The `compare` command.

use std::io::{self, Write};
use std::path::PathBuf;

use console::style;
use evolute::{Compare, CompareProgress, Comparison, Contender, json};

use crate::args::data::Data;
use crate::args::options::{Flags, after};
use crate::args::{Shared, destination};
use crate::error::Failure;
use crate::{output, progress, signals};

/// The columns of the plot.
const WIDTH: usize = 30;

#[derive(clap::Args)]
#[command(mut_arg("time", |flag| {
    flag.help("The time for the whole comparison [default: 30, or no limit with --generations]")
}))]
#[command(mut_arg("generations", |flag| flag.help("Stop each search for formulas after this many generations")))]
#[command(mut_arg("seed", |flag| {
    flag.help("The source of the folds, and of every other random choice [default: 0]")
}))]
pub struct Arguments {
    #[command(flatten)]
    data: Data,
    #[command(flatten)]
    options: Flags<Compare>,
    /// The models to compare [default: linear,tree,linear-gp,mlp,knn]
    #[arg(long, value_name = "LIST", display_order = after("balanced"))]
    models: Option<String>,
    /// The number of folds
    #[arg(long, value_name = "N", default_value = "5", display_order = after("balanced") + 1)]
    folds: usize,
    /// Write a page with plots of score against size and time here
    #[arg(long, value_name = "HTML", display_order = after("seed"))]
    report: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let Arguments { data, options, models, folds, report } = arguments;
    report.iter().try_for_each(|path| destination::check(path, "the report", &[&data.path]))?;
    let table = data.read()?;
    let compare = Compare::new().with_options(options.for_table(&table)).folds(*folds).device(shared.device);
    let compare = models.iter().fold(compare, Compare::models);
    let compare = compare.interrupt(signals::interrupt());
    let mut watch = progress::watch();
    let comparison =
        compare.run_with(&table, move |CompareProgress { fold, folds, model, share, .. }| {
            watch(share, &|| format!("fold {} of {folds}: {model}", fold + 1))
        })?;
    output::notes(&comparison.notes);
    let reported = report.as_ref().map(|path| evolute::write_file(path, comparison.report())).transpose();
    let shown = if shared.json {
        output::json(json::comparison(&comparison, options.seed()))
    } else {
        output::print(|out| write(out, &comparison))
    };
    reported?;
    Ok(shown?)
}

fn write(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    let Comparison { models, target, rows, folds, .. } = comparison;
    let measure = comparison.measure();
    let (low, high) = comparison.span();
    let done = models[0].scores.len();
    let folds = if done < *folds { format!("{done} of {folds}") } else { folds.to_string() };
    writeln!(out, "Held-out {measure} for {}, over {folds} folds of {rows} rows:\n", target.escape_debug())?;
    let scale = format!("{:<half$.4}{high:>half$.4}", low, half = WIDTH / 2);
    let header = format!("{:<10}{measure:>9}{:>9}{:>8}{:>9}   {scale}", "model", "spread", "size", "seconds");
    writeln!(out, "{}", style(header).dim())?;
    let best = models.iter().map(Contender::score).fold(f64::NEG_INFINITY, f64::max);
    for model in models {
        let score = model.score();
        let spread = model.spread();
        let column = |value: f64| {
            (((value - low) / (high - low)).clamp(0.0, 1.0) * (WIDTH - 1) as f64).round() as usize
        };
        let mut plot = [' '; WIDTH];
        (column(score - spread)..=column(score + spread)).for_each(|column| plot[column] = '-');
        plot[column(score)] = if score < low { '<' } else { 'o' };
        let name = model.name;
        let size = model.size;
        let seconds = model.time.as_secs_f64();
        let [score_text, spread] = [score, spread].map(decimals);
        let plot = String::from_iter(plot);
        let spread = if model.scores.len() > 1 { &spread } else { "-" };
        let line = style(format!("{name:<10}{score_text:>9}{spread:>9}{size:>8}{seconds:>9.3}  |{plot}|"));
        writeln!(out, "{}", if score == best { line.bold() } else { line })?;
    }
    writeln!(
        out,
        "\nThe spread is the standard deviation between folds. Size and seconds are for one fold."
    )?;
    writeln!(out, "{}", comparison.assumption())
}

fn decimals(value: f64) -> String {
    if value.abs() < 100.0 { format!("{value:.4}") } else { format!("{value:.1e}") }
}
