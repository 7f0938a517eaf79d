//! Rebuilding a sample of which part is hidden, with the help of neighbours and of the layer above.

mod association;
mod completer;
mod joint;
mod lateral;
mod local;
mod options;
mod terms;

pub(super) use association::ASSOCIATION_WINDOWS;
pub use association::Association;
pub use completer::Completer;
use options::Inference;
pub use options::{Completion, Recall};
