//! Checkpoints, building on a trained model, sharing a fit, and data that is large or sorted.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use ndarray::{Array2, Array3, Axis};
use striate::io::{Dataset, NpyWriter, ReadOptions};
use striate::{
    ArraySource, Error, Hierarchy, LayerRecipe, Node, NodeRecipe, Recipe, Sample, Shape,
    SharedNode, Source, Trainer, nearest,
};

use crate::support::{assert_refused, normal, on_threads, unit_rows};

fn recipe(layers: &[&str]) -> Recipe {
    let mut recipe = Recipe::default();
    layers.iter().for_each(|layer| recipe.push_layer(layer).unwrap());
    recipe
}

fn some_digits(range: std::ops::Range<usize>) -> Vec<Sample> {
    let digits = Dataset::digits();
    range.map(|index| digits.read(index).unwrap()).collect()
}

/// Is stopped at every so many reports until it gets to the end. Also counts the stops.
fn in_fits_and_starts(trainer: Trainer, reports: usize) -> (Hierarchy, usize) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.partial");
    let trainer = Trainer { checkpoint: Some(&path), ..trainer };
    for stops in 0.. {
        // A stage that cannot be resumed part way is given longer each time.
        let mut left = 0..reports + stops;
        let watch = |_| left.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
        match on_threads(1 + stops % 3, || trainer.train_with(watch)) {
            Ok(hierarchy) => return (hierarchy, stops),
            Err(Error::Cancelled) => assert!(!path.exists() || Hierarchy::load(&path).is_ok()),
            Err(error) => panic!("{error}"),
        }
    }
    unreachable!()
}

#[test]
fn a_run_that_is_stopped_again_and_again_ends_in_the_same_bytes() {
    let clips: Vec<Sample> =
        (0..3).map(|seed| Sample::new(normal((30, 9, 9, 1), seed).view()).unwrap()).collect();
    let cases = [
        (
            some_digits(0..400),
            recipe(&[
                "neurons=90,patch=8,stride=2,samples=60000,batch=100,blank=0.2,contrast=true,whiten=true",
                "neurons=70,patch=3,stride=2,samples=40000,batch=64",
                "rule=sparse,neurons=20,samples=9000",
            ]),
        ),
        (
            some_digits(0..200),
            recipe(&[
                "rule=sparse,neurons=12,patch=14,stride=7,samples=9000,associate=true",
                "rule=ica,neurons=6,patch=1,samples=1000,passes=3",
                "neurons=5,samples=9000",
            ]),
        ),
        (
            clips,
            recipe(&[
                "neurons=12,patch=5x5,stride=2,samples=9000,complex=3,tau=4,transitions=true",
            ]),
        ),
    ];
    for (data, recipe) in cases {
        let (resumed, stops) = in_fits_and_starts(Trainer::new(&recipe, &data), 3);
        assert!(stops >= 3, "{stops}");
        assert!(resumed.to_bytes() == Hierarchy::train(&recipe, &data).unwrap().to_bytes());
    }
}

#[test]
fn resuming_with_anything_else_is_refused_and_keeps_the_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.partial");
    let (data, own) = (some_digits(0..100), recipe(&["neurons=8,patch=9,stride=3,samples=5000"]));
    let train = |recipe: &Recipe, data: &Vec<Sample>| {
        let interval = Some(Duration::ZERO);
        Trainer { checkpoint: Some(&path), interval, ..Trainer::new(recipe, data) }.train()
    };
    let model = train(&own, &data).unwrap();
    let saved = std::fs::read(&path).unwrap();

    let mut retouched = data.clone();
    let mut pixels = retouched[57].clone().into_array();
    pixels[[3, 4, 0]] += 0.01;
    retouched[57] = Sample::new(pixels.view()).unwrap();
    assert_refused(train(&own, &retouched), &["run.partial", "other values"]);
    assert_refused(train(&own, &some_digits(0..99)), &["99 samples", "expected 100"]);
    for (setting, words) in
        [("layer1.eta=0.5", "layer1.eta: found 0.5, expected 0.01"), ("seed=1", "seed")]
    {
        let mut other = own.clone();
        other.set(setting).unwrap();
        assert_refused(train(&other, &data), &[words]);
    }
    assert_eq!(std::fs::read(&path).unwrap(), saved);
    assert!(train(&own, &data).unwrap().to_bytes() == model.to_bytes());

    model.save(&path).unwrap();
    assert_refused(train(&own, &data), &["expected a checkpoint"]);
}

/// Rows near 8 directions of their own, in order of direction.
fn clusters(seed: u64, each: usize) -> Array2<f32> {
    let (centres, noise) = (unit_rows(normal((8, 16), seed)), normal((8 * each, 16), 99));
    Array2::from_shape_fn(noise.dim(), |(row, at)| {
        centres[(row / each, at)] + 0.03 * noise[(row, at)]
    })
}

fn fit_of(node: &Node, rows: &Array2<f32>) -> f32 {
    node.nearest(rows.view()).unwrap().cosine.mean().unwrap()
}

#[test]
fn a_model_learns_on_from_new_data_under_each_kind_of_rule() {
    let (old, new) = (clusters(1, 200), clusters(2, 200));
    let [old_rows, new_rows] = [&old, &new].map(|rows| ArraySource::rows(rows.view()).unwrap());
    for layer in
        ["neurons=8,samples=20000", "rule=sparse,neurons=8,nonzeros=1,positive=true,samples=20000"]
    {
        let recipe = recipe(&[layer]);
        let before = Hierarchy::train(&recipe, &old_rows).unwrap();
        let trainer = Trainer { from: Some(&before), ..Trainer::new(&recipe, &new_rows) };
        let after = trainer.train().unwrap();
        let [was, is] = [&before, &after].map(|model| fit_of(model.layer(1).unwrap().node(), &new));
        assert!(was < 0.6 && is > 0.95, "{layer}: {was} {is}");
        assert_eq!(
            after.layer(1).unwrap().node().usage().offered,
            2 * before.layer(1).unwrap().node().usage().offered
        );
        assert!(in_fits_and_starts(trainer, 4).0.to_bytes() == after.to_bytes());
    }

    // Each component stays the source that it was.
    let mixed = |seed| normal((4000, 3), seed).powi(3).dot(&normal((3, 3), 5));
    let (old, new, recipe) = (mixed(1), mixed(2), recipe(&["rule=ica"]));
    let before = Hierarchy::train(&recipe, &ArraySource::rows(old.view()).unwrap()).unwrap();
    let new = ArraySource::rows(new.view()).unwrap();
    let after = Trainer { from: Some(&before), ..Trainer::new(&recipe, &new) }.train().unwrap();
    let [before, after] = [before, after].map(|model| model.layer(1).unwrap().node().features());
    assert!(before != after && before.dot(&after.t()).diag().iter().all(|&cosine| cosine > 0.99));
}

#[test]
fn a_layer_added_later_is_the_one_that_would_have_been_learned_at_once() {
    let (data, layers) = (
        some_digits(0..300),
        ["neurons=16,patch=10,stride=6,samples=9000", "neurons=6,samples=9000"],
    );
    let (lower, mut whole) =
        (Hierarchy::train(&recipe(&layers[..1]), &data).unwrap(), recipe(&layers));
    let on_lower =
        |recipe: &Recipe| Trainer { from: Some(&lower), ..Trainer::new(recipe, &data) }.train();
    assert!(
        on_lower(&whole).unwrap().to_bytes() == Hierarchy::train(&whole, &data).unwrap().to_bytes()
    );
    whole.set("layer1.stride=3").unwrap();
    assert_refused(on_lower(&whole), &["layer1.stride", "trained model"]);
}

#[test]
fn rows_sorted_by_class_teach_as_much_as_shuffled_ones() {
    let sorted = clusters(3, 20_000);
    let shuffled =
        sorted.select(Axis(0), &Vec::from_iter((0..160_000).map(|row| row * 7919 % 160_000)));
    let [sorted_fit, shuffled_fit] = [&sorted, &shuffled].map(|rows| {
        let model = Hierarchy::train(
            &recipe(&["neurons=8,samples=20000"]),
            &ArraySource::rows(rows.view()).unwrap(),
        );
        fit_of(model.unwrap().layer(1).unwrap().node(), &sorted)
    });
    assert!(sorted_fit > 0.99 && (sorted_fit - shuffled_fit).abs() < 0.002);
}

/// Neighbours are drawn together from so many, and the last few are in no whole run.
#[test]
fn a_pass_over_very_many_rows_reads_each_once() {
    struct Counted(Vec<AtomicU8>);
    impl Source for Counted {
        fn len(&self) -> usize {
            self.0.len()
        }
        fn shape(&self, _: usize) -> Shape {
            Shape::new(&[2]).unwrap()
        }
        fn read(&self, index: usize) -> striate::Result<Sample> {
            self.0[index].fetch_add(1, Ordering::Relaxed);
            Sample::new(ndarray::aview1(&[1.0, (index % 7) as f32]))
        }
    }
    let rows = Counted((0..200_003).map(|_| AtomicU8::new(0)).collect());
    Hierarchy::train(&recipe(&["neurons=3,samples=200003"]), &rows).unwrap();
    assert!(rows.0.iter().all(|reads| reads.load(Ordering::Relaxed) == 1));
}

fn write_npy(path: &Path, shape: &[usize], values: &[f32]) {
    let mut writer = NpyWriter::create(path, shape).unwrap();
    writer.write(ndarray::aview1(values).insert_axis(Axis(0))).unwrap();
    writer.finish().unwrap();
}

#[test]
fn an_array_too_large_to_be_held_reads_the_same_in_any_order_of_axes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("large.npy");
    let mut values =
        Array3::from_shape_fn((260, 250, 270), |(a, b, c)| (a * 40_000 + b * 150 + c) as f32);
    write_npy(&path, values.shape(), values.as_slice().unwrap());
    let open = |axes: &str| {
        Dataset::open(&[&path], &ReadOptions { axes: axes.parse().ok(), ..Default::default() })
    };
    for (axes, samples) in [("nhw", Axis(0)), ("hwn", Axis(2))] {
        let data = open(axes).unwrap();
        for index in [0, 131, data.len() - 1] {
            assert_eq!(
                data.read(index).unwrap(),
                Sample::grey(values.index_axis(samples, index)).unwrap()
            );
        }
    }
    let checksum = open("thw").unwrap().checksum().unwrap();
    values[(259, 3, 4)] = 0.5;
    write_npy(&path, values.shape(), values.as_slice().unwrap());
    assert_ne!(open("thw").unwrap().checksum().unwrap(), checksum);
    values[(200, 3, 4)] = f32::NAN;
    write_npy(&path, values.shape(), values.as_slice().unwrap());
    assert_refused(open("thw"), &["large.npy", "frame 200", "row 3, column 4"]);
}

#[test]
fn a_recipe_too_large_for_memory_is_refused_with_its_size() {
    let image = vec![Sample::grey(normal((3000, 3000), 0).view()).unwrap()];
    let huge = NodeRecipe { batch: Some(60_000), ..NodeRecipe::spherical(50) };
    let recipe = Recipe::new([LayerRecipe::from(huge).over(2900, 1)]);
    assert_refused(Hierarchy::train(&recipe, &image), &["layer1", "about 2025.", "GB of memory"]);
}

fn shared_fit(recipe: &NodeRecipe, rows: &Array2<f32>, sample: &Array2<f32>, steps: usize) -> Node {
    let mut leader = SharedNode::start(recipe, sample.view(), 0, None).unwrap();
    let mut thresholds = vec![Vec::new(); 4];
    for _ in 0..steps {
        let shards = rows.axis_chunks_iter(Axis(0), rows.nrows() / 4).zip(&mut thresholds);
        let copy = || SharedNode::from_bytes(&leader.to_bytes()).unwrap();
        let lessons: Vec<_> =
            shards.map(|(own, levels)| copy().accumulate(own, levels).unwrap()).collect();
        let pairs: Vec<_> = lessons.chunks(2).map(|pair| copy().merge(pair).unwrap()).collect();
        leader.update(&pairs, sample.view()).unwrap();
    }
    leader.finish().unwrap()
}

#[test]
fn workers_that_share_a_fit_find_what_was_planted() {
    let rows = clusters(4, 100);
    let (centres, sample) = (
        unit_rows(normal((8, 16), 4)),
        rows.select(Axis(0), &Vec::from_iter((0..800).map(|row| row * 101 % 800))),
    );
    for recipe in
        [NodeRecipe::spherical(8), NodeRecipe { positive: true, ..NodeRecipe::sparse(8, 1) }]
    {
        let node =
            shared_fit(&NodeRecipe { samples: Some(80_000), ..recipe }, &sample, &sample, 100);
        assert!(
            nearest(centres.view(), node.features().view())
                .unwrap()
                .cosine
                .iter()
                .all(|&cosine| cosine > 0.995)
        );
    }

    let mixed = normal((20_000, 4), 1).powi(3).dot(&normal((4, 4), 5));
    let sample = mixed.select(Axis(0), &Vec::from_iter(0..300));
    let (alone, shared) = (
        Node::fit(&NodeRecipe::ica(4), mixed.view(), 0).unwrap(),
        shared_fit(&NodeRecipe::ica(4), &mixed, &sample, 30),
    );
    let [alone, shared] = [alone, shared].map(|node| node.convergence().unwrap());
    assert!(
        shared.converged && (shared.objective - alone.objective).abs() < 1e-5,
        "{shared:?} {alone:?}"
    );
}
