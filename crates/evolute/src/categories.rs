//! Inputs that say whether a row has one label of a column: 1 if it has, and else 0.

use std::borrow::Cow;

use evolute_table::Labels;

use crate::error::list;
use crate::model::Schema;
use crate::{Error, Table};

/// Whether each row has the label at `code`, or NaN if it has none.
pub(crate) fn indicator(codes: &[f64], code: f64) -> Vec<f64> {
    codes.iter().map(|&own| if own.is_nan() { own } else { f64::from(own == code) }).collect()
}

impl Schema {
    pub fn has_categories(&self) -> bool {
        self.inputs.iter().any(|input| input.category.is_some())
    }

    /// The values in `table` of the inputs that are `read`. A label that training never saw counts as
    /// missing, which is said in `notes`.
    pub fn values_in<'t>(
        &self,
        table: &'t Table,
        read: &[usize],
        notes: &mut Vec<String>,
    ) -> Result<Vec<Cow<'t, [f64]>>, Error> {
        let columns = self.columns_in(table, read.iter().copied())?;
        let (mut all, mut coded): (_, Option<(usize, Labels)>) = (Vec::new(), None);
        for &input in read {
            let (input, column) = (&self.inputs[input], columns[input].expect("no column is missing"));
            let Some(category) = &input.category else {
                all.push(table.numbers(column)?.into());
                continue;
            };
            if coded.as_ref().is_none_or(|(last, _)| *last != column) {
                coded = Some((column, self.known_labels(table, column, notes)?));
            }
            let Labels { names, codes } = &coded.as_ref().expect("it was just set").1;
            all.push(
                indicator(codes, names.iter().take_while(|name| *name != category).count() as f64).into(),
            );
        }
        Ok(all)
    }

    fn known_labels(&self, table: &Table, column: usize, notes: &mut Vec<String>) -> Result<Labels, Error> {
        let (header, mut labels) = (&table.columns()[column].name, table.labels(column)?.into_owned());
        let is_known = |name: &String| {
            self.inputs.iter().any(|input| input.column == *header && input.category.as_ref() == Some(name))
        };
        let known: Vec<bool> = labels.names.iter().map(is_known).collect();
        labels
            .codes
            .iter_mut()
            .filter(|code| !code.is_nan() && !known[**code as usize])
            .for_each(|code| *code = f64::NAN);
        let new: Vec<&str> = labels.names.iter().filter(|name| !is_known(name)).map(|name| &**name).collect();
        notes.extend((!new.is_empty()).then(|| {
            format!("training saw no group {} in `{header}`, so those rows count as missing", list(new))
        }));
        Ok(labels)
    }
}
