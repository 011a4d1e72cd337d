//! The command line that repeats a search.

use crate::{Kind, Model, Table};

/// Quoted for a POSIX shell.
pub(super) fn fit(model: &Model, table: &Table) -> String {
    let training = model.training();
    let options = [
        ("--target", Some(model.target().to_owned())),
        ("--task", (!model.classes().is_empty()).then(|| "classify".to_owned())),
        ("--model", (model.kind() != Kind::default()).then(|| model.kind().name().to_owned())),
        ("--weights", training.weights.clone()),
        ("--ops", Some(training.operators.clone())),
        ("--max-size", Some(training.max_size.to_string())),
        ("--seed", Some(training.seed.to_string())),
        ("--generations", Some(training.generations.to_string())),
        ("--device", training.device.split(' ').next().map(str::to_owned)),
    ];
    let quoted = |word: &str| {
        shlex::Quoter::new().allow_nul(true).quote(word).expect("every character is allowed").into_owned()
    };
    let path = match table.name() {
        "standard input" => "-".to_owned(),
        "the table" => "DATA.csv".to_owned(),
        path if path.starts_with('-') => format!("./{path}"),
        path => path.to_owned(),
    };
    let mut command = format!("evolute fit {}", quoted(&path));
    for (flag, value) in options {
        // Apart from its flag, a value that starts with a dash would be read as another flag.
        command.extend(value.map(|value| {
            format!(" \\\n  {flag}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quoted(&value))
        }));
    }
    command + if training.balanced { " \\\n  --balanced" } else { "" }
}
