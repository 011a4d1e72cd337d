//! The `export` command.

use std::io::IsTerminal;
use std::path::PathBuf;

use evolute::{Error, Format, SavedModel, json};

use crate::args::{Shared, destination};
use crate::error::Failure;
use crate::output;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file saved by fit --out
    model: PathBuf,
    /// c, rust, python, latex, excel or onnx
    #[arg(long, value_name = "FORMAT")]
    to: Format,
    /// Use the best formula of at most this size [default: the recommended one]
    #[arg(long, value_name = "N")]
    size: Option<usize>,
    /// Use this rival of the recommended formula, from 1
    #[arg(long, value_name = "N", conflicts_with = "size")]
    rival: Option<usize>,
    /// For latex: round constants to this many significant digits [default: every digit]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=17))]
    digits: Option<u8>,
    /// Write to this file [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, shared: &Shared) -> Result<(), Failure> {
    let refuse = |message: &str| Err(Error::Option(message.to_owned()).into());
    if let Some(out) = &arguments.out {
        destination::check(out, "the export", &[&arguments.model])?;
    } else if arguments.to == Format::Onnx && (shared.json || std::io::stdout().is_terminal()) {
        return refuse("an ONNX model is not text: name a file for it with --out");
    }
    let (contents, formula, size) = match SavedModel::load(&arguments.model)? {
        SavedModel::BlackBox(_) if arguments.size.is_some() || arguments.digits.is_some() => {
            return refuse("--size and --digits are only for formulas, and this model has none");
        }
        SavedModel::BlackBox(_) if arguments.rival.is_some() => {
            return refuse("--rival is only for formulas, and this model has none");
        }
        SavedModel::BlackBox(model) => (model.export(arguments.to)?, None, model.size()),
        SavedModel::Formulas(model) => {
            let formula = match arguments.rival {
                Some(number) => model.rival(number)?,
                None => arguments.size.map_or(Ok(model.recommended()), |size| model.within(size))?,
            };
            let contents = match (arguments.to, arguments.digits) {
                (format, None) => formula.export(format)?,
                (Format::Latex, Some(digits)) => (formula.latex(Some(digits.into())) + "\n").into_bytes(),
                _ => {
                    return refuse(
                        "--digits is only for --to latex: code keeps every digit, to agree with predict",
                    );
                }
            };
            (contents, Some(formula.text()), formula.size())
        }
        _ => unreachable!("the command is built with the library"),
    };
    if arguments.to == Format::Excel {
        output::tell("note", &"paste this in row 2 of the table, and fill it down");
    }
    match &arguments.out {
        Some(out) => evolute::write_file(out, &contents)?,
        None if !shared.json => output::print(|out| out.write_all(&contents))?,
        None => {}
    }
    if shared.json {
        let text = (arguments.to != Format::Onnx).then(|| String::from_utf8_lossy(&contents));
        output::json(json::export(formula.as_deref(), size, text.as_deref()))?;
    }
    Ok(())
}
