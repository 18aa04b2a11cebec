//! The scale of an axis, and round numbers along it.

use super::canvas::text_width;

#[derive(Clone)]
pub struct Axis {
    pub label: String,
    /// The values at the left and right, or at the bottom and top.
    ends: [f64; 2],
    logarithmic: bool,
}

impl Axis {
    pub fn between(label: impl Into<String>, start: f64, end: f64) -> Self {
        Self { label: label.into(), ends: [start, end], logarithmic: false }
    }

    /// An axis with room for the finite ones among `values`.
    pub fn around(label: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let (low, high) = finite
            .map(|value| (value, value))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            .unwrap_or_default();
        let margin =
            if high - low > 1e-9 * high.abs() { 0.03 * (high - low) } else { 1.0_f64.max(1e-3 * high.abs()) };
        Self::between(label, low - margin, high + margin)
    }

    /// A logarithmic axis of at least one decade with room for the positive ones among `values`.
    pub fn logarithmic(label: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let Self { label, ends: [low, high], .. } = Self::around(label, values.into_iter().map(f64::log10));
        let widening = (1.0 - (high - low)).max(0.0) / 2.0;
        Self { label, ends: [low - widening, high + widening], logarithmic: true }
    }

    /// Where a value lies, from 0 at the start to 1 at the end.
    pub fn share(&self, value: f64) -> f64 {
        (if self.logarithmic { value.log10() } else { value } - self.ends[0]) / (self.ends[1] - self.ends[0])
    }

    /// Round values and their text, for an axis of `length_px`.
    pub fn ticks(&self, length_px: i32, horizontal: bool) -> Vec<(f64, String)> {
        let [low, high] = [self.ends[0].min(self.ends[1]), self.ends[0].max(self.ends[1])];
        let fits = |ticks: &Vec<(f64, String)>| {
            let widest = ticks.iter().map(|(_, text)| text_width(text)).max().unwrap_or(0);
            // A short axis may be crowded, so that it keeps more than one number.
            let gap_px = if ticks.len() <= 5 { 0 } else { 22 };
            let room_px = if horizontal { widest + 4 + 2 * gap_px } else { 20 + gap_px };
            ticks.len() as i32 * room_px <= length_px || ticks.len() <= 2
        };
        if self.logarithmic {
            let ticks = |(digits, every): (&[f64], usize)| {
                let decades = (low.floor() as i32..=high.ceil() as i32).step_by(every);
                let values = decades
                    .flat_map(|decade| digits.iter().map(move |digit| (digit * 10_f64.powi(decade), decade)));
                let inside = values.filter(|&(value, _)| (0.0..=1.0).contains(&self.share(value)));
                inside.map(|(value, decade)| (value, rounded(value, decade))).collect()
            };
            let sparse = (1..100).map(|every| (&[1.0][..], every));
            return [(&[1.0, 2.0, 5.0][..], 1)]
                .into_iter()
                .chain(sparse)
                .map(ticks)
                .find(fits)
                .unwrap_or_default();
        }
        let finest = ((high - low) / 20.0).log10().floor();
        let steps = (0..9)
            .filter(|_| finest.is_finite())
            .map(|index| ([1.0, 2.0, 5.0][index % 3], finest as i32 + index as i32 / 3));
        let ticks = |(digit, decade): (f64, i32)| {
            let step = digit * 10_f64.powi(decade);
            let values = (0..=200).map(|index| ((low / step).ceil() + f64::from(index)) * step + 0.0);
            values.take_while(|&value| value <= high).map(|value| (value, rounded(value, decade))).collect()
        };
        steps.map(ticks).find(fits).unwrap_or_default()
    }
}

/// A multiple of 10 to the power of `decade`, as short text.
fn rounded(value: f64, decade: i32) -> String {
    match value.abs() {
        size if size == 0.0 || size < 1e7 && decade > -6 => {
            format!("{value:.*}", (-decade).clamp(0, 6) as usize)
        }
        size => format!("{value:.*e}", (size.log10().floor() as i32 - decade).clamp(0, 12) as usize),
    }
}
