//! Comparing a radial profile with every plane of a Z table.

use super::{Block, Memory, parts_for, sum_parts};
use crate::tracking::depth::note;
use crate::tracking::mismatch::{Measure, add_difference};
use crate::tracking::{Pair, Plan, Team, ZRows};
use crate::{Global, Packet, Thread};

/// The tables of all beads in one pitched allocation: the [`ZRows`] of one bead after those of another.
/// Rows are padded with zeros.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ZStack {
    pub packets: Global<Packet>,
    pub pitch_packets: u32,
    /// The images of all [knots](crate::tracking::image_model), in groups of four values.
    pub images: Global<Pair>,
}

impl ZStack {
    /// The rows from those of a bead on.
    #[inline(always)]
    pub fn table(&self, plan: &Plan, bead_index: u32) -> Global<Packet> {
        self.packets
            .skip(u64::from(bead_index * (plan.depth.rings + note::COUNT)) * u64::from(self.pitch_packets))
    }
}

/// One bead's part of a live [`ZStack`].
#[derive(Clone, Copy)]
pub struct StackRows<T> {
    pub(super) thread: T,
    pub(super) values: Global<f32>,
    pub(super) pitch: u32,
}

impl<T: Thread> ZRows for StackRows<T> {
    #[inline(always)]
    fn value(self, row: u32, plane: u32) -> f32 {
        // SAFETY: only `BlockStages` makes these, whose constructor vouches for the stack, and the algorithms ask
        // only for the plan's rows and planes.
        unsafe { self.values.get(self.thread, row * self.pitch + plane) }
    }
}

/// Up to eight threads share four planes, and take the rings in turn.
///
/// # Safety
/// The stack is live, and holds the bead with the plan's rings and planes.
#[inline(always)]
pub(super) unsafe fn compare<T: Thread, M: Memory>(
    block: Block<T, M>,
    plan: &Plan,
    stack: &ZStack,
    bead_index: u32,
    measure: Measure,
) {
    let (rings, parts) = (plan.depth.rings, if parts_for(plan) == 4 { 8 } else { parts_for(plan) });
    let table = stack.table(plan, bead_index);
    let sum_part = |packet: u32, part: u32| {
        let (mut sums, mut first) = ([[0.0; 3]; 4], part);
        while first < rings {
            // Seven loads are in flight, because the table rarely fits the first-level cache.
            let row = |ring: u32| ring.min(rings - 1) * stack.pitch_packets + packet;
            // SAFETY: the rings and the planes are in the table.
            let rows =
                [0, 1, 2, 3, 4, 5, 6].map(|k| unsafe { table.get(block.thread, row(first + k * parts)) });
            crate::unrolled!(k in [0, 1, 2, 3, 4, 5, 6] {
                // Beyond the last ring, that one comes again without a weight.
                let own = block.get(plan.arrays.z_profile, first.min(rings - 1));
                let profile = Pair { second: if first < rings { own.second } else { 0.0 }, ..own };
                let values = rows[k].unpack::<[f32; 4]>();
                sums = [0, 1, 2, 3].map(|plane| add_difference(sums[plane], profile, values[plane]));
                first += parts;
            });
        }
        bytemuck::cast::<_, [f32; 12]>(sums)
    };
    sum_parts(block, plan.depth.planes.div_ceil(4), parts, sum_part, |packet, sums| {
        let mismatches = bytemuck::cast::<_, [[f32; 3]; 4]>(sums).map(|sums| measure.of(sums));
        block.set(plan.arrays.z_mismatches.cast(), packet, Packet::pack(mismatches));
    });
}
