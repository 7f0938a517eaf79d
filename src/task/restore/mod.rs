//! Restoring a picture from what it knows about itself: its own dictionary, and its own repeats.

mod atoms;
mod blocks;
mod canvas;
mod clipping;
mod colour;
mod denoise;
mod gaps;
mod groups;
mod holes;
mod inpaint;
mod noise;
mod smooth;
mod tiles;
mod watch;

pub use canvas::Pixel;
pub use denoise::{Denoised, Denoiser};
pub use inpaint::Inpainter;
