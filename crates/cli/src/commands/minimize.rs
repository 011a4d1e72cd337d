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
  evolute minimize "x*y" --maximize --var x=0:9 --var y=0:9,int --constraint "x + 2*y <= 9"
  evolute minimize --command "./simulate {x} {kind}" --var x=0:1 --var "kind=a|b|c" --workers 4 --history runs.csv"#)]
pub struct Arguments {
    /// The objective
    #[arg(allow_hyphen_values = true, required_unless_present = "command")]
    formula: Option<String>,
    /// A variable: x=-5:5, an array x[10]=0:1, choices "kind=a|b|c", or a constant x=2. Add ,int or ,log or ,start=1 or
    /// ,step=0.1. With a start, bounds may be left out: x=start=1,step=0.1 or x=0:,start=1
    #[arg(long = "var", value_name = "NAME=LOW:HIGH", required = true, value_parser = variable)]
    variables: Vec<Variable>,
    /// A comparison that must hold, such as "x + y <= 1" or "x*y == 2"
    #[arg(long = "constraint", value_name = "COMPARISON", allow_hyphen_values = true)]
    constraints: Vec<String>,
    /// A further objective. The result is then a Pareto front
    #[arg(long = "objective", value_name = "FORMULA", allow_hyphen_values = true)]
    objectives: Vec<String>,
    /// A program as the objective, such as "./simulate {x} {kind}". Its last line of output is the value. No
    /// shell runs it
    #[arg(long, value_name = "LINE")]
    command: Option<String>,
    /// Names for several numbers on that line, such as cost,stress. Formulas and constraints can read them, and
    /// with no formula the first is the objective
    #[arg(long, value_name = "NAMES", value_delimiter = ',', requires = "command")]
    outputs: Vec<String>,
    /// Run the program so many times at once
    #[arg(long, value_name = "N", default_value = "1", requires = "command")]
    workers: usize,
    /// Stop a call of the program after this long, and count it as failed
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true, requires = "command")]
    timeout: Option<Duration>,
    /// The program gives another value each time. The result is then a mean of repeats
    #[arg(long, requires = "command")]
    noisy: bool,
    /// Keep each evaluation in this CSV file as it arrives, and go on from those that it holds
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    /// Look for the largest value instead
    #[arg(long)]
    maximize: bool,
    #[arg(long, value_name = "NAME", default_value = "auto", help = algorithms())]
    algorithm: Algorithm,
    /// The points in a generation [default: the algorithm chooses]
    #[arg(long, value_name = "N")]
    population: Option<usize>,
    /// Stop after this long [default: 10, or sooner once restarts agree; no limit with a count or a command]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    time: Option<Duration>,
    /// Stop after this many points [default with a command: 20 for each variable, and at least 100]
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
    let range = parts.next_if(|part| part.contains('|') || !part.contains('=')).unwrap_or(":");
    let (name, length) = match name.trim().strip_suffix(']').and_then(|name| name.split_once('[')) {
        Some((name, length)) => {
            (name, Some(length.parse().map_err(|_| format!("`{length}` is not a length"))?))
        }
        None => (name.trim(), None),
    };
    let choices: Vec<&str> = range.split('|').map(str::trim).collect();
    let levels: Option<Vec<f64>> = choices.iter().map(|choice| level(choice)).collect();
    let has_labels = choices.len() > 1 && levels.is_none();
    let mut variable = match (levels, range.split_once(':')) {
        (Some(levels), _) if choices.len() > 1 => Variable::levels(name, levels),
        _ if has_labels => Variable::choice(name, choices.iter().copied()),
        (_, Some((low, high))) => {
            Variable::new(name, bound(low, f64::NEG_INFINITY)?, bound(high, f64::INFINITY)?)
        }
        (_, None) => {
            let value = number(range)
                .map_err(|fault| format!("{fault}; choices are written \"{name}=a|b\", in quotes"))?;
            Variable::new(name, value, value)
        }
    };
    if let Some(length) = length {
        variable = variable.array(length);
    }
    let position = |label: &str| match choices.iter().position(|choice| *choice == label.trim()) {
        Some(position) => Ok(position as f64),
        None => Err(format!("`{label}` is not among the choices, {range}")),
    };
    parts.try_fold(variable, |variable, part| match part.split_once('=').unwrap_or((part, "")) {
        ("start", label) if has_labels => Ok(variable.start(position(label)?)),
        _ if choices.len() > 1 && !part.starts_with("start=") => {
            Err(format!("choices take only start=..., and not `{part}`"))
        }
        ("int" | "integer", "") => Ok(variable.integer(true)),
        ("log", "") => Ok(variable.log(true)),
        ("start", start) => Ok(variable.start(number(start)?)),
        ("step", step) => Ok(variable.step(number(step)?)),
        _ => {
            Err(format!("`{part}` is none of int, log, start=... and step=...; bounds are written LOW:HIGH"))
        }
    })
}

/// Reads a choice as a number, unless it is a code such as `007`.
fn level(choice: &str) -> Option<f64> {
    let is_code = matches!(choice.as_bytes(), [b'0', b'0'..=b'9', ..]);
    choice.parse().ok().filter(|number: &f64| number.is_finite() && !is_code)
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let checkpoint = arguments.options.checkpoint.as_deref();
    checkpoint.into_iter().try_for_each(|path| destination::check(path, "the checkpoint", &[]))?;
    let history = arguments.history.as_deref();
    history.into_iter().try_for_each(|path| destination::check(path, "the history", &[]))?;
    if let Some(report) = &arguments.report {
        destination::check(report, "the report", &Vec::from_iter(checkpoint.into_iter().chain(history)))?;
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
        .outputs(arguments.outputs.iter().map(|name| name.trim()))
        .workers(arguments.workers)
        .noisy(arguments.noisy)
        .maximize(arguments.maximize)
        .algorithm(arguments.algorithm)
        .interrupt(signals::interrupt())
        .seed(arguments.seed);
    for formula in arguments.formula.iter().chain(&arguments.objectives) {
        minimizer = minimizer.formula(formula);
    }
    for constraint in &arguments.constraints {
        minimizer = minimizer.constraint(constraint);
    }
    if let Some(command) = &arguments.command {
        minimizer = minimizer.command(command);
    }
    if let Some(timeout) = arguments.timeout {
        minimizer = minimizer.timeout(timeout);
    }
    if let Some(history) = &arguments.history {
        minimizer = minimizer.history(history);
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
    for (at, name) in minimum.names().iter().enumerate().take(SHOWN) {
        let value = minimum.label(at).map_or_else(|| brief(minimum.x[at]), str::to_owned);
        writeln!(out, "  {name:width$} = {value}")?;
    }
    if minimum.x.len() > SHOWN {
        writeln!(out, "  and {} more, which --json gives", minimum.x.len() - SHOWN)?;
    }
    writeln!(out, "\nTried {evaluations} points in {:.2} s, on {device}: {message}.", elapsed.as_secs_f64())?;
    if matches!(minimum.stop, Some(Stop::Time | Stop::Interrupted)) && arguments.command.is_none() {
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
