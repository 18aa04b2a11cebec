//! From colour images to planes of one sample a pixel.

use super::selection::Request;
use crate::Result;
use crate::error::ensure;
use crate::io::SampleType;

/// The shares of red, green and blue in grey, as JPEG and ITU-R BT.601 define it.
const GREY_SHARES: [f64; 3] = [0.299, 0.587, 0.114];

/// How the samples of a pixel become one.
#[derive(Clone, Copy)]
pub(super) struct Colours {
    /// With 2 or 4, the last is the opacity.
    pub samples_per_pixel: usize,
    /// The sample to keep, or else the grey value is computed.
    channel: Option<usize>,
    /// Whether a pixel with one clipped colour becomes the highest value. Mixed to grey, it would look sound to a tracker.
    keeps_clipping: bool,
}

impl Colours {
    /// The request's channel counts only if the image is in colour.
    pub fn new(samples_per_pixel: usize, request: Request) -> Result<Self> {
        let channel = if samples_per_pixel < 3 { Some(0) } else { request.selection.channel };
        ensure!(
            channel.is_none_or(|channel| channel < samples_per_pixel),
            InvalidSetting,
            "the channels of a colour image are 0 for red, 1 for green and 2 for blue"
        );
        Ok(Self { samples_per_pixel, channel, keeps_clipping: request.is_movie })
    }

    pub fn is_in_colour(self) -> bool {
        self.samples_per_pixel >= 3
    }

    /// Fills `plane` from `pixels`. Both are in this machine's byte order.
    pub fn reduce(self, pixels: &[u8], sample_type: SampleType, plane: &mut [u8]) -> Result<()> {
        let size = sample_type.size_bytes();
        let is_whole = sample_type.kind() != 'f';
        for (pixel, sample) in
            pixels.chunks_exact(self.samples_per_pixel * size).zip(plane.chunks_exact_mut(size))
        {
            let is_grey = || pixel[..2 * size] == pixel[size..3 * size];
            if let Some(channel) = self.channel.or_else(|| is_grey().then_some(0)) {
                sample.copy_from_slice(&pixel[channel * size..][..size]);
                continue;
            }
            let is_full = |colour: &[u8]| colour.iter().all(|&byte| byte == u8::MAX);
            if self.keeps_clipping
                && sample_type.kind() == 'u'
                && pixel.chunks_exact(size).take(3).any(is_full)
            {
                sample.fill(u8::MAX);
                continue;
            }
            let mut colour = [0.0; 3];
            sample_type.decode(pixel, &mut colour);
            let grey: f64 = colour.iter().zip(GREY_SHARES).map(|(value, share)| value * share).sum();
            ensure!(
                !matches!(sample_type, SampleType::U64 | SampleType::I64 | SampleType::F16),
                Unsupported,
                "colours of the type {sample_type} cannot be mixed to grey; choose a channel"
            );
            sample_type.encode(&[if is_whole { grey.round() } else { grey }], sample)?;
        }
        Ok(())
    }
}
