//! A smaller sample of rows that are already in random order.

use std::borrow::Cow;

use evolute_core::{Loss, OwnedData};

/// The first `count` rows, or all without a copy if there are no more. Of two classes it takes as nearly equal
/// numbers as it can, so that a rare one is seen, and weights them back to their shares.
pub(crate) fn stratified_sample(data: &OwnedData, count: usize) -> Cow<'_, OwnedData> {
    if count >= data.count() {
        return Cow::Borrowed(data);
    }
    let take = |rows: &[usize]| data.with_data(|data| OwnedData::from_data(data, rows));
    if data.loss != Loss::Logistic {
        return Cow::Owned(take(&Vec::from_iter(0..count)));
    }
    let (mut rare, mut common): (Vec<usize>, Vec<usize>) =
        (0..data.count()).partition(|&row| data.target[row] > 0.0);
    if rare.len() > common.len() {
        std::mem::swap(&mut rare, &mut common);
    }
    let few = rare.len().min(count / 2);
    let mut sample = take(&[&rare[..few], &common[..count - few]].concat());
    for (row, weight) in sample.weights.get_or_insert_with(|| vec![1.0; count]).iter_mut().enumerate() {
        *weight *= if row < few {
            rare.len() as f64 / few as f64
        } else {
            common.len() as f64 / (count - few) as f64
        };
    }
    Cow::Owned(sample)
}
