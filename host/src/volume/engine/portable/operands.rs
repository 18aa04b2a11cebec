//! The volumes that a portable kernel reads and writes.

use std::any::{TypeId, type_name};

use beadvox_gpu::portable::drivers::channel::{Channel, Converted};
use beadvox_gpu::portable::{Element, Voxels};

use crate::error::{ensure, error};
use crate::volume::engine::{AnyNumber, Layout, Source, Target};
use crate::volume::placement::Placement;
use crate::volume::{Access, Scalar, Stack, Volume, VoxelType, Writable};
use crate::{Result, Stream};

/// What a kernel with the input `V` reads: a `&Volume` or a `&Stack` of that voxel, a tuple of these for a tuple of
/// voxels, or `()`. For a map each may also be [`InPlace`].
#[diagnostic::on_unimplemented(
    message = "the kernel takes `{V}`, which `{Self}` does not hold",
    note = "pass a `&Volume` or a `&Stack` of each voxel, in a tuple if there are several"
)]
pub trait Sources<V: Voxels> {
    #[doc(hidden)]
    fn list(&self, list: &mut Operands) -> Result<()>;
}

/// What a kernel with the output `V` writes: a `&mut Volume` or a `&mut Stack` of that voxel, or a tuple of these.
#[diagnostic::on_unimplemented(
    message = "the kernel gives `{V}`, which cannot be written to `{Self}`",
    note = "pass a `&mut Volume` or a `&mut Stack` of each voxel, in a tuple if there are several"
)]
pub trait Targets<V: Voxels> {
    #[doc(hidden)]
    fn list(&mut self, list: &mut Operands) -> Result<()>;
    #[doc(hidden)]
    fn place(&mut self, placement: Placement);
}

/// Among the sources of a [`map`](super::map), stands for a target as it was. The first stands for the first target, the
/// second for the second, and so on.
#[derive(Clone, Copy, Debug)]
pub struct InPlace;

/// Stands for no source, but gives a reduction its indices.
pub struct Indices {
    pub stream: Stream,
    pub layers: usize,
    pub shape: [usize; 3],
}

/// Volumes whose types the compiler has checked. Only this module can name it, and so implement the traits.
#[derive(Default)]
pub struct Operands {
    /// `None` stands for [`InPlace`].
    volumes: Vec<(Option<Layout>, TypeId, &'static str)>,
    /// Of [`Indices`]. It has no memory.
    indices: Option<Layout>,
}

impl Operands {
    fn push<C: Channel>(&mut self, layout: Option<&Layout>) -> Result<()> {
        self.volumes.push((layout.cloned(), TypeId::of::<C>(), type_name::<C>()));
        let voxel_type = layout.map(|layout| layout.voxel_type);
        ensure!(
            voxel_type.is_none_or(C::takes),
            Unsupported,
            "this does not work on voxels of {voxel_type:?}"
        );
        Ok(())
    }

    pub(super) fn of_sources<V: Voxels>(sources: &impl Sources<V>) -> Result<Self> {
        let mut list = Self::default();
        sources.list(&mut list)?;
        check_one_grid(list.volumes.iter().filter_map(|(layout, ..)| layout.as_ref())).map(|()| list)
    }

    pub(super) fn of_targets<V: Voxels>(targets: &mut impl Targets<V>) -> Result<Self> {
        let mut list = Self::default();
        targets.list(&mut list).map(|()| list)
    }

    /// The volumes, none of which may be in place.
    pub(super) fn layouts(&self) -> Result<Vec<&Layout>> {
        let volumes = self.volumes.iter().map(|(layout, ..)| layout.as_ref());
        volumes.collect::<Option<_>>().ok_or_else(|| error!(InvalidSetting, "only a map can work in place"))
    }

    /// The sources, with a target for each that is in place.
    pub(super) fn layouts_beside<'a>(&'a self, targets: &'a Self) -> Result<Vec<&'a Layout>> {
        let mut targets = targets.volumes.iter();
        let layout_of = |(layout, type_id, name): &'a (Option<Layout>, TypeId, &str)| match layout {
            Some(layout) => Ok(layout),
            None => match targets.next() {
                Some((Some(layout), given, _)) if given == type_id => Ok(layout),
                Some((.., given)) => {
                    Err(error!(Mismatch, "a source of {name} cannot be in place of a target of {given}"))
                }
                None => Err(error!(Mismatch, "more sources are in place than there are targets")),
            },
        };
        let layouts = self.volumes.iter().map(layout_of).collect::<Result<Vec<_>>>()?;
        check_one_grid(layouts.iter().copied()).map(|()| layouts)
    }

    /// The type of each volume, if that is a real one.
    pub(super) fn real_types(&self) -> impl Iterator<Item = Option<VoxelType>> {
        macro_rules! reals {
            ($($type:ty),+) => { [$((TypeId::of::<$type>(), <$type>::TYPE)),+] };
        }
        let reals = reals!(u8, i8, u16, i16, u32, i32, f32, f64);
        self.volumes
            .iter()
            .map(move |(_, type_id, _)| reals.iter().find(|real| real.0 == *type_id).map(|real| real.1))
    }

    /// The first volume that is not in place.
    pub(super) fn first(&self) -> Option<&Layout> {
        self.volumes.iter().find_map(|(layout, ..)| layout.as_ref()).or(self.indices.as_ref())
    }

    /// The one whose shape and stream a reduction takes.
    pub(super) fn lead(&self) -> Result<&Layout> {
        self.first().ok_or_else(|| error!(InvalidSetting, "this kind of kernel needs a source"))
    }
}

fn check_one_grid<'a>(layouts: impl Iterator<Item = &'a Layout> + Clone) -> Result<()> {
    let mut pairs =
        layouts.clone().enumerate().flat_map(|(place, a)| layouts.clone().take(place).map(move |b| (b, a)));
    pairs.try_for_each(|(a, b)| a.check_same_grid(b))
}

impl Sources<()> for () {
    fn list(&self, _: &mut Operands) -> Result<()> {
        Ok(())
    }
}

impl Sources<()> for Indices {
    fn list(&self, list: &mut Operands) -> Result<()> {
        // Boxes of indices may be larger than those of voxels, since they take no memory.
        let single = Layout::packed_at(self.stream.clone(), 0, 1, 1, [1; 3])?;
        ensure!(
            self.layers.saturating_mul(self.shape[0]) < 1 << 31,
            LimitExceeded,
            "there are too many slices"
        );
        list.indices = Some(Layout { layers: self.layers, shape: self.shape, ..single });
        Ok(())
    }
}

impl<C: Channel> Sources<C> for InPlace {
    fn list(&self, list: &mut Operands) -> Result<()> {
        list.push::<C>(None)
    }
}

macro_rules! single_volumes {
    ($([$($generics:tt)*] $channel:ty: $source:ty, $target:ty $(where $access:ident)?, |$self:ident| $array:expr;)+) => {$(
        impl<$($generics)* $(, $access: Access)?> Sources<$channel> for $source {
            fn list(&$self, list: &mut Operands) -> Result<()> {
                list.push::<$channel>(Some(&$array))
            }
        }

        impl<$($generics)* $(, $access: Writable)?> Targets<$channel> for $target {
            fn list(&mut $self, list: &mut Operands) -> Result<()> {
                list.push::<$channel>(Some(&$array))
            }

            fn place(&mut $self, placement: Placement) {
                $array.set_placement(placement)
            }
        }
    )+};
}

single_volumes! {
    [T: Element] T: &Volume<T, A>, &mut Volume<T, A> where A, |self| self.voxels;
    [T: Element] T: &Stack<T>, &mut Stack<T>, |self| self.voxels;
    [T: Element] T: Source<'_, T>, Target<'_, T>, |self| *self;
}

impl<W> Sources<Converted<W>> for Source<'_, AnyNumber>
where
    Converted<W>: Channel,
{
    fn list(&self, list: &mut Operands) -> Result<()> {
        list.push::<Converted<W>>(Some(self))
    }
}

macro_rules! tuples {
    ($(($($voxel:ident $volume:ident $place:tt),+))+) => {$(
        impl<$($voxel: Channel, $volume: Sources<$voxel>),+> Sources<($($voxel,)+)> for ($($volume,)+) {
            fn list(&self, list: &mut Operands) -> Result<()> {
                $(self.$place.list(list)?;)+
                Ok(())
            }
        }

        impl<$($voxel: Channel, $volume: Targets<$voxel>),+> Targets<($($voxel,)+)> for ($($volume,)+) {
            fn list(&mut self, list: &mut Operands) -> Result<()> {
                $(self.$place.list(list)?;)+
                Ok(())
            }

            fn place(&mut self, placement: Placement) {
                $(self.$place.place(placement);)+
            }
        }
    )+};
}

tuples! {
    (A U 0, B V 1)
    (A U 0, B V 1, C W 2)
    (A U 0, B V 1, C W 2, D X 3)
    (A U 0, B V 1, C W 2, D X 3, E Y 4)
    (A U 0, B V 1, C W 2, D X 3, E Y 4, F Z 5)
}
