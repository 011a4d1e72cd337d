//! The sums of terms whose variance within runs is the least share of their variance on shuffled rows.
//!
//! For a set of terms that share is the least eigenvalue of one Gram matrix by another. No part of an invariant need be
//! nearly constant, so greed alone would miss it: all the cheapest sets are tried before the best are extended.

use std::collections::{BinaryHeap, HashMap, HashSet};

use evolute_core::{NormalEquations, dot};
use rayon::prelude::*;

use crate::config::TUNING;
use crate::finish::terms::Term;
use crate::series::LevelSets;

/// Without this ridge, an identity such as `sin(x)**2 + cos(x)**2` would be 0/0.
const RIDGE: f64 = 1e-12;
const ITERATIONS: usize = 4;
/// A quadratic form in 2, 3, 4, 6 and 8 variables has so many monomials, and those are the cheapest.
const POLYNOMIALS: [usize; 5] = [5, 9, 14, 27, 44];

/// These are rising places in the pool.
type Subset = Vec<usize>;

pub(super) struct Sums {
    terms: Vec<Term>,
    /// Each term is divided by its scale in the Gram matrices, which are of the rows and of the shuffled rows.
    scales: Vec<f64>,
    grams: [Vec<Vec<f64>>; 2],
    effective_rows: f64,
}

impl Sums {
    /// Takes `terms` in order of price, each with its `values` on the rows of `sets` and then on shuffled ones.
    pub fn new(sets: &LevelSets, terms: Vec<Term>, values: Vec<Vec<f64>>) -> Self {
        let rows = sets.rows();
        let prepared = |(term, mut values): (Term, Vec<f64>)| {
            // A term may have no value away from the data.
            for row in 0..rows {
                if !values[rows + row].is_finite() {
                    values[rows + row] = values[row];
                }
            }
            let size = dot(&values, &values).sqrt();
            values.chunks_mut(rows).for_each(|values| sets.centre(values));
            let scale = dot(&values, &values).sqrt();
            values.iter_mut().for_each(|value| *value /= scale);
            (scale.is_normal() && scale > 1e-9 * size).then_some(((term, scale), values))
        };
        // Of terms that differ only in their spelling, the first is the cheapest.
        let mut seen = HashSet::new();
        let is_new = |(_, values): &(_, Vec<f64>)| {
            seen.insert(Vec::from_iter(
                values.iter().step_by(rows.div_ceil(8)).map(|value| (value.abs() * 1e9) as u64),
            ))
        };
        let ((terms, scales), columns): ((Vec<_>, Vec<_>), Vec<_>) =
            terms.into_iter().zip(values).filter_map(prepared).filter(is_new).unzip();
        let gram = |first: usize| {
            let row = |a: &Vec<f64>| {
                columns.iter().map(|b| dot(&a[first..][..rows], &b[first..][..rows])).collect()
            };
            columns.par_iter().map(row).collect()
        };
        let effective_rows = ((rows - sets.runs.len()) as f64).min(TUNING.invariants.effective_rows);
        Self { terms, scales, grams: [gram(0), gram(rows)], effective_rows }
    }

    fn price(&self, subset: &[usize]) -> f64 {
        subset.iter().map(|&at| TUNING.systems.entry + self.terms[at].price).sum()
    }

    fn is_polynomial(&self, subset: &[usize]) -> bool {
        subset.iter().all(|&at| self.terms[at].is_monomial())
    }

    /// The subsets through which `subset` passes as it loses the least useful term, again and again.
    fn eliminations(&self, subset: Subset) -> impl Iterator<Item = Subset> {
        let shorter = |subset: &Subset| {
            let all = (0..subset.len())
                .filter(|_| subset.len() > 1)
                .map(|at| [&subset[..at], &subset[at + 1..]].concat());
            self.scored(all.collect())
                .into_iter()
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map(|(_, subset)| subset)
        };
        std::iter::successors(Some(subset), shorter)
    }

    /// The least share of a `subset`, and the coefficients that give it, by inverse iteration.
    fn least_share(&self, subset: &[usize]) -> (f64, Vec<f64>) {
        let [own, shuffled] = &self.grams;
        let mut equations = NormalEquations::new(subset.len(), 0.0);
        for (row, &a) in subset.iter().enumerate() {
            (0..=row).for_each(|column| *equations.entry(row, column) = own[a][subset[column]]);
            *equations.entry(row, row) += RIDGE;
        }
        let factor = equations.factor();
        let mut vector = Vec::from_iter((0..subset.len()).map(|at| 1.0 / (1.3 + at as f64)));
        let mut next = vector.clone();
        let mut growth = 0.0;
        for _ in 0..ITERATIONS {
            for (out, &a) in next.iter_mut().zip(subset) {
                *out = subset.iter().zip(&vector).map(|(&b, part)| shuffled[a][b] * part).sum();
            }
            factor.solve(&mut next);
            growth = dot(&next, &next).sqrt();
            vector.iter_mut().zip(&next).for_each(|(part, next)| *part = next / growth);
        }
        (growth.recip(), vector)
    }

    fn scored(&self, subsets: Vec<Subset>) -> Vec<(f64, Subset)> {
        let scored = |subset: Subset| {
            let log = self.least_share(&subset).0.ln();
            let digits = (subset.len() - 1) as f64 * (self.effective_rows.ln() - log);
            (self.effective_rows * log + digits + self.price(&subset), subset)
        };
        subsets.into_par_iter().map(scored).filter(|(length, _)| length.is_finite()).collect()
    }

    /// So many subsets of the `allowed` terms, in order of price. Each leads to itself with one more term, and with its last term moved on.
    fn cheapest(&self, allowed: &[usize], count: usize, most_terms: usize) -> Vec<Subset> {
        let entry = |subset: Subset| (std::cmp::Reverse(self.price(&subset).to_bits()), subset);
        let mut pending = BinaryHeap::from_iter(allowed.first().map(|&first| entry(vec![first])));
        let mut subsets = Vec::new();
        while let Some((_, subset)) = pending.pop().filter(|_| subsets.len() < count) {
            let (last, others) = subset.split_last().expect("none is empty");
            if let Some(&next) = allowed.get(allowed.partition_point(|own| own <= last)) {
                pending.push(entry([others, &[next]].concat()));
                pending.extend((subset.len() < most_terms).then(|| entry([&subset[..], &[next]].concat())));
            }
            subsets.push(subset);
        }
        subsets
    }

    /// The first of the `sorted` subsets in each band of prices, among polynomials and among the rest.
    fn best_of_each_price(&self, mut sorted: Vec<(f64, Subset)>) -> Vec<(f64, Subset)> {
        let tuning = &TUNING.invariants;
        let mut counts = HashMap::new();
        sorted.retain(|(_, subset)| {
            let count = counts
                .entry(((self.price(subset) / tuning.price_band) as usize, self.is_polynomial(subset)))
                .or_insert(0);
            *count += 1;
            *count <= tuning.fitted
        });
        sorted
    }

    /// The sums that are worth a fit, the likeliest first.
    pub fn best(&self) -> Vec<Vec<(Term, f64)>> {
        let tuning = &TUNING.invariants;
        let most_terms = tuning.most_terms.min(self.effective_rows as usize / 2).max(2);
        let all = 0..self.terms.len();
        let monomials = Vec::from_iter(all.clone().filter(|&at| self.terms[at].is_monomial()));
        let mut subsets = self.cheapest(&Vec::from_iter(all.clone()), tuning.enumerated, most_terms);
        subsets.extend(self.cheapest(&monomials, tuning.enumerated / 3, most_terms));
        for count in POLYNOMIALS.into_iter().filter(|count| *count as f64 <= self.effective_rows) {
            let whole = monomials[..count.min(monomials.len())].to_vec();
            subsets
                .extend(self.eliminations(whole).filter(|subset| (1..=most_terms).contains(&subset.len())));
        }
        subsets.extend(all.clone().flat_map(|b| (0..b).map(move |a| vec![a, b])));
        let mut by_size = vec![Vec::new(); most_terms + 2];
        let mut seen = Vec::new();
        self.scored(subsets).into_iter().for_each(|own| by_size[own.1.len()].push(own));

        let mut trim = |scored: &mut Vec<(f64, Subset)>| {
            sort(scored);
            seen.extend(self.best_of_each_price(scored.clone()));
            let mut counts = [0, 0];
            scored.retain(|(_, subset)| {
                let count = &mut counts[usize::from(self.is_polynomial(subset))];
                *count += 1;
                *count <= tuning.kept
            });
        };
        let with = |subset: &Subset, at: usize| {
            Some(
                [
                    &subset[..subset.binary_search(&at).err()?],
                    &[at],
                    &subset[subset.partition_point(|own| *own < at)..],
                ]
                .concat(),
            )
        };
        for size in 1..=most_terms {
            trim(&mut by_size[size]);
            let longer =
                by_size[size].iter().flat_map(|(_, subset)| all.clone().filter_map(|at| with(subset, at)));
            let longer = self.scored(longer.collect());
            by_size[size + 1].extend(longer);
        }
        // A term that led the way may be needless once the others are there.
        for size in (2..=most_terms + 1).rev() {
            trim(&mut by_size[size]);
            let shorter = by_size[size]
                .iter()
                .flat_map(|(_, subset)| (0..size).map(|at| [&subset[..at], &subset[at + 1..]].concat()));
            let shorter = self.scored(Vec::from_iter(shorter.collect::<HashSet<Subset>>()));
            by_size[size - 1].extend(shorter);
        }
        trim(&mut by_size[1]);
        seen.retain(|(_, subset)| subset.len() <= most_terms);
        sort(&mut seen);
        let best = self.best_of_each_price(seen);
        let sum = |(_, subset): &(f64, Subset)| {
            let coefficients = self.least_share(subset).1;
            subset
                .iter()
                .zip(coefficients)
                .map(|(&at, part)| (self.terms[at].clone(), part / self.scales[at]))
                .collect()
        };
        best.iter().map(sum).collect()
    }
}

fn sort(scored: &mut Vec<(f64, Subset)>) {
    scored.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
    scored.dedup_by(|a, b| a.1 == b.1);
}
