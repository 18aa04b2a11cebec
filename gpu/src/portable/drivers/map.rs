//! The driver of maps.

use super::cover::Cover;
use super::{Driver, fingerprint_of, kind};
use crate::Thread;
use crate::portable::{Map, Voxels};
use crate::volume::layout::{Typed, item_index};

/// Each thread takes [`quads_per_thread`] quads of the one group.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MapParams<K: Map> {
    pub cover: Cover,
    pub sources: <K::Input as Voxels>::Each<Typed>,
    pub targets: <K::Output as Voxels>::Each<Typed>,
    pub kernel: K,
}

/// Two keep the memory busy where one is too few bytes.
pub const fn quads_per_thread<K: Map>() -> usize {
    if size_of::<K::Input>() <= 8 && size_of::<K::Output>() <= 8 { 2 } else { 1 }
}

impl<K: Map> Driver<K> for kind::Map {
    type Params = MapParams<K>;
    const FINGERPRINT: u64 =
        fingerprint_of::<K>([K::Input::FINGERPRINT, K::Output::FINGERPRINT, K::USES_INDEX as u64]);

    #[inline(always)]
    unsafe fn run(thread: impl Thread, params: &MapParams<K>) {
        // SAFETY: the quads are wide only if the cover says so.
        unsafe {
            if params.cover.is_wide {
                map::<K, true>(thread, params)
            } else {
                map::<K, false>(thread, params)
            }
        }
    }
}

#[inline(always)]
unsafe fn map<K: Map, const WIDE: bool>(thread: impl Thread, params: &MapParams<K>) {
    let (cover, count) = (&params.cover, const { quads_per_thread::<K>() });
    let mut quads = [cover.quad::<WIDE>(0, item_index(thread, 0, count)); 2];
    let mut inputs = [[K::Input::zeros(); 4]; 2];
    crate::unrolled_below!(item in [0, 1] below quads_per_thread::<K>() => {
        quads[item] = cover.quad::<WIDE>(0, item_index(thread, item, count));
        // SAFETY: the quad lies in the sources or is empty, and only this thread writes there.
        inputs[item] = unsafe { K::Input::load_quad(thread, &params.sources, quads[item]) };
    });
    crate::unrolled_below!(item in [0, 1] below quads_per_thread::<K>() => {
        let quad = quads[item];
        if quad.len > 0 {
            let mut outputs = [K::Output::zeros(); 4];
            params.kernel.specialized(cover.index_in(quad, 0).layer as u32, #[inline(always)] |kernel| {
                crate::unrolled!(lane in [0, 1, 2, 3] {
                    if lane == 0 || (lane as u32) < quad.len {
                        outputs[lane] = kernel.at(cover.index_in(quad, lane), inputs[item][lane]);
                    }
                });
            });
            // SAFETY: the quad lies in the targets, and belongs to this thread.
            unsafe { K::Output::store_quad(thread, &params.targets, quad, outputs) };
        }
    });
}
