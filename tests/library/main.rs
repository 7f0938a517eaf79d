//! The public API against independent answers. One binary, because each takes long to link.

mod classifying;
mod coding;
mod completion;
mod dictionary_learning;
mod exercise;
mod formats;
mod hierarchy;
mod hostile;
mod ica;
mod ica_above;
mod ica_layers;
mod long_runs;
mod model_file;
mod reading;
mod recipe;
mod reconstruction;
mod report;
mod restore;
mod spherical;
mod stream;
mod support;
mod tables;
mod temporal;
