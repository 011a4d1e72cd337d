//! A device's speed beside the CPU's on the same work, for whole calls. The CPU's answers check the device's.
//!
//! The work grows with the device's compute `units`. Its kernels must have been compiled already.

use std::time::Instant;

use evolute_core::conformance::random_expr;
use evolute_core::islands::{Code, Evolution, Evolver, Habitat, ROWS, Ranked, Repertoire, Screener};
use evolute_core::{
    Backend, BackendError, Data, Enumeration, Enumerator, Expr, Loss, Op, Operands, Outer, Precision,
    Program, Regressand, Rng,
};
use evolute_cpu::Cpu;

const COLUMNS: usize = 5;

/// Gives the answer of `call`, and how much `work` it does in a second.
fn timed<T>(work: u64, call: impl FnOnce() -> Result<T, BackendError>) -> Result<(T, f64), BackendError> {
    let started = Instant::now();
    Ok((call()?, work as f64 / started.elapsed().as_secs_f64()))
}

/// Describes the two rates, if nine in ten answers are `alike`. The others may hang on a pole.
fn described(
    [rate, cpu_rate]: [f64; 2],
    things: &str,
    alike: impl Iterator<Item = bool>,
) -> Result<String, BackendError> {
    let alike = Vec::from_iter(alike);
    let (right, all) = (alike.iter().filter(|alike| **alike).count(), alike.len());
    if all == 0 || 10 * right < 9 * all {
        return Err(BackendError::Failed(format!("only {right} of {all} answers are the CPU's")));
    }
    Ok(format!("{rate:.1e} {things} a second, and the CPU {cpu_rate:.1e}"))
}

pub(super) fn scoring(backend: &dyn Backend, units: usize) -> Result<String, BackendError> {
    let rng = &mut Rng::stream(0, &[]);
    let rows = 16_384;
    let columns = [(); COLUMNS].map(|()| Vec::from_iter((0..rows).map(|_| rng.uniform(0.5, 2.0))));
    let columns = columns.each_ref().map(Vec::as_slice);
    let data = Data { columns: &columns, target: columns[0], weights: None, loss: &Loss::Squared };
    let formulas =
        Vec::from_iter((0..150 * units).map(|_| random_expr(rng, 29, &[Op::Add, Op::Sub, Op::Mul], COLUMNS)));
    let programs = Vec::from_iter(formulas.iter().map(Program::compile));
    let node_rows = (formulas.iter().map(Expr::size).sum::<usize>() * rows) as u64;
    let measure = |backend: &dyn Backend| {
        let scorer = backend.load(data, Precision::F32)?;
        // The self-test has another layout, so this compiles.
        scorer.losses(&programs[..1])?;
        timed(node_rows, || scorer.losses(&programs))
    };
    let ((losses, rate), (expected, cpu_rate)) = (measure(backend)?, measure(&Cpu::best())?);
    let alike =
        losses.iter().zip(&expected).map(|(loss, expected)| (loss - expected).abs() <= 1e-3 * expected);
    described([rate, cpu_rate], "node-rows", alike)
}

pub(super) fn enumerating(screener: &dyn Screener, units: usize) -> Result<String, BackendError> {
    let rng = &mut Rng::stream(1, &[]);
    let [left, right] = [2048, 256 * units].map(|count| {
        let mut operands = Operands::new(ROWS);
        (0..count).for_each(|_| operands.push(column(rng), 1.0));
        operands
    });
    let enumeration =
        Enumeration { left: &left, right: &right, join: Op::Mul, outer: Outer::Plain, log_offset: None };
    let regressand = regressand(column(rng));
    let (best, rate) = timed(enumeration.count(), || screener.screen(&enumeration, &regressand, 16))?;
    let (expected, cpu_rate) =
        timed(enumeration.count(), || Cpu::best().screen(&enumeration, &regressand, 16))?;
    let alike = best.iter().zip(&expected).map(|(own, expected)| (own.score - expected.score).abs() < 1e-3);
    described([rate, cpu_rate], "formulas of 64 rows", alike)
}

pub(super) fn evolving(screener: &dyn Screener, units: usize) -> Result<String, BackendError> {
    let rng = &mut Rng::stream(2, &[]);
    let leaves = [(); COLUMNS].map(|()| column(rng));
    let [a, b, c, d, e] = &leaves;
    let law = std::array::from_fn(|row| (a[row] * b[row] + 1.3).sin() / (c[row] + d[row] * e[row].sqrt()));
    let evolution = Evolution {
        leaves: &leaves,
        habitats: &[Habitat {
            regressand: regressand(law),
            seeds: (0..COLUMNS).filter_map(|leaf| Code::compile(&Expr::variable(leaf))).collect(),
        }],
        repertoire: Repertoire::USUAL,
        islands: 6 * units,
        generations: 100,
        seed: 0,
        price: 60,
        heat: 2,
        is_cut: &|| false,
    };
    let (elites, rate) = timed(evolution.count(), || screener.evolve(&evolution))?;
    let (_, cpu_rate) = timed(evolution.count(), || Cpu::best().evolve(&evolution))?;
    let alike = elites.iter().map(|elite| is_ranked_alike(elite, &evolution));
    described([rate, cpu_rate], "programs of 64 rows", alike)
}

/// Two processors take other paths, so the CPU ranks the device's own `elite`.
fn is_ranked_alike(elite: &Ranked, evolution: &Evolution<'_>) -> bool {
    let habitat = Habitat { regressand: evolution.habitats[0].regressand.clone(), seeds: vec![elite.code] };
    let alone = Evolution { habitats: &[habitat], islands: 1, generations: 0, ..*evolution };
    Cpu::best().evolve(&alone).is_ok_and(|ranked| ranked[0].rank.abs_diff(elite.rank) < 64)
}

fn column(rng: &mut Rng) -> [f32; ROWS] {
    [(); ROWS].map(|()| rng.uniform(0.5, 2.0) as f32)
}

/// Returns `target` beside four columns, each of which is a constant on a quarter of the rows.
fn regressand(mut target: [f32; ROWS]) -> Regressand {
    const PART: usize = ROWS / 4;
    for part in target.chunks_exact_mut(PART) {
        let mean = part.iter().sum::<f32>() / PART as f32;
        part.iter_mut().for_each(|value| *value -= mean);
    }
    let length = target.iter().map(|value| value * value).sum::<f32>().sqrt();
    let level = |part| (0..ROWS).map(|row| f32::from(row / PART == part) / (PART as f32).sqrt()).collect();
    Regressand {
        multipliers: vec![1.0; ROWS],
        basis: (0..4).map(level).collect(),
        residual: target.iter().map(|value| value / length).collect(),
    }
}
