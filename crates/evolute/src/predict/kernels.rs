//! Kernels for a model's formulas, and for formulas over the columns of a table.

use evolute_core::{Expr, Op};
use rayon::prelude::*;

use crate::{Device, Error, Formula, Kernel, KernelCall, Values};

impl Formula {
    /// Returns the kernel whose arguments are the names of all the model's inputs, in their order, and whose
    /// outputs are the formula's parts. They are NaN where an input that they read has a mark for a missing
    /// value.
    pub fn kernel(&self, device: Device) -> Kernel {
        let mut parts = self.expanded().parts;
        for input in self.inputs_read() {
            for mark in self.schema.inputs[input].missing_values() {
                let is_mark = Expr::variable(input).apply(Op::Equal, &[&Expr::constant(mark)]);
                for part in &mut parts {
                    *part = is_mark.clone().apply(Op::Where, &[&Expr::constant(f64::NAN), part]);
                }
            }
        }
        Kernel::over(self.schema.inputs.iter().map(|input| input.name.as_str()), &parts, device)
    }
}

/// Returns the values of formulas on so many `rows`: all of the first one's, then the next's. They `read`
/// these variables, in order, each of which has a name and its values in `columns`.
pub(crate) fn values(
    exprs: &[Expr],
    read: &[usize],
    columns: &[(&str, &[f64])],
    rows: usize,
    device: Device,
) -> Result<Values, Error> {
    let compact = |expr: &Expr| expr.renumber(|column| read.partition_point(|other| *other < column));
    let kernel = Kernel::over(
        columns.iter().map(|(name, _)| *name),
        &exprs.iter().map(compact).collect::<Vec<_>>(),
        device,
    );
    let call = KernelCall::new(
        &kernel,
        columns.iter().map(|&(name, column)| (name, column.into())).collect(),
        Some(rows),
    )?;
    let mut values = vec![0.0; exprs.len() * rows];
    call.run_into(&mut values.chunks_mut(rows).collect::<Vec<_>>())?;
    // `where` and a power of 0 could otherwise make a number out of a missing input.
    let count = |(row, value): (usize, &mut f64)| {
        let missing = columns.iter().any(|(_, column)| column[row % rows].is_nan());
        if missing {
            *value = f64::NAN;
        }
        (usize::from(missing), usize::from(!missing && !value.is_finite()))
    };
    let (missing, undefined) =
        values.par_iter_mut().enumerate().map(count).reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
    let missing = missing / exprs.len();
    let mut notes = call.notes().to_vec();
    if missing > 0 {
        notes.push(format!("{missing} of {rows} rows have a missing value, and give nan"));
    }
    if undefined > 0 {
        notes.push(format!("the formula is not finite on {undefined} of {rows} rows"));
    }
    Ok(Values { values, device: call.device(), notes, warnings: Vec::new() })
}
