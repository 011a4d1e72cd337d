//! The right sides of differential equations, for SciPy, in C and typeset.

use std::collections::BTreeMap;
use std::sync::Arc;

use evolute_core::{Expr, Lowered, Node, Op};
use minijinja::{Value, context};

use super::code::{self, FunctionBody, Language};
use super::infix::Infix;
use super::latex::{self, Latex};
use super::names;
use super::typeset::{Equation, Markup, equations, symbols_of};
use crate::model::{Details, Equations, Schema};
use crate::{Calibration, Error, Format, Formula, Input, OdeSystem};

/// This says what exported code does with a parameter.
enum Treatment {
    /// It is a constant, with a remark on its error.
    Fixed(f64, String),
    /// It differs by group, so the caller gives it as an input. The text lists its values.
    Given(String),
}

/// Returns the equations that give `expr`, which reads these `names`, as the `target`.
pub(super) fn typeset<M: Markup>(
    names: &[String],
    target: &str,
    expr: &Expr,
    digits: Option<usize>,
) -> Vec<Equation> {
    let inputs = names.iter().map(|name| Input { name: name.clone(), ..Input::default() }).collect();
    let schema = Arc::new(Schema { target: target.to_owned(), inputs, ..Schema::default() });
    let formula =
        Formula { parts: vec![expr.clone()], schema, loss: 0.0, accuracy: None, details: Details::default() };
    equations::<M>(&formula, digits)
}

impl Equations {
    pub(super) fn typeset<M: Markup>(&self, digits: Option<usize>) -> Vec<Equation> {
        let mut names = self.names();
        let first_state = self.first_state();
        for state in 0..self.states.len() {
            if let Some(velocity) = self.velocity(state) {
                names[first_state + velocity] = format!("{}'", self.states[state]);
            }
        }
        let symbols = symbols_of::<M>(&names);
        let squared = |text: &str, order: usize| {
            if order == 2 { M::power(text, &M::digits("2")) } else { text.to_owned() }
        };
        let of_state = |(state, order, rate): (usize, usize, &Expr)| {
            let mut equations = typeset::<M>(&names, "rate", rate, digits);
            let above = squared(&M::upright("d"), order) + &M::operator(' ') + &symbols[first_state + state];
            equations[0].left = M::fraction(
                &above,
                &(M::upright("d") + &M::operator(' ') + &squared(&symbols[self.time], order)),
            );
            equations
        };
        self.written().into_iter().flat_map(of_state).collect()
    }

    fn code(&self, format: Format, treatments: &[Treatment]) -> Result<Vec<u8>, Error> {
        let (language, template) = match format {
            Format::C => (Language::C, include_str!("rates.c.jinja")),
            Format::Python => (Language::Python, include_str!("rates.python.jinja")),
            _ => {
                return Err(Error::Option(
                    "differential equations are exported to c, python or latex".to_owned(),
                ));
            }
        };
        let rates = Vec::from_iter(self.rates.iter().map(|rate| Lowered::inline(rate).expr));
        let nodes = || rates.iter().flat_map(Expr::nodes);
        nodes().try_for_each(|&node| format.admit(node))?;

        let (mut variables, mut driving, mut parameters) = (Vec::new(), Vec::<Value>::new(), Vec::new());
        let mut drive = |name: &str, remark: String| {
            driving.push(context! { name => language.quoted(name), remark });
            format!("u[{}]", driving.len() - 1)
        };
        let is_read = |variable: usize| nodes().any(|&node| node == Node::Var(variable as u32));
        for (at, input) in self.inputs.iter().enumerate() {
            variables.push(if at == self.time || !is_read(at) {
                "t".to_owned()
            } else {
                drive(&input.column, String::new())
            });
        }
        let safe = names::beside(
            self.parameters.iter().map(String::as_str),
            "t u dxdt rates simulate inputs integrate STATES np",
        );
        for ((name, safe), treatment) in self.parameters.iter().zip(safe).zip(treatments) {
            let variable = match treatment {
                _ if !is_read(variables.len()) => safe,
                Treatment::Fixed(value, error) => {
                    parameters.push(context! { name => safe, value => format!("{value:?}"), error });
                    safe
                }
                Treatment::Given(values) => drive(name, format!(", by group: {}", language.quoted(values))),
            };
            variables.push(variable);
        }
        variables.extend((0..self.states.len()).map(|state| format!("x[{state}]")));
        let mut body = FunctionBody {
            language,
            variables: variables.into_iter().map(Infix::atom).collect(),
            steps: Vec::new(),
            maths: BTreeMap::new(),
        };
        let outputs = Vec::from_iter(rates.iter().map(|rate| body.expression(rate).text));
        let time = &self.inputs[self.time];
        let values = context! {
            time => language.quoted(&time.column) + &time.form.map_or(String::new(), |form| format!(", as {}", form.meaning())),
            states => Vec::from_iter(self.states.iter().map(|state| language.quoted(state))),
            uses => Vec::from_iter(Op::ALL.iter().filter(|&&op| nodes().any(|&node| node == Node::Op(op))).map(|op| op.name())),
            driving,
            parameters,
            steps => body.steps,
            maths => body.maths,
            outputs,
        };
        Ok((code::render(template, language, &Schema::default(), values) + "\n").into_bytes())
    }
}

impl OdeSystem {
    /// Returns its equations in LaTeX, with no delimiters. Constants are rounded to so many `digits` if that is given.
    pub fn latex(&self, digits: Option<usize>) -> String {
        latex::aligned(&self.typeset::<Latex>(digits))
    }

    pub(crate) fn typeset<M: Markup>(&self, digits: Option<usize>) -> Vec<Equation> {
        self.space.equations(&self.parts, 0).typeset::<M>(digits)
    }

    /// Returns the contents of a file with its equations: in LaTeX, as a C function `rates`, or as a Python module
    /// with `rates` and `simulate` for SciPy.
    pub fn export(&self, format: Format) -> Result<Vec<u8>, Error> {
        match format {
            Format::Latex => Ok((self.latex(None) + "\n").into_bytes()),
            _ => self.space.equations(&self.parts, 0).code(format, &[]),
        }
    }
}

impl Calibration {
    /// Returns the code of the right sides of its differential `equations`.
    pub(super) fn export_rates(&self, equations: &Equations, format: Format) -> Result<Vec<u8>, Error> {
        let layout = self.layout();
        let treatment =
            |parameter: usize| match (layout.grouping(parameter), &self.parameters[layout.places(parameter)])
            {
                (None, own) => Treatment::Fixed(
                    own[0].value,
                    own[0]
                        .rounded()
                        .1
                        .map_or("no standard error".to_owned(), |error| format!("standard error {error}")),
                ),
                (Some(_), own) => Treatment::Given(
                    Vec::from_iter(own.iter().map(|each| format!("{} = {:?}", each.name, each.value)))
                        .join(", "),
                ),
            };
        equations.code(format, &Vec::from_iter(layout.parameters().map(treatment)))
    }
}
