//! A cell formula over row 2 of the table, whose headers are in row 1.

use evolute_core::{Digits, Expr, Node, Op, print_number};

use super::infix::{Infix, is_function};
use crate::{Error, Form, Formula};

// Excel's limits.
const MOST_CHARACTERS: usize = 8192;
const MOST_LEVELS: usize = 64;
const MOST_COLUMNS: usize = 16_384;
const MOST_CASES: usize = 126;
/// A string in a formula may have 255 UTF-16 units, and a character takes up to two.
const LONGEST_STRING: usize = 127;

pub(super) fn write(formula: &Formula) -> Result<String, Error> {
    let column = |input: usize| formula.schema.inputs[input].position;
    let input = |input: usize| {
        let cell = letters(column(input)) + "2";
        match (&formula.schema.inputs[input].category, formula.schema.inputs[input].form) {
            (Some(category), _) => (format!("IF(EXACT({cell},{}),1,0)", label(category)), 2),
            (_, Some(Form::Boolean)) => {
                (format!("IF(OR({cell}=TRUE(),{cell}=1,{cell}=\"true\",{cell}=\"yes\"),1,0)"), 3)
            }
            // A sheet counts days, and has 1970-01-01 as day 25,569.
            (_, Some(Form::Time)) => (format!("({cell}*86400)"), 0),
            (_, Some(_)) => (format!("({cell}-25569)"), 0),
            (None, None) => (cell, 0),
        }
    };
    let (parts, levels): (Vec<String>, Vec<usize>) =
        formula.parts.iter().map(|part| cell(part, input)).unzip();
    let is_indicator = |at: &usize| formula.schema.inputs[*at].category.is_some();
    let grouping: Vec<usize> = formula.inputs_read().into_iter().filter(is_indicator).map(column).collect();
    let indicators: Vec<usize> = (0..formula.schema.inputs.len())
        .filter(|at| is_indicator(at) && grouping.contains(&column(*at)))
        .collect();
    let sum = |same: &[usize]| format!("({})", Vec::from_iter(same.iter().map(|&at| input(at).0)).join("+"));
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
        (format!("={text}"), outer)
    } else {
        (format!("=IF({},{text},NA())", groups.join("*")), outer + 1)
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

/// The text of `expr`, and how deeply its functions nest.
fn cell(expr: &Expr, input: impl Fn(usize) -> (String, usize)) -> (String, usize) {
    let (root, levels) = expr.fold(|node, arguments: Vec<(Infix, usize)>| {
        let levels = arguments.iter().map(|argument| argument.1).max().unwrap_or(0);
        let arguments: Vec<Infix> = arguments.into_iter().map(|argument| argument.0).collect();
        match node {
            Node::Const(std::f64::consts::PI) => (Infix::atom("PI()".to_owned()), 1),
            Node::Const(value) => (Infix::atom(print_number(value, Digits::All).to_uppercase()), 0),
            Node::Var(at) => {
                let (text, levels) = input(at as usize);
                (Infix::atom(text), levels)
            }
            Node::Op(op) if is_function(op) => (Infix::call(&name(op), &arguments, ","), levels + 1),
            Node::Op(op) => (Infix::operator(op, &name(op), &arguments), levels),
        }
    });
    (root.text, levels)
}

fn name(op: Op) -> String {
    let name = match op {
        Op::Pow => "^",
        Op::Equal => "=",
        Op::Where => "IF",
        // Excel's LOG is to base 10.
        Op::Log => "LN",
        _ => op.name(),
    };
    name.to_uppercase()
}

/// A, B, ... Z, AA and so on.
fn letters(column: usize) -> String {
    let head = if column < 26 { String::new() } else { letters(column / 26 - 1) };
    format!("{head}{}", char::from(b'A' + (column % 26) as u8))
}

/// A label as the sheet would hold it, so that the two compare equal: a plain number, or else text.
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
