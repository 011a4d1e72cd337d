//! What every algorithm must do, and what the strong ones must do besides.

use evolute_core::Rng;
use evolute_optimize::{
    Algorithm, Axis, LARGEST, Optimizer, Outputs, Settings, Solution, Space, restore, store,
};

fn axis(low: f64, high: f64) -> Axis {
    Axis { low, high, start: None, step: None, integer: false, log: false, unordered: false }
}

fn settings(algorithm: Algorithm, evaluations: u64) -> Settings {
    Settings {
        algorithm,
        objectives: 1,
        maximize: false,
        noisy: false,
        expensive: false,
        population: None,
        max_evaluations: Some(evaluations),
        target: None,
        tolerance: 1e-8,
        scaled: true,
        seed: 0,
    }
}

/// One generation. `outputs` gives the objective, then `inequalities` of those, then equalities.
fn step(optimizer: &mut Optimizer, inequalities: usize, outputs: &mut impl FnMut(&[f64]) -> Vec<f64>) {
    let axes = optimizer.space().axes().to_vec();
    let evaluate = |point: &[f64]| {
        for (x, axis) in point.iter().zip(&axes) {
            assert!(
                (axis.low..=axis.high).contains(x) && (!axis.integer || x.fract() == 0.0),
                "{x} in {axis:?}"
            );
        }
        outputs(point)
    };
    let rows: Vec<Vec<f64>> = optimizer.ask().chunks(axes.len()).map(evaluate).collect();
    let mut columns = (0..rows[0].len()).map(|at| rows.iter().map(|row| row[at]).collect::<Vec<_>>());
    let mut told = Outputs::from(columns.next().unwrap());
    told.inequalities = columns.by_ref().take(inequalities).collect();
    told.equalities = columns.collect();
    optimizer.tell(told);
}

fn constrained(
    axes: &[Axis],
    settings: Settings,
    inequalities: usize,
    mut outputs: impl FnMut(&[f64]) -> Vec<f64>,
) -> Option<Solution> {
    let mut optimizer = Optimizer::new(Space::new(axes.to_vec()), settings);
    while optimizer.finished().is_none() {
        step(&mut optimizer, inequalities, &mut outputs);
    }
    optimizer.best()
}

fn solve(axes: &[Axis], settings: Settings, mut objective: impl FnMut(&[f64]) -> f64) -> Solution {
    constrained(axes, settings, 0, |x| vec![objective(x)]).expect("some point is finite")
}

fn sphere(x: &[f64]) -> f64 {
    x.iter().map(|x| (x - 1.5).powi(2)).sum()
}

/// An ellipsoid around a point off the diagonal, turned by a reflection.
fn turned(x: &[f64], condition: f64) -> f64 {
    let n = x.len() as f64;
    let shifted: Vec<f64> = x.iter().zip(1..).map(|(x, at)| x - 3.0 * f64::from(at).sin()).collect();
    let mean = shifted.iter().sum::<f64>() / n;
    shifted
        .iter()
        .zip(0..)
        .map(|(x, at)| condition.powf(f64::from(at) / (n - 1.0)) * (x - 2.0 * mean).powi(2))
        .sum()
}

/// Those that fit models are not made for these budgets, and are tested in `expensive.rs`.
fn plain_algorithms() -> impl Iterator<Item = Algorithm> + Clone {
    let with_models = [Algorithm::Bayesian, Algorithm::TrustRegion, Algorithm::LqCmaEs];
    Algorithm::ALL.iter().copied().filter(move |algorithm| !with_models.contains(algorithm))
}

fn each_algorithm(check: impl Fn(Algorithm)) {
    for algorithm in plain_algorithms() {
        println!("{algorithm}");
        check(algorithm);
    }
}

/// NSGA-II has no small steps, which a front does not need.
fn accuracy(algorithm: Algorithm) -> f64 {
    if algorithm == Algorithm::NsgaII { 1e-2 } else { 1e-6 }
}

#[test]
fn each_converges_on_a_shifted_rotated_ellipsoid() {
    each_algorithm(|algorithm| {
        let best = solve(&[axis(-5.0, 5.0); 6], settings(algorithm, 30_000), |x| turned(x, 10.0));
        assert!(best.values[0] < accuracy(algorithm), "{best:?}");
    });
}

#[test]
fn the_adaptive_ones_learn_a_narrow_valley() {
    for (algorithm, budget) in
        [(Algorithm::Auto, 8_000), (Algorithm::CmaEs, 6_000), (Algorithm::LShade, 40_000)]
    {
        let best = solve(&[axis(-5.0, 5.0); 10], settings(algorithm, budget), |x| turned(x, 1e6));
        assert!(best.values[0] < 1e-8, "{algorithm}: {best:?}");
    }
}

#[test]
fn auto_finds_the_global_valley_among_many() {
    let rastrigin =
        |x: &[f64]| x.iter().map(|x| (x - 1.3).powi(2) + 10.0 - 10.0 * (6.0 * (x - 1.3)).cos()).sum();
    assert!(solve(&[axis(-5.0, 5.0); 20], settings(Algorithm::Auto, 40_000), rastrigin).values[0] < 1e-9);
}

#[test]
fn half_a_box_that_is_not_finite_is_passed_over() {
    each_algorithm(|algorithm| {
        for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            let objective = |x: &[f64]| if x[0] <= 0.0 { bad } else { sphere(x) };
            let best = solve(&[axis(-5.0, 5.0); 2], settings(algorithm, 8_000), objective);
            assert!((0.0..accuracy(algorithm)).contains(&best.values[0]), "{bad}: {best:?}");
        }
        assert_eq!(constrained(&[axis(0.0, 1.0)], settings(algorithm, 3_000), 0, |_| vec![f64::NAN]), None);
    });
}

#[test]
fn fixed_variables_and_a_single_one_are_solved() {
    each_algorithm(|algorithm| {
        let best = solve(&[axis(2.5, 2.5), axis(-5.0, 5.0)], settings(algorithm, 5_000), sphere);
        assert!(best.x[0] == 2.5 && best.values[0] - 1.0 < 1e-6, "{best:?}");
        assert_eq!(solve(&[axis(2.5, 2.5)], settings(algorithm, 5_000), sphere).values, [1.0]);
    });
}

#[test]
fn a_large_offset_does_not_end_the_search_early() {
    each_algorithm(|algorithm| {
        let best = solve(&[axis(-5.0, 5.0); 4], settings(algorithm, 20_000), |x| 1e6 + sphere(x));
        assert!(best.values[0] - 1e6 < accuracy(algorithm) / 100.0, "{best:?}");
    });
}

#[test]
fn the_budget_holds_in_mid_generation() {
    each_algorithm(|algorithm| {
        for (budget, noisy) in
            [1, 2, 7, 33, 101, 1003].into_iter().flat_map(|budget| [(budget, false), (budget, true)])
        {
            let mut calls = 0;
            solve(&[axis(-5.0, 5.0); 3], Settings { noisy, ..settings(algorithm, budget) }, |x| {
                calls += 1;
                sphere(x)
            });
            assert_eq!(calls, budget);
        }
    });
}

#[test]
fn odd_problems_never_leave_their_bounds() {
    let mut rng = Rng::stream(1, &[]);
    let kinds = [
        axis(-1e149, 1e149),
        axis(1.0, 1.0 + 1e-15),
        axis(0.0, 1e-300),
        Axis { log: true, ..axis(1e-9, 0.3) },
        Axis { integer: true, ..axis(-1.0, 0.0) },
        Axis { integer: true, log: true, ..axis(1.0, 1e6) },
        Axis { start: Some(0.1), ..axis(0.1, LARGEST) },
        Axis { start: Some(1e30), step: Some(1e-9), ..axis(-LARGEST, LARGEST) },
    ];
    for (seed, algorithm) in (0..140).zip(plain_algorithms().cycle()) {
        let axes: Vec<Axis> = (0..1 + rng.below(3)).map(|_| *rng.pick(&kinds)).collect();
        let (kind, outputs, noisy) = (rng.below(4), 1 + rng.below(3), rng.chance(0.2));
        let population = rng.chance(0.3).then_some(5);
        let mut value = |x: &[f64]| match kind {
            0 => -x.iter().sum::<f64>(),
            1 => x.iter().product(),
            2 => 0.0,
            _ => *rng.pick(&[f64::NAN, f64::INFINITY, f64::MAX, f64::MIN, 0.0, 1.0, 1e-320]),
        };
        let settings = Settings { seed, noisy, population, ..settings(algorithm, 4_000) };
        let best = constrained(&axes, settings, 1, |x| (0..outputs).map(|_| value(x)).collect());
        assert!(best.is_none_or(|best| best.values[0].is_finite()));
    }
}

#[test]
fn integers_and_log_scales_are_solved() {
    let axes = [
        Axis { integer: true, ..axis(-50.0, 50.0) },
        Axis { log: true, ..axis(1e-12, 1e3) },
        axis(-1.0, 1.0),
    ];
    each_algorithm(|algorithm| {
        let objective = |x: &[f64]| (x[0] - 17.2).powi(2) + (x[1].log10() + 9.0).powi(2) + x[2];
        let best = solve(&axes, settings(algorithm, 20_000), objective);
        assert!(best.x[0] == 17.0 && best.values[0] + 0.96 < accuracy(algorithm), "{best:?}");
    });
}

#[test]
fn a_start_and_a_step_need_no_bounds() {
    let open = Axis { start: Some(-20.0), step: Some(2.0), ..axis(-LARGEST, LARGEST) };
    each_algorithm(|algorithm| {
        let best = solve(&[open; 2], settings(algorithm, 30_000), sphere);
        assert!(best.values[0] < accuracy(algorithm), "{best:?}");
    });
}

#[test]
fn constraints_hold_at_the_optimum() {
    let circle = |x: &[f64]| vec![x[0] + x[1] + x[2], x.iter().map(|x| x * x).sum::<f64>() - 3.0];
    for inequalities in [1, 0] {
        each_algorithm(|algorithm| {
            let best = constrained(&[axis(-5.0, 4.0); 3], settings(algorithm, 60_000), inequalities, circle)
                .unwrap();
            let precise = matches!(algorithm, Algorithm::Auto | Algorithm::CmaEs | Algorithm::LShade);
            assert!(best.violation <= if precise || inequalities == 1 { 0.0 } else { 1e-3 }, "{best:?}");
            assert!((best.values[0] + 3.0).abs() < if precise { 1e-6 } else { 0.2 }, "{best:?}");
        });
    }
}

#[test]
fn auto_follows_curved_equalities_to_the_best_of_several_optima() {
    // Problem 80 of Hock and Schittkowski, in wider bounds.
    let outputs = |x: &[f64]| {
        let squares = x.iter().map(|x| x * x).sum::<f64>();
        let objective = x.iter().product::<f64>().exp();
        vec![objective, squares - 10.0, x[1] * x[2] - 5.0 * x[3] * x[4], x[0].powi(3) + x[1].powi(3) + 1.0]
    };
    let best = constrained(&[axis(-3.2, 3.2); 5], settings(Algorithm::Auto, 60_000), 0, outputs).unwrap();
    assert!(best.violation == 0.0 && (best.values[0] - 0.053_949_85).abs() < 1e-6, "{best:?}");
}

#[test]
fn without_a_feasible_point_the_least_violating_is_kept() {
    each_algorithm(|algorithm| {
        let best = constrained(&[axis(-5.0, 5.0); 2], settings(algorithm, 10_000), 1, |x| {
            vec![x[0], 1.0 + sphere(x)]
        });
        assert!((1.0..1.0 + accuracy(algorithm)).contains(&best.unwrap().violation));
    });
}

#[test]
fn a_noisy_result_is_near_the_optimum_and_not_lucky() {
    for seed in 0..5 {
        let mut rng = Rng::stream(seed, &[7]);
        let settings = Settings { noisy: true, seed, ..settings(Algorithm::Auto, 20_000) };
        let best = solve(&[axis(-5.0, 5.0); 5], settings, |x| sphere(x) + rng.normal());
        assert!(sphere(&best.x) < 0.03 && best.values[0].abs() < 0.25, "{best:?}");
    }
}

#[test]
fn two_thousand_variables_need_no_full_matrix() {
    let mut optimizer = Optimizer::new(
        Space::new(vec![Axis { step: Some(0.2), ..axis(-5.0, 5.0) }; 2000]),
        settings(Algorithm::CmaEs, 15_000),
    );
    while optimizer.finished().is_none() {
        step(&mut optimizer, 0, &mut |x| vec![sphere(x)]);
    }
    assert!(optimizer.best().unwrap().values[0] < 0.5 * sphere(&[0.0; 2000]));
    assert!(store(&optimizer).len() < 2000 * 2000);
}

#[test]
fn a_run_goes_on_alike_from_storage_and_on_other_threads() {
    each_algorithm(|algorithm| {
        let run = |threads: usize, stored: bool, seed: u64| {
            let settings = Settings { seed, population: Some(1000), ..settings(algorithm, 6_000) };
            let mut optimizer = Optimizer::new(Space::new(vec![axis(-5.0, 5.0); 40]), settings);
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                while optimizer.finished().is_none() {
                    step(&mut optimizer, 0, &mut |x| {
                        vec![if x[0] > 3.0 { f64::NAN } else { turned(x, 10.0) }]
                    });
                    if stored && optimizer.generations() < 4 {
                        optimizer.ask();
                        optimizer = restore(&store(&optimizer)).unwrap();
                    }
                }
            });
            optimizer
        };
        assert_eq!(store(&run(1, false, 0)), store(&run(3, true, 0)));
        // `auto` begins with a descent, which draws nothing.
        assert!(algorithm == Algorithm::Auto || run(1, false, 0).best() != run(1, false, 1).best());
    });
}
