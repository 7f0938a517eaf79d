//! Neither work nor files are lost.

use std::fs;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{Array2, Axis};
use striate::io::{AtomicFile, Lock, NpyWriter, Outputs};
use striate::render::{Mosaic, Report};
use striate::{Error, Hierarchy, NodeRecipe, OnlineNode, Sample, Shape, Source, Trainer};

use crate::hierarchy::recipe;
use crate::support::*;

fn small_model() -> Hierarchy {
    let image = Sample::grey(normal((12, 12), 0).view()).unwrap();
    Hierarchy::train(&recipe(&["neurons=3,patch=4"]), &vec![image]).unwrap()
}

#[test]
fn a_derived_name_is_replaced_only_while_it_is_as_striate_wrote_it() {
    let (folder, model) = (tempfile::tempdir().unwrap(), small_model());
    let [picture, array, page, list] =
        ["a.png", "a.npy", "a.html", "a.neurons.csv"].map(|name| folder.path().join(name));
    let report = Report::new(&model, "", None).unwrap();
    Mosaic::of_layer(&model, 1).unwrap().save(&picture).unwrap();
    let mut writer = NpyWriter::create(&array, &[1, 2]).unwrap();
    writer.write(Array2::ones((1, 2)).view()).and_then(|()| writer.finish()).unwrap();
    report.save(&page).and_then(|()| report.save(&page)).unwrap();
    let check = |path, force| Outputs { force, ..Outputs::default() }.check_derived([path]);
    assert!([&picture, &array, &list].into_iter().all(|path| check(path, false).is_ok()));
    assert!(image::open(&picture).is_ok());

    image::open(&picture).unwrap().save(&picture).unwrap();
    fs::copy(fixture("parsers/whole.npy"), &array).unwrap();
    let edited = report.csv.clone() + "my own note";
    fs::write(&list, &edited).unwrap();
    let later =
        fs::metadata(&page).unwrap().modified().unwrap() + std::time::Duration::from_secs(2);
    fs::File::options().write(true).open(&list).unwrap().set_modified(later).unwrap();
    for path in [&picture, &array, &list] {
        assert!(
            matches!(check(path, false), Err(Error::WouldReplace(_))) && check(path, true).is_ok()
        );
    }
    assert_refused(report.save(&page), &["a.neurons.csv", "exists already"]);
    assert_eq!(fs::read_to_string(&list).unwrap(), edited);
}

#[cfg(unix)]
#[test]
fn links_and_owners_are_as_an_ordinary_write_leaves_them() {
    use std::os::unix::fs::{MetadataExt, chown, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [link, hop, target, twin, circle] =
        ["link", "hop", "target", "twin", "circle"].map(|name| folder.path().join(name));
    symlink("hop", &link).and_then(|()| symlink(&target, &hop)).unwrap();
    AtomicFile::write_bytes(&link, b"first").unwrap();
    assert!(link.is_symlink() && hop.is_symlink() && fs::read(&target).unwrap() == b"first");

    // Only root can give a file away.
    let _ = chown(&target, Some(4321), Some(1234));
    let owner = || fs::metadata(&target).map(|file| (file.uid(), file.gid())).unwrap();
    let before = owner();
    AtomicFile::write_bytes(&link, b"second").unwrap();
    assert_eq!(owner(), before);

    fs::hard_link(&target, &twin).unwrap();
    AtomicFile::write_bytes(&target, b"3rd").unwrap();
    assert_eq!(fs::read(&twin).unwrap(), b"3rd");
    let sparing = Outputs { inputs: vec![&twin], force: true };
    assert_refused(sparing.check_named(&link), &["one of the inputs"]);

    symlink("circle", &circle).unwrap();
    assert_refused(AtomicFile::write_bytes(&circle, b""), &["circle"]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 5);
}

#[test]
fn two_runs_cannot_share_a_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let (path, data, recipe) = (folder.path().join("run.partial"), iris(), recipe(&["neurons=3"]));
    let trainer = Trainer { checkpoint: Some(&path), ..Trainer::new(&recipe, &data) };
    let first = trainer.train_with(|_| {
        assert_refused(trainer.train(), &["run.partial", "another run"]);
        ControlFlow::Continue(())
    });
    assert!(first.is_ok() && Lock::take(&path).is_ok());
    assert!(folder.path().read_dir().unwrap().all(|entry| entry.unwrap().path() == path));
}

#[test]
fn a_large_array_that_is_cut_short_in_a_run_is_an_error_and_the_checkpoint_resumes() {
    let folder = tempfile::tempdir().unwrap();
    let [path, whole, checkpoint] =
        ["large.npy", "whole.npy", "run.partial"].map(|name| folder.path().join(name));
    let (some, mut writer) =
        (normal((1000, 100), 0), NpyWriter::create(&path, &[180_000, 100]).unwrap());
    (0..180).try_for_each(|_| writer.write(some.view())).and_then(|()| writer.finish()).unwrap();
    fs::copy(&path, &whole).unwrap();
    let (data, recipe) = (open(&path), recipe(&["neurons=4,samples=180000"]));
    for index in [0, 1, 2, 177_777, 179_999, 5] {
        assert_eq!(
            data.read(index).unwrap().view(),
            some.index_axis(Axis(0), index % 1000).into_dyn()
        );
    }
    let interval = Some(std::time::Duration::ZERO);
    let trainer =
        Trainer { checkpoint: Some(&checkpoint), interval, ..Trainer::new(&recipe, &data) };
    let cut = trainer.train_with(|progress| {
        if progress.drawn > 10_000 {
            fs::File::options().write(true).open(&path).unwrap().set_len(4096).unwrap();
        }
        ControlFlow::Continue(())
    });
    assert_refused(cut, &["large.npy", "cut short"]);
    let restored = open(&whole);
    assert!(Hierarchy::load(&checkpoint).is_ok());
    let resumed = Trainer { source: &restored, interval: None, ..trainer }.train().unwrap();
    assert!(resumed.to_bytes() == Hierarchy::train(&recipe, &restored).unwrap().to_bytes());
}

#[test]
fn a_checkpoint_costs_a_users_own_video_one_more_decoding() {
    struct Film(Sample, AtomicUsize);
    impl Source for Film {
        fn len(&self) -> usize {
            1
        }
        fn shape(&self, _: usize) -> Shape {
            self.0.shape()
        }
        fn read(&self, _: usize) -> striate::Result<Sample> {
            self.1.fetch_add(1, Ordering::Relaxed);
            Ok(self.0.clone())
        }
    }
    let film = Film(Sample::new(normal((200, 8, 8, 1), 0).view()).unwrap(), 0.into());
    let (folder, recipe) = (tempfile::tempdir().unwrap(), recipe(&["neurons=3,patch=4x4x2"]));
    let decodings = |checkpoint| {
        let interval = Some(std::time::Duration::ZERO);
        Trainer { checkpoint, interval, ..Trainer::new(&recipe, &film) }.train().unwrap();
        film.1.swap(0, Ordering::Relaxed)
    };
    let path = folder.path().join("run.partial");
    assert_eq!(decodings(Some(&path)), decodings(None) + 1);
}

#[test]
fn a_stream_that_stays_blank_or_still_keeps_little_and_starts_when_it_can() {
    for level in [0.0, 1.0] {
        let mut online = OnlineNode::new(&NodeRecipe::spherical(4), 16, 0).unwrap();
        online.learn(Array2::from_elem((100_000, 16), level).view()).unwrap();
        assert!(online.node().is_err());
        online.learn(normal((3000, 16), 0).view()).unwrap();
        // It is offered only the rows that were kept waiting.
        assert!((3000..6000).contains(&online.node().unwrap().usage().offered));
    }
}
