//! The checks that a device must pass, shared by the tests and by `gpu-check`.

use evolute_core::conformance::{self, Effort, random_columns, random_expr};
use evolute_core::{Backend, BackendError, Data, Expr, Loss, Op, Precision, Program, Rng, Scaling};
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
    precisions(&*backend).try_for_each(|precision| conformance::check(&*backend, precision, effort))
}

/// Programs give the same bits in one launch of the arithmetic kernel on resident rows, and in many
/// launches on streamed rows where their neighbours call for the kernel with functions.
pub fn ignores_batch_and_split(device: &DeviceInfo, options: Options, rows: usize) -> Result<(), String> {
    let whole = open(device, options)?;
    let split = open(device, Options { memory_limit: Some(SMALL_MEMORY), ..options })?;
    let mut rng = Rng::stream(1, &[]);
    let columns = random_columns(&mut rng, 5, rows);
    let columns: Vec<&[f64]> = columns.iter().map(Vec::as_slice).collect();
    let data =
        Data { columns: &columns[..3], target: columns[3], weights: Some(columns[4]), loss: Loss::Squared };
    let cheap = [ARITHMETIC, ARITHMETIC, &[Op::Min, Op::Abs, Op::Sqrt, Op::Where]].concat();
    let plain: Vec<Program> =
        (0..100).map(|size| Program::compile(&random_expr(&mut rng, size, &cheap, 3))).collect();
    let sine = Program::compile(&Expr::variable(0).apply(Op::Sin, &[]));
    let mixed: Vec<Program> = plain.iter().flat_map(|program| [program.clone(), sine.clone()]).collect();
    for precision in precisions(&*whole) {
        let run = |backend: &dyn Backend, programs| {
            results(backend, programs, data, precision).map_err(|error| error.to_string())
        };
        if !run(&*whole, &plain)?.iter().eq(run(&*split, &mixed)?.iter().step_by(2)) {
            return Err(format!("{device} in {precision:?}: results depend on the batch or on its split"));
        }
    }
    Ok(())
}

/// For each program, the bits of all that a backend computes, with one pattern for every NaN.
fn results(
    backend: &dyn Backend,
    programs: &[Program],
    data: Data<'_>,
    precision: Precision,
) -> Result<Vec<Vec<u64>>, BackendError> {
    let (rows, scorer) = (data.target.len(), backend.load(data, precision)?);
    let values = backend.evaluate(programs, data.columns, rows, precision)?;
    let sums = scorer.losses(programs)?.into_iter().zip(scorer.scalings(programs)?);
    let bits = |value: &f64| if value.is_nan() { u64::MAX } else { value.to_bits() };
    let each = sums.zip(values.chunks(rows)).map(|((plain, Scaling { scale, offset, loss }), values)| {
        [plain, scale, offset, loss].iter().chain(values).map(bits).collect()
    });
    Ok(each.collect())
}
