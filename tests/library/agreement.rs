//! Two ways to one answer must agree, under every rule.

use ndarray::{Array2, Axis, s};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use striate::{ArraySource, Hierarchy, Node, NodeRecipe, OnlineNode, Output, Rule, Sample, Source};

use crate::hierarchy::recipe;
use crate::ica::laplace;
use crate::support::*;

/// Rows far from zero with one of zeros, or small images with a blank corner.
fn samples(are_images: bool, seed: u64) -> Vec<Sample> {
    let mut rows = laplace((300, 36), seed).dot(&normal((36, 36), !seed)) + 100.0;
    rows.row_mut(1).fill(0.0);
    let sample = |row: ndarray::ArrayView1<f32>| match are_images {
        true => Sample::grey(row.into_shape_with_order((6, 6)).unwrap()),
        false => Sample::new(row.slice(s![..12])),
    };
    rows.rows().into_iter().map(|row| sample(row).unwrap()).collect()
}

/// All that a model says of its first samples, or why it will not.
fn answers(model: &Hierarchy, data: &Vec<Sample>) -> String {
    let output = model.output(1, &data[0]).unwrap();
    format!(
        "{:?}",
        (
            (
                model.encode(data).map(|codes| codes.into_raw_vec_and_offset()),
                model.predict(data, Default::default())
            ),
            (model.winners(1, &data[0]), model.reconstruct(1, &data[0]), model.decode(1, &output)),
            (
                model.recipe().to_toml(),
                model.layers()[0].held_out(),
                model.columns(1).unwrap()[0].picture()
            ),
            (model.layers()[0].node().usage(), model.layers()[0].node().learning_curve()),
        )
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn saving_and_loading_changes_no_answer(
        are_images: bool,
        extra in prop::sample::select(&["", "contrast=true,blank=0.2", "split_signs=true,sqrt=true"][..]),
        seed in 0..100u64,
    ) {
        let data = samples(are_images, seed);
        for layer in EVERY_RULE {
            let geometry = if are_images { "patch=4,stride=2,blur=0.5" } else { "" };
            let model = Hierarchy::train(&recipe(&[&format!("{layer},{geometry},{extra}")]), &data).unwrap();
            let loaded = Hierarchy::from_bytes(&model.to_bytes()).unwrap();
            prop_assert!(answers(&loaded, &data) == answers(&model, &data), "{layer}");
            prop_assert!(loaded.to_bytes() == model.to_bytes(), "{layer}");
        }
    }

    #[test]
    fn decoding_an_output_gives_its_reconstruction(
        geometry in prop::sample::select(&["", "patch=3,stride=3", "patch=4,stride=2,padding=1", "patch=3,padding=2,blur=0.5"][..]),
        is_stacked: bool,
        seed in 0..100u64,
    ) {
        let data = samples(!geometry.is_empty(), seed);
        for layer in EVERY_RULE {
            let own = format!("{layer},{geometry},remove_mean=false");
            let above = format!("rule=ica,neurons=5,{}", if geometry.is_empty() { "" } else { "patch=2,padding=1" });
            let is_spherical = !layer.contains("rule");
            let layers = if is_stacked && !is_spherical { vec![&own[..], &above] } else { vec![&own[..]] };
            let (model, top) = (Hierarchy::train(&recipe(&layers), &data).unwrap(), layers.len());
            // The row of zeros may be a blank, which neither a whitened code nor the layer above says.
            let hides_blank = layer.contains("whiten") || (is_stacked && layer.contains("sparse"));
            for sample in &data[..if hides_blank { 1 } else { 2 }] {
                match (model.decode(top, &model.output(top, sample).unwrap()), model.reconstruct(top, sample)) {
                    (Err(own), Err(other)) => prop_assert_eq!(own.to_string(), other.to_string()),
                    (Ok(decoded), Ok(rebuilt)) if !is_spherical => assert_close(&decoded.view(), &rebuilt.output.view(), 0.05),
                    // A spherical layer's output lacks each patch's length, and any mean with it.
                    (Ok(decoded), Ok(rebuilt)) if geometry.is_empty() && sample.values()[0] != 0.0 => {
                        let mean = model.layers()[0].node().mean().unwrap_or(ndarray::Array1::zeros(12));
                        let both = ndarray::stack![Axis(0), ndarray::aview1(decoded.values()), &ndarray::aview1(rebuilt.output.values()) - &mean];
                        let both = unit_rows(both);
                        prop_assert!(both.row(0).dot(&both.row(1)) > 0.9999, "{layer}");
                    }
                    (Ok(decoded), Ok(rebuilt)) => prop_assert_eq!(decoded.shape(), rebuilt.output.shape()),
                    other => prop_assert!(false, "{layer}: {other:?}"),
                }
            }
        }
    }

    #[test]
    fn a_layer_over_rows_answers_as_its_node_and_predicts_its_winners(seed in 0..100u64) {
        let mut rows = normal((400, 12), seed).powi(3) + 0.3;
        rows.row_mut(1).fill(0.0);
        let source = ArraySource::rows(rows.view()).unwrap();
        for layer in EVERY_RULE.into_iter().chain(["neurons=2", "rule=sparse,neurons=5,nonzeros=1"]) {
            let node = Node::fit(&recipe(&[layer]).layers[0].node, rows.view(), seed).unwrap();
            let model = Hierarchy::from(node.clone());
            let predicted = model.predict(&source, Default::default()).unwrap();
            for (index, &neuron) in predicted.iter().enumerate() {
                let winner = model.winners(1, &source.read(index).unwrap()).unwrap();
                prop_assert_eq!(neuron, winner.first().unwrap().unwrap_or(0), "{}", layer);
            }
            if node.recipe().rule == Rule::Spherical {
                prop_assert_eq!(predicted, node.nearest(rows.view()).unwrap().index.to_vec());
                let cosines = Hierarchy::of_node(node.clone(), Output::Activations).unwrap().encode(&source);
                assert_close(&cosines.unwrap(), &node.activations(rows.view()).unwrap(), 1e-6);
            } else {
                assert_close(&model.encode(&source).unwrap(), &node.transform(rows.view()).unwrap(), 1e-5);
            }
        }
    }
}

#[test]
fn ica_in_a_layer_gives_back_rows_far_from_zero() {
    let data = samples(false, 0);
    let model = Hierarchy::train(&recipe(&["rule=ica"]), &data).unwrap();
    for sample in &data[..5] {
        let output = model.output(1, sample).unwrap();
        assert_close(&model.decode(1, &output).unwrap().view(), &sample.view(), 0.01);
        assert_close(&model.layers()[0].backward(&output).unwrap().view(), &sample.view(), 0.01);
    }
}

#[test]
fn outputs_that_have_lost_their_signs_are_not_inverted() {
    let data = samples(false, 0);
    for layer in [
        "rule=sparse,neurons=6,output=magnitudes",
        "rule=isa,output=energies",
        "rule=variance,neurons=3",
        "rule=field",
    ] {
        let model = Hierarchy::train(&recipe(&[layer]), &data).unwrap();
        let output = model.output(1, &data[0]).unwrap();
        assert_refused(model.decode(1, &output), &["layer1", "cannot be inverted"]);
        assert_refused(model.layers()[0].backward(&output), &["cannot be inverted"]);
    }
}

#[test]
fn chunks_with_the_same_moments_are_not_taken_for_the_same_rows() {
    let mixing = normal((6, 6), 0);
    let standard = |seed| {
        let rows: Array2<f64> = laplace((1536, 6), seed).dot(&mixing).mapv(f64::from);
        ((&rows - rows.mean_axis(Axis(0)).unwrap()) / rows.std_axis(Axis(0), 0.0))
            .mapv(|value| value as f32)
    };
    let fitted =
        Node::fit(&NodeRecipe::ica(6), laplace((20_000, 6), 9).dot(&mixing).view(), 0).unwrap();
    let (mut node, mut stream, mut repeated) =
        (fitted.clone(), OnlineNode::from(fitted.clone()), OnlineNode::from(fitted.clone()));
    for seed in 1..6 {
        let statistics = node.accumulate(standard(seed).view()).unwrap();
        node.update(&statistics).unwrap();
        stream.learn(standard(seed).view()).unwrap();
        repeated.learn(standard(1).view()).unwrap();
    }
    // Rows taken for the whole of the data are whitened afresh, which moves the mean to theirs.
    for after in [node, stream.node().unwrap(), repeated.node().unwrap()] {
        assert_eq!(after.mean(), fitted.mean());
    }
}
