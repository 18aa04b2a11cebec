//! TIFF stacks: plain, BigTIFF, ImageJ, OME, Micro-Manager, NDTiff and MetaMorph.
//!
//! We walk the directories ourselves, to reach any page from any thread, to keep what precedes a truncation,
//! and to get raw samples whatever the palette or photometric tag. The crates `tiff` and `weezl` decompress.

mod chunks;
mod directory;
mod metadata;
mod micro_manager;
mod ndtiff;
mod ome;
mod page;
mod tifffile;
mod write;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use directory::{DirectoryReader, tag};
use metadata::Metadata;
use page::Page;
pub(in crate::io) use write::header;

use super::selection::{Cycle, NOT_CHOSEN, Place, RecordingInfo, Request};
use super::{ImageFile, Packed, Plane, Storage};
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
    /// The pages that are unlike the first, by their numbers. Only OME's images can be.
    other_planes: BTreeMap<usize, Plane>,
    /// For each page, the number of its directory.
    directory_of_page: Vec<usize>,
    /// The offsets of the directories, with that at which the walk failed.
    offsets: Vec<u64>,
    /// A lower bound on the size of a file that holds these pages.
    least_bytes: u64,
}

/// OME's description is read only if the file's `path` is given.
pub(super) fn open(source: Source, request: Request, path: Option<&Path>) -> Result<ImageFile> {
    let (mut reader, first_offset) = DirectoryReader::new(source)?;
    let mut walk = Walk::default();
    let truncation = match walk.follow(&mut reader, first_offset, request, path) {
        Ok(()) => None,
        Err(error) if error.kind() == ErrorKind::Truncated && !walk.pages.is_empty() => {
            walk.drop_unfinished_page(&reader.source)?;
            Some(format!("it ends after {} whole images", walk.pages.len()))
        }
        Err(error) => return Err(error.context(format_args!("TIFF page {}", walk.pages.len()))),
    };
    let (plane, mut metadata) =
        walk.first.take().ok_or_else(|| error!(Malformed, "the TIFF file holds no image"))?;
    if truncation.is_some() {
        metadata.trust_tifffile();
    }
    let mut acquisition = walk.acquisition(&mut reader, &mut metadata, request, path)?;
    let plane = walk.keep_pages_like_the_chosen(plane, &mut acquisition, &mut metadata, request)?;
    let chunks = walk.pages.first().and_then(Page::chunks);
    acquisition.is_in_colour = chunks.is_some_and(|chunks| chunks.colours.is_in_colour());
    acquisition.packed_bits = chunks.and_then(|chunks| chunks.packed_bits);
    let Walk { pages, offsets, .. } = walk;
    let (order, count) = (reader.order, pages.len());

    // A whole chain of several directories lists every image of this file, whatever the description counts.
    let may_lack_directories = metadata.is_contiguous && (count == 1 || truncation.is_some());
    let missing = metadata.images.filter(|&images| images > count as u64 && may_lack_directories);
    let mut stack = match missing.zip(contiguous_start(&pages, plane)) {
        Some((images, start)) => {
            let next_directory = offsets.into_iter().filter(|&offset| offset > start).min();
            let room = next_directory.map_or(images, |offset| (offset - start) / plane.size_bytes() as u64);
            let stack = Packed::new(reader.source, start, plane, order)
                .promising(images.min(room).max(count as u64))?;
            let is_cut_short = room < images && stack.truncation.is_none();
            if is_cut_short { ImageFile { truncation, ..stack } } else { stack }
        }
        None => ImageFile {
            truncation,
            ..ImageFile::new(plane, count, Pages { source: reader.source, order, pages })
        },
    };
    stack.geometry = metadata.geometry;
    stack.calibration = metadata.calibration;
    stack.warnings = metadata.warnings;
    stack.acquisition = acquisition;
    stack.acquisition.places.retain(|_| stack.count == count);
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
    fn follow(
        &mut self,
        reader: &mut DirectoryReader,
        mut offset: u64,
        request: Request,
        path: Option<&Path>,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        while offset != 0 {
            ensure!(seen.insert(offset), Malformed, "the chain of pages runs in a circle");
            ensure!(seen.len() <= MAX_PAGES, LimitExceeded, "a TIFF file can have at most {MAX_PAGES} pages");
            self.offsets.push(offset);
            let directory = reader.directory(offset)?;
            offset = directory.next;
            let is_thumbnail =
                reader.number(&directory, tag::SUBFILE_TYPE)?.is_some_and(|flags| flags & 1 != 0);
            if is_thumbnail && self.first.is_some() {
                continue;
            }
            let (plane, pages) = Page::describe(reader, &directory, request)?;
            match &self.first {
                None => {
                    let position = request.selection.position.unwrap_or(0);
                    self.first = Some((plane, Metadata::read(reader, &directory, path, position)?))
                }
                Some((first, _)) if plane == *first => {}
                Some((first, metadata)) => {
                    let has_several_images = metadata.ome.as_ref().is_some_and(|ome| ome.pixels(1).is_some());
                    ensure!(has_several_images, Mismatch, "it is {plane}, but the first is {first}");
                    self.other_planes
                        .extend((self.pages.len()..).take(pages.len()).map(|page| (page, plane)));
                }
            }
            self.least_bytes += pages.iter().map(|page| page.least_bytes(plane)).sum::<u64>();
            ensure!(
                self.least_bytes <= reader.source.known_bytes(),
                Malformed,
                "the pages promise more than the file holds"
            );
            self.pages.extend(pages);
            self.directory_of_page.resize(self.pages.len(), self.offsets.len() - 1);
        }
        Ok(())
    }

    /// Leaves out a last image that ends in the zeros of a reserved file, unless the one before it ends so too.
    fn drop_unfinished_page(&mut self, source: &Source) -> Result<()> {
        let (Some((plane, _)), [.., Page::Plain { offset: before }, Page::Plain { offset: last }]) =
            (&self.first, &self.pages[..])
        else {
            return Ok(());
        };
        if !self.other_planes.is_empty() {
            return Ok(());
        }
        let row_bytes = plane.size_bytes() / plane.height;
        let ends_in_zeros = |offset: u64| -> Result<bool> {
            let mut row = vec![0; row_bytes];
            source.read_at(offset + (plane.size_bytes() - row_bytes) as u64, &mut row)?;
            Ok(row.iter().all(|&byte| byte == 0))
        };
        if ends_in_zeros(*last)? && !ends_in_zeros(*before)? {
            self.pages.pop();
            self.directory_of_page.pop();
        }
        Ok(())
    }

    /// Of pages of several sizes or types, keeps those like the chosen position's, and returns their plane.
    fn keep_pages_like_the_chosen(
        &mut self,
        first: Plane,
        acquisition: &mut RecordingInfo,
        metadata: &mut Metadata,
        request: Request,
    ) -> Result<Plane> {
        let Some(other) = self.other_planes.values().next() else { return Ok(first) };
        let places = std::mem::take(&mut acquisition.places);
        let plane_of = |page: usize| self.other_planes.get(&page).copied().unwrap_or(first);
        let position =
            request.selection.position.map(|it| it as u64).or(places.first().map(|place| place.position));
        let mut chosen =
            (0..places.len()).filter(|&page| Some(places[page].position) == position).map(plane_of);
        let plane = chosen.next().unwrap_or(first);
        ensure!(
            !places.is_empty() && chosen.all(|own| own == plane),
            Mismatch,
            "one of its images is {other}, but the first is {first}"
        );
        if request.selection.position.is_none() {
            metadata.warnings.push(format!(
                "it also has images of {other}; those of {plane} are read, since no position {NOT_CHOSEN}"
            ));
        }
        let pages = std::mem::take(&mut self.pages).into_iter().zip(places).enumerate();
        (self.pages, acquisition.places) =
            pages.filter(|&(page, _)| plane_of(page) == plane).map(|(_, kept)| kept).unzip();
        (acquisition.stated_images, metadata.images) = (None, None);
        Ok(plane)
    }

    fn acquisition(
        &self,
        reader: &mut DirectoryReader,
        metadata: &mut Metadata,
        request: Request,
        path: Option<&Path>,
    ) -> Result<RecordingInfo> {
        let directories = self.directory_of_page.last().map_or(0, |last| last + 1);
        // A directory that stores its channels one after another gives a page for each.
        let pages_each =
            self.directory_of_page.iter().take_while(|&&directory| directory == 0).count() as u64;
        let from_ome = || {
            let name = path?.file_name()?.to_string_lossy();
            metadata.ome.as_ref()?.places(&name, directories, metadata.samples_per_pixel)
        };
        let offsets = &self.offsets[..directories];
        let from_ndtiff = path.map(|path| ndtiff::places(reader, offsets, path)).transpose()?.flatten();
        let listed = from_ndtiff.or_else(|| micro_manager::places(reader, offsets)).or_else(from_ome);
        if listed.is_none() && metadata.ome.is_some() {
            metadata
                .warnings
                .push("OME's description does not fit its images, which are read in file order".into());
        }
        let listed = listed.or_else(|| metadata.tifffile_places(directories).filter(|_| pages_each == 1));
        let place_of_page = |listed: &[Place], (&directory, page): (&usize, u64)| {
            let place = listed[directory];
            Place { channel: place.channel * pages_each + page % pages_each, ..place }
        };
        let mut places = listed.map_or(Vec::new(), |listed| {
            self.directory_of_page.iter().zip(0..).map(|page| place_of_page(&listed, page)).collect()
        });
        let mut cycle =
            metadata.cycle.or((pages_each > 1).then_some(Cycle { channels: pages_each, slices: 1 }));
        // tifffile stores a plain stack of three or four images so.
        if pages_each > 1 && directories == 1 && request.selection.channel.is_none() {
            metadata.warnings.push(format!("the {pages_each} channels of a page are read as so many images"));
            (places, cycle) = (Vec::new(), None);
        }
        Ok(RecordingInfo {
            places,
            cycle,
            stated_images: metadata.images,
            frame_interval_s: metadata.frame_interval_s,
            time_stamps_s: metadata.ome.as_ref().map(ome::Ome::time_stamps_s).unwrap_or_default(),
            ..RecordingInfo::default()
        })
    }
}

impl Storage for Pages {
    fn read(&self, plane: Plane, first: usize, samples: &mut [u8]) -> Result<()> {
        let page = &self.pages[first];
        page.read(&self.source, self.order, plane, samples)
            .map_err(|error| error.context(format_args!("TIFF page {first}")))
    }
}
