//! Fills a goal's hole with a short sum, by adding the best term and dropping those that have become idle (forward and
//! backward greedy selection; Zhang, 2011).
//!
//! While terms are missing, some strange one always fits a little better than a right one. So a dear term is taken
//! before a cheap one only if it gains far more. A wrong term then costs little, and on exact data it is dropped as
//! soon as the right ones are all there.

use evolute_core::{BackendError, Expr, Rng};

use super::pairs::exact_pairs;
use super::relaxation::{relaxed, with_round_powers};
use super::sum::{Term, price};
use super::{Effort, Goal, Library, Pool, Sample, Scan, Sum, some_of, terms};
use crate::config::TUNING;
use crate::genome::Genome;

/// A term that is to slide is one of so many best, so that a second try differs from the first.
const RELAXED_CHOICES: usize = 3;

/// A formula that a regression has found.
#[derive(Clone)]
pub(crate) struct Found {
    pub formula: Expr,
    /// The formula with the hole in place of the sum.
    pub context: Expr,
    /// The sum's terms, without their coefficients.
    pub terms: Vec<Expr>,
    /// Whether it meets the goal on the sample but for the rounding of float64.
    pub is_exact: bool,
    /// Whether it explains most of what the context alone leaves.
    pub is_close: bool,
    pub length: f64,
}

/// A term that could be added.
struct Candidate {
    term: Term,
    /// The deviance that it would save.
    saving: f64,
}

pub(crate) struct Stepwise<'a> {
    sample: &'a Sample<'a>,
    goal: &'a Goal,
    /// The number of rows that count in the goal.
    rows: f64,
    sum: Sum<'a>,
    /// The power law that is nearest to the goal. The terms of a law often share it.
    envelope: Expr,
    /// Factors that are worth trying beside those of the terms.
    leaves: Vec<Expr>,
    /// The rows that the evidence is taken to be worth, when terms are compared.
    greed: f64,
    /// For each number of terms, the best formula so far.
    best: Vec<Option<Found>>,
    effort: &'a mut Effort,
    rng: &'a mut Rng,
}

impl<'a> Stepwise<'a> {
    /// A regression that starts from these `terms`.
    pub fn new(
        sample: &'a Sample<'a>,
        goal: &'a Goal,
        terms: &[Expr],
        effort: &'a mut Effort,
        rng: &'a mut Rng,
    ) -> Result<Self, BackendError> {
        let [least, most] = TUNING.sparse.greeds.map(f64::ln);
        let mut stepwise = Self {
            sample,
            goal,
            rows: goal.rows() as f64,
            sum: Sum::new(sample, goal, terms)?,
            envelope: Expr::constant(1.0),
            leaves: Vec::new(),
            greed: rng.uniform(least, most).exp(),
            best: Vec::new(),
            effort,
            rng,
        };
        stepwise.refine()?;
        if stepwise.sum.is_exact() {
            stepwise.prune();
            stepwise.record();
        }
        Ok(stepwise)
    }

    pub fn is_exact(&self) -> bool {
        self.sum.is_exact()
    }

    pub fn terms(&self) -> impl Iterator<Item = &Expr> {
        self.sum.terms().iter().map(|term| &term.formula)
    }

    /// Compares terms by all the evidence, as suits a table that follows no law.
    pub fn trust_every_row(&mut self) {
        self.greed = self.rows;
    }

    /// Offers `leaves` as factors of terms.
    pub fn suggest(&mut self, leaves: impl IntoIterator<Item = Expr>) {
        self.leaves.extend(leaves);
    }

    /// Adds a few terms, and lets every exponent slide after each. The sum is then the best of their roundings.
    pub fn grow_relaxed(&mut self, library: &Library) -> Result<(), BackendError> {
        let (sample, goal) = (self.sample, self.goal);
        let positive = sample.positive(&library.variables);
        if !self.has_most_rows() {
            return Ok(());
        }
        let most_terms = TUNING.sparse.most_relaxed_terms.min(goal.rows() / (4 * (positive.len() + 1)));
        let mut best = self.sum.clone();
        // Any other factor would stand in for a missing term, and stay.
        let takes_only_powers = self.rng.chance(TUNING.sparse.only_powers_share);
        self.find_envelope(library);
        for _ in 0..TUNING.sparse.relaxed_tries {
            if self.sum.terms().len() >= most_terms || best.is_exact() {
                break;
            }
            let near = self.neighbours(library)?;
            let scans = [
                Scan::products(&near, &library.short_monomials),
                Scan::products(&near, &library.short_factors),
            ];
            let candidates =
                self.best_of(if takes_only_powers { &scans[..1] } else { &scans }, RELAXED_CHOICES)?;
            if candidates.is_empty() {
                break;
            }
            let place = self.rng.below(candidates.len()).min(self.rng.below(candidates.len()));
            let mut longer = self.sum.clone();
            longer.push(candidates[place].term.clone());
            self.effort.work +=
                TUNING.sparse.work_per_relaxed_exponent * (longer.terms().len() * positive.len()) as f64;
            let terms = relaxed(&longer, goal, &positive, sample);
            let round = Sum::new(sample, goal, &Vec::from_iter(terms.iter().map(with_round_powers)))?;
            if round.length(self.rows) < best.length(self.rows) {
                best = round;
            }
            let slid = Sum::new(sample, goal, &terms)?;
            if slid.deviance() < self.sum.deviance() {
                self.sum = slid;
            }
        }
        self.sum = best;
        if !self.sum.terms().is_empty() {
            self.prune();
            self.record();
        }
        Ok(())
    }

    /// Adds terms for as long as they pay, in at most so many `steps`.
    pub fn grow(&mut self, library: &Library, steps: usize) -> Result<(), BackendError> {
        if !self.has_most_rows() {
            return Ok(());
        }
        let tuning = &TUNING.sparse;
        let Library { monomials, short_monomials, short_factors, factors, .. } = library;
        self.find_envelope(library);
        let most_wide_scans = tuning.most_wide_scans.min(steps / 2);
        let mut wide_scans = 0;
        // Over so few variables, one deep term is as likely as a sum.
        let is_deep = library.variables.len() <= 2;
        let mut weak_steps = usize::from(is_deep && self.rng.chance(0.7));
        for _ in 0..steps {
            if self.sum.is_exact() || weak_steps == tuning.most_weak_steps {
                break;
            }
            let near = self.neighbours(library)?;
            let mut scans =
                vec![Scan::products(&near, short_monomials), Scan::products(&near, short_factors)];
            let partners;
            if wide_scans < most_wide_scans && (weak_steps > 0 || self.rng.chance(tuning.wide_share)) {
                wide_scans += 1;
                let other_factors =
                    if is_deep { 2 * tuning.scanned_factors } else { tuning.scanned_factors / 4 };
                let draws = [
                    (monomials, tuning.scanned_monomials),
                    (monomials, tuning.scanned_factors),
                    (factors, other_factors),
                ];
                partners = draws.map(|(pool, count)| some_of(pool, count, self.rng));
                let [some, few, others] = &partners;
                scans.extend([
                    Scan::products(&near, factors),
                    Scan::products(some, monomials),
                    Scan::products(few, factors),
                    Scan::products(others, factors),
                ]);
            }
            let saving = self.add_best_of(&scans)?;
            weak_steps = if saving < tuning.weak_saving { weak_steps + 1 } else { 0 };
            if saving == 0.0 && (scans.len() > 2 || wide_scans == most_wide_scans) {
                break;
            }
        }
        Ok(())
    }

    /// Adds the best term of `scans` if it pays, and gives the deviance that this saved.
    pub fn add_best_of(&mut self, scans: &[Scan<'_>]) -> Result<f64, BackendError> {
        let before = self.sum.deviance();
        let Some(Candidate { term, .. }) = self.best_of(scans, 1)?.pop() else { return Ok(0.0) };
        self.sum.push(term);
        self.refine()?;
        self.prune();
        self.record();
        Ok((before - self.sum.deviance()).max(0.0))
    }

    /// Adds the two terms of `scans` that make the sum exact, if there are any.
    pub fn complete(&mut self, scans: &[Scan<'_>]) -> Result<(), BackendError> {
        if self.sum.is_exact() || !self.sample.may_be_exact || !self.has_most_rows() {
            return Ok(());
        }
        let start = self.sum.clone();
        for pair in exact_pairs(scans, start.projection(), self.goal, self.sample, self.effort)? {
            let mut longer = start.clone();
            longer.extend(&pair)?;
            if longer.is_exact() || longer.deviance() < start.deviance() - TUNING.sparse.completing_saving {
                self.sum = longer;
                self.prune();
                self.record();
            }
        }
        Ok(())
    }

    /// The same with terms near the present ones, if those come close.
    pub fn complete_nearby(&mut self, library: &Library) -> Result<(), BackendError> {
        if self.sum.unexplained() > TUNING.sparse.close_share {
            return Ok(());
        }
        let near = self.neighbours(library)?;
        self.complete(
            &[&library.short_monomials, &library.short_factors].map(|pool| Scan::products(&near, pool)),
        )
    }

    /// The formulas with each of the few best terms of `scans`. Noise may leave it open which is right.
    pub fn with_each_of_the_best(mut self, scans: &[Scan<'_>]) -> Result<Vec<Found>, BackendError> {
        self.trust_every_row();
        let (start, mut all) = (self.sum.clone(), Vec::new());
        for Candidate { term, .. } in self.best_of(scans, 2 * TUNING.sparse.children)? {
            self.sum = start.clone();
            self.sum.push(term);
            self.refine()?;
            all.push(self.found());
        }
        all.sort_by(|a, b| a.length.total_cmp(&b.length));
        Ok(all)
    }

    /// The formulas of the present terms without those that are idle, as [`Stepwise::finish`] gives them.
    pub fn pruned(mut self) -> Vec<Found> {
        if self.has_most_rows() && !self.sum.terms().is_empty() {
            self.prune();
            self.record();
        }
        self.finish()
    }

    /// Each formula that is better than all with fewer terms, from the best down.
    pub fn finish(mut self) -> Vec<Found> {
        while !self.best.is_empty() && self.sum.terms().len() > 1 {
            self.sum.remove(self.idlest(self.greed).0);
            self.record();
        }
        let mut all: Vec<Found> = Vec::new();
        for found in self.best.into_iter().flatten() {
            if all.last().is_none_or(|shorter| found.length < shorter.length) {
                all.push(found);
            }
        }
        all.reverse();
        all
    }

    /// Whether most rows count. Otherwise the context does not suit the target.
    fn has_most_rows(&self) -> bool {
        2.0 * self.rows >= self.sample.rows() as f64
    }

    fn find_envelope(&mut self, library: &Library) {
        if let Some(envelope) = self.goal.envelope(&self.goal.target, &library.variables, self.sample) {
            self.envelope = envelope;
        }
    }

    fn refine(&mut self) -> Result<(), BackendError> {
        // On more rows it is left to the search's own fitter, which is far faster but has only float32.
        if self.sample.rows() > TUNING.sparse.rows {
            return Ok(());
        }
        if self.sum.refine()? {
            self.effort.work += TUNING.sparse.work_per_refinement;
        }
        Ok(())
    }

    /// The place of the term that is worth least beyond its price, and that worth, if the evidence counts as so many `rows`.
    fn idlest(&self, rows: f64) -> (usize, f64) {
        let worths = self
            .sum
            .savings()
            .into_iter()
            .zip(self.sum.terms())
            .map(|(saving, term)| rows * saving - term.price);
        worths.enumerate().min_by(|(_, a), (_, b)| a.total_cmp(b)).expect("there is a term")
    }

    /// Drops the terms that are idle or too many.
    fn prune(&mut self) {
        let most_terms = TUNING.sparse.most_terms.min(self.sample.screened_rows() / 4);
        while self.sum.terms().len() > usize::from(!self.goal.is_product()) {
            let (place, worth) = self.idlest(self.rows);
            if worth >= 0.0 && (self.sum.terms().len() <= most_terms || self.sum.is_exact()) {
                break;
            }
            self.sum.remove(place);
        }
    }

    fn record(&mut self) {
        let (count, length) = (self.sum.terms().len(), self.sum.length(self.rows));
        self.best.resize(self.best.len().max(count + 1), None);
        if self.best[count].as_ref().is_none_or(|best| length < best.length) {
            self.best[count] = Some(self.found());
        }
    }

    fn found(&self) -> Found {
        Found {
            formula: self.sum.formula(),
            context: self.sum.context(),
            terms: self.terms().cloned().collect(),
            is_exact: self.sum.is_exact(),
            is_close: self.sum.unexplained() < TUNING.sparse.close_share,
            length: self.sum.length(self.rows),
        }
    }

    /// The factors from which a term near the present ones is one product away.
    fn neighbours(&self, library: &Library) -> Result<Pool, BackendError> {
        let mut near = vec![Expr::constant(1.0)];
        let mut add = |formula: Expr| {
            if !near.contains(&formula) {
                near.push(formula);
            }
        };
        add(self.envelope.clone());
        let residual = self.sum.projection().residual();
        if let Some(envelope) = self.goal.envelope(residual, &library.variables, self.sample) {
            add(envelope);
        }
        self.leaves.iter().cloned().for_each(&mut add);
        for term in self.sum.terms() {
            let (powers, others): (Vec<Expr>, Vec<Expr>) = terms::factors(&with_round_powers(&term.formula))
                .into_iter()
                .partition(terms::is_power_of_variable);
            add(terms::product(powers.iter().chain(&others).cloned()));
            add(terms::product(powers));
            others.into_iter().for_each(&mut add);
        }
        Pool::of_factors(near, self.sample)
    }

    /// The `count` terms of `scans` that are worth most, among those that pay their price.
    fn best_of(&mut self, scans: &[Scan<'_>], count: usize) -> Result<Vec<Candidate>, BackendError> {
        let (sample, projection) = (self.sample, self.sum.projection());
        let mut formulas = Vec::new();
        for scan in scans {
            formulas.extend(scan.best_terms(projection, self.goal, sample, self.effort)?);
        }
        let deviance = self.sum.deviance();
        let with_saving = |(column, formula): (Vec<f64>, Expr)| {
            Some((deviance - self.sum.deviance_of(projection.squares_with(&column)?), formula, column))
        };
        let mut tried =
            Vec::from_iter(self.sum.columns(&formulas)?.into_iter().zip(formulas).filter_map(with_saving));
        tried.sort_by(|(a, ..), (b, ..)| b.total_cmp(a));
        // These are one term with its factors shared out in other ways.
        tried.dedup_by(|(next, longer, _), (kept, formula, _)| {
            *kept - *next < 1e-9 && longer.size() >= formula.size()
        });

        let worth = |candidate: &Candidate| self.greed * candidate.saving - candidate.term.price;
        let least_price = TUNING.sparse.price_per_term;
        let mut best: Vec<Candidate> = Vec::new();
        for (saving, formula, column) in tried {
            let to_beat = best.get(count - 1).map_or(f64::NEG_INFINITY, worth);
            if self.greed * saving - least_price <= to_beat || self.rows * saving <= least_price {
                break;
            }
            let simple = sample.algebra.simplify(&formula);
            let cofactor = sample.algebra.simplify(&(simple.clone() / self.envelope.clone()));
            let is_allowed = sample.operators.admit(simple.nodes());
            let price = price(&simple, sample).min(price(&cofactor, sample) + TUNING.prices.term);
            // Simplifying makes two constants of the one in `log(k*x + 1)`, so it waits until that has been fitted.
            let formula = if Genome::Tree.free_constants(&formula).count() == 1 { formula } else { simple };
            let candidate = Candidate { term: Term { formula, price, column }, saving };
            if is_allowed && worth(&candidate) > to_beat && self.rows * saving > price {
                best.insert(best.partition_point(|other| worth(other) >= worth(&candidate)), candidate);
                best.truncate(count);
            }
        }
        Ok(best)
    }
}
