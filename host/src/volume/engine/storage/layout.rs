//! The shape of an array, and its addresses.

use std::sync::Arc;

use beadvox_gpu::volume::layout::{Pitched, Typed};

use crate::device::Buffer;
use crate::driver::Place;
use crate::error::{ensure, error};
use crate::volume::VoxelType;
use crate::volume::placement::Placement;
use crate::{Device, Result, Stream};

/// The most voxels along one axis, and the most images in a stack: 2²⁴.
pub const MAX_AXIS_LENGTH: usize = 1 << 24;

/// The most voxels in a volume or a stack: 2⁴⁰.
pub const MAX_VOXELS: u64 = 1 << 40;

/// `layers` boxes of `shape`, each following the last slice of the one before.
///
/// Anyone can read its shape through an [`Array`](super::Array). Its addresses are the engine's alone, where a layout is
/// a raw pointer whose clones alias. Each function that can be called from outside takes arrays, and keeps them borrowed.
#[derive(Clone)]
pub struct Layout {
    pub stream: Stream,
    /// `None` for memory that someone else allocated.
    pub(in crate::volume::engine) buffer: Option<Arc<Buffer>>,
    pub(in crate::volume::engine) address: u64,
    pub(in crate::volume::engine) voxel_bytes: usize,
    /// Only for an array of [`AnyNumber`](super::AnyNumber).
    pub(in crate::volume::engine) voxel_type: VoxelType,
    pub layers: usize,
    pub shape: [usize; 3],
    pub(in crate::volume::engine) row_pitch_bytes: u64,
    pub(in crate::volume::engine) slice_pitch_bytes: u64,
    /// Whether what follows each row is our own padding, and not other voxels or foreign memory.
    pub(in crate::volume::engine) owns_padding: bool,
    pub placement: Placement,
}

/// The number of voxels, if it is within the limits.
pub fn checked_voxel_count(layers: usize, shape: [usize; 3]) -> Result<usize> {
    let lengths = [layers, shape[0], shape[1], shape[2]];
    let named = &lengths[usize::from(layers == 1)..];
    ensure!(!lengths.contains(&0), InvalidInput, "the shape {named:?} has no voxels");
    ensure!(
        [layers.saturating_mul(shape[0]), shape[1], shape[2]].iter().all(|&length| length <= MAX_AXIS_LENGTH),
        LimitExceeded,
        "the shape {named:?} has more than {MAX_AXIS_LENGTH} slices, rows or columns"
    );
    (lengths.into_iter().try_fold(1, usize::checked_mul).filter(|&count| count as u64 <= MAX_VOXELS))
        .ok_or_else(|| error!(LimitExceeded, "the shape {named:?} has more than {MAX_VOXELS} voxels"))
}

impl Layout {
    /// Packed voxels at `address`, in memory that someone else allocated.
    pub(in crate::volume::engine) fn packed_at(
        stream: Stream,
        address: u64,
        voxel_bytes: usize,
        layers: usize,
        shape: [usize; 3],
    ) -> Result<Self> {
        checked_voxel_count(layers, shape)?;
        let row_pitch_bytes = shape[2] as u64 * voxel_bytes as u64;
        Ok(Self {
            stream,
            buffer: None,
            address,
            voxel_bytes,
            layers,
            shape,
            row_pitch_bytes,
            slice_pitch_bytes: row_pitch_bytes * shape[1] as u64,
            owns_padding: false,
            voxel_type: VoxelType::F32,
            placement: Placement::default(),
        })
    }

    /// New zeros. On a GPU rows are padded, unless `packed` is set.
    pub(in crate::volume::engine) fn zeros(
        stream: Stream,
        voxel_bytes: usize,
        layers: usize,
        shape: [usize; 3],
        packed: bool,
    ) -> Result<Self> {
        let layout = Self::unwritten(stream, voxel_bytes, layers, shape, packed)?;
        if let Some(buffer) = layout.buffer.as_ref().filter(|_| layout.device().is_gpu()) {
            buffer.zero(&layout.stream)?;
        }
        Ok(layout)
    }

    /// Like [`zeros`](Self::zeros), but on a GPU the voxels and the padding hold anything.
    pub(in crate::volume::engine) fn unwritten(
        stream: Stream,
        voxel_bytes: usize,
        layers: usize,
        shape: [usize; 3],
        packed: bool,
    ) -> Result<Self> {
        let mut layout = Self::packed_at(stream, 0, voxel_bytes, layers, shape)?;
        let (device, row_bytes, rows) = (layout.device(), layout.row_bytes(), layout.row_count() as u64);
        let (buffer, pitch_bytes) = match packed {
            true => (Buffer::new(device, row_bytes * rows)?, row_bytes),
            false => Buffer::pitched(device, row_bytes, rows, voxel_bytes as u64)?,
        };
        layout.address = buffer.for_writing::<u8>(&layout.stream)?.address();
        (layout.buffer, layout.owns_padding) = (Some(Arc::new(buffer)), !packed);
        Ok(layout.with_pitches(pitch_bytes, pitch_bytes * shape[1] as u64))
    }

    pub(in crate::volume::engine) fn with_pitches(
        self,
        row_pitch_bytes: u64,
        slice_pitch_bytes: u64,
    ) -> Self {
        Self { row_pitch_bytes, slice_pitch_bytes, ..self }
    }

    pub fn device(&self) -> &Device {
        self.stream.device()
    }

    pub(in crate::volume::engine) fn row_bytes(&self) -> u64 {
        self.shape[2] as u64 * self.voxel_bytes as u64
    }

    /// Slices in all layers.
    pub fn slice_count(&self) -> usize {
        self.layers * self.shape[0]
    }

    pub fn row_count(&self) -> usize {
        self.slice_count() * self.shape[1]
    }

    pub fn voxel_count(&self) -> usize {
        self.row_count() * self.shape[2]
    }

    pub fn is_packed(&self) -> bool {
        let (row_bytes, height) = (self.row_bytes(), self.shape[1] as u64);
        (height == 1 || self.row_pitch_bytes == row_bytes)
            && (self.slice_count() == 1 || self.slice_pitch_bytes == row_bytes * height)
    }

    /// `slice` counts through all layers.
    pub(in crate::volume::engine) fn address_of(&self, [slice, y, x]: [usize; 3]) -> u64 {
        let row_offset = slice as u64 * self.slice_pitch_bytes + y as u64 * self.row_pitch_bytes;
        self.address + row_offset + (x * self.voxel_bytes) as u64
    }

    /// The box of `shape` that starts at `start` in the first layer.
    pub(in crate::volume::engine) fn box_at(&self, start: [usize; 3], shape: [usize; 3]) -> Result<Self> {
        checked_voxel_count(1, shape)?;
        ensure!(
            (0..3).all(|axis| start[axis].saturating_add(shape[axis]) <= self.shape[axis]),
            Mismatch,
            "a box of {shape:?} at {start:?} does not fit in {:?}",
            self.shape
        );
        let placement = self.placement.starting_at(start.map(|index| index as f64));
        let owns_padding = self.owns_padding && shape[2] == self.shape[2];
        Ok(Self {
            address: self.address_of(start),
            layers: 1,
            shape,
            placement,
            owns_padding,
            ..self.clone()
        })
    }

    /// The layer exists.
    pub(in crate::volume::engine) fn one_layer(&self, layer: usize) -> Self {
        Self { address: self.address_of([layer * self.shape[0], 0, 0]), layers: 1, ..self.clone() }
    }

    /// The same rows as voxels of another size, which divides theirs.
    pub(in crate::volume::engine) fn as_units(&self, voxel_bytes: usize) -> Self {
        let shape = [self.shape[0], self.shape[1], self.row_bytes() as usize / voxel_bytes];
        Self { shape, voxel_bytes, ..self.clone() }
    }

    pub(in crate::volume::engine) fn row_as_voxel(&self) -> Self {
        self.as_units(self.row_bytes() as usize)
    }

    /// Each layer as a single row, if it is packed and an `i32` can count its voxels.
    pub(in crate::volume::engine) fn in_long_rows(&self) -> Self {
        let (voxels, pitch_bytes) = (self.voxel_count() / self.layers, self.layer_pitch_bytes());
        if !self.one_layer(0).is_packed() || i32::try_from(voxels).is_err() {
            return self.clone();
        }
        Self { shape: [1, 1, voxels], owns_padding: false, ..self.clone() }
            .with_pitches(pitch_bytes, pitch_bytes)
    }

    /// The same voxels, for work on another stream of their device.
    pub(in crate::volume::engine) fn on_stream(&self, stream: &Stream) -> Result<Self> {
        self.check_device(stream)?;
        Ok(Self { stream: stream.clone(), ..self.clone() })
    }

    /// Slices in all layers, height and width.
    pub(in crate::volume::engine) fn lengths(&self) -> [u64; 3] {
        [self.slice_count(), self.shape[1], self.shape[2]].map(|length| length as u64)
    }

    pub(in crate::volume::engine) fn layer_pitch_bytes(&self) -> u64 {
        self.slice_pitch_bytes * self.shape[0] as u64
    }

    pub(in crate::volume::engine) fn rows(&self) -> Pitched {
        let &Self { address, row_pitch_bytes, slice_pitch_bytes, .. } = self;
        Pitched { address, row_pitch_bytes, slice_pitch_bytes }
    }

    pub(in crate::volume::engine) fn typed(&self) -> Typed {
        Typed { rows: self.rows(), voxel_type: self.voxel_type }
    }

    pub fn row_pitch_bytes(&self) -> usize {
        self.row_pitch_bytes as usize
    }

    pub fn slice_pitch_bytes(&self) -> usize {
        self.slice_pitch_bytes as usize
    }

    pub fn check_same_shape(&self, other: &Self) -> Result<()> {
        ensure!(
            self.shape == other.shape,
            Mismatch,
            "the shapes {:?} and {:?} differ",
            self.shape,
            other.shape
        );
        self.check_same_layers(other)
    }

    /// Fails unless the two have their voxels in the same places.
    pub fn check_same_grid(&self, other: &Self) -> Result<()> {
        self.check_same_shape(other)?;
        self.placement.check_same_grid(&other.placement, self.shape)
    }

    /// Fails if the slices of a layer are separate images, which an `operation` would mix.
    pub fn check_may_mix_slices(&self, operation: &str) -> Result<()> {
        ensure!(
            !self.placement.is_stack || self.shape[0] == 1,
            Mismatch,
            "{operation} would mix the images of a stack; give each a layer with `Stack::from_volume`, or say in the \
             placement that they are a volume"
        );
        Ok(())
    }

    pub fn check_same_layers(&self, other: &Self) -> Result<()> {
        let (own, others) = (self.layers, other.layers);
        ensure!(own == others, Mismatch, "the layer counts {own} and {others} differ");
        Ok(())
    }

    pub fn check_device(&self, stream: &Stream) -> Result<()> {
        let (own, other) = (self.device(), stream.device());
        ensure!(own == other, Mismatch, "the data is on {own}, but the work is on {other}");
        Ok(())
    }

    /// Makes `stream` wait for earlier writes, and the memory outlive what it queues next.
    pub(in crate::volume::engine) fn acquire_for_reading(&self, stream: &Stream) -> Result<()> {
        self.check_device(stream)?;
        self.buffer.iter().try_for_each(|buffer| buffer.for_reading::<u8>(stream).map(drop))
    }

    /// Makes `stream` wait for all earlier uses, and the memory outlive what it queues next.
    pub(in crate::volume::engine) fn acquire_for_writing(&self, stream: &Stream) -> Result<()> {
        self.check_device(stream)?;
        self.buffer.iter().try_for_each(|buffer| buffer.for_writing::<u8>(stream).map(drop))
    }

    pub(in crate::volume::engine) fn place(&self) -> Place {
        let &Self { address, row_pitch_bytes, slice_pitch_bytes, .. } = self;
        Place { address, row_pitch_bytes, slice_pitch_bytes, on_host: !self.device().is_gpu() }
    }
}
