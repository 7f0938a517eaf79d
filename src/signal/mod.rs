//! Samples, where they come from, and what is done to them before a node sees them.

mod blur;
mod check;
mod draws;
mod filter;
mod geometry;
mod local_pool;
mod map;
mod matrix;
mod normalise;
mod overlap;
mod patching;
mod pooling;
mod sample;
mod size;
pub(crate) mod sound;
mod source;
mod whiten;

pub(crate) use blur::Blur;
pub(crate) use check::{check_finite, check_not_empty, check_sample_rate};
pub(crate) use draws::{Draws, MatrixDraws};
pub(crate) use filter::{extend_edges, laplacian_of_gaussian, resize, with_channels};
pub(crate) use geometry::{Dims, Geometry, Window, volume};
pub use local_pool::LocalPool;
pub(crate) use local_pool::LocalPooler;
pub(crate) use map::{Cells, Map};
pub use matrix::Matrix;
pub(crate) use normalise::{Normaliser, Taken};
pub(crate) use overlap::Overlap;
pub use patching::Patching;
pub(crate) use pooling::Pooler;
pub use pooling::{Pool, Pooling};
pub use sample::{Sample, Shape};
pub use size::Size;
pub(crate) use source::Subset;
pub use source::{ArraySource, Shapes, Source};
pub use whiten::Whitening;
