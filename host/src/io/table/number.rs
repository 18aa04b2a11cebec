//! Numbers with either decimal mark.

/// Whether a cell is a program's word for no number.
pub(in crate::io) fn is_missing(cell: &str) -> bool {
    let word = cell.trim().to_lowercase();
    ["nan", "inf", "-inf", "na", "n/a", "null", "none", "-", "#n/a"].contains(&word.as_str())
        || word.starts_with('#') && word.ends_with('!') && !word.contains(' ')
}

pub(in crate::io) fn looks_numeric(cell: &str) -> bool {
    parse_number(cell, '.').or_else(|| parse_number(cell, ',')).is_some()
}

/// The decimal mark of a number that makes sense with only one of the two.
pub(in crate::io) fn decimal_mark(cell: &str) -> Option<char> {
    match (parse_number(cell, '.'), parse_number(cell, ',')) {
        (Some(_), None) => Some('.'),
        (None, Some(_)) => Some(','),
        _ => None,
    }
}

/// A finite number with this decimal mark. Its whole part may be grouped in threes.
pub(in crate::io) fn parse_number(cell: &str, mark: char) -> Option<f64> {
    let cell = cell.replace(['\u{2212}', '\u{2013}'], "-");
    let unsigned = cell.trim_start_matches(['-', '+']);
    let sign = &cell[..cell.len() - unsigned.len()];
    let (whole, rest) = unsigned.split_at(unsigned.find([mark, 'e', 'E']).unwrap_or(unsigned.len()));
    let groups: Vec<_> = whole.split([',', '.', '\'', '’', ' ', '\u{a0}', '\u{202f}']).collect();
    let grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    let rest = rest.strip_prefix(mark).map_or_else(|| rest.into(), |fraction| format!(".{fraction}"));
    let number: f64 = format!("{sign}{}{rest}", groups.concat()).parse().ok()?;
    (number.is_finite() && (groups.len() == 1 || grouped)).then_some(number)
}
