//! Whole jobs that features are put to.

mod accuracy;
mod classes;
mod cluster;
mod gabor;
mod probe;
mod restore;
mod survey;
mod tuning;

pub use accuracy::{Spread, matched_accuracy};
pub use classes::Classes;
pub use cluster::{Clustering, TableClusterer};
pub use gabor::Gabor;
pub use probe::{Control, Holdout, Labels, Loss, Probe, Score};
pub use restore::{Denoised, Denoiser, Inpainter, Pixel};
pub use survey::Neuron;
pub use tuning::Tuning;
