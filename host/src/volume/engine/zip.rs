//! Applies a fixed function to several `f32` volumes.

use beadvox_gpu::Kernel;
use beadvox_gpu::volume::layout::QUAD;
use beadvox_gpu::volume::zip::{Pointwise, ZipParams};

use super::{acquire_alike, covering, for_each_run, host_slice, host_slice_mut, walk_over};
use crate::Result;
use crate::volume::region::Region;

/// Short enough for six results to stay in the first-level cache.
const RUN: usize = 256;

/// An output may be one of the inputs, but does not overlap one otherwise.
pub fn zip<K, F, const INPUTS: usize, const OUTPUTS: usize>(
    _kernel: K,
    function: F,
    inputs: [&Region; INPUTS],
    outputs: [&Region; OUTPUTS],
) -> Result<()>
where
    K: Kernel<Params = ZipParams<F, INPUTS, OUTPUTS>>,
    F: Pointwise<INPUTS, OUTPUTS>,
{
    acquire_alike(&inputs, &outputs)?;
    let stream = &outputs[0].stream;
    let walk = walk_over(
        inputs.into_iter().chain(outputs),
        if stream.device().is_gpu() { QUAD } else { RUN as u64 },
    );
    let (inputs, outputs) = (inputs.map(Region::rows), outputs.map(Region::rows));
    if stream.device().is_gpu() {
        // SAFETY: the regions have one shape, and are acquired.
        return unsafe {
            stream.launch::<K>(covering(&walk, 1), &ZipParams { walk, inputs, outputs, function })
        };
    }
    for_each_run(
        stream.device(),
        &walk,
        || (),
        #[inline(always)]
        |(), run| {
            // Local, so that the compiler knows them apart from the inputs.
            let (function, mut results) = (function, [[0f32; RUN]; OUTPUTS]);
            let len = RUN.min(run.len as usize);
            // SAFETY: the run lies in each region, and belongs to this task.
            let sources = inputs.map(|input| unsafe { host_slice::<f32>(input.at(run, 4), len) });
            for index in 0..len {
                // SAFETY: each slice has `len` values.
                let values = function.apply(sources.map(|source| unsafe { *source.get_unchecked(index) }));
                for (result, value) in results.iter_mut().zip(values) {
                    result[index] = value;
                }
            }
            for (output, result) in outputs.iter().zip(&results) {
                // SAFETY: as above, and the sources are not used again.
                unsafe { host_slice_mut(output.at(run, 4), len) }.copy_from_slice(&result[..len]);
            }
        },
    );
    Ok(())
}
