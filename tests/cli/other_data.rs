//! A model given data in other units, or with other columns.

use striate::Source;
use striate::io::{Dataset, Picture};

use crate::{Desk, iris, shipped};

#[test]
fn every_command_refuses_digits_at_another_scale_and_takes_them_with_scale() {
    let (desk, digits) = (Desk::new(), Dataset::digits());
    let mut floats = Vec::new();
    for index in 0..60 {
        let levels = Vec::from_iter(
            digits.read(index).unwrap().values().iter().map(|value| (255.0 * value).round() as u8),
        );
        floats.extend(levels.iter().map(|&level| f32::from(level)));
        let name = format!("digits/{}/{index}.png", index / 30);
        desk.write(&name, "");
        image::GrayImage::from_raw(28, 28, levels).unwrap().save(desk.path(&name)).unwrap();
    }
    desk.write_array("floats.npy", &[60, 28, 28], &floats);
    desk.run("train floats.npy --layer neurons=12,patch=10,stride=6,blank=0.2,samples=5000 -o m");
    for command in [
        "encode m digits -o codes.npy",
        "reconstruct m digits -o back.npy",
        "probe m digits",
        "report m digits -o report.html",
        "train digits --from m -o more",
    ] {
        desk.refuses(command, &["reach about 1,", "reach about 255", "--scale"]);
        desk.run(&format!("{command} --scale 255"));
    }
    desk.run("encode m floats.npy -o expected.npy");
    let [found, expected] = ["codes.npy", "expected.npy"].map(|name| desk.array(name).concat());
    assert!(found.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() < 1e-4));
    desk.refuses("encode m digits -o codes.npy --scale 0", &["scale", "above 0"]);
}

#[test]
fn twelve_bits_in_a_png_of_sixteen_are_refused_but_not_a_blank_picture() {
    let desk = Desk::new();
    desk.run("train photos --set layer1.samples=9000 --set layer2.samples=9000 -o m");
    let mut deep = image::open(desk.path("photos/camera.png")).unwrap().into_luma16();
    deep.iter_mut().for_each(|level| *level >>= 4);
    deep.save(desk.path("deep.png")).unwrap();
    desk.refuses("encode m deep.png -o codes.npy", &["another scale", "--scale"]);
    image::GrayImage::new(64, 64).save(desk.path("photos/black.png")).unwrap();
    desk.run("encode m photos deep.png --pool mean -o codes.npy");
    desk.run("reconstruct m photos deep.png --layer 1 -o back");
}

#[test]
fn a_table_is_matched_by_its_column_names() {
    let desk = Desk::new();
    let reversed = |line: &String| Vec::from_iter(line.rsplit(',')).join(",");
    desk.write("iris.csv", iris().join("\n"));
    desk.write("reversed.csv", Vec::from_iter(iris().iter().map(reversed)).join("\n"));
    desk.write("renamed.csv", format!("x{}", iris().join("\n")));
    desk.run("train iris.csv --layer neurons=3,samples=3000 -o m");
    let first = desk.json("inspect m")["columns"][0].as_str().unwrap().to_owned();
    assert!(iris()[0].starts_with(&first));
    for command in ["encode", "reconstruct"] {
        desk.run(&format!("{command} m iris.csv -o own.npy"));
        desk.run(&format!("{command} m reversed.csv -o other.npy"));
        assert!(desk.bytes("own.npy") == desk.bytes("other.npy"));
        desk.refuses(
            &format!("{command} m renamed.csv -o other.npy"),
            &["no column called", &first],
        );
    }
}

#[test]
fn resuming_a_finished_model_with_other_data_is_refused() {
    let (desk, train) = (Desk::new(), "train t.csv --layer neurons=3,samples=3000 -o m --resume");
    let mut lines = iris();
    desk.write("t.csv", lines.join("\n"));
    desk.run(train);
    assert!(desk.run(train).1.contains("is finished"));
    lines.swap(70, 71);
    desk.write("t.csv", lines.join("\n"));
    desk.refuses(train, &["another run", "other values", "--force"]);
}

#[test]
fn ica_keeps_channels_in_any_units_and_says_when_the_rank_falls_short() {
    let desk = Desk::new();
    let source =
        |row: usize, at: usize| (((row * 31 + at * 17).pow(3) % 1009) as f64 / 504.0 - 1.0).powi(3);
    let line = |row| {
        let [a, b, c] = [0, 1, 2].map(|at| source(row, at));
        format!(
            "{:e},{},{:e},{:e}\n",
            1e-13 * (a + b),
            1e6 + 0.01 * (b - c),
            1e-5 * (a + c / 2.0),
            3e-5 * (a + c / 2.0)
        )
    };
    desk.write("t.csv", String::from_iter((0..1009).map(line)));
    let (_, notes) = desk.run("train t.csv --layer rule=ica -o m");
    assert!(notes.contains("3 neurons, not 4"), "{notes}");
}

#[test]
fn sounds_in_an_array_are_told_by_the_recipe() {
    let desk = Desk::new();
    desk.write_array(
        "sounds.npy",
        &[4, 3000],
        &Vec::from_iter((0..12_000).map(|at| ((at * at) as f32 / 9e3).sin())),
    );
    for preset in ["audio", "audio-classify"] {
        desk.run(&format!("train sounds.npy --preset {preset} --set layer1.samples=2000 --set layer1.neurons=5 -o {preset}"));
        assert_eq!(desk.json(&format!("encode {preset} sounds.npy -o codes.npy"))["shape"][0], 4);
    }
}

#[test]
fn a_pgm_of_twelve_bits_is_denoised_in_its_own_units() {
    let desk = Desk::new();
    desk.write("noisy.pgm", shipped("tests/fixtures/awkward/twelve-bits.pgm"));
    let roughness = |name: &str| {
        let picture = Picture::open(desk.path(name)).unwrap();
        let [height, width, _] = picture.shape();
        let value = |at: usize| picture.value([at / width, at % width, 0]);
        assert!((0..height * width).all(|at| value(at) <= 4095.0));
        let mut steps =
            Vec::from_iter((1..height * width).map(|at| (value(at) - value(at - 1)).abs()));
        steps.sort_by(f64::total_cmp);
        steps[steps.len() / 2]
    };
    for output in ["clean.pgm", "clean.png", "clean.npy"] {
        desk.run(&format!("denoise noisy.pgm --sigma 200 -o {output}"));
        assert!(roughness(output) < roughness("noisy.pgm") / 3.0);
    }
    let estimate = desk.json("denoise noisy.pgm -o clean.pgm")["sigma"].as_f64().unwrap();
    assert!((160.0..240.0).contains(&estimate), "{estimate}");
}
