//! All that the backend asks of CUDA or OpenCL.

use evolute_core::BackendError;

/// One open device. Each operation sees the effect of those before it.
pub(crate) trait Driver: Send + 'static {
    /// Device memory, freed when dropped. It may outlive the driver.
    type Buffer: Send + Sync;
    /// A compiled entry point.
    type Kernel: Send;

    /// The bytes of device memory that the backend may count on.
    fn memory(&self) -> u64;

    /// Whether float32 division and square root are correctly rounded.
    fn rounds_exactly(&self) -> bool;

    fn compile(&mut self, source: &str, entry: &str) -> Result<Self::Kernel, BackendError>;

    /// At least `bytes` of memory, aligned for any vector type.
    fn allocate(&mut self, bytes: usize) -> Result<Self::Buffer, BackendError>;

    /// Copies `bytes`, of which there is at least one, to the start of `buffer`.
    fn write(&mut self, buffer: &mut Self::Buffer, bytes: &[u8]) -> Result<(), BackendError>;

    /// Fills `bytes` from the start of `buffer`.
    fn read(&mut self, buffer: &Self::Buffer, bytes: &mut [u8]) -> Result<(), BackendError>;

    /// Runs a grid of `groups` of `threads` each, to its end. The arguments are `buffers`, then `numbers`.
    ///
    /// # Safety
    ///
    /// The kernel must take exactly these arguments, and stay inside the buffers when given them.
    #[allow(unsafe_code)]
    unsafe fn launch(
        &mut self,
        kernel: &Self::Kernel,
        groups: [usize; 2],
        threads: usize,
        buffers: &[&Self::Buffer],
        numbers: &[u32],
    ) -> Result<(), BackendError>;
}
