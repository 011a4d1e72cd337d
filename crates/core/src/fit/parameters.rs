//! Which constants of a formula are fitted, and which of those it is linear in.

use std::ops::Range;

use crate::{Expr, Node, Op};

/// Parameters are the constants to fit. The coefficients of the top-level terms come first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters {
    positions: Vec<usize>,
    /// Each constant that is not linear is owned by the coefficient of the term that it lies in.
    owners: Vec<Option<usize>>,
    copies: Vec<(usize, usize)>,
}

impl Parameters {
    /// Selects the constants of `expr` for which `free(position, value)` holds.
    pub fn of(expr: &Expr, free: impl Fn(usize, f64) -> bool) -> Self {
        let is_free = |position| expr.constant_at(position).is_some_and(|value| free(position, value));
        let mut positions = Vec::with_capacity(expr.size() / 2 + 1);
        let mut inner = Vec::new();
        for term in terms(expr) {
            let coefficient = coefficient(expr, term.end - 1, &is_free);
            let owner = coefficient.map(|_| positions.len());
            positions.extend(coefficient);
            inner.extend(
                term.filter(|&position| is_free(position) && Some(position) != coefficient)
                    .map(|position| (position, owner)),
            );
        }
        positions.extend(inner.iter().map(|&(position, _)| position));
        Self { positions, owners: inner.into_iter().map(|(_, owner)| owner).collect(), copies: Vec::new() }
    }

    /// Works as [`Parameters::of`], but a subtree that is repeated is one reused value, so each constant in
    /// it is one parameter. The parameter stands in the first of them, and has copies.
    pub fn tied(expr: &Expr, free: impl Fn(usize, f64) -> bool) -> Self {
        let nodes = expr.nodes();
        let mut leaders: Vec<usize> = (0..nodes.len()).collect();
        // A constant is in a repeated subtree exactly when the subtree of its parent is repeated.
        let parents = expr.arguments().into_iter().enumerate().filter(|(root, arguments)| {
            arguments[..nodes[*root].arity()].iter().any(|&argument| expr.constant_at(argument).is_some())
        });
        let spans: Vec<_> = parents.map(|(root, _)| expr.span(root)).collect();
        for (index, span) in spans.iter().enumerate() {
            if let Some(first) =
                spans[..index].iter().find(|first| nodes[(*first).clone()] == nodes[span.clone()])
            {
                span.clone()
                    .zip(first.clone())
                    .for_each(|(copy, original)| leaders[copy] = leaders[original]);
            }
        }
        let is_free = |position: usize| expr.constant_at(position).is_some_and(|value| free(position, value));
        let copies: Vec<usize> = (0..nodes.len()).filter(|&at| leaders[at] != at && is_free(at)).collect();
        let is_tied = |at: usize| copies.iter().any(|&copy| copy == at || leaders[copy] == at);
        let mut parameters = Self::of(expr, |position, value| free(position, value) && !is_tied(position));
        for &copy in &copies {
            let index =
                parameters.positions.iter().position(|at| *at == leaders[copy]).unwrap_or_else(|| {
                    parameters.positions.push(leaders[copy]);
                    parameters.owners.push(None);
                    parameters.positions.len() - 1
                });
            parameters.copies.push((copy, index));
        }
        parameters
    }

    /// Makes a parameter for each list of `places`, whose constants are one value. Here a linear parameter
    /// may have copies, and may stand anywhere, such as in a sum that is divided by something.
    pub fn named(expr: &Expr, places: &[&[usize]]) -> Self {
        let mut is_linear = vec![false; expr.size()];
        let (mut ordered, others): (Vec<&[usize]>, Vec<&[usize]>) = places.iter().partition(|places| {
            places.iter().for_each(|&place| is_linear[place] = true);
            let linear = is_linear_in(expr, &is_linear);
            places.iter().for_each(|&place| is_linear[place] = linear);
            linear
        });
        let owner_at = |place: &usize| {
            let term = terms(expr).find(|term| term.contains(place))?;
            let coefficient = coefficient(expr, term.end - 1, &|position| is_linear[position])?;
            ordered.iter().position(|places| places.contains(&coefficient))
        };
        let owner = |places: &&[usize]| {
            places
                .iter()
                .map(owner_at)
                .reduce(|first, next| if first == next { first } else { None })
                .flatten()
        };
        let owners = others.iter().map(owner).collect();
        ordered.extend(others);
        let copies = ordered
            .iter()
            .enumerate()
            .flat_map(|(index, places)| places[1..].iter().map(move |&place| (place, index)));
        Self { positions: ordered.iter().map(|places| places[0]).collect(), owners, copies: copies.collect() }
    }

    /// Returns the same parameters, with each constant at its `places`, of which it has at least one.
    pub(crate) fn moved<I: Iterator<Item = usize>>(&self, places: impl Fn(usize) -> I) -> Self {
        let mut copies = Vec::new();
        let first = |(index, &position): (usize, &usize)| {
            let mut places = places(position);
            let first = places.next().expect("a parameter stands somewhere");
            copies.extend(places.map(|place| (place, index)));
            first
        };
        let positions = self.positions.iter().enumerate().map(first).collect();
        copies.extend(
            self.copies.iter().flat_map(|&(copy, index)| places(copy).map(move |place| (place, index))),
        );
        Self { positions, owners: self.owners.clone(), copies }
    }

    pub(crate) fn without_copies(self) -> Self {
        Self { copies: Vec::new(), ..self }
    }

    /// Returns the position of each further copy of a parameter, and that parameter's index.
    #[inline]
    pub fn copies(&self) -> &[(usize, usize)] {
        &self.copies
    }

    /// Returns the present value of each parameter in `expr`.
    pub fn values(&self, expr: &Expr) -> Vec<f64> {
        self.positions.iter().filter_map(|&position| expr.constant_at(position)).collect()
    }

    /// Writes `values` into `expr`, unless one is not finite, and says whether it did.
    pub fn store(&self, expr: &mut Expr, values: &[f64]) -> bool {
        let finite = values.iter().all(|value| value.is_finite());
        if finite {
            self.positions
                .iter()
                .zip(values)
                .for_each(|(&position, &value)| expr.set_constant(position, value));
            self.copies.iter().for_each(|&(position, index)| expr.set_constant(position, values[index]));
        }
        finite
    }

    /// Returns where each constant stands in the formula.
    #[inline]
    pub fn positions(&self) -> &[usize] {
        &self.positions
    }

    /// Returns how many constants there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.positions.len()
    }

    /// Returns how many of the first constants the formula is linear in, all at once.
    #[inline]
    pub fn linear(&self) -> usize {
        self.positions.len() - self.owners.len()
    }

    /// Returns the linear constant that multiplies the term in which the other constant `index` lies.
    pub fn owner(&self, index: usize) -> Option<usize> {
        self.owners[index - self.linear()]
    }
}

/// Returns the positions of each top-level term, from the last to the first.
fn terms(expr: &Expr) -> impl Iterator<Item = Range<usize>> {
    let mut end = expr.size();
    // In postfix order, walking back from the root meets each sum and then its terms.
    std::iter::from_fn(move || {
        let root = expr.nodes()[..end]
            .iter()
            .rposition(|node| !matches!(node, Node::Op(Op::Add | Op::Sub | Op::Neg)))?;
        let term = expr.span(root);
        end = term.start;
        Some(term)
    })
}

/// Says whether `expr` is linear in all the `chosen` leaves at once.
fn is_linear_in(expr: &Expr, chosen: &[bool]) -> bool {
    let mut holds = chosen.to_vec();
    expr.arguments().into_iter().enumerate().all(|(position, arguments)| {
        let Node::Op(op) = expr.nodes()[position] else { return true };
        let [first, second, third] = [0, 1, 2].map(|index| index < op.arity() && holds[arguments[index]]);
        holds[position] = first || second || third;
        match op {
            Op::Add | Op::Sub | Op::Neg => true,
            Op::Mul => !(first && second),
            Op::Div => !second,
            Op::Where => !first,
            _ => !holds[position],
        }
    })
}

/// Returns a free constant that multiplies the whole subtree at `root`.
fn coefficient(expr: &Expr, root: usize, is_free: &impl Fn(usize) -> bool) -> Option<usize> {
    let left = || expr.span(root - 1).start - 1;
    match expr.nodes()[root] {
        Node::Op(Op::Mul) => {
            coefficient(expr, left(), is_free).or_else(|| coefficient(expr, root - 1, is_free))
        }
        Node::Op(Op::Div) => coefficient(expr, left(), is_free),
        Node::Op(Op::Neg) => coefficient(expr, root - 1, is_free),
        _ => is_free(root).then_some(root),
    }
}
