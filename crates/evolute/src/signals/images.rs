//! Reads PNG and JPEG files to one size.

use std::path::{Path, PathBuf};

use evolute_network::TensorShape;
use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageReader};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::folder::{Decoded, decode_all, each, median};
use super::spelled;
use crate::Error;

const MOST_PIXELS: u64 = 64_000_000;
/// Unless a shape is given, images are made smaller until their longer side is at most this.
const LONGEST_SIDE: usize = 128;
const WHITE: f32 = 255.0;

/// This is an image as a viewer shows it.
struct Header {
    height: usize,
    width: usize,
    has_colour: bool,
}

pub(super) fn read(files: &[PathBuf], wanted: Option<TensorShape>) -> Result<Decoded, Error> {
    let headers = each(files, header)?;
    let shape = wanted.unwrap_or_else(|| usual_shape(&headers));
    if ![1, 3].contains(&shape.channels) || (wanted.is_some() && shape.height == 1) {
        return Err(Error::Table(format!(
            "{} is an image, which has a height, a width and 1 or 3 channels, and the shape is {}",
            files[0].display(),
            spelled(shape)
        )));
    }
    let values = decode_all(files, shape, |index, example| decode(&files[index], shape, example))?;
    let mut notes = Vec::new();
    let resized =
        headers.iter().filter(|header| (header.height, header.width) != (shape.height, shape.width)).count();
    if resized > 0 {
        notes.push(format!(
            "resized {resized} of {} images to {} pixels high and {} wide",
            files.len(),
            shape.height,
            shape.width
        ));
    }
    let coloured = headers.iter().filter(|header| header.has_colour).count();
    if coloured > 0 && shape.channels == 1 {
        notes
            .push(format!("made {coloured} of {} images grey, since the shape has one channel", files.len()));
    }
    Ok(Decoded { shape, values, sample_rate: None, notes })
}

fn usual_shape(headers: &[Header]) -> TensorShape {
    let sides = [
        median(headers.iter().map(|header| header.height)),
        median(headers.iter().map(|header| header.width)),
    ];
    let longest = sides[0].max(sides[1]).max(LONGEST_SIDE);
    let [height, width] = sides.map(|side| (side * LONGEST_SIDE).div_ceil(longest));
    TensorShape {
        height,
        width,
        channels: if headers.iter().any(|header| header.has_colour) { 3 } else { 1 },
    }
}

fn damaged(fault: impl std::fmt::Display) -> String {
    format!("cannot be read as an image: {}", fault.to_string().trim_end())
}

/// Returns the decoder of a file, and how the camera was held.
fn open(path: &Path) -> Result<(impl ImageDecoder, Orientation), String> {
    let reader = ImageReader::open(path).and_then(ImageReader::with_guessed_format).map_err(damaged)?;
    let mut decoder = reader.into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    if !(1..=MOST_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
        return Err(format!(
            "is {width} pixels wide and {height} high, and the limit is {MOST_PIXELS} pixels"
        ));
    }
    let orientation = decoder.orientation().map_err(damaged)?;
    Ok((decoder, orientation))
}

fn header(path: &Path) -> Result<Header, String> {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    let (decoder, orientation) = open(path)?;
    let (mut width, mut height) = decoder.dimensions();
    if matches!(orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH) {
        (width, height) = (height, width);
    }
    Ok(Header {
        height: height as usize,
        width: width as usize,
        has_colour: decoder.color_type().has_color(),
    })
}

/// Refuses a JPEG file that was cut short, whose missing part the usual decoder would fill with grey.
fn check_whole(path: &Path) -> Result<(), String> {
    const START: [u8; 2] = [0xff, 0xd8];
    const END: [u8; 2] = [0xff, 0xd9];
    let bytes = std::fs::read(path).map_err(damaged)?;
    // Some cameras put more after the end.
    if bytes.starts_with(&START) && !bytes.ends_with(&END) {
        let options = DecoderOptions::default()
            .set_strict_mode(true)
            .set_max_width(usize::MAX)
            .set_max_height(usize::MAX);
        JpegDecoder::new_with_options(ZCursor::new(&bytes), options).decode().map_err(damaged)?;
    }
    Ok(())
}

fn decode(path: &Path, shape: TensorShape, example: &mut [f32]) -> Result<(), String> {
    /// These are the weights of ITU-R BT.601, by which Pillow and OpenCV make an image grey too.
    const LUMA: [f32; 3] = [0.299, 0.587, 0.114];
    check_whole(path)?;
    let (decoder, orientation) = open(path)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    image.apply_orientation(orientation);
    let image =
        image.resize_exact(shape.width as u32, shape.height as u32, FilterType::Triangle).into_rgba16();
    for (values, pixel) in example.chunks_mut(shape.channels).zip(image.pixels()) {
        let [red, green, blue, opacity] =
            pixel.0.map(|level| f32::from(level) / (f32::from(u16::MAX) / WHITE));
        // Against grey, a drawing on a clear ground shows whether it is in black or in white.
        let colour = [red, green, blue].map(|level| level + (0.5 * WHITE - level) * (1.0 - opacity / WHITE));
        match values {
            [grey] => {
                *grey = colour[1] + LUMA[0] * (colour[0] - colour[1]) + LUMA[2] * (colour[2] - colour[1])
            }
            _ => values.copy_from_slice(&colour),
        }
    }
    Ok(())
}
