//! Where compiling formulas overtakes interpreting them, and how fast generated kernels run on arrays.

use std::time::{Instant, SystemTime};

use evolute_core::conformance::{random_columns, random_expr};
use evolute_core::{
    ArrayError, BackendError, Data, Floats, Loss, Mode, Pass, Precision, Program, Reduction, Rng, Steps,
    parse,
};
use evolute_gpu::{DeviceInfo, Options};

use crate::checks::{ARITHMETIC, open};
use crate::sizes::{is_card, shrunk};
use crate::speed::{WITH_FUNCTIONS, median_time};

pub fn measure(device: &DeviceInfo) -> Result<(), String> {
    let (formulas, rows) = if is_card(device) { (1024, 4_000_000) } else { (32, shrunk(device, 500_000)) };
    let backends =
        [Mode::Interpret, Mode::Compile].map(|mode| open(device, Options { mode, ..Options::default() }));
    // New formulas each time, so that no cache has them.
    let mut rng = Rng::stream(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(), &[]);
    let columns = random_columns(&mut rng, 11, rows);
    let columns: Vec<&[f64]> = columns.iter().map(Vec::as_slice).collect();
    let data = Data { columns: &columns[..10], target: columns[10], weights: None, loss: &Loss::Squared };
    println!("          seconds for {formulas} formulas of 31 nodes on {rows} rows");
    println!("          operators  interpreted  compiled  compiling  overtakes at rows");
    for (name, ops) in [("+ - * /", ARITHMETIC), ("functions", WITH_FUNCTIONS)] {
        let programs: Vec<Program> =
            (0..formulas).map(|_| Program::compile(&random_expr(&mut rng, 31, ops, 10))).collect();
        let mut measured = Vec::new();
        for backend in &backends {
            let backend = backend.as_ref().map_err(String::clone)?;
            let times = || -> Result<_, BackendError> {
                let (scorer, started) = (backend.load(data, Precision::F32)?, Instant::now());
                let (losses, first) = (scorer.losses(&programs)?, started.elapsed().as_secs_f64());
                let later = median_time(|| (), |()| scorer.losses(&programs), |again| *again == losses)?;
                Ok((losses, first, later))
            };
            measured.push(times().map_err(|error| error.to_string())?);
        }
        let ((expected, _, interpreted), (losses, first, compiled)) = (&measured[0], &measured[1]);
        if losses != expected {
            return Err("compiled and interpreted losses differ".into());
        }
        let compiling = first - compiled;
        let overtakes = rows as f64 * compiling / (interpreted - compiled).max(0.0);
        println!(
            "          {name:<9} {interpreted:>12.4} {compiled:>9.4} {compiling:>10.2} {overtakes:>18.1e}"
        );
    }
    Ok(())
}

/// The bytes a second that a pass reads and writes, on float32 arrays that stay on the device.
pub fn measure_arrays(device: &DeviceInfo) -> Result<(), String> {
    let rows = if is_card(device) { 1 << 25 } else { shrunk(device, 1 << 22) };
    let backend = open(device, Options::default())?;
    let measure = || -> Result<(), ArrayError> {
        let arrays = backend.arrays()?;
        let [x, y] = [3.0, 4.0].map(|value| arrays.upload(Floats::F32(&vec![value; rows])));
        let (x, y) = (x?, y?);
        for (text, value) in [("sqrt(x**2 + y**2)", 5.0), ("exp(-x)*sin(y)", (-3f64).exp() * 4f64.sin())] {
            let expr =
                parse(text, |name| ["x", "y"].iter().position(|known| *known == name)).expect("a formula");
            let steps = Steps::of(&[expr.clone(), expr], 2);
            let pass = Pass {
                steps,
                scalars: Vec::new(),
                reductions: vec![Reduction::Sum],
                precision: Precision::F32,
            };
            let sum = |()| {
                let launched = arrays.launch(&pass, rows, &[&*x, &*y]);
                Ok(pass.totals(&launched.map_err(|error| BackendError::Failed(error.to_string()))?.partials)
                    [0])
            };
            let time = median_time(|| (), sum, |sum| (sum / (value * rows as f64) - 1.0).abs() < 1e-5)?;
            println!("          {text} and its sum on {rows} rows: {:.0} GB/s", 12e-9 * rows as f64 / time);
        }
        Ok(())
    };
    measure().map_err(|error| error.to_string())
}
