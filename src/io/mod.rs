//! Reading data from files, and writing arrays. `docs/data.md` lists the formats.

mod array;
mod axes;
mod dataset;
mod element;
mod folder;
mod format;
mod idx;
mod jpeg;
mod npy;
mod npz;
mod picture;

pub use axes::Axes;
pub use dataset::{Dataset, Origin, Part, ReadOptions};
pub use npy::NpyWriter;
pub use npz::SparseWriter;

pub use crate::atomic::AtomicFile;
