//! Winner search and sparse coding with the caller's own atoms.

use pyo3::prelude::*;

use crate::arrays::{self, Csr, Mask, Rows, Winners};
use crate::work::run;

#[pyfunction]
pub fn nearest<'py>(
    py: Python<'py>,
    rows: Rows,
    features: Rows,
    threads: usize,
) -> PyResult<Winners<'py>> {
    let (rows, features) = (striate::Matrix::from(rows.as_array()), features.as_array());
    Ok(arrays::winners(
        py,
        run(py, threads, |stop| striate::nearest(rows.stopping_on(stop), features))?,
    ))
}

#[pyclass(frozen, module = "striate._core")]
pub struct Coder(striate::Coder);

#[pymethods]
impl Coder {
    #[staticmethod]
    fn omp(
        nonzeros: Option<usize>,
        max_error: Option<f32>,
        order_recursive: bool,
        positive: bool,
    ) -> Self {
        let coder = max_error
            .map_or(striate::Coder::omp(1), striate::Coder::omp_within)
            .at_most(nonzeros.unwrap_or(usize::MAX));
        let coder = if order_recursive { coder.order_recursive() } else { coder };
        Self(if positive { coder.positive() } else { coder })
    }

    #[staticmethod]
    fn lasso(alpha: f32, positive: bool) -> Self {
        let coder = striate::Coder::lasso(alpha);
        Self(if positive { coder.positive() } else { coder })
    }

    fn code<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        atoms: Rows,
        mask: Mask,
        threads: usize,
    ) -> PyResult<Csr<'py>> {
        let (rows, atoms) = (arrays::matrix(&rows, &mask), atoms.as_array());
        let codes = run(py, threads, |stop| {
            striate::Dictionary::new(atoms)?.code(rows.stopping_on(stop), self.0)
        })?;
        Ok(arrays::csr(py, codes))
    }
}
