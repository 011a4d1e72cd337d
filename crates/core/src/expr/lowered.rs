//! A formula written out from a shorter one, in which one constant may have come to stand in
//! several places. Backends fit the long form, and the result is carried back to the short one.

use crate::{Expr, Node, Op, Parameters};

/// A lowered formula knows, for each of its nodes, which node of its source has the same value.
#[derive(Clone, Debug)]
pub struct Lowered {
    /// This is the long form.
    pub expr: Expr,
    origins: Vec<Option<u32>>,
}

/// This is a piece of a [`Lowered`] formula.
pub type Traced = Vec<(Node, Option<u32>)>;

impl Lowered {
    /// Builds it from nodes in postfix order, each with its position in the source if it has one.
    pub fn new(traced: Traced) -> Self {
        let (nodes, origins) = traced.into_iter().unzip();
        Self { expr: Expr::new(nodes), origins }
    }

    /// Returns `source` with its defined operators written out.
    pub fn inline(source: &Expr) -> Self {
        Self::inlining(source.nodes().iter().copied().zip((0..).map(Some)))
    }

    /// Returns this formula with its defined operators written out, still traced to its own source.
    pub fn inlined(self) -> Self {
        if self.expr.defined().next().is_none() {
            return self;
        }
        Self::inlining(self.expr.nodes().iter().copied().zip(self.origins))
    }

    fn inlining(nodes: impl Iterator<Item = (Node, Option<u32>)>) -> Self {
        // Where each finished subtree starts.
        let mut traced = Traced::new();
        let mut starts = Vec::new();
        for (node, origin) in nodes {
            let first = starts.len() - node.arity();
            starts.push(traced.len());
            if let Node::Op(Op::Defined(defined)) = node {
                let bounds = &starts[first..];
                let start = starts[first];
                let arguments = traced.split_off(start);
                for &node in defined.inlined().nodes() {
                    match node {
                        Node::Var(at) => {
                            let at = at as usize;
                            traced.extend(&arguments[bounds[at] - start..bounds[at + 1] - start]);
                        }
                        _ => traced.push((node, None)),
                    }
                }
                if let Some((Node::Op(_), root)) = traced.last_mut() {
                    *root = origin;
                }
            } else {
                traced.push((node, origin));
            }
            starts.truncate(first + 1);
        }
        Self::new(traced)
    }

    /// Returns the positions that the source's node at `position` has come to.
    pub fn places(&self, position: usize) -> impl Iterator<Item = usize> {
        (0..self.origins.len()).filter(move |&place| self.origins[place] == Some(position as u32))
    }

    /// Returns the source's `parameters` in the long form, in the same order. Each must have come to some
    /// place.
    pub fn parameters(&self, parameters: &Parameters) -> Parameters {
        parameters.moved(|position| self.places(position))
    }

    /// Returns the source's constants at `positions` as parameters, ordered by the part that they play in the
    /// long form. Those that play none are left out.
    pub fn source_parameters(&self, positions: impl Iterator<Item = usize>) -> Parameters {
        let places: Vec<Vec<usize>> = positions.map(|position| self.places(position).collect()).collect();
        let places: Vec<&[usize]> =
            places.iter().map(Vec::as_slice).filter(|places| !places.is_empty()).collect();
        let origin = |place: usize| self.origins[place].map(|origin| origin as usize).into_iter();
        Parameters::named(&self.expr, &places).without_copies().moved(origin)
    }
}
