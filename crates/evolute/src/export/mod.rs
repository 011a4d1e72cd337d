//! A model in other languages, to be used without Evolute.
//!
//! [`code`] writes C, Rust and Python, and [`excel`] a cell formula, both through [`infix`]. [`onnx`] builds a
//! graph, and [`network`] exports a network, which may be [`convolutional`]. [`typeset`] lays out equations for [`latex`] and for the report. A
//! [`calibration`] keeps the [`names`] of its parameters, and [`differential`] equations export their right sides.
//!
//! Brackets follow the formula's tree, so an export rounds as `predict` does. The user's text reaches an export
//! only in quoted strings, and code knows an input by its position.

mod calibration;
mod code;
mod convolutional;
mod differential;
mod excel;
mod infix;
mod latex;
mod names;
mod network;
mod onnx;
mod spelling;
pub(crate) mod typeset;

use std::str::FromStr;

use evolute_core::{Node, Op};

use spelling::Spelling;
pub use spelling::sympy_forms;

use crate::{Error, Formula};

/// What a formula can be exported to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// C99 that defines `double predict(const double *x)`, and allocates nothing.
    C,
    /// A Rust module that needs no `std`.
    Rust,
    /// A Python module that needs only NumPy, and SciPy if the formula has a special function.
    Python,
    /// An equation, as from [`Formula::latex`] with every digit.
    Latex,
    /// A spreadsheet formula for row 2 of the table.
    Excel,
    /// An ONNX model whose one input is rows x features, in float64. It alone is not UTF-8 text.
    Onnx,
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.to_ascii_lowercase().as_str() {
            "c" => Ok(Format::C),
            "rust" => Ok(Format::Rust),
            "python" | "numpy" => Ok(Format::Python),
            "latex" => Ok(Format::Latex),
            "excel" => Ok(Format::Excel),
            "onnx" => Ok(Format::Onnx),
            _ => Err(Error::Option(format!(
                "unknown format `{}`: choose c, rust, python, latex, excel or onnx",
                name.escape_debug()
            ))),
        }
    }
}

impl Format {
    /// Refuses a function that this format cannot compute.
    fn admit(self, node: Node) -> Result<(), Error> {
        let Node::Op(op) = node else { return Ok(()) };
        let language = match (self, Spelling::of(op)) {
            (Format::C, Some(Spelling { c: "", .. })) => "C",
            (Format::Rust, Some(Spelling { c: "", .. })) => "Rust",
            (Format::Excel, Some(Spelling { excel: "", .. })) => "Excel",
            (Format::Onnx, _) if op.is_special() => "ONNX",
            _ => return Ok(()),
        };
        Err(Error::Option(format!("{language} has no `{}`: export this formula to Python", op.name())))
    }
}

impl Formula {
    /// Returns the contents of a file that computes this formula without Evolute. Code takes all of the
    /// model's inputs, in order. It is an error if the formula is too large for an Excel cell, or has a
    /// special function that the format lacks.
    ///
    /// ```
    /// # let side: Vec<f64> = (1..=20).map(f64::from).collect();
    /// # let area = side.iter().map(|side| 6.0 * side * side).collect();
    /// # let table = evolute::Table::from_columns([("side", side), ("area", area)])?;
    /// let model = evolute::Search::new().generations(50).run(&table)?.model;
    /// assert_eq!(model.recommended().export(evolute::Format::Excel)?, b"=IF(A2=\"\",NA(),6*A2^2)\n");
    /// # Ok::<(), evolute::Error>(())
    /// ```
    pub fn export(&self, format: Format) -> Result<Vec<u8>, Error> {
        let plain = &self.expanded();
        plain.parts.iter().flat_map(|part| part.nodes()).try_for_each(|&node| format.admit(node))?;
        let remarks = self.remarks();
        let text = match format {
            Format::C => code::write(plain, &remarks, code::Language::C),
            Format::Rust => code::write(plain, &remarks, code::Language::Rust),
            Format::Python => code::write(plain, &remarks, code::Language::Python),
            Format::Latex => self.latex(None),
            Format::Excel => excel::write(plain)?,
            Format::Onnx => return Ok(onnx::write(plain, &remarks)),
        };
        Ok((text + "\n").into_bytes())
    }

    /// Returns the inputs that an export must test, so that a missing one gives NaN as it does in `predict`.
    /// Most formulas need no test: only `where`, `x**0` and `1**x` make a number out of NaN.
    fn inputs_to_test(&self) -> Vec<usize> {
        let hides = |pair: &[Node]| match pair {
            [Node::Const(exponent), Node::Op(Op::Pow)] => *exponent == 0.0,
            [_, last] => matches!(last, Node::Op(Op::Pow | Op::Where)),
            _ => false,
        };
        let hidden = self.parts.iter().any(|part| part.nodes().windows(2).any(hides));
        if hidden { self.inputs_read() } else { Vec::new() }
    }
}
