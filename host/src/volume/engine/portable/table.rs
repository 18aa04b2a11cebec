//! Lookup tables for portable kernels.

use std::fmt;

use beadvox_gpu::portable::{Element, Table};

use crate::volume::Volume;
use crate::volume::engine::{Layout, Storage};
use crate::{Result, Stream};

/// Values on a device, which a kernel there can hold as a [`Table`].
pub struct LookupTable<T> {
    values: Vec<T>,
    on_device: Storage<T>,
}

impl<T: Element> LookupTable<T> {
    /// Copies 1 to 2²⁴ values to a device or a stream.
    pub fn new(on: impl Into<Stream>, values: &[T]) -> Result<Self> {
        let mut row = Volume::zeros_packed(on, [1, 1, values.len()])?;
        row.write_from(values)?;
        Ok(Self { values: values.to_vec(), on_device: row.voxels })
    }

    /// The table, as a field of a kernel that runs on its device.
    pub fn table(&self) -> Table<'_, T> {
        let layout: &Layout = &self.on_device;
        // SAFETY: both copies are borrowed and never change, and the owner is the layout of that on the device.
        unsafe { Table::new(&self.values, layout.address, std::ptr::from_ref(layout) as u64) }
    }
}

impl<T> fmt::Debug for LookupTable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LookupTable({} values on {})", self.values.len(), self.on_device.device())
    }
}
