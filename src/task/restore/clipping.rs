//! Noise that was cut off at black and white.
//!
//! Averaging such noise would grey the darks and the lights. So each clipped pixel is first given
//! the value that it is expected to have had, judged by how many around it were clipped too.

use super::canvas::Image;
use crate::kernel::Plane;

/// The reach of the square in which clipped pixels are counted.
const REACH: usize = 2;

/// The least and the greatest value of a channel, each only if pixels are heaped on it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    ends: [f64; 2],
    /// From a bound to the nearest other value.
    gap: f64,
}

impl Bounds {
    pub fn of(image: &dyn Image, channel: usize) -> Self {
        let [height, width, _] = image.dims();
        let mut sides = [Lowest([(f64::INFINITY, 0); 2]); 2];
        for y in 0..height {
            for value in (0..width).map(|x| image.get([y, x, channel])) {
                sides[0].meet(value);
                sides[1].meet(-value);
            }
        }
        let mut bounds = Self { ends: [f64::NEG_INFINITY, f64::INFINITY], gap: f64::INFINITY };
        for (side, Lowest([(end, heap), (next, beside)])) in sides.into_iter().enumerate() {
            if heap >= (height * width / 2000).max(4) && heap > 2 * beside {
                bounds.ends[side] = if side == 0 { end } else { -end };
                bounds.gap = bounds.gap.min(next - end);
            }
        }
        bounds
    }

    /// -1 for a value at the lower bound, 1 at the upper, and otherwise 0.
    pub fn side(self, value: f64) -> f32 {
        f32::from(i8::from(value >= self.ends[1]) - i8::from(value <= self.ends[0]))
    }

    /// Whether they cut off noise of this size. If it spans only a few levels, as photon counts do,
    /// the heap is the data's own.
    pub fn cut_off(self, sigma: f64) -> bool {
        sigma > 3.0 * self.gap
    }

    pub fn clamp(self, value: f64) -> f64 {
        value.clamp(self.ends[0], self.ends[1])
    }
}

/// The two lowest values so far, and how often each was met.
#[derive(Clone, Copy)]
struct Lowest([(f64, usize); 2]);

impl Lowest {
    fn meet(&mut self, value: f64) {
        let [first, second] = &mut self.0;
        if value > second.0 {
            return;
        }
        if value < first.0 {
            *second = std::mem::replace(first, (value, 1));
        } else if value == first.0 {
            first.1 += 1;
        } else if value < second.0 {
            *second = (value, 1);
        } else {
            second.1 += 1;
        }
    }
}

/// What to add to each pixel, in units of σ, given its [`Bounds::side`].
pub(super) fn excess(sides: &Plane) -> Plane {
    let [height, width] = sides.dims();
    let around = |at: usize, length: usize| at.saturating_sub(REACH)..length.min(at + REACH + 1);
    Plane::from_fn([height, width], |y, x| {
        let side = sides.at(y, x);
        if side == 0.0 {
            return 0.0;
        }
        let (rows, columns) = (around(y, height), around(x, width));
        let alike =
            |y| sides.row(y)[columns.clone()].iter().filter(|&&other| other == side).count();
        let share =
            rows.clone().map(alike).sum::<usize>() as f32 / (rows.len() * columns.len()) as f32;
        // The mean excess of a normal variable over the bound that this share of it passes, to
        // within 0.03. Past a half the picture itself is at the bound.
        side * (0.38 + 0.84 * share.min(0.5))
    })
}

/// The share of its variance that normal noise keeps when this `share` of it is clipped, to
/// within 0.01.
pub(super) fn variance_kept(share: f64) -> f64 {
    let share = share.min(0.5);
    1.0 - 1.7 * share + 0.77 * share * share
}
