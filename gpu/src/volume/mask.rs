//! The steps that make a mask: squared distances to a point or to the voxels above a level, and then a soft edge.

use super::elementary::SoftEdge;
use super::generate::{GenerateParams, VoxelFunction, address_of, generate};
use super::layout::{Divisor, Memory, Pitched};
use crate::kernel::builtin_kernel;
use crate::math::{fma, sqrt};

/// The edge at the distance from a point, in each layer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sphere {
    pub depth: Divisor,
    pub centre: [f32; 3],
    /// The length of a voxel along each axis.
    pub steps: [f32; 3],
    pub edge: SoftEdge,
}

impl VoxelFunction for Sphere {
    type Value = f32;

    #[inline(always)]
    unsafe fn at(&self, _: impl Memory, [slice, y, x]: [u32; 3]) -> f32 {
        let offset = |axis: usize, index: u32| (index as i32 as f32 - self.centre[axis]) * self.steps[axis];
        let (z, y, x) = (offset(0, self.depth.divide_small(slice).1), offset(1, y), offset(2, x));
        self.edge.at(sqrt(fma(x, x, fma(y, y, z * z))))
    }
}

/// A squared distance of zero where the source reaches the level, and of infinity elsewhere.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Seeds {
    pub source: Pitched,
    pub level: f32,
}

impl VoxelFunction for Seeds {
    type Value = f32;

    #[inline(always)]
    unsafe fn at(&self, memory: impl Memory, index: [u32; 3]) -> f32 {
        // SAFETY: the source has the target's shape.
        let value: f32 = unsafe { memory.load(address_of(self.source, index)) };
        if value >= self.level { 0.0 } else { f32::INFINITY }
    }
}

/// Spreads squared distances along one axis. They add up over axes, so three passes give the Euclidean distance.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Spread {
    pub source: Pitched,
    /// Between neighbours along the axis.
    pub pitch_bytes: u64,
    /// Of a layer along the axis.
    pub length: Divisor,
    pub axis: u32,
    /// In voxels. Seeds that are further away are not seen.
    pub reach: u32,
    /// The length of a voxel along the axis.
    pub step: f32,
}

impl Spread {
    /// How many voxels within reach lie before and after one along the axis.
    #[inline(always)]
    pub fn room(&self, [slice, y, x]: [u32; 3]) -> [u32; 2] {
        let place = match self.axis {
            0 => self.length.divide_small(slice).1,
            1 => y,
            _ => x,
        };
        [place.min(self.reach), (self.length.value as u32 - 1 - place).min(self.reach)]
    }

    #[inline(always)]
    pub fn squared_distance(&self, offset: u32) -> f32 {
        let distance = offset as f32 * self.step;
        distance * distance
    }
}

impl VoxelFunction for Spread {
    type Value = f32;

    #[inline(always)]
    unsafe fn at(&self, memory: impl Memory, index: [u32; 3]) -> f32 {
        let (own, [before, after]) = (address_of(self.source, index), self.room(index));
        // SAFETY: the source has the target's shape, and the offsets stay within the room on their side.
        unsafe {
            let (mut least, mut offset) = (memory.load::<f32>(own), 1);
            while offset <= before.max(after) && self.squared_distance(offset) < least {
                // Past an end the last voxel counts again, at a greater distance that cannot win.
                let earlier: f32 = memory.load(own - u64::from(offset.min(before)) * self.pitch_bytes);
                let later: f32 = memory.load(own + u64::from(offset.min(after)) * self.pitch_bytes);
                least = least.min(earlier.min(later) + self.squared_distance(offset));
                offset += 1;
            }
            least
        }
    }
}

/// The edge at the root of each squared distance.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Softened {
    pub source: Pitched,
    pub edge: SoftEdge,
}

impl VoxelFunction for Softened {
    type Value = f32;

    #[inline(always)]
    unsafe fn at(&self, memory: impl Memory, index: [u32; 3]) -> f32 {
        // SAFETY: the source has the target's shape.
        self.edge.at(sqrt(unsafe { memory.load(address_of(self.source, index)) }))
    }
}

builtin_kernel! {
    pub DrawSphere(GenerateParams<Sphere>) = generate;
    pub FindSeeds(GenerateParams<Seeds>) = generate;
    pub SpreadDistances(GenerateParams<Spread>) = generate;
    pub SoftenDistances(GenerateParams<Softened>) = generate;
}
