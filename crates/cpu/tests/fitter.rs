//! Jacobians, fits, probes and leverages, against the reference and against refitting.

use evolute_core::conformance::{random_columns, random_expr};
use evolute_core::{
    Data, Differentiator, Expr, Fit, Fitter, Join, Loss, Op, Parameters, Precision, Probe, Rng, parse,
    reference, small_power,
};
use evolute_cpu::Cpu;

fn read(text: &str) -> Expr {
    parse(text, |name| ["a", "b", "c"].iter().position(|known| *known == name)).unwrap()
}

/// Every constant but round exponents, by which a power of a negative number has no derivative.
fn all(expr: &Expr) -> Parameters {
    Parameters::of(expr, |position, value| !(expr.is_exponent(position) && small_power(value).is_some()))
}

fn fit(fitter: &dyn Fitter, text: &str) -> Fit {
    let expr = read(text);
    fitter.fit_one(Fit::new(expr.clone(), all(&expr)))
}

struct Table {
    columns: Vec<Vec<f64>>,
    target: Vec<f64>,
    weights: Vec<f64>,
}

impl Table {
    fn new(law: &str, noise: f64, rows: usize) -> Self {
        let mut rng = Rng::stream(1, &[]);
        let mut table =
            Self { columns: random_columns(&mut rng, 3, rows), target: Vec::new(), weights: Vec::new() };
        let law = read(law);
        table.target =
            (0..rows).map(|row| reference::value(&law, &table.row(row)) + noise * rng.normal()).collect();
        table.weights = (0..rows).map(|_| rng.uniform(0.5, 2.0)).collect();
        table
    }

    fn row(&self, row: usize) -> Vec<f64> {
        self.columns.iter().map(|column| column[row]).collect()
    }

    fn fitter(&self, cpu: Cpu, precision: Precision, first: usize) -> Box<dyn Fitter> {
        let columns: Vec<&[f64]> = self.columns.iter().map(|column| &column[first..]).collect();
        cpu.fitter(
            Data {
                columns: &columns,
                target: &self.target[first..],
                weights: Some(&self.weights[first..]),
                loss: &Loss::Squared,
            },
            precision,
        )
    }
}

#[test]
fn normal_equations_match_the_references_derivatives() {
    let table = Table::new("a*b", 1.0, 131);
    let total: f64 = table.weights.iter().sum();
    for cpu in Cpu::levels() {
        let fitter = table.fitter(cpu, Precision::F64, 0);
        let mut checked = 0;
        for case in 0..1500 {
            let expr = random_expr(&mut Rng::stream(case, &[]), 3 + case as usize % 12, Op::ALL, 3);
            let (parameters, rows) = (all(&expr), 0..table.target.len());
            let tame = |value: &f64| (1e-3..1e3).contains(&value.abs());
            if parameters.count() == 0
                || !rows.clone().all(|row| reference::node_values(&expr, &table.row(row)).iter().all(tame))
            {
                continue;
            }
            let line = |row: usize| -> Vec<f64> {
                let derivatives = reference::derivatives(&expr, &table.row(row));
                let residual = table.target[row] - reference::value(&expr, &table.row(row));
                parameters
                    .positions()
                    .iter()
                    .map(|&position| derivatives[position])
                    .chain([residual])
                    .collect()
            };
            let lines: Vec<Vec<f64>> = rows.map(line).collect();
            if !lines.iter().flatten().all(|value| value.is_finite()) {
                continue;
            }
            checked += 1;
            let mut equations = fitter.linearise(&expr, &parameters);
            let sum = |i: usize, j: usize| {
                lines.iter().zip(&table.weights).map(|(line, weight)| weight * line[i] * line[j]).sum::<f64>()
                    / total
            };
            for (i, j) in (0..=parameters.count()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                assert!(
                    (*equations.entry(i, j) - sum(i, j)).abs()
                        <= 1e-8 * (sum(i, i) * sum(j, j)).sqrt() + 1e-12,
                    "{expr:?}"
                );
            }
        }
        assert!(checked > 150, "{checked}");
    }
}

#[test]
fn constants_are_found_from_a_poor_start() {
    for (law, start) in [
        ("130000*a + 2", "0.001*a + 1"),
        ("3*exp(-1.5*b) + 0.5*c**1.7", "1e6*exp(-0.5*b) + -1*c**1.1"),
        ("2*b/(0.3 + b) + 1", "1*b/(2 + b) + 1 + 3"),
    ] {
        let table = Table::new(law, 0.0, 9000);
        let variance = fit(&*table.fitter(Cpu::best(), Precision::F64, 0), "1").loss;
        for (precision, bound) in [(Precision::F32, 1e-10), (Precision::F64, 1e-24)] {
            let fit = fit(&*table.fitter(Cpu::best(), precision, 0), start);
            assert!(fit.loss < bound * variance && !fit.pole, "{law} in {precision:?}: {fit:?}");
        }
    }
    let fitter = Table::new("a", 0.0, 50).fitter(Cpu::best(), Precision::F32, 0);
    assert!(fit(&*fitter, "2/a").pole);
    assert_eq!(fit(&*fitter, "2*log(a)").loss, f64::INFINITY);
}

#[test]
fn a_probe_of_a_linear_model_promises_what_refitting_gives() {
    let fitter = Table::new("a + a*c + b", 0.3, 500).fitter(Cpu::best(), Precision::F64, 0);
    let parent = fit(&*fitter, "1*a + 1");
    for (join, node, child) in
        [(Join::Add, parent.expr.root(), "1*a + 1 + 1*c"), (Join::Multiply, 1, "1*a + 1 + 1*a*c")]
    {
        let probe = Probe { expr: &parent.expr, parameters: all(&parent.expr), node, join, features: 1..2 };
        let promise = fitter.probe(&[probe], &[read("b"), read("c")])[0][0];
        assert!((promise.gain - (1.0 - fit(&*fitter, child).loss / parent.loss)).abs() < 1e-10, "{join:?}");
    }
}

#[test]
fn leverage_gives_the_residual_of_a_row_left_out() {
    let table = Table::new("a + b*c", 0.3, 20);
    let [whole, rest] = [0, 1].map(|first| table.fitter(Cpu::best(), Precision::F64, first));
    let fitted = fit(&*whole, "1*a + 1*b + 1");
    let first = whole.influence(&fitted.expr, &fitted.parameters)[0];
    let left_out = table.target[0] - reference::value(&fit(&*rest, "1*a + 1*b + 1").expr, &table.row(0));
    let weight = table.weights[0] / (table.weights.iter().sum::<f64>() / 20.0);
    assert!((first.residual / (1.0 - first.leverage) - left_out * weight.sqrt()).abs() < 1e-10);
}
