//! Volumes of one shape in one allocation.

use std::fmt;

use beadvox_gpu::{StackMut, StackRef};

use super::array::voxel_bytes;
use super::region::Region;
use super::{Volume, VolumeView, VolumeViewMut, Voxel};
use crate::error::ensure;
use crate::{Device, Result, Stream};

/// A 4D array in one pitched allocation: layers, each a volume of the same shape. It holds a batch of boxes, or
/// a table of images for each of many objects.
///
/// Transfers and arithmetic go through its views: [`as_volume`](Self::as_volume) for all of it,
/// [`layer`](Self::layer) for one volume and [`image`](Self::image) for one image.
///
/// ```
/// let mut stack = beadvox::volume::Stack::<u16>::zeros(&beadvox::Device::cpu(), 3, [2, 4, 5])?;
/// stack.image_mut(1, 0)?.write_from(&[7; 20])?;
/// assert_eq!(stack.statistics()?[1].sum, 140.0);
/// stack.as_volume_mut().clear()?;
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct Stack<T> {
    pub(super) region: Region,
    /// The voxels, if they came as a vector. They are reached through `region` only.
    vector: Vec<T>,
}

impl<T: Voxel> Stack<T> {
    /// `layers` volumes of zeros, on a device or a stream.
    pub fn zeros(on: impl Into<Stream>, layers: usize, shape: [usize; 3]) -> Result<Self> {
        Ok(Self {
            region: Region::zeros(on.into(), voxel_bytes::<T>(), layers, shape, false)?,
            vector: Vec::new(),
        })
    }

    /// [`zeros`](Self::zeros) with no padding between rows, which spares an FFT a copy.
    pub fn zeros_packed(on: impl Into<Stream>, layers: usize, shape: [usize; 3]) -> Result<Self> {
        Ok(Self {
            region: Region::zeros(on.into(), voxel_bytes::<T>(), layers, shape, true)?,
            vector: Vec::new(),
        })
    }

    /// Cuts a volume along z into `layers` of equal depth, without a copy. With as many layers as slices, each is
    /// an image.
    pub fn from_volume(volume: Volume<T>, layers: usize) -> Result<Self> {
        let [depth, height, width] = volume.shape();
        ensure!(depth.is_multiple_of(layers), Mismatch, "{depth} slices do not make {layers} equal layers");
        let region = Region { layers, shape: [depth / layers, height, width], ..volume.region };
        Ok(Self { region, vector: volume.vector })
    }

    /// The owning form of [`as_volume`](Self::as_volume).
    pub fn into_volume(self) -> Volume<T> {
        let mut volume = Volume::from_region(self.region.merged_layers());
        volume.vector = self.vector;
        volume
    }

    /// The number of layers.
    pub fn layers(&self) -> usize {
        self.region.layers
    }

    /// Depth, height and width of each layer.
    pub fn shape(&self) -> [usize; 3] {
        self.region.shape
    }

    /// The spacing of every layer. See [`Volume::spacing`].
    pub fn spacing(&self) -> [f64; 3] {
        self.region.spacing
    }

    /// See [`Volume::set_spacing`].
    pub fn set_spacing(&mut self, spacing: [f64; 3]) -> Result<()> {
        self.region.set_spacing(spacing)
    }

    /// Where the voxels are.
    pub fn device(&self) -> &Device {
        self.region.device()
    }

    /// The stream on which operations on the stack and its views run.
    pub fn stream(&self) -> &Stream {
        &self.region.stream
    }

    /// See [`Volume::set_stream`].
    pub fn set_stream(&mut self, stream: impl Into<Stream>) -> Result<()> {
        self.region = self.region.on(&stream.into())?;
        Ok(())
    }

    fn slices(&self, layer: usize, z: usize, depth: usize) -> Result<Region> {
        let (layers, shape) = (self.layers(), self.shape());
        ensure!(layer < layers, Mismatch, "there is no layer {layer} among {layers}");
        let start =
            Region { address: self.region.address_of([layer * shape[0], 0, 0]), ..self.region.clone() };
        start.part([z, 0, 0], [depth, shape[1], shape[2]])
    }

    /// All layers as one volume, each following the one before along z.
    pub fn as_volume(&self) -> VolumeView<'_, T> {
        Volume::from_region(self.region.merged_layers())
    }

    /// The writable form of [`as_volume`](Self::as_volume).
    pub fn as_volume_mut(&mut self) -> VolumeViewMut<'_, T> {
        Volume::from_region(self.region.merged_layers())
    }

    /// One layer, without a copy.
    pub fn layer(&self, layer: usize) -> Result<VolumeView<'_, T>> {
        self.slices(layer, 0, self.shape()[0]).map(Volume::from_region)
    }

    /// The writable form of [`layer`](Self::layer).
    pub fn layer_mut(&mut self, layer: usize) -> Result<VolumeViewMut<'_, T>> {
        self.slices(layer, 0, self.shape()[0]).map(Volume::from_region)
    }

    /// The image at depth `z` of a layer, without a copy.
    pub fn image(&self, layer: usize, z: usize) -> Result<VolumeView<'_, T>> {
        self.slices(layer, z, 1).map(Volume::from_region)
    }

    /// The writable form of [`image`](Self::image).
    pub fn image_mut(&mut self, layer: usize, z: usize) -> Result<VolumeViewMut<'_, T>> {
        self.slices(layer, z, 1).map(Volume::from_region)
    }

    fn lengths(&self) -> [u64; 4] {
        let [depth, height, width] = self.shape();
        [self.layers(), depth, height, width].map(|length| length as u64)
    }

    /// The stack as an argument of the next launch on `stream`. See [`Volume::kernel_view`].
    pub fn kernel_view(&self, stream: &Stream) -> Result<StackRef<T>> {
        self.region.acquire_for_reading(stream)?;
        Ok(StackRef::new(self.region.rows(), self.lengths()))
    }

    /// The writable form of [`kernel_view`](Self::kernel_view).
    pub fn kernel_view_mut(&mut self, stream: &Stream) -> Result<StackMut<T>> {
        self.region.acquire_for_writing(stream)?;
        Ok(StackMut::new(self.region.rows(), self.lengths()))
    }
}

impl<T> fmt::Debug for Stack<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Region { layers, shape, .. }, voxel) = (&self.region, std::any::type_name::<T>());
        write!(f, "Stack<{voxel}>({layers} × {shape:?}, on {})", self.region.device())
    }
}
