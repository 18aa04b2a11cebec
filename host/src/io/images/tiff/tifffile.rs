//! The description that tifffile writes: `{"shape": [...], "axes": "TCYX"}`.

use serde::Deserialize;

use crate::io::images::selection::Place;

#[derive(Deserialize)]
pub(super) struct Shaped {
    shape: Vec<u64>,
    /// A letter for each length of the shape, if the writer gave them.
    #[serde(default)]
    axes: String,
    /// Whether only the first image has a directory.
    #[serde(default)]
    pub truncated: bool,
}

impl Shaped {
    pub fn parse(json: &str) -> Option<Self> {
        serde_json::from_str(json.trim_end_matches('\0')).ok()
    }

    /// The lengths of the axes that count images, slowest first.
    fn leading_lengths(&self) -> &[u64] {
        let has_sample_axis =
            self.shape.len() > 3 && self.shape.last() == Some(&1) || self.axes.ends_with("YXS");
        &self.shape[..self.shape.len().saturating_sub(2 + usize::from(has_sample_axis))]
    }

    pub fn images(&self) -> Option<u64> {
        self.leading_lengths().iter().try_fold(1, |product: u64, &length| product.checked_mul(length))
    }

    /// The places of the first `count` images, if the axes are named and have room for them.
    pub fn places(&self, count: usize) -> Option<Vec<Place>> {
        let is_named = self.axes.len() == self.shape.len() && self.axes.contains("YX");
        let place = |index: usize| {
            let (mut place, mut stride) = (Place::default(), self.images()?);
            for (&length, letter) in self.leading_lengths().iter().zip(self.axes.chars()) {
                let coordinate = match letter {
                    'C' => &mut place.channel,
                    'Z' => &mut place.slice,
                    'M' | 'R' => &mut place.position,
                    _ => &mut place.time,
                };
                stride /= length;
                *coordinate = *coordinate * length + index as u64 / stride % length;
            }
            Some(place)
        };
        (is_named && self.images()? >= count as u64).then(|| (0..count).map(place).collect())?
    }
}
