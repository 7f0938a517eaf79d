//! The measures of each neuron, and the page that shows them.

use ndarray::Array2;
use striate::render::{Examples, Report};
use striate::task::Neuron;
use striate::{Hierarchy, LayerRecipe, Node, NodeRecipe, Recipe, Sample, Source};

use crate::support::{normal, on_threads};
use crate::temporal::{complex_layer, drifting, tune};

#[test]
fn a_planted_gabor_is_measured_and_found_in_the_data() {
    let gabor = Array2::from_shape_fn((15, 15), |(y, x)| {
        let (y, x) = (y as f32 - 7.0, x as f32 - 7.0);
        (-(x * x + y * y) / 18.0).exp() * (0.785 * (0.5 * x + 0.866 * y)).sin()
    });
    let [planted, noise] =
        [gabor, -normal((15, 15), 0)].map(|picture| Sample::grey(picture.view()).unwrap());
    let dot = |a: &Sample, b: &Sample| (&a.view() * &b.view()).sum();
    let faint = dot(&planted, &noise) / (dot(&planted, &planted) * dot(&noise, &noise)).sqrt();
    let sparseness = 1.0 - (1.0 + 3.0 * faint).powi(2) / (4.0 * (1.0 + 3.0 * faint * faint));
    let layer = LayerRecipe::from(NodeRecipe { samples: Some(500), ..NodeRecipe::spherical(1) });
    let hierarchy = Hierarchy::train(&Recipe::new([layer]), &vec![planted.clone()]).unwrap();
    let (data, caption) =
        (vec![noise.clone(), noise.clone(), planted, noise], |index| format!("picture-{index}"));
    let report =
        Report::new(&hierarchy, "", Some(Examples { source: &data, caption: &caption })).unwrap();
    assert!(report.html.contains("<small><bdi>picture-2</bdi>"));

    let (keys, values) = report.csv.trim().split_once('\n').unwrap();
    let measure = |key| {
        keys.split(',')
            .zip(values.split(','))
            .find(|&(own, _)| own == key)
            .unwrap()
            .1
            .parse::<f32>()
            .unwrap()
    };
    let expected = [
        ("orientation", 30.0, 2.0),
        ("gabor_orientation", 30.0, 0.2),
        ("gabor_frequency", 0.125, 0.002),
        ("gabor_width", 3.0, 0.05),
        ("gabor_fit", 1.0, 0.01),
        ("f1_f0", 1.57, 0.05),
        ("sparseness", sparseness, 0.002),
    ];
    for (key, value, tolerance) in expected {
        assert!((measure(key) - value).abs() < tolerance, "{key}: {}", measure(key));
    }
}

#[test]
fn dead_and_duplicate_neurons_are_named_and_the_learning_curve_rises() {
    let (mut rows, mut start) = (normal((500, 6), 0).abs(), normal((4, 6), 1).abs());
    rows.column_mut(5).fill(0.0);
    start.row_mut(1).assign(&ndarray::arr1(&[-1.0, -1.0, -1.0, -1.0, -1.0, 9.0]));
    start.row_mut(3).assign(&ndarray::arr1(&[-1.0, -1.0, -1.0, -1.0, -1.0, 9.1]));
    let recipe = NodeRecipe { recruit: false, samples: Some(20_000), ..NodeRecipe::spherical(4) };
    let node = Node::fit_with(&recipe, rows.view(), 0, Some(start.view()), |_| {
        std::ops::ControlFlow::Continue(())
    })
    .unwrap();
    let hierarchy = Hierarchy::from_bytes(&Hierarchy::from(node.clone()).to_bytes()).unwrap();
    let neurons = Neuron::survey(&hierarchy, 1, None).unwrap();
    assert!(neurons.iter().map(|neuron| (neuron.is_dead, neuron.duplicate_of())).eq([
        (false, None),
        (true, Some(3)),
        (false, None),
        (true, Some(1))
    ]));

    let (curve, cosine) = (
        hierarchy.layer(1).unwrap().node().learning_curve(),
        node.nearest(rows.view()).unwrap().cosine.mean().unwrap(),
    );
    let (first, last) = (curve[0], curve[curve.len() - 1]);
    assert!(
        curve.len() < 40
            && last.0 == 20_000
            && first.1 < last.1
            && (last.1 - f64::from(cosine)).abs() < 0.01,
        "{curve:?}"
    );
}

#[test]
fn every_kind_of_model_has_a_page_on_which_names_stay_text() {
    let small = |node| LayerRecipe::from(NodeRecipe { samples: Some(2000), ..node });
    let pictures = vec![
        Sample::new(normal((200, 30, 3), 0).view()).unwrap(),
        Sample::new(normal((9, 9, 1), 1).view()).unwrap(),
    ];
    let cases = [
        (
            vec![complex_layer(), small(NodeRecipe::spherical(3)).over(2, 1)],
            (0..4).map(|orientation| drifting(orientation, 12)).collect(),
        ),
        (
            vec![small(NodeRecipe::sparse(4, 2)).over(3, 1)],
            vec![tune(&[0, 1, 2, 2, 0, 3, 1, 1, 3], 4)],
        ),
        (
            vec![
                small(NodeRecipe::topographic([3, 3], [1, 3])).over(3, 2),
                small(NodeRecipe::spherical(2)).over(2, 1),
            ],
            pictures,
        ),
        (
            vec![small(NodeRecipe::spherical(2))],
            normal((9, 3), 0).rows().into_iter().map(|row| Sample::new(row).unwrap()).collect(),
        ),
    ];
    let odd = "</title><script>x()</script>\"'&é";
    for (layers, data) in cases {
        let hierarchy = Hierarchy::train(&Recipe::new(layers), &data).unwrap();
        let report = || {
            Report::new(
                &hierarchy,
                odd,
                Some(Examples { source: &data as &dyn Source, caption: &|_| odd.into() }),
            )
            .unwrap()
        };
        let Report { html, csv, .. } = on_threads(1, report);
        assert!(
            html.contains("&lt;script&gt;x()&lt;/script&gt;&quot;'&amp;é")
                && !html.contains("<script>x")
        );
        assert!(
            html.split("src=\"").skip(1).all(|source| source.starts_with("data:"))
                && !csv.contains("NaN")
        );
        assert!(on_threads(7, report).html == html);
    }
}
