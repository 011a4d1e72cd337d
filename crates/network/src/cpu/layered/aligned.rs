//! Numbers that start on a line of the cache, so that no vector of them lies across two.

use std::ops::{Deref, DerefMut};

const LINE: usize = 64;

pub(super) struct Aligned {
    values: Vec<f32>,
    start: usize,
}

impl Aligned {
    pub fn zeros(count: usize) -> Self {
        let mut values = vec![0.0; count + LINE / size_of::<f32>()];
        let start = values.as_ptr().addr().wrapping_neg() % LINE / size_of::<f32>();
        values.truncate(start + count);
        Self { values, start }
    }
}

impl Deref for Aligned {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values[self.start..]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values[self.start..]
    }
}
