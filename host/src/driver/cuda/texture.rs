//! Texture objects over CUDA arrays.

use super::context::Context;
use super::sys::{self, Opaque, Status};
use crate::Result;
use crate::driver::{Handle, Place, RawTexture, TextureKind, Transfer};

pub(super) fn create(context: &Context, shape: [usize; 3], kind: TextureKind) -> Result<RawTexture> {
    let [depth, height, width] = shape;
    let flags = if kind == TextureKind::Layered {
        sys::CUDA_ARRAY3D_LAYERED | sys::CUDA_ARRAY3D_SURFACE_LDST
    } else {
        0
    };
    let layout =
        sys::ArrayDescriptor { width, height, depth, format: sys::CU_AD_FORMAT_FLOAT, channels: 1, flags };
    let request = format_args!("allocate a texture of shape {shape:?}");
    let (mut array, mut object) = (0, 0);
    // SAFETY: both pointers are valid.
    context.call(request, || unsafe { sys::cuArray3DCreate_v2(&mut array, &layout) })?;

    let resource = sys::ResourceDescriptor { kind: sys::CU_RESOURCE_TYPE_ARRAY, array, unused: [0; 31] };
    let sampling = sys::TextureDescriptor {
        address_modes: [sys::CU_TR_ADDRESS_MODE_CLAMP; 3],
        filter_mode: if kind == TextureKind::Linear { sys::CU_TR_FILTER_MODE_LINEAR } else { 0 },
        unused: [0; 22],
    };
    // SAFETY: the pointers are valid, and the array is live until it is destroyed after a failure.
    unsafe {
        context
            .call(request, || sys::cuTexObjectCreate(&mut object, &resource, &sampling, std::ptr::null()))
            .inspect_err(|_| context.release(|| sys::cuArrayDestroy(array)))?;
    }
    let mut texture = RawTexture { array: Handle(array), object, surface: None, shape };
    if kind == TextureKind::Layered {
        let mut surface = 0;
        // SAFETY: the pointers are valid, and nothing has used the texture.
        unsafe {
            context
                .call(request, || sys::cuSurfObjectCreate(&mut surface, &resource))
                .inspect_err(|_| destroy(context, texture))?;
        }
        texture.surface = Some(surface);
    }
    Ok(texture)
}

/// # Safety
/// The texture is live, and no work is using it.
pub(super) unsafe fn destroy(context: &Context, texture: RawTexture) {
    // SAFETY: passed on to the caller.
    unsafe {
        if let Some(surface) = texture.surface {
            context.release(|| sys::cuSurfObjectDestroy(surface));
        }
        context.release(|| sys::cuTexObjectDestroy(texture.object));
        context.release(|| sys::cuArrayDestroy(texture.array.0));
    }
}

/// # Safety
/// The stream's context is current, and `from` holds the texture's shape until the stream has finished.
pub(super) unsafe fn enqueue_write(stream: Opaque, texture: RawTexture, from: Place) -> Status {
    let [depth, rows, width] = texture.shape.map(|length| length as u64);
    let slices = if from.slice_pitch_bytes.is_multiple_of(from.row_pitch_bytes) { depth } else { 1 };
    let write = |z: u64| {
        let to = Place::device(0).pitched(1, 0);
        let transfer = Transfer { from: from.at(z, 0), to, row_bytes: 4 * width, rows, slices };
        let copy = sys::CUDA_MEMCPY3D {
            dstMemoryType: sys::CU_MEMORYTYPE_ARRAY,
            dstArray: texture.array.0,
            dstZ: z as usize,
            ..super::copy::descriptor(&transfer)
        };
        // SAFETY: the slices lie in both the source and the array.
        unsafe { sys::cuMemcpy3DAsync_v2(&copy, stream) }
    };
    (0..depth)
        .step_by(slices as usize)
        .map(write)
        .find(|&status| status != sys::CUDA_SUCCESS)
        .unwrap_or(sys::CUDA_SUCCESS)
}
