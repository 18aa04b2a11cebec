//! Centres of radial symmetry. Bright or dark, in focus or not, a bead's gradients all point at its centre.

use super::image::Image;

/// Peaks of the vote below this share of the highest are not examined.
const LEAST_VOTE_SHARE: f32 = 0.02;
/// A pattern's radius holds this share of its symmetric energy.
const ENERGY_SHARE_IN_RADIUS: f32 = 0.95;

/// A round pattern.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pattern {
    pub x: f32,
    pub y: f32,
    pub radius_px: f32,
    /// The energy of the part of the gradients that is radial and the same at all angles.
    pub energy: f32,
    /// That energy as a share of all that is not noise, within the radius.
    pub symmetry: f32,
    /// The energy of the radial part that is the same on opposite sides but not at all angles, as a share of the symmetric one.
    pub elongation: f32,
    /// The symmetric energy over what noise alone would give.
    pub significance: f32,
}

impl Pattern {
    pub fn distance_px(&self, other: &Self) -> f32 {
        ((self.x - other.x).powi(2) + (self.y - other.y).powi(2)).sqrt()
    }
}

/// The gradients of a frame, less those of the lighting.
pub(super) struct Gradients {
    slopes: [Image; 2],
    /// The variance that noise gives each slope.
    noise: f32,
    smoothing_px: f32,
    /// The largest radius of a pattern.
    reach_px: usize,
}

impl Gradients {
    pub fn new(frame: &Image, reach_px: usize) -> Self {
        let smoothing_px = (reach_px as f32 / 40.0).max(1.0);
        let smooth = frame.cleaned().smoothed(smoothing_px);
        // Near the border there is less to smooth with, so the noise is higher than we reckon.
        let slopes = smooth
            .gradient()
            .map(|slope| slope.less_local_mean(reach_px).without_border(2 * smoothing_px as usize));
        let mut energies: Vec<_> =
            slopes[0].values.iter().zip(&slopes[1].values).map(|(x, y)| x * x + y * y).collect();
        // Padding and saturated areas have no noise, and say nothing about that of the rest.
        let is_flat = |index: usize| {
            let (x, y) = (index % frame.width, index / frame.width);
            frame.around(x, y, 1).all(|value| value == frame.at(x, y))
        };
        let mut index = 0..;
        energies.retain(|_| !index.next().is_some_and(is_flat));
        // The lower quartile is little raised by beads. For noise it is 2 ln(4/3) variances.
        let quartile = energies.len() / 4;
        let noise = if energies.is_empty() {
            1.0
        } else {
            *energies.select_nth_unstable_by(quartile, f32::total_cmp).1 / 0.575
        };
        Self { slopes, noise: noise.max(1e-10), smoothing_px, reach_px }
    }

    /// The pattern about each point at which many gradients point.
    pub fn patterns(&self) -> Vec<Pattern> {
        let votes = self.votes().smoothed(1.5 * self.smoothing_px);
        let least = LEAST_VOTE_SHARE * votes.values.iter().copied().fold(0.0, f32::max);
        let pixels = (0..votes.height).flat_map(|y| (0..votes.width).map(move |x| (x, y)));
        let is_peak = |&(x, y): &(usize, usize)| {
            votes.at(x, y) > least && votes.around(x, y, 3).all(|other| other <= votes.at(x, y))
        };
        let vertex = |before: f32, peak: f32, after: f32| match before + after - 2.0 * peak {
            curvature if curvature < 0.0 => 0.5 * (before - after) / curvature,
            _ => 0.0,
        };
        let examine = |(x, y): (usize, usize)| {
            let (right, below) = ((x + 1).min(votes.width - 1), (y + 1).min(votes.height - 1));
            let dx = vertex(votes.at(x.saturating_sub(1), y), votes.at(x, y), votes.at(right, y));
            let dy = vertex(votes.at(x, y.saturating_sub(1)), votes.at(x, y), votes.at(x, below));
            self.pattern_at(x as f32 + dx, y as f32 + dy)
        };
        pixels.filter(is_peak).map(examine).collect()
    }

    /// Each gradient above the noise adds its size to the pixels on its line.
    fn votes(&self) -> Image {
        let Image { width, height, .. } = self.slopes[0];
        let mut votes = Image { width, height, values: vec![0.0; width * height] };
        let reach = self.reach_px as i32;
        for (index, (&along_x, &along_y)) in
            self.slopes[0].values.iter().zip(&self.slopes[1].values).enumerate()
        {
            let size = (along_x * along_x + along_y * along_y).sqrt();
            let weight = size - 2.0 * self.noise.sqrt();
            if weight <= 0.0 {
                continue;
            }
            let (start_x, start_y) = ((index % width) as f32 + 0.5, (index / width) as f32 + 0.5);
            let (step_x, step_y) = (along_x / size, along_y / size);
            for step in -reach..=reach {
                let (x, y) = (start_x + step as f32 * step_x, start_y + step as f32 * step_y);
                if x >= 0.0 && y >= 0.0 && (x as usize) < width && (y as usize) < height {
                    votes.values[y as usize * width + x as usize] += weight;
                }
            }
        }
        votes
    }

    fn pattern_at(&self, x: f32, y: f32) -> Pattern {
        #[derive(Clone, Copy, Default)]
        struct Ring {
            pixels: f32,
            outward: f32,
            /// Weighted by the cosine and the sine of twice the angle.
            outward_by_axis: [f32; 2],
            energy: f32,
            sideways_energy: f32,
        }
        let mut rings = vec![Ring::default(); self.reach_px];
        let reach = self.reach_px as f32;
        let span = |middle: f32, length: usize| {
            (middle - reach) as usize..((middle + reach) as usize + 1).min(length)
        };
        for row in span(y, self.slopes[0].height) {
            for column in span(x, self.slopes[0].width) {
                let (dx, dy) = (column as f32 - x, row as f32 - y);
                let radius = (dx * dx + dy * dy).sqrt().max(1e-3);
                let Some(ring) = rings.get_mut(radius as usize) else { continue };
                let [along_x, along_y] = self.slopes.each_ref().map(|slope| slope.at(column, row));
                ring.pixels += 1.0;
                let outward = (along_x * dx + along_y * dy) / radius;
                ring.outward += outward;
                ring.outward_by_axis[0] += outward * (dx * dx - dy * dy) / (radius * radius);
                ring.outward_by_axis[1] += outward * 2.0 * dx * dy / (radius * radius);
                ring.energy += along_x * along_x + along_y * along_y;
                ring.sideways_energy += ((along_y * dx - along_x * dy) / radius).powi(2);
            }
        }
        // Smoothing makes the noise of about this many neighbours on a ring alike.
        let ring_noise = self.noise * 3.5 * self.smoothing_px;
        // Weighting by each ring's own symmetry keeps the rings that cross a neighbour from counting.
        let symmetric = |ring: &Ring| (ring.outward.powi(2) / ring.pixels.max(1.0) - ring_noise).max(0.0);
        let above_noise = |ring: &Ring| (ring.energy - 2.0 * self.noise * ring.pixels).max(symmetric(ring));
        let own = |ring: &Ring| symmetric(ring).powi(2) / ring.energy.max(f32::MIN_POSITIVE);
        let mut remaining = ENERGY_SHARE_IN_RADIUS * rings.iter().map(own).sum::<f32>();
        let last = rings.iter().position(|ring| {
            remaining -= own(ring);
            remaining <= 0.0
        });
        let inner = &rings[..last.map_or(rings.len(), |last| last + 1)];
        let energy: f32 = inner.iter().map(symmetric).sum();
        let elongated = |ring: &Ring| {
            let [along, across] = ring.outward_by_axis;
            2.0 * ((along * along + across * across) / ring.pixels.max(1.0) - ring_noise)
        };
        // Noise is not the same all over a frame. A round pattern has no slope along its rings, so that shows it.
        let mut sideways: Vec<_> =
            rings.iter().map(|ring| ring.sideways_energy / ring.pixels.max(1.0)).collect();
        let excess_noise =
            (*sideways.select_nth_unstable_by(rings.len() / 2, f32::total_cmp).1 / self.noise).max(1.0);
        Pattern {
            x,
            y,
            radius_px: inner.len() as f32,
            energy,
            symmetry: energy / inner.iter().map(above_noise).sum::<f32>().max(f32::MIN_POSITIVE),
            elongation: inner.iter().map(elongated).sum::<f32>().max(0.0) / energy.max(f32::MIN_POSITIVE),
            significance: energy / (excess_noise * ring_noise * (inner.len() as f32).sqrt()),
        }
    }
}
