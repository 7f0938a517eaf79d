//! A large picture as overlapping tiles, which fade into each other.

use std::ops::Range;

use ndarray::ArrayView2;

/// The longest side of a tile, before it is widened to overlap its neighbours.
const SIDE: usize = 1024;

/// Pixels that two neighbours share.
const OVERLAP: usize = 48;

/// A tile's extent along one axis.
#[derive(Clone, Debug)]
struct Span {
    pixels: Range<usize>,
    length: usize,
}

impl Span {
    fn all(length: usize) -> Vec<Self> {
        let count = length.div_ceil(SIDE);
        let span = |at: usize| {
            let (start, end) = (length * at / count, length * (at + 1) / count);
            Self {
                pixels: start.saturating_sub(OVERLAP / 2)..length.min(end + OVERLAP / 2),
                length,
            }
        };
        (0..count).map(span).collect()
    }

    /// The weights, `at` pixels from its start, of the span before it and of itself.
    fn weights(&self, at: usize) -> [f64; 2] {
        // A smooth step gives almost no weight to a tile's rim, where its groups are poorest.
        let rise = |inset: usize, has_neighbour: bool| {
            let share =
                if has_neighbour { ((inset as f64 + 0.5) / OVERLAP as f64).min(1.0) } else { 1.0 };
            share * share * (3.0 - 2.0 * share)
        };
        let entering = rise(at, self.pixels.start > 0);
        let leaving = rise(self.pixels.len() - 1 - at, self.pixels.end < self.length);
        [1.0 - entering, entering * leaving]
    }
}

#[derive(Clone, Debug)]
pub(super) struct Tile([Span; 2]);

impl Tile {
    /// The tiles of a picture, in reading order.
    pub fn all(dims: [usize; 2]) -> Vec<Self> {
        let [rows, columns] = dims.map(Span::all);
        rows.iter()
            .flat_map(|row| columns.iter().map(|column| Self([row.clone(), column.clone()])))
            .collect()
    }

    pub fn origin(&self) -> [usize; 2] {
        self.0.each_ref().map(|span| span.pixels.start)
    }

    pub fn dims(&self) -> [usize; 2] {
        self.0.each_ref().map(|span| span.pixels.len())
    }

    /// Its part of an array over the whole picture.
    pub fn of<'a, T>(&self, mut whole: ArrayView2<'a, T>) -> ArrayView2<'a, T> {
        whole.slice_each_axis_inplace(|own| self.0[own.axis.index()].pixels.clone().into());
        whole
    }

    /// Calls `visit` with each of its pixels, and with its share there when it is laid over the
    /// tiles before it.
    pub fn for_each_share(&self, mut visit: impl FnMut([usize; 2], f64)) {
        let [rows, columns] = self
            .0
            .each_ref()
            .map(|span| -> Vec<_> { (0..span.pixels.len()).map(|at| span.weights(at)).collect() });
        for (y, &[above, down]) in rows.iter().enumerate() {
            for (x, &[before, across]) in columns.iter().enumerate() {
                visit([y, x], down * across / (above + down * (before + across)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;

    #[test]
    fn tiles_of_different_values_meet_without_a_step() {
        let mut picture = Array2::from_elem((1100, 2100), 1e6);
        let tiles = Tile::all([1100, 2100]);
        assert_eq!(tiles.len(), 6);
        for (tile, value) in tiles.iter().zip([0.0, 1.0, 0.0, 1.0, 0.0, 1.0]) {
            let [top, left] = tile.origin();
            tile.for_each_share(|[y, x], share| {
                let pixel = &mut picture[(top + y, left + x)];
                *pixel += share * (value - *pixel);
            });
        }
        assert!(picture.iter().all(|value| (-1e-6..1.000_001).contains(value)));
        for axis in [0, 1].map(ndarray::Axis) {
            assert!(
                picture.diff(1, axis).iter().all(|step: &f64| step.abs() < 1.51 / OVERLAP as f64)
            );
        }
    }
}
