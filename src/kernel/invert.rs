//! The inverse of a small positive definite matrix, in `f32`.

use fearless_simd::{f32x16, prelude::*};

use super::line::lane_numbers;
use super::{DenseRows, LANES, Line, with_simd};

/// Pivots eliminated in one pass over the matrix.
pub(crate) const PIVOTS: usize = 4;

/// Inverts `matrix` in place. Its size is a multiple of [`PIVOTS`], and at most 48.
pub(super) fn invert(matrix: &mut DenseRows) {
    debug_assert!(matrix.len() == matrix.width() && matrix.len().is_multiple_of(PIVOTS));
    let row_lines = matrix.stride() / LANES;
    let lines: &mut [Line] = bytemuck::cast_slice_mut(matrix.values_mut());
    with_simd!(simd => match row_lines {
        1 => eliminate::<_, 1>(simd, lines.as_chunks_mut().0),
        2 => eliminate::<_, 2>(simd, lines.as_chunks_mut().0),
        3 => eliminate::<_, 3>(simd, lines.as_chunks_mut().0),
        _ => unreachable!("groups are no larger"),
    });
}

#[inline(always)]
fn values<const N: usize>(row: &[Line; N]) -> &[f32] {
    bytemuck::cast_slice(row)
}

/// Gauss-Jordan elimination. The pivots' own rows and columns take the inverse as it grows.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indexed loops of constant length unroll fully")]
fn eliminate<S: Simd, const N: usize>(simd: S, matrix: &mut [[Line; N]]) {
    let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
    let mut columns = [zero; N];
    for n in 0..N {
        columns[n] = lane_numbers(simd) + (n * LANES) as f32;
    }
    for first in (0..matrix.len()).step_by(PIVOTS) {
        // The pivots' own square is inverted as scalars.
        let mut square: [[f32; PIVOTS]; PIVOTS] =
            std::array::from_fn(|r| std::array::from_fn(|c| values(&matrix[first + r])[first + c]));
        for p in 0..PIVOTS {
            let scale = std::mem::replace(&mut square[p][p], 1.0).recip();
            square[p] = square[p].map(|value| value * scale);
            for r in 0..PIVOTS {
                if r != p {
                    let factor = std::mem::take(&mut square[r][p]);
                    for c in 0..PIVOTS {
                        square[r][c] -= factor * square[p][c];
                    }
                }
            }
        }
        let (mut panel, mut keep) = ([[zero; N]; PIVOTS], [zero; N]);
        for n in 0..N {
            let place = columns[n] - first as f32;
            keep[n] = (place.simd_lt(0.0) | place.simd_ge(PIVOTS as f32)).select(one, zero);
            for p in 0..PIVOTS {
                let row =
                    place.simd_eq(p as f32).select(one, matrix[first + p][n].load(simd) * keep[n]);
                for r in 0..PIVOTS {
                    panel[r][n] = row.mul_add(-square[r][p], panel[r][n]);
                }
            }
        }
        for row in matrix.iter_mut() {
            let factors: [f32; PIVOTS] = std::array::from_fn(|p| values(row)[first + p]);
            for n in 0..N {
                let mut line = row[n].load(simd) * keep[n];
                for p in 0..PIVOTS {
                    line = panel[p][n].mul_add(factors[p], line);
                }
                row[n].store(line);
            }
        }
        for p in 0..PIVOTS {
            for n in 0..N {
                matrix[first + p][n].store(-panel[p][n]);
            }
        }
    }
}
