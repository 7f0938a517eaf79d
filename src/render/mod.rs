//! Pictures of what was learned.

mod mosaic;
mod picture;
mod tile;

pub use mosaic::Mosaic;
pub use picture::save_png;
