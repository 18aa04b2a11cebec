//! Checks a command's outputs before the work starts.

use std::path::{Path, PathBuf};

pub(super) use beadvox::io::OutputKind as Kind;
use beadvox::io::{Destination, protect_input};

use crate::cli::Outcome;
use crate::cli::console::{self, fail};

/// No output may be an input or another output, or replace data, and each needs a folder that exists.
pub(super) fn check<'a>(
    inputs: impl IntoIterator<Item = &'a PathBuf> + Clone,
    outputs: &[Vec<(Kind, &PathBuf)>],
) -> Outcome {
    let mut places = Vec::new();
    for &(kind, output) in outputs.iter().flatten() {
        inputs.clone().into_iter().try_for_each(|input| protect_input(input, output))?;
        kind.protect_older(output)?;
        let name = output.display();
        let destination = Destination::of(output).map_err(|error| format!("cannot write {name}: {error}"))?;
        let place = match destination {
            Destination::File(file) => Destination::File(one_spelling(&file)?),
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
