//! Noticing a stage that has turned back while its stated positions go on.
//!
//! The planes on the two sides of the turn then look alike, as they do on the two sides of the focus. But towards the focus a
//! bead changes ever more slowly, and towards a turn it does not.

use super::ZTable;
use super::table::Survey;
use crate::Result;
use crate::error::error;

/// The planes on each side of a turn that are compared.
const REACH_PLANES: usize = 4;
/// Planes as far on either side of a turn differ by less than this share of the squared difference of each from the turn.
const MOST_RETURN_SHARE: f32 = 0.2;
/// Halfway to those planes, a bead has made a quarter of its squared change at a turn, and a sixteenth at the focus.
const LEAST_HALFWAY_SHARE: f32 = 0.15;

fn turning_plane(Survey { usable, profiles, weights, .. }: &Survey) -> Option<usize> {
    let change = |a: usize, b: usize| {
        let rings = profiles[usable[a]].iter().zip(&profiles[usable[b]]).zip(weights);
        rings.map(|((a, b), weight)| weight * (a - b) * (a - b)).sum::<f32>()
    };
    // In a fine stack, noise hides the change over a few planes.
    let reach = REACH_PLANES.max(usable.len() / 12 / 2 * 2);
    let return_share = |&(last, first): &(usize, usize)| {
        change(last - reach, first + reach) / change(last - reach, last).min(change(first, first + reach))
    };
    // The plane at the turn may have been taken twice.
    let turns =
        (reach..usable.len().saturating_sub(reach + 1)).flat_map(|last| [(last, last), (last, last + 1)]);
    let turn @ (last, first) = turns.min_by(|a, b| return_share(a).total_cmp(&return_share(b)))?;
    let halfway = change(last - reach / 2, last) + change(first, first + reach / 2);
    let is_sharp =
        halfway > LEAST_HALFWAY_SHARE * (change(last - reach, last) + change(first, first + reach));
    (return_share(&turn) < MOST_RETURN_SHARE && is_sharp).then_some(usable[last])
}

/// Fails if most beads of `table` turn back.
pub(super) fn check(table: &ZTable) -> Result<()> {
    let ring_sizes = table.ring_sizes()?;
    let surveys = (0..table.bead_count()).map(|bead| table.survey(bead, &ring_sizes));
    let mut turns: Vec<_> =
        surveys.filter(|survey| !survey.usable.is_empty()).map(|survey| turning_plane(&survey)).collect();
    turns.sort_unstable();
    let Some(&Some(plane)) = turns.get(turns.len().saturating_sub(1) / 2) else { return Ok(()) };
    Err(error!(
        InvalidInput,
        "the beads retrace their steps after the stage position {}; the stage seems to turn back there, so give the position of each frame",
        table.stage_positions()[plane]
    ))
}
