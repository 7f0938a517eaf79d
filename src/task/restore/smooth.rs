//! The smoothest surface through a picture's known pixels, found from coarse to fine.

use ndarray::{Array2, ArrayView2};

use crate::kernel::Plane;

/// The cost of slope beside that of bending. It keeps the surface from overshooting in large holes.
const TENSION: f32 = 0.1;

const OVER_RELAXATION: f32 = 1.4;

/// A mask at half the size, in which a pixel is missing only if all four under it are.
pub(super) fn halve_mask(missing: ArrayView2<bool>) -> Array2<bool> {
    let (height, width) = missing.dim();
    Array2::from_shape_fn((height.div_ceil(2), width.div_ceil(2)), |(y, x)| {
        under([y, x], [height, width]).iter().all(|&at| missing[at])
    })
}

/// A plane at half the size: the mean of the known pixels under each.
pub(super) fn halve(plane: &Plane, missing: ArrayView2<bool>) -> Plane {
    Plane::from_fn(plane.dims().map(|length| length.div_ceil(2)), |y, x| {
        let known = under([y, x], plane.dims()).into_iter().filter(|&at| !missing[at]);
        let (sum, count) =
            known.fold((0.0, 0.0f32), |(sum, count), [y, x]| (sum + plane.at(y, x), count + 1.0));
        sum / count.max(1.0)
    })
}

fn under([y, x]: [usize; 2], [height, width]: [usize; 2]) -> [[usize; 2]; 4] {
    [[0, 0], [0, 1], [1, 0], [1, 1]]
        .map(|[down, across]| [(2 * y + down).min(height - 1), (2 * x + across).min(width - 1)])
}

/// Fills the missing pixels by interpolating a plane of half the size.
pub(super) fn enlarge_into(plane: &mut Plane, missing: ArrayView2<bool>, half: &Plane) {
    // The pixel above it, and that one's neighbour on its own side.
    let pair = |at: usize, length: usize| {
        [at / 2, (at / 2 + 2 * (at % 2)).saturating_sub(1).min(length - 1)]
    };
    for ((y, x), _) in missing.indexed_iter().filter(|&(_, &missing)| missing) {
        let ([near, far], columns) = (pair(y, half.dims()[0]), pair(x, half.dims()[1]));
        let along = |y| 0.75 * half.at(y, columns[0]) + 0.25 * half.at(y, columns[1]);
        plane.row_mut(y)[x] = 0.75 * along(near) + 0.25 * along(far);
    }
}

/// One Gauss-Seidel sweep of the missing pixels towards a thin plate under tension.
pub(super) fn relax(plane: &mut Plane, missing: ArrayView2<bool>) {
    let [height, width] = plane.dims();
    // Two either side of `at`, reflected at the edges.
    let around = |at: usize, length: usize| {
        [0, 1, 3, 4].map(|step| match at + step {
            place @ 0..2 => (1 - place).min(length - 1),
            place if place - 2 >= length => (2 * length + 1).saturating_sub(place),
            place => place - 2,
        })
    };
    for (y, missing) in missing.rows().into_iter().enumerate() {
        let [top, up, down, bottom] = around(y, height);
        for (x, _) in missing.iter().enumerate().filter(|&(_, &missing)| missing) {
            let [first, left, right, last] = around(x, width);
            let near = plane.at(up, x) + plane.at(down, x) + plane.at(y, left) + plane.at(y, right);
            let corners = plane.at(up, left)
                + plane.at(up, right)
                + plane.at(down, left)
                + plane.at(down, right);
            let far =
                plane.at(top, x) + plane.at(bottom, x) + plane.at(y, first) + plane.at(y, last);
            let rest = ((8.0 + TENSION) * near - 2.0 * corners - far) / (20.0 + 4.0 * TENSION);
            let pixel = &mut plane.row_mut(y)[x];
            *pixel += OVER_RELAXATION * (rest - *pixel);
        }
    }
}
