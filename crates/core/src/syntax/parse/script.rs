//! Reads the text of a kernel: assignments, on lines or after `;`, and last its outputs.
//!
//! A name that has not been assigned is an argument. `sum`, `min` and `max` of one value reduce it.

use std::collections::HashMap;

use super::{Depth, MAX_SIZE, ParseError, ParseErrorKind, Parser, Scope};
use crate::{Expr, Node, Reduction};

/// A definition says what a variable of a [`Script`] stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Definition {
    /// This is an array or a scalar that the caller gives under this name.
    Argument(String),
    /// This is a formula over earlier definitions.
    Value(Expr),
    /// This is one number made from a formula's value on every row.
    Reduced(Reduction, Expr),
}

/// A script holds formulas in which variable `i` stands for `definitions[i]`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Script {
    /// They are in the order of the text.
    pub definitions: Vec<Definition>,
    /// There is at least one.
    pub outputs: Vec<Expr>,
}

/// This is the script that has been read so far, with the latest meaning of each name.
#[derive(Default)]
pub(super) struct Names {
    script: Script,
    latest: HashMap<String, usize>,
    size: usize,
}

impl Names {
    /// Returns the variable that `name` stands for, which is a new argument if there is none yet.
    pub fn variable(&mut self, name: &str) -> usize {
        let known = self.latest.get(name).copied();
        known.unwrap_or_else(|| self.define(Some(name), Definition::Argument(name.to_owned())))
    }

    fn define(&mut self, name: Option<&str>, definition: Definition) -> usize {
        let variable = self.script.definitions.len();
        self.script.definitions.push(definition);
        self.latest.extend(name.map(|name| (name.to_owned(), variable)));
        variable
    }
}

impl Script {
    /// Reads `text`. An error comes with its line, from 1, and counts characters from there.
    pub fn parse(text: &str) -> Result<Self, (usize, ParseError)> {
        let mut names = Names::default();
        let mut lines = logical_lines(text);
        if lines.is_empty() {
            lines.push((1, String::new()));
        }
        for (index, (number, line)) in lines.iter().enumerate() {
            let mut parser = Parser::new(line, Scope::Script(&mut names));
            parser.statements(index + 1 == lines.len()).map_err(|error| (*number, error))?;
        }
        Ok(names.script)
    }
}

/// Returns the lines that say something, each with its number. As in Python, `#` starts a comment and an open
/// bracket carries a line on.
fn logical_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines = Vec::<(usize, String)>::new();
    let mut open = 0;
    for (number, line) in (1..).zip(text.lines()) {
        let code = line.split_once('#').map_or(line, |(code, _)| code);
        match lines.last_mut() {
            _ if code.trim().is_empty() => {}
            Some((_, last)) if open > 0 => last.extend([" ", code.trim()]),
            _ => lines.push((number, code.trim_end().to_owned())),
        }
        open = (open + code.matches('(').count()).saturating_sub(code.matches(')').count());
    }
    lines
}

impl<'a> Parser<'a> {
    fn statements(&mut self, is_last: bool) -> Result<(), ParseError> {
        while let Some(name) = self.assigned() {
            self.sum()?;
            let value = self.take(0)?;
            self.names().define(Some(name), Definition::Value(value));
            if !self.eat(";") && self.peek().is_some() {
                return Err(self.error(ParseErrorKind::Expected("an operator such as + or *")));
            }
            if self.peek().is_none() {
                let outputs = ParseErrorKind::Expected("the outputs after the last assignment");
                return if is_last { Err(self.error(outputs)) } else { Ok(()) };
            }
        }
        let start = self.at;
        while self.names().script.outputs.is_empty() || self.eat(",") {
            self.sum()?;
            let output = self.take(0)?;
            self.names().script.outputs.push(output);
        }
        let ended = self.eat(";");
        match self.peek() {
            None if is_last => Ok(()),
            Some(_) if !ended => Err(self.error(ParseErrorKind::Expected("an operator such as + or *"))),
            _ => {
                Err(self
                    .error_at(start, ParseErrorKind::Expected("`name = ...`, since the outputs come last,")))
            }
        }
    }

    /// Reads `name =`, if that is next.
    fn assigned(&mut self) -> Option<&'a str> {
        self.peek();
        let start = self.at;
        let name = self.word();
        if name.starts_with(|c: char| !c.is_ascii_digit()) && name != "pi" && !self.eat("==") && self.eat("=")
        {
            return Some(name);
        }
        self.at = start;
        None
    }

    /// Reads the rest of `sum(`, `min(` or `max(`.
    pub(super) fn reduction(&mut self, reduction: Reduction) -> Depth {
        let first = self.nodes.len();
        let depth = self.sum()?;
        if reduction != Reduction::Sum && self.peek() == Some(b',') {
            return self.later_arguments(reduction.op(), depth, false);
        }
        self.expect(")", ParseErrorKind::Expected("an operator or `)`"))?;
        let value = self.take(first)?;
        let variable = self.names().define(None, Definition::Reduced(reduction, value));
        self.push(Node::Var(variable as u32), 0)
    }

    /// Removes the formula whose first node is at `first`, and counts it toward the script's size.
    fn take(&mut self, first: usize) -> Result<Expr, ParseError> {
        let expr = Expr::new(self.nodes.split_off(first));
        self.names().size += expr.size();
        if self.names().size > MAX_SIZE {
            return Err(self.error(ParseErrorKind::Limit(MAX_SIZE, "operators, variables and constants")));
        }
        Ok(expr)
    }

    fn names(&mut self) -> &mut Names {
        match &mut self.scope {
            Scope::Script(names) => names,
            _ => unreachable!("only a script has statements and reductions"),
        }
    }
}
