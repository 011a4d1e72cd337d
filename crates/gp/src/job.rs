//! What regression and classification share: the rows set aside, the run of the searches, and the result.

use std::time::Duration;

use evolute_calibrate::Recentred;
use evolute_core::{Backend, BackendError, Expr, Feature, Loss, Observations, Outcome, Rng};

use crate::blocks::AllRows;
use crate::problem::Problem;
use crate::rows::{Rows, witnesses};
use crate::state::State;
use crate::{Host, Hurry, Inference, Islands, Settings};

/// The most rows on which formulas are finished, unless the search saw more. Beyond, a constant
/// gains no digit that matters.
const FINISH_ROWS: usize = 20_000;
/// The most rows that the search sees on a CPU.
pub(crate) const SEARCH_ROWS: usize = 4096;
/// With fewer rows, a tenth of them would say too little of the error, and be missed too much.
const ROWS_TO_HOLD_OUT: usize = 80;
/// About the number of children that a CPU's generation fits.
const CHILDREN: usize = 256;

/// All that a search needs besides its rows.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// What it may use.
    pub settings: &'a Settings,
    /// The parts of each formula to start from, over the table's columns.
    pub start: &'a [Vec<Expr>],
    /// Breeds the children, and does all that must be in float64.
    pub cpu: &'a dyn Host,
    /// Cuts steps short when time is up.
    pub hurry: &'a Hurry,
    /// All that the islands run on.
    pub(crate) devices: &'a [&'a dyn Backend],
    /// The one of them that fits and scores this problem's children.
    pub(crate) device: &'a dyn Backend,
    /// Whether `device` is another processor than `cpu`, so that both can work at once.
    pub(crate) overlap: bool,
    /// The scale for which the rows are chosen.
    layout: usize,
}

/// A member of the front.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Solution {
    /// Over the table's columns: the prediction, the log odds of the second of two classes, or a
    /// score for each class.
    pub parts: Vec<Expr>,
    /// Its size, with each node at its cost.
    pub cost: usize,
    /// Its weighted mean loss on every row.
    pub loss: f64,
    /// The weighted share of the rows that it classifies rightly.
    pub accuracy: Option<f64>,
    /// What fills each hole of the template, over the arguments of all holes.
    pub holes: Vec<Expr>,
    /// For each trend, whether it is proved and not only sampled.
    pub proved: Vec<bool>,
    /// A regression has one.
    pub inference: Option<Inference>,
}

/// What a search found.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    /// In order of cost, each with a lower loss than all before it. It is empty if no formula kept the rules.
    pub front: Vec<Solution>,
    /// Which member of the front to use.
    pub recommended: usize,
    /// The loss of the best constant.
    pub baseline: f64,
    /// The loss to expect of the recommended member on new rows.
    pub expected_loss: f64,
    /// The rows that the search never saw, on which that was checked with constants fitted to the
    /// others. With none, it is only from leaving out each row in turn, which is optimistic.
    pub held_out: usize,
    /// A short formula that rivals the recommended one, but has a pole between rows.
    pub singular: Option<Solution>,
    /// If the front is empty because float64 cannot hold a template's constants, the template as it would
    /// have to be written, over its slots.
    pub recentred: Option<Recentred>,
    /// How the search went.
    pub effort: Effort,
    /// The time in each stage. Stages that run at once each count in full.
    pub profile: Vec<(&'static str, Duration)>,
}

/// How a search went.
#[derive(Clone, Debug, PartialEq)]
pub struct Effort {
    /// How it ended.
    pub outcome: Outcome,
    /// How many different formulas had their constants fitted.
    pub fitted: u64,
    /// The device's failure, if that is what interrupted it.
    pub failure: Option<BackendError>,
}

/// Runs the islands of a prepared search, wherever and for as long as it likes. The search is then
/// finished from their colony, unless it gives an error.
pub type Driver<'a> = &'a mut dyn FnMut(&mut Islands<'_>) -> Result<Effort, BackendError>;

/// Rows of the table.
pub(crate) struct Split {
    /// Those for the search, in random order.
    pub searched: Vec<usize>,
    /// Those for fitting, which include the search's.
    pub training: Vec<usize>,
    pub held_out: Vec<usize>,
}

impl Split {
    /// Gives the search a row that it may not have.
    pub fn insist(&mut self, row: usize) {
        self.searched.push(row);
        self.held_out.retain(|other| *other != row);
        self.training.extend((!self.training.contains(&row)).then_some(row));
    }

    /// The training rows, and then those held out.
    pub fn sample(&self) -> Vec<usize> {
        [&self.training[..], &self.held_out].concat()
    }
}

/// The most that [`scale_of`] gives.
pub const WIDEST_SCALE: usize = 32;

/// The factor by which the population and the rows grow to fill `device`.
pub fn scale_of(device: &dyn Backend) -> usize {
    device.width().div_ceil(CHILDREN).clamp(1, WIDEST_SCALE)
}

impl<'a> Job<'a> {
    /// A search on `devices`, at least one, with rows for a device of the scale `layout`.
    ///
    /// The layout decides which rows are held out and the units of every formula. So islands can
    /// share formulas, and a colony can go on elsewhere, only under the same one.
    pub fn new(
        settings: &'a Settings,
        start: &'a [Vec<Expr>],
        cpu: &'a dyn Host,
        devices: &'a [&'a dyn Backend],
        layout: usize,
        hurry: &'a Hurry,
    ) -> Self {
        Self { settings, start, cpu, hurry, devices, device: devices[0], overlap: false, layout }
            .on(devices[0])
    }

    pub(crate) fn on(self, device: &'a dyn Backend) -> Self {
        Self { device, overlap: !device.is_host(), ..self }
    }

    pub(crate) fn scale(&self) -> usize {
        scale_of(self.device)
    }

    /// Of the search's rows, as many as suit a device that is narrower than the layout.
    pub(crate) fn narrowed(&self, rows: Rows) -> Rows {
        let most = SEARCH_ROWS * self.scale();
        if self.scale() >= self.layout || rows.count() <= most {
            return rows;
        }
        rows.part(0..rows.count(), |data| {
            let mut kept = Vec::from_iter(0..most);
            kept.extend(witnesses(data.columns, &kept, true));
            if *data.loss == Loss::Logistic {
                kept.extend(witnesses(&[Feature::new(data.target, None)], &kept, true));
            }
            Rows::among(data, &kept)
        })
    }

    pub(crate) fn all_rows<'d>(&self, data: Observations<'d>) -> AllRows<'d>
    where
        'a: 'd,
    {
        AllRows { data, cpu: self.cpu, hurry: self.hurry }
    }

    pub(crate) fn split(&self, data: Observations<'_>) -> Split {
        let (count, most) = (data.target.len(), SEARCH_ROWS * self.layout);
        let sampled = count.min(FINISH_ROWS.max(most + most / 8));
        let mut training = Rng::stream(self.settings.seed, &[]).sample(count, sampled);
        let held_out = training.split_off(sampled - if count < ROWS_TO_HOLD_OUT { 0 } else { sampled / 10 });
        let mut split = Split { searched: training[..training.len().min(most)].to_vec(), training, held_out };
        witnesses(data.columns, &split.searched, count > 2 * most)
            .into_iter()
            .for_each(|row| split.insist(row));
        split
    }

    /// Has `prepare` make a problem for each part of the formula on each device, and `driver` run
    /// them, with a finish of so many core-seconds to come. Gives a problem and a state for each part.
    pub(crate) fn evolve(
        self,
        prepare: impl Fn(Job<'a>) -> Result<Vec<Problem<'a>>, BackendError> + Sync,
        finish: f64,
        driver: Driver<'_>,
    ) -> Result<(Vec<Problem<'a>>, Vec<State>, Effort), BackendError> {
        let finish = Duration::from_secs_f64(finish / rayon::current_num_threads().min(8) as f64);
        let mut islands = Islands::new(self, prepare, finish)?;
        let effort = driver(&mut islands)?;
        self.hurry.begin_finish();
        let (problems, states) = islands.conclude();
        Ok((problems, states, effort))
    }
}
