//! A fitted calibration: its fields, its predictions and its exports.

use std::path::PathBuf;

use evolute::{Calibration, Estimate, Values, json};
use numpy::PyArray1;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use pythonize::pythonize;

use super::table::Table;
use crate::dynamics::{Simulated, simulated};
use crate::error::to_python;
use crate::pool;
use crate::search::Input;

type Vector<'py> = Bound<'py, PyArray1<f64>>;

#[pyclass(frozen, module = "evolute._native.calibrate")]
pub struct Fitted(pub Calibration);

fn with_remarks(py: Python<'_>, Values { values, notes, warnings, .. }: Values) -> (Vector<'_>, Vec<String>) {
    (PyArray1::from_vec(py, values), [notes, warnings].concat())
}

#[pymethods]
impl Fitted {
    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        Calibration::from_json(text).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        Calibration::load(path).map(Self).map_err(to_python)
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(to_python)
    }

    /// Returns the fields that `--json` has, but for the matrices and the candidates.
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let Calibration { parameters, derived, warnings, .. } = &self.0;
        let fields = pythonize(py, &json::calibration(&self.0, false))?;
        // There may be millions of estimates, so their dictionaries share each name.
        let errors = fields.get_item("standard_errors")?;
        let intervals = fields.get_item("intervals")?;
        let profiled = fields.get_item("profiled")?.cast_into::<PyList>()?;
        for (values, estimates) in
            [(fields.get_item("parameters")?, parameters), (fields.get_item("derived")?, derived)]
        {
            for estimate in estimates {
                let name = PyString::new(py, &estimate.name);
                values.set_item(&name, estimate.value)?;
                errors.set_item(&name, estimate.standard_error)?;
                intervals.set_item(&name, estimate.interval.map(<(f64, f64)>::from))?;
                if estimate.is_profiled {
                    profiled.append(name)?;
                }
            }
        }
        fields.set_item("warnings", warnings)?;
        Ok(fields)
    }

    /// Returns the name, the value, the error and the interval of each estimate, as they are rounded for reading.
    fn rounded(&self) -> Vec<[String; 4]> {
        let row = |estimate: &Estimate| {
            let (value, error) = estimate.rounded();
            let absent = if estimate.is_fixed { "fixed" } else { "-" };
            let interval = estimate.rounded_interval().map_or(String::new(), |ends| ends.join(" to "));
            [estimate.name.clone(), value, error.unwrap_or(absent.to_owned()), interval]
        };
        self.0.parameters.iter().chain(&self.0.derived).map(row).collect()
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes.clone()
    }

    fn remarks(&self) -> Vec<String> {
        self.0.remarks()
    }

    fn rivals(&self) -> Vec<Self> {
        self.0.rivals.iter().cloned().map(Self).collect()
    }

    fn inputs(&self) -> Vec<Input> {
        Input::all(&self.0.inputs())
    }

    fn output(&self, target: &str) -> PyResult<Self> {
        self.0.output(target).map(Self).map_err(to_python)
    }

    /// Returns the covariances or the correlations of the parameters at some `places`, row after row.
    fn matrix<'py>(
        &self,
        py: Python<'py>,
        places: Vec<usize>,
        is_correlation: bool,
    ) -> PyResult<Vector<'py>> {
        if places.iter().any(|&place| place >= self.0.parameters.len()) {
            return Err(PyIndexError::new_err("there is no parameter at that place"));
        }
        let entry = if is_correlation { Calibration::correlation } else { Calibration::covariance };
        Ok(PyArray1::from_iter(
            py,
            places.iter().flat_map(|&a| places.iter().map(move |&b| entry(&self.0, a, b))),
        ))
    }

    /// Returns the predictions, and what the user should be told.
    fn predict<'py>(&self, py: Python<'py>, table: &Table) -> PyResult<(Vector<'py>, Vec<String>)> {
        Ok(with_remarks(py, pool::run(py, None, |_| self.0.predict(&table.0))?))
    }

    /// Returns the lower and the upper bound of each row in turn.
    fn bounds<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        level: f64,
        of_mean: bool,
    ) -> PyResult<Vector<'py>> {
        let bounds = if of_mean { Calibration::band } else { Calibration::intervals };
        Ok(PyArray1::from_vec(
            py,
            pool::run(py, None, |_| bounds(&self.0, &table.0, level))?.into_flattened(),
        ))
    }

    /// Returns the solved inputs with what the user should be told, and their bounds.
    fn solve<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        column: &str,
        level: f64,
        is_exact: bool,
    ) -> PyResult<((Vector<'py>, Vec<String>), Vector<'py>)> {
        let solve = if is_exact { Calibration::solve_exact } else { Calibration::solve };
        let solved = pool::run(py, None, |_| solve(&self.0, &table.0, column, level))?;
        Ok((with_remarks(py, solved.values), PyArray1::from_vec(py, solved.bounds.into_flattened())))
    }

    fn simulate<'py>(&self, py: Python<'py>, table: &Table, band: Option<f64>) -> PyResult<Simulated<'py>> {
        Ok(simulated(py, pool::run(py, None, |_| self.0.simulate(&table.0, band))?))
    }

    fn figures<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        groups: Vec<String>,
    ) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &pool::run(py, None, |_| self.0.figures(&table.0, &groups))?)?)
    }

    fn latex(&self, digits: Option<usize>) -> String {
        self.0.latex(digits)
    }

    fn export(&self, format: &str) -> PyResult<Vec<u8>> {
        format.parse().and_then(|format| self.0.export(format)).map_err(to_python)
    }

    /// Returns the report, which shows any `code` as the way to repeat the fit. A pickle keeps `rivals` apart.
    fn report(
        &self,
        py: Python<'_>,
        table: &Table,
        code: Option<&str>,
        rivals: Vec<PyRef<'_, Self>>,
    ) -> PyResult<String> {
        let mut fit = self.0.clone();
        fit.rivals = rivals.iter().map(|rival| rival.0.clone()).collect();
        pool::run(py, None, |_| fit.report(&table.0, code))
    }
}
