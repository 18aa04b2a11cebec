//! The order of a folder's files, as the user has listed them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::names::file_name;
use crate::Result;
use crate::error::{ensure, error};
use crate::io::table::Table;

pub(super) const ORDER_FILE: &str = "order.txt";

pub(super) fn is_list(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(ORDER_FILE))
}

/// Those of the `images` that the `list` names, in its order.
pub(super) fn listed(list: &Path, images: &[PathBuf]) -> Result<Vec<PathBuf>> {
    Table::text_of(list)
        .and_then(|text| named_in(&text, images))
        .map_err(|error| error.context(file_name(list)))
}

fn named_in(text: &str, images: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let names = images.iter().map(|path| (file_name(path).to_string(), path));
    // A name as it is spelt wins over one in another letter case.
    let by_name: HashMap<_, _> =
        names.clone().map(|(name, path)| (name.to_lowercase(), path)).chain(names).collect();
    let (mut paths, mut seen) = (Vec::new(), HashSet::new());
    for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
        let line = line.trim_matches(|letter: char| letter.is_whitespace() || "\",;".contains(letter));
        let name = line.rsplit(['/', '\\']).next().unwrap_or(line);
        let may_be_title = paths.is_empty() && !super::is_frame_file(Path::new(name));
        match by_name.get(name).or_else(|| by_name.get(&name.to_lowercase())) {
            Some(&path) if seen.insert(path) => paths.push(path.clone()),
            Some(_) => return Err(error!(Malformed, "line {number}: {name:.80} is listed twice")),
            None if line.is_empty() || line.starts_with('#') || may_be_title => {}
            None => return Err(error!(Malformed, "line {number}: the folder has no image {name:.80?}")),
        }
    }
    ensure!(!paths.is_empty(), Malformed, "it names no image of the folder; give one file name a line");
    Ok(paths)
}
