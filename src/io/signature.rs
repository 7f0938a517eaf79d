//! Knowing a file that striate wrote, and that no one has changed since.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The last chunk of every PNG.
const END: &[u8] = b"\0\0\0\0IEND\xae\x42\x60\x82";

/// How the chunk that signs a PNG begins, and the bytes from that chunk to the end.
const CHUNK: &str = "tEXtSoftware\0striate ";
const ENDING_LEN: usize = 4 + CHUNK.len() + 8 + 4 + END.len();

/// Each kind of list that is written beside a result: how its name ends, how it begins, and the
/// endings that its result may have.
const LISTS: [(&str, &str, [&str; 2]); 2] = [
    (".rows.csv", "row,file,index,label\n", ["npy", "npz"]),
    (".neurons.csv", "layer,kind,neuron,firing_rate,", ["html", "htm"]),
];

/// Adds to a PNG a text chunk with the checksum of all before it, which no edit would keep true.
pub(crate) fn signed_png(mut png: Vec<u8>) -> Vec<u8> {
    png.truncate(png.len() - END.len());
    png.extend(ending_for(&png));
    png
}

fn ending_for(body: &[u8]) -> Vec<u8> {
    let chunk = format!("{CHUNK}{:08x}", crc32fast::hash(body));
    let [len, checksum] = [chunk.len() as u32 - 4, crc32fast::hash(chunk.as_bytes())];
    [&len.to_be_bytes(), chunk.as_bytes(), &checksum.to_be_bytes(), END].concat()
}

fn start_of(path: &Path, most: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(most.min(4096) as usize);
    File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)).ok()?;
    Some(bytes)
}

/// The first lines of a list that was written beside a result, whether or not it has been edited.
pub(super) fn list_in(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy();
    let (_, heading, _) = LISTS.iter().find(|(ending, ..)| name.ends_with(ending))?;
    let start = String::from_utf8_lossy(&start_of(path, 4096)?).into_owned();
    start.starts_with(heading).then_some(start)
}

pub(super) fn is_our_png(png: &[u8]) -> bool {
    let (body, ending) = png.split_at(png.len().saturating_sub(ENDING_LEN));
    ending.get(4..).is_some_and(|chunk| chunk.starts_with(CHUNK.as_bytes()))
        && ending == ending_for(body)
}

pub(super) fn is_ours(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if let Some((.., endings)) = LISTS.iter().find(|(ending, ..)| name.ends_with(ending)) {
        // A list is given the date of its result, so one that is newer has been edited.
        let date = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        let results = endings.map(|ending| date(&path.with_extension("").with_extension(ending)));
        let is_unedited =
            results.into_iter().flatten().max().is_none_or(|result| date(path) <= Some(result));
        return is_unedited && list_in(path).is_some();
    }
    if name.ends_with(".npy") {
        return start_of(path, 256).is_some_and(|start| super::npy::is_our_header(&start));
    }
    start_of(path, u64::MAX).is_some_and(|png| is_our_png(&png))
}
