//! Splits a `fit` of several targets into one for each.

use std::path::{Path, PathBuf};
use std::time::Duration;

use evolute::options::Options;
use evolute::{Checkpoint, Error, Kind, Table};
use serde_json::Value;

use super::fit::Arguments;
use crate::args::{Shared, destination, options};
use crate::error::Failure;
use crate::output;

/// Several targets share this time, if no limit is given.
const USUAL_TIME: Duration = Duration::from_secs(10);

/// This is the fit of one target, and where its results go.
pub struct Part {
    pub options: Options,
    pub checkpoint: Option<Checkpoint>,
    pub out: Option<PathBuf>,
    pub report: Option<PathBuf>,
}

impl Part {
    /// Returns the part that is the whole of a command.
    pub fn whole(arguments: &Arguments, options: Options) -> Self {
        Self {
            options,
            checkpoint: arguments.options.open_checkpoint(),
            out: arguments.out.clone(),
            report: arguments.report.clone(),
        }
    }
}

/// Fits each target in turn. `fit` gives its result's JSON to the function that it is passed, if that is asked for.
pub fn each(
    arguments: &Arguments,
    shared: &Shared,
    table: &Table,
    mut fit: impl FnMut(Part, &mut dyn FnMut(Value) -> std::io::Result<()>) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut parts = parts(arguments, table)?;
    if parts.len() == 1 {
        return fit(parts.remove(0), &mut |result| output::json(result));
    }
    let mut results = Vec::new();
    let mut outcome = Ok(());
    for (index, part) in parts.into_iter().enumerate() {
        let target = part.options.target.clone().unwrap_or_default();
        let heading = format!(
            "{}{}\n",
            if index > 0 { "\n" } else { "" },
            console::style(target.escape_debug()).bold().underlined()
        );
        let headed = if shared.json { Ok(()) } else { output::print(|out| writeln!(out, "{heading}")) };
        let fitted = fit(part, &mut |result| {
            results.push(result);
            Ok(())
        });
        // One target's fault must not cost the others their models.
        match (fitted, &outcome) {
            (Err(failure), Err(_)) => output::tell("error", &failure),
            (fitted, _) => outcome = outcome.and(fitted).and(headed.map_err(Failure::from)),
        }
    }
    if shared.json && !results.is_empty() {
        output::json(std::collections::BTreeMap::from([("targets", results)]))?;
    }
    outcome
}

fn parts(arguments: &Arguments, table: &Table) -> Result<Vec<Part>, Error> {
    let shared = arguments.options.for_table(table);
    let headers = Vec::from_iter(table.headers());
    let targets = shared.target.as_deref().map(|list| options::names(list, &headers)).unwrap_or_default();
    if targets.len() < 2 || shared.target.as_ref().is_some_and(|whole| table.name_of(whole, "").is_ok()) {
        return Ok(vec![Part::whole(arguments, shared)]);
    }
    let names =
        targets.iter().map(|target| table.name_of(target, "the target")).collect::<Result<Vec<_>, _>>()?;
    if let Some(at) = (1..names.len()).find(|&at| names[..at].contains(&names[at])) {
        return Err(Error::Option(format!("the target `{}` is named twice", targets[at])));
    }
    let has_limit = shared.generations.is_some() || shared.resume || shared.kind() == Kind::Cnn;
    let time = shared.time.or((!has_limit).then_some(USUAL_TIME)).map(|time| time / targets.len() as u32);
    let mut files = Vec::new();
    let mut parts = Vec::new();
    for (target, name) in targets.iter().zip(&names) {
        let mut options = shared.clone();
        options.target = Some(target.clone());
        options.time = time;
        if options.columns.is_empty() {
            options.ignore.extend(targets.iter().filter(|other| *other != target).cloned());
        }
        let [checkpoint, out, report] = [&shared.checkpoint, &arguments.out, &arguments.report]
            .map(|path| path.as_deref().map(|path| named(path, name)));
        files.extend([
            (checkpoint.clone(), "the checkpoint"),
            (out.clone(), "the model"),
            (report.clone(), "the report"),
        ]);
        parts.push(Part {
            options,
            checkpoint: checkpoint.map(|path| arguments.options.checkpoint_at(&path)),
            out,
            report,
        });
    }
    destination::check_all(
        &arguments.data.path,
        &Vec::from_iter(files.iter().map(|(path, what)| (path, *what))),
    )?;
    Ok(parts)
}

/// Returns `path` with a target's `name` before its extension.
fn named(path: &Path, name: &str) -> PathBuf {
    let mut file = path.file_stem().unwrap_or_default().to_owned();
    for part in [name.as_ref()].into_iter().chain(path.extension()) {
        file.push(".");
        file.push(part);
    }
    path.with_file_name(file)
}
