//! Reads the limits on a formula's form and its trends, and refuses those that nothing can satisfy.

use evolute_core::{Defined, Expr, Interval, Node, Op};
use evolute_gp::{Costs, Genome, Nesting, Operators, Settings, Trend};

use super::formula;
use crate::data::cells;
use crate::data::selection::Selection;
use crate::error::list;
use crate::options::Options;
use crate::{Error, Table};

const MOST_COST: usize = 100;

pub(super) struct Constraints<'a> {
    pub options: &'a Options,
    pub defined: &'a [Defined],
    pub table: &'a Table,
    pub selection: &'a Selection<'a>,
}

impl Constraints<'_> {
    /// Completes the rules of `settings`, whose genome, form and dimensions are set, and gives the formulas to start from.
    pub fn set(&self, settings: &mut Settings) -> Result<Vec<Expr>, Error> {
        let Options { require, rising, falling, positive, start, .. } = self.options;
        let rules = &mut settings.rules;
        let inputs = |names: &[String], role: &str| -> Result<Vec<usize>, Error> {
            let mut inputs =
                names.iter().map(|name| self.input(name, role)).collect::<Result<Vec<_>, _>>()?;
            inputs.sort_unstable();
            inputs.dedup();
            Ok(inputs)
        };
        rules.required = inputs(require, "the required columns")?;
        let rising = inputs(rising, "a trend")?;
        let falling = inputs(falling, "a trend")?;
        if let Some(&both) = rising.iter().find(|input| falling.contains(input)) {
            return Err(impossible(&format!(
                "it would have to both rise and fall with `{}`",
                self.header(both)
            )));
        }
        let trends = rising.into_iter().map(Trend::Rising).chain(falling.into_iter().map(Trend::Falling));
        rules.trends = trends.chain(positive.then_some(Trend::Positive)).collect();
        if let Some(reason) = self.obstacle(settings) {
            return Err(impossible(&reason));
        }
        start.iter().map(|text| self.start(text, settings)).collect()
    }

    fn header(&self, input: usize) -> &str {
        &self.selection.inputs[input].column
    }

    /// Returns the place among the inputs of the column that is named in this `role`.
    fn input(&self, name: &str, role: &str) -> Result<usize, Error> {
        let column = self.table.find(name, role)?;
        let inputs = &self.selection.inputs;
        inputs.iter().position(|input| input.position == column && input.category.is_none()).ok_or_else(
            || {
                let inputs =
                    inputs.iter().filter(|input| input.category.is_none()).map(|input| &*input.column);
                Error::Option(format!(
                    "`{name}` is named for {role}, but is no input of numbers; those are {}",
                    list(inputs)
                ))
            },
        )
    }

    /// Returns why no formula can keep the rules, if that can be seen now.
    fn obstacle(&self, Settings { genome, rules, max_size, .. }: &Settings) -> Option<String> {
        let inputs = &self.selection.inputs;
        let varying: Vec<usize> = (0..inputs.len()).filter(|&at| inputs[at].min < inputs[at].max).collect();
        let highest = Interval::around(self.selection.targets.iter().copied()).high;
        if rules.trends.contains(&Trend::Positive) && highest <= 0.0 {
            return Some(format!("it must stay positive, and `{}` never is", self.selection.target));
        } else if let Some(&fixed) = rules.required.iter().find(|input| !varying.contains(input)) {
            return Some(format!("`{}` is required, and has one value on every row", self.header(fixed)));
        }
        let cheapest =
            [Op::Add, Op::Mul, Op::Div].map(|op| rules.costs.of(&[Node::Op(op)])).into_iter().min()?;
        let least = match (genome, rules.required.len()) {
            (Genome::Template(template), _) => {
                if let Some(nesting) = rules.nesting_in(&template.fullest()) {
                    return Some(format!(
                        "the template holds the nesting `{}`",
                        self.options.no_nest[nesting]
                    ));
                }
                template.arities.len() * rules.costs.constant
            }
            (_, 0) => rules.costs.constant.min(rules.costs.variable),
            (_, required) => required * (rules.costs.variable + cheapest) - cheapest,
        };
        if least > *max_size {
            return Some(format!("the smallest would have the size {least}, and the limit is {max_size}"));
        }
        let dimensions = rules.dimensions.as_ref().filter(|dimensions| dimensions.strict)?;
        let positive: Vec<usize> = varying.iter().copied().filter(|&at| inputs[at].min > 0.0).collect();
        if !dimensions.can_reach(&varying, &positive) {
            let target = self.selection.target;
            return Some(format!(
                "no product of powers of the inputs has the unit of `{target}`, and strict units allow no constant one"
            ));
        }
        let &stray = rules.required.iter().find(|&&input| !dimensions.can_use(&varying, input))?;
        Some(format!(
            "`{}` is required, and under strict units no other input can cancel its unit",
            self.header(stray)
        ))
    }

    /// Returns a formula to start from, unless the search would have to pass it over.
    fn start(
        &self,
        text: &str,
        Settings { operators, rules, max_size, .. }: &Settings,
    ) -> Result<Expr, Error> {
        let names: Vec<&str> = self.selection.inputs.iter().map(|input| &*input.name).collect();
        let expr = formula(text, "a formula to start from", self.defined, &names)?;
        let values =
            self.selection.with_observations(|all| cells::values(std::slice::from_ref(&expr), all.columns));
        let fault = if !operators.admit(expr.nodes()) {
            format!("it has an operator that is not among {operators}")
        } else if rules.costs.of(expr.nodes()) > *max_size {
            format!("its size is {}, and the limit is {max_size}", rules.costs.of(expr.nodes()))
        } else if let Some(nesting) = rules.nesting_in(&expr) {
            format!("it holds the nesting `{}`", self.options.no_nest[nesting])
        } else if rules.dimensions.as_ref().is_some_and(|units| units.strict && !units.is_consistent(&expr)) {
            "its units are wrong unless a constant has one".to_owned()
        } else if let Some(row) = values?.iter().position(|value| !value.is_finite()) {
            format!("it is not finite at {}", self.selection.place(self.table, row))
        } else {
            return Ok(expr);
        };
        Err(Error::Option(format!("the search cannot start from `{}`: {fault}", text.escape_debug())))
    }
}

fn impossible(reason: &str) -> Error {
    Error::Option(format!("no formula can keep the limits: {reason}"))
}

fn operator(name: &str, role: &str, defined: &[Defined]) -> Result<Op, Error> {
    Operators::named(name.trim(), defined).map_err(|error| Error::Option(format!("in {role}: {error}")))
}

pub(super) fn costs(text: &str, defined: &[Defined]) -> Result<Costs, Error> {
    let mut costs = Costs::default();
    for entry in text.split(',').filter(|entry| !entry.trim().is_empty()) {
        let read =
            entry.split_once('=').and_then(|(name, cost)| Some((name.trim(), cost.trim().parse().ok()?)));
        match read.filter(|(_, cost)| (1..=MOST_COST).contains(cost)) {
            Some(("variable", cost)) => costs.variable = cost,
            Some(("constant", cost)) => costs.constant = cost,
            Some((name, cost)) => costs.operators.insert(0, (operator(name, "the costs", defined)?, cost)),
            None => {
                return Err(Error::Option(format!(
                    "`{}` is no cost: give a name and a whole number from 1 to {MOST_COST}, as in sin=3",
                    entry.trim().escape_debug()
                )));
            }
        }
    }
    Ok(costs)
}

/// Reads `outer(inner)`, where each may be several names between `|`.
pub(super) fn nesting(text: &str, defined: &[Defined]) -> Result<Nesting, Error> {
    let open = text.trim_end_matches([')', ' ']);
    let levels = Vec::from_iter(open.split('('));
    let role = format!("the nesting `{}`", text.escape_debug());
    if levels.len() < 2 || levels.len() - 1 != text[open.len()..].matches(')').count() {
        return Err(Error::Option(format!("{role} must be written as sin(sin), or as exp|log(exp|log)")));
    }
    let operator = |name: &str| match operator(name, &role, defined)? {
        Op::Add | Op::Sub | Op::Mul => {
            Err(Error::Option(format!("{role} cannot be forbidden, since constants enter through + - *")))
        }
        op => Ok(op),
    };
    Ok(Nesting(
        levels.iter().map(|level| level.split('|').map(operator).collect()).collect::<Result<_, _>>()?,
    ))
}
