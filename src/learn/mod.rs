//! Learning rules, and the settings that choose among them.
//!
//! A rule takes a batch in three steps: it `code`s each part on some thread, `accumulate`s the
//! parts into statistics, and `update`s its features from those. To add one, give it a folder here
//! and a variant in [`Rule`] and in [`Learner`]. A rule that needs all its inputs at once goes
//! under [`batch`] instead.

pub(crate) mod batch;
mod checks;
mod field;
mod foreign;
mod history;
pub(crate) mod ica;
mod learner;
mod recipe;
mod seeds;
mod settings;
pub(crate) mod sparse;
pub(crate) mod spherical;
mod state;
mod tally;
mod variance;

pub(crate) use history::History;
pub use ica::Convergence;
pub use learner::Statistics;
pub(crate) use learner::{Learner, Part};
pub use recipe::{NodeRecipe, Rate, Rule, Start};
pub(crate) use seeds::Distinct;
pub use settings::Penalty;
pub(crate) use state::{Load, Save};
pub(crate) use tally::{Clock, Tally};
pub use variance::VarianceCosts;
