//! From features and inputs to codes.

mod nearest;
mod output;

pub(crate) use nearest::search;
pub use nearest::{Nearest, nearest};
pub use output::Output;
