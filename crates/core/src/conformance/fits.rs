//! Fitted constants, against the same algorithm run on the float64 reference's derivatives.

use super::programs::batch;
use super::{Effort, Suite, describe, given_loss, random_columns, row_of};
use crate::{
    BatchFitter, Expr, Fit, Interval, LeastSquares, Loss, Node, NormalEquations, Op, OwnedData, Parameters,
    Precision, Rng, parse, reference, small_power,
};

/// The target is made from this. The column `a` has both signs, and `d` is zero on the last row.
const LAW: &str = "2*a + exp(-0.8*b) - 0.6*c**1.5";

/// These formulas are well conditioned, so every step must agree with the reference's.
const CASES: &[&str] = &[
    "1*a + 1*exp(-0.5*b) + 1*c**1.2",
    "1e4*a + 1e-3*b + 1",
    "a - c",
    "3",
    // Redundant constants.
    "1*a + 1*a + 1 + 2",
    // Ties, of which the second shares its derivative with a sum.
    "1*a + 1*sin(0.7*b)*c + 1*sin(0.7*b)",
    "1*a + (c + 0.5) - b*(c + 0.5)",
    // Poles, and divisors without one.
    "1*a + 1/a",
    "1*a + 1*a**-1",
    "1*a + 1/(b + c/d)",
    "1*a + 1/(b + 1) + 1*c**-0.3",
    // Not finite on some rows, and on the last alone.
    "1*log(a) + 1",
    "1*a + 1/d",
    // Derivatives that are infinite on the last row.
    "1*a + d**0.7",
    "1*a + sqrt(0.5*d)",
    "1*a + 0.5**b",
    "1*a + (0.5*b + c)**-1.5",
    "1*a - (0.5*b)**3",
    "1*a + where(a < 0.25, 0.5*b, c - 0.5)",
];

pub(super) fn check(suite: &Suite<'_>) -> Result<(), String> {
    // Rows, how many of the cases and of the operators, and how many random formulas.
    let all = CASES.len() + Op::ELEMENTARY.len();
    let shapes: &[(usize, usize, usize)] = match suite.effort {
        Effort::SelfTest => &[(65, all, 0), (1025, 1, 0)],
        Effort::Light => &[(1, 0, 2), (65, all, 3), (1025, 1, 0)],
        Effort::Full => &[(1, 0, 30), (65, all, 240), (257, all, 30), (4097, CASES.len(), 0), (20_001, 1, 0)],
    };
    for (&(rows, cases, random), index) in shapes.iter().zip(0..) {
        for (loss, turn) in [Loss::Squared, Loss::Logistic, given_loss()].iter().zip(index..) {
            let mut rng = Rng::stream(4, &[rows as u64]);
            let fixture = Fixture::new(&mut rng, rows, loss.clone(), turn % 2 == 1, suite.precision);
            let fitter = fixture.data.with_data(|data| suite.backend.load_for_fitting(data, suite.precision));
            let fitter = fitter.map_err(|error| error.to_string())?;
            // The other losses share the derivatives, which need checking only once.
            let cases = if *loss != Loss::Squared && (suite.effort < Effort::Full || rows > 1000) {
                cases.min(2)
            } else {
                cases
            };
            // Random formulas start outside a given loss's domain, where rounding decides much.
            let random = if matches!(loss, Loss::Given(_)) { random / 8 } else { random };
            let outcome = fixture
                .check_cases(&*fitter, cases, suite.effort)
                .and_then(|()| fixture.check_random(&*fitter, batch(&mut rng, random)));
            outcome.map_err(|fault| format!("fitting under {loss:?} on {rows} rows: {fault}"))?;
        }
    }
    Ok(())
}

fn read(text: &str) -> Expr {
    parse(text, |name| ["a", "b", "c", "d"].iter().position(|known| *known == name))
        .expect("the suite's own text")
}

/// Returns a formula whose step hangs on the derivatives of `op`.
fn case_of(op: Op) -> Expr {
    let inner = match op.arity() {
        1 => read("0.4*b").apply(op, &[]),
        2 if op.is_comparison() => {
            read("0.5*b").apply(op, &[&read("c")]).apply(Op::Where, &[&read("b"), &read("c")])
        }
        2 => read("b + 0.4").apply(op, &[&read("0.7*c")]),
        _ => read("where(b < c, 0.4*b, 0.7*c)"),
    };
    read("1*a") + inner * read("d")
}

/// Frees every constant but round exponents, by which a power of a negative number has no derivative.
fn request(expr: Expr, steps: usize) -> Fit {
    let free = |position, value| !(expr.is_exponent(position) && small_power(value).is_some());
    let parameters = Parameters::tied(&expr, free);
    Fit { steps, tolerance: 1e-3, ..Fit::new(expr, parameters) }
}

fn run(fitter: &dyn BatchFitter, requests: &[Fit]) -> Result<Vec<Fit>, String> {
    let mut fits = requests.to_vec();
    fitter.fit(&mut fits).map_err(|error| error.to_string())?;
    Ok(fits)
}

/// A fixture holds random rows, and judges the fits that a backend makes to them in one precision.
struct Fixture {
    data: OwnedData,
    precision: Precision,
}

impl Fixture {
    fn new(rng: &mut Rng, rows: usize, loss: Loss, weighted: bool, precision: Precision) -> Self {
        let mut columns = random_columns(rng, 4, rows);
        columns[3][rows - 1] = 0.0;
        let law = read(LAW);
        let target = |row| {
            let value = reference::value(&law, &row_of(&columns, row)) + 0.1 * rng.normal();
            precision.round(if loss == Loss::Logistic { 1.0 / (1.0 + (-value).exp()) } else { value })
        };
        let target = (0..rows).map(target).collect();
        let weights = weighted.then(|| (0..rows).map(|_| rng.uniform(1.0, 50.0)).collect());
        Self { data: OwnedData { columns, target, weights, loss }, precision }
    }

    fn reference(&self, request: &Fit) -> Fit {
        let mut fit = request.clone();
        let mut rows = Reference { fixture: self, parameters: &request.parameters };
        self.data.loss.minimise(&mut rows, &mut fit);
        fit
    }

    /// Checks that the first `cases` end where the reference does: after a step, after none, and when held to
    /// a cutoff.
    fn check_cases(&self, fitter: &dyn BatchFitter, cases: usize, effort: Effort) -> Result<(), String> {
        let exprs = CASES.iter().map(|text| read(text)).chain(Op::ELEMENTARY.iter().map(|&op| case_of(op)));
        let mut requests: Vec<Fit> = exprs.take(cases).map(|expr| request(expr, 1)).collect();
        if effort > Effort::SelfTest
            && let Some(first) = requests.first().cloned()
        {
            requests.extend([0, 20].map(|steps| Fit { steps, ..first.clone() }));
            requests.push(Fit { steps: 20, cutoff: 1e-4, ..first });
        }
        // The equations have condition numbers up to about a thousand.
        let mut slack = 20.0 * self.precision.epsilon().sqrt();
        if matches!(self.data.loss, Loss::Given(_)) {
            // A start outside its domain first takes steps of least squares, whose rounding its corners then magnify.
            slack *= 3.0;
        }
        for (request, got) in requests.iter().zip(run(fitter, &requests)?) {
            let expected = self.reference(request);
            let near = |(a, b): (&Node, &Node)| match (a, b) {
                (Node::Const(a), Node::Const(b)) => (a - b).abs() <= slack * (1.0 + b.abs()),
                _ => a == b,
            };
            let agrees = got.expr.nodes().iter().zip(expected.expr.nodes()).all(near)
                && (got.loss == expected.loss || (got.loss / expected.loss - 1.0).abs() <= slack)
                && got.pole == expected.pole;
            if !agrees {
                let [got, expected] = [got, expected].map(|fit| (describe(&fit.expr), fit.loss, fit.pole));
                let start = describe(&request.expr);
                let steps = request.steps;
                return Err(format!("{start} after {steps} steps gave {got:?}, not {expected:?}"));
            }
        }
        Ok(())
    }

    /// Rounding sends a few random formulas down another path, but most must do as well as the reference,
    /// and claim the loss that they have. None may depend on its batch.
    fn check_random(&self, fitter: &dyn BatchFitter, exprs: Vec<Expr>) -> Result<(), String> {
        let requests: Vec<Fit> = exprs.into_iter().map(|expr| request(expr, 6)).collect();
        let fits = run(fitter, &requests)?;
        let mut behind = 0;
        let mut untrue = 0;
        for (index, (request, got)) in requests.iter().zip(&fits).enumerate() {
            if index % 8 == 0 {
                let alone = &run(fitter, std::slice::from_ref(request))?[0];
                if (&alone.expr, alone.loss, alone.pole) != (&got.expr, got.loss, got.pole) {
                    return Err(format!("{} depends on the rest of its batch", describe(&request.expr)));
                }
            }
            let (actual, _) = Reference { fixture: self, parameters: &got.parameters }.assess(&got.expr);
            behind += usize::from(!got.loss.le(&(1.02 * self.reference(request).loss + 1e-6)));
            untrue += usize::from(!(got.loss == actual || (got.loss - actual).abs() <= 1e-3 * actual + 1e-6));
        }
        if behind.max(untrue) > 1 + fits.len() / 10 {
            return Err(format!(
                "of {} random fits, {behind} fell behind and {untrue} gave a wrong loss",
                fits.len()
            ));
        }
        Ok(())
    }

    /// Returns each row's inputs, target and share of the weight.
    fn rows(&self) -> impl Iterator<Item = (Vec<f64>, f64, f64)> {
        let weight = |row: usize| self.data.weights.as_ref().map_or(1.0, |weights| weights[row]);
        let total: f64 = (0..self.data.target.len()).map(weight).sum();
        (0..).zip(&self.data.target).map(move |(row, &y)| (self.data.row(row), y, weight(row) / total))
    }
}

struct Reference<'a> {
    fixture: &'a Fixture,
    parameters: &'a Parameters,
}

impl LeastSquares for Reference<'_> {
    fn linearise(&mut self, expr: &Expr) -> NormalEquations {
        let count = self.parameters.count();
        let mut equations = NormalEquations::new(count, self.fixture.precision.epsilon());
        for (inputs, target, weight) in self.fixture.rows() {
            let expansion = self.fixture.data.loss.expand(
                reference::value(expr, &inputs),
                target,
                &inputs,
                self.fixture.precision,
            );
            let derivatives = reference::derivatives(expr, &inputs);
            // One that is infinite at a zero base counts as 0.
            let slope = |position: usize| Some(derivatives[position]).filter(|slope| slope.is_finite());
            let slope = |position| slope(position).unwrap_or(0.0) * expansion.root;
            let mut line: Vec<f64> = self.parameters.positions().iter().map(|&at| slope(at)).collect();
            self.parameters.copies().iter().for_each(|&(at, index)| line[index] += slope(at));
            line.push(expansion.residual);
            for (row, column) in (0..=count).flat_map(|row| (0..=row).map(move |column| (row, column))) {
                let product = if column == count { expansion.surrogate } else { line[row] * line[column] };
                *equations.entry(row, column) += weight * product;
            }
        }
        equations
    }

    fn assess(&mut self, expr: &Expr) -> (f64, bool) {
        let divisor = |(node, [left, right, _]): (&Node, [usize; 3])| match node {
            Node::Op(Op::Div) => Some(right),
            Node::Op(Op::Pow) if expr.constant_at(right)? < 0.0 => Some(left),
            _ => None,
        };
        let divisors: Vec<usize> = expr.nodes().iter().zip(expr.arguments()).filter_map(divisor).collect();
        let mut ranges = vec![Interval::around([]); divisors.len()];
        let mut loss = 0.0;
        for (inputs, target, weight) in self.fixture.rows() {
            let values = reference::node_values(expr, &inputs);
            loss += weight
                * self
                    .fixture
                    .data
                    .loss
                    .expand(values[expr.root()], target, &inputs, self.fixture.precision)
                    .value;
            for (&position, range) in divisors.iter().zip(&mut ranges) {
                range.low = range.low.min(values[position]);
                range.high = range.high.max(values[position]);
            }
        }
        let has_pole = ranges.iter().any(|range| range.low <= 0.0 && range.high >= 0.0);
        (if loss.is_finite() { loss } else { f64::INFINITY }, has_pole)
    }
}
