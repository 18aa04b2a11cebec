//! Running a stencil.

use std::mem::MaybeUninit;

use beadvox_gpu::portable::drivers::channel::CPU_RUN;
use beadvox_gpu::portable::drivers::kind;
use beadvox_gpu::portable::drivers::stencil::{
    BLOCK_WIDTH, MAX_RADIUS, Neighbourhood, StencilParams, check_offsets, tile,
};
use beadvox_gpu::portable::{Index, Stencil, Voxels, Window};
use beadvox_gpu::volume::layout::{Divisor, Run, Walk};

use super::border::{Pass, passes};
use super::launch::{acquire_tables, catching_panics, launch, typed};
use super::operands::Operands;
use super::{Sources, Targets};
use crate::volume::Border;
use crate::volume::engine::tuning::BLOCK_THREADS;
use crate::volume::engine::{
    Layout, acquire_alike, blocks_in_a_row, for_each_task, runs_per_task, vectorized,
};
use crate::{Device, Result};

/// Sets each voxel of the targets to what the kernel makes of the window around it in the sources. Each layer of a stack
/// has the border around it. It runs on the first target's device and stream, and the targets take the first source's
/// placement.
///
/// # Errors
/// `Mismatch` unless all volumes have one shape and device, and `KernelPanic`.
pub fn stencil<K: Stencil>(
    kernel: &K,
    sources: impl Sources<K::Input>,
    border: Border,
    mut targets: impl Targets<K::Output>,
) -> Result<()> {
    let (read, written) = (Operands::of_sources(&sources)?, Operands::of_targets(&mut targets)?);
    let (placement, all_targets) = (read.lead()?.placement, written.layouts()?);
    let stream = &all_targets[0].stream;
    acquire_alike(&read.layouts()?, &all_targets)?;
    acquire_tables(kernel, stream)?;
    for Pass { first_layer, sources, targets, constants } in passes(&read, border, &written)? {
        let [sources, targets] = [&sources, &targets].map(|layouts| layouts.iter().collect::<Vec<_>>());
        let [depth, height, width] = targets[0].shape.map(|length| length as u64);
        let [tile_depth, tile_height] = tile::<K>().map(|length| length as u64);
        let block_height = tile_height * u64::from(BLOCK_THREADS / BLOCK_WIDTH);
        let blocks =
            [depth.div_ceil(tile_depth), height.div_ceil(block_height), width.div_ceil(BLOCK_WIDTH.into())];
        let params = StencilParams::<K> {
            blocks: blocks.map(Divisor::new),
            constants: K::Input::of_borders(&constants),
            volumes: Neighbourhood {
                sources: typed::<K::Input>(&sources),
                targets: typed::<K::Output>(&targets),
                shape: targets[0].shape.map(|length| length as i32),
                first_layer: first_layer as i32,
                extension: border.extension(),
                kernel: *kernel,
            },
        };
        if stream.device().is_gpu() {
            let geometry =
                blocks_in_a_row(targets[0].layers as u64 * blocks.iter().product::<u64>(), BLOCK_THREADS);
            // SAFETY: all is acquired, the borrows keep the targets apart, and each column of a tile has a thread.
            unsafe { launch::<kind::Stencil, K>(stream, geometry, params, None) }?;
        } else {
            // SAFETY: the volumes are borrowed host memory of one shape, and the borrows keep the targets apart.
            unsafe { on_cpu(stream.device(), &params, targets[0]) }?;
        }
    }
    targets.place(placement);
    Ok(())
}

const SIDE: usize = 2 * MAX_RADIUS as usize + 1;
/// The loop over a run takes a multiple of this many voxels, so that it ends in no scalar steps.
const GROUP: i32 = 32;

/// The rows around a run, by their offsets along z and y.
type Rows<K> = [[<<K as Stencil>::Input as Voxels>::Pointers; SIDE]; SIDE];

/// The window at one voxel of a run. If it is `INNER`, it reaches beyond neither end of its row.
struct RowWindow<'a, K: Stencil, const INNER: bool> {
    params: &'a StencilParams<K>,
    rows: &'a Rows<K>,
    index: Index,
    /// The voxel's place in the rows, which start at some column.
    place: isize,
}

impl<K: Stencil, const INNER: bool> Clone for RowWindow<'_, K, INNER> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<K: Stencil, const INNER: bool> Copy for RowWindow<'_, K, INNER> {}

impl<K: Stencil, const INNER: bool> Window<K::Input> for RowWindow<'_, K, INNER> {
    const RADIUS: [i32; 3] = K::RADIUS;

    #[inline(always)]
    fn index(self) -> Index {
        self.index
    }

    #[inline(always)]
    #[track_caller]
    fn at(self, dz: i32, dy: i32, dx: i32) -> K::Input {
        check_offsets::<K>([dz, dy, dx]);
        let (volumes, x) = (&self.params.volumes, self.index.x);
        if !INNER && volumes.excludes(x + dx, 2) {
            return K::Input::from_fields(self.params.constants);
        }
        let dx = if INNER { dx } else { volumes.inside(x + dx, 2) - x };
        let row = self.rows[(dz + MAX_RADIUS) as usize][(dy + MAX_RADIUS) as usize];
        // SAFETY: the column lies in the volume and within the radius of the run, all of which the rows hold.
        unsafe { K::Input::get(row, (self.place + dx as isize) as usize) }
    }
}

/// # Safety
/// The volumes are live host memory with the shape of `lead`, and no target overlaps another volume.
unsafe fn on_cpu<K: Stencil>(device: &Device, params: &StencilParams<K>, lead: &Layout) -> Result<()> {
    let [_, _, width] = lead.lengths();
    // With its margins, a run must fit in the buffer that stands for a row of the constant.
    let walk =
        Walk::new(lead.lengths(), CPU_RUN as u64 - if width <= CPU_RUN as u64 { 0 } else { GROUP as u64 });
    let runs = runs_per_task(&walk);
    let compute_task = |task: usize| {
        let (mut constants, mut results) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        // SAFETY: the buffers have these places, and each run lies in the volumes and belongs to one task.
        unsafe {
            (0..CPU_RUN)
                .for_each(|place| K::Input::from_fields(params.constants).set(constants.as_mut_ptr(), place));
            vectorized(
                #[inline(always)]
                || {
                    // A copy, which the compiler knows apart from the results.
                    let params = *params;
                    for number in task as u64 * runs..walk.run_count.min((task as u64 + 1) * runs) {
                        compute_run(&params, walk.run(number), constants.as_mut_ptr(), results.as_mut_ptr());
                    }
                },
            );
        }
    };
    catching_panics(K::ENTRY_NAME, || {
        for_each_task(device, walk.run_count.div_ceil(runs) as usize, &compute_task)
    })
}

/// # Safety
/// The run lies in the volumes and is the caller's. With its margins it is no longer than the buffer of constants.
#[inline(always)]
unsafe fn compute_run<K: Stencil>(
    params: &StencilParams<K>,
    run: Run,
    constants: *mut <K::Input as Voxels>::Buffers,
    results: *mut <K::Output as Voxels>::Buffers,
) {
    let (volumes, [radius_z, radius_y, radius_x]) = (&params.volumes, K::RADIUS);
    let [depth, _, width] = volumes.shape;
    let (layer, z, y) = (run.slice as i32 / depth, run.slice as i32 % depth, run.y as i32);
    let (start, end) = (run.x as i32, run.x as i32 + run.len as i32);
    let first_column = (start - radius_x).max(0);
    // SAFETY: the rows are taken within the layer. A stencil's voxels are not converted, so they are read where they lie.
    unsafe {
        let mut rows: Rows<K> = [[K::Input::pointers(constants); SIDE]; SIDE];
        for dz in -radius_z..radius_z + 1 {
            for dy in -radius_y..radius_y + 1 {
                if !(volumes.excludes(z + dz, 0) | volumes.excludes(y + dy, 1)) {
                    let slice = (layer * depth + volumes.inside(z + dz, 0)) as u64;
                    let row =
                        Run { slice, y: volumes.inside(y + dy, 1) as u64, x: first_column as u64, len: 0 };
                    rows[(dz + MAX_RADIUS) as usize][(dy + MAX_RADIUS) as usize] =
                        K::Input::read_run(&volumes.sources, row, constants);
                }
            }
        }
        macro_rules! compute {
            ($columns:expr, $is_inner:literal) => {
                let columns: std::ops::Range<i32> = $columns;
                let (place, result) =
                    ((columns.start - first_column) as isize, (columns.start - start) as isize);
                for step in 0..columns.len() as isize {
                    let index =
                        Index { layer: volumes.first_layer + layer, z, y, x: columns.start + step as i32 };
                    let window =
                        RowWindow::<K, $is_inner> { params, rows: &rows, index, place: place + step };
                    volumes.kernel.at(window).set(results, (result + step) as usize);
                }
            };
        }
        let inner_start = start.max(radius_x).min(end);
        let inner_end = end.min(width - radius_x).max(inner_start);
        // The last group overlaps the one before.
        let grouped_end = inner_end - (inner_end - inner_start) % GROUP;
        let last_start = if grouped_end < inner_end { inner_start.max(inner_end - GROUP) } else { inner_end };
        for columns in std::hint::black_box(&[inner_start..grouped_end, last_start..inner_end][..]) {
            compute!(columns.clone(), true);
        }
        for columns in std::hint::black_box(&[start..inner_start, inner_end..end][..]) {
            compute!(columns.clone(), false);
        }
        K::Output::write_run(&volumes.targets, run, results);
    }
}
