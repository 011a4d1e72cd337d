//! What the search must do when evaluations are few, and come in any order.

use std::collections::HashSet;

use evolute_core::{Rng, Stop};
use evolute_optimize::{Algorithm, Axis, Optimizer, Outputs, Settings, Space, restore, store};

fn real(low: f64, high: f64) -> Axis {
    Axis { low, high, start: None, step: None, integer: false, log: false, unordered: false }
}

fn integer(low: f64, high: f64) -> Axis {
    Axis { integer: true, ..real(low, high) }
}

fn choice(count: f64) -> Axis {
    Axis { unordered: true, ..integer(0.0, count - 1.0) }
}

fn settings(evaluations: u64, seed: u64) -> Settings {
    Settings {
        algorithm: Algorithm::Auto,
        objectives: 1,
        maximize: false,
        noisy: false,
        expensive: true,
        population: None,
        max_evaluations: Some(evaluations),
        target: None,
        tolerance: 1e-8,
        scaled: true,
        seed,
    }
}

/// `outputs` gives the objectives, and then what must be at most 0.
fn told(points: &[f64], optimizer: &Optimizer, outputs: &mut impl FnMut(&[f64]) -> Vec<f64>) -> Outputs {
    let rows: Vec<Vec<f64>> = points.chunks(optimizer.space().axes().len()).map(outputs).collect();
    let mut columns = (0..rows[0].len()).map(|at| rows.iter().map(|row| row[at]).collect::<Vec<_>>());
    let mut told = Outputs::default();
    told.objectives = columns.by_ref().take(optimizer.settings().objectives).collect();
    told.inequalities = columns.collect();
    told
}

/// Runs to the end, and checks that no point is evaluated twice unless the objective is noisy.
fn run(axes: &[Axis], settings: Settings, mut outputs: impl FnMut(&[f64]) -> Vec<f64>) -> Optimizer {
    let mut optimizer = Optimizer::new(Space::new(axes.to_vec()), settings);
    let mut seen = HashSet::new();
    while optimizer.finished().is_none() {
        let points = optimizer.ask().to_vec();
        assert!(settings.noisy || points.chunks(axes.len()).all(|point| seen.insert(format!("{point:?}"))));
        optimizer.tell(told(&points, &optimizer, &mut outputs));
    }
    optimizer
}

/// The median of three seeds' best feasible values.
fn median(axes: &[Axis], evaluations: u64, mut outputs: impl FnMut(&[f64]) -> Vec<f64>) -> f64 {
    let mut values = [0, 1, 2].map(|seed| {
        run(axes, settings(evaluations, seed), &mut outputs).feasible_value().unwrap_or(f64::INFINITY)
    });
    values.sort_by(f64::total_cmp);
    values[1]
}

fn bowl(x: &[f64]) -> f64 {
    x.iter().zip(1..).map(|(x, at)| (x - 3.0 * f64::from(at).sin()).powi(2)).sum()
}

#[test]
fn jitter_rounding_and_a_plateau_do_not_mislead_a_hundred_evaluations() {
    let axes = [real(-5.0, 5.0); 5];
    let mut rng = Rng::stream(0, &[]);
    assert!(median(&axes, 100, |x| vec![bowl(x) + 1e-3 * rng.normal()]) < 0.005);
    assert_eq!(median(&axes, 100, |x| vec![(10.0 * bowl(x)).round()]), 0.0);
    assert!(median(&axes[..3], 100, |x| vec![bowl(x).min(12.0)]) < 0.01);
}

#[test]
fn a_smooth_problem_converges_fully() {
    let valley = |x: &[f64]| vec![100.0 * (x[1] - x[0] * x[0]).powi(2) + (1.0 - x[0]).powi(2)];
    assert!(median(&[real(-3.0, 2.0); 2], 250, valley) < 1e-10);
    let on_a_sphere = |x: &[f64]| vec![x.iter().sum(), x.iter().map(|x| x * x).sum::<f64>() - 4.0];
    assert!(median(&[real(-5.0, 4.0); 4], 120, on_a_sphere) < -4.0 + 1e-5);
}

#[test]
fn each_method_with_models_follows_a_constraint_past_failures() {
    let outputs = |x: &[f64]| vec![if x[2] < -3.0 { f64::NAN } else { bowl(x) }, x[0] - 1.0];
    let least = (3.0 * 1.0_f64.sin() - 1.0).powi(2);
    for (algorithm, budget, accuracy) in
        [(Algorithm::Bayesian, 60, 0.05), (Algorithm::TrustRegion, 60, 1e-6), (Algorithm::LqCmaEs, 500, 1e-4)]
    {
        let optimizer = run(&[real(-5.0, 5.0); 3], Settings { algorithm, ..settings(budget, 0) }, outputs);
        assert!(
            optimizer.feasible_value().unwrap() - least < accuracy,
            "{algorithm}: {:?}",
            optimizer.best()
        );
    }
}

#[test]
fn the_pressure_vessel_has_its_integers_moved() {
    let vessel = |x: &[f64]| {
        let (shell, head, r, length) = (0.0625 * x[0], 0.0625 * x[1], x[2], x[3]);
        let cost = 0.6224 * shell * r * length
            + 1.7781 * head * r * r
            + shell * shell * (3.1661 * length + 19.84 * r);
        let volume = std::f64::consts::PI * r * r * (length + 4.0 / 3.0 * r);
        vec![cost, 0.0193 * r - shell, 0.00954 * r - head, 1_296_000.0 - volume]
    };
    let axes = [integer(1.0, 99.0), integer(1.0, 99.0), real(10.0, 200.0), real(10.0, 200.0)];
    assert!((6059.0..6400.0).contains(&median(&axes, 300, vessel)));
}

#[test]
fn the_best_choice_is_found_with_its_own_optimum() {
    let by_kind = |x: &[f64]| vec![[0.6, 0.9, 0.0, 0.3, 0.7][x[0] as usize] + (x[1] - x[0].cos()).powi(2)];
    assert!(median(&[choice(5.0), real(-2.0, 2.0)], 50, by_kind) < 1e-4);
}

#[test]
fn wide_integers_take_no_longer_than_reals() {
    let axes = [integer(-1e6, 1e6); 6];
    let distance = |x: &[f64]| vec![bowl(&Vec::from_iter(x.iter().map(|x| x / 1e5))).sqrt() * 1e5];
    let squared = |x: &[f64]| vec![distance(x)[0].powi(2)];
    assert!(median(&axes, 150, squared) < 6.0 * 0.25);
    // With a cheap objective and a large budget, the first descent does it.
    let cheap = Settings { expensive: false, target: Some(25.0), ..settings(100_000, 0) };
    assert!(run(&axes, cheap, squared).evaluations() < 100);
}

#[test]
fn a_small_space_is_exhausted_without_repeats() {
    for &algorithm in Algorithm::ALL {
        let axes = [choice(3.0), integer(-2.0, 4.0), Axis { log: true, ..integer(1.0, 5.0) }];
        let optimizer = run(&axes, Settings { algorithm, ..settings(1000, 0) }, |x| vec![bowl(x)]);
        assert_eq!(
            (optimizer.evaluations(), optimizer.finished()),
            (105, Some(Stop::Converged)),
            "{algorithm}"
        );
        assert_eq!(optimizer.best().unwrap().x, [2.0, 3.0, 1.0]);
    }
}

#[test]
fn a_noisy_objective_ends_near_its_optimum_on_a_small_budget() {
    let mut rng = Rng::stream(1, &[]);
    let noisy = Settings { noisy: true, ..settings(100, 0) };
    let optimizer = run(&[real(-5.0, 5.0); 3], noisy, |x| vec![bowl(x) + 0.5 * rng.normal()]);
    assert!(optimizer.evaluations() == 100 && bowl(&optimizer.best().unwrap().x) < 0.5);
}

#[test]
fn sixty_evaluations_give_a_front() {
    let two = |x: &[f64]| [-1.0, 1.0].map(|centre| x.iter().map(|x| (x - centre).powi(2)).sum()).to_vec();
    let front = run(&[real(-4.0, 5.0); 3], Settings { objectives: 2, ..settings(60, 0) }, two).front();
    // On the true front the distances from the two centres add up to that between them.
    let excess = |values: &[f64]| values[0].sqrt() + values[1].sqrt() - 12.0_f64.sqrt();
    assert!(front.iter().filter(|point| excess(&point.values) < 0.1).count() >= 15, "{front:?}");
}

#[test]
fn values_may_come_late_rounded_unasked_or_never() {
    let mut rng = Rng::stream(2, &[]);
    for (seed, &algorithm) in (0..30).zip(Algorithm::ALL.iter().cycle()) {
        let axes = [real(-5.0, 5.0), integer(-5.0, 5.0), real(-5.0, 5.0)];
        let settings = Settings { algorithm, expensive: rng.chance(0.7), ..settings(150, seed) };
        let mut optimizer = Optimizer::new(Space::new(axes.to_vec()), settings);
        let mut out: Vec<Vec<f64>> = Vec::new();
        let (mut least, mut count) = (f64::INFINITY, 0);
        while optimizer.finished().is_none() {
            let wanted = rng.below(4).min(12 - out.len());
            out.extend(optimizer.ask_new(wanted).chunks(3).map(<[f64]>::to_vec));
            assert!(count + out.len() <= 150 + 12);
            let point = match rng.below(10) {
                0 if !out.is_empty() => {
                    out.pop();
                    continue;
                }
                1 if !out.is_empty() => out.remove(0).iter().map(|x| (10.0 * x).round() / 10.0).collect(),
                2.. if !out.is_empty() => out.swap_remove(rng.below(out.len())),
                _ => vec![rng.uniform(-5.0, 5.0), 1.0, rng.uniform(-5.0, 5.0)],
            };
            optimizer.tell_points(&point, Outputs::from(vec![bowl(&point)]));
            (least, count) = (least.min(bowl(&point)), count + 1);
            let best = optimizer.best().unwrap();
            assert_eq!(
                (best.values[0], bowl(&best.x), optimizer.evaluations()),
                (least, least, count as u64),
                "{algorithm}"
            );
            if rng.chance(0.05) {
                optimizer = restore(&store(&optimizer)).unwrap();
            }
        }
        assert!(algorithm != Algorithm::Auto || least < 0.09, "{least}");
    }
}

#[test]
fn earlier_experiments_take_the_place_of_a_design() {
    let mut optimizer = Optimizer::new(Space::new(vec![real(-5.0, 5.0); 3]), settings(50, 0));
    let mut rng = Rng::stream(3, &[]);
    let earlier: Vec<f64> = (0..120).map(|_| rng.uniform(-5.0, 5.0)).collect();
    optimizer.tell_points(&earlier, Outputs::from(Vec::from_iter(earlier.chunks(3).map(bowl))));
    while optimizer.finished().is_none() {
        let values = Vec::from_iter(optimizer.ask().chunks(3).map(bowl));
        optimizer.tell(Outputs::from(values));
    }
    assert!(optimizer.feasible_value().unwrap() < 0.01);
}

#[test]
fn odd_values_and_ranges_never_stop_the_models() {
    let mut rng = Rng::stream(4, &[]);
    let open = Axis { start: Some(1e30), step: Some(1e-9), ..real(-1e150, 1e150) };
    let kinds = [
        real(-1e149, 1e149),
        real(0.0, 1e-300),
        Axis { log: true, ..real(1e-9, 0.3) },
        choice(3.0),
        integer(0.0, 1e15),
        open,
    ];
    for seed in 0..60 {
        let axes: Vec<Axis> = (0..1 + rng.below(3)).map(|_| *rng.pick(&kinds)).collect();
        let (kind, outputs, objectives) = (rng.below(4), 2 + rng.below(2), 1 + rng.below(2));
        let others = [Algorithm::TrustRegion, Algorithm::LqCmaEs];
        let algorithm = if objectives == 1 && rng.chance(0.5) { *rng.pick(&others) } else { Algorithm::Auto };
        let mut optimizer = Optimizer::new(
            Space::new(axes.clone()),
            Settings { objectives, algorithm, ..settings(50, seed) },
        );
        while optimizer.finished().is_none() {
            let points = optimizer.ask().to_vec();
            assert!(
                points.iter().enumerate().all(|(at, &x)| optimizer.space().admits(at % axes.len(), x)),
                "{points:?}"
            );
            let mut value = |x: &[f64]| match kind {
                0 => -x.iter().sum::<f64>(),
                1 => x.iter().product(),
                2 => 0.0,
                _ => *rng.pick(&[f64::NAN, f64::INFINITY, f64::MAX, f64::MIN, 0.0, 1.0, 1e-320]),
            };
            optimizer.tell(told(&points, &optimizer, &mut |x| (0..outputs).map(|_| value(x)).collect()));
        }
    }
}

#[test]
fn many_variables_keep_a_rotated_valley() {
    // The objective is ten thousand times flatter along the diagonal.
    let cigar = |x: &[f64]| {
        let along = x.iter().map(|x| x - 2.0).sum::<f64>().powi(2) / x.len() as f64;
        vec![x.iter().map(|x| (x - 2.0).powi(2)).sum::<f64>() - (1.0 - 1e-4) * along]
    };
    let settings =
        Settings { algorithm: Algorithm::CmaEs, expensive: false, target: Some(1e-8), ..settings(80_000, 0) };
    let mut optimizer = Optimizer::new(Space::new(vec![real(-5.0, 5.0); 250]), settings);
    while optimizer.finished().is_none() {
        let points = optimizer.ask().to_vec();
        optimizer.tell(told(&points, &optimizer, &mut |x| cigar(x)));
    }
    assert_eq!(optimizer.finished(), Some(Stop::Target));
}
