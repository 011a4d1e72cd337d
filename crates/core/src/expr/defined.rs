//! Operators that the user defines by a formula.
//!
//! A node must stay small and `Copy`, so it holds a number, and each distinct definition is kept
//! once for the life of the process. No result depends on that number.

use std::sync::{PoisonError, RwLock};

use serde::{Deserialize, Serialize};

use crate::{Digits, Expr, Lowered, Node, Op, mix, print, reference};

/// A formula may have at most this many nodes once its defined operators are written out.
pub const MAX_INLINED: usize = crate::MAX_DEPTH;

static FUNCTIONS: RwLock<Vec<&'static Function>> = RwLock::new(Vec::new());

/// A defined operator has one to three arguments, and a formula for its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct Defined {
    index: u32,
    arity: u8,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Written {
    name: String,
    arguments: Vec<String>,
    body: Expr,
}

struct Function {
    written: Written,
    inlined: Expr,
    key: u64,
}

impl Defined {
    /// Defines the operator `name`, whose `body` reads each of its `arguments` as a variable. The error
    /// completes a sentence about the definition.
    pub fn new(name: &str, arguments: Vec<String>, body: Expr) -> Result<Self, String> {
        Self::try_from(Written { name: name.to_owned(), arguments, body })
    }

    fn function(self) -> &'static Function {
        FUNCTIONS.read().unwrap_or_else(PoisonError::into_inner)[self.index as usize]
    }

    /// Returns what it is called.
    pub fn name(self) -> &'static str {
        &self.function().written.name
    }

    /// Returns the names of its arguments.
    pub fn arguments(self) -> &'static [String] {
        &self.function().written.arguments
    }

    /// Returns its formula over its arguments, as it was written.
    pub fn body(self) -> &'static Expr {
        &self.function().written.body
    }

    /// Returns its body in built-in operators alone.
    pub fn inlined(self) -> &'static Expr {
        &self.function().inlined
    }

    /// Returns the text `name(a) = body`.
    pub fn text(self) -> String {
        let arguments = self.arguments();
        format!("{}({}) = {}", self.name(), arguments.join(", "), print(self.body(), arguments, Digits::All))
    }

    /// Returns the defined operators that `exprs` need, each after those that it needs itself.
    pub fn used_by<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<Self> {
        fn visit(expr: &Expr, used: &mut Vec<Defined>) {
            for defined in expr.defined() {
                if !used.contains(&defined) {
                    visit(defined.body(), used);
                    used.push(defined);
                }
            }
        }
        let mut used = Vec::new();
        exprs.into_iter().for_each(|expr| visit(expr, &mut used));
        used
    }

    pub(crate) const fn arity(self) -> usize {
        self.arity as usize
    }

    pub(crate) fn key(self) -> u64 {
        self.function().key
    }

    pub(crate) fn value(self, arguments: [f64; 3]) -> f64 {
        reference::value(self.inlined(), &arguments)
    }

    pub(crate) fn partials(self, arguments: [f64; 3]) -> [f64; 3] {
        let body = self.inlined();
        let mut partials = [0.0; 3];
        for (node, derivative) in body.nodes().iter().zip(reference::derivatives(body, &arguments)) {
            if let Node::Var(argument) = node {
                partials[*argument as usize] += derivative;
            }
        }
        partials
    }
}

impl TryFrom<Written> for Defined {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let Written { name, arguments, body } = &written;
        let arity = arguments.len();
        if !(1..=3).contains(&arity) || body.variables().any(|variable| variable >= arity) {
            return Err("must have one, two or three arguments".to_owned());
        }
        if let Some(unused) = (0..arity).find(|&argument| body.variables().all(|read| read != argument)) {
            return Err(format!("never reads its argument `{}`", arguments[unused]));
        }
        if body.inlined_size() > MAX_INLINED / 10 {
            return Err(format!("is past the limit of {} nodes, once written out", MAX_INLINED / 10));
        }
        let inlined = Lowered::inline(body).expr;
        let key = name.bytes().map(u64::from).chain(inlined.nodes().iter().map(Node::key)).fold(0, mix);
        let mut functions = FUNCTIONS.write().unwrap_or_else(PoisonError::into_inner);
        let known = functions.iter().position(|function| function.key == key && function.written == written);
        let index = known.unwrap_or_else(|| {
            functions.push(Box::leak(Box::new(Function { written, inlined, key })));
            functions.len() - 1
        });
        Ok(Self { index: index as u32, arity: arity as u8 })
    }
}

impl From<Defined> for Written {
    fn from(defined: Defined) -> Self {
        defined.function().written.clone()
    }
}

impl Expr {
    /// Returns each use of a defined operator.
    pub fn defined(&self) -> impl Iterator<Item = Defined> {
        self.nodes().iter().filter_map(|node| match node {
            Node::Op(Op::Defined(defined)) => Some(*defined),
            _ => None,
        })
    }

    /// Returns the first [special function](Op::is_special) that it calls, also through a defined operator.
    pub fn special_function(&self) -> Option<Op> {
        self.nodes().iter().find_map(|node| match *node {
            Node::Op(Op::Defined(defined)) => defined.inlined().special_function(),
            Node::Op(op) if op.is_special() => Some(op),
            _ => None,
        })
    }

    /// Returns its size with every defined operator written out, which can be vast.
    pub fn inlined_size(&self) -> usize {
        let total = |sizes: &mut dyn Iterator<Item = usize>| sizes.fold(0, usize::saturating_add);
        self.fold(|node, sizes: Vec<usize>| match node {
            Node::Op(Op::Defined(defined)) => {
                total(&mut defined.inlined().nodes().iter().map(|node| match node {
                    Node::Var(argument) => sizes[*argument as usize],
                    _ => 1,
                }))
            }
            _ => total(&mut sizes.into_iter().chain([1])),
        })
    }
}
