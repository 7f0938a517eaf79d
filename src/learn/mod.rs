//! Learning rules, and the settings that choose among them.
//!
//! A rule takes a batch in three steps: it `code`s each part on some thread, `accumulate`s the
//! parts into statistics, and `update`s its features from those. To add one, give it a folder here
//! and a variant in [`Rule`] and in [`Learner`].

mod learner;
mod recipe;
mod seeds;
pub(crate) mod sparse;
pub(crate) mod spherical;
mod state;
mod tally;

pub use learner::Statistics;
pub(crate) use learner::{Learner, Part};
pub use recipe::{NodeRecipe, Rate, Rule, Start};
pub(crate) use seeds::Distinct;
pub(crate) use state::{Load, Save};
pub(crate) use tally::{Clock, Tally};
