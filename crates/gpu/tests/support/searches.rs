//! A population on the device against the same search on the host, shared by the tests and by `gpu-check`.

use evolute_core::{Backend, Expr, Op, Population, Precision, Stage, StageInput, Stages};
use evolute_optimize::{Algorithm, Axis, Optimizer, Settings, Space};

/// The algorithms that can stay on a device.
pub const RESIDENT: &[Algorithm] = &[Algorithm::Swarm, Algorithm::LShade];

/// The largest of `(x[i] - i)*(x[i] - i) + (x[i+1] - (i + 1))*(x[i+1] - (i + 1))` over even `i`. Its
/// bits do not depend on the order of its sums.
fn stages(variables: u32) -> Stages {
    let (difference, pairs) = (Expr::variable(0) - Expr::variable(1), variables / 2);
    let squares = Stage {
        body: difference.clone() * difference,
        columns: vec![
            StageInput::Cells((0..variables).collect()),
            StageInput::Numbers((0..variables).map(f64::from).collect()),
        ],
        ends: (1..=pairs).map(|pair| 2 * pair).collect(),
        join: Op::Add,
    };
    let columns = vec![StageInput::Cells((variables..variables + pairs).collect())];
    let largest = Stage { body: Expr::variable(0), columns, ends: vec![pairs], join: Op::Max };
    Stages { variables: variables as usize, stages: vec![squares, largest], outputs: vec![variables + pairs] }
}

pub fn optimizer(algorithm: Algorithm, variables: usize, population: usize) -> Optimizer {
    let axis = Axis {
        low: -10.0,
        high: 150.0,
        start: Some(-9.0),
        step: None,
        integer: false,
        log: false,
        unordered: false,
    };
    let settings = Settings {
        algorithm,
        objectives: 1,
        maximize: false,
        noisy: false,
        expensive: false,
        population: Some(population),
        max_evaluations: None,
        target: None,
        tolerance: 1e-8,
        scaled: true,
        seed: 1,
    };
    Optimizer::new(Space::new(vec![axis; variables]), settings)
}

pub fn population(backend: &dyn Backend, optimizer: &Optimizer) -> Result<Box<dyn Population>, String> {
    let [low, high] = optimizer.resident_bounds().ok_or("the search cannot stay on a device")?;
    let opened =
        backend.population(&stages(low.len() as u32), low, high).map_err(|error| error.to_string())?;
    Ok(opened.ok_or("the device keeps no population")?)
}

/// Each algorithm reaches the very points that it does on the host.
pub fn searches_as_the_host_does(
    backend: &dyn Backend,
    algorithms: &[Algorithm],
    population: usize,
    generations: usize,
) -> Result<(), String> {
    const VARIABLES: usize = 134;
    let value = |x: &[f64]| {
        let square = |at: usize| (x[at] - at as f64).powi(2);
        (0..VARIABLES).step_by(2).map(|at| square(at) + square(at + 1)).fold(0.0, f64::max)
    };
    if !backend.supports(Precision::F64) {
        return Ok(());
    }
    for &algorithm in algorithms {
        let [mut host, mut device] = [(); 2].map(|()| optimizer(algorithm, VARIABLES, population));
        let mut resident = self::population(backend, &device)?;
        for generation in 0..generations {
            let values: Vec<f64> = host.ask().chunks(VARIABLES).map(value).collect();
            let mut same = false;
            let advanced = device.advance_on(&mut *resident, |columns, outputs| {
                same = columns == [values.clone()];
                outputs.objectives = columns;
            });
            advanced.map_err(|error| error.to_string())?;
            host.tell(values.into());
            if !same || host.best() != device.best() {
                return Err(format!("{algorithm} differs from the host in generation {generation}"));
            }
        }
    }
    Ok(())
}
