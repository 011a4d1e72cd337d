//! Reads formulas with arrays and loops, such as `sum(x[i]**2 for i in range(len(x)))`.
//!
//! It reads the names, subscripts and loops itself, and leaves all else to core's parser, which is
//! given the text with a plain name in place of each. A fault is placed in the user's own text.

use std::collections::HashMap;
use std::f64::consts::E;
use std::ops::Range;

use evolute_core::{Expr, MAX_NESTING, Op, ParseErrorKind, parse};
use evolute_optimize::TIE;

use super::index::{IndexExpr, Operator};
use crate::data::names::is_identifier;
use crate::error::list;
use crate::parameters::euler;

const MOST_LOOPS: usize = 8;
/// Bounds the recursion over one subscript.
const MOST_INDEX_TERMS: usize = 100;
const LONGEST: usize = 1 << 20;

/// What is wrong, and at which byte.
pub(super) struct SyntaxError(pub String, pub usize);

/// A formula over `leaves`.
pub(super) struct IndexedExpr<'a> {
    pub expr: Expr,
    pub leaves: Vec<Leaf<'a>>,
}

pub(super) enum Leaf<'a> {
    Variable(u32),
    Element { name: &'a str, array: &'a [u32], index: IndexExpr, at: usize },
    Number(IndexExpr),
    Loop(Box<Loop<'a>>),
}

pub(super) struct Loop<'a> {
    pub join: Op,
    /// The start, stop and step of each counter.
    pub ranges: Vec<[IndexExpr; 3]>,
    pub body: IndexedExpr<'a>,
    /// Whether it reads a counter of a loop around it.
    pub dependent: bool,
    pub at: usize,
}

/// The position of each variable, by the name that a formula has for it.
pub(super) struct Names<'a> {
    all: &'a [String],
    scalars: HashMap<&'a str, u32>,
    arrays: HashMap<&'a str, Vec<u32>>,
}

impl<'a> Names<'a> {
    pub fn new(all: &'a [String]) -> Result<Self, String> {
        let mut scalars = HashMap::new();
        let mut arrays = HashMap::<_, Vec<_>>::new();
        for (name, position) in all.iter().zip(0..) {
            let (stem, subscript) = name.split_at(name.find('[').unwrap_or(name.len()));
            let array = arrays.get(stem).map_or(0, Vec::len);
            if !is_identifier(stem) || matches!(stem, "pi" | "for" | "in") {
                return Err(format!("a formula cannot have a variable named `{}`", name.escape_debug()));
            } else if scalars.contains_key(stem) || (subscript.is_empty() && array > 0) {
                return Err(format!("`{stem}` is both a variable and an array"));
            } else if subscript.is_empty() {
                scalars.insert(stem, position);
            } else if subscript == format!("[{array}]") {
                arrays.entry(stem).or_default().push(position);
            } else {
                return Err(format!(
                    "`{}` is out of turn: `{stem}[{array}]` comes next",
                    name.escape_debug()
                ));
            }
        }
        Ok(Self { all, scalars, arrays })
    }

    /// Finds a single variable by name. `x0` stands for `x[0]`, as it does in the formulas that a search
    /// finds.
    fn scalar(&self, name: &str) -> Option<u32> {
        let (stem, digits) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        self.scalars.get(name).or_else(|| self.arrays.get(stem)?.get(digits.parse::<usize>().ok()?)).copied()
    }
}

/// Parses an objective.
pub(super) fn objective<'a>(text: &'a str, names: &'a Names<'a>) -> Result<IndexedExpr<'a>, SyntaxError> {
    Parser::new(text, names)?.body(0..text.len())
}

/// Parses a chain of comparisons into formulas, each with whether it must be 0, and not just at most 0.
pub(super) fn constraints<'a>(
    text: &'a str,
    names: &'a Names<'a>,
) -> Result<Vec<(IndexedExpr<'a>, bool)>, SyntaxError> {
    let mut parser = Parser::new(text, names)?;
    let is_sign = |at: usize| matches!(text.as_bytes().get(at), Some(b'<' | b'>' | b'=' | b'!'));
    let mut cuts: Vec<usize> =
        outside(text, 0..text.len()).filter(|&at| is_sign(at) && (at == 0 || !is_sign(at - 1))).collect();
    if cuts.is_empty() {
        return Err(SyntaxError("expected <=, >= or ==".to_owned(), text.len()));
    }
    cuts.push(text.len());
    let mut left = 0..cuts[0];
    let constraint = |cuts: &[usize]| {
        let right = (cuts[0]..).find(|&at| !is_sign(at)).unwrap_or(cuts[1])..cuts[1];
        let sides = [std::mem::replace(&mut left, right.clone()), right.clone()];
        let sign = &text[cuts[0]..right.start];
        let (small, large, equality) = match sign {
            "<=" | "<" => (0, 1, false),
            ">=" | ">" => (1, 0, false),
            "==" | "=" => (0, 1, true),
            _ => return Err(SyntaxError("expected <=, >= or ==".to_owned(), cuts[0])),
        };
        let mut small = parser.body(sides[small].clone())?;
        let large = parser.body(sides[large].clone())?;
        small.expr = small.expr - large.expr.renumber(|leaf| small.leaves.len() + leaf);
        if matches!(sign, "<" | ">") {
            small.expr = small.expr + TIE;
        }
        small.leaves.extend(large.leaves);
        Ok((small, equality))
    };
    cuts.windows(2).map(constraint).collect()
}

/// Returns the bytes of `span` that are in none of its brackets, and any bracket that closes without opening.
fn outside(text: &str, span: Range<usize>) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    span.filter(move |&at| {
        let before = depth;
        match text.as_bytes()[at] {
            b'(' | b'[' => depth += 1,
            b')' | b']' => depth -= 1,
            _ => {}
        }
        before <= 0 && depth <= 0
    })
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

struct Parser<'a> {
    text: &'a str,
    names: &'a Names<'a>,
    at: usize,
    /// The counters of the open loops are listed outermost first. A loop over whole arrays, such as
    /// `sum(x**2)`, has one without a name.
    counters: Vec<&'a str>,
    /// The length of the arrays in the innermost such loop.
    whole: Option<usize>,
    /// The outermost counter that the present loop has read.
    outermost: usize,
    index_terms: usize,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, names: &'a Names<'a>) -> Result<Self, SyntaxError> {
        if text.len() > LONGEST {
            return Err(SyntaxError(format!("the formula is past the limit of {LONGEST} bytes"), 0));
        }
        let mut depth = 0_usize;
        let too_deep = |byte: u8| {
            depth = (depth + usize::from(matches!(byte, b'(' | b'[')))
                .saturating_sub(usize::from(matches!(byte, b')' | b']')));
            depth > MAX_NESTING
        };
        if let Some(at) = text.bytes().position(too_deep) {
            return Err(SyntaxError(ParseErrorKind::Limit(MAX_NESTING, "levels of nesting").to_string(), at));
        }
        Ok(Self {
            text,
            names,
            at: 0,
            counters: Vec::new(),
            whole: None,
            outermost: usize::MAX,
            index_terms: 0,
        })
    }

    fn body(&mut self, span: Range<usize>) -> Result<IndexedExpr<'a>, SyntaxError> {
        let mut plain = String::new();
        let mut origins = Vec::new();
        let mut leaves = Vec::new();
        let mut known = HashMap::new();
        self.at = span.start;
        while let Some(first) = self.text.get(self.at..span.end).and_then(|rest| rest.chars().next()) {
            let start = self.at;
            let leaf = if is_word(first) && !first.is_ascii_digit() {
                self.leaf()?
            } else {
                // The letters of `1e5` are no name.
                let number = first.is_ascii_digit() || first == '.';
                self.at += first.len_utf8();
                self.take_while(|c| number && (is_word(c) || c == '.'));
                None
            };
            let written = &self.text[start..self.at];
            let Some(leaf) = leaf else {
                if written == euler::NAME && self.is_before_power() {
                    let digits = format!("{E} ");
                    origins.extend(digits.chars().map(|_| start));
                    plain.push_str(&digits);
                } else {
                    plain.push_str(written);
                    origins.extend(written.char_indices().map(|(offset, _)| start + offset));
                }
                continue;
            };
            let number = *known.entry(written).or_insert_with(|| {
                leaves.push(leaf);
                leaves.len() - 1
            });
            let name = format!("_{number} ");
            origins.extend(name.chars().map(|_| start));
            plain.push_str(&name);
        }
        let expr = parse(&plain, |name| name.strip_prefix('_')?.parse().ok()).map_err(|error| {
            SyntaxError(error.kind.to_string(), origins.get(error.character - 1).copied().unwrap_or(span.end))
        })?;
        Ok(IndexedExpr { expr, leaves })
    }

    /// Reads what starts with a name. None if that is no leaf: `pi`, a function, or `e` as a base.
    fn leaf(&mut self) -> Result<Option<Leaf<'a>>, SyntaxError> {
        let at = self.at;
        let name = self.word();
        let after_name = self.at;
        if self.eat("(") {
            let leaf = match name {
                "len" => Some(Leaf::Number(self.length()?)),
                "sum" | "prod" | "min" | "max" => self.looped(name, at)?,
                _ if self.names.scalar(name).is_some() && Op::function(name).is_none() => {
                    return Err(SyntaxError("expected an operator such as + or *".to_owned(), after_name));
                }
                _ => None,
            };
            if leaf.is_none() {
                self.at = after_name;
            }
            return Ok(leaf);
        }
        let array = self.names.arrays.get(name);
        if self.eat("[") {
            let array = array.ok_or_else(|| self.unknown("array", name, at))?;
            let index = self.index()?;
            self.expect("]")?;
            return Ok(Some(Leaf::Element { name, array, index, at }));
        }
        match (self.counter(name), self.names.scalar(name), array) {
            (Some(counter), ..) => Ok(Some(Leaf::Number(counter))),
            (_, Some(position), _) => Ok(Some(Leaf::Variable(position))),
            (.., Some(array)) if self.counters.last() == Some(&"") => {
                if *self.whole.get_or_insert(array.len()) != array.len() {
                    return Err(SyntaxError(
                        format!("`{name}` has another length than the array before it"),
                        at,
                    ));
                }
                Ok(Some(Leaf::Element {
                    name,
                    array,
                    index: IndexExpr::Counter(self.counters.len() - 1),
                    at,
                }))
            }
            (.., Some(_)) => {
                Err(SyntaxError(format!("`{name}` is an array: write `{name}[0]`, or `sum({name})`"), at))
            }
            _ if name == "pi" || (name == euler::NAME && self.is_before_power()) => Ok(None),
            _ => Err(self.unknown("name", name, at)),
        }
    }

    /// Reads on from the bracket of a call. None if it is the `min` or `max` of two numbers.
    fn looped(&mut self, name: &str, at: usize) -> Result<Option<Leaf<'a>>, SyntaxError> {
        let text = self.text;
        let start = self.at;
        let is_for = |at: usize| {
            text.as_bytes()[at..].starts_with(b"for")
                && !text[..at].ends_with(is_word)
                && !text[at + 3..].starts_with(is_word)
        };
        let ends = |&at: &usize| matches!(text.as_bytes()[at], b')' | b']' | b',') || is_for(at);
        let end = outside(text, start..text.len()).find(ends).unwrap_or(text.len());
        let join = Op::function(name).unwrap_or(if name == "sum" { Op::Add } else { Op::Mul });
        if matches!(join, Op::Min | Op::Max) && text[end..].starts_with(',') {
            return Ok(None);
        }
        let depth = self.counters.len();
        let outer_whole = self.whole.take();
        let outer_outermost = std::mem::replace(&mut self.outermost, usize::MAX);
        let mut ranges = Vec::new();
        self.at = end;
        while self.counters.len() <= MOST_LOOPS && self.eat("for") {
            let counter = self.word();
            if counter.is_empty() {
                return Err(SyntaxError("expected a name".to_owned(), self.at));
            }
            ["in", "range", "("].into_iter().try_for_each(|symbol| self.expect(symbol))?;
            ranges.push(self.range()?);
            self.counters.push(counter);
        }
        if ranges.is_empty() {
            self.counters.push("");
        }
        if self.counters.len() > MOST_LOOPS {
            return Err(SyntaxError(
                format!("the formula is past the limit of {MOST_LOOPS} nested loops"),
                at,
            ));
        }
        self.expect(")")?;
        let close = self.at;
        let body = self.body(start..end)?;
        if ranges.is_empty() {
            let length = self.whole.ok_or_else(|| {
                SyntaxError(format!("`{name}` needs an array, or `for i in range(...)`"), at)
            })?;
            ranges.push([0, length as i64, 1].map(IndexExpr::Number));
        }
        let dependent = self.outermost < depth;
        self.counters.truncate(depth);
        self.at = close;
        self.whole = outer_whole;
        self.outermost = outer_outermost.min(self.outermost);
        Ok(Some(Leaf::Loop(Box::new(Loop { join, ranges, body, dependent, at }))))
    }

    fn range(&mut self) -> Result<[IndexExpr; 3], SyntaxError> {
        let mut range = [IndexExpr::Number(0), self.index()?, IndexExpr::Number(1)];
        if self.eat(",") {
            range.swap(0, 1);
            range[1] = self.index()?;
        }
        if self.eat(",") {
            range[2] = self.index()?;
        }
        self.expect(")").map(|()| range)
    }

    fn length(&mut self) -> Result<IndexExpr, SyntaxError> {
        let at = self.at;
        let name = self.word();
        let array = self.names.arrays.get(name).ok_or_else(|| self.unknown("array", name, at))?;
        self.expect(")").map(|()| IndexExpr::Number(array.len() as i64))
    }

    fn index(&mut self) -> Result<IndexExpr, SyntaxError> {
        self.index_terms = 0;
        self.chain(0)
    }

    fn chain(&mut self, precedence: usize) -> Result<IndexExpr, SyntaxError> {
        const OPERATORS: [&[(&str, Operator)]; 2] = [
            &[("+", Operator::Add), ("-", Operator::Sub)],
            &[("*", Operator::Mul), ("//", Operator::FloorDiv), ("%", Operator::Mod)],
        ];
        let Some(operators) = OPERATORS.get(precedence) else { return self.index_term() };
        let mut left = self.chain(precedence + 1)?;
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.eat(symbol)) {
            left = IndexExpr::Binary(operator, Box::new([left, self.chain(precedence + 1)?]));
        }
        Ok(left)
    }

    fn index_term(&mut self) -> Result<IndexExpr, SyntaxError> {
        self.index_terms += 1;
        if self.index_terms > MOST_INDEX_TERMS {
            return Err(SyntaxError(
                format!("an index is past the limit of {MOST_INDEX_TERMS} terms"),
                self.at,
            ));
        } else if self.eat("-") {
            return Ok(IndexExpr::Binary(
                Operator::Sub,
                Box::new([IndexExpr::Number(0), self.index_term()?]),
            ));
        } else if self.eat("(") {
            let inner = self.chain(0)?;
            return self.expect(")").map(|()| inner);
        }
        let word = self.word();
        if word == "len" && self.eat("(") {
            return self.length();
        }
        let fault = SyntaxError(
            "expected a whole number, a loop's counter or len(...)".to_owned(),
            self.at - word.len(),
        );
        word.parse().ok().map(IndexExpr::Number).or_else(|| self.counter(word)).ok_or(fault)
    }

    fn counter(&mut self, name: &str) -> Option<IndexExpr> {
        let depth = self.counters.iter().rposition(|counter| !name.is_empty() && *counter == name)?;
        self.outermost = self.outermost.min(depth);
        Some(IndexExpr::Counter(depth))
    }

    fn unknown(&self, kind: &str, name: &str, at: usize) -> SyntaxError {
        let name = name.chars().take(80).collect::<String>();
        let known = list(self.names.all.iter().map(String::as_str));
        SyntaxError(format!("unknown {kind} `{name}` (the variables are {known})"), at)
    }

    fn is_before_power(&self) -> bool {
        ["**", "^"].iter().any(|power| self.text[self.at..].trim_start().starts_with(power))
    }

    fn word(&mut self) -> &'a str {
        self.take_while(char::is_whitespace);
        self.take_while(is_word)
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let rest = self.text[self.at..].trim_start().strip_prefix(symbol);
        rest.inspect(|rest| self.at = self.text.len() - rest.len()).is_some()
    }

    fn expect(&mut self, symbol: &str) -> Result<(), SyntaxError> {
        self.take_while(char::is_whitespace);
        if self.eat(symbol) { Ok(()) } else { Err(SyntaxError(format!("expected `{symbol}`"), self.at)) }
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = &self.text[self.at..];
        let taken = &rest[..rest.find(|c| !wanted(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }
}
