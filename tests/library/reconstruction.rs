use ndarray::{Array2, Axis};
use striate::io::Dataset;
use striate::{ArraySource, Hierarchy, Sample, Source};

use crate::hierarchy::recipe;
use crate::support::*;

#[test]
fn complete_codes_give_back_the_sample_edges_and_all() {
    let training = vec![Sample::new(normal((90, 90, 2), 0).view()).unwrap()];
    let sample = Sample::new((normal((11, 14, 2), 1) + 3.0).view()).unwrap();
    for settings in [
        "stride=2",
        "stride=3,padding=1,contrast=true",
        "stride=2,whiten=true,remove_mean=false",
        "blur=0.5",
    ] {
        let layers = [
            &format!("rule=sparse,neurons=18,nonzeros=18,patch=3,{settings}"),
            "rule=sparse,neurons=72,nonzeros=72,patch=2,stride=2,samples=50",
        ];
        let hierarchy = Hierarchy::train(&recipe(&layers), &training).unwrap();
        for layer in [1, 2] {
            assert_close(
                &hierarchy.reconstruct(layer, &sample).unwrap().output.view(),
                &sample.view(),
                0.02,
            );
        }
    }
}

#[test]
fn a_flat_image_comes_back_from_empty_codes() {
    let training = vec![Sample::grey(normal((20, 20), 0).view()).unwrap()];
    for (layer, shape) in [("patch=3", (3, 4)), ("rule=sparse,patch=2,stride=2", (5, 5))] {
        let hierarchy =
            Hierarchy::train(&recipe(&[&format!("neurons=6,{layer}")]), &training).unwrap();
        let ones = Sample::grey(Array2::ones(shape).view()).unwrap();
        assert!(hierarchy.output(1, &ones).unwrap().values().iter().all(|&value| value == 0.0));
        assert_close(&hierarchy.reconstruct(1, &ones).unwrap().output.view(), &ones.view(), 1e-6);
    }
}

#[test]
fn a_spherical_layer_gives_its_winner_at_the_input_s_length_along_it() {
    let rows = normal((50, 6), 0);
    let source = ArraySource::rows(rows.view()).unwrap();
    let hierarchy = Hierarchy::train(&recipe(&["neurons=5"]), &source).unwrap();
    let node = hierarchy.layers()[0].node();
    let winners =
        node.features().select(Axis(0), &node.nearest(rows.view()).unwrap().index.to_vec());
    for (index, (row, winner)) in rows.rows().into_iter().zip(winners.rows()).enumerate() {
        let rebuilt = hierarchy.reconstruct(1, &source.read(index).unwrap()).unwrap();
        let expected = &winner * row.dot(&winner).max(0.0);
        assert_close(&rebuilt.output.view(), &expected.view().into_dyn(), 1e-5);
        assert!((rebuilt.squared_error() as f32 - (&row - &expected).pow2().sum()).abs() < 1e-4);
    }
}

#[test]
fn either_rule_stacks_on_either_and_rebuilds_digits() {
    let digits = Dataset::digits();
    for lower in ["rule=sparse,nonzeros=3", "rule=spherical"] {
        for upper in ["rule=sparse,alpha=0.1", "rule=spherical"] {
            let layers = [
                &format!("{lower},neurons=40,patch=8,stride=4,remove_mean=false,samples=20000")[..],
                &format!("{upper},neurons=60,samples=6000"),
            ];
            let trained = on_threads(2, || Hierarchy::train(&recipe(&layers), &digits).unwrap());
            assert!(
                trained.to_bytes()
                    == on_threads(7, || Hierarchy::train(&recipe(&layers), &digits).unwrap())
                        .to_bytes()
            );
            let hierarchy = Hierarchy::from_bytes(&trained.to_bytes()).unwrap();
            let encoder = hierarchy.encoder(&digits, Default::default()).unwrap();
            assert_eq!(
                encoder.sparse_rows(5..300).unwrap().to_dense(),
                trained.encode(&digits).unwrap().slice(ndarray::s![5..300, ..])
            );

            let [first, second] = [1, 2].map(|layer| {
                (0..100)
                    .map(|index| {
                        hierarchy
                            .reconstruct(layer, &digits.read(index).unwrap())
                            .unwrap()
                            .squared_error()
                    })
                    .sum::<f64>()
                    / 100.0
            });
            // The mean digit is 53 away from the others.
            assert!(first < second && second < 42.0, "{lower} under {upper}: {first}, {second}");
        }
    }
}

#[test]
fn magnitudes_are_named_as_what_cannot_be_inverted() {
    let data = vec![Sample::grey(normal((20, 20), 0).view()).unwrap()];
    let hierarchy = Hierarchy::train(
        &recipe(&["rule=sparse,neurons=8,patch=3,output=magnitudes", "neurons=3,patch=2"]),
        &data,
    )
    .unwrap();
    assert!(hierarchy.output(1, &data[0]).unwrap().values().iter().all(|&value| value >= 0.0));
    assert!(hierarchy.reconstruct(1, &data[0]).is_ok());
    assert_refused(hierarchy.reconstruct(2, &data[0]), &["layer1.output", "magnitudes"]);
}
