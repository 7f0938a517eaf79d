use ndarray::{Array2, Array3};
use striate::Sample;
use striate::render::save_png;

use crate::Desk;
use crate::data::y4m;

#[test]
fn a_complex_layer_is_drawn_three_ways_and_predicts() {
    let desk = Desk::new();
    std::fs::write(desk.path("bar.y4m"), y4m(64)).unwrap();
    desk.run(
        "train bar.y4m --layer neurons=4,patch=4x4,samples=2000,complex=1,transitions=true -o m",
    );
    let shown = ["", "--view pools", "--view features", "--view sequences"]
        .map(|view| desk.json(&format!("show m -o m.png {view}"))["features"].clone());
    assert_eq!(shown, [1, 1, 4, 4]);
    let score = desk.json("predict m bar.y4m");
    assert!(score["accuracy"] == 1.0 && score["baseline_accuracy"].as_f64() < Some(0.7), "{score}");

    desk.run("train photos --layer neurons=4,patch=4,samples=2000 -o still");
    desk.refuses("show still -o m.png --view pools", &["layer1.complex"]);
    desk.refuses("predict still photos", &["transitions = true", "probe"]);
    desk.refuses(
        "train photos/camera.png --layer patch=4,complex=2",
        &["layer1.complex", "images"],
    );
}

#[test]
fn a_mask_is_filled_in_however_it_was_saved() {
    let desk = Desk::new();
    desk.run("train photos --set input.colour=grey --layer rule=sparse,neurons=16,patch=4,stride=4,samples=5000,associate=true -o m");
    let hidden =
        Array2::from_shape_fn((512, 512), |(y, x)| f32::from(y % 100 > 95 && x % 100 > 95));
    let colour = Array3::from_shape_fn((512, 512, 3), |(y, x, _)| hidden[(y, x)]);
    save_png(&Sample::grey(hidden.view()).unwrap(), [0.0, 1.0], desk.path("white.png")).unwrap();
    save_png(&Sample::new(colour.view()).unwrap(), [0.0, 255.0], desk.path("ones.png")).unwrap();
    let mut array = striate::io::NpyWriter::create(desk.path("mask.npy"), &[512, 512]).unwrap();
    array.write(hidden.view()).and_then(|()| array.finish()).unwrap();

    let filled = ["white.png", "ones.png", "mask.npy --lateral"].map(|mask| {
        let result =
            desk.json(&format!("reconstruct m photos/camera.png -o filled.npy --mask {mask}"));
        assert!(
            result["hidden_values"] == 400 && result["hidden_mse"].as_f64() < Some(0.01),
            "{result}"
        );
        desk.bytes("filled.npy")
    });
    assert!(filled[0] == filled[1] && filled[0] == filled[2]);
    desk.refuses(
        "reconstruct m photos/chelsea.png -o x.png --mask white.png",
        &["mask", "[512, 512]", "[300, 451]"],
    );
    desk.refuses(
        "reconstruct m photos/camera.png -o white.png --mask white.png",
        &["one of the inputs"],
    );
    desk.refuses("reconstruct m photos/camera.png -o x.png --feedback", &["feedback", "one layer"]);
}
