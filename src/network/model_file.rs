//! The model file: safetensors, with a JSON description under one metadata key.
//! `docs/model-file.md` specifies it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::curve::Curve;
use super::input::Input;
use super::layout::{association_span, geometry_of, pool_geometry, spans_of};
use super::patches::Patches;
use super::provenance::Provenance;
use super::sublayers::complex_seed;
use super::temporal::complex_recipe;
use super::tensors::{Section, Tensors, UNDERWAY};
use super::train::{Underway, layer_seed};
use super::{Association, HeldOut, Hierarchy, Layer, LayerRecipe, Node, Recipe, Transitions};
use crate::atomic::AtomicFile;
use crate::error::{Error, Result, require};
use crate::kernel::norm;
use crate::learn::{Clock, Learner, Load, NodeRecipe, Save, Tally};
use crate::signal::{Normaliser, Whitening};

const KEY: &str = "striate";
const POOLS: &str = "neighbourhoods";
const FORMAT: u64 = 2;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    format: u64,
    recipe: Map<String, Value>,
    axes: usize,
    channels: usize,
    example: [usize; 3],
    layers: Vec<LayerState>,
    #[serde(default)]
    data: Provenance,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    annotation: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    underway: Option<Value>,
}

/// A model or a checkpoint.
pub(super) struct Contents {
    pub is_current: bool,
    pub hierarchy: Hierarchy,
    pub underway: Option<Underway>,
    /// What the top layer's rule needs besides, if it is in the middle of a run.
    pub rest: Tensors,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LayerState {
    blank_below: f32,
    contrast_floor: Option<f32>,
    whitening_rank: Option<usize>,
    held_out: Option<HeldOut>,
    clock: Clock,
    replaced: u64,
    next_review: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    complex: Option<Counters>,
    #[serde(default, skip_serializing_if = "Curve::is_empty")]
    curve: Curve,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Counters {
    clock: Clock,
    replaced: u64,
    next_review: u64,
}

impl Hierarchy {
    /// Writes the model to one file. An earlier file of that name stays whole until this one is.
    ///
    /// # Errors
    /// If it cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        AtomicFile::write_bytes(path, &self.to_bytes())
    }

    /// Reads a model, or the layers of a checkpoint, and checks all of it.
    ///
    /// # Errors
    /// If the file cannot be read, is not a model, is damaged, or is from a later release.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Ok(read_model(path.as_ref())?.hierarchy)
    }

    /// Whether a file begins as a model does. It may still be damaged further on.
    pub fn is_model(path: impl AsRef<Path>) -> bool {
        let mut start = [0; START];
        path.as_ref().is_file()
            && File::open(&path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && starts_like_a_model(&start)
    }

    /// The bytes of the model file.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.pack(None, false)
    }

    /// With all that the top layer's rule needs to go on, if it `is_learning`.
    pub(super) fn pack(&self, underway: Option<Underway>, is_learning: bool) -> Vec<u8> {
        let mut tensors = Tensors::default();
        if is_learning {
            self.layers[self.depth() - 1].node.rule.save_underway(&mut tensors.underway());
        }
        let layers = self
            .layers
            .iter()
            .zip(1..)
            .map(|(layer, number)| put_layer(layer, tensors.section(number)))
            .collect();
        let Input { axes, channels, example, .. } = self.input;
        // As text, large neighbourhoods would not fit in the header.
        let mut recipe = self.recipe();
        for (layer, number) in recipe.layers.iter_mut().zip(1..) {
            if let Some(pools) = layer.node.neighbourhoods.take() {
                let shape = [pools.len(), layer.node.neurons];
                tensors.section(number).put_floats(POOLS, &shape, pools.into_iter().flatten());
            }
        }
        let description = Description {
            format: FORMAT,
            recipe: recipe.to_tables(),
            axes,
            channels,
            example,
            layers,
            data: self.input.provenance.clone(),
            annotation: self.annotation.clone(),
            underway: underway.map(|underway| serde_json::json!(underway)),
        };
        let mut description =
            serde_json::to_value(description).expect("the description is plain data");
        description["checksum"] = tensors.checksum(&mut description).into();
        tensors.to_bytes([(KEY.into(), description.to_string())].into())
    }

    /// A model from the bytes of its file.
    ///
    /// # Errors
    /// As [`Hierarchy::load`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(parse_model(bytes)?.hierarchy)
    }
}

pub(super) fn read_model(path: &Path) -> Result<Contents> {
    if path.is_dir() {
        return Err(Error::file(
            path,
            "found a folder, expected a model written by `striate train`",
        ));
    }
    let opened = File::open(path).map_err(Error::reading(path))?;
    let mut bytes = Vec::new();
    // A large file of another kind is not read further than it takes to tell.
    (&opened).take(START as u64).read_to_end(&mut bytes).map_err(Error::reading(path))?;
    if starts_like_a_model(&bytes) {
        (&opened).read_to_end(&mut bytes).map_err(Error::reading(path))?;
    }
    parse_model(&bytes).map_err(|error| error.at(path.display()))
}

pub(super) fn parse_model(bytes: &[u8]) -> Result<Contents> {
    if !starts_like_a_model(bytes) {
        return Err(Error::data(
            "model",
            "not a striate model; expected a file written by `striate train`",
        ));
    }
    let (mut description, tensors) = unpack(bytes).map_err(damaged)?;
    if let Some(format) = description["format"].as_u64().filter(|&format| format > FORMAT) {
        let problem = format!(
            "found model format {format}, expected at most {FORMAT}; a later release of striate opens it"
        );
        return Err(Error::data("model", problem));
    }
    let stated = description.as_object_mut().and_then(|fields| fields.remove("checksum"));
    // A fuzzer could never get past a checksum.
    if stated != Some(tensors.checksum(&mut description).into()) && !cfg!(fuzzing) {
        return Err(damaged("its checksum does not match its contents"));
    }
    assemble(serde_json::from_value(description).map_err(damaged)?, tensors).map_err(damaged)
}

/// Enough bytes for the header's length and the start of its text.
const START: usize = 40;

fn starts_like_a_model(bytes: &[u8]) -> bool {
    let header = bytes.get(8..bytes.len().min(START)).unwrap_or_default();
    header.starts_with(b"{") && header.windows(KEY.len()).any(|window| window == KEY.as_bytes())
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::data("model", format!("the model is damaged or cut short ({cause})"))
}

fn unpack(bytes: &[u8]) -> Result<(Value, Tensors), Box<dyn std::error::Error>> {
    let (_, header) = SafeTensors::read_metadata(bytes)?;
    let text = header
        .metadata()
        .as_ref()
        .and_then(|entries| entries.get(KEY))
        .ok_or("it has no description")?;
    Ok((serde_json::from_str(text)?, Tensors::from_bytes(bytes)?))
}

fn assemble(description: Description, mut tensors: Tensors) -> Result<Contents> {
    let Description { format, axes, channels, example, layers: states, .. } = description;
    require(format > 0, "format", format, format!("1 to {FORMAT}"))?;
    let mut recipe = Recipe::parse_tables(description.recipe)?;
    for (layer, number) in recipe.layers.iter_mut().zip(1..) {
        if let Some(pools) = tensors.section(number).take_any_rows(POOLS, layer.node.neurons)? {
            layer.node.neighbourhoods = Some(pools);
        }
    }
    if format == 1 {
        recipe.clear_idle_settings(axes);
    }
    recipe.validate()?;
    require(axes <= 3, "axes", axes, "0 to 3")?;
    require(states.len() == recipe.layers.len(), "layers", states.len(), recipe.layers.len())?;
    let input = Input::new(&recipe.input, axes, channels, example)?;
    let input = Input { provenance: description.data, ..input };
    input.check_provenance()?;
    let (mut layers, mut channels) = (Vec::new(), input.channels_after());
    for (index, (layer, state)) in recipe.layers.into_iter().zip(states).enumerate() {
        let patches = Patches::new(&layer, geometry_of(&layer, axes)?, axes, channels);
        channels = layer.channels(patches.shape().values());
        let layer = take_layer(
            layer,
            patches,
            state,
            layer_seed(recipe.seed, index),
            tensors.section(index + 1),
        );
        layers.push(layer.map_err(|error| error.in_layer(index))?);
    }
    if let Some(name) = tensors.0.keys().find(|name| !name.starts_with(UNDERWAY)) {
        return Err(Error::setting(name, "an unexpected tensor"));
    }
    let hierarchy = Hierarchy::new(recipe.seed, input, layers).annotated(description.annotation)?;
    // A checkpoint of an earlier format still opens as a model.
    let underway = description.underway.filter(|_| format == FORMAT);
    let underway = underway.map(serde_json::from_value).transpose().map_err(damaged)?;
    Ok(Contents { is_current: format == FORMAT, hierarchy, underway, rest: tensors })
}

impl Node {
    /// A copy that learns by other settings, which must give it the same shape.
    pub(super) fn with_recipe(&self, recipe: &NodeRecipe, seed: u64) -> Result<Self> {
        let mut tensors = Tensors::default();
        let state =
            (put_node(self, &mut tensors.section(1)), self.whitening().map(Whitening::rank));
        let node = take_node(recipe, self.inputs(), state, seed, &mut tensors.section(1))?;
        Ok(Self { curve: self.curve.clone(), ..node })
    }
}

fn put_layer(layer: &Layer, mut file: Section) -> LayerState {
    let Counters { clock, replaced, next_review } = put_node(&layer.node, &mut file);
    layer.transitions.iter().for_each(|transitions| transitions.save(&mut file));
    layer.association.iter().for_each(|association| association.save(&mut file));
    LayerState {
        blank_below: layer.patches.normaliser.blank_below,
        contrast_floor: layer.patches.normaliser.contrast_floor,
        whitening_rank: layer.node.whitening().map(Whitening::rank),
        held_out: layer.held_out,
        clock,
        replaced,
        next_review,
        curve: layer.node.curve.clone(),
        complex: layer.complex().map(|complex| put_node(complex, &mut file.part("complex"))),
    }
}

fn put_node(node: &Node, file: &mut Section) -> Counters {
    let Tally { clock, replaced, next_review, ref last_fired, .. } = *node.rule.tally();
    file.put_rows("features", node.rule.features());
    file.put_counts("last_fired", last_fired);
    node.rule.save(file);
    if let Some(whitening) = node.whitening() {
        let inputs = node.inputs();
        file.put_floats("whitening.mean", &[inputs], whitening.mean().iter().copied());
        file.put_floats("whitening.matrix", &[inputs, inputs], whitening.matrix().iter().copied());
        file.put_floats(
            "whitening.inverse",
            &[inputs, inputs],
            whitening.inverse().iter().copied(),
        );
    }
    Counters { clock, replaced, next_review }
}

fn take_layer(
    recipe: LayerRecipe,
    mut patches: Patches,
    state: LayerState,
    seed: u64,
    mut file: Section,
) -> Result<Layer> {
    let LayerState { blank_below, contrast_floor, clock, replaced, next_review, .. } = state;
    patches.normaliser = Normaliser { blank_below, contrast_floor, ..patches.normaliser };
    let (axes, inputs, neurons) = (patches.axes, patches.shape().values(), recipe.node.neurons);
    spans_of(&recipe, axes)?;
    pool_geometry(&recipe, axes)?;
    let counters = Counters { clock, replaced, next_review };
    let node = take_node(&recipe.node, inputs, (counters, state.whitening_rank), seed, &mut file)?;
    let mut layer =
        Layer::new(recipe, patches, Node { curve: state.curve, ..node }, state.held_out);
    let recipe = &layer.recipe;

    require(
        state.complex.is_some() == (recipe.complex > 0),
        "complex",
        "no match for the recipe",
        "both or neither",
    )?;
    if let Some(counters) = state.complex {
        let (seed, file) = (complex_seed(seed), &mut file.part("complex"));
        layer.complex =
            Some(take_node(&complex_recipe(recipe), neurons, (counters, None), seed, file)?);
    }
    if recipe.transitions {
        layer.transitions = Some(Transitions::load(neurons, &mut file)?);
    }
    if let Some(span) = association_span(recipe, axes)? {
        layer.association = Some(Association::load(span, axes, recipe.terms(), &mut file)?);
    }
    Ok(layer)
}

fn take_node(
    recipe: &NodeRecipe,
    inputs: usize,
    (Counters { clock, replaced, next_review }, whitening_rank): (Counters, Option<usize>),
    seed: u64,
    file: &mut Section,
) -> Result<Node> {
    let neurons = recipe.neurons;
    recipe.validate_for(inputs)?;
    let features = file.take_rows("features", neurons, inputs)?;
    let unit_length = features.iter().all(|feature| (norm(feature) - 1.0).abs() < 1e-3);
    require(unit_length, "features", "other lengths", "rows of unit length")?;
    let last_fired = file.take_counts("last_fired", neurons)?;
    require(
        last_fired.iter().all(|&time| time <= clock.used),
        "last_fired",
        "a time to come",
        "times past",
    )?;
    let rule = Learner::load(
        recipe,
        seed,
        features,
        Tally { clock, replaced, next_review, last_fired, began: 0 },
        file,
    )?;

    require(
        whitening_rank.is_some() == recipe.whiten,
        "whitening_rank",
        "no match for whiten",
        "both or neither",
    )?;
    let whitening = match whitening_rank {
        Some(rank) => Some(Whitening::from_parts(
            file.take_floats("whitening.mean", &[inputs])?.into(),
            file.take_rows("whitening.matrix", inputs, inputs)?.to_array(),
            file.take_rows("whitening.inverse", inputs, inputs)?.to_array(),
            rank,
        )),
        None => None,
    };
    Ok(Node { recipe: recipe.clone(), whitening, rule, curve: Curve::default(), scale: None })
}
