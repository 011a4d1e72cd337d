//! Short products of simple factors, the cheapest first.
//!
//! A search on noisy rates may miss a plain term that a simulation would show, so the finish tries these beside the
//! search's own. The constants inside them are only starts.

use std::collections::HashSet;

use evolute_core::{Expr, Interval, Op, median};

use super::{Points, Term};

/// A start is moved by this share, so that it is no round number and is fitted.
const NUDGE: f64 = 1.0 + 3.3e-7;
/// A wave's argument is taken as an angle if it spans at least so many radians, and at most the second number.
const ANGLE: [f64; 2] = [0.3, 300.0];
/// A product has at most so many factors.
const MOST_FACTORS: usize = 5;

impl Points<'_> {
    /// The simple functions of each variable that are finite on the points.
    fn factors(&self) -> Vec<Expr> {
        let is_angle =
            |&Interval { low, high }: &Interval| high - low > ANGLE[0] && high.max(-low) < ANGLE[1];
        let mut factors = Vec::new();
        for (variable, (column, range)) in self.columns.iter().zip(&self.ranges).enumerate() {
            let x = || Expr::variable(variable);
            let of = |op: Op| x().apply(op, &[]);
            let largest = range.high.max(-range.low) * NUDGE;
            let typical =
                median(column.iter().map(|value| value.abs()).collect()).unwrap_or(0.0).max(0.05 * largest)
                    * NUDGE;
            if range.low == range.high {
                continue;
            }
            factors.extend([
                x(),
                (x() * (-2.0 / largest)).apply(Op::Exp, &[]),
                (x() / largest).apply(Op::Exp, &[]),
            ]);
            factors.push((x().pow(2.0) + typical * typical).pow(-1.0));
            if range.low >= 0.0 {
                factors.extend([of(Op::Sqrt), (x() + typical).pow(-1.0), (x() + 0.15 * typical).pow(-1.0)]);
            }
            // These are a switch in the middle of the range, and dry friction.
            let steepness = 4.0 * NUDGE / (range.high - range.low);
            let switch = match range.low * range.high {
                0.0.. => x() * steepness + -steepness * (range.low + range.high) / 2.0,
                _ => x() * (10.0 * steepness),
            };
            factors.push(switch.apply(Op::Tanh, &[]));
            if range.low > 0.0 {
                factors.push(of(Op::Log));
            }
            factors.push(if range.low * range.high > 0.0 { x().pow(-1.0) } else { of(Op::Abs) });
            if is_angle(range) {
                factors.extend([of(Op::Sin), of(Op::Cos)]);
                let others = (0..variable).filter(|&other| is_angle(&self.ranges[other]));
                factors.extend(others.map(|other| (Expr::variable(other) - x()).apply(Op::Sin, &[])));
            }
        }
        factors
    }

    /// The cheapest so many products of the `seeds` with up to so many factors.
    fn products(&self, seeds: &[Term], factors: usize, most: usize) -> Vec<Term> {
        let simple = Vec::from_iter(self.factors().iter().filter_map(|factor| self.term(factor)));
        let mut seen: HashSet<u64> = seeds.iter().map(Term::fingerprint).collect();
        let mut kept: Vec<Term> = Vec::new();
        let mut latest = seeds.to_vec();
        for _ in 0..factors {
            let mut pairs = Vec::from_iter(
                latest.iter().flat_map(|term| simple.iter().map(move |factor| (term, factor))),
            );
            pairs.sort_by(|a, b| (a.0.price + a.1.price).total_cmp(&(b.0.price + b.1.price)));
            let products = pairs
                .into_iter()
                .take(4 * most)
                .filter_map(|(term, factor)| self.term(&(term.expr.clone() * factor.expr.clone())));
            latest = products.filter(|product| seen.insert(product.fingerprint())).collect();
            kept.extend(latest.iter().cloned());
            kept.sort_by(|a, b| a.price.total_cmp(&b.price));
            kept.truncate(most);
            let dearest = kept.last().map_or(0.0, |term| term.price);
            latest.retain(|term| term.price <= dearest);
        }
        kept
    }

    /// The constant, and the cheapest so many products.
    pub fn library(&self, most: usize) -> Vec<Term> {
        let mut terms = Vec::from_iter(self.term(&Expr::constant(1.0)));
        terms.extend(self.products(&terms, MOST_FACTORS, most));
        terms
    }

    /// The cheapest so many terms that are one of `terms` with one more factor.
    pub fn neighbours(&self, terms: &[Term], most: usize) -> Vec<Term> {
        self.products(terms, 1, most)
    }
}
