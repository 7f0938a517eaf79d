//! Learning rules, and the settings that choose among them.

mod recipe;
pub(crate) mod spherical;

pub use recipe::{NodeRecipe, Rate, Rule, Start};
