//! Reads WAV files to one channel, one sample rate and one length.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use evolute_network::TensorShape;
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Async, FixedAsync, Resampler, SincInterpolationParameters};
use symphonia::core::audio::SampleBuffer;
use symphonia::core::codecs::Decoder;
use symphonia::core::errors::Error as Fault;
use symphonia::core::formats::FormatReader;
use symphonia::core::io::MediaSourceStream;
use symphonia::default::codecs::PcmDecoder;
use symphonia::default::formats::WavReader;

use super::folder::{Decoded, commonest, decode_all, each, median};
use super::{MOST_VALUES, spelled};
use crate::Error;

/// A file has at most this many samples in each channel, also once it is resampled.
const MOST_SAMPLES: usize = 1 << 27;
const RATES: std::ops::RangeInclusive<u32> = 50..=1_000_000;
/// Unless a length is given, it is that of the longest sound, up to this many times the median.
const MOST_MEDIANS: usize = 3;

struct Header {
    rate: u32,
    channels: usize,
    samples: usize,
    /// If not, the samples are as many as the file has room for.
    is_stated: bool,
}

impl Header {
    fn samples_at(&self, rate: u32) -> usize {
        (self.samples as u64 * u64::from(rate)).div_ceil(self.rate.into()) as usize
    }
}

pub(super) fn read(
    files: &[PathBuf],
    wanted: Option<TensorShape>,
    rate: Option<u32>,
) -> Result<Decoded, Error> {
    let headers = each(files, |file| Ok(open(file)?.1))?;
    let rate = rate.unwrap_or_else(|| commonest(headers.iter().map(|header| header.rate)));
    let lengths = || headers.iter().map(|header| header.samples_at(rate));
    if let Some((file, length)) = files.iter().zip(lengths()).find(|(_, length)| *length > MOST_SAMPLES) {
        return Err(Error::Table(format!(
            "{}: has {length} samples at {rate} Hz, and the limit is {MOST_SAMPLES}",
            file.display()
        )));
    }
    let usual = lengths().max().unwrap_or(0).min(MOST_MEDIANS * median(lengths())).min(MOST_VALUES);
    let shape = wanted.unwrap_or(TensorShape { height: 1, width: usual, channels: 1 });
    let length = shape.width;
    if shape.size() != length {
        return Err(Error::Table(format!(
            "{} is a sound, which has only a length, and the shape is {}",
            files[0].display(),
            spelled(shape)
        )));
    }
    let values = decode_all(files, shape, |index, example| {
        let samples = resampled(decode(&files[index])?, headers[index].rate, rate)?;
        let kept = loudest(&samples, length);
        example[..kept.len()].copy_from_slice(kept);
        Ok(())
    })?;

    let seconds = format!("{:.3} s", length as f64 / f64::from(rate));
    let changes = [
        (headers.iter().filter(|header| header.channels > 1).count(), "mixed", "to one channel".to_owned()),
        (headers.iter().filter(|header| header.rate != rate).count(), "resampled", format!("to {rate} Hz")),
        (lengths().filter(|own| *own < length).count(), "padded", format!("with silence to {seconds}")),
        (lengths().filter(|own| *own > length).count(), "cut", format!("to their loudest {seconds}")),
    ];
    let notes = changes.iter().filter(|(count, ..)| *count > 0);
    let notes =
        notes.map(|(count, verb, how)| format!("{verb} {count} of {} sounds {how}", files.len())).collect();
    Ok(Decoded { shape, values, sample_rate: Some(rate), notes })
}

fn damaged(fault: impl std::fmt::Display) -> String {
    format!("cannot be read as a WAV file: {fault}")
}

fn open(path: &Path) -> Result<(WavReader, Header), String> {
    /// A program that wrote to a pipe could not go back to the header, and left about this size there.
    const UNKNOWN_BYTES: u64 = 0x7fff_0000;
    let file = std::fs::File::open(path).map_err(damaged)?;
    let bytes = file.metadata().map_err(damaged)?.len();
    // The library panics at some faults in a header.
    let opened = std::panic::catch_unwind(|| {
        WavReader::try_new(MediaSourceStream::new(Box::new(file), Default::default()), &Default::default())
    });
    let reader = opened.map_err(|_| damaged("its header is not sound"))?.map_err(damaged)?;
    let track = &reader.tracks()[0].codec_params;
    let (rate, channels) =
        (track.sample_rate.unwrap_or(0), track.channels.map_or(1, |channels| channels.count().max(1)));
    if !RATES.contains(&rate) {
        return Err(format!(
            "has {rate} samples a second, and the limits are {} and {}",
            RATES.start(),
            RATES.end()
        ));
    }
    let frame_bytes = channels as u64 * u64::from(track.bits_per_sample.unwrap_or(8).div_ceil(8).max(1));
    let stated = track
        .n_frames
        .filter(|frames| frames.saturating_mul(frame_bytes) < UNKNOWN_BYTES || bytes > UNKNOWN_BYTES);
    let samples = stated.unwrap_or(bytes / frame_bytes) as usize;
    if samples == 0 {
        return Err("has no samples".to_owned());
    }
    Ok((reader, Header { rate, channels, samples, is_stated: stated.is_some() }))
}

/// Returns the mean of a file's channels.
fn decode(path: &Path) -> Result<Vec<f32>, String> {
    let (mut reader, header) = open(path)?;
    let unreadable = |fault| format!("is a kind of WAV file that cannot be read ({fault}): save it as PCM");
    let mut decoder =
        PcmDecoder::try_new(&reader.tracks()[0].codec_params, &Default::default()).map_err(unreadable)?;
    let mut samples = Vec::new();
    loop {
        let packet = match reader.next_packet() {
            Err(Fault::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => break,
            packet => packet.map_err(damaged)?,
        };
        let decoded = decoder.decode(&packet).map_err(damaged)?;
        let mut frames = SampleBuffer::<f32>::new(decoded.capacity() as u64, *decoded.spec());
        frames.copy_interleaved_ref(decoded);
        samples.extend(
            frames
                .samples()
                .chunks(header.channels)
                .map(|frame| frame.iter().sum::<f32>() / header.channels as f32),
        );
    }
    if samples.is_empty() || (header.is_stated && samples.len() < header.samples) {
        return Err(damaged(format!("it ends after {} of its {} samples", samples.len(), header.samples)));
    }
    if samples.iter().any(|sample| !sample.is_finite()) {
        return Err("has a sample that is not finite".to_owned());
    }
    Ok(samples)
}

fn resampled(samples: Vec<f32>, from: u32, to: u32) -> Result<Vec<f32>, String> {
    const CHUNK: usize = 1024;
    if from == to {
        return Ok(samples);
    }
    let resample = || -> Result<_, Box<dyn std::error::Error>> {
        let ratio = f64::from(to) / f64::from(from);
        let mut resampler = Async::new_sinc(
            ratio,
            1.0,
            &SincInterpolationParameters::default(),
            CHUNK,
            1,
            FixedAsync::Input,
        )?;
        Ok(resampler
            .process_all(&InterleavedSlice::new(&samples, 1, samples.len())?, samples.len(), None)?
            .take_data())
    };
    resample().map_err(|fault| format!("cannot be resampled from {from} to {to} Hz: {fault}"))
}

/// Returns the stretch of at most this `length` that has the most energy.
fn loudest(samples: &[f32], length: usize) -> &[f32] {
    let (mut gain, mut most, mut start) = (0.0, 0.0, 0);
    for (index, (leaving, entering)) in samples.iter().zip(samples.iter().skip(length)).enumerate() {
        gain += f64::from(*entering).powi(2) - f64::from(*leaving).powi(2);
        if gain > most {
            (most, start) = (gain, index + 1);
        }
    }
    &samples[start..samples.len().min(start + length)]
}
