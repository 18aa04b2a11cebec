//! Layers of voxels with their type and their lifetime: what every operation works on.

use std::array::from_fn;
use std::marker::PhantomData;
use std::ops::Deref;

use beadvox_gpu::volume::measure::any_volume::AnyVolume;

use super::{Layout, checked_voxel_count};
use crate::error::ensure;
use crate::volume::placement::Placement;
use crate::volume::{Access, Borrowed, BorrowedMut, Complex32, Owned, Scalar, Voxel, VoxelType, Writable};
use crate::{Device, Result, Stream};

/// Voxels of the type `T`, held as `A` says. The borrow checker sees to it that nothing overlaps a [`Target`].
pub struct Array<T, A> {
    layout: Layout,
    /// The voxels, if they came as a vector. They are reached through the layout only.
    vector: Vec<T>,
    access: PhantomData<A>,
}

pub type Storage<T> = Array<T, Owned>;
pub type Source<'a, T> = Array<T, Borrowed<'a>>;
pub type Target<'a, T> = Array<T, BorrowedMut<'a>>;

/// Stands for a [`Scalar`] that is known only at run time.
pub enum AnyNumber {}

/// An access that owns nothing, so that the array can be narrowed or taken as another type.
pub trait Lent: Access {}

impl Lent for Borrowed<'_> {}
impl Lent for BorrowedMut<'_> {}

/// The size of a `T`, which kernels and allocations must be able to handle.
pub(super) const fn voxel_bytes<T>() -> usize {
    const { assert!(matches!(size_of::<T>(), 1..=64) && align_of::<T>() <= 64, "a voxel has 1 to 64 bytes") };
    size_of::<T>()
}

/// The `len` voxels at `start`, as a packed volume on the CPU.
pub(super) fn host_layout<T>(shape: [usize; 3], start: *const T, len: usize) -> Result<Layout> {
    let count = checked_voxel_count(1, shape)?;
    ensure!(len == count, Mismatch, "the shape {shape:?} has {count} voxels, but there are {len} values");
    Layout::packed_at(Device::cpu().default_stream(), start as u64, voxel_bytes::<T>(), 1, shape)
}

impl<T, A> Deref for Array<T, A> {
    type Target = Layout;

    fn deref(&self) -> &Layout {
        &self.layout
    }
}

impl<T: Voxel> Storage<T> {
    /// On a GPU each row starts on a cache line.
    pub fn zeros(stream: Stream, layers: usize, shape: [usize; 3]) -> Result<Self> {
        // SAFETY: the memory is new, and zero bits are a voxel.
        Ok(unsafe { Self::from_layout(Layout::zeros(stream, voxel_bytes::<T>(), layers, shape, false)?) })
    }

    pub fn zeros_packed(stream: Stream, layers: usize, shape: [usize; 3]) -> Result<Self> {
        // SAFETY: the memory is new, and zero bits are a voxel.
        Ok(unsafe { Self::from_layout(Layout::zeros(stream, voxel_bytes::<T>(), layers, shape, true)?) })
    }

    pub fn from_vec(shape: [usize; 3], mut values: Vec<T>) -> Result<Self> {
        let layout = host_layout(shape, values.as_mut_ptr(), values.len())?;
        Ok(Self { layout, vector: values, access: PhantomData })
    }

    pub fn into_vec(self) -> Result<Vec<T>> {
        if self.vector.is_empty() { self.to_vec() } else { Ok(self.vector) }
    }

    #[cfg(feature = "cust")]
    pub(super) fn into_layout(self) -> Layout {
        self.layout
    }
}

impl<T, A: Access> Array<T, A> {
    /// # Safety
    /// The layout's voxels are `T`s. They stay live, and are used only as `A` allows, for as long as the array lives.
    pub(in crate::volume::engine) unsafe fn from_layout(layout: Layout) -> Self {
        Self { layout, vector: Vec::new(), access: PhantomData }
    }

    pub fn source(&self) -> Source<'_, T> {
        // SAFETY: it borrows this array.
        unsafe { Array::from_layout(self.layout.clone()) }
    }

    pub fn set_placement(&mut self, placement: Placement) {
        self.layout.placement = placement;
    }

    /// Moves later work to another stream of the device.
    pub fn set_stream(&mut self, stream: &Stream) -> Result<()> {
        self.layout = self.layout.on_stream(stream)?;
        Ok(())
    }

    pub fn on(mut self, stream: &Stream) -> Result<Self> {
        self.set_stream(stream).map(|()| self)
    }

    /// All slices, as this many layers of equal depth.
    pub fn in_layers(mut self, layers: usize) -> Result<Self> {
        let slices = self.slice_count();
        ensure!(slices.is_multiple_of(layers), Mismatch, "{slices} slices do not make {layers} equal layers");
        (self.layout.layers, self.layout.shape[0]) = (layers, slices / layers);
        Ok(self)
    }

    pub fn in_one_layer(self) -> Self {
        self.in_layers(1).expect("any slices make one layer")
    }
}

impl<T, A: Writable> Array<T, A> {
    pub fn target(&mut self) -> Target<'_, T> {
        // SAFETY: it borrows this array mutably.
        unsafe { Array::from_layout(self.layout.clone()) }
    }
}

impl<T, A: Lent> Array<T, A> {
    /// # Safety
    /// The layout holds `U`s, each within this array's voxels or their padding. If it is writable, none overlap.
    unsafe fn narrowed<U>(self, layout: Layout) -> Array<U, A> {
        // SAFETY: it takes over this array's borrow.
        unsafe { Array::from_layout(layout) }
    }

    /// The box of `shape` that starts at `start` in the first layer.
    pub fn part(self, start: [usize; 3], shape: [usize; 3]) -> Result<Self> {
        let part = self.box_at(start, shape)?;
        // SAFETY: the box has been checked.
        Ok(unsafe { self.narrowed(part) })
    }

    pub fn layer(self, layer: usize) -> Result<Self> {
        ensure!(layer < self.layers, Mismatch, "there is no layer {layer} among {}", self.layers);
        let layout = self.one_layer(layer);
        // SAFETY: the layer exists.
        Ok(unsafe { self.narrowed(layout) })
    }

    /// Some rows of every slice.
    pub fn rows_from(self, first: usize, count: usize) -> Result<Self> {
        let part = self.box_at([0, first, 0], [self.shape[0], count, self.shape[2]])?;
        let in_every_layer = Layout { layers: self.layers, ..part };
        // SAFETY: the box has been checked, and has all slices, so each layer's follows the last.
        Ok(unsafe { self.narrowed(in_every_layer) })
    }

    /// Whole rows of the first layer: `counts` along z and y, from `first` on at `steps`.
    pub fn sampled_rows(self, first: [usize; 2], steps: [usize; 2], counts: [usize; 2]) -> Result<Self> {
        let shape = [counts[0], counts[1], self.shape[2]];
        checked_voxel_count(1, shape)?;
        assert!(!steps.contains(&0), "rows would overlap");
        let [depth, height] = from_fn(|axis| (counts[axis] - 1) * steps[axis] + 1);
        let span = self.box_at([first[0], first[1], 0], [depth, height, shape[2]])?;
        let pitches = [span.row_pitch_bytes * steps[1] as u64, span.slice_pitch_bytes * steps[0] as u64];
        // SAFETY: all the rows lie in the span, which has been checked.
        Ok(unsafe {
            self.narrowed(Layout { shape, owns_padding: false, ..span }.with_pitches(pitches[0], pitches[1]))
        })
    }

    /// The first `len` voxels of each packed layer, as a layer of one row.
    pub fn start_of_each_layer(self, len: usize) -> Self {
        assert!(self.is_packed() && (1..=self.voxel_count() / self.layers).contains(&len));
        let pitch_bytes = (self.voxel_count() / self.layers * self.voxel_bytes) as u64;
        let rows = Layout { shape: [1, 1, len], owns_padding: false, ..self.layout.clone() };
        // SAFETY: each row lies in its own layer.
        unsafe { self.narrowed(rows.with_pitches(pitch_bytes, pitch_bytes)) }
    }
}

impl<T> Source<'_, T> {
    /// Its first row, as each of so many layers.
    pub fn first_row_repeated(self, layers: usize) -> Self {
        let rows = Layout { layers, shape: [1, 1, self.shape[2]], ..self.layout.clone() };
        // SAFETY: the voxels are those of the first row, and are only read.
        unsafe { self.narrowed(rows.with_pitches(0, 0)) }
    }
}

impl<T: Scalar, A: Lent> Array<T, A> {
    /// The same voxels, for code that is compiled once for all types.
    pub fn numbers(self) -> Array<AnyNumber, A> {
        let layout = Layout { voxel_type: T::TYPE, ..self.layout.clone() };
        // SAFETY: the layout names the type.
        unsafe { self.narrowed(layout) }
    }
}

impl<A: Lent> Array<Complex32, A> {
    /// The real and imaginary parts, in turn along each row.
    pub fn parts(self) -> Array<f32, A> {
        let layout = self.as_units(4);
        // SAFETY: a complex number is two `f32`s.
        unsafe { self.narrowed(layout) }
    }

    /// The real boxes of this width that a half spectrum's memory holds before or after a transform in place.
    pub fn real_rows(self, width: usize) -> Array<f32, A> {
        assert_eq!(width / 2 + 1, self.shape[2], "it is the half spectrum of another width");
        let layout =
            Layout { shape: [self.shape[0], self.shape[1], width], owns_padding: false, ..self.as_units(4) };
        // SAFETY: each row is the start of a row of pairs of `f32`s.
        unsafe { self.narrowed(layout) }
    }
}

impl<A: Lent> Array<AnyNumber, A> {
    /// The same voxels, if they have this type.
    pub fn of_type<T: Scalar>(self) -> Option<Array<T, A>> {
        let layout = self.layout.clone();
        // SAFETY: that is the type that the layout names.
        (layout.voxel_type == T::TYPE).then(|| unsafe { self.narrowed(layout) })
    }

    pub fn voxel_type(&self) -> VoxelType {
        self.layout.voxel_type
    }

    /// A real volume as a parameter of a built-in kernel.
    pub fn as_parameter(&self) -> Result<AnyVolume<'_>> {
        ensure!(
            self.voxel_type != VoxelType::Complex32,
            Unsupported,
            "this needs a real volume, not a complex one"
        );
        let (shape, owner) =
            (self.shape.map(|length| length as u32), std::ptr::from_ref(&self.layout) as u64);
        // SAFETY: the volume is real and stays borrowed, and so does the layout that is named as its owner.
        Ok(unsafe { AnyVolume::new(self.typed(), self.layers as u32, shape, owner) })
    }
}
