use std::ops::ControlFlow;

use evolute_core::conformance::Effort;
use evolute_core::{Budget, Data, Feature, Halt, Loss, Observations, Rng, Search, Stop, row_major};

use crate::{
    Activation, CpuTrainer, Dataset, DenseShape, Linear, TrainingConfig, TrainingRun, conformance,
    population, reference,
};

fn cpu() -> CpuTrainer {
    CpuTrainer { name: "cpu".to_owned() }
}

fn draw(rng: &mut Rng, count: usize) -> Vec<f64> {
    (0..count).map(|_| rng.uniform(-1.0, 1.0)).collect()
}

fn data<'a>(columns: &'a [&'a [f64]], target: &'a [f64]) -> Data<'a> {
    Data { columns, target, weights: None, loss: &Loss::Squared }
}

/// Returns a smooth surface over two columns of very different units.
fn surface(rows: usize) -> [Vec<f64>; 3] {
    let mut rng = Rng::stream(1, &[]);
    let (a, b) = (draw(&mut rng, rows), draw(&mut rng, rows));
    let y = a.iter().zip(&b).map(|(a, b)| 1e9 * (5.0 + (3.0 * a).sin() * b)).collect();
    [a.iter().map(|a| 1e-12 * a).collect(), b.iter().map(|b| 1e7 + b).collect(), y]
}

fn features<'a>(columns: &[&'a [f64]]) -> Vec<Feature<'a>> {
    columns.iter().map(|column| Feature::new(column, None)).collect()
}

fn rows_of(columns: &[&[f64]]) -> Vec<f64> {
    row_major(&features(columns), &Vec::from_iter(0..columns[0].len()))
}

fn dataset(columns: &[&[f64]], target: &[f64]) -> Dataset {
    Observations::of(data(columns, target), |data| Dataset::new(data, 0, None, 0))
}

fn linear(columns: &[&[f64]], target: &[f64], classes: usize) -> Linear {
    Observations::of(data(columns, target), |data| Linear::new(data, classes))
}

fn config(hidden: &[usize], learning_rate: f64) -> TrainingConfig {
    let shape = DenseShape { widths: [&[2], hidden, &[1]].concat(), activation: Activation::Mish };
    TrainingConfig { shape, learning_rate, batch: None, seed: 0 }
}

fn finish(search: &mut impl Search) -> Stop {
    evolute_core::run(search, Budget::default(), |_, _| ControlFlow::Continue(())).unwrap().stop
}

#[test]
fn the_cpu_conforms() {
    conformance::check(&cpu(), Effort::Full).unwrap();
    conformance::check_convolutions(&cpu(), Effort::Full).unwrap();
}

#[test]
fn each_member_of_a_population_matches_the_reference() {
    let mut rng = Rng::stream(0, &[]);
    for (activation, rows) in Activation::ALL.into_iter().zip([1, 7, 70]) {
        let (shape, members) = (DenseShape { widths: vec![3, 37, 16, 2], activation }, 3);
        let size = shape.size() - 3;
        let (weights, inputs) = (draw(&mut rng, members * size), draw(&mut rng, members * rows * 3));
        let found = population(&shape, &weights, &inputs);
        assert_eq!(found.len(), members * rows * 2);
        for (row, (found, inputs)) in found.chunks(2).zip(inputs.chunks(3)).enumerate() {
            let weights = [&[1.0; 3], &weights[row / rows * size..][..size]].concat();
            let expected =
                reference::forward(&(&shape).into(), &weights, vec![inputs.to_vec()]).outputs.concat();
            assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-13));
        }
    }
}

#[test]
fn a_surface_is_learned_in_any_units() {
    let [a, b, y] = surface(400);
    let dataset = dataset(&[&a[..300], &b[..300]], &y[..300]);
    let mut run = TrainingRun::new(&dataset, config(&[32, 32], 0.05), &cpu(), Halt::default()).unwrap();
    assert_eq!(finish(&mut run), Stop::Converged);
    assert!(run.is_refitted());
    let predicted = run.network().outputs(&rows_of(&[&a[300..], &b[300..]]));
    let error = predicted.iter().zip(&y[300..]).map(|(p, y)| (p - y).powi(2)).sum::<f64>() / 100.0;
    assert!(error.sqrt() < 2e7, "{error}");
}

#[test]
fn no_weight_depends_on_the_threads() {
    let [a, b, y] = surface(3000);
    let dataset = dataset(&[&a, &b], &y);
    let states = [1, 3].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let mut run =
                TrainingRun::new(&dataset, config(&[150, 70], 0.05), &cpu(), Halt::default()).unwrap();
            (0..3).for_each(|_| run.step().unwrap());
            run.state().clone()
        })
    });
    assert!(states[0] == states[1]);
}

#[test]
fn a_run_that_is_restored_after_every_epoch_ends_the_same() {
    let [a, b, y] = surface(100);
    let dataset = dataset(&[&a, &b], &y);
    let new =
        |hidden| TrainingRun::new(&dataset, config(&[hidden, 4], 0.05), &cpu(), Halt::default()).unwrap();
    let (mut unbroken, mut run) = (new(8), new(8));
    finish(&mut unbroken);
    while !run.solved() {
        let state = run.state().clone();
        run = new(8);
        assert!(run.restore(state).unwrap());
        run.step().unwrap();
    }
    assert!(run.is_refitted() && run.state() == unbroken.state());
    assert!(!new(9).restore(run.state().clone()).unwrap());
}

#[test]
fn divergence_keeps_the_best_epoch() {
    let [a, b, y] = surface(200);
    let dataset = dataset(&[&a, &b], &y);
    for learning_rate in [100.0, 1e30] {
        let mut run =
            TrainingRun::new(&dataset, config(&[32, 32], learning_rate), &cpu(), Halt::default()).unwrap();
        assert_eq!(finish(&mut run), Stop::Diverged);
        assert!(run.losses().all(|loss| loss.is_nan() || loss >= run.best().1.loss));
        assert!(run.network().outputs(&rows_of(&[&a, &b])).iter().all(|value| (value - 5e9).abs() < 2e9));
    }
}

#[test]
fn a_linear_model_finds_a_plane_and_the_odds_of_classes() {
    let [a, b, _] = surface(50);
    let y: Vec<f64> = a.iter().zip(&b).map(|(a, b)| 2e12 * a - 3.0 * (b - 1e7) + 1.0).collect();
    let columns = [&*a, &b, &b];
    let mut plane = linear(&columns, &y, 0);
    finish(&mut plane);
    assert!(
        plane
            .outputs(&features(&columns), &Vec::from_iter(0..50))
            .iter()
            .zip(&y)
            .all(|(found, y)| (found - y).abs() < 1e-5)
    );

    // The odds of class 1 are 1 to 3 where x is 0, and 1 to 1 where it is 1.
    let x: Vec<f64> = (0..8000).map(|row| f64::from(row % 2)).collect();
    let y: Vec<f64> = (0..8000).map(|row| f64::from([0, 1, 3].contains(&(row % 8)))).collect();
    let mut logistic = linear(&[&x], &y, 2);
    finish(&mut logistic);
    let scores = logistic.outputs(&features(&[&[0.0, 1.0]]), &[0, 1]);
    assert!((scores[1] - scores[0] + 3_f64.ln()).abs() < 1e-3 && (scores[3] - scores[2]).abs() < 1e-3);
}

#[test]
fn a_linear_model_of_many_columns_finds_its_plane_without_a_matrix() {
    let mut rng = Rng::stream(0, &[]);
    let columns: Vec<Vec<f64>> = (0..610).map(|_| draw(&mut rng, 1300)).collect();
    let columns: Vec<&[f64]> = columns.iter().map(Vec::as_slice).collect();
    let y: Vec<f64> = (0..1300).map(|row| 50.0 + 2.0 * columns[0][row] - columns[609][row]).collect();
    let mut plane = linear(&Vec::from_iter(columns.iter().map(|column| &column[..1200])), &y[..1200], 0);
    finish(&mut plane);
    let predicted = plane.outputs(&features(&columns), &Vec::from_iter(1200..1300));
    assert!(
        plane.has_converged() && predicted.iter().zip(&y[1200..]).all(|(found, y)| (found - y).abs() < 1e-2)
    );
}

#[test]
fn an_epoch_that_is_cut_short_leaves_the_state_and_gives_what_it_learned() {
    let [a, b, y] = surface(12_000);
    let (dataset, overdue) = (dataset(&[&a, &b], &y), Halt::new(Some(std::time::Instant::now()), None));
    let mut run = TrainingRun::new(&dataset, config(&[500, 500], 0.02), &cpu(), overdue).unwrap();
    let (before, constant) = (run.state().clone(), run.best().1.loss);
    assert_eq!(finish(&mut run), Stop::Time);
    assert!(run.was_cut() && *run.state() == before && run.best().1.loss < constant);
}
