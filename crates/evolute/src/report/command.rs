//! The command line that repeats a search.

use std::path::Path;

use super::file_name;
use crate::data::table::IN_MEMORY;
use crate::{BlackBox, Kind, Method, Model, Table};

/// Quoted for a POSIX shell.
pub(super) fn fit(model: &Model, table: &Table) -> String {
    let training = model.training();
    let spread = training.spread.as_ref();
    let options = [
        ("--target", Some(model.target().to_owned())),
        ("--task", (!model.classes().is_empty()).then(|| "classify".to_owned())),
        ("--model", (model.kind() != Kind::default()).then(|| model.kind().name().to_owned())),
        ("--weights", training.weights.clone()),
        ("--ops", Some(training.operators.clone())),
        ("--max-size", Some(training.max_size.to_string())),
        ("--seed", Some(training.seed.to_string())),
        ("--generations", Some(training.generations.to_string())),
        (
            "--device",
            spread.map(|spread| &*spread.devices).or(training.device.split(' ').next()).map(str::to_owned),
        ),
        ("--islands", spread.map(|spread| spread.islands.to_string())),
        ("--scheduler", spread.filter(|spread| spread.cluster).map(|_| "ADDRESS".to_owned())),
    ];
    let (valued, mut switches) = training.prior_options.flags();
    switches.extend(training.balanced.then_some("--balanced"));
    let valued = valued.into_iter().map(|(flag, value)| (flag, Some(value.to_owned())));
    let line = line(
        table,
        options.into_iter().chain(chosen(&training.columns, &training.ignore)).chain(valued),
        &switches,
    );
    match spread.map(|spread| spread.repeatable) {
        None => line,
        Some(true) => line + " \\\n  --repeatable",
        Some(false) => line + "\n# The speed or a change of devices also shaped this result.",
    }
}

/// The same for a network or neighbours.
pub(super) fn learn(model: &BlackBox, table: &Table) -> String {
    let training = model.training();
    let mut options = vec![
        ("--target", Some(model.target().to_owned())),
        ("--task", (!model.classes().is_empty()).then(|| "classify".to_owned())),
        ("--model", Some(model.kind().name().to_owned())),
        ("--weights", training.weights.clone()),
        ("--seed", Some(training.seed.to_string())),
        ("--device", training.device.split(' ').next().map(str::to_owned)),
    ];
    options.extend(chosen(&training.columns, &training.ignore));
    match &training.method {
        Method::Mlp(network) => options.extend([
            ("--hidden", Some(network.hidden.iter().map(usize::to_string).collect::<Vec<_>>().join(","))),
            ("--activation", Some(network.activation.name().to_owned())),
            ("--learning-rate", Some(network.learning_rate.to_string())),
            ("--batch-size", network.batch_size.map(|rows| rows.to_string())),
            ("--validation", network.validation.map(|share| share.to_string())),
            ("--generations", Some(training.generations.to_string())),
        ]),
        Method::Knn(neighbours) => options.extend([
            ("--neighbours", neighbours.neighbours.map(|count| count.to_string())),
            ("--metric", Some(neighbours.metric.to_string())),
            ("--votes", neighbours.by_distance.then(|| "distance".to_owned())),
            ("--scale", (!neighbours.scaled).then(|| "none".to_owned())),
        ]),
    }
    line(table, options, training.balanced.then_some("--balanced").as_slice())
}

fn chosen(columns: &[String], ignore: &[String]) -> Vec<(&'static str, Option<String>)> {
    let flags = [("--columns", columns), ("--ignore", ignore)].into_iter();
    flags.flat_map(|(flag, names)| names.iter().map(move |name| (flag, Some(name.clone())))).collect()
}

fn line(
    table: &Table,
    options: impl IntoIterator<Item = (&'static str, Option<String>)>,
    switches: &[&str],
) -> String {
    let quoted = |word: &str| {
        shlex::Quoter::new().allow_nul(true).quote(word).expect("every character is allowed").into_owned()
    };
    let path = match &*file_name(Path::new(table.name())) {
        "standard input" => "-".to_owned(),
        IN_MEMORY => "DATA.csv".to_owned(),
        name if name.starts_with('-') => format!("./{name}"),
        name => name.to_owned(),
    };
    let mut command = format!("evolute fit {}", quoted(&path));
    for (flag, value) in
        table.source.flags.iter().map(|(flag, value)| (*flag, Some(value.clone()))).chain(options)
    {
        // Apart from its flag, a value that starts with a dash would be read as another flag.
        command.extend(value.map(|value| {
            format!(" \\\n  {flag}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quoted(&value))
        }));
    }
    switches.iter().fold(command, |command, flag| format!("{command} \\\n  {flag}"))
}
