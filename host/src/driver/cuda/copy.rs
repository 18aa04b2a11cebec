//! Linear, 2D and 3D copies.

use super::sys::{self, Opaque, Status};
use crate::driver::{Place, Transfer};

/// Queues `transfer` in as few driver calls as its pitches allow.
///
/// # Safety
/// The stream's context is current, and both regions stay valid until the stream has finished.
pub(super) unsafe fn enqueue(stream: Opaque, transfer: &Transfer, max_pitch_bytes: u64) -> Status {
    let &Transfer { from, to, row_bytes, rows, slices } = transfer;
    let pitches_fit =
        [from, to].iter().all(|place| (row_bytes..=max_pitch_bytes).contains(&place.row_pitch_bytes));
    let whole_rows = |place: &Place| place.slice_pitch_bytes.is_multiple_of(place.row_pitch_bytes);
    let failed = |status: &Status| *status != sys::CUDA_SUCCESS;
    // SAFETY: each call covers a part of the regions that the caller vouches for.
    let failure = unsafe {
        if rows == 1 || !pitches_fit {
            let copy_row = |(from, to): (Place, Place)| {
                sys::cuMemcpyAsync(to.address, from.address, row_bytes as usize, stream)
            };
            transfer.row_places().map(copy_row).find(failed)
        } else if [from, to].iter().all(whole_rows) {
            Some(sys::cuMemcpy3DAsync_v2(&descriptor(transfer), stream))
        } else {
            let slice = |z| Transfer { from: from.at(z, 0), to: to.at(z, 0), slices: 1, ..*transfer };
            (0..slices).map(|z| sys::cuMemcpy3DAsync_v2(&descriptor(&slice(z)), stream)).find(failed)
        }
    };
    failure.unwrap_or(sys::CUDA_SUCCESS)
}

pub(super) fn descriptor(transfer: &Transfer) -> sys::CUDA_MEMCPY3D {
    let &Transfer { from, to, row_bytes, rows, slices } = transfer;
    let memory_type = |place: Place| match place.on_host {
        true => sys::CU_MEMORYTYPE_HOST,
        false => sys::CU_MEMORYTYPE_DEVICE,
    };
    let height =
        |place: Place| if slices == 1 { rows } else { place.slice_pitch_bytes / place.row_pitch_bytes };
    sys::CUDA_MEMCPY3D {
        srcMemoryType: memory_type(from),
        srcHost: from.address as usize,
        srcDevice: from.address,
        srcPitch: from.row_pitch_bytes as usize,
        srcHeight: height(from) as usize,
        dstMemoryType: memory_type(to),
        dstHost: to.address as usize,
        dstDevice: to.address,
        dstPitch: to.row_pitch_bytes as usize,
        dstHeight: height(to) as usize,
        WidthInBytes: row_bytes as usize,
        Height: rows as usize,
        Depth: slices as usize,
        ..Default::default()
    }
}
