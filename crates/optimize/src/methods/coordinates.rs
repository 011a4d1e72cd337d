//! A global search along one coordinate at a time, which solves separable problems outright.
//!
//! It samples a coordinate's whole range, and then ever narrower windows around the best value.
//! Sweeps go on while they keep making long moves, and fewer of them than the sweep before.

use evolute_core::Generation;
use serde::{Deserialize, Serialize};

use crate::method::{Context, Evaluated, Method, Status};
use crate::ranking::score::Score;

const SAMPLES: usize = 16;
const WINDOWS: i32 = 7;
const NARROWING: f64 = 0.35;
/// This is the share of its range past which a coordinate has probably changed valleys.
const LONG_MOVE: f64 = 0.003;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Coordinates {
    point: Vec<f64>,
    score: Score,
    coordinate: usize,
    window: i32,
    /// This says where the present coordinate was before its first window.
    origin: f64,
    long_moves: usize,
    earlier_long_moves: Option<usize>,
}

impl Coordinates {
    pub fn new(point: Vec<f64>) -> Self {
        Self {
            origin: point[0],
            point,
            score: Score::WORST,
            coordinate: 0,
            window: 0,
            long_moves: 0,
            earlier_long_moves: None,
        }
    }
}

impl Method for Coordinates {
    fn ask(&mut self, context: &mut Context<'_>, points: &mut Vec<f64>) -> Option<Generation> {
        let Context { space, rng, .. } = context;
        let (at, x) = (self.coordinate, self.point[self.coordinate]);
        let reach = space.width(at) * NARROWING.powi(self.window) / if self.window == 0 { 1.0 } else { 2.0 };
        let (from, to) = ((x - reach).max(space.from[at]), (x + reach).min(space.to[at]));
        points.clear();
        for sample in 0..SAMPLES {
            points.extend_from_slice(&self.point);
            let share = (sample as f64 + rng.uniform(0.0, 1.0)) / SAMPLES as f64;
            points[sample * self.point.len() + at] = space.clamp(at, from + share * (to - from));
        }
        None
    }

    fn tell(&mut self, context: &mut Context<'_>, evaluated: &Evaluated<'_>) -> Status {
        let n = self.point.len();
        let at = self.coordinate;
        let best = context.level.best(evaluated.scores);
        if context.level.beats(evaluated.scores[best], self.score) {
            self.point[at] = evaluated.points[best * n + at];
            self.score = evaluated.scores[best];
        }
        let width = context.space.width(at);
        let spacing = width * NARROWING.powi(self.window) / SAMPLES as f64;
        self.window += 1;
        // Every whole number near the best has been tried once the samples are this dense.
        if self.window < WINDOWS && 2.0 * spacing > context.space.integer_step(at, self.point[at]) {
            return Status::Running;
        }
        self.long_moves += usize::from((self.point[at] - self.origin).abs() > LONG_MOVE * width);
        self.coordinate = (at + 1) % n;
        self.window = 0;
        self.origin = self.point[self.coordinate];
        if self.coordinate > 0 {
            return Status::Running;
        }
        let moves = std::mem::take(&mut self.long_moves);
        let earlier = self.earlier_long_moves.replace(moves);
        Status::finished_if(moves == 0 || earlier.is_some_and(|earlier| 4 * moves > 3 * earlier))
    }
}
