//! A kernel for fixed functions of several `f32` volumes.

use super::layout::{Pitched, Walk, item_index, load_quad, store_quad};
use crate::Thread;

/// A function from one voxel of each input to one voxel of each output.
pub trait Pointwise<const INPUTS: usize, const OUTPUTS: usize>: Copy + Sync {
    fn apply(&self, inputs: [f32; INPUTS]) -> [f32; OUTPUTS];
}

/// An output may be one of the inputs. Each thread takes one quad.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ZipParams<F, const INPUTS: usize, const OUTPUTS: usize> {
    pub walk: Walk,
    pub inputs: [Pitched; INPUTS],
    pub outputs: [Pitched; OUTPUTS],
    pub function: F,
}

#[inline(always)]
pub(super) unsafe fn zip<F: Pointwise<INPUTS, OUTPUTS>, const INPUTS: usize, const OUTPUTS: usize>(
    thread: impl Thread,
    params: &ZipParams<F, INPUTS, OUTPUTS>,
) {
    let run = params.walk.run(item_index(thread, 0, 1));
    let mut quads = [[0f32; 4]; INPUTS];
    let mut results = [[0f32; OUTPUTS]; 4];
    // SAFETY: every volume has the walk's shape, and each run belongs to one thread.
    unsafe {
        unrolled!(for input in 0..INPUTS {
            quads[input] = load_quad(thread, params.inputs[input].at(run, 4), run.len);
        });
        unrolled!(for lane in 0..4 {
            results[lane] = params.function.apply(quads.map(|quad| quad[lane]));
        });
        unrolled!(for output in 0..OUTPUTS {
            store_quad(
                thread,
                params.outputs[output].at(run, 4),
                run.len,
                results.map(|result| result[output]),
            );
        });
    }
}
