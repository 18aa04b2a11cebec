//! A Fourier shell correlation.

use beadvox::volume::FscCurve;
use plotters::prelude::*;

use super::panel::{BOTTOM_MARGIN_PX, LEFT_MARGIN_PX, Panel, around, between};
use super::{LEGEND_WIDTH_PX, PALETTE, Picture, legend};
use crate::cli::Outcome;

const PANEL: Panel = Panel { left: LEFT_MARGIN_PX, top: 24, width: 860, height: 480 };

/// The curve, with a line at each threshold of `marks` and its text in the legend.
pub fn draw(curve: &FscCurve, marks: &[(f64, String)], unit: &str) -> Outcome<Picture> {
    Picture::new(PANEL.right() + LEGEND_WIDTH_PX, PANEL.bottom() + BOTTOM_MARGIN_PX, |canvas| {
        let colours = || PALETTE.into_iter().skip(1);
        let names = marks.iter().map(|(threshold, text)| format!("{threshold}: {text}"));
        legend(canvas, (PANEL.right(), PANEL.top), names.zip(colours()))?;

        let correlations = curve.correlations();
        let highest_frequency = curve.frequency(correlations.len() - 1);
        let x_label = format!("frequency (1 / {unit})");
        let y = around(correlations[1..].iter().copied().chain([0.0, 1.0]));
        let mut chart = PANEL.chart(canvas, "", (&x_label, between(0.0, highest_frequency)), ("FSC", y))?;
        for (&(threshold, _), colour) in marks.iter().zip(colours()) {
            chart.draw_series(LineSeries::new([(0.0, threshold), (highest_frequency, threshold)], colour))?;
        }
        // Shell 0 holds only the signs of the two means.
        let shells = correlations.iter().enumerate().skip(1).filter(|(_, value)| value.is_finite());
        let points = shells.map(|(shell, &value)| (curve.frequency(shell), value));
        chart.draw_series(LineSeries::new(points, PALETTE[0].filled()).point_size(2))?;
        Ok(())
    })
}
