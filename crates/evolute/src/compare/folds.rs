//! Splits the rows into folds, so that no model is scored on what it has in effect seen.
//!
//! By default each fold has its share of every class, and a row's copies go with it. Given groups, a fold is made
//! of whole groups. Given an order, each fold is a later stretch that is predicted from all earlier rows (forward
//! chaining).

use std::cmp::Reverse;

use evolute_core::Rng;

use crate::Error;
use crate::data::sampling::RowSampling;
use crate::data::selection::Selection;
use crate::learn::duplicates;

const MOST_FOLDS: usize = 100;
/// Fewer different rows leave too little to fit.
const LEAST_ROWS: usize = 4;

/// The fold of each row.
pub(super) struct Folds {
    /// A row without a fold is never held out.
    places: Vec<Option<usize>>,
    /// There may be fewer than were asked for, if there are few groups or times.
    pub count: usize,
    /// Whether a fold is predicted from only those before it.
    is_ordered: bool,
}

impl Folds {
    /// Splits the rows of `all` into the `wanted` number of folds, or into fewer with a note.
    pub fn new(
        all: &Selection<'_>,
        wanted: usize,
        seed: u64,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let rows = all.rows();
        if !(2..=MOST_FOLDS).contains(&wanted) {
            return Err(Error::Option(format!(
                "the number of folds must be from 2 to {MOST_FOLDS}, not {wanted}"
            )));
        } else if rows < wanted.max(LEAST_ROWS) {
            return Err(Error::Table(format!(
                "{wanted} folds need {} complete rows, and there are {rows}",
                wanted.max(LEAST_ROWS)
            )));
        }
        let (folds, units) = match &all.sampling {
            RowSampling::Unknown => (Self::of_rows(all, wanted, seed, notes)?, "different rows"),
            RowSampling::Groups(codes) => (Self::of_groups(all, codes, wanted, seed)?, "groups"),
            RowSampling::Ordered(times) => (Self::in_order(all, times, wanted)?, "different times"),
        };
        if folds.count < wanted {
            notes.push(format!("there are too few {units} for {wanted} folds, so there are {}", folds.count));
        }
        Ok(folds)
    }

    /// Deals the different rows of each class to the folds in turn.
    fn of_rows(
        all: &Selection<'_>,
        wanted: usize,
        seed: u64,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let rows = all.rows();
        let originals = all.with_observations(duplicates::copies).unwrap_or_else(|| {
            notes.push(
                "the columns have so few values that rows are equal by chance, so they count as no copies"
                    .to_owned(),
            );
            (0..rows).collect()
        });
        let mut order = Rng::stream(seed, &[]).sample(rows, rows);
        order.retain(|&row| originals[row] == row);
        let distinct = order.len();
        if !all.classes.is_empty() {
            order.sort_by_key(|&row| all.targets[row] as usize);
            let members = order.chunk_by(|&a, &b| all.targets[a] == all.targets[b]);
            if members.filter(|members| members.len() > 1).count() < 2 {
                return Err(Error::Table(
                    "folds need two classes that each have two different rows or more".to_owned(),
                ));
            }
        }
        if distinct < LEAST_ROWS {
            return Err(Error::Table(format!(
                "folds need {LEAST_ROWS} different rows, since copies are held out together, and there are {distinct}"
            )));
        }
        if 2 * distinct <= rows {
            notes.push(format!(
                "only {distinct} of the {rows} rows differ; copies share a fold, so the scores are for rows unlike any in training"
            ));
        }
        let count = wanted.min(distinct);
        let mut places = vec![0; rows];
        order.into_iter().enumerate().for_each(|(place, row)| places[row] = place % count);
        Ok(Self {
            places: originals.into_iter().map(|row| Some(places[row])).collect(),
            count,
            is_ordered: false,
        })
    }

    /// Gives each group, from the largest, to the fold that has the fewest rows of its first row's class.
    fn of_groups(all: &Selection<'_>, codes: &[f64], wanted: usize, seed: u64) -> Result<Self, Error> {
        let rows = all.rows();
        let mut order = Rng::stream(seed, &[]).sample(rows, rows);
        order.sort_by_key(|&row| codes[row] as usize);
        let groups: Vec<&[usize]> = order.chunk_by(|&a, &b| codes[a] == codes[b]).collect();
        let mut turns = Rng::stream(seed, &[1]).sample(groups.len(), groups.len());
        turns.sort_by_key(|&group| Reverse(groups[group].len()));

        let count = wanted.min(groups.len());
        let mut places = vec![None; rows];
        let mut sizes = vec![0; count];
        let mut sizes_by_class = vec![vec![0; count]; all.classes.len().max(1)];
        for group in turns.into_iter().map(|group| groups[group]) {
            let class = if all.classes.is_empty() { 0 } else { all.targets[group[0]] as usize };
            let own = &mut sizes_by_class[class];
            let fold = (0..count).min_by_key(|&fold| (own[fold], sizes[fold])).expect("there are groups");
            own[fold] += group.len();
            sizes[fold] += group.len();
            group.iter().for_each(|&row| places[row] = Some(fold));
        }
        if !(0..count).all(|fold| can_fit(all, (0..rows).filter(|&row| places[row] != Some(fold)))) {
            return Err(Error::Table(format!(
                "without one fold's groups there would be only one {} to fit: more groups are needed",
                if all.classes.is_empty() { "row" } else { "class" }
            )));
        }
        Ok(Self { places, count, is_ordered: false })
    }

    /// Cuts the rows into stretches of about equal length, of which the first is only fitted. Rows of one time
    /// stay together.
    fn in_order(all: &Selection<'_>, times: &[f64], wanted: usize) -> Result<Self, Error> {
        let rows = all.rows();
        let mut order = Vec::from_iter(0..rows);
        order.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
        let end_of_time = |at: usize| order.partition_point(|&row| times[row] <= times[order[at - 1]]);
        let second_class = order.iter().position(|&row| all.targets[row] != all.targets[order[0]]);
        let least = if all.classes.is_empty() { 2 } else { second_class.map_or(rows, |at| at + 1) };
        let mut start = end_of_time((rows / (wanted + 1)).max(least));
        let mut places = vec![None; rows];
        let mut count = 0;
        while start < rows {
            let end = end_of_time(start + ((rows - start) / (wanted - count)).max(1));
            order[start..end].iter().for_each(|&row| places[row] = Some(count));
            start = end;
            count += 1;
        }
        if count == 0 {
            return Err(Error::Table(format!(
                "no rows are left to predict after the first two {} in the order",
                if all.classes.is_empty() { "rows and all of their time" } else { "classes have appeared" }
            )));
        }
        Ok(Self { places, count, is_ordered: true })
    }

    /// Returns the fold of this `number`, from 0.
    pub fn get<'a>(&self, all: &'a Selection<'a>, number: usize) -> Fold<'a> {
        let rows = || 0..self.places.len();
        let held_out: Vec<usize> = rows().filter(|&row| self.places[row] == Some(number)).collect();
        let is_fitted = |place: usize| if self.is_ordered { place < number } else { place != number };
        let fitted: Vec<usize> = rows().filter(|&row| self.places[row].is_none_or(is_fitted)).collect();
        let order = Rng::stream(0, &[]).sample(held_out.len(), held_out.len());
        Fold {
            all,
            training: all.subset(&fitted),
            held_out: order.into_iter().map(|at| held_out[at]).collect(),
        }
    }
}

/// Returns whether a model can be fitted to these `rows`, which takes two of them, and two classes if there are any.
fn can_fit(all: &Selection<'_>, mut rows: impl Iterator<Item = usize>) -> bool {
    let Some(first) = rows.next() else { return false };
    rows.any(|row| all.classes.is_empty() || all.targets[row] != all.targets[first])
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

impl Fold<'_> {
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
