//! The `fit` command.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use evolute::{Error, Fit, Search, Yield, json};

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
    if let Some(checkpoint) = arguments.options.open_checkpoint() {
        search = search.checkpoint(checkpoint);
    }
    let start = Instant::now();
    let table = arguments.data.read()?;
    let reading = start.elapsed();
    let search = search.with_options(arguments.options.for_table(&table)).device(shared.devices());
    let result = search.interrupt(signals::interrupt()).run_with(&table, progress::observer());
    let fit = match &result {
        Ok(fit) => fit,
        Err(Error::DeviceFailed { best, .. }) => best,
        Err(_) => return Ok(result.map(drop)?),
    };
    output::notes(&fit.notes);
    output::warnings(&fit.warnings);
    // Neither a full disk nor a closed pipe may cost the result its other way out.
    let saved = arguments.out.as_ref().map(|out| fit.model.save(out)).transpose();
    let shown = if shared.json {
        output::json(json::fit(fit, reading, arguments.profile))
    } else {
        output::print(|out| front::write(out, fit))
    };
    if arguments.profile && !shared.json {
        show_profile(fit, reading);
    }
    let report = |path| evolute::write_file(path, fit.report(&table)?);
    let reported = arguments.report.as_ref().map(report).transpose();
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
