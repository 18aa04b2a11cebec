//! Texture storage, and the three ways of sampling it.

use beadvox_gpu::TextureRef;
use beadvox_gpu::volume::layout::{Direct, Memory};
use beadvox_gpu::volume::remap::Extension;
use beadvox_gpu::volume::sampling::resample::{
    BRICK_HEIGHT, BRICK_WIDTH, Background, Bricks, LoadLayers, LoadParams, Project, ProjectCubic, Pull,
    Resample, ResampleCubic, ResampleParams, SampleAt, SampleParams,
};
use beadvox_gpu::volume::sampling::texture::{Bounds, Fetch, blend};

use super::gather_trial::can_gather;
use super::spline::{self, Prefilter};
use super::staged::Staging;
use crate::device::TextureMemory;
use crate::driver::{Geometry, TextureKind};
use crate::error::error;
use crate::volume::Border;
use crate::volume::engine::remap::{Outside, remap};
use crate::volume::engine::tuning::{CPU_LANES, CPU_RESAMPLE_BRICK as BRICK, RESAMPLE_BRICK_DEPTH};
use crate::volume::engine::{Layout, Source, Target};
use crate::volume::engine::{
    acquire_alike, blocks_in_a_row, covering, for_each_run, for_each_task, host_slice, host_slice_mut,
    store_lanes, vectorized, walk_over,
};
use crate::volume::sampling::transform::Rays;
use crate::{Result, Stream};

fn block_for_each(bricks: &Bricks) -> Geometry {
    blocks_in_a_row(bricks.count(), BRICK_WIDTH * BRICK_HEIGHT)
}

enum Texels {
    /// A copy with the last voxel of each axis repeated, so that every cell is whole. A spline has one more
    /// voxel on either side.
    Cpu(Layout),
    Gpu(TextureMemory),
}

pub struct Sampler {
    storage: Texels,
    shape: [usize; 3],
    fetch: Fetch,
    prefilter: Option<Prefilter>,
    bounds: Bounds,
}

impl Sampler {
    /// `Gathered` gives way to `EightTexels` where the shape is too deep for it, or the GPU cannot gather.
    pub fn new(stream: &Stream, shape: [usize; 3], mut fetch: Fetch, border: Border) -> Result<Self> {
        if fetch == Fetch::Gathered && !(TextureKind::Layered.holds(shape) && can_gather(stream.device())?) {
            fetch = Fetch::EightTexels;
        }
        Self::with_fetch(stream, shape, fetch, border)
    }

    pub(super) fn with_fetch(
        stream: &Stream,
        shape: [usize; 3],
        fetch: Fetch,
        border: Border,
    ) -> Result<Self> {
        let kind = match fetch {
            Fetch::Gathered | Fetch::Cubic => TextureKind::Layered,
            Fetch::Nearest | Fetch::EightTexels => TextureKind::Nearest,
            Fetch::Filtered => TextureKind::Linear,
        };
        let margins = if fetch == Fetch::Cubic { 3 } else { 1 };
        let storage = match stream.device().is_gpu() {
            true => Texels::Gpu(TextureMemory::new(stream.device(), shape, kind)?),
            false => {
                Texels::Cpu(Layout::zeros(stream.clone(), 4, 1, shape.map(|length| length + margins), true)?)
            }
        };
        let bounds = border.bounds(shape, 0.0);
        let prefilter = (fetch == Fetch::Cubic).then(|| Prefilter::new(stream, shape)).transpose()?;
        Ok(Self { storage, shape, fetch, prefilter, bounds })
    }

    /// `source` has the texture's shape, and the constant around it.
    pub fn write(&mut self, source: Source<f32>, constant: f32) -> Result<()> {
        assert_eq!((source.layers, source.shape), (1, self.shape));
        self.bounds.constant = constant;
        let coefficients =
            self.prefilter.as_mut().map(|prefilter| prefilter.apply(source.source())).transpose()?;
        let (source, offset): (&Layout, _) =
            coefficients.as_ref().map_or((&source, 0), |coefficients| (coefficients, -1));
        match &self.storage {
            Texels::Cpu(copy) => remap(source, copy, [offset; 3], Outside::Extended(Extension::Edge)),
            Texels::Gpu(memory) => {
                source.acquire_for_reading(&source.stream)?;
                let Some(surface) = memory.for_writing(&source.stream)? else {
                    // SAFETY: the source has the shape, and is acquired.
                    return unsafe { memory.write(&source.stream, source.place()) };
                };
                let bricks = Bricks::new(source.shape.map(|length| length as u32), RESAMPLE_BRICK_DEPTH);
                let params = LoadParams { surface, source: source.rows(), bricks };
                // SAFETY: as above, and the texture is acquired too.
                unsafe { source.stream.launch::<LoadLayers>(block_for_each(&bricks), &params) }
            }
        }
    }

    pub fn for_kernel(&self, stream: &Stream) -> Result<TextureRef> {
        self.with_bounds(self.bounds, stream)
    }

    fn with_bounds(&self, bounds: Bounds, stream: &Stream) -> Result<TextureRef> {
        match &self.storage {
            Texels::Gpu(memory) => Ok(TextureRef::new(memory.for_reading(stream)?, bounds, self.fetch)),
            Texels::Cpu(_) => {
                Err(error!(Unsupported, "a kernel needs a texture on a GPU, but this one is on the CPU"))
            }
        }
    }

    /// The CPU's sampler, if that is where the texture is.
    fn on_cpu(&self, target: &Layout) -> Result<Option<HostSampler>> {
        target.acquire_for_writing(&target.stream)?;
        let Texels::Cpu(copy) = &self.storage else { return Ok(None) };
        copy.check_device(&target.stream)?;
        let pitches = [copy.slice_pitch_bytes, copy.row_pitch_bytes];
        Ok(Some(HostSampler {
            address: copy.address,
            pitches,
            bounds: self.bounds,
            nearest: self.fetch == Fetch::Nearest,
            cubic: self.fetch == Fetch::Cubic,
        }))
    }

    pub fn resample(&self, pull: Pull, target: Target<f32>) -> Result<()> {
        if let Some(sampler) = self.on_cpu(&target)? {
            sampler.resample(pull, &target);
            return Ok(());
        }
        // A spline takes so many voxels that shared memory serves them faster than the texture does.
        if let Some(coefficients) = self.prefilter.as_ref().map(Prefilter::coefficients)
            && let Some(staging) =
                Staging::new(coefficients.shape, self.bounds.extension, true, pull, &target)
        {
            return staging.resample(coefficients, self.bounds, target);
        }
        let params = ResampleParams {
            texture: self.for_kernel(&target.stream)?,
            target: target.rows(),
            bricks: Bricks::new(target.shape.map(|length| length as u32), RESAMPLE_BRICK_DEPTH),
            pull,
            background: Background { value: 0.0, thickness: 0 },
        };
        // SAFETY: texture and target are acquired, and each brick has a block.
        unsafe {
            match self.fetch {
                Fetch::Cubic => {
                    target.stream.launch::<ResampleCubic>(block_for_each(&params.bricks), &params)
                }
                _ => target.stream.launch::<Resample>(block_for_each(&params.bricks), &params),
            }
        }
    }

    /// Sets each pixel of an image to the sum of the samples along its ray.
    pub(in crate::volume) fn project(&self, rays: Rays, image: Target<f32>) -> Result<()> {
        let image: &Layout = &image;
        let Rays { pull, samples: depth, samples_per_voxel } = rays;
        let thickness = self.bounds.lengths[0] as u32 * samples_per_voxel;
        let background = Background { value: self.bounds.constant, thickness };
        let bounds = Bounds { extension: Extension::Constant, constant: 0.0, ..self.bounds };
        if let Some(sampler) = self.on_cpu(image)? {
            HostSampler { bounds, ..sampler }.project(pull, depth, background, image);
            return Ok(());
        }
        let params = ResampleParams {
            texture: self.with_bounds(bounds, &image.stream)?,
            target: image.rows(),
            bricks: Bricks::new([depth, image.shape[1] as u32, image.shape[2] as u32], depth),
            pull,
            background,
        };
        // SAFETY: texture and image are acquired, and each brick has a block.
        unsafe {
            match self.fetch {
                Fetch::Cubic => image.stream.launch::<ProjectCubic>(block_for_each(&params.bricks), &params),
                _ => image.stream.launch::<Project>(block_for_each(&params.bricks), &params),
            }
        }
    }

    pub fn sample_at(&self, positions: Source<[f32; 3]>, target: Target<f32>) -> Result<()> {
        let (positions, target): (&Layout, &Layout) = (&positions, &target);
        acquire_alike(&[positions], &[target])?;
        let (from, to) = (positions.rows(), target.rows());
        let Some(sampler) = self.on_cpu(target)? else {
            let (texture, walk) = (self.for_kernel(&target.stream)?, walk_over([positions, target], 1));
            let params = SampleParams { texture, walk, positions: from, target: to };
            // SAFETY: all three are acquired, and the volumes have one shape.
            return unsafe { target.stream.launch::<SampleAt>(covering(&walk, 1), &params) };
        };
        for_each_run(
            target.device(),
            &walk_over([positions, target], CPU_LANES as u64),
            #[inline(always)]
            |run| {
                let len = run.len as usize;
                // SAFETY: the run lies in both volumes, and belongs to this task.
                let (positions, values) = unsafe {
                    (host_slice::<[f32; 3]>(from.at(run, 12), len), host_slice_mut(to.at(run, 4), len))
                };
                values.copy_from_slice(&sampler.sample(|lane| positions[lane.min(len - 1)])[..len]);
            },
        );
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct HostSampler {
    address: u64,
    /// Of slices and rows, in bytes.
    pitches: [u64; 2],
    bounds: Bounds,
    nearest: bool,
    cubic: bool,
}

impl HostSampler {
    /// Three loops over the lanes, of which only the loads are scalar.
    #[inline(always)]
    fn sample(&self, position: impl Fn(usize) -> [f32; 3]) -> [f32; CPU_LANES] {
        let (mut excluded, mut fractions) = ([0u32; CPU_LANES], [[0f32; CPU_LANES]; 3]);
        for (lane, excluded) in excluded.iter_mut().enumerate() {
            let position = position(lane);
            *excluded = self.bounds.excludes(position).into();
            [fractions[0][lane], fractions[1][lane], fractions[2][lane]] = position;
        }
        if excluded == [1; CPU_LANES] {
            return [self.bounds.constant; CPU_LANES];
        }
        let mut overhangs = [[0f32; CPU_LANES]; 3];
        if self.cubic && self.bounds.extension == Extension::Mirror {
            overhangs =
                [0, 1, 2].map(|axis| fractions[axis].map(|position| self.bounds.overhang(position, axis)));
        }
        let mut cells = [self.address; CPU_LANES];
        for (axis, pitch) in [self.pitches[0], self.pitches[1], 4].into_iter().enumerate() {
            for (cell, fraction) in cells.iter_mut().zip(&mut fractions[axis]) {
                let position = self.bounds.fold(*fraction, axis);
                let index = position.floor();
                *fraction = position - index;
                let index = if self.nearest & (*fraction >= 0.5) { index + 1.0 } else { index };
                // SAFETY: a folded position is a number from 0 to below 2²⁴.
                *cell += u64::from(unsafe { index.to_int_unchecked::<i32>() } as u32) * pitch;
            }
        }
        if self.cubic {
            // SAFETY: in the copy a cell's place is that of its first coefficient, and three more follow along each axis.
            let inside = unsafe { spline::sample_lanes(cells, &fractions, &overhangs, self.pitches) };
            return std::array::from_fn(|lane| {
                if excluded[lane] == 0 { inside[lane] } else { self.bounds.constant }
            });
        }
        let mut pairs = [[[0f32; 2]; CPU_LANES]; 4];
        for (pairs, offset) in
            pairs.iter_mut().zip([0, self.pitches[1], self.pitches[0], self.pitches[0] + self.pitches[1]])
        {
            for (pair, cell) in pairs.iter_mut().zip(cells) {
                // SAFETY: the cell starts on a voxel of the volume, and the copy has one more along each axis.
                *pair = unsafe { Direct.load(cell + offset) };
            }
        }
        let mut values = [0f32; CPU_LANES];
        for (lane, value) in values.iter_mut().enumerate() {
            let corners = [[pairs[0][lane], pairs[1][lane]], [pairs[2][lane], pairs[3][lane]]];
            let blended = blend(corners, [fractions[0][lane], fractions[1][lane], fractions[2][lane]]);
            let inside = if self.nearest { corners[0][0][0] } else { blended };
            *value = if excluded[lane] == 0 { inside } else { self.bounds.constant };
        }
        values
    }

    /// Goes through small bricks, whose sources stay in the cache whatever the rotation.
    fn resample(self, pull: Pull, target: &Layout) {
        let [depth, height, width] = target.shape;
        let strips = height.div_ceil(BRICK);
        for_each_task(target.device(), strips * depth.div_ceil(BRICK), &|task| {
            let (top, front) = (task % strips * BRICK, task / strips * BRICK);
            vectorized(
                #[inline(always)]
                || {
                    for x in (0..width).step_by(CPU_LANES) {
                        for z in front..depth.min(front + BRICK) {
                            for y in top..height.min(top + BRICK) {
                                let values = self.sample(
                                    #[inline(always)]
                                    |lane| pull.position([z as u32, y as u32, x as u32 + lane as u32]),
                                );
                                // SAFETY: the voxel lies in the target, in a row that belongs to this task.
                                unsafe { store_lanes(target, [z, y, x], values) };
                            }
                        }
                    }
                },
            );
        });
    }

    /// Follows small bundles of rays, for the same reason.
    fn project(self, pull: Pull, depth: u32, background: Background, image: &Layout) {
        let [_, height, width] = image.shape;
        let strips = height.div_ceil(BRICK);
        for_each_task(image.device(), strips * width.div_ceil(CPU_LANES), &|task| {
            let (top, left) = (task % strips * BRICK, task / strips * CPU_LANES);
            let rows = top..height.min(top + BRICK);
            let rays = rows.clone().flat_map(|y| (left..left + CPU_LANES).map(move |x| [y as u32, x as u32]));
            let crossings = rays.map(|ray| pull.crossing(ray, depth, self.bounds.lengths));
            let slices = crossings
                .filter(|slices| !slices.is_empty())
                .reduce(|all, slices| all.start.min(slices.start)..all.end.max(slices.end));
            let (mut sums, mut counts) = ([[0f64; CPU_LANES]; BRICK], [[0u32; CPU_LANES]; BRICK]);
            vectorized(
                #[inline(always)]
                || {
                    for z in slices.unwrap_or_default() {
                        for (y, (sums, counts)) in rows.clone().zip(sums.iter_mut().zip(&mut counts)) {
                            let position = |lane: usize| [z, y as u32, left as u32 + lane as u32];
                            let values = self.sample(
                                #[inline(always)]
                                |lane| pull.position(position(lane)),
                            );
                            for lane in 0..CPU_LANES {
                                sums[lane] += f64::from(values[lane]);
                                counts[lane] +=
                                    u32::from(!self.bounds.excludes(pull.position(position(lane))));
                            }
                        }
                    }
                },
            );
            for (y, (sums, counts)) in rows.zip(sums.iter().zip(counts)) {
                let totals = std::array::from_fn(|lane| background.complete(sums[lane], counts[lane]));
                // SAFETY: the pixels lie in the image, and belong to this task.
                unsafe { store_lanes(image, [0, y, left], totals) };
            }
        });
    }
}
