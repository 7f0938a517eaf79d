//! TIFF, with every page and every depth.

use std::collections::HashSet;
use std::io::Cursor;

use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::Tag;

use super::element::{Element, Number};
use super::picture::{Failure, Page, check_size, permuted, stored};
use super::stored::StoredArray;
use crate::kernel::Levels;
use crate::signal::{Shape, Source};

const GREY: u64 = 1;
const PALETTE: u64 = 3;
const MOST_PAGES: usize = 1 << 20;

pub(super) fn decode(
    mut bytes: Vec<u8>,
    take: &mut dyn FnMut(Page) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let with_palettes =
        declare_grey(&mut bytes).ok_or("its directory of pages is damaged or cut short")?;
    // Each page's size is checked before it is decoded.
    let mut decoder = Decoder::new(Cursor::new(&bytes))?.with_limits(Limits::unlimited());
    for (number, has_palette) in with_palettes.into_iter().enumerate() {
        if number > 0 {
            decoder.next_image()?;
        }
        let is_thumbnail = decoder
            .find_tag_unsigned::<u32>(Tag::NewSubfileType)?
            .is_some_and(|kind| kind & 1 == 1);
        if number == 0 || !is_thumbnail {
            let orientation = decoder.find_tag_unsigned(Tag::Orientation)?.unwrap_or(1);
            let has_alpha = matches!(
                decoder.colortype()?,
                ColorType::GrayA(_) | ColorType::RGBA(_) | ColorType::CMYKA(_)
            ) || decoder
                .find_tag_unsigned_vec::<u16>(Tag::ExtraSamples)?
                .is_some_and(|extra| matches!(extra[..], [1 | 2]));
            let profile = decoder.get_tag_u8_vec(Tag::IccProfile).ok();
            let pixels = read_page(&mut decoder, has_palette)?;
            take(Page { pixels, orientation, has_alpha, profile, stated_white: None })?;
        }
    }
    Ok(())
}

/// The tiff crate refuses a page that has a palette, or does not say what its values are, but reads
/// them if told that they are grey. Each such page gets a corrected directory at the end of the file.
/// Returns whether each page has a palette.
fn declare_grey(bytes: &mut Vec<u8>) -> Option<Vec<bool>> {
    let big_endian = bytes.starts_with(b"MM");
    let read = |bytes: &[u8], at: usize, size: usize| {
        let (field, digit) =
            (bytes.get(at..at.checked_add(size)?)?.iter(), |sum: u64, &byte: &u8| {
                sum << 8 | u64::from(byte)
            });
        Some(if big_endian { field.fold(0, digit) } else { field.rfold(0, digit) })
    };
    let write = |value: u64, size: usize| {
        if big_endian {
            value.to_be_bytes()[8 - size..].to_vec()
        } else {
            value.to_le_bytes()[..size].to_vec()
        }
    };
    // The bytes of a directory's count of entries, and of an offset. 43 marks BigTIFF.
    let (count_size, word) = if read(bytes, 2, 2)? == 43 { (8, 8) } else { (2, 4) };
    let (entry_size, tag) = (4 + 2 * word, u64::from(Tag::PhotometricInterpretation.to_u16()));
    let (mut link, mut palettes, mut seen, original) =
        (word, Vec::new(), HashSet::new(), bytes.len());
    while let directory @ 1.. = usize::try_from(read(bytes, link, word)?).ok()? {
        // A chain that loops, or directories that overlap, would otherwise have no end.
        if !seen.insert(directory) || seen.len() > MOST_PAGES || bytes.len() > 2 * original + 64 {
            return None;
        }
        let count = usize::try_from(read(bytes, directory, count_size)?).ok()?;
        let entries = bytes.get(directory + count_size..)?.get(..count.checked_mul(entry_size)?)?;
        let (own, others): (Vec<&[u8]>, Vec<&[u8]>) =
            entries.chunks(entry_size).partition(|entry| read(entry, 0, 2) == Some(tag));
        let meaning = own.first().and_then(|entry| read(entry, 4 + word, 2));
        palettes.push(meaning == Some(PALETTE));
        let next = directory + count_size + entries.len();
        if meaning.is_some_and(|meaning| meaning != PALETTE) {
            link = next;
            continue;
        }
        let grey = [write(tag, 2), write(3, 2), write(1, word), write(GREY, 2), vec![0; word - 2]]
            .concat();
        let corrected = [
            write(others.len() as u64 + 1, count_size),
            others.concat(),
            grey,
            write(read(bytes, next, word)?, word),
        ]
        .concat();
        let end = write(bytes.len() as u64, word);
        bytes[link..link + word].copy_from_slice(&end);
        bytes.extend(corrected);
        link = bytes.len() - word;
    }
    Some(palettes)
}

fn read_page(
    decoder: &mut Decoder<Cursor<&Vec<u8>>>,
    has_palette: bool,
) -> Result<StoredArray, Failure> {
    let ((width, height), colour) = (decoder.dimensions()?, decoder.colortype()?);
    let (width, height, channels, bits) = (
        width as usize,
        height as usize,
        usize::from(colour.num_samples()),
        usize::from(colour.bit_depth()),
    );
    check_size(height, width, channels)?;
    let mut result = DecodingResult::U8(Vec::new());
    let planar = decoder.read_image_to_buffer(&mut result)?.planes > 1;
    let element = Element::native(number_of(&result));
    let mut bytes = result.as_buffer(0).as_bytes().to_vec();
    if bits < 8 {
        bytes = unpack(&bytes, if planar { width } else { width * channels }, bits);
    }
    if bytes.len() != height * width * channels * element.size()
        || (bits > 8 && bits != 8 * element.size())
    {
        return Err(format!("its layout, {colour:?}, is not supported").into());
    }
    if planar {
        bytes = permuted(&bytes, [channels, height, width], [1, 2, 0]);
    }
    let mut page = stored(element, [height, width, channels], bytes)?;
    if bits < 8 {
        page.white = ((1 << bits) - 1) as f32;
    }

    let rgb = Shape::new(&[height, width, 3])?;
    let pixels: Vec<[f32; 3]> = match colour {
        _ if has_palette => {
            let (map, colours) = (decoder.get_tag_u16_vec(Tag::ColorMap)?, 1 << bits.min(16));
            if map.len() != 3 * colours || channels != 1 || bits > 16 {
                return Err("its palette is damaged".into());
            }
            page.white = 1.0;
            page.read(0)?
                .values
                .iter()
                .map(|&index| {
                    [0, 1, 2].map(|at| f32::from(map[at * colours + index as usize]) / 65535.0)
                })
                .collect()
        }
        ColorType::CMYK(_) => page
            .read(0)?
            .values
            .chunks(channels)
            .map(|ink| [0, 1, 2].map(|at| (1.0 - ink[at]) * (1.0 - ink[3])))
            .collect(),
        ColorType::YCbCr(8) => page
            .read(0)?
            .values
            .chunks(channels)
            .map(|own| Levels::new(8, true).colour([0, 1, 2].map(|at| 255.0 * own[at])))
            .collect(),
        ColorType::Gray(_)
        | ColorType::GrayA(_)
        | ColorType::RGB(_)
        | ColorType::RGBA(_)
        | ColorType::Multiband { .. } => return Ok(page),
        _ => return Err(format!("its colours, {colour:?}, are not supported").into()),
    };
    Ok(StoredArray::quantised(rgb, pixels.as_flattened(), has_palette || bits > 8))
}

fn number_of(result: &DecodingResult) -> Number {
    macro_rules! same_names {
        ($($name:ident)*) => { match result { $(DecodingResult::$name(_) => Number::$name,)* } };
    }
    same_names!(U8 U16 U32 U64 I8 I16 I32 I64 F16 F32 F64)
}

/// A byte for each value of fewer than 8 bits. Each row starts on a new byte.
fn unpack(packed: &[u8], row_values: usize, bits: usize) -> Vec<u8> {
    let bit = |row: &[u8], at: usize| row[at / 8] >> (7 - at % 8) & 1;
    let rows = packed.chunks_exact((row_values * bits).div_ceil(8));
    rows.flat_map(|row| {
        (0..row_values)
            .map(move |at| (0..bits).fold(0, |value, step| value << 1 | bit(row, at * bits + step)))
    })
    .collect()
}
