//! The noise model and the dependence of rows are found, and change the formula and its errors as they should.

use evolute_core::{Backend, Digits, Feature, Loss, Observations, Rng, Stop, print, reference};
use evolute_cpu::Cpu;
use evolute_gp::{
    Dependence, Job, NoiseChoice, NoiseKind, Overtime, Regression, Sampling, SearchResult, SearchRun,
    Settings, Solution,
};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

#[derive(Default)]
struct Trial<'a> {
    noise: NoiseChoice,
    sampling: Sampling<'a>,
    weights: Option<&'a [f64]>,
}

impl Trial<'_> {
    /// The result of a search that ends by itself, or after so many `steps`.
    fn run(&self, columns: &[Vec<f64>], target: &[f64], steps: usize) -> SearchResult {
        let columns = Vec::from_iter(columns.iter().map(|column| Feature::new(column, None)));
        let data = Observations { columns: &columns, target, weights: self.weights, loss: &Loss::Squared };
        let settings = Settings { noise: self.noise, ..Settings::default() };
        let cpu = Cpu::best();
        let job = Job::new(&settings, &[], &cpu, 1, Overtime::default());
        let objective = Regression::new(data, self.sampling, &job).unwrap();
        let mut run = SearchRun::new(&objective, &[&cpu as &dyn Backend], Default::default()).unwrap();
        run.resize(1);
        for _ in 0..steps {
            if !run.is_solved() {
                run.step().unwrap();
            }
        }
        run.finish(if run.is_solved() { Stop::Exact } else { Stop::Generations }).unwrap()
    }
}

fn search(columns: &[Vec<f64>], target: &[f64]) -> SearchResult {
    Trial::default().run(columns, target, 8)
}

fn best(result: &SearchResult) -> &Solution {
    &result.front[result.recommended]
}

/// The recommended formula, with two digits.
fn text(result: &SearchResult) -> String {
    print(&best(result).parts[0], &NAMES, Digits::Significant(2))
}

fn standard_errors(result: &SearchResult) -> Vec<f64> {
    best(result).inference.as_ref().unwrap().standard_errors.iter().map(|error| error.unwrap()).collect()
}

fn column(rows: usize, value: impl FnMut(usize) -> f64) -> Vec<f64> {
    (0..rows).map(value).collect()
}

#[test]
fn a_law_over_many_decades_is_found_under_proportional_noise_and_keeps_the_plain_loss() {
    let rng = &mut Rng::stream(0, &[]);
    let x = [(); 4].map(|()| column(200, |_| rng.uniform(0.0, 4.6).exp()));
    let y =
        column(200, |row| 3.7 * x[0][row] * x[1][row] * x[2][row] / x[3][row] * (1.0 + 0.01 * rng.normal()));
    let result = search(&x, &y);
    assert_eq!(text(&result), "3.7*a*b*c/d");
    let noise = result.noise.unwrap();
    assert_eq!((noise.kind, noise.outliers), (NoiseKind::Proportional, 0));
    assert!((noise.scale / 0.01 - 1.0).abs() < 0.2, "{noise:?}");
    for member in &result.front {
        let square =
            |row: usize| (y[row] - reference::value(&member.parts[0], &x.each_ref().map(|x| x[row]))).powi(2);
        assert!((column(200, square).iter().sum::<f64>() / 200.0 / member.loss - 1.0).abs() < 1e-9);
        assert!(member.expected_loss.unwrap() >= member.loss);
    }
}

#[test]
fn each_kind_of_noise_is_told_from_the_others() {
    let x = [column(80, |row| row as f64 / 16.0)];
    for (kind, scale) in [(NoiseKind::Even, 3.0), (NoiseKind::Counts, 1.0), (NoiseKind::Proportional, 0.03)] {
        let rng = &mut Rng::stream(1, &[]);
        let measured = |mean: f64| (mean + scale * mean.powf(kind.power()) * rng.normal()).round();
        let y = Vec::from_iter(x[0].iter().map(|x| 9300.0 * (-0.93 * x).exp()).map(measured));
        let result = search(&x, &y);
        assert_eq!(result.noise.unwrap().kind, kind);
        assert!(text(&result).ends_with("*exp(-0.93*a)"), "{}", text(&result));
    }
}

#[test]
fn weights_follow_the_prediction_so_that_the_formula_predicts_the_mean() {
    let rng = &mut Rng::stream(2, &[]);
    let x = [column(2000, |_| rng.uniform(0.0, 12.0).exp())];
    let y = column(2000, |row| 2.3 * x[0][row] * (1.0 + 0.25 * rng.normal()));
    // Weights from the observed target would give about 2.0 or less.
    assert_eq!(text(&Trial::default().run(&x, &y, 3)), "2.3*a");
}

#[test]
fn a_few_outliers_count_for_little_unless_the_noise_is_given() {
    let rng = &mut Rng::stream(3, &[]);
    let x = [column(40, |row| row as f64)];
    let y = column(40, |row| {
        1.7 * x[0][row] + 4.3 + 0.05 * rng.normal() + if row % 17 == 9 { 25.0 } else { 0.0 }
    });
    let result = search(&x, &y);
    assert_eq!((&*text(&result), result.noise.unwrap().outliers), ("1.7*a + 4.3", 2));
    let plain = Trial { noise: NoiseChoice::Fixed(NoiseKind::Even), ..Trial::default() }.run(&x, &y, 8);
    assert_eq!(plain.noise.unwrap().outliers, 0);
    assert_ne!(text(&plain), text(&result));
}

#[test]
fn a_loose_fit_keeps_even_weights_though_its_scatter_grows() {
    let rng = &mut Rng::stream(4, &[]);
    let x = [column(300, |_| rng.uniform(1.0, 5.0))];
    let y = column(300, |row| x[0][row] * (0.4 * rng.normal()).exp());
    assert_eq!(search(&x, &y).noise.unwrap().kind, NoiseKind::Even);
}

#[test]
fn a_formula_is_exact_only_if_it_fits_the_small_rows_too() {
    let x = [column(60, |row| 1.5f64.powi(row as i32))];
    let y = column(60, |row| x[0][row].powi(2) + 3.0 * x[0][row]);
    let result = Trial::default().run(&x, &y, 60);
    assert_eq!(result.stop, Stop::Exact);
    assert!((reference::value(&best(&result).parts[0], &[1.0]) - 4.0).abs() < 1e-9, "{}", text(&result));
}

#[test]
fn an_exact_formula_keeps_a_term_that_a_few_huge_rows_hide() {
    let rng = &mut Rng::stream(7, &[]);
    let mut x = [(); 3].map(|()| column(400, |_| rng.uniform(1.0, 3.0)));
    x[1][..3].iter_mut().for_each(|divisor| *divisor *= 1e-7);
    let y = column(400, |row| x[0][row] / x[1][row].powi(2) + 0.37 * x[2][row]);
    let result = Trial::default().run(&x, &y, 200);
    assert_eq!(result.stop, Stop::Exact);
    let small_term = reference::value(&best(&result).parts[0], &[0.0, 1.0, 1.0]);
    assert!((small_term / 0.37 - 1.0).abs() < 1e-6, "{}", text(&result));
}

#[test]
fn error_bars_set_the_standard_errors_whatever_the_scatter() {
    let rng = &mut Rng::stream(5, &[]);
    let y = column(100, |_| 7.3 + 0.01 * rng.normal());
    let trial = Trial { noise: NoiseChoice::Known, weights: Some(&[4.0; 100]), ..Trial::default() };
    let errors = standard_errors(&trial.run(&[column(100, |_| rng.normal())], &y, 2));
    assert!((errors[0] / 0.05 - 1.0).abs() < 1e-9, "{errors:?}");
}

#[test]
fn a_line_in_unix_time_keeps_its_standard_errors() {
    let rng = &mut Rng::stream(6, &[]);
    let x = [column(60, |row| 1.7e9 + 3.0 * row as f64)];
    let y = column(60, |row| 20.0 + 0.031 * row as f64 + 0.01 * rng.normal());
    // The slope's textbook error is 0.01/(3*sqrt(60*(60**2 - 1)/12)).
    assert!((standard_errors(&search(&x, &y))[0] / 2.5e-5 - 1.0).abs() < 0.3);
}

#[test]
fn batches_are_noticed_or_given_and_their_errors_are_not_learnt() {
    let rng = &mut Rng::stream(7, &[]);
    let [z1, z2, offsets] = [(); 3].map(|()| column(10, |_| rng.normal()));
    let batch = column(200, |row| (row / 20) as f64);
    let x = [
        column(200, |_| rng.uniform(0.0, 10.0)),
        column(200, |row| z1[row / 20]),
        column(200, |row| z2[row / 20]),
    ];
    let y = column(200, |row| 2.3 * x[0][row] + 9.0 + offsets[row / 20] + 0.1 * rng.normal());
    for (sampling, dependence) in [
        (Sampling::Unknown, Dependence::Batches { count: 10 }),
        (Sampling::Groups(&batch), Dependence::Groups { count: 10 }),
    ] {
        let result = Trial { sampling, ..Trial::default() }.run(&x, &y, 15);
        assert_eq!(result.dependence, dependence);
        assert!(text(&result).starts_with("2.3*a + ") && best(&result).cost == 5, "{}", text(&result));
        assert!(result.expected_loss > 0.5, "{}", result.expected_loss);
        // The offset is known from 10 batches and not from 200 rows.
        assert!(standard_errors(&result)[1] > 0.2);
    }
}

#[test]
fn repeated_noise_and_unrelated_walks_give_a_constant() {
    for seed in 0..3 {
        let rng = &mut Rng::stream(seed, &[8]);
        let [a, b, y] = [(); 3].map(|()| column(25, |_| rng.normal()).repeat(8));
        let repeats = search(&[a, b], &y);
        assert_eq!((best(&repeats).cost, repeats.dependence), (1, Dependence::Repeats { distinct: 25 }));

        let [a, b, y] = [(); 3].map(|()| {
            let mut place = 0.0;
            column(200, |_| {
                place += rng.normal();
                place
            })
        });
        let walks = search(&[a, b], &y);
        assert!(matches!(walks.dependence, Dependence::Serial { correlation } if correlation > 0.8));
        assert_eq!(best(&walks).cost, 1, "{}", text(&walks));
    }
}

#[test]
fn a_real_relation_survives_errors_that_persist_and_a_table_sorted_by_its_target() {
    let rng = &mut Rng::stream(9, &[]);
    let x = [column(200, |_| rng.uniform(0.0, 10.0))];
    let mut error = 0.0;
    let y = column(200, |row| {
        error = 0.9 * error + 0.5 * rng.normal();
        2.3 * x[0][row] + 9.0 + error
    });
    assert!(text(&search(&x, &y)).starts_with("2.3*a + "));

    let mut rows = Vec::from_iter(x[0].iter().map(|x| (2.3 * x + 6.0 * rng.normal(), *x)));
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (y, x): (Vec<f64>, Vec<f64>) = rows.into_iter().unzip();
    let sorted = search(&[x], &y);
    assert!(sorted.dependence == Dependence::Independent && best(&sorted).cost > 1);
}

#[test]
fn a_search_of_a_few_rows_ends_by_itself_and_names_rivals() {
    let rng = &mut Rng::stream(10, &[]);
    let x = [column(8, |row| row as f64)];
    let y = column(8, |row| 5.3 * (-0.31 * row as f64).exp() + 0.1 * rng.normal());
    let result = Trial::default().run(&x, &y, 400);
    assert_eq!(result.stop, Stop::Converged);
    assert!(
        !result.rivals.is_empty() && result.rivals.iter().all(|rival| rival.parts != best(&result).parts)
    );
}

#[test]
fn five_rows_can_show_a_line_or_a_parabola() {
    let x = [column(5, |row| row as f64)];
    for y in [[12.2, 12.8, 15.9, 16.1, 19.1], [1.2, 16.1, 21.3, 16.8, 2.4]] {
        let result = search(&x, &y);
        assert!(best(&result).loss < 0.1 * result.baseline, "{}", text(&result));
    }
}

#[test]
fn groups_that_share_no_error_leave_the_standard_errors_of_a_long_table_as_they_are() {
    let rng = &mut Rng::stream(11, &[]);
    let x = [column(16_000, |_| rng.normal())];
    let y = column(16_000, |row| 2.37 * x[0][row] + rng.normal());
    let groups = column(16_000, |row| (row / 8) as f64);
    let result = Trial { sampling: Sampling::Groups(&groups), ..Trial::default() }.run(&x, &y, 1);
    assert!((standard_errors(&result)[0] * 16_000f64.sqrt() - 1.0).abs() < 0.2);
}

#[test]
fn a_ratio_whose_divisor_passes_near_zero_is_found() {
    let rng = &mut Rng::stream(12, &[]);
    let x = [(); 4].map(|()| column(200, |_| 300.0 + rng.normal()));
    let y = column(200, |row| 7.3 * (x[0][row] - x[1][row]) / (x[2][row] - x[1][row]));
    let result = search(&x, &y);
    assert!(result.noise.unwrap().is_exact && best(&result).cost == 9, "{}", text(&result));
}
