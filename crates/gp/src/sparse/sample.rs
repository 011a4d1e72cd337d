//! The rows and the variables of a sparse regression.

use evolute_core::{Algebra, BackendError, Expr, OwnedData, Precision, Program, reference};

use crate::config::{Operators, TUNING};
use crate::data::{Rescaling, weight_of};
use crate::job::Host;

/// A few of the search's rows and variables. Formulas over it have the variables numbered from 0, and in the table's own
/// units, since only there do `x - y` and `sin(x*y)` need no constant. A column or a target that the search has centred stays so.
pub(crate) struct Sample<'a> {
    pub cpu: &'a dyn Host,
    pub operators: &'a Operators,
    pub algebra: Algebra,
    /// For each variable, its column and what the search multiplies that by.
    variables: Vec<(usize, f64)>,
    pub columns: Vec<Vec<f64>>,
    /// The target as the search sees it.
    pub target: Vec<f64>,
    /// What the search multiplies the target by.
    pub target_scale: f64,
    /// The root of each row's weight.
    pub roots: Vec<f64>,
    /// Whether the target has over ten digits on most rows, as no measurement does.
    pub may_be_exact: bool,
    screened_rows: usize,
}

impl<'a> Sample<'a> {
    /// The first `count` of `rows`, which have had this `rescaling`, with these `columns`. So many of them are `screened`.
    pub fn new(
        rows: &OwnedData,
        [count, screened]: [usize; 2],
        columns: &[usize],
        rescaling: &Rescaling,
        operators: &'a Operators,
        cpu: &'a dyn Host,
    ) -> Self {
        let count = count.min(rows.count());
        let variables = Vec::from_iter(columns.iter().map(|&column| (column, rescaling.input_scale(column))));
        let values = |&(column, scale): &(usize, f64)| {
            rows.columns[column][..count].iter().map(|x| x / scale).collect()
        };
        let with_many_digits = rows.target[..count]
            .iter()
            .filter(|y| has_many_digits(reference::value(&rescaling.restore(&Expr::constant(**y)), &[])));
        Self {
            cpu,
            screened_rows: screened.min(count),
            operators,
            algebra: Algebra::new(
                columns.iter().map(|&at| rows.columns[at].iter().all(|x| *x >= 0.0)).collect(),
            ),
            columns: variables.iter().map(values).collect(),
            variables,
            target: rows.target[..count].to_vec(),
            target_scale: rescaling.target_scale(),
            may_be_exact: 2 * with_many_digits.count() > count,
            roots: (0..count).map(|row| weight_of(rows, row).sqrt()).collect(),
        }
    }

    /// The same rows with these `leaves` as their variables, and all screened. A formula over it has to be given back through them.
    pub fn over(&self, leaves: &[Expr]) -> Result<Self, BackendError> {
        let columns = self.values(leaves, self.rows())?;
        Ok(Self {
            algebra: Algebra::new(columns.iter().map(|column| column.iter().all(|x| *x >= 0.0)).collect()),
            variables: Vec::new(),
            screened_rows: self.rows(),
            columns,
            target: self.target.clone(),
            roots: self.roots.clone(),
            ..*self
        })
    }

    /// The same rows with one `variable` as their target, and in its place the target in the table's own units.
    pub fn swapped(&self, variable: usize) -> Self {
        let mut columns = self.columns.clone();
        let former = self.target.iter().map(|y| y / self.target_scale).collect();
        Self {
            target: std::mem::replace(&mut columns[variable], former),
            target_scale: 1.0,
            algebra: Algebra::new(columns.iter().map(|column| column.iter().all(|x| *x >= 0.0)).collect()),
            variables: Vec::new(),
            columns,
            roots: self.roots.clone(),
            ..*self
        }
    }

    /// The variables' values on one `row`.
    pub fn point(&self, row: usize) -> Vec<f64> {
        self.columns.iter().map(|column| column[row]).collect()
    }

    pub fn rows(&self) -> usize {
        self.target.len()
    }

    /// The number of first rows on which formulas are screened.
    pub fn screened_rows(&self) -> usize {
        self.screened_rows
    }

    /// Those of `variables` that are positive on every row.
    pub fn positive(&self, variables: &[usize]) -> Vec<usize> {
        variables
            .iter()
            .copied()
            .filter(|&variable| self.columns[variable].iter().all(|x| *x > 0.0))
            .collect()
    }

    /// The variable after the last, which stands for the hole in a formula.
    pub fn hole(&self) -> Expr {
        Expr::variable(self.columns.len())
    }

    /// The position of the hole in `context`.
    pub fn hole_in(&self, context: &Expr) -> usize {
        let hole = self.hole().nodes()[0];
        context.nodes().iter().position(|node| *node == hole).expect("a context has a hole")
    }

    /// A formula of the search over the sample's variables, unless it reads another.
    pub fn take(&self, genotype: &Expr) -> Option<Expr> {
        let place = |column: usize| self.variables.iter().position(|(own, _)| *own == column);
        if !genotype.variables().all(|column| place(column).is_some()) {
            return None;
        }
        self.algebra.parametrise(&genotype.substitute(|column| {
            let variable = place(column).expect("it reads no other column");
            Expr::variable(variable) * self.variables[variable].1
        }))
    }

    /// The inverse of [`Sample::take`].
    pub fn give(&self, formula: &Expr) -> Expr {
        formula.substitute(|variable| {
            let (column, scale) = self.variables[variable];
            Expr::variable(column) / scale
        })
    }

    /// Whether `formula` leaves as little of the target's variance as a law does.
    pub fn is_close(&self, formula: &Expr) -> bool {
        let weighted = |row: usize, value: f64| (self.roots[row] * (self.target[row] - value)).powi(2);
        let weights = self.roots.iter().map(|root| root * root);
        let mean = weights.clone().zip(&self.target).map(|(weight, y)| weight * y).sum::<f64>()
            / weights.sum::<f64>();
        let left: f64 =
            (0..self.rows()).map(|row| weighted(row, reference::value(formula, &self.point(row)))).sum();
        left < TUNING.sparse.unexplained_by_a_law
            * (0..self.rows()).map(|row| weighted(row, mean)).sum::<f64>()
    }

    /// The values of each of `formulas` on the first so many `rows`.
    pub fn values<'e>(
        &self,
        formulas: impl IntoIterator<Item = &'e Expr>,
        rows: usize,
    ) -> Result<Vec<Vec<f64>>, BackendError> {
        let programs = Vec::from_iter(formulas.into_iter().map(Program::compile));
        let columns = Vec::from_iter(self.columns.iter().map(|column| &column[..rows]));
        let values = self.cpu.evaluate(&programs, &columns, rows, Precision::F64)?;
        Ok(values.chunks(rows).map(<[f64]>::to_vec).collect())
    }
}

fn has_many_digits(value: f64) -> bool {
    f64::from(value as f32) != value && format!("{value:.9e}").parse() != Ok(value)
}
