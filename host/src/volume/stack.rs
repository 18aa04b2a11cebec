//! Volumes of one shape in one allocation.

use std::fmt;

use super::engine::{Layout, Storage};
use super::{Placement, Volume, VolumeView, VolumeViewMut, Voxel};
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
    pub(super) voxels: Storage<T>,
}

impl<T: Voxel> Stack<T> {
    /// `layers` volumes of zeros, on a device or a stream.
    pub fn zeros(on: impl Into<Stream>, layers: usize, shape: [usize; 3]) -> Result<Self> {
        Ok(Self { voxels: Storage::zeros(on.into(), layers, shape)? })
    }

    /// [`zeros`](Self::zeros) with no padding between rows, which spares an FFT a copy.
    pub fn zeros_packed(on: impl Into<Stream>, layers: usize, shape: [usize; 3]) -> Result<Self> {
        Ok(Self { voxels: Storage::zeros_packed(on.into(), layers, shape)? })
    }

    /// Cuts a volume along z into `layers` of equal depth, without a copy. With as many layers as slices, each is
    /// an image. Deeper layers count as volumes.
    pub fn from_volume(volume: Volume<T>, layers: usize) -> Result<Self> {
        let mut voxels = volume.voxels.in_layers(layers)?;
        voxels.set_placement(voxels.placement.with_stack(voxels.placement.is_stack && voxels.shape[0] == 1));
        Ok(Self { voxels })
    }

    /// The owning form of [`as_volume`](Self::as_volume).
    pub fn into_volume(self) -> Volume<T> {
        Volume::holding(self.voxels.in_one_layer())
    }

    /// The number of layers.
    pub fn layers(&self) -> usize {
        self.voxels.layers
    }

    /// Depth, height and width of each layer.
    pub fn shape(&self) -> [usize; 3] {
        self.voxels.shape
    }

    /// That of every layer.
    pub fn placement(&self) -> Placement {
        self.voxels.placement
    }

    /// See [`Volume::set_placement`].
    pub fn set_placement(&mut self, placement: Placement) {
        self.voxels.set_placement(placement)
    }

    /// The spacing of every layer. See [`Volume::spacing`].
    pub fn spacing(&self) -> [f64; 3] {
        self.voxels.placement.spacing
    }

    /// See [`Volume::set_spacing`].
    pub fn set_spacing(&mut self, spacing: [f64; 3]) -> Result<()> {
        self.voxels.set_placement(self.voxels.placement.with_spacing(spacing)?);
        Ok(())
    }

    /// Where the voxels are.
    pub fn device(&self) -> &Device {
        self.voxels.device()
    }

    /// The stream on which operations on the stack and its views run.
    pub fn stream(&self) -> &Stream {
        &self.voxels.stream
    }

    /// See [`Volume::set_stream`].
    pub fn set_stream(&mut self, stream: impl Into<Stream>) -> Result<()> {
        self.voxels.set_stream(&stream.into())
    }

    /// All layers as one volume, each following the one before along z.
    pub fn as_volume(&self) -> VolumeView<'_, T> {
        Volume::holding(self.voxels.source().in_one_layer())
    }

    /// The writable form of [`as_volume`](Self::as_volume).
    pub fn as_volume_mut(&mut self) -> VolumeViewMut<'_, T> {
        Volume::holding(self.voxels.target().in_one_layer())
    }

    /// One layer, without a copy.
    pub fn layer(&self, layer: usize) -> Result<VolumeView<'_, T>> {
        self.voxels.source().layer(layer).map(Volume::holding)
    }

    /// The writable form of [`layer`](Self::layer).
    pub fn layer_mut(&mut self, layer: usize) -> Result<VolumeViewMut<'_, T>> {
        self.voxels.target().layer(layer).map(Volume::holding)
    }

    /// The image at depth `z` of a layer, without a copy.
    pub fn image(&self, layer: usize, z: usize) -> Result<VolumeView<'_, T>> {
        let [_, height, width] = self.shape();
        self.voxels.source().layer(layer)?.part([z, 0, 0], [1, height, width]).map(Volume::holding)
    }

    /// The writable form of [`image`](Self::image).
    pub fn image_mut(&mut self, layer: usize, z: usize) -> Result<VolumeViewMut<'_, T>> {
        let [_, height, width] = self.shape();
        self.voxels.target().layer(layer)?.part([z, 0, 0], [1, height, width]).map(Volume::holding)
    }
}

impl<T> fmt::Debug for Stack<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Layout { layers, shape, .. }, voxel) = (&*self.voxels, std::any::type_name::<T>());
        write!(f, "Stack<{voxel}>({layers} × {shape:?}, on {})", self.voxels.device())
    }
}
