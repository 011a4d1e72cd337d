//! The covariance of a fit's values from its slopes, and the directions that the data leave open.

use evolute_core::dot;

use super::factor::CovarianceFactor;
use crate::Warning;
use crate::scatter::Fitted;
use crate::solve::border::Solution;
use crate::solve::objective::Objective;
use crate::solve::partition::Partition;
use crate::solve::svd::Svd;
use crate::solve::triangle::norm;

/// A value has a part in an open direction if its share of that direction's length is above this.
const INVOLVED: f64 = 1e-5;
/// Two values are almost redundant if their correlation is beyond this.
const CORRELATED: f64 = 0.999;

/// A direction is a change in the values at some places.
type Direction = Vec<(usize, f64)>;

pub(crate) struct Linearisation {
    /// It is the pseudo-inverse of `J'J`, until it is scaled by the variance.
    pub factor: CovarianceFactor,
    /// This is the number of independent values.
    pub rank: usize,
    /// This has the length of each value's column of the Jacobian.
    pub lengths: Vec<f64>,
    /// A move along these changes no prediction.
    open_directions: Vec<Direction>,
    border: Vec<usize>,
}

impl Linearisation {
    /// Linearises at `solution`. The number of the border's `redundant` directions may be known already.
    pub fn of(
        objective: &Objective<'_>,
        partition: &Partition,
        solution: &Solution,
        redundant: Option<usize>,
    ) -> Self {
        let Solution { values, border, blocks, .. } = solution;
        let is_free = |place: usize| !objective.domains[place].is_at_bound(values[place]);
        let own = partition.own.len();
        let mut lengths = vec![0.0; values.len()];
        let mut block_of = vec![0; values.len()];
        for (column, &place) in partition.border.iter().enumerate() {
            let coupled = blocks.iter().map(|(_, triangle)| triangle.length(own + column));
            lengths[place] = norm(coupled.chain([border.length(column)]).collect::<Vec<_>>().into_iter());
        }
        // A column is measured against its whole length, of which the blocks may have explained all but rounding.
        let free: Vec<usize> =
            (0..border.count()).filter(|&column| is_free(partition.border[column])).collect();
        let places: Vec<usize> = free.iter().map(|&column| partition.border[column]).collect();
        let svd = Svd::of_columns(
            &free,
            |column| border.column(column).collect(),
            |column| lengths[partition.border[column]],
        );
        let shared = redundant
            .map_or(svd.rank(objective.resolution()), |redundant| free.len().saturating_sub(redundant));

        // The projection on the null space keeps apart the sets of values that have nothing to do with each other.
        let projection = |a: usize, b: usize| {
            (shared..free.len()).map(|at| svd.right[(a, at)] * svd.right[(b, at)]).sum::<f64>()
        };
        let mut open_directions: Vec<Direction> = Vec::new();
        for a in (0..free.len()).filter(|&a| projection(a, a) > INVOLVED * INVOLVED) {
            let share = |b: usize| projection(a, b) / projection(a, a).sqrt();
            let involved = (0..free.len()).filter(|&b| share(b).abs() > INVOLVED);
            open_directions.push(involved.map(|b| (places[b], share(b) / svd.lengths[b])).collect());
        }
        let in_border = open_directions.clone();

        for (index, block) in partition.blocks.iter().enumerate() {
            partition.places(objective.layout, block).for_each(|place| block_of[place] = index);
        }
        let mut factor = CovarianceFactor::zeros(block_of, shared, own);
        for (index, &place) in places.iter().enumerate() {
            for (variable, loading) in factor.of_mut(place)[..shared].iter_mut().enumerate() {
                *loading = svd.right[(index, variable)] / svd.values[variable] / svd.lengths[index];
            }
        }
        let by_variable =
            |variable: usize| partition.border.iter().map(|&place| factor.of(place)[variable]).collect();
        let border_loadings: Vec<Vec<f64>> = (0..shared).map(by_variable).collect();

        let mut rank = shared;
        let mut changes = vec![0.0; own];
        for (block, (_, triangle)) in partition.blocks.iter().zip(blocks) {
            let places = partition.places(objective.layout, block);
            places.clone().enumerate().for_each(|(column, place)| lengths[place] = triangle.length(column));
            rank += triangle.rank();
            // This sets the changes in its own values that best make up for these changes in each row of its factor.
            let follow = |changes: &mut [f64], of_row: &dyn Fn(usize) -> f64| {
                changes.iter_mut().enumerate().for_each(|(row, change)| *change = -of_row(row));
                triangle.solve(changes);
            };
            for variable in 0..shared + own {
                follow(&mut changes, &|row| match border_loadings.get(variable) {
                    Some(loadings) => dot(&triangle.row(row)[own..], loadings),
                    None => f64::from(shared + row == variable),
                });
                places
                    .clone()
                    .zip(&changes)
                    .for_each(|(place, change)| factor.of_mut(place)[variable] = *change);
            }
            let involved = |changes: &[f64], length: f64| {
                let moved = places.clone().zip(changes.iter().copied());
                moved
                    .filter(|&(place, change)| (change * lengths[place]).abs() > INVOLVED * length)
                    .collect::<Direction>()
            };
            for (index, direction) in in_border.iter().enumerate() {
                let coupled = |row| {
                    direction
                        .iter()
                        .map(|&(place, change)| triangle.at(row, partition.columns[place]) * change)
                        .sum()
                };
                follow(&mut changes, &coupled);
                open_directions[index].extend(involved(&changes, (blocks.len() as f64).recip()));
            }
            for (column, place) in
                places.clone().enumerate().filter(|&(at, place)| triangle.at(at, at) == 0.0 && is_free(place))
            {
                follow(&mut changes, &|row| triangle.at(row, column));
                open_directions.push([involved(&changes, lengths[place]), vec![(place, 1.0)]].concat());
            }
        }
        factor.leave_open(&open_directions);
        Self { factor, rank, lengths, open_directions, border: places }
    }

    /// Returns the standard error of a function that has this `gradient`, unless the data leave it open.
    pub fn error_of(&self, gradient: &[(usize, f64)]) -> Option<f64> {
        Some(self.factor.propagate(gradient)).filter(|error| error.is_finite())
    }

    /// Returns the standard error of one value, unless the data leave it open.
    pub fn error(&self, place: usize) -> Option<f64> {
        Some(self.factor.error(place)).filter(|error| error.is_finite() && !self.factor.is_open(place))
    }

    /// Returns the reasons not to take some of the `fitted` values as they stand.
    pub fn warnings(&self, fitted: &Fitted<'_>) -> Vec<Warning> {
        let values = &fitted.solution.values;
        let supports =
            self.open_directions.iter().map(|direction| direction.iter().map(|(place, _)| *place).collect());
        let is_loose =
            |place: &usize| self.error(*place).is_some_and(|error| 3.0 * error > values[*place].abs());
        let moved = fitted.found.origins.as_ref().map_or(&[][..], |origins| &origins.moved);
        let is_unmoved =
            |place: &usize| !moved.iter().any(|&moved| fitted.objective.layout.places(moved).contains(place));
        let loose: Vec<usize> = self.border.iter().copied().filter(is_loose).filter(is_unmoved).collect();
        let partners = |&a: &usize| {
            loose.iter().copied().filter(|&b| self.factor.correlation(a, b).abs() > CORRELATED).collect()
        };
        let correlated =
            joined(loose.iter().map(partners), values.len()).into_iter().filter(|set| set.len() > 1);

        let mut warnings: Vec<Warning> =
            joined(supports, values.len()).into_iter().map(Warning::Redundant).collect();
        warnings.extend(correlated.map(Warning::Correlated));
        let domains = fitted.objective.domains.iter().zip(values).enumerate();
        let at_bound = domains.filter(|(_, (domain, value))| !domain.is_held && domain.is_at_bound(**value));
        warnings.extend(at_bound.map(|(place, _)| Warning::AtBound(place)));
        warnings
    }
}

/// Returns the unions of those `sets` of places, among so many, that overlap.
fn joined(sets: impl Iterator<Item = Vec<usize>>, places: usize) -> Vec<Vec<usize>> {
    let mut unions: Vec<Vec<usize>> = Vec::new();
    let mut union_of: Vec<Option<usize>> = vec![None; places];
    for mut set in sets {
        for index in 0..set.len() {
            if let Some(earlier) = union_of[set[index]] {
                set.append(&mut unions[earlier]);
            }
        }
        set.sort_unstable();
        set.dedup();
        set.iter().for_each(|&place| union_of[place] = Some(unions.len()));
        unions.push(set);
    }
    unions.retain(|union| !union.is_empty());
    unions
}
