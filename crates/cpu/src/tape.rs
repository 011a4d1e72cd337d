//! Reverse-mode differentiation of one formula over one chunk of rows.
//!
//! The forward pass keeps every node's values. The backward pass visits only the nodes above
//! those whose derivative is wanted. A derivative that is infinite at a zero base counts as 0, so
//! a row such as `x = 0` in `x**c` leaves the other rows to fit `c`.

use evolute_core::{Expr, Node, Op, Parameters, small_power};
use fearless_simd::prelude::*;

use crate::buffer::Buffer;
use crate::level::{Isa, vectorized};
use crate::operators::{self, lanes};
use crate::real::{Real, Vector};

/// Rows in a chunk: the tape of a usual formula then fits in the first-level cache, or nearly.
pub(crate) const CHUNK: usize = 128;

pub(crate) type Lanes<T> = [T; CHUNK];

#[derive(Clone, Copy)]
struct Entry {
    node: Node,
    arguments: [u32; 3],
    /// The first node of the subtree.
    start: u32,
    wanted: bool,
    /// The node that holds this one's adjoint: an argument of a sum shares the sum's.
    adjoint: u32,
    /// The node that holds the derivative that is given out, which for a tied constant is a total.
    derivative: u32,
}

#[derive(Default)]
pub(crate) struct Tape<T> {
    entries: Vec<Entry>,
    values: Buffer<T>,
    adjoints: Buffer<T>,
    /// For a real power, the logarithm of its base.
    logs: Buffer<T>,
}

impl<T: Real> Tape<T> {
    /// Lays out `expr`, to be differentiated by the nodes at `wanted`.
    pub fn record(&mut self, expr: &Expr, wanted: impl IntoIterator<Item = usize>) {
        self.entries.clear();
        for (position, &node) in expr.nodes().iter().enumerate() {
            let mut entry = Entry {
                node,
                arguments: [0; 3],
                start: position as u32,
                wanted: false,
                adjoint: position as u32,
                derivative: 0,
            };
            for argument in entry.arguments[..node.arity()].iter_mut().rev() {
                *argument = entry.start - 1;
                entry.start = self.entries[*argument as usize].start;
            }
            self.entries.push(entry);
        }
        wanted.into_iter().for_each(|position| self.entries[position].wanted = true);
        for position in 0..expr.size() {
            let Entry { node, arguments, .. } = self.entries[position];
            self.entries[position].wanted |=
                arguments[..node.arity()].iter().any(|&argument| self.entries[argument as usize].wanted);
        }
        for position in (0..expr.size()).rev() {
            let Entry { node, arguments, adjoint, .. } = self.entries[position];
            self.entries[position].derivative = adjoint;
            let sharing = match node {
                Node::Op(Op::Add) => 2,
                Node::Op(Op::Sub) => 1,
                _ => 0,
            };
            arguments[..sharing]
                .iter()
                .for_each(|&argument| self.entries[argument as usize].adjoint = adjoint);
        }
        self.values.fit(expr.size() * CHUNK);
        self.adjoints.fit(expr.size() * CHUNK);
        self.logs.fit(expr.size() * CHUNK);
    }

    /// Makes room for the constant at `position` to [`Tape::absorb`] others, since its adjoint may be shared.
    pub fn separate(&mut self, position: usize) {
        self.entries[position].derivative = (self.entries.len() + position) as u32;
        self.adjoints.fit(2 * self.entries.len() * CHUNK);
    }

    /// Makes each tied constant's derivative the total over its copies, after [`Tape::backward`].
    #[inline(never)]
    pub fn absorb<S: Isa>(&mut self, simd: S, parameters: &Parameters) {
        let (entries, adjoints) = (&self.entries, self.adjoints.as_chunks_mut::<CHUNK>().0);
        let leader = |index: usize| entries[parameters.positions()[index]];
        for &(_, index) in parameters.copies() {
            adjoints[leader(index).derivative as usize] = adjoints[leader(index).adjoint as usize];
        }
        for &(copy, index) in parameters.copies() {
            let more = adjoints[entries[copy].adjoint as usize];
            let total = &mut adjoints[leader(index).derivative as usize];
            vectorized!(simd, lanes!(simd, total, total, more in more => total + more));
        }
    }

    /// Takes the present constants of the recorded formula.
    #[inline(never)]
    pub fn set_constants<S: Isa>(&mut self, simd: S, expr: &Expr) {
        let values = self.values.as_chunks_mut::<CHUNK>().0;
        vectorized!(simd, {
            for ((entry, &node), values) in self.entries.iter_mut().zip(expr.nodes()).zip(values) {
                if let Node::Const(value) = node {
                    entry.node = node;
                    lanes!(simd, values, _ => SimdBase::splat(simd, T::of(value)));
                }
            }
        })
    }

    /// The values of the subtree at `position`, after [`Tape::forward`] on `columns`.
    #[inline(always)]
    pub fn values<'a>(&'a self, position: usize, columns: &'a [Lanes<T>]) -> &'a Lanes<T> {
        operand(&self.entries, self.values.as_chunks().0, columns, position as u32)
    }

    /// The derivative by a wanted node, after [`Tape::backward`].
    #[inline(always)]
    pub fn adjoint(&self, position: usize) -> &Lanes<T> {
        &self.adjoints.as_chunks().0[self.entries[position].derivative as usize]
    }

    /// The roots of the subtrees that the formula divides by.
    pub fn divisors(&self) -> impl Iterator<Item = usize> {
        self.entries.iter().filter_map(|entry| {
            let [left, right, _] = entry.arguments.map(|argument| argument as usize);
            match (entry.node, self.entries[right].node) {
                (Node::Op(Op::Div), _) => Some(right),
                (Node::Op(Op::Pow), Node::Const(exponent)) if exponent < 0.0 => Some(left),
                _ => None,
            }
        })
    }

    #[inline(never)]
    pub fn forward<S: Isa>(&mut self, simd: S, columns: &[Lanes<T>]) {
        let (entries, values) = (&self.entries[..], self.values.as_chunks_mut::<CHUNK>().0);
        let logs = self.logs.as_chunks_mut::<CHUNK>().0;
        vectorized!(simd, move {
            for (position, entry) in entries.iter().enumerate() {
                let Node::Op(op) = entry.node else { continue };
                let (known, rest) = values.split_at_mut(position);
                let out = &mut rest[0];
                let [first, second, third] = entry.arguments;
                let (left, right) =
                    (operand(entries, known, columns, first), operand(entries, known, columns, second));
                match (op, entries[second as usize].node) {
                    (Op::Add, _) => lanes!(simd, out, _, a in left, b in right => a + b),
                    (Op::Sub, _) => lanes!(simd, out, _, a in left, b in right => a - b),
                    (Op::Mul, _) => lanes!(simd, out, _, a in left, b in right => a * b),
                    (Op::Div, _) => lanes!(simd, out, _, a in left, b in right => a / b),
                    (Op::Pow, Node::Const(2.0)) => lanes!(simd, out, _, a in left => a * a),
                    // Half the cost of `pow`, for a few ulp, and the derivative needs the logarithm anyway.
                    (Op::Pow, exponent) if is_real(exponent) => {
                        lanes!(simd, &mut logs[position], _, a in left => a);
                        operators::unary(simd, Op::Log, &mut logs[position]);
                        lanes!(simd, out, _, log in logs[position], b in right => log * b);
                        operators::unary(simd, Op::Exp, out);
                    }
                    (_, exponent) => {
                        lanes!(simd, out, _, a in left => a);
                        let small =
                            if let Node::Const(exponent) = exponent { small_power(exponent) } else { None };
                        match (op, small) {
                            (Op::Pow, Some((n, root))) => operators::power(simd, n, root, out),
                            (Op::Where, _) => {
                                operators::select(simd, out, right, operand(entries, known, columns, third))
                            }
                            _ if op.arity() == 3 => {
                                operators::ternary(op, out, right, operand(entries, known, columns, third))
                            }
                            _ if op.arity() == 2 => operators::binary(simd, op, out, right),
                            _ => operators::unary(simd, op, out),
                        }
                    }
                }
            }
        })
    }

    /// Carries `seed`, the adjoint of the root, down to the wanted nodes.
    #[inline(never)]
    pub fn backward<S: Isa>(&mut self, simd: S, columns: &[Lanes<T>], seed: &Lanes<T>) {
        let (entries, values) = (&self.entries[..], self.values.as_chunks::<CHUNK>().0);
        let (adjoints, logs) = (self.adjoints.as_chunks_mut::<CHUNK>().0, self.logs.as_chunks::<CHUNK>().0);
        vectorized!(simd, move {
            let [zero, one] = [Vector::<S, T>::splat(simd, T::of(0.0)), Vector::<S, T>::splat(simd, T::of(1.0))];
            lanes!(simd, &mut adjoints[entries.len() - 1], _, seed in seed => seed);
            for (position, entry) in entries.iter().enumerate().rev().filter(|(_, entry)| entry.wanted) {
                let Node::Op(op) = entry.node else { continue };
                let (below, above) = adjoints.split_at_mut(position);
                let (from, own) = (&above[entry.adjoint as usize - position], &values[position]);
                let [first, second, third] = entry.arguments;
                let (left, right) =
                    (operand(entries, values, columns, first), operand(entries, values, columns, second));
                for (index, &argument) in entry.arguments[..op.arity()].iter().enumerate() {
                    let Entry { wanted, adjoint, .. } = entries[argument as usize];
                    if !wanted || adjoint != argument {
                        continue;
                    }
                    let out = &mut below[argument as usize];
                    match (op, index) {
                        (Op::Sub | Op::Neg, _) => lanes!(simd, out, _, g in from => -g),
                        (Op::Mul, 0) => lanes!(simd, out, _, g in from, b in right => g * b),
                        (Op::Mul, _) => lanes!(simd, out, _, g in from, a in left => g * a),
                        (Op::Div, 0) | (Op::Log, _) => {
                            lanes!(simd, out, _, g in from, b in if op == Op::Div { right } else { left } => g / b)
                        }
                        (Op::Div, _) => lanes!(simd, out, _, g in from, v in own, b in right => -g * v / b),
                        (Op::Pow, 0) if entries[second as usize].node == Node::Const(2.0) => {
                            lanes!(simd, out, _, g in from, a in left => g * (a + a))
                        }
                        (Op::Pow, 0) => {
                            lanes!(simd, out, _, g in from, v in own, a in left, b in right => a.simd_eq(zero).select(zero, g * b * v / a))
                        }
                        (Op::Pow, _) if is_real(entries[second as usize].node) => {
                            lanes!(simd, out, _, g in from, v in own, log in logs[position] => v.simd_eq(zero).select(zero, g * v * log));
                        }
                        (Op::Sqrt, _) => {
                            lanes!(simd, out, _, g in from, v in own => v.simd_eq(zero).select(zero, g / (v + v)))
                        }
                        (Op::Exp, _) => lanes!(simd, out, _, g in from, v in own => g * v),
                        (Op::Tanh, _) => {
                            lanes!(simd, out, _, g in from, v in own => g * (one - v * v))
                        }
                        (Op::Pow | Op::Sin | Op::Cos, _) => {
                            lanes!(simd, out, _, a in left => a);
                            operators::unary(
                                simd,
                                if op == Op::Pow {
                                    Op::Log
                                } else if op == Op::Sin {
                                    Op::Cos
                                } else {
                                    Op::Sin
                                },
                                out,
                            );
                            match op {
                                Op::Pow => {
                                    lanes!(simd, out, log, g in from, v in own => v.simd_eq(zero).select(zero, g * v * log))
                                }
                                Op::Sin => lanes!(simd, out, cosine, g in from => g * cosine),
                                _ => lanes!(simd, out, sine, g in from => -g * sine),
                            }
                        }
                        _ => {
                            let arguments = [left, right, operand(entries, values, columns, third)];
                            by_the_table(op, arguments, own, from, &entry.arguments[..op.arity()], below);
                            break;
                        }
                    }
                }
            }
        })
    }
}

/// Whether an exponent is a constant that is no multiple of a half.
#[inline(always)]
fn is_real(exponent: Node) -> bool {
    matches!(exponent, Node::Const(value) if (2.0 * value).fract() != 0.0)
}

#[inline(always)]
fn operand<'a, T>(
    entries: &[Entry],
    values: &'a [Lanes<T>],
    columns: &'a [Lanes<T>],
    position: u32,
) -> &'a Lanes<T> {
    match entries[position as usize].node {
        Node::Var(column) => &columns[column as usize],
        _ => &values[position as usize],
    }
}

/// Sets the adjoints at the `places` of all the arguments of a rarely used operator, a row at a time.
#[inline(never)]
fn by_the_table<T: Real>(
    op: Op,
    arguments: [&Lanes<T>; 3],
    own: &Lanes<T>,
    from: &Lanes<T>,
    places: &[u32],
    adjoints: &mut [Lanes<T>],
) {
    for row in 0..CHUNK {
        let partials = op.partials(arguments.map(|values| values[row].wide()), own[row].wide());
        for (&place, partial) in places.iter().zip(partials) {
            adjoints[place as usize][row] = T::of(from[row].wide() * partial);
        }
    }
}
