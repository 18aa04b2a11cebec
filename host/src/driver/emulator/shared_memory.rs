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
    fn races_with(self, later: Self) -> bool {
        let warp_synchronised = self.warp() == later.warp() && self.warp_barriers != later.warp_barriers;
        self.thread != later.thread && self.block_barriers == later.block_barriers && !warp_synchronised
    }

    /// One record for this read and a `later` one.
    fn merged(self, later: Self) -> Self {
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
            if history.write.ok_or("read of uninitialised shared memory")?.races_with(by) {
                return Err("race in shared memory: a read follows another thread's write with no barrier");
            }
            history.reads = Some(history.reads.map_or(by, |earlier| earlier.merged(by)));
        }
        into.copy_from_slice(&self.bytes[range]);
        Ok(())
    }

    pub fn write(&mut self, address: u32, from: &[u8], by: Access) -> Result<(), &'static str> {
        let range = address as usize..address as usize + from.len();
        for history in self.history.get_mut(range.clone()).ok_or("write out of range in shared memory")? {
            if [history.write, history.reads].into_iter().flatten().any(|earlier| earlier.races_with(by)) {
                return Err("race in shared memory: a write follows another thread's access with no barrier");
            }
            *history = Accesses { write: Some(by), reads: None };
        }
        self.bytes[range].copy_from_slice(from);
        Ok(())
    }
}
