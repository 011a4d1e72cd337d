//! Each of Evolute's parsers as a function of arbitrary bytes, which must neither panic nor hang.

use std::sync::LazyLock;
use std::time::Duration;

use evolute::{
    Calibrate, Calibration, Checkpoint, Cities, Device, Error, Format, Learner, Minimizer, Mlp, Reader,
    SavedModel, Search, Table, Variable,
};
use evolute_core::{Digits, ParseErrorKind, Program, parse, print};
use tempfile::TempDir;

/// Says whether the bytes were accepted.
pub type Parser = fn(&[u8]) -> bool;

/// Each has a folder of inputs that it accepts, in `seeds/`.
pub const PARSERS: [(&str, Parser); 10] = [
    ("formulas", formulas),
    ("templates", templates),
    ("calibrations", calibrations),
    ("units", units),
    ("tables", tables),
    ("tsplib", tsplib),
    ("signals", signals),
    ("models", models),
    ("histories", histories),
    ("checkpoints", checkpoints),
];

static FOLDER: LazyLock<TempDir> =
    LazyLock::new(|| tempfile::tempdir().expect("there is a temporary folder"));

/// The table of the stored checkpoints, and of every other parser that needs one.
pub static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let rows: String = (1..=12)
        .map(|row| format!("{row},{},{},{}\n", row * 7 % 5 + 1, ["a", "b"][row % 2], row * row % 11 + 1))
        .collect();
    Reader::new()
        .read_from(format!("x,t (s),site,y\n{rows}").as_bytes(), "t.csv")
        .expect("the table is sound")
});

/// A plain formula must come back from its printed text. Those of kernels and objectives are read too.
fn formulas(bytes: &[u8]) -> bool {
    let (text, names) = (String::from_utf8_lossy(bytes), ["x", "y", "z"].map(str::to_owned));
    let read = |text: &str| parse(text, |name| names.iter().position(|own| own == name));
    let plain = read(&text).map_err(|error| error.to_string()).inspect(|expr| {
        let printed = print(expr, &names, Digits::All);
        // Printing puts brackets between signs, which can take a formula past the limit on nesting.
        let again = read(&printed).map_err(|error| error.kind);
        assert!(matches!(again, Ok(_) | Err(ParseErrorKind::Limit(..))), "{printed}");
        drop(Program::compile(expr));
    });
    let kernel = evolute::Kernel::new(&text, Device::Cpu).map_err(|error| error.to_string());
    let variables = [Variable::new("x", 0.0, 1.0), Variable::new("v", 0.0, 1.0).array(4)];
    let objective = Minimizer::new(variables).formula(&*text).max_evaluations(1).device(Device::Cpu).run();
    plain.is_ok() || kernel.is_ok() || objective.is_ok()
}

/// Whether the options were read. A search of no generations is refused just after that.
fn is_read(search: Search) -> bool {
    search.generations(0).run(&TABLE).is_err_and(|error| error.to_string().contains("must be above 0"))
}

/// The first line is the template, and each other a definition, a loss, a nesting or a list of costs.
fn templates(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.lines();
    let search = Search::new().template(lines.next().unwrap_or_default());
    is_read(lines.fold(search, |search, line| match line.split_once(' ') {
        Some(("loss", loss)) => search.loss(loss),
        Some(("nest", nesting)) => search.no_nest(nesting),
        Some(("costs", costs)) => search.costs(costs),
        Some(("edit", formula)) => search.refitting(formula),
        _ => search.define(line),
    }))
}

/// The first line is the model, and each other an option and its value.
fn calibrations(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.lines();
    let job =
        Calibrate::new(lines.next().unwrap_or_default()).generations(1).time(Duration::from_millis(200));
    let job = lines.fold(job, |job, line| match line.split_once(' ') {
        Some(("sigma", sigma)) => job.sigma(sigma),
        Some(("x-sigma", sigma)) => job.x_sigma(sigma),
        Some(("loss", loss)) => job.loss(loss),
        Some(("along", column)) => job.along(column),
        Some(("or", formula)) => job.candidate(formula),
        Some(("bound", parameter)) => job.bound(parameter, 0.0..=1.0),
        _ => job.derive(line),
    });
    job.run(&TABLE).is_ok_and(|fit| {
        assert!(Calibration::from_json(&fit.to_json()).is_ok(), "{}", fit.to_json());
        drop(fit.report(&TABLE, None));
        true
    })
}

fn histories(bytes: &[u8]) -> bool {
    let path = FOLDER.path().join("history.csv");
    std::fs::write(&path, bytes).expect("the temporary folder takes a file");
    let variables = [Variable::new("x", 0.0, 1.0), Variable::choice("kind", ["a", "b", "none"])];
    Minimizer::new(variables).history(path).optimizer().is_ok_and(|mut optimizer| !optimizer.ask().is_empty())
}

fn units(bytes: &[u8]) -> bool {
    is_read(Search::new().units(String::from_utf8_lossy(bytes)))
}

/// The first byte chooses the options. Workbooks and Parquet are left to their libraries.
fn tables(bytes: &[u8]) -> bool {
    let Some((options, bytes)) =
        bytes.split_first().filter(|(_, rest)| !matches!(rest, [b'P', b'K' | b'A', ..] | [0xd0, 0xcf, ..]))
    else {
        return false;
    };
    let reader = match options % 16 {
        1 => Reader::new().header("none"),
        2 => Reader::new().header(2).footer(1),
        3 => Reader::new().skip("1,3-4"),
        4 => Reader::new().decimal("comma").dates("day-first"),
        5 => Reader::new().separator("aligned").missing("-999"),
        6 => Reader::new().separator("spaces").categories("a"),
        _ => Reader::new(),
    };
    reader.read_from(bytes, "t.csv").is_ok_and(|table| {
        let inspection = table.inspect();
        for column in inspection.columns.iter().filter(|column| column.min.is_some()).take(2) {
            assert_eq!(
                evolute::eval(&column.name, &table, Device::Cpu).expect("it has numbers").values.len(),
                table.rows()
            );
        }
        true
    })
}

fn tsplib(bytes: &[u8]) -> bool {
    Cities::read_from(bytes, "t.tsp", &Reader::new()).is_ok()
}

/// The bytes are a sound or an image in each of two classes.
fn signals(bytes: &[u8]) -> bool {
    let (name, shape): (_, &[usize]) =
        if bytes.starts_with(b"RIFF") { ("wav", &[300]) } else { ("png", &[8, 8]) };
    let folder = FOLDER.path().join(name);
    for class in ["a", "b"] {
        std::fs::create_dir_all(folder.join(class)).expect("the folder can be written");
        std::fs::write(folder.join(class).join("file").with_extension(name), bytes)
            .expect("the folder can be written");
    }
    evolute::Signals::read(folder, shape).is_ok()
}

/// A model that opens must also predict and export.
fn models(bytes: &[u8]) -> bool {
    let path = FOLDER.path().join("model.json");
    std::fs::write(&path, bytes).expect("the folder can be written");
    let table = |inputs: &[evolute::Input]| {
        let columns: std::collections::BTreeSet<&str> = inputs.iter().map(|input| &*input.column).collect();
        Table::from_columns(columns.into_iter().map(|column| (column, vec![0.5, 2.0])))
    };
    let formats = [Format::C, Format::Excel, Format::Latex, Format::Onnx];
    SavedModel::load(&path).is_ok_and(|model| {
        match model {
            SavedModel::Formulas(model) => {
                let formula = model.recommended();
                drop(
                    table(model.inputs())
                        .map(|table| (formula.predict(&table, Device::Cpu), formula.intervals(&table, 0.9))),
                );
                drop(formula.export(formats[bytes.len() % formats.len()]));
            }
            SavedModel::BlackBox(model) => {
                drop(table(model.inputs()).map(|table| model.predict(&table, Device::Cpu)));
                drop(model.export(formats[bytes.len() % formats.len()]));
            }
            SavedModel::Calibration(model) => {
                drop(
                    table(&model.inputs()).map(|table| (model.predict(&table), model.intervals(&table, 0.9))),
                );
                drop(table(&model.inputs()).map(|table| model.simulate(&table, Some(0.9))));
                drop(model.export(formats[bytes.len() % formats.len()]));
            }
            SavedModel::Dynamics(model) => {
                let system = model.recommended();
                drop(
                    table(&model.inputs())
                        .map(|table| (system.simulate(&table, Some(0.9)), model.report(&table, None))),
                );
                drop(system.export(formats[bytes.len() % formats.len()]));
            }
            _ => unreachable!("a new kind of model needs fuzzing too"),
        }
        true
    })
}

/// Runs the kind of work that `kind` chooses for two generations, with this checkpoint.
pub fn run_with_checkpoint(kind: u8, checkpoint: Checkpoint) -> Result<(), Error> {
    let mut network = Mlp::default();
    network.hidden = vec![2];
    match kind % 3 {
        0 => Search::new()
            .max_size(3)
            .device(Device::Cpu)
            .generations(2)
            .checkpoint(checkpoint)
            .run(&TABLE)
            .map(drop),
        1 => Learner::new(network)
            .device(Device::Cpu)
            .generations(2)
            .checkpoint(checkpoint)
            .run(&TABLE)
            .map(drop),
        _ => Minimizer::new([Variable::new("x", 0.0, 1.0)])
            .formula("x*x")
            .device(Device::Cpu)
            .generations(2)
            .checkpoint(checkpoint)
            .run()
            .map(drop),
    }
}

/// The first byte chooses the kind of run, and whether the length and the checksum are put right, so
/// that the state is decoded.
fn checkpoints(bytes: &[u8]) -> bool {
    const LENGTH_AT: usize = "EVOLUTE CHECKPOINT\n".len() + 4;
    let Some((&choice, file)) = bytes.split_first() else { return false };
    let (mut file, path) = (file.to_vec(), FOLDER.path().join("run.ckpt"));
    if let Some((header, body)) = file.split_at_mut_checked(LENGTH_AT + 12).filter(|_| choice < 128) {
        header[LENGTH_AT..].copy_from_slice(
            &[&(body.len() as u64).to_le_bytes()[..], &crc32fast::hash(body).to_le_bytes()].concat(),
        );
    }
    std::fs::write(&path, file).expect("the folder can be written");
    run_with_checkpoint(choice, Checkpoint::new(path).resume(true)).is_ok()
}
