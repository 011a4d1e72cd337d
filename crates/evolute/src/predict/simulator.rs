//! Solves a model's differential equations along each run of a table, from the states on its first row.

use evolute_calibrate::ode::{Accuracy, Breakdown, Experiment, InitialValueProblem};
use evolute_calibrate::{CovarianceFactor, Layout};
use evolute_core::{Expr, Interval};
use evolute_gp::{Series, SeriesRun};

use super::matching::check_meaning;
use super::simulation::{SimulatedState, Simulation};
use super::trajectory::{DrivenRuns, inlined};
use crate::data::categories::positions;
use crate::data::runs::Run;
use crate::error::list;
use crate::model::{Equations, Grouping, Motion};
use crate::{Error, Input, Table};

/// So many runs that break down are named.
const MOST_BREAKDOWNS: usize = 5;

pub(super) struct Simulator<'a> {
    pub equations: Equations,
    pub runs: Option<&'a Input>,
    /// Each state may have had a column in the fit.
    pub measured: Vec<Option<&'a Input>>,
    /// A calibration has initial values of its own.
    pub motion: Option<&'a Motion>,
    pub groupings: &'a [Grouping],
    pub layout: Layout,
    pub values: Vec<f64>,
    /// With a band, this is the covariance of the values and the half-width in standard errors.
    pub band: Option<(&'a CovarianceFactor, f64)>,
}

impl Simulator<'_> {
    pub fn simulate(&self, table: &Table) -> Result<Simulation, Error> {
        let Equations { inputs, time, parameters, states, rates } = &self.equations;
        let DrivenRuns { time: time_column, runs, experiments, mut notes } =
            DrivenRuns::of(table, inputs, *time, self.runs)?;
        let initial = self
            .motion
            .map_or_else(|| vec![Expr::constant(f64::NAN); states.len()], |motion| inlined(motion.initial()));
        let problem = InitialValueProblem::new(inputs.len(), parameters.len(), inlined(rates), initial);
        let columns = self.columns(table)?;
        let mut warnings = Vec::new();
        let mut groups = Vec::new();
        for Grouping { input, labels } in self.groupings {
            let known = Vec::from_iter(labels.iter().map(String::as_str));
            groups.push(positions(table, table.find(&input.column, "the model")?, &known, &mut warnings)?);
        }

        let unknown = |state: usize| SimulatedState {
            name: self.title(state).to_owned(),
            values: vec![f64::NAN; table.rows()],
            bounds: self.band.map(|_| vec![[f64::NAN; 2]; table.rows()]),
        };
        let mut simulated = Vec::from_iter((0..states.len()).map(unknown));
        let mut labels = vec![String::new(); table.rows()];
        let mut breakdowns = Vec::new();
        for (run, experiment) in runs.iter().zip(experiments) {
            evolute_core::unwind_if_cancelled();
            run.rows.iter().for_each(|&row| labels[row] = run.label.clone().unwrap_or_default());
            let groups = Vec::from_iter(groups.iter().map(|groups| groups[run.rows[0]]));
            if groups.iter().any(|group| group.is_nan()) {
                continue;
            }
            let given = self.given(table, &columns, run, &experiment, &mut notes)?;
            let start = self.motion.and_then(|motion| motion.start_of(run.label.as_deref()));
            if let Some(start) = start
                .filter(|start| *start > experiment.times()[0] && given.iter().all(|value| value.is_nan()))
            {
                return Err(Error::Table(format!(
                    "{}: the time lies before the model's initial values, which are at {}; begin later, or give the states on that row",
                    table.place(run.rows[0], time_column),
                    inputs[*time].spell(start)
                )));
            }
            let places = Vec::from_iter(
                self.layout
                    .parameters()
                    .map(|parameter| self.layout.place(parameter, |grouping| groups[grouping] as usize)),
            );
            let breakdown = self.solve(&problem, run, experiment, (&given, &places), &mut simulated);
            breakdowns.extend(breakdown.map(|breakdown| self.explained(breakdown, run)));
        }
        let more = breakdowns.len().saturating_sub(MOST_BREAKDOWNS);
        warnings.extend(breakdowns.into_iter().take(MOST_BREAKDOWNS));
        warnings.extend((more > 0).then(|| format!("{more} more runs end early too")));
        warnings.extend(self.extrapolation(&simulated));
        notes.dedup();
        Ok(Simulation {
            time: inputs[*time].clone(),
            times: table.numbers(time_column)?.to_vec(),
            runs: self.runs.filter(|_| runs[0].label.is_some()).map(|runs| (runs.column.clone(), labels)),
            states: simulated,
            notes,
            warnings,
        })
    }

    fn title(&self, state: usize) -> &str {
        self.measured[state].map_or(&self.equations.states[state], |input| &input.column)
    }

    /// Returns the values of each state in `table`, if it has a column there.
    fn columns<'t>(&self, table: &'t Table) -> Result<Vec<Option<std::borrow::Cow<'t, [f64]>>>, Error> {
        let of_state = |state: usize| {
            let [title, name] = [self.title(state), &self.equations.states[state]];
            let Some(column) = table.position(title).or(table.position(name)).or_else(|| table.alike(title))
            else {
                return Ok(None);
            };
            let values = table.numbers(column)?;
            let Some(input) = self.measured[state] else { return Ok(Some(values.into())) };
            check_meaning(input, table, column)?;
            Ok(Some(input.without_marks(values)))
        };
        (0..self.measured.len()).map(of_state).collect()
    }

    /// Returns each state on the first row of a `run`, or NaN where the model's own initial value is to serve.
    fn given(
        &self,
        table: &Table,
        columns: &[Option<std::borrow::Cow<'_, [f64]>>],
        run: &Run,
        experiment: &Experiment,
        notes: &mut Vec<String>,
    ) -> Result<Vec<f64>, Error> {
        let mut given = Vec::from_iter(
            columns.iter().map(|column| column.as_ref().map_or(f64::NAN, |values| values[run.rows[0]])),
        );
        for (state, column) in columns.iter().enumerate().filter(|_| self.motion.is_none()) {
            let Some((velocity, values)) = self
                .equations
                .velocity(state)
                .filter(|velocity| given[*velocity].is_nan())
                .zip(column.as_ref())
            else {
                continue;
            };
            let values = run.of(values);
            if values.iter().take_while(|value| value.is_finite()).count() >= Series::LEAST_ROWS {
                let experiment = Experiment { inputs: vec![experiment.times().to_vec()], time: 0 };
                given[velocity] =
                    Series { runs: vec![SeriesRun { experiment, states: vec![values] }], order: 2 }
                        .initial_velocity(0);
                notes.push(format!(
                    "estimated the first {} from the rows that follow, since no column gives it",
                    list([self.title(velocity)])
                ));
            }
        }
        let is_lacking =
            |state: &usize| given[*state].is_infinite() || (given[*state].is_nan() && self.motion.is_none());
        let lacking = Vec::from_iter((0..given.len()).filter(is_lacking).map(|state| self.title(state)));
        if !lacking.is_empty() {
            return Err(Error::Table(format!(
                "the first row of {} needs a finite value of {} to start from",
                run.title(table),
                list(lacking)
            )));
        }
        Ok(given)
    }

    /// Fills in the rows of one `run`, from the `given` states and the values at these `places`.
    fn solve(
        &self,
        problem: &InitialValueProblem,
        run: &Run,
        experiment: Experiment,
        (given, places): (&[f64], &[usize]),
        simulated: &mut [SimulatedState],
    ) -> Option<Breakdown> {
        let parameters = &Vec::from_iter(places.iter().map(|&place| self.values[place]));
        let is_uncertain = |parameter: &usize| {
            self.band.is_some_and(|(covariance, _)| {
                covariance.error(places[*parameter]) > 0.0 || covariance.is_open(places[*parameter])
            })
        };
        let wanted = &Vec::from_iter((0..places.len()).filter(is_uncertain));
        let first = experiment.times()[0];
        let has_own = given.iter().any(|value| value.is_nan());
        let start = self.motion.filter(|_| has_own).and_then(|motion| motion.start_of(run.label.as_deref()));
        let started = &(experiment, start.map_or(first, |start| start.min(first)));
        let lead = problem.simulate(started, parameters, wanted, &[first], Accuracy::PATIENT);
        if lead.breakdown.is_some() {
            return lead.breakdown;
        }
        let mut vector = lead.vector(0).to_vec();
        for (state, value) in given.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            vector[state] = *value;
            vector[given.len() + state * wanted.len()..][..wanted.len()].fill(0.0);
        }
        let solved = problem.simulate_from(
            (&started.0, first),
            vector,
            (parameters, wanted),
            started.0.times(),
            Accuracy::PATIENT,
        );
        for (state, SimulatedState { values, bounds, .. }) in simulated.iter_mut().enumerate() {
            for (at, &row) in run.rows.iter().enumerate() {
                values[row] = solved.states(at)[state];
                if let Some((bounds, (covariance, width))) = bounds.as_mut().zip(self.band) {
                    let gradient = Vec::from_iter(
                        wanted
                            .iter()
                            .map(|&parameter| places[parameter])
                            .zip(solved.slopes(at, state).iter().copied()),
                    );
                    bounds[row] =
                        [-width, width].map(|side| values[row] + side * covariance.propagate(&gradient));
                }
            }
        }
        solved.breakdown
    }

    fn explained(&self, breakdown: Breakdown, run: &Run) -> String {
        let (event, time, cause) = match breakdown {
            Breakdown::BlowsUp(time) => ("blows up", time, "a state grows without bound"),
            Breakdown::Undefined(time) => ("ends", time, "a rate has no value"),
            Breakdown::Stalls(time) => ("stalls", time, "its steps have become too short or too many"),
        };
        let input = &self.equations.inputs[self.equations.time];
        let time = input.form.map_or_else(
            || evolute_core::print_number(time, evolute_core::Digits::Significant(6)),
            |form| form.spell(time),
        );
        let of =
            run.label.as_ref().map_or(String::new(), |label| format!(" of the run {}", list([&**label])));
        format!(
            "the simulation{of} {event} at {} = {time}, where {cause}, so later rows have no values",
            input.name
        )
    }

    /// Returns a warning if equations that were found in data take a state far from where it was measured.
    fn extrapolation(&self, simulated: &[SimulatedState]) -> Option<String> {
        let is_far = |(input, state): &(&Option<&Input>, &SimulatedState)| {
            let Interval { low, high } =
                Interval::around(state.values.iter().copied().filter(|value| !value.is_nan()));
            input
                .is_some_and(|input| (input.min - low).max(high - input.max) > 0.25 * (input.max - input.min))
        };
        let far =
            Vec::from_iter(self.measured.iter().zip(simulated).filter(is_far).map(|(_, state)| &*state.name));
        (self.motion.is_none() && !far.is_empty()).then(|| {
            format!(
                "the simulation takes {} well outside the range in training, where the equations extrapolate",
                list(far)
            )
        })
    }
}
