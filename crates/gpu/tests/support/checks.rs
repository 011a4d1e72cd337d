//! The checks that a device must pass, shared by the tests and by `gpu-check`.

use evolute_core::conformance::{self, Effort, random_columns, random_expr};
use evolute_core::{
    Backend, BackendError, Data, Expr, Fit, Loss, Mode, Op, Parameters, Precision, Program, Rng, Scaling,
    check_arrays,
};
use evolute_gpu::{DeviceInfo, Options};

/// Room for one chunk of a narrow table in float32, and for none in float64.
pub const SMALL_MEMORY: u64 = 256 << 10;

pub const ARITHMETIC: &[Op] = &[Op::Add, Op::Sub, Op::Mul, Op::Div];

pub fn open(device: &DeviceInfo, options: Options) -> Result<Box<dyn Backend>, String> {
    evolute_gpu::open_with(device.api, device.index, options).map_err(|error| error.to_string())
}

pub fn precisions(backend: &dyn Backend) -> impl Iterator<Item = Precision> {
    [Precision::F32, Precision::F64].into_iter().filter(|&precision| backend.supports(precision))
}

/// The conformance suite in each precision that the device has.
pub fn conforms(device: &DeviceInfo, options: Options, effort: Effort) -> Result<(), String> {
    let backend = open(device, options)?;
    precisions(&*backend).try_for_each(|precision| conforms_in(&*backend, precision, effort))
}

pub fn conforms_in(backend: &dyn Backend, precision: Precision, effort: Effort) -> Result<(), String> {
    conformance::check(backend, precision, effort)?;
    check_arrays(backend, precision, effort)?;
    // The CPU would otherwise pass the suite in the device's place.
    match &backend.inexact_functions(precision)[..] {
        [] => Ok(()),
        off => Err(format!("{} conforms in {precision:?} only with {off:?} on the CPU", backend.name())),
    }
}

/// The suites for enumerating formulas and for evolving islands.
pub fn screens(device: &DeviceInfo, options: Options, effort: Effort) -> Result<(), String> {
    let screener = open(device, options)?.screener().map_err(|error| error.to_string())?;
    let screener = screener.ok_or(format!("{device} has its screening turned off"))?;
    conformance::check_enumeration(&*screener, effort)?;
    conformance::check_evolution(&*screener, effort)
}

/// Formulas give the same bits in one launch on resident rows, and in many launches on streamed rows, where
/// their neighbours call for the kernel with functions and most tapes do not fit in local memory.
pub fn ignores_batch_and_split(device: &DeviceInfo, options: Options, rows: usize) -> Result<(), String> {
    let whole = open(device, options)?;
    let split =
        open(device, Options { memory_limit: Some(SMALL_MEMORY), local_memory: Some(4096), ..options })?;
    let plain = Work::new(rows, 60);
    let mut mixed = Work::new(rows, 0);
    let sine = Expr::variable(0).apply(Op::Sin, &[]);
    mixed.exprs = plain.exprs.iter().flat_map(|expr| [expr.clone(), sine.clone()]).collect();
    for precision in precisions(&*whole) {
        let run = |work: &Work, backend| work.results(backend, precision).map_err(|error| error.to_string());
        if !run(&plain, &*whole)?.iter().eq(run(&mixed, &*split)?.iter().step_by(2)) {
            return Err(format!("{device} in {precision:?}: results depend on the batch or on its split"));
        }
    }
    Ok(())
}

/// Compiled and interpreted formulas give the same bits: every operator, and `count` random formulas.
pub fn compiles_to_the_same_bits(device: &DeviceInfo, options: Options, count: usize) -> Result<(), String> {
    let interpreted = open(device, Options { mode: Mode::Interpret, ..options })?;
    let compiled = open(device, Options { mode: Mode::Compile, ..options })?;
    let (mut work, mut rng) = (Work::new(300, 0), Rng::stream(6, &[]));
    work.exprs.extend((0..count).map(|index| random_expr(&mut rng, 1 + index % 8 * 4, Op::ELEMENTARY, 3)));
    let [a, b, c] = [0, 1, 2].map(Expr::variable);
    let reused = a.clone() / b.clone();
    let apply = |op: Op| match op.arity() {
        1 => reused.clone().apply(op, &[]),
        2 if op.is_comparison() => a.clone().apply(op, &[&b]).apply(Op::Where, &[&reused, &c]),
        2 => c.clone().apply(op, &[&reused]),
        _ => reused.clone().pow(-1.5) - reused.clone() * -0.0,
    };
    work.exprs.extend(Op::ELEMENTARY.iter().map(|&op| apply(op)));
    // The second is too long for a module.
    work.exprs.extend([Expr::constant(f64::INFINITY), random_expr(&mut rng, 9000, &[Op::Add, Op::Sub], 3)]);
    for (precision, loss) in precisions(&*compiled).zip([Loss::Logistic, Loss::Squared]) {
        work.loss = loss;
        let run = |backend| work.scores(backend, precision).map_err(|error| error.to_string());
        if let Some(index) = run(&*compiled)?.iter().zip(run(&*interpreted)?).position(|(a, b)| *a != b) {
            return Err(format!("{device} in {precision:?}: compiling changes {:?}", work.exprs[index]));
        }
    }
    Ok(())
}

/// Formulas without library functions, and a table.
pub struct Work {
    pub exprs: Vec<Expr>,
    /// Three inputs, the target and the weights.
    columns: Vec<Vec<f64>>,
    loss: Loss,
}

impl Work {
    pub fn new(rows: usize, formulas: usize) -> Self {
        let mut rng = Rng::stream(1, &[]);
        let columns = random_columns(&mut rng, 5, rows);
        let cheap = [ARITHMETIC, ARITHMETIC, &[Op::Min, Op::Abs, Op::Sqrt, Op::Where]].concat();
        let exprs = (0..formulas).map(|index| random_expr(&mut rng, 3 + index, &cheap, 3)).collect();
        Self { exprs, columns, loss: Loss::Squared }
    }

    /// For each formula, the bits of all that a backend computes.
    pub fn results(
        &self,
        backend: &dyn Backend,
        precision: Precision,
    ) -> Result<Vec<Vec<u64>>, BackendError> {
        let (scores, fits) = (self.scores(backend, precision)?, self.fits(backend, precision)?);
        Ok(scores.into_iter().zip(fits).map(|(scores, fit)| [scores, fit].concat()).collect())
    }

    pub fn fits(&self, backend: &dyn Backend, precision: Precision) -> Result<Vec<Vec<u64>>, BackendError> {
        let request =
            |expr: &Expr| Fit { steps: 3, ..Fit::new(expr.clone(), Parameters::tied(expr, |_, _| true)) };
        let mut fits: Vec<Fit> = self.exprs.iter().map(request).collect();
        self.with_data(|data| backend.load_for_fitting(data, precision)?.fit(&mut fits))?;
        let results = |fit: Fit| {
            fit.parameters.values(&fit.expr).iter().chain(&[fit.loss, fit.pole.into()]).map(bits).collect()
        };
        Ok(fits.into_iter().map(results).collect())
    }

    pub fn scores(&self, backend: &dyn Backend, precision: Precision) -> Result<Vec<Vec<u64>>, BackendError> {
        let programs: Vec<Program> = self.exprs.iter().map(Program::sharing).collect();
        self.with_data(|data| {
            let (rows, scorer) = (data.target.len(), backend.load(data, precision)?);
            let sums = scorer.losses(&programs)?.into_iter().zip(scorer.scalings(&programs)?);
            let values = backend.evaluate(&programs, data.columns, rows, precision)?;
            let each =
                sums.zip(values.chunks(rows)).map(|((plain, Scaling { scale, offset, loss }), values)| {
                    [plain, scale, offset, loss].iter().chain(values).map(bits).collect()
                });
            Ok(each.collect())
        })
    }

    fn with_data<R>(&self, borrower: impl FnOnce(Data<'_>) -> R) -> R {
        let columns: Vec<&[f64]> = self.columns.iter().map(Vec::as_slice).collect();
        borrower(Data {
            columns: &columns[..3],
            target: columns[3],
            weights: Some(columns[4]),
            loss: &self.loss,
        })
    }
}

/// With one pattern for every NaN.
fn bits(value: &f64) -> u64 {
    if value.is_nan() { u64::MAX } else { value.to_bits() }
}
