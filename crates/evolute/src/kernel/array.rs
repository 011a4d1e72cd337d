//! What a kernel takes: scalars, borrowed arrays, and arrays that stay on a device.

use std::fmt;
use std::sync::Arc;

use evolute_core::{ArrayError, Backend, Floats, FloatsMut, Resident, View};

use crate::{Device, Error, Precision};

/// A type that kernels compute in, which is `f32` or `f64`.
pub trait Float: Sealed + Copy + Default + Send + Sync {}

/// Nobody outside can name this, so [`Float`] has just two types.
pub trait Sealed: Sized {
    const PRECISION: Precision;
    fn floats(values: &[Self]) -> Floats<'_>;
    fn floats_mut(values: &mut [Self]) -> FloatsMut<'_>;
}

macro_rules! floats {
    ($($type:ident $variant:ident),+) => {$(
        impl Float for $type {}

        impl Sealed for $type {
            const PRECISION: Precision = Precision::$variant;

            fn floats(values: &[Self]) -> Floats<'_> {
                Floats::$variant(values)
            }

            fn floats_mut(values: &mut [Self]) -> FloatsMut<'_> {
                FloatsMut::$variant(values)
            }
        }
    )+};
}
floats!(f32 F32, f64 F64);

/// A kernel's argument: an `f64`, a slice or vector of floats, or a [`DeviceArray`], by `into()`.
#[derive(Clone, Copy, Debug)]
pub struct Argument<'a>(pub(super) ArgumentValue<'a>);

#[derive(Clone, Copy, Debug)]
pub(super) enum ArgumentValue<'a> {
    Scalar(f64),
    /// An array on the host comes with its number of rows.
    Host(View<'a>, usize),
    Device(&'a DeviceArray),
}

impl<'a> Argument<'a> {
    /// Returns the first of `values` and every `stride`th after it. Column `j` of a matrix that is stored by
    /// rows is `strided(&matrix[j..], columns)`.
    ///
    /// # Panics
    /// If `stride` is 0.
    pub fn strided<T: Float>(values: &'a [T], stride: usize) -> Self {
        Self(ArgumentValue::Host(View { values: T::floats(values), stride }, values.len().div_ceil(stride)))
    }
}

impl ArgumentValue<'_> {
    /// Returns the length of an array.
    pub fn rows(&self) -> Option<usize> {
        match *self {
            ArgumentValue::Scalar(_) => None,
            ArgumentValue::Host(_, rows) => Some(rows),
            ArgumentValue::Device(array) => Some(array.rows),
        }
    }
}

impl From<f64> for Argument<'_> {
    fn from(value: f64) -> Self {
        Self(ArgumentValue::Scalar(value))
    }
}

impl<'a, T: Float> From<&'a [T]> for Argument<'a> {
    fn from(values: &'a [T]) -> Self {
        Self::strided(values, 1)
    }
}

impl<'a, T: Float> From<&'a Vec<T>> for Argument<'a> {
    fn from(values: &'a Vec<T>) -> Self {
        Self::strided(values, 1)
    }
}

impl<'a> From<&'a DeviceArray> for Argument<'a> {
    fn from(array: &'a DeviceArray) -> Self {
        Self(ArgumentValue::Device(array))
    }
}

/// An array that stays in a device's memory. A kernel that takes one leaves its outputs there too.
///
/// ```
/// use evolute::{Device, DeviceArray, Kernel, KernelOutput};
///
/// let halve = Kernel::new("x/2", Device::Auto)?;
/// let mut x = DeviceArray::new(&[8.0f32, 24.0], Device::Auto)?;
/// for _ in 0..3 {
///     let Some(KernelOutput::Device(next)) = halve.call::<f32>([("x", (&x).into())])?.run()?.pop() else { panic!() };
///     x = next;
/// }
/// let mut values = [0.0f32; 2];
/// x.copy_to(&mut values)?;
/// assert_eq!(values, [1.0, 3.0]);
/// # Ok::<(), evolute::Error>(())
/// ```
pub struct DeviceArray {
    pub(super) backend: Arc<dyn Backend>,
    /// An array with no rows has no memory on the device.
    pub(super) resident: Option<Box<dyn Resident>>,
    pub(super) rows: usize,
    pub(super) precision: Precision,
}

impl DeviceArray {
    /// Copies `values` to `device`. [`Device::Auto`] is the first GPU that works, or the CPU if there is
    /// none or it cannot take them.
    pub fn new<T: Float>(values: &[T], device: Device) -> Result<Self, Error> {
        let backend = device.open_shared(T::PRECISION, &mut Vec::new())?;
        Self::on(backend.clone(), values).or_else(|error| {
            device.fall_back(&*backend, error, &mut Vec::new())?;
            Self::new(values, Device::Cpu)
        })
    }

    fn on<T: Float>(backend: Arc<dyn Backend>, values: &[T]) -> Result<Self, Error> {
        let arrays = backend.arrays().map_err(Error::backend)?;
        let resident = (!values.is_empty()).then(|| arrays.upload(T::floats(values))).transpose();
        Ok(Self {
            resident: resident.map_err(failure)?,
            backend,
            rows: values.len(),
            precision: T::PRECISION,
        })
    }

    /// Returns the number of values.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Returns the type of its values.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Returns the device that holds it.
    pub fn device(&self) -> String {
        self.backend.name()
    }

    /// Copies it to `values`, which must have its length and type.
    pub fn copy_to<T: Float>(&self, values: &mut [T]) -> Result<(), Error> {
        if (values.len(), T::PRECISION) != (self.rows, self.precision) {
            return Err(Error::Option(format!(
                "{self:?} cannot be copied to {} values of {}",
                values.len(),
                type_name(T::PRECISION)
            )));
        }
        self.download(values).map_err(failure)
    }

    pub(super) fn download<T: Float>(&self, values: &mut [T]) -> Result<(), ArrayError> {
        self.resident.as_ref().map_or(Ok(()), |resident| resident.download(T::floats_mut(values)))
    }
}

impl fmt::Debug for DeviceArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} values of {} on {}", self.rows, type_name(self.precision), self.device())
    }
}

pub(super) fn type_name(precision: Precision) -> &'static str {
    match precision {
        Precision::F32 => "float32",
        Precision::F64 => "float64",
    }
}

/// Turns the error of an operation on arrays into the library's, with advice if memory ran out.
pub(super) fn failure(error: ArrayError) -> Error {
    match error {
        ArrayError::OutOfMemory => Error::Device(format!("{error}; arrays on the host are sent in chunks")),
        ArrayError::Backend(error) => Error::backend(error),
    }
}
