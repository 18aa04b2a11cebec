//! Who has touched each byte of global memory during a launch.

use std::collections::HashMap;

use super::shared_memory::Access;

const PAGE_BYTES: u64 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// A read of memory that nothing may write during the launch.
    Constant,
    Read,
    Write,
    Atomic,
}

/// An access, with its block and how often that had published its writes.
#[derive(Clone, Copy)]
struct Stamp {
    access: Access,
    block: u32,
    releases: u32,
}

#[derive(Clone, Copy, Default)]
struct Accesses {
    write: Option<Stamp>,
    reads: Option<Stamp>,
    atomics: Option<Stamp>,
}

struct Page {
    is_constant: [bool; PAGE_BYTES as usize],
    /// Empty while the page has only been read as a constant.
    history: Vec<Accesses>,
}

/// Blocks run one after the other, but a GPU promises no order between them. One block sees what another has done only
/// if that has fenced and then used an atomic, and itself has used an atomic and then fenced.
#[derive(Default)]
pub(super) struct GlobalHistory {
    pages: Vec<Page>,
    page_numbers: HashMap<u64, usize>,
    last_page: Option<(u64, usize)>,
    /// For each block so far, how often it has fenced and then used an atomic.
    releases: Vec<u32>,
    has_fenced: bool,
    has_used_an_atomic: bool,
    has_acquired: bool,
}

impl GlobalHistory {
    pub fn start_block(&mut self) {
        self.releases.push(0);
        (self.has_fenced, self.has_used_an_atomic, self.has_acquired) = (false, false, false);
    }

    pub fn fence(&mut self) {
        self.has_fenced = true;
        self.has_acquired |= self.has_used_an_atomic;
    }

    /// Notes an access of the running block.
    pub fn note(
        &mut self,
        mut address: u64,
        size_bytes: usize,
        kind: Use,
        access: Access,
    ) -> Result<(), &'static str> {
        let (block, end) = (self.releases.len() - 1, address + size_bytes as u64);
        let stamp = Stamp { access, block: block as u32, releases: self.releases[block] };
        while address < end {
            let len = (end - address).min(PAGE_BYTES - address % PAGE_BYTES);
            self.note_in_page(address, len as usize, kind, stamp)?;
            address += len;
        }
        if kind == Use::Atomic {
            self.releases[block] += u32::from(std::mem::take(&mut self.has_fenced));
            self.has_used_an_atomic = true;
        }
        Ok(())
    }

    fn page_number(&mut self, page: u64) -> usize {
        let known = self.last_page.filter(|last| last.0 == page).map(|last| last.1);
        let number = known.unwrap_or_else(|| {
            *self.page_numbers.entry(page).or_insert_with(|| {
                self.pages.push(Page { is_constant: [false; PAGE_BYTES as usize], history: Vec::new() });
                self.pages.len() - 1
            })
        });
        self.last_page.insert((page, number)).1
    }

    fn note_in_page(
        &mut self,
        address: u64,
        len: usize,
        kind: Use,
        stamp: Stamp,
    ) -> Result<(), &'static str> {
        const CHANGED_CONSTANT: &str =
            "race in global memory: what is read as a constant is written in the same launch";
        let (number, start) = (self.page_number(address / PAGE_BYTES), (address % PAGE_BYTES) as usize);
        let (Page { is_constant, history }, bytes) = (&mut self.pages[number], start..start + len);
        if kind == Use::Constant {
            is_constant[bytes.clone()].fill(true);
            let is_written = |byte: &Accesses| byte.write.is_some() || byte.atomics.is_some();
            return if history.get(bytes).is_some_and(|bytes| bytes.iter().any(is_written)) {
                Err(CHANGED_CONSTANT)
            } else {
                Ok(())
            };
        }
        if kind != Use::Read && is_constant[bytes.clone()].contains(&true) {
            return Err(CHANGED_CONSTANT);
        }
        history.resize(PAGE_BYTES as usize, Accesses::default());
        let races = |earlier: Option<Stamp>| {
            earlier.is_some_and(|earlier| match earlier.block == stamp.block {
                true => earlier.access.races_with(stamp.access),
                false => !(self.has_acquired && earlier.releases < self.releases[earlier.block as usize]),
            })
        };
        // Of several blocks, one that is not ordered before this one is the more likely to race with the next.
        let merged = |earlier: Option<Stamp>| match earlier {
            Some(earlier) if earlier.block == stamp.block => {
                Stamp { access: earlier.access.merged(stamp.access), ..stamp }
            }
            Some(other) if races(earlier) => other,
            _ => stamp,
        };
        for byte in &mut history[bytes] {
            if races(byte.write)
                || kind != Use::Read && races(byte.reads)
                || kind != Use::Atomic && races(byte.atomics)
            {
                return Err(
                    "race in global memory: two threads use a place with nothing to order them, and one writes it",
                );
            }
            match kind {
                Use::Write => *byte = Accesses { write: Some(stamp), ..Accesses::default() },
                Use::Atomic => byte.atomics = Some(merged(byte.atomics)),
                Use::Read | Use::Constant => byte.reads = Some(merged(byte.reads)),
            }
        }
        Ok(())
    }
}
