//! A second input, whose voxels are paired with those of the first.

use std::ops::Range;
use std::path::Path;

use beadvox::Device;
use beadvox::volume::{Stack, Volume};
use clap::Args;

use super::input::{Opened, Reading};
use crate::cli::Outcome;
use crate::cli::console::fail;

#[derive(Args)]
pub struct Pairing {
    /// Pair the voxels of two files by their index, although their spacings, origins or orientations differ
    #[arg(long)]
    by_index: bool,
}

impl Pairing {
    /// Opens a second input, which must lie on the grid of the first.
    pub fn open(&self, path: &Path, reading: &Reading, first: &Opened) -> Outcome<Companion> {
        const ADVICE: &str = "see `resample --like`";
        let (first_name, name, companion) =
            (first.path.display(), path.display(), Companion::open(path, reading, first)?);
        let (first_shape, shape) = (first.file.shape(), companion.0.file.shape());
        if companion.0.box_shape() != first.box_shape() {
            fail!("the shapes differ: {first_name} has {first_shape:?}, and {name} has {shape:?}; {ADVICE}");
        }
        match first.file.placement().check_same_grid(&companion.0.file.placement(), first.box_shape()) {
            Err(error) if !self.by_index => {
                fail!("{first_name} and {name}: {error} ({ADVICE} and --by-index)")
            }
            _ => Ok(companion),
        }
    }
}

/// An input with a box for each box of the first, or with one image for all images of a stack.
pub struct Companion(pub Opened);

impl Companion {
    pub fn open(path: &Path, reading: &Reading, first: &Opened) -> Outcome<Self> {
        let mut input = reading.open(path)?;
        let (first_name, name) = (first.path.display(), path.display());
        let (first_shape, shape) = (first.file.shape(), input.file.shape());
        if input.is_stack() && !first.is_stack() && shape[0] > 1 {
            fail!(usage: "{first_name} is a volume, but {name} is a stack of images; give --stack or --volume");
        }
        if first.is_stack() && ![1, first_shape[0]].contains(&shape[0]) {
            fail!("the shapes differ: {first_name} has {first_shape:?}, and {name} has {shape:?}");
        }
        input.file = input.file.with_image_stack(first.is_stack());
        Ok(Self(input))
    }

    /// A layer for each of these boxes of the first input.
    pub fn read(&self, boxes: Range<usize>, device: &Device) -> Outcome<Stack<f32>> {
        if self.0.box_count() > 1 || boxes == (0..1) {
            return self.0.read(boxes, device);
        }
        let image: Volume<f32> = self.0.read(0..1, device)?.into_volume();
        let mut copies = Stack::zeros(device, boxes.len(), image.shape())?;
        (0..boxes.len()).try_for_each(|layer| copies.layer_mut(layer)?.copy_from(&image))?;
        copies.set_placement(image.placement());
        Ok(copies)
    }

    /// The same in the place of the first input's boxes.
    pub fn read_beside(&self, first: &Stack<f32>, boxes: Range<usize>) -> Outcome<Stack<f32>> {
        let mut layers = self.read(boxes, first.device())?;
        layers.set_placement(first.placement());
        Ok(layers)
    }
}
