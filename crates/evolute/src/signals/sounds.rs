//! Reads WAV files to one channel, one sample rate and one length.

use std::path::{Path, PathBuf};

use evolute_network::TensorShape;
use hound::{SampleFormat, WavReader, WavSpec};
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Async, FixedAsync, Resampler, SincInterpolationParameters};

use super::folder::{Decoded, commonest, decode_all, each, median};
use super::{MOST_VALUES, spelled};
use crate::Error;

/// A file has at most this many samples in each channel, also once it is resampled.
const MOST_SAMPLES: usize = 1 << 27;
const RATES: std::ops::RangeInclusive<u32> = 50..=1_000_000;
/// Unless a length is given, it is that of the longest sound, up to this many times the median.
const MOST_MEDIANS: usize = 3;

struct Header {
    spec: WavSpec,
    samples: usize,
}

impl Header {
    fn samples_at(&self, rate: u32) -> usize {
        (self.samples as u64 * u64::from(rate)).div_ceil(self.spec.sample_rate.into()) as usize
    }
}

pub(super) fn read(
    files: &[PathBuf],
    wanted: Option<TensorShape>,
    rate: Option<u32>,
) -> Result<Decoded, Error> {
    let headers = each(files, header)?;
    let rate = rate.unwrap_or_else(|| commonest(headers.iter().map(|header| header.spec.sample_rate)));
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
        let samples = resampled(decode(&files[index])?, headers[index].spec.sample_rate, rate)?;
        let kept = loudest(&samples, length);
        example[..kept.len()].copy_from_slice(kept);
        Ok(())
    })?;

    let seconds = format!("{:.3} s", length as f64 / f64::from(rate));
    let changes = [
        (
            headers.iter().filter(|header| header.spec.channels > 1).count(),
            "mixed",
            "to one channel".to_owned(),
        ),
        (
            headers.iter().filter(|header| header.spec.sample_rate != rate).count(),
            "resampled",
            format!("to {rate} Hz"),
        ),
        (lengths().filter(|own| *own < length).count(), "padded", format!("with silence to {seconds}")),
        (lengths().filter(|own| *own > length).count(), "cut", format!("to their loudest {seconds}")),
    ];
    let notes = changes.iter().filter(|(count, ..)| *count > 0);
    let notes =
        notes.map(|(count, verb, how)| format!("{verb} {count} of {} sounds {how}", files.len())).collect();
    Ok(Decoded { shape, values, sample_rate: Some(rate), notes })
}

fn damaged(fault: hound::Error) -> String {
    match fault {
        hound::Error::Unsupported => {
            "is a kind of WAV file that cannot be read: save it as PCM or as 32-bit floats".to_owned()
        }
        fault => format!("cannot be read as a WAV file: {fault}"),
    }
}

fn header(path: &Path) -> Result<Header, String> {
    let reader = WavReader::open(path).map_err(damaged)?;
    let spec = reader.spec();
    if !RATES.contains(&spec.sample_rate) {
        return Err(format!(
            "has {} samples a second, and the limits are {} and {}",
            spec.sample_rate,
            RATES.start(),
            RATES.end()
        ));
    }
    if reader.duration() == 0 {
        return Err("has no samples".to_owned());
    }
    Ok(Header { spec, samples: reader.duration() as usize })
}

/// Returns the mean of a file's channels.
fn decode(path: &Path) -> Result<Vec<f32>, String> {
    let reader = WavReader::open(path).map_err(damaged)?;
    let WavSpec { channels, bits_per_sample, sample_format, .. } = reader.spec();
    let full_scale = (f32::from(bits_per_sample) - 1.0).exp2();
    let samples: Result<Vec<f32>, _> = match sample_format {
        SampleFormat::Float => reader.into_samples().collect(),
        SampleFormat::Int => {
            reader.into_samples().map(|sample| sample.map(|level: i32| level as f32 / full_scale)).collect()
        }
    };
    let samples = samples.map_err(damaged)?;
    if samples.iter().any(|sample| !sample.is_finite()) {
        return Err("has a sample that is not finite".to_owned());
    }
    Ok(samples.chunks(channels.into()).map(|frame| frame.iter().sum::<f32>() / f32::from(channels)).collect())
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
