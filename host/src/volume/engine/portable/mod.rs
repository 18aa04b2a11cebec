//! Runs portable kernels, the built-in ones and users': by their entry point on a GPU, and as vectorised loops on the CPU.

mod border;
mod gather;
mod histogram;
mod launch;
mod map;
mod operands;
mod reduce;
mod stencil;
mod table;

pub use gather::gather;
pub use histogram::{MAX_BINS, histogram};
pub use map::map;
pub(super) use map::map_layouts;
pub(in crate::volume) use operands::Indices;
pub use operands::{InPlace, Sources, Targets};
pub(super) use reduce::Reducer;
pub use reduce::{reduce, reduce_each};
pub use stencil::stencil;
pub use table::LookupTable;
