//! Evolute's errors as the exceptions that Python's users expect.

use evolute::Error;
use pyo3::PyErr;
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};

/// Makes `OSError` for a file, `RuntimeError` for a device, and `ValueError` for bad input.
pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::File { path, source, .. } => match source.raw_os_error() {
            // From an errno, `OSError` makes the matching subclass, such as `FileNotFoundError`.
            Some(errno) if cfg!(unix) => {
                PyOSError::new_err((errno, source.kind().to_string(), path.into_os_string()))
            }
            _ => std::io::Error::new(source.kind(), format!("{}: {source}", path.display())).into(),
        },
        Error::Unavailable(message) => PyRuntimeError::new_err(message),
        _ if error.is_bad_input() => PyValueError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}
