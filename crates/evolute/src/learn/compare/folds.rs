//! Splits the rows into folds, each with its share of every class.

use evolute_core::{Data, Loss, Rng};

use crate::learn::{copies, quality};
use crate::{Error, Table};

const MOST_FOLDS: usize = 100;
pub(super) const TARGET: &str = "target";
pub(super) const WEIGHTS: &str = "weight";

/// Each row's fold, which its copies share.
pub(super) fn deal(data: Data<'_>, classes: &[String], folds: usize, seed: u64) -> Result<Vec<usize>, Error> {
    let rows = data.target.len();
    if !(2..=MOST_FOLDS).contains(&folds) {
        return Err(Error::Option(format!(
            "the number of folds must be from 2 to {MOST_FOLDS}, not {folds}"
        )));
    } else if rows < folds.max(4) {
        return Err(Error::Table(format!(
            "{folds} folds need {} complete rows, and there are {rows}",
            folds.max(4)
        )));
    }
    let (mut order, originals) =
        (Rng::stream(seed, &[]).sample(rows, rows), copies::originals(data, 4 * folds));
    order.retain(|&row| originals[row] == row);
    if !classes.is_empty() {
        order.sort_by_key(|&row| data.target[row] as usize);
        let members = order.chunk_by(|&a, &b| data.target[a] == data.target[b]);
        if members.filter(|members| members.len() > 1).count() < 2 {
            return Err(Error::Table("folds need two classes that each have two rows or more".to_owned()));
        }
    }
    let mut places = vec![0; rows];
    order.into_iter().enumerate().for_each(|(place, row)| places[row] = place % folds);
    Ok(originals.into_iter().map(|original| places[original]).collect())
}

/// The rows that one round fits, and those that it predicts.
pub(super) struct Fold {
    /// The inputs, [`TARGET`], which holds numbers even for classes, and perhaps [`WEIGHTS`].
    pub training: Table,
    /// The inputs.
    pub test: Table,
    /// The rows of `test` among all.
    pub held_out: Vec<usize>,
    /// Of the whole table. The fold may lack some.
    pub classes: usize,
    pub weighted: bool,
}

impl Fold {
    pub fn new(data: Data<'_>, classes: usize, places: &[usize], fold: usize) -> Result<Self, Error> {
        let (held_out, kept): (Vec<usize>, Vec<usize>) =
            (0..places.len()).partition(|&row| places[row] == fold);
        let table = |columns: &[(String, &[f64])], rows: &[usize]| {
            Table::from_columns(
                columns.iter().map(|(name, all)| (name, rows.iter().map(|&row| all[row]).collect())),
            )
        };
        let mut columns: Vec<_> =
            data.columns.iter().zip(0..).map(|(&all, place)| (format!("x{place}"), all)).collect();
        let test = table(&columns, &held_out)?;
        columns.push((TARGET.to_owned(), data.target));
        columns.extend(data.weights.map(|weights| (WEIGHTS.to_owned(), weights)));
        Ok(Self {
            training: table(&columns, &kept)?,
            test,
            held_out,
            classes,
            weighted: data.weights.is_some(),
        })
    }

    /// Calls `work` with the training rows, and the inputs of the others.
    pub fn with_data<R>(&self, work: impl FnOnce(Data<'_>, &[&[f64]]) -> R) -> R {
        let (training, test) = (columns(&self.training), columns(&self.test));
        let (columns, rest) = training.split_at(test.len());
        work(Data { columns, target: rest[0], weights: rest.get(1).copied(), loss: &Loss::Squared }, &test)
    }

    /// What the best constant gives on any row.
    pub fn constant(&self) -> Vec<f64> {
        self.with_data(|data, _| quality::constant(data, self.classes).0)
    }
}

fn columns(table: &Table) -> Vec<&[f64]> {
    (0..table.columns().len()).map(|column| table.numbers(column).expect("a fold holds numbers")).collect()
}
