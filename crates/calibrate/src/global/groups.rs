//! The search of a problem whose groups have values of their own.
//!
//! 1. Seeds come from searches of single groups, and of a few groups at once with their linear values apart.
//! 2. Each seed is tried on some groups, and the best gives the border.
//! 3. Every group is fitted from that seed. Those that then fit poorly try other groups' values as prototypes.
//! 4. The worst groups get searches of their own, for as long as that helps. What those find is a prototype too.
//!
//! So groups that are alike cost one local fit each, however many there are.

use std::ops::ControlFlow;

use evolute_core::{Budget, Halt, Interval, Stop, median};
use rayon::prelude::*;

use super::function::linear_parameters;
use super::plainest::Plainest;
use super::pooling::Pool;
use super::{Found, Observer, search_pool};
use crate::ode::Accuracy;
use crate::solve::block::BlockFitter;
use crate::solve::levenberg_marquardt::{Domain, Stopping};
use crate::solve::objective::Objective;
use crate::solve::partition::{Block, Cell, Partition};
use crate::{FITTING_OVERTIME, Failure, Layout, Run};

/// So many single groups give seeds.
const SINGLE_SEEDS: usize = 3;
/// The joint seed has at least this many groups, and more until it has the second number of rows.
const JOINT_GROUPS: usize = 4;
const JOINT_ROWS: usize = 80;
/// Seeds are tried on so many groups.
const TRIAL_GROUPS: usize = 12;
/// Past so many groups, the groups' own fits find more than long searches for seeds would.
const MANY_GROUPS: usize = 100;
/// Groups are searched so many at a time, until the second number in a row have gained nothing.
const BATCH: usize = 4;
const QUIET: usize = 12;
const MAX_PROTOTYPES: usize = 32;
const MAX_ROUNDS: usize = 4;
/// Fits that are only compared end at this tolerance, and must differ by the next share of the loss.
const ROUGH: f64 = 1e-5;
const GAIN: f64 = 1e-3;

pub(super) fn search(
    objective: &Objective<'_>,
    starts: &[Option<f64>],
    run: &Run<'_>,
    observer: &mut Observer<'_>,
) -> Result<Found, Failure> {
    let rough = objective.solved_to(Accuracy {
        tolerance: ROUGH,
        steps: 2 * Accuracy::ROUGH.steps,
        ..Accuracy::ROUGH
    });
    let objective =
        &Objective { outputs: rough.as_deref().unwrap_or(objective.outputs), ..objective.clone() };
    let partition = Partition::by_groups(objective.outputs, objective.layout);
    let halt = run.halt.overtime(FITTING_OVERTIME);
    let mut groups = Groups {
        objective: objective.clone(),
        stopping: Stopping { tolerance: ROUGH, steps: 40, ..objective.to_convergence(&partition, &halt) },
        linear: vec![false; partition.own.len()],
        partition: &partition,
        starts,
        run,
        prototypes: Vec::new(),
    };
    if objective.is_formula() {
        groups.find_linear(&vec![1.0; objective.layout.parameters().len()]);
    }
    let seeds = groups.seeds(observer)?;
    seeds.iter().for_each(|seed| seed.prepare(&mut groups.objective));
    groups.find_linear(&seeds[0].values);
    let (mut found, mut values) = groups.best_seed(seeds).ok_or(Failure::NowhereFinite)?;

    let all = Vec::from_iter(0..partition.blocks.len());
    let mut losses = vec![f64::INFINITY; all.len()];
    let first = groups.prototypes.len().min(if all.len() > MANY_GROUPS { 1 } else { MAX_PROTOTYPES });
    groups.try_prototypes(&all, &groups.prototypes[..first], &mut values, &mut losses);
    for round in 0..MAX_ROUNDS {
        let may_search = groups.shaped() > 0 && found.stop != Stop::Interrupted;
        // A border that a few groups gave may be too far off for the others to show whether they are stuck.
        if losses.iter().all(|loss| loss.is_finite()) && (all.len() <= MANY_GROUPS || round > 0) {
            let solution = groups.objective.minimise(&partition, values, groups.stopping);
            values = solution.values;
            losses = solution.blocks.iter().map(|(loss, _)| *loss).collect();
        }
        if !may_search || losses.is_empty() || !groups.improve(&mut values, &mut losses, &mut found.stop) {
            break;
        }
    }
    Plainest::new(&groups.objective, &partition, &groups.linear, groups.stopping).choose(&mut values);
    // What one seed learnt of its own origins does not hold for the whole.
    if let Some(origins) = &mut found.origins {
        origins.recentred = None;
    }
    Ok(Found { values, ..found })
}

struct Groups<'a> {
    objective: Objective<'a>,
    partition: &'a Partition,
    starts: &'a [Option<f64>],
    run: &'a Run<'a>,
    stopping: Stopping<'a>,
    /// This says for each of a block's own values whether a linear solve gives it.
    linear: Vec<bool>,
    /// These are own values that have suited some group.
    prototypes: Vec<Vec<f64>>,
}

/// Returns up to `count` of so many things, evenly spread.
fn spread(total: usize, count: usize) -> Vec<usize> {
    let count = count.min(total);
    (0..count).map(|index| (2 * index + 1) * total / (2 * count)).collect()
}

impl Groups<'_> {
    fn pool(&self, blocks: &[usize]) -> Pool {
        Pool::of(&self.objective, self.starts, &self.cells(blocks))
    }

    fn cells(&self, blocks: &[usize]) -> Vec<Cell> {
        blocks.iter().flat_map(|&block| self.partition.blocks[block].cells.clone()).collect()
    }

    /// Holds all but the own parameters of `pool` at these `values`, of which there is one for each parameter.
    fn hold_border(&self, pool: &mut Pool, values: impl Fn(usize) -> f64) {
        for parameter in (0..pool.bounds.len()).filter(|parameter| !self.partition.own.contains(parameter)) {
            pool.bounds[parameter] = Interval::around([values(parameter)]);
        }
    }

    /// Finds the linear own parameters, near these `values` of all the parameters.
    fn find_linear(&mut self, values: &[f64]) {
        let mut pool = self.pool(&spread(self.partition.blocks.len(), 1));
        self.hold_border(&mut pool, |parameter| values[parameter]);
        let is_linear = if self.objective.is_formula() {
            let model = pool.model();
            model.all().map(|parameter| model.is_linear(parameter)).collect()
        } else if self.objective.is_trajectory() {
            vec![false; values.len()]
        } else {
            linear_parameters(
                &Objective::new(&pool.outputs, &Layout::shared(values.len()), &pool.bounds),
                values,
                &vec![false; values.len()],
            )
        };
        self.linear = self.partition.own.iter().map(|&parameter| is_linear[parameter]).collect();
    }

    /// Returns the number of own parameters that need a start.
    fn shaped(&self) -> usize {
        let is_free =
            |parameter| self.objective.layout.places(parameter).any(|at| !self.objective.domains[at].is_held);
        self.partition.own.iter().zip(&self.linear).filter(|&(&own, &linear)| !linear && is_free(own)).count()
    }

    /// Returns the number of parameters of a `pool` that need a start.
    fn nonlinear(&self, pool: &Pool) -> usize {
        if !self.objective.is_formula() {
            return pool.bounds.len() - self.linear.iter().filter(|linear| **linear).count();
        }
        let model = pool.model();
        model.all().filter(|&parameter| !model.is_linear(parameter) && !model.is_fixed(parameter)).count()
    }

    /// Returns the run of a short search for so many nonlinear `parameters`.
    fn short_run(&self, parameters: usize, seed: u64) -> Run<'_> {
        let generations = self
            .run
            .budget
            .generations
            .unwrap_or(u64::MAX)
            .min((parameters.pow(2) + parameters / 2).clamp(1, 4 * parameters + 1) as u64);
        Run { seed, budget: Budget { generations: Some(generations), ..self.run.budget }, ..*self.run }
    }

    /// Returns at least one seed, which has a value for each parameter.
    fn seeds(&self, observer: &mut Observer<'_>) -> Result<Vec<Found>, Failure> {
        let blocks = &self.partition.blocks;
        let parameters = self.objective.layout.parameters().len();
        let mut seeds: Vec<Found> = Vec::new();
        let mut failure = Failure::NowhereFinite;
        let joint = self.joint_pool();
        let has_joint = joint.is_some();
        let is_whole = has_joint && self.shaped() == 0;
        let singles = spread(blocks.len(), SINGLE_SEEDS).into_iter().map(|block| self.pool(&[block]));
        for (index, pool) in joint.into_iter().chain(singles).enumerate() {
            if (is_whole && !seeds.is_empty()) || seeds.iter().any(|seed| seed.stop == Stop::Interrupted) {
                break;
            }
            let seed = self.run.seed.wrapping_add(index as u64);
            // Groups whose shapes differ have no good joint fit, on which restarts would ever agree.
            let is_short = !is_whole && (blocks.len() > MANY_GROUPS || (has_joint && index == 0));
            let run = if !is_short {
                Run { seed, ..self.run.with_share_of_time(if is_whole { 0.8 } else { 0.25 }) }
            } else if blocks.len() > MANY_GROUPS {
                self.short_run(self.nonlinear(&pool), seed)
            } else {
                self.short_run(self.nonlinear(&pool) + 2, seed)
            };
            match search_pool(&pool, &run, observer) {
                Ok(mut found) => {
                    found.values.truncate(parameters);
                    if let Some(origins) = &mut found.origins {
                        origins.moved.retain(|moved| *moved < parameters);
                        origins.factors.retain(|factor| *factor < parameters);
                    }
                    if is_short && found.stop == Stop::Generations && run.budget != self.run.budget {
                        found.stop = Stop::Converged;
                    }
                    seeds.push(found);
                }
                Err(Failure::Backend(error)) => return Err(Failure::Backend(error)),
                Err(other) if pool.bounds.len() == parameters => failure = other,
                Err(_) => {}
            }
        }
        if seeds.is_empty() { Err(failure) } else { Ok(seeds) }
    }

    /// Returns a pool of a few groups of a formula, each with linear values of its own.
    fn joint_pool(&self) -> Option<Pool> {
        if !self.objective.is_formula() {
            return None;
        }
        let blocks = &self.partition.blocks;
        let own = self.partition.own.iter().zip(&self.linear);
        let linear: Vec<usize> =
            own.filter(|(_, is_linear)| **is_linear).map(|(parameter, _)| *parameter).collect();
        let most = JOINT_GROUPS.max(JOINT_ROWS * blocks.len() / self.objective.rows()).min(blocks.len());
        (2..=most).rev().find_map(|count| {
            let chosen = spread(blocks.len(), count);
            let mut group_of_row = vec![Vec::new(); self.objective.outputs.len()];
            for (group, &block) in chosen.iter().enumerate() {
                for cell in &blocks[block].cells {
                    group_of_row[cell.output].extend(std::iter::repeat_n(group, cell.rows.len()));
                }
            }
            self.pool(&chosen).expanded(&linear, count, &group_of_row)
        })
    }

    /// Returns the seed that suits some groups best, and all the values that it gives. It sets the prototypes.
    fn best_seed(&mut self, seeds: Vec<Found>) -> Option<(Found, Vec<f64>)> {
        let layout = self.objective.layout;
        let own_of =
            |seed: &Found| self.partition.own.iter().map(|&parameter| seed.values[parameter]).collect();
        let prototypes: Vec<Vec<f64>> = seeds.iter().map(own_of).collect();
        let chosen = spread(self.partition.blocks.len(), TRIAL_GROUPS);
        let tried = |seed: &Found| {
            let places = layout
                .parameters()
                .flat_map(|parameter| layout.places(parameter).map(move |at| (parameter, at)));
            let mut values: Vec<f64> = places
                .map(|(parameter, at)| self.objective.domains[at].clamp(seed.values[parameter]))
                .collect();
            let mut losses = vec![f64::INFINITY; self.partition.blocks.len()];
            self.try_prototypes(&chosen, &prototypes, &mut values, &mut losses);
            self.objective.minimise(&self.partition.subset(&chosen), values, self.stopping)
        };
        let solutions = seeds.par_iter().map(tried).collect::<Vec<_>>().into_iter().enumerate();
        // The earlier of equal seeds wins.
        let (best, solution) = solutions
            .reduce(|best, next| if next.1.loss < best.1.loss * (1.0 - GAIN) { next } else { best })?;

        let mut fitted: Vec<Vec<f64>> =
            chosen.iter().map(|&block| self.own_values(block, &solution.values)).collect();
        let middle =
            (0..self.linear.len()).filter_map(|at| median(fitted.iter().map(|own| own[at]).collect()));
        self.prototypes = vec![middle.collect()];
        self.prototypes.extend(prototypes);
        self.prototypes.append(&mut fitted);
        if self.shaped() == 0 {
            self.prototypes.truncate(1);
        }
        let is_cut = |stop: &Stop| matches!(stop, Stop::Interrupted | Stop::Time | Stop::Generations);
        let stop = seeds.iter().map(|seed| seed.stop).find(is_cut).unwrap_or(Stop::Converged);
        let generations = seeds.iter().map(|seed| seed.generations).max()?;
        let origins =
            seeds[best].origins.clone().or_else(|| seeds.iter().find_map(|seed| seed.origins.clone()));
        Some((Found { origins, ..Found::at(Vec::new(), stop, generations) }, solution.values))
    }

    fn own_values(&self, block: usize, values: &[f64]) -> Vec<f64> {
        self.partition
            .places(self.objective.layout, &self.partition.blocks[block])
            .map(|at| values[at])
            .collect()
    }

    /// Returns the fit of a `block` from the most promising of the `prototypes`, of which there is at least one.
    fn fitted(
        &self,
        fitter: &mut BlockFitter<'_>,
        block: &Block,
        prototypes: &[Vec<f64>],
        values: &[f64],
    ) -> (f64, Vec<f64>) {
        let mut screened = |prototype: &Vec<f64>| {
            let mut own = prototype.clone();
            let loss = fitter.solve_linear(block, values, &mut own, &self.linear, self.stopping);
            (loss, own)
        };
        let mut starts: Vec<(f64, Vec<f64>)> = prototypes.iter().map(&mut screened).collect();
        starts.sort_by(|a, b| a.0.total_cmp(&b.0));
        let fits = starts
            .into_iter()
            .take(2)
            .map(|(_, mut own)| (fitter.fit(block, values, &mut own, self.stopping), own));
        fits.reduce(|best, next| if next.0 < best.0 { next } else { best }).expect("there is a prototype")
    }

    /// Fits these `blocks` from the `prototypes`, and keeps each result that is clearly below the block's loss.
    fn try_prototypes(
        &self,
        blocks: &[usize],
        prototypes: &[Vec<f64>],
        values: &mut [f64],
        losses: &mut [f64],
    ) {
        let fit = |fitter: &mut BlockFitter<'_>, &block: &usize| {
            let is_skipped = losses[block].is_finite() && self.stopping.halt.is_due();
            (!is_skipped)
                .then(|| (block, self.fitted(fitter, &self.partition.blocks[block], prototypes, values)))
        };
        let fitter = || BlockFitter::new(&self.objective, self.partition);
        let fits: Vec<_> = blocks.par_iter().with_min_len(4).map_init(fitter, fit).collect();
        for (block, fit) in fits.into_iter().flatten() {
            self.keep_if_better(block, fit, values, losses);
        }
    }

    fn keep_if_better(
        &self,
        block: usize,
        (loss, own): (f64, Vec<f64>),
        values: &mut [f64],
        losses: &mut [f64],
    ) -> bool {
        let rounding = 1e6 * self.stopping.negligible / losses.len() as f64;
        let is_better = loss * (1.0 + GAIN) + rounding < losses[block];
        if is_better {
            losses[block] = loss;
            let places = self.partition.places(self.objective.layout, &self.partition.blocks[block]);
            places.zip(own).for_each(|(place, value)| values[place] = value);
        }
        is_better
    }

    /// Returns a block's loss for each row that it has to spare.
    fn variance(&self, block: usize, losses: &[f64]) -> f64 {
        losses[block] / self.spare_rows(block)
    }

    fn spare_rows(&self, block: usize) -> f64 {
        self.partition.blocks[block].rows.saturating_sub(self.linear.len()).max(1) as f64
    }

    /// Returns those of `blocks` whose variance is further above the `usual` one than chance would put it.
    fn suspects(&self, blocks: &[usize], usual: f64, losses: &[f64]) -> Vec<usize> {
        let is_suspect = |&block: &usize| {
            // The cube root of a reduced chi-squared is nearly normal (Wilson and Hilferty, 1931).
            let deviation = (2.0 / (9.0 * self.spare_rows(block))).sqrt();
            !losses[block].is_finite()
                || (self.variance(block, losses) / usual).cbrt() > 1.0 + 2.5 * deviation
        };
        blocks.iter().copied().filter(is_suspect).collect()
    }

    /// Returns the share of a block's own variation that its loss is, which shows a faint group that is stuck.
    fn unexplained(&self, block: usize, losses: &[f64]) -> f64 {
        let variation = |cell: &Cell| {
            let target = &self.objective.outputs[cell.output].data.target;
            let growth = self.objective.weightings[cell.output].growth;
            let mean = target[cell.rows.clone()].iter().sum::<f64>() / cell.rows.len() as f64;
            cell.rows
                .clone()
                .map(|row| self.objective.weight(cell.output, row) * growth.deviance(mean, target[row]))
                .sum::<f64>()
        };
        losses[block] / self.partition.blocks[block].cells.iter().map(variation).sum::<f64>()
    }

    /// Searches one block, at the border that `values` have.
    fn searched(&self, block: usize, values: &[f64]) -> Option<(f64, Vec<f64>)> {
        let mut pool = self.pool(&[block]);
        let cell = &self.partition.blocks[block].cells[0];
        let group = |grouping: usize| self.objective.outputs[cell.output].groups[grouping][cell.rows.start];
        self.hold_border(&mut pool, |parameter| values[self.objective.layout.place(parameter, group)]);
        let run = self.short_run(self.shaped(), self.run.seed.wrapping_add(block as u64));
        let halt: &Halt = self.run.halt;
        let mut observer =
            |_, _| if halt.is_due() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let found = search_pool(&pool, &run, &mut observer).ok()?;
        let block = &self.partition.blocks[block];
        let places = self.partition.places(self.objective.layout, block);
        let start = |(place, &parameter): (usize, &usize)| {
            Domain::clamp(self.objective.domains[place], found.values[parameter])
        };
        let mut own: Vec<f64> = places.zip(&self.partition.own).map(start).collect();
        Some((
            BlockFitter::new(&self.objective, self.partition).fit(block, values, &mut own, self.stopping),
            own,
        ))
    }

    /// Looks for better own values, and says whether any block gained. It sets `stop` if it is halted.
    fn improve(&mut self, values: &mut [f64], losses: &mut [f64], stop: &mut Stop) -> bool {
        let before = losses.to_vec();
        let mut waiting = Vec::from_iter(0..losses.len());
        let middle = |blocks: &[usize], losses: &[f64]| {
            median(blocks.iter().map(|&block| self.variance(block, losses)).collect())
                .unwrap_or(f64::INFINITY)
        };
        self.try_prototypes(
            &self.suspects(&waiting, middle(&waiting, losses), losses),
            &self.prototypes,
            values,
            losses,
        );

        let mut learnt: Vec<Vec<f64>> = Vec::new();
        let mut done = Vec::new();
        let mut quiet = 0;
        let mut shares: Vec<(f64, f64)> = Vec::new();
        while quiet < QUIET && !waiting.is_empty() {
            if let Some(reason) = self.run.halt.reason() {
                *stop = reason;
                break;
            }
            if shares.is_empty() {
                shares = (0..losses.len())
                    .into_par_iter()
                    .map(|block| (losses[block], self.unexplained(block, losses)))
                    .collect();
            }
            let badness = |by_share: bool, block: usize| match shares[block] {
                _ if !losses[block].is_finite() => f64::INFINITY,
                (loss, share) if by_share => {
                    if share.is_finite() {
                        share * losses[block] / loss
                    } else {
                        0.0
                    }
                }
                _ => self.variance(block, losses),
            };
            let mut batch = Vec::new();
            for by_share in (0..BATCH).map(|index| index % 2 == 1) {
                let worst = (0..waiting.len())
                    .max_by(|&a, &b| badness(by_share, waiting[a]).total_cmp(&badness(by_share, waiting[b])));
                batch.extend(worst.map(|worst| waiting.swap_remove(worst)));
            }
            let fits: Vec<_> = batch.par_iter().map(|&block| self.searched(block, values)).collect();
            let known = learnt.len();
            for (&block, fit) in batch.iter().zip(fits) {
                quiet += 1;
                if fit.is_some_and(|fit| self.keep_if_better(block, fit, values, losses)) {
                    learnt.push(self.own_values(block, values));
                    quiet = 0;
                }
            }
            done.extend(batch);
            if learnt.len() > known {
                let usual = middle(&waiting, losses).min(middle(&done, losses));
                self.try_prototypes(
                    &self.suspects(&waiting, usual, losses),
                    &learnt[known..],
                    values,
                    losses,
                );
            }
        }
        self.prototypes.extend(learnt.into_iter().take(MAX_PROTOTYPES.saturating_sub(self.prototypes.len())));
        losses != before
    }
}
