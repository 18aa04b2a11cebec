//! Device memory and pinned memory, and copies between them.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::settings::number;

const OUT_OF_MEMORY: i32 = 2;
// Types of memory.
const HOST: u32 = 1;
const DEVICE: u32 = 2;
const ARRAY: u32 = 3;

/// Size in bytes and type of memory, by address.
static ALLOCATIONS: Mutex<BTreeMap<usize, (usize, u32)>> = Mutex::new(BTreeMap::new());

fn total_bytes() -> usize {
    number("memory", 4 << 30) as usize
}

fn free_bytes() -> usize {
    let allocations = ALLOCATIONS.lock().unwrap();
    let on_device = allocations.values().filter(|&&(_, memory_type)| memory_type == DEVICE);
    total_bytes() - on_device.map(|&(size_bytes, _)| size_bytes).sum::<usize>()
}

fn layout(size_bytes: usize) -> Layout {
    Layout::from_size_align(size_bytes.max(1), 256).unwrap()
}

fn allocate(size_bytes: usize, memory_type: u32) -> usize {
    // SAFETY: the layout is not empty.
    let address = unsafe { alloc::alloc_zeroed(layout(size_bytes)) } as usize;
    ALLOCATIONS.lock().unwrap().insert(address, (size_bytes, memory_type));
    address
}

fn free(address: usize) {
    let (size_bytes, _) = ALLOCATIONS.lock().unwrap().remove(&address).expect("the memory is allocated");
    // SAFETY: `allocate` made this block, and it was still listed.
    unsafe { alloc::dealloc(address as *mut u8, layout(size_bytes)) }
}

/// The start, size in bytes and type of the allocation around an address. They are zero if there is none.
fn allocation_at(address: usize) -> (usize, usize, u32) {
    match ALLOCATIONS.lock().unwrap().range(..=address).next_back() {
        Some((&start, &(size_bytes, memory_type))) if address < start + size_bytes => {
            (start, size_bytes, memory_type)
        }
        _ => (0, 0, 0),
    }
}

/// One end of a `CUDA_MEMCPY3D`.
#[repr(C)]
struct End {
    offsets: [usize; 4],
    memory_type: u32,
    host: usize,
    device: usize,
    array: [usize; 2],
    pitch_bytes: usize,
    height: usize,
}

impl End {
    fn row(&self, z: usize, y: usize) -> *mut u8 {
        let start = if self.memory_type == HOST { self.host } else { self.device };
        (start + (z * self.height + y) * self.pitch_bytes) as *mut u8
    }
}

#[repr(C)]
struct Copy3d {
    from: End,
    to: End,
    row_bytes: usize,
    rows: usize,
    slices: usize,
}

crate::export! {
    fn cuDeviceTotalMem_v2(total: *mut usize) { *total = total_bytes() }
    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize) { (*free, *total) = (free_bytes(), total_bytes()) }
    fn cuMemAlloc_v2(address: *mut usize, size_bytes: usize) {
        if size_bytes > free_bytes() {
            return OUT_OF_MEMORY;
        }
        *address = allocate(size_bytes, DEVICE);
    }
    fn cuMemFree_v2(address: usize) { free(address) }
    fn cuMemHostAlloc(address: *mut usize, size_bytes: usize) { *address = allocate(size_bytes, HOST) }
    fn cuMemFreeHost(address: usize) { free(address) }
    fn cuMemHostRegister_v2(address: usize, size_bytes: usize) {
        ALLOCATIONS.lock().unwrap().insert(address, (size_bytes, HOST));
    }
    fn cuMemHostUnregister(address: usize) { ALLOCATIONS.lock().unwrap().remove(&address); }
    fn cuPointerGetAttributes(count: u32, which: *const i32, values: *const *mut usize, address: usize) {
        let (start, size_bytes, memory_type) = allocation_at(address);
        for index in 0..count as usize {
            let value = *values.add(index);
            match *which.add(index) {
                2 => *value.cast() = memory_type,
                3 => *value = if start == 0 { 0 } else { address }, // as the device reaches it
                7 | 11 => *value = start,                           // the allocation's number and start
                9 => *value.cast() = 0i32,                          // its GPU
                12 => *value = size_bytes,
                other => panic!("the pointer attribute {other} is not faked"),
            }
        }
    }

    fn cuMemsetD8Async(start: *mut u8, value: u8, size_bytes: usize) { start.write_bytes(value, size_bytes) }
    fn cuMemcpyAsync(to: *mut u8, from: *const u8, size_bytes: usize) {
        crate::settings::log(&format!("copied {size_bytes} bytes from {from:p}"));
        to.copy_from(from, size_bytes);
    }
    fn cuMemcpy3DAsync_v2(copy: *const Copy3d) {
        let Copy3d { from, to, row_bytes, rows, slices } = &*copy;
        if to.memory_type != ARRAY {
            for z in 0..*slices {
                (0..*rows).for_each(|y| to.row(z, y).copy_from(from.row(z, y), *row_bytes));
            }
        }
    }
}
