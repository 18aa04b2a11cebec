//! Sums two half spectra over their shells, in an order that does not vary.

use beadvox_gpu::WARP_SIZE;
use beadvox_gpu::volume::fourier::shells::{
    GatherParams, GatherShells, Shells, Sums, TotalParams, TotalShells, add,
};
use beadvox_gpu::volume::layout::{Direct, Divisor};

use crate::device::Buffer;
use crate::volume::Complex32;
use crate::volume::engine::Source;
use crate::volume::engine::tuning::{BLOCK_THREADS, CPU_TASK_VOXELS, shell_groups};
use crate::volume::engine::{blocks_in_a_row, vectorized};
use crate::{Result, Stream};

/// Keeps a GPU's partial sums and totals between calls.
#[derive(Default)]
pub struct ShellSummer {
    buffers: [Option<Buffer>; 2],
}

impl ShellSummer {
    /// The sums of each of `count` shells of each layer, for two half spectra of boxes with this width and these lengths.
    /// A shell is as wide as the bins of the `shortest` axis. It waits for them.
    pub fn sum(
        &mut self,
        spectra: [Source<Complex32>; 2],
        width: usize,
        extents: [f64; 3],
        shortest: f64,
        count: u32,
    ) -> Result<Vec<Sums>> {
        let [depth, height, half_width] = spectra[0].shape;
        spectra[0].check_same_shape(&spectra[1])?;
        assert!(half_width == width / 2 + 1 && spectra.iter().all(|spectrum| spectrum.is_packed()));
        let shells = Shells {
            spectra: spectra.each_ref().map(|spectrum| spectrum.rows()),
            lines_per_slice: Divisor::new(height as u64 / 2 + 1),
            bin_sizes: [shortest / extents[0], shortest / extents[1]],
            bins_per_shell_along_x: extents[2] / shortest,
            shape: [depth, height, width].map(|length| length as u32),
            count,
        };
        let (stream, layers) = (&spectra[0].stream, spectra[0].layers as u64);
        spectra.iter().try_for_each(|spectrum| spectrum.acquire_for_reading(stream))?;
        let Some(gpu) = stream.device().properties() else {
            // SAFETY: the spectra are on the CPU, and have these layers.
            return Ok(unsafe { sum_on_cpu(&shells, layers, stream) });
        };
        let groups = (shell_groups(gpu) / layers).clamp(1, shells.line_count());
        let total_count = layers * u64::from(shells.count);
        let [partials, totals] = &mut self.buffers;
        let (partials, totals) =
            (reserve(partials, stream, total_count * groups)?, reserve(totals, stream, total_count)?);
        let gather = GatherParams {
            shells,
            group_size: Divisor::new(shells.count.next_multiple_of(WARP_SIZE).into()),
            groups: Divisor::new(groups),
            partials: partials.for_writing(stream)?,
            layers,
        };
        let total = TotalParams {
            partials: gather.partials.read_only(),
            totals: totals.for_writing(stream)?,
            groups,
        };
        let threads = |count: u64| blocks_in_a_row(count.div_ceil(BLOCK_THREADS.into()), BLOCK_THREADS);
        // SAFETY: the spectra and both buffers are acquired, and the buffers have the sizes that the kernels state.
        unsafe {
            stream.launch::<GatherShells>(threads(layers * groups * gather.group_size.value), &gather)?;
            stream.launch::<TotalShells>(threads(total_count * u64::from(WARP_SIZE)), &total)?;
        }
        let mut sums = vec![[0.0; 3]; total_count as usize];
        totals.read(stream, &mut sums)?;
        Ok(sums)
    }
}

/// A buffer of exactly `count` sums.
fn reserve<'a>(kept: &'a mut Option<Buffer>, stream: &Stream, count: u64) -> Result<&'a Buffer> {
    let size_bytes = count * size_of::<Sums>() as u64;
    Ok(match kept.take().filter(|buffer| buffer.size_bytes() == size_bytes) {
        Some(buffer) => kept.insert(buffer),
        None => kept.insert(Buffer::new(stream.device(), size_bytes)?),
    })
}

/// # Safety
/// The spectra are live host memory with these layers, and are not being written.
unsafe fn sum_on_cpu(shells: &Shells, layers: u64, stream: &Stream) -> Vec<Sums> {
    let (count, lines) = (shells.count as usize, shells.line_count());
    let lines_per_task = CPU_TASK_VOXELS.div_ceil(shells.shape[2].into());
    let tasks = lines.div_ceil(lines_per_task);
    let mut partials = vec![[0.0; 3]; (layers * tasks) as usize * count];
    stream.device().workers().for_each(
        partials.chunks_mut(count).zip(0..),
        |(sums, task): (&mut [Sums], u64)| {
            let first = task % tasks * lines_per_task;
            vectorized(
                #[inline(always)]
                || {
                    for index in first..lines.min(first + lines_per_task) {
                        let (line, mut start) = (shells.line(task / tasks, index), 0);
                        for (sums, next_shell) in sums.iter_mut().zip(1..) {
                            let end = shells.first_bin(&line, next_shell);
                            // SAFETY: the line lies in the layer, and `first_bin` stays within its rows.
                            *sums = add(*sums, unsafe { shells.sum(Direct, &line, start..end) });
                            start = end;
                        }
                    }
                },
            );
        },
    );
    let of_layers = partials.chunks(tasks as usize * count);
    of_layers
        .flat_map(|layer| {
            (0..count).map(move |shell| layer[shell..].iter().step_by(count).copied().fold([0.0; 3], add))
        })
        .collect()
}
