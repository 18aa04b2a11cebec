//! A field of view with beads in it.

use std::f64::consts::TAU;

use super::BeadShape;
use super::dirt::Dirt;
use super::noise::ShotNoise;
use super::shape::{Model, RoundShape};
use crate::Result;
use crate::error::ensure;
use crate::tracking::Pixel;

/// A pixel is integrated by the two-point Gauss rule along each axis.
const PIXEL_POINTS: [f64; 2] = [-0.288_675_134_594_812_9, 0.288_675_134_594_812_9];
const PROFILE_STEPS_PER_PX: f64 = 32.0;
/// A moving bead is drawn once for each pixel of its way, but at most this often.
const MOST_BLUR_STEPS: usize = 32;

/// A frame to be drawn: the light, and any number of beads. Where beads overlap, their patterns multiply.
#[derive(Clone, Debug)]
pub struct Scene {
    width: usize,
    height: usize,
    pub(super) photons: f64,
    light_gradient: [f64; 2],
    vignetting: f64,
    fringes: Vec<Fringes>,
    dirt: Option<Dirt>,
    motion_px: [f64; 2],
    pub(super) beads: Vec<(BeadShape, [f64; 3])>,
}

#[derive(Clone, Copy, Debug)]
struct Fringes {
    contrast: f64,
    cycles_per_px: [f64; 2],
    phase_rad: f64,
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
        Ok(Self {
            width,
            height,
            photons: 5000.0,
            light_gradient: [0.0; 2],
            vignetting: 0.0,
            fringes: Vec::new(),
            dirt: None,
            motion_px: [0.0; 2],
            beads: Vec::new(),
        })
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

    /// By what share the light falls from the middle to the corners, with the square of the distance.
    #[must_use]
    pub fn with_vignetting(self, vignetting: f64) -> Self {
        Self { vignetting, ..self }
    }

    /// Adds straight interference fringes, which change the light by up to `contrast` either way. They lie across
    /// `direction_rad`, and have `phase_rad` at the first pixel.
    #[must_use]
    pub fn with_fringes(mut self, contrast: f64, period_px: f64, direction_rad: f64, phase_rad: f64) -> Self {
        let (sin, cos) = direction_rad.sin_cos();
        self.fringes.push(Fringes { contrast, cycles_per_px: [cos / period_px, sin / period_px], phase_rad });
        self
    }

    /// Adds a background that stays with the camera, drawn from `seed`: a blotchy `texture`, and a `grain` from pixel to
    /// pixel. Both are root mean squares, as shares of the light. Real microscopes have about 0.03 and 0.01.
    #[must_use]
    pub fn with_dirt(self, texture: f64, grain: f64, seed: u64) -> Self {
        Self { dirt: Some(Dirt { texture, grain, seed }), ..self }
    }

    /// How far the beads move during the exposure. Their positions are those at its middle.
    #[must_use]
    pub fn with_motion_blur(self, across_px: f64, down_px: f64) -> Self {
        Self { motion_px: [across_px, down_px], ..self }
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
        let steps = (self.motion_px[0].hypot(self.motion_px[1]).ceil() as usize).clamp(1, MOST_BLUR_STEPS);
        let mut light = self.beads_at(0.5 / steps as f64 - 0.5);
        for step in 1..steps {
            let later = self.beads_at((step as f64 + 0.5) / steps as f64 - 0.5);
            light.iter_mut().zip(later).for_each(|(sum, share)| *sum += share);
        }
        for (y, row) in light.chunks_exact_mut(self.width).enumerate() {
            for (x, light) in row.iter_mut().enumerate() {
                *light *= self.illumination(x as f64, y as f64) / steps as f64;
            }
        }
        if let Some(dirt) = &self.dirt {
            dirt.darken(&mut light, self.width);
        }
        light
    }

    fn illumination(&self, x: f64, y: f64) -> f64 {
        let across = (x + 0.5) / self.width as f64 - 0.5;
        let down = (y + 0.5) / self.height as f64 - 0.5;
        let sloped = 1.0 + self.light_gradient[0] * across + self.light_gradient[1] * down;
        let vignetted = 1.0 - 2.0 * self.vignetting * (across * across + down * down);
        let fringe = |&Fringes { contrast, cycles_per_px, phase_rad }: &Fringes| {
            1.0 + contrast * (TAU * (cycles_per_px[0] * x + cycles_per_px[1] * y) + phase_rad).cos()
        };
        (sloped.max(0.0) * vignetted * self.fringes.iter().map(fringe).product::<f64>()).max(0.0)
    }

    /// The share of the light that the beads let through, at a `time` from -0.5 to 0.5 of the exposure.
    fn beads_at(&self, time: f64) -> Vec<f64> {
        let mut light = vec![1.0; self.width * self.height];
        for &(BeadShape { model, contrast }, [x, y, z]) in &self.beads {
            let position = [x + time * self.motion_px[0], y + time * self.motion_px[1], z];
            match model {
                Model::Round(shape) => self.draw_round(&shape, contrast, position, &mut light),
                Model::Sphere { radius_um, optics } => {
                    optics.draw_sphere(
                        radius_um,
                        position,
                        [self.width, self.height],
                        |column, row, intensity| {
                            light[row * self.width + column] *= (1.0 + contrast * (intensity - 1.0)).max(0.0);
                        },
                    );
                }
            }
        }
        light
    }

    fn draw_round(&self, shape: &RoundShape, contrast: f64, [x, y, z]: [f64; 3], light: &mut [f64]) {
        let reach_px = shape.reach_px(z).min(2.0 * self.width.max(self.height) as f64);
        let steps = (reach_px * PROFILE_STEPS_PER_PX) as usize + 2;
        let profile: Vec<f64> = (0..steps)
            .map(|step| (1.0 + contrast * shape.departure(step as f64 / PROFILE_STEPS_PER_PX, z)).max(0.0))
            .collect();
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
