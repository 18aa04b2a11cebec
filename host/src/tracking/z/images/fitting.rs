//! From a bead's mean images to its model. The planes themselves decide how smooth it is, by cross-validation.

use std::sync::Arc;

use beadvox_gpu::tracking::image_model::{IMAGE_ZERO, Knot, image_pitch};
use fearless_simd::{Level, dispatch};

use super::planes::{NoiseModel, Plane, Window};
use super::shift::{Shift, remove_drift};
use super::spline::{Spline, Stiffness, dot};
use super::sums::{Images, extremes, nearest_level};
use super::{ImageModel, MeanImage, MeanImages};
use crate::tracking::statistics::quantile;
use crate::tracking::z::ZTable;
use crate::tracking::z::smoothing::LEAST_PLANES;
use crate::{Device, Result};

/// Each spline that is tried has this share of the pieces of the one before.
const COARSER: f64 = 0.84;
/// A coarser spline is taken if its score is within this factor of the best. One that is this much worse ends the search.
const AS_GOOD: f64 = 1.05;
const HOPELESS: f64 = 10.0;
/// A model has at most this many images, or this share of its planes, unless more improve the score by the last factor.
const USUAL_IMAGES: f64 = 44.0;
const USUAL_IMAGES_PER_PLANE: f64 = 0.44;
const WORTH_MORE_IMAGES: f64 = 2.0;
/// Errors below these do not matter: a share of an image's variance, and a share of the step between planes.
const NEGLIGIBLE_MISMATCH: f64 = 1e-5;
const NEGLIGIBLE_ERROR: f64 = 0.002;
/// The share of the planes with the worst errors, which have no say.
const IGNORED_SHARE: f64 = 0.05;
/// A plane is spoilt if the others miss this share of its variance, and this many times what they usually miss.
const LEAST_SPOILT_MISMATCH: f64 = 0.005;
const SPOILT_RATIO: f64 = 6.0;

/// What tells the stage's sideways drift from a shift by the optics.
pub(in crate::tracking) enum DriftSource<'a> {
    /// The mean motion of these beads.
    References(&'a [usize]),
    /// The sweep has come back, and shown each bead's drift in a frame.
    Rates(Vec<[f64; 2]>),
    /// Only the shape of the image.
    Shape,
}

/// The model of each bead of `table` that has enough good planes.
pub(in crate::tracking) fn fit_models(
    device: &Device,
    table: &ZTable,
    means: &MeanImages,
    source: &DriftSource,
) -> Result<Vec<Option<Arc<ImageModel>>>> {
    let references = if let DriftSource::References(beads) = source { *beads } else { &[] };
    let (drifts, ring_sizes, radius_px) =
        (drifts(means, references)?, table.ring_sizes()?, table.radius_px()?);
    let positions = table.stage_positions();
    let nearest_plane = |position: f64| {
        let above = positions.partition_point(|&other| other < position).clamp(1, positions.len() - 1);
        above - usize::from(position - positions[above - 1] < positions[above] - position)
    };
    let mut models = vec![None; table.bead_count()];
    device.workers().for_each(models.iter_mut().enumerate(), |(bead, model)| {
        let usable = table.survey(bead, &ring_sizes).usable;
        let mut by_plane = vec![MeanImage::default(); usable.len()];
        for (group, drift) in means.groups.iter().zip(&drifts) {
            if let (Some(mean), Some([dx, dy])) = (group.beads.get(bead), drift)
                && let Ok(place) = usable.binary_search(&nearest_plane(group.position))
            {
                let mut mean = mean.clone();
                let [rate_x, rate_y] =
                    if let DriftSource::Rates(rates) = source { rates[bead] } else { [0.0; 2] };
                mean.centre =
                    [mean.centre[0] - dx - rate_x * mean.time, mean.centre[1] - dy - rate_y * mean.time];
                by_plane[place].merge(mean);
            }
        }
        by_plane.retain(|mean| mean.frames > 0.0);
        *model = (by_plane.len() >= LEAST_PLANES)
            .then(|| {
                fit(
                    radius_px,
                    by_plane,
                    [positions[0], positions[positions.len() - 1]],
                    matches!(source, DriftSource::Shape),
                )
            })
            .filter(|model| model.check(radius_px).is_ok())
            .map(Arc::new);
    });
    Ok(models)
}

/// The drift in each group of frames, unless no reference was seen there.
fn drifts(means: &MeanImages, references: &[usize]) -> Result<Vec<Option<[f64; 2]>>> {
    let mut drift = crate::tracking::Drift::new(references.len());
    let centre = |group: usize, bead: usize| {
        let mean = means.groups[group].beads.get(bead).filter(|mean| mean.frames > 0.0);
        mean.map_or([f64::NAN; 3], |mean| [mean.centre[0], mean.centre[1], 0.0])
    };
    let of_group = |group: usize| {
        let [x, y, _] =
            drift.update(&references.iter().map(|&bead| centre(group, bead)).collect::<Vec<_>>())?;
        Ok(if references.is_empty() { Some([0.0; 2]) } else { x.is_finite().then_some([x, y]) })
    };
    (0..means.groups.len()).map(of_group).collect()
}

/// The planes of one bead, and the mean product of every two of their images.
struct Stack {
    window: Window,
    planes: Vec<Plane>,
    images: Images,
    /// Where each plane lies from 0 to 1, and what it counts for.
    shares: Vec<f64>,
    weights: Vec<f64>,
    products: Vec<Vec<f64>>,
}

/// How well a spline predicts each plane from the others.
struct Trial {
    spline: Spline,
    /// For each plane: the share of its variance that is missed, and the error of its z as a share of the range.
    mismatches: Vec<f64>,
    errors: Vec<f64>,
    score: f64,
}

/// The mean of all but the largest few.
fn trimmed_mean(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.truncate(values.len() - (IGNORED_SHARE * values.len() as f64) as usize);
    values.iter().sum::<f64>() / values.len() as f64
}

impl Stack {
    fn new(radius_px: u32, means: &[MeanImage]) -> Self {
        let window = Window::new(radius_px, means);
        let mut images = Images::zeros(means.len(), window.side * window.side);
        let planes: Vec<Plane> =
            (0..).zip(means).map(|(index, mean)| window.plane(mean, &mut images, index)).collect();
        let (first, last, products) =
            (planes[0].position, planes[planes.len() - 1].position, window.mean_products(&images));
        Self {
            shares: planes.iter().map(|plane| (plane.position - first) / (last - first)).collect(),
            weights: planes.iter().map(|plane| plane.frames).collect(),
            window,
            planes,
            images,
            products,
        }
    }

    /// The planes that lie between others. Leaving out another would test how the spline goes on beyond its data.
    fn inner_planes(&self) -> std::ops::Range<usize> {
        let margin = if self.planes.len() < 12 { 1 } else { 2 };
        margin..self.planes.len() - margin
    }

    fn spline(&self, pieces: u32, stiffness: Stiffness) -> Spline {
        Spline::new(&self.shares, &self.weights, pieces, stiffness)
    }

    fn trial(&self, pieces: u32) -> Trial {
        let spline = self.spline(pieces, Stiffness::SLIGHT);
        // The products of each knot's image with the planes.
        let with_planes = |weights: &Vec<f64>| {
            let mut sums = vec![0.0; weights.len()];
            dispatch!(Level::new(), _ => for (row, weight) in self.products.iter().zip(weights) {
                sums.iter_mut().zip(row).for_each(|(sum, product)| *sum += weight * product);
            });
            sums
        };
        let of_knots: Vec<Vec<f64>> = spline.knots.iter().map(with_planes).collect();
        let figures = |plane: usize| {
            let weights = spline.held_out(plane);
            let products = spline.held_out_of(plane, &of_knots, &self.products[plane]);
            let error = dot(&weights.residual, &products.slope) / dot(&weights.slope, &products.slope);
            (dot(&weights.residual, &products.residual).max(0.0), error)
        };
        let (mismatches, errors): (Vec<f64>, Vec<f64>) = self.inner_planes().map(figures).unzip();
        // Noise dominates the mismatch, so it hardly shows a small error that all points share. The error of z does.
        let score = (trimmed_mean(mismatches.iter().copied()) + NEGLIGIBLE_MISMATCH)
            * (trimmed_mean(errors.iter().map(|error| error * error))
                + (NEGLIGIBLE_ERROR / self.planes.len() as f64).powi(2));
        Trial { spline, mismatches, errors, score }
    }

    fn best_trial(&self) -> Trial {
        let usual_images = USUAL_IMAGES.max(USUAL_IMAGES_PER_PLANE * self.planes.len() as f64) as u32;
        let cost = |trial: &Trial| {
            trial.score * if trial.spline.knots.len() as u32 > usual_images { WORTH_MORE_IMAGES } else { 1.0 }
        };
        let mut pieces = self.planes.len() as u32 - 1;
        let mut best = self.trial(pieces);
        let mut least_cost = cost(&best);
        while pieces > 1 {
            let coarser = (f64::from(pieces) * COARSER) as u32;
            pieces = if pieces + 3 > usual_images { coarser.max(usual_images - 3) } else { coarser };
            let trial = self.trial(pieces);
            let own_cost = cost(&trial);
            if own_cost > HOPELESS * least_cost {
                break;
            }
            least_cost = least_cost.min(own_cost);
            if own_cost <= AS_GOOD * least_cost {
                best = trial;
            }
        }
        best
    }

    /// The plane that the others predict far worse than they do the rest, as when something has passed by.
    fn spoilt_plane(&self, trial: &Trial) -> Option<usize> {
        let (plane, &worst) = self.inner_planes().zip(&trial.mismatches).max_by(|a, b| a.1.total_cmp(b.1))?;
        let usual = quantile(trial.mismatches.iter().copied(), 0.75);
        (worst > LEAST_SPOILT_MISMATCH.max(SPOILT_RATIO * usual)).then_some(plane)
    }

    /// The knots of a curve that keeps within the range of `values`.
    fn rough_curve(&self, pieces: u32, values: &[f64]) -> Vec<f64> {
        let (least, most) = values
            .iter()
            .fold((f64::MAX, f64::MIN), |(least, most), &value| (least.min(value), most.max(value)));
        let knots = self.spline(pieces, Stiffness { order: 1, strength: 1.0 }).through(values);
        knots.into_iter().map(|knot| knot.max(least).min(most)).collect()
    }
}

/// Appends an image in 16 bits with its rows padded, and returns what 1 in it stands for.
pub(super) fn store(image: &[f32], side: usize, pitch: usize, images: &mut Vec<u16>) -> f32 {
    let [lowest, highest] = extremes(image);
    let scale = highest.max(-lowest).max(1e-20) / f32::from(i16::MAX);
    let start = images.len();
    images.resize(start + image.len() / side * pitch, IMAGE_ZERO);
    dispatch!(Level::new(), _ => for (levels, row) in images[start..].chunks_exact_mut(pitch).zip(image.chunks_exact(side)) {
        for (level, value) in levels.iter_mut().zip(row) {
            *level = nearest_level(value / scale + f32::from(IMAGE_ZERO));
        }
    });
    scale
}

/// The stack and its best spline, with up to a tenth of the planes left out.
fn without_spoilt_planes(radius_px: u32, mut means: Vec<MeanImage>) -> (Stack, Trial) {
    let least_planes = means.len() - means.len() / 10;
    loop {
        let stack = Stack::new(radius_px, &means);
        let trial = stack.best_trial();
        match stack.spoilt_plane(&trial) {
            Some(plane) if means.len() > least_planes => drop(means.remove(plane)),
            _ => return (stack, trial),
        }
    }
}

/// `table_range` is the first and the last stage position of the radial table.
fn fit(radius_px: u32, means: Vec<MeanImage>, table_range: [f64; 2], may_have_drifted: bool) -> ImageModel {
    // 1. Choose the spline, and work out the images of its knots.
    let (stack, Trial { spline, mismatches, errors, .. }) = without_spoilt_planes(radius_px, means);
    let (side, count, pieces) = (stack.window.side, stack.planes.len(), spline.knots.len() as u32 - 3);
    let blend_of = |weights: &Vec<f64>| {
        weights
            .iter()
            .map(|&weight| weight as f32)
            .enumerate()
            .filter(|(_, weight)| weight.abs() > 1e-6)
            .collect()
    };
    let mut knot_images = Images::zeros(spline.knots.len(), side * side);
    stack.images.blend_into(&spline.knots.iter().map(blend_of).collect::<Vec<_>>(), &mut knot_images);

    // 2. Compare each plane with the model.
    let (mut noise, mut squares) = (NoiseModel::default(), vec![0.0; side * side]);
    let (mut paths, mut ratios) = ([const { Vec::new() }; 2], [const { Vec::new() }; 2]);
    let [mut model, mut residual] = [(); 2].map(|()| Images::zeros(1, side * side));
    for (index, plane) in stack.planes.iter().enumerate() {
        let place = spline.place(index);
        knot_images.blend_into(&[(place.first as usize..).zip(place.weights).collect()], &mut model);
        let points =
            residual.get_mut(0).iter_mut().zip(&mut squares).zip(stack.images.get(index)).zip(model.get(0));
        for (((residual, squares), own), model) in points {
            *residual = own - model;
            *squares += *residual * *residual;
        }
        let (model, residual) = (model.padded(0), residual.padded(0));
        noise.add(&stack.window, plane, model, residual);
        for (axis, [ratio, offset_px]) in
            stack.window.slope_ratio_and_offset_px(model, residual).into_iter().enumerate()
        {
            ratios[axis].push(ratio);
            paths[axis].push(plane.centre[axis] + offset_px);
        }
    }

    // 3. Fit the curves.
    let lopsidedness_px = quantile(stack.planes.iter().map(|plane| plane.lopsidedness_px2), 0.5).sqrt();
    let assumed_drift_px =
        if may_have_drifted { remove_drift(&stack.shares, &mut paths, lopsidedness_px) } else { 0.0 };
    let contrasts: Vec<f64> =
        stack.planes.iter().map(|plane| (plane.contrast / plane.brightness).max(0.0)).collect();
    let contrasts = stack.rough_curve(pieces, &contrasts);
    let shifts = Shift::of_paths(&stack.shares, &stack.weights, pieces, &paths);
    let ratios = ratios.map(|ratios| stack.rough_curve(pieces, &ratios));
    let noise_slopes = stack.rough_curve(pieces, &noise.slopes(&stack.planes));
    let inner = stack.inner_planes();
    let of_plane = |plane: usize| mismatches[plane.clamp(inner.start, inner.end - 1) - inner.start];
    let mismatches = stack.rough_curve(pieces, &(0..count).map(of_plane).collect::<Vec<_>>());

    let (pitch, mut images) = (image_pitch(radius_px) as usize, Vec::new());
    images.reserve_exact((spline.knots.len() + 1) * side * pitch);
    let knot = |index: usize| Knot {
        shift_px: [0, 1].map(|axis| shifts[axis].knots_px[index] as f32),
        slope_ratio: [0, 1].map(|axis| ratios[axis][index] as f32),
        noise_slope: noise_slopes[index] as f32,
        own_mismatch: mismatches[index] as f32,
        image_scale: store(knot_images.get(index), side, pitch, &mut images),
        relative_contrast: (contrasts[index] as f32).min(f32::MAX),
    };
    let knots = (0..spline.knots.len()).map(knot).collect();
    let residuals: Vec<f32> = squares.into_iter().map(|sum| (sum / count as f32).sqrt()).collect();
    let residual_scale = store(&residuals, side, pitch, &mut images);
    let share_of_table = |plane: &Plane| {
        ((plane.position - table_range[0]) / (table_range[1] - table_range[0])).clamp(0.0, 1.0)
    };
    let range = [&stack.planes[0], &stack.planes[count - 1]].map(share_of_table);
    ImageModel {
        radius_px,
        range,
        reach_px: stack.window.reach_px,
        knots,
        images,
        residual_scale,
        jitter_px: shifts[0].jitter_px.max(shifts[1].jitter_px),
        assumed_drift_px,
        held_out_error: (dot(&errors, &errors) / errors.len() as f64).sqrt() * (range[1] - range[0]),
    }
}
