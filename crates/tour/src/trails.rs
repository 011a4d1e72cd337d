//! The pheromone on each candidate edge, kept between a lower and an upper limit.

use evolute_core::Rng;

use crate::neighbours::Neighbours;
use crate::route::Route;

const EVAPORATION: f32 = 0.2;
/// As a share of the upper limit. The usual 1/2n suits an ant that has a whole tour in which to
/// stray. These ants must stray several times within one neighbourhood, or local search undoes it.
const LOWER_LIMIT: f32 = 0.25;

pub(crate) struct Trails {
    /// As shares of the upper limit.
    levels: Vec<f32>,
    /// 1 over the squared distance, in proportion to the other edges of the same city.
    nearness: Vec<f32>,
}

impl Trails {
    /// Every trail starts at the upper limit.
    pub fn new(neighbours: &Neighbours) -> Self {
        let nearness = neighbours.all.chunks(neighbours.width.max(1)).flat_map(|list| {
            // Keeps an edge of length 0 from taking every ant.
            let least = (0.01 * list[list.len() / 2].distance).max(f64::MIN_POSITIVE);
            list.iter().map(move |to| (least / (least + to.distance)).powi(2) as f32)
        });
        Self { levels: vec![1.0; neighbours.all.len()], nearness: nearness.collect() }
    }

    /// Evaporates every trail, and lays what was lost on the edges of `route`.
    pub fn update(&mut self, neighbours: &Neighbours, route: &Route) {
        for (levels, city) in self.levels.chunks_mut(neighbours.width).zip(0..) {
            let (next, previous) = (route.after(city, true), route.after(city, false));
            for (level, to) in levels.iter_mut().zip(neighbours.of(city)) {
                let laid = f32::from((to.city == next) | (to.city == previous));
                *level = (*level + EVAPORATION * (laid - *level)).max(LOWER_LIMIT);
            }
        }
    }

    /// Where an ant at `city` goes next, unless it has `visited` every candidate.
    pub fn choose(&self, neighbours: &Neighbours, city: u32, visited: &[bool], rng: &mut Rng) -> Option<u32> {
        let first = city as usize * neighbours.width;
        let weights = self.levels[first..]
            .iter()
            .zip(&self.nearness[first..])
            .map(|(level, nearness)| level * nearness);
        let mut open = neighbours.of(city).iter().zip(weights).filter(|(to, _)| !visited[to.city as usize]);
        let mut rest = rng.uniform(0.0, 1.0) as f32 * open.clone().map(|(_, weight)| weight).sum::<f32>();
        let reached = open.find(|(_, weight)| {
            rest -= weight;
            rest <= 0.0
        });
        reached.map(|(to, _)| to.city)
    }
}
