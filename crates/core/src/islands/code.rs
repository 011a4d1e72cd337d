//! Programs of at most 30 words, for an accumulator and three registers that work as a stack.

use crate::{Expr, Node, Op};

/// An action is what a word does to the accumulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// It adds its operand.
    Add,
    /// It subtracts its operand.
    Sub,
    /// It multiplies by its operand.
    Mul,
    /// It divides by its operand.
    Div,
    /// It subtracts from its operand.
    SubFrom,
    /// It divides its operand.
    DivInto,
    /// It pushes the accumulator, and then takes its operand, which is a leaf.
    Load,
    /// It squares. This and the rest have no operand.
    Square,
    /// It takes the square root of the magnitude. So a program that is nearly right is not refused for a few rows.
    Sqrt,
    /// It takes the exponential.
    Exp,
    /// It takes the natural logarithm of the magnitude.
    Log,
    /// It takes the sine.
    Sin,
    /// It takes the cosine.
    Cos,
    /// It takes the hyperbolic tangent.
    Tanh,
}

impl Action {
    /// This lists every action, in the order of their numbers.
    pub const ALL: [Self; 14] = {
        use Action::*;
        [Add, Sub, Mul, Div, SubFrom, DivInto, Load, Square, Sqrt, Exp, Log, Sin, Cos, Tanh]
    };

    /// Returns the operator that it applies, if it is one of the language's.
    pub const fn op(self) -> Option<Op> {
        Some(match self {
            Self::Add => Op::Add,
            Self::Sub | Self::SubFrom => Op::Sub,
            Self::Mul => Op::Mul,
            Self::Div | Self::DivInto => Op::Div,
            Self::Sqrt => Op::Sqrt,
            Self::Exp => Op::Exp,
            Self::Log => Op::Log,
            Self::Sin => Op::Sin,
            Self::Cos => Op::Cos,
            Self::Tanh => Op::Tanh,
            Self::Load | Self::Square => return None,
        })
    }

    /// Returns the action that does the same with its two values exchanged.
    const fn reversed(self) -> Self {
        match self {
            Self::Sub => Self::SubFrom,
            Self::SubFrom => Self::Sub,
            Self::Div => Self::DivInto,
            Self::DivInto => Self::Div,
            other => other,
        }
    }
}

/// A source is where a word's operand comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// It has none.
    Nothing,
    /// It is the leaf whose number the word holds.
    Leaf,
    /// It is the constant that the word holds.
    Constant,
    /// It is popped.
    Stack,
}

impl Source {
    /// This lists every source, in the order of their numbers.
    pub const ALL: [Self; 4] = [Self::Nothing, Self::Leaf, Self::Constant, Self::Stack];
}

/// A word is one instruction. From its lowest bit up, it has 4 bits of action, 4 of source, and 24 of payload: a leaf's
/// number, or the upper bits of a float32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Word(pub u32);

impl Word {
    /// Makes a word.
    #[inline]
    pub const fn new(action: Action, source: Source, payload: u32) -> Self {
        Self(action as u32 | (source as u32) << 4 | payload << 8)
    }

    /// Returns its action.
    #[inline]
    pub fn action(self) -> Action {
        Action::ALL[(self.0 as usize & 15).min(Action::ALL.len() - 1)]
    }

    /// Returns the source of its operand.
    #[inline]
    pub fn source(self) -> Source {
        Source::ALL[self.0 as usize >> 4 & 3]
    }

    /// Returns its payload.
    #[inline]
    pub const fn payload(self) -> u32 {
        self.0 >> 8
    }

    /// Returns its payload as a constant.
    #[inline]
    pub const fn constant(self) -> f32 {
        f32::from_bits(self.0 & !0xff)
    }

    fn with_constant(action: Action, value: f64) -> Option<Self> {
        let value = value as f32;
        value.is_normal().then(|| Self::new(action, Source::Constant, (value.to_bits() + 0x80) >> 8))
    }

    /// Returns the change that it makes to the number of values that are held.
    #[inline]
    pub(super) fn growth(self) -> i32 {
        i32::from(self.0 & 15 == Action::Load as u32) - i32::from(self.source() == Source::Stack)
    }
}

/// A code is a program. It starts with a load, never holds more than [`Code::DEPTH`] values, and ends with one.
#[derive(Clone, Copy, Debug)]
pub struct Code {
    words: [Word; Self::LENGTH],
    length: usize,
}

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        self.words() == other.words()
    }
}

impl Eq for Code {}

impl Code {
    /// A program has at most this many words.
    pub const LENGTH: usize = 30;
    /// It holds at most this many values: the accumulator and the registers.
    pub const DEPTH: usize = 4;
    /// A constant costs this much beyond its word, since imitations of a law are full of them.
    pub const CONSTANT_COST: u32 = 3;
    /// At most this many parts of a program have coefficients of their own.
    pub const TERMS: usize = 4;
    /// Each of those but the first costs this much.
    pub const TERM_COST: u32 = 2;

    /// Makes a program of `words`, if they are one.
    pub fn new(words: &[Word]) -> Option<Self> {
        let mut code = Self { words: [Word::default(); Self::LENGTH], length: words.len() };
        code.words.get_mut(..words.len())?.copy_from_slice(words);
        code.is_well_formed().then_some(code)
    }

    /// Makes the program of a formula whose variables are leaves, if it has one. Constants keep five digits.
    pub fn compile(formula: &Expr) -> Option<Self> {
        Self::new(&words_of(formula)?)
    }

    /// Returns its words.
    #[inline]
    pub fn words(&self) -> &[Word] {
        &self.words[..self.length]
    }

    /// Returns a bit for each word that adds or subtracts one of its last summands. A score leaves those words out, and
    /// regresses on their operands and on what remains.
    #[inline]
    pub fn summands(&self) -> u32 {
        let (mut bits, mut end) = (0, self.length);
        for _ in 1..Self::TERMS {
            let word = self.words[end - 1];
            let is_sum = matches!(word.action(), Action::Add | Action::Sub | Action::SubFrom);
            if !is_sum || word.source() == Source::Constant {
                break;
            }
            bits |= 1 << (end - 1);
            end = if word.source() == Source::Stack { self.subtree_start(end - 1) } else { end - 1 };
        }
        bits
    }

    /// Returns the number of its words, with the costs of its summands and of its constants other than 1.
    #[inline]
    pub fn cost(&self) -> u32 {
        let is_free = |word: &&Word| word.source() == Source::Constant && word.constant() != 1.0;
        let constants = self.words().iter().filter(is_free).count() as u32;
        self.length as u32 + Self::CONSTANT_COST * constants + Self::TERM_COST * self.summands().count_ones()
    }

    /// Returns its formula, with each leaf as the variable of its number.
    pub fn formula(&self) -> Expr {
        self.parts(0).remove(0)
    }

    /// Returns the formulas on which a score regresses, in its order.
    pub fn terms(&self) -> Vec<Expr> {
        self.parts(self.summands())
    }

    /// Returns the formulas of these `summands`, and then that of the rest.
    fn parts(&self, summands: u32) -> Vec<Expr> {
        let (mut parts, mut values): (Vec<Expr>, Vec<Expr>) = Default::default();
        for (position, word) in self.words().iter().enumerate() {
            let leaf = || Expr::variable(word.payload() as usize);
            if word.action() == Action::Load {
                values.push(leaf());
                continue;
            }
            let own = values.pop().expect("a program starts with a load");
            let operand = match word.source() {
                Source::Nothing => None,
                Source::Leaf => Some(leaf()),
                Source::Constant => Some(Expr::constant(word.constant().into())),
                Source::Stack => values.pop(),
            };
            values.push(match (word.action(), word.action().op(), operand) {
                (_, _, Some(operand)) if summands >> position & 1 == 1 => {
                    parts.push(operand);
                    own
                }
                (Action::SubFrom | Action::DivInto, Some(op), Some(operand)) => operand.apply(op, &[&own]),
                (_, Some(op), Some(operand)) => own.apply(op, &[&operand]),
                (_, Some(op @ (Op::Sqrt | Op::Log)), None) => own.apply(Op::Abs, &[]).apply(op, &[]),
                (_, Some(op), None) => own.apply(op, &[]),
                (_, None, _) => own.pow(2.0),
            });
        }
        parts.append(&mut values);
        parts
    }

    #[inline]
    pub(super) fn is_well_formed(&self) -> bool {
        let mut depth = 0;
        let stays_within = self.words().iter().all(|word| {
            depth += word.growth();
            (1..=Self::DEPTH as i32).contains(&depth)
        });
        stays_within && depth == 1
    }

    /// Returns the start of the subtree whose value is in the accumulator after the first `end` words.
    #[inline]
    pub(super) fn subtree_start(&self, end: usize) -> usize {
        let (mut start, mut values) = (end, 0);
        while values < 1 {
            start -= 1;
            values += self.words[start].growth();
        }
        start
    }

    /// Puts `piece` in place of the words from `start` to `end`, unless there is no room for it.
    #[inline]
    pub(super) fn splice(&mut self, start: usize, end: usize, piece: &[Word]) {
        let length = self.length - (end - start) + piece.len();
        if length <= Self::LENGTH {
            self.words.copy_within(end..self.length, start + piece.len());
            self.words[start..][..piece.len()].copy_from_slice(piece);
            self.length = length;
        }
    }

    #[inline]
    pub(super) fn set(&mut self, position: usize, word: Word) {
        self.words[position] = word;
    }
}

/// Returns the words that leave the value of `formula` in the accumulator. The longer argument goes first.
fn words_of(formula: &Expr) -> Option<Vec<Word>> {
    let root = formula.root();
    let op = match formula.nodes()[root] {
        Node::Var(leaf) => return Some(vec![Word::new(Action::Load, Source::Leaf, leaf)]),
        Node::Const(_) => return None,
        Node::Op(op) => op,
    };
    let last = formula.subtree(root - 1);
    let followed = |first: &Expr, more: &[Word]| Some([&words_of(first)?[..], more].concat());
    if op == Op::Neg {
        return followed(&last, &[Word::with_constant(Action::Mul, -1.0)?]);
    }
    // These take a magnitude anyway.
    if matches!(op, Op::Sqrt | Op::Log) && last.nodes()[last.root()] == Node::Op(Op::Abs) {
        return words_of(&last.subtree(last.root() - 1).apply(op, &[]));
    }
    if op == Op::Pow {
        let base = formula.subtree(formula.span(root - 1).start - 1);
        return power(&words_of(&base)?, last.constant_at(last.root())?);
    }
    let action = Action::ALL.into_iter().find(|action| action.op() == Some(op))?;
    if op.arity() == 1 {
        return followed(&last, &[Word::new(action, Source::Nothing, 0)]);
    }
    let first = formula.subtree(formula.span(root - 1).start - 1);
    let is_reversed = first.size() < last.size() || first.constant_at(first.root()).is_some();
    let (own, other, action) =
        if is_reversed { (last, first, action.reversed()) } else { (first, last, action) };
    match *other.nodes() {
        [Node::Var(leaf)] => followed(&own, &[Word::new(action, Source::Leaf, leaf)]),
        [Node::Const(value)] => followed(&own, &[Word::with_constant(action, value)?]),
        _ => {
            let mut rest = words_of(&other)?;
            rest.push(Word::new(action.reversed(), Source::Stack, 0));
            followed(&own, &rest)
        }
    }
}

/// Returns the words of a `base` to a constant power.
fn power(base: &[Word], exponent: f64) -> Option<Vec<Word>> {
    let function = |action| Word::new(action, Source::Nothing, 0);
    let (mut words, more) = if exponent == 1.0 {
        (base.to_vec(), Vec::new())
    } else if exponent < 0.0 {
        (power(base, -exponent)?, vec![Word::with_constant(Action::DivInto, 1.0)?])
    } else if exponent == 0.5 {
        (base.to_vec(), vec![function(Action::Sqrt)])
    } else if [2.0, 4.0, 6.0, 8.0].contains(&exponent) {
        (power(base, exponent / 2.0)?, vec![function(Action::Square)])
    } else if let ([leaf], true) = (base, [1.5, 2.5, 3.0, 5.0].contains(&exponent)) {
        (power(base, exponent - 1.0)?, vec![Word::new(Action::Mul, Source::Leaf, leaf.payload())])
    } else {
        let scale = Word::with_constant(Action::Mul, exponent)?;
        (base.to_vec(), vec![function(Action::Log), scale, function(Action::Exp)])
    };
    words.extend(more);
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conformance::random_expr;
    use crate::{Rng, reference};

    #[test]
    fn a_compiled_formula_keeps_its_value() {
        const POINT: [f64; 3] = [0.73, 1.9, 1.3];
        let rng = &mut Rng::stream(0, &[]);
        let ops = [Op::Add, Op::Mul, Op::Div, Op::Sqrt, Op::Tanh];
        let mut compiled = 0;
        for exponent in [1.0, -1.0, 0.5, 2.0, 3.0, -2.5, 0.37].into_iter().cycle().take(300) {
            let base = random_expr(rng, 7, &ops, 3);
            let formula = base.clone().pow(exponent) - (Expr::variable(2) - 9.0);
            let Some(code) = Code::compile(&formula) else { continue };
            let [old, new] = [formula, code.formula()].map(|expr| reference::value(&expr, &POINT));
            // A real power goes through a logarithm, which loses the sign.
            if old.is_finite() && reference::value(&base, &POINT) > 0.0 {
                assert!((old - new).abs() <= 1e-2 * (1.0 + old.abs()), "{old} and {new}");
                compiled += 1;
            }
        }
        assert!(compiled > 50, "{compiled}");
    }
}
