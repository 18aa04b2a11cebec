//! Blocks and warps as [`Team`]s, with their working arrays in shared or in global memory.

use bytemuck::Pod;

use crate::tracking::{Array, Team};
use crate::{Global, GlobalMut, Thread, warp};

/// Where a block keeps its working arrays.
pub trait Memory: Copy {
    /// Whether the working image holds 16-bit integers. Otherwise it holds `f32`.
    const IS_NARROW: bool = false;

    /// The address of the first byte.
    fn start(thread: impl Thread) -> u32;
    /// # Safety
    /// The value lies in the block's memory, and is written and not being written.
    #[track_caller]
    unsafe fn load<V: Pod>(self, thread: impl Thread, address: u32) -> V;
    /// # Safety
    /// The place lies in the block's memory, and no other thread is using it.
    #[track_caller]
    unsafe fn store<V: Pod>(self, thread: impl Thread, address: u32, value: V);
}

#[derive(Clone, Copy)]
pub struct InShared<const IS_NARROW: bool>;

impl<const IS_NARROW: bool> Memory for InShared<IS_NARROW> {
    const IS_NARROW: bool = IS_NARROW;

    #[inline(always)]
    fn start(thread: impl Thread) -> u32 {
        thread.shared_base()
    }

    #[inline(always)]
    unsafe fn load<V: Pod>(self, thread: impl Thread, address: u32) -> V {
        // SAFETY: passed on to the caller.
        unsafe { thread.load_shared(address) }
    }

    #[inline(always)]
    unsafe fn store<V: Pod>(self, thread: impl Thread, address: u32, value: V) {
        // SAFETY: passed on to the caller.
        unsafe { thread.store_shared(address, value) }
    }
}

/// For ROIs too large for shared memory, and for arrays that outlive a launch.
#[derive(Clone, Copy)]
pub struct InGlobal(pub GlobalMut<u8>);

impl Memory for InGlobal {
    #[inline(always)]
    fn start(_: impl Thread) -> u32 {
        0
    }

    #[inline(always)]
    unsafe fn load<V: Pod>(self, thread: impl Thread, address: u32) -> V {
        // SAFETY: passed on to the caller.
        unsafe { self.0.skip(address.into()).cast().get(thread, 0u32) }
    }

    #[inline(always)]
    unsafe fn store<V: Pod>(self, thread: impl Thread, address: u32, value: V) {
        // SAFETY: passed on to the caller.
        unsafe { self.0.skip(address.into()).cast().set(thread, 0u32, value) }
    }
}

#[derive(Clone, Copy)]
pub struct Block<T, M> {
    pub(super) thread: T,
    memory: M,
    tables: Global<u8>,
}

impl<T: Thread, M: Memory> Block<T, M> {
    /// # Safety
    /// The team is used only for the algorithms of this module's parent, with a plan whose arrays fit `memory`
    /// and whose tables are `tables`. The emulator checks that they index in range and have their barriers.
    #[inline(always)]
    pub unsafe fn new(thread: T, memory: M, tables: Global<u8>) -> Self {
        Self { thread, memory, tables }
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn address_of<V>(self, array: Array<V>, index: u32) -> u32 {
        M::start(self.thread) + array.offset_of(index)
    }

    /// The value at an address that was worked out from [`address_of`](Self::address_of).
    #[inline(always)]
    #[track_caller]
    pub(super) fn get_at<V: Pod>(self, address: u32) -> V {
        // SAFETY: see `Block::new`.
        unsafe { self.memory.load(self.thread, address) }
    }
}

/// One warp of a block.
#[derive(Clone, Copy)]
pub struct Warp<T, M>(pub Block<T, M>);

macro_rules! memory_access {
    ($($path:tt)*) => {
        #[inline(always)]
        fn get<V: Pod>(self, array: Array<V>, index: u32) -> V {
            self$($path)*.get_at(self$($path)*.address_of(array, index))
        }

        #[inline(always)]
        fn set<V: Pod>(self, array: Array<V>, index: u32, value: V) {
            // SAFETY: see `Block::new`.
            unsafe { self$($path)*.memory.store(self$($path)*.thread, self$($path)*.address_of(array, index), value) }
        }

        #[inline(always)]
        fn constant<V: Pod>(self, table: Array<V>, index: u32) -> V {
            let element = self$($path)*.tables.skip(table.offset_of(index).into());
            // SAFETY: see `Block::new`.
            unsafe { element.cast().get(self$($path)*.thread, 0u32) }
        }
    };
}

impl<T: Thread, M: Memory> Team for Block<T, M> {
    memory_access!();

    #[inline(always)]
    fn rank(self) -> u32 {
        self.thread.index()
    }

    #[inline(always)]
    fn size(self) -> u32 {
        self.thread.block_size()
    }

    #[inline(always)]
    fn sync(self) {
        self.thread.sync_block();
    }
}

impl<T: Thread, M: Memory> Team for Warp<T, M> {
    memory_access!(.0);

    #[inline(always)]
    fn rank(self) -> u32 {
        self.0.thread.lane()
    }

    #[inline(always)]
    fn size(self) -> u32 {
        crate::WARP_SIZE
    }

    #[inline(always)]
    fn sync(self) {
        self.0.thread.sync_warp();
    }
}

impl<T: Thread, M: Memory> crate::tracking::Reduce for Warp<T, M> {
    #[inline(always)]
    fn reduce<V: Pod>(self, value: V, combine: impl Fn(V, V) -> V) -> V {
        warp::reduce(self.0.thread, value, combine)
    }
}
