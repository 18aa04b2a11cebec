//! The two backgrounds of one bead that explain its frames best.
//!
//! Both are kept as logarithms on one grid of pixels, on which the stack's lies where the bead is on average. Each
//! round fits the frames anew, and takes a step of the [`Search`].

use fearless_simd::{Level, dispatch};

use super::Background;
use super::evidence::Sample;
use super::search::Search;
use crate::tracking::statistics::quantile;
use crate::tracking::vectors::add_scaled;
use crate::tracking::z::ImageModel;
use crate::tracking::z::images::Patch;

const MOST_ROUNDS: usize = 16;
/// A step is the last if it promises to remove less than this share of the residual variance.
const LEAST_PROMISED_SHARE: f64 = 2e-4;
/// The pixels around the ROIs that keep opposite edges of the grid apart.
const MARGIN_PX: usize = 6;
/// One sample in so many only tests the result.
const TEST_EVERY: usize = 8;
const LEAST_SAMPLES: usize = 3 * TEST_EVERY;
/// A background is kept if it leaves at most this share of the test frames' residual variance.
const MOST_RESIDUAL_SHARE: f64 = 0.97;
/// A frame with over this multiple of the usual residual variance has something passing through it, and counts less.
const OUTLIER_RATIO: f64 = 2.0;

/// The logarithms of the camera's background and of the stack's.
pub(super) type Backgrounds = [Patch; 2];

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
    let offset = |sample: &Sample| [0, 1].map(|axis| problem.place_of(sample)[axis] - problem.home[axis]);
    let mut search = Search::new(size, &samples.iter().map(offset).collect::<Vec<_>>());
    let mut backgrounds = [(); 2].map(|()| Patch::zeros(size));
    let (before, _) = problem.compare(&backgrounds, &mut test_samples, f64::INFINITY);
    let most_variance = OUTLIER_RATIO * quantile(before.iter().copied(), 0.75);
    for _ in 0..MOST_ROUNDS {
        let (variances, evidence) = problem.compare(&backgrounds, &mut samples, most_variance);
        let promised_squares = search.step(&evidence);
        backgrounds = search.backgrounds();
        let squares = quantile(variances, 0.5) * (samples.len() * roi_size[0] * roi_size[1]) as f64;
        if promised_squares < LEAST_PROMISED_SHARE * squares {
            break;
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
