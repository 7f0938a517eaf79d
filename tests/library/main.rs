//! The public API against independent answers. One binary, because each takes long to link.

mod hierarchy;
mod model_file;
mod reading;
mod recipe;
mod spherical;
mod support;
