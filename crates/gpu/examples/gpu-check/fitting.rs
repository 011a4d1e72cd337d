//! Fits a second in float32, for whole calls, beside the CPU backend on all of this machine's cores.

use evolute_core::conformance::{random_columns, random_expr};
use evolute_core::{Backend, BackendError, Data, Expr, Fit, Loss, Op, Parameters, Precision, Rng};
use evolute_cpu::Cpu;
use evolute_gpu::{DeviceInfo, Options};

use crate::checks::open;
use crate::sizes::{is_card, shrunk};
use crate::speed::median_time;

const COLUMNS: usize = 5;
const OPS: &[Op] =
    &[Op::Add, Op::Add, Op::Mul, Op::Mul, Op::Mul, Op::Mul, Op::Div, Op::Sin, Op::Exp, Op::Sqrt];

/// Rows, then formulas on a GPU and on anything else. On 256 rows most fits are abandoned, as in a search.
const SHAPES: [(usize, usize, usize); 5] =
    [(256, 500, 500), (256, 50_000, 5000), (4096, 200, 100), (4096, 5000, 300), (262_144, 200, 4)];

pub fn measure(device: &DeviceInfo) -> Result<(), String> {
    let backend = open(device, Options::default())?;
    println!("          fits/s of up to 6 steps; the device's width is {}", backend.width());
    println!("           formulas      rows    device       cpu");
    for (rows, on_gpu, elsewhere) in SHAPES {
        let formulas = if is_card(device) { on_gpu } else { shrunk(device, elsewhere) };
        let [here, cpu] = rates(&*backend, formulas, rows).map_err(|error| error.to_string())?;
        println!("          {formulas:>9} {rows:>9} {here:>9.2e} {cpu:>9.2e}");
    }
    Ok(())
}

fn rates(backend: &dyn Backend, formulas: usize, rows: usize) -> Result<[f64; 2], BackendError> {
    let mut rng = Rng::stream(5, &[rows as u64]);
    let columns = random_columns(&mut rng, COLUMNS + 1, rows);
    let columns: Vec<&[f64]> = columns[1..].iter().map(Vec::as_slice).collect();
    let law =
        |row: usize| columns[0][row] * columns[1][row] / (0.5 + columns[2][row]) + columns[3][row].sin();
    let target: Vec<f64> = (0..rows).map(law).collect();
    let data = Data { columns: &columns, target: &target, weights: None, loss: &Loss::Squared };
    let request = |_| {
        let mut expr = Expr::constant(1.0);
        for _ in 0..2 + rng.below(4) {
            let size = 1 + rng.below(12);
            expr = expr + random_expr(&mut rng, size, OPS, COLUMNS) * 1.0;
        }
        let (parameters, cutoff) =
            (Parameters::of(&expr, |_, _| true), if rows <= 256 { 0.15 } else { f64::INFINITY });
        Fit { steps: 6, tolerance: 3e-3, cutoff, ..Fit::new(expr, parameters) }
    };
    let requests: Vec<Fit> = (0..formulas).map(request).collect();
    let measure = |backend: &dyn Backend| {
        let fitter = backend.load_for_fitting(data, Precision::F32)?;
        let losses = |mut fits: Vec<Fit>| fitter.fit(&mut fits).map(|()| fits);
        let first: Vec<f64> = losses(requests.clone())?.iter().map(|fit| fit.loss).collect();
        let same = |fits: &Vec<Fit>| fits.iter().map(|fit| &fit.loss).eq(&first);
        let time = median_time(|| requests.clone(), losses, same)?;
        Ok((formulas as f64 / time, first))
    };
    let ((rate, losses), (cpu_rate, expected)) = (measure(backend)?, measure(&Cpu::best())?);
    let alike = losses.iter().zip(&expected).filter(|(a, b)| a == b || (*a / *b - 1.0).abs() < 0.02).count();
    if alike + 1 < formulas * 9 / 10 {
        return Err(BackendError::Failed(format!("only {alike} of {formulas} fits end where the CPU's do")));
    }
    Ok([rate, cpu_rate])
}
