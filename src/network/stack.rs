//! Running several layers on a sample, or on just the part of it that is wanted.

use std::ops::Range;

use super::Layer;
use super::input::Input;
use super::tap::Tap;
use crate::error::Result;
use crate::signal::{Dims, Geometry, Map, Sample, Shape, Window, volume};

/// Nodes in the tiles that a large sample is cut into, to bound memory and to share among threads.
const TILE: usize = 4096;

/// Layers from the bottom up, run on samples that they are known to fit.
#[derive(Clone, Copy)]
pub(super) struct Stack<'a>(pub &'a [Layer]);

impl<'a> Stack<'a> {
    pub fn geometries(self) -> impl Iterator<Item = &'a Geometry> {
        self.0.iter().map(|layer| &layer.patches.geometry)
    }

    /// What the top layer's nodes see, in cells of the input.
    pub fn field(self) -> Geometry {
        self.geometries().fold(Geometry::POINT, |field, upper| field.then(upper))
    }

    /// The top grid of nodes over an input of `dims`.
    pub fn grid(self, dims: Dims) -> Dims {
        self.geometries().fold(dims, |grid, geometry| {
            geometry.nodes(grid).expect("the sample was checked to fit")
        })
    }

    /// How many samples of `dims` to stack: enough to fill the kernels' blocks, few enough for cache.
    pub fn worth_stacking(self, dims: Dims, channels: usize) -> usize {
        let nodes = volume(Self(&self.0[..self.0.len().min(1)]).grid(dims));
        (TILE / nodes).min((1 << 16) / (volume(dims) * channels)).clamp(1, 96)
    }

    /// A window of the top layer's nodes, computed from only as much of the input as it sees.
    pub fn window(self, tap: Tap, input: &Map, window: Window) -> Map {
        match self.0.split_last() {
            None => input.crop(window),
            Some((top, [])) => top.apply(tap, input, window),
            Some((top, below)) => {
                let grid = Window::whole(Self(below).grid(input.window.end()));
                top.apply(
                    tap,
                    &Self(below).window(
                        Tap::Output,
                        input,
                        top.patches.geometry.seen_by(window, grid),
                    ),
                    window,
                )
            }
        }
    }

    /// The frames, of a clip of `dims`, that a window of the top layer's nodes sees.
    pub fn frames_seen(self, dims: Dims, window: Window) -> Range<usize> {
        match self.0.split_last() {
            None => window.start[0]..window.end()[0],
            Some((top, below)) => Self(below).frames_seen(
                dims,
                top.patches.geometry.seen_by(window, Window::whole(Self(below).grid(dims))),
            ),
        }
    }

    /// Hands a window of the top layer's output to `visit`, tile by tile, in order.
    pub fn for_each_tile(self, tap: Tap, input: &Map, window: Window, visit: impl FnMut(&Map)) {
        let per_node = self
            .geometries()
            .skip(1)
            .fold(1usize, |nodes, layer| nodes.saturating_mul(volume(layer.stride)));
        let tile = window.tile_of_at_most((TILE / per_node).max(64));
        window.map_tiles(tile, |tile| self.window(tap, input, tile), visit);
    }

    pub fn check_invertible(self) -> Result<()> {
        let mut layers = self.0.iter().enumerate();
        layers.try_for_each(|(index, layer)| {
            layer.check_invertible().map_err(|error| error.in_layer(index))
        })
    }

    /// Projects the top layer's output down to the input.
    pub fn decode(self, output: Sample) -> Result<Sample> {
        self.0.iter().rev().try_fold(output, |output, layer| layer.imagine(output))
    }

    /// The channels that a layer above these sees.
    pub fn channels(self, tap: Tap, input: &Input) -> usize {
        self.0.last().map_or(input.channels_after(), |layer| layer.channels_at(tap))
    }

    /// The shape of the top layer's output over an input of `dims`.
    pub fn output_shape(self, tap: Tap, dims: Dims) -> Shape {
        let top = self.0.last().expect("there is a layer");
        Shape {
            axes: top.patches.axes,
            dims: self.grid(dims),
            channels: top.channels_at(tap),
            rate: 0,
        }
    }

    pub fn output(self, tap: Tap, input: &Map) -> Result<Sample> {
        let mut output =
            Sample::zeros(Shape::new(&self.output_shape(tap, input.window.dims).to_vec())?);
        let grid = Window::whole(output.shape.dims);
        self.for_each_tile(tap, input, grid, |tile| tile.add_to(grid, &mut output.values));
        Ok(output)
    }
}
