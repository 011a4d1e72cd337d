//! Evolves islands, with a group to each and a thread to each place. The programs stay on the device from launch to
//! launch, and only each island's best comes back.

use std::ops::Range;
use std::time::Instant;

use bytemuck::{cast_slice, cast_slice_mut};
use evolute_core::islands::{
    Action, Code, DROPPED_BITS, Evolution, Evolver, Habitat, ISLAND, LARGEST_ANGLE, LEAST_UNEXPLAINED,
    MOST_LEAVES, REACH, REFUSED, ROWS, Ranked, Source, Word,
};
use evolute_core::{BackendError, Precision};

use super::{CELLS, GpuScreener, THREADS, reals, vectors_of};
use crate::drivers::{DeviceError, Driver, Grid, Launch};
use crate::runtime::device::Workload;
use crate::runtime::memory::{BufferRole, Limits};
use crate::runtime::source::{define, enumerate};
use crate::runtime::variant::Variant;

/// A program is stored as its words, and then its length and its rank.
type Record = [u32; Code::LENGTH + 2];

/// This is what a program costs in a launch's budget, in instructions x rows.
const WORK_PER_PROGRAM: usize = 100 * ROWS;

/// So many launches are queued at once. More would keep a user waiting who has interrupted the search.
const LAUNCHES_PER_WAIT: u32 = 2;

const _: () = assert!(ISLAND == THREADS);

pub(crate) fn source() -> String {
    let numbers = define(&[
        ("ISLAND", ISLAND),
        ("ROWS", ROWS),
        ("MOST_LEAVES", MOST_LEAVES),
        ("REACH", REACH),
        ("LENGTH", Code::LENGTH),
        ("DEPTH", Code::DEPTH),
        ("CONSTANT_COST", Code::CONSTANT_COST as usize),
        ("TERMS", Code::TERMS),
        ("TERM_COST", Code::TERM_COST as usize),
        ("REFUSED", REFUSED as usize),
        ("DROPPED_BITS", DROPPED_BITS as usize),
    ]);
    let limits = reals(&[("LEAST_UNEXPLAINED", LEAST_UNEXPLAINED), ("LARGEST_ANGLE", LARGEST_ANGLE)]);
    let definitions = [numbers, limits, enumerate("ACTION", &Action::ALL), enumerate("SOURCE", &Source::ALL)];
    super::source(
        6,
        &definitions.concat(),
        concat!(include_str!("kernels/breeding.h"), include_str!("kernels/evolution.h")),
    )
}

impl<D: Driver> Evolver for GpuScreener<D> {
    fn evolve(&self, evolution: &Evolution<'_>) -> Result<Vec<Ranked>, BackendError> {
        let input = input(evolution);
        let records = self.device.within_memory(|limits| self.all_elites(evolution, &input, limits))?;
        records.iter().map(ranked).collect::<Option<_>>().ok_or_else(|| {
            BackendError::Failed(format!("{} gave back a program that is malformed", self.device.info))
        })
    }
}

/// Returns the leaves, and then a header for each habitat, which says where its vectors and its seeds follow.
fn input(&Evolution { leaves, habitats, .. }: &Evolution<'_>) -> Vec<u32> {
    // The kernel trusts what is asserted here.
    assert!((1..=MOST_LEAVES).contains(&leaves.len()) && !habitats.is_empty());
    let reads_a_leaf =
        |word: &Word| word.source() != Source::Leaf || (word.payload() as usize) < leaves.len();
    let mut input: Vec<u32> = cast_slice(leaves.as_flattened()).to_vec();
    let first_body = input.len() + CELLS * habitats.len();
    let mut bodies = Vec::new();
    for Habitat { regressand, seeds } in habitats {
        assert!(vectors_of(regressand).all(|vector| vector.len() == ROWS));
        assert!(!seeds.is_empty() && seeds.iter().flat_map(Code::words).all(reads_a_leaf));
        let header: [usize; CELLS] =
            [(first_body + bodies.len()) / CELLS, regressand.basis.len(), seeds.len(), 0];
        input.extend(header.map(|number| number as u32));
        bodies.extend(vectors_of(regressand).flatten().map(|entry| entry.to_bits()));
        bodies.extend(seeds.iter().flat_map(record));
    }
    input.append(&mut bodies);
    input
}

fn record(code: &Code) -> Record {
    let mut record = Record::default();
    record.iter_mut().zip(code.words()).for_each(|(stored, word)| *stored = word.0);
    record[Code::LENGTH] = code.words().len() as u32;
    record
}

fn ranked(record: &Record) -> Option<Ranked> {
    let [words @ .., length, rank] = record;
    Some(Ranked { code: Code::new(words.map(Word).get(..*length as usize)?)?, rank: *rank })
}

/// Returns the numbers of eight actions, four bits to each.
fn packed(actions: [Action; 8]) -> u32 {
    actions.iter().rev().fold(0, |bits, &action| bits << 4 | action as u32)
}

impl<D: Driver> GpuScreener<D> {
    fn all_elites(
        &self,
        evolution: &Evolution<'_>,
        input: &[u32],
        limits: Limits,
    ) -> Result<Vec<Record>, DeviceError> {
        let together = (limits.segment / (ISLAND * size_of::<Record>())).max(1);
        let mut elites = Vec::with_capacity(evolution.islands);
        for first in (0..evolution.islands).step_by(together) {
            elites.extend(self.elites(evolution, input, first..evolution.islands.min(first + together))?);
        }
        Ok(elites)
    }

    fn elites(
        &self,
        evolution: &Evolution<'_>,
        input: &[u32],
        islands: Range<usize>,
    ) -> Result<Vec<Record>, DeviceError> {
        let Evolution { leaves, habitats, repertoire, seed, price, heat, .. } = *evolution;
        let device = &self.device;
        let kernel = device.kernel(Variant::Evolution)?;
        let budget = device.launch_budget(Workload::Evolution, Precision::F32);
        let work_per_generation = (islands.len() * ISLAND * WORK_PER_PROGRAM) as u64;
        let grid = Grid { groups: [islands.len(), 1], threads: THREADS, local_bytes: 0 };
        let sizes = [leaves.len(), habitats.len(), islands.start].map(|size| size as u32);
        let settings = [packed(repertoire.joins), packed(repertoire.functions), seed, price, heat];

        let mut elites = vec![Record::default(); islands.len()];
        let mut memory = device.memory();
        let input = memory.fill(&device.driver, BufferRole::Rows, cast_slice(input))?;
        let programs = memory.reserve(&device.driver, BufferRole::Work, ISLAND * size_of_val(&elites[..]))?;
        let results = memory.reserve(&device.driver, BufferRole::Results, size_of_val(&elites[..]))?;
        // Generation 0 scores the seeds.
        let mut first = 0;
        while first == 0 || (first <= evolution.generations && !(evolution.is_cut)()) {
            let count = (budget.most_work() / work_per_generation).clamp(1, u32::MAX.into()) as u32;
            let end =
                first.saturating_add(count.saturating_mul(LAUNCHES_PER_WAIT)).min(evolution.generations + 1);
            let span =
                |start: u32| [&sizes[..], &settings, &[start, end.min(start.saturating_add(count))]].concat();
            let arguments = Vec::from_iter((first..end).step_by(count as usize).map(span));
            let launches = Vec::from_iter(arguments.iter().map(|numbers| Launch { grid, numbers }));
            let started = Instant::now();
            // SAFETY: the input holds that many leaves and habitats, every seed is well formed, and the other two
            // buffers have room for each island.
            #[allow(unsafe_code)]
            unsafe { device.driver.launch_all(&kernel, &[&input, &programs, &results], &launches) }?;
            let longest = count.min(end - first);
            let time = started.elapsed().mul_f64(f64::from(longest) / f64::from(end - first));
            budget.record(u64::from(longest) * work_per_generation, time);
            first = end;
        }
        device.driver.read(&results, cast_slice_mut(&mut elites))?;
        Ok(elites)
    }
}
