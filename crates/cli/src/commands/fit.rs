//! The `fit` command.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use evolute::{Error, Fit, Search, Table, Yield, json};
use serde_json::Value;

use super::targets::{self, Part};
use crate::args::data::Data;
use crate::args::options::{Flags, after};
use crate::args::{Shared, destination};
use crate::error::Failure;
use crate::output::{self, front};
use crate::{progress, signals};

#[derive(clap::Args)]
#[group(id = "fit")]
pub struct Arguments {
    #[command(flatten)]
    pub data: Data,
    /// Save the model here, for predict
    #[arg(long, value_name = "MODEL", display_order = after("seed"))]
    pub out: Option<PathBuf>,
    /// Write a page about the result here, to open in a browser
    #[arg(long, value_name = "HTML", display_order = after("seed") + 1)]
    pub report: Option<PathBuf>,
    /// Show where the time went
    #[arg(long, display_order = after("seed") + 2)]
    pub profile: bool,
    #[command(flatten)]
    pub learn: super::learn::Arguments,
    #[command(flatten)]
    pub options: Flags<Search>,
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    check_destinations(arguments)?;
    let mut search = Search::new();
    if let Some(address) = &arguments.options.scheduler {
        search = search.cluster(shared.cluster(address)?);
    }
    let start = Instant::now();
    let table = arguments.data.read()?;
    let reading = start.elapsed();
    targets::each(arguments, shared, &table, |Part { options, checkpoint, out, report }, show_json| {
        let search = checkpoint.into_iter().fold(search.clone(), Search::checkpoint);
        let search = search.with_options(options).device(shared.devices()).interrupt(signals::interrupt());
        let (search, observer) = progress::with_live_front(search);
        let results =
            Results { out: out.as_deref(), report: report.as_deref(), profile: arguments.profile, reading };
        finish(search.run_with(&table, observer), &table, results, shared, show_json)
    })
}

/// This says what is to be made of a fit.
pub struct Results<'a> {
    pub out: Option<&'a Path>,
    pub report: Option<&'a Path>,
    pub profile: bool,
    /// The table took this long to read.
    pub reading: Duration,
}

pub fn finish(
    result: Result<Fit, Error>,
    table: &Table,
    Results { out, report, profile, reading }: Results<'_>,
    shared: &Shared,
    show_json: &mut dyn FnMut(Value) -> io::Result<()>,
) -> Result<(), Failure> {
    let fit = match &result {
        Ok(fit) => fit,
        Err(Error::DeviceFailed { best, .. }) => best,
        Err(_) => return Ok(result.map(drop)?),
    };
    output::notes(&fit.notes);
    output::warnings(&fit.warnings);
    // Neither a full disk nor a closed pipe may cost the result its other way out.
    let saved = out.map(|out| fit.model.save(out)).transpose();
    let shown = if shared.json {
        show_json(serde_json::to_value(json::fit(fit, reading, profile)).map_err(io::Error::from)?)
    } else {
        output::print(|out| front::write(out, fit))
    };
    if profile && !shared.json {
        show_profile(fit, reading);
    }
    let reported = report.map(|path| evolute::write_file(path, fit.report(table)?)).transpose();
    saved?;
    reported?;
    result?;
    Ok(shown?)
}

pub fn check_destinations(arguments: &Arguments) -> Result<(), Error> {
    let Arguments { data, out, report, options, .. } = arguments;
    let results = [(&options.checkpoint, "the checkpoint"), (out, "the model"), (report, "the report")];
    destination::check_all(&data.path, &results)
}

fn show_profile(fit: &Fit, reading: Duration) {
    let whole = reading + fit.elapsed;
    for (stage, time) in [("read", reading)].iter().chain(&fit.profile) {
        let seconds = time.as_secs_f64();
        let share = 100.0 * time.div_duration_f64(whole);
        output::tell("profile", &format!("{stage:<17}{seconds:>8.3} s{share:>5.0}%"));
    }
    for (source, Yield { fitted, archived, improved, screened, .. }) in &fit.yields {
        output::tell(
            "yield",
            &format!(
                "{source:<16}{screened:>11} screened{fitted:>9} fitted{archived:>8} archived{improved:>6} improved the front"
            ),
        );
    }
}
