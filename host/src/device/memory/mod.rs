//! Memory on a device, and host memory that a device reads.

mod buffer;
mod pending;
mod pinned;
mod scratch;
mod texture;

pub(crate) use buffer::Buffer;
pub use pending::Pending;
pub use pinned::PinnedBuffer;
pub(crate) use scratch::Scratch;
pub(crate) use texture::TextureMemory;
