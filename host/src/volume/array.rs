//! The volume type: making one, and asking about it.

use std::fmt;

use super::engine::{Array, Layout, Storage};
use super::placement::Placement;
use super::{Access, Borrowed, BorrowedMut, Owned, Voxel, Writable};
use crate::{Device, Result, Stream};

/// A 3D array of voxels on one device, with their [`Placement`]. An image is a volume of depth 1.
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
    pub(super) voxels: Array<T, A>,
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

impl<T: Voxel> Volume<T> {
    /// Zeros on a device or a stream, with spacing 1 and origin 0. On a GPU each row starts on a cache line.
    pub fn zeros(on: impl Into<Stream>, shape: [usize; 3]) -> Result<Self> {
        Storage::zeros(on.into(), 1, shape).map(Self::holding)
    }

    /// [`zeros`](Self::zeros) with no padding between rows, which spares an FFT a copy.
    pub fn zeros_packed(on: impl Into<Stream>, shape: [usize; 3]) -> Result<Self> {
        Storage::zeros_packed(on.into(), 1, shape).map(Self::holding)
    }

    /// A volume on the CPU that takes over `values`, in which x runs fastest.
    pub fn from_vec(shape: [usize; 3], values: Vec<T>) -> Result<Self> {
        Storage::from_vec(shape, values).map(Self::holding)
    }

    /// The voxels, without a copy if the volume was made from a vector.
    pub fn into_vec(self) -> Result<Vec<T>> {
        self.voxels.into_vec()
    }
}

impl<T: Voxel, A: Access> Volume<T, A> {
    /// The array has one layer.
    pub(super) fn holding(voxels: Array<T, A>) -> Self {
        Self { voxels }
    }

    /// Depth, height and width.
    pub fn shape(&self) -> [usize; 3] {
        self.voxels.shape
    }

    /// The number of voxels, which is never zero.
    pub fn voxel_count(&self) -> usize {
        self.voxels.voxel_count()
    }

    /// Where the volume is.
    pub fn placement(&self) -> Placement {
        self.voxels.placement
    }

    /// Says where the volume is. No voxel changes.
    pub fn set_placement(&mut self, placement: Placement) {
        self.voxels.set_placement(placement)
    }

    /// The same voxels without their placement, so that an operation pairs them with those of any grid by their index.
    pub fn by_index(&self) -> VolumeView<'_, T> {
        let mut view = self.view();
        view.set_placement(Placement::default());
        view
    }

    /// A copy on the same device and stream.
    pub fn try_clone(&self) -> Result<Volume<T>> {
        let mut copy = Volume::zeros(self.stream(), self.shape())?;
        copy.copy_from(self).map(|()| copy)
    }

    /// The distance between voxel centres along z, y and x, in a unit of your choice.
    pub fn spacing(&self) -> [f64; 3] {
        self.voxels.placement.spacing
    }

    /// Sets the spacing, which must be positive and finite.
    pub fn set_spacing(&mut self, spacing: [f64; 3]) -> Result<()> {
        self.voxels.set_placement(self.voxels.placement.with_spacing(spacing)?);
        Ok(())
    }

    /// The position of the first voxel's centre, in the unit of the spacing.
    pub fn origin(&self) -> [f64; 3] {
        self.voxels.placement.origin
    }

    /// Sets the origin, which must be finite.
    pub fn set_origin(&mut self, origin: [f64; 3]) -> Result<()> {
        self.voxels.set_placement(self.voxels.placement.with_origin(origin)?);
        Ok(())
    }

    /// Where the voxels are.
    pub fn device(&self) -> &Device {
        self.voxels.device()
    }

    /// The stream on which operations on this volume run.
    pub fn stream(&self) -> &Stream {
        &self.voxels.stream
    }

    /// Moves later operations to another stream of the same device. On the CPU this picks their threads.
    pub fn set_stream(&mut self, stream: impl Into<Stream>) -> Result<()> {
        self.voxels.set_stream(&stream.into())
    }

    /// The distance from one row to the next.
    pub fn row_pitch_bytes(&self) -> usize {
        self.voxels.row_pitch_bytes()
    }

    /// The distance from one slice to the next.
    pub fn slice_pitch_bytes(&self) -> usize {
        self.voxels.slice_pitch_bytes()
    }

    /// The whole volume, without a copy.
    pub fn view(&self) -> VolumeView<'_, T> {
        Volume::holding(self.voxels.source())
    }

    /// The box of `shape` whose first voxel is `start`, without a copy.
    pub fn view_box(&self, start: [usize; 3], shape: [usize; 3]) -> Result<VolumeView<'_, T>> {
        self.voxels.source().part(start, shape).map(Volume::holding)
    }

    /// The image at depth `z`, without a copy.
    pub fn view_slice(&self, z: usize) -> Result<VolumeView<'_, T>> {
        self.view_box([z, 0, 0], [1, self.shape()[1], self.shape()[2]])
    }
}

impl<T: Voxel, A: Writable> Volume<T, A> {
    /// The writable form of [`view`](Self::view).
    pub fn view_mut(&mut self) -> VolumeViewMut<'_, T> {
        Volume::holding(self.voxels.target())
    }

    /// The writable form of [`view_box`](Self::view_box).
    pub fn view_box_mut(&mut self, start: [usize; 3], shape: [usize; 3]) -> Result<VolumeViewMut<'_, T>> {
        self.voxels.target().part(start, shape).map(Volume::holding)
    }

    /// The writable form of [`view_slice`](Self::view_slice).
    pub fn view_slice_mut(&mut self, z: usize) -> Result<VolumeViewMut<'_, T>> {
        self.view_box_mut([z, 0, 0], [1, self.shape()[1], self.shape()[2]])
    }
}

impl<T, A> fmt::Debug for Volume<T, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Layout { shape, placement: Placement { spacing, origin, .. }, .. } = &*self.voxels;
        let (voxel, device) = (std::any::type_name::<T>(), self.voxels.device());
        write!(f, "Volume<{voxel}>({shape:?}, spacing {spacing:?}, origin {origin:?}, on {device})")
    }
}
