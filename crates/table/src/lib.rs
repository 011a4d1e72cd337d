//! Reads delimited text, spreadsheets and Parquet into columns of numbers.
//!
//! A fault in the file's structure, such as a ragged row, stops the reading. A fault in one
//! column does not, because the caller may not need that column: it is kept in [`Values`], and
//! becomes an error when the column's numbers are asked for.
//!
//! ```
//! use evolute_table::{Options, Table};
//!
//! let text = "planet;axis;period\nEarth;1;1\nMars;1,524;1,88y\nVenus;0,723;0,615\n";
//! let table = Table::from_reader(text.as_bytes(), "orbits.csv", &Options::default())?;
//! let [_planet, axis, period] = &table.columns[..] else { unreachable!() };
//! assert_eq!(axis.numbers(&table.name)?, [1.0, 1.524, 0.723]);
//!
//! let error = period.numbers(&table.name).unwrap_err();
//! assert!(error.to_string().starts_with("orbits.csv, line 3, column `period`: `1,88y`"));
//! # Ok::<(), evolute_table::TableError>(())
//! ```
//!
//! The layout of text is guessed from its start. The rest is cut into blocks of whole rows, which are
//! parsed on rayon's current pool and joined in order, so no result depends on the number of threads.
//! The cells of workbooks and Parquet keep their types. Last, rows of totals are taken out of the columns.

mod blocks;
mod builder;
mod cell;
mod column;
mod cursor;
mod dates;
mod durations;
mod error;
mod footer;
mod frame;
mod grid;
mod gzip;
mod header;
mod heading;
mod labels;
mod layout;
pub mod limits;
mod marks;
mod number;
mod ods;
mod options;
mod parquet;
mod places;
mod quantity;
mod rows;
mod sample;
mod sections;
mod separator;
mod sheet;
mod source;
mod styles;
mod summary;
mod table;
mod text;
mod totals;
mod units;
mod votes;
mod workbook;

pub use column::{Column, Flaw, Form, Values};
pub use dates::Clock;
pub use error::{TableError, list, quoted};
pub use gzip::{Gunzip, is_gzip};
pub use labels::{Labels, MOST_GROUP_LABELS, MOST_LABELS};
pub use marks::is_missing;
pub use options::{Known, Options};
pub use table::Table;
pub use units::{differ_in_unit, is_same_unit};
