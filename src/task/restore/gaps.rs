//! Denoising a picture that has gaps, such as a map's "no data".

use ndarray::{ArrayView2, ArrayView3, Axis};
use rayon::prelude::*;

use super::canvas::{Image, quantile};
use super::smooth;
use crate::kernel::Plane;

/// An image whose gaps read as a smooth surface, so that patches may reach across them.
pub(super) struct Bridged<'a> {
    image: &'a dyn Image,
    gaps: ArrayView3<'a, bool>,
    /// For each channel, a middle value and the surface about it.
    surfaces: Vec<(f64, Plane)>,
}

impl<'a> Bridged<'a> {
    pub fn new(image: &'a dyn Image, gaps: ArrayView3<'a, bool>) -> Self {
        let [height, width, channels] = image.dims();
        let surface = |channel| {
            let gaps = gaps.index_axis(Axis(2), channel);
            let known = gaps.indexed_iter().filter(|&(_, &is_gap)| !is_gap).step_by(101);
            let middle = quantile(known.map(|((y, x), _)| image.get([y, x, channel])), 0.5);
            let value = |y, x| (image.get([y, x, channel]) - middle).clamp(-1e30, 1e30) as f32;
            let mut plane =
                Plane::from_fn(
                    [height, width],
                    |y, x| if gaps[(y, x)] { 0.0 } else { value(y, x) },
                );
            bridge(&mut plane, gaps);
            (middle, plane)
        };
        Self { image, gaps, surfaces: (0..channels).into_par_iter().map(surface).collect() }
    }
}

fn bridge(plane: &mut Plane, gaps: ArrayView2<bool>) {
    if gaps.len() > 1 && gaps.iter().any(|&is_gap| is_gap) {
        let mut half = smooth::halve(plane, gaps);
        bridge(&mut half, smooth::halve_mask(gaps).view());
        smooth::enlarge_into(plane, gaps, &half);
    }
}

impl Image for Bridged<'_> {
    fn dims(&self) -> [usize; 3] {
        self.image.dims()
    }

    fn get(&self, at @ [y, x, channel]: [usize; 3]) -> f64 {
        let (middle, surface) = &self.surfaces[channel];
        if self.gaps[at] { middle + f64::from(surface.at(y, x)) } else { self.image.get(at) }
    }

    fn gaps(&self) -> Option<ArrayView3<'_, bool>> {
        Some(self.gaps.view())
    }
}
