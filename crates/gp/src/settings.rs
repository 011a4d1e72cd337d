//! What a search may use.

use std::str::FromStr;

use evolute_core::{Node, Op};

use crate::Form;

const DEFAULT_MAX_SIZE: usize = 64;

/// The choices that shape a search.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// What is bred.
    pub form: Form,
    /// The operators that formulas may hold.
    pub operators: Operators,
    /// The largest formula.
    pub max_size: usize,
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
            seed: 0,
            without: Vec::new(),
        }
    }
}

impl Settings {
    pub(crate) fn uses(&self, technique: Technique) -> bool {
        !self.without.contains(&technique)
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
    /// In opcode order.
    ops: Vec<Op>,
}

impl Operators {
    fn new(chosen: impl IntoIterator<Item = Op>) -> Self {
        let mut ops: Vec<Op> = chosen.into_iter().chain([Op::Add, Op::Sub, Op::Mul, Op::Neg]).collect();
        ops.sort_unstable();
        ops.dedup();
        Self { ops }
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
        Op::functions().filter(|op| self.has(*op)).collect()
    }

    /// Whether the formula is made of these operators, or can be spelled with them: without `**`,
    /// small powers are still products, quotients and square roots.
    pub(crate) fn admit(&self, nodes: &[Node]) -> bool {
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
        Self::new([Op::Div, Op::Pow, Op::Sqrt, Op::Exp, Op::Log, Op::Sin, Op::Cos, Op::Tanh])
    }
}

/// As [`FromStr`] reads it.
impl std::fmt::Display for Operators {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<&str> = self.ops.iter().filter(|op| **op != Op::Neg).map(|op| op.name()).collect();
        formatter.write_str(&names.join(","))
    }
}

impl FromStr for Operators {
    type Err = UnknownName;

    /// Reads names or symbols, between commas or spaces.
    fn from_str(list: &str) -> Result<Self, UnknownName> {
        let named = |name: &str| match name {
            "+" | "add" => Ok(Op::Add),
            "-" | "sub" | "neg" => Ok(Op::Sub),
            "*" | "mul" | "square" | "cube" => Ok(Op::Mul),
            "/" | "div" => Ok(Op::Div),
            "**" | "^" => Ok(Op::Pow),
            _ => Op::function(name).ok_or_else(|| UnknownName {
                kind: "operator",
                name: name.to_owned(),
                known: format!("+ - * / ** {}", Op::functions().map(Op::name).collect::<Vec<_>>().join(" ")),
            }),
        };
        let ops: Result<Vec<Op>, _> =
            list.split([',', ' ']).filter(|name| !name.is_empty()).map(named).collect();
        Ok(Self::new(ops?))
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
}
