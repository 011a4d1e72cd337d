//! The sizes past which a table is refused.

/// Columns in a table.
pub const COLUMNS: usize = 100_000;
/// Bytes in a cell.
pub const CELL: usize = 1_000_000;
/// Bytes in a row.
pub const ROW: usize = 16_000_000;
/// Bytes in a workbook or a Parquet file, which are held in memory while they are read.
pub const PACKED: u64 = 4_000_000_000;

/// What so many compressed bytes may unpack to. Measurements shrink by a factor of 2 to 20, and
/// nothing but one pattern repeated comes near the 1,000 that deflate can reach.
pub(crate) fn unpacked(compressed: u64) -> u64 {
    compressed.saturating_mul(250).saturating_add(8_000_000)
}

/// The end of a sentence about a file that goes past [`unpacked`].
pub(crate) const UNPACKS: &str = "unpacks to more than the limit of 8 MB plus 250 times its own size";

/// The same for Parquet, in which a column that steps through a grid of settings shrinks to almost nothing.
pub(crate) fn unpacked_parquet(compressed: u64) -> u64 {
    compressed.saturating_mul(250).saturating_add(2_000_000_000)
}

/// The end of a sentence about a file that goes past [`unpacked_parquet`].
pub(crate) const PARQUET_UNPACKS: &str = "unpacks to more than the limit of 2 GB plus 250 times its own size";
