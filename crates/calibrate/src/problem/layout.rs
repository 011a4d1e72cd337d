//! Where each parameter's values stand in the one vector of all values.

use std::ops::Range;

/// A layout lists the parameters in order. One that follows a grouping has a value for each of its groups.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    groupings: Vec<Option<usize>>,
    /// Each parameter's values start here, and the last entry is their count.
    offsets: Vec<usize>,
}

impl Layout {
    /// Each parameter may follow one of the `groupings`, which have these `sizes`.
    pub fn new(groupings: Vec<Option<usize>>, sizes: &[usize]) -> Self {
        let mut offsets = vec![0];
        for (parameter, grouping) in groupings.iter().enumerate() {
            offsets.push(offsets[parameter] + grouping.map_or(1, |grouping| sizes[grouping]));
        }
        Self { groupings, offsets }
    }

    /// Makes a layout of so many parameters, with one value each.
    pub fn shared(parameters: usize) -> Self {
        Self::new(vec![None; parameters], &[])
    }

    /// Returns the numbers of the parameters.
    pub fn parameters(&self) -> Range<usize> {
        0..self.groupings.len()
    }

    /// Returns the number of values.
    pub fn count(&self) -> usize {
        self.offsets[self.groupings.len()]
    }

    /// Returns the grouping that a parameter follows.
    pub fn grouping(&self, parameter: usize) -> Option<usize> {
        self.groupings[parameter]
    }

    /// Returns the places of a parameter's values.
    pub fn places(&self, parameter: usize) -> Range<usize> {
        self.offsets[parameter]..self.offsets[parameter + 1]
    }

    /// Returns the place of a parameter's value for a row, which is in this `group` of each grouping.
    pub fn place(&self, parameter: usize, group: impl Fn(usize) -> usize) -> usize {
        self.offsets[parameter] + self.groupings[parameter].map_or(0, group)
    }

    /// Returns the grouping that has the most values, whose groups are the blocks of the solver.
    pub fn main_grouping(&self) -> Option<usize> {
        self.groupings.iter().flatten().copied().max_by_key(|&grouping| self.count_in(Some(grouping)))
    }

    /// Returns the number of values that belong to no block.
    pub fn border_size(&self) -> usize {
        self.count() - self.main_grouping().map_or(0, |main| self.count_in(Some(main)))
    }

    fn count_in(&self, grouping: Option<usize>) -> usize {
        let following = self.parameters().filter(|&parameter| self.groupings[parameter] == grouping);
        following.map(|parameter| self.places(parameter).len()).sum()
    }
}
