//! Reads definitions, `name(a, b) = formula`, and templates, in which unknown names stand for what is sought.

use super::{Depth, ParseError, ParseErrorKind, Parser, Scope};
use crate::{Defined, Expr, Node};

/// A signature is the start of `name(a, b) = body`, or of `name = body`, with the body not yet read.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature<'a> {
    /// This name is being defined.
    pub name: &'a str,
    /// These are the names in brackets.
    pub arguments: Vec<&'a str>,
    text: &'a str,
    body: usize,
}

impl<'a> Signature<'a> {
    /// Reads the start of `text`.
    pub fn parse(text: &'a str) -> Result<Self, ParseError> {
        const FORM: ParseErrorKind = ParseErrorKind::Expected("a definition such as `gauss(a) = exp(-a**2)`");
        let mut parser = Parser::new(text, Scope::Columns(&|_| None));
        let name = parser.identifier().ok_or_else(|| parser.error(FORM))?;
        let mut arguments = Vec::new();
        while parser.eat(if arguments.is_empty() { "(" } else { "," }) {
            let argument = parser.identifier().filter(|name| *name != "pi" && !arguments.contains(name));
            arguments.push(
                argument
                    .ok_or_else(|| parser.error(ParseErrorKind::Expected("a new name for an argument")))?,
            );
        }
        if !arguments.is_empty() {
            parser.expect(")", FORM)?;
        }
        parser.expect("=", FORM)?;
        Ok(Self { name, arguments, text, body: parser.at })
    }

    /// Reads the body, in which variable `i` is argument `i`.
    pub fn body(&self, defined: &[Defined]) -> Result<Expr, ParseError> {
        let argument = |name: &str| self.arguments.iter().position(|argument| *argument == name);
        Parser { at: self.body, defined, ..Parser::new(self.text, Scope::Columns(&argument)) }.whole()
    }
}

/// A placeholder says what a variable of a [`Skeleton`] stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Placeholder {
    /// This is a name by itself.
    Name(String),
    /// This is `name[index]`, where the index is any text: a column, or one of its labels.
    Indexed(String, String),
    /// This is an unknown function of formulas over earlier placeholders.
    Call(String, Vec<Expr>),
}

/// A skeleton is a template's formula, in which variable `i` stands for `placeholders[i]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Skeleton {
    /// They are all different, in the order in which they end in the text.
    pub placeholders: Vec<Placeholder>,
    /// This is the formula.
    pub expr: Expr,
}

impl Skeleton {
    /// Reads `text`.
    pub fn parse(text: &str, defined: &[Defined]) -> Result<Self, ParseError> {
        let mut placeholders = Vec::new();
        let expr = Parser { defined, ..Parser::new(text, Scope::Skeleton(&mut placeholders)) }.whole()?;
        Ok(Self { placeholders, expr })
    }
}

impl<'a> Parser<'a> {
    fn identifier(&mut self) -> Option<&'a str> {
        self.peek();
        Some(self.word()).filter(|name| name.starts_with(|c: char| !c.is_ascii_digit()))
    }

    /// Reads what follows `name` in a skeleton.
    pub(super) fn named_placeholder(&mut self, name: &str) -> Depth {
        if !self.eat("[") {
            return self.placeholder(Placeholder::Name(name.to_owned()));
        }
        const INDEX: ParseErrorKind = ParseErrorKind::Expected("a column and `]`");
        let index = self.take_while(|c| !"[]\n".contains(c)).trim();
        if index.is_empty() {
            return Err(self.error(INDEX));
        }
        self.expect("]", INDEX)?;
        self.placeholder(Placeholder::Indexed(name.to_owned(), index.to_owned()))
    }

    /// Reads what follows `name(` in a skeleton.
    pub(super) fn called_placeholder(&mut self, name: &str) -> Depth {
        let mut arguments = Vec::new();
        while arguments.is_empty() || self.eat(",") {
            let first = self.nodes.len();
            self.sum()?;
            arguments.push(Expr::new(self.nodes.split_off(first)));
        }
        self.expect(")", ParseErrorKind::Expected("an operator or `)`"))?;
        self.placeholder(Placeholder::Call(name.to_owned(), arguments))
    }

    fn placeholder(&mut self, placeholder: Placeholder) -> Depth {
        const MAX_PLACEHOLDERS: usize = 200;
        let Scope::Skeleton(placeholders) = &mut self.scope else {
            unreachable!("only a skeleton has placeholders")
        };
        let index = placeholders.iter().position(|known| *known == placeholder).unwrap_or_else(|| {
            placeholders.push(placeholder);
            placeholders.len() - 1
        });
        if index == MAX_PLACEHOLDERS {
            return Err(self.error(ParseErrorKind::Limit(MAX_PLACEHOLDERS, "names")));
        }
        self.push(Node::Var(index as u32), 0)
    }
}
