//! Jobs that researchers do with features, each in one call.

mod accuracy;
mod cluster;
mod tuning;

pub use accuracy::{Spread, matched_accuracy};
pub use cluster::{Clustering, TableClusterer};
pub use tuning::Tuning;
mod gabor;

pub use accuracy::{Spread, matched_accuracy};
pub use cluster::{Clustering, TableClusterer};
pub use gabor::Gabor;
