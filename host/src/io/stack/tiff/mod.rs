//! TIFF stacks: plain, BigTIFF, ImageJ, OME and MetaMorph. All images in file order are the planes.
//!
//! We walk the directories ourselves, to reach any page from any thread, to keep what precedes a truncation,
//! and to get raw samples whatever the palette or photometric tag. The crate `tiff` decompresses.

mod directory;
mod metadata;
mod page;
mod write;

use std::collections::HashSet;

use directory::{DirectoryReader, tag};
use metadata::Metadata;
use page::Page;
pub(in crate::io) use write::header;

use super::{Packed, Plane, Stack, Storage};
use crate::error::{ensure, error};
use crate::io::limits::MAX_PAGES;
use crate::io::sample::ByteOrder;
use crate::io::source::Source;
use crate::{ErrorKind, Result};

struct Pages {
    source: Source,
    order: ByteOrder,
    pages: Vec<Page>,
}

/// What a walk along the chain of directories has found.
#[derive(Default)]
struct Walk {
    first: Option<(Plane, Metadata)>,
    pages: Vec<Page>,
    /// A lower bound on the size of a file that holds these pages.
    least_bytes: u64,
}

pub(super) fn open(source: Source) -> Result<Stack> {
    let (mut reader, first_offset) = DirectoryReader::new(source)?;
    let mut walk = Walk::default();
    let truncation = match walk.follow(&mut reader, first_offset) {
        Ok(()) => None,
        Err(error) if error.kind() == ErrorKind::Truncated && !walk.pages.is_empty() => {
            Some(format!("it ends after {} whole images", walk.pages.len()))
        }
        Err(error) => return Err(error.context(format_args!("TIFF page {}", walk.pages.len()))),
    };
    let Walk { first, pages, .. } = walk;
    let (plane, mut metadata) = first.ok_or_else(|| error!(Malformed, "the TIFF file holds no image"))?;
    let (order, count) = (reader.order, pages.len());

    if truncation.is_some() {
        metadata.trust_tifffile();
    }
    let missing = metadata.images.filter(|&images| images > count as u64);
    let mut stack = match (missing, contiguous_start(&pages, plane).filter(|_| metadata.is_contiguous)) {
        (Some(images), Some(offset)) => Packed::new(reader.source, offset, plane, order).promising(images)?,
        _ => {
            if let Some(images) = missing.filter(|_| truncation.is_none()) {
                metadata
                    .warnings
                    .push(format!("the description counts {images} images, but this file has {count}"));
            }
            Stack { truncation, ..Stack::new(plane, count, Pages { source: reader.source, order, pages }) }
        }
    };
    stack.geometry = metadata.geometry;
    stack.calibration = metadata.calibration;
    stack.warnings = metadata.warnings;
    Ok(stack)
}

/// Where the pages start, if each is plain and follows the one before.
fn contiguous_start(pages: &[Page], plane: Plane) -> Option<u64> {
    let &Page::Plain { offset: start } = pages.first()? else { return None };
    let offsets = (start..).step_by(plane.size_bytes());
    let follows =
        |(page, expected): (&Page, u64)| matches!(*page, Page::Plain { offset } if offset == expected);
    pages.iter().zip(offsets).all(follows).then_some(start)
}

impl Walk {
    fn follow(&mut self, reader: &mut DirectoryReader, mut offset: u64) -> Result<()> {
        let mut seen = HashSet::new();
        while offset != 0 {
            ensure!(seen.insert(offset), Malformed, "the chain of pages runs in a circle");
            ensure!(seen.len() <= MAX_PAGES, LimitExceeded, "a TIFF file can have at most {MAX_PAGES} pages");
            let directory = reader.directory(offset)?;
            offset = directory.next;
            let is_thumbnail =
                reader.number(&directory, tag::SUBFILE_TYPE)?.is_some_and(|flags| flags & 1 != 0);
            if is_thumbnail && self.first.is_some() {
                continue;
            }
            let (plane, pages) = Page::describe(reader, &directory)?;
            match &self.first {
                None => self.first = Some((plane, Metadata::read(reader, &directory, pages.len())?)),
                Some((first, _)) => {
                    ensure!(plane == *first, Mismatch, "it is {plane}, but the first is {first}")
                }
            }
            self.least_bytes += pages.iter().map(|page| page.least_bytes(plane)).sum::<u64>();
            ensure!(
                self.least_bytes <= reader.source.known_bytes(),
                Malformed,
                "the pages promise more than the file holds"
            );
            self.pages.extend(pages);
        }
        Ok(())
    }
}

impl Storage for Pages {
    fn read(&self, plane: Plane, first: usize, samples: &mut [u8]) -> Result<()> {
        let page = &self.pages[first];
        page.read(&self.source, self.order, plane, samples)
            .map_err(|error| error.context(format_args!("TIFF page {first}")))
    }
}
