//! Dense linear systems, in `f64` and on one thread.

use faer::linalg::solvers::Solve;
use faer::{Mat, MatRef};
use ndarray::{Array2, ArrayView2};

/// `X` such that `matrix · X = right`, by LU with partial pivoting. `None` if there is none.
pub(crate) fn solve(matrix: ArrayView2<f64>, right: ArrayView2<f64>) -> Option<Array2<f64>> {
    let mut solution =
        Mat::from_fn(right.nrows(), right.ncols(), |row, column| right[(row, column)]);
    let matrix = matrix.as_standard_layout();
    MatRef::from_row_major_slice(matrix.as_slice()?, matrix.nrows(), matrix.ncols())
        .partial_piv_lu()
        .solve_in_place(&mut solution);
    solution.is_all_finite().then(|| Array2::from_shape_fn(solution.shape(), |at| solution[at]))
}
