//! The name and the unit in a column's heading.

use crate::io::LengthUnit;

pub(in crate::io) const BRACKETS: [char; 6] = ['(', ')', '[', ']', '（', '）'];

const WORD_GAPS: [char; 4] = ['_', ' ', '/', ','];

pub(super) fn is_unit(word: &str) -> bool {
    word.parse::<LengthUnit>().is_ok() || ["px", "pixel", "pixels"].contains(&word.to_lowercase().as_str())
}

/// Whether a word changes the size of a unit beside it, as `10`, `x100` and `micro` do.
fn is_factor(word: &str) -> bool {
    let word = word.to_lowercase();
    word.trim_start_matches(['x', '×', '*', '.']).starts_with(|c: char| c.is_ascii_digit())
        || ["per", "pico", "nano", "micro", "milli", "centi", "n", "u", "\u{b5}", "\u{3bc}"]
            .contains(&word.as_str())
}

fn words(text: &str) -> Vec<&str> {
    text.split(WORD_GAPS).filter(|word| !word.is_empty()).collect()
}

/// The letters and digits of a heading in lower case, and its unit as in `Z (nm)`, `z [nm]`, `z_nm` or `zNm`.
/// Whatever else stands in brackets is a remark. With a factor, or with two units, there is none.
pub(in crate::io) fn heading(cell: &str) -> (String, Option<&str>) {
    let (name, remarks) = cell.split_once(BRACKETS).unwrap_or((cell, ""));
    let mut name = words(name);
    if let Some((stem, unit)) = name.last().and_then(|word| split_joined_unit(word)) {
        name.splice(name.len() - 1.., [stem, unit]);
    }
    let mut units = Vec::new();
    if let Some(place) = (1..name.len()).rfind(|&place| is_unit(name[place])) {
        units.push(name.remove(place));
        if place > 1 && name[place - 1] == "in" {
            name.remove(place - 1);
        }
    }
    let mut has_factor = name.iter().skip(1).any(|word| is_factor(word));
    for remark in remarks.split(BRACKETS).flat_map(|part| part.split([',', ';'])) {
        match words(remark)[..] {
            [unit] | [.., "in", unit] if is_unit(unit) => units.push(unit),
            [word] => has_factor |= is_factor(word),
            _ => {}
        }
    }
    units.dedup_by_key(|unit| unit.parse::<LengthUnit>().ok());
    let letters = name.iter().flat_map(|word| word.chars()).filter(|c| c.is_alphanumeric());
    (letters.flat_map(char::to_lowercase).collect(), (units.len() == 1 && !has_factor).then(|| units[0]))
}

/// Splits a word such as `posNm` or `zµm`.
fn split_joined_unit(word: &str) -> Option<(&str, &str)> {
    let after_axis = word.starts_with(['x', 'y', 'z', 'X', 'Y', 'Z']).then_some(1);
    let mut splits = word.rfind(char::is_uppercase).into_iter().chain(after_axis).map(|at| word.split_at(at));
    splits.find(|(name, unit)| !name.is_empty() && unit.len() > 1 && is_unit(unit))
}

/// Whether a heading has a unit of length anywhere, even with a factor.
pub(in crate::io) fn mentions_length(cell: &str) -> bool {
    let is_length = |word: &str| word.parse::<LengthUnit>().is_ok();
    heading(cell).1.is_some_and(is_length) || cell.split(BRACKETS).flat_map(words).skip(1).any(is_length)
}
