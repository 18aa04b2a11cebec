//! Typed arrays in global and shared memory. Indices are checked everywhere but on the GPU.

use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use crate::{Addend, Thread};

/// Sixteen aligned bytes: the widest access that a thread can make.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(16))]
pub struct Packet(pub [u32; 4]);

// SAFETY: four integers fill the 16 bytes, and all zeros is a value.
unsafe impl Zeroable for Packet {}
// SAFETY: there is no padding, and every bit pattern is a value.
unsafe impl Pod for Packet {}

impl Packet {
    /// The same bytes as another 16-byte type, such as `[f32; 4]`.
    #[inline(always)]
    pub fn unpack<V: Pod>(self) -> V {
        bytemuck::cast(self)
    }

    /// The bytes of another 16-byte type.
    #[inline(always)]
    pub fn pack<V: Pod>(value: V) -> Self {
        bytemuck::cast(value)
    }
}

#[inline(always)]
#[track_caller]
fn check_index(index: u64, len: u64) {
    if cfg!(not(target_arch = "nvptx64")) {
        assert!(index < len, "index {index} is out of range for an array of {len}");
    }
}

/// An array in global memory that nothing writes during the launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Global<V> {
    address: u64,
    len: u64,
    element: PhantomData<V>,
}

impl<V: Pod> Global<V> {
    /// No elements, for an argument that is not used.
    pub const EMPTY: Self = Self::new(0, 0);

    /// `len` elements from the device address `address` on.
    #[inline(always)]
    pub const fn new(address: u64, len: u64) -> Self {
        Self { address, len, element: PhantomData }
    }

    /// The device address of the first element.
    #[inline(always)]
    pub fn address(self) -> u64 {
        self.address
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(self) -> u64 {
        self.len
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The elements from `start` on.
    #[inline(always)]
    pub fn skip(self, start: u64) -> Self {
        Self::new(self.address + start * size_of::<V>() as u64, self.len.saturating_sub(start))
    }

    /// The same bytes as elements of another type.
    #[inline(always)]
    pub fn cast<W: Pod>(self) -> Global<W> {
        Global::new(self.address, self.len * size_of::<V>() as u64 / size_of::<W>() as u64)
    }

    #[inline(always)]
    #[track_caller]
    fn address_of(self, index: u64) -> u64 {
        check_index(index, self.len);
        self.address + index * size_of::<V>() as u64
    }

    /// Reads one element.
    ///
    /// # Safety
    /// The array is live and aligned, and `index` is in range.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn get(self, thread: impl Thread, index: impl Into<u64>) -> V {
        // SAFETY: passed on to the caller.
        unsafe { thread.load_constant(self.address_of(index.into())) }
    }

    /// Brings the first `count` elements into the first-level cache, as number `rank` of `threads`. That takes
    /// real loads, because the instruction `prefetch` stops at the second level.
    ///
    /// # Safety
    /// The elements are live and written, and start on a word.
    #[inline(always)]
    pub(crate) unsafe fn prefetch(self, thread: impl Thread, count: u32, [rank, threads]: [u32; 2]) {
        const SECTOR_WORDS: u32 = 8;
        let (words, mut index, mut mixed) = (count * size_of::<V>() as u32 / 4, rank * SECTOR_WORDS, 0);
        while index < words {
            crate::unrolled!(_in_flight in [0, 1, 2, 3, 4, 5, 6, 7] {
                // SAFETY: the word lies in the elements.
                mixed ^= unsafe { self.cast::<u32>().get(thread, index.min(words - 1)) };
                index += threads * SECTOR_WORDS;
            });
        }
        if mixed == 1 {
            #[cfg(target_arch = "nvptx64")]
            crate::hardware::pause();
        }
    }
}

/// Starts to bring the memory at a device address into the GPU's second-level cache. It has no other effect.
#[inline(always)]
pub(crate) fn prefetch(_address: u64) {
    #[cfg(target_arch = "nvptx64")]
    crate::hardware::prefetch_to_l2(_address);
}

/// A writable array in global memory.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct GlobalMut<V>(Global<V>);

impl<V: Pod> GlobalMut<V> {
    /// No elements, for an argument that is not used.
    pub const EMPTY: Self = Self::new(0, 0);

    /// `len` elements from the device address `address` on.
    #[inline(always)]
    pub const fn new(address: u64, len: u64) -> Self {
        Self(Global::new(address, len))
    }

    /// The device address of the first element.
    #[inline(always)]
    pub fn address(self) -> u64 {
        self.0.address
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(self) -> u64 {
        self.0.len
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0.len == 0
    }

    /// The elements from `start` on.
    #[inline(always)]
    pub fn skip(self, start: u64) -> Self {
        Self(self.0.skip(start))
    }

    /// The same bytes as elements of another type.
    #[inline(always)]
    pub fn cast<W: Pod>(self) -> GlobalMut<W> {
        GlobalMut(self.0.cast())
    }

    /// The same array, for a later launch that only reads it.
    #[inline(always)]
    pub fn read_only(self) -> Global<V> {
        self.0
    }

    /// Reads one element.
    ///
    /// # Safety
    /// The array is live and aligned, `index` is in range, and no other thread is writing the element.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn get(self, thread: impl Thread, index: impl Into<u64>) -> V {
        // SAFETY: passed on to the caller.
        unsafe { thread.load_global(self.0.address_of(index.into())) }
    }

    /// Writes one element.
    ///
    /// # Safety
    /// The array is live and aligned, `index` is in range, and no other thread is using the element.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn set(self, thread: impl Thread, index: impl Into<u64>, value: V) {
        // SAFETY: passed on to the caller.
        unsafe { thread.store_global(self.0.address_of(index.into()), value) }
    }
}

impl<V: Addend> GlobalMut<V> {
    /// Adds to one element atomically, and returns what it was.
    ///
    /// # Safety
    /// The array is live and aligned, `index` is in range, and other threads only add to the element.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn atomic_add(self, thread: impl Thread, index: impl Into<u64>, value: V) -> V {
        // SAFETY: the element is live and aligned, and only added to.
        unsafe { thread.atomic_add(self.0.address_of(index.into()), value) }
    }
}

/// An array in a block's shared memory, placed by a [`SharedLayout`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Shared<V> {
    offset_bytes: u32,
    len: u32,
    element: PhantomData<V>,
}

impl<V: Pod> Shared<V> {
    /// The number of elements.
    #[inline(always)]
    pub fn len(self) -> u32 {
        self.len
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The elements from `start` on.
    #[inline(always)]
    pub fn skip(self, start: u32) -> Self {
        let offset_bytes = self.offset_bytes + start * size_of::<V>() as u32;
        Self { offset_bytes, len: self.len.saturating_sub(start), element: PhantomData }
    }

    /// The same bytes as elements of another type.
    #[inline(always)]
    pub fn cast<W: Pod>(self) -> Shared<W> {
        let len = self.len * size_of::<V>() as u32 / size_of::<W>() as u32;
        Shared { offset_bytes: self.offset_bytes, len, element: PhantomData }
    }

    #[inline(always)]
    #[track_caller]
    fn address_of(self, thread: impl Thread, index: u32) -> u32 {
        check_index(index.into(), self.len.into());
        thread.shared_base() + self.offset_bytes + index * size_of::<V>() as u32
    }

    /// Reads one element.
    ///
    /// # Safety
    /// The launch has the layout's memory, `index` is in range, and a barrier follows any other thread's write.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn get(self, thread: impl Thread, index: u32) -> V {
        // SAFETY: passed on to the caller.
        unsafe { thread.load_shared(self.address_of(thread, index)) }
    }

    /// Writes one element.
    ///
    /// # Safety
    /// The launch has the layout's memory, `index` is in range, and a barrier follows any other thread's use.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn set(self, thread: impl Thread, index: u32, value: V) {
        // SAFETY: passed on to the caller.
        unsafe { thread.store_shared(self.address_of(thread, index), value) }
    }
}

impl<V: Addend> Shared<V> {
    /// Adds to one element atomically, and returns what it was.
    ///
    /// # Safety
    /// The launch has the layout's memory, `index` is in range, and a barrier follows any other use but an addition.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn atomic_add(self, thread: impl Thread, index: u32, value: V) -> V {
        // SAFETY: the element lies in shared memory, and is only added to.
        unsafe { thread.atomic_add_shared(self.address_of(thread, index), value) }
    }
}

/// Places arrays in shared memory, each on a 16-byte boundary. A copy places arrays that overlap.
#[derive(Clone, Copy, Debug, Default)]
pub struct SharedLayout {
    size_bytes: u32,
}

impl SharedLayout {
    /// An empty layout.
    #[inline(always)]
    pub const fn new() -> Self {
        Self { size_bytes: 0 }
    }

    /// Appends an array of `len` elements.
    #[inline(always)]
    pub const fn array<V: Pod>(&mut self, len: u32) -> Shared<V> {
        let offset_bytes = self.size_bytes;
        let padded_bytes = len.saturating_mul(size_of::<V>() as u32).saturating_add(15) & !15;
        self.size_bytes = offset_bytes.saturating_add(padded_bytes);
        Shared { offset_bytes, len, element: PhantomData }
    }

    /// The shared memory that a launch needs for the arrays so far.
    #[inline(always)]
    pub const fn size_bytes(self) -> u32 {
        self.size_bytes
    }
}
