//! The two backgrounds of one bead that explain its frames best.
//!
//! Both are kept as logarithms on one grid of pixels, on which the stack's lies where the bead is on average. Were every frame to
//! see the whole grid, each spatial frequency would be a problem of two unknowns. A round takes the step that solves those.

use std::f32::consts::TAU;
use std::sync::Arc;

use beadvox_gpu::tracking::rings::Interpolator;
use fearless_simd::{Level, dispatch};
use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::Background;
use super::evidence::Sample;
use crate::tracking::statistics::quantile;
use crate::tracking::z::ImageModel;
use crate::tracking::z::images::{Patch, add_scaled};

const ROUNDS: usize = 7;
/// The share of a step that the next one repeats. That speeds up the rim, which few frames see.
const MOMENTUM: f32 = 0.3;
/// The pixels around the ROIs that keep opposite edges of the grid apart.
const MARGIN_PX: usize = 6;
/// One sample in so many only tests the result.
const TEST_EVERY: usize = 8;
const LEAST_SAMPLES: usize = 3 * TEST_EVERY;
/// A background is kept if it leaves at most this share of the test frames' residual variance.
const MOST_RESIDUAL_SHARE: f64 = 0.97;
/// That a background is even counts as much as so many frames: where it is smooth, and from pixel to pixel. Dirt is blurred,
/// so the first is less. The two meet at the frequency below, in radians a pixel.
const PRIOR_FRAMES: [f32; 2] = [0.5, 4.0];
const TEXTURE_PER_PX: f32 = 0.8;
/// A frame with over this multiple of the usual residual variance has something passing through it, and counts less.
const OUTLIER_RATIO: f64 = 2.0;

/// The logarithms of the camera's background and of the stack's.
type Backgrounds = [Patch; 2];

pub(super) struct Learnt {
    pub background: Background,
    /// The model without the stack's background, and the factor that takes that out of each of its points.
    pub model: ImageModel,
    pub stack_gains: Vec<f32>,
}

struct Problem<'a> {
    model: &'a ImageModel,
    roi_size: [usize; 2],
    /// The first pixel of any ROI, which lies [`MARGIN_PX`] into the grid.
    corner: [usize; 2],
    size: [usize; 2],
    /// The bead's mean place on the grid.
    home: [f32; 2],
}

/// `None` unless frames that had no part in it are predicted better with a background than without.
pub(super) fn learn(
    model: &ImageModel,
    mut samples: Vec<Sample>,
    roi_size: [usize; 2],
    frame_size: [usize; 2],
) -> Option<Learnt> {
    // The grid holds the ROIs that lie within their own size of the usual one.
    let usual =
        [0, 1].map(|axis| quantile(samples.iter().map(|sample| sample.corner[axis] as f64), 0.5) as usize);
    samples.retain(|sample| (0..2).all(|axis| sample.corner[axis].abs_diff(usual[axis]) <= roi_size[axis]));
    if samples.len() < LEAST_SAMPLES {
        return None;
    }
    let corners = |axis: usize| samples.iter().map(move |sample| sample.corner[axis]);
    let corner = [0, 1].map(|axis| corners(axis).fold(usize::MAX, usize::min));
    let seen_size = [0, 1].map(|axis| corners(axis).fold(0, usize::max) + roi_size[axis] - corner[axis]);
    let size = seen_size.map(|side| (side + 2 * MARGIN_PX).next_multiple_of(16));
    let mut problem = Problem { model, roi_size, corner, size, home: [0.0; 2] };
    let places: Vec<[f32; 2]> = samples.iter().map(|sample| problem.place_of(sample)).collect();
    problem.home =
        [0, 1].map(|axis| places.iter().map(|place| place[axis]).sum::<f32>() / places.len() as f32);

    let tests = |samples: &[Sample]| samples.iter().step_by(TEST_EVERY).cloned().collect::<Vec<_>>();
    let mut test_samples = tests(&samples);
    let mut index = 0..;
    samples.retain(|_| index.next().is_some_and(|index| index % TEST_EVERY != 0));
    let stepper = Stepper::new(&problem, &samples);
    let mut backgrounds = [(); 2].map(|()| Patch::zeros(size));
    let (before, _) = problem.compare(&backgrounds, &mut test_samples, f64::INFINITY);
    let most_variance = OUTLIER_RATIO * quantile(before.iter().copied(), 0.75);
    let mut steps = backgrounds.clone();
    for _ in 0..ROUNDS {
        let (_, evidence) = problem.compare(&backgrounds, &mut samples, most_variance);
        let own_steps = stepper.steps(&evidence, &backgrounds);
        for ((background, step), own) in backgrounds.iter_mut().zip(&mut steps).zip(own_steps) {
            step.values.iter_mut().zip(own).for_each(|(step, own)| *step = own + MOMENTUM * *step);
            add_scaled(&mut background.values, &step.values, 1.0);
        }
    }
    let (after, _) = problem.compare(&backgrounds, &mut test_samples, f64::INFINITY);
    let residual_share = {
        let fitted = || after.iter().zip(&before).filter(|(after, before)| (*after + *before).is_finite());
        fitted().map(|(after, _)| after.min(most_variance)).sum::<f64>()
            / fitted().map(|(_, before)| before.min(most_variance)).sum::<f64>()
    };

    let [camera, stack] = &backgrounds;
    let rows = camera.values.chunks_exact(size[0]).skip(MARGIN_PX).take(seen_size[1]);
    let light = rows.flat_map(|row| &row[MARGIN_PX..][..seen_size[0]]).map(|value| value.exp()).collect();
    let background = Background { frame_size, corner, size: seen_size, light, residual_share };
    (residual_share <= MOST_RESIDUAL_SHARE && background.is_sound()).then(|| Learnt {
        background,
        model: model.with_images(&problem.cleaned_images(stack)),
        stack_gains: gains_of(stack).interpolate(problem.home, model.side()),
    })
}

fn gains_of(background: &Patch) -> Patch {
    Patch { size: background.size, values: background.values.iter().map(|value| (-value).exp()).collect() }
}

impl Problem<'_> {
    fn corner_of(&self, sample: &Sample) -> [usize; 2] {
        [0, 1].map(|axis| sample.corner[axis] - self.corner[axis] + MARGIN_PX)
    }

    /// Of the bead on the grid.
    fn place_of(&self, sample: &Sample) -> [f32; 2] {
        let (corner, shift_px) = (self.corner_of(sample), self.model.shift_at(&sample.place(self.model)));
        [0, 1].map(|axis| corner[axis] as f32 + sample.centre[axis] - shift_px[axis] as f32)
    }

    /// Where a knot's image lay on the stack's background.
    fn centre_of_knot(&self, knot: usize) -> [f32; 2] {
        [0, 1].map(|axis| self.home[axis] + self.model.knots[knot].shift_px[axis])
    }

    /// The knots' images without the stack's background.
    #[inline(always)]
    fn cleaned_images(&self, stack: &Patch) -> Vec<Vec<f32>> {
        let (gains, mut images) = (gains_of(stack), Vec::new());
        for (index, knot) in self.model.knots.iter().enumerate() {
            let (mut image, mean) =
                (self.model.knot_image(index), ImageModel::relative_contrast(knot).recip());
            let gains = gains.interpolate(self.centre_of_knot(index), self.model.side());
            image.iter_mut().zip(gains).for_each(|(value, gain)| *value = (*value + mean) * gain - mean);
            images.push(image);
        }
        images
    }

    /// Fits every sample. Returns the variance that is left of each, and the direction in which the backgrounds must change.
    fn compare(
        &self,
        [camera, stack]: &Backgrounds,
        samples: &mut [Sample],
        most_variance: f64,
    ) -> (Vec<f64>, Backgrounds) {
        dispatch!(Level::new(), _simd => self.compare_inlined(camera, stack, samples, most_variance))
    }

    #[inline(always)]
    fn compare_inlined(
        &self,
        camera: &Patch,
        stack: &Patch,
        samples: &mut [Sample],
        most_variance: f64,
    ) -> (Vec<f64>, Backgrounds) {
        let (gains, images, side) = (gains_of(camera), self.cleaned_images(stack), self.model.side());
        let [mut for_camera, mut for_stack] = [(); 2].map(|()| Patch::zeros(self.size));
        let (mut by_knot, mut variances) = (vec![vec![0.0; side * side]; images.len()], Vec::new());
        let mut roi = Patch::zeros(self.roi_size);
        for sample in samples {
            let [left, top] = self.corner_of(sample);
            for (y, levels) in sample.levels.chunks_exact(self.roi_size[0]).enumerate() {
                let gains = &gains.values[(top + y) * self.size[0] + left..];
                for ((value, &level), gain) in roi.row_mut(y).iter_mut().zip(levels).zip(gains) {
                    *value = (sample.lowest + sample.step * f32::from(level)) * gain;
                }
            }
            let (centre, nearest_knot) = (
                [left as f32 + sample.centre[0], top as f32 + sample.centre[1]],
                (sample.depth + 1.5) as usize,
            );
            let evidence = sample.fit(&roi, self.model, &images);
            variances.push(evidence.as_ref().map_or(f64::NAN, |evidence| evidence.variance));
            let Some(mut evidence) = evidence else { continue };
            if evidence.variance > most_variance {
                let weight = (most_variance / evidence.variance).powi(2) as f32;
                evidence.points.iter_mut().for_each(|point| *point *= weight);
            }
            for_camera.spread(centre, side, &evidence.points);
            add_scaled(&mut by_knot[nearest_knot], &evidence.points, -1.0);
        }
        for (knot, points) in by_knot.iter().enumerate() {
            for_stack.spread(self.centre_of_knot(knot), side, points);
        }
        (variances, [for_camera, for_stack])
    }
}

/// The equations of one spatial frequency.
struct Frequency {
    /// How many frames' worth each background is seen, and believed to be even.
    seen: f32,
    prior: f32,
    /// The mean phase by which the frames are shifted against the stack. Its size is 1 if the bead has not moved.
    coherence: Complex32,
}

/// Turns evidence into a step.
struct Stepper {
    ffts: [Arc<dyn Fft<f32>>; 2],
    /// Column by column.
    frequencies: Vec<Frequency>,
}

impl Stepper {
    fn new(problem: &Problem, samples: &[Sample]) -> Self {
        let [across, down] = problem.size.map(|size| {
            let radians =
                |wave: usize| TAU * (wave as f32 / size as f32 - if 2 * wave > size { 1.0 } else { 0.0 });
            (0..size).map(radians).collect::<Vec<_>>()
        });
        let mut phases = vec![Complex32::ZERO; across.len() * down.len()];
        for place in samples.iter().map(|sample| problem.place_of(sample)) {
            let by_row: Vec<_> =
                down.iter().map(|radians| Complex32::cis(radians * (place[1] - problem.home[1]))).collect();
            for (sums, radians) in phases.chunks_exact_mut(down.len()).zip(&across) {
                let by_column = Complex32::cis(radians * (place[0] - problem.home[0]));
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
        let count = samples.len() as f32;
        let frequency = |(index, phase): (usize, Complex32)| {
            let (column, row) = (index / down.len(), index % down.len());
            let fineness = ((across[column].powi(2) + down[row].powi(2)) / TEXTURE_PER_PX.powi(2)).powi(2);
            let prior = PRIOR_FRAMES[0] + PRIOR_FRAMES[1] * fineness / (1.0 + fineness);
            Frequency { seen: count * kept_across[column] * kept_down[row], prior, coherence: phase / count }
        };
        let mut planner = FftPlanner::new();
        Self {
            ffts: problem.size.map(|size| planner.plan_fft_forward(size)),
            frequencies: phases.into_iter().enumerate().map(frequency).collect(),
        }
    }

    /// Transforms the lines along `axis`, which are contiguous, and then the others, which end up so.
    fn transform(&self, mut values: Vec<Complex32>, axis: usize) -> Vec<Complex32> {
        let (first, second) = (&self.ffts[axis], &self.ffts[1 - axis]);
        first.process(&mut values);
        let mut turned: Vec<_> =
            (0..first.len()).flat_map(|along| values[along..].iter().step_by(first.len()).copied()).collect();
        second.process(&mut turned);
        turned
    }

    fn steps(&self, evidence: &Backgrounds, backgrounds: &Backgrounds) -> [Vec<f32>; 2] {
        let waves = |patch: &Patch| self.transform(patch.values.iter().map(Complex32::from).collect(), 0);
        let ([mut for_camera, mut for_stack], [camera, stack]) =
            (evidence.each_ref().map(waves), backgrounds.each_ref().map(waves));
        for (index, &Frequency { seen, prior, coherence }) in self.frequencies.iter().enumerate() {
            let pulls = [for_camera[index] - prior * camera[index], for_stack[index] - prior * stack[index]];
            let (own, shared) = (seen + prior, seen * coherence);
            let scale = ((own * own - shared.norm_sqr()) * self.frequencies.len() as f32).recip();
            // The forward transform of the conjugate is the inverse one.
            for_camera[index] = (scale * (own * pulls[0] + shared.conj() * pulls[1])).conj();
            for_stack[index] = (scale * (own * pulls[1] + shared * pulls[0])).conj();
        }
        [for_camera, for_stack].map(|waves| self.transform(waves, 1).iter().map(|value| value.re).collect())
    }
}
