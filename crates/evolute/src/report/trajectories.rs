//! The figures of a system: each state along the time with its residuals, and a phase portrait.

use evolute_calibrate::ode::{Accuracy, Experiment, InitialValueProblem};
use evolute_core::Expr;
use minijinja::Value;

use super::figure::{Figure, MOST_PANELS, MOST_ROWS, MOST_SERIES, Panel, Series, sample};
use crate::chart::{Axis, Chart, Ink};
use crate::model::Segment;
use crate::predict::trajectory::{DrivenRuns, inlined};
use crate::{Error, Form, OdeSystem, Table};

/// The curves of a figure have about so many points in all.
const STEPS: usize = 3000;

/// One run, and the stretches of it that were simulated.
struct Trace {
    label: Option<String>,
    /// These are the times of the rows that are drawn, and each measured state there with its simulation.
    times: Vec<f64>,
    measured: Vec<Vec<f64>>,
    fitted: Vec<Vec<f64>>,
    /// These are the times of the curves, and every state there. NaN parts the stretches.
    grid: Vec<f64>,
    curves: Vec<Vec<f64>>,
}

/// The runs of a table, as a system was fitted to them.
pub(super) struct Traces<'a> {
    system: &'a OdeSystem,
    all: Vec<Trace>,
    hidden_rows: usize,
    hidden_runs: usize,
}

impl<'a> Traces<'a> {
    pub fn of(system: &'a OdeSystem, table: &Table) -> Result<Self, Error> {
        let space = &system.space;
        let equations = space.equations(&system.parts, 0);
        let DrivenRuns { runs, experiments, .. } =
            DrivenRuns::of(table, &equations.inputs, 0, space.runs.as_ref())?;
        let columns =
            space.measured().iter().map(|state| table.numbers(table.find(&state.column, "the figure")?));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let initial = vec![Expr::constant(0.0); space.dimension()];
        let problem = InitialValueProblem::new(equations.inputs.len(), 0, inlined(&equations.rates), initial);
        let shown = runs.len().min(MOST_PANELS);
        let mut traces = Self { system, all: Vec::new(), hidden_rows: 0, hidden_runs: runs.len() - shown };
        for (run, experiment) in runs.iter().zip(&experiments).take(shown) {
            let drawn = sample(&Vec::from_iter(0..run.rows.len()), MOST_ROWS.div_ceil(shown));
            traces.hidden_rows += run.rows.len() - drawn.len();
            let mut trace = Trace {
                label: run.label.as_ref().map(|label| format!("run {label}")),
                times: drawn.iter().map(|&at| experiment.times()[at]).collect(),
                measured: columns
                    .iter()
                    .map(|values| drawn.iter().map(|&at| values[run.rows[at]]).collect())
                    .collect(),
                fitted: vec![vec![f64::NAN; drawn.len()]; columns.len()],
                grid: Vec::new(),
                curves: vec![Vec::new(); space.dimension()],
            };
            let segments = Vec::from_iter(system.segments.iter().filter(|segment| segment.run == run.label));
            let steps = (STEPS / shown).min(12 * run.rows.len()).div_ceil(segments.len().max(1)).max(8);
            segments.into_iter().for_each(|segment| trace.follow(&problem, experiment, segment, steps));
            traces.all.push(trace);
        }
        Ok(traces)
    }

    /// Returns a figure for each measured state.
    pub fn figures(&self) -> Vec<Figure> {
        let space = &self.system.space;
        let time = &space.columns[0];
        let figure = |(state, input): (usize, &crate::Input)| {
            let series = Vec::from_iter(self.all.iter().map(|trace| trace.series(state)));
            let in_a_panel = if series.len() > MOST_SERIES { 1 } else { MOST_SERIES };
            let panel = |series: &[Series]| Panel { x_log: false, ..Panel::of(series.to_vec()) };
            Figure {
                x_label: time.column.clone()
                    + &time.form.map_or(String::new(), |form| format!(" ({})", form.meaning())),
                x_is_date: time.form.is_some_and(Form::is_date),
                y_label: input.column.clone(),
                residual_label: "residual".to_owned(),
                level: 0.0,
                has_curve: true,
                panels: series.chunks(in_a_panel).map(panel).collect(),
                hidden_rows: self.hidden_rows,
                hidden_series: self.hidden_runs,
            }
        };
        space.measured().iter().enumerate().map(figure).collect()
    }

    /// Returns a portrait of each state with the next, or with its velocity. A lone state is shown with its rate.
    pub fn portraits(&self) -> Vec<Value> {
        let space = &self.system.space;
        let names = space.names(0);
        let pairs = match (space.order, space.measured) {
            (2, measured) => Vec::from_iter((0..measured).map(|state| (state, measured + state))),
            (_, 1) => return vec![self.phase_line(&names[0])],
            (_, measured) => Vec::from_iter((1..measured).map(|state| (state - 1, state))),
        };
        let pair =
            |across: &[f64], up: &[f64]| Vec::from_iter(across.iter().copied().zip(up.iter().copied()));
        let portrait = |(across, up): (usize, usize)| {
            let mut chart = Chart::new(Axis::linear(&names[across]), Axis::linear(&names[up])).size(480, 400);
            for (index, trace) in self.all.iter().enumerate() {
                chart = chart.line(pair(&trace.curves[across], &trace.curves[up]), Ink::Colour(index));
                if let Some(measured) = trace.measured.get(up) {
                    chart = chart.dots(pair(&trace.measured[across], measured), Ink::Colour(index));
                }
            }
            chart.svg()
        };
        pairs.into_iter().map(portrait).collect()
    }

    fn phase_line(&self, name: &str) -> Value {
        let mut chart =
            Chart::new(Axis::linear(name), Axis::linear(format!("rate of {name}"))).size(480, 400);
        for (index, Trace { grid, curves, .. }) in self.all.iter().enumerate() {
            let point = |(times, values): (&[f64], &[f64])| {
                ((values[0] + values[1]) / 2.0, (values[1] - values[0]) / (times[1] - times[0]))
            };
            chart = chart.line(grid.windows(2).zip(curves[0].windows(2)).map(point), Ink::Colour(index));
        }
        chart.svg()
    }
}

impl Trace {
    /// Simulates one `segment`, on its rows and on so many even `steps`.
    fn follow(
        &mut self,
        problem: &InitialValueProblem,
        experiment: &Experiment,
        segment: &Segment,
        steps: usize,
    ) {
        let [first, last] = segment.times;
        let simulate = |times: &[f64]| {
            problem.simulate_from(
                (experiment, first),
                segment.states.clone(),
                (&[], &[]),
                times,
                Accuracy::FINE,
            )
        };
        let rows = self.times.partition_point(|time| *time < first)
            ..self.times.partition_point(|time| *time <= last.max(first));
        let on_rows = simulate(&self.times[rows.clone()]);
        for (state, fitted) in self.fitted.iter_mut().enumerate() {
            rows.clone().enumerate().for_each(|(at, row)| fitted[row] = on_rows.states(at)[state]);
        }
        let grid = Vec::from_iter(
            (0..=steps).map(|step| first + (last - first).max(0.0) * step as f64 / steps as f64),
        );
        let on_grid = simulate(&grid);
        for (state, curve) in self.curves.iter_mut().enumerate() {
            curve.extend((0..=steps).map(|at| on_grid.states(at)[state]).chain([f64::NAN]));
        }
        self.grid.extend(grid.into_iter().chain([f64::NAN]));
    }

    fn series(&self, state: usize) -> Series {
        let measured = &self.measured[state];
        let rows = || (0..measured.len()).filter(|&row| !measured[row].is_nan());
        Series {
            label: self.label.clone(),
            x: rows().map(|row| self.times[row]).collect(),
            y: rows().map(|row| measured[row]).collect(),
            residuals: rows().map(|row| measured[row] - self.fitted[state][row]).collect(),
            grid: self.grid.clone(),
            curve: self.curves[state].clone(),
            ..Series::default()
        }
    }
}
