//! A Z table in words, or as JSON.

use beadvox::io::ZTableFile;
use beadvox::tracking::{ImageReport, ZTableReport};
use serde_json::json;

use crate::cli::Outcome;
use crate::cli::console::{counted, listed, note, say, warn};

const NOTABLE_DRIFT_PX: f64 = 0.02;

/// The report on each bead that was measured.
pub fn reports(file: &ZTableFile) -> beadvox::Result<Vec<(usize, ZTableReport)>> {
    let beads: Vec<_> = match file.rois.is_empty() {
        true => file.table.bead_numbers().iter().map(|&bead| bead as usize).collect(),
        false => file.rois.iter().map(|roi| roi.bead as usize).collect(),
    };
    beads.into_iter().map(|bead| Ok((bead, file.table.report(bead)?))).collect()
}

pub fn as_text(file: &ZTableFile) -> Outcome {
    let (table, reports) = (&file.table, reports(file)?);
    let (settings, unit) = (table.settings(), table.unit().escape_debug());
    say!(
        "{}, {} planes, {} rings; ROIs of {}x{}, preset {}, focal shift {}",
        counted(reports.len(), "bead"),
        table.stage_positions().len(),
        table.rings(),
        settings.roi_width(),
        settings.roi_height(),
        settings.preset(),
        table.focal_shift()
    )?;
    if let Some(lag) = table.hysteresis() {
        let side = if lag < 0.0 { "lower" } else { "higher" };
        say!(
            "The sweep came back. The stage was {} {unit} {side} on its way down; the table lies between.",
            two_digits(lag.abs())
        )?;
    }
    let (mut any_ambiguous, mut restless, mut most_drift_px) = (false, 0, 0.0);
    for (bead, report) in reports {
        let ZTableReport {
            bad_planes,
            usable_range,
            ambiguous_planes,
            held_out_error,
            sensitivity,
            images,
            ..
        } = report;
        let positions = table.stage_positions();
        let step = ((positions[positions.len() - 1] - positions[0]) * table.focal_shift()).abs()
            / (positions.len() - 1) as f64;
        let figures = usable_range.as_ref().map(|_| {
            let (error, percent) = (two_digits(held_out_error), two_digits(100.0 * sensitivity * step));
            format!("z error {error} {unit} on planes left out; the profile changes by {percent}% from plane to plane")
        });
        let range =
            usable_range.map(|z| format!("z from {} to {} {unit}", *z.start() as f32, *z.end() as f32));
        any_ambiguous |= !ambiguous_planes.is_empty();
        let flaws = [("bad", bad_planes), ("ambiguous", ambiguous_planes)].into_iter();
        let flaws: String = flaws
            .filter(|(_, planes)| !planes.is_empty())
            .map(|(flaw, planes)| format!("; {flaw} planes {}", listed(planes)))
            .collect();
        say!("  bead {bead}: {}{flaws}", range.as_deref().unwrap_or("not usable"))?;
        figures.map_or(Ok(()), |figures| say!("    {figures}"))?;
        restless += usize::from(images.as_ref().is_some_and(|model| model.jitter_px > ImageReport::STILL_PX));
        most_drift_px = images.as_ref().map_or(0.0, |model| model.assumed_drift_px).max(most_drift_px);
        match images {
            Some(ImageReport { images, residual, held_out_error, shift_px: [x, y], .. }) => say!(
                "    a model of {images} images: residual {}%, z error {} {unit}; the image shifts by {x:.3} px in x and {y:.3} px in y",
                two_digits(100.0 * residual),
                two_digits(held_out_error)
            )?,
            None if table.has_images() => say!("    no model of its images")?,
            None => {}
        }
    }
    if most_drift_px > NOTABLE_DRIFT_PX {
        say!(
            "The beads moved sideways by up to {most_drift_px:.2} px, more than their shapes explain. That is taken for drift of the stage. If it comes from tilted light, sweep up and back."
        )?;
    }
    if restless > 0 {
        note(format_args!(
            "{} seemed to move sideways during the stack, so a shift of the image with z is taken out only in part; hold the beads still by a high force.",
            crate::cli::console::counted(restless, "bead")
        ));
    }
    if any_ambiguous {
        warn("ambiguous planes look like distant ones, and give poor_z; does the stack cross the focus?");
    }
    Ok(())
}

/// A positive figure with at least two significant digits.
fn two_digits(figure: f64) -> String {
    format!("{figure:.*}", (1.0 - figure.log10().floor()).clamp(0.0, 12.0) as usize)
}

pub fn as_json(file: &ZTableFile) -> Outcome {
    let (table, settings) = (&file.table, file.table.settings());
    let beads = reports(file)?.into_iter().map(|(bead, report)| {
        let range = report.usable_range.map(|z| [*z.start(), *z.end()]);
        json!({
            "bead": bead,
            "usable_range": range,
            "bad_planes": report.bad_planes,
            "ambiguous_planes": report.ambiguous_planes,
            "held_out_error": report.held_out_error,
            "sensitivity": report.sensitivity,
            "images": report.images.map(|model| json!({
                "images": model.images,
                "residual": model.residual,
                "held_out_error": model.held_out_error,
                "shift_px": model.shift_px,
                "jitter_px": model.jitter_px,
                "assumed_drift_px": model.assumed_drift_px,
            })),
        })
    });
    let description = json!({
        "roi_width": settings.roi_width(),
        "roi_height": settings.roi_height(),
        "preset": settings.preset().to_string(),
        "rings": table.rings(),
        "stage_positions": table.stage_positions(),
        "unit": table.unit(),
        "focal_shift": table.focal_shift(),
        "hysteresis": table.hysteresis(),
        "beads": beads.collect::<Vec<_>>(),
    });
    Ok(say!("{description:#}")?)
}
