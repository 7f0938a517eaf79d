//! Finding the training and test parts of a folder, at any depth.
//!
//! Names that stand side by side, and differ only in the word for a part, are parts. A layout that
//! falls short of that but may mean it is refused, since a wrong guess either leaks or loses data.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::marks::Mark;
use super::{Found, Stray, Strays, inside};
use crate::error::counted;
use crate::io::Part;

/// Gives each file its part, and passes over any outside them. `stated` is the user's word on
/// whether there are parts.
pub(super) fn divide(
    root: &Path,
    files: &mut Vec<Found>,
    stated: Option<bool>,
    strays: &mut Strays,
) -> Result<(), String> {
    if stated == Some(false) {
        return Ok(());
    }
    let mut search = Search {
        paths: files.iter().map(|file| inside(root, &file.path).iter().collect()).collect(),
        are_recordings: files[0].format.kind().is_recording(),
        is_stated: stated.is_some(),
        ..Search::default()
    };
    search.visit(0..files.len(), 0, None);
    let Search { parts, doubt, .. } = search;
    if let (Some([one, other]), true) = (doubt, parts.is_empty()) {
        return Err(format!(
            "found {} beside {}, which may be parts of a data set or classes; pass --parts yes or --parts no",
            one.display(),
            other.display()
        ));
    }
    if parts.is_empty() && stated.is_some() {
        return Err("found no name with a word such as train or test, expected parts".into());
    }
    for (range, depth, part) in parts {
        for file in &mut files[range] {
            file.part = file.part.max(Some(part));
            file.part_depths.push(depth);
        }
    }
    let outside = files.iter().filter(|file| file.part.is_none()).count();
    if files.iter().any(|file| file.part == Some(Part::Train)) {
        if 2 * outside > files.len() && stated.is_none() {
            return Err(format!(
                "found training and test parts, but most of its {} are in neither; pass --parts yes to read the parts alone, or --parts no to read them all",
                counted(files.len(), "file")
            ));
        }
        strays.take(Stray::OutsideParts, files, |file| file.part.is_none());
    } else if outside == 0 {
        return Err("found no training part, expected one; give each part as a path".into());
    } else if outside < files.len() {
        files.iter_mut().for_each(|file| file.part = file.part.or(Some(Part::Train)));
    }
    files.sort_by_key(|file| file.part);
    Ok(())
}

/// The part that each of several paths is named for, in what it does not share with them all.
pub(in crate::io) fn parts_named(paths: &[&Path]) -> Vec<Option<Part>> {
    let is_shared = |&depth: &usize| {
        let name = paths[0].iter().nth(depth);
        name.is_some() && paths.iter().all(|path| path.iter().nth(depth) == name)
    };
    let shared = (0..).take_while(|depth| !paths.is_empty() && is_shared(depth)).count();
    let marks = Mark::of_each(paths.iter().map(|path| {
        let own = path.iter().skip(shared).map(OsStr::to_string_lossy);
        own.filter(|name| Mark::of(name).is_some()).last().unwrap_or_default()
    }));
    let marked = || marks.iter().flatten();
    let are_parts =
        marked().any(|mark| mark.rest.is_empty()) || 2 * marked().count() >= paths.len();
    marks.iter().map(|mark| mark.as_ref().filter(|_| are_parts).map(|mark| mark.part)).collect()
}

#[derive(Default)]
struct Search<'a> {
    /// Each file's folders and then its name, in the order of the walk.
    paths: Vec<Vec<&'a OsStr>>,
    are_recordings: bool,
    is_stated: bool,
    /// The files under each name that is a part, and its depth.
    parts: Vec<(Range<usize>, usize, Part)>,
    /// The first of each name that has the word for a part, and is not one.
    lone: HashMap<Vec<String>, (Part, PathBuf)>,
    /// Two names that may be parts.
    doubt: Option<[PathBuf; 2]>,
}

impl<'a> Search<'a> {
    /// Looks at what stands side by side in one folder, and then into each.
    fn visit(&mut self, files: Range<usize>, depth: usize, within: Option<Part>) {
        let mut start = files.start;
        let runs = self.paths[files].chunk_by(|a, b| a[depth] == b[depth]).map(|run| {
            start += run.len();
            start - run.len()..start
        });
        // A picture called train.jpg is a picture of a train.
        let (entries, recordings): (Vec<_>, Vec<_>) =
            runs.partition(|run| !self.are_recordings || self.is_folder(run, depth));
        let parts = self.judge(&entries, depth, within);
        if within.is_none() && entries.is_empty() {
            self.judge_recordings(&recordings, depth);
        }
        for (entry, part) in entries.into_iter().zip(parts) {
            if self.is_folder(&entry, depth) {
                self.visit(entry, depth + 1, part.max(within));
            }
        }
    }

    /// The part that each entry is, if any. Those that only may be are remembered.
    fn judge(
        &mut self,
        entries: &[Range<usize>],
        depth: usize,
        within: Option<Part>,
    ) -> Vec<Option<Part>> {
        let marks =
            Mark::of_each(entries.iter().map(|entry| self.name(entry, depth).to_string_lossy()));
        let marked =
            || entries.iter().zip(&marks).filter_map(|(at, mark)| Some((at, mark.as_ref()?)));
        let training: HashSet<_> = marked()
            .filter(|(_, mark)| mark.part == Part::Train)
            .map(|(_, mark)| &mark.rest)
            .collect();
        let are_mates =
            marked().any(|(_, mark)| mark.part != Part::Train && training.contains(&mark.rest));
        let are_parts = match within {
            // A part's classes may be called anything.
            Some(_) => are_mates && marked().count() == entries.len(),
            None => are_mates || self.is_stated,
        };
        if are_parts {
            self.parts.extend(marked().map(|(entry, mark)| (entry.clone(), depth, mark.part)));
        } else if within.is_none() {
            self.look_for_doubt(entries, &marks, depth);
        }
        marks.iter().map(|mark| mark.as_ref().filter(|_| are_parts).map(|mark| mark.part)).collect()
    }

    fn look_for_doubt(&mut self, entries: &[Range<usize>], marks: &[Option<Mark>], depth: usize) {
        let marked =
            || entries.iter().zip(marks).filter_map(|(at, mark)| Some((at, mark.as_ref()?)));
        let unlike = |part| marked().find(|(_, other)| other.part != part).map(|(other, _)| other);
        let are_most = 2 * marked().count() > entries.len();
        // One name for each part is enough to judge by.
        for part in [Part::Train, Part::Validation, Part::Test] {
            let own = marked().filter(|(_, mark)| mark.part == part);
            let Some((entry, mark)) = own.min_by_key(|(_, mark)| mark.rest.len()) else { continue };
            let (path, other_part) = (self.path(entry, depth), unlike(part));
            // Parts hold the same classes.
            let folders = self.folders_in(entry, depth);
            let holds_the_same = |&(other, own): &(&Range<usize>, &Option<Mark>)| {
                own.as_ref().is_none_or(|own| own.part != part)
                    && (folders.contains(self.name(other, depth))
                        || !folders.is_disjoint(&self.folders_in(other, depth)))
            };
            let twin = (mark.rest.is_empty() || other_part.is_some())
                .then(|| entries.iter().zip(marks).find(holds_the_same).map(|(other, _)| other));
            let sibling = other_part.filter(|_| are_most).or(twin.flatten());
            let sibling = sibling.map(|other| self.path(other, depth));
            let (first, cousin) =
                self.lone.entry(mark.rest.clone()).or_insert((part, path.clone()));
            if let Some(other) = sibling.or((*first != part).then(|| cousin.clone())) {
                self.doubt.get_or_insert([path, other]);
            }
        }
    }

    /// The names of pictures, clips and sounds count only if nothing else is in their folder.
    fn judge_recordings(&mut self, files: &[Range<usize>], depth: usize) {
        let part = |file| Some(Mark::of(&self.name(file, depth).to_string_lossy())?.part);
        let Some(parts) = files.iter().map(part).collect::<Option<Vec<Part>>>() else { return };
        let Some(other) = parts.iter().position(|&part| part != parts[0]) else { return };
        if self.is_stated {
            self.parts
                .extend(files.iter().zip(parts).map(|(file, part)| (file.clone(), depth, part)));
        } else if files.len() > 2 {
            let paths = [0, other].map(|at| self.path(&files[at], depth));
            self.doubt.get_or_insert(paths);
        }
    }

    fn name(&self, entry: &Range<usize>, depth: usize) -> &'a OsStr {
        self.paths[entry.start][depth]
    }

    fn path(&self, entry: &Range<usize>, depth: usize) -> PathBuf {
        self.paths[entry.start][..=depth].iter().collect()
    }

    fn is_folder(&self, entry: &Range<usize>, depth: usize) -> bool {
        self.paths[entry.start].len() > depth + 1
    }

    fn folders_in(&self, entry: &Range<usize>, depth: usize) -> HashSet<&'a OsStr> {
        let deeper = self.paths[entry.clone()].iter().filter(|path| path.len() > depth + 2);
        deeper.map(|path| path[depth + 1]).collect()
    }
}
