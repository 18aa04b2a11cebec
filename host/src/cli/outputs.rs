//! Checks the names of a command's outputs before the work starts.

use std::path::{Path, PathBuf};

use beadvox::io::{Destination, TraceSettings, VolumeFormat, protect_input};

use crate::cli::Outcome;
use crate::cli::console::{self, fail};

/// What a file holds. An output replaces no file that is named like another kind.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Csv,
    Picture,
    Settings,
    Trace,
    Volume,
    ZTable,
    /// Data in a format that is only read, or what an unfinished run has left.
    Foreign,
}

impl Kind {
    fn named_like(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        match name.rsplit_once('.')? {
            (_, extension) if extension.starts_with("partial") => Some(Self::Foreign),
            _ if TraceSettings::path_beside(path).is_file() => Some(Self::Trace),
            (stem, "json") if stem.ends_with(".settings") => Some(Self::Settings),
            (_, "arrow" | "feather") => Some(Self::Trace),
            (_, "csv") => Some(Self::Csv),
            (_, "png") => Some(Self::Picture),
            (_, "zlut") => Some(Self::ZTable),
            (stem, "gz") if stem.ends_with(".nii") => Some(Self::Volume),
            (_, "radialzlut" | "raw" | "jpg" | "jpeg" | "bin" | "gz" | "bz2") => Some(Self::Foreign),
            _ => VolumeFormat::of_path(path).ok().map(|_| Self::Volume),
        }
    }

    /// An older trace may have lost its settings, and then looks like any CSV file.
    fn may_replace(self, older: Self) -> bool {
        self == older || (self, older) == (Self::Trace, Self::Csv)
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
                let older_kinds = [output, &file].map(|path| Kind::named_like(path));
                if file.is_file() && older_kinds.into_iter().flatten().any(|older| !kind.may_replace(older)) {
                    fail!(
                        "{name} is named like data of another kind than this output; choose another name, or delete it"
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
