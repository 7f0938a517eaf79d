//! From features and inputs to codes.

mod block;
mod coder;
mod codes;
mod dictionary;
mod nearest;
mod output;
mod track;

pub(crate) use block::{Coded, Workbench};
pub use coder::{Coder, Selection};
pub use codes::Codes;
pub use dictionary::Dictionary;
pub use nearest::{Nearest, nearest};
pub(crate) use nearest::{search, unit_features};
pub use output::Output;
pub(crate) use track::Fit;
