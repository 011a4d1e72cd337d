//! `evolute._native.cluster`: a search's two ends of a Dask cluster, whose middle is `evolute._dask`.

use std::sync::Arc;
use std::time::Duration;

use evolute::{Cluster, Error};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::error::to_python;

/// An `evolute._dask.Cluster`.
#[derive(Debug)]
struct Dask(Py<PyAny>);

impl Dask {
    fn call<T>(&self, call: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> Result<T, String> {
        Python::attach(|py| call(self.0.bind(py)).map_err(|error| error.value(py).to_string()))
    }

    fn send(&self, method: &str, message: &[u8]) -> Result<(), String> {
        self.call(|dask| dask.call_method1(method, (PyBytes::new(dask.py(), message),)).map(drop))
    }
}

impl Cluster for Dask {
    fn open(&self, setup: &[u8]) -> Result<(), String> {
        self.send("open", setup)
    }

    fn workers(&self) -> Result<usize, String> {
        self.call(|dask| dask.call_method0("workers")?.extract())
    }

    fn submit(&self, unit: &[u8]) -> Result<(), String> {
        self.send("submit", unit)
    }

    fn replies(&self, patience: Duration) -> Result<Vec<Vec<u8>>, String> {
        self.call(|dask| {
            let replies = dask.call_method1("replies", (patience.as_secs_f64(),))?;
            replies.try_iter()?.map(|reply| Ok(reply?.extract::<&[u8]>()?.to_vec())).collect()
        })
    }

    fn close(&self) {
        drop(self.call(|dask| dask.call_method0("close").map(drop)));
    }
}

/// Returns the cluster behind an `evolute._dask.Cluster`.
pub fn of(dask: Py<PyAny>) -> Arc<dyn Cluster> {
    Arc::new(Dask(dask))
}

/// Reaches the scheduler that the command's `--scheduler` names.
pub fn connect(address: &str) -> Result<Arc<dyn Cluster>, Error> {
    Python::attach(|py| {
        let dask =
            py.import("evolute._running").and_then(|module| module.call_method1("connect", (address,)));
        Ok(of(dask.map_err(|error| Error::Option(error.value(py).to_string()))?.unbind()))
    })
}

/// A search that is prepared on this worker's device.
#[pyclass(frozen, module = "evolute._native.cluster")]
struct Worker(evolute::Worker);

#[pymethods]
impl Worker {
    #[new]
    fn new(py: Python<'_>, setup: &[u8], rank: usize, threads: usize) -> PyResult<Self> {
        py.detach(|| evolute::Worker::start(setup, rank, threads)).map(Self).map_err(to_python)
    }

    fn run<'py>(&self, py: Python<'py>, unit: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &py.detach(|| self.0.run(unit)).map_err(to_python)?))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Worker>()
}
