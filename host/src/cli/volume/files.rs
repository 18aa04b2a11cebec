//! The way from the input of a volume command to its outputs.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use beadvox::Device;
use beadvox::io::{LengthUnit, SampleType, VolumeFile, VolumeFormat, VolumeWriter};
use beadvox::volume::{Scalar, Stack, Volume, VolumeView, VolumeViewMut};
use clap::Args;

use super::input::{Input, Opened, with_voxel_type};
use crate::cli::Outcome;
use crate::cli::console::{PartFailed, counted, file_name, note, warn_about};
use crate::cli::outputs::{self, Kind};
use crate::cli::picture::slices::{self, Slices};

#[derive(Args)]
pub struct Files {
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Output {
    /// The volume to write: .mrc, .mrcs, .nii, .nii.gz, .tif or .npy
    #[arg(id = "output", value_name = "OUT")]
    pub path: PathBuf,
    /// Draw slices of the volume before and after
    #[arg(long, value_name = "PNG")]
    picture: Option<PathBuf>,
}

impl Files {
    /// Opens the input, once the outputs are known to be possible.
    pub fn open(&self) -> Outcome<Opened> {
        self.output.check(&[&self.input.path], None)?;
        self.input.open()
    }

    /// A step that is called `name` in the output's header.
    pub fn step<'a>(&'a self, name: &'static str, input: &'a Opened) -> Step<'a> {
        self.output.step(name, input)
    }
}

impl Output {
    pub fn check(&self, inputs: &[&PathBuf], second_volume: Option<&PathBuf>) -> Outcome {
        let volumes = [&self.path].into_iter().chain(second_volume);
        volumes.clone().try_for_each(|path| VolumeFormat::of_path(path).map(drop))?;
        outputs::check(inputs.iter().copied(), &[Kind::Volume.at(volumes), Kind::Picture.at(&self.picture)])
    }

    pub fn is_mrc(&self) -> bool {
        VolumeFormat::of_path(&self.path).is_ok_and(|format| format == VolumeFormat::Mrc)
    }

    pub fn step<'a>(&'a self, name: &'static str, input: &'a Opened) -> Step<'a> {
        Step {
            output: self,
            input,
            name,
            header: input,
            keeps_level: true,
            moves_contents: false,
            writes_stack: input.is_stack(),
        }
    }
}

/// One operation, from an input to an output.
pub struct Step<'a> {
    output: &'a Output,
    input: &'a Opened,
    name: &'static str,
    /// The file whose header the output takes.
    pub header: &'a Opened,
    /// Whether the pictures before and after can share their shades.
    pub keeps_level: bool,
    /// Whether the contents turn or move along z within the grid.
    pub moves_contents: bool,
    pub writes_stack: bool,
}

impl Step<'_> {
    /// Writes what `operation` makes of each batch. It gets the boxes as layers and their numbers, and returns
    /// the results one after the other along z.
    pub fn run<T: Scalar, U: Scalar>(
        &self,
        device: &Device,
        mut operation: impl FnMut(Stack<T>, Range<usize>) -> Outcome<Volume<U>>,
    ) -> Outcome {
        let is_stack = self.input.is_stack();
        let box_count = self.input.box_count();
        let progress = self.input.progress("Working");
        let mut writer = None;
        for batch in self.input.batches() {
            let result =
                operation(self.input.read(batch.clone(), device)?, batch.clone()).map_err(|error| {
                    let has_other_batches = batch.len() < box_count;
                    if has_other_batches {
                        let part = format!("images {} to {}", batch.start, batch.end - 1);
                        PartFailed { part, cause: error }.into()
                    } else {
                        error
                    }
                })?;
            let depth = if is_stack { box_count } else { result.shape()[0] };
            let writer = match &mut writer {
                Some(writer) => writer,
                None => writer.insert(self.writer(&self.output.path, depth)?),
            };
            writer.append(&result)?;
            progress.inc(batch.len() as u64);
        }
        drop(progress);
        if is_stack {
            note(format_args!("Worked on each of {} of the stack alone.", counted(box_count, "image")));
        }
        self.finish(writer.expect("an input has at least one box"))
    }

    /// [`run`](Self::run) in `f32`. If the operation `picks_voxels` and blends none, the output has the input's integer type.
    pub fn run_in_f32(&self, device: &Device, picks_voxels: bool, operation: &mut Operation) -> Outcome {
        if !(picks_voxels && self.input.has_integers()) {
            return self.run(device, operation);
        }
        let sample_type = self.input.file.sample_type();
        let written_type = if self.output.is_mrc() && self.input.is_wider_than_f32() {
            SampleType::F32
        } else {
            sample_type
        };
        with_voxel_type!(real written_type, T => self.run(device, |boxes, numbers| Ok(operation(boxes, numbers)?.convert::<T>()?)))
    }

    /// A file of `depth` slices with the header that is kept.
    pub fn writer(&self, path: &Path, depth: usize) -> Outcome<VolumeWriter> {
        let writer =
            create_until_interrupted(path, depth)?.with_header_of(&self.header.file).with_label(self.name);
        let writer = if self.writes_stack { writer.as_image_stack() } else { writer };
        Ok(if self.moves_contents { writer.with_moved_contents() } else { writer })
    }

    /// Completes the output, and then draws the picture from the two files.
    pub fn finish(&self, writer: VolumeWriter) -> Outcome {
        let (path, unit) = (&self.output.path, self.header.file.unit());
        warn_about(path, &writer.finish()?);
        match (VolumeFormat::of_path(path)?, unit) {
            (VolumeFormat::Mrc, Some(unit)) if unit != LengthUnit::Angstrom => {
                note(format_args!(
                    "The spacing was converted from {unit} to angstrom, the unit of MRC files."
                ));
            }
            (
                VolumeFormat::Nifti,
                Some(unit @ (LengthUnit::Angstrom | LengthUnit::Nanometre | LengthUnit::Centimetre)),
            ) => {
                note(format_args!(
                    "The spacing was converted from {unit} to um, since NIfTI lacks that unit."
                ));
            }
            _ => {}
        }
        let Some(picture) = &self.output.picture else { return Ok(()) };
        let host = Device::cpu();
        let before =
            Slices::of(&self.input.sample_for_picture(&host)?, format!("Before: {}", self.input.caption()))?;
        let file = VolumeFile::open(path)?;
        let depth = file.shape()[0];
        let shown = if self.writes_stack { depth / 2..depth / 2 + 1 } else { 0..depth };
        let mut written = file.read_slices(shown, &host)?;
        written.set_placement(written.placement().in_unit_of(&self.input.file.placement()));
        let after = Slices::of(&written, format!("After: {}", file_name(path)))?;
        slices::draw(&[before, after], self.input.file.unit(), self.keeps_level)?.save(picture)
    }
}

type Operation<'a> = dyn FnMut(Stack<f32>, Range<usize>) -> Outcome<Volume<f32>> + 'a;

/// A writer whose partial file is removed if Ctrl-C or a request to terminate ends the program.
fn create_until_interrupted(path: &Path, depth: usize) -> beadvox::Result<VolumeWriter> {
    /// What a shell reports for a program that Ctrl-C has ended.
    const INTERRUPTED: i32 = 130;
    static PARTIAL_FILES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let partial_files = || PARTIAL_FILES.lock().unwrap_or_else(PoisonError::into_inner);
    // It fails if the handler is there already, or the signal is ignored.
    _ = ctrlc::try_set_handler(move || {
        let paths = partial_files();
        paths.iter().for_each(|path| _ = std::fs::remove_file(path));
        std::process::exit(INTERRUPTED);
    });
    let mut paths = partial_files();
    let writer = VolumeWriter::create(path, depth)?;
    paths.extend(writer.partial_path().map(Path::to_owned));
    Ok(writer)
}

/// Zeros with a layer of `shape` for each of those of `like`.
pub fn layers_like<T: Scalar>(like: &Stack<T>, shape: [usize; 3]) -> beadvox::Result<Stack<T>> {
    Stack::zeros(like.stream(), like.layers(), shape)
}

/// Calls `operation` with each box and a box of `shape` for its result. The results take the placement of
/// the first.
pub fn box_by_box(
    boxes: &Stack<f32>,
    shape: [usize; 3],
    mut operation: impl FnMut(usize, VolumeView<f32>, &mut VolumeViewMut<f32>) -> Outcome,
) -> Outcome<Volume<f32>> {
    let (mut results, mut placement) = (layers_like(boxes, shape)?, None);
    for index in 0..boxes.layers() {
        let mut result = results.layer_mut(index)?;
        operation(index, boxes.layer(index)?, &mut result)?;
        placement.get_or_insert(result.placement());
    }
    results.set_placement(placement.unwrap_or_default());
    Ok(results.into_volume())
}
