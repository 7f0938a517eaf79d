use std::ops::ControlFlow;
use std::sync::Mutex;

use ndarray::{Array2, Array3, Array4, ArrayD, Axis, IxDyn, Slice, s};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use striate::io::Dataset;
use striate::{
    ArraySource, Encoding, Error, Hierarchy, Layer, Output, Pool, Pooling, Preset, Recipe, Sample,
    Shape, Source,
};

use crate::support::*;

pub fn recipe(layers: &[&str]) -> Recipe {
    let mut recipe = Recipe::default();
    for layer in layers {
        recipe.push_layer(&format!("samples=3000,{layer}")).unwrap();
    }
    recipe
}

fn image(height: usize, width: usize, seed: u64) -> Sample {
    Sample::grey(normal((height, width), seed).view()).unwrap()
}

/// A layer's output from its definition, for settings that are one number for every axis.
fn naive_forward(layer: &Layer, below: &ArrayD<f32>) -> ArrayD<f32> {
    let (settings, axes) = (layer.recipe(), below.ndim() - 1);
    let (patch, stride, padding) =
        (layer.patch().to_vec(), settings.stride.numbers()[0], settings.padding.numbers()[0]);
    let widened: Vec<usize> = (0..=axes)
        .map(|axis| below.shape()[axis] + if axis < axes { 2 * padding } else { 0 })
        .collect();
    let mut padded = ArrayD::zeros(widened.clone());
    padded
        .slice_each_axis_mut(|at| {
            if at.axis.0 < axes { Slice::from(padding..at.len - padding) } else { Slice::from(..) }
        })
        .assign(below);

    let nodes: Vec<usize> =
        (0..axes).map(|axis| (widened[axis] - patch[axis]) / stride + 1).collect();
    let cells: Vec<IxDyn> = ndarray::indices(&patch[..axes]).into_iter().collect();
    let blur = Array2::from_shape_fn((cells.len(), cells.len()), |(a, b)| {
        let square: f32 =
            (0..axes).map(|axis| (cells[a][axis].abs_diff(cells[b][axis]) as f32).powi(2)).sum();
        if a == b { 1.0 } else { (-0.5 * square / settings.blur.powi(2) as f32).exp() }
    });
    let mut output = Vec::new();
    for node in ndarray::indices(&nodes[..]) {
        let start = |axis: usize| if axis < axes { node[axis] * stride } else { 0 };
        let seen = padded.slice_each_axis(|at| {
            Slice::from(start(at.axis.0)..start(at.axis.0) + patch[at.axis.0])
        });
        let mut x = blur
            .dot(&seen.to_shape((cells.len(), patch[axes])).unwrap())
            .flatten()
            .insert_axis(Axis(0))
            .to_owned();
        if settings.remove_mean.unwrap() {
            x -= x.mean().unwrap();
        }
        let activations = unit_rows(x).dot(&layer.node().features().t());
        let best = activations.fold(f32::MIN, |best, &activation| best.max(activation));
        output.extend(match settings.output() {
            Output::Sharpened => unit_rows(
                activations.mapv(|a| (a - settings.cutoff as f32 * best.max(0.0)).max(0.0)),
            ),
            Output::States => activations.mapv(|a| f32::from(a == best)),
            _ => activations,
        });
    }
    ArrayD::from_shape_vec([&nodes[..], &[layer.node().neurons()]].concat(), output).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn two_layers_give_what_their_definition_says(
        grid in prop::collection::vec(7..11usize, 0..=3),
        patch in [2..4usize, 1..4usize],
        stride in [1..3usize, 1..3usize],
        padded: [bool; 2],
        remove_mean: [bool; 2],
        blur in prop::sample::select(vec![0.0, 0.8]),
        output in prop::sample::select(vec!["sharpened", "states", "activations"]),
        seed in 0..1000u64,
    ) {
        let geometry = |at: usize| match grid.len() {
            0 => String::new(),
            _ => format!("patch={},stride={},padding={}", patch[at], stride[at], usize::from(padded[at] && patch[at] > 1)),
        };
        let blur = if grid.is_empty() || patch[1] == 1 { 0.0 } else { blur };
        let recipe = recipe(&[
            &format!("neurons=7,output={output},remove_mean={},{}", remove_mean[0], geometry(0)),
            &format!("neurons=3,output=activations,blur={blur},remove_mean={},{}", remove_mean[1], geometry(1)),
        ]);
        let samples = if grid.len() < 2 { 40 } else { 3 };
        let data = normal([&[samples], &grid[..], &[5]].concat(), seed);
        let source = ArraySource::new(data.view()).unwrap();
        let hierarchy = Hierarchy::train(&recipe, &source).unwrap();
        for (sample, code) in data.outer_iter().zip(hierarchy.encode(&source).unwrap().rows()) {
            let expected = hierarchy.layers().iter().fold(sample.to_owned(), |below, layer| naive_forward(layer, &below));
            assert_close(&code, &expected.flatten(), 1e-3);
        }
        prop_assert_eq!(hierarchy.columns(2).unwrap()[0].picture().unwrap().shape(), hierarchy.field(2).unwrap());
    }
}

#[test]
fn a_large_image_in_tiles_gives_what_it_gives_whole() {
    let data = vec![image(150, 170, 1)];
    let layers =
        ["neurons=4,patch=3,padding=1", "neurons=3,patch=3,stride=2,padding=2,output=activations"];
    let hierarchy = Hierarchy::train(&recipe(&layers), &data).unwrap();
    let expected = hierarchy
        .layers()
        .iter()
        .fold(data[0].view().to_owned(), |below, layer| naive_forward(layer, &below));
    assert_close(&hierarchy.output(2, &data[0]).unwrap().view(), &expected, 1e-3);
    let map = hierarchy.columns(2).unwrap()[1].activation_map(&data[0]).unwrap();
    assert_close(&map, &expected.index_axis(Axis(2), 1), 1e-3);
}

#[test]
fn pooling_summarises_each_region_of_samples_of_any_size() {
    let hierarchy =
        Hierarchy::train(&recipe(&["neurons=4,patch=3"]), &vec![image(20, 20, 0)]).unwrap();
    let mixed = vec![image(10, 14, 1), image(102, 82, 2)];
    assert!(matches!(hierarchy.encode(&mixed), Err(Error::MixedSizes { .. })));
    for (data, pool) in [
        (&mixed, Pool::Mean),
        (&mixed, Pool::Max),
        (&vec![image(10, 10, 3), image(10, 10, 4)], Pool::Mean),
    ] {
        let encoding = Encoding {
            pooling: Some(Pooling { pool, regions: [2, 1].into() }),
            ..Encoding::default()
        };
        let codes = hierarchy.encoder(data, encoding).unwrap().rows(0..2).unwrap();
        for (sample, code) in data.iter().zip(codes.rows()) {
            let output = hierarchy.output(1, sample).unwrap().into_array();
            let halves = output.to_shape((2, output.len() / 8, 4)).unwrap();
            let expected = match pool {
                Pool::Mean => halves.mean_axis(Axis(1)).unwrap(),
                Pool::Max => halves.fold_axis(Axis(1), 0.0f32, |most, &value| most.max(value)),
            };
            assert_close(&code, &expected.flatten(), 1e-4);
        }
    }
    let resized = Encoding { resize: Some([6, 5].into()), ..Encoding::default() };
    assert_eq!(
        hierarchy.encoder(&mixed, resized).unwrap().rows(0..2).unwrap().dim(),
        (2, 4 * 3 * 4)
    );
}

/// Notes which samples are read.
struct Watched(Vec<Sample>, Mutex<Vec<usize>>);

impl Source for Watched {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn shape(&self, index: usize) -> Shape {
        self.0.shape(index)
    }

    fn read(&self, index: usize) -> striate::Result<Sample> {
        self.1.lock().unwrap().push(index);
        self.0.read(index)
    }
}

#[test]
fn one_pass_offers_every_patch_exactly_once() {
    let source = Watched((0..3000).map(|seed| image(4, 4, seed)).collect(), Mutex::default());
    let hierarchy =
        Hierarchy::train(&recipe(&["neurons=4,patch=2,samples=27000"]), &source).unwrap();
    let mut read = source.1.into_inner().unwrap();
    read.sort_unstable();
    assert!(read.into_iter().eq(0..3000));
    assert_eq!(hierarchy.layers()[0].node().usage().used, 27_000);
    assert!(hierarchy.layers()[0].held_out().is_some());
}

#[test]
fn the_held_out_cosine_is_not_flattered_by_memorising() {
    let data = normal((600, 200), 1);
    let source = ArraySource::rows(data.view()).unwrap();
    let hierarchy = Hierarchy::train(&recipe(&["neurons=140,samples=20000"]), &source).unwrap();
    let layer = hierarchy.layer(1).unwrap();
    assert!(layer.node().nearest(data.view()).unwrap().cosine.mean().unwrap() > 0.4);
    assert!(layer.held_out().unwrap().cosine < 0.25);
}

#[test]
fn large_samples_sorted_by_class_are_all_learned_from() {
    let stripes = |class: usize| {
        let image = Array2::from_shape_fn((300, 300), |(y, x)| ([x, y, x + y][class] % 2) as f32);
        Sample::grey(image.view()).unwrap()
    };
    let data: Vec<Sample> = (0..9).map(|index| stripes(index / 3)).collect();
    let hierarchy =
        Hierarchy::train(&recipe(&["neurons=6,patch=4,samples=20000,output=activations"]), &data)
            .unwrap();
    let rates = hierarchy.layers()[0].node().firing_rates();
    assert!(rates.iter().all(|rate| (0.12..0.22).contains(rate)), "{rates}");
}

#[test]
fn a_planted_moving_edge_is_learned_from_voxels() {
    let wave = |t: usize, x: usize| (std::f32::consts::FRAC_PI_2 * (x as f32 - t as f32)).cos();
    let video = Array4::from_shape_fn((12, 9, 16, 1), |(t, _, x, _)| wave(t, x))
        + normal((12, 9, 16, 1), 0) * 0.2;
    let hierarchy = Hierarchy::train(
        &recipe(&["neurons=4,patch=2x4x3"]),
        &vec![Sample::new(video.view()).unwrap()],
    )
    .unwrap();
    assert_eq!(hierarchy.field(1).unwrap().to_vec(), [3, 2, 4, 1]);
    let phases = Array4::from_shape_fn((4, 3, 2, 4), |(phase, t, _, x)| wave(t, x + phase))
        .into_shape_with_order((4, 24))
        .unwrap();
    assert!(
        hierarchy.layers()[0]
            .node()
            .nearest(phases.view())
            .unwrap()
            .cosine
            .iter()
            .all(|&cosine| cosine > 0.99)
    );
}

#[test]
fn digits_give_one_model_on_any_threads_and_pure_top_neurons() {
    let (digits, mut recipe) = (Dataset::digits(), Preset::named("mnist").unwrap().recipe());
    for setting in ["layer1.samples=150000", "layer2.samples=50000", "layer3.samples=12000"] {
        recipe.set(setting).unwrap();
    }
    let [one, two, seven] = [1, 2, 7]
        .map(|threads| on_threads(threads, || Hierarchy::train(&recipe, &digits).unwrap()));
    assert!(one.to_bytes() == two.to_bytes() && one.to_bytes() == seven.to_bytes());
    assert_eq!(
        [1, 2, 3].map(|layer| one.field(layer).unwrap().size().to_string()),
        ["10x10", "16x16", "28x28"]
    );

    let mut votes = Array2::<usize>::zeros((50, 10));
    for (index, code) in one.encode(&digits).unwrap().rows().into_iter().enumerate() {
        let winner = (0..50).max_by(|&a, &b| code[a].total_cmp(&code[b])).unwrap();
        votes[(winner, digits.label(index).unwrap().parse().unwrap())] += 1;
    }
    let majorities = votes.fold_axis(Axis(1), 0, |most, &count| count.max(*most));
    assert!(majorities.sum() > 3400 && majorities.iter().all(|&count| count > 0), "{majorities}");
}

#[test]
fn blank_patches_are_judged_by_the_scale_of_the_data() {
    let mut pixels = normal((20, 12, 12), 2);
    pixels.slice_mut(s![.., ..6, ..]).mapv_inplace(|value| 5.0 + 0.01 * value);
    let recipe = recipe(&["neurons=4,patch=3,stride=3,blank=0.1,contrast=true,whiten=true"]);
    let codes = [1.0, 1.0 / 1024.0].map(|scale| {
        let scaled = &pixels * scale;
        let source = ArraySource::grey(scaled.view()).unwrap();
        Hierarchy::train(&recipe, &source).unwrap().encode(&source).unwrap()
    });
    assert_close(&codes[0], &codes[1], 1e-3);
    assert_eq!(codes[0].slice(s![.., ..32]).sum(), 0.0);
    assert!(codes[0].slice(s![.., 32..]).sum() > 150.0);
}

#[test]
fn a_picture_undoes_whitening_and_blur() {
    let templates = Array3::from_shape_fn((4, 4, 4), |(k, y, x)| {
        f32::from([x, y][k / 2] == 1 + k % 2) * if k % 2 == 0 { 1.0 } else { -1.0 }
    });
    let data = ndarray::concatenate![Axis(0), templates, -&templates];
    let source = ArraySource::grey(data.view()).unwrap();
    let hierarchy =
        Hierarchy::train(&recipe(&["neurons=8,blur=0.6,whiten=true"]), &source).unwrap();
    let pictures: Vec<f32> = hierarchy
        .columns(1)
        .unwrap()
        .iter()
        .flat_map(|column| column.picture().unwrap().into_array())
        .collect();
    let pictures = Array2::from_shape_vec((8, 16), pictures).unwrap();
    let found = striate::nearest(data.to_shape((8, 16)).unwrap().view(), pictures.view()).unwrap();
    assert!(found.cosine.iter().all(|&cosine| cosine > 0.999), "{}", found.cosine);
}

#[test]
fn rare_directions_in_mostly_blank_data_are_found() {
    let mut rows = Array2::zeros((60_000, 8));
    (0..8).for_each(|k| rows[(7000 * k, k)] = 1.0);
    let hierarchy =
        Hierarchy::train(&recipe(&["neurons=7"]), &ArraySource::rows(rows.view()).unwrap())
            .unwrap();
    assert_eq!(hierarchy.layers()[0].node().features().sum(), 7.0);
}

#[test]
fn data_that_does_not_fit_is_refused_by_name() {
    let train = |layers: &[&str], data: Vec<Sample>| Hierarchy::train(&recipe(layers), &data);
    assert_refused(
        train(&["patch=10"], vec![image(20, 20, 0), image(8, 8, 0)]),
        &["sample 1", "8x8", "10x10"],
    );
    assert_refused(
        train(&["patch=4,stride=4", "patch=3"], vec![image(8, 8, 0)]),
        &["8x8", "layer 2", "12x12"],
    );
    assert_refused(train(&["patch=2x2x2"], vec![image(8, 8, 0)]), &["layer1.patch", "images"]);
    assert_refused(train(&["patch=2,padding=2"], vec![image(8, 8, 0)]), &["layer1.padding"]);
    assert_refused(
        train(&["neurons=1"], vec![image(8, 8, 0), image(9, 9, 0)]),
        &["8x8", "9x9", "resize"],
    );
    assert_refused(train(&["patch=3"], Vec::new()), &["no samples"]);
    assert_refused(
        train(&["patch=3,start=ones,eta=1e-4"], vec![image(9, 9, 0)]),
        &["layer1.start", "fired"],
    );
    for level in [0.0, 0.3, 1e20] {
        let flat = Sample::grey(Array2::from_elem((40, 40), level).view()).unwrap();
        assert_refused(train(&["patch=7,neurons=1"], vec![flat]), &["layer 1", "blank"]);
    }
    assert_refused(
        train(&["patch=1000,neurons=1000"], vec![image(1000, 1000, 0)]),
        &["layer1.neurons", "weights"],
    );
}

#[test]
fn progress_runs_from_nothing_to_the_total_and_can_cancel() {
    let (recipe, data) =
        (recipe(&["neurons=4,patch=3,samples=20000", "neurons=2,patch=2"]), vec![image(30, 30, 0)]);
    let mut seen = Vec::new();
    let watch = |progress: striate::Progress| {
        seen.push((progress.layer, progress.drawn));
        ControlFlow::Continue(())
    };
    striate::Trainer::new(&recipe, &data).train_with(watch).unwrap();
    assert!(
        seen.is_sorted()
            && seen[0] == (1, 0)
            && seen.contains(&(1, 20_000))
            && seen.ends_with(&[(2, 3000)])
    );
    let stop = |progress: striate::Progress| {
        if progress.drawn > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    assert!(matches!(
        striate::Trainer::new(&recipe, &data).train_with(stop),
        Err(Error::Cancelled)
    ));
}
