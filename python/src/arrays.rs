//! The library's values as NumPy's, and back, without copying.

use numpy::{IntoPyArray, PyArray1, PyArrayDyn, PyReadonlyArray2};
use pyo3::prelude::*;
use striate::ndarray::ArrayD;
use striate::{Codes, Matrix, Nearest, Sample};

pub type Rows<'py> = PyReadonlyArray2<'py, f32>;
pub type Mask<'py> = Option<PyReadonlyArray2<'py, bool>>;
pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;
pub type Array<'py> = Bound<'py, PyArrayDyn<f32>>;

pub fn matrix<'a>(rows: &'a Rows, mask: &'a Mask) -> Matrix<'a> {
    mask.as_ref().map_or_else(
        || rows.as_array().into(),
        |mask| Matrix::masked(rows.as_array(), mask.as_array()),
    )
}

pub fn sample(py: Python, sample: Sample) -> Array {
    sample.into_array().into_pyarray(py)
}

/// With -1 for none.
pub fn neurons(winners: &ArrayD<Option<usize>>) -> ArrayD<isize> {
    winners.mapv(|winner| winner.map_or(-1, |winner| winner as isize))
}

pub type Winners<'py> = (Vector<'py, isize>, Vector<'py, f32>);

pub fn winners(py: Python, Nearest { index, cosine }: Nearest) -> Winners {
    (
        bytemuck::cast_vec(index.into_raw_vec_and_offset().0).into_pyarray(py),
        cosine.into_pyarray(py),
    )
}

/// SciPy's `data`, `indices` and `indptr`, and the number of columns.
pub type Csr<'py> = (Vector<'py, f32>, Vector<'py, i32>, Vector<'py, isize>, usize);

pub fn csr(py: Python, codes: Codes) -> Csr {
    let width = codes.dim().1;
    let (starts, columns, values) = codes.into_parts();
    (
        values.into_pyarray(py),
        bytemuck::cast_vec(columns).into_pyarray(py),
        bytemuck::cast_vec(starts).into_pyarray(py),
        width,
    )
}
