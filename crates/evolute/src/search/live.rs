//! The front of a search that is still running, for whoever watches it.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use evolute_core::{Algebra, Digits, Expr, Feature, Interval, Rng, print};
use evolute_gp::SearchRun;

use super::Search;
use crate::chart::{Axis, Chart, Ink};
use crate::data::cells;
use crate::data::selection::Selection;

const INTERVAL: Duration = Duration::from_millis(200);
/// A chart has this many rows as dots, and this many points on its curve.
const DOTS: usize = 300;

/// This is the front of a running search. Its formulas are not yet refitted or rounded.
#[derive(Clone, Debug)]
pub struct LiveFront {
    /// With each is the class that it tells from the others.
    members: Vec<(evolute_gp::Leader, Option<usize>)>,
    sample: Arc<Sample>,
}

/// This is a member of a [`LiveFront`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Leader {
    /// It is in Python's syntax.
    pub formula: String,
    /// This is its size as the search counts it.
    pub size: usize,
    /// It explains this share of a constant's loss on the search's rows.
    pub r2: f64,
    /// With classes, the formula is the log odds of this one against the rest.
    pub class: Option<String>,
}

/// These are the names in a search, and some of its rows.
#[derive(Debug)]
struct Sample {
    names: Vec<String>,
    target: String,
    classes: Vec<String>,
    columns: Vec<Vec<f64>>,
    observed: Vec<f64>,
}

impl LiveFront {
    /// Returns the formulas in order of size, for one class after another. Constants are rounded to so many significant `digits`.
    pub fn leaders(&self, digits: Option<usize>) -> Vec<Leader> {
        let digits = digits.map_or(Digits::All, |digits| Digits::Significant(digits.min(17)));
        let leader = |(member, class): &(evolute_gp::Leader, Option<usize>)| Leader {
            formula: print(&Algebra::default().simplify(&member.formula), &self.sample.names, digits),
            size: member.size,
            r2: 1.0 - member.unexplained,
            class: class.map(|class| self.sample.classes[class].clone()),
        };
        self.members.iter().map(leader).collect()
    }

    /// Returns the text of a table of at most so many formulas. Those that gain least over a shorter one are left out.
    #[doc(hidden)]
    pub fn lines(&self, most: usize) -> Vec<String> {
        let mut leaders = self.leaders(Some(4));
        while leaders.len() > most.max(1) {
            let gain =
                |at: &usize| match (at.checked_sub(1).map(|before| &leaders[before]), leaders.get(at + 1)) {
                    (_, next) if next.is_none_or(|next| next.class != leaders[*at].class) => f64::INFINITY,
                    (Some(before), _) if before.class == leaders[*at].class => {
                        (1.0 - before.r2) / (1.0 - leaders[*at].r2)
                    }
                    _ => 1.0,
                };
            leaders.remove(
                (0..leaders.len()).min_by(|a, b| gain(a).total_cmp(&gain(b))).expect("there are leaders"),
            );
        }
        let line = |Leader { formula, size, r2, class }: Leader| {
            let class = class.map(|class| format!("{}: ", class.escape_debug())).unwrap_or_default();
            format!("{size:>6} {r2:>9.6}  {class}{formula}")
        };
        [format!("{:>6} {:>9}  formula so far", "size", "R2")]
            .into_iter()
            .chain(leaders.into_iter().map(line))
            .collect()
    }

    /// Draws a regression's most accurate formula as SVG: its curve over the data if it reads one input, and else its predictions
    /// against the observations.
    pub fn chart(&self) -> Option<String> {
        let Sample { names, target, columns, observed, .. } = &*self.sample;
        let (best, None) = self.members.last()? else { return None };
        let values = |formula: &Expr, columns: &[Vec<f64>]| {
            let features = Vec::from_iter(columns.iter().map(|column| Feature::new(column, None)));
            cells::values(std::slice::from_ref(formula), &features).ok()
        };
        let read = Vec::from_iter(std::collections::BTreeSet::from_iter(best.formula.variables()));
        let Interval { low, high } = Interval::around(observed.iter().copied());
        let chart = if let [input] = read[..] {
            let span = Interval::around(columns[input].iter().copied());
            let grid = Vec::from_iter(
                (0..=DOTS).map(|step| span.low + (span.high - span.low) * step as f64 / DOTS as f64),
            );
            let curve = values(&best.formula.renumber(|_| 0), std::slice::from_ref(&grid))?;
            // A pole between the rows would flatten them all.
            let is_near =
                |(_, value): &(f64, f64)| (1.5 * low - 0.5 * high..=1.5 * high - 0.5 * low).contains(value);
            Chart::new(Axis::linear(&names[input]), Axis::linear(target))
                .dots(columns[input].iter().copied().zip(observed.iter().copied()), Ink::Colour(0))
                .line(grid.into_iter().zip(curve).filter(is_near), Ink::Colour(1))
        } else {
            Chart::new(
                Axis::linear(format!("observed {target}")),
                Axis::linear(format!("predicted {target}")),
            )
            .dots(observed.iter().copied().zip(values(&best.formula, columns)?), Ink::Colour(0))
            .line([(low, low), (high, high)], Ink::Guide)
        };
        Some(chart.svg().to_string())
    }
}

type Callback = dyn FnMut(LiveFront) -> ControlFlow<()> + Send;

#[derive(Clone)]
pub(super) struct Watcher(Arc<Mutex<Callback>>);

impl fmt::Debug for Watcher {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Watcher")
    }
}

impl Search {
    /// Gives `watcher` the front after the first generation, and then up to five times a second. If it breaks, the search ends with
    /// the best that it has.
    pub fn watch(mut self, watcher: impl FnMut(LiveFront) -> ControlFlow<()> + Send + 'static) -> Self {
        self.run_options.watcher = Some(Watcher(Arc::new(Mutex::new(watcher))));
        self
    }
}

/// This is a watcher in the course of one run.
pub(super) struct Watch {
    watcher: Watcher,
    sample: Arc<Sample>,
    due: Instant,
}

impl Watch {
    pub fn new(watcher: Watcher, selection: &Selection<'_>) -> Self {
        let rows = Rng::stream(0, &[]).sample(selection.rows(), selection.rows().min(DOTS));
        let sample = Sample {
            names: selection.inputs.iter().map(|input| input.name.clone()).collect(),
            target: selection.target.to_owned(),
            classes: selection.classes.clone(),
            columns: selection.features().iter().map(|feature| feature.gather(&rows)).collect(),
            observed: rows.iter().map(|&row| selection.targets[row]).collect(),
        };
        Self { watcher, sample: Arc::new(sample), due: Instant::now() }
    }

    pub fn show(&mut self, run: &SearchRun<'_>) -> ControlFlow<()> {
        if Instant::now() < self.due {
            return ControlFlow::Continue(());
        }
        let mut parts = run.front();
        let classes = self.sample.classes.len();
        if classes == 0 {
            // The other parts are the same search under other noise, and pass their best on to this one.
            parts.truncate(1);
        }
        let class = |part: usize| (classes > 0).then(|| classes - parts.len() + part);
        let members = parts
            .iter()
            .enumerate()
            .flat_map(|(part, leaders)| leaders.iter().map(move |leader| (leader.clone(), class(part))));
        let front = LiveFront { members: members.collect(), sample: self.sample.clone() };
        let flow = self.watcher.0.lock().unwrap_or_else(PoisonError::into_inner)(front);
        self.due = Instant::now() + INTERVAL;
        flow
    }
}
