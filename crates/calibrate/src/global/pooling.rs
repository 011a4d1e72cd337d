//! Some cells of a problem as a problem without groups, which is all that a search can take.

use evolute_core::{Expr, Interval, Loss, Op, OwnedData, median};

use crate::model::{MAX_NODES, MAX_PARAMETERS, Model};
use crate::solve::growth::Growth;
use crate::solve::objective::Objective;
use crate::solve::partition::Cell;
use crate::{Curve, Output};

/// In a pool each parameter has one value, and each row's whole weight is fixed.
pub(super) struct Pool {
    pub outputs: Vec<Output>,
    /// These hold the bounds of every value that a parameter has in the cells.
    pub bounds: Vec<Interval>,
    pub starts: Vec<Option<f64>>,
}

impl Pool {
    /// Pools these `cells`. Noise that grows is taken to follow the target, and the inputs to be exact.
    pub fn of(objective: &Objective<'_>, starts: &[Option<f64>], cells: &[Cell]) -> Self {
        let layout = objective.layout;
        let places = |parameter: usize| {
            cells.iter().map(move |cell| {
                layout.place(parameter, |grouping| {
                    objective.outputs[cell.output].groups[grouping][cell.rows.start]
                })
            })
        };
        let ends = |place: usize| [objective.domains[place].bounds.low, objective.domains[place].bounds.high];
        let pooled = |(index, output): (usize, &Output)| {
            let own = cells.iter().filter(|cell| cell.output == index);
            let rows: Vec<usize> = own.flat_map(|cell| cell.rows.clone()).collect();
            let weighting = &objective.weightings[index];
            if rows.len() == output.rows() && objective.outputs.len() == 1 && weighting.growth.is_even() {
                return Output::new(output.curve.clone(), output.data.clone());
            }
            let mut data = output.data.with_data(|data| OwnedData::from_data(data, &rows));
            let sizes = data.target.iter().map(|y| y.abs()).collect();
            let floor = weighting.growth.floor.max(0.1 * median(sizes).unwrap_or_default());
            let growth = Growth { floor, ..weighting.growth };
            let weight = |&row: &usize| {
                objective.weight(index, row) / growth.deviation(output.data.target[row]).powi(2)
            };
            data.weights = Some(rows.iter().map(weight).collect());
            Output::new(output.curve.clone(), data)
        };
        Self {
            outputs: objective.outputs.iter().enumerate().map(pooled).collect(),
            bounds: layout.parameters().map(|at| Interval::around(places(at).flat_map(ends))).collect(),
            starts: layout.parameters().map(|at| places(at).find_map(|place| starts[place])).collect(),
        }
    }

    /// Returns its formulas as one output, in which a further input says whose row each is. Outputs that each have
    /// a loss of their own get the squared one.
    pub fn stacked(&self) -> Output {
        let [_, _, ..] = self.outputs[..] else { return self.outputs[0].clone() };
        let inputs = self.outputs[0].inputs().len();
        let mut data = OwnedData {
            columns: vec![Vec::new(); inputs + 1],
            target: Vec::new(),
            weights: Some(Vec::new()),
            loss: Loss::Squared,
        };
        let mut stacked: Option<Expr> = None;
        for (index, output) in self.outputs.iter().enumerate() {
            data.columns.iter_mut().zip(output.inputs()).for_each(|(all, own)| all.extend(own));
            data.columns[inputs].resize(data.target.len() + output.rows(), index as f64);
            data.target.extend(&output.data.target);
            data.weights.get_or_insert_default().extend((0..output.rows()).map(|row| output.weight(row)));
            let own = formula(output).renumber(|variable| variable + usize::from(variable >= inputs));
            let is_own = Expr::variable(inputs).apply(Op::Equal, &[&Expr::constant(index as f64)]);
            stacked = Some(stacked.map_or(own.clone(), |others| is_own.apply(Op::Where, &[&own, &others])));
        }
        Output::new(Curve::Formula(stacked.expect("there is an output")), data)
    }

    /// Returns its formulas as one model.
    pub fn model(&self) -> Model {
        let stacked = self.stacked();
        Model::new(formula(&stacked), stacked.inputs().len(), self.bounds.clone())
    }

    /// Gives each of the `linear` parameters a value for each of so many `groups`, through an input that is 1 in that
    /// group. For each output, `group_of_row` says which a row is in. The further values follow all the others.
    /// It gives nothing if the formula would then be too large.
    pub fn expanded(&self, linear: &[usize], groups: usize, group_of_row: &[Vec<usize>]) -> Option<Self> {
        let inputs = self.outputs[0].inputs().len();
        let count = self.bounds.len();
        let parameter = |number: usize| Expr::variable(inputs + groups + number);
        let meaning = |variable: usize| {
            let Some(number) = variable.checked_sub(inputs) else { return Expr::variable(variable) };
            let Some(index) = linear.iter().position(|linear| *linear == number) else {
                return parameter(number);
            };
            let further = |group: usize| parameter(count + index * (groups - 1) + group - 1);
            let first = parameter(number) * Expr::variable(inputs);
            (1..groups).fold(first, |sum, group| sum + further(group) * Expr::variable(inputs + group))
        };
        let expanded = |(output, group_of_row): (&Output, &Vec<usize>)| {
            let mut data = OwnedData::clone(&output.data);
            let indicator = |group: usize| group_of_row.iter().map(|own| f64::from(*own == group)).collect();
            data.columns.splice(inputs..inputs, (0..groups).map(indicator));
            Output::new(Curve::Formula(formula(output).substitute(meaning)), data)
        };
        let further = linear.iter().flat_map(|&number| std::iter::repeat_n(self.bounds[number], groups - 1));
        let bounds: Vec<Interval> = self.bounds.iter().copied().chain(further).collect();
        let outputs: Vec<Output> = self.outputs.iter().zip(group_of_row).map(expanded).collect();
        let size: usize = outputs.iter().map(|output| formula(output).size()).sum();
        if bounds.len() > MAX_PARAMETERS || size > MAX_NODES {
            return None;
        }
        Some(Self { outputs, starts: vec![None; bounds.len()], bounds })
    }
}

/// Returns the formula of an output that is known to have one.
pub(super) fn formula(output: &Output) -> &Expr {
    let Curve::Formula(formula) = &output.curve else { unreachable!("a function has its own search") };
    formula
}
