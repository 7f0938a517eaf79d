//! Masks, the weights between nodes, and feedback.

use ndarray::{Array2, Array3, ArrayD, Axis, s};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;
use striate::io::{Dataset, ReadOptions};
use striate::{
    ArraySource, Completion, Hierarchy, LayerRecipe, NodeRecipe, Recall, Recipe, Sample, Source,
};

use crate::support::{assert_close, assert_refused, normal, on_threads, rng};

const ALONE: Completion = Completion {
    lateral: Recall::None,
    feedback: false,
    penalty: None,
    prior_weight: None,
    prior_penalty: None,
};
const LATERAL: Completion = Completion { lateral: Recall::Conditional, ..ALONE };
const FEEDBACK: Completion = Completion { feedback: true, ..ALONE };

fn layer(node: NodeRecipe, samples: usize) -> LayerRecipe {
    NodeRecipe { samples: Some(samples), ..node }.into()
}

fn complete(
    hierarchy: &Hierarchy,
    sample: &Sample,
    hidden: &ArrayD<bool>,
    completion: Completion,
) -> (Sample, f64) {
    let completer = hierarchy.completer(sample.shape(), Some(hidden.view()), completion).unwrap();
    let completed = completer.complete(sample).unwrap();
    let error = completed.squared_error() / completer.hidden() as f64;
    (completed.output, error)
}

fn scattered(shape: &[usize], seed: u64) -> ArrayD<bool> {
    let mut rng = rng(seed);
    ArrayD::from_shape_simple_fn(shape, || rng.random())
}

/// Images of 8x8 that mix three patterns, so that a few pixels decide all the rest.
fn mixtures(count: usize) -> Array3<f32> {
    (normal((count, 3), 1).dot(&normal((3, 64), 2)) + 2.0)
        .into_shape_with_order((count, 8, 8))
        .unwrap()
}

#[test]
fn the_weights_between_nodes_are_the_covariance_of_their_codes() {
    let images = mixtures(5000);
    let source = ArraySource::grey(images.view()).unwrap();
    let codes = LayerRecipe {
        associate: true,
        remove_mean: Some(false),
        ..layer(NodeRecipe::sparse(9, 2), 4000).over(4, 4)
    };
    let hierarchy = Hierarchy::train(&Recipe::new([codes]), &source).unwrap();
    let (codes, association) =
        (hierarchy.encode(&source).unwrap(), hierarchy.layer(1).unwrap().association().unwrap());
    let mean = codes.mean_axis(Axis(0)).unwrap();
    assert_eq!(association.span().numbers(), [2, 2]);
    assert_close(&association.mean(), &mean, 1e-3);
    assert_close(
        &association.covariance(),
        &((&codes - &mean).t().dot(&(&codes - &mean)) / 5000.0),
        2e-3,
    );
}

#[test]
fn what_the_rest_decides_is_recovered_from_whole_and_from_partly_hidden_nodes() {
    let images = mixtures(1021);
    let unseen = Vec::from_iter(images.outer_iter().take(21).map(|own| Sample::grey(own).unwrap()));
    let source = ArraySource::grey(images.slice(s![21.., .., ..])).unwrap();
    for whiten in [false, true] {
        let codes = LayerRecipe {
            associate: true,
            ..layer(NodeRecipe { whiten, ..NodeRecipe::sparse(16, 6) }, 4000).over(4, 4)
        };
        let train =
            |seed| Hierarchy::train(&Recipe { seed, ..Recipe::new([codes.clone()]) }, &source);
        let models = [0, 1, 2].map(|seed| train(seed).unwrap());
        let lower_half = Array2::from_shape_fn((8, 8), |(y, _)| y >= 4).into_dyn();
        for hidden in [lower_half, scattered(&[8, 8], 0)] {
            let errors = models.each_ref().map(|model| {
                let shares = unseen.iter().map(|sample| {
                    let (_, error) = complete(model, sample, &hidden, Completion::default());
                    error / f64::from(sample.view().var(0.0))
                });
                shares.sum::<f64>() / unseen.len() as f64
            });
            // About one dictionary in five has atoms so alike that its codes are unsteady.
            assert!(errors.iter().any(|&error| error < 0.01), "{errors:?}");
        }
    }
}

#[test]
fn the_equation_as_printed_recalls_one_stored_pattern() {
    let pattern = Sample::grey(normal((8, 8), 0).view()).unwrap();
    let codes = LayerRecipe {
        associate: true,
        remove_mean: Some(false),
        ..layer(NodeRecipe::spherical(4), 1000).over(4, 4)
    };
    let hierarchy = Hierarchy::train(&Recipe::new([codes]), &vec![pattern.clone()]).unwrap();
    let hidden = Array2::from_shape_fn((8, 8), |(y, x)| y >= 4 || x >= 5).into_dyn();
    assert!(
        complete(&hierarchy, &pattern, &hidden, Completion { lateral: Recall::Thesis, ..ALONE }).1
            < 1e-9
    );
}

fn photograph(name: &str) -> Sample {
    let data = Dataset::open(
        &[format!("{}/data/photos/{name}", env!("CARGO_MANIFEST_DIR"))],
        &ReadOptions::default(),
    )
    .unwrap();
    Sample::new(data.read(0).unwrap().view().slice(s![.., .., ..1])).unwrap()
}

#[test]
fn neighbours_and_feedback_each_help_on_a_photograph_not_learned_from() {
    let lower = LayerRecipe {
        associate: true,
        contrast: true,
        ..layer(NodeRecipe::lasso(36, 0.02), 20_000).over(6, 3)
    };
    let recipe = Recipe::new([lower, layer(NodeRecipe::lasso(200, 0.15), 30_000).over(3, 1)]);
    let trained =
        Hierarchy::train(&recipe, &vec![photograph("coffee.png"), photograph("chelsea.png")])
            .unwrap();
    let hierarchy = Hierarchy::from_bytes(&trained.to_bytes()).unwrap();
    assert_eq!(hierarchy.layer(1).unwrap().association().unwrap().span().numbers(), [3, 3]);
    let picture =
        Sample::new(photograph("camera.png").view().slice(s![100..200, 200..361, ..])).unwrap();

    let half = scattered(&[100, 161], 0);
    let best_alone = [0.003, 0.01, 0.03].map(|penalty| {
        complete(&hierarchy, &picture, &half, Completion { penalty: Some(penalty), ..ALONE }).1
    });
    let with_feedback = complete(&hierarchy, &picture, &half, FEEDBACK).1;
    assert!(
        best_alone.iter().all(|alone| with_feedback < 0.9 * alone),
        "{with_feedback} {best_alone:?}"
    );

    let holes = Array2::from_shape_fn((100, 161), |(y, x)| y % 30 > 18 && x % 30 > 18).into_dyn();
    let (filled, error) = complete(&hierarchy, &picture, &holes, LATERAL);
    assert!(
        error < 0.4 * f64::from(picture.view().var(0.0))
            && error < 0.8 * complete(&hierarchy, &picture, &holes, ALONE).1
    );
    assert_eq!(on_threads(7, || complete(&trained, &picture, &holes, LATERAL).0), filled);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn hidden_values_are_never_read_and_scale_changes_nothing(
        size in [7..16usize, 7..16usize],
        (patch, stride, padding) in (2..4usize, 1..4usize, 0..2usize),
        (channels, contrast, share) in (1..4usize, any::<bool>(), prop::sample::select(vec![0.0, 0.3, 0.9, 1.0])),
        seed in 0..100u64,
    ) {
        let lower = LayerRecipe { associate: true, contrast, padding: padding.into(), ..layer(NodeRecipe::sparse(3, 2), 500).over(patch, stride) };
        let recipe = Recipe::new([lower, LayerRecipe { padding: padding.into(), ..layer(NodeRecipe::sparse(4, 1), 500).over(2, 1) }]);
        let (picture, mut rng) = (normal((size[0], size[1], channels), seed), rng(seed));
        let hidden = ArrayD::from_shape_simple_fn(&size[..], || rng.random_bool(share));
        let each_value = hidden.view().insert_axis(Axis(2)).mapv(f32::from);
        // A power of two rounds nothing.
        let scale = 2f32.powi(-40);
        let [(small, small_model), (_, model)] = [scale, 1.0].map(|scale| {
            let source = vec![Sample::new((normal((20, 20, channels), 7) * scale).view()).unwrap()];
            (Sample::new((&picture * scale).view()).unwrap(), Hierarchy::train(&recipe, &source).unwrap())
        });
        let spoilt = Sample::new((&picture + &each_value * 1e30).view()).unwrap();
        for completion in [ALONE, LATERAL, FEEDBACK, Completion { lateral: Recall::Thesis, ..FEEDBACK }] {
            let found = complete(&model, &spoilt, &hidden, completion).0.into_array();
            prop_assert_eq!(&found * (1.0 - &each_value), &picture * (1.0 - &each_value));
            assert_close(&(complete(&small_model, &small, &hidden, completion).0.into_array() / scale), &found, 1e-2);
        }
    }
}

#[test]
fn what_cannot_be_completed_is_refused_by_name() {
    let picture = Sample::grey(normal((12, 12), 0).view()).unwrap();
    let (source, hidden) = (vec![picture.clone()], scattered(&[12, 12], 0));
    let mut recipe = Recipe::new([
        layer(NodeRecipe::spherical(4), 500).over(4, 2),
        layer(NodeRecipe::sparse(4, 1), 500).over(2, 1),
    ]);
    let refusal = |recipe: &Recipe, hidden: &ArrayD<bool>, completion| {
        Hierarchy::train(recipe, &source)?
            .completer(picture.shape(), Some(hidden.view()), completion)
            .map(drop)
    };
    assert_refused(
        refusal(&recipe, &scattered(&[12, 11], 0), ALONE),
        &["mask", "[12, 11]", "[12, 12]"],
    );
    assert_refused(refusal(&recipe, &hidden, LATERAL), &["layer1.associate", "associate = true"]);
    assert_refused(refusal(&recipe, &hidden, FEEDBACK), &["feedback", "sparse"]);
    assert_refused(
        refusal(&recipe, &hidden, Completion { penalty: Some(f64::NAN), ..ALONE }),
        &["penalty", "NaN"],
    );
    recipe.input.log_sigma = 1.0;
    assert_refused(refusal(&recipe, &hidden, ALONE), &["mask", "filters"]);
    recipe.layers[0] = LayerRecipe {
        associate: true,
        associate_over: Some(60.into()),
        ..recipe.layers[0].clone()
    };
    assert_refused(refusal(&recipe, &hidden, ALONE), &["layer1.associate_over", "at most 8192"]);
    assert_refused(
        Recipe::from_toml("[[layer]]\n[[layer]]\nassociate = true"),
        &["layer2.associate", "first layer"],
    );
}
