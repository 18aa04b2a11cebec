//! Comparing a radial profile with every plane of a Z table.

use super::{Block, Memory, sum_parts};
use crate::tracking::depth::{add_difference, mismatch};
use crate::tracking::{Plan, Team};
use crate::{Global, Packet, Thread};

/// The tables of all beads in one pitched allocation: a row for each ring of each bead, with a value for each
/// plane. Rows are padded with zeros.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ZStack {
    pub packets: Global<Packet>,
    pub pitch_packets: u32,
}

/// Four threads share four planes, and take every fourth ring.
///
/// # Safety
/// The stack is live, and holds the bead with the plan's rings and planes.
#[inline(always)]
pub(super) unsafe fn compare<T: Thread, M: Memory>(
    block: Block<T, M>,
    plan: &Plan,
    stack: &ZStack,
    bead_index: u32,
    classic: bool,
) {
    const PARTS: u32 = 4;
    let rings = plan.depth.rings;
    let table = stack.packets.skip(u64::from(bead_index * rings) * u64::from(stack.pitch_packets));
    let sum_part = |packet: u32, part: u32| {
        let (mut sums, mut ring) = ([[0.0; 3]; 4], part);
        while ring < rings {
            // SAFETY: the ring and the planes are in the table.
            let values: [f32; 4] =
                unsafe { table.get(block.thread, ring * stack.pitch_packets + packet) }.unpack();
            let profile = block.get(plan.arrays.z_profile, ring);
            sums = [0, 1, 2, 3].map(|plane| add_difference(sums[plane], profile, values[plane]));
            ring += PARTS;
        }
        bytemuck::cast::<_, [f32; 12]>(sums)
    };
    sum_parts(block, plan.depth.planes.div_ceil(4), PARTS, sum_part, |packet, sums| {
        let mismatches = bytemuck::cast::<_, [[f32; 3]; 4]>(sums).map(|sums| mismatch(classic, sums));
        block.set(plan.arrays.z_mismatches.cast(), packet, Packet::pack(mismatches));
    });
}
