//! Chooses among own values that fit a group equally well: a width and its negative, or a phase and that phase half
//! a turn later. Groups that were fitted from another's values may end at either.

use rayon::prelude::*;

use super::pooling::Pool;
use crate::model::Model;
use crate::model::waves::Phase;
use crate::sample::Sample;
use crate::solve::block::BlockFitter;
use crate::solve::levenberg_marquardt::Stopping;
use crate::solve::objective::Objective;
use crate::solve::partition::{Block, Partition};

pub(super) struct Plainest<'a> {
    objective: &'a Objective<'a>,
    partition: &'a Partition,
    linear: &'a [bool],
    stopping: Stopping<'a>,
    /// This is a formula that has waves, and some of its rows.
    waves: Option<(Model, Sample)>,
}

impl<'a> Plainest<'a> {
    /// `linear` says which of a block's own values a linear solve gives.
    pub fn new(
        objective: &'a Objective<'a>,
        partition: &'a Partition,
        linear: &'a [bool],
        stopping: Stopping<'a>,
    ) -> Self {
        let pool = Pool::of(objective, &vec![None; objective.domains.len()], &partition.blocks[0].cells);
        let waves = objective
            .is_formula()
            .then(|| (pool.model(), pool.stacked().data.with_data(|data| Sample::draw(data, 0))));
        let waves = waves.filter(|(model, rows)| {
            !Phase::all(model, &model.at(&vec![1.0; model.bounds.len()]), rows).is_empty()
        });
        Self { objective, partition, linear, stopping: Stopping { steps: 0, ..stopping }, waves }
    }

    /// Gives every block its plainest own values.
    pub fn choose(&self, values: &mut [f64]) {
        let Self { objective, partition, .. } = *self;
        let of_block = |fitter: &mut BlockFitter<'_>, block: &Block| self.of_block(fitter, block, values);
        let chosen: Vec<_> = partition
            .blocks
            .par_iter()
            .map_init(|| BlockFitter::new(objective, partition), of_block)
            .collect();
        for (block, own) in partition.blocks.iter().zip(chosen) {
            partition
                .places(objective.layout, block)
                .zip(own.into_iter().flatten())
                .for_each(|(at, value)| values[at] = value);
        }
    }

    /// Returns a block's plainest values, unless it is clear that it has them.
    fn of_block(&self, fitter: &mut BlockFitter<'_>, block: &Block, values: &[f64]) -> Option<Vec<f64>> {
        let Self { objective, partition, linear, stopping, .. } = *self;
        let places = partition.places(objective.layout, block);
        let has_negative_shape =
            places.clone().zip(linear).any(|(place, is_linear)| !is_linear && values[place] < 0.0);
        if (self.waves.is_none() && !has_negative_shape) || stopping.halt.is_due() {
            return None;
        }
        let places: Vec<usize> = places.collect();
        let mut own: Vec<f64> = places.iter().map(|&place| values[place]).collect();
        let phases = self.phases(block, values);
        let is_phase = |at: usize| phases.iter().any(|(phase, _)| *phase == at);
        let negatives = |own: &[f64]| (0..own.len()).filter(|&at| own[at] < 0.0 && !is_phase(at)).count();
        let loss = fitter.fit(block, values, &mut own, stopping);
        let negations = (0..own.len())
            .filter(|&at| !linear[at] && !is_phase(at) && own[at] < 0.0)
            .map(|at| (at, -own[at]));
        let half_turns = phases.iter().map(|(at, phase)| (*at, own[*at] + phase.turn / 2.0));
        for (at, value) in negations.chain(half_turns).collect::<Vec<_>>() {
            let mut trial = own.clone();
            trial[at] = value;
            fitter.solve_linear(block, values, &mut trial, linear, stopping);
            let is_as_good = |trial_loss: f64| trial_loss <= loss * (1.0 + 1e-6) + 1e6 * stopping.negligible;
            if negatives(&trial) < negatives(&own)
                && is_as_good(fitter.fit(block, values, &mut trial, stopping))
            {
                own = trial;
            }
        }
        for (at, phase) in &phases {
            own[*at] = phase.wrapped(own[*at], objective.domains[places[*at]].bounds);
        }
        Some(own)
    }

    /// Returns the phases among a block's own values, each after its index there.
    fn phases(&self, block: &Block, values: &[f64]) -> Vec<(usize, Phase)> {
        let Some((model, rows)) = &self.waves else { return Vec::new() };
        let layout = self.objective.layout;
        let cell = &block.cells[0];
        let group = |grouping: usize| self.objective.outputs[cell.output].groups[grouping][cell.rows.start];
        let all: Vec<f64> =
            layout.parameters().map(|parameter| values[layout.place(parameter, group)]).collect();
        let own =
            |phase: Phase| Some((self.partition.own.iter().position(|own| *own == phase.parameter)?, phase));
        Phase::all(model, &model.at(&all), rows).into_iter().filter_map(own).collect()
    }
}
