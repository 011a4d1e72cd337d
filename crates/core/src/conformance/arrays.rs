//! The checks that a backend's [`Arrays`] must pass, against the float64 reference.

use crate::conformance::{Effort, random_columns};
use crate::{
    Arrays, Backend, Expr, Floats, FloatsMut, Op, Pass, Precision, REDUCED_ROWS, Reduction, Resident, Rng,
    Steps, View, parse, reference,
};

/// These name three arrays, two scalars and three reused values. The array `a` has both signs.
const NAMES: [&str; 8] = ["a", "b", "c", "p", "q", "r", "s", "t"];

/// Runs the checks. The error describes the first wrong result. `SelfTest` compiles one kernel.
pub fn check_arrays(backend: &dyn Backend, precision: Precision, effort: Effort) -> Result<(), String> {
    let check = || {
        let arrays = backend.arrays().map_err(|error| error.to_string())?;
        // Every formula here is short and well conditioned, so one tolerance serves.
        let ulps = Op::ELEMENTARY.iter().map(|&op| backend.error_bound(op, precision)).fold(16.0, f64::max);
        let suite = Suite { arrays, precision, tolerance: 4.0 * ulps * precision.epsilon() };
        suite.mixed(effort)?;
        if effort > Effort::SelfTest {
            suite.operators()?;
            suite.shapes()?;
        }
        Ok(())
    };
    check().map_err(|fault: String| format!("{} on arrays of {precision:?}: {fault}", backend.name()))
}

struct Suite<'a> {
    arrays: &'a dyn Arrays,
    precision: Precision,
    tolerance: f64,
}

impl Suite<'_> {
    /// Checks one kernel with some of everything, on row counts at each edge, with its scalars changing.
    fn mixed(&self, effort: Effort) -> Result<(), String> {
        // It calls no library function, so that it runs on a device that has turned one off.
        let shared = ["b**2 + c**2", "abs(r)*p", "where(a < q, s, r/b)"];
        let outputs = ["t + s", "q/(1 + r)", "t", "a*s", "-1 - r", "1 + r"];
        let reductions = [Reduction::Sum, Reduction::Min, Reduction::Max, Reduction::Min];
        let counts: &[usize] = match effort {
            Effort::SelfTest => &[REDUCED_ROWS + 1],
            Effort::Light => &[1, 65, REDUCED_ROWS + 1],
            Effort::Full => &[1, 63, 65, REDUCED_ROWS - 1, REDUCED_ROWS, REDUCED_ROWS + 1, 150_001],
        };
        for (&rows, scalar) in counts.iter().zip(1..) {
            let pass = self.pass(&shared, &outputs, &reductions, [f64::from(scalar), 0.5]);
            let mut columns = random_columns(&mut Rng::stream(7, &[rows as u64]), 3, rows);
            self.compare(&pass, &columns, rows)?;
            if effort > Effort::SelfTest {
                columns[1][rows / 3] = f64::NAN;
                self.compare(&pass, &columns, rows)?;
            }
        }
        Ok(())
    }

    fn operators(&self) -> Result<(), String> {
        let call = |op: Op| match op.arity() {
            1 => format!("{}(a/4)", op.name()),
            2 => format!("{}(a, b)", op.name()),
            _ => "where(a <= b, where(max(a, 0) == a, b, c), -b)".to_owned(),
        };
        let others = ["a - b", "b**c", "b**p", "a**3", "b**-1.5", "a**0.5", "min(a, q)"].map(str::to_owned);
        let outputs: Vec<String> =
            Op::functions().filter(|op| !op.is_special()).map(call).chain(others).collect();
        let pass = self.pass(&[], &outputs, &[], [2.0, f64::INFINITY]);
        self.compare(&pass, &random_columns(&mut Rng::stream(8, &[]), 3, 70), 70)
    }

    /// Checks passes with only reductions, no input, outputs that are leaves, and steps that would be vast if
    /// unfolded.
    fn shapes(&self) -> Result<(), String> {
        let columns = random_columns(&mut Rng::stream(9, &[]), 3, 70);
        self.compare(&self.pass(&[], &["p", "b"], &[Reduction::Sum; 2], [3.0, 0.0]), &columns, 70)?;
        let mut pass = self.pass(&[], &["a", "2.5"], &[], [3.0, 0.0]);
        pass.steps.columns = 2;
        self.compare(&pass, &[], 70)?;
        let mut pass = self.pass(&["b*1"], &["a"], &[], [0.0, 0.0]);
        let doubled = |step: usize| (Expr::variable(step) + Expr::variable(step)) * 0.5;
        pass.steps.shared.extend((5..105).map(doubled));
        pass.steps.outputs.push(Expr::variable(105));
        self.compare(&pass, &columns, 70)
    }

    fn pass(
        &self,
        shared: &[&str],
        outputs: &[impl AsRef<str>],
        reductions: &[Reduction],
        scalars: [f64; 2],
    ) -> Pass {
        let read = |text: &str| {
            parse(text, |name| NAMES.iter().position(|known| *known == name)).expect("the suite's own text")
        };
        let shared = shared.iter().map(|text| read(text)).collect();
        let outputs = outputs.iter().map(|text| read(text.as_ref())).collect();
        let steps = Steps { columns: 5, shared, outputs };
        Pass { steps, scalars: scalars.to_vec(), reductions: reductions.to_vec(), precision: self.precision }
    }

    /// Runs `pass` on the columns of a matrix on the host, and on arrays on the device.
    fn compare(&self, pass: &Pass, columns: &[Vec<f64>], rows: usize) -> Result<(), String> {
        let matrix: Vec<f64> = (0..rows).flat_map(|row| columns.iter().map(move |c| c[row])).collect();
        let view = |column| View { values: Floats::F64(&matrix[column..]), stride: columns.len() };
        let views: Vec<View<'_>> = (0..columns.len()).map(view).collect();
        let streamed = self.filled(pass, rows, |outputs| self.arrays.stream(pass, rows, &views, outputs))?;
        let resident = self.filled(pass, rows, |outputs| {
            let upload = |view: &View<'_>| view.packed(0..rows, self.precision, |v| self.arrays.upload(v));
            let inputs = views.iter().map(upload).collect::<Result<Vec<_>, _>>()?;
            let inputs: Vec<&dyn Resident> = inputs.iter().map(AsRef::as_ref).collect();
            let launched = self.arrays.launch(pass, rows, &inputs)?;
            for (array, output) in launched.arrays.iter().zip(outputs) {
                array.download(output.rows(0..rows))?;
            }
            Ok(pass.totals(&launched.partials))
        })?;
        let expected = expected(pass, columns, rows);
        if streamed.len() != expected.len() || resident.len() != expected.len() {
            return Err("the number of outputs is wrong".to_owned());
        }
        for (output, expected) in expected.iter().enumerate() {
            for (row, &expected) in expected.iter().enumerate() {
                let got = streamed[output][row];
                let again = resident[output][row];
                let same = |other: f64| got == other || (got.is_nan() && other.is_nan());
                if !(same(again) && (same(expected) || (got / expected - 1.0).abs() <= self.tolerance)) {
                    return Err(format!(
                        "output {output} gave {got:e} from the host and {again:e} on the device, \
                         not {expected:e}, on row {row} of {rows}"
                    ));
                }
            }
        }
        Ok(())
    }

    /// Returns the arrays that `run` fills, and then each reduction that it gives as an array of one.
    fn filled(
        &self,
        pass: &Pass,
        rows: usize,
        run: impl FnOnce(&mut [FloatsMut<'_>]) -> Result<Vec<f64>, crate::ArrayError>,
    ) -> Result<Vec<Vec<f64>>, String> {
        let mut arrays = vec![vec![0.0; rows]; pass.outputs()];
        let totals = if self.precision == Precision::F64 {
            run(&mut arrays.iter_mut().map(|array| FloatsMut::F64(array)).collect::<Vec<_>>())
        } else {
            let mut narrow = vec![vec![0.0; rows]; pass.outputs()];
            let totals = run(&mut narrow.iter_mut().map(|array| FloatsMut::F32(array)).collect::<Vec<_>>());
            arrays = narrow.into_iter().map(|array| array.into_iter().map(f64::from).collect()).collect();
            totals
        };
        arrays.extend(totals.map_err(|error| error.to_string())?.into_iter().map(|total| vec![total]));
        Ok(arrays)
    }
}

/// Returns each output's values, or its one value if it is reduced.
fn expected(pass: &Pass, columns: &[Vec<f64>], rows: usize) -> Vec<Vec<f64>> {
    let mut outputs = vec![Vec::with_capacity(rows); pass.steps.outputs.len()];
    for row in 0..rows {
        let mut known: Vec<f64> = columns.iter().map(|column| column[row]).collect();
        known.extend(&pass.scalars);
        for step in &pass.steps.shared {
            known.push(reference::value(step, &known));
        }
        for (values, output) in outputs.iter_mut().zip(&pass.steps.outputs) {
            values.push(reference::value(output, &known));
        }
    }
    let reduced = outputs.split_off(pass.outputs());
    outputs.extend(pass.totals(&reduced).into_iter().map(|total| vec![total]));
    outputs
}
