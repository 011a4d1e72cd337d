//! A kernel with its arguments: checks them, chooses the device and runs the passes.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use evolute_core::{ArrayError, Backend, Definition, Expr, Pass, Reduction, Resident, reference};

use super::array::{ArgumentValue, failure, type_name};
use super::plan::PassSchedule;

use super::{Argument, DeviceArray, Float, Kernel};
use crate::error::list;
use crate::{Device, Error};

/// One of a kernel's results.
#[derive(Debug)]
#[non_exhaustive]
pub enum KernelOutput<T> {
    /// A value for each row.
    Array(Vec<T>),
    /// A value for each row, if an argument was on a device.
    Device(DeviceArray),
    /// A reduction or a formula of reductions. If no argument is an array, every output is a number.
    Number(f64),
}

/// A kernel with its arguments, ready to compute in `T`.
pub struct KernelCall<'a, T> {
    kernel: &'a Kernel,
    plan: PassSchedule<'a>,
    /// Each of the script's variables has an entry. One that is no argument has a scalar that is not read.
    given: Vec<ArgumentValue<'a>>,
    /// The length of the arrays, if there are any.
    rows: Option<usize>,
    chosen: Placement,
    /// The CPU, once it has taken over from a GPU that `Auto` chose.
    fallback: OnceLock<Placement>,
    precision: PhantomData<T>,
}

/// Where a call runs, and what the user should be told of that.
struct Placement {
    backend: Arc<dyn Backend>,
    notes: Vec<String>,
}

impl<'a, T: Float> KernelCall<'a, T> {
    /// Checks the arguments and opens the device. `rows` gives the length of the outputs even if no argument
    /// is an array.
    pub(crate) fn new(
        kernel: &'a Kernel,
        arguments: Vec<(&str, Argument<'a>)>,
        rows: Option<usize>,
    ) -> Result<Self, Error> {
        let given = matched(kernel, &arguments)?;
        let rows = common_length(&arguments)?.or(rows);
        let has_no_identity = |definition: &Definition| {
            matches!(definition, Definition::Reduced(Reduction::Min | Reduction::Max, _))
        };
        if rows == Some(0) && kernel.script.definitions.iter().any(has_no_identity) {
            return Err(Error::Option("the arrays are empty, so they have no `min` or `max`".to_owned()));
        }
        let mut notes = Vec::new();
        let backend = Self::backend(kernel, &arguments, rows.unwrap_or(1), &mut notes)?;
        let plan = PassSchedule::new(&kernel.script, |variable| given[variable].rows().is_some());
        let chosen = Placement { backend, notes };
        Ok(Self { kernel, plan, given, rows, chosen, fallback: OnceLock::new(), precision: PhantomData })
    }

    fn backend(
        kernel: &Kernel,
        arguments: &[(&str, Argument<'_>)],
        rows: usize,
        notes: &mut Vec<String>,
    ) -> Result<Arc<dyn Backend>, Error> {
        let mut on_devices = arguments.iter().filter_map(|(name, argument)| match argument.0 {
            ArgumentValue::Device(array) => Some((name, array)),
            _ => None,
        });
        let backend = match (kernel.device, on_devices.clone().next()) {
            (Device::Auto, Some((_, array))) => array.backend.clone(),
            (Device::Auto, None) => Device::Auto.open(T::PRECISION, kernel.size(), rows, notes)?.into(),
            (device, _) => device.open_shared(T::PRECISION, notes)?,
        };
        // Under `Auto` an array may have been left on the CPU because its GPU was full, so it is copied.
        let is_misplaced =
            |array: &DeviceArray| kernel.device != Device::Auto && !Arc::ptr_eq(&array.backend, &backend);
        match on_devices.find(|(_, array)| is_misplaced(array) || array.precision != T::PRECISION) {
            None => Ok(backend),
            Some((name, array)) => Err(Error::Option(format!(
                "`{name}` is {array:?}, but the kernel runs in {} on {}",
                type_name(T::PRECISION),
                backend.name()
            ))),
        }
    }

    /// Returns the device that it runs on.
    pub fn device(&self) -> String {
        self.placement().backend.name()
    }

    /// Returns what the user should be told. A run may add to it.
    pub fn notes(&self) -> &[String] {
        &self.placement().notes
    }

    fn placement(&self) -> &Placement {
        self.fallback.get().unwrap_or(&self.chosen)
    }

    /// Returns how many of the outputs are arrays.
    pub fn arrays(&self) -> usize {
        self.array_outputs().len()
    }

    /// Computes every output.
    pub fn run(&self) -> Result<Vec<KernelOutput<T>>, Error> {
        let rows = self.rows.unwrap_or(1);
        let (numbers, arrays): (_, Vec<KernelOutput<T>>) = if self.is_on_device() {
            let Executed { numbers, residents, backend } = self.execute(&mut [])?;
            let mut residents = residents.into_iter();
            let array =
                |resident| DeviceArray { backend: backend.clone(), resident, rows, precision: T::PRECISION };
            (numbers, (0..self.arrays()).map(|_| KernelOutput::Device(array(residents.next()))).collect())
        } else {
            let mut arrays: Vec<Vec<T>> = (0..self.arrays()).map(|_| vec![T::default(); rows]).collect();
            let numbers = self.run_into(&mut arrays.iter_mut().map(Vec::as_mut_slice).collect::<Vec<_>>())?;
            (numbers, arrays.into_iter().map(KernelOutput::Array).collect())
        };
        let mut arrays = arrays.into_iter();
        Ok(numbers
            .into_iter()
            .filter_map(|number| number.map(KernelOutput::Number).or_else(|| arrays.next()))
            .collect())
    }

    /// Writes the outputs that are arrays to `arrays`, in order. The result has an entry for every
    /// output: its number, or `None` for an array.
    ///
    /// ```
    /// use evolute::{Argument, Device, Kernel};
    ///
    /// let points = [1.0f32, 10.0, 2.0, 20.0, 3.0, 30.0];
    /// let kernel = Kernel::new("x*y, sum(x*y)/sum(y)", Device::Cpu)?;
    /// let [x, y] = [0, 1].map(|column| Argument::strided(&points[column..], 2));
    /// let mut products = [0.0f64; 3];
    /// let numbers = kernel.call([("x", x), ("y", y)])?.run_into(&mut [&mut products])?;
    /// assert_eq!((products, numbers), ([10.0, 40.0, 90.0], vec![None, Some(140.0 / 60.0)]));
    /// # Ok::<(), evolute::Error>(())
    /// ```
    pub fn run_into(&self, arrays: &mut [&mut [T]]) -> Result<Vec<Option<f64>>, Error> {
        let count = self.arrays();
        let rows = self.rows.unwrap_or(0);
        if arrays.len() != count || arrays.iter().any(|array| array.len() != rows) {
            let lengths: Vec<usize> = arrays.iter().map(|array| array.len()).collect();
            return Err(Error::Option(format!(
                "the lengths of the output arrays must be {:?}, not {lengths:?}",
                vec![rows; count]
            )));
        }
        let Executed { numbers, residents, .. } = self.execute(arrays)?;
        for (resident, array) in residents.iter().zip(arrays) {
            resident.download(T::floats_mut(array)).map_err(failure)?;
        }
        Ok(numbers)
    }

    fn is_on_device(&self) -> bool {
        self.given.iter().any(|given| matches!(given, ArgumentValue::Device(_)))
    }

    fn is_array(&self, output: &Expr) -> bool {
        let dependence = self.plan.dependence(output);
        dependence.varies || (dependence.passes == 0 && self.rows.is_some())
    }

    fn array_outputs(&self) -> Vec<&'a Expr> {
        self.kernel.script.outputs.iter().filter(|output| self.is_array(output)).collect()
    }

    /// Runs the passes. The arrays go to `host`, or come back if they stay on the device.
    fn execute(&self, host: &mut [&mut [T]]) -> Result<Executed, Error> {
        let Placement { backend, notes } = self.placement();
        self.execute_on(backend, host).or_else(|error| {
            let mut notes = notes.clone();
            self.kernel.device.fall_back(&**backend, error, &mut notes)?;
            let backend = Device::Cpu.open_shared(T::PRECISION, &mut notes)?;
            self.execute_on(&self.fallback.get_or_init(|| Placement { backend, notes }).backend, host)
        })
    }

    fn execute_on(&self, backend: &Arc<dyn Backend>, host: &mut [&mut [T]]) -> Result<Executed, Error> {
        let scalar = |given: &ArgumentValue<'_>| {
            if let ArgumentValue::Scalar(value) = *given { value } else { f64::NAN }
        };
        let mut numbers: Vec<f64> = self.given.iter().map(scalar).collect();
        let arrays = self.array_outputs();
        let last_array = arrays.iter().map(|output| self.plan.dependence(output).passes).max();
        let mut residents = Vec::new();
        for passes in 0..=self.plan.passes() {
            self.plan.compute_scalars(passes, &mut numbers);
            let wanted = if last_array == Some(passes) { arrays.len() } else { 0 };
            let stage = self.plan.stage(passes, &arrays[..wanted], &numbers, T::PRECISION);
            let totals = self.pass(backend, &stage.pass, &stage.inputs, host, &mut residents);
            stage.reduced.iter().zip(totals.map_err(failure)?).for_each(|(&at, total)| numbers[at] = total);
        }
        if self.kernel.guards.iter().any(|&guard| numbers[guard].is_nan()) {
            return Err(self.not_finite());
        }
        let number = |output| (!self.is_array(output)).then(|| reference::value(output, &numbers));
        let numbers = self.kernel.script.outputs.iter().map(number).collect();
        Ok(Executed { numbers, residents, backend: backend.clone() })
    }

    /// Runs `pass` on the arguments `inputs`, and gives its reductions.
    fn pass(
        &self,
        backend: &Arc<dyn Backend>,
        pass: &Pass,
        inputs: &[usize],
        host: &mut [&mut [T]],
        residents: &mut Residents,
    ) -> Result<Vec<f64>, ArrayError> {
        let rows = self.rows.unwrap_or(1);
        if rows == 0 || pass.steps.outputs.is_empty() {
            return Ok(vec![0.0; pass.reductions.len()]);
        }
        let processor = backend.arrays()?;
        let inputs = inputs.iter().map(|&variable| self.given[variable]);
        if !self.is_on_device() {
            let views = inputs
                .filter_map(|given| if let ArgumentValue::Host(view, _) = given { Some(view) } else { None });
            let mut outputs: Vec<_> =
                host[..pass.outputs()].iter_mut().map(|array| T::floats_mut(array)).collect();
            return processor.stream(pass, rows, &views.collect::<Vec<_>>(), &mut outputs);
        }
        let mut uploaded = Residents::new();
        for given in inputs.clone() {
            match given {
                ArgumentValue::Host(view, _) => {
                    uploaded.push(view.packed(0..rows, T::PRECISION, |values| processor.upload(values))?);
                }
                ArgumentValue::Device(array) if !Arc::ptr_eq(&array.backend, backend) => {
                    let mut values = vec![T::default(); rows];
                    array.download(&mut values)?;
                    uploaded.push(processor.upload(T::floats(&values))?);
                }
                _ => {}
            }
        }
        let mut uploads = uploaded.iter();
        let inputs = inputs.filter_map(|given| match given {
            ArgumentValue::Device(array) if Arc::ptr_eq(&array.backend, backend) => array.resident.as_deref(),
            _ => uploads.next().map(AsRef::as_ref),
        });
        let launched = processor.launch(pass, rows, &inputs.collect::<Vec<_>>())?;
        residents.extend(launched.arrays);
        Ok(pass.totals(&launched.partials))
    }

    fn not_finite(&self) -> Error {
        let found = self.kernel.variables().find_map(|(variable, name)| {
            let is_bad = |value: f64| !T::PRECISION.round(value).is_finite();
            let (value, place) = match self.given[variable] {
                ArgumentValue::Scalar(value) if is_bad(value) => (value, String::new()),
                ArgumentValue::Host(view, rows) => {
                    let row = (0..rows).find(|&row| is_bad(view.get(row)))?;
                    (view.get(row), format!(" at index {row}"))
                }
                _ => return None,
            };
            Some(format!("`{name}` contains {}{place}", if value.is_nan() { "NaN" } else { "infinity" }))
        });
        Error::Table(found.unwrap_or_else(|| "an array on the device contains NaN or infinity".to_owned()))
    }
}

type Residents = Vec<Box<dyn Resident>>;

/// What the passes of a call gave.
struct Executed {
    /// Each output's number, or `None` for an array.
    numbers: Vec<Option<f64>>,
    /// The output arrays, if they stayed in the memory of `backend`.
    residents: Residents,
    backend: Arc<dyn Backend>,
}

/// Returns what was given for each of the kernel's variables.
fn matched<'a>(kernel: &Kernel, arguments: &[(&str, Argument<'a>)]) -> Result<Vec<ArgumentValue<'a>>, Error> {
    let mut wanted: HashMap<&str, usize> =
        kernel.variables().map(|(variable, name)| (name, variable)).collect();
    let mut given = vec![ArgumentValue::Scalar(f64::NAN); kernel.script.definitions.len()];
    let mut extra = Vec::new();
    for &(name, argument) in arguments {
        match wanted.remove(name) {
            Some(variable) => given[variable] = argument.0,
            None if kernel.arguments().any(|known| known == name) => {
                return Err(Error::Option(format!("the argument `{name}` is given twice")));
            }
            None => extra.push(name),
        }
    }
    if wanted.is_empty() && extra.is_empty() {
        return Ok(given);
    }
    let missing = list(kernel.arguments().filter(|name| wanted.contains_key(name)));
    let faults = [
        (!wanted.is_empty()).then(|| format!("no value is given for {missing}")),
        (!extra.is_empty()).then(|| format!("there is no argument {}", list(extra))),
        Some(match kernel.arguments().next() {
            Some(_) => format!("the kernel takes {}", list(kernel.arguments())),
            None => "the kernel takes no arguments".to_owned(),
        }),
    ];
    Err(Error::Option(faults.into_iter().flatten().collect::<Vec<_>>().join("; ")))
}

/// Returns the length that every array has, if there is an array.
fn common_length(arguments: &[(&str, Argument<'_>)]) -> Result<Option<usize>, Error> {
    let mut lengths = arguments.iter().filter_map(|(name, argument)| Some((name, argument.0.rows()?)));
    let Some((first, rows)) = lengths.next() else { return Ok(None) };
    match lengths.find(|(_, length)| *length != rows) {
        None => Ok(Some(rows)),
        Some((name, length)) => Err(Error::Option(format!(
            "the arrays must have one length, but `{first}` has {rows} values and `{name}` has {length}"
        ))),
    }
}
