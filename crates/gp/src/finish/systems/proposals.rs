//! Systems that are worth a simulation, from linear regressions over a pool of terms.
//!
//! The first regression is the weak form. Later ones are linearised about a fitted system: the sensitivities of its
//! trajectory to each term of the pool are the columns. Any system that fits the data has nearly that trajectory, so
//! thousands of subsets are judged almost as their own simulations would judge them.

use std::collections::HashSet;

use evolute_calibrate::ode::Direction;
use evolute_core::{BackendError, Expr, axpy, dot};
use rayon::prelude::*;

use super::measurements::Segment;
use super::shooting::Shot;
use super::subsets::{Choice, Subset, Subsets};
use super::system::{Entry, System};
use super::{Chooser, Pool};
use crate::config::TUNING;
use crate::finish::terms::{Term, root_mean_square};
use crate::series::WeakForm;

/// Rows of a linearisation are summed in bins, to about this many.
const BINS: usize = 900;
/// A linear step in an inner constant is trusted up to this share of its natural size.
const TRUSTED_STEP: f64 = 0.3;
/// The rows of the weak form overlap, so its subsets are ranked with each row counting for these shares.
const WEAK_TRUSTS: [f64; 4] = [0.6, 0.3, 0.15, 0.07];

/// The runners-up have at most so many terms.
const MOST_RUNNERS_UP_TERMS: usize = 4;

/// These are right sides for one equation. The leaders are the best for each degree of trust in the weak form, and
/// then come the runners-up of each size.
pub(super) struct Sums {
    pub all: Vec<Vec<Entry>>,
    pub leaders: usize,
}

/// The choices of a regression, and for each column its formula and its scale.
#[derive(Default)]
struct Design {
    choices: Vec<Choice>,
    formulas: Vec<Expr>,
    scales: Vec<f64>,
}

impl Design {
    /// The choices that make up an `equation` of these `terms`, if it has them all.
    fn subset<'t>(&self, terms: impl Iterator<Item = (usize, &'t Term)>) -> Option<Subset> {
        let place = |(equation, term): (usize, &Term)| {
            let is_own = |choice: &Choice| {
                choice.equation == equation && choice.term.fingerprint() == term.fingerprint()
            };
            self.choices.iter().position(is_own)
        };
        let mut subset: Subset = terms.map(place).collect::<Option<_>>()?;
        subset.sort_unstable();
        subset.dedup();
        Some(subset)
    }

    fn is_plain(&self, subset: &[usize]) -> bool {
        subset.iter().all(|&at| self.choices[at].term.is_monomial())
    }

    /// The entries of `subset`, with the constants that its regression gives.
    fn entries(&self, subsets: &Subsets, subset: &[usize]) -> Vec<Entry> {
        let joint = subsets.multiples(subset, true);
        let is_near = joint
            .iter()
            .all(|own| own[1..].iter().all(|multiple| multiple.abs() <= TRUSTED_STEP * own[0].abs()));
        let entry = |(&place, multiples): (&usize, Vec<f64>)| {
            let Choice { equation, term, columns, .. } = &self.choices[place];
            let scales = &self.scales[columns.clone()];
            let coefficient = multiples[0] * scales[0];
            let mut moved = term.clone();
            for (inner, (multiple, scale)) in
                multiples.iter().zip(scales).skip(1).enumerate().filter(|_| coefficient != 0.0)
            {
                moved
                    .expr
                    .set_constant(term.inner[inner], term.constant(inner) + multiple * scale / coefficient);
            }
            Entry { equation: *equation, term: moved, coefficient }
        };
        subset.iter().zip(if is_near { joint } else { subsets.multiples(subset, false) }).map(entry).collect()
    }
}

impl Chooser<'_> {
    /// Adds to `design` the first of these `terms` for one `equation` that are new and finite, up to so many `columns`.
    fn offer<'t>(
        &self,
        design: &mut Design,
        equation: usize,
        terms: impl Iterator<Item = &'t Term>,
        columns: usize,
    ) -> Result<(), BackendError> {
        let end = design.formulas.len() + columns;
        let mut seen = HashSet::new();
        for term in terms.filter(|term| seen.insert(term.fingerprint())) {
            if design.formulas.len() >= end {
                break;
            }
            let formulas = self.with_slopes(term);
            let sizes = Vec::from_iter(
                self.points.values(&Vec::from_iter(&formulas))?.iter().map(|values| root_mean_square(values)),
            );
            if sizes.iter().all(|size| size.is_normal()) {
                let first = design.formulas.len();
                design.formulas.extend(formulas);
                design.scales.extend(sizes.iter().map(|size| self.rates[equation] / size));
                let price = self.price(equation, term);
                design.choices.push(Choice {
                    equation,
                    term: term.clone(),
                    price,
                    columns: first..design.formulas.len(),
                });
            }
        }
        Ok(())
    }

    /// For one `equation`, the best sums under the weak `form`.
    pub(super) fn by_weak_form(
        &self,
        form: &WeakForm,
        equation: usize,
        pool: &Pool,
    ) -> Result<Sums, BackendError> {
        let mut design = Design::default();
        let found = &pool.found[equation];
        let most = TUNING.systems.most_columns / 2;
        self.offer(&mut design, equation, interleaved(found.iter().flatten(), pool.library.iter()), most)?;
        let roots = Vec::from_iter(form.weights[equation].iter().map(|weight| weight.sqrt()));
        let weighted = |sums: &[f64], scale: f64| {
            Vec::from_iter(sums.iter().zip(&roots).map(|(sum, root)| scale * sum * root))
        };
        let values = self.points.values(&Vec::from_iter(&design.formulas))?;
        let mut columns = Vec::from_iter(
            values
                .iter()
                .zip(&design.scales)
                .map(|(values, scale)| weighted(&form.stencil.sums(values), *scale)),
        );
        columns.push(weighted(&form.targets[equation], 1.0));
        let subsets = Subsets::new(design.choices.clone(), &columns, 0.0, roots.len(), 0);

        let mut seen = Vec::from_iter(
            found.iter().filter_map(|terms| design.subset(terms.iter().map(|term| (equation, term)))),
        );
        let best = |seen: &[Subset], trust: f64, is_plain: bool| {
            let is_allowed = |subset: &&Subset| !subset.is_empty() && (!is_plain || design.is_plain(subset));
            let lengths =
                seen.iter().filter(is_allowed).map(|subset| (subsets.length_of(subset, trust), subset));
            lengths.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, subset)| subset.clone()).unwrap_or_default()
        };
        seen.extend(subsets.search(&[best(&seen, WEAK_TRUSTS[0], false)], WEAK_TRUSTS[0]).into_keys());
        let chosen = WEAK_TRUSTS
            .into_iter()
            .flat_map(|trust| [false, true].map(|is_plain| best(&seen, trust, is_plain)));
        let mut chosen = Vec::from_iter(chosen);
        let leaders = chosen.len();
        for (size, is_plain) in (1..=MOST_RUNNERS_UP_TERMS).flat_map(|size| [(size, true), (size, false)]) {
            let is_own = |subset: &&Subset| subset.len() == size && design.is_plain(subset) == is_plain;
            let mut own = Vec::from_iter(
                seen.iter().filter(is_own).map(|subset| (subsets.length_of(subset, WEAK_TRUSTS[2]), subset)),
            );
            own.sort_by(|a, b| a.0.total_cmp(&b.0));
            chosen
                .extend(own.into_iter().take(if is_plain { 3 } else { 1 }).map(|(_, subset)| subset.clone()));
        }
        let all = Vec::from_iter(chosen.iter().map(|subset| design.entries(&subsets, subset)));
        Ok(Sums { all, leaders })
    }

    /// Systems that a linearisation about `reference` suggests, the likeliest first. The terms of `others` are in its pool.
    pub(super) fn by_linearisation(
        &self,
        reference: &Shot,
        others: &[&System],
        pool: &Pool,
    ) -> Result<Vec<System>, BackendError> {
        let tuning = &TUNING.systems;
        let measurements = &self.measurements;
        let (equations, dimension) = (measurements.series.equations(), measurements.series.dimension());
        let shortest = measurements.horizons[0].iter().map(|segment| segment.rows.len()).min().unwrap_or(1);
        let bin = measurements.count().div_ceil(BINS).min(shortest / 6).max(1);
        let most = tuning
            .most_columns
            .min((2.0 * tuning.most_products * (bin as f64) / measurements.count() as f64).sqrt() as usize);

        let own = Vec::from_iter(reference.system.entries.iter().map(|entry| entry.term.clone()));
        let fitted = Vec::from_iter(
            others
                .iter()
                .flat_map(|system| &system.entries)
                .filter_map(|entry| self.points.term(&entry.term.expr)),
        );
        let neighbours = self.points.neighbours(&own, most / equations / 4);
        let mut design = Design::default();
        for equation in 0..equations {
            let entries = reference.system.entries.iter().filter(|entry| entry.equation == equation);
            let found = interleaved(pool.found[equation].iter().flatten(), neighbours.iter());
            let terms = entries
                .map(|entry| &entry.term)
                .chain(&own)
                .chain(&fitted)
                .chain(interleaved(found, pool.library.iter()));
            self.offer(&mut design, equation, terms, (most / equations).max(4 * tuning.most_terms))?;
        }
        let Some(seed) =
            design.subset(reference.system.entries.iter().map(|entry| (entry.equation, &entry.term)))
        else {
            return Ok(Vec::new());
        };

        let compiled = measurements.compile(&reference.system, &design.formulas);
        let direction = |choice: &Choice| {
            let equation = dimension - equations + choice.equation;
            choice.columns.clone().map(move |term| (Direction::Term { equation, term }, 1.0))
        };
        let parameters = reference.system.constants();
        let of_segment = |segment: &Segment| {
            let start = (&reference.trajectory[segment.first * dimension..][..dimension], &parameters[..]);
            let directions = design.choices.iter().flat_map(direction);
            let simulation =
                measurements.simulate(&compiled, segment, start, directions, reference.tolerance.max(1e-7));
            let mut columns = vec![Vec::new(); dimension + design.formulas.len() + 1];
            let mut within_bins = 0.0;
            for (state, variance) in reference.variances.iter().enumerate() {
                for rows in Vec::from_iter(0..segment.rows.len()).chunks(bin) {
                    let mut sums = vec![0.0; columns.len()];
                    for (at, row) in rows.iter().map(|&at| (at, segment.first + at)) {
                        let root = measurements.roots[state][row] / variance.sqrt();
                        let residual = root
                            * (measurements.values[state][row]
                                - reference.trajectory[row * dimension + state]);
                        axpy(&mut sums, root / (rows.len() as f64).sqrt(), simulation.slopes(at, state));
                        sums[columns.len() - 1] += residual / (rows.len() as f64).sqrt();
                        within_bins += residual * residual;
                    }
                    within_bins -= sums[columns.len() - 1].powi(2);
                    columns.iter_mut().zip(sums).for_each(|(column, sum)| column.push(sum));
                }
            }
            (without_first(columns, dimension), within_bins)
        };
        let segments = &measurements.horizons[reference.horizon];
        let parts: Vec<(Vec<Vec<f64>>, f64)> = segments.par_iter().map(of_segment).collect();
        let joined = |column: usize| {
            let scale = design.scales.get(column).copied().unwrap_or(1.0);
            Vec::from_iter(parts.iter().flat_map(|(columns, _)| &columns[column]).map(|value| scale * value))
        };
        let mut columns = Vec::from_iter((0..=design.formulas.len()).map(joined));
        if columns.iter().flatten().any(|value| !value.is_finite()) {
            return Ok(Vec::new());
        }
        // The target is what the reference's own terms explain, and its residual.
        let (target, of_terms) = columns.split_last_mut().expect("there is the residual");
        for entry in &reference.system.entries {
            let own = design.subset([(entry.equation, &entry.term)].into_iter()).expect("the seed has it");
            let column = design.choices[own[0]].columns.start;
            axpy(target, entry.coefficient / design.scales[column], &of_terms[column]);
        }
        let further = parts.iter().map(|(_, within_bins)| within_bins).sum::<f64>().max(0.0);
        let subsets = Subsets::new(
            design.choices.clone(),
            &columns,
            further,
            measurements.count(),
            segments.len() * dimension,
        );

        let mut seen = Vec::from_iter(subsets.search(&[seed, subsets.plainest(self.trust)], self.trust));
        seen.retain(|(subset, _)| !subset.is_empty());
        seen.sort_by(|a, b| a.1.total_cmp(&b.1));
        // The best of each size come early, for the front and since a linearisation misjudges what is far off.
        let mut sizes = HashSet::new();
        let (firsts, rest): (Vec<_>, Vec<_>) =
            seen.iter().partition(|(subset, _)| sizes.insert((subset.len(), design.is_plain(subset))));
        let ordered = interleaved(firsts.into_iter(), rest.into_iter()).take(8 * tuning.fits_per_round);
        Ok(ordered.map(|(subset, _)| System::new(design.entries(&subsets, subset))).collect())
    }
}

/// One of `few`, then two of `many`, and so on until both are used up.
fn interleaved<T>(few: impl Iterator<Item = T>, many: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    let (mut few, mut many) = (few.fuse(), many.fuse());
    (0..).map_while(move |turn| {
        if turn % 3 == 0 { few.next().or_else(|| many.next()) } else { many.next().or_else(|| few.next()) }
    })
}

/// The `columns` after the first so many, less their parts in the span of those (Gram and Schmidt).
fn without_first(mut columns: Vec<Vec<f64>>, count: usize) -> Vec<Vec<f64>> {
    for first in 0..count {
        let (earlier, later) = columns.split_at_mut(first + 1);
        let squares = dot(&earlier[first], &earlier[first]);
        for column in later.iter_mut().filter(|_| squares > 0.0) {
            let part = dot(column, &earlier[first]) / squares;
            axpy(column, -part, &earlier[first]);
        }
    }
    columns.split_off(count)
}
