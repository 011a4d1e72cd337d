//! Reads CSV and TSV into columns of numbers.
//!
//! A fault in the file's structure, such as a ragged row, stops the reading. A fault in one
//! column does not, because the caller may not need that column: it is kept in [`Values`], and
//! becomes an error when the column's numbers are asked for.
//!
//! ```
//! use evolute_table::Table;
//!
//! let text = "planet,axis,period\nEarth,1,1\nMars,1.524,1.88y\n";
//! let table = Table::from_reader(text.as_bytes(), "orbits.csv")?;
//! let [_planet, axis, period] = table.columns() else { unreachable!() };
//! assert_eq!(axis.numbers(table.name())?, [1.0, 1.524]);
//!
//! let error = period.numbers(table.name()).unwrap_err();
//! assert!(error.to_string().starts_with(r#"orbits.csv, line 3, column "period": "1.88y""#));
//! # Ok::<(), evolute_table::TableError>(())
//! ```
//!
//! The input is cut into blocks of whole rows. These are parsed on rayon's current pool and
//! joined in the file's order, so neither values nor errors depend on the number of threads.

mod blocks;
mod cell;
mod column;
mod cursor;
mod error;
mod header;
mod labels;
mod rows;
mod table;

pub use column::{Column, Values};
pub use error::TableError;
pub use labels::{Labels, MOST_LABELS};
pub use table::Table;
