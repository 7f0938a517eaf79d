//! From a video's luma and chroma to red, green and blue, and from those to whole levels.

use super::with_simd;

/// From stored luma and chroma to [0, 1], by ITU-R BT.601.
#[derive(Clone, Copy)]
pub(crate) struct Levels {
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

    #[inline(always)]
    pub fn grey(self, luma: f32) -> f32 {
        (luma - self.black) * self.luma_gain
    }

    #[inline(always)]
    pub fn colour(self, [luma, blue, red]: [f32; 3]) -> [f32; 3] {
        let grey = self.grey(luma);
        let blue = (blue - self.neutral) * self.chroma_gain;
        let red = (red - self.neutral) * self.chroma_gain;
        [grey + 1.402 * red, grey - 0.344_136 * blue - 0.714_136 * red, grey + 1.772 * blue]
    }

    pub fn colours(self, [luma, blue, red]: [&[f32]; 3], pixels: &mut [[f32; 3]]) {
        with_simd!(_simd => for (((pixel, &luma), &blue), &red) in pixels.iter_mut().zip(luma).zip(blue).zip(red) {
            *pixel = self.colour([luma, blue, red]);
        });
    }
}

/// Writes values from 0 to 1 as the nearest levels of 8 bits or, if there is room for that, of 16.
pub(crate) fn quantise(values: &[f32], bytes: &mut [u8]) {
    #[inline(always)]
    #[expect(clippy::manual_clamp, reason = "NaN becomes 0")]
    fn level(value: f32, white: f32) -> u32 {
        // From 2²³ up a float's last bits are a whole number. A cast would not be vectorised.
        (value.max(0.0).min(1.0) * white + 8_388_608.0).to_bits()
    }
    with_simd!(_simd => if bytes.len() == values.len() {
        for (byte, &value) in bytes.iter_mut().zip(values) {
            *byte = level(value, 255.0) as u8;
        }
    } else {
        for (pair, &value) in bytes.as_chunks_mut().0.iter_mut().zip(values) {
            *pair = (level(value, 65535.0) as u16).to_ne_bytes();
        }
    });
}
