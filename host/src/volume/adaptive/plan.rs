//! Fitting the adaptive filter into memory, and running it tile by tile.

use std::array::from_fn;
use std::fmt;

use beadvox_gpu::volume::voxelwise::tensor::TensorNorm;

use super::stages::{Buffers, Responses, STEPS};
use super::thresholds::Sample;
use super::tiling::{Axis, Tile, Tiling};
use super::{AdaptiveFilter, Thresholds};
use crate::error::{ensure, error};
use crate::portable::map;
use crate::volume::engine::arithmetic::{Second, compute, weighted_sum};
use crate::volume::engine::faces::backgrounds;
use crate::volume::engine::fourier::{Axes, LineFilters, Transformer};
use crate::volume::engine::measure::edge_means;
use crate::volume::engine::remap::extend;
use crate::volume::engine::tuning::ADAPTIVE_MEMORY_SHARE;
use crate::volume::engine::{Array, Lent, Source, Storage, Target, checked_voxel_count, copy};
use crate::volume::operations::statistics;
use crate::volume::placement::check_spacing;
use crate::volume::{Access, Border, Complex32, Padding, Volume, Writable};
use crate::{Result, Stream};

/// Tiles overlap by at least this many voxels to each side, which is how far the taper rings.
const LEAST_OVERLAP: usize = 16;

/// An [`AdaptiveFilter`] laid out for one device, shape and spacing. Its memory is allocated by the first run,
/// and kept for the next.
///
/// The volumes need not be on the plan's device. Keep them on the CPU if they are too large for the GPU, which
/// then gets one tile at a time.
///
/// ```
/// use beadvox::volume::{AdaptiveFilter, Volume};
///
/// let device = beadvox::Device::cpu();
/// let [source, mut denoised, mut norm] = [(); 3].map(|()| Volume::zeros(&device, [96, 8, 8]).unwrap());
/// let mut plan = AdaptiveFilter::new().with_memory_budget_bytes(800_000).plan(&device, [96, 8, 8], [1.0; 3])?;
/// assert!(plan.peak_memory_bytes() <= 800_000 && plan.tile_count() > 1);
/// plan.run(&source, &mut denoised, Some(&mut norm))?;
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct AdaptivePlan {
    settings: AdaptiveFilter,
    shape: [usize; 3],
    spacing: [f64; 3],
    padding: Padding,
    tiling: Tiling,
    peak_memory_bytes: u64,
    responses: Responses,
    fft: Transformer,
    buffers: Option<Buffers>,
}

/// The finest tiling needed to stay within `budget_bytes`, with its transformer and its peak memory.
fn fit(stream: &Stream, mut tiling: Tiling, budget_bytes: u64) -> Result<(Tiling, Transformer, u64)> {
    loop {
        let (shape @ [depth, height, width], finer) = (tiling.tile_shape(), tiling.finer());
        let mut needed_bytes = Buffers::COUNT * 8 * (depth * height * (width / 2 + 1)) as u64;
        if needed_bytes <= budget_bytes || finer.is_none() {
            let mut fft = Transformer::new(stream.clone(), 1, shape)?;
            let inverse_axes =
                if LineFilters::take(stream.device(), shape) { Axes::InPlane } else { Axes::All };
            needed_bytes += fft.real_work_bytes(inverse_axes)?;
            if needed_bytes <= budget_bytes {
                return Ok((tiling, fft, needed_bytes));
            }
        }
        tiling = finer.ok_or_else(|| {
            error!(LimitExceeded, "a memory budget of {budget_bytes} bytes is too small: the smallest tile, {shape:?}, needs {needed_bytes}")
        })?;
    }
}

/// The source, and how it is brought into a tile.
struct Loader<'a> {
    kept: Source<'a, f32>,
    before: [usize; 3],
    border: Border,
    /// A tile on the source's device, if that is not the plan's.
    staging: Option<Storage<f32>>,
}

impl Loader<'_> {
    fn load(&mut self, tile: &Tile, mut target: Target<f32>) -> Result<()> {
        let mut near = self.staging.as_mut().map_or(target.target(), Storage::target);
        for [start, start_in_padded, shape] in tile.pieces() {
            let offset = from_fn(|axis| start_in_padded[axis] as isize - self.before[axis] as isize);
            extend(
                self.kept.source().numbers(),
                near.target().part(start, shape)?.numbers(),
                offset,
                self.border,
            )?;
        }
        drop(near);
        self.staging.as_ref().map_or(Ok(()), |staged| copy(staged.source(), target))
    }
}

/// The part of a buffer's real rows that a tile yields.
fn core<A: Lent>(fft: &Transformer, tile: &Tile, buffer: Array<Complex32, A>) -> Result<Array<f32, A>> {
    fft.real_rows(buffer).part(tile.start_in_tile, tile.shape)
}

impl AdaptivePlan {
    pub(super) fn new(
        settings: AdaptiveFilter,
        stream: Stream,
        shape: [usize; 3],
        spacing: [f64; 3],
    ) -> Result<Self> {
        checked_voxel_count(1, shape)?;
        check_spacing(spacing)?;
        settings.thresholds.check()?;
        settings.steering([0.0, 1.0])?;
        let (bank, padding) = (settings.bank(shape, spacing), settings.padding_for(shape)?);
        Responses::new(&bank, shape, spacing, settings.tapered)?;
        if let Border::Constant(value) = padding.border {
            ensure!(
                (value as f32).is_finite(),
                InvalidSetting,
                "the padding's value must be finite, not {value}"
            );
        }
        let (padded, crop_start) = (padding.padded_shape(shape)?, padding.crop_start()?);
        let overlap = |axis: usize| LEAST_OVERLAP.max((bank.reach / spacing[axis]).ceil() as usize);
        let whole =
            Tiling(from_fn(|axis| Axis::uncut(shape[axis], crop_start[axis], padded[axis], overlap(axis))));
        let available =
            stream.device().free_memory_bytes()?.map(|free| (free as f64 * ADAPTIVE_MEMORY_SHARE) as u64);
        let budget_bytes = available.into_iter().chain(settings.memory_budget_bytes).fold(u64::MAX, u64::min);
        let (tiling, fft, peak_memory_bytes) = fit(&stream, whole, budget_bytes)?;
        let responses = Responses::new(&bank, fft.shape(), spacing, settings.tapered)?;
        Ok(Self {
            settings,
            shape,
            spacing,
            padding,
            tiling,
            peak_memory_bytes,
            responses,
            fft,
            buffers: None,
        })
    }

    /// What a run allocates on the plan's device, FFT work area included. The caller's volumes come on top, and so
    /// does one tile on the source's device if that is another.
    pub fn peak_memory_bytes(&self) -> u64 {
        self.peak_memory_bytes
    }

    /// The number of tiles, which is 1 if the padded volume fits.
    pub fn tile_count(&self) -> usize {
        self.tiling.count()
    }

    /// The shape that is transformed, with its padding and overlap.
    pub fn tile_shape(&self) -> [usize; 3] {
        self.fft.shape()
    }

    /// Filters `source` into `target`, and writes the tensor norm into `norm` if that is given. Returns the lower
    /// and upper threshold that it used, in the volume's unit.
    ///
    /// # Errors
    /// Voxels that are NaN or infinite, and a shape or spacing other than the plan's, are refused before anything
    /// is written.
    pub fn run(
        &mut self,
        source: &Volume<f32, impl Access>,
        target: &mut Volume<f32, impl Writable>,
        norm: Option<&mut Volume<f32>>,
    ) -> Result<[f64; 2]> {
        self.run_and_place(source, target, norm, None)
    }

    /// [`run`](Self::run), calling `progress` now and then with the finished share of the work, up to 1.
    pub fn run_with_progress(
        &mut self,
        source: &Volume<f32, impl Access>,
        target: &mut Volume<f32, impl Writable>,
        norm: Option<&mut Volume<f32>>,
        mut progress: impl FnMut(f64),
    ) -> Result<[f64; 2]> {
        self.run_and_place(source, target, norm, Some(&mut progress))
    }

    fn run_and_place(
        &mut self,
        source: &Volume<f32, impl Access>,
        target: &mut Volume<f32, impl Writable>,
        mut norm: Option<&mut Volume<f32>>,
        progress: Option<&mut dyn FnMut(f64)>,
    ) -> Result<[f64; 2]> {
        let norm_target = norm.as_mut().map(|norm| norm.voxels.target());
        let thresholds =
            self.run_tiles(source.voxels.source(), target.voxels.target(), norm_target, progress)?;
        target.voxels.set_placement(source.voxels.placement);
        norm.into_iter().for_each(|norm| norm.voxels.set_placement(source.voxels.placement));
        Ok(thresholds)
    }

    /// The mean of the source, and a power of two that brings its deviation near 1. Working on the difference keeps
    /// a constant exactly, and keeps every square within an `f32`.
    fn level_and_scale(&self, source: Source<f32>) -> Result<(f64, f64)> {
        let (own, given) = ((self.shape, self.spacing), (source.shape, source.placement.spacing));
        ensure!(own == given, Mismatch, "the plan is for the shape and spacing {own:?}, not {given:?}");
        source.check_may_mix_slices("the adaptive filter")?;
        let summary = statistics(source.numbers())?[0];
        ensure!(summary.mean.is_finite(), InvalidInput, "the volume holds NaN or infinite voxels");
        let variance = summary.deviation.powi(2);
        let exponent =
            if variance > 0.0 { (-0.5 * variance.log2()).round().clamp(-120.0, 120.0) } else { 0.0 };
        Ok((f64::from(summary.mean as f32), exponent.exp2()))
    }

    fn loader<'a>(&self, source: Source<'a, f32>) -> Result<Loader<'a>> {
        let kept = self.padding.kept(source)?;
        let border = match self.padding.border {
            Border::EdgeMean => Border::Constant(edge_means(kept.source().numbers())?[0]),
            Border::Background => Border::Constant(backgrounds(kept.source().numbers())?[0]),
            other => other,
        };
        let stage = || Storage::zeros_packed(kept.stream.clone(), 1, self.fft.shape());
        let staging = (kept.device() != self.fft.stream().device()).then(stage).transpose()?;
        Ok(Loader { kept, before: self.padding.before, border, staging })
    }

    fn run_tiles(
        &mut self,
        source: Source<f32>,
        mut target: Target<f32>,
        mut norm_target: Option<Target<f32>>,
        mut progress: Option<&mut dyn FnMut(f64)>,
    ) -> Result<[f64; 2]> {
        source.check_same_shape(&target)?;
        norm_target.iter().try_for_each(|norm| source.check_same_shape(norm))?;
        let (level, scale) = self.level_and_scale(source.source())?;
        let mut loader = self.loader(source.source())?;
        let Self { settings, tiling, responses, fft, .. } = self;
        let buffers = match &mut self.buffers {
            Some(buffers) => buffers,
            empty => empty.insert(Buffers::new(fft, responses)?),
        };
        let sampled = !matches!(settings.thresholds, Thresholds::Absolute { .. });
        // Thresholds from the data need every tile measured first. A single tile need not be measured again.
        let measured_once = sampled && tiling.count() == 1;

        // Measuring takes four transforms a step, and correcting one.
        let total = tiling.count() * STEPS * if sampled && !measured_once { 9 } else { 5 };
        let (stream, mut done) = (fft.stream().clone(), 0);
        let mut advance = |transforms: usize| {
            done += transforms;
            let Some(report) = &mut progress else { return Ok(()) };
            stream.synchronize().map(|()| report(done as f64 / total as f64))
        };
        let measure = |fft: &mut Transformer,
                       buffers: &mut Buffers,
                       loader: &mut Loader,
                       tile: &Tile,
                       advance: &mut dyn FnMut(usize) -> Result<()>| {
            loader.load(tile, fft.real_rows(buffers.input.target()))?;
            let input = buffers.input.target().parts().numbers();
            compute(input, None, Second::Constant([level * scale, 0.0]), weighted_sum(scale, -1.0))?;
            buffers.measure(fft, responses, &mut || advance(4))
        };
        let norm = |scale: f64| TensorNorm {
            off_diagonal_gain: settings.off_diagonal_gain as f32,
            scale: scale as f32,
        };

        let mut norms = Vec::new();
        if sampled {
            let mut sample = Sample::new(source.shape);
            for tile in tiling.tiles() {
                measure(fft, buffers, &mut loader, &tile, &mut advance)?;
                if sample.has_rows_in(tile.start, tile.shape) {
                    let [a, b, c, d, e, f] = buffers
                        .directions
                        .each_ref()
                        .map(|buffer| sample.rows_of(core(fft, &tile, buffer.source())?, tile.start));
                    let mut rows = sample.rows_of(core(fft, &tile, buffers.spare.target())?, tile.start)?;
                    map(&norm(1.0), (a?, b?, c?, d?, e?, f?), rows.target())?;
                    sample.record(rows.source(), tile.start)?;
                }
            }
            norms = sample.into_norms(source.source())?;
        }
        let thresholds = settings.thresholds.resolve(norms, scale);
        let steering = settings.steering(thresholds)?;

        for tile in tiling.tiles() {
            if !measured_once {
                measure(fft, buffers, &mut loader, &tile, &mut advance)?;
            }
            if let Some(norm_target) = &mut norm_target {
                let [a, b, c, d, e, f] = buffers.directions.each_ref().map(|buffer| buffer.source().parts());
                map(&norm(1.0 / scale), (a, b, c, d, e, f), buffers.spare.target().parts())?;
                copy(
                    core(fft, &tile, buffers.spare.source())?,
                    norm_target.target().part(tile.start, tile.shape)?,
                )?;
            }
            buffers.correct(fft, responses, steering, &mut || advance(1))?;
            // The core of a tile is a box of the source, unless rows were cut or that is on another device.
            let original = if loader.kept.shape == source.shape && loader.staging.is_none() {
                source.source().part(tile.start, tile.shape)?
            } else {
                loader.load(&tile, fft.real_rows(buffers.spare.target()))?;
                core(fft, &tile, buffers.spare.source())?
            };
            let mut correction = core(fft, &tile, buffers.directions[0].target())?;
            let result = target.target().part(tile.start, tile.shape)?;
            let (original, sum) = (Second::Volume(original.numbers()), weighted_sum(1.0 / scale, 1.0));
            if result.device() == correction.device() {
                compute(
                    result.on(fft.stream())?.numbers(),
                    Some(correction.source().numbers()),
                    original,
                    sum,
                )?;
            } else {
                compute(correction.target().numbers(), None, original, sum)?;
                copy(correction.source(), result)?;
            }
        }
        Ok(thresholds.map(|threshold| threshold / scale))
    }
}

impl fmt::Debug for AdaptivePlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, shape, device) = (self.tile_count(), self.tile_shape(), self.fft.stream().device());
        write!(f, "AdaptivePlan({count} × {shape:?}, {} bytes on {device})", self.peak_memory_bytes)
    }
}
