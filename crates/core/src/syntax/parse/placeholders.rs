//! Reads definitions, `name(a, b) = formula`, and templates, in which unknown names stand for what is sought.

use super::{Depth, ParseError, Parser, Problem, Scope};
use crate::{Defined, Expr, Node};

/// `name(a, b) = body`, or `name = body`, with the body not yet read.
#[derive(Clone, Debug, PartialEq)]
pub struct Heading<'a> {
    /// What is defined.
    pub name: &'a str,
    /// The names in brackets.
    pub arguments: Vec<&'a str>,
    text: &'a str,
    body: usize,
}

impl<'a> Heading<'a> {
    /// Reads the start of `text`.
    pub fn parse(text: &'a str) -> Result<Self, ParseError> {
        const FORM: Problem = Problem::Expected("a definition such as `gauss(a) = exp(-a**2)`");
        let mut parser = Parser::new(text, Scope::Columns(&|_| None));
        let name = parser.identifier().ok_or_else(|| parser.error(FORM))?;
        let mut arguments = Vec::new();
        while parser.eat(if arguments.is_empty() { "(" } else { "," }) {
            let argument = parser.identifier().filter(|name| *name != "pi" && !arguments.contains(name));
            arguments
                .push(argument.ok_or_else(|| parser.error(Problem::Expected("a new name for an argument")))?);
        }
        if !arguments.is_empty() {
            parser.expect(")", FORM)?;
        }
        parser.expect("=", FORM)?;
        Ok(Self { name, arguments, text, body: parser.at })
    }

    /// The body, in which variable `i` is argument `i`.
    pub fn body(&self, defined: &[Defined]) -> Result<Expr, ParseError> {
        let argument = |name: &str| self.arguments.iter().position(|argument| *argument == name);
        Parser { at: self.body, defined, ..Parser::new(self.text, Scope::Columns(&argument)) }.whole()
    }
}

/// What a variable of an [`Outline`] stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Blank {
    /// A name by itself.
    Name(String),
    /// `name[index]`
    Indexed(String, String),
    /// An unknown function of formulas over earlier blanks.
    Call(String, Vec<Expr>),
}

/// A formula in which variable `i` stands for `blanks[i]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    /// All different, in the order in which they end in the text.
    pub blanks: Vec<Blank>,
    /// The formula.
    pub expr: Expr,
}

impl Outline {
    /// Reads `text`.
    pub fn parse(text: &str, defined: &[Defined]) -> Result<Self, ParseError> {
        let mut blanks = Vec::new();
        let expr = Parser { defined, ..Parser::new(text, Scope::Outline(&mut blanks)) }.whole()?;
        Ok(Self { blanks, expr })
    }
}

impl<'a> Parser<'a> {
    fn identifier(&mut self) -> Option<&'a str> {
        self.peek();
        Some(self.word()).filter(|name| name.starts_with(|c: char| !c.is_ascii_digit()))
    }

    /// Reads what follows `name` in an outline.
    pub(super) fn named_blank(&mut self, name: &str) -> Depth {
        if !self.eat("[") {
            return self.blank(Blank::Name(name.to_owned()));
        }
        const INDEX: Problem = Problem::Expected("a column and `]`");
        let index = self.identifier().ok_or_else(|| self.error(INDEX))?;
        self.expect("]", INDEX)?;
        self.blank(Blank::Indexed(name.to_owned(), index.to_owned()))
    }

    /// Reads what follows `name(` in an outline.
    pub(super) fn called_blank(&mut self, name: &str) -> Depth {
        let mut arguments = Vec::new();
        while arguments.is_empty() || self.eat(",") {
            let first = self.nodes.len();
            self.sum()?;
            arguments.push(Expr::new(self.nodes.split_off(first)));
        }
        self.expect(")", Problem::Expected("an operator or `)`"))?;
        self.blank(Blank::Call(name.to_owned(), arguments))
    }

    fn blank(&mut self, blank: Blank) -> Depth {
        const MOST_BLANKS: usize = 200;
        let Scope::Outline(blanks) = &mut self.scope else { unreachable!("only an outline has blanks") };
        let index = blanks.iter().position(|known| *known == blank).unwrap_or_else(|| {
            blanks.push(blank);
            blanks.len() - 1
        });
        if index == MOST_BLANKS {
            return Err(self.error(Problem::Limit(MOST_BLANKS, "names")));
        }
        self.push(Node::Var(index as u32), 0)
    }
}
