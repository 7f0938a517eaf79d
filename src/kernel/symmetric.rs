//! Covariances and their eigenvectors, in `f64`.
//!
//! faer's parallel results depend on the thread count, so it always runs on one thread here.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, Par};
use ndarray::{Array2, ArrayView2};

use super::DenseRows;

/// The mean of the rows, and the lower triangle of their covariance about it, divided by their number.
pub(crate) fn covariance(rows: &DenseRows) -> (Vec<f64>, Mat<f64>) {
    const CHUNK: usize = 512;
    let (len, width) = (rows.len(), rows.width());
    let mut mean = vec![0.0; width];
    for row in rows.iter() {
        mean.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value));
    }
    mean.iter_mut().for_each(|sum| *sum /= len as f64);

    let mut covariance = Mat::zeros(width, width);
    for start in (0..len).step_by(CHUNK) {
        let mut centred = Mat::zeros(width, CHUNK.min(len - start));
        for (column, row) in centred.col_iter_mut().zip(start..) {
            let values = rows.row(row).iter().zip(&mean);
            column.iter_mut().zip(values).for_each(|(to, (&x, mean))| *to = f64::from(x) - mean);
        }
        triangular::matmul(
            &mut covariance,
            BlockStructure::TriangularLower,
            Accum::Add,
            &centred,
            BlockStructure::Rectangular,
            centred.transpose(),
            BlockStructure::Rectangular,
            1.0 / len as f64,
            Par::Seq,
        );
    }
    (mean, covariance)
}

/// The eigenvalues of a symmetric matrix, ascending, and its eigenvectors.
pub(crate) struct Eigen {
    pub values: Vec<f64>,
    vectors: Mat<f64>,
}

impl Eigen {
    /// Reads the lower triangle. `None` if the iteration does not converge.
    pub fn of(matrix: &Mat<f64>) -> Option<Self> {
        let size = matrix.nrows();
        // The solver's tolerances suit entries near 1.
        let unit = matrix.norm_max().max(f64::MIN_POSITIVE);
        let (mut values, mut vectors) = (Diag::<f64>::zeros(size), Mat::zeros(size, size));
        let wanted = ComputeEigenvectors::Yes;
        let scratch =
            evd::self_adjoint_evd_scratch::<f64>(size, wanted, Par::Seq, Default::default());
        evd::self_adjoint_evd(
            (matrix / unit).as_ref(),
            values.as_mut(),
            Some(vectors.as_mut()),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(scratch)),
            Default::default(),
        )
        .ok()?;
        Some(Self { values: values.column_vector().iter().map(|v| v * unit).collect(), vectors })
    }

    pub fn of_array(matrix: ArrayView2<f64>) -> Option<Self> {
        Self::of(&Mat::from_fn(matrix.nrows(), matrix.ncols(), |row, column| matrix[(row, column)]))
    }

    /// The matrix with the same eigenvectors, and eigenvalues `map(value)`.
    pub fn rebuild(&self, map: impl Fn(f64) -> f64) -> Array2<f32> {
        let size = self.values.len();
        let gains: Vec<f64> = self.values.iter().map(|&value| map(value)).collect();
        let scaled = Mat::from_fn(size, size, |row, at| self.vectors[(row, at)] * gains[at]);
        let mut matrix = Mat::zeros(size, size);
        matmul(&mut matrix, Accum::Replace, scaled, self.vectors.transpose(), 1.0, Par::Seq);
        Array2::from_shape_fn((size, size), |at| matrix[at] as f32)
    }
}
