//! Markers that say whether a volume owns its voxels, and whether it may change them.

use std::marker::PhantomData;

pub(super) mod sealed {
    /// Keeps other crates from implementing a trait.
    pub trait Sealed {}
}

/// How a [`Volume`](super::Volume) holds its voxels: [`Owned`], [`Borrowed`] or [`BorrowedMut`].
pub trait Access: sealed::Sealed {}

/// An [`Access`] that may change the voxels.
pub trait Writable: Access {}

/// The volume owns its voxels, and frees them on drop.
#[derive(Debug)]
pub struct Owned(());

/// The volume reads voxels that belong to something else.
#[derive(Debug)]
pub struct Borrowed<'a>(PhantomData<&'a ()>);

/// The volume reads and writes voxels that belong to something else.
#[derive(Debug)]
pub struct BorrowedMut<'a>(PhantomData<&'a mut ()>);

impl sealed::Sealed for Owned {}
impl sealed::Sealed for Borrowed<'_> {}
impl sealed::Sealed for BorrowedMut<'_> {}
impl Access for Owned {}
impl Access for Borrowed<'_> {}
impl Access for BorrowedMut<'_> {}
impl Writable for Owned {}
impl Writable for BorrowedMut<'_> {}
