use image::codecs::png::PngEncoder;
use image::{DynamicImage, GrayImage, ImageDecoder, ImageEncoder, ImageReader, Luma, Rgba};
use striate::io::{NpyWriter, Picture};
use striate::ndarray::Array2;

use crate::Desk;

/// Even noise from -20 to 20, whose standard deviation is 11.8.
fn grain(seed: u32) -> i32 {
    let mixed = (seed ^ (seed >> 7)).wrapping_mul(0x9e37_79b1);
    ((mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b) >> 16) as i32 % 41 - 20
}

/// 40 by 56 pixels of noise about 128, in 16 bits, with opacity that must not be touched.
fn grainy() -> DynamicImage {
    let pixel = |x, y| {
        Rgba([0, 1, 2, 3].map(|channel| (128 + grain((y * 56 + x) * 4 + channel)) as u16 * 257))
    };
    image::ImageBuffer::from_fn(56, 40, pixel).into()
}

fn write_mask(desk: &Desk, name: &str, width: u32, is_missing: impl Fn(u32, u32) -> bool) {
    GrayImage::from_fn(width, 40, |x, y| Luma([255 * u8::from(is_missing(x, y))]))
        .save(desk.path(name))
        .unwrap();
}

#[test]
fn pictures_keep_their_depth_channels_and_opacity() {
    let (desk, full) = (Desk::new(), grainy());
    let kinds: [(DynamicImage, f64); 5] = [
        (full.to_luma8().into(), 1.0),
        (full.to_luma_alpha8().into(), 1.0),
        (full.to_rgb8().into(), 1.0),
        (full.to_luma16().into(), 257.0),
        (full, 257.0),
    ];
    for (image, unit) in kinds {
        image.save(desk.path("in.png")).unwrap();
        let sigma = desk.json("denoise in.png -o out.png --fast")["sigma"].as_f64().unwrap() / unit;
        let expected = if image.color().has_color() { 11.8 } else { 8.9 };
        assert!((sigma / expected - 1.0).abs() < 0.15, "{sigma}");

        let found = image::open(desk.path("out.png")).unwrap();
        assert_eq!(found.color(), image.color());
        for (found, given) in found.to_rgba16().pixels().zip(image.to_rgba16().pixels()) {
            assert!(found[0].abs_diff(128 * 257) < 8 * 257 && found[3] == given[3]);
        }
        let given = Picture::open(desk.path("in.png")).unwrap();
        for name in ["same.tif", "same.pnm"].into_iter().take(if given.has_alpha() { 1 } else { 2 })
        {
            desk.run(&format!("denoise in.png --sigma 0 -o {name}"));
            assert_eq!(Picture::open(desk.path(name)).unwrap(), given, "{name}");
        }
    }
}

#[test]
fn a_turned_picture_comes_out_upright_with_its_colour_profile() {
    let (desk, image) = (Desk::new(), grainy().to_rgb8());
    let (profile, mut bytes) = ([&[0; 16][..], b"RGB ", &[7; 200]].concat(), Vec::new());
    let mut encoder = PngEncoder::new(&mut bytes);
    encoder.set_icc_profile(profile.clone()).unwrap();
    // One entry, which says that the orientation is 6.
    encoder
        .set_exif_metadata(
            b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0".to_vec(),
        )
        .unwrap();
    image.write_with_encoder(encoder).unwrap();
    std::fs::write(desk.path("in.png"), bytes).unwrap();

    desk.run("denoise in.png --sigma 0 -o between.tif");
    for name in ["out.png", "out.jpg"] {
        desk.run(&format!("denoise between.tif --sigma 0 -o {name}"));
        let mut decoder = ImageReader::open(desk.path(name)).unwrap().into_decoder().unwrap();
        assert_eq!(
            (decoder.dimensions(), decoder.icc_profile().unwrap()),
            ((40, 56), Some(profile.clone()))
        );
    }
    assert_eq!(
        image::open(desk.path("out.png")).unwrap().to_rgb8(),
        image::imageops::rotate90(&image)
    );
}

#[test]
fn arrays_are_floats_in_their_own_units_and_may_hide_nan_under_the_mask() {
    let desk = Desk::new();
    let write = |name: &str, value: &dyn Fn(u32, u32) -> f32| {
        let mut writer = NpyWriter::create(desk.path(name), &[40, 56]).unwrap();
        writer
            .write(Array2::from_shape_fn((40, 56), |(y, x)| value(x as u32, y as u32)).view())
            .unwrap();
        writer.finish().unwrap();
    };
    write("noisy.npy", &|x, y| grain(y * 56 + x) as f32 - 500.0);
    desk.run("denoise noisy.npy --sigma 12 -o clean.npy");
    assert!(desk.array("clean.npy").concat().iter().all(|value| (value + 500.0).abs() < 8.0));
    desk.refuses("denoise noisy.npy -o clean.png", &["f32", ".tif or .npy"]);

    let (is_missing, ramp) = (|x, y| x == 20 || y == 9, |x, y| (3 * x + y) as f32 - 99.5);
    write("holed.npy", &|x, y| if is_missing(x, y) { f32::NAN } else { ramp(x, y) });
    write_mask(&desk, "mask.png", 56, is_missing);
    assert_eq!(desk.json("inpaint holed.npy --mask mask.png -o filled.tif")["filled"], 95);
    for (at, found) in (0..).zip(desk.array("filled.tif").concat()) {
        let (x, y) = (at % 56, at / 56);
        assert!((found - ramp(x, y)).abs() <= if is_missing(x, y) { 1.0 } else { 0.0 });
    }
    desk.refuses("denoise holed.npy -o out.npy", &["holed.npy", "NaN", "row 0, column 20"]);
}

#[test]
fn nothing_is_written_that_would_lose_data() {
    let desk = Desk::new();
    grainy().to_rgb8().save(desk.path("in.png")).unwrap();
    grainy().save(desk.path("deep.png")).unwrap();
    write_mask(&desk, "mask.png", 56, |x, _| x == 3);
    write_mask(&desk, "narrow.png", 50, |x, _| x == 3);
    write_mask(&desk, "white.png", 56, |_, _| true);
    desk.refuses("denoise in.png -o in.png", &["one of the inputs"]);
    desk.refuses("denoise in.png -o out.gif", &[".png or .tif"]);
    desk.refuses("denoise deep.png -o out.jpg", &["u16", "opacity"]);
    desk.refuses("denoise in.png -o out.png --sigma -2", &["sigma", "-2"]);
    desk.refuses("inpaint in.png --mask mask.png -o mask.png", &["one of the inputs"]);
    desk.refuses("inpaint in.png --mask mask.png -o out.jpg", &["lossy", ".png"]);
    desk.refuses("inpaint in.png --mask narrow.png -o out.png", &["40x50", "40x56"]);
    desk.refuses("inpaint in.png --mask white.png -o out.png", &["every pixel"]);
    assert!(!desk.path("out.png").exists() && !desk.path("out.jpg").exists());
}
