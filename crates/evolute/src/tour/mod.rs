//! A short round trip through the cities of a TSPLIB file or the points of a table.

mod cities;
mod search;

pub use cities::Cities;
pub use search::{Tour, TourProgress, TourSearch};
