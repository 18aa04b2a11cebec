//! The volume type: making one, and asking about it.

use std::fmt;
use std::marker::PhantomData;

use super::region::{Region, checked_voxel_count};
use super::{Access, Borrowed, BorrowedMut, Owned, Voxel, Writable};
use crate::error::ensure;
use crate::{Device, Result, Stream};

/// A 3D array of voxels on one device, with their spacing and origin. An image is a volume of depth 1.
///
/// On a GPU an operation returns once it is queued, on the [stream](Self::set_stream) of the volume that it
/// writes; one that returns numbers waits for them. Work on the same volume is ordered across streams.
///
/// ```
/// use beadvox::volume::Volume;
/// use beadvox::{Device, DeviceChoice};
///
/// let mut volume = Volume::from_vec([1, 2, 3], vec![0u16, 1, 2, 3, 4, 5])?;
/// volume.set_spacing([2.0, 0.5, 0.5])?;
/// let on_device = volume.to_device(&Device::open(DeviceChoice::Auto)?)?;
/// assert_eq!(on_device.view_box([0, 0, 1], [1, 2, 2])?.to_vec()?, [1, 2, 4, 5]);
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct Volume<T, A = Owned> {
    pub(super) region: Region,
    /// The voxels, if they came as a vector. They are reached through `region` only.
    pub(super) vector: Vec<T>,
    access: PhantomData<A>,
}

/// A read-only [`Volume`] that borrows its voxels, and so cannot outlive them or change them.
///
/// ```compile_fail,E0505
/// let volume = beadvox::volume::Volume::from_vec([1, 1, 1], vec![0f32]).unwrap();
/// let view = volume.view();
/// drop(volume);
/// view.to_vec();
/// ```
/// ```compile_fail,E0599
/// let volume = beadvox::volume::Volume::from_vec([1, 1, 1], vec![0f32]).unwrap();
/// volume.view().write_from(&[1.0]);
/// ```
pub type VolumeView<'a, T> = Volume<T, Borrowed<'a>>;

/// A writable [`Volume`] that borrows its voxels. Nothing else can use them meanwhile.
///
/// ```compile_fail,E0502
/// let mut volume = beadvox::volume::Volume::from_vec([1, 1, 1], vec![0f32]).unwrap();
/// volume.view_mut().copy_from(&volume);
/// ```
pub type VolumeViewMut<'a, T> = Volume<T, BorrowedMut<'a>>;

/// The size of a `T`, which kernels and allocations must be able to handle.
pub(super) const fn voxel_bytes<T>() -> usize {
    const { assert!(matches!(size_of::<T>(), 1..=64) && align_of::<T>() <= 64, "a voxel has 1 to 64 bytes") };
    size_of::<T>()
}

/// The `len` voxels at `start`, as a packed volume on the CPU.
pub(super) fn host_region<T>(shape: [usize; 3], start: *const T, len: usize) -> Result<Region> {
    let count = checked_voxel_count(1, shape)?;
    ensure!(len == count, Mismatch, "the shape {shape:?} has {count} voxels, but there are {len} values");
    Region::packed_at(Device::cpu().default_stream(), start as u64, voxel_bytes::<T>(), 1, shape)
}

impl<T: Voxel> Volume<T> {
    /// Zeros on a device or a stream, with spacing 1 and origin 0. On a GPU each row starts on a cache line.
    pub fn zeros(on: impl Into<Stream>, shape: [usize; 3]) -> Result<Self> {
        Region::zeros(on.into(), voxel_bytes::<T>(), 1, shape, false).map(Self::from_region)
    }

    /// [`zeros`](Self::zeros) with no padding between rows, which spares an FFT a copy.
    pub fn zeros_packed(on: impl Into<Stream>, shape: [usize; 3]) -> Result<Self> {
        Region::zeros(on.into(), voxel_bytes::<T>(), 1, shape, true).map(Self::from_region)
    }

    /// A volume on the CPU that takes over `values`, in which x runs fastest.
    pub fn from_vec(shape: [usize; 3], mut values: Vec<T>) -> Result<Self> {
        let region = host_region(shape, values.as_mut_ptr(), values.len())?;
        Ok(Self { region, vector: values, access: PhantomData })
    }

    /// The voxels, without a copy if the volume was made from a vector.
    pub fn into_vec(self) -> Result<Vec<T>> {
        if self.vector.is_empty() { self.to_vec() } else { Ok(self.vector) }
    }
}

impl<T: Voxel, A: Access> Volume<T, A> {
    pub(super) fn from_region(region: Region) -> Self {
        Self { region, vector: Vec::new(), access: PhantomData }
    }

    /// Depth, height and width.
    pub fn shape(&self) -> [usize; 3] {
        self.region.shape
    }

    /// The number of voxels, which is never zero.
    pub fn voxel_count(&self) -> usize {
        self.region.voxel_count()
    }

    /// The distance between voxel centres along z, y and x, in a unit of your choice.
    pub fn spacing(&self) -> [f64; 3] {
        self.region.spacing
    }

    /// Sets the spacing, which must be positive and finite.
    pub fn set_spacing(&mut self, spacing: [f64; 3]) -> Result<()> {
        self.region.set_spacing(spacing)
    }

    /// The position of the first voxel's centre, in the unit of the spacing.
    pub fn origin(&self) -> [f64; 3] {
        self.region.origin
    }

    /// Sets the origin, which must be finite.
    pub fn set_origin(&mut self, origin: [f64; 3]) -> Result<()> {
        let finite = origin.iter().all(|position| position.is_finite());
        ensure!(finite, InvalidSetting, "the origin must be finite, not {origin:?}");
        self.region.origin = origin;
        Ok(())
    }

    /// Where the voxels are.
    pub fn device(&self) -> &Device {
        self.region.device()
    }

    /// The stream on which operations on this volume run.
    pub fn stream(&self) -> &Stream {
        &self.region.stream
    }

    /// Moves later operations to another stream of the same device. On the CPU this picks their threads.
    pub fn set_stream(&mut self, stream: impl Into<Stream>) -> Result<()> {
        self.region = self.region.on(&stream.into())?;
        Ok(())
    }

    /// The distance from one row to the next.
    pub fn row_pitch_bytes(&self) -> usize {
        self.region.row_pitch_bytes as usize
    }

    /// The distance from one slice to the next.
    pub fn slice_pitch_bytes(&self) -> usize {
        self.region.slice_pitch_bytes as usize
    }

    /// The voxels, if they are on the CPU with no gaps between rows. An owned CPU volume always is.
    pub fn as_slice(&self) -> Option<&[T]> {
        // SAFETY: the voxels are packed host memory, which the borrow keeps alive and unchanged.
        (self.is_host_slice()).then(|| unsafe {
            std::slice::from_raw_parts(self.region.address as *const T, self.voxel_count())
        })
    }

    fn is_host_slice(&self) -> bool {
        !self.device().is_gpu() && self.region.is_packed()
    }
}

impl<T: Voxel, A: Writable> Volume<T, A> {
    /// The writable form of [`as_slice`](Self::as_slice).
    pub fn as_mut_slice(&mut self) -> Option<&mut [T]> {
        // SAFETY: the voxels are packed host memory, of which the borrow gives sole use.
        (self.is_host_slice()).then(|| unsafe {
            std::slice::from_raw_parts_mut(self.region.address as *mut T, self.voxel_count())
        })
    }
}

impl<T, A> fmt::Debug for Volume<T, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Region { shape, spacing, origin, .. } = &self.region;
        let (voxel, device) = (std::any::type_name::<T>(), self.region.device());
        write!(f, "Volume<{voxel}>({shape:?}, spacing {spacing:?}, origin {origin:?}, on {device})")
    }
}
