//! The background that has been learnt around some beads.

use beadvox::tracking::Background;

use super::panel::Panel;
use super::shades::{BAR_WIDTH_PX, Shades};
use super::{Picture, write};
use crate::cli::Outcome;

const IMAGE_PX: i32 = 260;
const GAP_PX: i32 = 32;
const COLUMNS: i32 = 3;

pub fn draw(beads: &[(u32, &Background)]) -> Outcome<Picture> {
    let shades = Shades::spanning(beads.iter().flat_map(|(_, background)| background.light.iter().copied()));
    let panel_of = |index: i32| Panel {
        left: GAP_PX + index % COLUMNS * (IMAGE_PX + GAP_PX),
        top: 2 * GAP_PX + index / COLUMNS * (IMAGE_PX + 2 * GAP_PX),
        width: IMAGE_PX,
        height: IMAGE_PX,
    };
    let (rightmost, last) = (panel_of(COLUMNS - 1), panel_of(beads.len() as i32 - 1));
    Picture::new(rightmost.right() + BAR_WIDTH_PX, last.bottom() + GAP_PX, |canvas| {
        write(
            canvas,
            (GAP_PX, GAP_PX / 4),
            "The light without the bead, and the residual variance that dividing by it leaves",
        )?;
        for (index, (bead, Background { size: [width, height], light, residual_share, .. })) in
            (0..).zip(beads)
        {
            let panel = panel_of(index);
            write(
                canvas,
                (panel.left, panel.top - 3 * GAP_PX / 4),
                &format!("bead {bead}: {:.0}%", 100.0 * residual_share),
            )?;
            shades.draw(canvas, panel, [*height, *width], |y, x| light[y * width + x])?;
        }
        shades.draw_bar(canvas, rightmost)
    })
}
