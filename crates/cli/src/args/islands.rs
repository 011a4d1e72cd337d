//! The flags that spread a search for formulas over devices and machines.

use std::sync::Arc;

use evolute::{Cluster, Error, Search};

use super::Shared;

/// Reaches the Dask scheduler at an address. Only the Python package can.
pub type Connect = fn(&str) -> Result<Arc<dyn Cluster>, Error>;

#[derive(clap::Args)]
#[group(id = "spreading")]
pub struct Arguments {
    /// Populations that evolve apart and pass on their best [default: one for each device or worker]
    #[arg(long, value_name = "N", help_heading = "Long runs")]
    islands: Option<usize>,
    /// Make islands wait for each other, so that the seed and the generations decide the result
    #[arg(long, help_heading = "Long runs")]
    repeatable: bool,
    /// Run the islands on the workers of this Dask scheduler, such as tcp://HOST:8786
    #[arg(long, value_name = "ADDRESS", help_heading = "Long runs")]
    scheduler: Option<String>,
}

impl Arguments {
    pub fn apply(&self, search: Search, shared: &Shared) -> Result<Search, Error> {
        let search = search.device(shared.devices.clone()).repeatable(self.repeatable);
        let search = self.islands.into_iter().fold(search, Search::islands);
        match (&self.scheduler, shared.connect) {
            (None, _) => Ok(search),
            (Some(address), Some(connect)) => Ok(search.cluster(connect(address)?)),
            (Some(_), None) => Err(Error::Option(
                "--scheduler needs Dask, which this build of the command cannot use: install the Python \
                 package with its extra, as `evolute[dask]`, and run `python -m evolute` with the same arguments"
                    .to_owned(),
            )),
        }
    }
}
