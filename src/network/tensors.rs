//! The named arrays of a model file.

use std::collections::{BTreeMap, HashMap};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde_json::Value;

use crate::error::{Error, Result, require};
use crate::kernel::{DenseRows, all_finite};
use crate::learn::{Load, Save};

/// What the names begin with of those that only a run in progress has.
pub(super) const UNDERWAY: &str = "underway.";

pub(super) struct Tensor {
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Tensors(pub BTreeMap<String, Tensor>);

impl Tensors {
    pub fn to_bytes(&self, metadata: HashMap<String, String>) -> Vec<u8> {
        let views = self.0.iter().map(|(name, Tensor { dtype, shape, bytes })| {
            (name, TensorView::new(*dtype, shape.clone(), bytes).expect("the bytes fill the shape"))
        });
        safetensors::serialize(views, Some(metadata)).expect("the header is small")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, SafeTensorError> {
        let own = |(name, view): (String, TensorView)| {
            (
                name,
                Tensor {
                    dtype: view.dtype(),
                    shape: view.shape().to_vec(),
                    bytes: view.data().to_vec(),
                },
            )
        };
        Ok(Self(SafeTensors::deserialize(bytes)?.tensors().into_iter().map(own).collect()))
    }

    pub fn underway(&mut self) -> Section<'_> {
        Section { tensors: self, prefix: UNDERWAY.into() }
    }

    /// The CRC-32 of the description with its keys sorted, and then the tensors in order of name.
    pub fn checksum(&self, description: &mut Value) -> u32 {
        description.sort_all_objects();
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(description.to_string().as_bytes());
        self.0.values().for_each(|tensor| hasher.update(&tensor.bytes));
        hasher.finalize()
    }

    pub fn section(&mut self, layer: usize) -> Section<'_> {
        Section { tensors: self, prefix: format!("layer{layer}.") }
    }
}

/// The tensors of one layer.
pub(super) struct Section<'a> {
    tensors: &'a mut Tensors,
    prefix: String,
}

impl Section<'_> {
    /// Those of one part of the layer.
    pub fn part(&mut self, name: &str) -> Section<'_> {
        Section { prefix: format!("{}{name}.", self.prefix), tensors: self.tensors }
    }

    /// A matrix of `width` columns and any number of rows, if there is one of this name.
    pub fn take_any_rows(&mut self, name: &str, width: usize) -> Result<Option<Vec<Vec<f32>>>> {
        let Some(tensor) = self.tensors.0.get(&format!("{}{name}", self.prefix)) else {
            return Ok(None);
        };
        let values =
            self.take_floats(name, &[tensor.shape.first().map_or(0, |&len| len), width])?;
        Ok(Some(values.chunks(width.max(1)).map(Vec::from).collect()))
    }

    fn put(&mut self, name: &str, dtype: Dtype, shape: &[usize], bytes: Vec<u8>) {
        self.tensors.0.insert(
            format!("{}{name}", self.prefix),
            Tensor { dtype, shape: shape.to_vec(), bytes },
        );
    }

    fn take(&mut self, name: &str, dtype: Dtype, shape: &[usize]) -> Result<Vec<u8>> {
        let tensor = self.tensors.0.remove(&format!("{}{name}", self.prefix));
        let tensor = tensor.ok_or_else(|| Error::setting(name, "the tensor is missing"))?;
        let [found, expected] = [(tensor.dtype, &tensor.shape[..]), (dtype, shape)]
            .map(|(dtype, shape)| format!("{dtype} {shape:?}"));
        require(found == expected, name, found, expected)?;
        Ok(tensor.bytes)
    }
}

impl Save for Section<'_> {
    fn put_counts(&mut self, name: &str, counts: &[u64]) {
        self.put(
            name,
            Dtype::U64,
            &[counts.len()],
            counts.iter().flat_map(|count| count.to_le_bytes()).collect(),
        );
    }

    fn put_floats(&mut self, name: &str, shape: &[usize], values: impl IntoIterator<Item = f32>) {
        self.put(name, Dtype::F32, shape, values.into_iter().flat_map(f32::to_le_bytes).collect());
    }

    fn put_rows(&mut self, name: &str, rows: &DenseRows) {
        let mut words = Vec::with_capacity(rows.len() * rows.width());
        for row in rows.iter() {
            words.extend(row[..rows.width()].iter().map(|value| value.to_le_bytes()));
        }
        self.put(name, Dtype::F32, &[rows.len(), rows.width()], words.into_flattened());
    }
}

impl Load for Section<'_> {
    fn take_counts(&mut self, name: &str, len: usize) -> Result<Vec<u64>> {
        Ok(self
            .take(name, Dtype::U64, &[len])?
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| u64::from_le_bytes(bytes))
            .collect())
    }

    fn take_floats(&mut self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let values: Vec<f32> = self
            .take(name, Dtype::F32, shape)?
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| f32::from_le_bytes(bytes))
            .collect();
        require(all_finite(&values), name, "NaN or infinity", "finite numbers")?;
        Ok(values)
    }
}
