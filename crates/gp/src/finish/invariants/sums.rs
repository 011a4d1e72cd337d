//! The sums of terms whose variance within runs is the least share of their variance on shuffled rows.
//!
//! For a set of terms that share is the least eigenvalue of one Gram matrix by another. No part of an invariant need be
//! nearly constant, so greed alone would miss it: all the cheapest sets are tried before the best are extended.

use std::collections::{BinaryHeap, HashSet};

use evolute_core::{NormalEquations, dot};
use rayon::prelude::*;

use crate::config::TUNING;
use crate::finish::terms::Term;
use crate::series::LevelSets;

/// Without this ridge, an identity such as `sin(x)**2 + cos(x)**2` would be 0/0.
const RIDGE: f64 = 1e-12;
const ITERATIONS: usize = 4;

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
        let ((terms, scales), columns): ((Vec<Term>, Vec<f64>), Vec<Vec<f64>>) =
            terms.into_iter().zip(values).filter_map(prepared).unzip();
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

    /// So many subsets, in order of price. Each leads to itself with one more term, and with its last term moved on.
    fn cheapest(&self, count: usize, most_terms: usize) -> Vec<Subset> {
        let entry = |subset: Subset| (std::cmp::Reverse(self.price(&subset).to_bits()), subset);
        let mut pending = BinaryHeap::from_iter(self.terms.first().map(|_| entry(vec![0])));
        let mut subsets = Vec::new();
        while let Some((_, subset)) = pending.pop().filter(|_| subsets.len() < count) {
            let (last, others) = subset.split_last().expect("none is empty");
            if last + 1 < self.terms.len() {
                pending.push(entry([others, &[last + 1]].concat()));
                pending
                    .extend((subset.len() < most_terms).then(|| entry([&subset[..], &[last + 1]].concat())));
            }
            subsets.push(subset);
        }
        subsets
    }

    /// The best sums of each number of terms, the likeliest first.
    pub fn best(&self) -> Vec<Vec<(Term, f64)>> {
        let tuning = &TUNING.invariants;
        let most_terms = tuning.most_terms.min(self.effective_rows as usize / 2).max(2);
        let all = 0..self.terms.len();
        let mut subsets = self.cheapest(tuning.enumerated, most_terms);
        subsets.extend(all.clone().flat_map(|b| (0..b).map(move |a| vec![a, b])));
        let mut by_size = vec![Vec::new(); most_terms + 2];
        self.scored(subsets).into_iter().for_each(|own| by_size[own.1.len()].push(own));

        let trim = |scored: &mut Vec<(f64, Subset)>| {
            scored.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
            scored.dedup_by(|a, b| a.1 == b.1);
            scored.truncate(tuning.kept);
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
        let mut best = by_size[..=most_terms].concat();
        best.sort_by(|a, b| a.0.total_cmp(&b.0));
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
