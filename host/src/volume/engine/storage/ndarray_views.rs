//! Views between volumes and `ndarray`'s arrays, without copies. Needs the feature `ndarray`.

use ndarray::{ArrayView3, ArrayViewMut3, Ix3, ShapeBuilder, StrideShape};

use crate::error::ensure;
use crate::volume::{Access, Volume, VolumeView, VolumeViewMut, Voxel, Writable};
use crate::{Device, Error, Result};

impl<T: Voxel, A: Access> Volume<T, A> {
    /// The voxels of a volume on the CPU as an array that is indexed by z, y and x. Needs the feature `ndarray`.
    ///
    /// ```
    /// use beadvox::volume::VolumeViewMut;
    /// use ndarray::{Array3, s};
    ///
    /// let mut array = Array3::<f32>::zeros((4, 5, 6));
    /// let mut part = VolumeViewMut::try_from(array.slice_mut(s![1..3, .., 2..5]))?;
    /// part.fill(1.0)?;
    /// assert_eq!(part.as_array()?.dim(), (2, 5, 3));
    /// assert_eq!(array.sum(), 30.0);
    /// # Ok::<(), beadvox::Error>(())
    /// ```
    pub fn as_array(&self) -> Result<ArrayView3<'_, T>> {
        // SAFETY: the layout is that of the voxels in host memory, which the borrow keeps alive and unchanged.
        Ok(unsafe { ArrayView3::from_shape_ptr(self.array_layout()?, self.voxels.address as *const T) })
    }

    fn array_layout(&self) -> Result<StrideShape<Ix3>> {
        ensure!(
            !self.device().is_gpu(),
            Mismatch,
            "an array needs a volume on the CPU, not on {}",
            self.device()
        );
        let pitches = [self.slice_pitch_bytes(), self.row_pitch_bytes()];
        ensure!(
            pitches.iter().all(|pitch| pitch.is_multiple_of(size_of::<T>())),
            Unsupported,
            "the pitches of {pitches:?} bytes are not whole voxels"
        );
        Ok(self.shape().strides([pitches[0] / size_of::<T>(), pitches[1] / size_of::<T>(), 1]))
    }
}

impl<T: Voxel, A: Writable> Volume<T, A> {
    /// The writable form of [`as_array`](Self::as_array).
    pub fn as_array_mut(&mut self) -> Result<ArrayViewMut3<'_, T>> {
        // SAFETY: the layout is that of the voxels in host memory, of which the borrow gives sole use.
        Ok(unsafe { ArrayViewMut3::from_shape_ptr(self.array_layout()?, self.voxels.address as *mut T) })
    }
}

/// The slice and row pitches of an array whose last axis is contiguous, and whose other two run forward in order.
fn pitches_bytes<T>(shape: [usize; 3], strides: &[isize]) -> Result<[usize; 2]> {
    // The stride of an axis of one element means nothing.
    let stride = |axis: usize, packed: usize| {
        if shape[axis] > 1 { usize::try_from(strides[axis]).unwrap_or(0) } else { packed }
    };
    let row = stride(1, shape[2]);
    let slice = stride(0, row * shape[1]);
    ensure!(
        stride(2, 1) == 1 && row >= shape[2] && slice >= row * shape[1],
        Unsupported,
        "an array of {shape:?} with the strides {strides:?} cannot be borrowed; call `as_standard_layout` first"
    );
    Ok([slice, row].map(|stride| stride * size_of::<T>()))
}

/// Borrows an array in C order, or a box of one, as a volume on the CPU.
impl<'a, T: Voxel> TryFrom<ArrayView3<'a, T>> for VolumeView<'a, T> {
    type Error = Error;

    fn try_from(array: ArrayView3<'a, T>) -> Result<Self> {
        let shape = array.dim().into();
        let pitches = pitches_bytes::<T>(shape, array.strides())?;
        // SAFETY: the view lends these elements for `'a`, and work on the CPU ends before its call returns.
        unsafe { Self::from_raw_parts(&Device::cpu(), array.as_ptr(), shape, pitches) }
    }
}

/// Likewise, for writing. What lies between the rows of a box is never touched.
impl<'a, T: Voxel> TryFrom<ArrayViewMut3<'a, T>> for VolumeViewMut<'a, T> {
    type Error = Error;

    fn try_from(mut array: ArrayViewMut3<'a, T>) -> Result<Self> {
        let shape = array.dim().into();
        let pitches = pitches_bytes::<T>(shape, array.strides())?;
        // SAFETY: the view gives sole use of these elements for `'a`, and work on the CPU ends before its call returns.
        unsafe { Self::from_raw_parts_mut(&Device::cpu(), array.as_mut_ptr(), shape, pitches) }
    }
}
