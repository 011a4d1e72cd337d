//! The `tour` command.

use std::io::{self, Write};
use std::path::PathBuf;

use evolute::options::Options;
use evolute::{Cities, Error, Tour, TourSearch, json};

use crate::args::data::{ReaderArguments, STANDARD_INPUT, is_stdin};
use crate::args::options::Flags;
use crate::args::{Shared, destination};
use crate::error::Failure;
use crate::output::{self, ending, significant};
use crate::{progress, signals};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  evolute tour points.csv --picture tour.svg")]
pub struct Arguments {
    /// A TSPLIB file, a table of points, or - for standard input
    file: PathBuf,
    /// Draw the tour in this file
    #[arg(long, value_name = "SVG")]
    picture: Option<PathBuf>,
    #[command(flatten)]
    options: Flags<TourSearch>,
    #[command(flatten)]
    reading: ReaderArguments,
}

pub fn run(
    Arguments { file, picture, options, reading }: &Arguments,
    shared: &Shared,
) -> Result<(), Failure> {
    shared.require_cpu("tour")?;
    let cities = if is_stdin(file) {
        Cities::read_from(io::stdin().lock(), STANDARD_INPUT, &reading.reader())
    } else {
        Cities::read(file, &reading.reader())
    }?;
    output::notes(cities.notes());
    if let Some(path) = picture {
        destination::check(path, "the picture", &[file])?;
        if !cities.can_be_drawn() {
            return Err(Error::Option(format!(
                "{} gives distances but no coordinates, so there can be no picture",
                file.display()
            ))
            .into());
        }
        if path.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("svg")) {
            return Err(Error::Option(format!(
                "the picture is SVG, so name it {}",
                path.with_extension("svg").display()
            ))
            .into());
        }
    }
    let search = TourSearch::new().with_options(Options::clone(options)).interrupt(signals::interrupt());
    let mut watch = progress::watch();
    let tour = search.run_with(&cities, move |now| {
        watch(now.share, &|| format!("length {}", significant(now.length, 10)))
    })?;

    // Neither a full disk nor a closed pipe may cost the result its other way out.
    let saved =
        picture.as_ref().and_then(|path| Some(evolute::write_file(path, cities.picture(&tour)?))).transpose();
    let shown = if shared.json {
        output::json(json::tour(&tour, options.seed()))
    } else {
        output::print(|out| write(out, &tour, options.seed()))
    };
    saved?;
    Ok(shown?)
}

fn write(out: &mut dyn Write, tour: &Tour, seed: u64) -> io::Result<()> {
    let count = tour.order.len();
    let width = count.to_string().len();
    for line in tour.order.chunks(80 / (width + 1)) {
        writeln!(
            out,
            "{}",
            line.iter().map(|city| format!("{:width$}", city + 1)).collect::<Vec<_>>().join(" ")
        )?;
    }
    let cities = if count == 1 { "city" } else { "cities" };
    writeln!(out, "\nLength {} through {count} {cities} and back.", significant(tour.length, 10))?;
    let done = format!("Searched for {:.1} s", tour.elapsed.as_secs_f64());
    ending::write_repeatable(out, tour.stop, &done, seed, tour.generations)
}
