//! Lookup tables among a kernel's parameters.

use core::marker::PhantomData;

use super::drivers::numbers::fingerprint;
use super::drivers::panic::beyond_the_end;
use super::{Element, Parameter};
use crate::volume::layout::{Direct, Memory};

/// Values in the device's memory, which a kernel can index by data. `LookupTable::table` in beadvox makes one.
///
/// An array among the parameters is faster while its indices are constants, and far slower when they are not.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Table<'a, T> {
    /// The values are on the device and on the host, so that a kernel's functions can be called anywhere.
    device_address: u64,
    host_address: u64,
    /// Tells the host whose memory it is.
    owner: u64,
    len: u32,
    values: PhantomData<&'a [T]>,
}

impl<'a, T: Element> Table<'a, T> {
    /// # Safety
    /// The same values lie at the device address for as long. The owner is what beadvox expects.
    #[doc(hidden)]
    pub unsafe fn new(values: &'a [T], device_address: u64, owner: u64) -> Self {
        let len = values.len().min(u32::MAX as usize) as u32;
        Self { device_address, host_address: values.as_ptr() as u64, owner, len, values: PhantomData }
    }

    /// The number of values.
    #[inline(always)]
    pub fn len(self) -> u32 {
        self.len
    }

    /// Whether there are no values.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// One value, or `None` beyond the end.
    #[inline(always)]
    pub fn get(self, index: u32) -> Option<T> {
        let address = if cfg!(target_arch = "nvptx64") { self.device_address } else { self.host_address };
        // SAFETY: the value lies in the table, which is borrowed. beadvox launches it only on its own device.
        (index < self.len).then(|| unsafe { Direct.load_item(address, index.into()) })
    }

    /// One value.
    ///
    /// # Panics
    /// Beyond the end.
    #[inline(always)]
    #[track_caller]
    pub fn at(self, index: u32) -> T {
        match self.get(index) {
            Some(value) => value,
            None => beyond_the_end("the index", index.into(), "table", self.len),
        }
    }
}

// SAFETY: it has C's layout, and a GPU follows only the device address.
unsafe impl<T: Element> Parameter for Table<'_, T> {
    const FINGERPRINT: u64 = fingerprint("Table", &[T::FINGERPRINT]);
    const IS_POD: bool = false;

    fn for_each_table(&self, visit: &mut dyn FnMut(u64)) {
        visit(self.owner)
    }
}
