//! Tables, and the choice of the rows and columns that a fit uses.

pub(crate) mod categories;
pub(crate) mod cells;
pub(crate) mod identifiers;
pub(crate) mod input;
pub(crate) mod inspection;
pub(crate) mod names;
pub(crate) mod reader;
pub(crate) mod roles;
pub(crate) mod selection;
pub(crate) mod sentinel;
pub(crate) mod table;
pub(crate) mod target;
