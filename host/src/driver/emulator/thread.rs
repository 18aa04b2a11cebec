//! The emulator's implementation of [`Thread`].

use std::cell::{Cell, RefCell};
use std::panic::Location;

use beadvox_gpu::{Addend, Thread, WARP_SIZE};
use bytemuck::Pod;
use corosensei::Yielder;

use super::Allocations;
use super::global_memory::{GlobalHistory, Use};
use super::shared_memory::{Access, SharedMemory};
use crate::driver::Geometry;

/// The bits that each lane of a warp brought to an exchange.
pub(super) type LaneBits = [u32; WARP_SIZE as usize];

/// What a thread waits for, and where in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wait {
    BlockBarrier(&'static Location<'static>),
    WarpBarrier(&'static Location<'static>),
    Exchange(&'static Location<'static>),
}

/// What the threads of the running block share.
pub(super) struct Block<'a> {
    pub geometry: Geometry,
    pub index: [u32; 3],
    pub allocations: &'a Allocations,
    pub shared: RefCell<SharedMemory>,
    pub global: &'a RefCell<GlobalHistory>,
    pub block_barriers: Cell<u32>,
    /// Barriers passed by the running warp.
    pub warp_barriers: Cell<u32>,
    pub offered: [Cell<u32>; WARP_SIZE as usize],
    pub exchanged: Cell<LaneBits>,
    /// The start and end of the allocation last touched.
    pub recent_allocation: Cell<(u64, u64)>,
}

#[derive(Clone, Copy)]
pub(crate) struct EmulatedThread<'a> {
    pub(super) index: u32,
    pub(super) block: &'a Block<'a>,
    pub(super) yielder: &'a Yielder<(), Wait>,
}

/// What a GPU would not survive.
pub(super) struct Fault(pub String);

/// Unwinds to the scheduler, without the noise of a panic message.
#[cold]
#[track_caller]
fn fault(what: &str) -> ! {
    std::panic::resume_unwind(Box::new(Fault(format!("{what} at {}", Location::caller()))))
}

impl EmulatedThread<'_> {
    #[track_caller]
    fn exchange(self, bits: u32) -> LaneBits {
        self.block.offered[self.lane() as usize].set(bits);
        self.yielder.suspend(Wait::Exchange(Location::caller()));
        self.block.exchanged.get()
    }

    fn access(self) -> Access {
        let Block { block_barriers, warp_barriers, .. } = self.block;
        Access {
            thread: self.index,
            block_barriers: block_barriers.get(),
            warp_barriers: warp_barriers.get(),
        }
    }

    /// # Safety
    /// All allocations are host memory.
    #[track_caller]
    unsafe fn load<V: Pod>(self, address: u64, kind: Use) -> V {
        self.check_global(address, size_of::<V>(), align_of::<V>(), kind);
        // SAFETY: the value is aligned and inside a live allocation of host memory.
        let value = unsafe { (address as *const V).read() };
        if bytemuck::bytes_of(&value).as_chunks().0.contains(&super::UNWRITTEN) {
            fault("a read of uninitialised global memory");
        }
        value
    }

    #[inline(never)]
    #[track_caller]
    fn use_shared(self, address: u32, alignment: usize, bytes: &mut [u8], write: bool) {
        if !address.is_multiple_of(alignment as u32) {
            fault("misaligned access to shared memory");
        }
        let (mut shared, by) = (self.block.shared.borrow_mut(), self.access());
        if let Err(what) =
            if write { shared.write(address, bytes, by) } else { shared.read(address, bytes, by) }
        {
            fault(what);
        }
    }

    #[inline(never)]
    #[track_caller]
    fn check_global(self, address: u64, size_bytes: usize, alignment: usize, kind: Use) {
        if !address.is_multiple_of(alignment as u64) {
            fault("misaligned access to global memory");
        }
        let (start, end) = self.block.recent_allocation.get();
        if address < start || address.saturating_add(size_bytes as u64) > end {
            let Some((start, allocation)) = self.block.allocations.holding(address, size_bytes as u64) else {
                fault("access out of range in global memory")
            };
            self.block.recent_allocation.set((start, start + allocation.size_bytes));
        }
        if let Err(what) = self.block.global.borrow_mut().note(address, size_bytes, kind, self.access()) {
            fault(what);
        }
    }
}

impl beadvox_gpu::Sealed for EmulatedThread<'_> {}

impl Thread for EmulatedThread<'_> {
    fn index(self) -> u32 {
        self.index
    }

    fn block_size(self) -> u32 {
        self.block.geometry.block_threads
    }

    fn block_index(self) -> [u32; 3] {
        self.block.index
    }

    fn grid_size(self) -> [u32; 3] {
        self.block.geometry.grid
    }

    fn sync_block(self) {
        self.yielder.suspend(Wait::BlockBarrier(Location::caller()));
    }

    fn sync_warp(self) {
        self.yielder.suspend(Wait::WarpBarrier(Location::caller()));
    }

    fn shuffle_bits(self, bits: u32, source_lane: u32) -> u32 {
        self.exchange(bits)[(source_lane % WARP_SIZE) as usize]
    }

    fn shuffle_xor_bits(self, bits: u32, lane_mask: u32) -> u32 {
        self.shuffle_bits(bits, self.lane() ^ lane_mask)
    }

    fn ballot(self, vote: bool) -> u32 {
        self.exchange(vote.into()).iter().rev().fold(0, |mask, vote| mask << 1 | vote)
    }

    fn fence(self) {
        self.block.global.borrow_mut().fence();
    }

    fn shared_base(self) -> u32 {
        0
    }

    unsafe fn load_shared<V: Pod>(self, address: u32) -> V {
        let mut value = V::zeroed();
        self.use_shared(address, align_of::<V>(), bytemuck::bytes_of_mut(&mut value), false);
        value
    }

    unsafe fn store_shared<V: Pod>(self, address: u32, mut value: V) {
        self.use_shared(address, align_of::<V>(), bytemuck::bytes_of_mut(&mut value), true);
    }

    unsafe fn load_constant<V: Pod>(self, address: u64) -> V {
        // SAFETY: the emulator's memory is the host's.
        unsafe { self.load(address, Use::Constant) }
    }

    unsafe fn load_global<V: Pod>(self, address: u64) -> V {
        // SAFETY: the emulator's memory is the host's.
        unsafe { self.load(address, Use::Read) }
    }

    unsafe fn store_global<V: Pod>(self, address: u64, value: V) {
        self.check_global(address, size_of::<V>(), align_of::<V>(), Use::Write);
        // SAFETY: the place is aligned and inside a live allocation of host memory.
        unsafe { (address as *mut V).write(value) }
    }

    unsafe fn fetch_texel(self, texture: u64, position: [f32; 3]) -> f32 {
        super::texture::fetch(self, texture, position)
    }

    unsafe fn gather_texels(self, texture: u64, layer: u32, position: [f32; 2]) -> [[f32; 2]; 2] {
        super::texture::gather(self, texture, layer, position)
    }

    unsafe fn store_texel(self, surface: u64, index: [u32; 3], value: f32) {
        super::texture::store(self, surface, index, value);
    }

    unsafe fn atomic_add<V: Addend>(self, address: u64, value: V) -> V {
        // SAFETY: the load checks the place, and threads switch only where they wait.
        unsafe {
            let before: V = self.load(address, Use::Atomic);
            (address as *mut V).replace(before.plus(value))
        }
    }

    unsafe fn atomic_add_shared<V: Addend>(self, address: u32, value: V) -> V {
        if !address.is_multiple_of(size_of::<V>() as u32) {
            fault("misaligned access to shared memory");
        }
        let mut shared = self.block.shared.borrow_mut();
        let bytes = match shared.add_to(address, size_of::<V>(), self.access()) {
            Ok(bytes) => bytes,
            Err(what) => fault(what),
        };
        let before: V = bytemuck::pod_read_unaligned(bytes);
        bytes.copy_from_slice(bytemuck::bytes_of(&before.plus(value)));
        before
    }
}
