//! The search of a linear regression for the subsets of terms with the shortest description.
//!
//! Everything is read from one Gram matrix. A term enters with a column for its coefficient, and one for the slope by
//! each constant inside it. A beam search builds one equation anew while the others keep their terms, and the best
//! subset is then improved by dropping and swapping, until nothing changes.

use std::collections::BTreeMap;
use std::ops::Range;

use evolute_core::{Cholesky, NormalEquations, axpy};
use rayon::prelude::*;

use crate::config::TUNING;
use crate::finish::terms::Term;

/// A Gram matrix resolves the residual down to this share of the target's squares.
const RESOLUTION: f64 = 1e-13;
/// A column that is this close to the span of the others adds nothing.
const DEPENDENT: f64 = 1e-11;
const MOST_PASSES: usize = 3;

/// A term in one equation.
#[derive(Clone)]
pub(super) struct Choice {
    pub equation: usize,
    pub term: Term,
    /// Its price there, unless another equation has it.
    pub price: f64,
    /// The first is its coefficient's. Each is scaled by the size that is natural for its constant.
    pub columns: Range<usize>,
}

/// The places of some choices, in order.
pub(super) type Subset = Vec<usize>;

pub(super) struct Subsets {
    pub choices: Vec<Choice>,
    /// The target is its last column.
    gram: Vec<Vec<f64>>,
    rows: f64,
    /// So many values were fitted already, and projected out.
    nuisance: f64,
}

/// The subsets that a search has seen, each with its length.
pub(super) type Seen = BTreeMap<Subset, f64>;

/// The least-squares fit of one subset.
struct Solved {
    columns: Vec<usize>,
    factor: Cholesky,
    squares: f64,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Sums that are kept apart can be added side by side.
    let mut sums = [0.0; 8];
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + evolute_core::dot(a_rest, b_rest)
}

impl Subsets {
    /// The last of the `columns` is the target, which stands for so many `rows` and has `further` squares besides.
    pub fn new(
        choices: Vec<Choice>,
        columns: &[Vec<f64>],
        further: f64,
        rows: usize,
        nuisance: usize,
    ) -> Self {
        let lower =
            |row: usize| Vec::from_iter(columns[..=row].iter().map(|column| dot(&columns[row], column)));
        let mut gram: Vec<Vec<f64>> =
            (0..columns.len()).into_par_iter().with_max_len(16).map(lower).collect();
        for row in 0..columns.len() {
            let upper = Vec::from_iter(gram[row + 1..].iter().map(|later| later[row]));
            gram[row].extend(upper);
        }
        gram[columns.len() - 1][columns.len() - 1] += further;
        Self { choices, gram, rows: rows as f64, nuisance: nuisance as f64 }
    }

    fn target(&self) -> usize {
        self.gram.len() - 1
    }

    fn floored(&self, squares: f64) -> f64 {
        squares.max(RESOLUTION * self.gram[self.target()][self.target()]).max(f64::MIN_POSITIVE)
    }

    fn solve(&self, columns: Vec<usize>) -> Solved {
        let mut equations = NormalEquations::new(columns.len(), DEPENDENT / 8.0);
        let all = Vec::from_iter(columns.iter().copied().chain([self.target()]));
        for (row, column) in (0..all.len()).flat_map(|row| (0..=row).map(move |column| (row, column))) {
            *equations.entry(row, column) = self.gram[all[row]][all[column]];
        }
        let factor = equations.factor();
        Solved { squares: self.floored(equations.loss() - factor.gain(columns.len())), columns, factor }
    }

    fn solve_subset(&self, subset: &[usize]) -> Solved {
        self.solve(subset.iter().flat_map(|&choice| self.choices[choice].columns.clone()).collect())
    }

    /// For each choice of `subset`, the fitted multiple of each of its columns, or only of its first.
    pub fn multiples(&self, subset: &[usize], with_inner: bool) -> Vec<Vec<f64>> {
        let own = |&choice: &usize| {
            self.choices[choice].columns.clone().take(if with_inner { usize::MAX } else { 1 })
        };
        let solved = self.solve(subset.iter().flat_map(own).collect());
        let mut multiples = solved.factor.step(solved.columns.len()).into_iter();
        subset.iter().map(|choice| multiples.by_ref().take(own(choice).count()).collect()).collect()
    }

    /// What `choice` costs beside the `others`.
    fn price(&self, choice: &Choice, others: &[usize]) -> f64 {
        let is_shared = others.iter().any(|&other| self.choices[other].term.shape == choice.term.shape);
        if is_shared { TUNING.systems.shared_entry.min(choice.price) } else { choice.price }
    }

    /// The length of a description with this `price`, whose constants have these `pivots`, and that leaves so many
    /// `squares`. Each row counts for the share `trust`.
    fn length(&self, price: f64, pivots: impl Iterator<Item = f64>, squares: f64, trust: f64) -> f64 {
        let rows = trust * self.rows;
        let digits: f64 = pivots.map(|pivot| (pivot * rows / squares).ln_1p()).sum();
        price + digits + (rows - self.nuisance).max(rows / 3.0) * squares.ln()
    }

    fn total_price(&self, subset: &[usize]) -> f64 {
        (0..subset.len()).map(|at| self.price(&self.choices[subset[at]], &subset[..at])).sum()
    }

    pub fn length_of(&self, subset: &[usize], trust: f64) -> f64 {
        let solved = self.solve_subset(subset);
        self.length(self.total_price(subset), solved.factor.pivots(), solved.squares, trust)
    }

    /// The best so many subsets that have one more choice than `subset`, of those that are `allowed`.
    fn extended(&self, subset: &[usize], allowed: &[usize], most: usize, trust: f64) -> Vec<(f64, Subset)> {
        let Solved { columns, factor, squares } = self.solve_subset(subset);
        // Row `k` of this has each column's part along the `k`th orthonormal column of the subset.
        let mut parts: Vec<Vec<f64>> = Vec::with_capacity(columns.len());
        for (&column, pivot) in columns.iter().zip(factor.pivots()) {
            let mut row = self.gram[column].clone();
            parts.iter().for_each(|earlier| axpy(&mut row, -earlier[column], earlier));
            let scale = if pivot > 0.0 { pivot.sqrt().recip() } else { 0.0 };
            row.iter_mut().for_each(|part| *part *= scale);
            parts.push(row);
        }
        let left =
            |a: usize, b: usize| self.gram[a][b] - parts.iter().map(|row| row[a] * row[b]).sum::<f64>();
        let rows = trust * self.rows;
        let determined: f64 = factor.pivots().map(|pivot| 1.0 - (1.0 + pivot * rows / squares).recip()).sum();
        let taken = |equation: usize| {
            subset.iter().map(|&at| &self.choices[at]).filter(move |own| own.equation == equation)
        };
        let estimate = |&place: &usize| {
            let choice = &self.choices[place];
            let is_full = taken(choice.equation).count() >= TUNING.systems.most_terms;
            if is_full || taken(choice.equation).any(|own| own.term.shape == choice.term.shape) {
                return None;
            }
            let (pivots, gain) = self.entering(choice.columns.clone(), left)?;
            let after = self.floored(squares - gain);
            let length = self.length(self.price(choice, subset), pivots.into_iter(), after, trust);
            Some((length - determined * after.ln(), place))
        };
        let mut estimates = Vec::from_iter(allowed.iter().filter_map(estimate));
        estimates.sort_by(|a, b| a.0.total_cmp(&b.0));
        let joined = |(_, place): (f64, usize)| {
            let mut joined = subset.to_vec();
            joined.insert(subset.partition_point(|own| *own < place), place);
            (self.length_of(&joined, trust), joined)
        };
        estimates.into_iter().take(most).map(joined).collect()
    }

    /// The pivots of these new `columns` and what they gain, given what is `left` of the product of any two.
    fn entering(&self, columns: Range<usize>, left: impl Fn(usize, usize) -> f64) -> Option<(Vec<f64>, f64)> {
        let first = left(columns.start, columns.start);
        if first <= DEPENDENT * self.gram[columns.start][columns.start] {
            return None;
        } else if columns.len() == 1 {
            return Some((vec![first], left(columns.start, self.target()).powi(2) / first));
        }
        let all = Vec::from_iter(columns.clone().chain([self.target()]));
        let mut equations = NormalEquations::new(columns.len(), 1e-8);
        for (row, column) in (0..all.len()).flat_map(|row| (0..=row).map(move |column| (row, column))) {
            *equations.entry(row, column) = left(all[row], all[column]);
        }
        let factor = equations.factor();
        Some((factor.pivots().collect(), factor.gain(columns.len())))
    }

    /// Adds `allowed` choices to `start` one by one, with a beam of the best at each size, until two sizes have gained nothing.
    fn beam(&self, start: Subset, allowed: &[usize], trust: f64) -> Vec<(f64, Subset)> {
        let width = TUNING.systems.beam;
        let mut found = vec![(self.length_of(&start, trust), start)];
        let mut beam = found.clone();
        let mut best = f64::INFINITY;
        let mut idle = 0;
        while idle < 2 && !beam.is_empty() {
            beam = beam.iter().flat_map(|(_, subset)| self.extended(subset, allowed, width, trust)).collect();
            beam.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
            beam.dedup_by(|a, b| a.1 == b.1);
            beam.truncate(width);
            let length = beam.first().map_or(f64::INFINITY, |(length, _)| *length);
            idle = if length < best { 0 } else { idle + 1 };
            best = best.min(length);
            found.extend(beam.iter().cloned());
        }
        found
    }

    /// Every subset that one pass over `subset` comes to.
    fn neighbourhood(&self, subset: &[usize], trust: f64) -> Vec<(f64, Subset)> {
        let all = Vec::from_iter(0..self.choices.len());
        let without = |dropped: &dyn Fn(usize) -> bool| {
            Vec::from_iter(subset.iter().copied().filter(|&place| !dropped(place)))
        };
        let mut equations = Vec::from_iter(self.choices.iter().map(|choice| choice.equation));
        equations.dedup();
        // A search among all terms is led astray by those that imitate two, so the monomials have one of their own.
        let rebuilt = |(equation, is_plain): (usize, bool)| {
            let is_own = |place: usize| self.choices[place].equation == equation;
            let is_allowed =
                |&place: &usize| is_own(place) && (!is_plain || self.choices[place].term.is_monomial());
            self.beam(without(&is_own), &Vec::from_iter(all.iter().copied().filter(is_allowed)), trust)
        };
        let beams =
            Vec::from_iter(equations.into_iter().flat_map(|equation| [(equation, true), (equation, false)]));
        let mut found: Vec<(f64, Subset)> = beams.into_par_iter().flat_map_iter(rebuilt).collect();

        let mut reduced = vec![subset.to_vec()];
        for (at, &first) in subset.iter().enumerate() {
            let (own, is_pair) = (&self.choices[first], |second: &&usize| **second != first);
            let is_related = |second: &&usize| {
                self.choices[**second].equation == own.equation
                    || self.choices[**second].term.shape == own.term.shape
            };
            reduced.push(without(&|place| place == first));
            let pairs = subset[at..].iter().filter(is_pair).filter(is_related);
            reduced.extend(pairs.map(|&second| without(&|place| place == first || place == second)));
        }
        let swapped = |subset: Subset| {
            let mut found = self.extended(&subset, &all, 4, trust);
            found.push((self.length_of(&subset, trust), subset));
            found
        };
        found.par_extend(reduced.into_par_iter().flat_map_iter(swapped));
        found
    }

    /// The best subset of monomials that a beam finds from none, in all equations at once.
    pub fn plainest(&self, trust: f64) -> Subset {
        let allowed =
            Vec::from_iter((0..self.choices.len()).filter(|&place| self.choices[place].term.is_monomial()));
        let found = self.beam(Vec::new(), &allowed, trust);
        found.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("it holds the start").1
    }

    /// Improves each of the `seeds` in turn.
    pub fn search(&self, seeds: &[Subset], trust: f64) -> Seen {
        let mut seen = Seen::new();
        let mut expanded: Vec<Subset> = Vec::new();
        for seed in seeds {
            let mut subset = seed.clone();
            for _ in 0..MOST_PASSES {
                if expanded.contains(&subset) {
                    break;
                }
                let found = self.neighbourhood(&subset, trust);
                let best =
                    found.iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("it holds the subset").1.clone();
                expanded.push(std::mem::replace(&mut subset, best));
                seen.extend(
                    found
                        .into_iter()
                        .filter(|(length, _)| length.is_finite())
                        .map(|(length, subset)| (subset, length)),
                );
            }
        }
        seen
    }
}
