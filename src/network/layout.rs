//! A recipe fitted to the shapes of some data, so that any mismatch is found before training.

use std::array::from_fn;

use super::idle::has_no_effect;
use super::input::{Input, shapes_of};
use super::memory::Need;
use super::temporal::along_time;
use super::{LayerRecipe, Recipe};
use crate::error::{Error, Result, require};
use crate::limits;
use crate::signal::{Dims, Geometry, Shape, Size, Source, Window, volume};

/// Where a layer's nodes lie on the grid below, and where its cells lie on the nodes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fields {
    pub patches: Geometry,
    pub pool: Geometry,
}

impl Fields {
    /// What a cell of the last of some layers sees, in cells of the grid below the first.
    pub fn joined(layers: impl Iterator<Item = Self>) -> Geometry {
        layers.fold(Geometry::POINT, |field, upper| field.then(&upper.patches).then(&upper.pool))
    }

    /// The grid of cells over a grid `below`, if it is large enough.
    pub fn cells(&self, below: Dims) -> Option<Dims> {
        self.pool.nodes(self.patches.nodes(below)?)
    }

    /// The nodes that a window of cells pools, over a grid `below`.
    pub fn nodes_under(&self, cells: Window, below: Dims) -> Window {
        self.pool.seen_by(
            cells,
            Window::whole(self.patches.nodes(below).expect("the sample was checked to fit")),
        )
    }
}

pub(super) struct Layout {
    pub input: Input,
    /// With every default that depends on the data decided.
    pub layers: Vec<(LayerRecipe, Fields)>,
    pub needs: Vec<Need>,
}

impl Layout {
    pub fn new(recipe: &Recipe, source: &dyn Source) -> Result<Self> {
        Self::over(None, recipe, source)
    }

    /// With a trained model's input, if one is given, in place of the recipe's.
    pub fn over(input: Option<&Input>, recipe: &Recipe, source: &dyn Source) -> Result<Self> {
        recipe.validate()?;
        let shapes = shapes_of(source)?;
        let input = input.cloned().map_or_else(|| Input::for_data(&recipe.input, &shapes), Ok)?;
        let mut layout = Self { input, layers: Vec::new(), needs: Vec::new() };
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
            decided.refuse_idle().map_err(in_layer)?;
            let strides = [("stride", Some(layer.stride)), ("train_stride", layer.train_stride)];
            let is_long = |stride: Size| stride.numbers().iter().any(|&step| step > 1);
            if let Some((key, _)) = strides.iter().find(|(_, stride)| stride.is_some_and(is_long))
                && layer.patch.is_none()
                && geometry.padding == [0; 3]
            {
                return Err(in_layer(has_no_effect(
                    key,
                    "a patch, without which there is one node",
                )));
            }
            let sees_form = index == 0 && layer.patch.is_some() && volume(geometry.patch) > 2;
            decided.remove_mean.get_or_insert(sees_form);
            let pool = pool_geometry(&decided, layout.input.axes).map_err(in_layer)?;
            layout.layers.push((decided, Fields { patches: geometry, pool: Geometry::POINT }));
            grids = layout.grids(&shapes, source)?;
            let inputs = volume(geometry.patch).saturating_mul(channels);
            layer.node.validate_for(inputs).map_err(in_layer)?;
            let nodes = grids.iter().map(|&grid| volume(grid)).max().unwrap_or(1);
            let patches = nodes.saturating_mul(source.len());
            layout.needs.push(Need::of(&layout.layers[index].0.node, inputs, patches, index == 0));
            channels = layer.channels(inputs);
            layout.decide_association(&grids, source.len()).map_err(in_layer)?;
            layout.check_spans(&shapes, source)?;
            layout.layers[index].1.pool = pool;
            grids = layout.grids(&shapes, source)?;
        }
        Ok(layout)
    }

    /// Chooses the window of the top layer's association, given its grids of nodes.
    fn decide_association(&mut self, grids: &[Dims], samples: usize) -> Result<()> {
        /// Fewer samples than this say too little about each position.
        const ENOUGH: usize = 200;
        let (axes, (recipe, _)) =
            (self.input.axes, self.layers.last_mut().expect("there is a layer"));
        if recipe.associate && recipe.associate_over.is_none() {
            let fits =
                |span: Dims| volume(span).saturating_mul(recipe.terms()) <= limits::LATERAL_NEURONS;
            let at_most = |side: usize| {
                from_fn(|axis| grids.iter().fold(side, |side, grid| side.min(grid[axis])))
            };
            let is_per_position =
                samples >= ENOUGH && grids.iter().all(|&grid| grid == grids[0]) && fits(grids[0]);
            let span = if is_per_position {
                grids[0]
            } else {
                at_most(if fits(at_most(3)) { 3 } else { 2 })
            };
            recipe.associate_over = Some(Size::of(span, axes));
        }
        association_span(recipe, axes).map(drop)
    }

    /// Checks that every sample has the windows of nodes that the top layer learns from.
    fn check_spans(&self, shapes: &[(usize, Shape)], source: &dyn Source) -> Result<()> {
        let (recipe, _) = self.layers.last().expect("there is a layer");
        let spans = spans_of(recipe, self.input.axes)
            .map_err(|error| error.in_layer(self.layers.len() - 1))?;
        for (key, span) in spans {
            for &(at, shape) in shapes {
                check_span(
                    &self.input,
                    self.layers.iter().map(|&(_, fields)| fields),
                    shape,
                    span,
                    key,
                )
                .map_err(|error| error.at(source.name(at)))?;
            }
        }
        Ok(())
    }

    /// The top grid of nodes for each of the shapes.
    fn grids(&self, shapes: &[(usize, Shape)], source: &dyn Source) -> Result<Vec<Dims>> {
        let fields = || self.layers.iter().map(|&(_, fields)| fields);
        let grid = |&(at, shape): &(usize, Shape)| {
            top_grid(&self.input, fields(), shape).map_err(|error| error.at(source.name(at)))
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

/// The windows of nodes that a layer pools, or each node alone.
pub(super) fn pool_geometry(recipe: &LayerRecipe, axes: usize) -> Result<Geometry> {
    if recipe.pool.is_none() {
        return Ok(Geometry::POINT);
    }
    let pool = Geometry {
        patch: recipe.pool_size.on_grid(axes, 1, "pool_size")?,
        stride: recipe.pool_stride.unwrap_or(recipe.pool_size).on_grid(axes, 1, "pool_stride")?,
        padding: recipe.pool_padding.on_grid(axes, 0, "pool_padding")?,
    };
    let expected = format!("less than the pool_size of {} along each axis", recipe.pool_size);
    require(
        (0..3).all(|axis| pool.padding[axis] < pool.patch[axis]),
        "pool_padding",
        recipe.pool_padding,
        expected,
    )?;
    Ok(pool)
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
pub(super) fn top_grid(
    input: &Input,
    layers: impl Iterator<Item = Fields>,
    shape: Shape,
) -> Result<Dims> {
    let filtered = input.shape_after(shape)?;
    let (mut grid, mut field) = (filtered.dims, Geometry::POINT);
    for (number, Fields { patches: geometry, pool }) in (1..).zip(layers) {
        field = field.then(&geometry);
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
        field = field.then(&pool);
        grid = pool.nodes(grid).ok_or_else(|| {
            let (found, window, nodes) = (filtered.size(), size(pool.patch), size(grid));
            Error::data("sample", format!("found {found}, which is too small for layer {number}'s pool_size of {window}: the layer has {nodes} nodes"))
        })?;
    }
    Ok(grid)
}

/// The window of nodes that a layer's association joins, if it has one.
pub(super) fn association_span(recipe: &LayerRecipe, axes: usize) -> Result<Option<Dims>> {
    if !recipe.associate {
        return Ok(None);
    }
    let size = recipe
        .associate_over
        .ok_or_else(|| Error::setting("associate_over", "found none, expected a size"))?;
    let span = size.on_grid(axes, 1, "associate_over")?;
    let neurons = volume(span).saturating_mul(recipe.terms());
    let found = format!("{size} nodes, which have {neurons} neurons");
    require(
        neurons <= limits::LATERAL_NEURONS,
        "associate_over",
        found,
        format!("at most {}", limits::LATERAL_NEURONS),
    )?;
    Ok(Some(span))
}

/// Each window of its own nodes that a layer learns from, with the setting that decides it.
pub(super) fn spans_of(recipe: &LayerRecipe, axes: usize) -> Result<Vec<(&'static str, Dims)>> {
    let complex =
        (recipe.complex > 0).then(|| along_time(recipe.tau, axes, "complex")).transpose()?;
    let transitions = recipe.transitions.then(|| along_time(2, axes, "transitions")).transpose()?;
    let spans = [
        ("tau", complex),
        ("transitions", transitions),
        ("associate_over", association_span(recipe, axes)?),
    ];
    Ok(spans.into_iter().filter_map(|(key, span)| Some((key, span?))).collect())
}

/// Checks that the top grid of nodes over a sample holds a window of `span`.
pub(super) fn check_span(
    input: &Input,
    layers: impl Iterator<Item = Fields>,
    shape: Shape,
    span: Dims,
    key: &str,
) -> Result<()> {
    let grid = top_grid(input, layers, shape)?;
    if (0..3).all(|axis| grid[axis] >= span[axis]) {
        return Ok(());
    }
    let [grid, span] = [grid, span].map(|dims| Size::of(dims, input.axes));
    Err(Error::data(
        "sample",
        format!(
            "found {}, which is too small: it has {grid} nodes, and {key} needs {span}",
            shape.size()
        ),
    ))
}
