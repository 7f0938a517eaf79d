//! Checks on the data that callers hand in.

use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

use crate::error::{Error, Result, require};
use crate::kernel::all_finite;
use crate::limits;

/// Values that one thread checks at a time.
const CHUNK: usize = 1 << 20;

/// Refuses NaN and infinity, naming the first by its row and column, counted from 0.
pub(crate) fn check_finite(matrix: ArrayView2<f32>, name: &str) -> Result<()> {
    let cleared = |values: &[f32]| {
        if values.len() <= CHUNK {
            all_finite(values)
        } else {
            values.par_chunks(CHUNK).all(all_finite)
        }
    };
    if matrix.as_slice_memory_order().is_some_and(cleared) {
        return Ok(());
    }
    for (row, values) in matrix.axis_iter(Axis(0)).enumerate() {
        if let Some(column) = values.iter().position(|value| !value.is_finite()) {
            let found = values[column];
            let problem =
                format!("found {found} at row {row}, column {column}, expected finite numbers");
            return Err(Error::data(name, problem));
        }
    }
    Ok(())
}

pub(crate) fn check_width(rows: ArrayView2<f32>, inputs: usize) -> Result<()> {
    if rows.ncols() == inputs {
        return Ok(());
    }
    let problem =
        format!("found shape {:?}, expected {inputs} columns like the features", rows.shape());
    Err(Error::data("rows", problem))
}

pub(crate) fn check_not_empty<T>(matrix: ArrayView2<T>, name: &str) -> Result<()> {
    if matrix.is_empty() {
        let problem = format!("found shape {:?}, expected at least one value", matrix.shape());
        return Err(Error::data(name, problem));
    }
    Ok(())
}

pub(crate) fn check_sample_rate(rate: u32, key: &str) -> Result<()> {
    let most = limits::SAMPLE_RATE;
    require((1..=most).contains(&rate), key, rate, format!("1 to {most}"))
}
