//! A round trip as an array, which changes by exchanges of two edges.
//!
//! An exchange turns around whichever side is shorter, so the array's direction means nothing.

/// `[a, b, c, d]`, met in that order in one direction or the other: the edges a-b and c-d become a-c and b-d.
pub(crate) type Exchange = [u32; 4];

#[derive(Clone)]
pub(crate) struct Route {
    order: Vec<u32>,
    positions: Vec<u32>,
}

impl Route {
    pub fn new(order: Vec<u32>) -> Self {
        let mut positions = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&city, position)| positions[city as usize] = position);
        Self { order, positions }
    }

    pub fn order(&self) -> &[u32] {
        &self.order
    }

    /// The city after `city`, going forward through the array or backward.
    #[inline]
    pub fn after(&self, city: u32, forward: bool) -> u32 {
        let next = self.position(city) + if forward { 1 } else { self.order.len() - 1 };
        self.order[self.wrapped(next)]
    }

    /// Whether the way from `first` to `last` meets `city`.
    #[inline]
    pub fn between(&self, first: u32, city: u32, last: u32, forward: bool) -> bool {
        let (first, last) = if forward { (first, last) } else { (last, first) };
        self.steps(first, city) <= self.steps(first, last)
    }

    pub fn exchange(&mut self, [a, b, c, d]: Exchange) {
        let [a, b, c, d] = if self.after(a, true) == b { [a, b, c, d] } else { [d, c, b, a] };
        let (count, inside) = (self.order.len(), self.steps(b, c) + 1);
        let (first, last, length) = if 2 * inside <= count { (b, c, inside) } else { (d, a, count - inside) };
        let (mut left, mut right) = (self.position(first), self.position(last));
        for _ in 0..length / 2 {
            let (from_left, from_right) = (self.order[left], self.order[right]);
            (self.order[left], self.order[right]) = (from_right, from_left);
            self.positions[from_right as usize] = left as u32;
            self.positions[from_left as usize] = right as u32;
            left = if left + 1 == count { 0 } else { left + 1 };
            right = if right == 0 { count - 1 } else { right - 1 };
        }
    }

    /// Takes back `exchanges`, which must be the last that were made.
    pub fn undo(&mut self, exchanges: &[Exchange]) {
        exchanges.iter().rev().for_each(|&[a, b, c, d]| self.exchange([a, c, b, d]));
    }

    /// Makes all of `exchanges`, which were found on an earlier route, or none if one no longer fits.
    pub fn replay(&mut self, exchanges: &[Exchange]) -> bool {
        for (done, &[a, b, c, d]) in exchanges.iter().enumerate() {
            if ![true, false]
                .into_iter()
                .any(|forward| self.after(a, forward) == b && self.after(c, forward) == d)
            {
                self.undo(&exchanges[..done]);
                return false;
            }
            self.exchange([a, b, c, d]);
        }
        true
    }

    #[inline]
    fn position(&self, city: u32) -> usize {
        self.positions[city as usize] as usize
    }

    #[inline]
    fn steps(&self, from: u32, to: u32) -> usize {
        self.wrapped(self.position(to) + self.order.len() - self.position(from))
    }

    #[inline]
    fn wrapped(&self, position: usize) -> usize {
        if position < self.order.len() { position } else { position - self.order.len() }
    }
}
