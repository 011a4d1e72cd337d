//! A short round trip through the cities of a TSPLIB file or the points of a table.
//!
//! [`cities`] reads them and draws the tour. [`search`] has the options and the result, and calls the ant colony of
//! the crate `evolute_tour`.

mod cities;
mod search;

pub use cities::Cities;
pub use search::{Tour, TourProgress, TourSearch};
