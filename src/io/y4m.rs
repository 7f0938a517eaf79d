//! YUV4MPEG2, the plain video format that ffmpeg can send through a pipe.

use std::io::BufRead;

use y4m::{Colorspace, Decoder, Limits};

use super::element::{Element, Number};
use super::stored::StoredArray;
use crate::error::{Error, Result};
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
    let levels = Levels::new(depth, full_range);
    let stored =
        Element { number: if depth > 8 { Number::U16 } else { Number::U8 }, big_endian: false };

    let (mut planes, mut pixels): ([Vec<f32>; 3], Vec<f32>) = Default::default();
    for number in 1.. {
        if reader.borrow_mut().fill_buf().is_ok_and(|rest| rest.is_empty()) {
            break;
        }
        let frame = decoder
            .read_frame()
            .map_err(|error| refuse(format!("frame {number} is damaged or cut short ({error})")))?;
        for (plane, bytes) in
            planes.iter_mut().zip([frame.get_y_plane(), frame.get_u_plane(), frame.get_v_plane()])
        {
            plane.clear();
            stored.decode(bytes, plane);
        }
        pixels.resize(shape.values(), 0.0);
        match shrink {
            None => pixels
                .iter_mut()
                .zip(&planes[0])
                .for_each(|(pixel, &luma)| *pixel = levels.grey(luma)),
            Some([down, across]) => {
                let chroma_width = width.div_ceil(1 << across);
                for (y, (line, luma)) in
                    pixels.chunks_mut(3 * width).zip(planes[0].chunks(width)).enumerate()
                {
                    let [blue, red] = [1, 2]
                        .map(|plane| &planes[plane][(y >> down) * chroma_width..][..chroma_width]);
                    for (x, (pixel, &luma)) in
                        line.as_chunks_mut().0.iter_mut().zip(luma).enumerate()
                    {
                        *pixel = levels.colour([luma, blue[x >> across], red[x >> across]]);
                    }
                }
            }
        }
        take(StoredArray::quantised(shape, &pixels, depth > 8))?;
    }
    Ok(())
}

struct Shared<'a, R>(&'a std::cell::RefCell<R>);

impl<R: BufRead> std::io::Read for Shared<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.borrow_mut().read(buffer)
    }
}

/// From stored luma and chroma to [0, 1], by ITU-R BT.601.
#[derive(Clone, Copy)]
pub(super) struct Levels {
    black: f32,
    neutral: f32,
    luma_gain: f32,
    chroma_gain: f32,
}

impl Levels {
    pub fn new(depth: usize, full_range: bool) -> Self {
        let (step, top) = ((1 << (depth - 8)) as f32, ((1 << depth) - 1) as f32);
        let (black, luma, chroma) =
            if full_range { (0.0, top, top) } else { (16.0 * step, 219.0 * step, 224.0 * step) };
        Self { black, neutral: 128.0 * step, luma_gain: luma.recip(), chroma_gain: chroma.recip() }
    }

    fn grey(self, luma: f32) -> f32 {
        (luma - self.black) * self.luma_gain
    }

    pub fn colour(self, [luma, blue, red]: [f32; 3]) -> [f32; 3] {
        let (grey, [blue, red]) =
            (self.grey(luma), [blue, red].map(|chroma| (chroma - self.neutral) * self.chroma_gain));
        [grey + 1.402 * red, grey - 0.344_136 * blue - 0.714_136 * red, grey + 1.772 * blue]
    }
}
