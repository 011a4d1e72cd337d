//! Node-rows a second in float32: nodes of the formulas as written x rows / the time of a whole call,
//! with encoding and copies but without loading the table.

use std::time::Instant;

use evolute_core::conformance::{random_columns, random_expr};
use evolute_core::{Backend, BackendError, Data, Expr, Loss, Op, Precision, Program, Rng, reference};
use evolute_gpu::{DeviceInfo, Options};

use crate::checks::{ARITHMETIC, open};
use crate::sizes::{is_card, shrunk};

const COLUMNS: usize = 10;
const REPEATS: usize = 5;
pub const WITH_FUNCTIONS: &[Op] = &[Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Sin, Op::Cos, Op::Exp, Op::Log];

/// Operators, then (formulas, rows) on a GPU and on anything else.
type Shape = (&'static [Op], (usize, usize), (usize, usize));

const SHAPES: [Shape; 6] = [
    (ARITHMETIC, (20_000, 100_000), (500, 100_000)),
    (ARITHMETIC, (500_000, 256), (50_000, 256)),
    (ARITHMETIC, (16, 10_000_000), (16, 1_000_000)),
    (ARITHMETIC, (100_000, 64), (20_000, 64)),
    (WITH_FUNCTIONS, (20_000, 100_000), (100, 100_000)),
    (WITH_FUNCTIONS, (1_000, 1_024), (1_000, 1_024)),
];

pub fn measure(device: &DeviceInfo) -> Result<(), String> {
    let backend = open(device, Options::default())?;
    println!("          node-rows/s on {}, median of {REPEATS}", device.name);
    println!("          operators  formulas      rows    losses  scalings");
    for (ops, on_gpu, elsewhere) in SHAPES {
        let (formulas, rows) = if is_card(device) { on_gpu } else { elsewhere };
        let (formulas, rows) = if rows > formulas {
            (formulas, shrunk(device, rows).max(256))
        } else {
            (shrunk(device, formulas), rows)
        };
        let [losses, scalings] = rates(&*backend, ops, formulas, rows).map_err(|error| error.to_string())?;
        let operators = if ops == ARITHMETIC { "+ - * /" } else { "functions" };
        println!("          {operators:<9} {formulas:>9} {rows:>9} {losses:>9.2e} {scalings:>9.2e}");
    }
    Ok(())
}

fn rates(backend: &dyn Backend, ops: &[Op], formulas: usize, rows: usize) -> Result<[f64; 2], BackendError> {
    let mut rng = Rng::stream(4, &[rows as u64]);
    let columns = random_columns(&mut rng, COLUMNS + 1, rows);
    let columns: Vec<&[f64]> = columns.iter().map(Vec::as_slice).collect();
    let data =
        Data { columns: &columns[..COLUMNS], target: columns[COLUMNS], weights: None, loss: &Loss::Squared };
    let formula = |_| {
        let size = 5 + 2 * rng.below(26);
        random_expr(&mut rng, size, ops, COLUMNS)
    };
    let exprs: Vec<Expr> = (0..formulas).map(formula).collect();
    let programs: Vec<Program> = exprs.iter().map(Program::compile).collect();
    let scorer = backend.load(data, Precision::F32)?;

    // This first call also compiles the kernel.
    let losses = scorer.losses(&programs)?;
    verify(backend, &exprs, data, &losses)?;
    let node_rows = (exprs.iter().map(Expr::size).sum::<usize>() * rows) as f64;
    let scalings = scorer.scalings(&programs)?;
    Ok([
        node_rows / median_time(|| (), |()| scorer.losses(&programs), |again| *again == losses)?,
        node_rows / median_time(|| (), |()| scorer.scalings(&programs), |again| *again == scalings)?,
    ])
}

/// The median seconds of a call whose answer must be right every time. Making its input is not timed.
pub fn median_time<I, T>(
    input: impl Fn() -> I,
    call: impl Fn(I) -> Result<T, BackendError>,
    is_right: impl Fn(&T) -> bool,
) -> Result<f64, BackendError> {
    let mut times = [0.0; REPEATS];
    for time in &mut times {
        let (input, started) = (input(), Instant::now());
        let result = call(input)?;
        *time = started.elapsed().as_secs_f64();
        if !is_right(&result) {
            return Err(BackendError::Failed("a timed call gave a wrong answer".into()));
        }
    }
    times.sort_by(f64::total_cmp);
    Ok(times[REPEATS / 2])
}

/// Checks formulas from all over the batch. The loss of a random formula hangs on the rows nearest its
/// poles, where float32 and float64 part ways. So the loss is held to the device's own values, and most
/// of those to the reference.
fn verify(backend: &dyn Backend, exprs: &[Expr], data: Data<'_>, losses: &[f64]) -> Result<(), BackendError> {
    let rows = data.target.len();
    let (mut close, mut compared) = (0, 0);
    for (index, expr) in exprs.iter().enumerate().rev().step_by(exprs.len() / 8) {
        let values = backend.evaluate(&[Program::compile(expr)], data.columns, rows, Precision::F32)?;
        let squares: f64 = values.iter().zip(data.target).map(|(value, y)| (value - y).powi(2)).sum();
        let (got, expected) = (losses[index], squares / rows as f64);
        let overflowed = got == f64::INFINITY && (squares.is_nan() || squares > 1e38);
        if !(overflowed || (got / expected - 1.0).abs() < 1e-4) {
            return Err(BackendError::Failed(format!(
                "formula {index} has the loss {got:e}, not {expected:e}"
            )));
        }
        for row in (0..rows).step_by(rows / 64) {
            let inputs: Vec<f64> = data.columns.iter().map(|column| column[row]).collect();
            let (got, expected) = (values[row], reference::value(expr, &inputs));
            let alike =
                (got - expected).abs() <= 1e-3 * expected.abs() || !(got.is_finite() || expected.is_finite());
            (close, compared) = (close + usize::from(alike), compared + 1);
        }
    }
    if close * 10 < compared * 9 {
        return Err(BackendError::Failed(format!(
            "only {close} of {compared} values are near the reference"
        )));
    }
    Ok(())
}
