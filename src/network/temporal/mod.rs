//! What is learned from the order in which a node's neurons win.

mod complex;
mod predict;
mod transitions;

pub(super) use complex::{Tracks, complex_recipe, complex_windows, pool_responses};
pub use predict::Prediction;
pub(super) use predict::lacking;
pub use transitions::Transitions;
pub(super) use transitions::transitions_to_count;

use crate::error::{Error, Result};
use crate::signal::{Dims, Shape};

/// Which of the three grid axes is time. Images and rows have none.
pub(super) fn time_axis(axes: usize) -> Option<usize> {
    match axes {
        1 => Some(2),
        3 => Some(0),
        _ => None,
    }
}

/// One node, followed for `steps` steps. `key` is the setting that asks for this.
pub(super) fn along_time(steps: usize, axes: usize, key: &str) -> Result<Dims> {
    let Some(time) = time_axis(axes) else {
        let kind = Shape { axes, dims: [1; 3], channels: 1, rate: 0 }.kind();
        return Err(Error::setting(
            key,
            format!("found data that is {kind}, expected video, sounds or sequences"),
        ));
    };
    Ok(std::array::from_fn(|axis| if axis == time { steps } else { 1 }))
}
