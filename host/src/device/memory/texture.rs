//! Texture memory on a GPU.

use crate::Result;
use crate::device::{Buffer, Device, Stream};
use crate::driver::{Place, RawTexture, TextureKind};
use crate::error::ensure;

/// Like a [`Buffer`], it orders the streams that use it, and outlives their work.
pub(crate) struct TextureMemory {
    /// Stands in for the texture in that bookkeeping. Dropped first, it waits for the streams.
    users: Buffer,
    owner: Owner,
}

struct Owner(Device, RawTexture);

impl TextureMemory {
    pub fn new(device: &Device, shape: [usize; 3], kind: TextureKind) -> Result<Self> {
        let most = kind.max_shape();
        ensure!(kind.holds(shape), LimitExceeded, "a texture of shape {shape:?} exceeds the GPU's {most:?}");
        let users = Buffer::new(device, 1)?;
        Ok(Self { users, owner: Owner(device.clone(), device.driver().create_texture(shape, kind)?) })
    }

    /// Queues a copy into the texture.
    ///
    /// # Safety
    /// `from` holds `f32`s of the texture's shape until the stream has finished.
    pub unsafe fn write(&self, stream: &Stream, from: Place) -> Result<()> {
        self.users.for_writing::<u8>(stream)?;
        // SAFETY: the texture now waits for the stream, and the caller vouches for the source.
        unsafe { self.owner.0.driver().write_texture(stream.handle(), self.owner.1, from) }
    }

    /// A layered texture as an argument of work on `stream` that writes it.
    pub fn for_writing(&self, stream: &Stream) -> Result<Option<u64>> {
        self.users.for_writing::<u8>(stream).map(|_| self.owner.1.surface)
    }

    /// The texture as an argument of work on `stream` that reads it.
    pub fn for_reading(&self, stream: &Stream) -> Result<u64> {
        self.users.for_reading::<u8>(stream).map(|_| self.owner.1.object)
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: the texture is ours, and all work on it has finished or was lost with the device.
        unsafe { self.0.driver().destroy_texture(self.1) }
    }
}
