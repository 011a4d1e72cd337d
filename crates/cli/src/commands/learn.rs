//! `fit` for networks and neighbours.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use clap::ValueEnum;
use console::style;
use evolute::{
    Activation, Cnn, Error, Kind, Knn, LearnProgress, Learned, Learner, Method, Metric, Mlp, Signals, Stop,
    json,
};
use serde_json::Value;

use super::fit;
use super::flags::{CONVOLUTIONAL, DENSE, NEIGHBOURS, NETWORKS};
use super::targets::{self, Part};
use crate::args::Shared;
use crate::error::Failure;
use crate::output::{self, ending, front};
use crate::{progress, signals};

#[derive(clap::Args)]
#[group(id = "learn")]
pub struct Arguments {
    /// The units in each hidden layer, between commas [default: 128,128]
    #[arg(long, value_name = "LIST", value_parser = widths, help_heading = DENSE)]
    hidden: Option<Widths>,
    /// mish, relu or tanh [default: mish]
    #[arg(long, value_name = "NAME", help_heading = DENSE)]
    activation: Option<Activation>,
    /// The highest learning rate [default: 0.03]
    #[arg(long, value_name = "RATE", allow_negative_numbers = true, help_heading = DENSE)]
    learning_rate: Option<f64>,
    /// What a row's inputs make, or what files are resized to: SAMPLES, HEIGHTxWIDTH or HEIGHTxWIDTHxCHANNELS [default: a
    /// row is one signal]
    #[arg(long, value_name = "SHAPE", value_parser = sides, help_heading = CONVOLUTIONAL)]
    shape: Option<Widths>,
    /// The samples in a second, if a table's rows are sounds
    #[arg(long, value_name = "HZ", help_heading = CONVOLUTIONAL)]
    sample_rate: Option<u32>,
    /// What the network reads of a signal [default: log-mel for sounds and other long waveforms]
    #[arg(long, value_enum, help_heading = CONVOLUTIONAL)]
    front_end: Option<FrontEnd>,
    /// The filters of the first layer, a multiple of 16 [default: by the data and the time]
    #[arg(long, value_name = "N", help_heading = CONVOLUTIONAL)]
    filters: Option<usize>,
    /// The most rows in a step [default: 32 to 256, by the number of rows]
    #[arg(long, value_name = "N", help_heading = NETWORKS)]
    batch_size: Option<usize>,
    /// The share of rows held out to judge each epoch [default: 0.2 for mlp and 0.1 for cnn, or less of many rows]
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true, help_heading = NETWORKS)]
    validation: Option<f64>,
    /// How many rows vote [default: the number with the least leave-one-out error]
    #[arg(long, alias = "neighbors", value_name = "K", help_heading = NEIGHBOURS)]
    neighbours: Option<usize>,
    /// euclidean, manhattan or cosine
    #[arg(long, value_name = "NAME", default_value = "euclidean", help_heading = NEIGHBOURS)]
    metric: Metric,
    /// Whether all votes count alike, or each as 1 over its distance
    #[arg(long, value_enum, default_value = "uniform", help_heading = NEIGHBOURS)]
    votes: Votes,
    /// Whether each column is divided by its standard deviation
    #[arg(long, value_enum, default_value = "standard", help_heading = NEIGHBOURS)]
    scale: Scale,
}

#[derive(Clone)]
struct Widths(Vec<usize>);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FrontEnd {
    LogMel,
    None,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Votes {
    Uniform,
    Distance,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Scale {
    Standard,
    None,
}

fn widths(text: &str) -> Result<Widths, String> {
    let widths = text.split_terminator(',').map(|width| width.trim().parse()).collect::<Result<_, _>>();
    widths.map(Widths).map_err(|_| "give whole numbers between commas, such as 64,64".to_owned())
}

fn sides(text: &str) -> Result<Widths, String> {
    let sides = text.split(['x', 'X', '×', ',']).map(|side| side.trim().parse()).collect::<Result<_, _>>();
    sides
        .map(Widths)
        .map_err(|_| "give whole numbers with x between them, such as 28x28 or 32x32x3".to_owned())
}

impl Arguments {
    fn shape(&self) -> &[usize] {
        self.shape.as_ref().map_or(&[], |sides| &sides.0)
    }

    fn method(&self, kind: Kind) -> Method {
        if kind == Kind::Knn {
            let mut knn = Knn::default();
            knn.neighbours = self.neighbours;
            knn.metric = self.metric;
            knn.by_distance = self.votes == Votes::Distance;
            knn.scaled = self.scale == Scale::Standard;
            return knn.into();
        }
        if kind == Kind::Cnn {
            let mut cnn = Cnn::default();
            cnn.shape = self.shape().to_vec();
            cnn.sample_rate = self.sample_rate;
            cnn.log_mel = self.front_end.map(|front_end| front_end == FrontEnd::LogMel);
            cnn.filters = self.filters;
            cnn.batch_size = self.batch_size;
            cnn.validation = self.validation;
            return cnn.into();
        }
        let mut mlp = Mlp::default();
        mlp.hidden = self.hidden.clone().map_or(mlp.hidden, |widths| widths.0);
        mlp.activation = self.activation.unwrap_or(mlp.activation);
        mlp.learning_rate = self.learning_rate.unwrap_or(mlp.learning_rate);
        mlp.batch_size = self.batch_size;
        mlp.validation = self.validation;
        mlp.into()
    }
}

pub fn fit(arguments: &fit::Arguments, shared: &Shared) -> Result<(), Failure> {
    fit::check_destinations(arguments)?;
    let start = Instant::now();
    let observer = || {
        let mut watch = progress::watch();
        move |LearnProgress { generations, share, score, .. }| {
            watch(share, &|| format!("epoch {generations}, score {score:.6}"))
        }
    };
    if arguments.options.kind() == Kind::Cnn && Signals::are_at(&arguments.data.path) {
        let signals = Signals::read(&arguments.data.path, arguments.learn.shape())?;
        output::notes(signals.notes());
        let reading = start.elapsed();
        let part = Part::whole(arguments, arguments.options.without_table());
        let result = learner(arguments, shared, &part).run_signals_with(&signals, observer());
        let report = |learned: &Learned| learned.report_on_signals(&signals);
        return finish(result, &part, shared, reading, report, &mut |result| output::json(result));
    }
    let table = arguments.data.read()?;
    let reading = start.elapsed();
    targets::each(arguments, shared, &table, |part, show_json| {
        let result = learner(arguments, shared, &part).run_with(&table, observer());
        finish(result, &part, shared, reading, |learned| learned.report(&table), show_json)
    })
}

fn finish(
    result: Result<Learned, Error>,
    part: &Part,
    shared: &Shared,
    reading: Duration,
    report: impl Fn(&Learned) -> Result<String, Error>,
    show_json: &mut dyn FnMut(Value) -> io::Result<()>,
) -> Result<(), Failure> {
    let learned = match &result {
        Ok(learned) => learned,
        Err(Error::TrainingFailed { best, .. }) => best,
        Err(_) => return Ok(result.map(drop)?),
    };
    output::notes(&learned.notes);
    // Neither a full disk nor a closed pipe may cost the result its other way out.
    let saved = part.out.as_ref().map(|out| learned.model.save(out)).transpose();
    let shown = if shared.json {
        show_json(serde_json::to_value(json::learned(learned, reading)).map_err(io::Error::from)?)
    } else {
        output::print(|out| write(out, learned))
    };
    let reported = part.report.as_ref().map(|path| evolute::write_file(path, report(learned)?)).transpose();
    saved?;
    reported?;
    result?;
    Ok(shown?)
}

fn learner(arguments: &fit::Arguments, shared: &Shared, part: &Part) -> Learner {
    let mut options = part.options.clone();
    // The kind of model is no option of a learner, but its method.
    let method = arguments.learn.method(options.model.take().unwrap_or_default());
    let mut learner = Learner::new(method).with_options(options).device(shared.device);
    if let Some(checkpoint) = part.checkpoint.clone() {
        learner = learner.checkpoint(checkpoint);
    }
    learner.interrupt(signals::interrupt())
}

fn write(out: &mut dyn Write, learned: &Learned) -> io::Result<()> {
    let model = &learned.model;
    let training = learned.model.training();
    let regresses = model.classes().is_empty();
    let is_network = model.kind() != Kind::Knn;
    writeln!(
        out,
        "{} is predicted by {}.\n",
        model.target().escape_debug(),
        style(model.description()).bold()
    )?;
    let [loss, score] = if regresses { ["RMSE", "R2"] } else { ["log loss", "accuracy"] };
    writeln!(out, "{}", style(format!("{loss:>24} {score:>9}")).dim())?;
    let lines = [
        ("in training", training.loss, training.score),
        ("held out", training.expected_loss, training.expected_score),
    ];
    for (place, loss, score) in lines {
        let loss =
            loss.map_or("inf".to_owned(), |loss| front::brief(if regresses { loss.sqrt() } else { loss }));
        score.iter().try_for_each(|score| writeln!(out, "  {place:<11} {loss:>10} {score:>9.6}"))?;
    }
    let held_out = training.held_out_rows;
    let chosen = training.chosen;
    match (held_out, is_network) {
        (0, _) => writeln!(out, "\nNo row was held out, so the error on new rows is not known.")?,
        _ if model.kind() == Kind::Cnn => {
            writeln!(out, "\n{held_out} examples were held out, and epoch {chosen} was kept.")?
        }
        (_, true) => writeln!(out, "\nEpoch {chosen} did best on the {held_out} held-out rows.")?,
        (_, false) => writeln!(out, "\n{held_out} rows were held out, one at a time.")?,
    }
    if training.refitted {
        writeln!(out, "The model is a second network, which learned from them too.")?;
    }
    let epochs = training.generations;
    let seconds = learned.elapsed.as_secs_f64();
    let noun = if model.kind() == Kind::Cnn { "examples" } else { "rows" };
    let place = format!("{} {noun} in {seconds:.1} s, on {}", training.rows, training.device);
    if !is_network {
        return writeln!(out, "Fitted to {place}.");
    }
    let done = format!("Trained for {epochs} epoch{} on {place}", if epochs == 1 { "" } else { "s" });
    match (learned.stop, &training.method) {
        (Stop::Converged, _) => writeln!(out, "{done}: converged."),
        (Stop::Generations, _) => writeln!(out, "{done}: out of epochs."),
        (Stop::Time, Method::Cnn(Cnn { filters: Some(filters), .. })) if !training.paced => {
            ending::write(out, Stop::Time, &done)?;
            writeln!(
                out,
                "To repeat this run: --seed {} --generations {epochs} --filters {filters}",
                training.seed
            )
        }
        (stop, Method::Cnn(_)) => ending::write(out, stop, &done),
        (stop, _) => ending::write_repeatable(out, stop, &done, training.seed, epochs),
    }
}
