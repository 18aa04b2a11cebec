//! Checks the names of a command's outputs before the work starts.

use std::path::{Path, PathBuf};

use beadvox::io::{VolumeFormat, protect_input};

use crate::Outcome;
use crate::console::fail;

/// Measured data, which a file of another kind must not replace.
#[derive(Clone, Copy, PartialEq)]
pub enum Data {
    Volume,
    ZTable,
    RawRecording,
}

impl Data {
    fn named_like(path: &Path) -> Option<Self> {
        match path.extension()?.to_string_lossy().to_lowercase().as_str() {
            "zlut" | "radialzlut" => Some(Self::ZTable),
            "raw" | "bin" | "gz" | "bz2" => Some(Self::RawRecording),
            _ => VolumeFormat::of_path(path).ok().map(|_| Self::Volume),
        }
    }
}

/// No output may be an input or another output, or replace data, and each needs a folder that exists.
pub fn check<'a>(
    inputs: impl IntoIterator<Item = &'a PathBuf> + Clone,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Outcome {
    check_with_data(inputs, Data::Volume, [], outputs)
}

/// Likewise, with `data` outputs that may replace files of their `kind`.
pub fn check_with_data<'a>(
    inputs: impl IntoIterator<Item = &'a PathBuf> + Clone,
    kind: Data,
    data: impl IntoIterator<Item = &'a PathBuf>,
    others: impl IntoIterator<Item = &'a PathBuf>,
) -> Outcome {
    let mut places = Vec::new();
    let data = data.into_iter().map(|path| (path, Some(kind)));
    for (output, kind) in data.chain(others.into_iter().map(|path| (path, None))) {
        inputs.clone().into_iter().try_for_each(|input| protect_input(input, output))?;
        let name = output.display();
        if output.is_file() && Data::named_like(output).is_some_and(|older| Some(older) != kind) {
            fail!(
                "{name} is named like data of another kind than this output; choose another name, or delete it"
            );
        }
        let folder =
            output.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let folder = folder
            .canonicalize()
            .map_err(|cause| format!("cannot write {name}: {}: {cause}", folder.display()))?;
        let place =
            output.canonicalize().unwrap_or_else(|_| folder.join(output.file_name().unwrap_or_default()));
        if place.is_dir() {
            fail!("cannot write {name}: it is a folder");
        }
        if places.contains(&place) {
            fail!("{name} is named for two outputs");
        }
        places.push(place);
    }
    Ok(())
}

/// Makes a folder for outputs, if it is not there.
pub fn make_folder(folder: &Path) -> Outcome {
    Ok(std::fs::create_dir_all(folder)
        .map_err(|cause| format!("cannot make the folder {}: {cause}", folder.display()))?)
}
