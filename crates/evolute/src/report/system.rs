//! The HTML page of differential equations that were found.

use minijinja::context;

use super::mathml::{self, MathMl};
use super::trajectories::Traces;
use super::{Figure, command, page};
use crate::chart::{number, typeset};
use crate::{Constant, Error, OdeSystem, SystemModel, Table};

const DIGITS: usize = 4;

impl OdeSystem {
    /// Returns a figure for each measured state, of the rows of `table` to which it was fitted.
    #[doc(hidden)]
    pub fn figures(&self, table: &Table) -> Result<Vec<Figure>, Error> {
        Ok(Traces::of(self, table)?.figures())
    }
}

impl SystemModel {
    /// Returns one HTML page that works offline: the equations, their rivals and the front, and for the rows of `table`
    /// the trajectories, the residuals and a phase portrait.
    ///
    /// `command` is the code that repeats the search. With none, the page gives the `evolute dynamics` command that does.
    pub fn report(&self, table: &Table, command: Option<&str>) -> Result<String, Error> {
        let best = self.recommended();
        let traces = Traces::of(best, table)?;
        let constant = |constant: &Constant| {
            let (value, error) = constant.rounded();
            context! { value => typeset(&value), error => typeset(&error.unwrap_or("–".to_owned())), unit => constant.unit }
        };
        let member = |system: &OdeSystem| {
            context! {
                size => system.size,
                r2 => typeset(&format!("{:.6}", 1.0 - system.loss)),
                excess => format!("{:.1}", system.excess_length),
                lines => system.lines(Some(DIGITS)),
                is_recommended => std::ptr::eq(system, best),
            }
        };
        let states = self.space.measured();
        let values = context! {
            states => Vec::from_iter(states.iter().map(|state| &*state.column)).join(", "),
            rows => self.training.rows,
            stretches => best.stretches(),
            math => mathml::blocks(best.typeset::<MathMl>(Some(DIGITS))),
            lines => best.lines(None),
            latex => best.latex(Some(DIGITS)),
            constants => Vec::from_iter(best.constants.iter().map(constant)),
            r2 => typeset(&format!("{:.6}", 1.0 - best.loss)),
            errors => Vec::from_iter(states.iter().zip(&best.errors).map(|(state, error)| (&state.column, number(*error, DIGITS)))),
            warnings => self.warnings,
            figures => Vec::from_iter(traces.figures().iter().map(Figure::drawn)),
            portraits => traces.portraits(),
            rivals => Vec::from_iter(self.rivals.iter().map(member)),
            front => Vec::from_iter(self.front.iter().map(member)),
            command => command.map_or_else(|| command::dynamics(self, table), str::to_owned),
        };
        Ok(page::render(include_str!("system.html"), values))
    }
}
