//! Video, sound and CIFAR's batches.

use std::f32::consts::TAU;
use std::path::PathBuf;

use ndarray::{Array4, Axis};
use striate::io::{Dataset, Part, ReadOptions};
use striate::{Hierarchy, Recipe, Sample, Source};

use crate::hierarchy::recipe;
use crate::reading::{Folder, open};
use crate::support::*;

#[test]
fn y4m_gives_the_colours_of_its_range_and_notices_a_cut() {
    let folder = Folder::new();
    let red_then_white = [
        &b"YUV4MPEG2 W3 H1 F25:1 C420jpeg\nFRAME\n"[..],
        &[81, 81, 81, 90, 90, 240, 240],
        b"FRAME\n",
        &[235, 235, 235, 128, 128, 128, 128],
    ]
    .concat();
    let clip = open(&folder.write("a.y4m", &red_then_white)).unwrap().read(0).unwrap();
    let expected = Array4::from_shape_fn((2, 1, 3, 3), |(frame, _, _, colour)| {
        f32::from(frame == 1 || colour == 0)
    });
    assert_close(&clip.view(), &expected.view().into_dyn(), 0.01);
    assert_refused(
        open(&folder.write("cut.y4m", &red_then_white[..red_then_white.len() - 1])),
        &["cut.y4m", "frame 2"],
    );
    let grey = folder.write("b.y4m", b"YUV4MPEG2 W2 H1 F1:1 Cmono\nFRAME\n\x00\x33");
    assert_eq!(open(&grey).unwrap().read(0).unwrap().values(), [0.0, 0.2]);
}

#[test]
fn each_folder_of_frames_is_a_clip_in_natural_order() {
    let folder = Folder::new();
    for (clip, frames) in [("run/a", 11), ("walk/b", 3)] {
        for frame in 0..frames {
            image::GrayImage::from_pixel(2, 2, image::Luma([frame]))
                .save(folder.path(&format!("{clip}/f{frame}.png")))
                .unwrap();
        }
    }
    let as_frames =
        || Dataset::open(&[folder.path("")], &ReadOptions { frames: true, ..Default::default() });
    let clips = as_frames().unwrap();
    assert_eq!(
        (clips.len(), clips.label(1), clips.shape(1).to_vec()),
        (2, Some("walk"), vec![3, 2, 2, 1])
    );
    assert!(clips.read(0).unwrap().values().is_sorted());
    image::GrayImage::new(3, 3).save(folder.path("walk/b/f9.png")).unwrap();
    assert_refused(as_frames(), &["f9.png", "3x3", "2x2"]);
}

#[test]
fn voxels_never_span_two_clips() {
    let clip = |pixel: usize| {
        Sample::new(Array4::from_shape_fn((4, 1, 2, 1), |at| f32::from(at.2 == pixel)).view())
            .unwrap()
    };
    assert_refused(
        Hierarchy::train(&recipe(&["neurons=3,patch=1x2x3"]), &vec![clip(0), clip(1)]),
        &["only 2 directions"],
    );
}

#[test]
fn a_long_clip_read_in_stretches_gives_what_it_gives_whole() {
    let data = vec![Sample::new(normal((300, 120, 120, 1), 0).view()).unwrap()];
    let layers = [
        "neurons=3,patch=4x4x3,stride=30x30x1,padding=0x0x1,remove_still=true",
        "neurons=2,patch=2x2x4,stride=1x1x3,padding=0x0x2",
    ];
    let hierarchy = Hierarchy::train(&recipe(&layers), &data).unwrap();
    assert_eq!(
        hierarchy.encode(&data).unwrap().as_slice().unwrap(),
        hierarchy.output(2, &data[0]).unwrap().values()
    );
}

#[test]
fn what_stands_still_is_blank_and_is_restored() {
    let recipe = recipe(&["rule=sparse,neurons=12,nonzeros=12,patch=2x2x3,remove_still=true"]);
    let moving = Sample::new(normal((5, 8, 8, 1), 0).view()).unwrap();
    let hierarchy = Hierarchy::train(&recipe, &vec![moving.clone()]).unwrap();
    let still = Sample::new(normal((8, 8, 1), 1).broadcast((5, 8, 8, 1)).unwrap()).unwrap();
    assert!(hierarchy.output(1, &still).unwrap().values().iter().all(|&value| value == 0.0));
    assert!(
        [still, moving]
            .iter()
            .all(|clip| hierarchy.reconstruct(1, clip).unwrap().squared_error() < 1e-4)
    );
}

/// A second of a tone of amplitude 0.5, in every channel.
fn tone(folder: &Folder, name: &str, hertz: f32, [rate, bits, channels]: [u32; 3]) -> PathBuf {
    let spec = hound::WavSpec {
        channels: channels as u16,
        sample_rate: rate,
        bits_per_sample: bits as u16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut writer = hound::WavWriter::create(folder.path(name), spec).unwrap();
    for step in 0..rate {
        let level = 0.5 * (TAU * (hertz * step as f32 / rate as f32).fract()).sin();
        (0..channels).for_each(|_| {
            writer.write_sample((level * (1u64 << (bits - 1)) as f32).round() as i32).unwrap()
        });
    }
    writer.finalize().unwrap();
    folder.path(name)
}

#[test]
fn wav_of_any_depth_reads_to_one_scale_and_a_cut_is_noticed() {
    let folder = Folder::new();
    for (bits, channels) in [(8, 1), (16, 2), (24, 6), (32, 1)] {
        let sound =
            open(&tone(&folder, "a.WAV", 2000.0, [8000, bits, channels])).unwrap().read(0).unwrap();
        assert_eq!(
            (sound.shape().to_vec(), sound.shape().sample_rate()),
            (vec![8000, channels as usize], Some(8000))
        );
        assert!(sound.view().index_axis(Axis(0), 1).iter().all(|value| (value - 0.5).abs() < 0.01));
    }
    let bytes = std::fs::read(folder.path("a.WAV")).unwrap();
    assert_refused(open(&folder.write("cut.wav", &bytes[..9000])), &["cut.wav", "cut short"]);
}

#[test]
fn sounds_of_mixed_rates_and_channels_are_brought_to_one() {
    let folder = Folder::new();
    tone(&folder, "1.wav", 500.0, [8000, 16, 1]);
    tone(&folder, "2.wav", 500.0, [44_100, 16, 2]);
    tone(&folder, "3.wav", 6000.0, [48_000, 24, 1]);
    let sounds = folder.open().unwrap();
    let hierarchy = Hierarchy::from_bytes(
        &Hierarchy::train(&recipe(&["neurons=4,patch=32"]), &sounds).unwrap().to_bytes(),
    )
    .unwrap();
    assert_eq!(hierarchy.recipe().input.sample_rate, Some(8000));
    let [low, high, too_high] =
        [0, 1, 2].map(|index| hierarchy.preprocess(&sounds.read(index).unwrap()).unwrap());
    let middle = |sound: &Sample| ndarray::arr1(&sound.values()[500..7500]);
    assert_close(&middle(&high), &middle(&low), 0.03);
    assert_close(&middle(&too_high), &(middle(&low) * 0.0), 0.01);
}

#[test]
fn a_spectrogram_peaks_at_the_tone() {
    let folder = Folder::new();
    let sounds = open(&tone(&folder, "a.wav", 1000.0, [8000, 16, 1])).unwrap();
    let recipe = Recipe::from_toml(
        "[input]\nspectrogram = 64\n[[layer]]\nneurons = 1\npatch = 3\nsamples = 500",
    )
    .unwrap();
    let hierarchy =
        Hierarchy::from_bytes(&Hierarchy::train(&recipe, &sounds).unwrap().to_bytes()).unwrap();
    let spectrogram = hierarchy.preprocess(&sounds.read(0).unwrap()).unwrap();
    assert_eq!(
        (spectrogram.shape().to_vec(), hierarchy.field(1).unwrap().to_vec()),
        (vec![249, 33], vec![3, 33])
    );
    // A Hann window puts half the amplitude in each neighbouring bin.
    let expected = ndarray::Array1::from_shape_fn(33, |bin| {
        [1001f32.ln(), 501f32.ln()].get(bin.abs_diff(8)).copied().unwrap_or(0.0)
    });
    assert_close(&spectrogram.view().index_axis(Axis(0), 100), &expected.view().into_dyn(), 0.05);
}

#[test]
fn cifar_s_batches_are_colour_images_with_labels() {
    let (folder, planes) = (Folder::new(), [[255; 1024], [0; 1024], [51; 1024]].concat());
    folder.write("data_batch_1.bin", [&[3], &planes[..], &[9], &planes].concat());
    folder.write("test_batch.bin", [&[1, 77], &planes[..]].concat());
    folder.write("batches.meta.txt", "airplane\n");
    let data = folder.open().unwrap();
    assert_eq!(
        (data.training_part().len(), data.label(1), data.part(Part::Test).label(0)),
        (2, Some("9"), Some("77"))
    );
    assert_eq!(data.read(1).unwrap().values()[3..6], [1.0, 0.0, 0.2]);
    assert_refused(open(&folder.write("data_batch_2.bin", &planes)), &["data_batch_2.bin", "3073"]);
}
