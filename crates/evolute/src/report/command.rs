//! The command line that repeats a fit, quoted for a POSIX shell.

use std::path::Path;

use super::file_name;
use crate::data::table::IN_MEMORY;
use crate::options::{Flag, Options};
use crate::{BlackBox, Calibration, Devices, Kind, Method, Model, Stop, SystemModel, Table, Task};

/// Returns the command for a model of formulas.
pub(super) fn fit(model: &Model, table: &Table) -> String {
    let training = model.training();
    if let Some(formula) = training.edited() {
        return line(
            &[
                "refit",
                "MODEL.json",
                &format!("{}{formula}", if formula.starts_with('-') { " " } else { "" }),
            ],
            table,
            Vec::new(),
        );
    }
    let mut options = Options {
        target: Some(model.target().to_owned()),
        weights: training.weights.clone(),
        task: task(model.classes()),
        balanced: training.balanced,
        operators: Some(training.operators.clone()),
        max_size: Some(training.max_size),
        generations: Some(training.generations),
        seed: Some(training.seed),
        device: device(&training.device),
        ..training.options.clone()
    };
    if model.kind() != Kind::default() {
        options.model = Some(model.kind());
    }
    if let Some(spread) = &training.spread {
        options.device = spread.devices.parse().ok();
        options.islands = Some(spread.islands);
        options.repeatable = spread.repeatable;
        options.scheduler = spread.cluster.then(|| "ADDRESS".to_owned());
    }
    let mut command = line(&["fit"], table, options.flags());
    if !training.is_repeatable() {
        command += "\n# The speed or a change of devices also shaped this result.";
    }
    if training.is_selected {
        command += "\n# The formula was then chosen with evolute select.";
    }
    command
}

/// Returns the command for a network or neighbours that learned from a `table`, or else from the folder at `path`.
pub(super) fn learn(model: &BlackBox, table: Option<&Table>, path: &str) -> String {
    let training = model.training();
    let mut options = Options {
        target: table.map(|_| model.target().to_owned()),
        weights: training.weights.clone(),
        columns: training.columns.clone(),
        ignore: training.ignore.clone(),
        task: task(model.classes()),
        balanced: training.balanced,
        model: Some(model.kind()),
        seed: Some(training.seed),
        device: device(&training.device),
        ..Options::default()
    };
    if model.kind() != Kind::Knn {
        options.generations = Some(training.generations);
    }
    let own = match &training.method {
        Method::Mlp(network) => vec![
            ("--hidden", Some(network.hidden.iter().map(usize::to_string).collect::<Vec<_>>().join(","))),
            ("--activation", Some(network.activation.name().to_owned())),
            ("--learning-rate", Some(network.learning_rate.to_string())),
            ("--batch-size", network.batch_size.map(|rows| rows.to_string())),
            ("--validation", network.validation.map(|share| share.to_string())),
        ],
        Method::Cnn(network) => vec![
            ("--shape", Some(network.shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x"))),
            ("--sample-rate", network.sample_rate.filter(|_| table.is_some()).map(|rate| rate.to_string())),
            ("--front-end", network.log_mel.map(|is_on| if is_on { "log-mel" } else { "none" }.to_owned())),
            ("--filters", network.filters.map(|count| count.to_string())),
            ("--batch-size", network.batch_size.map(|rows| rows.to_string())),
            ("--validation", network.validation.map(|share| share.to_string())),
        ],
        Method::Knn(neighbours) => vec![
            ("--neighbours", neighbours.neighbours.map(|count| count.to_string())),
            ("--metric", Some(neighbours.metric.to_string())),
            ("--votes", neighbours.by_distance.then(|| "distance".to_owned())),
            ("--scale", (!neighbours.scaled).then(|| "none".to_owned())),
        ],
    };
    let given = own.into_iter().filter(|(_, value)| value.is_some());
    let mut flags = options.flags();
    flags.extend(given.map(|(name, value)| Flag { name, value }));
    match table {
        Some(table) => line(&["fit"], table, flags),
        None => line_with_path(&["fit"], path, flags),
    }
}

/// Returns the command for a calibration.
pub(super) fn calibrate(fit: &Calibration, table: &Table) -> String {
    let mut options = Options {
        target: None,
        candidates: fit.rivals.iter().map(|rival| rival.equation.clone()).collect(),
        ..fit.options.clone()
    };
    if fit.stop != Stop::Converged {
        options.generations = Some(fit.generations.max(1));
    }
    line(&["calibrate", &fit.equation], table, options.flags())
}

/// Returns the command for differential equations.
pub(super) fn dynamics(model: &SystemModel, table: &Table) -> String {
    let training = &model.training;
    let options = Options {
        along: Some(model.space.columns[0].column.clone()),
        operators: Some(training.operators.clone()),
        max_size: Some(training.max_size),
        generations: Some(training.generations.max(1)),
        seed: Some(training.seed),
        device: device(&training.device),
        ..training.options.clone()
    };
    let remark = if training.is_repeatable() {
        ""
    } else {
        "\n# The speed or a change of devices also shaped this result."
    };
    line(&["dynamics"], table, options.flags()) + remark
}

/// Returns the task to name. A regression needs none, since its target holds numbers, but classes may be numbers too.
fn task(classes: &[String]) -> Option<Task> {
    if classes.is_empty() { None } else { Some(Task::Classify) }
}

/// Returns the device in a record such as `cpu (AVX2)`.
fn device(record: &str) -> Option<Devices> {
    record.split(' ').next()?.parse().ok()
}

/// Returns the command that starts with these `words`, with the flags by which the table was read, and then these.
fn line(words: &[&str], table: &Table, flags: Vec<Flag>) -> String {
    let reading = table.source.flags.iter().map(|(name, value)| Flag { name, value: Some(value.clone()) });
    line_with_path(words, table.name(), reading.chain(flags).collect())
}

fn line_with_path(words: &[&str], path: &str, flags: Vec<Flag>) -> String {
    let quoted = |word: &str| {
        shlex::Quoter::new().allow_nul(true).quote(word).expect("every character is allowed").into_owned()
    };
    let path = match &*file_name(Path::new(path)) {
        "standard input" => "-".to_owned(),
        IN_MEMORY => "DATA.csv".to_owned(),
        name if name.starts_with('-') => format!("./{name}"),
        name => name.to_owned(),
    };
    let mut command = format!(
        "evolute {} {}",
        Vec::from_iter(words.iter().map(|word| quoted(word))).join(" "),
        quoted(&path)
    );
    for Flag { name, value } in flags {
        command += " \\\n  ";
        command += name;
        if let Some(value) = value {
            // Apart from its flag, a value that starts with a dash would be read as another flag.
            command.push(if value.starts_with('-') { '=' } else { ' ' });
            command += &quoted(&value);
        }
    }
    command
}
