//! The `fit` command.

use std::time::{Duration, Instant};

use evolute::{Fit, Formula, Search};
use serde_json::{Value, json};

use crate::arguments::{self, Shared};
use crate::{Failure, front, output, progress};

pub fn fit(arguments: &arguments::Fit, shared: &Shared) -> Result<(), Failure> {
    if let Some(out) = &arguments.out {
        output::check_destination(out, "the model", &[&arguments.data.path])?;
    }
    let start = Instant::now();
    let table = arguments.data.read()?;
    let reading = start.elapsed();
    output::notes(table.notes());
    let fit = search(arguments, shared).run_with(&table, progress::observer())?;
    output::notes(&fit.notes);
    // Neither a full disk nor a closed pipe may cost the result its other way out.
    let saved = arguments.out.as_ref().map(|out| fit.model.save(out)).transpose();
    let shown = if shared.json {
        output::json(&to_json(&fit, reading))
    } else {
        output::print(|out| front::write(out, &fit))
    };
    saved?;
    Ok(shown?)
}

fn search(arguments: &arguments::Fit, shared: &Shared) -> Search {
    fn with<T>(search: Search, value: Option<T>, set: impl FnOnce(Search, T) -> Search) -> Search {
        match value {
            Some(value) => set(search, value),
            None => search,
        }
    }
    let search = Search::new().seed(arguments.seed).device(shared.device);
    let search = with(search, arguments.target.as_ref(), Search::target);
    let search = with(search, arguments.weights.as_ref(), Search::weights);
    let search = with(search, arguments.ops.as_ref(), Search::operators);
    let search = with(search, arguments.max_size, Search::max_size);
    let search = with(search, arguments.time, Search::time);
    with(search, arguments.generations, Search::generations)
}

fn to_json(fit: &Fit, reading: Duration) -> Value {
    let (model, training) = (&fit.model, fit.model.training());
    let member = |formula: &Formula| json!({ "formula": formula.text(), "size": formula.size(), "loss": formula.loss() });
    let aliased = model.inputs().iter().filter(|input| input.name != input.column);
    let best = model.recommended();
    json!({
        "formula": best.text(),
        "size": best.size(),
        "loss": best.loss(),
        "r2": training.r2(best.loss()),
        "expected_loss": training.expected_loss,
        "held_out_rows": training.held_out_rows,
        "target": model.target(),
        "rows": training.rows,
        "aliases": aliased.map(|input| json!({ "column": input.column, "name": input.name })).collect::<Vec<_>>(),
        "device": training.device,
        "seed": training.seed,
        "generations": training.generations,
        "stop": fit.stop.name(),
        "seconds": fit.elapsed.as_secs_f64(),
        "read_seconds": reading.as_secs_f64(),
        "front": model.front().iter().map(member).collect::<Vec<_>>(),
    })
}
