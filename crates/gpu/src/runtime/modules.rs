//! A device's compiled kernels: from memory, else from the disk, else from the compiler.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use crate::drivers::{DeviceError, Driver};
use crate::lock;
use crate::runtime::cache::{Cache, Key};
use crate::runtime::variant::Variant;

/// Generated kernels take device memory and have no end, so past this many they are let go.
const MOST_GENERATED: usize = 256;

/// Threads that want the same kernel wait for one of them to make it, and others compile meanwhile.
type Slot<D> = Arc<Mutex<Option<Arc<<D as Driver>::Kernel>>>>;

pub(crate) struct Modules<D: Driver> {
    fixed: Mutex<HashMap<Variant, Slot<D>>>,
    generated: Mutex<HashMap<Key, Slot<D>>>,
    cache: Option<Cache>,
}

impl<D: Driver> Modules<D> {
    pub fn new(cache: Option<Cache>) -> Self {
        Self { fixed: Mutex::default(), generated: Mutex::default(), cache }
    }

    pub fn fixed(&self, driver: &D, variant: Variant) -> Result<Arc<D::Kernel>, DeviceError> {
        Self::once(&self.fixed, variant, || self.build(driver, &variant.source()))
    }

    pub fn generated(&self, driver: &D, source: &str) -> Result<Arc<D::Kernel>, DeviceError> {
        if lock(&self.generated).len() > MOST_GENERATED {
            self.release();
        }
        Self::once(&self.generated, Key::new("", source), || self.build(driver, source))
    }

    /// Lets go of the generated kernels.
    pub fn release(&self) {
        lock(&self.generated).clear();
    }

    fn once<K: Eq + Hash>(
        slots: &Mutex<HashMap<K, Slot<D>>>,
        key: K,
        build: impl FnOnce() -> Result<D::Kernel, DeviceError>,
    ) -> Result<Arc<D::Kernel>, DeviceError> {
        let slot = Arc::clone(lock(slots).entry(key).or_default());
        match &mut *lock(&slot) {
            Some(kernel) => Ok(Arc::clone(kernel)),
            empty => Ok(Arc::clone(empty.insert(Arc::new(build()?)))),
        }
    }

    fn build(&self, driver: &D, source: &str) -> Result<D::Kernel, DeviceError> {
        let key = Key::new(&driver.properties().compiler, source);
        let stored = self.cache.as_ref().and_then(|cache| cache.get(key));
        // SAFETY: the checksum shows that this is what the same compiler made of the same source.
        #[allow(unsafe_code)]
        if let Some(Ok(kernel)) = stored.map(|binary| unsafe { driver.load(&binary) }) {
            return Ok(kernel);
        }
        let (kernel, binary) = driver.compile(source, self.cache.is_some())?;
        if let (Some(cache), Some(binary)) = (&self.cache, binary) {
            // A kernel that cannot be stored is compiled again next time.
            let _ = cache.put(key, &binary);
        }
        Ok(kernel)
    }
}
