//! The options through which a search is told what is known.

use crate::Search;

impl Search {
    /// Adds an operator of up to three arguments, such as `"gauss(a) = exp(-a**2)"`. It counts as one node.
    pub fn define(mut self, definition: impl Into<String>) -> Self {
        self.prior_options().define.push(definition.into());
        self
    }

    /// What a wrong prediction costs: `squared`, `absolute`, `huber`, `huber(0.5)`, `relative`, `logarithmic`,
    /// `quantile(0.9)`, `poisson`, or a formula over `prediction`, `target` and the table's columns.
    pub fn loss(mut self, loss: impl Into<String>) -> Self {
        self.prior_options().loss = Some(loss.into());
        self
    }

    /// What nodes count towards a formula's size if not 1, such as `"sin=3, **=2, constant=2"`.
    pub fn costs(mut self, list: impl Into<String>) -> Self {
        self.prior_options().costs = Some(list.into());
        self
    }

    /// Forbids one operator anywhere inside another, such as `"sin(sin)"` or `"exp(sin|cos(exp))"`.
    pub fn no_nest(mut self, nesting: impl Into<String>) -> Self {
        self.prior_options().no_nest.push(nesting.into());
        self
    }

    /// A column that every formula must read.
    pub fn require(mut self, column: impl Into<String>) -> Self {
        self.prior_options().require.push(column.into());
        self
    }

    /// A formula to start from. Its numbers are starting values.
    pub fn start(mut self, formula: impl Into<String>) -> Self {
        self.prior_options().start.push(formula.into());
        self
    }

    /// The shape of every formula, such as `"f(x, z)*exp(-k*t) + c[site]"`. An unknown function is
    /// searched for, and a name that is no column is fitted, with `[column]` for each group of rows.
    pub fn template(mut self, template: impl Into<String>) -> Self {
        self.prior_options().template = Some(template.into());
        self
    }

    /// The columns' units, such as `"v=m/s, m=kg, E=J"`. The word `headers` in the list reads those
    /// that end a header in brackets.
    pub fn units(mut self, list: impl Into<String>) -> Self {
        self.prior_options().units = Some(list.into());
        self
    }

    /// Whether constants must be pure numbers. By default they may carry units.
    pub fn strict_units(mut self, strict: bool) -> Self {
        self.prior_options().strict_units = strict;
        self
    }

    /// No formula may fall as this column grows, within the ranges of the inputs.
    pub fn rising(mut self, column: impl Into<String>) -> Self {
        self.prior_options().rising.push(column.into());
        self
    }

    /// No formula may rise as this column grows, within the ranges of the inputs.
    pub fn falling(mut self, column: impl Into<String>) -> Self {
        self.prior_options().falling.push(column.into());
        self
    }

    /// Whether every formula must stay above 0 within the ranges of the inputs.
    pub fn positive(mut self, positive: bool) -> Self {
        self.prior_options().positive = positive;
        self
    }
}
