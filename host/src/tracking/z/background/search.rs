//! The search for the two backgrounds, by L-BFGS on their Fourier transforms.
//!
//! Were every frame to see the whole grid, and its bead's place known, each spatial frequency would be a problem of two unknowns.
//! Solving those gives the first guess at each step. The steps so far correct it for the rim of the grid, and for a background
//! that looks like the bead, which nearly passes for another size of its motion.

use std::f32::consts::TAU;
use std::sync::Arc;

use beadvox_gpu::tracking::rings::Interpolator;
use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::solver::Backgrounds;
use crate::tracking::vectors::add_scaled;
use crate::tracking::z::images::{Patch, dot};

/// That a background is even counts as much as so many frames: where it is smooth, and from pixel to pixel. Dirt is blurred,
/// so the first is less. The two meet at the frequency below, in radians a pixel.
const PRIOR_FRAMES: [f32; 2] = [0.1, 4.0];
const TEXTURE_PER_PX: f32 = 0.8;

/// The equations of one spatial frequency.
struct Frequency {
    /// How many frames' worth each background is seen, and believed to be even.
    seen: f32,
    prior: f32,
    /// The mean phase by which the frames are shifted against the stack. Its size is 1 if the bead has not moved.
    coherence: Complex32,
}

/// For each frequency, column by column: the real and the imaginary part of the camera's wave, and then of the stack's.
type Waves = Vec<f32>;

pub(super) struct Search {
    ffts: [Arc<dyn Fft<f32>>; 2],
    frequencies: Vec<Frequency>,
    waves: Waves,
    /// The last step, and the pull that led to it.
    last: Option<[Waves; 2]>,
    /// Earlier steps, each with how much it lessened the pull.
    history: Vec<[Waves; 2]>,
}

fn pairs(waves: &[f32]) -> impl Iterator<Item = [Complex32; 2]> {
    waves.as_chunks().0.iter().map(|&[a, b, c, d]| [Complex32::new(a, b), Complex32::new(c, d)])
}

fn joined(pairs: impl Iterator<Item = [Complex32; 2]>) -> Waves {
    pairs.flat_map(|[camera, stack]| [camera.re, camera.im, stack.re, stack.im]).collect()
}

impl Search {
    /// For a grid of this size, and frames in which the bead is so far from its mean place.
    pub fn new(size: [usize; 2], offsets_px: &[[f32; 2]]) -> Self {
        let [across, down] = size.map(|size| {
            let radians =
                |wave: usize| TAU * (wave as f32 / size as f32 - if 2 * wave > size { 1.0 } else { 0.0 });
            (0..size).map(radians).collect::<Vec<_>>()
        });
        let mut phases = vec![Complex32::ZERO; across.len() * down.len()];
        for [x, y] in offsets_px {
            let by_row: Vec<_> = down.iter().map(|radians| Complex32::cis(radians * y)).collect();
            for (sums, radians) in phases.chunks_exact_mut(down.len()).zip(&across) {
                let by_column = Complex32::cis(radians * x);
                sums.iter_mut().zip(&by_row).for_each(|(sum, by_row)| *sum += by_column * by_row);
            }
        }
        // Interpolation keeps this share of a wave's power, where it keeps most.
        let weights = Interpolator::new(0.5, 0).weights;
        let kept = |radians: &f32| {
            (0..)
                .zip(weights)
                .map(|(tap, weight)| weight * Complex32::cis(radians * tap as f32))
                .sum::<Complex32>()
                .norm_sqr()
        };
        let [kept_across, kept_down] =
            [&across, &down].map(|waves| waves.iter().map(kept).collect::<Vec<_>>());
        let count = offsets_px.len() as f32;
        let frequency = |(index, phase): (usize, &Complex32)| {
            let (column, row) = (index / down.len(), index % down.len());
            let fineness = ((across[column].powi(2) + down[row].powi(2)) / TEXTURE_PER_PX.powi(2)).powi(2);
            let prior = PRIOR_FRAMES[0] + PRIOR_FRAMES[1] * fineness / (1.0 + fineness);
            Frequency { seen: count * kept_across[column] * kept_down[row], prior, coherence: phase / count }
        };
        let mut planner = FftPlanner::new();
        Self {
            ffts: size.map(|size| planner.plan_fft_forward(size)),
            frequencies: phases.iter().enumerate().map(frequency).collect(),
            waves: vec![0.0; 4 * phases.len()],
            last: None,
            history: Vec::new(),
        }
    }

    /// Transforms the lines along `axis`, which are contiguous, and then the others, which end up so. It keeps the sum of squares.
    fn transform(&self, mut values: Vec<Complex32>, axis: usize) -> Vec<Complex32> {
        let (first, second, scale) =
            (&self.ffts[axis], &self.ffts[1 - axis], (values.len() as f32).sqrt().recip());
        first.process(&mut values);
        let mut turned: Vec<_> = (0..first.len())
            .flat_map(|along| values[along..].iter().step_by(first.len()).map(|value| value * scale))
            .collect();
        second.process(&mut turned);
        turned
    }

    pub fn backgrounds(&self) -> Backgrounds {
        // The forward transform of the conjugate is the inverse one.
        [0, 1].map(|which| Patch {
            size: self.ffts.each_ref().map(|fft| fft.len()),
            values: self
                .transform(pairs(&self.waves).map(|pair| pair[which].conj()).collect(), 1)
                .iter()
                .map(|value| value.re)
                .collect(),
        })
    }

    /// Takes a step from the evidence for the present backgrounds. Returns by how much it should lower the squared residuals.
    pub fn step(&mut self, evidence: &Backgrounds) -> f64 {
        let [camera, stack] = evidence
            .each_ref()
            .map(|patch| self.transform(patch.values.iter().map(Complex32::from).collect(), 0));
        let present = pairs(&self.waves).zip(&self.frequencies).enumerate();
        let pull = joined(present.map(|(index, (own, Frequency { prior, .. }))| {
            [camera[index] - prior * own[0], stack[index] - prior * own[1]]
        }));
        if let Some([step, mut lessened]) = self.last.take() {
            add_scaled(&mut lessened, &pull, -1.0);
            self.history.extend((dot(&step, &lessened) > 0.0).then_some([step, lessened]));
        }

        let (mut rest, mut amounts) = (pull.clone(), Vec::new());
        for [step, lessened] in self.history.iter().rev() {
            amounts.push(dot(step, &rest) / dot(step, lessened));
            add_scaled(&mut rest, lessened, -amounts[amounts.len() - 1] as f32);
        }
        let mut next = joined(pairs(&rest).zip(&self.frequencies).map(|([camera, stack], frequency)| {
            let (own, shared) = (frequency.seen + frequency.prior, frequency.seen * frequency.coherence);
            [own * camera + shared.conj() * stack, own * stack + shared * camera]
                .map(|wave| wave / (own * own - shared.norm_sqr()))
        }));
        for ([step, lessened], amount) in self.history.iter().zip(amounts.into_iter().rev()) {
            let factor = amount - dot(lessened, &next) / dot(step, lessened);
            add_scaled(&mut next, step, factor as f32);
        }
        add_scaled(&mut self.waves, &next, 1.0);
        let promised_squares = dot(&next, &pull);
        self.last = Some([next, pull]);
        promised_squares
    }
}
