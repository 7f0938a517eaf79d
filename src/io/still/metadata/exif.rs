//! The blocks of metadata that several formats share, made true of a picture that has been changed.
//!
//! Thumbnails are taken out of each, since they would still show what `inpaint` has removed.

use std::sync::Arc;

use tiff_reader::source::BytesSource;

use crate::io::element::Element;
use crate::io::guard::Failure;
use crate::io::picture::orientation_in;
use crate::io::tiff::directory::{Directory, Form, Tags, Tiff};
use crate::io::tiff::tags;

/// The tags that swap when a picture is turned on its side.
pub(super) const ACROSS_AND_DOWN: [[u16; 2]; 2] =
    [[tags::X_RESOLUTION, tags::Y_RESOLUTION], [tags::EXIF_WIDTH, tags::EXIF_HEIGHT]];

fn open(exif: &[u8]) -> Result<(Tiff, Directory), Failure> {
    let block = Tiff::new(Arc::new(BytesSource::new(exif.into())))?;
    let first = block.directory(block.first)?;
    Ok((block, first))
}

/// An EXIF block for the picture upright, and the orientation that it had. It is changed where it
/// lies, because a camera maker's notes point to places in it.
pub(super) fn upright(exif: &[u8]) -> Result<(Vec<u8>, u8), Failure> {
    let mut exif = exif.to_vec();
    let (block, first) = open(&exif)?;
    if block.form.is_wide {
        return Err("it is no EXIF block".into());
    }
    let orientation = orientation_in(&exif);
    if let Some(entry) = first.entry(tags::ORIENTATION).filter(|_| orientation != 1) {
        exif[entry.at as usize..][8..10].copy_from_slice(&block.form.bytes(1, 2));
    }
    let below = block.number(&first, tags::EXIF)?.and_then(|at| block.directory(at).ok());
    for (directory, pair) in [Some(&first), below.as_ref()].into_iter().zip(ACROSS_AND_DOWN) {
        let places = pair.map(|tag| Some(directory?.entry(tag)?.at as usize));
        if let ([Some(across), Some(down)], 5..=8) = (places, orientation) {
            (2..12).for_each(|at| exif.swap(across + at, down + at));
        }
    }
    if let Some(thumbnail) = (first.next > 0).then(|| block.directory(first.next).ok()).flatten() {
        let as_jpeg = [tags::THUMBNAIL_OFFSET, tags::THUMBNAIL_LENGTH];
        for [starts, lengths] in [as_jpeg, [tags::STRIP_OFFSETS, tags::STRIP_LENGTHS]] {
            let spans = block
                .numbers(&thumbnail, starts)?
                .into_iter()
                .zip(block.numbers(&thumbnail, lengths)?);
            for (start, len) in spans.take(256) {
                exif.iter_mut().skip(start as usize).take(len as usize).for_each(|byte| *byte = 0);
            }
        }
    }
    exif[first.link as usize..][..4].fill(0);
    Ok((exif, orientation))
}

/// The tags of an EXIF block that a TIFF file can have too.
pub(super) fn tags_of(exif: &[u8]) -> Result<Tags, Failure> {
    let (block, first) = open(exif)?;
    block.copy(&first, &|tag| tags::OF_EXIF.contains(&tag) || tags::POINTERS.contains(&tag))
}

/// The reverse, if any of them is more than a resolution or a description of a TIFF's own layout.
pub(super) fn of_tags(tags: &Tags) -> Option<Vec<u8>> {
    let mut tags = tags.clone();
    tags.values.retain(|(tag, _, value)| {
        let is_of_layout =
            [&b"{"[..], b"<", b"ImageJ="].iter().any(|start| value.starts_with(start));
        tags::OF_EXIF.contains(tag) && !(*tag == tags::DESCRIPTION && is_of_layout)
    });
    let slight = [tags::X_RESOLUTION, tags::Y_RESOLUTION, tags::RESOLUTION_UNIT, tags::SOFTWARE];
    if tags.below.is_empty() && tags.values.iter().all(|(tag, ..)| slight.contains(tag)) {
        return None;
    }
    let form = Form { is_wide: false, ..tags.form };
    let (directories, first) = Tags::written(&[tags], form, 8);
    Some([form.header(first), directories].concat())
}

/// XMP for a picture that has been turned from this orientation.
pub(super) fn upright_xmp(xmp: Vec<u8>, orientation: u8) -> Vec<u8> {
    let mut text = match String::from_utf8(xmp) {
        Ok(text) => text,
        Err(other) => return other.into_bytes(),
    };
    for mark in ["=\"", "='", ">"] {
        let said = |orientation| format!("tiff:Orientation{mark}{orientation}");
        text = text.replace(&said(orientation), &said(1));
    }
    for name in ["xmp:Thumbnails>", "xap:Thumbnails>"] {
        if let Some((before, rest)) = text.split_once(&format!("<{name}"))
            && let Some((_, after)) = rest.split_once(&format!("</{name}"))
        {
            text = [before, after].concat();
        }
    }
    text.into()
}

/// Photoshop's resources, which hold captions and rights, less its thumbnails and its copy of EXIF.
/// Each is a signature, a number, a name and a value, and the last two are padded to even lengths.
pub(super) fn without_thumbnails(mut resources: &[u8]) -> Vec<u8> {
    let mut kept = Vec::new();
    while let [b'8', b'B', b'I', b'M', high, low, name_len, ..] = *resources {
        let at = 6 + (1 + usize::from(name_len)).next_multiple_of(2);
        let len = resources.get(at..at + 4).map_or(0, |len| Element::unsigned(len, true) as usize);
        let own;
        (own, resources) =
            resources.split_at(resources.len().min(at + 4 + len.next_multiple_of(2)));
        if !matches!(u16::from_be_bytes([high, low]), 1033 | 1036 | 1058) {
            kept.extend(own);
        }
    }
    kept
}
