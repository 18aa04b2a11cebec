//! A second input, which must lie on the grid of the first.

use std::ops::Range;
use std::path::Path;

use beadvox::Device;
use beadvox::volume::{Stack, Volume};

use super::input::{Opened, Reading};
use super::orientation;
use crate::cli::Outcome;
use crate::cli::console::{fail, warn};

/// Headers round their cells, so spacings count as equal within this share.
pub const SPACING_TOLERANCE: f64 = 1e-4;
/// In voxels.
const ORIGIN_TOLERANCE: f64 = 0.01;

/// An input with a box for each box of the first, or with one image for all images of a stack.
pub struct Companion {
    pub input: Opened,
    /// That of the first input.
    spacing: [f64; 3],
}

impl Companion {
    /// Refuses another shape, spacing or handedness. A spacing that either file does not state agrees with any.
    pub fn open(path: &Path, reading: &Reading, first: &Opened) -> Outcome<Self> {
        let mut input = reading.open(path)?;
        let (first_name, name) = (first.path.display(), path.display());
        let (first_shape, shape) = (first.file.shape(), input.file.shape());
        if shape != first_shape && shape != first.box_shape() {
            fail!("the shapes differ: {first_name} has {first_shape:?}, and {name} has {shape:?}");
        }
        if input.is_stack() && !first.is_stack() && shape[0] > 1 {
            fail!(usage: "{first_name} is a volume, but {name} is a stack of images; give --stack or --volume");
        }
        orientation::check_handedness(first, &input)?;
        input.file = input.file.with_image_stack(first.is_stack());
        let companion = Self { input, spacing: first.file.spacing() };
        let agrees = |axis: usize| {
            let ratio =
                companion.input.file.spacing()[axis] * companion.unit_in(first) / companion.spacing[axis];
            (ratio - 1.0).abs() <= SPACING_TOLERANCE
        };
        if !companion.axes_known_in_both(first).all(agrees) {
            let (first_spacing, spacing) = (spacing_of(first), spacing_of(&companion.input));
            fail!("the spacings differ: {first_name} has {first_spacing}, and {name} has {spacing}");
        }
        Ok(companion)
    }

    /// [`open`](Self::open) for a command that pairs voxels by their index. It refuses another orientation,
    /// and warns of another origin.
    pub fn open_in_place(path: &Path, reading: &Reading, first: &Opened) -> Outcome<Self> {
        let companion = Self::open(path, reading, first)?;
        orientation::check_parallel(first, &companion.input)?;
        let first_origin = first.file.origin();
        let origin = companion.input.file.origin().map(|position| position * companion.unit_in(first));
        let differs = |axis: usize| {
            (origin[axis] - first_origin[axis]).abs() > ORIGIN_TOLERANCE * companion.spacing[axis]
        };
        if companion.axes_known_in_both(first).any(differs) {
            let (first_name, name) = (first.path.display(), path.display());
            let [first_origin, origin] =
                [first_origin, origin].map(|origin| origin.map(|position| position as f32));
            warn(format_args!(
                "the origins differ: {first_name} has {first_origin:?}, and {name} has {origin:?}; voxels are paired by their index"
            ));
        }
        Ok(companion)
    }

    /// This file's unit of length in that of the first.
    fn unit_in(&self, first: &Opened) -> f64 {
        self.input.file.unit().zip(first.file.unit()).map_or(1.0, |(own, unit)| own.in_units_of(unit))
    }

    fn axes_known_in_both(&self, first: &Opened) -> impl Iterator<Item = usize> + use<> {
        let (first_known, known) = (first.file.is_spacing_known(), self.input.file.is_spacing_known());
        let shape = first.box_shape();
        (0..3).filter(move |&axis| shape[axis] > 1 && first_known[axis] && known[axis])
    }

    /// A layer for each of these boxes of the first input, with the spacing of that.
    pub fn read(&self, boxes: Range<usize>, device: &Device) -> Outcome<Stack<f32>> {
        let mut layers = if self.input.box_count() == 1 && boxes != (0..1) {
            let image: Volume<f32> = self.input.read(0..1, device)?.into_volume();
            let mut copies = Stack::zeros(device, boxes.len(), image.shape())?;
            (0..boxes.len()).try_for_each(|layer| copies.layer_mut(layer)?.copy_from(&image))?;
            copies
        } else {
            self.input.read(boxes, device)?
        };
        layers.set_spacing(self.spacing)?;
        Ok(layers)
    }
}

fn spacing_of(input: &Opened) -> String {
    let spacing = input.file.spacing().map(|step| step as f32);
    input.file.unit().map_or(format!("{spacing:?}"), |unit| format!("{spacing:?} {unit}"))
}
