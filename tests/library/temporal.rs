//! Complex cells and transitions.

use ndarray::{Array2, Array4, Axis};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;
use striate::render::Mosaic;
use striate::task::Tuning;
use striate::{Hierarchy, LayerRecipe, NodeRecipe, Output, Recipe, Sample};

use crate::support::{assert_close, assert_refused, normal, on_threads, rng};

/// A sequence in which each note is on a channel of its own. One past the last channel is silence.
pub fn tune(notes: &[usize], channels: usize) -> Sample {
    Sample::new(
        Array2::from_shape_fn((notes.len(), channels), |(step, note)| {
            f32::from(notes[step] == note)
        })
        .view(),
    )
    .unwrap()
}

/// A grating of one of four orientations, which drifts by an eighth of a cycle a frame.
pub fn drifting(orientation: usize, frames: usize) -> Sample {
    let (across, down) = (std::f32::consts::FRAC_PI_4 * orientation as f32).sin_cos();
    let wave = |(t, y, x, _): (usize, usize, usize, usize)| {
        (1.1 * (across * x as f32 + down * y as f32) + 0.8 * t as f32).sin()
    };
    Sample::new(Array4::from_shape_fn((frames, 20, 20, 1), wave).view()).unwrap()
}

pub fn complex_layer() -> LayerRecipe {
    let node = NodeRecipe { samples: Some(20_000), ..NodeRecipe::spherical(32) };
    LayerRecipe {
        complex: 4,
        tau: 8,
        transitions: true,
        ..LayerRecipe::from(node).over([8, 8], [3, 3])
    }
}

fn gratings() -> Vec<Sample> {
    (0..4).map(|orientation| drifting(orientation, 30)).collect()
}

fn train(layer: LayerRecipe, samples: &Vec<Sample>) -> Hierarchy {
    Hierarchy::train(&Recipe::new([layer]), samples).unwrap()
}

fn of_notes(neurons: usize) -> LayerRecipe {
    let node = NodeRecipe { samples: Some(2000), ..NodeRecipe::spherical(neurons) };
    LayerRecipe { transitions: true, ..LayerRecipe::from(node).over(1, 1) }
}

#[test]
fn each_pool_has_one_orientation_and_ignores_phase() {
    let hierarchy = train(complex_layer(), &gratings());
    let (simple, complex) =
        (Tuning::of_simple(&hierarchy, 1).unwrap(), Tuning::of_output(&hierarchy, 1).unwrap());
    assert!(simple.iter().all(|neuron| (neuron.modulation - 1.57).abs() < 0.1));
    for (pool, members) in complex.iter().zip(hierarchy.pools(1, 32).unwrap()) {
        assert!(pool.modulation < 0.3 && pool.selectivity > 0.5, "{pool:?}");
        assert!(
            members.len() > 3 && members.iter().all(|&member| simple[member].angle_to(pool) < 8.0)
        );
    }
    let mut orientations: Vec<u32> =
        complex.iter().map(|pool| (pool.orientation / 45.0).round() as u32 % 4).collect();
    orientations.sort_unstable();
    assert_eq!(orientations, [0, 1, 2, 3]);
}

#[test]
fn orientation_is_that_of_the_stripes_anticlockwise_from_horizontal() {
    // Rows count downwards, so stripes along which x + y is constant rise to the right.
    let rising = Array2::from_shape_fn((30, 30), |(y, x)| (0.55 * (x + y) as f32).sin());
    let hierarchy =
        train(LayerRecipe::spherical(2).over(12, 1), &vec![Sample::grey(rising.view()).unwrap()]);
    let tuning = &Tuning::of_simple(&hierarchy, 1).unwrap()[0];
    assert!((tuning.orientation - 45.0).abs() < 2.0 && tuning.frequency == 0.125, "{tuning:?}");
}

#[test]
fn a_complex_response_is_the_pool_times_the_rectified_activations() {
    let clips = gratings();
    let hierarchy = train(complex_layer(), &clips);
    let simple = train(
        LayerRecipe { complex: 0, tau: 20, output: Some(Output::Activations), ..complex_layer() },
        &clips,
    );
    let rectified =
        simple.output(1, &clips[1]).unwrap().into_array().mapv(|cosine| cosine.max(0.0));
    assert_close(&hierarchy.simple_output(1, &clips[1]).unwrap().view(), &rectified, 1e-6);

    let pools = hierarchy.layer(1).unwrap().complex().unwrap().features();
    let expected = rectified.into_shape_with_order((30 * 25, 32)).unwrap().dot(&pools.t());
    let found = hierarchy
        .output(1, &clips[1])
        .unwrap()
        .into_array()
        .into_shape_with_order((30 * 25, 4))
        .unwrap();
    assert_close(&found, &expected, 1e-5);
}

#[test]
fn any_rule_pools_and_the_next_layer_stacks_on_the_pools() {
    let sparse = NodeRecipe { samples: Some(5000), ..NodeRecipe::sparse(20, 1) };
    let upper = LayerRecipe::from(NodeRecipe { samples: Some(2000), ..NodeRecipe::spherical(4) })
        .over([5, 5, 2], 1);
    for lower in [complex_layer(), LayerRecipe { node: sparse, ..complex_layer() }] {
        let (clips, recipe) = (gratings(), Recipe::new([lower, upper.clone()]));
        let hierarchy = Hierarchy::train(&recipe, &clips).unwrap();
        assert_eq!(hierarchy.layer(2).unwrap().patch().to_vec(), [2, 5, 5, 4]);
        // Each clip has one winner at the top, whatever its phase, and no two have the same.
        let mut winners: Vec<_> =
            clips.iter().flat_map(|clip| hierarchy.winners(2, clip).unwrap()).collect();
        winners.dedup();
        assert_eq!(winners.len(), 4);

        assert_eq!(Mosaic::of_layer(&hierarchy, 1).unwrap().shown(), 4);
        assert_eq!(
            hierarchy.columns(2).unwrap()[0].picture().unwrap().shape().to_vec(),
            [2, 20, 20, 1]
        );
        assert_refused(
            hierarchy.reconstruct(2, &clips[0]),
            &["layer1.complex", "cannot be inverted"],
        );
        assert_refused(
            hierarchy.decode(1, &hierarchy.output(1, &clips[0]).unwrap()),
            &["layer1.complex"],
        );

        let loaded = Hierarchy::from_bytes(&hierarchy.to_bytes()).unwrap();
        assert_eq!(loaded.encode(&clips).unwrap(), hierarchy.encode(&clips).unwrap());
        assert_eq!(loaded.transitions(1).unwrap(), hierarchy.transitions(1).unwrap());
        assert!(
            on_threads(7, || Hierarchy::train(&recipe, &clips)).unwrap().to_bytes()
                == loaded.to_bytes()
        );
    }
}

#[test]
fn a_planted_sequence_is_replayed_exactly() {
    let (order, mut rng) = ([3, 7, 0, 9, 4, 1, 8, 2, 6, 5], rng(0));
    // Each note is held for a while, and under noise.
    let mut play = || {
        let held: Vec<usize> =
            order.iter().flat_map(|&note| vec![note; rng.random_range(1..5)]).collect();
        let noisy = tune(&held, 10).into_array() + normal((held.len(), 10), rng.random()) * 0.05;
        Sample::new(noisy.view()).unwrap()
    };
    let hierarchy = train(of_notes(10), &(0..20).map(|_| play()).collect());
    let neurons: Vec<usize> =
        hierarchy.winners(1, &tune(&order, 10)).unwrap().into_iter().flatten().collect();
    let transitions = hierarchy.transitions(1).unwrap();
    // It stops at the last note, which led only to the start of another clip.
    assert_eq!(transitions.replay(neurons[0], 50).unwrap(), neurons);
    assert_eq!(transitions.replay(neurons[4], 2).unwrap(), neurons[4..7]);
    assert_refused(transitions.replay(10, 1), &["start", "0 to 9"]);

    let score = hierarchy.prediction(1, &vec![play(), play()]).unwrap();
    assert!(score.bits < 1.1 && score.baseline_bits > 2.0, "{score:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn transitions_match_a_plain_count(clips in prop::collection::vec(prop::collection::vec(0..5usize, 2..200), 1..6)) {
        let clips = [clips, vec![vec![0, 1, 2, 3]]].concat();
        let samples: Vec<Sample> = clips.iter().map(|notes| tune(notes, 4)).collect();
        let hierarchy = train(of_notes(4), &samples);
        let neuron = hierarchy.winners(1, &tune(&[0, 1, 2, 3, 4], 4)).unwrap();
        let mut counts = Array2::<f64>::zeros((4, 4));
        for pair in clips.iter().flat_map(|notes| notes.windows(2)) {
            neuron[pair[0]].zip(neuron[pair[1]]).inspect(|&pair| counts[pair] += 1.0);
        }
        let transitions = hierarchy.transitions(1).unwrap();
        prop_assert_eq!(transitions.counts(), counts.view());
        let (weights, score) = (transitions.weights(), hierarchy.prediction(1, &samples).unwrap());
        prop_assert!(weights.sum_axis(Axis(1)).iter().all(|sum| (sum - 1.0).abs() < 1e-5));
        let bits = -(&counts * &weights.mapv(|weight| f64::from(weight.log2()))).sum() / counts.sum();
        prop_assert!((score.bits - bits).abs() < 1e-5 && score.transitions == counts.sum() as u64);
    }
}

#[test]
fn data_that_has_no_time_or_too_little_is_refused() {
    let refusal =
        |samples: Vec<Sample>| Hierarchy::train(&Recipe::new([complex_layer()]), &samples);
    assert_refused(
        refusal(vec![Sample::grey(normal((30, 30), 0).view()).unwrap()]),
        &["layer1.complex", "images", "video"],
    );
    assert_refused(
        refusal(vec![drifting(0, 30), drifting(1, 7)]),
        &["sample 1", "20x20x7", "tau needs 1x1x8"],
    );
    let still = normal((1, 40, 40, 1), 0);
    assert_refused(
        refusal(vec![Sample::new(still.broadcast((9, 40, 40, 1)).unwrap()).unwrap()]),
        &["layer1.complex", "ever changes"],
    );
    assert_refused(Recipe::from_toml("[[layer]]\ntau = 5"), &["layer1.tau", "no effect"]);
    assert_refused(
        Recipe::from_toml("[[layer]]\nneurons = 5\ncomplex = 6"),
        &["layer1.complex", "at most"],
    );
    let plain = train(LayerRecipe { transitions: false, ..of_notes(2) }, &vec![tune(&[0, 1], 2)]);
    assert_refused(
        plain.prediction(1, &vec![tune(&[0, 1], 2)]),
        &["layer1.transitions", "transitions = true"],
    );
}
