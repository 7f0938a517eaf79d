//! Results that must not depend on the data's units.

use ndarray::{Array1, Array2, Axis, s};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use striate::io::Picture;
use striate::task::Denoiser;
use striate::{ArraySource, Hierarchy, Node, NodeRecipe, Source};

use crate::hierarchy::recipe;
use crate::ica::laplace;
use crate::support::*;

/// For each planted source, its greatest correlation with one that was found.
fn recovery(planted: &Array2<f32>, found: &Array2<f32>) -> Array1<f32> {
    let standard = |rows: &Array2<f32>| {
        (rows - rows.mean_axis(Axis(0)).unwrap()) / rows.std_axis(Axis(0), 0.0)
    };
    let correlations = standard(planted).t().dot(&standard(found)).abs() / planted.nrows() as f32;
    correlations.fold_axis(Axis(1), 0.0, |best, &own| own.max(*best))
}

fn node_recipe(layer: &str) -> NodeRecipe {
    recipe(&[layer]).layers.remove(0).node
}

#[test]
fn meg_beside_eeg_keeps_every_source() {
    let planted = laplace((20_000, 12), 0);
    let units = Array1::from_shape_fn(12, |channel| [1e-13, 1e-11, 1e-5][channel / 4]);
    let rows = planted.dot(&normal((12, 12), 1)) * &units;
    for recipe in [NodeRecipe::ica(12), NodeRecipe::infomax(12)] {
        let node = Node::fit(&recipe, rows.view(), 0).unwrap();
        let found = node.transform(rows.view()).unwrap();
        assert!(recovery(&planted, &found).iter().all(|&own| own > 0.99));
        let rebuilt = node.inverse_transform(found.view()).unwrap();
        assert_close(&(rebuilt / &units), &(&rows / &units), 1e-2);
    }
}

#[test]
fn fewer_components_than_channels_are_taken_from_every_kind_of_channel() {
    // Three sources reach only the faint channels, and three only the strong ones.
    for inputs in [16, 1100] {
        let (planted, mut mixing) = (laplace((4000, 6), 0), normal((6, inputs), 1));
        mixing.slice_mut(s![..3, ..inputs / 2]).fill(0.0);
        mixing.slice_mut(s![3.., inputs / 2..]).fill(0.0);
        let mut rows = planted.dot(&mixing) + normal((4000, inputs), 2) * 0.02;
        rows.slice_mut(s![.., ..inputs / 2]).mapv_inplace(|value| value * 1e-7);
        let node = Node::fit(&NodeRecipe::ica(6), rows.view(), 0).unwrap();
        let found = recovery(&planted, &node.transform(rows.view()).unwrap());
        assert!(found.iter().all(|&own| own > 0.99), "{found}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 6, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    /// Powers of two change no digit of the data, so that no rounding starts a search elsewhere.
    #[test]
    fn scaling_a_channel_changes_no_source(powers in prop::collection::vec(-40..40, 6), seed in 0..100u64) {
        let rows = laplace((3000, 6), seed).dot(&normal((6, 6), !seed)) + 1.0;
        let scaled = &rows * &Array1::from_iter(powers.iter().map(|&power| 2f32.powi(power)));
        for layer in EVERY_RULE.iter().filter(|layer| node_recipe(layer).rule.is_batch()) {
            let recipe = node_recipe(layer);
            let [own, other] = [&rows, &scaled].map(|rows| Node::fit(&recipe, rows.view(), seed).unwrap().transform(rows.view()).unwrap());
            let varying = Vec::from_iter((0..own.ncols()).filter(|&at| own.column(at).std(0.0) > 0.0));
            let found = recovery(&own.select(Axis(1), &varying), &other);
            prop_assert!(own.dim() == other.dim() && found.iter().all(|&own| own > 0.999), "{layer}: {found}");
        }
    }

    #[test]
    fn scaling_all_the_data_changes_no_feature(power in -40..40, seed in 0..100u64) {
        let images = normal((60, 6, 6), seed).powi(3);
        for layer in EVERY_RULE {
            let recipe = recipe(&[&format!("{layer},patch=3,blank=0.2,contrast=true")]);
            let [own, other] = [1.0, 2f32.powi(power)].map(|factor| {
                let images = &images * factor;
                let source = ArraySource::grey(images.view()).unwrap();
                Hierarchy::train(&recipe, &source).unwrap().encode(&source).unwrap()
            });
            assert_close(&own, &other, 1e-3);
        }
    }
}

#[test]
fn doubles_far_from_zero_keep_their_sources_from_an_array_and_from_a_table() {
    let planted = laplace((5000, 4), 0);
    let near = planted.dot(&(normal((4, 4), 1) * 0.01)).mapv(f64::from);
    let (rows, folder) = (&near + 1e6, tempfile::tempdir().unwrap());
    let lines =
        rows.rows().into_iter().map(|row| format!("{},{},{},{}\n", row[0], row[1], row[2], row[3]));
    std::fs::write(folder.path().join("far.csv"), lines.collect::<String>()).unwrap();
    let sources: [&dyn Source; 2] =
        [&ArraySource::of_doubles(rows.view()).unwrap(), &open(folder.path().join("far.csv"))];
    for source in sources {
        let model = Hierarchy::train(&recipe(&["rule=ica,neurons=4"]), source).unwrap();
        let model = Hierarchy::from_bytes(&model.to_bytes()).unwrap();
        assert!(recovery(&planted, &model.encode(source).unwrap()).iter().all(|&own| own > 0.99));
        let rebuilt = model.on(source).unwrap().reconstruct(1, 0).unwrap().output;
        assert_close(&rebuilt.view(), &rows.row(0).mapv(|value| value as f32).into_dyn(), 0.07);
        assert_refused(
            model.encode(&ArraySource::of_doubles(near.view()).unwrap()),
            &["another scale"],
        );
    }

    // A column that only repeats another is still found out.
    let repeated = rows.select(Axis(1), &[0, 1, 2, 2]);
    let asked = recipe(&["rule=ica,neurons=4"]);
    let model =
        Hierarchy::train(&asked, &ArraySource::of_doubles(repeated.view()).unwrap()).unwrap();
    assert_eq!(
        model.shortfalls(&asked),
        ["Layer 1 has 3 neurons, not 4: its inputs vary in only 3 directions."]
    );
}

#[test]
fn pictures_of_doubles_on_a_pedestal_teach_what_they_do_without_it() {
    let images = normal((30, 9, 9, 1), 0).mapv(|value| f64::from((value * 64.0).round()) / 4096.0);
    let [own, raised] = [0.0, 1e7].map(|pedestal| {
        let images = &images + pedestal;
        let source = ArraySource::of_doubles(images.view()).unwrap();
        Hierarchy::train(&recipe(&["neurons=5,patch=4,output=activations"]), &source)
            .unwrap()
            .encode(&source)
            .unwrap()
    });
    assert_close(&own, &raised, 1e-3);
}

#[test]
fn a_pgm_is_denoised_in_its_own_levels() {
    let folder = tempfile::tempdir().unwrap();
    for (white, sigma) in [(4095.0, 200.0), (100.0, 5.0)] {
        let clean = Array2::from_shape_fn(
            (64, 64),
            |(_, x)| if x < 32 { 0.3 * white } else { 0.7 * white },
        );
        let noisy = (&clean + normal((64, 64), 0) * sigma).round();
        let levels: String = noisy.iter().map(|level| format!("{level} ")).collect();
        let (path, out) = (folder.path().join("noisy.pgm"), folder.path().join("clean.pgm"));
        std::fs::write(&path, format!("P2 64 64 {white} {levels}")).unwrap();
        let values = |picture: &Picture| {
            Array2::from_shape_fn((64, 64), |(y, x)| picture.value([y, x, 0]) as f32)
        };
        let picture = Picture::open(&path).unwrap();
        assert_eq!(values(&picture), noisy);
        let denoiser = Denoiser { sigma: Some(sigma.into()), ..Denoiser::default() };
        denoiser.denoise_picture(&picture).unwrap().image.save(&out).unwrap();
        assert!(
            std::fs::read(&out).unwrap().starts_with(format!("P5\n64 64\n{white}\n").as_bytes())
        );
        assert!((values(&Picture::open(&out).unwrap()) - clean).std(0.0) < sigma / 4.0);
    }
}
