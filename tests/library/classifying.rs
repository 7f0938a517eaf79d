//! The outputs that suit a classifier, and the probe.

use ndarray::{Array2, Array3, Array4, Axis, Ix3, s};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use striate::io::Dataset;
use striate::task::{Control, Holdout, Labels, Loss, Probe, TableClusterer};
use striate::{
    ArraySource, Hierarchy, LayerRecipe, LocalPool, NodeRecipe, OnlineHierarchy, Output, Recipe,
    Sample, Source,
};

use crate::support::{assert_close, assert_refused, iris, normal, on_threads, shipped};

fn layer(neurons: usize) -> LayerRecipe {
    NodeRecipe { samples: Some(2000), ..NodeRecipe::spherical(neurons) }.into()
}

fn train(layers: &[LayerRecipe], source: &dyn Source) -> Hierarchy {
    Hierarchy::train(&Recipe::new(layers.to_vec()), source).unwrap()
}

#[test]
fn the_rectified_output_is_a_soft_threshold_on_the_whitened_products() {
    let picture = normal((30, 21), 0);
    let (sample, mut rectified) = (Sample::grey(picture.view()).unwrap(), layer(21).over(3, 1));
    (rectified.output, rectified.threshold, rectified.node.whiten, rectified.remove_mean) =
        (Some(Output::Rectified), 0.6, true, Some(false));
    let hierarchy = train(&[rectified], &vec![sample.clone()]);
    let (node, patches) = (
        hierarchy.layer(1).unwrap().node(),
        Array2::from_shape_fn((28 * 19, 9), |(at, value)| {
            picture[(at / 19 + value / 3, at % 19 + value % 3)]
        }),
    );
    let whitening = node.whitening().unwrap();
    let products = (patches - whitening.mean()).dot(&whitening.matrix()).dot(&node.features().t());
    let cuts = products.pow2().mean_axis(Axis(1)).unwrap().sqrt().insert_axis(Axis(1)) * 0.6;
    let found = hierarchy
        .output(1, &sample)
        .unwrap()
        .into_array()
        .into_shape_with_order((28 * 19, 21))
        .unwrap();
    assert_close(&found, &(products - cuts).mapv(|value| value.max(0.0)), 1e-4);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn splitting_pooling_and_the_root_match_a_plain_version(
        size in [8..110usize, 8..70usize],
        (window, stride, padding) in (1..6usize, 1..5usize, 0..3usize),
        pool in prop::sample::select(vec![LocalPool::Mean, LocalPool::Smooth, LocalPool::Max]),
        (split_signs, sqrt, is_sparse) in any::<(bool, bool, bool)>(),
    ) {
        let (padding, source) = (padding.min(window - 1), vec![Sample::grey(normal((size[0], size[1]), 0).view()).unwrap(); 2]);
        let plain = match is_sparse {
            true => LayerRecipe::from(NodeRecipe { samples: Some(500), ..NodeRecipe::sparse(5, 2) }).over(3, 1),
            false => LayerRecipe { output: Some(Output::Activations), ..layer(5).over(3, 1) },
        };
        let pooled = LayerRecipe { pool: Some(pool), pool_size: window.into(), pool_stride: Some(stride.into()), pool_padding: padding.into(), split_signs, sqrt, ..plain };
        let hierarchy = train(&[pooled], &source);
        let signed = hierarchy.simple_output(1, &source[0]).unwrap().into_array().into_dimensionality::<Ix3>().unwrap();
        let parts = [1.0, -1.0].map(|sign: f32| signed.mapv(|value| (sign * value).max(0.0)));
        let nodes = if split_signs { ndarray::concatenate![Axis(2), parts[0], parts[1]] } else { signed };

        let bell = |at: usize| if pool == LocalPool::Smooth { (-0.5 * ((at as f32 - (window - 1) as f32 / 2.0) / (window as f32 / 4.0)).powi(2)).exp() } else { 1.0 };
        let total = (0..window).map(bell).sum::<f32>().powi(2);
        let cells = |nodes: usize| (nodes + 2 * padding - window) / stride + 1;
        let expected = Array3::from_shape_fn((cells(size[0] - 2), cells(size[1] - 2), nodes.dim().2), |(y, x, channel)| {
            let inside = ndarray::indices((window, window)).into_iter().filter_map(|(down, across)| {
                let node = ((y * stride + down).checked_sub(padding)?, (x * stride + across).checked_sub(padding)?, channel);
                Some((*nodes.get(node)?, bell(down) * bell(across) / total))
            });
            match pool {
                LocalPool::Max => inside.fold(f32::MIN, |most, (value, _)| most.max(value)),
                _ => inside.map(|(value, weight)| value * weight).sum(),
            }
        });
        let found = hierarchy.encode(&source).unwrap().row(1).mapv(|value| if sqrt { value * value.abs() } else { value });
        assert_close(&found, &expected.flatten(), 1e-5);
    }
}

#[test]
fn a_layer_stacks_on_a_pooled_one_whole_in_tiles_and_in_a_stream() {
    let pooled = LayerRecipe {
        output: Some(Output::Rectified),
        split_signs: true,
        pool: Some(LocalPool::Smooth),
        pool_size: [3, 3].into(),
        pool_stride: Some([2, 2].into()),
        pool_padding: [1, 1].into(),
        ..layer(4).over([3, 3, 2], 1)
    };
    let clip = Sample::new(normal((5, 90, 70, 1), 0).view()).unwrap();
    let hierarchy = train(&[pooled, layer(3).over([2, 2], 1)], &vec![clip.clone()]);
    let hierarchy = Hierarchy::from_bytes(&hierarchy.to_bytes()).unwrap();
    let by_layers =
        hierarchy.layers().iter().fold(clip.clone(), |below, layer| layer.forward(&below).unwrap());
    assert_eq!(by_layers.shape().to_vec(), [4, 43, 33, 3]);
    assert_eq!(hierarchy.output(2, &clip).unwrap(), by_layers);
    assert_eq!(
        hierarchy.columns(2).unwrap()[0].picture().unwrap().shape(),
        hierarchy.field(2).unwrap()
    );
    assert_refused(hierarchy.reconstruct(2, &clip), &["layer1.pool", "cannot be inverted"]);
    assert_refused(
        hierarchy.output(2, &Sample::new(Array4::zeros((5, 4, 4, 1)).view()).unwrap()),
        &["too small", "layer 2"],
    );

    let mut online = OnlineHierarchy::resume(hierarchy).unwrap();
    let answers: Vec<_> = (0..2)
        .map(|time| {
            online.step(&Sample::new(clip.view().index_axis(Axis(0), time)).unwrap()).unwrap()
        })
        .collect();
    assert_eq!(answers[1].as_ref().unwrap().view(), by_layers.view().index_axis(Axis(0), 0));
}

/// Noise with a grating of random phase in it, whose direction is the class. No line divides those.
fn gratings(count: usize) -> (Vec<Sample>, Vec<&'static str>) {
    let picture = |index: usize| {
        let wave =
            |(y, x): (usize, usize)| ([y, x, x + y][index % 3] as f32 + 2.4 * index as f32).sin();
        let size = (12 + index % 4, 14);
        Sample::grey((Array2::from_shape_fn(size, wave) + normal(size, index as u64) * 0.5).view())
            .unwrap()
    };
    (
        (0..count).map(picture).collect(),
        (0..count).map(|index| ["c10", "c9", "C9"][index % 3]).collect(),
    )
}

#[test]
fn features_beat_the_raw_input_on_samples_of_mixed_sizes_however_they_are_held_out() {
    let (samples, names) = gratings(90);
    let hierarchy = train(
        &[LayerRecipe::from(NodeRecipe { samples: Some(2000), ..NodeRecipe::sparse(8, 2) })
            .over(5, 1)],
        &samples,
    );
    let (labels, groups) = (
        Labels::new(&names).unwrap(),
        Vec::from_iter((0..90).map(|index| (index / 30).to_string())),
    );
    let is_test = Vec::from_iter((0..90).map(|index| index < 30));
    for (labels, each) in [
        (labels.clone(), 30),
        (labels.clone().with_groups(&groups).unwrap(), 30),
        (labels.with_test(&is_test).unwrap(), 10),
    ] {
        for loss in [Loss::SquaredHinge, Loss::Logistic] {
            let mut probe = Probe::new(&hierarchy, &samples, &labels);
            probe.loss = loss;
            let score = probe.score().unwrap();
            assert_eq!(score.classes, ["C9", "c9", "c10"]);
            assert_eq!(score.confusion, Array2::<usize>::eye(3) * each);
            assert!(probe.score_control(Control::Input).unwrap().error > 0.3);
            assert_eq!(on_threads(7, || probe.score()).unwrap(), score);
        }
    }
}

#[test]
fn the_test_labels_decide_nothing_but_the_score() {
    let digits = Dataset::digits();
    let (samples, names): (Vec<_>, Vec<_>) =
        (0..600).map(|index| (digits.read(index).unwrap(), digits.label(index).unwrap())).unzip();
    let hierarchy = train(&[layer(12).over(10, 6), layer(20).over(2, 1)], &samples);
    let is_test = Vec::from_iter((0..600).map(|index| index >= 400));
    let [right, wrong] = [names.clone(), [&names[..400], &names[..200]].concat()]
        .map(|names| Labels::new(&names).unwrap().with_test(&is_test).unwrap());
    let probe = Probe::new(&hierarchy, &samples, &right);
    let (score, misled) =
        (probe.score().unwrap(), Probe::new(&hierarchy, &samples, &wrong).score().unwrap());
    assert!(score.error < 0.3 && misled.error > 0.8);
    assert_eq!((&score.predictions, score.penalty), (&misled.predictions, misled.penalty));

    assert_eq!(probe.controls(), [Control::Input, Control::Untrained, Control::Layer(1)]);
    let widths: Vec<usize> = probe
        .controls()
        .into_iter()
        .map(|control| probe.score_control(control).unwrap().features)
        .collect();
    assert_eq!(widths, [784, 9 * 20, 16 * 12]);
}

#[test]
fn a_table_is_classified_whatever_the_units_of_its_columns() {
    let mut rows = normal((200, 4), 0);
    let names: Vec<&str> =
        rows.rows().into_iter().map(|row| if row[0] + row[1] > 0.5 { "a" } else { "b" }).collect();
    rows.slice_mut(s![.., 0]).mapv_inplace(|value| 5e4 + 1e3 * value);
    rows.slice_mut(s![.., 3]).fill(7.0);
    let (source, labels) = (ArraySource::rows(rows.view()).unwrap(), Labels::new(&names).unwrap());
    let hierarchy = train(&[layer(1)], &source);
    assert!(
        Probe::new(&hierarchy, &source, &labels).score_control(Control::Input).unwrap().error
            < 0.04
    );
    // One neuron gives every row the same output, so the commoner class is the best guess.
    assert_eq!(
        Probe::new(&hierarchy, &source, &labels).score().unwrap().confusion.column(0).sum(),
        0
    );
}

#[test]
fn labels_that_cannot_be_scored_are_refused() {
    assert_refused(Labels::new(&["a", "a"]), &["labels", "1 class"]);
    let labels = Labels::new(&["a", "b", "c"]).unwrap();
    assert_refused(
        labels.clone().with_test(&[false, false, true]),
        &["\"c\"", "only in the test part"],
    );
    assert_refused(labels.clone().with_groups(&["x"; 3]), &["groups", "1 group"]);
    let (samples, _) = gratings(4);
    assert_refused(
        Probe::new(&train(&[layer(2).over(4, 4)], &samples), &samples, &labels).score(),
        &["4 samples", "3"],
    );
    assert_refused(
        Recipe::from_toml("[[layer]]\npool_size = 3"),
        &["layer1.pool_size", "no effect"],
    );
}

#[test]
fn rows_with_no_label_are_not_scored_and_equal_numbers_are_one_class() {
    let spelt = |row: usize| match row % 4 {
        0 => format!("{}", row / 50),
        1 => format!("{}.0", row / 50),
        2 => String::new(),
        _ => ["NA", "nan", "?"][row % 3].into(),
    };
    let (names, data) = (Vec::from_iter((0..150).map(spelt)), iris());
    let (model, labels) =
        (train(&[NodeRecipe::ica(4).into()], &data), Labels::new(&names).unwrap());
    let score = Probe::new(&model, &data, &labels).score().unwrap();
    assert!(score.classes == ["0", "1", "2"] && score.confusion.sum() == 76 && score.error < 0.25);
    assert!(
        score.predictions.iter().enumerate().all(|(row, taken)| taken.is_some() == (row % 4 < 2))
    );
    assert!(labels.notes()[0].contains("74 samples") && labels.holdout() == Holdout::Folds);

    let table = striate::io::Table::read(shipped("tables/iris.csv"), &Default::default()).unwrap();
    let clusterer = TableClusterer::new(table.values.view(), 3).unwrap();
    assert!(clusterer.accuracy(&names, 1, 0).unwrap().mean > 0.8);

    let labels = Labels::new(&["cat", "Cat", "cat ", "-", "none"]).unwrap();
    assert!(labels.notes().len() == 1 && labels.notes()[0].contains("only in case or spaces"));
}

#[test]
fn a_control_with_empty_codes_leaves_the_others_their_scores() {
    let (data, mut layers) = (iris(), [NodeRecipe::lasso(4, 0.01).into(), layer(3)]);
    layers[0].node.samples = Some(2000);
    let (model, labels) = (train(&layers, &data), Labels::of(&data).unwrap());
    let probe = Probe::new(&model, &data, &labels);
    assert!(probe.try_control(Control::Input).unwrap().unwrap().error < 0.1);
    let flat = vec![Sample::new(ndarray::aview1(&[5.0, 3.0, 1.0, 1.0])).unwrap(); 150];
    let probe = Probe::new(&model, &flat, &labels);
    assert_refused(probe.score(), &["every sample has the same"]);
    assert!(probe.try_control(Control::Untrained).unwrap().is_err());
}
