//! 2-opt and Or-opt over candidate lists, around the cities whose edges have changed.
//!
//! Or-opt here moves a stretch of any length, either way round, which makes it all of 3-opt. Cities
//! are numbered as by Lin and Kernighan (1973): t1-t2, t3-t4 and t5-t6 go, and t2-t3, t4-t5 and the
//! edge back to t1 come.

use std::collections::VecDeque;

use evolute_core::Halt;

use crate::Cities;
use crate::neighbours::Neighbours;
use crate::route::{Exchange, Route};

/// A gain below this share of the edges that it removes may be rounding, and could be had for ever.
pub(crate) const ROUNDING: f64 = 1e-12;
/// A descent looks for a halt after this many cities.
const HALT_INTERVAL: usize = 64;

/// A route, with a record of what has been done to it.
pub(crate) struct Editor<'a> {
    cities: &'a Cities,
    neighbours: &'a Neighbours,
    pub route: Route,
    pub exchanges: Vec<Exchange>,
    /// How much shorter the exchanges have made the route.
    pub gain: f64,
    waiting: VecDeque<u32>,
    is_waiting: Vec<bool>,
}

impl<'a> Editor<'a> {
    pub fn new(cities: &'a Cities, neighbours: &'a Neighbours, route: Route) -> Self {
        let is_waiting = vec![false; cities.count()];
        Self {
            cities,
            neighbours,
            route,
            exchanges: Vec::new(),
            gain: 0.0,
            waiting: VecDeque::new(),
            is_waiting,
        }
    }

    pub fn exchange(&mut self, exchange: Exchange) {
        let ([a, b, c, d], distance) = (exchange, |from, to| self.cities.distance(from, to));
        self.gain += (distance(a, b) + distance(c, d)) - (distance(a, c) + distance(b, d));
        self.route.exchange(exchange);
        self.exchanges.push(exchange);
        exchange.into_iter().for_each(|city| self.wake(city));
    }

    /// Returns to the first route.
    pub fn reset(&mut self) {
        self.route.undo(&self.exchanges);
        self.exchanges.clear();
        self.gain = 0.0;
    }

    /// Has the next descent look at the edges of `city`.
    pub fn wake(&mut self, city: u32) {
        if !std::mem::replace(&mut self.is_waiting[city as usize], true) {
            self.waiting.push_back(city);
        }
    }

    /// Makes moves until none of the waiting cities has one that gains, or `halt` is due.
    pub fn descend(&mut self, halt: &Halt) {
        for examined in 1_usize.. {
            if examined.is_multiple_of(HALT_INTERVAL) && halt.is_due() {
                break;
            }
            let Some(city) = self.waiting.pop_front() else { break };
            self.is_waiting[city as usize] = false;
            if !self.improve(city, true) {
                self.improve(city, false);
            }
        }
    }

    /// Makes the first move that gains and removes the edge before `t2`, and says whether there was one.
    fn improve(&mut self, t2: u32, forward: bool) -> bool {
        let (route, cities, neighbours) = (&self.route, self.cities, self.neighbours);
        let (after, before) = (|city| route.after(city, forward), |city| route.after(city, !forward));
        let t1 = before(t2);
        let first = cities.distance(t1, t2);
        for third in neighbours.of(t2).iter().take_while(|third| third.distance < first) {
            let t3 = third.city;
            if t3 == after(t2) {
                continue;
            }
            for (t4, closes) in [(before(t3), true), (after(t3), false)] {
                let removed = first + cities.distance(t3, t4);
                let gains = |removed: f64, added: f64| added < removed * (1.0 - ROUNDING);
                if closes && gains(removed, third.distance + cities.distance(t4, t1)) {
                    return self.make(&[[t1, t2, t4, t3]]);
                }
                for fifth in
                    neighbours.of(t4).iter().take_while(|fifth| third.distance + fifth.distance < removed)
                {
                    let t5 = fifth.city;
                    if t4 == t1 || t5 == t1 || t5 == after(t4) || t5 == before(t4) {
                        continue;
                    }
                    let gains_with = |t6: u32| {
                        gains(
                            removed + cities.distance(t5, t6),
                            third.distance + fifth.distance + cities.distance(t6, t1),
                        )
                    };
                    let inside = route.between(t2, t5, t3, forward);
                    if closes {
                        let t6 = if inside { after(t5) } else { before(t5) };
                        if gains_with(t6) {
                            return self.make(&[[t1, t2, t4, t3], [t1, t4, t6, t5]]);
                        }
                    } else if inside {
                        let (later, earlier) = (after(t5), before(t5));
                        if gains_with(later) {
                            return self.make(&[[t1, t2, t3, t4], [t1, t3, later, t5], [t3, t5, t2, t4]]);
                        }
                        if t5 != t2 && gains_with(earlier) {
                            return self.make(&[[t1, t2, earlier, t5], [t2, t5, t3, t4]]);
                        }
                    }
                }
            }
        }
        false
    }

    fn make(&mut self, exchanges: &[Exchange]) -> bool {
        exchanges.iter().for_each(|&exchange| self.exchange(exchange));
        true
    }
}
