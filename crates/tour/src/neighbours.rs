//! Candidate lists: the few cities to which an edge from each city is ever tried.
//!
//! The nearest cities alone would leave clusters unconnected, so a list also has the nearest in each
//! quadrant around its city. Both come from a k-d tree.

use evolute_core::Halt;
use rayon::prelude::*;

use crate::Cities;

const CANDIDATES: usize = 12;
const LEAF: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Neighbour {
    pub city: u32,
    pub distance: f64,
}

/// A list of one length for each city, nearest first.
pub(crate) struct Neighbours {
    pub width: usize,
    pub all: Vec<Neighbour>,
}

impl Neighbours {
    /// There are none if `halt` comes first.
    pub fn new(cities: &Cities, halt: &Halt) -> Option<Self> {
        let count = cities.count() as u32;
        let tree = cities.points().map(|points| Tree::new(points, &mut (0..count).collect::<Vec<_>>()));
        // A matrix has no quadrants, and makes up for them by length.
        let width = (cities.count() - 1).min(if tree.is_some() { CANDIDATES } else { 2 * CANDIDATES });
        let list = |city: u32| {
            let others = match tree.as_ref().zip(cities.points()) {
                Some((tree, points)) => tree.candidates(points, city, width),
                None => (0..count).filter(|&other| other != city).collect(),
            };
            let mut list: Vec<_> = others
                .into_iter()
                .map(|other| Neighbour { city: other, distance: cities.distance(city, other) })
                .collect();
            list.sort_by(|a, b| a.distance.total_cmp(&b.distance));
            list.truncate(width);
            list
        };
        let all: Vec<Neighbour> =
            (0..count).into_par_iter().filter(|_| !halt.is_due()).flat_map_iter(list).collect();
        (all.len() == cities.count() * width).then_some(Self { width, all })
    }

    #[inline]
    pub fn of(&self, city: u32) -> &[Neighbour] {
        &self.all[city as usize * self.width..][..self.width]
    }
}

/// A rough tour that takes next to no time: near cities are mostly near in it.
pub(crate) fn in_tree_order(cities: &Cities) -> Vec<u32> {
    let mut order: Vec<u32> = (0..cities.count() as u32).collect();
    if let Some(points) = cities.points() {
        Tree::new(points, &mut order);
    }
    order
}

struct Tree {
    low: [f64; 3],
    high: [f64; 3],
    content: Content,
}

enum Content {
    Cities(Vec<u32>),
    Halves(Box<[Tree; 2]>),
}

/// A search for the cities nearest to one.
struct Query<'a> {
    points: &'a [[f64; 3]],
    city: u32,
    /// A bit for each axis: whether to look above the city's coordinate or not.
    orthant: Option<usize>,
    wanted: usize,
    /// With their squared distances, nearest first.
    found: Vec<(f64, u32)>,
}

impl Tree {
    /// It leaves `cities` in the order of its leaves.
    fn new(points: &[[f64; 3]], cities: &mut [u32]) -> Self {
        let along = |axis: usize| cities.iter().map(move |&city| points[city as usize][axis]);
        let low = [0, 1, 2].map(|axis| along(axis).fold(f64::INFINITY, f64::min));
        let high = [0, 1, 2].map(|axis| along(axis).fold(f64::NEG_INFINITY, f64::max));
        if cities.len() <= LEAF {
            return Self { low, high, content: Content::Cities(cities.to_vec()) };
        }
        let widest = (0..3).max_by(|&a, &b| (high[a] - low[a]).total_cmp(&(high[b] - low[b]))).unwrap_or(0);
        let half = cities.len() / 2;
        cities.select_nth_unstable_by(half, |&a, &b| {
            points[a as usize][widest].total_cmp(&points[b as usize][widest])
        });
        let (first, second) = cities.split_at_mut(half);
        Self {
            low,
            high,
            content: Content::Halves(Box::new([Self::new(points, first), Self::new(points, second)])),
        }
    }

    fn candidates(&self, points: &[[f64; 3]], city: u32, width: usize) -> Vec<u32> {
        let nearest = |orthant, wanted| {
            let mut query = Query { points, city, orthant, wanted, found: Vec::with_capacity(wanted + 1) };
            query.search(self);
            query.found.into_iter().map(|(_, city)| city)
        };
        let (orthants, each) = if self.low[2] == self.high[2] { (4, 2) } else { (8, 1) };
        let mut list: Vec<u32> = (0..orthants).flat_map(|orthant| nearest(Some(orthant), each)).collect();
        for other in nearest(None, width) {
            if list.len() < width && !list.contains(&other) {
                list.push(other);
            }
        }
        list
    }
}

impl Query<'_> {
    fn search(&mut self, tree: &Tree) {
        match &tree.content {
            Content::Cities(cities) => {
                for &city in cities {
                    let point = self.points[city as usize];
                    let square = self.square(point, point);
                    if square < self.bar() && city != self.city {
                        self.found
                            .insert(self.found.partition_point(|found| found.0 <= square), (square, city));
                        self.found.truncate(self.wanted);
                    }
                }
            }
            Content::Halves(halves) => {
                let squares = halves.each_ref().map(|half| self.square(half.low, half.high));
                for half in if squares[0] <= squares[1] { [0, 1] } else { [1, 0] } {
                    if squares[half] < self.bar() {
                        self.search(&halves[half]);
                    }
                }
            }
        }
    }

    fn bar(&self) -> f64 {
        if self.found.len() < self.wanted {
            f64::INFINITY
        } else {
            self.found.last().map_or(0.0, |found| found.0)
        }
    }

    /// The squared distance to a box, or infinity if it misses the orthant.
    fn square(&self, low: [f64; 3], high: [f64; 3]) -> f64 {
        let point = self.points[self.city as usize];
        let gap = |axis: usize| match self.orthant.map(|orthant| orthant >> axis & 1 == 1) {
            Some(true) if high[axis] <= point[axis] => f64::INFINITY,
            Some(false) if low[axis] > point[axis] => f64::INFINITY,
            _ => (low[axis] - point[axis]).max(point[axis] - high[axis]).max(0.0),
        };
        (0..3).map(|axis| gap(axis).powi(2)).sum()
    }
}
