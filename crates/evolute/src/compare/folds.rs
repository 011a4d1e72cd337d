//! Splits the rows into folds, each with its share of every class.

use evolute_core::{Observations, Rng};

use crate::Error;
use crate::data::selection::Selection;
use crate::learn::duplicates;

const MOST_FOLDS: usize = 100;

/// Returns each row's fold, which its copies share.
pub(super) fn assign(
    data: Observations<'_>,
    classes: &[String],
    folds: usize,
    seed: u64,
) -> Result<Vec<usize>, Error> {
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
    let mut order = Rng::stream(seed, &[]).sample(rows, rows);
    let holdout_groups = duplicates::holdout_groups(data, 4 * folds);
    order.retain(|&row| holdout_groups[row] == row);
    if !classes.is_empty() {
        order.sort_by_key(|&row| data.target[row] as usize);
        let members = order.chunk_by(|&a, &b| data.target[a] == data.target[b]);
        if members.filter(|members| members.len() > 1).count() < 2 {
            return Err(Error::Table("folds need two classes that each have two rows or more".to_owned()));
        }
    }
    let mut places = vec![0; rows];
    order.into_iter().enumerate().for_each(|(place, row)| places[row] = place % folds);
    Ok(holdout_groups.into_iter().map(|group| places[group]).collect())
}

/// The rows that one round fits, and those that it predicts.
pub(super) struct Fold<'a> {
    pub all: &'a Selection<'a>,
    /// It may lack some of the classes.
    pub training: Selection<'a>,
    /// These are positions among all the rows. They are in random order, so that the first of them are a fair
    /// sample.
    pub held_out: Vec<usize>,
}

impl<'a> Fold<'a> {
    pub fn new(all: &'a Selection<'a>, places: &[usize], fold: usize) -> Self {
        let (held_out, kept): (Vec<usize>, Vec<usize>) =
            (0..places.len()).partition(|&row| places[row] == fold);
        let order = Rng::stream(0, &[]).sample(held_out.len(), held_out.len());
        Self {
            all,
            training: all.subset(&kept),
            held_out: order.into_iter().map(|at| held_out[at]).collect(),
        }
    }

    /// Widens the probabilities of the classes that training has to those of all classes, with 0 for the
    /// rest.
    pub fn over_all_classes(&self, outputs: Vec<f64>) -> Vec<f64> {
        let all = &self.all.classes;
        let known = &self.training.classes;
        if all.len() == known.len() {
            return outputs;
        }
        let places: Vec<Option<usize>> =
            all.iter().map(|class| known.iter().position(|own| own == class)).collect();
        let rows = outputs.chunks(known.len());
        rows.flat_map(|known| places.iter().map(|place| place.map_or(0.0, |place| known[place]))).collect()
    }
}
