//! The values of one page. tiff-reader unpacks them, but for fax, and for plain ones that need only
//! be read.

use std::sync::Arc;

use rayon::prelude::*;
use tiff_reader::source::TiffSource;
use tiff_reader::{OpenOptions, TiffError, TiffFile};

use super::directory::{Directory, Form, SHORT, Tags, Tiff};
use super::tags;
use crate::io::element::{Element, Number};
use crate::io::guard::{Failure, guarded};
use crate::io::picture::{permuted, stored};
use crate::io::stored::StoredArray;
use crate::signal::Shape;

/// Photometric interpretations.
pub const WHITE_IS_ZERO: u64 = 0;
pub const GREY: u64 = 1;
pub const RGB: u64 = 2;
const PALETTE: u64 = 3;
pub const MASK: u64 = 4;
pub const INKS: u64 = 5;
const YCBCR: u64 = 6;
const LAB: u64 = 8;

/// Compressions.
const NONE: u64 = 1;
const FAX_4: u64 = 4;

/// About the bytes that one thread unpacks at a time.
const BAND: usize = 1 << 18;

/// What the pages of one stack have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    pub height: usize,
    pub width: usize,
    pub samples: usize,
    pub bits: usize,
    pub number: Number,
    pub is_planar: bool,
    pub photometric: u64,
}

impl Layout {
    /// If the values are `measurements`, a palette or a polarity is only how they were last shown.
    pub fn of(file: &Tiff, page: &Directory, measurements: bool) -> Result<Self, Failure> {
        use Number::*;
        let number = |tag, usual| file.number(page, tag).map(|number| number.unwrap_or(usual));
        let length = |tag, usual| number(tag, usual).map(|length| length as usize);
        let (height, width) = (length(tags::HEIGHT, 0)?, length(tags::WIDTH, 0)?);
        let (samples, formats) =
            (length(tags::SAMPLES, 1)?, file.numbers(page, tags::SAMPLE_FORMAT)?);
        Shape::new(&[height, width, samples])?;
        let depths = file.numbers(page, tags::BITS)?;
        let [bits, format] = [&depths, &formats].map(|all| all.first().copied().unwrap_or(1));
        let are_alike = |all: &[u64]| all.iter().take(samples).all(|&own| own == all[0]);
        let kind = match (format, bits) {
            _ if !are_alike(&depths) || !are_alike(&formats) => None,
            (1 | 4, 1..=8) => Some(U8),
            (1 | 4, 9..=16) => Some(U16),
            (1 | 4, 32) => Some(U32),
            (1 | 4, 64) => Some(U64),
            (2, 8 | 16 | 32 | 64) => Some([I8, I16, I32, I64][bits.ilog2() as usize - 3]),
            (3, 16 | 32 | 64) => Some([F16, F32, F64][bits.ilog2() as usize - 4]),
            _ => None,
        };
        let kind = kind.ok_or_else(|| {
            format!("its type of number, {depths:?} bits in format {format}, is not read")
        })?;
        if number(tags::DEPTH, 1)? > 1 {
            return Err("its layout, with a volume in each page, is not read".into());
        }
        let is_level = matches!(kind, U8 | U16);
        let photometric = match number(tags::PHOTOMETRIC, GREY)? {
            WHITE_IS_ZERO | PALETTE if measurements => GREY,
            WHITE_IS_ZERO if !is_level => GREY,
            INKS if !is_level || samples < 4 || number(tags::INK_SET, 1)? != 1 => GREY,
            known @ (WHITE_IS_ZERO..=YCBCR | LAB) => known,
            other => return Err(format!("its colours, of kind {other}, are not read").into()),
        };
        let is_planar = samples > 1 && number(tags::PLANAR, 1)? == 2;
        Ok(Self {
            height,
            width,
            samples,
            bits: bits as usize,
            number: kind,
            is_planar,
            photometric,
        })
    }

    /// Whether its values are turned to red, green and blue as they are read.
    pub fn is_converted(&self) -> bool {
        matches!(self.photometric, PALETTE | YCBCR | LAB)
    }

    /// Its axes as tifffile has them.
    pub fn lengths(&self) -> Vec<usize> {
        let Self { height, width, samples, .. } = *self;
        match samples {
            1 => vec![height, width],
            _ if self.is_planar => vec![samples, height, width],
            _ => vec![height, width, samples],
        }
    }

    /// Once it is unpacked.
    pub fn bytes(&self) -> u64 {
        (self.height * self.width * self.samples * Element::native(self.number).size()) as u64
    }
}

/// A page, and where its strips or tiles are.
pub struct Blocks<'a> {
    file: &'a Tiff,
    page: &'a Directory,
    layout: Layout,
    compression: u64,
    /// The height and width of each.
    size: [usize; 2],
    offsets: Vec<u64>,
    lengths: Vec<u64>,
}

impl<'a> Blocks<'a> {
    pub fn of(file: &'a Tiff, page: &'a Directory, layout: Layout) -> Result<Self, Failure> {
        let length =
            |tag, usual| file.number(page, tag).map(|own| own.map_or(usual, |own| own as usize));
        let (size, places) = match page.has(tags::TILE_OFFSETS) {
            true => (
                [length(tags::TILE_HEIGHT, 0)?, length(tags::TILE_WIDTH, 0)?],
                [tags::TILE_OFFSETS, tags::TILE_LENGTHS],
            ),
            false => (
                [length(tags::ROWS_PER_STRIP, usize::MAX)?.min(layout.height), layout.width],
                [tags::STRIP_OFFSETS, tags::STRIP_LENGTHS],
            ),
        };
        Shape::new(&[size[0], size[1], layout.samples])
            .map_err(|_| "its strips or tiles are damaged")?;
        let (offsets, lengths) = (file.numbers(page, places[0])?, file.numbers(page, places[1])?);
        let compression = file.number(page, tags::COMPRESSION)?.unwrap_or(NONE);
        Ok(Self { file, page, layout, compression, size, offsets, lengths })
    }

    pub fn is_compressed(&self) -> bool {
        self.compression != NONE
    }

    /// Where the values begin, if they lie in one run and need no unpacking.
    pub fn plain_start(&self) -> Option<u64> {
        let (Self { layout, offsets, lengths, .. }, start) = (self, *self.offsets.first()?);
        let planes = if layout.is_planar { layout.samples } else { 1 };
        let row = layout.bytes() / (planes * layout.height) as u64;
        let tops = (0..planes).flat_map(|plane| {
            (0..layout.height).step_by(self.size[0]).map(move |top| plane * layout.height + top)
        });
        let is_usual =
            |tag| self.file.number(self.page, tag).is_ok_and(|own| own.unwrap_or(1) == 1);
        let is_plain = !self.is_compressed()
            && !layout.is_converted()
            && layout.bits == 8 * Element::native(layout.number).size()
            && !self.page.has(tags::TILE_WIDTH)
            && [tags::FILL_ORDER, tags::PREDICTOR].into_iter().all(is_usual);
        let is_one_run =
            offsets.iter().copied().eq(tops.map(|top| start.saturating_add(top as u64 * row)))
                && (lengths.is_empty()
                    || lengths.iter().fold(0u64, |sum, &len| sum.saturating_add(len))
                        >= layout.bytes());
        (is_plain && is_one_run && start > 0).then_some(start)
    }

    /// The page's own values or, if they are plain, those of so many pages `later` in the same run.
    pub fn decode(&self, later: u64, no_data: Option<f64>) -> Result<StoredArray, Failure> {
        let Layout { height, width, samples, bits, number, .. } = self.layout;
        let bytes = match self.plain_start() {
            Some(start) => {
                let len = self.layout.bytes();
                let mut bytes = self.file.read(start.saturating_add(later * len), len)?;
                Element { number, big_endian: self.file.form.big_endian }.swap(&mut bytes);
                if self.layout.is_planar {
                    permuted(&bytes, [samples, height, width], [1, 2, 0])
                } else {
                    bytes
                }
            }
            None if self.layout.is_converted() => return self.unpack(),
            None if self.compression == FAX_4 => self.fax()?,
            None => self.unpack()?.bytes,
        };
        let mut page = stored(Element::native(number), [height, width, samples], bytes)?;
        if bits < 16 && matches!(number, Number::U8 | Number::U16) {
            page.white = ((1 << bits) - 1) as f32;
        }
        no_data.inspect(|&value| self.fill_absent(&mut page.bytes, value));
        Ok(page)
    }

    /// GDAL leaves out a block that holds no data, which tiff-reader gives as zeros.
    fn fill_absent(&self, bytes: &mut [u8], value: f64) {
        let (Layout { height, width, samples, number, .. }, [rows, columns]) =
            (self.layout, self.size);
        let (down, across) = (height.div_ceil(rows), width.div_ceil(columns));
        for (block, _) in self.lengths.iter().enumerate().filter(|&(_, &len)| len == 0) {
            let (plane, top, left) =
                (block / (down * across), block / across % down * rows, block % across * columns);
            let planes =
                if self.layout.is_planar { plane..plane + 1 } else { plane * samples..samples };
            let size = (rows.min(height - top), columns.min(width - left));
            for (y, x) in ndarray::indices(size) {
                let first = ((top + y) * width + left + x) * samples;
                let planes = planes.clone().filter(|&plane| plane < samples);
                planes.for_each(|plane| number.set(bytes, first + plane, value));
            }
        }
    }

    fn unpack(&self) -> Result<StoredArray, Failure> {
        let mut blocks = self.offsets.iter().zip(&self.lengths);
        blocks.try_for_each(|(&start, &len)| self.file.check_span(start, len))?;
        let is_converted = self.layout.is_converted();
        let is_needed = |tag| {
            tags::OF_STORAGE.contains(&tag) || (is_converted && tags::OF_COLOURS.contains(&tag))
        };
        let mut needed = self.file.copy(self.page, &is_needed)?;
        needed.values.dedup_by_key(|(tag, ..)| *tag);
        needed.set(tags::BITS, SHORT, &[self.layout.bits as u64]);
        if !is_converted {
            needed.set(tags::PHOTOMETRIC, SHORT, &[GREY]);
        }
        let options = OpenOptions {
            block_cache_slots: 0,
            decode_output_bytes: 1 << 33,
            ..Default::default()
        };
        let file = Arc::new(OnePage::new(self.file, needed));
        let file = TiffFile::from_source_with_options(file, options).map_err(explained)?;
        let Layout { height, width, mut samples, mut number, .. } = self.layout;
        if is_converted {
            let layout = file.ifds()[0].decoded_raster_layout().map_err(explained)?;
            number = [Number::U8, Number::U16]
                .get(layout.bytes_per_sample - 1)
                .copied()
                .ok_or("its colours, of more than 16 bits, are not read")?;
            samples = layout.samples_per_pixel;
        }
        let window = |top, rows| {
            let read = if is_converted {
                TiffFile::read_decoded_window_bytes
            } else {
                TiffFile::read_window_bytes
            };
            guarded(|| read(&file, 0, top, 0, rows, width).map_err(explained))
        };
        let mut page = stored(Element::native(number), [height, width, samples], Vec::new())?;
        let row = width * samples * page.element.size();
        let rows = (BAND / row).max(1).next_multiple_of(self.size[0]);
        if rows >= height {
            return window(0, height).map(|bytes| StoredArray { bytes, ..page });
        }
        page.bytes = vec![0; height * row];
        let failure =
            page.bytes.par_chunks_mut(rows * row).enumerate().find_map_first(|(at, band)| {
                window(at * rows, band.len() / row).map(|own| band.copy_from_slice(&own)).err()
            });
        failure.map_or(Ok(page), Err)
    }

    /// CCITT's group 4, with a byte for each bit.
    fn fax(&self) -> Result<Vec<u8>, Failure> {
        let Layout { height, width, samples, bits, .. } = self.layout;
        if samples * bits != 1 || self.size[1] != width {
            return Err("its compression, fax in tiles or in colour, is not read".into());
        }
        let is_reversed = self.file.number(self.page, tags::FILL_ORDER)? == Some(2);
        let mut bytes = Vec::new();
        for (&start, &len) in self.offsets.iter().zip(&self.lengths) {
            let strip = self.file.read(start, len)?.into_iter();
            let strip = strip.map(|byte| if is_reversed { byte.reverse_bits() } else { byte });
            let rows = self.size[0].min(height - bytes.len() / width) as u32;
            let add = |changes: &[u32]| {
                let line = fax::decoder::pels(changes, width as u32);
                bytes.extend(line.map(|colour| u8::from(colour == fax::Color::Black)));
            };
            fax::decoder::decode_g4(strip, width as u32, Some(rows), add)
                .ok_or("its fax is damaged")?;
        }
        if bytes.len() == height * width { Ok(bytes) } else { Err("its strips are damaged".into()) }
    }
}

fn explained(error: TiffError) -> Failure {
    match error {
        TiffError::UnsupportedCompression(code) => {
            format!("its compression, of kind {code}, is not read").into()
        }
        TiffError::Other(said) => said.into(),
        error => format!("it is damaged, or its layout is not read ({error})").into(),
    }
}

/// A file as tiff-reader is shown it: with one directory, of only the tags that it needs, far past
/// the real end.
struct OnePage {
    file: Tiff,
    header: Vec<u8>,
    directory: Vec<u8>,
}

impl OnePage {
    const FAR: u64 = 1 << 62;

    fn new(file: &Tiff, tags: Tags) -> Self {
        let form = Form { is_wide: true, ..file.form };
        let (directory, first) = Tags::written(&[tags], form, Self::FAR);
        Self { file: file.clone(), header: form.header(first), directory }
    }
}

impl TiffSource for OnePage {
    fn len(&self) -> u64 {
        Self::FAR + self.directory.len() as u64
    }

    fn read_exact_at(&self, start: u64, len: usize) -> Result<Vec<u8>, TiffError> {
        let own = match start {
            0 => self.header.get(..len),
            Self::FAR.. => {
                self.directory.get((start - Self::FAR) as usize..).and_then(|rest| rest.get(..len))
            }
            _ => None,
        };
        let real = || {
            self.file
                .read(start, len as u64)
                .map_err(|failure| TiffError::Other(failure.to_string()))
        };
        own.map_or_else(real, |own| Ok(own.into()))
    }
}
