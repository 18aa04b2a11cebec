//! One thread as a team, with every access checked.

use std::marker::PhantomData;

use beadvox_gpu::tracking::{Array, Reduce, Team};
use bytemuck::Pod;

#[derive(Clone, Copy)]
pub(in crate::tracking) struct Alone<'a> {
    memory: *mut u8,
    memory_bytes: usize,
    tables: &'a [u8],
    borrow: PhantomData<&'a [std::cell::Cell<u8>]>,
}

impl<'a> Alone<'a> {
    pub(super) fn new(memory: &'a mut [u8], tables: &'a [u8]) -> Self {
        Self { memory_bytes: memory.len(), memory: memory.as_mut_ptr(), tables, borrow: PhantomData }
    }

    #[inline(always)]
    fn place<V: Pod>(self, array: Array<V>, index: u32) -> *mut V {
        assert!(array.byte_range().end <= self.memory_bytes);
        self.memory.wrapping_add(array.offset_of(index) as usize).cast()
    }
}

impl Team for Alone<'_> {
    #[inline(always)]
    fn rank(self) -> u32 {
        0
    }

    #[inline(always)]
    fn size(self) -> u32 {
        1
    }

    #[inline(always)]
    fn sync(self) {}

    #[inline(always)]
    fn get<V: Pod>(self, array: Array<V>, index: u32) -> V {
        // SAFETY: the element lies in the array and the array in the memory, which only this thread can reach
        // and to which there is no reference. Any bytes are a valid value.
        unsafe { self.place(array, index).read_unaligned() }
    }

    #[inline(always)]
    fn set<V: Pod>(self, array: Array<V>, index: u32, value: V) {
        // SAFETY: as for `get`.
        unsafe { self.place(array, index).write_unaligned(value) }
    }

    #[inline(always)]
    fn constant<V: Pod>(self, table: Array<V>, index: u32) -> V {
        bytemuck::pod_read_unaligned(&self.tables[table.offset_of(index) as usize..][..size_of::<V>()])
    }
}

impl Reduce for Alone<'_> {
    #[inline(always)]
    fn reduce<V: Pod>(self, value: V, _: impl Fn(V, V) -> V) -> V {
        value
    }
}
