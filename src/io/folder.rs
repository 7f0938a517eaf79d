//! Finding the data in a folder, and what its layout says about parts and classes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::format::{Format, Kind};
use super::{Part, idx};
use crate::error::{Error, Result, counted};
use crate::network::Hierarchy;

/// A file that holds samples.
pub(super) struct Found {
    pub path: PathBuf,
    pub format: Format,
    pub part: Option<Part>,
    /// See [`parts_named`].
    pub given_as: Option<Part>,
    pub labels: Option<Labels>,
    /// If `path` is a folder that is one clip, its pictures.
    pub frames: Vec<PathBuf>,
}

impl Found {
    fn new(path: PathBuf, format: Format) -> Self {
        let labels = if format == Format::Idx { labels_beside(&path) } else { None };
        Self { path, format, part: None, given_as: None, labels, frames: Vec::new() }
    }
}

pub(super) enum Labels {
    /// The name of the class folder that the file is in.
    Class(String),
    /// An IDX file with a label for each sample.
    File(PathBuf),
}

/// Lists the data at `root`, a file or a folder, and adds any other files there to `strays`.
/// With `frames`, each folder of pictures is a clip.
pub(super) fn find(root: &Path, frames: bool, strays: &mut Vec<PathBuf>) -> Result<Vec<Found>> {
    let expected = "pictures, video, sound, tables or arrays";
    let kind = (root != Path::new("-"))
        .then(|| root.metadata())
        .transpose()
        .map_err(Error::reading(root))?;
    if kind.as_ref().is_none_or(|kind| !kind.is_dir()) {
        // A pipe can be read only once, so it cannot be looked into first.
        let format = if kind.is_some_and(|kind| kind.is_file()) {
            Format::of_named(root)?
        } else {
            Some(Format::Y4m)
        };
        let format = format.ok_or_else(|| {
            let found =
                if Hierarchy::is_model(root) { "a model" } else { "a file of an unknown kind" };
            Error::file(root, format!("found {found}, expected {expected}"))
        })?;
        return Ok(vec![Found::new(root.into(), format)]);
    }

    let strays_before = strays.len();
    let mut files = walk(root, strays)?;
    drop_side_files(&mut files, frames, strays, strays_before);
    find_parts(root, &mut files, strays);
    if files.is_empty() {
        let found = match strays.len() - strays_before {
            0 => "an empty folder".into(),
            others => format!("only {} of other kinds", counted(others, "file")),
        };
        return Err(Error::file(root, format!("found {found}, expected {expected}")));
    }
    if frames {
        files = gather_frames(files);
    }
    label_by_folder(root, &mut files);
    Ok(files)
}

/// A file's class is its folder, at the first depth where the files of its part differ.
fn label_by_folder(root: &Path, files: &mut [Found]) {
    let folder = |file: &Found, depth: usize| {
        Some(
            file.path
                .strip_prefix(root)
                .ok()?
                .parent()?
                .iter()
                .nth(depth)?
                .to_string_lossy()
                .into_owned(),
        )
    };
    let differ = |depth: &usize| {
        files.windows(2).any(|pair| {
            pair[0].part == pair[1].part && folder(&pair[0], *depth) != folder(&pair[1], *depth)
        })
    };
    let deepest = files.iter().map(|file| file.path.iter().count()).max().unwrap_or(0);
    if let Some(depth) = (0..deepest).find(differ) {
        files
            .iter_mut()
            .filter(|file| file.labels.is_none())
            .for_each(|file| file.labels = folder(file, depth).map(Labels::Class));
    }
}

/// The files of known formats, in natural order: `2.png` comes before `10.png`.
fn walk(root: &Path, strays: &mut Vec<PathBuf>) -> Result<Vec<Found>> {
    let mut entries = WalkDir::new(root)
        .min_depth(1)
        .follow_links(true)
        .sort_by(|a, b| {
            let (a, b) = (a.file_name(), b.file_name());
            natord::compare(&a.to_string_lossy(), &b.to_string_lossy()).then(a.cmp(b))
        })
        .into_iter();
    let mut files = Vec::new();
    while let Some(entry) = entries.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                let path = error.path().unwrap_or(root).to_owned();
                match error.into_io_error() {
                    Some(cause) if !is_hidden(&path) || path == root => {
                        return Err(Error::reading(&path)(cause));
                    }
                    // A link to a folder above, or a broken hidden one.
                    _ => strays.push(path),
                }
                continue;
            }
        };
        let (kind, path) = (entry.file_type(), entry.into_path());
        let format = if kind.is_file() && !is_hidden(&path) { Format::of(&path)? } else { None };
        match format {
            Some(format) => files.push(Found::new(path, format)),
            None if !kind.is_dir() => strays.push(path),
            None if is_hidden(&path) => {
                entries.skip_current_dir();
                strays.push(path);
            }
            None => {}
        }
    }
    Ok(files)
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_hidden(path: &Path) -> bool {
    let name = name(path);
    name.starts_with('.') || name == "__MACOSX" || name == "@eaDir"
}

fn labels_beside(images: &Path) -> Option<Labels> {
    let labels = idx::labels_name(name(images).trim_end_matches(".gz"))?;
    let candidates = [labels.clone(), labels + ".gz"].map(|name| images.with_file_name(name));
    candidates.into_iter().find(|path| path.is_file()).map(Labels::File)
}

/// Takes out the files that are in a data format, but are not more data.
fn drop_side_files(
    files: &mut Vec<Found>,
    frames: bool,
    strays: &mut Vec<PathBuf>,
    first_stray: usize,
) {
    let models = strays[first_stray..].iter().filter(|path| Hierarchy::is_model(path));
    let models: HashSet<PathBuf> = models.map(|path| path.with_extension("")).collect();
    let pictures_a_model = |path: &Path| {
        let layer = path.with_extension("");
        layer.extension().is_some_and(|ending| ending.to_string_lossy().starts_with("layer"))
            && models.contains(&layer.with_extension(""))
    };
    let is_packed_copy = |path: &Path| {
        path.extension().is_some_and(|ending| ending == "gz") && path.with_extension("").is_file()
    };
    strays.extend(
        files
            .extract_if(.., |file| pictures_a_model(&file.path) || is_packed_copy(&file.path))
            .map(|file| file.path),
    );
    files.retain(|file| file.format != Format::Idx || !name(&file.path).contains("labels"));

    // A folder is of one kind. Arrays and tables among recordings are their codes or labels, and a
    // picture beside IDX files is a preview.
    let mut counts = BTreeMap::new();
    files.iter().for_each(|file| *counts.entry(file.format.kind()).or_insert(0) += 1);
    let weight = |(kind, count): (Kind, usize)| {
        (
            kind == Kind::Collection,
            frames && kind == Kind::Video,
            kind.is_recording(),
            kind == Kind::Array,
            count,
        )
    };
    let main = counts.into_iter().max_by_key(|&counted| weight(counted)).map(|(kind, _)| kind);
    strays.extend(
        files.extract_if(.., |file| Some(file.format.kind()) != main).map(|file| file.path),
    );
}

/// Makes the pictures of each folder one clip, unless the first of them is a clip itself.
fn gather_frames(files: Vec<Found>) -> Vec<Found> {
    let (mut gathered, mut clips) = (Vec::<Found>::new(), HashMap::<PathBuf, Option<usize>>::new());
    for file in files {
        let folder = file.path.parent().unwrap_or(&file.path).to_owned();
        let clip = *clips.entry(folder.clone()).or_insert_with(|| {
            (file.format == Format::Picture && !super::picture::has_frames(&file.path)).then(|| {
                gathered.push(Found { part: file.part, ..Found::new(folder, Format::Picture) });
                gathered.len() - 1
            })
        });
        match clip {
            Some(clip) => gathered[clip].frames.push(file.path),
            None => gathered.push(file),
        }
    }
    gathered
}

/// The part that the first such word of a name stands for.
fn part_named(name: &str) -> Option<Part> {
    name.to_lowercase().split(|letter: char| !letter.is_alphanumeric()).find_map(
        |word| match word {
            "train" | "training" => Some(Part::Train),
            "test" | "testing" | "t10k" => Some(Part::Test),
            "val" | "valid" | "validation" => Some(Part::Validation),
            _ => None,
        },
    )
}

/// The part that each of several paths is named for, in what it does not share with them all.
pub(super) fn parts_named(paths: &[&Path]) -> Vec<Option<Part>> {
    let is_shared = |&depth: &usize| {
        let name = paths[0].iter().nth(depth);
        name.is_some() && paths.iter().all(|path| path.iter().nth(depth) == name)
    };
    let shared = (0..).take_while(|depth| !paths.is_empty() && is_shared(depth)).count();
    let part = |path: &&Path| {
        path.iter().skip(shared).filter_map(|name| part_named(&name.to_string_lossy())).last()
    };
    paths.iter().map(part).collect()
}

/// Marks the training and test parts, if the folder has both.
fn find_parts(root: &Path, files: &mut Vec<Found>, strays: &mut Vec<PathBuf>) {
    let part = |file: &Found| {
        let inside = file.path.strip_prefix(root).ok()?;
        // A picture called train.jpg is a picture of a train.
        let is_array = !file.format.kind().is_recording();
        let names = inside.iter().take(inside.iter().count() - usize::from(!is_array));
        let name = if is_array {
            names.map(|name| name.to_string_lossy()).collect::<Vec<_>>().join("/")
        } else {
            names.take(1).next()?.to_string_lossy().into()
        };
        let is_batch = file.format == Format::Cifar && name.contains("data_batch");
        part_named(&name).or(is_batch.then_some(Part::Train))
    };
    let parts: Vec<Option<Part>> = files.iter().map(part).collect();
    if parts.contains(&Some(Part::Train)) && parts.iter().flatten().any(|&part| part != Part::Train)
    {
        files.iter_mut().zip(parts).for_each(|(file, part)| file.part = part);
        strays.extend(files.extract_if(.., |file| file.part.is_none()).map(|file| file.path));
        files.sort_by_key(|file| file.part);
    }
}
