//! TIFF and BigTIFF, with every depth and band, and the stacks of ImageJ, OME and tifffile.

mod blocks;
pub(super) mod directory;
mod layout;
mod ome;
mod series;
pub(super) mod tags;
mod unpack;
mod write;

use std::path::Path;
use std::sync::OnceLock;

use tiff_reader::TiffError;
use tiff_reader::source::{SharedSource, TiffSource};

use self::blocks::Blocks;
use self::directory::{Directory, Tiff};
pub(super) use self::layout::Layout;
pub(super) use self::series::{Plane, Series};
pub(super) use self::write::Plan;
use super::guard::{Failure, guarded};
use super::in_place::InPlace;
use super::page::{Alpha, Colours, Page};
use super::picture::permuted;
use super::stored::StoredArray;
use crate::limits;
use crate::signal::Shape;

/// Bits of a page's kind.
const REDUCED: u64 = 1;
const MASK: u64 = 4;

pub(super) fn has_signature(start: &[u8]) -> bool {
    matches!(start, [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..])
}

fn check_count(pages: usize) -> Result<(), Failure> {
    if pages <= limits::PAGES {
        return Ok(());
    }
    Err(format!("it has more than {} pages", limits::PAGES).into())
}

/// A file with its directories read, from which any frame can then be decoded.
pub(super) struct Stack {
    file: Tiff,
    name: String,
    directories: Vec<Directory>,
    layouts: Vec<OnceLock<Layout>>,
    /// The places of those that are neither thumbnails nor masks.
    pages: Vec<usize>,
    /// Those of the first directory.
    descriptions: Vec<String>,
    /// Whether values are to be taken as they are stored, however the file says to show them.
    are_measurements: bool,
}

impl Stack {
    pub fn open(path: &Path, file: SharedSource) -> Result<Self, Failure> {
        let file = Tiff::new(file)?;
        let mut directories = file.chain(file.first)?;
        let first = directories.first().ok_or("it is cut short, with no page")?;
        let descriptions = file.texts(first, tags::DESCRIPTION)?;
        // tifffile saves an array of true and false with true as black.
        let is_boolean = series::Shaped::among(&descriptions).is_some()
            && file.number(first, tags::BITS)?.unwrap_or(1) == 1;
        let are_measurements = is_boolean || series::is_of_a_microscope(&descriptions);
        let mut pages = full_pages(&file, &directories)?;
        if pages.is_empty() {
            // As in a camera's files, the picture may be below its thumbnail.
            for below in file.numbers(first, tags::SUBDIRECTORIES)?.into_iter().take(16) {
                directories.push(file.directory(below)?);
            }
            pages = full_pages(&file, &directories)?;
        }
        if pages.is_empty() {
            pages.push(0);
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy().into();
        let layouts = vec![OnceLock::new(); directories.len()];
        Ok(Self { file, name, directories, layouts, pages, descriptions, are_measurements })
    }

    fn layout(&self, page: usize) -> Result<Layout, Failure> {
        if let Some(&known) = self.layouts[page].get() {
            return Ok(known);
        }
        let layout = Layout::of(&self.file, &self.directories[page], self.are_measurements)?;
        Ok(*self.layouts[page].get_or_init(|| layout))
    }

    fn blocks(&self, page: usize) -> Result<Blocks<'_>, Failure> {
        Blocks::of(&self.file, &self.directories[page], self.layout(page)?)
    }

    pub fn has_frames(&self) -> bool {
        let frames =
            || self.series()?.iter().map(|own| Ok(own.arranged()?.rows().into_iter().len())).sum();
        guarded(frames).map_or(self.pages.len() > 1, |frames: usize| frames > 1)
    }

    pub fn is_compressed(&self, plane: Plane) -> bool {
        self.blocks(plane.page).is_ok_and(|blocks| blocks.is_compressed())
    }

    /// One picture, with the samples of all these planes as its channels.
    pub fn frame(&self, planes: &[Plane]) -> Result<Page, Failure> {
        guarded(|| {
            let first = self.plane(planes[0])?;
            if planes.len() == 1 {
                return Ok(first);
            }
            let StoredArray { shape: Shape { dims: [_, height, width], channels, .. }, .. } =
                first.pixels;
            let shape = Shape::new(&[height, width, planes.len() * channels])?;
            let mut all = first.pixels.bytes;
            for &plane in &planes[1..] {
                all.extend(self.plane(plane)?.pixels.bytes);
            }
            if all.len() != shape.values() * first.pixels.element.size() {
                return Err("its palettes, of several depths, are not read".into());
            }
            let bytes = permuted(&all, [planes.len(), height, width], [1, 2, 0]);
            let colours =
                if first.colours == Colours::Inks { Colours::Direct } else { first.colours };
            Ok(Page {
                pixels: StoredArray { shape, bytes, ..first.pixels },
                colours,
                alpha: None,
                ..first
            })
        })
    }

    fn plane(&self, Plane { page, later }: Plane) -> Result<Page, Failure> {
        let (file, directory, layout) = (&self.file, &self.directories[page], self.layout(page)?);
        let no_data =
            file.texts(directory, tags::NO_DATA)?.first().and_then(|text| text.parse().ok());
        let no_data = no_data.filter(|_| !layout.is_converted());
        let pixels = Blocks::of(file, directory, layout)?.decode(later, no_data)?;
        let alpha = match file.numbers(directory, tags::EXTRA_SAMPLES)?.last() {
            _ if layout.samples == 1 => None,
            Some(1) => Some(Alpha::Premultiplied),
            Some(2) => Some(Alpha::Straight),
            // OpenCV does not say.
            None if (layout.photometric, layout.samples) == (layout::RGB, 4) => {
                Some(Alpha::Straight)
            }
            _ => None,
        };
        let colours = match layout.photometric {
            layout::WHITE_IS_ZERO => Colours::WhiteIsZero,
            layout::INKS if layout.samples - usize::from(alpha.is_some()) >= 4 => Colours::Inks,
            _ => Colours::Direct,
        };
        let orientation = self.orientation(page)?;
        Ok(Page { pixels, colours, alpha, no_data, valid: self.mask_of(page, layout)? }
            .upright(orientation))
    }

    fn orientation(&self, page: usize) -> Result<u8, Failure> {
        let directory = &self.directories[page];
        let orientation = self.file.number(directory, tags::ORIENTATION)?.unwrap_or(1);
        // A map is placed by its rows as they are stored.
        Ok(if directory.has(tags::GEO_KEYS) { 1 } else { orientation.min(9) as u8 })
    }

    /// GDAL may mark which pixels hold data in a page of its own.
    fn mask_of(&self, page: usize, layout: Layout) -> Result<Option<StoredArray>, Failure> {
        let following = self.directories.iter().enumerate().skip(page + 1).take(32);
        for (at, directory) in following {
            match kind(&self.file, directory)? {
                0 => break,
                MASK => {
                    let mask = self.layout(at)?;
                    if (mask.lengths(), mask.bytes())
                        == (
                            vec![layout.height, layout.width],
                            (layout.height * layout.width) as u64,
                        )
                    {
                        return Ok(Some(self.blocks(at)?.decode(0, None)?));
                    }
                }
                _ => {}
            }
        }
        Ok(None)
    }
}

fn kind(file: &Tiff, directory: &Directory) -> Result<u64, Failure> {
    let is_reduced = file.number(directory, tags::OLD_SUBFILE_KIND)? == Some(2);
    let kind = file.number(directory, tags::SUBFILE_KIND)?.unwrap_or(is_reduced.into());
    Ok(kind & (REDUCED | MASK))
}

fn full_pages(file: &Tiff, directories: &[Directory]) -> Result<Vec<usize>, Failure> {
    let kinds = directories.iter().map(|own| kind(file, own)).collect::<Result<Vec<_>, _>>()?;
    Ok((0..kinds.len()).filter(|&page| kinds[page] == 0).collect())
}

impl TiffSource for InPlace {
    fn len(&self) -> u64 {
        self.size()
    }

    fn read_exact_at(&self, start: u64, len: usize) -> Result<Vec<u8>, TiffError> {
        self.to_vec(start as usize..start as usize + len)
            .map_err(|error| TiffError::Other(error.problem()))
    }
}
