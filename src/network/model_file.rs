//! The model file: safetensors, with a JSON description under one metadata key.
//! `docs/model-file.md` specifies it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use ndarray::{Array1, Array2};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::input::Input;
use super::layout::geometry_of;
use super::patches::Patches;
use super::train::layer_seed;
use super::{Hierarchy, Layer, LayerRecipe, Node, Recipe};
use crate::atomic::AtomicFile;
use crate::error::{Error, Result, require};
use crate::kernel::{DenseRows, norm};
use crate::learn::spherical::{Clock, Record, Spherical};
use crate::signal::Whitening;

const KEY: &str = "striate";
const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    format: u64,
    recipe: Map<String, Value>,
    axes: usize,
    channels: usize,
    layers: Vec<LayerState>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LayerState {
    blank_below: f32,
    contrast_floor: Option<f32>,
    whitening_rank: Option<usize>,
    held_out_cosine: Option<f64>,
    clock: Clock,
}

impl Hierarchy {
    /// Writes the model to one file. An earlier file of that name stays whole until this one is.
    ///
    /// # Errors
    /// If it cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        AtomicFile::write_bytes(path, &self.to_bytes())
    }

    /// Reads a model, and checks all of it.
    ///
    /// # Errors
    /// If the file cannot be read, is not a model, is damaged, or is from a later release.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let opened = File::open(path).map_err(Error::reading(path))?;
        let mut bytes = Vec::new();
        // A large file of another kind is not read further than it takes to tell.
        (&opened).take(START as u64).read_to_end(&mut bytes).map_err(Error::reading(path))?;
        if starts_like_a_model(&bytes) {
            (&opened).read_to_end(&mut bytes).map_err(Error::reading(path))?;
        }
        Self::from_bytes(&bytes).map_err(|error| error.at(path.display()))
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
        let mut tensors = Tensors::default();
        let layers = self
            .layers
            .iter()
            .zip(1..)
            .map(|(layer, number)| tensors.put_layer(number, layer))
            .collect();
        let Input { axes, channels, .. } = self.input;
        let description = Description {
            format: FORMAT,
            recipe: self.recipe().to_tables(),
            axes,
            channels,
            layers,
        };
        let mut description =
            serde_json::to_value(description).expect("the description is plain data");
        description["checksum"] = tensors.checksum(&mut description).into();

        let views = tensors.0.iter().map(|(name, tensor)| {
            (
                name,
                TensorView::new(tensor.dtype, tensor.shape.clone(), &tensor.bytes)
                    .expect("the bytes fill the shape"),
            )
        });
        safetensors::serialize(views, Some([(KEY.into(), description.to_string())].into()))
            .expect("the header is small")
    }

    /// A model from the bytes of its file.
    ///
    /// # Errors
    /// As [`Hierarchy::load`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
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
        if stated != Some(tensors.checksum(&mut description).into()) {
            return Err(damaged("its checksum does not match its contents"));
        }
        assemble(serde_json::from_value(description).map_err(damaged)?, tensors).map_err(damaged)
    }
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
    let own = |view: TensorView| Tensor {
        dtype: view.dtype(),
        shape: view.shape().to_vec(),
        bytes: view.data().to_vec(),
    };
    let tensors = SafeTensors::deserialize(bytes)?
        .tensors()
        .into_iter()
        .map(|(name, view)| (name, own(view)));
    Ok((serde_json::from_str(text)?, Tensors(tensors.collect())))
}

fn assemble(description: Description, mut tensors: Tensors) -> Result<Hierarchy> {
    let Description { format, recipe, axes, mut channels, layers: states } = description;
    let recipe = Recipe::from_tables(recipe)?;
    require(format == FORMAT, "format", format, FORMAT)?;
    require(axes <= 3, "axes", axes, "0 to 3")?;
    require(states.len() == recipe.layers.len(), "layers", states.len(), recipe.layers.len())?;
    let input = Input::new(&recipe.input, axes, channels)?;
    let mut layers = Vec::new();
    for (index, (layer, state)) in recipe.layers.into_iter().zip(states).enumerate() {
        let patches = Patches::new(&layer, geometry_of(&layer, axes)?, axes, channels);
        channels = layer.node.neurons;
        layers.push(tensors.take_layer(
            index + 1,
            layer,
            patches,
            state,
            layer_seed(recipe.seed, index),
        )?);
    }
    if let Some(name) = tensors.0.keys().next() {
        return Err(Error::setting(name, "an unexpected tensor"));
    }
    Ok(Hierarchy { seed: recipe.seed, input, layers })
}

struct Tensor {
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

#[derive(Default)]
struct Tensors(BTreeMap<String, Tensor>);

impl Tensors {
    /// The CRC-32 of the description with its keys sorted, and then the tensors in order of name.
    fn checksum(&self, description: &mut Value) -> u32 {
        description.sort_all_objects();
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(description.to_string().as_bytes());
        self.0.values().for_each(|tensor| hasher.update(&tensor.bytes));
        hasher.finalize()
    }

    fn put_layer(&mut self, number: usize, layer: &Layer) -> LayerState {
        let (node, rule) = (&layer.node, &layer.node.rule);
        let (neurons, inputs) = (node.neurons(), node.inputs());
        let mut put = |name: &str, shape: &[usize], values: &mut dyn Iterator<Item = f32>| {
            let tensor = Tensor {
                dtype: Dtype::F32,
                shape: shape.to_vec(),
                bytes: values.flat_map(f32::to_le_bytes).collect(),
            };
            self.0.insert(format!("layer{number}.{name}"), tensor);
        };
        put("features", &[neurons, inputs], &mut node.features().into_iter());
        put("thresholds", &[neurons], &mut node.thresholds().into_iter());
        put(
            "records",
            &[neurons, 3],
            &mut rule.records.iter().flat_map(|record| [record.firings, record.wins, record.error]),
        );
        if let Some(whitening) = node.whitening() {
            put("whitening.mean", &[inputs], &mut whitening.mean().into_iter().copied());
            put(
                "whitening.matrix",
                &[inputs, inputs],
                &mut whitening.matrix().into_iter().copied(),
            );
            put(
                "whitening.inverse",
                &[inputs, inputs],
                &mut whitening.inverse().into_iter().copied(),
            );
        }
        let bytes = rule.last_fired.iter().flat_map(|count| count.to_le_bytes()).collect();
        self.0.insert(
            format!("layer{number}.last_fired"),
            Tensor { dtype: Dtype::U64, shape: vec![neurons], bytes },
        );
        LayerState {
            blank_below: layer.patches.normaliser.blank_below,
            contrast_floor: layer.patches.normaliser.contrast_floor,
            whitening_rank: node.whitening().map(Whitening::rank),
            held_out_cosine: layer.held_out_cosine,
            clock: rule.clock,
        }
    }

    fn take_layer(
        &mut self,
        number: usize,
        recipe: LayerRecipe,
        mut patches: Patches,
        state: LayerState,
        seed: u64,
    ) -> Result<Layer> {
        let (neurons, inputs) = (recipe.node.neurons, patches.shape().values());
        recipe.node.validate_for(inputs)?;
        let name = |name: &str| format!("layer{number}.{name}");
        let features =
            DenseRows::from_array(self.matrix(&name("features"), neurons, inputs)?.view());
        let unit_length = features.iter().all(|feature| (norm(feature) - 1.0).abs() < 1e-3);
        require(unit_length, &name("features"), "other lengths", "rows of unit length")?;

        let mut rule = Spherical::new(&recipe.node, seed, features, neurons);
        rule.clock = state.clock;
        rule.thresholds.levels = self.floats(&name("thresholds"), &[neurons])?;
        let records = self.floats(&name("records"), &[neurons, 3])?;
        require(records.iter().all(|&sum| sum >= 0.0), &name("records"), "a negative sum", "none")?;
        rule.records = records
            .as_chunks()
            .0
            .iter()
            .map(|&[firings, wins, error]| Record { firings, wins, error })
            .collect();
        let last_fired = self.take(&name("last_fired"), Dtype::U64, &[neurons])?;
        rule.last_fired =
            last_fired.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)).collect();
        let past = rule.last_fired.iter().all(|&time| time <= rule.clock.used);
        require(past, &name("last_fired"), "a time to come", "times past")?;

        let whitening = match state.whitening_rank.filter(|_| recipe.node.whiten) {
            Some(rank) => Some(Whitening::from_parts(
                Array1::from(self.floats(&name("whitening.mean"), &[inputs])?),
                self.matrix(&name("whitening.matrix"), inputs, inputs)?,
                self.matrix(&name("whitening.inverse"), inputs, inputs)?,
                rank,
            )),
            None => None,
        };
        require(whitening.is_some() == recipe.node.whiten, &name("whitening"), "none", "one")?;
        patches.normaliser.blank_below = state.blank_below;
        patches.normaliser.contrast_floor = state.contrast_floor;
        let node = Node { recipe: recipe.node.clone(), whitening, rule };
        Ok(Layer { recipe, patches, node, held_out_cosine: state.held_out_cosine })
    }

    fn take(&mut self, name: &str, dtype: Dtype, shape: &[usize]) -> Result<Vec<u8>> {
        let tensor =
            self.0.remove(name).ok_or_else(|| Error::setting(name, "the tensor is missing"))?;
        let [found, expected] = [(tensor.dtype, &tensor.shape[..]), (dtype, shape)]
            .map(|(dtype, shape)| format!("{dtype} {shape:?}"));
        require(found == expected, name, found, expected)?;
        Ok(tensor.bytes)
    }

    fn floats(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let bytes = self.take(name, Dtype::F32, shape)?;
        let values: Vec<f32> =
            bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
        require(
            values.iter().all(|value| value.is_finite()),
            name,
            "NaN or infinity",
            "finite numbers",
        )?;
        Ok(values)
    }

    fn matrix(&mut self, name: &str, rows: usize, columns: usize) -> Result<Array2<f32>> {
        let values = self.floats(name, &[rows, columns])?;
        Ok(Array2::from_shape_vec((rows, columns), values).expect("the shape was checked"))
    }
}
