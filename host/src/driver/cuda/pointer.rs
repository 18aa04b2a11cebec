//! Checking pointers that the host program hands over.

use std::ffi::{c_int, c_uint, c_void};

use super::context::Context;
use super::sys;
use crate::Result;
use crate::error::ensure;

/// What the driver knows of an address. It leaves the zeros for one that it does not know.
#[derive(Default)]
pub(super) struct Pointee {
    address: u64,
    memory_type: c_uint,
    gpu_index: c_int,
    /// The address at which kernels of the context reach it.
    kernel_address: u64,
    allocation_start: u64,
    allocation_bytes: usize,
}

impl Pointee {
    pub fn at(context: &Context, address: u64) -> Result<Self> {
        let mut pointee = Self { address, ..Self::default() };
        let queries: [(c_int, *mut c_void); 5] = [
            (sys::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut pointee.memory_type).cast()),
            (sys::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (&raw mut pointee.gpu_index).cast()),
            (sys::CU_POINTER_ATTRIBUTE_DEVICE_POINTER, (&raw mut pointee.kernel_address).cast()),
            (sys::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, (&raw mut pointee.allocation_start).cast()),
            (sys::CU_POINTER_ATTRIBUTE_RANGE_SIZE, (&raw mut pointee.allocation_bytes).cast()),
        ];
        let mut which = queries.map(|(attribute, _)| attribute);
        let mut values = queries.map(|(_, value)| value);
        // SAFETY: each value has the type of its attribute. The driver does not follow the address.
        context.call(format_args!("look up the pointer {address:#x}"), || unsafe {
            sys::cuPointerGetAttributes(
                queries.len() as c_uint,
                which.as_mut_ptr(),
                values.as_mut_ptr(),
                address,
            )
        })?;
        Ok(pointee)
    }

    /// Fails unless `size_bytes` from here on are memory of that GPU. A kernel that met anything else would end
    /// the context, for the host program too.
    pub fn check(&self, gpu_index: usize, size_bytes: u64) -> Result<()> {
        let address = self.address;
        ensure!(
            self.memory_type == sys::CU_MEMORYTYPE_DEVICE,
            InvalidInput,
            "the pointer {address:#x} does not lead to a GPU's memory"
        );
        ensure!(
            self.gpu_index as usize == gpu_index,
            Mismatch,
            "the pointer {address:#x} leads to memory of cuda:{}, but the work is on cuda:{gpu_index}",
            self.gpu_index
        );
        ensure!(
            self.kernel_address == address,
            Mismatch,
            "the pointer {address:#x} leads to memory that the device's CUDA context cannot reach"
        );
        let room_bytes = (self.allocation_start + self.allocation_bytes as u64).saturating_sub(address);
        ensure!(
            size_bytes <= room_bytes,
            InvalidInput,
            "the allocation ends {room_bytes} bytes after the pointer {address:#x}, and {size_bytes} are needed"
        );
        Ok(())
    }
}
