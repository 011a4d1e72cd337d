//! The `fit` command.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use evolute::{Error, Fit, Formula, Input, Kind, Search, Yield};
use serde_json::{Value, json};

use crate::args::data::{Data, TargetArguments, with_target};
use crate::args::effort::Effort;
use crate::args::{self, Shared, destination};
use crate::error::Failure;
use crate::output::{self, front};
use crate::{progress, signals};

#[derive(clap::Args)]
#[group(id = "fit")]
pub struct Arguments {
    #[command(flatten)]
    pub data: Data,
    #[command(flatten)]
    pub target_arguments: TargetArguments,
    /// The kind of model: tree, linear-gp, mlp or knn
    #[arg(long, value_name = "KIND", default_value = "tree")]
    pub model: Kind,
    /// The operators to use besides + - * [default: /,**,sqrt,exp,log,sin,cos,tanh]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    pub ops: Option<String>,
    /// The most operators, variables and constants in a formula, for each class [default: 64]
    #[arg(long, value_name = "N")]
    pub max_size: Option<usize>,
    #[command(flatten)]
    pub effort: Effort,
    /// Save the model here, for predict
    #[arg(long, value_name = "MODEL")]
    pub out: Option<PathBuf>,
    /// Write a page about the result here, to open in a browser
    #[arg(long, value_name = "HTML")]
    pub report: Option<PathBuf>,
    /// Show where the time went
    #[arg(long)]
    pub profile: bool,
    #[command(flatten)]
    pub learn: super::learn::Arguments,
    #[command(flatten)]
    pub checkpoint: args::checkpoint::Arguments,
    #[command(flatten)]
    pub islands: args::islands::Arguments,
    #[command(flatten)]
    pub priors: args::priors::Arguments,
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    check_destinations(arguments)?;
    let search = arguments.islands.apply(search(arguments), shared)?;
    let start = Instant::now();
    let table = arguments.data.read()?;
    let reading = start.elapsed();
    let search = search.interrupt(signals::interrupt());
    let result =
        with_target!(search, arguments.target_arguments, &table).run_with(&table, progress::observer());
    let fit = match &result {
        Ok(fit) => fit,
        Err(Error::DeviceFailed { best, .. }) => best,
        Err(_) => return Ok(result.map(drop)?),
    };
    output::notes(&fit.notes);
    // Neither a full disk nor a closed pipe may cost the result its other way out.
    let saved = arguments.out.as_ref().map(|out| fit.model.save(out)).transpose();
    let shown = if shared.json {
        output::json(to_json(fit, reading, arguments.profile))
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
    let mut taken = vec![arguments.data.path.as_path()];
    let Arguments { out, report, checkpoint, .. } = arguments;
    for (path, what) in [(&checkpoint.path, "the checkpoint"), (out, "the model"), (report, "the report")] {
        if let Some(path) = path {
            destination::check(path, what, &taken)?;
            taken.push(path);
        }
    }
    Ok(())
}

fn search(arguments: &Arguments) -> Search {
    let Arguments { model, ops, max_size, effort, .. } = arguments;
    let search = Search::new().seed(effort.seed).kind(*model);
    let search = arguments.checkpoint.get().into_iter().fold(search, Search::checkpoint);
    let search = arguments.priors.apply(search);
    let search = ops.iter().fold(search, Search::operators);
    let search = max_size.iter().copied().fold(search, Search::max_size);
    let search = effort.time.into_iter().fold(search, Search::time);
    effort.generations.into_iter().fold(search, Search::generations)
}

fn show_profile(fit: &Fit, reading: Duration) {
    let whole = reading + fit.elapsed;
    for (stage, time) in [("read", reading)].iter().chain(&fit.profile) {
        let (seconds, share) = (time.as_secs_f64(), 100.0 * time.div_duration_f64(whole));
        output::tell("profile", &format!("{stage:<17}{seconds:>8.3} s{share:>5.0}%"));
    }
    for (source, Yield { fitted, archived, improved, .. }) in &fit.yields {
        output::tell(
            "yield",
            &format!("{source:<12}{fitted:>10} fitted{archived:>8} archived{improved:>6} improved the front"),
        );
    }
}

fn to_json(fit: &Fit, reading: Duration, profile: bool) -> Value {
    let (model, training) = (&fit.model, fit.model.training());
    let member = |formula: &Formula| {
        let mut member = json!({ "formula": formula.text(), "size": formula.size(), "cost": formula.cost(), "loss": formula.loss() });
        if let Some(accuracy) = formula.accuracy() {
            (member["accuracy"], member["parts"]) = (json!(accuracy), json!(formula.parts(None)));
        }
        if model.kind() == Kind::LinearGp {
            member["steps"] = json!(formula.steps(None));
        }
        if model.classes().is_empty() {
            member["constants"] = json!(formula.constants());
        }
        let lists = [
            ("definitions", json!(formula.definitions())),
            ("holes", json!(formula.holes(None))),
            ("trends", json!(formula.trends())),
        ];
        lists
            .into_iter()
            .filter(|(_, list)| *list != json!([]))
            .for_each(|(field, list)| member[field] = list);
        member
    };
    let aliased = model.inputs().iter().filter(|input| input.name != input.column);
    let alias = |input: &Input| {
        let mut alias = json!({ "column": input.column, "name": input.name });
        input.category.iter().for_each(|label| alias["category"] = json!(label));
        alias
    };
    let best = model.recommended();
    let stages = fit.profile.iter().map(|(stage, time)| (*stage, time.as_secs_f64()));
    let rest = json!({
        "model": model.kind().name(),
        "classes": (!model.classes().is_empty()).then(|| model.classes()),
        "r2": training.r2(best.loss()),
        "expected_loss": training.expected_loss,
        "held_out_rows": training.held_out_rows,
        "target": model.target(),
        "rows": training.rows,
        "aliases": aliased.map(alias).collect::<Vec<_>>(),
        "device": training.device,
        "seed": training.seed,
        "generations": training.generations,
        "stop": fit.stop.name(),
        "formulas_tried": fit.formulas_tried,
        "repeatable": training.is_repeatable(),
        "seconds": fit.elapsed.as_secs_f64(),
        "read_seconds": reading.as_secs_f64(),
        "front": model.front().iter().map(member).collect::<Vec<_>>(),
        "profile": profile.then(|| Value::from_iter(stages)),
        "yields": profile.then(|| Value::from_iter(fit.yields.iter().map(|(source, counts)| (source, json!(counts))))),
    });
    [member(best), rest].iter().filter_map(Value::as_object).flat_map(Clone::clone).collect()
}
