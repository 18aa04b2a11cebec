//! The background that stays with the camera: dirt in the light's path, and the pixels' own gains.

use super::noise::ShotNoise;

/// The deviation of the blur that makes the texture. That of real microscopes is about so fine.
const TEXTURE_PX: f64 = 3.0;
const BLUR_RADIUS_PX: usize = 9;

#[derive(Clone, Copy, Debug)]
pub(super) struct Dirt {
    pub texture: f64,
    pub grain: f64,
    pub seed: u64,
}

impl Dirt {
    /// Multiplies the light in a frame. The dirt is fixed to the frame's middle, so a larger frame shows more of it.
    pub fn darken(&self, light: &mut [f64], width: usize) {
        let height = light.len() / width;
        let white_noise = |layer: u64, margin_px: usize| -> Vec<f64> {
            let from_middle = move |size: usize| {
                (0..size + 2 * margin_px)
                    .map(move |index| index.wrapping_sub(size / 2 + margin_px) as u64 & 0xffff)
            };
            let places = from_middle(height).flat_map(|y| from_middle(width).map(move |x| y << 16 | x));
            let first_seed = fastrand::Rng::with_seed(self.seed).u64(..) ^ layer << 32;
            places
                .map(|place| ShotNoise::new(fastrand::Rng::with_seed(first_seed ^ place).u64(..)).normal())
                .collect()
        };
        let bell = |tap: usize| (-0.5 * ((tap as f64 - BLUR_RADIUS_PX as f64) / TEXTURE_PX).powi(2)).exp();
        let taps: Vec<f64> = (0..=2 * BLUR_RADIUS_PX).map(bell).collect();
        // Blurring along both axes multiplies the deviation by this.
        let gain: f64 = taps.iter().map(|tap| tap * tap).sum();
        let blur = |values: &[f64], stride: usize| -> f64 {
            values.iter().step_by(stride).zip(&taps).map(|(value, tap)| value * tap).sum()
        };
        let rows = white_noise(0, BLUR_RADIUS_PX);
        let rows = rows.chunks_exact(width + 2 * BLUR_RADIUS_PX);
        let across: Vec<f64> = rows.flat_map(|row| (0..width).map(|x| blur(&row[x..], 1))).collect();
        for (index, (light, own_gain)) in light.iter_mut().zip(white_noise(1, 0)).enumerate() {
            let texture = blur(&across[index..], width) / gain;
            *light *= ((1.0 + self.texture * texture) * (1.0 + self.grain * own_gain)).max(0.0);
        }
    }
}
