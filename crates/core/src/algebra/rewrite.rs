//! Other ways to write one normal form: factorised, multiplied out, or with its numbers moved.

use super::normal_form::{Base, Factor, Sum, Term};
use crate::Op;

/// Multiplying out more terms than this is never a step towards a short formula.
const MAX_TERMS: usize = 12;

impl Sum {
    fn for_each_inner(&mut self, visit: impl Fn(&mut Sum) + Copy) {
        for factor in self.terms.iter_mut().flat_map(|term| &mut term.factors) {
            match &mut factor.base {
                Base::Var(_) => {}
                Base::Group(sum) => visit(sum),
                Base::Call(_, arguments) => arguments.iter_mut().for_each(visit),
            }
        }
    }

    /// Takes out the factor that most terms share, again and again.
    pub(super) fn factorise(&mut self) {
        loop {
            let sharers =
                |factor: &Factor| self.terms.iter().filter(|term| term.factors.contains(factor)).count();
            let shared =
                self.terms.iter().flat_map(|term| &term.factors).max_by_key(|factor| sharers(factor));
            let Some(shared) = shared.filter(|factor| sharers(factor) > 1).cloned() else { break };
            let mut rest = Sum::default();
            for mut term in self.terms.extract_if(.., |term| term.factors.contains(&shared)) {
                term.factors.retain(|factor| *factor != shared);
                rest = rest.plus(term.into());
            }
            rest.factorise();
            let mut term = Term::from(rest);
            term.multiply(shared);
            *self = std::mem::take(self).plus(term.into());
        }
        self.for_each_inner(Sum::factorise);
    }

    /// Multiplies each term into one of its brackets.
    pub(super) fn expand(&mut self) {
        for mut term in std::mem::take(&mut self.terms) {
            let bracket = term.factors.iter().find_map(|factor| match &factor.base {
                Base::Group(sum) if factor.exponent == 1.0 || factor.exponent == 2.0 => Some(sum.clone()),
                _ => None,
            });
            let parts = match bracket.filter(|sum| self.terms.len() + sum.terms.len() <= MAX_TERMS) {
                Some(sum) => {
                    term.multiply(Factor::new(Base::Group(sum.clone()), -1.0));
                    sum.terms.into_iter().chain([Term::number(sum.constant)]).collect()
                }
                None => vec![Term::number(1.0)],
            };
            *self = parts
                .into_iter()
                .fold(std::mem::take(self), |sum, part| sum.plus(term.clone().times(part).into()));
        }
    }

    /// Moves numbers between each bracket and its term so that as many as can be are 1, and as
    /// few as can be are negative. The result is for writing out: it is no longer normal.
    pub(super) fn move_constants(&mut self) {
        self.for_each_inner(Sum::move_constants);
        for term in &mut self.terms {
            for factor in term.factors.iter_mut().filter(|factor| factor.exponent == 1.0) {
                if let Base::Call(op, arguments) = &mut factor.base {
                    term.coefficient = move_into_call(term.coefficient, *op, arguments);
                }
            }
            term.coefficient = round_to_unit(term.coefficient);
            for factor in &mut term.factors {
                let Base::Group(sum) = &mut factor.base else { continue };
                let numbers = || sum.terms.iter().map(|term| term.coefficient);
                let outer = |divisor: f64| round_to_unit(term.coefficient * divisor.powf(factor.exponent));
                let cost = |divisor: &f64| {
                    let written = numbers()
                        .chain([outer(*divisor) * divisor])
                        .filter(|number| round_to_unit(number / divisor).abs() != 1.0);
                    let negative = numbers().chain([sum.constant]).filter(|number| number / divisor < 0.0);
                    (written.count(), negative.count() + usize::from(outer(*divisor) < 0.0))
                };
                let sizes = [1.0].into_iter().chain(numbers()).map(f64::abs);
                let divisors =
                    sizes.flat_map(|size| [size, -size]).filter(|divisor| outer(*divisor).is_normal());
                if let Some(divisor) = divisors.min_by_key(cost) {
                    term.coefficient = outer(divisor);
                    sum.divide(divisor);
                    sum.terms.iter_mut().for_each(|term| term.coefficient = round_to_unit(term.coefficient));
                }
            }
        }
    }
}

/// Moves a number between a coefficient and the arguments of the function that it multiplies,
/// where only one of the two is needed. Returns the coefficient that is left.
fn move_into_call(coefficient: f64, op: Op, arguments: &mut [Sum]) -> f64 {
    match (op, arguments) {
        (Op::Exp, [argument]) if argument.constant != 0.0 => {
            argument.constant += coefficient.abs().ln();
            coefficient.signum()
        }
        (Op::Where, [_, branches @ ..])
            if branches.iter().flat_map(|sum| &sum.terms).all(|term| term.coefficient.abs() != 1.0) =>
        {
            branches.iter_mut().for_each(|branch| branch.scale(coefficient));
            1.0
        }
        (Op::Pow, [base, exponent]) if base.terms.is_empty() && base.constant > 0.0 => {
            let lead = exponent.terms.first().map_or(1.0, |term| term.coefficient.abs());
            if base.constant.powf(lead).is_normal() {
                base.constant = base.constant.powf(lead);
                exponent.divide(lead);
            }
            coefficient
        }
        (Op::Min | Op::Max | Op::Less | Op::LessEqual, sides) => {
            if op.is_comparison() && sides[1].constant != 0.0 {
                sides[1].constant -= std::mem::take(&mut sides[0].constant);
            }
            let lead =
                sides.iter().flat_map(|sum| &sum.terms).next().map_or(1.0, |term| term.coefficient.abs());
            sides.iter_mut().for_each(|side| side.divide(lead));
            if op.is_comparison() { coefficient } else { coefficient * lead }
        }
        _ => coefficient,
    }
}

/// Undoes the rounding that moving a number about leaves in a 1.
fn round_to_unit(number: f64) -> f64 {
    if (number.abs() - 1.0).abs() < 8.0 * f64::EPSILON { number.signum() } else { number }
}
