//! Solves a system from a start, with the forward sensitivities of its states.
//!
//! The solver's vector holds the states, and then for each state its slope along every direction. The solver is stopped
//! wherever an input bends, so that it cannot step over a pulse. Its time counts from the start, so dates keep their digits.

use std::cell::RefCell;

use ivp::methods::{DOPRI5, RADAU, Tolerance};
use ivp::prelude::{ControlFlag, FirstOrderSystem, Matrix, Status, StepInterpolant};
use ivp::solout::SolOut;

use super::{Experiment, System};

/// A state's error is relative down to this share of its size at the start.
const ABSOLUTE_SHARE: f64 = 1e-3;
/// Sensitivities may be so many times less accurate than the states.
const SENSITIVITY_SLACK: f64 = 30.0;
/// The explicit method is stopped after every so many steps, to look for stiffness. The crate's own test reads stages
/// that it has overwritten, and never finds any.
const STIFFNESS_TEST: usize = 50;
/// The implicit method's steps cost far more, so it takes over only if so many explicit ones remain.
const WORTH_TURNING: f64 = 200.0;
/// The fastest rate comes from twice so many products with the Jacobian.
const POWERS: i32 = 8;
/// When the crate's Radau method foresees that Newton's will not converge within its limit, it goes on with the
/// unfinished stages. Under so high a limit it foresees no such thing, and halves the step if Newton's diverges.
const NEWTON_LIMIT: usize = 2000;
/// Radau's method factors a full matrix, so it takes a vector of at most this length.
const MOST_STIFF: usize = 600;
/// A state this large is about to overflow. One that has grown by the next factor has blown up if the solver then fails.
const HUGE: f64 = 1e150;
const GROWTH: f64 = 1e6;

/// This says how closely a system is solved, and at what cost the solver gives up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Accuracy {
    /// This is the relative error of a step.
    pub tolerance: f64,
    /// It takes at most so many steps, and the next number more for each time that is asked for or each bend.
    pub steps: usize,
    /// See the previous field.
    pub steps_per_row: usize,
    /// This says whether it turns to the implicit method for a stiff system.
    pub may_be_stiff: bool,
}

impl Accuracy {
    /// This is enough to compare starts.
    pub const ROUGH: Self = Self { tolerance: 1e-4, steps: 400, steps_per_row: 10, may_be_stiff: true };
    /// This is enough for a final fit.
    pub const FINE: Self = Self { tolerance: 1e-9, steps: 20_000, steps_per_row: 200, may_be_stiff: true };
    /// This is for one simulation that a user waits for.
    pub const PATIENT: Self = Self { steps: 2_000_000, ..Self::FINE };
}

/// A direction is a change whose effect on the states is wanted.
#[derive(Clone, Copy, Debug)]
pub enum Direction {
    /// Only the initial states change.
    Initial,
    /// This parameter changes.
    Parameter(usize),
    /// One of the system's further terms is added to an equation. Its error does not limit the steps.
    Term {
        /// This is the number of the equation.
        equation: usize,
        /// This is the number of the term.
        term: usize,
    },
}

/// This is where a simulation starts.
pub struct Start<'a> {
    /// No time that is asked for lies before this.
    pub time: f64,
    /// There is a value for each parameter.
    pub parameters: &'a [f64],
    /// These are the states, and then for each state its slope along each direction.
    pub vector: Vec<f64>,
    /// Each direction has the size of a large change along it.
    pub directions: &'a [(Direction, f64)],
}

/// This says why a simulation ended early, and at what time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Breakdown {
    /// A state grows without bound.
    BlowsUp(f64),
    /// A rate has no value, as when a root's argument turns negative.
    Undefined(f64),
    /// The steps have become too short, or too many.
    Stalls(f64),
}

/// A simulation holds the solver's vector at each time that was asked for. After a breakdown that is NaN.
#[derive(Clone, Debug)]
pub struct Simulation {
    states: usize,
    directions: usize,
    vectors: Vec<f64>,
    /// There is one unless it reached the last time.
    pub breakdown: Option<Breakdown>,
    /// The solver took so many steps.
    pub steps: usize,
}

impl Simulation {
    /// Returns the states at the time of this `row`, and then their slopes.
    pub fn vector(&self, row: usize) -> &[f64] {
        let length = self.states * (1 + self.directions);
        &self.vectors[row * length..][..length]
    }

    /// Returns the states at the time of this `row`.
    pub fn states(&self, row: usize) -> &[f64] {
        &self.vector(row)[..self.states]
    }

    /// Returns the slope of one `state` there along each direction.
    pub fn slopes(&self, row: usize, state: usize) -> &[f64] {
        &self.vector(row)[self.states + state * self.directions..][..self.directions]
    }
}

/// These are the equations of the whole vector, on a stretch along which the inputs are straight lines.
struct Augmented<'a> {
    system: &'a System,
    directions: usize,
    /// Each entry adds a register to one place of the vector's rate.
    sources: Vec<(usize, usize)>,
    /// The stretch begins at this time. Each input that is read has its value there, and its slope.
    since: f64,
    lines: Vec<(f64, f64)>,
    registers: RefCell<Vec<f64>>,
}

impl Augmented<'_> {
    fn evaluate(&self, time: f64, vector: &[f64], registers: &mut [f64], with_slopes: bool) {
        let system = self.system;
        for (&input, (value, slope)) in system.read.iter().zip(&self.lines) {
            registers[input] = value + slope * (time - self.since);
        }
        let states = &mut registers[system.inputs + system.parameters..][..system.states()];
        states.iter_mut().zip(vector).for_each(|(register, state)| *register = *state);
        system.program.run(registers, with_slopes);
    }

    fn rates(&self, time: f64, vector: &[f64]) -> Vec<f64> {
        let registers = &mut self.registers.borrow_mut();
        self.evaluate(time, vector, registers, false);
        self.system.rates.iter().map(|&rate| registers[rate as usize]).collect()
    }

    /// Estimates the spectral radius of the Jacobian, by the power method.
    fn fastest_rate(&self, time: f64, vector: &[f64]) -> f64 {
        let registers = &mut self.registers.borrow_mut();
        self.evaluate(time, vector, registers, true);
        let mut direction = Vec::from_iter((0..self.system.states()).map(|state| (1.0 + state as f64).sin()));
        let mut rate = 1.0;
        for power in 0..2 * POWERS {
            let mut next = vec![0.0; direction.len()];
            for &(equation, state, register) in &self.system.by_state {
                next[equation] += finite(registers[register as usize]) * direction[state];
            }
            let growth = next.iter().fold(f64::MIN_POSITIVE, |most, part| part.abs().max(most));
            direction = next.iter().map(|part| part / growth).collect();
            if power >= POWERS {
                rate *= growth.powf(f64::from(POWERS).recip());
            }
        }
        rate
    }
}

/// A slope that is not finite counts as 0, as that of `sqrt(x)` does where a tank starts empty.
fn finite(slope: f64) -> f64 {
    if slope.is_finite() { slope } else { 0.0 }
}

impl FirstOrderSystem for Augmented<'_> {
    fn derivative(&self, time: f64, vector: &[f64], out: &mut [f64]) {
        let Self { system, directions, .. } = *self;
        let registers = &mut self.registers.borrow_mut();
        self.evaluate(time, vector, registers, directions > 0);
        let (rates, slopes) = out.split_at_mut(system.states());
        rates.iter_mut().zip(&system.rates).for_each(|(out, &rate)| *out = registers[rate as usize]);
        if directions == 0 {
            return;
        }
        slopes.fill(0.0);
        self.sources.iter().for_each(|&(place, register)| slopes[place] = finite(registers[register]));
        for &(equation, state, register) in &system.by_state {
            let factor = finite(registers[register as usize]);
            let from = &vector[system.states() + state * directions..][..directions];
            let to = &mut slopes[equation * directions..][..directions];
            to.iter_mut().zip(from).for_each(|(to, from)| *to += factor * from);
        }
    }

    /// It leaves out how the states change the sensitivities' rates, which Newton's method can do without.
    fn jac(&self, time: f64, vector: &[f64], jacobian: &mut Matrix) {
        let registers = &mut self.registers.borrow_mut();
        self.evaluate(time, vector, registers, true);
        let place =
            |state: usize, direction: usize| self.system.states() + state * self.directions + direction;
        for &(equation, state, register) in &self.system.by_state {
            let slope = finite(registers[register as usize]);
            jacobian[(equation, state)] = slope;
            for direction in 0..self.directions {
                jacobian[(place(equation, direction), place(state, direction))] = slope;
            }
        }
    }

    /// The crate's own default leaves the matrix at zero.
    fn mass(&self, mass: &mut Matrix) {
        (0..mass.nrows()).for_each(|place| mass[(place, place)] = 1.0);
    }
}

/// A recorder sees each step, and notes the vector at the times within it.
struct Recorder<'a> {
    times: &'a [f64],
    origin: f64,
    states: usize,
    vectors: Vec<f64>,
    recorded: usize,
    /// The latest step ended at this time, with this vector.
    time: f64,
    vector: Vec<f64>,
}

impl Recorder<'_> {
    /// Returns the place for the next time that was asked for, and that time, unless it lies after `reached`.
    fn next(&mut self, reached: f64) -> Option<(f64, &mut [f64])> {
        let time = self.times.get(self.recorded)? - self.origin;
        if time > reached {
            return None;
        }
        self.recorded += 1;
        Some((time, &mut self.vectors[(self.recorded - 1) * self.vector.len()..][..self.vector.len()]))
    }

    /// Notes the latest vector for the times up to `reached`, which rounding may have left the solver just short of.
    fn catch_up(&mut self, reached: f64) {
        let vector = std::mem::take(&mut self.vector);
        while self.times.get(self.recorded).is_some_and(|time| time - self.origin <= reached) {
            self.vectors[self.recorded * vector.len()..][..vector.len()].copy_from_slice(&vector);
            self.recorded += 1;
        }
        self.vector = vector;
    }
}

impl SolOut for Recorder<'_> {
    fn solout(
        &mut self,
        _: f64,
        time: &mut f64,
        vector: &mut [f64],
        step: Option<&StepInterpolant<'_>>,
    ) -> ControlFlag {
        let Some(step) = step else { return ControlFlag::Continue };
        if vector[..self.states].iter().any(|state| state.is_nan()) {
            return ControlFlag::Interrupt;
        }
        self.time = *time;
        self.vector.copy_from_slice(vector);
        if vector[..self.states].iter().any(|state| state.abs() > HUGE) {
            return ControlFlag::Interrupt;
        }
        while let Some((time, out)) = self.next(*time) {
            step.interpolate(time, out);
        }
        ControlFlag::Continue
    }
}

impl System {
    /// Solves it from `start` under the inputs of `experiment`, and notes its vector at these rising `times`.
    pub fn simulate(
        &self,
        experiment: &Experiment,
        start: Start<'_>,
        times: &[f64],
        accuracy: Accuracy,
    ) -> Simulation {
        let Start { time: origin, parameters, vector, directions } = start;
        let states = self.states();
        let mut equations = Augmented {
            system: self,
            directions: directions.len(),
            sources: self.sources(directions),
            since: 0.0,
            lines: Vec::new(),
            registers: RefCell::new(self.program.load(self.inputs, parameters)),
        };
        let vectors = vec![f64::NAN; times.len() * vector.len()];
        let mut recorder = Recorder { times, origin, states, vectors, recorded: 0, time: 0.0, vector };
        let end = times.last().copied().unwrap_or(origin);
        let mut next = experiment.next_row(origin);
        equations.lines.extend(self.read.iter().map(|&input| experiment.line(input, next, origin)));
        let sizes = sizes(&recorder.vector[..states], &equations.rates(0.0, &recorder.vector), end - origin);
        let mut solver = Solver::new(accuracy, &sizes, directions, times.len());

        recorder.catch_up(0.0);
        let mut is_sound = true;
        while is_sound && recorder.recorded < times.len() {
            let bend = experiment.next_bend(&self.read, next, end);
            let until = bend.map_or(end, |row| experiment.times()[row]);
            is_sound = solver.advance(&equations, &mut recorder, until - origin);
            if let (true, Some(row)) = (is_sound, bend) {
                next = row + 1;
                equations.since = until - origin;
                for (line, &input) in equations.lines.iter_mut().zip(&self.read) {
                    *line = experiment.line(input, next, until);
                }
            }
        }
        let breakdown = (!is_sound).then(|| breakdown(&equations, &recorder, &sizes, end - origin));
        Simulation {
            states,
            directions: directions.len(),
            vectors: recorder.vectors,
            breakdown,
            steps: solver.steps,
        }
    }

    fn sources(&self, directions: &[(Direction, f64)]) -> Vec<(usize, usize)> {
        let mut sources = Vec::new();
        for (index, (direction, _)) in directions.iter().enumerate() {
            let source =
                |(equation, register): (usize, u32)| (equation * directions.len() + index, register as usize);
            match *direction {
                Direction::Initial => {}
                Direction::Parameter(parameter) => {
                    sources.extend(self.by_parameter[parameter].iter().copied().map(source))
                }
                Direction::Term { equation, term } => sources.push(source((equation, self.terms[term]))),
            }
        }
        sources
    }
}

/// Returns a size for each of the initial `states`. One that starts at zero takes the least that the others or the
/// `rates` over the `span` suggest.
fn sizes(states: &[f64], rates: &[f64], span: f64) -> Vec<f64> {
    let suggested = states.iter().copied().chain(rates.iter().map(|rate| rate * span)).map(f64::abs);
    let least = suggested.filter(|size| size.is_normal()).reduce(f64::min).unwrap_or(1e-6);
    states.iter().map(|state| if state.is_normal() { state.abs() } else { least }).collect()
}

/// Says why the solver could not go on from the recorder's latest step.
fn breakdown(equations: &Augmented<'_>, recorder: &Recorder<'_>, sizes: &[f64], span: f64) -> Breakdown {
    let Recorder { time, origin, vector, .. } = recorder;
    let rates = equations.rates(*time, vector);
    let step = 1e-6 * span;
    let ahead = Vec::from_iter(vector.iter().zip(&rates).map(|(state, rate)| state + step * rate));
    let largest = sizes.iter().copied().fold(0.0, f64::max);
    let has_grown = vector[..sizes.len()].iter().any(|state| state.abs() > GROWTH * largest);
    if has_grown {
        Breakdown::BlowsUp(origin + time)
    } else if equations.rates(time + step, &ahead).iter().chain(&rates).any(|rate| !rate.is_finite()) {
        Breakdown::Undefined(origin + time)
    } else {
        Breakdown::Stalls(origin + time)
    }
}

/// A solver carries its method, its step and its budget from one stretch to the next.
struct Solver {
    accuracy: Accuracy,
    relative: f64,
    absolute: Vec<f64>,
    is_stiff: bool,
    step: Option<f64>,
    steps: usize,
    most_steps: usize,
    next_test: usize,
}

impl Solver {
    fn new(accuracy: Accuracy, sizes: &[f64], directions: &[(Direction, f64)], rows: usize) -> Self {
        // The solvers take a root mean square over the whole vector, in which only the states are to count in full.
        let relative = accuracy.tolerance / ((1 + directions.len()) as f64).sqrt();
        let mut absolute = Vec::from_iter(sizes.iter().map(|size| relative * ABSOLUTE_SHARE * size));
        for size in sizes {
            absolute.extend(directions.iter().map(|(direction, change)| match direction {
                Direction::Term { .. } => HUGE,
                _ => (SENSITIVITY_SLACK * relative * size / change).min(HUGE),
            }));
        }
        let most_steps = accuracy.steps + accuracy.steps_per_row * rows;
        Self {
            accuracy,
            relative,
            absolute,
            is_stiff: false,
            step: None,
            steps: 0,
            most_steps,
            next_test: STIFFNESS_TEST,
        }
    }

    /// Takes the recorder's vector on to the time `until`, and says whether it got there.
    fn advance(&mut self, equations: &Augmented<'_>, recorder: &mut Recorder<'_>, until: f64) -> bool {
        self.most_steps += self.accuracy.steps_per_row;
        // The solvers refuse a stretch that is all rounding.
        while until - recorder.time > 1e-14 * until {
            let (from, vector) = (recorder.time, recorder.vector.clone());
            let may_turn = !self.is_stiff && self.accuracy.may_be_stiff && vector.len() <= MOST_STIFF;
            let end = if may_turn { self.most_steps.min(self.next_test) } else { self.most_steps };
            let max_steps = end.saturating_sub(self.steps).max(1);
            let first_step = self.step.map(|step| step.min(until - from));
            // Radau's method changes a tolerance once for each place, so it cannot take a scalar.
            let relative = Tolerance::Vector(vec![self.relative; vector.len()]);
            let absolute = Tolerance::Vector(self.absolute.clone());
            let result = if self.is_stiff {
                let method =
                    RADAU { max_steps, first_step, newton_maxiter: NEWTON_LIMIT, ..RADAU::default() };
                method.solve(equations, from, &vector, until, relative, absolute, Some(&mut *recorder))
            } else {
                let method = DOPRI5 { max_steps, first_step, stiff_test: usize::MAX, ..DOPRI5::default() };
                method.solve(equations, from, &vector, until, relative, absolute, Some(&mut *recorder))
            };
            let Ok(result) = result else { return false };
            self.steps += result.steps.total;
            self.step = Some(result.h.abs()).filter(|step| step.is_normal());
            if may_turn && self.steps >= self.next_test {
                self.next_test = self.steps + STIFFNESS_TEST;
                // A step that accuracy limits is about four times the fifth root of the tolerance, in units of the fastest rate.
                let longest = (30.0 * self.accuracy.tolerance.powf(0.2)).min(1.5);
                let left = recorder.times[recorder.times.len() - 1] - recorder.origin - recorder.time;
                let step = result.h.abs();
                self.is_stiff = left > WORTH_TURNING * step
                    && step * equations.fastest_rate(recorder.time, &recorder.vector) > longest;
            }
            match result.status {
                Status::Success => break,
                Status::NeedLargerNMax if self.steps < self.most_steps => {}
                _ => return false,
            }
        }
        recorder.time = until;
        recorder.catch_up(until);
        true
    }
}

#[cfg(test)]
mod tests {
    use evolute_core::parse;

    use super::*;

    /// Simulates `rates` over `t`, `u`, `k`, `x`, `y` and `z`, with the slope by `k`.
    fn simulate(rates: &[&str], pulse: &[f64], k: f64, initial: &[f64], times: &[f64]) -> Simulation {
        let names = ["t", "u", "k", "x", "y", "z"];
        let rate = |text: &&str| parse(text, |name| names.iter().position(|own| *own == name)).unwrap();
        let system = System::new(2, 1, &Vec::from_iter(rates.iter().map(rate)));
        let rows = Vec::from_iter((0..pulse.len()).map(|row| row as f64));
        let experiment = Experiment { inputs: vec![rows, pulse.to_vec()], time: 0 };
        let vector = [initial, &vec![0.0; initial.len()]].concat();
        let start =
            Start { time: 0.0, parameters: &[k], vector, directions: &[(Direction::Parameter(0), k)] };
        system.simulate(&experiment, start, times, Accuracy::FINE)
    }

    #[test]
    fn a_decay_and_its_slope_are_exact() {
        let times = [0.0, 0.3, 2.0, 7.0];
        let simulation = simulate(&["-k*x"], &[0.0], 0.5, &[3.0], &times);
        for (row, time) in times.into_iter().enumerate() {
            let exact = 3.0 * (-0.5 * time).exp();
            assert!((simulation.states(row)[0] - exact).abs() < 1e-8);
            assert!((simulation.slopes(row, 0)[0] + time * exact).abs() < 1e-7);
        }
    }

    #[test]
    fn a_pulse_on_one_row_is_not_stepped_over() {
        let mut pulse = vec![0.0; 1000];
        pulse[700] = 4.0;
        let simulation = simulate(&["k*u"], &pulse, 2.0, &[0.0], &[999.0]);
        assert!((simulation.states(0)[0] - 8.0).abs() < 1e-9);
        assert!(simulation.steps < 100);
    }

    #[test]
    fn robertsons_stiff_reactions_take_few_steps() {
        let rates = ["1e4*y*z - k*x", "k*x - 1e4*y*z - 3e7*y**2", "3e7*y**2"];
        let at = |k: f64| simulate(&rates, &[0.0], k, &[1.0, 0.0, 0.0], &[40.0, 4e5]);
        let simulation = at(0.04);
        // Hairer and Wanner give the solution at 40.
        assert!((simulation.states(0)[0] - 0.715_827_068_7).abs() < 1e-7);
        assert!(simulation.breakdown.is_none() && simulation.steps < 3000, "{}", simulation.steps);
        let difference = (at(0.0401).states(0)[0] - at(0.0399).states(0)[0]) / 0.0002;
        assert!((simulation.slopes(0, 0)[0] / difference - 1.0).abs() < 1e-4);
    }

    #[test]
    fn a_breakdown_says_what_happened_and_when() {
        let breakdown = |rate| simulate(&[rate], &[0.0], 1.0, &[1.0], &[0.4, 5.0]).breakdown;
        assert!(matches!(breakdown("k*x**2"), Some(Breakdown::BlowsUp(time)) if (time - 1.0).abs() < 1e-6));
        assert!(
            matches!(breakdown("-k - 0*sqrt(x)"), Some(Breakdown::Undefined(time)) if (time - 1.0).abs() < 1e-6)
        );
        assert!(matches!(breakdown("-k/x"), Some(Breakdown::Stalls(time)) if (time - 0.5).abs() < 1e-4));
    }
}
