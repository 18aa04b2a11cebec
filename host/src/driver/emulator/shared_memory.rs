//! A block's shared memory, with a record of who last touched each byte.

use beadvox_gpu::WARP_SIZE;

/// Who made an access, and after how many barriers.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub thread: u32,
    pub block_barriers: u32,
    pub warp_barriers: u32,
}

/// Stands for several threads of one warp when added to that warp's first thread.
const SEVERAL_LANES: u32 = 1 << 16;
const SEVERAL_WARPS: u32 = 1 << 15;

impl Access {
    fn warp(self) -> u32 {
        self.thread % SEVERAL_LANES / WARP_SIZE
    }

    /// Whether nothing orders this access before `later`.
    pub fn races_with(self, later: Self) -> bool {
        let warp_synchronised = self.warp() == later.warp() && self.warp_barriers != later.warp_barriers;
        self.thread != later.thread && self.block_barriers == later.block_barriers && !warp_synchronised
    }

    /// One record for this access and a `later` one.
    pub fn merged(self, later: Self) -> Self {
        match self.races_with(later) {
            false => later,
            true if self.warp() == later.warp() => {
                Self { thread: SEVERAL_LANES + later.warp() * WARP_SIZE, ..later }
            }
            true => Self { thread: SEVERAL_WARPS, ..later },
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Accesses {
    write: Option<Access>,
    reads: Option<Access>,
    atomics: Option<Access>,
}

pub(super) struct SharedMemory {
    bytes: Vec<u8>,
    history: Vec<Accesses>,
}

impl SharedMemory {
    pub fn new(size_bytes: u32) -> Self {
        Self { bytes: vec![0; size_bytes as usize], history: vec![Accesses::default(); size_bytes as usize] }
    }

    pub fn read(&mut self, address: u32, into: &mut [u8], by: Access) -> Result<(), &'static str> {
        let range = address as usize..address as usize + into.len();
        for history in self.history.get_mut(range.clone()).ok_or("read out of range in shared memory")? {
            if history.write.ok_or("read of uninitialised shared memory")?.races_with(by)
                || history.atomics.is_some_and(|earlier| earlier.races_with(by))
            {
                return Err("race in shared memory: a read follows another thread's write with no barrier");
            }
            history.reads = Some(history.reads.map_or(by, |earlier| earlier.merged(by)));
        }
        into.copy_from_slice(&self.bytes[range]);
        Ok(())
    }

    /// The bytes of an atomic addition.
    pub fn add_to(&mut self, address: u32, size_bytes: usize, by: Access) -> Result<&mut [u8], &'static str> {
        let range = address as usize..address as usize + size_bytes;
        for history in self.history.get_mut(range.clone()).ok_or("addition out of range in shared memory")? {
            let written = history.write.ok_or("addition to uninitialised shared memory")?;
            if history.reads.into_iter().chain([written]).any(|earlier| earlier.races_with(by)) {
                return Err(
                    "race in shared memory: an addition follows another thread's access with no barrier",
                );
            }
            history.atomics = Some(history.atomics.map_or(by, |earlier| earlier.merged(by)));
        }
        Ok(&mut self.bytes[range])
    }

    pub fn write(&mut self, address: u32, from: &[u8], by: Access) -> Result<(), &'static str> {
        let range = address as usize..address as usize + from.len();
        for history in self.history.get_mut(range.clone()).ok_or("write out of range in shared memory")? {
            if [history.write, history.reads, history.atomics]
                .into_iter()
                .flatten()
                .any(|earlier| earlier.races_with(by))
            {
                return Err("race in shared memory: a write follows another thread's access with no barrier");
            }
            *history = Accesses { write: Some(by), ..Accesses::default() };
        }
        self.bytes[range].copy_from_slice(from);
        Ok(())
    }
}
