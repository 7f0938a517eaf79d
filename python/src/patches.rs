//! Cutting arrays into patches, and putting them back. Shapes have the channels last.

use numpy::{IntoPyArray, PyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use striate::{Patching, Sample, Shape};

use crate::arrays::{self, Array, Rows};
use crate::work::{raise, run};

#[pyfunction]
pub fn count_patches(shape: Vec<usize>, patch: Vec<usize>, stride: Vec<usize>) -> PyResult<usize> {
    Shape::new(&shape)
        .and_then(|shape| Patching::new(shape, &patch, &stride))
        .map(|patching| patching.len())
        .map_err(raise)
}

#[pyfunction]
pub fn extract_patches<'py>(
    py: Python<'py>,
    array: PyReadonlyArrayDyn<f32>,
    patch: Vec<usize>,
    stride: Vec<usize>,
    chosen: Option<Vec<usize>>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let array = array.as_array();
    let patches = run(py, threads, |_| {
        let sample = Sample::new(array)?;
        Patching::new(sample.shape(), &patch, &stride)?.extract(&sample, chosen.as_deref())
    });
    Ok(patches?.into_pyarray(py))
}

#[pyfunction]
pub fn assemble_patches<'py>(
    py: Python<'py>,
    patches: Rows,
    shape: Vec<usize>,
    patch: Vec<usize>,
    stride: Vec<usize>,
    threads: usize,
) -> PyResult<Array<'py>> {
    let patches = patches.as_array();
    let sample = run(py, threads, |_| {
        Patching::new(Shape::new(&shape)?, &patch, &stride)?.assemble(patches)
    })?;
    Ok(arrays::sample(py, sample))
}
