//! Reading the capsule that an array's `__dlpack__` returns.

use std::ffi::c_void;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::failure::{Outcome, ensure};

/// DLPack's codes for a GPU's own memory, and for managed memory.
const CUDA_DEVICES: [i32; 2] = [2, 13];
/// NumPy's letter for each of DLPack's type codes.
const KINDS: [char; 3] = ['i', 'u', 'f'];

/// `DLTensor`, with which a `DLManagedTensor` begins.
#[repr(C)]
struct RawTensor {
    data: *mut c_void,
    device_type: i32,
    device_index: i32,
    dimensions: i32,
    type_code: u8,
    type_bits: u8,
    type_lanes: u16,
    shape: *const i64,
    /// In elements. Null for an array in C order.
    strides: *const i64,
    offset_bytes: u64,
}

/// An array in C order on a GPU. It stays allocated as long as its capsule, which nobody else has consumed.
pub struct Tensor {
    pub address: usize,
    pub shape: Vec<usize>,
    /// As NumPy writes it without the byte order, such as `u2`.
    pub element: String,
}

pub fn read(capsule: &Bound<PyCapsule>) -> Outcome<Tensor> {
    let pointer = capsule.pointer_checked(Some(c"dltensor"))?;
    // SAFETY: a capsule of this name holds a live `DLManagedTensor`.
    let tensor = unsafe { pointer.cast::<RawTensor>().as_ref() };
    ensure!(CUDA_DEVICES.contains(&tensor.device_type), "the array is not in the memory of an NVIDIA GPU");
    ensure!(tensor.dimensions > 0, "the array has no axis");
    // SAFETY: the shape, and the strides unless they are null, have a value for each dimension.
    let per_axis =
        |values: *const i64| unsafe { std::slice::from_raw_parts(values, tensor.dimensions as usize) };
    let shape = per_axis(tensor.shape);
    if !tensor.strides.is_null() && !shape.contains(&0) {
        let mut packed_stride = 1;
        for (&length, &stride) in shape.iter().zip(per_axis(tensor.strides)).rev() {
            ensure!(length == 1 || stride == packed_stride, "the array is not contiguous");
            packed_stride *= length;
        }
    }
    let kind = KINDS.get(usize::from(tensor.type_code)).filter(|_| tensor.type_lanes == 1).unwrap_or(&'V');
    Ok(Tensor {
        address: tensor.data as usize + tensor.offset_bytes as usize,
        shape: shape.iter().map(|&length| length as usize).collect(),
        element: format!("{kind}{}", tensor.type_bits / 8),
    })
}
