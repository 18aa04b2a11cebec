//! Copying frames into pinned memory, as fast as the host's memory allows.

use crate::Device;
use crate::tracking::tuning::{STAGING_PIECE_BYTES, UNCACHED_STAGING_BYTES};

/// Copies `from` to the start of `to`.
pub(super) fn copy_in_parallel(device: &Device, from: &[u8], to: &mut [u8]) {
    let copy =
        if from.len() < UNCACHED_STAGING_BYTES { <[u8]>::copy_from_slice } else { copy_past_the_cache };
    let pieces = from.chunks(STAGING_PIECE_BYTES).zip(to.chunks_mut(STAGING_PIECE_BYTES));
    device.workers().for_each(pieces, |(from, to)| copy(&mut to[..from.len()], from));
}

/// An ordinary store first reads the line that it overwrites. A streaming store spares the memory that traffic.
#[cfg(target_arch = "x86_64")]
fn copy_past_the_cache(to: &mut [u8], from: &[u8]) {
    use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};

    let (head, vectors, tail) = bytemuck::pod_align_to_mut::<u8, __m128i>(to);
    let (from_head, from_rest) = from.split_at(head.len());
    let (from_vectors, from_tail) = from_rest.as_chunks::<16>();
    head.copy_from_slice(from_head);
    tail.copy_from_slice(from_tail);
    // SAFETY: every x86-64 has SSE2, each place is an aligned vector of ours, and the fence comes before any other
    // access to them.
    unsafe {
        for (vector, bytes) in vectors.iter_mut().zip(from_vectors) {
            _mm_stream_si128(vector, bytemuck::cast(*bytes));
        }
        _mm_sfence();
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn copy_past_the_cache(to: &mut [u8], from: &[u8]) {
    to.copy_from_slice(from);
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_copy_is_whole_at_any_alignment() {
        let from: Vec<u8> = (1..=100).collect();
        for (start, len) in (0..17).flat_map(|start| [0, 5, 16, 31, 100].map(|len| (start, len))) {
            let mut to = [0; 128];
            super::copy_past_the_cache(&mut to[start..][..len], &from[..len]);
            assert_eq!(to[start..][..len], from[..len]);
            assert_eq!(to.iter().filter(|&&byte| byte != 0).count(), len);
        }
    }
}
