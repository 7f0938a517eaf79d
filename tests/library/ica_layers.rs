//! The rules of ICA and above as layers: stacked, saved, inverted and drawn.

use std::f32::consts::TAU;

use ndarray::{Array, Array2, IxDyn};
use striate::io::{Dataset, ReadOptions};
use striate::render::Mosaic;
use striate::task::Gabor;
use striate::{Hierarchy, Recipe, Sample, Source};

use crate::support::{assert_close, assert_refused, normal};

fn train(layers: &[&str], data: &dyn Source) -> Hierarchy {
    let mut recipe = Recipe::default();
    if data.shape(0).grid().len() == 2 {
        recipe.set("input.colour=grey").unwrap();
    }
    layers.iter().for_each(|layer| recipe.push_layer(layer).unwrap());
    Hierarchy::train(&recipe, data).unwrap()
}

fn photographs() -> Dataset {
    Dataset::open(&[concat!(env!("CARGO_MANIFEST_DIR"), "/data/photos")], &ReadOptions::default())
        .unwrap()
}

fn noise(shape: &[usize], count: u64) -> Vec<Sample> {
    let sample = |seed| -> Array<f32, IxDyn> { normal(shape, seed).powi(3) };
    (0..count).map(|seed| Sample::new(sample(seed).view()).unwrap()).collect()
}

#[test]
fn every_rule_stacks_saves_and_draws_on_every_kind_of_data() {
    let layers = [
        "rule=infomax,neurons=16,passes=9,output=magnitudes",
        "rule=isa,neurons=16,subspace=2,patch=1,passes=9,output=energies",
        "rule=sparse,neurons=12,nonzeros=3,patch=1,samples=2000",
        "rule=tica,grid=2x4,window=1x3,patch=1,passes=9",
        "rule=variance,neurons=4,patch=1,passes=3",
        "rule=field,patch=1,passes=3",
        "rule=mrf,hidden=5,patch=1,passes=3",
        "neurons=2,patch=1,samples=2000",
    ];
    for (shape, count, patch) in
        [(&[20][..], 600, 1), (&[300, 2], 3, 10), (&[24, 24, 1], 3, 5), (&[8, 12, 12, 1], 2, 3)]
    {
        let (data, first) = (noise(shape, count), format!("{},patch={patch}", layers[0]));
        let hierarchy = train(&[&[first.as_str()], &layers[1..]].concat(), &data);
        let loaded = Hierarchy::from_bytes(&hierarchy.to_bytes()).unwrap();
        assert_eq!(loaded.to_bytes(), hierarchy.to_bytes());
        for (layer, channels) in (1..).zip([16, 8, 12, 8, 4, 4, 5, 2]) {
            let output = hierarchy.output(layer, &data[0]).unwrap();
            assert_eq!(output.shape().channels(), channels);
            assert_eq!(output, loaded.output(layer, &data[0]).unwrap());
            assert_eq!(
                Mosaic::of_layer(&loaded, layer).unwrap().shown(),
                loaded.columns(layer).unwrap().len()
            );
        }
        assert!(hierarchy.columns(2).unwrap()[15].activation_map(&data[0]).is_ok());
        assert_refused(hierarchy.reconstruct(2, &data[0]), &["layer1", "magnitudes"]);
    }
}

#[test]
fn a_layer_shrinks_to_the_rank_and_rebuilds_its_input_exactly() {
    let data = noise(&[20, 20, 1], 4);
    let hierarchy = train(
        &[
            "rule=ica,patch=4,stride=2,whiten=true",
            "rule=ica,patch=1",
            "rule=variance,neurons=3,patch=1,passes=1",
        ],
        &data,
    );
    let node = hierarchy.layers()[0].node();
    assert_eq!((node.neurons(), hierarchy.recipe().layers[0].node.neurons), (15, 15));
    assert_eq!(node.usage().offered, 4 * 81);
    for layer in [1, 2] {
        let rebuilt = hierarchy.reconstruct(layer, &data[0]).unwrap();
        assert_close(&rebuilt.output.view(), &rebuilt.input.view(), 1e-3);
    }
    assert_refused(hierarchy.reconstruct(3, &data[0]), &["layer3", "variance components"]);
}

#[test]
fn a_map_of_photographs_is_smooth_and_a_field_reads_it_back() {
    let layers = [
        "rule=tica,grid=8x8,patch=10,stride=5,samples=20000,passes=40",
        "rule=field,patch=1,samples=20000",
    ];
    let hierarchy = train(&layers, &photographs());
    let (fits, pools) =
        (Gabor::of_layer(&hierarchy, 1).unwrap(), hierarchy.layers()[0].node().pools().unwrap());
    let angles = Array2::from_shape_fn((64, 64), |(i, j)| fits[i].angle_to(&fits[j]).to_degrees());
    let (near, any) = ((&angles * &pools).sum() / (64.0 * 8.0), angles.sum() / (64.0 * 63.0));
    assert!(near < 25.0 && any > 38.0, "{near} against {any}");
    let found = hierarchy.layers()[1].node().neighbourhoods(8).unwrap();
    assert!((&found * &pools).sum() - 64.0 > 0.6 * 8.0 * 64.0);

    let picture =
        image::load_from_memory(&Mosaic::of_layer(&hierarchy, 1).unwrap().to_png()).unwrap();
    assert_eq!(picture.width(), picture.height());
    let handed = Recipe::from_toml(&hierarchy.topographic_recipe(2, 8).unwrap().to_toml()).unwrap();
    assert_eq!(
        handed.layers[0].node.neighbourhoods.as_ref().unwrap().concat(),
        found.as_slice().unwrap()
    );
    assert_refused(hierarchy.topographic_recipe(1, 8), &["tica", "field"]);
}

#[test]
fn variance_components_of_photographs_beat_contrast_alone() {
    let layers = [
        "rule=ica,neurons=48,patch=8,stride=5,samples=20000",
        "rule=variance,neurons=16,patch=1,samples=20000",
    ];
    let costs = train(&layers, &photographs()).layers()[1].node().variance_costs().unwrap();
    assert!(costs.full < costs.contrast - 0.02 && costs.contrast < costs.fixed, "{costs:?}");
}

#[test]
fn a_gabor_fit_recovers_what_was_planted() {
    for (seed, (angle, frequency, phase)) in
        (0..).zip([(0.1f32, 0.12, 0.0), (1.0, 0.3, 1.5), (2.0, 0.2, -2.0), (2.9, 0.4, 0.7)])
    {
        let filter = Array2::from_shape_fn((16, 20), |(y, x)| {
            let (x, y) = (x as f32 - 11.3, y as f32 - 6.6);
            let (u, v) = (x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin());
            2.0 * (-u * u / 8.0 - v * v / 18.0).exp() * (TAU * frequency * u + phase).cos()
        });
        let fit = Gabor::fit((filter + normal((16, 20), seed) * 0.01).view()).unwrap();
        let found = ndarray::array![
            fit.x,
            fit.y,
            fit.orientation,
            10.0 * fit.frequency,
            fit.phase,
            fit.width,
            fit.length,
            fit.amplitude
        ];
        assert_close(
            &found,
            &ndarray::array![11.3, 6.6, angle, 10.0 * frequency, phase, 2.0, 3.0, 2.0],
            0.08,
        );
        assert!(fit.explained > 0.99);
    }
    assert!(Gabor::fit(normal((16, 16), 0).view()).unwrap().explained < 0.3);
    assert!(Gabor::fit(Array2::ones((1, 1)).view()).unwrap().frequency.is_finite());
    assert_refused(Gabor::fit(Array2::zeros((4, 4)).view()), &["zeros"]);
}
