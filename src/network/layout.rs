//! A recipe fitted to the shapes of some data, so that any mismatch is found before training.

use super::input::{Input, shapes_of};
use super::{LayerRecipe, Recipe};
use crate::error::{Error, Result, require};
use crate::limits;
use crate::signal::{Dims, Geometry, Shape, Size, Source, volume};

pub(super) struct Layout {
    pub input: Input,
    /// With every default that depends on the data decided.
    pub layers: Vec<(LayerRecipe, Geometry)>,
}

impl Layout {
    pub fn new(recipe: &Recipe, source: &dyn Source) -> Result<Self> {
        recipe.validate()?;
        let shapes = shapes_of(source)?;
        let input = Input::for_data(&recipe.input, &shapes)?;
        let mut layout = Self { input, layers: Vec::new() };
        let mut grids = layout.grids(&shapes, source)?;
        let mut channels = layout.input.channels_after();
        for (index, layer) in recipe.layers.iter().enumerate() {
            let in_layer = |error: Error| error.in_layer(index);
            let whole = Size::of(grids[0], layout.input.axes);
            if layer.patch.is_none()
                && let Some(other) = grids.iter().position(|&grid| grid != grids[0])
            {
                let [first, other] = [shapes[0], shapes[other]]
                    .map(|(at, shape)| format!("{} is {}", source.name(at), shape.size()));
                let problem = format!(
                    "one node over everything needs samples of one size, but {first} and {other}; set a patch, or input.resize"
                );
                return Err(in_layer(Error::setting("patch", problem)));
            }
            let mut decided = LayerRecipe {
                patch: layer.patch.or(Some(whole)),
                node: layer.node.for_finite_run(),
                output: Some(layer.output()),
                ..layer.clone()
            };
            let geometry = geometry_of(&decided, layout.input.axes).map_err(in_layer)?;
            training_geometry(&decided, geometry, layout.input.axes).map_err(in_layer)?;
            let sees_form = index == 0 && layer.patch.is_some() && volume(geometry.patch) > 2;
            decided.remove_mean.get_or_insert(sees_form);
            layout.layers.push((decided, geometry));
            grids = layout.grids(&shapes, source)?;
            layer
                .node
                .validate_for(volume(geometry.patch).saturating_mul(channels))
                .map_err(in_layer)?;
            channels = layer.node.neurons;
        }
        Ok(layout)
    }

    /// The top grid of nodes for each of the shapes.
    fn grids(&self, shapes: &[(usize, Shape)], source: &dyn Source) -> Result<Vec<Dims>> {
        let geometries = || self.layers.iter().map(|(_, geometry)| geometry);
        let grid = |&(at, shape): &(usize, Shape)| {
            top_grid(&self.input, geometries(), shape).map_err(|error| error.at(source.name(at)))
        };
        shapes.iter().map(grid).collect()
    }
}

/// The geometry of a layer whose patch has been decided.
pub(super) fn geometry_of(recipe: &LayerRecipe, axes: usize) -> Result<Geometry> {
    let patch =
        recipe.patch.ok_or_else(|| Error::setting("patch", "found none, expected a size"))?;
    let geometry = Geometry {
        patch: patch.on_grid(axes, 1, "patch")?,
        stride: recipe.stride.on_grid(axes, 1, "stride")?,
        padding: recipe.padding.on_grid(axes, 0, "padding")?,
    };
    let overlaps = (0..3).all(|axis| geometry.padding[axis] < geometry.patch[axis]);
    require(
        overlaps,
        "padding",
        recipe.padding,
        format!("less than the patch of {patch} along each axis"),
    )?;
    require(
        !recipe.remove_still || geometry.patch[0] > 1,
        "remove_still",
        format!("a patch of {patch}"),
        "one of several frames of video",
    )?;
    let blurrable = recipe.blur == 0.0 || volume(geometry.patch) <= limits::BLURRED_CELLS;
    require(
        blurrable,
        "blur",
        format!("a patch of {patch}"),
        format!("at most {} cells", limits::BLURRED_CELLS),
    )?;
    Ok(geometry)
}

/// Where the patches that a layer learns from lie.
pub(super) fn training_geometry(
    recipe: &LayerRecipe,
    geometry: Geometry,
    axes: usize,
) -> Result<Geometry> {
    let stride = recipe
        .train_stride
        .map_or(Ok(geometry.stride), |stride| stride.on_grid(axes, 1, "train_stride"))?;
    Ok(Geometry { stride, ..geometry })
}

/// The grid of nodes that a stack of layers has over a sample.
pub(super) fn top_grid<'a>(
    input: &Input,
    layers: impl Iterator<Item = &'a Geometry>,
    shape: Shape,
) -> Result<Dims> {
    let filtered = input.shape_after(shape)?;
    let (mut grid, mut field) = (filtered.dims, Geometry::POINT);
    for (number, geometry) in (1..).zip(layers) {
        field = field.then(geometry);
        let size = |dims| Size::of(dims, input.axes);
        grid = geometry.nodes(grid).ok_or_else(|| {
            let (found, patch) = (filtered.size(), size(geometry.patch));
            let problem = match number {
                1 => format!("found {found}, which is too small for layer 1's patch of {patch}"),
                _ => format!(
                    "found {found}, which is too small for layer {number}'s field of {}: its patch is {patch} nodes, and layer {} has {}",
                    size(field.patch), number - 1, size(grid),
                ),
            };
            Error::data("sample", problem)
        })?;
    }
    Ok(grid)
}
