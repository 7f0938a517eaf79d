//! A model given data unlike what it learned from.

use ndarray::{Array2, ArrayD, Axis, s};
use striate::io::Dataset;
use striate::render::{Examples, Report};
use striate::task::{Labels, Probe};
use striate::{
    ArraySource, Completion, Described, Error, Hierarchy, Node, NodeRecipe, OnlineHierarchy,
    OnlineNode, Preset, Result, Sample, Source, Trainer, match_columns,
};

use crate::hierarchy::recipe;
use crate::support::*;

fn times(samples: &[Sample], factor: f32) -> Vec<Sample> {
    samples.iter().map(|sample| Sample::new((&sample.view() * factor).view()).unwrap()).collect()
}

fn some_digits() -> Vec<Sample> {
    let digits = Dataset::digits();
    (0..200).map(|index| digits.read(index).unwrap()).collect()
}

#[track_caller]
fn factor_of<T>(result: Result<T>) -> Option<f64> {
    match result {
        Err(Error::OtherScale { factor, .. }) => factor,
        other => panic!("expected another scale, found {:?}", other.err()),
    }
}

#[test]
fn every_call_refuses_digits_in_other_units_and_takes_them_rescaled() {
    let (unit, recipe) =
        (some_digits(), recipe(&["rule=sparse,neurons=16,patch=10,stride=6,blank=0.2"]));
    let bytes = times(&unit, 255.0);
    let labels = Labels::new(&Vec::from_iter((0..200).map(|at| (at % 2).to_string()))).unwrap();
    for (own, other, factor) in [(&bytes, &unit, 255.0), (&unit, &bytes, 1.0 / 255.0)] {
        let model =
            Hierarchy::from_bytes(&Hierarchy::train(&recipe, own).unwrap().to_bytes()).unwrap();
        assert_refused(model.encode(other), &["reach about 1", "reach about 255"]);
        let hidden = Array2::from_shape_fn((28, 28), |(y, _)| y > 20).into_dyn();
        let completer = model.completer(own[0].shape(), Some(hidden.view()), Completion::default());
        let examples = Examples { source: other, caption: &|_| String::new() };
        for found in [
            factor_of(model.predict(other, Default::default())),
            factor_of(model.output(1, &other[0])),
            factor_of(model.winners(1, &other[0])),
            factor_of(model.reconstruct(1, &other[0])),
            factor_of(model.columns(1).unwrap()[0].activation_map(&other[0])),
            factor_of(completer.unwrap().complete(&other[0])),
            factor_of(Probe::new(&model, other, &labels).score()),
            factor_of(Report::new(&model, "", Some(examples))),
            factor_of(Trainer { from: Some(&model), ..Trainer::new(&recipe, other) }.train()),
            factor_of(OnlineHierarchy::resume(model.clone()).unwrap().step(&other[0])),
        ] {
            assert!((found.unwrap() / factor - 1.0).abs() < 0.01, "{found:?}");
        }
        let rescaled = Described::new(other).rescaled(factor).unwrap();
        let codes = model.encode(own).unwrap();
        assert_close(
            &model.encode(&rescaled).unwrap(),
            &codes,
            1e-4 * codes.abs().fold(0.0, |a, &b| b.max(a)),
        );
        let mut online = OnlineHierarchy::resume(model.clone()).unwrap().rescaled(factor).unwrap();
        assert!(
            online.step(&other[0]).unwrap().unwrap().values().iter().any(|&value| value != 0.0)
        );
    }
}

#[test]
fn under_every_rule_other_units_are_refused_or_change_only_the_size_of_the_codes() {
    let images = normal((40, 6, 6), 0).powi(3) + 1.0;
    for (layer, extra) in EVERY_RULE
        .iter()
        .flat_map(|layer| ["", "blank=0.3", "contrast=true"].map(|extra| (layer, extra)))
    {
        let layer = format!("{layer},patch=3,stride=3,{extra}");
        let own = ArraySource::grey(images.view()).unwrap();
        let model = Hierarchy::train(&recipe(&[&layer]), &own).unwrap();
        let codes = model.encode(&own).unwrap();
        for factor in [1e-6, 1.0 / 256.0, 16.0, 65536.0] {
            match model.encode(&ArraySource::grey((&images * factor).view()).unwrap()) {
                Err(Error::OtherScale { .. }) => {}
                other => assert_close(&unit_rows(other.unwrap()), &unit_rows(codes.clone()), 1e-4),
            }
        }
        // Whatever it learned from passes, even alone.
        for image in images.axis_chunks_iter(Axis(0), 1) {
            model.encode(&ArraySource::grey(image).unwrap()).unwrap();
        }
    }
}

#[test]
fn twelve_bits_in_sixteen_are_refused_and_a_blank_picture_is_not() {
    let photos = open(shipped("photos")).read_all().unwrap();
    let mut recipe = Preset::named("photos").unwrap().recipe();
    recipe.layers.truncate(1);
    recipe.set("layer1.samples=20000").unwrap();
    let model = Hierarchy::train(&recipe, &photos).unwrap();
    let passes = |data: Vec<Sample>| model.on(&data).is_ok();
    let twelve_bits = times(&photos, 4095.0 / 65535.0);
    assert!((15.0..17.0).contains(&factor_of(model.on(&twelve_bits)).unwrap()));
    for (own, dim) in photos.iter().zip(&twelve_bits) {
        assert!(passes(vec![own.clone()]) && !passes(vec![dim.clone()]));
        // Among others, or handed over alone in a loop, a dim one is only dim.
        assert!(passes(vec![dim.clone(), own.clone()]) && model.winners(1, dim).is_ok());
    }
    let grain = normal((40, 40), 0) / 500.0;
    let [black, wall] =
        [Array2::zeros((40, 40)), grain + 0.7].map(|image| Sample::grey(image.view()).unwrap());
    assert!(passes(vec![black]) && passes(vec![wall]) && passes(times(&photos, 0.4)));
    assert!(model.on(&Described::new(&twelve_bits).rescaled(1.0).unwrap()).is_ok());
}

#[test]
fn a_model_of_format_1_tells_other_units_by_its_blank_patches() {
    let (model, digits) =
        (Hierarchy::load(fixture("format-1.safetensors")).unwrap(), some_digits());
    assert!(model.encode(&digits).is_ok() && model.encode(&times(&digits, 0.5)).is_ok());
    for factor in [255.0, 1.0 / 255.0] {
        assert_eq!(factor_of(model.encode(&times(&digits, factor))), None);
    }
}

#[test]
fn what_a_mask_hides_is_not_judged() {
    let digits = some_digits();
    let model =
        Hierarchy::train(&recipe(&["rule=sparse,neurons=16,patch=7,stride=7,blank=0.1"]), &digits)
            .unwrap();
    let hidden = Array2::from_shape_fn((28, 28), |(y, _)| y > 20).into_dyn();
    let mut spoilt: ArrayD<f32> = digits[0].view().to_owned();
    spoilt.slice_mut(s![21.., .., ..]).fill(-9999.0);
    let spoilt = vec![Sample::new(spoilt.view()).unwrap()];
    let completer =
        model.completer(digits[0].shape(), Some(hidden.view()), Completion::default()).unwrap();
    let expected = completer.complete(&digits[0]).unwrap().output;
    assert_eq!(completer.complete(&spoilt[0]).unwrap().output, expected);
    let applied = model.on_masked(&spoilt, |_| Some(hidden.view())).unwrap();
    assert_eq!(completer.complete_in(&applied, 0).unwrap().output, expected);
}

#[test]
fn a_node_refuses_other_units_only_if_its_answers_depend_on_them() {
    let rows = normal((2000, 8), 0).powi(3);
    let fit =
        |recipe| Node::fit(&NodeRecipe { samples: Some(2000), ..recipe }, rows.view(), 0).unwrap();
    let mut streamed = OnlineNode::new(&NodeRecipe::lasso(8, 0.5), 8, 0).unwrap();
    streamed.learn(rows.view()).unwrap();
    for factor in [1e-3, 255.0] {
        let other = &rows * factor;
        for node in
            [fit(NodeRecipe::lasso(8, 0.5)), fit(NodeRecipe::variance(3)), streamed.node().unwrap()]
        {
            let node =
                Node::try_from(Hierarchy::from_bytes(&Hierarchy::from(node).to_bytes()).unwrap())
                    .unwrap();
            assert_refused(node.transform(other.view()), &["rows", "reach about", "multiply"]);
            assert_refused(OnlineNode::from(node).learn(other.view()), &["reach about"]);
        }
        for recipe in [NodeRecipe::spherical(8), NodeRecipe::sparse(8, 2), NodeRecipe::ica(8)] {
            assert!(fit(recipe).transform(other.view()).is_ok());
        }
    }
    let lasso = fit(NodeRecipe::lasso(8, 0.5));
    // Flat patches, with and without the rounding that removing their means leaves.
    for faint in [&rows * 0.0, &rows * 1e-9, rows.slice(s![..1, ..]).to_owned() * 1e-4] {
        assert!(lasso.transform(faint.view()).unwrap().iter().all(|&value| value == 0.0));
    }
}

#[test]
fn columns_are_found_by_name() {
    let (iris, folder) = (iris(), tempfile::tempdir().unwrap());
    let text = std::fs::read_to_string(shipped("tables/iris.csv")).unwrap();
    let rewritten = |edit: &dyn Fn(usize, Vec<&str>) -> String| {
        let lines =
            text.lines().enumerate().map(|(at, line)| edit(at, line.split(',').collect()) + "\n");
        std::fs::write(folder.path().join("t.csv"), lines.collect::<String>()).unwrap();
        open(folder.path().join("t.csv"))
    };
    let recipe = recipe(&["neurons=3"]);
    let model =
        Hierarchy::from_bytes(&Hierarchy::train(&recipe, &iris).unwrap().to_bytes()).unwrap();
    let (codes, learn_on) = (model.encode(&iris).unwrap(), |data: &Dataset| {
        Trainer { from: Some(&model), ..Trainer::new(&recipe, data) }.train().unwrap().to_bytes()
    });
    let reversed = rewritten(&|_, cells| Vec::from_iter(cells.into_iter().rev()).join(","));
    let wider = rewritten(&|at, cells| {
        format!("{},{}", if at == 0 { "weight" } else { "7" }, cells.join(",").to_uppercase())
    });
    let headless =
        rewritten(&|at, cells| if at == 0 { String::new() } else { cells[..4].join(",") });
    for data in [&reversed, &wider, &headless] {
        assert_eq!(model.encode(data).unwrap(), codes);
        assert_eq!(
            model.on(data).unwrap().reconstruct(1, 9).unwrap(),
            model.on(&iris).unwrap().reconstruct(1, 9).unwrap()
        );
        assert!(learn_on(data) == learn_on(&iris));
    }
    let renamed =
        rewritten(&|at, cells| format!("{}{}", if at == 0 { "x" } else { "" }, cells.join(",")));
    assert_refused(
        model.encode(&renamed),
        &["no column called", &model.column_names().unwrap()[0]],
    );
    let hidden = ndarray::array![true, false, false, false].into_dyn();
    assert_refused(
        model.on_masked(&reversed, |_| Some(hidden.view())).map(drop),
        &["mask", "order"],
    );

    assert_eq!(match_columns(&["a", "A"], &["A", "b", "a"]).unwrap(), [2, 0]);
    assert_refused(match_columns(&["a", "A"], &["a", "b"]), &["cannot tell"]);
    assert_refused(match_columns(&["a", "b"], &["b", "a", "a"]), &["cannot tell"]);
}

#[test]
fn a_finished_model_knows_its_data_and_its_start() {
    let (mut rows, recipe) = (normal((900, 5), 0), recipe(&["neurons=3"]));
    let check = |rows: &Array2<f32>, from, model| {
        let source = ArraySource::rows(rows.view()).unwrap();
        Trainer { from, ..Trainer::new(&recipe, &source) }.check_result(model)
    };
    let source = ArraySource::rows(rows.view()).unwrap();
    let model = Hierarchy::train(&recipe, &source).unwrap();
    let older = Trainer { from: Some(&model), ..Trainer::new(&recipe, &source) }.train().unwrap();
    assert!(check(&rows, None, &model).is_ok() && check(&rows, Some(&model), &older).is_ok());
    assert_refused(check(&rows, None, &older), &["from", "finished model"]);
    assert_refused(check(&rows.slice(s![1.., ..]).to_owned(), None, &model), &["899 samples"]);
    rows[(777, 3)] += 0.5;
    assert_refused(check(&rows, None, &model), &["other values", "finished model"]);
}
