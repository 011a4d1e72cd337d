//! The operators that formulas may hold.

use evolute_core::{Defined, Family, Node, Op};

use super::UnknownName;

const DEFAULT_OPERATORS: &[Op] = &[
    Op::Div,
    Op::Pow,
    Op::Sqrt,
    Op::Exp,
    Op::Log,
    Op::Sin,
    Op::Cos,
    Op::Asin,
    Op::Acos,
    Op::Atan,
    Op::Tanh,
    Op::Abs,
    Op::Min,
    Op::Max,
    Op::Where,
];

const INVERSE_TRIGONOMETRIC: &[Op] = &[Op::Asin, Op::Acos, Op::Atan];

/// A set of operators. Fitted constants enter through `+`, `-` and `*`, so every set has those.
#[derive(Clone, Debug, PartialEq)]
pub struct Operators {
    /// The built-in ones in opcode order, and then those that are defined.
    ops: Vec<Op>,
}

impl Operators {
    fn new(chosen: &[Op], defined: impl Iterator<Item = Defined>) -> Self {
        let built_in = Op::ALL.iter().copied().filter(|op| is_chosen(*op, chosen));
        Self { ops: built_in.chain(defined.map(Op::Defined)).collect() }
    }

    /// Reads the operators in `list`, between commas or spaces, or else gives the default ones. All that are `defined`
    /// join them, unless the list names some.
    pub fn parse(list: Option<&str>, defined: &[Defined]) -> Result<Self, UnknownName> {
        let names = list.into_iter().flat_map(|list| list.split([',', ' '])).filter(|name| !name.is_empty());
        let named: Vec<Op> = names.map(|name| Self::named(name, defined)).collect::<Result<_, _>>()?;
        let all = !named.iter().any(|op| matches!(op, Op::Defined(_)));
        let defined = defined.iter().copied().filter(|defined| all || named.contains(&Op::Defined(*defined)));
        Ok(Self::new(if list.is_some() { &named } else { DEFAULT_OPERATORS }, defined))
    }

    /// The operator with this name or symbol.
    pub fn named(name: &str, defined: &[Defined]) -> Result<Op, UnknownName> {
        let defined = defined.iter().copied().map(Op::Defined);
        let built_in = match name {
            "+" | "add" => Some(Op::Add),
            "-" | "sub" | "neg" => Some(Op::Sub),
            "*" | "mul" | "square" | "cube" => Some(Op::Mul),
            "/" | "div" => Some(Op::Div),
            "**" | "^" => Some(Op::Pow),
            _ => Op::function(name),
        };
        defined.clone().find(|op| op.name() == name).or(built_in).ok_or_else(|| {
            let known: Vec<&str> = Op::functions().chain(defined).map(Op::name).collect();
            UnknownName {
                kind: "operator",
                name: name.to_owned(),
                known: format!("+ - * / ** {}", known.join(" ")),
            }
        })
    }

    /// The operators, in a fixed order.
    pub(crate) fn ops(&self) -> &[Op] {
        &self.ops
    }

    pub(crate) fn has(&self, op: Op) -> bool {
        self.ops.contains(&op)
    }

    /// Whether a quotient can be spelled.
    pub(crate) fn divides(&self) -> bool {
        self.has(Op::Div) || self.has(Op::Pow)
    }

    /// Those that random formulas should seldom hold: the piecewise ones among the defaults. A user who has left out a
    /// usual operator expects each of the rest to be of use, so then there are none.
    pub(crate) fn rare(&self) -> Vec<Op> {
        if !DEFAULT_OPERATORS.iter().all(|op| self.has(*op) || INVERSE_TRIGONOMETRIC.contains(op)) {
            return Vec::new();
        }
        DEFAULT_OPERATORS.iter().copied().filter(|op| op.family() == Family::Piecewise).collect()
    }

    /// Those that only a regression which fits closely may bring in. A law of an angle needs them, and in any other
    /// formula they would be one more way to imitate a curve. There are none in a list of the user's own.
    pub(crate) fn reserved(&self) -> &'static [Op] {
        let is_default = Op::ALL.iter().all(|op| self.has(*op) == is_chosen(*op, DEFAULT_OPERATORS));
        if is_default { INVERSE_TRIGONOMETRIC } else { &[] }
    }

    /// Whether any of `nodes` is [reserved](Operators::reserved).
    pub(crate) fn has_reserved(&self, nodes: &[Node]) -> bool {
        self.reserved().iter().any(|op| nodes.contains(&Node::Op(*op)))
    }

    /// The operators that are written `name(...)`.
    pub(crate) fn functions(&self) -> Vec<Op> {
        let is_function = |op: &Op| matches!(op, Op::Defined(_)) || Op::functions().any(|other| other == *op);
        self.ops.iter().copied().filter(is_function).collect()
    }

    /// Whether the formula is made of these operators, or can be spelled with them: without `**`,
    /// small powers are still products, quotients and square roots.
    pub fn admit(&self, nodes: &[Node]) -> bool {
        nodes.iter().enumerate().all(|(position, node)| match *node {
            Node::Op(Op::Pow) if !self.has(Op::Pow) => {
                let Node::Const(exponent) = nodes[position - 1] else { return false };
                evolute_core::small_power(exponent)
                    .is_some_and(|(n, root)| n > 0 && (!root || self.has(Op::Sqrt)))
            }
            Node::Op(Op::Div | Op::Sqrt) if self.has(Op::Pow) => true,
            Node::Op(op) => op.is_comparison() || self.has(op),
            _ => true,
        })
    }
}

fn is_chosen(op: Op, chosen: &[Op]) -> bool {
    chosen.contains(&op) || matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Neg)
}

impl Default for Operators {
    fn default() -> Self {
        Self::new(DEFAULT_OPERATORS, std::iter::empty())
    }
}

/// Writes the list that [`Operators::parse`] reads.
impl std::fmt::Display for Operators {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<&str> = self.ops.iter().filter(|op| **op != Op::Neg).map(|op| op.name()).collect();
        formatter.write_str(&names.join(","))
    }
}
