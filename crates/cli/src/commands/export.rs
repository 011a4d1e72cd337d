//! The `export` command.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use evolute::{Error, Format, SavedModel, json};

use super::predict::refuse_flags;
use crate::args::{Shared, destination};
use crate::error::Failure;
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file saved by --out of fit, calibrate, dynamics or invariant
    model: PathBuf,
    /// c, rust, python, latex, excel or onnx [default: by the extension of --out]
    #[arg(long, value_name = "FORMAT")]
    to: Option<Format>,
    /// Use the best formula of at most this size [default: the recommended one]
    #[arg(long, value_name = "N")]
    size: Option<usize>,
    /// Use this rival of the recommended formula, from 1
    #[arg(long, value_name = "N", conflicts_with = "size")]
    rival: Option<usize>,
    /// Use only this output of a calibration that has several
    #[arg(long, value_name = "COL")]
    target: Option<String>,
    /// For latex: round constants to this many significant digits [default: every digit, or for a calibration as many
    /// as each error warrants]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=17))]
    digits: Option<u8>,
    /// Write to this file [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let refuse = |message: &str| Err(Error::Option(message.to_owned()).into());
    let Some(to) = arguments.to.or_else(|| format_of(arguments.out.as_ref()?)) else {
        return refuse("name a format with --to: c, rust, python, latex, excel or onnx");
    };
    if let Some(out) = &arguments.out {
        destination::check(out, "the export", &[&arguments.model])?;
    } else if to == Format::Onnx && (shared.json || std::io::stdout().is_terminal()) {
        return refuse("an ONNX model is not text: name a file for it with --out");
    }
    let Arguments { size, rival, target, digits, .. } = arguments;
    let digits = digits.map(usize::from);
    if digits.is_some() && to != Format::Latex {
        return refuse("--digits is only for --to latex: code keeps every digit, to agree with predict");
    }
    let of_a_search = [("--size", size.is_some()), ("--rival", rival.is_some())];
    let of_a_calibration = [("--target", target.is_some())];
    let (contents, formula, size) = match SavedModel::load(&arguments.model)? {
        SavedModel::BlackBox(model) => {
            let flags = [&of_a_search[..], &of_a_calibration, &[("--digits", digits.is_some())]].concat();
            refuse_flags(&flags, "formulas, and this model has none")?;
            (model.export(to)?, None, model.size())
        }
        SavedModel::Formulas(model) => {
            refuse_flags(&of_a_calibration, "a calibration, and this model is none")?;
            let formula = match rival {
                Some(number) => model.rival(*number)?,
                None => size.map_or(Ok(model.recommended()), |size| model.within(size))?,
            };
            let contents = match digits {
                Some(_) => (formula.latex(digits) + "\n").into_bytes(),
                None => formula.export(to)?,
            };
            (contents, Some(formula.text()), formula.size())
        }
        SavedModel::Calibration(model) => {
            refuse_flags(&of_a_search, "the result of a search, and this model is a calibration")?;
            let chosen = target.as_ref().map(|target| model.output(target)).transpose()?;
            let model = chosen.as_ref().unwrap_or(&model);
            let contents = match digits {
                Some(_) => (model.latex(digits) + "\n").into_bytes(),
                None => model.export(to)?,
            };
            (contents, Some(model.formula.clone()), model.size())
        }
        SavedModel::Dynamics(model) => {
            refuse_flags(&of_a_calibration, "a calibration, and this model is none")?;
            let system = model.choose(*size, *rival)?;
            let contents = match digits {
                Some(_) => (system.latex(digits) + "\n").into_bytes(),
                None => system.export(to)?,
            };
            (contents, Some(system.lines(None).join("; ")), system.size)
        }
        _ => unreachable!("the command is built with the library"),
    };
    if to == Format::Excel {
        output::tell("note", &"paste this in row 2 of the table, and fill it down");
    }
    match &arguments.out {
        Some(out) => evolute::write_file(out, &contents)?,
        None if !shared.json => output::print(|out| out.write_all(&contents))?,
        None => {}
    }
    if shared.json {
        let text = (to != Format::Onnx).then(|| String::from_utf8_lossy(&contents));
        output::json(json::export(formula.as_deref(), size, text.as_deref()))?;
    }
    Ok(())
}

fn format_of(file: &Path) -> Option<Format> {
    match file.extension()?.to_str()? {
        "c" | "h" => Some(Format::C),
        "rs" => Some(Format::Rust),
        "py" => Some(Format::Python),
        "tex" => Some(Format::Latex),
        "onnx" => Some(Format::Onnx),
        _ => None,
    }
}
