//! What a search may use.

use std::str::FromStr;

use evolute_core::{Defined, Expr, Node, Op};

use crate::{Form, Rules};

const DEFAULT_MAX_SIZE: usize = 64;
const DEFAULT_OPERATORS: &[Op] = &[Op::Div, Op::Pow, Op::Sqrt, Op::Exp, Op::Log, Op::Sin, Op::Cos, Op::Tanh];

/// The choices that shape a search.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// What is bred.
    pub form: Form,
    /// The operators that formulas may hold.
    pub operators: Operators,
    /// The greatest cost of a formula, or of a template's holes together.
    pub max_size: usize,
    /// What else every formula must keep to.
    pub rules: Rules,
    /// The source of every random choice.
    pub seed: u64,
    /// Techniques to turn off, in order to measure what they are worth.
    pub without: Vec<Technique>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            form: Form::Tree,
            operators: Operators::default(),
            max_size: DEFAULT_MAX_SIZE,
            rules: Rules::default(),
            seed: 0,
            without: Vec::new(),
        }
    }
}

impl Settings {
    pub(crate) fn uses(&self, technique: Technique) -> bool {
        !self.without.contains(&technique)
    }

    /// The size of what is bred, with each node at its cost.
    pub(crate) fn cost(&self, bred: &Expr) -> usize {
        self.rules.costs.of(&self.form.nodes(std::slice::from_ref(bred)))
    }
}

/// A name that is not in a list of names.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("unknown {kind} `{name}`: choose from {known}")]
pub struct UnknownName {
    kind: &'static str,
    name: String,
    known: String,
}

/// A set of operators. Fitted constants enter through `+`, `-` and `*`, so every set has those.
#[derive(Clone, Debug, PartialEq)]
pub struct Operators {
    /// In opcode order, and then those that are defined.
    ops: Vec<Op>,
}

impl Operators {
    fn new(chosen: &[Op], defined: impl Iterator<Item = Defined>) -> Self {
        let wanted = |op: &Op| chosen.contains(op) || matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Neg);
        Self { ops: Op::ALL.iter().copied().filter(wanted).chain(defined.map(Op::Defined)).collect() }
    }

    /// Those in `list`, between commas or spaces, or else the default ones. All that are `defined`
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

impl Default for Operators {
    fn default() -> Self {
        Self::new(DEFAULT_OPERATORS, std::iter::empty())
    }
}

/// As [`Operators::parse`] reads it.
impl std::fmt::Display for Operators {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<&str> = self.ops.iter().filter(|op| **op != Op::Neg).map(|op| op.name()).collect();
        formatter.write_str(&names.join(","))
    }
}

macro_rules! techniques {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)+) => {
        /// A part of the search that can be turned off.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Technique {
            $($(#[$doc])* $variant,)+
        }

        impl FromStr for Technique {
            type Err = UnknownName;

            fn from_str(name: &str) -> Result<Self, UnknownName> {
                match name {
                    $($name => Ok(Self::$variant),)+
                    _ => Err(UnknownName { kind: "technique", name: name.to_owned(), known: [$($name),+].join(" ") }),
                }
            }
        }
    };
}

techniques! {
    /// Levenberg-Marquardt steps in the search. Without them only top-level coefficients are fitted.
    Constants "constants",
    /// A front for each kind of structure, not one front for all.
    Niches "niches",
    /// Skipping formulas that were already fitted.
    Memory "memory",
    /// Additions chosen by the gradient.
    Probes "probes",
    /// Scoring many single edits of a parent, to fit only the best.
    Broods "broods",
    /// Fitting every exponent of a product as a real number, and then rounding it.
    Relaxation "relaxation",
    /// Power laws, and functions of them, as starting points.
    Seeds "seeds",
    /// Screening children on a few rows.
    Sampling "sampling",
    /// Starting afresh when nothing improves.
    Restarts "restarts",
    /// Dropping and snapping constants at the end.
    Snapping "snapping",
    /// Marking down formulas that predict wildly just outside the data.
    Stress "stress",
    /// A limit on size that starts low and grows.
    Growth "growth",
    /// Crossover.
    Crossover "crossover",
    /// Generations in which every child is made to keep the columns' dimensions.
    Dimensions "dimensions",
}
