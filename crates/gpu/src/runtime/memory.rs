//! A device's memory: tables that stay there, and working buffers that launches reuse.
//!
//! Everything is sized from one budget. Other processes may hold the memory that it counts on, so
//! when the device runs out the budget is halved: batches shrink, and tables go back to the host.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use crate::drivers::{DeviceError, Driver};
use crate::lock;

/// `Limits` says how a budget is shared out, in bytes. A launch exceeds these only to hold a single formula
/// or a single chunk.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// These are all the table segments that stay on the device.
    pub resident: u64,
    /// This is one table segment, or the work of some fits. It is below the least that OpenCL promises for
    /// one allocation.
    pub segment: usize,
    /// This is the code of one launch.
    pub code: usize,
    /// This is the results of one launch.
    pub results: usize,
}

impl Limits {
    pub fn new(budget: u64) -> Self {
        let share = |divisor: u64, most_mib: u64| (budget / divisor).min(most_mib << 20) as usize;
        Self {
            resident: budget / 3 * 2,
            segment: share(16, 256),
            code: share(32, 16),
            results: share(32, 32),
        }
    }
}

/// `Segment` is a run of whole chunks of a table.
pub(crate) struct Segment<D: Driver> {
    bytes: usize,
    place: Mutex<Place<D>>,
}

enum Place<D: Driver> {
    Device(Arc<D::Buffer>),
    /// There was no room, so each launch uploads the part that it reads.
    Host(Vec<u8>),
}

/// `BufferRole` says what a working buffer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BufferRole {
    Code,
    Rows,
    Results,
    Fits,
    Work,
}

/// `Residents` are the segments on the device, the oldest first.
pub(crate) struct Residents<D: Driver>(Vec<Weak<Segment<D>>>);

/// `Memory` is one caller's working buffers. Each is kept with its size, because allocating takes longer than a
/// small launch.
pub(crate) struct Memory<D: Driver> {
    working: HashMap<BufferRole, (Arc<D::Buffer>, usize)>,
}

impl<D: Driver> Residents<D> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    /// Keeps `bytes` on the device if there is room, and on the host if not.
    pub fn place(&mut self, driver: &D, bytes: Vec<u8>, limits: Limits) -> Arc<Segment<D>> {
        let size = bytes.len();
        let fits = size > 0 && self.bytes() + size as u64 <= limits.resident;
        // An error worse than a lack of memory shows again at the first launch.
        let uploaded = if fits { driver.upload(&bytes).ok() } else { None };
        let Some(buffer) = uploaded else {
            return Arc::new(Segment { bytes: size, place: Mutex::new(Place::Host(bytes)) });
        };
        let segment = Arc::new(Segment { bytes: size, place: Mutex::new(Place::Device(Arc::new(buffer))) });
        self.0.push(Arc::downgrade(&segment));
        segment
    }

    /// Moves segments to the host until the rest are within `limits`.
    pub fn shrink(&mut self, driver: &D, limits: Limits) -> Result<(), DeviceError> {
        while self.bytes() > limits.resident {
            let Some(segment) = self.0.pop().and_then(|segment| segment.upgrade()) else { continue };
            let mut place = lock(&segment.place);
            if let Place::Device(buffer) = &*place {
                let mut bytes = vec![0; segment.bytes];
                driver.read(buffer, &mut bytes)?;
                *place = Place::Host(bytes);
            }
        }
        Ok(())
    }

    fn bytes(&mut self) -> u64 {
        self.0.retain(|segment| segment.strong_count() > 0);
        self.0.iter().filter_map(Weak::upgrade).map(|segment| segment.bytes as u64).sum()
    }
}

impl<D: Driver> Memory<D> {
    pub fn new() -> Self {
        Self { working: HashMap::new() }
    }

    /// Returns a buffer that holds the bytes `span` of `segment`, and where they start in it.
    pub fn rows(
        &mut self,
        driver: &D,
        segment: &Segment<D>,
        span: Range<usize>,
    ) -> Result<(Arc<D::Buffer>, usize), DeviceError> {
        assert!(span.end <= segment.bytes);
        match &*lock(&segment.place) {
            Place::Device(buffer) => Ok((Arc::clone(buffer), span.start)),
            Place::Host(bytes) => Ok((self.fill(driver, BufferRole::Rows, &bytes[span])?, 0)),
        }
    }

    pub fn reserve(
        &mut self,
        driver: &D,
        role: BufferRole,
        bytes: usize,
    ) -> Result<Arc<D::Buffer>, DeviceError> {
        // One that is too small is freed first.
        let held = self.working.remove(&role).filter(|(_, size)| *size >= bytes);
        let (buffer, size) = match held {
            Some(held) => held,
            None => (Arc::new(driver.allocate(bytes.next_power_of_two())?), bytes.next_power_of_two()),
        };
        self.working.insert(role, (Arc::clone(&buffer), size));
        Ok(buffer)
    }

    pub fn fill(
        &mut self,
        driver: &D,
        role: BufferRole,
        bytes: &[u8],
    ) -> Result<Arc<D::Buffer>, DeviceError> {
        let buffer = self.reserve(driver, role, bytes.len())?;
        if !bytes.is_empty() {
            driver.write(&buffer, bytes)?;
        }
        Ok(buffer)
    }
}

impl<D: Driver> Segment<D> {
    pub fn is_resident(&self) -> bool {
        matches!(*lock(&self.place), Place::Device(_))
    }
}
