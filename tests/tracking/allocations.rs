//! A feedback loop allocates nothing once it is warm.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use beadvox::Device;
use beadvox::tracking::{BeadSet, Frames, Method, Preset, Roi, Settings, Tracker};

use crate::support::{bead_stack, one_bead, table_from_stack};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the requirements are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the requirements are the same.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn four_beads_are_tracked_and_followed_with_no_allocation() {
    let pixels = bead_stack::<u8>(64, 64, 4, 120.0);
    let stack: Vec<u16> = (0..10)
        .flat_map(|plane| one_bead(64, [32.0, 32.0, 2.0 + 0.1 * plane as f64]).render::<u16>(900.0, plane))
        .collect();
    for (preset, method) in
        [(Preset::Default, Method::Qi), (Preset::Qtrk, Method::Qi), (Preset::Default, Method::Gaussian)]
    {
        let settings = Settings::new(64, 64).with_preset(preset).with_method(method);
        let mut tracker = Tracker::new(&Device::cpu().with_threads(8).unwrap(), &settings).unwrap();
        tracker.set_z_table(Some(&table_from_stack(&settings, &stack))).unwrap();
        let (mut beads, mut results) = (BeadSet::new(&settings), Vec::new());
        assert!((0..4).all(|bead| beads.add(Roi::new(0, 64 * bead)).is_ok()));
        let mut allocations_in_a_frame = || {
            let before = ALLOCATIONS.get();
            tracker
                .track_frames(&Frames::new(&pixels, 64, 256).unwrap(), beads.rois(), &mut results)
                .unwrap();
            beads.follow(&mut results);
            ALLOCATIONS.get() - before
        };
        assert!(allocations_in_a_frame() > 0);
        // Handing work to another thread would allocate too.
        assert_eq!(allocations_in_a_frame() + allocations_in_a_frame(), 0);
    }
}
