//! Checks the names of a command's outputs before the work starts.

use std::path::{Path, PathBuf};

use beadvox::io::protect_input;

use crate::Outcome;
use crate::console::fail;

/// No output may be an input or another output, and each needs a folder that exists.
pub fn check<'a>(
    inputs: impl IntoIterator<Item = &'a PathBuf> + Clone,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Outcome {
    let mut places = Vec::new();
    for output in outputs {
        inputs.clone().into_iter().try_for_each(|input| protect_input(input, output))?;
        let name = output.display();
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
