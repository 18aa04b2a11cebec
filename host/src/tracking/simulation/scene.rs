//! A field of view with beads in it.

use super::BeadShape;
use super::noise::ShotNoise;
use crate::Result;
use crate::error::ensure;
use crate::tracking::Pixel;

/// A pixel is integrated by the two-point Gauss rule along each axis.
const PIXEL_POINTS: [f64; 2] = [-0.288_675_134_594_812_9, 0.288_675_134_594_812_9];
const PROFILE_STEPS_PER_PX: f64 = 32.0;

/// A frame to be drawn: the light, and any number of beads. Where beads overlap, their patterns multiply.
#[derive(Clone, Debug)]
pub struct Scene {
    width: usize,
    height: usize,
    pub(super) photons: f64,
    light_gradient: [f64; 2],
    pub(super) beads: Vec<(BeadShape, [f64; 3])>,
}

impl Scene {
    /// The greatest width and height.
    pub const MAX_SIDE_PX: usize = 16_384;

    /// An evenly lit, empty frame with 5000 photons in each pixel.
    pub fn new(width: usize, height: usize) -> Result<Self> {
        let sides = 1..=Self::MAX_SIDE_PX;
        ensure!(
            sides.contains(&width) && sides.contains(&height),
            InvalidSetting,
            "a scene's sides must be in {sides:?}, not {width}×{height}"
        );
        Ok(Self { width, height, photons: 5000.0, light_gradient: [0.0; 2], beads: Vec::new() })
    }

    /// The mean number of photons in a background pixel in the middle of the frame, which sets the shot noise.
    #[must_use]
    pub fn with_photons(self, photons: f64) -> Self {
        Self { photons, ..self }
    }

    /// By what share the light grows from the left edge to the right, and from the top to the bottom.
    #[must_use]
    pub fn with_light_gradient(self, across: f64, down: f64) -> Self {
        Self { light_gradient: [across, down], ..self }
    }

    /// Adds a bead at x and y in pixels, and defocus z.
    #[must_use]
    pub fn with_bead(mut self, shape: BeadShape, position: [f64; 3]) -> Self {
        self.beads.push((shape, position));
        self
    }

    /// The pixels, row by row, with shot noise drawn from `seed`. The background averages `level`, and integer
    /// pixels saturate.
    pub fn render<P: Pixel>(&self, level: f64, seed: u64) -> Vec<P> {
        let (mut noise, gain) = (ShotNoise::new(seed), level / self.photons);
        self.light()
            .into_iter()
            .map(|light| P::from_level(noise.count(light * self.photons) * gain))
            .collect()
    }

    /// The pixels with no noise.
    pub fn render_noise_free<P: Pixel>(&self, level: f64) -> Vec<P> {
        self.light().into_iter().map(|light| P::from_level(light * level)).collect()
    }

    /// The light in each pixel, as a share of the background in the middle.
    pub(super) fn light(&self) -> Vec<f64> {
        let slope =
            |at: usize, size: usize, gradient: f64| gradient * ((at as f64 + 0.5) / size as f64 - 0.5);
        let [across, down] = self.light_gradient;
        let row = |y| {
            (0..self.width)
                .map(move |x| (1.0 + slope(x, self.width, across) + slope(y, self.height, down)).max(0.0))
        };
        let mut light: Vec<f64> = (0..self.height).flat_map(row).collect();
        self.beads.iter().for_each(|(shape, position)| self.draw(shape, *position, &mut light));
        light
    }

    fn draw(&self, shape: &BeadShape, [x, y, z]: [f64; 3], light: &mut [f64]) {
        let reach_px = shape.reach_px(z).min(2.0 * self.width.max(self.height) as f64);
        let steps = (reach_px * PROFILE_STEPS_PER_PX) as usize + 2;
        let profile: Vec<f64> =
            (0..steps).map(|step| shape.transmission(step as f64 / PROFILE_STEPS_PER_PX, z)).collect();
        let transmission = |dx: f64, dy: f64| {
            let index = (dx * dx + dy * dy).sqrt() * PROFILE_STEPS_PER_PX;
            let step = index as u32 as usize;
            match profile.get(step..step + 2) {
                Some(&[inner, outer]) => inner + (index - step as f64) * (outer - inner),
                _ => 1.0,
            }
        };
        let covered = |centre: f64, size: usize| {
            (centre - reach_px) as usize..((centre + reach_px + 1.0) as usize).min(size)
        };
        for row in covered(y, self.height) {
            for column in covered(x, self.width) {
                let [dx, dy] = [column as f64 - x, row as f64 - y];
                let sum: f64 = PIXEL_POINTS
                    .iter()
                    .map(|v| PIXEL_POINTS.iter().map(|u| transmission(dx + u, dy + v)).sum::<f64>())
                    .sum();
                light[row * self.width + column] *= sum / 4.0;
            }
        }
    }
}
