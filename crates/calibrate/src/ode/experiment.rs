//! The inputs of one run, as functions of its time.

/// An experiment holds inputs that run in straight lines from row to row, and stay level beyond the first and the last.
#[derive(Clone, Debug)]
pub struct Experiment {
    /// Each input has a finite value on each row, of which there is at least one.
    pub inputs: Vec<Vec<f64>>,
    /// This input is the time, which rises from row to row.
    pub time: usize,
}

impl Experiment {
    /// Returns the time of each row.
    pub fn times(&self) -> &[f64] {
        &self.inputs[self.time]
    }

    /// Returns an input's value at a `time`.
    pub fn value(&self, input: usize, time: f64) -> f64 {
        self.line(input, self.next_row(time), time).0
    }

    /// Returns the first row after a `time`, or the number of rows.
    pub(super) fn next_row(&self, time: f64) -> usize {
        self.times().partition_point(|own| *own <= time)
    }

    /// Returns an input's value at a `time` that lies just before the row `next`, and its slope there.
    pub(super) fn line(&self, input: usize, next: usize, time: f64) -> (f64, f64) {
        let (times, values) = (self.times(), &self.inputs[input]);
        if input == self.time {
            return (time, 1.0);
        } else if next == 0 || next == times.len() {
            return (values[next.min(times.len() - 1)], 0.0);
        }
        let slope = (values[next] - values[next - 1]) / (times[next] - times[next - 1]);
        (values[next - 1] + slope * (time - times[next - 1]), slope)
    }

    /// Returns the first row from `next` on at which one of some `inputs` bends, if there is one before `end`. A rate
    /// that reads the time may change anywhere, so the time counts as bending at every row.
    pub(super) fn next_bend(&self, inputs: &[usize], next: usize, end: f64) -> Option<usize> {
        if inputs.is_empty() {
            return None;
        }
        let slope = |input: usize, next: usize| self.line(input, next, 0.0).1;
        let bends = |&row: &usize| {
            inputs.iter().any(|&input| input == self.time || slope(input, row) != slope(input, row + 1))
        };
        (next..self.times().len()).take_while(|&row| self.times()[row] < end).find(bends)
    }
}
