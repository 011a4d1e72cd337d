//! Reads a loss, by name or as a formula, and brings it to the form that the search fits.
//!
//! Each named loss is a formula too, so both run alike. One that is quadratic in the prediction
//! becomes the squared loss with weights. Any other is shifted, row by row, to be 0 at its least.

use evolute_core::{
    Algebra, Backend, Defined, Digits, Expr, GivenLoss, Loss, Lowered, Node, Op, Precision, Program, print,
    print_number, reference,
};
use evolute_cpu::Cpu;
use evolute_gp::median;
use rayon::prelude::*;

use super::formula;
use crate::data::selection::Selection;
use crate::{Error, Table};

const NAMES: &str =
    "squared, absolute, huber, huber(DELTA), relative, logarithmic, quantile(SHARE) and poisson";
/// The most nodes in a loss. Its slope, which every fit runs, may have many times more.
const MOST_NODES: usize = 200;
/// Huber's loss turns linear at this share of the target's spread, unless it is told where.
const HUBER_SHARE: f64 = 0.05;

/// A loss other than the squared one.
pub(crate) struct ParsedLoss {
    text: String,
    /// The formula reads the prediction, the target and the `columns`. There is none yet for `huber` alone.
    expr: Option<Expr>,
    /// The table's columns that it reads.
    pub columns: Vec<usize>,
}

/// The user's loss is `offset` plus `factor` times the one that the search fits.
#[derive(Clone, Copy)]
pub(crate) struct LossScale {
    factor: f64,
    pub offset: f64,
}

impl Default for LossScale {
    fn default() -> Self {
        Self { factor: 1.0, offset: 0.0 }
    }
}

impl LossScale {
    pub fn of(self, searched: f64) -> f64 {
        self.offset + self.factor * searched
    }
}

/// Returns the formula of a loss that is called `text`, if it is a name.
fn named(text: &str) -> Result<Option<String>, Error> {
    let (name, argument) = text.strip_suffix(')').and_then(|call| call.split_once('(')).unwrap_or((text, ""));
    let error = "(prediction - target)";
    Ok(Some(match (name.trim(), argument.trim().parse::<f64>()) {
        ("absolute", _) if argument.is_empty() => format!("abs{error}"),
        ("relative", _) if argument.is_empty() => format!("({error}/target)**2"),
        ("logarithmic", _) if argument.is_empty() => "log(prediction/target)**2".to_owned(),
        // The deviance. The root keeps a prediction from falling below 0 where the count is 0.
        ("poisson", _) if argument.is_empty() => {
            format!("2*({error} - where(target > 0, target*log(prediction/target), 0*sqrt(prediction)))")
        }
        ("huber", Ok(delta)) if delta.is_normal() && delta > 0.0 => {
            format!(
                "where(abs{error} < {delta:e}, 0.5*{error}**2, {delta:e}*(abs{error} - {:e}))",
                delta / 2.0
            )
        }
        ("quantile", Ok(share)) if share > 0.0 && share < 1.0 => {
            format!("max(-{share:e}*{error}, {:e}*{error})", 1.0 - share)
        }
        ("huber", _) => {
            return Err(Error::Option(
                "give huber alone, or with a number above 0 as in huber(0.5)".to_owned(),
            ));
        }
        ("quantile", _) => {
            return Err(Error::Option(
                "give the quantile as a number between 0 and 1, as in quantile(0.9)".to_owned(),
            ));
        }
        _ if text.contains("prediction") => return Ok(None),
        _ => {
            return Err(Error::Option(format!(
                "unknown loss `{}`: the names are {NAMES}, and a formula must read `prediction`",
                text.escape_debug()
            )));
        }
    }))
}

impl ParsedLoss {
    /// Parses a loss by name or as a formula. The squared loss needs no formula, and gives `None`.
    pub fn read(text: &str, defined: &[Defined], table: &Table) -> Result<Option<Self>, Error> {
        let text = text.trim();
        if matches!(text, "squared" | "huber") {
            return Ok((text == "huber").then(|| Self {
                text: text.to_owned(),
                expr: None,
                columns: Vec::new(),
            }));
        }
        let names: Vec<&str> =
            ["prediction", "target"].into_iter().chain(table.names().iter().map(|name| &**name)).collect();
        let expr = formula(named(text)?.as_deref().unwrap_or(text), "the loss", defined, &names)?;
        let expr = Lowered::inline(&expr).expr;
        if expr.size() > MOST_NODES {
            return Err(Error::Formula(format!(
                "the loss has {} nodes, and the most is {MOST_NODES}",
                expr.size()
            )));
        } else if expr.derivative(0).is_none() {
            return Err(Error::Formula(
                "the loss has no slope in `prediction`, so nothing can be fitted to it".to_owned(),
            ));
        } else if expr.derivative(0).is_some_and(|slope| slope.holds_nan()) {
            return Err(Error::Formula(
                "the loss cannot pass `prediction` to `gamma`, `lgamma` or `voigt`, whose slopes have no formula".to_owned(),
            ));
        }
        let mut columns: Vec<usize> = expr.variables().filter_map(|at| at.checked_sub(2)).collect();
        columns.sort_unstable();
        columns.dedup();
        let expr = expr.renumber(|at| at.min(2) + columns.partition_point(|column| column + 2 < at));
        Ok(Some(Self { text: text.to_owned(), expr: Some(expr), columns }))
    }

    /// Returns its text and its formula, with Huber's threshold set from the `target` if it was not given.
    pub fn with_defaults(
        &self,
        target: &[f64],
        table: &Table,
        notes: &mut Vec<String>,
    ) -> Result<(String, Expr), Error> {
        let Some(expr) = &self.expr else {
            let delta: f64 =
                format!("{:.1e}", HUBER_SHARE * spread(target)).parse().expect("it was a number");
            let text = format!("huber({})", print_number(delta, Digits::All));
            notes.push(format!(
                "the loss is {text}: errors beyond a twentieth of the target's spread count linearly"
            ));
            return Self::read(&text, &[], table)?
                .expect("it is not the squared loss")
                .with_defaults(target, table, notes);
        };
        Ok((self.text.clone(), expr.clone()))
    }

    /// Returns what it multiplies a row's weight by, as a formula over `table`: no text if that is a number,
    /// and nothing at all unless it is a quadratic loss whose curvature does not read the target.
    pub fn weight(&self, table: &Table) -> Option<Vec<String>> {
        let curvature =
            self.expr.as_ref().filter(|expr| degree(expr) == 2)?.derivative(0)?.derivative(0)? * 0.5;
        let curvature = Algebra::default().simplify(&curvature);
        let read: Vec<usize> = curvature.variables().map(|at| at.checked_sub(2)).collect::<Option<_>>()?;
        let curvature = curvature.renumber(|at| self.columns[at - 2]);
        Some(Vec::from_iter((!read.is_empty()).then(|| print(&curvature, table.names(), Digits::All))))
    }

    /// Makes it the loss of `selection`, and returns its text with any default written out.
    pub fn apply(
        self,
        selection: &mut Selection<'_>,
        table: &Table,
        notes: &mut Vec<String>,
    ) -> Result<(String, LossScale), Error> {
        let (text, expr) = self.with_defaults(&selection.targets, table, notes)?;
        let fault = |row: usize, what: &str| {
            let place = selection.place(table, row);
            let target = selection.targets[row];
            Error::Table(format!(
                "{place}: where the target is {target}, the loss `{}` {what}",
                text.escape_debug()
            ))
        };
        let refused = |y: &f64| match &*text {
            "poisson" => *y < 0.0,
            "logarithmic" => *y <= 0.0,
            _ => false,
        };
        if let Some(row) = selection.targets.iter().position(refused) {
            return Err(fault(row, "has no value"));
        }
        let rows = RowLosses {
            expr: &expr,
            target: &selection.targets,
            own: selection.loss_columns.iter().map(|own| &**own).collect(),
        };
        let (best, curvatures) =
            if degree(&expr) <= 2 { rows.quadratic_minima()? } else { (rows.minimisers()?, Vec::new()) };
        let least_losses = rows.at(&expr, &best)?;
        if let Some(row) = (0..best.len()).find(|&row| !(best[row] + least_losses[row]).is_finite()) {
            return Err(fault(row, "has no least value that is finite"));
        }
        let typical =
            [best.iter().sum::<f64>() / best.len() as f64, median(best.clone()).unwrap_or_default()];
        let [first, second] = typical.map(|constant| rows.at(&expr, &vec![constant; best.len()]));
        let undefined = |losses: Vec<f64>| losses.iter().position(|loss| !loss.is_finite());
        if let (Some(row), Some(_)) = (undefined(first?), undefined(second?)) {
            return Err(fault(row, &format!("is not finite for the typical prediction {}", typical[0])));
        }

        let weight = |row: usize| selection.row_weights.as_ref().map_or(1.0, |weights| weights[row]);
        let total: f64 = (0..best.len()).map(weight).sum();
        let mean =
            |values: &[f64]| (0..values.len()).map(|row| weight(row) * values[row]).sum::<f64>() / total;
        let loss_scale = LossScale {
            factor: if curvatures.is_empty() { 1.0 } else { mean(&curvatures) },
            offset: mean(&least_losses),
        };
        if curvatures.is_empty() {
            shift(selection, expr, best, least_losses);
        } else {
            if curvatures.iter().any(|curvature| *curvature != curvatures[0]) {
                let least = 1e-100 * loss_scale.factor;
                selection.row_weights =
                    Some((0..best.len()).map(|row| weight(row) * curvatures[row].max(least)).collect());
            }
            selection.targets = best.into();
            selection.loss_columns = Vec::new();
        }
        Ok((text, loss_scale))
    }
}

/// Gives `selection` the `best` predictions as its target, and the loss `expr` less its `floors` there.
fn shift(selection: &mut Selection<'_>, mut expr: Expr, best: Vec<f64>, least_losses: Vec<f64>) {
    let spread = spread(&best);
    let loss_columns = &mut selection.loss_columns;
    if best != *selection.targets {
        expr = expr.renumber(|at| if at == 1 { 2 + loss_columns.len() } else { at });
        loss_columns.push(std::mem::replace(&mut selection.targets, best.into()));
    }
    if least_losses.iter().any(|least_loss| *least_loss != 0.0) {
        expr = expr - Expr::variable(2 + loss_columns.len());
        loss_columns.push(least_losses.into());
    }
    selection.loss = Loss::Given(GivenLoss::new(&expr, loss_columns.len(), spread).into());
}

/// Returns the standard deviation as the middle half of `values` shows it, or else as all do. It is never 0.
fn spread(values: &[f64]) -> f64 {
    let middle = median(values.to_vec()).unwrap_or_default();
    let distances = values.iter().map(|value| (value - middle).abs());
    let spreads = [
        1.4826 * median(distances.clone().collect()).unwrap_or_default(),
        distances.sum::<f64>() / values.len() as f64,
    ];
    spreads.into_iter().chain([middle.abs()]).find(|spread| spread.is_normal()).unwrap_or(1.0)
}

/// Returns the degree of `expr` as a polynomial in the prediction, or more than 2 if it is none.
fn degree(expr: &Expr) -> u32 {
    const NONE: u32 = 3;
    let of_node = |node: Node, below: Vec<(u32, Node)>| {
        let degree = match (node, &below[..]) {
            (Node::Var(at), _) => u32::from(at == 0),
            _ if below.iter().all(|(degree, _)| *degree == 0) => 0,
            (Node::Op(Op::Add | Op::Sub), [a, b]) => a.0.max(b.0),
            (Node::Op(Op::Mul), [a, b]) => a.0 + b.0,
            (Node::Op(Op::Neg), [a]) | (Node::Op(Op::Div), [a, (0, _)]) => a.0,
            (Node::Op(Op::Pow), [a, (_, Node::Const(2.0))]) => 2 * a.0,
            _ => NONE,
        };
        (degree.min(NONE), node)
    };
    expr.fold(of_node).0
}

/// A loss on the rows of a search.
struct RowLosses<'a> {
    expr: &'a Expr,
    target: &'a [f64],
    own: Vec<&'a [f64]>,
}

impl RowLosses<'_> {
    /// Returns the values of `expr`, which reads what the loss does, at these predictions.
    fn at(&self, expr: &Expr, predictions: &[f64]) -> Result<Vec<f64>, Error> {
        let columns = [&[predictions, self.target], &self.own[..]].concat();
        Cpu::best()
            .evaluate(&[Program::compile(expr)], &columns, self.target.len(), Precision::F64)
            .map_err(Error::backend)
    }

    /// Returns, for a quadratic loss, each row's best prediction or NaN, and half its curvature.
    fn quadratic_minima(&self) -> Result<(Vec<f64>, Vec<f64>), Error> {
        let derived = |expr: &Expr| expr.derivative(0).unwrap_or(Expr::constant(0.0));
        let slope = derived(self.expr);
        let slopes = self.at(&slope, self.target)?;
        let curvatures = self.at(&(derived(&slope) * 0.5), self.target)?;
        let flat = curvatures.iter().all(|curvature| *curvature == 0.0);
        let best = |row: usize| match (slopes[row], curvatures[row]) {
            (0.0, curvature) if curvature >= 0.0 && curvature.is_finite() && !flat => self.target[row],
            (slope, curvature) if curvature > 0.0 => self.target[row] - slope / (2.0 * curvature),
            _ => f64::NAN,
        };
        Ok(((0..slopes.len()).map(best).collect(), curvatures))
    }

    /// Returns each row's best prediction, or NaN. It is most often the target.
    fn minimisers(&self) -> Result<Vec<f64>, Error> {
        let spread = spread(self.target);
        let step = |y: f64| 1e-4 * if y == 0.0 { spread } else { spread.min(y.abs()).max(1e-8 * y.abs()) };
        let moved =
            |sign: f64| self.at(self.expr, &Vec::from_iter(self.target.iter().map(|&y| y + sign * step(y))));
        let below = moved(-1.0)?;
        let here = moved(0.0)?;
        let above = moved(1.0)?;
        let best = |row: usize| {
            let y = self.target[row];
            let least = here[row] - 1e-14 * here[row].abs();
            if here[row].is_finite() && !(below[row] < least || above[row] < least) {
                return y;
            }
            let mut values: Vec<f64> =
                [y, y].into_iter().chain(self.own.iter().map(|own| own[row])).collect();
            let loss = |prediction: f64| {
                values[0] = prediction;
                reference::value(self.expr, &values)
            };
            compass_search(loss, y, step(y))
        };
        Ok((0..self.target.len()).into_par_iter().map(best).collect())
    }
}

/// Returns where `loss` is least, by a compass search from near `start`, or NaN if it falls without end.
fn compass_search(mut loss: impl FnMut(f64) -> f64, start: f64, first_step: f64) -> f64 {
    let starts = [start, start + first_step, start - first_step, 1.0, 0.5, 0.0, -1.0];
    let Some((mut at, mut least)) =
        starts.into_iter().map(|at| (at, loss(at))).find(|(_, loss)| loss.is_finite())
    else {
        return f64::NAN;
    };
    let mut step = first_step;
    let size = least.abs();
    for _ in 0..400 {
        let cutoff = least - 1e-15 * least.abs().max(1e-3 * size);
        match [at + step, at - step].into_iter().map(|at| (at, loss(at))).find(|(_, loss)| *loss < cutoff) {
            Some((_, f64::NEG_INFINITY)) => break,
            Some(better) => ((at, least), step) = (better, 2.0 * step),
            None if step < 1e-10 * (at.abs() + first_step) => return at,
            None => step /= 4.0,
        }
    }
    f64::NAN
}
