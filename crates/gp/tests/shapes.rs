//! Laws with a peak, a knot or a frequency are found in a few generations, and shown in their usual form.

use evolute_core::{Backend, Digits, Feature, Loss, Observations, Rng, Stop, parse, print, reference};
use evolute_cpu::Cpu;
use evolute_gp::{Job, Overtime, Regression, SearchRun, Settings};

/// The front after a short search, with two digits, on rows at `x` that follow `law`. Each row has the standard
/// deviation `noise(value)`, and the weight to match.
fn front(law: &str, x: &[f64], noise: impl Fn(f64) -> f64) -> Vec<String> {
    let law = parse(law, |_| Some(0)).unwrap();
    let values = Vec::from_iter(x.iter().map(|&x| reference::value(&law, &[x])));
    let mut rng = Rng::stream(0, &[]);
    let target = Vec::from_iter(values.iter().map(|&value| value + noise(value) * rng.normal()));
    let weights = Vec::from_iter(values.iter().map(|&value| noise(value).powi(-2)));
    let columns = [Feature::new(x, None)];
    let data =
        Observations { columns: &columns, target: &target, weights: Some(&weights), loss: &Loss::Squared };
    let (settings, cpu) = (Settings::default(), Cpu::best());
    let job = Job::new(&settings, &[], &cpu, 1, Overtime::default());
    let objective = Regression::new(data, Default::default(), &job).unwrap();
    let mut run = SearchRun::new(&objective, &[&cpu as &dyn Backend], Default::default()).unwrap();
    run.resize(1);
    for _ in 0..8 {
        run.step().unwrap();
    }
    let front = run.finish(Stop::Generations).unwrap().front;
    front.iter().map(|member| print(&member.parts[0], &["x"], Digits::Significant(2))).collect()
}

/// So many even steps from `low` to `high`, as a file with six decimals would hold them.
fn grid(rows: u32, low: f64, high: f64) -> Vec<f64> {
    let value = |row| low + (high - low) * f64::from(row) / f64::from(rows - 1);
    (0..rows).map(|row| (value(row) * 1e6).round() / 1e6).collect()
}

#[track_caller]
fn assert_has(front: &[String], parts: &[&str]) {
    assert!(front.iter().any(|member| parts.iter().all(|part| member.contains(part))), "{front:#?}");
}

#[test]
fn a_threshold_is_a_hinge() {
    let front = front("1.7*max(x - 5.3, 0)", &grid(24, 1.0, 10.0), |_| 0.02);
    assert!(front.contains(&"1.7*max(x - 5.3, 0)".to_owned()), "{front:#?}");
}

#[test]
fn a_jump_is_a_step() {
    let front = front("where(x < 64, 1.3, 3.7)", &grid(100, 0.0, 99.0), |_| 0.05);
    assert_has(&front, &["where(x < 6", ", 1.3, 3.7)"]);
}

#[test]
fn two_peaks_on_a_slope_have_their_centres_and_widths() {
    let law = "0.043*x + 1.3 + 7.3*exp(-((x - 31)/4.3)**2) + 3.9*exp(-((x - 67)/6.1)**2)";
    let front = front(law, &grid(70, 0.0, 100.0), |_| 0.02);
    assert_has(&front, &["7.3*exp(-((x - 31)/4.3)**2)", "3.9*exp(-((x - 67)/6.1)**2)"]);
}

#[test]
fn a_damped_wave_on_a_grid_is_no_alias() {
    let front = front("2.7*exp(-0.23*x)*cos(6.1*x + 0.43)", &grid(48, 0.0, 11.0), |_| 0.01);
    assert_has(&front, &["exp(-0.23*x)", "cos(6.1*x + 0.43)"]);
}

#[test]
fn weights_that_span_decades_show_a_faint_second_decay() {
    let front = front("870*exp(-1.9*x) + 0.37*exp(-0.31*x)", &grid(30, 0.0, 15.0), |value| 0.003 * value);
    assert_has(&front, &["exp(-1.9*x)", "0.37*exp(-0.31*x)"]);
}
