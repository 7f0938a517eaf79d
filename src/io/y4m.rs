//! YUV4MPEG2, the plain video format that ffmpeg can send through a pipe.

use std::io::BufRead;

use rayon::prelude::*;
use y4m::{Colorspace, Decoder, Limits};

use super::element::{Element, Number};
use super::stored::StoredArray;
use crate::error::{Error, Result};
use crate::kernel::{Levels, quantise};
use crate::signal::Shape;

pub(super) const SIGNATURE: &[u8] = b"YUV4MPEG2";

/// Hands each frame, as grey or as red, green and blue, to `take`.
pub(super) fn read(
    reader: impl BufRead,
    mut take: impl FnMut(StoredArray) -> Result<()>,
) -> Result<()> {
    // Shared with the decoder, which cannot itself tell the end from a frame that is cut short.
    let reader = std::cell::RefCell::new(reader);
    let refuse = |problem: String| Error::data("video", problem);
    let mut decoder = Decoder::new_with_limits(Shared(&reader), Limits { bytes: 1 << 29 })
        .map_err(|error| refuse(format!("found no YUV4MPEG2 header that can be read ({error})")))?;
    let (width, height, depth) =
        (decoder.get_width(), decoder.get_height(), decoder.get_bit_depth());
    let shrink = match decoder.get_colorspace() {
        Colorspace::Cmono | Colorspace::Cmono12 => None,
        Colorspace::C444 | Colorspace::C444p10 | Colorspace::C444p12 => Some([0, 0]),
        Colorspace::C422 | Colorspace::C422p10 | Colorspace::C422p12 => Some([0, 1]),
        _ => Some([1, 1]),
    };
    let shape = Shape::new(&[height, width, if shrink.is_some() { 3 } else { 1 }])?;
    let stated = |range: &str| {
        String::from_utf8_lossy(decoder.get_raw_params()).contains(&format!("XCOLORRANGE={range}"))
    };
    let full_range = stated("FULL") || (shrink.is_none() && !stated("LIMITED"));
    let format = Format { shape, depth, shrink, levels: Levels::new(depth, full_range) };

    for number in 1.. {
        if reader.borrow_mut().fill_buf().is_ok_and(|rest| rest.is_empty()) {
            break;
        }
        let frame = decoder
            .read_frame()
            .map_err(|error| refuse(format!("frame {number} is damaged or cut short ({error})")))?;
        take(format.convert([frame.get_y_plane(), frame.get_u_plane(), frame.get_v_plane()]))?;
    }
    Ok(())
}

struct Format {
    shape: Shape,
    depth: usize,
    /// How many times the chroma, if there is any, is halved down and across.
    shrink: Option<[usize; 2]>,
    levels: Levels,
}

impl Format {
    fn convert(&self, planes: [&[u8]; 3]) -> StoredArray {
        let Self { shape, shrink, levels, .. } = *self;
        let number = if self.depth > 8 { Number::U16 } else { Number::U8 };
        let (stored, width) = (Element { number, big_endian: false }, shape.dims[2]);
        let decode = |plane: &[u8], y: usize, width: usize, values: &mut Vec<f32>| {
            values.clear();
            stored.decode(&plane[y * width * stored.size()..][..width * stored.size()], values);
        };
        let line = |[luma, blue, red, pixels]: &mut [Vec<f32>; 4],
                    (y, line): (usize, &mut [u8])| {
            decode(planes[0], y, width, luma);
            let Some([down, across]) = shrink else {
                luma.iter_mut().for_each(|value| *value = levels.grey(*value));
                return quantise(luma, line);
            };
            for (plane, chroma) in [(planes[1], &mut *blue), (planes[2], &mut *red)] {
                decode(plane, y >> down, width.div_ceil(1 << across), chroma);
                if across > 0 {
                    pixels.clear();
                    pixels.extend(chroma.iter().flat_map(|&value| [value; 2]));
                    std::mem::swap(pixels, chroma);
                }
            }
            pixels.resize(3 * width, 0.0);
            levels.colours([luma, blue, red], pixels.as_chunks_mut().0);
            quantise(pixels, line);
        };
        let mut bytes = vec![0; shape.values() * stored.size()];
        let lines = bytes.par_chunks_mut(width * shape.channels * stored.size()).enumerate();
        lines.with_min_len((1 << 16) / width + 1).for_each_init(Default::default, line);
        StoredArray {
            element: Element::native(number),
            white: stored.white(),
            shape,
            len: 1,
            bytes,
        }
    }
}

struct Shared<'a, R>(&'a std::cell::RefCell<R>);

impl<R: BufRead> std::io::Read for Shared<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.borrow_mut().read(buffer)
    }
}
