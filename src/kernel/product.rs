//! Products of rows with packed weights, a register tile at a time.
//!
//! Every product is one chain of multiply-adds in the order of the inputs. So the tiling, the
//! split over threads and the choice of the dense or the sparse kernel cannot change a bit of it.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};

use super::{DenseView, Line, SparseRows};

/// Rows in a dense tile. With a strip each they fill AVX2's registers, and with three most of AVX-512's.
pub(super) const TILE_ROWS: usize = 6;

/// Receives a row's products with the 16 neurons of a strip, while they are still in registers.
/// Each row meets the strips in order.
pub(super) trait Sink {
    fn take<S: Simd>(&mut self, row: usize, strip: usize, products: f32x16<S>);
}

/// Strips of 16 neurons, each holding one line of weights per input.
#[derive(Clone, Copy)]
pub(super) struct Strips<'a> {
    pub lines: &'a [Line],
    pub inputs: usize,
}

impl<'a> Strips<'a> {
    /// The first strip and the size of each of the fewest, most even groups of at most `most`.
    #[inline(always)]
    fn groups(self, most: usize) -> impl Iterator<Item = (usize, usize)> {
        let strips = self.lines.len() / self.inputs;
        let groups = strips.div_ceil(most);
        let (size, larger) = (strips / groups, strips % groups);
        (0..groups).map(move |at| (at * size + at.min(larger), size + usize::from(at < larger)))
    }

    /// Slices of one length, which lets the compiler drop the inner loops' bounds checks.
    #[inline(always)]
    fn group<const N: usize>(self, first: usize) -> [&'a [Line]; N] {
        let mut group = [&self.lines[..self.inputs]; N];
        for (at, strip) in group.iter_mut().enumerate() {
            *strip = &self.lines[(first + at) * self.inputs..][..self.inputs];
        }
        group
    }
}

/// Calls `$kernel::<_, $size>`, with the group's size as a constant.
macro_rules! with_size {
    ($size:expr, [$($n:literal),*], $kernel:ident $arguments:tt) => {
        match $size {
            $($n => $kernel::<_, $n> $arguments,)*
            _ => unreachable!("groups are no larger than was asked for"),
        }
    };
}

#[inline(always)]
pub(super) fn dense<S: Simd>(simd: S, strips: Strips, rows: DenseView, sink: &mut impl Sink) {
    if S::f32s::LEN == 16 && rows.len() == 1 {
        // A lone row needs more strips at once to keep the multipliers busy.
        for (first, size) in strips.groups(8) {
            with_size!(size, [1, 2, 3, 4, 5, 6, 7, 8], lone_row(simd, strips, first, rows, sink));
        }
    } else if S::f32s::LEN == 16 {
        for (first, size) in strips.groups(3) {
            with_size!(size, [1, 2, 3], dense_group(simd, strips, first, rows, sink));
        }
    } else {
        for (first, _) in strips.groups(1) {
            dense_group::<_, 1>(simd, strips, first, rows, sink);
        }
    }
}

#[inline(always)]
fn lone_row<S: Simd, const N: usize>(
    simd: S,
    strips: Strips,
    first: usize,
    rows: DenseView,
    sink: &mut impl Sink,
) {
    dense_tile::<_, 1, N>(simd, strips, first, rows, [0], sink);
}

#[inline(always)]
fn dense_group<S: Simd, const N: usize>(
    simd: S,
    strips: Strips,
    first: usize,
    rows: DenseView,
    sink: &mut impl Sink,
) {
    let len = rows.len();
    let mut start = 0;
    while start < len {
        if first == 0 {
            rows.prefetch(start + 2 * TILE_ROWS, TILE_ROWS);
        }
        // A whole tile, with its last row repeated, costs about as much as three single rows.
        if len - start >= 3 {
            let at = from_fn(|row| (start + row).min(len - 1));
            dense_tile::<_, TILE_ROWS, N>(simd, strips, first, rows, at, sink);
            start += TILE_ROWS;
        } else {
            dense_tile::<_, 1, N>(simd, strips, first, rows, [start], sink);
            start += 1;
        }
    }
}

#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indexed loops of constant length unroll fully")]
fn dense_tile<S: Simd, const R: usize, const N: usize>(
    simd: S,
    strips: Strips,
    first: usize,
    rows: DenseView,
    at: [usize; R],
    sink: &mut impl Sink,
) {
    let group = strips.group::<N>(first);
    let mut x = [&rows.row(0)[..strips.inputs]; R];
    for r in 0..R {
        x[r] = &rows.row(at[r])[..strips.inputs];
    }
    let zero = f32x16::splat(simd, 0.0);
    let mut sums = [[zero; N]; R];
    for input in 0..strips.inputs {
        let mut weights = [zero; N];
        for n in 0..N {
            weights[n] = group[n][input].load(simd);
        }
        for r in 0..R {
            let value = f32x16::splat(simd, x[r][input]);
            for n in 0..N {
                sums[r][n] = weights[n].mul_add(value, sums[r][n]);
            }
        }
    }
    for r in 0..R {
        // A row that only fills up the tile is not handed over again.
        if r > 0 && at[r] == at[r - 1] {
            break;
        }
        for n in 0..N {
            sink.take(at[r], first + n, sums[r][n]);
        }
    }
}

#[inline(always)]
pub(super) fn sparse<S: Simd>(
    simd: S,
    strips: Strips,
    rows: &SparseRows,
    span: Range<usize>,
    sink: &mut impl Sink,
) {
    let most = if S::f32s::LEN == 16 { 7 } else { 5 };
    for (first, size) in strips.groups(most) {
        let span = span.clone();
        with_size!(
            size,
            [1, 2, 3, 4, 5, 6, 7],
            sparse_group(simd, strips, first, rows, span, sink)
        );
    }
}

#[inline(always)]
fn sparse_group<S: Simd, const N: usize>(
    simd: S,
    strips: Strips,
    first: usize,
    rows: &SparseRows,
    span: Range<usize>,
    sink: &mut impl Sink,
) {
    let group = strips.group::<N>(first);
    for (place, index) in span.enumerate() {
        let (columns, values) = rows.entries(index);
        let mut sums = [f32x16::splat(simd, 0.0); N];
        for (&column, &value) in columns.iter().zip(values) {
            let value = f32x16::splat(simd, value);
            for n in 0..N {
                sums[n] = group[n][column as usize].load(simd).mul_add(value, sums[n]);
            }
        }
        for (n, sum) in sums.into_iter().enumerate() {
            sink.take(place, first + n, sum);
        }
    }
}
