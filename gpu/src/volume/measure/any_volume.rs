//! What the built-in kernels read besides their sources.

use core::marker::PhantomData;

use crate::portable::drivers::channel::{Channel, Converted};
use crate::portable::drivers::numbers::load_slots;
use crate::portable::{Parameter, Plain};
use crate::volume::layout::{Direct, Memory, Typed};
use crate::volume::voxel::VoxelType;

/// One layer of a real volume of any type, among a kernel's parameters.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AnyVolume<'a> {
    first_layer: Typed,
    /// Tells the host whose memory it is.
    owner: u64,
    shape: [u32; 3],
    layers: u32,
    layer: u32,
    voxels: PhantomData<&'a ()>,
}

impl AnyVolume<'_> {
    /// # Safety
    /// The volume is real, has this many layers of this shape, and stays unchanged for the lifetime. Only its own device
    /// reads it. The owner is what beadvox expects.
    pub unsafe fn new(first_layer: Typed, layers: u32, shape: [u32; 3], owner: u64) -> Self {
        Self { first_layer, owner, shape, layers, layer: 0, voxels: PhantomData }
    }

    #[inline(always)]
    pub fn shape(&self) -> [u32; 3] {
        self.shape
    }

    /// Calls `work` with one of the layers. If that holds `f32`s, the compiler knows it.
    #[inline(always)]
    pub fn specialized(self, layer: u32, mut work: impl FnMut(Self)) {
        let chosen = self.layer(layer);
        match self.first_layer.voxel_type {
            VoxelType::F32 => {
                work(Self { first_layer: Typed { voxel_type: VoxelType::F32, ..self.first_layer }, ..chosen })
            }
            _ => work(chosen),
        }
    }

    #[inline(always)]
    pub fn layer(self, layer: u32) -> Self {
        Self { layer: layer.min(self.layers - 1), ..self }
    }

    /// The voxel that is nearest to the index.
    #[inline(always)]
    pub fn at(&self, [z, y, x]: [u32; 3]) -> f64 {
        let [depth, height, width] = self.shape;
        let index = [self.layer * depth + z.min(depth - 1), y.min(height - 1), x.min(width - 1)];
        // SAFETY: the index lies in the volume.
        unsafe { Converted::<f64>::load_one(Direct, self.first_layer, index.map(u64::from)).0 }
    }
}

// SAFETY: it has C's layout, and the host launches it only on its own device.
unsafe impl Parameter for AnyVolume<'_> {
    const FINGERPRINT: u64 = 0;
    const IS_POD: bool = false;

    fn for_each_table(&self, visit: &mut dyn FnMut(u64)) {
        visit(self.owner)
    }
}

/// What an earlier reduction has left on the device, for each layer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Kept<'a, T> {
    address: u64,
    layers: u32,
    totals: PhantomData<&'a [T]>,
}

impl<T: Plain> Kept<'_, T> {
    /// # Safety
    /// The slots of this many totals, at least one, lie at the address for the lifetime. Only their own device reads them.
    pub unsafe fn new(address: u64, layers: u32) -> Self {
        Self { address, layers, totals: PhantomData }
    }

    pub fn address(self) -> u64 {
        self.address
    }

    /// Any value will do as the `model`.
    #[inline(always)]
    pub fn of_layer(self, layer: u32, model: T) -> T {
        let first = u64::from(layer.min(self.layers - 1)) * T::NUMBERS as u64;
        // SAFETY: the slot is one of this total's.
        load_slots(
            model,
            #[inline(always)]
            |place| unsafe { Direct.load_item(self.address, first + place as u64) },
        )
    }
}

// SAFETY: it has C's layout, and the host launches it only on its own device.
unsafe impl<T: Plain> Parameter for Kept<'_, T> {
    const FINGERPRINT: u64 = 0;
    const IS_POD: bool = false;
}
