//! Samples, where they come from, and what is done to them before a node sees them.

mod blur;
mod check;
mod filter;
mod geometry;
mod map;
mod normalise;
mod pooling;
mod sample;
mod size;
mod source;
mod whiten;

pub(crate) use blur::Blur;
pub(crate) use check::{check_finite, check_width};
pub(crate) use filter::{laplacian_of_gaussian, resize, with_channels};
pub(crate) use geometry::{Dims, Geometry, Window, volume};
pub(crate) use map::{Cells, Map};
pub(crate) use normalise::Normaliser;
pub(crate) use pooling::Pooler;
pub use pooling::{Pool, Pooling};
pub use sample::{Sample, Shape};
pub use size::Size;
pub use source::{ArraySource, Source};
pub use whiten::Whitening;
