//! WAV and FLAC.

use std::fs::File;
use std::path::Path;

use symphonia::core::codecs::audio::AudioDecoderOptions;
use symphonia::core::errors::Error as SoundError;
use symphonia::core::formats::TrackType;
use symphonia::core::io::MediaSourceStream;

use super::picture::Failure;
use super::stored::StoredArray;
use crate::error::{Error, Result};
use crate::limits;
use crate::signal::Sample;

/// A sound with all its channels, in [-1, 1].
pub(super) fn read(path: &Path) -> Result<StoredArray> {
    let file = File::open(path).map_err(Error::reading(path))?;
    decode(file)
        .map_err(|failure| Error::file(path, format!("cannot be read as WAV or FLAC: {failure}")))
}

fn decode(file: File) -> Result<StoredArray, Failure> {
    let stream = MediaSourceStream::new(Box::new(file), Default::default());
    let mut format = symphonia::default::get_probe().probe(
        &Default::default(),
        stream,
        Default::default(),
        Default::default(),
    )?;
    let track = format.default_track(TrackType::Audio).ok_or("it has no sound")?.clone();
    let parameters = track
        .codec_params
        .as_ref()
        .and_then(|parameters| parameters.audio())
        .ok_or("it has no sound")?;
    let (rate, channels) =
        parameters.sample_rate.zip(parameters.channels.as_ref()).ok_or("it has no sample rate")?;
    let channels = channels.count().max(1);
    let mut decoder = symphonia::default::get_codecs()
        .make_audio_decoder(parameters, &AudioDecoderOptions::default())?;

    let mut values: Vec<f32> = Vec::new();
    loop {
        let packet = match format.next_packet() {
            Ok(Some(packet)) => packet,
            Ok(None) => break,
            // Whether the end came too soon is judged below.
            Err(SoundError::IoError(error))
                if error.kind() == std::io::ErrorKind::UnexpectedEof =>
            {
                break;
            }
            Err(error) => return Err(error.into()),
        };
        let (decoded, start) = (decoder.decode(&packet)?, values.len());
        if start + decoded.samples_interleaved() > limits::SAMPLE_VALUES {
            return Err(format!(
                "it has more than {} values; cut it into parts",
                limits::SAMPLE_VALUES
            )
            .into());
        }
        values.resize(start + decoded.samples_interleaved(), 0.0);
        decoded.copy_to_slice_interleaved(&mut values[start..]);
    }
    let steps = values.len() / channels;
    // A program that writes to a pipe does not know the length, and claims gigabytes.
    if let Some(stated) = track
        .num_frames
        .filter(|&stated| (steps as u64) < stated && stated * (channels as u64) < 1 << 28)
    {
        return Err(format!("it is cut short, with {steps} of its {stated} samples").into());
    }
    let sound = ndarray::ArrayView2::from_shape((steps, channels), &values)?;
    let sound = Sample::new(sound)
        .and_then(|sound| sound.with_sample_rate(rate))
        .map_err(Error::problem)?;
    Ok(StoredArray::of_floats(sound.shape(), 1, sound.values()))
}
