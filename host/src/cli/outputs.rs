//! Checks a command's outputs before the work starts.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use beadvox::io::{Destination, TraceReader, TraceSettings, VolumeFormat, protect_input};

use crate::cli::Outcome;
use crate::cli::console::{self, fail};

/// So much of an older file tells its kind.
const START_BYTES: u64 = 64;

/// What a file holds. An output replaces only a file of its own kind.
#[derive(Clone, Copy)]
pub enum Kind {
    /// A CSV file with these headings, first or after that of a stack's images.
    Table(&'static str),
    Picture,
    Settings,
    Trace,
    Volume,
    ZTable,
}

impl Kind {
    pub const ROI_LIST: Self = Self::Table("bead,left,top");

    fn may_replace(self, older: &Path) -> bool {
        let mut start = Vec::new();
        let is_read =
            File::open(older).and_then(|file| file.take(START_BYTES).read_to_end(&mut start)).is_ok();
        let is_unfinished = older.extension().is_some_and(|it| it.to_string_lossy().starts_with("partial"));
        match self {
            _ if is_unfinished || !is_read => false,
            _ if start.is_empty() => true,
            Self::Table(headings) => {
                start.strip_prefix(b"image,").unwrap_or(&start).starts_with(headings.as_bytes())
            }
            Self::Picture => start.starts_with(b"\x89PNG"),
            Self::ZTable => start.starts_with(b"BEADVOXZ"),
            Self::Trace => TraceReader::open(older).is_ok(),
            Self::Volume => {
                VolumeFormat::of_path(older).is_ok() && !TraceSettings::path_beside(older).is_file()
            }
            // Their name is ours.
            Self::Settings => true,
        }
    }

    /// Outputs of this kind.
    pub fn at<'a>(self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<(Self, &'a PathBuf)> {
        paths.into_iter().map(|path| (self, path)).collect()
    }
}

/// No output may be an input or another output, or replace data, and each needs a folder that exists.
pub fn check<'a>(
    inputs: impl IntoIterator<Item = &'a PathBuf> + Clone,
    outputs: &[Vec<(Kind, &PathBuf)>],
) -> Outcome {
    let mut places = Vec::new();
    for &(kind, output) in outputs.iter().flatten() {
        inputs.clone().into_iter().try_for_each(|input| protect_input(input, output))?;
        let name = output.display();
        let destination = Destination::of(output).map_err(|error| format!("cannot write {name}: {error}"))?;
        let place = match destination {
            Destination::File(file) => {
                if file.is_file() && !kind.may_replace(&file) {
                    fail!(
                        "{name} holds data of another kind than this output; choose another name, or delete it"
                    );
                }
                Destination::File(one_spelling(&file)?)
            }
            Destination::StandardOutput => {
                console::reserve_standard_output();
                destination
            }
            _ => destination,
        };
        if places.contains(&place) {
            fail!("{name} is named for two outputs");
        }
        places.push(place);
    }
    Ok(())
}

/// The same path for every spelling of a file's, which need not exist.
fn one_spelling(file: &Path) -> Outcome<PathBuf> {
    let file = std::path::absolute(file)?;
    let in_real_folder = || Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
    Ok(file.canonicalize().ok().or_else(in_real_folder).unwrap_or(file))
}

/// Makes a folder for outputs, if it is not there.
pub fn make_folder(folder: &Path) -> Outcome {
    Ok(std::fs::create_dir_all(folder)
        .map_err(|cause| format!("cannot make the folder {}: {cause}", folder.display()))?)
}
