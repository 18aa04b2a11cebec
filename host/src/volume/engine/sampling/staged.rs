//! Plans and launches the resampling that goes through shared memory.

use std::array::from_fn;

use beadvox_gpu::WARP_SIZE;
use beadvox_gpu::volume::layout::Divisor;
use beadvox_gpu::volume::remap::Extension;
use beadvox_gpu::volume::sampling::resample::{BRICK_HEIGHT, BRICK_WIDTH, Bricks, Pull, place_in_brick};
use beadvox_gpu::volume::sampling::staged::{Footprint, ResampleStaged, ResampleStagedCubic, StagedParams};
use beadvox_gpu::volume::sampling::texture::Bounds;

use crate::Result;
use crate::driver::Geometry;
use crate::volume::engine::blocks_in_a_row;
use crate::volume::engine::tuning::staged_bricks;
use crate::volume::engine::{Layout, Source, Target};
use crate::volume::sampling::transform::inverse;

/// Up to this length, and for matrices whose boxes fit, the rounding of positions stays well within the margin.
const MAX_LENGTH: usize = 4096;
const MARGIN_VOXELS: f32 = 1.0 / 16.0;
const MAX_REACH_VOXELS: f32 = 32.0;
/// Shared memory has this many banks, each a voxel wide.
const BANKS: u32 = 32;

/// How one transform goes through shared memory.
pub struct Staging {
    pull: Pull,
    bricks: Bricks,
    footprint: Footprint,
    is_cubic: bool,
    /// Of the source and of the target.
    shapes: [[usize; 3]; 2],
}

impl Staging {
    /// `None` on the CPU, for a mirrored border, and for a transform that shrinks the volume by much.
    pub fn new(
        source_shape: [usize; 3],
        extension: Extension,
        is_cubic: bool,
        pull: Pull,
        target: &Layout,
    ) -> Option<Self> {
        let gpu = target.device().properties()?;
        let is_too_long = source_shape.iter().chain(&target.shape).any(|&length| length > MAX_LENGTH);
        if extension == Extension::Mirror || is_too_long {
            return None;
        }
        staged_bricks(gpu).into_iter().find_map(|(depth, shared_bytes)| {
            let depth = depth.min(target.shape[0]) as u32;
            let footprint = footprint(&pull, [depth, BRICK_HEIGHT, BRICK_WIDTH], is_cubic, shared_bytes)?;
            let bricks = Bricks::new(target.shape.map(|length| length as u32), depth);
            Some(Self { pull, bricks, footprint, is_cubic, shapes: [source_shape, target.shape] })
        })
    }

    /// Whether the rows of a source lie in whole, aligned quads, and its slices less than 4 GiB apart.
    pub fn reads(source: &Layout) -> bool {
        (source.address | source.row_pitch_bytes | source.slice_pitch_bytes).is_multiple_of(16)
            && (source.shape[2].is_multiple_of(4) || source.owns_padding)
            && u32::try_from(source.slice_pitch_bytes).is_ok()
    }

    /// The source is one that it [`reads`](Self::reads). Both have the planned shapes.
    pub fn resample(&self, source: Source<f32>, bounds: Bounds, target: Target<f32>) -> Result<()> {
        assert!(Self::reads(&source) && self.shapes == [source.shape, target.shape]);
        source.acquire_for_reading(&target.stream)?;
        target.acquire_for_writing(&target.stream)?;
        let Self { pull, bricks, footprint, is_cubic, .. } = *self;
        let params = StagedParams {
            source: source.rows(),
            target: target.rows(),
            bricks,
            quads_per_row: Divisor::new(footprint.sides[2].into()),
            last_voxel: source.shape.map(|length| length as i32 - 1),
            pull,
            bounds,
            footprint,
        };
        let blocks = blocks_in_a_row(bricks.count(), BRICK_WIDTH * BRICK_HEIGHT);
        let geometry = Geometry { shared_bytes: footprint.staged().1, ..blocks };
        // SAFETY: both volumes are acquired, each brick has a block, and the footprint is that of these bricks.
        unsafe {
            if is_cubic {
                target.stream.launch::<ResampleStagedCubic>(geometry, &params)
            } else {
                target.stream.launch::<ResampleStaged>(geometry, &params)
            }
        }
    }
}

/// What a brick of this shape reads, unless that does not fit in `shared_bytes`.
fn footprint(pull: &Pull, brick: [u32; 3], is_cubic: bool, shared_bytes: u32) -> Option<Footprint> {
    /// A face that is steeper than this counts as this steep, which moves it by far less than the margin.
    const LEAST_SLOPE: f32 = 1e-5;
    let half_brick = brick.map(|length| (length - 1) as f32 / 2.0);
    let reach = pull
        .matrix
        .map(|row| (0..3).map(|axis| row[axis].abs() * half_brick[axis]).sum::<f32>() + MARGIN_VOXELS);
    // How far from a position the voxels of its sample can lie.
    let support = if is_cubic { 2.0 } else { 1.0 };
    if reach.iter().any(|&reach| reach > MAX_REACH_VOXELS) {
        return None;
    }
    let [depth, height, width] = reach.map(|reach| ((2.0 * reach).ceil() + 2.0 * support) as u32);
    // A row starts up to three voxels early, on a quad.
    let sides = [depth, height, (width + 3).div_ceil(4)];
    let push = inverse(pull.matrix.map(|row| row.map(f64::from))).map(|row| row.map(|entry| entry as f32));
    let faces: [[f32; 3]; 3] = from_fn(|axis| {
        // A quad counts by its middle, from which its voxels lie up to 1.5 along x.
        let [of_z, of_y, of_x] = push[axis].map(f32::abs);
        let widening = (support + MARGIN_VOXELS) * (of_z + of_y + of_x) + 1.5 * of_x;
        push[axis].map(|entry| entry / (half_brick[axis] + widening))
    });
    let slices_to_faces = faces.map(|[of_z, ..]| of_z.abs().max(LEAST_SLOPE).copysign(of_z).recip());
    let is_finite = faces.as_flattened().iter().all(|entry| entry.is_finite());
    let pitches = pitches(pull, sides, shared_bytes)?;
    is_finite.then_some(Footprint { reach, sides, pitches, faces, slices_to_faces })
}

/// The pitches of slices and rows with which the lanes of a warp meet least often in a bank of shared memory, among
/// those that fit.
fn pitches(pull: &Pull, [depth, height, quads]: [u32; 3], shared_bytes: u32) -> Option<[u32; 2]> {
    /// Where a warp's first lane lies within its cell, for a few warps that stand for all.
    const PHASES: [[f32; 3]; 4] = [[0.1, 0.4, 0.85], [0.35, 0.9, 0.15], [0.6, 0.15, 0.4], [0.85, 0.65, 0.6]];
    const ROW_PADDINGS: u32 = 3;
    let warps = PHASES.map(|phase| {
        let cell = |lane: u32| {
            let [y, x] = place_in_brick(lane).map(|place| place as f32);
            from_fn(|axis| {
                (phase[axis] + pull.matrix[axis][1] * y + pull.matrix[axis][2] * x).floor() as i32 as u32
            })
        };
        // Lanes that read the same voxel do not conflict.
        let mut cells: Vec<[u32; 3]> = (0..WARP_SIZE).map(cell).collect();
        cells.sort_unstable();
        cells.dedup();
        cells
    });
    let conflicts = |&[slice_pitch, row_pitch]: &[u32; 2]| -> u32 {
        let of_warp = |cells: &Vec<[u32; 3]>| {
            let mut loads = [0u8; BANKS as usize];
            for [z, y, x] in cells {
                let place = z % BANKS * slice_pitch + y % BANKS * row_pitch + x % BANKS;
                loads[(place % BANKS) as usize] += 1;
            }
            u32::from(loads.into_iter().fold(0, u8::max))
        };
        warps.iter().map(of_warp).sum()
    };
    let candidates = (quads..quads + ROW_PADDINGS)
        .flat_map(|row| (0..BANKS / 4).map(move |padding| [4 * (height * row + padding), 4 * row]));
    candidates.filter(|[slice_pitch, _]| 4 * depth * slice_pitch <= shared_bytes).min_by_key(conflicts)
}
