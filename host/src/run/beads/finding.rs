//! Finding beads, and giving them the numbers that they have in a Z table.

use super::identity::match_field;
use crate::tracking::{BeadFinder, FoundBead, Frames, Settings};
use crate::warning::{counted, listed};
use crate::{Device, Result, Warning, WarningKind};

/// Which patterns [`find_beads`] keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// Whether to leave out beads that touch another, whose positions are biased.
    pub skip_clumps: bool,
    /// In place of the default of [`BeadFinder::with_least_strength`].
    pub least_strength: Option<f32>,
}

/// The beads in the first of `frames`, in order of their numbers. Each one's ROI names its number.
///
/// `table_places` are the [`bead_places`](crate::tracking::ZTable::bead_places) of the Z table that the beads will be
/// tracked with. Without any, the beads are numbered from the top. With them, the beads are matched to the table's as a
/// whole field, which may have moved. A bead that the table does not have, or whose match is in doubt, gets a number beyond
/// the table's, and so no z. `warn` is told of those, and of clumps.
///
/// ```
/// use beadvox::run::{Finding, find_beads};
/// use beadvox::tracking::simulation::{BeadShape, Scene};
/// use beadvox::tracking::{Frames, Settings};
///
/// let scene = Scene::new(300, 150)?.with_bead(BeadShape::dark(2.0), [90.0, 50.0, 3.0]).with_bead(BeadShape::dark(2.0), [200.0, 95.0, 3.0]);
/// let pixels: Vec<u8> = scene.render(150.0, 1);
/// // The stage has moved by 40 pixels since the table was built.
/// let places = [Some([160.0, 95.0]), Some([50.0, 50.0])];
/// let beads = find_beads(&Settings::new(64, 64), &places, &Frames::new(&pixels, 300, 150)?, Finding::default(), drop)?;
/// assert!(beads[0].roi.bead() == Some(0) && beads[0].x.round() == 200.0);
/// # Ok::<(), beadvox::Error>(())
/// ```
pub fn find_beads(
    settings: &Settings,
    table_places: &[Option<[f64; 2]>],
    frames: &Frames,
    finding: Finding,
    warn: impl FnMut(Warning),
) -> Result<Vec<FoundBead>> {
    find_beads_on(&Device::cpu(), settings, table_places, frames, finding, warn)
}

/// On the threads of a device.
pub(crate) fn find_beads_on(
    device: &Device,
    settings: &Settings,
    table_places: &[Option<[f64; 2]>],
    frames: &Frames,
    finding: Finding,
    mut warn: impl FnMut(Warning),
) -> Result<Vec<FoundBead>> {
    let finder =
        finding.least_strength.into_iter().fold(BeadFinder::new(settings), BeadFinder::with_least_strength);
    let (found, doubtful) = finder.with_threads_of(device).search(frames, 0)?;
    if let Some(strongest) = doubtful.last() {
        let message = format!(
            "taken {} with a strength of up to {strongest:.2} for dust",
            counted(doubtful.len(), "round pattern")
        );
        warn(Warning::new(WarningKind::WeakPatternsLeftOut, message));
    }
    let has_places = tells_beads_apart(table_places, settings);
    let known = has_places.then(|| {
        let places: Vec<_> = found.iter().map(|bead| [bead.x, bead.y]).collect();
        match_field(&places, table_places, frames.layout(), settings)
    });
    let known = known.flatten();

    if let skipped @ 1.. = found.iter().filter(|bead| finding.skip_clumps && bead.is_clump).count() {
        warn(Warning::new(
            WarningKind::ClumpsLeftOut,
            format!("left out {} in clumps", counted(skipped, "bead")),
        ));
    }
    let mut unused = if has_places { table_places.len() as u32 } else { 0 }..;
    let mut strangers = Vec::new();
    let mut beads = Vec::new();
    for (index, mut bead) in
        found.into_iter().enumerate().filter(|(_, bead)| !(finding.skip_clumps && bead.is_clump))
    {
        let number = known.as_ref().and_then(|known| known.beads[index]).unwrap_or_else(|| {
            let number = unused.next().expect("the range has no end");
            strangers.push(number);
            number
        });
        bead.roi = bead.roi.with_bead(number);
        beads.push(bead);
    }
    beads.sort_by_key(|bead| bead.roi.bead());

    if has_places && !strangers.is_empty() {
        let cause = match known {
            Some(_) => "the Z table has no bead where these are",
            None => "it is not certain how the beads lie against those of the Z table",
        };
        let message = format!("{cause}, so they get no z: {}", listed(&strangers));
        warn(Warning::new(WarningKind::NoTable, message).about(strangers));
    }
    let clumps: Vec<_> =
        beads.iter().filter(|bead| bead.is_clump).filter_map(|bead| bead.roi.bead()).collect();
    if !clumps.is_empty() {
        let message =
            format!("these beads are in clumps, so their positions are biased: {}", listed(&clumps));
        warn(Warning::new(WarningKind::Clumps, message).about(clumps));
    }
    Ok(beads)
}

/// False for a table without places, one of cut-out ROIs, and one in which all beads share the table of one.
fn tells_beads_apart(places: &[Option<[f64; 2]>], settings: &Settings) -> bool {
    let known: Vec<_> = places.iter().flatten().collect();
    let is_cut_out =
        |&&[x, y]: &&[f64; 2]| x < settings.roi_width() as f64 && y < settings.roi_height() as f64;
    let is_shared = known.len() > 1 && known.iter().all(|place| *place == known[0]);
    !known.iter().all(is_cut_out) && !is_shared
}
