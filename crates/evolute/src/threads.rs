//! Chooses how many threads do the work.

use crate::Error;

/// Runs `work`, and every part of Evolute that it calls, on `threads` threads.
pub fn with_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> Result<R, Error> {
    const MOST_THREADS: usize = 1024;
    if !(1..=MOST_THREADS).contains(&threads) {
        return Err(Error::Option(format!(
            "the number of threads must be from 1 to {MOST_THREADS}, not {threads}"
        )));
    }
    // Walks over the deepest formula that the parser admits need more than a default stack unoptimised.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20).build();
    Ok(pool.map_err(|error| Error::Device(format!("cannot start {threads} threads: {error}")))?.install(work))
}
