//! Products of powers of the inputs that have a given dimension, and those that have none
//! (Buckingham's groups).
//!
//! Gaussian elimination over the inputs in a random order gives a product from which no factor can be
//! dropped. So nothing is enumerated, and a wide table costs no more than a narrow one.

use evolute_core::{Expr, Rng};

use super::{Dimension, Dimensions};
use crate::genome::is_round;

/// The most variables from which one set of independent groups is made.
const MOST_VARIABLES: usize = 12;

/// Columns, each with an exponent.
type Powers = Vec<(usize, f64)>;

#[derive(Clone)]
pub(crate) struct Products {
    pub(super) inputs: Vec<Dimension>,
    pub target: Dimension,
    variables: Vec<usize>,
    positive: Vec<usize>,
    /// The usual magnitude of each column.
    typical: Vec<f64>,
    /// Dimensionless products, the shortest first.
    groups: Vec<Powers>,
}

impl Dimensions {
    /// Whether a consistent formula can be made of `variables`, of which some are `positive`.
    pub fn can_reach(&self, variables: &[usize], positive: &[usize]) -> bool {
        Products::new(self, variables, positive, Vec::new()).reaches_target()
    }

    /// Whether a consistent formula over `variables` can depend on `column`.
    pub fn can_use(&self, variables: &[usize], column: usize) -> bool {
        let products = Products::new(self, &[], &[], Vec::new());
        let others: Vec<usize> = variables.iter().copied().filter(|other| *other != column).collect();
        products.solve(&others, self.inputs[column]).is_some()
            || products.solve(&others, self.target).is_none()
    }
}

impl Products {
    pub fn new(dimensions: &Dimensions, variables: &[usize], positive: &[usize], typical: Vec<f64>) -> Self {
        let mut products = Self {
            inputs: dimensions.inputs.clone(),
            target: dimensions.target,
            variables: variables.to_vec(),
            positive: positive.to_vec(),
            typical,
            groups: Vec::new(),
        };
        let rng = &mut Rng::stream(0, &[]);
        let count = variables.len();
        let group = |draw: usize| products.group_of(variables[draw % count], &shuffled(variables, rng));
        let mut groups: Vec<Powers> = (0..(60 * count).min(600 + 4 * count)).filter_map(group).collect();
        groups.sort_by(|a, b| (length(a), a).partial_cmp(&(length(b), b)).expect("exponents are finite"));
        groups.dedup();
        groups.truncate(64.max(2 * count));
        products.groups = groups;
        products
    }

    pub fn reaches_target(&self) -> bool {
        let rng = &mut Rng::stream(0, &[]);
        (0..20).any(|_| self.powers(self.target, None, rng).is_some())
    }

    /// The dimension `wanted` from the first of `order` that can make it.
    fn solve(&self, order: &[usize], wanted: Dimension) -> Option<Powers> {
        // A row is a dimension, and its recipe: the exponent of each of the chosen columns.
        type Row = (Dimension, Dimension);
        let reduce = |(dimension, recipe): Row, &(pivot, row): &(usize, Row)| {
            let factor = -dimension.0[pivot] / row.0.0[pivot];
            (dimension.times(row.0, factor), recipe.times(row.1, factor))
        };
        let mut rows = Vec::new();
        let mut chosen = Vec::new();
        let mut rest = (wanted, Dimension::default());
        let mut order = order.iter();
        while !rest.0.is_pure() {
            let &column = order.next()?;
            let mut row = rows.iter().fold((self.inputs[column], Dimension::default()), reduce);
            if let Some(pivot) = row.0.0.iter().position(|exponent| exponent.abs() > 1e-6) {
                *row.1.0.get_mut(chosen.len())? = 1.0;
                rest = reduce(rest, &(pivot, row));
                rows.push((pivot, row));
                chosen.push(column);
            }
        }
        let rounded = |exponent: f64| {
            let round = (6.0 * exponent).round() / 6.0;
            if (round - exponent).abs() < 1e-6 { round } else { exponent }
        };
        let exponents = rest.1.0.map(|exponent| rounded(-exponent));
        Some(chosen.into_iter().zip(exponents).filter(|(_, exponent)| *exponent != 0.0).collect())
    }

    /// A short product of the dimension `wanted`. It seldom reads what `beside` reads, which it might cancel.
    fn powers(&self, wanted: Dimension, beside: Option<&Expr>, rng: &mut Rng) -> Option<Powers> {
        let allowed = |&(column, exponent): &(usize, f64)| {
            is_round(exponent) && (exponent.fract() == 0.0 || self.positive.contains(&column))
        };
        let draws = 1 + rng.below(3);
        let beside = if beside.is_some() && rng.chance(0.75) { beside } else { None };
        let draw = |_| {
            let mut order = shuffled(&self.variables, rng);
            order.sort_by_key(|&column| {
                beside.is_some_and(|expr| expr.variables().any(|read| read == column))
            });
            self.solve(&order, wanted).filter(|powers| powers.iter().all(allowed))
        };
        (0..8).filter_map(draw).take(draws).min_by_key(length)
    }

    /// As [`Products::powers`], as a formula and with its usual magnitude.
    pub fn product(&self, wanted: Dimension, beside: Option<&Expr>, rng: &mut Rng) -> Option<(Expr, f64)> {
        let powers = self.powers(wanted, beside, rng)?;
        let size = powers.iter().map(|&(column, exponent)| self.typical[column].powf(exponent)).product();
        Some((written(&powers, 1.0), size))
    }

    /// The group of `column` with the first of `others` that make one, in whole powers.
    fn group_of(&self, column: usize, others: &[usize]) -> Option<Powers> {
        let others: Vec<usize> = others.iter().copied().filter(|other| *other != column).collect();
        let mut powers = self.solve(&others, self.inputs[column].power(-1.0))?;
        powers.push((column, 1.0));
        powers.sort_by_key(|(column, _)| *column);
        let makes_whole =
            |factor: &f64| powers.iter().all(|(_, exponent)| (factor * exponent).fract() == 0.0);
        let factor = [1.0, 2.0, 3.0, 6.0].into_iter().find(makes_whole)?.copysign(powers[0].1);
        Some(powers.into_iter().map(|(column, exponent)| (column, factor * exponent)).collect())
    }

    /// A random dimensionless product, if there is any.
    pub fn group(&self, rng: &mut Rng) -> Option<Expr> {
        let count = self.groups.len();
        if count == 0 {
            return None;
        }
        let one = |rng: &mut Rng| {
            let powers = &self.groups[rng.below(count).min(rng.below(count + count / 2))];
            // A pure input is seldom wanted upside down.
            written(powers, if powers.len() == 1 && rng.chance(0.8) { 1.0 } else { rng.sign() })
        };
        Some(match rng.below(10) {
            0 => one(rng) * one(rng),
            1 => one(rng).pow(2.0),
            _ => one(rng),
        })
    }

    /// Independent groups of positive variables, whose powers make up all others.
    pub fn basis(&self, rng: &mut Rng) -> Vec<Expr> {
        let mut order = shuffled(&self.positive, rng);
        order.truncate(MOST_VARIABLES);
        let groups = (0..order.len()).filter_map(|index| self.group_of(order[index], &order[..index]));
        groups.map(|powers| written(&powers, 1.0)).collect()
    }

    /// Another variable of the same dimension as `column`.
    pub fn twin(&self, column: usize, rng: &mut Rng) -> Option<usize> {
        let alike = |other: &usize| *other != column && self.inputs[*other].matches(self.inputs[column]);
        shuffled(&self.variables, rng).into_iter().find(alike)
    }
}

fn shuffled(columns: &[usize], rng: &mut Rng) -> Vec<usize> {
    rng.sample(columns.len(), columns.len()).into_iter().map(|index| columns[index]).collect()
}

/// About the number of nodes.
fn length(powers: &Powers) -> usize {
    let factor = |(_, exponent): &(usize, f64)| {
        2 + usize::from(exponent.abs() != 1.0) + 2 * usize::from(exponent.fract() != 0.0)
    };
    powers.iter().map(factor).sum()
}

fn written(powers: &Powers, sign: f64) -> Expr {
    let factors = powers.iter().map(|&(column, exponent)| Expr::variable(column).pow(sign * exponent));
    factors.reduce(|product, factor| product * factor).unwrap_or(Expr::constant(1.0))
}
