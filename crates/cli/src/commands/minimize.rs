//! The `minimize` command.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use evolute::options::seconds;
use evolute::{Algorithm, Error, Minimizer, Minimum, Stop, Variable, json};

use crate::args::options::Flags;
use crate::args::{Shared, destination};
use crate::error::Failure;
use crate::{output, progress, signals};

/// More variables or points of a front than this are left to `--json`.
const SHOWN: usize = 30;

#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  evolute minimize "(1 - x)**2 + 100*(y - x**2)**2" --var x=-5:5 --var y=-5:5
  evolute minimize "sum(x[i]**2 - 10*cos(2*pi*x[i]) for i in range(100))" --var "x[100]=-3:5"
  evolute minimize "x*y" --maximize --var x=0:9 --var y=0:9,int --constraint "x + 2*y <= 9""#)]
pub struct Arguments {
    /// The objective
    #[arg(allow_hyphen_values = true)]
    formula: String,
    /// A variable: x=-5:5, an array x[10]=0:1, or a constant x=2. Add ,int or ,log or ,start=1 or
    /// ,step=0.1. With a start, bounds may be left out: x=start=1,step=0.1 or x=0:,start=1
    #[arg(long = "var", value_name = "NAME=LOW:HIGH", required = true, value_parser = variable)]
    variables: Vec<Variable>,
    /// A comparison that must hold, such as "x + y <= 1" or "x*y == 2"
    #[arg(long = "constraint", value_name = "COMPARISON", allow_hyphen_values = true)]
    constraints: Vec<String>,
    /// A further objective. The result is then a Pareto front
    #[arg(long = "objective", value_name = "FORMULA", allow_hyphen_values = true)]
    objectives: Vec<String>,
    /// Look for the largest value instead
    #[arg(long)]
    maximize: bool,
    #[arg(long, value_name = "NAME", default_value = "auto", help = algorithms())]
    algorithm: Algorithm,
    /// The points in a generation [default: the algorithm chooses]
    #[arg(long, value_name = "N")]
    population: Option<usize>,
    /// Stop after this long [default: 10, or sooner once restarts agree; no limit with a count]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    time: Option<Duration>,
    /// Stop after this many points
    #[arg(long, value_name = "N", visible_alias = "evaluations")]
    max_evaluations: Option<u64>,
    /// Stop after this many generations
    #[arg(long, value_name = "N")]
    generations: Option<u64>,
    /// Stop at a value that is this good
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    target: Option<f64>,
    /// How far from 0 an equality still holds [default: 1e-8 of its own scale, or less]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    tolerance: Option<f64>,
    /// The source of every random choice
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// Write a page with the convergence, and the Pareto front if there is one
    #[arg(long, value_name = "HTML")]
    report: Option<PathBuf>,
    #[command(flatten)]
    options: Flags<Minimizer<'static>>,
}

fn variable(text: &str) -> Result<Variable, String> {
    let (name, parts) = text.split_once('=').ok_or("write a name and its bounds, as in x=-5:5")?;
    let number = |text: &str| text.trim().parse::<f64>().map_err(|_| format!("`{text}` is not a number"));
    let bound = |text: &str, open: f64| if text.trim().is_empty() { Ok(open) } else { number(text) };
    let mut parts = parts.split(',').map(str::trim).peekable();
    let range = parts.next_if(|part| !part.contains('=')).unwrap_or(":");
    let (low, high) = match range.split_once(':') {
        Some((low, high)) => (bound(low, f64::NEG_INFINITY)?, bound(high, f64::INFINITY)?),
        None => number(range).map(|value| (value, value))?,
    };
    let variable = match name.trim().strip_suffix(']').and_then(|name| name.split_once('[')) {
        Some((name, length)) => Variable::new(name, low, high)
            .array(length.parse().map_err(|_| format!("`{length}` is not a length"))?),
        None => Variable::new(name.trim(), low, high),
    };
    parts.try_fold(variable, |variable, part| match part.split_once('=').unwrap_or((part, "")) {
        ("int" | "integer", "") => Ok(variable.integer(true)),
        ("log", "") => Ok(variable.log(true)),
        ("start", start) => Ok(variable.start(number(start)?)),
        ("step", step) => Ok(variable.step(number(step)?)),
        _ => {
            Err(format!("`{part}` is none of int, log, start=... and step=...; bounds are written LOW:HIGH"))
        }
    })
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let checkpoint = arguments.options.checkpoint.as_deref();
    checkpoint.into_iter().try_for_each(|path| destination::check(path, "the checkpoint", &[]))?;
    if let Some(report) = &arguments.report {
        destination::check(report, "the report", checkpoint.as_slice())?;
    }
    let mut watch = progress::watch();
    let start = Instant::now();
    let minimum = minimizer(arguments).device(shared.device).run_with(move |progress| {
        let message =
            || format!("best {}, {} points tried", brief(progress.best().value), progress.evaluations());
        watch(progress.share(), &message)
    })?;
    let elapsed = minimum.earlier + start.elapsed();
    output::notes(&minimum.notes);
    if minimum.value.is_nan() {
        return Err(Error::Formula(minimum.message).into());
    } else if !minimum.success {
        output::tell("warning", &minimum.message);
    }
    // Neither a full disk nor a closed pipe may cost the result its other way out.
    let saved = arguments.report.as_ref().map(|path| evolute::write_file(path, minimum.report())).transpose();
    let shown = if shared.json {
        output::json(json::minimum(&minimum, Some(elapsed)))
    } else {
        output::print(|out| write(out, arguments, &minimum, elapsed))
    };
    saved?;
    Ok(shown?)
}

fn minimizer(arguments: &Arguments) -> Minimizer<'static> {
    let mut minimizer = Minimizer::new(arguments.variables.clone())
        .formula(&arguments.formula)
        .maximize(arguments.maximize)
        .algorithm(arguments.algorithm)
        .interrupt(signals::interrupt())
        .seed(arguments.seed);
    for formula in &arguments.objectives {
        minimizer = minimizer.formula(formula);
    }
    for constraint in &arguments.constraints {
        minimizer = minimizer.constraint(constraint);
    }
    if let Some(population) = arguments.population {
        minimizer = minimizer.population(population);
    }
    if let Some(tolerance) = arguments.tolerance {
        minimizer = minimizer.tolerance(tolerance);
    }
    if let Some(time) = arguments.time {
        minimizer = minimizer.time(time);
    }
    if let Some(max_evaluations) = arguments.max_evaluations {
        minimizer = minimizer.max_evaluations(max_evaluations);
    }
    if let Some(generations) = arguments.generations {
        minimizer = minimizer.generations(generations);
    }
    if let Some(checkpoint) = arguments.options.open_checkpoint() {
        minimizer = minimizer.checkpoint(checkpoint);
    }
    if let Some(target) = arguments.target {
        minimizer = minimizer.target(target);
    }
    minimizer
}

fn write(out: &mut dyn Write, arguments: &Arguments, minimum: &Minimum, elapsed: Duration) -> io::Result<()> {
    let Minimum { front, evaluations, generations, device, message, .. } = minimum;
    let row =
        |values: &[f64]| values.iter().map(|&value| format!("{:>18}", brief(value))).collect::<String>();
    if !front.is_empty() {
        let shown = front.len().min(SHOWN / 2);
        writeln!(out, "The Pareto front has {} points. The objectives at {shown} of them:", front.len())?;
        for place in 0..shown {
            writeln!(out, "{}", row(&front[place * (front.len() - 1) / (shown - 1).max(1)].values))?;
        }
        writeln!(out)?;
    }
    let kind = match (minimum.success, front.is_empty(), arguments.maximize) {
        (false, ..) => "No solution. The value at the best point tried",
        (_, false, _) => "The best compromise",
        (.., true) => "Maximum",
        (.., false) => "Minimum",
    };
    writeln!(
        out,
        "{kind}: {}",
        minimum.values.iter().map(|&value| brief(value)).collect::<Vec<_>>().join(", ")
    )?;
    let width = minimum.names().iter().take(SHOWN).map(String::len).max().unwrap_or(0);
    for (name, &x) in minimum.names().iter().zip(&minimum.x).take(SHOWN) {
        writeln!(out, "  {name:width$} = {}", brief(x))?;
    }
    if minimum.x.len() > SHOWN {
        writeln!(out, "  and {} more, which --json gives", minimum.x.len() - SHOWN)?;
    }
    writeln!(out, "\nTried {evaluations} points in {:.2} s, on {device}: {message}.", elapsed.as_secs_f64())?;
    if matches!(minimum.stop, Some(Stop::Time | Stop::Interrupted)) {
        writeln!(out, "To repeat this run: --seed {} --generations {generations}", arguments.seed)?;
    }
    Ok(())
}

/// Writes ten significant digits, which hides the noise in the last digits of a converged number.
fn brief(value: f64) -> String {
    let rounded: f64 = format!("{value:.9e}").parse().unwrap_or(value);
    format!("{:?}", rounded + 0.0).trim_end_matches(".0").to_owned()
}

/// Lists the names of the algorithms, for the help.
fn algorithms() -> String {
    let names: Vec<String> = Algorithm::ALL.iter().map(Algorithm::to_string).collect();
    let (last, others) = names.split_last().expect("there are algorithms");
    format!("{} or {last}", others.join(", "))
}
