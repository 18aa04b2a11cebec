//! Markers that say whether a volume owns its voxels, and whether it may change them.

use std::marker::PhantomData;

use sealed::Token;

use super::engine::{Source, Target};
use super::placement::Placement;
use super::{Stack, Volume};

pub(super) mod sealed {
    /// Keeps other crates from implementing a trait.
    pub trait Sealed {}

    /// Keeps other crates from calling a method.
    pub struct Token(());

    pub(in crate::volume) const TOKEN: Token = Token(());
}

/// How a [`Volume`] holds its voxels: [`Owned`], [`Borrowed`] or [`BorrowedMut`].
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

/// What an operation on batches reads: a [`Volume`], which is one box, or a [`Stack`] of them.
pub trait Boxes<T>: sealed::Sealed {
    #[doc(hidden)]
    fn source(&self, _: Token) -> Source<'_, T>;
}

/// What an operation on batches writes: a writable [`Volume`], or a [`Stack`].
pub trait BoxesMut<T>: Boxes<T> {
    #[doc(hidden)]
    fn target(&mut self, _: Token) -> Target<'_, T>;
    #[doc(hidden)]
    fn place(&mut self, _: Token, placement: Placement);
}

macro_rules! boxes {
    ($type:ty $(, $access:ident)?) => {
        impl<T $(, $access)?> sealed::Sealed for $type {}

        impl<T $(, $access: Access)?> Boxes<T> for $type {
            fn source(&self, _: Token) -> Source<'_, T> {
                self.voxels.source()
            }
        }

        impl<T $(, $access: Writable)?> BoxesMut<T> for $type {
            fn target(&mut self, _: Token) -> Target<'_, T> {
                self.voxels.target()
            }

            fn place(&mut self, _: Token, placement: Placement) {
                self.voxels.set_placement(placement)
            }
        }
    };
}

boxes!(Volume<T, A>, A);
boxes!(Stack<T>);
