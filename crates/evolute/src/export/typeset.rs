//! A formula as a mathematician would set it. The layout is decided here, and a [`Markup`] spells it.

use std::collections::HashMap;
use std::f64::consts::PI;

use evolute_core::{Defined, Digits, Node, Op, Steps, print_number};

use super::infix::Binding;
use super::spelling::Spelling;
use crate::data::names;
use crate::{Formula, Kind};

/// About this many letters fit on a line of an article, beside the left side.
pub(super) const LINE: usize = 64;
const GREEK: &str = "alpha α beta β gamma γ delta δ epsilon ϵ zeta ζ eta η theta θ iota ι kappa κ lambda λ mu μ nu ν \
    xi ξ rho ρ sigma σ tau τ phi ϕ chi χ psi ψ omega ω Gamma Γ Delta Δ Theta Θ Lambda Λ Sigma Σ Phi Φ Psi Ψ Omega Ω";

/// A language for mathematics. Only `upright` is given the user's own text.
pub(crate) trait Markup {
    /// Returns a letter, by its name in TeX and as itself.
    fn letter(name: &str, letter: &str) -> String;
    fn upright(text: &str) -> String;
    fn digits(digits: &str) -> String;
    /// Returns one of `+ - < ≤ = , · × ∝`, or a space for a product with no sign.
    fn operator(symbol: char) -> String;
    fn negated(value: &str) -> String;
    fn subscript(base: &str, index: &str) -> String;
    fn power(base: &str, exponent: &str) -> String;
    fn fraction(above: &str, below: &str) -> String;
    fn root(value: &str) -> String;
    /// Returns the derivative of a quantity by the time.
    fn dotted(value: &str) -> String;
    fn fenced(open: char, value: &str, close: char) -> String;
    fn function(name: &str, arguments: &str) -> String;
    fn cases(test: &str, then: &str, otherwise: &str) -> String;
}

pub(crate) struct Equation {
    /// The left side lacks the sign of the relation, so that equations can be aligned on that.
    pub left: String,
    pub relation: String,
    /// A line may break between them. Each has its width, roughly in letters.
    pub terms: Vec<(String, usize)>,
}

/// Returns the equations that define `formula`, a linear program's steps first. A part that is too wide is
/// called `u1`, `u2` and so on, and is defined after the equation that it comes from.
pub(crate) fn equations<M: Markup>(formula: &Formula, digits: Option<usize>) -> Vec<Equation> {
    let schema = &formula.schema;
    let Steps { columns, shared, outputs } = match schema.kind {
        Kind::LinearGp => formula.factored(),
        _ => Steps { columns: schema.inputs.len(), shared: Vec::new(), outputs: formula.parts.clone() },
    };
    let mut names = formula.names(shared.len());
    let headers: Vec<&str> = names.iter().chain([&schema.target]).map(String::as_str).collect();
    names.extend(names::aliases(&headers).pop());
    let symbols = symbols::<M>(&names);
    let digits = digits.map_or(Digits::All, |digits| Digits::Significant(digits.min(17)));

    let of_class = |name: &str, class: &String| M::function(name, &M::upright(class));
    let results = match &schema.classes[..] {
        [] => vec![symbols[names.len() - 1].text()],
        [first, second] => {
            vec![M::function("ln", &M::fraction(&of_class("P", second), &of_class("P", first)))]
        }
        classes => classes.iter().map(|class| of_class("score", class)).collect(),
    };
    let lefts = symbols[columns..][..shared.len()].iter().map(Piece::text).chain(results);
    let letters = (1..).map(|number| M::subscript(&M::letter("u", "u"), &M::upright(&number.to_string())));
    let mut free = letters.filter(|letter| symbols.iter().all(|symbol| symbol.terms[0].0 != *letter));
    let equation = |left, right: Piece| Equation { left, relation: M::operator('='), terms: right.terms };
    let mut equations = Vec::new();
    for (left, expr) in lefts.zip(shared.iter().chain(&outputs)) {
        let place = equations.len();
        let right = expr.fold(|node, mut arguments: Vec<Piece>| match node {
            Node::Const(value) => number::<M>(value, digits),
            Node::Var(index) => symbols[index as usize].clone(),
            Node::Op(op) => {
                while let Some(wide) = too_wide(op, &mut arguments) {
                    let name = free.next().expect("the numbers never run out");
                    let symbol = Piece::new(name.clone(), 2, Binding::Atom, Start::Other);
                    let symbol = Piece { ends_in_word: true, ..symbol };
                    equations.push(equation(name, std::mem::replace(wide, symbol)));
                }
                operator::<M>(op, arguments)
            }
        });
        equations.insert(place, equation(left, right));
    }
    for defined in Defined::used_by(&formula.parts) {
        let arguments = self::symbols::<M>(defined.arguments());
        let right = defined.body().fold(|node, below: Vec<Piece>| match node {
            Node::Const(value) => number::<M>(value, digits),
            Node::Var(index) => arguments[index as usize].clone(),
            Node::Op(op) => operator::<M>(op, below),
        });
        equations.push(equation(operator::<M>(Op::Defined(defined), arguments).text(), right));
    }
    if schema.classes.len() > 2 {
        let any = M::letter("k", "k");
        let odds = M::function("exp", &M::function("score", &any));
        equations.push(Equation {
            left: M::function("P", &any),
            relation: M::operator('∝'),
            terms: vec![(odds, 0)],
        });
    }
    equations
}

/// Returns the argument to give a name and an equation of its own, if `op` would not fit on a line. A line
/// can break between the terms of a sum, but not within brackets or a fraction.
fn too_wide(op: Op, arguments: &mut [Piece]) -> Option<&mut Piece> {
    let widths = arguments.iter().map(Piece::width);
    let width = match op {
        Op::Add | Op::Sub => return Some(&mut arguments[1]).filter(|term| term.width() > LINE),
        Op::Div => widths.max()?,
        _ => widths.sum(),
    };
    let nameable = arguments.iter_mut().filter(|piece| piece.binding > Binding::Comparison);
    nameable.max_by_key(|piece| piece.width()).filter(|piece| width > LINE && piece.width() > LINE / 3)
}

/// How a piece begins, which decides what may stand before it.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    Sign,
    /// A digit or a fraction, which would run together with a number before it.
    Figure,
    Other,
}

#[derive(Clone)]
struct Piece {
    terms: Vec<(String, usize)>,
    binding: Binding,
    start: Start,
    /// Whether it needs a dot before a factor, so as not to look like a function or a longer name.
    ends_in_word: bool,
}

impl Piece {
    fn new(text: String, width: usize, binding: Binding, start: Start) -> Self {
        Self { terms: vec![(text, width)], binding, start, ends_in_word: false }
    }

    fn text(&self) -> String {
        self.terms.iter().map(|term| term.0.as_str()).collect()
    }

    fn width(&self) -> usize {
        self.terms.iter().map(|term| term.1).sum()
    }

    /// Puts the piece in brackets if it binds less tightly than `needed`.
    fn within<M: Markup>(self, needed: Binding) -> Self {
        if self.binding >= needed {
            return self;
        }
        Self::new(M::fenced('(', &self.text(), ')'), self.width() + 2, Binding::Atom, Start::Other)
    }

    /// Does the same for a piece that follows an operator, and so may not begin with a sign.
    fn after<M: Markup>(self, needed: Binding) -> Self {
        let binding = if self.start == Start::Sign { Binding::Comparison } else { self.binding };
        Self { binding, ..self }.within::<M>(needed)
    }
}

/// Returns a symbol for each name. `x1` and `theta_max` get subscripts and Greek letters, unless two names
/// would then look the same. A velocity such as `x'` gets a dot.
fn symbols<M: Markup>(names: &[String]) -> Vec<Piece> {
    let greek: Vec<&str> = GREEK.split(' ').collect();
    let short = |name: &String| {
        let (stem, index) =
            name.split_at(name.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(name.len()));
        let letter = if stem.len() == 1 { stem } else { greek.chunks(2).find(|pair| pair[0] == stem)?[1] };
        let letter = M::letter(stem, letter);
        let label = index.strip_prefix('[').and_then(|index| index.strip_suffix(']'));
        let index = label.or(index.strip_prefix('_')).unwrap_or(index);
        let text = if index.is_empty() { letter } else { M::subscript(&letter, &M::upright(index)) };
        Some((text, 1 + index.len()))
    };
    let (shorts, mut counts): (Vec<_>, HashMap<_, usize>) =
        (names.iter().map(short).collect(), HashMap::new());
    shorts.iter().for_each(|short| *counts.entry(short).or_default() += 1);
    let symbol = |(name, short): (&String, &Option<(String, usize)>)| match short {
        _ if name.ends_with('\'') => {
            let state = symbols::<M>(&[name[..name.len() - 1].to_owned()]).remove(0);
            Piece::new(M::dotted(&state.text()), state.width(), Binding::Atom, Start::Other)
        }
        Some((text, width)) if counts[short] == 1 => {
            Piece::new(text.clone(), *width, Binding::Atom, Start::Other)
        }
        _ => Piece {
            ends_in_word: true,
            ..Piece::new(M::upright(name), name.len(), Binding::Atom, Start::Other)
        },
    };
    names.iter().zip(&shorts).map(symbol).collect()
}

/// Returns the text of those symbols.
pub(super) fn symbols_of<M: Markup>(names: &[String]) -> Vec<String> {
    symbols::<M>(names).iter().map(Piece::text).collect()
}

fn number<M: Markup>(value: f64, digits: Digits) -> Piece {
    if value < 0.0 {
        return operator::<M>(Op::Neg, vec![number::<M>(-value, digits)]);
    }
    if value == PI {
        return Piece::new(M::letter("pi", "π"), 1, Binding::Atom, Start::Other);
    }
    let text = print_number(value.abs(), digits);
    let Some((mantissa, exponent)) = text.split_once('e') else {
        return Piece::new(M::digits(&text), text.len(), Binding::Atom, Start::Figure);
    };
    let exponent =
        exponent.strip_prefix('-').map_or(M::digits(exponent), |size| M::negated(&M::digits(size)));
    let factor = if mantissa == "1" { String::new() } else { M::digits(mantissa) + &M::operator('×') };
    Piece::new(
        factor + &M::power(&M::digits("10"), &exponent),
        text.len() + 4,
        Binding::Product,
        Start::Figure,
    )
}

fn operator<M: Markup>(op: Op, arguments: Vec<Piece>) -> Piece {
    let width = arguments.iter().map(Piece::width).sum::<usize>();
    let mut arguments = arguments.into_iter();
    let mut next = || arguments.next().expect("an operator has its arguments");
    let call = |name: &str, inside: String| {
        Piece::new(M::function(name, &inside), width + name.len() + 2, Binding::Atom, Start::Other)
    };
    match op {
        Op::Add | Op::Sub => {
            let mut left = next().within::<M>(Binding::Sum);
            let right = next().after::<M>(Binding::Product);
            left.terms.push((
                M::operator(if op == Op::Add { '+' } else { '-' }) + &right.text(),
                right.width() + 3,
            ));
            Piece { binding: Binding::Sum, ..left }
        }
        Op::Mul => {
            let left = next().within::<M>(Binding::Product);
            let right = next().after::<M>(Binding::Product);
            let sign = if left.ends_in_word || right.start == Start::Figure { '·' } else { ' ' };
            let text = left.text() + &M::operator(sign) + &right.text();
            Piece {
                ends_in_word: right.ends_in_word,
                ..Piece::new(text, width + 1, Binding::Product, left.start)
            }
        }
        Op::Div => {
            let above = next();
            let below = next();
            let width = above.width().max(below.width());
            Piece::new(M::fraction(&above.text(), &below.text()), width, Binding::Power, Start::Figure)
        }
        Op::Pow => {
            let base = next().within::<M>(Binding::Atom);
            Piece::new(M::power(&base.text(), &next().text()), width, Binding::Power, base.start)
        }
        Op::Neg => {
            let value = next().after::<M>(Binding::Product);
            let negated = Piece::new(M::negated(&value.text()), width + 1, Binding::Product, Start::Sign);
            Piece { ends_in_word: value.ends_in_word, ..negated }
        }
        Op::Less | Op::LessEqual | Op::Equal => {
            let relation = op.name().replace("<=", "≤").chars().next().expect("it has a name");
            let text = next().text() + &M::operator(relation) + &next().text();
            Piece::new(text, width + 3, Binding::Comparison, Start::Other)
        }
        Op::Where => {
            let text = M::cases(&next().text(), &next().text(), &next().text());
            Piece::new(text, width + 6, Binding::Cases, Start::Other)
        }
        Op::Sqrt => Piece::new(M::root(&next().text()), width + 2, Binding::Power, Start::Other),
        Op::Abs => Piece::new(M::fenced('|', &next().text(), '|'), width + 1, Binding::Atom, Start::Other),
        Op::Defined(_) => {
            let inside: Vec<String> = (0..op.arity()).map(|_| next().text()).collect();
            let text = M::upright(op.name()) + &M::fenced('(', &inside.join(&M::operator(',')), ')');
            Piece::new(text, width + op.name().len() + 2, Binding::Atom, Start::Other)
        }
        _ => {
            let spelling = Spelling::of(op).expect("the operators that are symbols have arms of their own");
            let inside: Vec<String> = (0..op.arity()).map(|_| next().text()).collect();
            call(spelling.typeset, inside.join(&M::operator(',')))
        }
    }
}
