//! Jobs that researchers do with features, each in one call.

mod accuracy;
mod cluster;

pub use accuracy::{Spread, matched_accuracy};
pub use cluster::{Clustering, TableClusterer};
