//! The radial profiles of a bead in a stack: summed for each plane, and then averaged.

use beadvox_gpu::tracking::depth::note;

use super::normalise;
use super::table::Notes;

/// A ring that some good plane saw less of than this is not used.
const LEAST_COVERAGE: f32 = 1e-3;

/// One bead at one plane. Empty until it has been found there.
#[derive(Clone, Default)]
pub(super) struct Sums {
    /// For each ring, the sums of its coverage times its value, and of its coverage.
    pub rings: Vec<[f32; 2]>,
    /// The sums of the frames' notes.
    pub notes: Notes,
    /// The sums of the bead's x and y.
    pub place: [f64; 2],
    pub frames: f32,
}

impl Sums {
    pub fn add(&mut self, other: &Self) {
        self.rings.resize(self.rings.len().max(other.rings.len()), [0.0; 2]);
        for (sums, [value, coverage]) in self.rings.iter_mut().zip(&other.rings) {
            *sums = [sums[0] + value, sums[1] + coverage];
        }
        self.notes = std::array::from_fn(|note| self.notes[note] + other.notes[note]);
        self.place = [0, 1].map(|axis| self.place[axis] + other.place[axis]);
        self.frames += other.frames;
    }
}

/// One bead's part of a radial table.
#[derive(Clone, Default)]
pub(super) struct BeadProfiles {
    /// Normalised, by plane and ring. NaN at a plane where it was not found.
    pub profiles: Vec<f32>,
    /// By ring.
    pub coverage: Vec<f32>,
    /// By plane.
    pub notes: Vec<Notes>,
    /// Its mean x and y.
    pub place: Option<[f64; 2]>,
}

impl BeadProfiles {
    pub fn new(by_plane: &[&Sums], ring_sizes: &[f32]) -> Self {
        let seen: Vec<&Sums> = by_plane.iter().copied().filter(|sums| sums.frames > 0.0).collect();
        let frames: f64 = seen.iter().map(|sums| f64::from(sums.frames)).sum();
        let place = [0, 1].map(|axis| seen.iter().map(|sums| sums.place[axis]).sum::<f64>() / frames);
        let ring_coverage = |ring: usize| {
            let shares = seen.iter().map(|sums| sums.rings[ring][1] / sums.frames);
            let is_covered = !seen.is_empty() && shares.clone().all(|share| share >= LEAST_COVERAGE);
            if is_covered { (shares.sum::<f32>() / seen.len() as f32).min(1.0) } else { 0.0 }
        };
        let coverage: Vec<f32> = (0..ring_sizes.len()).map(ring_coverage).collect();
        let weights: Vec<f32> = coverage.iter().zip(ring_sizes).map(|(share, size)| share * size).collect();
        let (mut profiles, mut notes) = (vec![f32::NAN; by_plane.len() * ring_sizes.len()], Vec::new());
        for (profile, sums) in profiles.chunks_exact_mut(ring_sizes.len()).zip(by_plane) {
            for (mean, [sum, weight]) in profile.iter_mut().zip(&sums.rings) {
                *mean = sum / weight.max(f32::MIN_POSITIVE);
            }
            let mut means = sums.notes.map(|sum| sum / sums.frames);
            means[note::CONTRAST as usize] *= normalise(profile, &weights);
            notes.push(means);
        }
        Self { profiles, coverage, notes, place: place.iter().all(|at| at.is_finite()).then_some(place) }
    }
}
