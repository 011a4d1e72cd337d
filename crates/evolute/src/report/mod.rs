//! A result as one HTML page, which works offline and makes no request.
//!
//! For a model, [`rows`] samples the table, [`agreement`] compares predictions with observations, and [`effects`]
//! draws each input's partial dependence, or a [`figure`] draws the curve along the only one.
//! [`command`] says how to repeat the run, and [`page`] fills in the
//! template. A [`calibration`], a [`black_box`], a [`convolutional`] network, a [`comparison`] and a [`minimum`] have pages of their own, and so has a
//! [`system`] of differential equations, with its [`trajectories`].
//!
//! The charts of every formula are drawn here, and the page's script only chooses which to show. Its size does
//! not grow with the table, and all of the user's text is escaped.

mod agreement;
mod black_box;
mod calibration;
mod command;
mod comparison;
mod convolutional;
mod effects;
mod figure;
mod figure_svg;
mod mathml;
mod minimum;
mod page;
mod predictor;
mod rows;
mod system;
mod trajectories;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use evolute_core::Halt;
use minijinja::{Value, context};

use crate::chart::{Axis, Chart, Ink, Mark, number, typeset};
use crate::{Constant, Error, Fit, Formula, Kind, Model, NoiseModel, Table};
pub use figure::Figure;
use rows::ReportRows;

/// A longer front is thinned.
const MOST_FORMULAS: usize = 24;
/// Of a longer table, this many random rows are predicted.
const MOST_EXAMINED: usize = 1_000_000;
const DIGITS: usize = 4;

/// Returns the halt at which the page about a run that had this `halt` must make do with what it has. The
/// page always gets a moment, which is all that a small table needs.
fn report_halt(halt: &Halt) -> Halt {
    const SHARE: f64 = 0.75;
    const MOMENT: Duration = Duration::from_millis(200);
    let report_halt = halt.overtime(SHARE);
    if report_halt.is_due() { Halt::new(Some(Instant::now() + MOMENT), None) } else { report_halt }
}

impl Fit {
    /// Returns the [`Model::report`] on the `table` that was fitted. It heeds the run's time limit and its
    /// interruption, by leaving out the charts that there is no time for.
    pub fn report(&self, table: &Table) -> Result<String, Error> {
        self.model.page(table, None, &report_halt(&self.halt))
    }
}

impl Model {
    /// Returns one HTML page that works offline: each formula of the front, how it agrees with `table`, the
    /// effect of each input, and how to repeat the search. The table needs the model's inputs and target, and
    /// the page holds a sample of its rows.
    ///
    /// `command` is the code or command line that repeats the search. With none, the page gives the
    /// `evolute fit` command that does.
    pub fn report(&self, table: &Table, command: Option<&str>) -> Result<String, Error> {
        self.page(table, command, &Halt::default())
    }

    fn page(&self, table: &Table, command: Option<&str>, halt: &Halt) -> Result<String, Error> {
        let wanted = self.thinned();
        let training = &self.training;
        let mut rows =
            ReportRows::of(&self.schema, training.weights.as_deref(), table, wanted.len(), MOST_EXAMINED)?;
        rows.is_proportional = self.noise().is_some_and(NoiseModel::is_proportional);
        // The recommended formula is drawn first, and however late it is.
        let recommended = self.panel(self.recommended(), &rows, table, halt)?;
        let mut shown = Vec::new();
        let mut formulas = Vec::new();
        for &formula in &wanted {
            if std::ptr::eq(formula, self.recommended()) {
                formulas.push(recommended.clone());
            } else if halt.is_due() {
                continue;
            } else {
                formulas.push(self.panel(formula, &rows, table, halt)?);
            }
            shown.push(formula);
        }
        let read: BTreeSet<usize> = shown.iter().flat_map(|formula| formula.inputs_read()).collect();
        let inputs = read.iter().map(|&index| &self.inputs()[index]).map(|input| {
            context! { name => input.name, column => input.column, category => input.category, unit => input.unit, min => number(input.min, 6), max => number(input.max, 6) }
        });
        let history =
            training.history.iter().map(|&(generation, loss)| (generation as f64, self.error(loss)));
        let progress =
            Chart::new(Axis::counts("generation"), Axis::auto(format!("lowest {}", self.measure())))
                .line(staircase(history.clone()), Ink::Colour(0))
                .dots(history.rev().take(1), Ink::Colour(0));
        let values = context! {
            target => self.target(),
            classes => self.classes(),
            measure => self.measure(),
            columns => self.inputs().len(),
            inputs => inputs.collect::<Vec<_>>(),
            training,
            loss => training.loss(),
            expected => training.expected_loss.map(|loss| number(self.error(loss), DIGITS)),
            validation => self.validation(),
            assumption => self.assumption(["--groups", "--order"]),
            noise => self.noise_summary(),
            warning => self.noise().and_then(|noise| noise.chi_squared?.warning()),
            sigma => training.sigma(),
            is_proportional => rows.is_proportional,
            rivals => self.rivals().iter().map(|rival| self.figures(rival)).collect::<Vec<_>>(),
            recalls => self.class_scores().iter().map(|score| (&score.class, score.rows, agreement::percent(score.recall))).collect::<Vec<_>>(),
            class_remarks => [self.rare_odds(), self.missed_classes("--balanced")].into_iter().flatten().collect::<Vec<_>>(),
            rows => rows.complete,
            formulas,
            is_cut => shown.len() < wanted.len(),
            front_length => self.front.len(),
            front => self.front_chart(&shown),
            progress => progress.svg(),
            command => command.map_or_else(|| command::fit(self, table), str::to_owned),
        };
        Ok(page::render(include_str!("report.html"), values))
    }

    /// Returns the front without the formulas that gain least over the next shorter one, if it is long.
    fn thinned(&self) -> Vec<&Formula> {
        let mut shown: Vec<&Formula> = self.front.iter().collect();
        while shown.len() > MOST_FORMULAS {
            let gain = |index: &usize| shown[index - 1].loss / shown[*index].loss;
            let spare = (1..shown.len() - 1).filter(|&index| !std::ptr::eq(shown[index], self.recommended()));
            shown.remove(spare.min_by(|a, b| gain(a).total_cmp(&gain(b))).expect("the front is long"));
        }
        shown
    }

    fn measure(&self) -> &'static str {
        match (self.classes(), self.training.loss()) {
            ([], None) => "RMSE",
            ([], Some(_)) => "loss",
            _ => "log loss",
        }
    }

    /// Returns a loss in the unit of [`measure`](Self::measure).
    fn error(&self, loss: f64) -> f64 {
        if self.measure() == "RMSE" { loss.sqrt() } else { loss }
    }

    /// Returns a formula with its size and its errors.
    fn figures(&self, formula: &Formula) -> Value {
        context! {
            size => formula.cost(),
            error => number(self.error(formula.loss), DIGITS),
            left_out => formula.expected_loss().map(|loss| number(self.error(loss), DIGITS)),
            relative => formula.relative_error().map(|share| number(100.0 * share, 3) + "%"),
            r2 => format!("{:.6}", self.training.r2(formula.loss)).replace("-0.000000", "0.000000"),
            accuracy => formula.accuracy.map(agreement::percent),
            math => mathml::write(formula, DIGITS + 1),
        }
    }

    /// Returns all that the page shows of one formula.
    fn panel(
        &self,
        formula: &Formula,
        rows: &ReportRows,
        table: &Table,
        halt: &Halt,
    ) -> Result<Value, Error> {
        let recommended = std::ptr::eq(formula, self.recommended());
        let text = match self.kind() {
            Kind::LinearGp => formula.steps(None),
            _ => formula.parts(None),
        };
        let constant = |constant: &Constant| {
            let (value, error) = constant.rounded();
            context! { name => constant.name, value => typeset(&value), error => error.as_deref().map(typeset), unit => constant.unit }
        };
        let figure = if recommended && !halt.is_due() { formula.figure(self, table) } else { None };
        let numbers =
            formula.inputs_read().into_iter().filter(|&input| self.inputs()[input].category.is_none());
        // The figure of a formula with one input is all of its effect.
        let is_drawn = figure.is_some() && numbers.count() == 1;
        Ok(context! {
            recommended,
            figure => figure.map(|figure| figure.drawn()),
            brief => formula.holes(Some(3)).into_iter().reduce(|all, hole| all + "; " + &hole).unwrap_or_else(|| formula.rounded(3)).chars().take(120).collect::<String>(),
            text => [text, formula.definitions()].concat().join("\n"),
            latex => formula.latex(Some(DIGITS + 1)),
            holes => formula.holes(Some(DIGITS + 1)),
            trends => formula.trends().iter().map(ToString::to_string).collect::<Vec<_>>(),
            constants => formula.constants().iter().map(constant).collect::<Vec<_>>(),
            agreement => agreement::of(formula, rows, halt)?,
            effects => if is_drawn { None } else { Some(effects::of(formula, rows, recommended, halt)?) },
            ..self.figures(formula)
        })
    }

    fn front_chart(&self, shown: &[&Formula]) -> Value {
        // Under proportional noise the plain error is that of a few large rows, and says little of the choice.
        let is_relative = self.front.iter().all(|formula| formula.relative_error().is_some());
        let point = |formula: &Formula| match formula.relative_error() {
            Some(share) if is_relative => (formula.cost() as f64, 100.0 * share),
            _ => (formula.cost() as f64, self.error(formula.loss)),
        };
        let measure = if is_relative { "expected relative error, %" } else { self.measure() };
        let mark = |&formula: &&Formula| Mark {
            point: point(formula),
            title: formula.rounded(3),
            ink: Ink::Colour(0),
        };
        Chart::new(Axis::counts("size"), Axis::auto(measure))
            .line(staircase(self.front.iter().map(point)), Ink::Guide)
            .marks(shown.iter().map(mark))
            .svg()
    }
}

/// Returns what a page calls a file. Pages are passed on, and folders often give away a user's name.
pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).display().to_string()
}

/// Returns the corners of a line that keeps each level until the next point.
fn staircase(points: impl Iterator<Item = (f64, f64)>) -> Vec<(f64, f64)> {
    let mut corners: Vec<(f64, f64)> = Vec::new();
    for (x, y) in points {
        corners.extend(corners.last().map(|last| (x, last.1)));
        corners.push((x, y));
    }
    corners.dedup();
    corners
}
