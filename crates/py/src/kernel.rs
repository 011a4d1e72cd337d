//! `evolute._native.kernel`. Formulas over flat arrays, which are borrowed and never copied.

use evolute::{Argument, Float, KernelCall, KernelOutput, Precision};
use numpy::{Element, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::error::to_python;
use crate::pool;

/// An array on the host comes with its stride.
#[derive(FromPyObject)]
enum KernelArgument<'py> {
    F64(PyReadonlyArray1<'py, f64>, usize),
    F32(PyReadonlyArray1<'py, f32>, usize),
    Scalar(f64),
    Device(Bound<'py, DeviceArray>),
}

impl KernelArgument<'_> {
    fn argument(&self) -> PyResult<Argument<'_>> {
        Ok(match self {
            KernelArgument::F64(values, stride) => Argument::strided(values.as_slice()?, *stride),
            KernelArgument::F32(values, stride) => Argument::strided(values.as_slice()?, *stride),
            KernelArgument::Scalar(value) => (*value).into(),
            KernelArgument::Device(array) => (&array.get().0).into(),
        })
    }
}

/// The outputs, and the notes.
type Results = (Vec<Py<PyAny>>, Vec<String>);

#[pyclass(frozen, module = "evolute._native.kernel")]
struct Kernel(evolute::Kernel);

#[pymethods]
impl Kernel {
    #[new]
    fn new(text: &str, device: &str) -> PyResult<Self> {
        device.parse().and_then(|device| evolute::Kernel::new(text, device)).map(Self).map_err(to_python)
    }

    fn arguments(&self) -> Vec<&str> {
        self.0.arguments().collect()
    }

    /// Runs the kernel. Output arrays have `rows` rows on the host if that is given, and otherwise stay on
    /// the device.
    fn run(
        &self,
        py: Python<'_>,
        given: Vec<(String, KernelArgument<'_>)>,
        float32: bool,
        rows: Option<usize>,
        n_jobs: Option<isize>,
    ) -> PyResult<Results> {
        let arguments = given.iter().map(|(name, given)| Ok((name.as_str(), given.argument()?)));
        let arguments = arguments.collect::<PyResult<Vec<_>>>()?;
        pool::run(py, n_jobs, |_| {
            Ok(if float32 {
                results(&self.0.call::<f32>(arguments)?, rows)
            } else {
                results(&self.0.call::<f64>(arguments)?, rows)
            })
        })?
    }
}

fn results<T: Float + Element>(call: &KernelCall<'_, T>, rows: Option<usize>) -> PyResult<Results> {
    let outputs = Python::attach(|py| match rows {
        Some(rows) => on_host(py, call, rows),
        None => {
            let object = |output| match output {
                KernelOutput::Device(array) => DeviceArray(array).into_py_any(py),
                KernelOutput::Number(number) => number.into_py_any(py),
                _ => unreachable!("an argument is on a device, so no output is on the host"),
            };
            py.detach(|| call.run()).map_err(to_python)?.into_iter().map(object).collect()
        }
    })?;
    Ok((outputs, call.notes().to_vec()))
}

fn on_host<T: Float + Element>(
    py: Python<'_>,
    call: &KernelCall<'_, T>,
    rows: usize,
) -> PyResult<Vec<Py<PyAny>>> {
    // NumPy asks for huge pages, and page faults are much of the cost of a short formula.
    let empty = py.import("numpy")?.getattr("empty")?;
    let fresh = |_| Ok(empty.call1((rows, numpy::dtype::<T>(py)))?.cast_into::<PyArray1<T>>()?.readwrite());
    let mut arrays = (0..call.arrays()).map(fresh).collect::<PyResult<Vec<_>>>()?;
    let mut slices = arrays.iter_mut().map(|array| array.as_slice_mut()).collect::<Result<Vec<_>, _>>()?;
    let numbers = py.detach(|| call.run_into(&mut slices)).map_err(to_python)?;
    let mut arrays = arrays.iter().map(|array| array.as_any());
    numbers
        .into_iter()
        .map(|number| number.map_or_else(|| arrays.next().into_py_any(py), |n| n.into_py_any(py)))
        .collect()
}

#[pyclass(frozen, module = "evolute._native.kernel")]
struct DeviceArray(evolute::DeviceArray);

#[pymethods]
impl DeviceArray {
    #[new]
    fn new(py: Python<'_>, values: &Bound<'_, PyAny>, device: &str) -> PyResult<Self> {
        let device = device.parse().map_err(to_python)?;
        fn upload<T: Float + Element>(
            values: PyReadonlyArray1<'_, T>,
            device: evolute::Device,
            py: Python<'_>,
        ) -> PyResult<DeviceArray> {
            let values = values.as_slice()?;
            pool::run(py, None, |_| evolute::DeviceArray::new(values, device)).map(DeviceArray)
        }
        match values.extract() {
            Ok(values) => upload::<f32>(values, device, py),
            Err(_) => upload::<f64>(values.extract()?, device, py),
        }
    }

    fn device(&self) -> String {
        self.0.device()
    }

    fn is_float32(&self) -> bool {
        self.0.precision() == Precision::F32
    }

    fn copy_to(&self, py: Python<'_>, values: &Bound<'_, PyAny>) -> PyResult<()> {
        fn download<T: Float + Element>(
            array: &evolute::DeviceArray,
            mut values: PyReadwriteArray1<'_, T>,
            py: Python<'_>,
        ) -> PyResult<()> {
            let values = values.as_slice_mut()?;
            pool::run(py, None, |_| array.copy_to(values))
        }
        match self.0.precision() {
            Precision::F32 => download::<f32>(&self.0, values.extract()?, py),
            Precision::F64 => download::<f64>(&self.0, values.extract()?, py),
        }
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Kernel>()?;
    module.add_class::<DeviceArray>()
}
