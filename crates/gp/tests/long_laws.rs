//! Each source that uses sparse regression finds a law of its own kind, from one parent and with all other sources off.

use evolute_core::{Backend, Digits, Expr, Feature, Loss, Observations, Rng, Stop, parse, print, reference};
use evolute_cpu::Cpu;
use evolute_gp::{Job, Operators, Overtime, Regression, SearchRun, Settings, parse_disabled};

const SOURCES: [&str; 20] = [
    "variation",
    "probes",
    "shapes",
    "power-laws",
    "initial",
    "transforms",
    "residual",
    "backsolving",
    "remainder",
    "separation",
    "composites",
    "rational",
    "enumeration",
    "inner-constants",
    "interactions",
    "factors",
    "inversion",
    "completion",
    "programs",
    "wide-scan",
];
const NAMES: [&str; 3] = ["a", "b", "c"];
const ROWS: usize = 300;

struct Trial<'a> {
    law: &'a str,
    /// The formula from which the search starts.
    parent: &'a str,
    /// The range of each of `a`, `b` and `c`.
    range: [f64; 2],
    /// The standard deviation of each row, as a share of its value.
    noise: f64,
    /// Whether every tenth row is spoilt, and has next to no weight.
    has_spoilt_rows: bool,
    operators: Option<&'a str>,
    generations: usize,
    breadth: Option<usize>,
}

fn formula(text: &str) -> Expr {
    parse(text, |name| NAMES.iter().position(|known| *known == name)).unwrap()
}

impl Default for Trial<'_> {
    fn default() -> Self {
        Self {
            law: "",
            parent: "a + b + c",
            range: [1.0, 3.0],
            noise: 0.0,
            has_spoilt_rows: false,
            operators: None,
            generations: 150,
            breadth: None,
        }
    }
}

impl Trial<'_> {
    fn law(&self) -> Expr {
        formula(self.law)
    }

    fn points(&self, seed: u64) -> Vec<[f64; 3]> {
        let rng = &mut Rng::stream(seed, &[]);
        (0..ROWS).map(|_| [(); 3].map(|()| rng.uniform(self.range[0], self.range[1]))).collect()
    }

    /// The formula that is recommended when of those sources only `kept` is on, and how many formulas were screened.
    fn run(&self, kept: &str, seed: u64) -> (Expr, u64) {
        let (law, points) = (self.law(), self.points(0));
        let rng = &mut Rng::stream(1, &[]);
        let noisy = |point: &[f64; 3]| reference::value(&law, point) * (1.0 + self.noise * rng.normal());
        let mut target = Vec::from_iter(points.iter().map(noisy));
        let mut weights = vec![1.0; ROWS];
        for row in (0..ROWS).step_by(10).filter(|_| self.has_spoilt_rows) {
            target[row] *= 1.5;
            weights[row] = 1e-12;
        }
        let columns = [0, 1, 2].map(|input| Vec::from_iter(points.iter().map(|point| point[input])));
        let columns = columns.each_ref().map(|column| Feature::new(column, None));
        let weights = self.has_spoilt_rows.then_some(&weights[..]);
        let data = Observations { columns: &columns, target: &target, weights, loss: &Loss::Squared };

        let others = Vec::from_iter(SOURCES.into_iter().filter(|source| *source != kept));
        let settings = Settings {
            without: parse_disabled(&others.join(",")).unwrap(),
            operators: Operators::parse(self.operators, &[]).unwrap(),
            seed,
            ..Settings::default()
        };
        let cpu = Cpu::best();
        let start = [vec![formula(self.parent)]];
        let job = Job::new(&settings, &start, &cpu, 1, Overtime::default());
        let objective = Regression::new(data, Default::default(), &job).unwrap();
        let mut run = SearchRun::new(&objective, &[&cpu as &dyn Backend], Default::default()).unwrap();
        run.resize(1);
        if let Some(breadth) = self.breadth {
            run.add_follower(&cpu.with_breadth(breadth)).unwrap();
        }
        for _ in 0..self.generations {
            if !run.is_solved() {
                run.step().unwrap();
            }
        }
        let mut result = run.finish(Stop::Generations).unwrap();
        let formula = result.front.remove(result.recommended).parts.remove(0);
        assert!(settings.operators.admit(formula.nodes()));
        (formula, run.yields().iter().map(|(_, counts)| counts.screened).sum())
    }

    /// The root mean square of the error of `formula` on new rows, over that of the law.
    fn error(&self, formula: &Expr) -> f64 {
        let (law, points) = (self.law(), self.points(2));
        let squares =
            |formula: &Expr| points.iter().map(|point| reference::value(formula, point).powi(2)).sum::<f64>();
        (squares(&(formula.clone() - law.clone())) / squares(&law)).sqrt()
    }

    /// With one parent and a few attempts, a search needs some luck. So it has several seeds.
    #[track_caller]
    fn assert_found_by(&self, source: &str, tolerance: f64) {
        let mut misses = Vec::new();
        for seed in 0..6 {
            let (formula, screened) = self.run(source, seed);
            assert!(screened > 0);
            if self.error(&formula) < tolerance && formula.size() <= self.law().size() + 6 {
                return;
            }
            misses.push(print(&formula, &NAMES, Digits::Significant(4)));
        }
        panic!("{misses:#?}");
    }
}

#[test]
fn transforms_find_a_sum_under_a_root() {
    let law = "1/sqrt(1.7*a*a*b + 3.1*c/a + b*c*c + 0.6*a*cos(c))";
    Trial { law, ..Trial::default() }.assert_found_by("transforms", 1e-12);
}

#[test]
fn a_regression_follows_the_weights_and_keeps_to_the_operators() {
    let law = "1/(1.7*a*a*b + 3.1*c/a + b*c*c + 0.6*a/b)";
    Trial { law, has_spoilt_rows: true, operators: Some("/"), generations: 40, ..Trial::default() }
        .assert_found_by("transforms", 1e-9);
}

#[test]
fn the_residual_shows_a_term_that_float32_would_lose() {
    let (law, parent) = ("3.7e6*a**3*b**2 + 1.3*c*cos(a)", "4e6*a**3*b**2");
    Trial { law, parent, ..Trial::default() }.assert_found_by("residual", 1e-13);
}

#[test]
fn backsolving_finds_a_parents_divisor() {
    let (law, parent) = ("sin(c)/(2.3*a*b + 3.1*b*b*c + 1.9*a**3)", "sin(c)/(9*a + 9*b)");
    Trial { law, parent, ..Trial::default() }.assert_found_by("backsolving", 1e-12);
}

#[test]
fn the_remainder_of_plain_terms_is_a_root() {
    let (law, parent) = ("sqrt(a*c + 2.3*b/c) - 7*b*b", "2*log(a*c + 3) - 7*b*b");
    Trial { law, parent, range: [0.2, 9.0], generations: 400, ..Trial::default() }
        .assert_found_by("remainder", 1e-12);
}

#[test]
fn separation_finds_a_deep_curve_of_one_variable() {
    let (law, parent) = ("b*c*sqrt(a)/(a + sin(a))", "0.5*b*c*exp(-0.1*a)");
    Trial { law, parent, range: [0.2, 9.0], ..Trial::default() }.assert_found_by("separation", 1e-12);
}

#[test]
fn a_composite_leaf_gives_a_law_without_constants_under_noise() {
    let (law, parent) = ("c/sqrt(a*a/(b*b) + 1)", "1.4*c*exp(-0.7*a/b)");
    Trial { law, parent, noise: 0.005, generations: 40, ..Trial::default() }
        .assert_found_by("composites", 1e-12);
}

#[test]
fn a_divisor_that_passes_through_zero_is_solved_for() {
    let law = "a + 2.7 + 1/(b*c - 1.3*a + 0.4*b)";
    Trial { law, range: [-5.0, 5.0], ..Trial::default() }.assert_found_by("rational", 1e-9);
}

#[test]
fn enumeration_finds_a_wave_of_a_whole_argument() {
    let law = "c + sin(a*b - c*c + a)";
    Trial { law, parent: "c", range: [-8.0, 8.0], ..Trial::default() }.assert_found_by("enumeration", 1e-12);
}

#[test]
fn a_scan_finds_the_frequency_of_a_product() {
    let law = "c + cos(2.93*a*b)";
    Trial { law, parent: "c", range: [-5.0, 5.0], ..Trial::default() }
        .assert_found_by("inner-constants", 1e-12);
}

#[test]
fn interactions_find_a_corner_in_two_variables() {
    let law = "9*max(a - 2.2, 0)*max(b - 1.9, 0) + 0.3*c";
    Trial { law, parent: "c", noise: 0.05, generations: 40, ..Trial::default() }
        .assert_found_by("interactions", 0.05);
}

#[test]
fn separation_finds_a_curve_of_a_composite_leaf_beside_another_term() {
    let (law, parent) = ("c/log(0.37*a*b + 1) + c*c", "9*c/sqrt(a*b + 1) + c*c");
    Trial { law, parent, generations: 300, ..Trial::default() }.assert_found_by("separation", 1e-9);
}

#[test]
fn factors_show_in_logarithms_beside_poles() {
    let law = "(a - b)*sin(a*c)/(b*cos(c) + 1)";
    Trial { law, range: [-4.0, 4.0], ..Trial::default() }.assert_found_by("factors", 1e-9);
}

#[test]
fn factors_are_found_under_an_inverse_function_and_under_noise() {
    let law = "atan((a - b)/(c + cos(a)))";
    Trial { law, noise: 0.002, ..Trial::default() }.assert_found_by("factors", 1e-3);
}

#[test]
fn a_law_for_an_input_is_solved_for_the_target() {
    // It is `c = y**2/a + 2*b*y`, which is quadratic in the target.
    let law = "sqrt(a*a*b*b + a*c) - a*b";
    Trial { law, ..Trial::default() }.assert_found_by("inversion", 1e-9);
}

#[test]
fn two_terms_that_show_nothing_apart_complete_a_quadratic() {
    let law = "1/(40*a*b - 3*c*c + 2*c + 0.7*a*log(b) + 1.3*sin(c)/a)";
    Trial { law, ..Trial::default() }.assert_found_by("completion", 1e-9);
}

#[test]
fn a_root_is_found_beside_terms_that_its_own_variables_blur() {
    let law = "a*a + c - 2*b - 2.3*sqrt(a + 1.7*b)";
    Trial { law, parent: "a*a + c", generations: 300, ..Trial::default() }
        .assert_found_by("completion", 1e-9);
}

#[test]
fn programs_evolve_a_term_that_is_too_deep_to_enumerate() {
    let trial = Trial { law: "c + sqrt(log(a*b + c + 2.7))*a", breadth: Some(16), ..Trial::default() };
    trial.assert_found_by("programs", 1e-9);
}

#[test]
fn programs_keep_to_the_operators() {
    let trial =
        Trial { law: "a/(b + c*(a + 1.9))", operators: Some("/"), breadth: Some(4), ..Trial::default() };
    trial.assert_found_by("programs", 1e-9);
}

#[test]
fn only_a_wide_processor_screens_more() {
    let screened = |source, breadth| {
        Trial { law: "c + sin(a*b*b - c)/a", noise: 0.01, generations: 32, breadth, ..Trial::default() }
            .run(source, 0)
            .1
    };
    assert_eq!([screened("programs", None), screened("wide-scan", None)], [0, 0]);
    assert!(screened("wide-scan", Some(16)) > 2 * screened("wide-scan", Some(1)));
}
