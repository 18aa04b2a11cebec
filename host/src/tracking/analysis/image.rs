//! A frame as floats, and the filters that turn it into the gradients of its fine structure.

#[derive(Clone)]
pub(super) struct Image {
    pub width: usize,
    pub height: usize,
    pub values: Vec<f32>,
}

impl Image {
    pub fn at(&self, x: usize, y: usize) -> f32 {
        self.values[y * self.width + x]
    }

    /// The image of the same size with `value(x, y)` at each pixel.
    fn map(&self, value: impl Fn(usize, usize) -> f32) -> Self {
        let pixels = (0..self.height).flat_map(|y| (0..self.width).map(move |x| (x, y)));
        Self { values: pixels.map(|(x, y)| value(x, y)).collect(), ..*self }
    }

    /// The other pixels up to `reach` away along each axis.
    pub fn around(&self, x: usize, y: usize, reach: usize) -> impl Iterator<Item = f32> {
        let span = move |middle: usize, length: usize| {
            middle.saturating_sub(reach)..(middle + reach + 1).min(length)
        };
        let pixels =
            span(y, self.height).flat_map(move |row| span(x, self.width).map(move |column| (column, row)));
        pixels.filter(move |&pixel| pixel != (x, y)).map(|(column, row)| self.at(column, row))
    }

    /// Scaled to at most 1, without hot, dead and invalid pixels: none lies beyond the range of its neighbours.
    pub fn cleaned(&self) -> Self {
        let finite = || self.values.iter().filter(|value| value.is_finite());
        let mean =
            (finite().map(|&value| f64::from(value)).sum::<f64>() / finite().count().max(1) as f64) as f32;
        let mut cleaned = self.map(|x, y| {
            let neighbours = self.around(x, y, 1).filter(|value| value.is_finite());
            let (low, high) =
                neighbours.fold((f32::MAX, f32::MIN), |(low, high), value| (low.min(value), high.max(value)));
            match self.at(x, y) {
                _ if low > high => mean,
                value if value.is_finite() => value.clamp(low, high),
                _ => low.midpoint(high),
            }
        });
        let largest =
            cleaned.values.iter().fold(f32::MIN_POSITIVE, |largest, value| value.abs().max(largest));
        cleaned.values.iter_mut().for_each(|value| *value /= largest);
        cleaned
    }

    pub fn smoothed(&self, sigma_px: f32) -> Self {
        let reach = (3.0 * sigma_px).ceil() as usize;
        let weights: Vec<_> =
            (0..=2 * reach).map(|i| (-0.5 * (i.abs_diff(reach) as f32 / sigma_px).powi(2)).exp()).collect();
        self.filtered(|line, filtered| {
            for (middle, value) in filtered.iter_mut().enumerate() {
                let taps =
                    line[middle.saturating_sub(reach)..].iter().zip(&weights[reach.saturating_sub(middle)..]);
                let (sum, total) = taps
                    .fold((0.0, 0.0), |(sum, total), (value, weight)| (sum + value * weight, total + weight));
                *value = sum / total;
            }
        })
    }

    /// The image less its mean over a square that extends `reach` pixels each way.
    pub fn less_local_mean(&self, reach: usize) -> Self {
        let mean = self.filtered(|line, filtered| {
            let mut sums = vec![0.0; line.len() + 1];
            (0..line.len()).for_each(|i| sums[i + 1] = sums[i] + f64::from(line[i]));
            for (middle, value) in filtered.iter_mut().enumerate() {
                let (start, end) = (middle.saturating_sub(reach), (middle + reach + 1).min(line.len()));
                *value = ((sums[end] - sums[start]) / (end - start) as f64) as f32;
            }
        });
        self.map(|x, y| self.at(x, y) - mean.at(x, y))
    }

    /// With zeros in a border of this width.
    pub fn without_border(&self, border: usize) -> Self {
        let is_inside = |at: usize, length: usize| at >= border && at + border < length;
        self.map(
            |x, y| if is_inside(x, self.width) && is_inside(y, self.height) { self.at(x, y) } else { 0.0 },
        )
    }

    /// The slopes along x and y.
    pub fn gradient(&self) -> [Self; 2] {
        let ends = |middle: usize, length: usize| (middle.saturating_sub(1), (middle + 1).min(length - 1));
        let along_x = self.map(|x, y| {
            let (before, after) = ends(x, self.width);
            (self.at(after, y) - self.at(before, y)) / (after - before).max(1) as f32
        });
        let along_y = self.map(|x, y| {
            let (before, after) = ends(y, self.height);
            (self.at(x, after) - self.at(x, before)) / (after - before).max(1) as f32
        });
        [along_x, along_y]
    }

    /// Applies `filter` to every row, and then to every column.
    fn filtered(&self, filter: impl Fn(&[f32], &mut [f32])) -> Self {
        let filter_and_transpose = |image: &Self| {
            let (mut values, mut line) = (vec![0.0; image.values.len()], vec![0.0; image.width]);
            for (y, row) in image.values.chunks(image.width).enumerate() {
                filter(row, &mut line);
                values[y..].iter_mut().step_by(image.height).zip(&line).for_each(|(to, from)| *to = *from);
            }
            Self { width: image.height, height: image.width, values }
        };
        filter_and_transpose(&filter_and_transpose(self))
    }
}
