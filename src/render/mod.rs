//! Pictures of what was learned.

mod mosaic;
mod tile;

pub use mosaic::Mosaic;
