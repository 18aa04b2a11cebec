//! A Fourier shell correlation.

use beadvox::volume::FscCurve;

use super::axis::Axis;
use super::canvas::{Canvas, PALETTE, Rectangle};
use super::plot::{BOTTOM_MARGIN, LEFT_MARGIN, Plot};

const AREA: Rectangle = Rectangle { left: LEFT_MARGIN, top: 70, width: 860, height: 480 };

/// The curve, with a line at each threshold of `marks` and its text in the legend.
pub fn draw(curve: &FscCurve, marks: &[(f64, String)], unit: &str) -> Canvas {
    let mut canvas = Canvas::new(AREA.right() + 40, AREA.bottom() + BOTTOM_MARGIN);
    let colours = || PALETTE.into_iter().skip(1);
    let legend: Vec<_> =
        marks.iter().map(|(threshold, text)| format!("{threshold}: {text}")).zip(colours()).collect();
    canvas.legend(LEFT_MARGIN, 10, 2, &legend);

    let correlations = curve.correlations();
    let highest_frequency = curve.frequency(correlations.len() - 1);
    let x = Axis::between(format!("frequency (1 / {unit})"), 0.0, highest_frequency);
    let y = Axis::around("FSC", correlations[1..].iter().copied().chain([0.0, 1.0]));
    let mut plot = Plot::new(&mut canvas, AREA, "", x, y);
    for (&(threshold, _), colour) in marks.iter().zip(colours()) {
        plot.curve([(0.0, threshold), (highest_frequency, threshold)], 1.3, colour);
    }
    // Shell 0 holds only the signs of the two means.
    let points =
        correlations.iter().enumerate().skip(1).map(|(shell, &value)| (curve.frequency(shell), value));
    plot.curve(points, 2.2, PALETTE[0]);
    canvas
}
