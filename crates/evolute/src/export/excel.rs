//! A cell formula over row 2 of the table, whose headers are in row 1.

use evolute_core::{Digits, Expr, Node, Op, print_number};

use super::infix::Infix;
use super::spelling::Spelling;
use crate::{Error, Form, Formula, Input};

// Excel's limits.
const MOST_CHARACTERS: usize = 8192;
const MOST_LEVELS: usize = 64;
const MOST_COLUMNS: usize = 16_384;
const MOST_CASES: usize = 126;
const MOST_ARGUMENTS: usize = 255;
/// A string in a formula may have 255 UTF-16 units, and a character takes up to two.
const LONGEST_STRING: usize = 127;

pub(super) fn write(formula: &Formula) -> Result<String, Error> {
    let column = |input: usize| formula.schema.inputs[input].position;
    let input = |input: usize| value_of(&formula.schema.inputs[input]);
    let (parts, levels): (Vec<String>, Vec<usize>) =
        formula.parts.iter().map(|part| cell(part, input)).unzip();
    let is_indicator = |at: &usize| formula.schema.inputs[*at].category.is_some();
    let grouping: Vec<usize> = formula.inputs_read().into_iter().filter(is_indicator).map(column).collect();
    let indicators: Vec<usize> = (0..formula.schema.inputs.len())
        .filter(|at| is_indicator(at) && grouping.contains(&column(*at)))
        .collect();
    let sum = |same: &[usize]| {
        format!("({})", Vec::from_iter(same.iter().map(|&at| input(at).infix.text)).join("+"))
    };
    let groups: Vec<String> = indicators.chunk_by(|&a, &b| column(a) == column(b)).map(sum).collect();
    let labels: Vec<String> = formula.schema.classes.iter().map(|class| label(class)).collect();
    let (text, outer) = match &labels[..] {
        [] => (parts[0].clone(), 0),
        [first, second] => (format!("IF({}>0,{second},{first})", parts[0]), 1),
        [others @ .., last] => {
            let cases: String =
                parts.iter().zip(others).map(|(part, label)| format!("{part},{label},")).collect();
            (format!("SWITCH(MAX({}),{cases}{last})", parts.join(",")), 2)
        }
    };
    // A row with a label that training never saw would otherwise get 0 for each of its indicators.
    let (text, outer) = if groups.is_empty() {
        (text, outer)
    } else {
        (format!("IF({},{text},NA())", groups.join("*")), outer + 1)
    };
    let tests =
        formula.inputs_read().into_iter().flat_map(|at| tests_for_missing(&formula.schema.inputs[at]));
    let tests: Vec<String> = tests.collect();
    let (text, outer) = if tests.is_empty() {
        (format!("={text}"), outer)
    } else {
        (format!("=IF({},NA(),{text})", any_of(&tests)), outer + 1)
    };
    let needs = [
        (text.encode_utf16().count(), MOST_CHARACTERS, "characters"),
        (outer + levels.iter().max().unwrap_or(&0), MOST_LEVELS, "levels of functions"),
        (
            formula.inputs_read().into_iter().map(column).max().map_or(0, |last| last.saturating_add(1)),
            MOST_COLUMNS,
            "columns",
        ),
        (labels.len(), MOST_CASES, "classes"),
    ];
    match needs.into_iter().find(|(needed, most, _)| needed > most) {
        Some((needed, most, what)) => Err(Error::Option(format!(
            "this formula needs {needed} {what}, and Excel allows {most}: export a smaller one, or to another format"
        ))),
        None => Ok(text),
    }
}

/// A part of a formula.
struct Term {
    infix: Infix,
    /// How deeply its functions nest.
    levels: usize,
    /// Whether it is a bare cell, which may hold text.
    is_reference: bool,
}

impl Term {
    fn new(infix: Infix, levels: usize) -> Self {
        Self { infix, levels, is_reference: false }
    }

    /// Forces a bare cell to be a number or an error, as arithmetic does. `MIN` would skip its text, and `<`
    /// would rank that above every number.
    fn as_number(&self) -> Infix {
        if self.is_reference {
            Infix::operator(Op::Add, "+", &[self.infix.clone(), Infix::atom("0".to_owned())])
        } else {
            self.infix.clone()
        }
    }
}

fn reference(input: &Input) -> String {
    letters(input.position) + "2"
}

/// Returns the number that the model takes `input` for.
fn value_of(input: &Input) -> Term {
    let cell = reference(input);
    let (text, levels) = match (&input.category, input.form) {
        (Some(category), _) => (format!("IF(EXACT({cell},{}),1,0)", label(category)), 2),
        (_, Some(Form::Boolean)) => {
            let is_true = format!("OR({cell}=TRUE(),{cell}=1,{cell}=\"true\",{cell}=\"yes\")");
            let is_false = format!("OR({cell}=FALSE(),{cell}=0,{cell}=\"false\",{cell}=\"no\")");
            (format!("IF({is_true},1,IF({is_false},0,NA()))"), 4)
        }
        (_, Some(Form::Time)) => (format!("({cell}*86400)"), 0),
        // A workbook counts days from 1900 or from 1904, and `DATE` counts as it does.
        (_, Some(_)) => (format!("({cell}-DATE(1970,1,1))"), 1),
        (None, None) => return Term { infix: Infix::atom(cell), levels: 0, is_reference: true },
    };
    Term::new(Infix::atom(text), levels)
}

/// Returns the conditions under which `input` is missing. A sheet would take an empty cell for 0.
fn tests_for_missing(input: &Input) -> Vec<String> {
    if input.category.is_some() {
        return Vec::new();
    }
    let cell = reference(input);
    let mut tests = vec![format!("{cell}=\"\"")];
    let value = value_of(input).as_number().text;
    for mark in input.missing_values().into_iter().filter(|mark| mark.is_finite()) {
        tests.push(format!("{value}={}", number(mark)));
    }
    // Among dates or times, a mark that is a plain number stands in its cell as that number.
    if matches!(input.form, Some(Form::Date | Form::Time)) {
        let plain = input.missing.iter().filter_map(|mark| mark.parse::<f64>().ok());
        for mark in plain.filter(|mark| mark.is_finite()) {
            tests.push(format!("{cell}+0={}", number(mark)));
        }
    }
    tests
}

fn any_of(tests: &[String]) -> String {
    match tests {
        [only] => only.clone(),
        _ if tests.len() <= MOST_ARGUMENTS => format!("OR({})", tests.join(",")),
        _ => any_of(&Vec::from_iter(tests.chunks(MOST_ARGUMENTS).map(any_of))),
    }
}

fn number(value: f64) -> String {
    print_number(value, Digits::All).to_uppercase()
}

/// Returns the text of `expr`, and how deeply its functions nest.
fn cell(expr: &Expr, input: impl Fn(usize) -> Term) -> (String, usize) {
    let root = expr.fold(|node, arguments: Vec<Term>| {
        let op = match node {
            Node::Const(std::f64::consts::PI) => return Term::new(Infix::atom("PI()".to_owned()), 1),
            Node::Const(value) => return Term::new(Infix::atom(number(value)), 0),
            Node::Var(at) => return input(at as usize),
            Node::Op(op) => op,
        };
        let levels = arguments.iter().map(|argument| argument.levels).max().unwrap_or(0);
        let takes_text = op.is_comparison() || matches!(op, Op::Min | Op::Max | Op::Where);
        let written = |argument: Term| if takes_text { argument.as_number() } else { argument.infix };
        let mut arguments: Vec<Infix> = arguments.into_iter().map(written).collect();
        if matches!(op, Op::J0 | Op::J1) {
            // `BESSELJ` takes the order last.
            arguments.push(Infix::atom(u8::from(op == Op::J1).to_string()));
        }
        match (op, Spelling::of(op)) {
            (Op::Pow, _) => Term::new(Infix::operator(op, "^", &arguments), levels),
            (Op::Equal, _) => Term::new(Infix::operator(op, "=", &arguments), levels),
            (_, None) => Term::new(Infix::operator(op, op.name(), &arguments), levels),
            (_, Some(spelling)) => Term::new(Infix::call(spelling.excel, &arguments, ","), levels + 1),
        }
    });
    (root.as_number().text, root.levels)
}

/// Returns the letters of a sheet's column: A, B, ... Z, AA and so on.
fn letters(column: usize) -> String {
    let head = if column < 26 { String::new() } else { letters(column / 26 - 1) };
    format!("{head}{}", char::from(b'A' + (column % 26) as u8))
}

/// Returns a label as the sheet would hold it, so that the two compare equal: a plain number, or else text.
fn label(class: &str) -> String {
    if class.parse().is_ok_and(|value: f64| value.abs() < 1e15 && value.to_string() == class) {
        return class.to_owned();
    }
    let escaped = |(index, c): (usize, char)| {
        let joint = if index > 0 && index % LONGEST_STRING == 0 { "\"&\"" } else { "" };
        match c {
            '"' => format!("{joint}\"\""),
            // A tab or a line break would split the formula when it is pasted.
            _ if c.is_ascii_control() => format!("\"&CHAR({})&\"", u32::from(c)),
            _ => format!("{joint}{c}"),
        }
    };
    format!("\"{}\"", class.chars().enumerate().map(escaped).collect::<String>())
}
