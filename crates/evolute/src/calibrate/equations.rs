//! Reads a model's equations, and sorts their names into columns and parameters.

use evolute_calibrate::{MAX_NODES, MAX_PARAMETERS};
use evolute_core::{Defined, Expr, ParseErrorKind, Placeholder, Skeleton};

use super::ModelFunction;
use super::differential::Differential;
use super::motion::ParsedMotion;
use crate::data::categories::{Indicator, named_indicators};
use crate::error::list;
use crate::options::Options;
use crate::parameters::bounds::{Ranges, parameter_of};
use crate::parameters::{euler, misspelling};
use crate::{Error, Table};

pub(super) const EULER_NOTE: &str = "took `e` for Euler's number: to fit it, give it a bound or another name";

/// A candidate is a model as it was given.
#[derive(Clone, Debug)]
pub(super) enum Candidate {
    /// These are equations. The names that follow them are parameters whatever the table has, in that order.
    Text(String, Vec<String>),
    Function(ModelFunction),
}

/// This is a column that a model reads, or the indicator of one of its labels.
#[derive(Clone, PartialEq)]
pub(super) struct Read {
    pub column: usize,
    pub label: Option<String>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Parameter {
    pub name: String,
    /// It has a value for each label of this column, if there is one.
    pub groups: Option<usize>,
}

pub(super) struct Equation {
    /// With none, it explains the usual target.
    pub target: Option<usize>,
    /// It reads the model's inputs, its parameters and any states. A function has none.
    pub expr: Option<Expr>,
}

pub(super) struct ParsedModel {
    pub candidate: Candidate,
    pub inputs: Vec<Read>,
    /// They are in the order in which they first appear.
    pub parameters: Vec<Parameter>,
    pub equations: Vec<Equation>,
    /// This says whether `e` was taken for Euler's number.
    pub has_euler: bool,
    pub motion: Option<ParsedMotion>,
}

/// This is what the names of a model are read against.
pub(super) struct Scope<'a> {
    pub table: &'a Table,
    pub defined: &'a [Defined],
    pub bounds: &'a Ranges,
    pub options: &'a Options,
}

/// Returns the two sides of `name = value`, or else no name and the whole text.
pub(super) fn split_assignment(text: &str) -> (Option<&str>, &str) {
    let is_assignment = |&(at, _): &(usize, &str)| {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let is_open = before.matches('(').count() > before.matches(')').count();
        !is_open && !before.ends_with(['<', '>', '!', '=']) && !after.starts_with('=')
    };
    match text.match_indices('=').find(is_assignment) {
        Some((at, _)) => (Some(text[..at].trim()), text[at + 1..].trim()),
        None => (None, text.trim()),
    }
}

/// Returns the parts of `text` between semicolons that are not blank, or else the whole text.
pub(super) fn statements(text: &str) -> Vec<&str> {
    let parts: Vec<&str> = text.split(';').filter(|part| !part.trim().is_empty()).collect();
    if parts.is_empty() { vec![text] } else { parts }
}

/// Reads a formula whose unknown names are placeholders, but which calls no unknown function.
pub(super) fn skeleton(text: &str, defined: &[Defined]) -> Result<Skeleton, String> {
    let skeleton = Skeleton::parse(text, defined).map_err(|error| error.to_string())?;
    match skeleton.placeholders.iter().find(|placeholder| matches!(placeholder, Placeholder::Call(..))) {
        Some(Placeholder::Call(name, _)) => Err(ParseErrorKind::UnknownFunction(name.clone()).to_string()),
        _ => Ok(skeleton),
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Meaning {
    Input(Read),
    Parameter(Parameter),
    State(usize),
}

impl Scope<'_> {
    fn parameter(&self, name: &str, groups: Option<&str>) -> Result<Parameter, Error> {
        let column = |groups: &str| {
            // `k[group]` may stand for the column of the batches.
            let is_batches = groups == "group" && self.table.position(groups).is_none();
            self.table.find(
                self.options.groups.as_deref().filter(|_| is_batches).unwrap_or(groups),
                &format!("the groups of `{name}`"),
            )
        };
        Ok(Parameter { name: name.to_owned(), groups: groups.map(column).transpose()? })
    }

    /// Reads a parameter as it is declared, such as `k` or `k[site]`.
    fn declared(&self, text: &str) -> Result<Parameter, Error> {
        let name = parameter_of(text);
        self.parameter(name, text[name.len()..].strip_prefix('[').and_then(|rest| rest.strip_suffix(']')))
    }

    fn meaning(
        &self,
        placeholder: &Placeholder,
        declared: &[String],
        indicators: &[Indicator],
    ) -> Result<Meaning, Error> {
        let name = match placeholder {
            Placeholder::Name(name) => name,
            Placeholder::Indexed(name, groups) => {
                return self.parameter(name, Some(groups)).map(Meaning::Parameter);
            }
            Placeholder::Call(..) => unreachable!("a model calls no unknown function"),
        };
        if let Some(text) = declared.iter().find(|text| parameter_of(text) == name) {
            return self.declared(text).map(Meaning::Parameter);
        }
        let indicator = indicators.iter().find(|indicator| indicator.name == *name);
        Ok(match (self.table.position(name), indicator) {
            (Some(column), _) => Meaning::Input(Read { column, label: None }),
            (_, Some(Indicator { column, label, .. })) => {
                Meaning::Input(Read { column: *column, label: Some(label.clone()) })
            }
            _ => Meaning::Parameter(self.parameter(name, None)?),
        })
    }

    fn function(&self, function: &ModelFunction) -> Result<ParsedModel, Error> {
        let role = format!("the function `{}`", function.name);
        let input = |name: &String| Ok(Read { column: self.table.find(name, &role)?, label: None });
        let equation = |target: &String| {
            Ok(Equation { target: Some(self.table.find(target, "the target")?), expr: None })
        };
        let mut equations = function.targets.iter().map(equation).collect::<Result<Vec<_>, Error>>()?;
        equations.extend(equations.is_empty().then_some(Equation { target: None, expr: None }));
        if function.inputs.is_empty() {
            return Err(Error::Formula(format!("{role} reads no column")));
        }
        Ok(ParsedModel {
            candidate: Candidate::Function(function.clone()),
            inputs: function.inputs.iter().map(input).collect::<Result<_, Error>>()?,
            parameters: function
                .parameters
                .iter()
                .map(|text| self.declared(text))
                .collect::<Result<_, _>>()?,
            equations,
            has_euler: false,
            motion: None,
        })
    }

    /// Returns the error for a `fault` in a `formula`, which may have spelled out a header that is no name.
    fn explained(&self, fault: String, formula: &str) -> Error {
        let mut renamed =
            self.table.headers().zip(self.table.names()).filter(|(header, name)| header != name);
        Error::Formula(
            match renamed.find(|(header, _)| formula.contains(header) && header.contains([' ', '('])) {
                Some((header, name)) => {
                    format!("{fault}\na formula calls the column {} `{name}`", list([header]))
                }
                None => fault,
            },
        )
    }

    fn text(&self, text: &str, declared: &[String]) -> Result<ParsedModel, Error> {
        if let Some(statements) = Differential::read(text, self.table)? {
            return self.differential(statements);
        }
        let mut names = Names::new(self, text, declared, &[]);
        let mut targets = Vec::new();
        let mut exprs = Vec::new();
        for (target, formula) in statements(text).into_iter().map(split_assignment) {
            targets.push(
                target.map(|target| self.table.find(target, "the left side of an equation")).transpose()?,
            );
            exprs.push(names.formula(formula)?);
        }
        let model = names.finish(Candidate::Text(text.to_owned(), declared.to_vec()), &mut exprs);
        let equations =
            targets.into_iter().zip(exprs).map(|(target, expr)| Equation { target, expr: Some(expr) });
        Ok(ParsedModel { equations: equations.collect(), ..model })
    }

    /// Reads a `candidate`.
    pub fn parse(&self, candidate: &Candidate) -> Result<ParsedModel, Error> {
        let model = match candidate {
            Candidate::Text(text, declared) => self.text(text, declared)?,
            Candidate::Function(function) => self.function(function)?,
        };
        let ParsedModel { parameters, equations, has_euler, motion, .. } = &model;
        let size = equations
            .iter()
            .flat_map(|equation| &equation.expr)
            .chain(motion.iter().flat_map(|motion| &motion.exprs))
            .map(Expr::inlined_size)
            .fold(0, usize::saturating_add);
        let is_repeated =
            |at: &usize| parameters[..*at].iter().any(|earlier| earlier.name == parameters[*at].name);
        let is_named_twice =
            |at: &usize| equations[..*at].iter().any(|earlier| earlier.target == equations[*at].target);
        Err(Error::Formula(if parameters.is_empty() {
            let euler = if *has_euler { format!("; {EULER_NOTE}") } else { String::new() };
            format!(
                "the formula has no parameter to fit: each name in it is a column of {}{euler}",
                self.table.name()
            )
        } else if parameters.len() > MAX_PARAMETERS || size > MAX_NODES {
            let count = parameters.len();
            format!(
                "the formula has {count} parameters and a size of {size}, but the limits are {MAX_PARAMETERS} and {MAX_NODES}"
            )
        } else if let Some(at) = (0..parameters.len()).find(is_repeated) {
            format!(
                "the model uses `{}` in two ways: give it the same groups everywhere, or two names",
                parameters[at].name
            )
        } else if equations.len() > 1 && equations.iter().any(|equation| equation.target.is_none()) {
            "each of several equations must name its column, as in `u = a*x; v = a*x**2`".to_owned()
        } else if let Some(target) =
            (0..equations.len()).find(is_named_twice).and_then(|at| equations[at].target)
        {
            format!(
                "two equations explain `{}`: to rank them, give each as a candidate",
                self.table.names()[target]
            )
        } else {
            return Ok(model);
        }))
    }
}

/// This gathers what the names in a model's formulas mean. Until it is finished, a variable is a place among those meanings.
pub(super) struct Names<'a> {
    scope: &'a Scope<'a>,
    declared: &'a [String],
    states: &'a [String],
    indicators: Vec<Indicator>,
    meanings: Vec<Meaning>,
}

impl<'a> Names<'a> {
    pub fn new(scope: &'a Scope<'a>, text: &str, declared: &'a [String], states: &'a [String]) -> Self {
        Self {
            scope,
            declared,
            states,
            indicators: named_indicators(scope.table, text),
            meanings: Vec::new(),
        }
    }

    pub fn variable(&mut self, meaning: Meaning) -> Expr {
        let place = self.meanings.iter().take_while(|known| **known != meaning).count();
        self.meanings.extend((place == self.meanings.len()).then_some(meaning));
        Expr::variable(place)
    }

    pub fn formula(&mut self, formula: &str) -> Result<Expr, Error> {
        let scope = self.scope;
        let Skeleton { placeholders, expr } =
            skeleton(formula, scope.defined).map_err(|fault| scope.explained(fault, formula))?;
        let mut variables = Vec::new();
        for placeholder in &placeholders {
            let meaning = match self
                .states
                .iter()
                .position(|state| matches!(placeholder, Placeholder::Name(name) if name == state))
            {
                Some(state) => Meaning::State(state),
                None => scope.meaning(placeholder, self.declared, &self.indicators)?,
            };
            variables.push(self.variable(meaning));
        }
        Ok(expr.substitute(|placeholder| variables[placeholder].clone()))
    }

    pub fn states_in(&self, formula: &Expr) -> impl Iterator<Item = usize> {
        formula.variables().filter_map(|variable| {
            if let Meaning::State(state) = self.meanings[variable] { Some(state) } else { None }
        })
    }

    /// Returns the columns by which parameters differ.
    pub fn groupings(&self) -> impl Iterator<Item = usize> {
        self.meanings.iter().filter_map(|meaning| {
            if let Meaning::Parameter(parameter) = meaning { parameter.groups } else { None }
        })
    }

    /// Returns a model that has no equations yet, and makes the `exprs` read its inputs, its parameters and then the states.
    pub fn finish(self, candidate: Candidate, exprs: &mut Vec<Expr>) -> ParsedModel {
        let Self { scope, declared, mut meanings, .. } = self;
        let is_free = !scope.bounds.has(euler::NAME) && declared.is_empty();
        let as_euler = Meaning::Parameter(Parameter { name: euler::NAME.to_owned(), groups: None });
        let number = meanings.iter().position(|meaning| is_free && *meaning == as_euler);
        let rewritten = number.and_then(|number| {
            exprs.iter().map(|expr| euler::with_exponentials(expr, number)).collect::<Option<Vec<_>>>()
        });
        let has_euler = rewritten.is_some();
        if let Some((number, rewritten)) = number.zip(rewritten) {
            meanings.remove(number);
            *exprs = rewritten;
        }

        let (mut inputs, mut parameters) = (Vec::new(), Vec::new());
        for meaning in meanings.iter().cloned() {
            match meaning {
                Meaning::Input(read) => inputs.push(read),
                Meaning::Parameter(parameter) => parameters.push(parameter),
                Meaning::State(_) => {}
            }
        }
        parameters
            .sort_by_key(|parameter| declared.iter().position(|text| parameter_of(text) == parameter.name));
        let number = |meaning: usize| match &meanings[meaning] {
            Meaning::Input(read) => inputs.iter().take_while(|other| *other != read).count(),
            Meaning::Parameter(own) => {
                inputs.len() + parameters.iter().take_while(|other| *other != own).count()
            }
            Meaning::State(state) => inputs.len() + parameters.len() + state,
        };
        exprs.iter_mut().for_each(|expr| *expr = expr.renumber(number));
        ParsedModel { candidate, inputs, parameters, equations: Vec::new(), has_euler, motion: None }
    }
}

impl ParsedModel {
    pub fn listed(&self) -> String {
        list(self.parameters.iter().map(|parameter| parameter.name.as_str()))
    }

    /// Returns what a message calls it.
    pub fn title(&self) -> String {
        match &self.candidate {
            Candidate::Text(text, _) => list([text.trim()]),
            Candidate::Function(function) => list([&*function.name]),
        }
    }

    /// Returns the inputs that a row needs for one of its equations. A trajectory needs only the time, which is the first.
    pub fn read_by(&self, equation: usize) -> impl Iterator<Item = &Read> {
        let expr = self.equations[equation].expr.as_ref();
        let is_read = move |number: usize| {
            if self.motion.is_some() {
                number == 0
            } else {
                expr.is_none_or(|expr| expr.variables().any(|read| read == number))
            }
        };
        self.inputs.iter().enumerate().filter(move |(number, _)| is_read(*number)).map(|(_, read)| read)
    }

    /// Returns a warning for each faint sign that a misspelt column has become a parameter. A clear sign is an error.
    /// `is_described` says which columns have another part, such as the target's.
    pub fn misspelling_warnings(
        &self,
        table: &Table,
        is_described: impl Fn(usize) -> bool,
    ) -> Result<Vec<String>, Error> {
        let is_read = |column| self.inputs.iter().any(|read| read.column == column);
        let runs = self.motion.as_ref().and_then(|motion| motion.runs);
        let is_grouping = |column| {
            runs == Some(column) || self.parameters.iter().any(|parameter| parameter.groups == Some(column))
        };
        let is_unused = |column| !is_described(column) && !is_read(column) && !is_grouping(column);
        let names = || {
            self.parameters
                .iter()
                .map(|parameter| &*parameter.name)
                .filter(|name| table.position(name).is_none())
        };
        misspelling::check(names(), table, is_unused)?;
        let unread = || {
            (0..table.names().len())
                .filter(|&column| is_unused(column))
                .map(|column| table.names()[column].as_str())
        };
        if self.inputs.is_empty()
            && self.parameters.iter().all(|parameter| parameter.groups.is_none())
            && unread().next().is_some()
        {
            let fault =
                format!("the formula reads no column of {}, which has {}", table.name(), list(unread()));
            // One parameter is a mean.
            if self.parameters.len() > self.equations.len() {
                return Err(Error::Formula(format!("{fault}; {} would all be parameters", list(names()))));
            }
            return Ok(vec![fault]);
        }
        let suspicion = |parameter: &str| {
            let column = unread().find(|column| column.eq_ignore_ascii_case(parameter))?;
            Some(format!("`{parameter}` is taken as a parameter, and not as the column `{column}`"))
        };
        Ok(names().filter_map(suspicion).collect())
    }
}
