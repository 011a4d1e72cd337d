//! The options of a search for a tour, and its result.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use evolute_core::{Halt, Stop};

use crate::options::{Options, setters};
use crate::run::limits::Limits;
use crate::{Cities, Error};

/// Looks for the shortest round trip through some cities.
///
/// ```
/// let corners = [("x", vec![0.0, 3.0, 0.0, 3.0]), ("y", vec![0.0, 4.0, 4.0, 0.0])];
/// let cities = evolute::Cities::from_table(&evolute::Table::from_columns(corners)?)?;
/// let tour = evolute::TourSearch::new().run(&cities)?;
/// assert_eq!((tour.order, tour.length), (vec![0, 2, 1, 3], 14.0));
/// # Ok::<(), evolute::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a search does nothing until it is run"]
pub struct TourSearch {
    options: Options,
    interrupt: Option<Arc<AtomicBool>>,
}

/// The shortest round trip that a search found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tour {
    /// Each city once, by its position from 0, and starting with the first.
    pub order: Vec<usize>,
    /// The length includes the way back to the first city.
    pub length: f64,
    /// With the seed, this count repeats the run, unless it is 0: the first tour was then cut short.
    pub generations: u64,
    /// Why the search ended.
    pub stop: Stop,
    /// How long it took.
    pub elapsed: Duration,
}

/// Where a running search for a tour stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TourProgress {
    /// This many generations have finished.
    pub generations: u64,
    /// How much of the budget is spent, from 0 to 1.
    pub share: f64,
    /// The least length so far.
    pub length: f64,
}

impl TourSearch {
    /// Makes a search that ends when it has long found nothing shorter, or after 10 seconds.
    pub fn new() -> Self {
        Self::default()
    }

    setters!(TourSearch);

    /// Ends the search with the best that it has, within about two seconds of when `flag` is set.
    pub fn interrupt(mut self, flag: Arc<AtomicBool>) -> Self {
        self.interrupt = Some(flag);
        self
    }

    /// Runs the search.
    pub fn run(&self, cities: &Cities) -> Result<Tour, Error> {
        self.run_with(cities, |_| ControlFlow::Continue(()))
    }

    /// Runs the search, and calls `observer` after each generation. If that breaks, the search
    /// ends with the best that it has.
    pub fn run_with(
        &self,
        cities: &Cities,
        mut observer: impl FnMut(TourProgress) -> ControlFlow<()>,
    ) -> Result<Tour, Error> {
        let start = Instant::now();
        let limits = Limits::of(&self.options);
        let budget = limits.budget(start)?;
        let halt = Halt::new(budget.deadline, self.interrupt.clone());
        let found =
            evolute_tour::tour(&cities.distances, self.options.seed(), budget, &halt, |progress, length| {
                if halt.reason() == Some(Stop::Interrupted) {
                    return ControlFlow::Break(());
                }
                let generations = progress.generations;
                observer(TourProgress { generations, share: limits.share(start, generations), length })
            });
        let (order, outcome) = found.map_err(Error::backend)?;
        Ok(Tour {
            length: cities.distances.length(&order),
            order,
            generations: outcome.progress.generations,
            stop: outcome.stop,
            elapsed: start.elapsed(),
        })
    }
}
