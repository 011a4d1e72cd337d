//! Where each row of a table stands in its file.

/// The line of each row, as a `(row, line)` pair only where it does not follow the row before.
#[derive(Clone, Debug, Default)]
pub(crate) struct LineIndex(Vec<(usize, u64)>);

impl LineIndex {
    /// Rows must be recorded in order.
    #[inline]
    pub fn record(&mut self, row: usize, line: u64) {
        if self.0.last().is_none_or(|&(start, first)| first + (row - start) as u64 != line) {
            self.0.push((row, line));
        }
    }

    /// Adds the rows of `part`, which has so many `rows` and `lines` before it.
    pub fn append(&mut self, part: &Self, rows: usize, lines: u64) {
        part.0.iter().for_each(|&(row, line)| self.record(rows + row, lines + line));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// With nothing recorded, each row is on the line of its own number.
    pub fn line_of(&self, row: usize) -> u64 {
        let above = &self.0[..self.0.partition_point(|&(start, _)| start <= row)];
        let (start, first) = above.last().copied().unwrap_or_default();
        first + (row - start) as u64
    }
}

/// The lines of a table's rows, or their numbers in a file that has no lines.
#[derive(Clone, Debug)]
pub(crate) struct Places {
    noun: &'static str,
    /// The line from which the index counts.
    first: u64,
    index: LineIndex,
}

impl Default for Places {
    fn default() -> Self {
        Self { noun: "row", first: 1, index: LineIndex::default() }
    }
}

impl Places {
    pub fn of_lines(first: u64, index: LineIndex) -> Self {
        Self { noun: "line", first, index }
    }

    pub fn line_of(&self, row: usize) -> u64 {
        self.first + self.index.line_of(row)
    }

    /// Words a line that counts from 0 at the first row: `line 7`, or `row 5`.
    pub fn word(&self, line: u64) -> String {
        format!("{} {}", self.noun, self.first + line)
    }

    pub fn place(&self, row: usize) -> String {
        self.word(self.index.line_of(row))
    }

    /// How many rows do not follow the row before.
    pub fn gaps(&self) -> usize {
        self.index.0.len().saturating_sub(1)
    }

    /// How many of the table's `rows` stand above a `line`, which counts from 0 at the first and is none of theirs.
    pub fn rows_above(&self, line: u64, rows: usize) -> usize {
        let runs = &self.index.0;
        runs.get(runs.partition_point(|&(_, first)| first < line)).map_or(rows, |&(row, _)| row)
    }

    /// Keeps only these `rows`, which are in order.
    pub fn keep(&mut self, rows: impl Iterator<Item = usize>) {
        let mut index = LineIndex::default();
        rows.enumerate().for_each(|(new, old)| index.record(new, self.index.line_of(old)));
        self.index = index;
    }
}
