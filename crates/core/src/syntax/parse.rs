//! Reads a formula in Python's expression syntax, with errors that point at the place.
//!
//! The limits below bound the recursion of everything that walks a formula.

mod placeholders;
mod script;

use std::f64::consts::PI;
use std::fmt;

pub use placeholders::{Placeholder, Signature, Skeleton};
pub use script::{Definition, Script};

use crate::{Defined, Expr, MAX_INLINED, Node, Op, Reduction};

/// A formula's text may have at most this many bytes.
pub const MAX_LENGTH: usize = 1_000_000;
/// A formula may have at most this many operators, variables and constants.
pub const MAX_SIZE: usize = 20_000;
/// At most this many brackets, signs and powers may be open at once. Python's own limit on brackets is the
/// same.
pub const MAX_NESTING: usize = 200;
/// A chain of operators from the root to a leaf, such as the terms of one sum, may be at most this long.
pub const MAX_DEPTH: usize = 2_000;

/// This says why a text is not a formula, and where.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct ParseError {
    /// This says what is wrong.
    pub kind: ParseErrorKind,
    /// It was noticed at this character, counting from 1.
    pub character: usize,
    excerpt: String,
    caret: usize,
}

/// These are the ways in which a text can fail to be a formula.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum ParseErrorKind {
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("unknown name `{0}`")]
    UnknownName(String),
    #[error("unknown function `{0}` (the functions are {list})", list = Op::functions().map(Op::name).collect::<Vec<_>>().join(" "))]
    UnknownFunction(String),
    #[error("`{}` takes {} argument{}", .0.name(), .0.arity(), if .0.arity() == 1 { "" } else { "s" })]
    Arity(Op),
    #[error("`{0}` is not a finite number")]
    Number(String),
    #[error("the formula is past the limit of {0} {1}")]
    Limit(usize, &'static str),
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, character, excerpt, caret } = self;
        write!(f, "{kind} at character {character}\n  {excerpt}\n  {:caret$}^", "")
    }
}

/// Reads `text`. `column` gives the position of the input that a name stands for.
pub fn parse(text: &str, column: impl Fn(&str) -> Option<usize>) -> Result<Expr, ParseError> {
    parse_with(text, &[], column)
}

/// Works as [`parse`], where the `defined` operators can be called too. They hide built-in ones of the same name.
pub fn parse_with(
    text: &str,
    defined: &[Defined],
    column: impl Fn(&str) -> Option<usize>,
) -> Result<Expr, ParseError> {
    Parser { defined, ..Parser::new(text, Scope::Columns(&column)) }.whole()
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    nesting: usize,
    nodes: Vec<Node>,
    scope: Scope<'a>,
    defined: &'a [Defined],
}

/// A scope says where names get their meaning.
enum Scope<'a> {
    Columns(&'a dyn Fn(&str) -> Option<usize>),
    Script(&'a mut script::Names),
    Skeleton(&'a mut Vec<Placeholder>),
}

/// Each rule returns the depth of the subtree that it read.
type Depth = Result<usize, ParseError>;

impl<'a> Parser<'a> {
    fn new(text: &'a str, scope: Scope<'a>) -> Self {
        Self {
            text,
            at: 0,
            nesting: 0,
            nodes: Vec::with_capacity((text.len() / 2).min(128)),
            scope,
            defined: &[],
        }
    }

    /// Reads the rest of the text as one formula.
    fn whole(mut self) -> Result<Expr, ParseError> {
        self.sum()?;
        if self.peek().is_some() {
            return Err(self.error(ParseErrorKind::Expected("an operator such as + or *")));
        }
        self.nodes.shrink_to_fit();
        let expr = Expr::new(std::mem::take(&mut self.nodes));
        if expr.defined().next().is_some() && expr.inlined_size() > MAX_INLINED {
            return Err(
                self.error(ParseErrorKind::Limit(MAX_INLINED, "nodes with its definitions written out"))
            );
        }
        Ok(expr)
    }

    fn sum(&mut self) -> Depth {
        self.chain([(b'+', Op::Add), (b'-', Op::Sub)], Self::product)
    }

    fn product(&mut self) -> Depth {
        self.chain([(b'*', Op::Mul), (b'/', Op::Div)], Self::signed)
    }

    fn chain(&mut self, operators: [(u8, Op); 2], operand: impl Fn(&mut Self) -> Depth) -> Depth {
        let mut depth = operand(self)?;
        while let Some(&(_, op)) =
            self.peek().and_then(|next| operators.iter().find(|(symbol, _)| *symbol == next))
        {
            self.at += 1;
            let right = operand(self)?;
            depth = self.push(Node::Op(op), depth.max(right))?;
        }
        Ok(depth)
    }

    fn signed(&mut self) -> Depth {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(self.error(ParseErrorKind::Limit(MAX_NESTING, "levels of nesting")));
        } else if self.text.len() > MAX_LENGTH {
            return Err(self.error(ParseErrorKind::Limit(MAX_LENGTH, "bytes")));
        }
        let depth = if self.eat("-") {
            let depth = self.signed()?;
            match self.nodes.last_mut() {
                Some(Node::Const(value)) => {
                    *value = -*value;
                    depth
                }
                _ => self.push(Node::Op(Op::Neg), depth)?,
            }
        } else if self.eat("+") {
            self.signed()?
        } else {
            self.power()?
        };
        self.nesting -= 1;
        Ok(depth)
    }

    fn power(&mut self) -> Depth {
        let base = self.atom()?;
        if !(self.eat("**") || self.eat("^")) {
            return Ok(base);
        }
        let exponent = self.signed()?;
        self.push(Node::Op(Op::Pow), base.max(exponent))
    }

    fn atom(&mut self) -> Depth {
        match self.peek() {
            Some(b'(') => {
                self.at += 1;
                let depth = self.sum()?;
                self.expect(")", ParseErrorKind::Expected("an operator or `)`"))?;
                Ok(depth)
            }
            Some(b'0'..=b'9' | b'.') => self.number(),
            _ => self.name(),
        }
    }

    fn number(&mut self) -> Depth {
        let start = self.at;
        self.take_while(|c| c.is_ascii_digit() || c == '.');
        if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] =
            self.text.as_bytes()[self.at..]
        {
            self.at += 2;
            self.take_while(|c| c.is_ascii_digit());
        }
        let digits = &self.text[start..self.at];
        match digits.parse::<f64>() {
            Ok(value) if value.is_finite() => self.push(Node::Const(value), 0),
            _ => Err(self.error_at(start, ParseErrorKind::Number(shorten(digits)))),
        }
    }

    fn name(&mut self) -> Depth {
        let start = self.at;
        let name = self.word();
        if name.is_empty() {
            return Err(self.error(ParseErrorKind::Expected("a number, a name or `(`")));
        }
        if self.eat("(") {
            let defined =
                self.defined.iter().copied().find(|defined| defined.name() == name).map(Op::Defined);
            return match (&self.scope, name, defined.or_else(|| Op::function(name))) {
                (Scope::Script(_), "sum", _) => self.reduction(Reduction::Sum),
                (Scope::Script(_), "min", _) => self.reduction(Reduction::Min),
                (Scope::Script(_), "max", _) => self.reduction(Reduction::Max),
                (.., Some(op)) => self.call(op),
                (Scope::Skeleton(_), ..) => self.called_placeholder(name),
                (.., None) => Err(self.error_at(start, ParseErrorKind::UnknownFunction(shorten(name)))),
            };
        }
        if name == "pi" {
            return self.push(Node::Const(PI), 0);
        }
        let column = match &mut self.scope {
            Scope::Columns(column) => column(name),
            Scope::Script(names) => Some(names.variable(name)),
            Scope::Skeleton(_) => return self.named_placeholder(name),
        };
        match column {
            Some(column) => self.push(Node::Var(column as u32), 0),
            None => Err(self.error_at(start, ParseErrorKind::UnknownName(shorten(name)))),
        }
    }

    fn call(&mut self, op: Op) -> Depth {
        let (depth, negated) = if op == Op::Where { self.comparison()? } else { (self.sum()?, false) };
        self.later_arguments(op, depth, negated)
    }

    /// Reads a call from the end of its first argument. If `negated`, the others change places.
    fn later_arguments(&mut self, op: Op, mut depth: usize, negated: bool) -> Depth {
        let second = self.nodes.len();
        let mut last = second;
        for _ in 1..op.arity() {
            self.expect(",", ParseErrorKind::Arity(op))?;
            last = self.nodes.len();
            depth = depth.max(self.sum()?);
        }
        if negated {
            self.nodes[second..].rotate_left(last - second);
        }
        if self.peek() == Some(b',') {
            return Err(self.error(ParseErrorKind::Arity(op)));
        }
        self.expect(")", ParseErrorKind::Expected("an operator or `)`"))?;
        self.push(Node::Op(op), depth)
    }

    /// Reads `a > b` as `b < a`, and `a != b` as `a == b` with the flag set.
    fn comparison(&mut self) -> Result<(usize, bool), ParseError> {
        const COMPARISONS: [(&str, Op); 6] = [
            ("<=", Op::LessEqual),
            (">=", Op::LessEqual),
            ("<", Op::Less),
            (">", Op::Less),
            ("==", Op::Equal),
            ("!=", Op::Equal),
        ];
        let first = self.nodes.len();
        let left = self.sum()?;
        let second = self.nodes.len();
        let Some((symbol, op)) = COMPARISONS.into_iter().find(|(symbol, _)| self.eat(symbol)) else {
            return Err(self.error(ParseErrorKind::Expected("a comparison, as in where(a < b, c, d)")));
        };
        let right = self.sum()?;
        if symbol.starts_with('>') {
            self.nodes[first..].rotate_left(second - first);
        }
        Ok((self.push(Node::Op(op), left.max(right))?, symbol == "!="))
    }

    #[inline]
    fn push(&mut self, node: Node, below: usize) -> Depth {
        if self.nodes.len() == MAX_SIZE {
            return Err(self.error(ParseErrorKind::Limit(MAX_SIZE, "operators, variables and constants")));
        }
        if below == MAX_DEPTH {
            return Err(self.error(ParseErrorKind::Limit(MAX_DEPTH, "operators in a chain")));
        }
        self.nodes.push(node);
        Ok(below + 1)
    }

    /// Returns the next byte that is not a space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        let bytes = self.text.as_bytes();
        while bytes.get(self.at).is_some_and(u8::is_ascii_whitespace) {
            self.at += 1;
        }
        bytes.get(self.at).copied()
    }

    #[inline]
    fn eat(&mut self, symbol: &str) -> bool {
        self.peek();
        let found = self.text.as_bytes()[self.at..].starts_with(symbol.as_bytes());
        if found {
            self.at += symbol.len();
        }
        found
    }

    fn expect(&mut self, symbol: &str, kind: ParseErrorKind) -> Result<(), ParseError> {
        if self.eat(symbol) { Ok(()) } else { Err(self.error(kind)) }
    }

    fn word(&mut self) -> &'a str {
        self.take_while(|c| c.is_alphanumeric() || c == '_')
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = &self.text[self.at..];
        let taken = &rest[..rest.find(|c| !wanted(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn error(&self, kind: ParseErrorKind) -> ParseError {
        self.error_at(self.at, kind)
    }

    #[cold]
    fn error_at(&self, byte: usize, kind: ParseErrorKind) -> ParseError {
        let before = self.text[..byte].chars().count();
        let caret = before.min(EXCERPT);
        let shown = self.text.chars().skip(before - caret).take(caret + EXCERPT);
        let excerpt = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        ParseError { kind, character: before + 1, excerpt, caret }
    }
}

/// A message repeats this many characters of the user's text on each side of the fault.
const EXCERPT: usize = 40;

fn shorten(text: &str) -> String {
    text.chars().take(2 * EXCERPT).collect()
}
