//! Turns off the functions that a device computes inexactly, and no more than those.
//!
//! A formula that needs such a function goes to the CPU, and every other stays on the device. The choice
//! depends on the formula and the loss alone, so a result still never depends on the rest of its batch.
//!
//! The special functions go the same way. But a table is not loaded on the CPU as well for their sake alone, so
//! the device's own scorer and fitter refuse them.

use evolute_core::{
    ArrayError, Arrays, Backend, BackendError, BatchFitter, Data, Expr, Fit, Floats, FloatsMut, Instr,
    Launched, Loss, Op, Pass, Population, Precision, Program, Resident, Scaling, Scorer, Stages,
};
use evolute_cpu::Cpu;

use crate::formulas::operators::is_function;

/// `Inexact` holds the functions that are turned off.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inexact(Vec<Op>);

impl Inexact {
    /// Keeps only the library functions. A device that gets arithmetic wrong must fail its self-test.
    pub fn among(mut operators: Vec<Op>) -> Self {
        operators.retain(|&op| is_function(op) || op == Op::Sqrt);
        Self(operators)
    }

    /// Adds the functions whose derivatives call one of these.
    fn for_fitting(&self) -> Self {
        let calls_one = |op: &Op| (0..op.arity()).any(|argument| self.in_expr(&op.slope(argument)));
        Self(self.0.iter().copied().chain(Op::ELEMENTARY.iter().copied().filter(calls_one)).collect())
    }

    fn in_program(&self, program: &Program) -> bool {
        let calls = |instruction: &Instr| match instruction {
            Instr::Unary(op) | Instr::Binary(op, _) | Instr::Reversed(op, _) => self.0.contains(op),
            Instr::Root => self.0.contains(&Op::Sqrt),
            _ => false,
        };
        program.special_function().is_some()
            || (!self.0.is_empty() && program.instructions().iter().any(calls))
    }

    fn in_expr(&self, expr: &Expr) -> bool {
        expr.special_function().is_some() || (!self.0.is_empty() && self.in_program(&Program::compile(expr)))
    }

    /// A small exponent is multiplied out only as long as it is not fitted.
    fn in_fit(&self, Fit { expr, parameters, .. }: &Fit) -> bool {
        let copies = parameters.copies().iter().map(|(position, _)| position);
        let mut fitted = parameters.positions().iter().chain(copies);
        self.in_expr(expr) || (self.0.contains(&Op::Pow) && fitted.any(|&at| expr.is_exponent(at)))
    }

    fn in_loss(&self, loss: &Loss) -> bool {
        match loss {
            Loss::Squared => false,
            Loss::Logistic => self.0.contains(&Op::Exp) || self.0.contains(&Op::Log),
            Loss::Given(loss) => self.in_expr(&loss.value) || self.in_expr(&loss.slope),
        }
    }
}

/// `Routed` is a device, with the CPU for what it cannot compute exactly.
pub(crate) struct Routed<'a> {
    gpu: &'a dyn Backend,
    cpu: Cpu,
    inexact: Inexact,
}

impl<'a> Routed<'a> {
    pub fn new(gpu: &'a dyn Backend, inexact: Inexact) -> Self {
        Self { gpu, cpu: Cpu::best(), inexact }
    }

    /// Copies an array of so many `rows` from one processor to another.
    fn moved(
        array: &dyn Resident,
        rows: usize,
        precision: Precision,
        to: &dyn Arrays,
    ) -> Result<Box<dyn Resident>, ArrayError> {
        match precision {
            Precision::F32 => {
                let mut values = vec![0.0; rows];
                array.download(FloatsMut::F32(&mut values))?;
                to.upload(Floats::F32(&values))
            }
            Precision::F64 => {
                let mut values = vec![0.0; rows];
                array.download(FloatsMut::F64(&mut values))?;
                to.upload(Floats::F64(&values))
            }
        }
    }
}

/// Runs each of `items` on its processor, and gives the `width` results of each in their order.
fn run_split<Item: Clone, Processor: ?Sized, Output>(
    items: &[Item],
    needs_cpu: impl Fn(&Item) -> bool,
    [gpu, cpu]: [&Processor; 2],
    width: usize,
    run: impl Fn(&Processor, &[Item]) -> Result<Vec<Output>, BackendError>,
) -> Result<Vec<Output>, BackendError> {
    if !items.iter().any(&needs_cpu) {
        return run(gpu, items);
    }
    let (for_cpu, for_gpu): (Vec<Item>, Vec<Item>) = items.iter().cloned().partition(&needs_cpu);
    let mut from_gpu = run(gpu, &for_gpu)?.into_iter();
    let mut from_cpu = run(cpu, &for_cpu)?.into_iter();
    let mut outputs = Vec::with_capacity(items.len() * width);
    for item in items {
        let source = if needs_cpu(item) { &mut from_cpu } else { &mut from_gpu };
        outputs.extend(source.take(width));
    }
    Ok(outputs)
}

impl Backend for Routed<'_> {
    fn name(&self) -> String {
        self.gpu.name()
    }

    fn supports(&self, precision: Precision) -> bool {
        self.gpu.supports(precision)
    }

    fn error_bound(&self, op: Op, precision: Precision) -> f64 {
        let own = self.gpu.error_bound(op, precision);
        if self.inexact.0.is_empty() { own } else { own.max(self.cpu.error_bound(op, precision)) }
    }

    fn may_flush_subnormals(&self) -> bool {
        self.gpu.may_flush_subnormals()
    }

    fn inexact_functions(&self, _precision: Precision) -> Vec<Op> {
        self.inexact.0.clone()
    }

    fn evaluate(
        &self,
        programs: &[Program],
        columns: &[&[f64]],
        rows: usize,
        precision: Precision,
    ) -> Result<Vec<f64>, BackendError> {
        let needs_cpu = |program: &Program| self.inexact.in_program(program);
        run_split(programs, needs_cpu, [self.gpu, &self.cpu], rows, |backend, programs| {
            backend.evaluate(programs, columns, rows, precision)
        })
    }

    fn load(&self, data: Data<'_>, precision: Precision) -> Result<Box<dyn Scorer>, BackendError> {
        if self.inexact.0.is_empty() && !self.inexact.in_loss(data.loss) {
            return self.gpu.load(data, precision);
        }
        let cpu = self.cpu.load(data, precision)?;
        if self.inexact.in_loss(data.loss) {
            return Ok(cpu);
        }
        Ok(Box::new(OnBoth { gpu: self.gpu.load(data, precision)?, cpu, inexact: self.inexact.clone() }))
    }

    fn load_for_fitting(
        &self,
        data: Data<'_>,
        precision: Precision,
    ) -> Result<Box<dyn BatchFitter>, BackendError> {
        if self.inexact.0.is_empty() && !self.inexact.in_loss(data.loss) {
            return self.gpu.load_for_fitting(data, precision);
        }
        let cpu = self.cpu.load_for_fitting(data, precision)?;
        if self.inexact.in_loss(data.loss) {
            return Ok(cpu);
        }
        let gpu = self.gpu.load_for_fitting(data, precision)?;
        Ok(Box::new(OnBoth { gpu, cpu, inexact: self.inexact.for_fitting() }))
    }

    fn population(
        &self,
        stages: &Stages,
        low: &[f64],
        high: &[f64],
    ) -> Result<Option<Box<dyn Population>>, BackendError> {
        if stages.stages.iter().any(|stage| self.inexact.in_expr(&stage.body)) {
            return Ok(None);
        }
        self.gpu.population(stages, low, high)
    }

    fn arrays(&self) -> Result<&dyn Arrays, BackendError> {
        Ok(self)
    }
}

impl Arrays for Routed<'_> {
    fn room(&self) -> usize {
        self.gpu.arrays().map_or(0, Arrays::room)
    }

    fn upload(&self, values: Floats<'_>) -> Result<Box<dyn Resident>, ArrayError> {
        self.gpu.arrays()?.upload(values)
    }

    fn launch(&self, pass: &Pass, rows: usize, inputs: &[&dyn Resident]) -> Result<Launched, ArrayError> {
        let gpu = self.gpu.arrays()?;
        if !pass.steps.shared.iter().chain(&pass.steps.outputs).any(|step| self.inexact.in_expr(step)) {
            return gpu.launch(pass, rows, inputs);
        }
        let fetched = inputs.iter().map(|&input| Self::moved(input, rows, pass.precision, &self.cpu));
        let fetched = fetched.collect::<Result<Vec<_>, _>>()?;
        let fetched: Vec<&dyn Resident> = fetched.iter().map(AsRef::as_ref).collect();
        let Launched { arrays, partials } = self.cpu.launch(pass, rows, &fetched)?;
        let arrays = arrays.iter().map(|array| Self::moved(&**array, rows, pass.precision, gpu));
        Ok(Launched { arrays: arrays.collect::<Result<_, _>>()?, partials })
    }
}

/// The same data is loaded on both processors, and each formula goes to the one that can run it.
struct OnBoth<Loaded: ?Sized> {
    gpu: Box<Loaded>,
    cpu: Box<Loaded>,
    inexact: Inexact,
}

impl Scorer for OnBoth<dyn Scorer> {
    fn losses(&self, programs: &[Program]) -> Result<Vec<f64>, BackendError> {
        let needs_cpu = |program: &Program| self.inexact.in_program(program);
        run_split(programs, needs_cpu, [&*self.gpu, &*self.cpu], 1, Scorer::losses)
    }

    fn scalings(&self, programs: &[Program]) -> Result<Vec<Scaling>, BackendError> {
        let needs_cpu = |program: &Program| self.inexact.in_program(program);
        run_split(programs, needs_cpu, [&*self.gpu, &*self.cpu], 1, Scorer::scalings)
    }
}

impl BatchFitter for OnBoth<dyn BatchFitter> {
    fn fit(&self, fits: &mut [Fit]) -> Result<(), BackendError> {
        let needs_cpu = |fit: &Fit| self.inexact.in_fit(fit);
        let fitted = run_split(fits, needs_cpu, [&*self.gpu, &*self.cpu], 1, |fitter, fits| {
            let mut fits = fits.to_vec();
            fitter.fit(&mut fits)?;
            Ok(fits)
        })?;
        fits.clone_from_slice(&fitted);
        Ok(())
    }
}
