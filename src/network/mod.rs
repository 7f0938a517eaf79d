//! Nodes, columns, layers and hierarchies: their recipes, their training and their file.

mod column;
mod encode;
mod fit;
mod hierarchy;
mod input;
mod keys;
mod layer;
mod layout;
mod model_file;
mod node;
mod online;
mod patches;
mod pool;
mod preset;
mod recipe;
mod reconstruct;
mod respond;
mod schedule;
mod stack;
mod tensors;
mod train;

pub use column::Column;
pub use encode::{Encoder, Encoding};
pub use fit::HeldOut;
pub use hierarchy::Hierarchy;
pub use layer::Layer;
pub use node::{Node, Usage};
pub use online::OnlineNode;
pub use preset::Preset;
pub use recipe::{Colour, InputRecipe, LayerRecipe, Recipe};
pub use reconstruct::Reconstruction;
pub use train::Progress;
