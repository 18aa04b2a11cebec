//! Shot noise.

/// Below this mean, counts are drawn exactly.
const EXACT_BELOW: f64 = 50.0;

pub struct ShotNoise {
    random: fastrand::Rng,
    spare_normal: Option<f64>,
}

impl ShotNoise {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), spare_normal: None }
    }

    /// A Poisson count. For large means it is a normal one with the right skew.
    pub fn count(&mut self, mean: f64) -> f64 {
        if mean < EXACT_BELOW {
            let (mut count, mut chance) = (0.0, (-mean).exp());
            let mut left = self.random.f64() - chance;
            while left > 0.0 && chance > 0.0 {
                count += 1.0;
                chance *= mean / count;
                left -= chance;
            }
            return count;
        }
        let normal = self.normal();
        (mean + mean.sqrt() * normal + (normal * normal - 1.0) / 6.0 + 0.5) as u64 as f64
    }

    /// Marsaglia's polar method.
    pub fn normal(&mut self) -> f64 {
        if let Some(spare) = self.spare_normal.take() {
            return spare;
        }
        loop {
            let [u, v] = [(); 2].map(|()| 2.0 * self.random.f64() - 1.0);
            let squared = u * u + v * v;
            if squared > 0.0 && squared < 1.0 {
                let scale = (-2.0 * squared.ln() / squared).sqrt();
                self.spare_normal = Some(v * scale);
                return u * scale;
            }
        }
    }
}

#[test]
fn counts_have_their_mean_as_variance() {
    for mean in [0.5, 20.0, 60.0, 5000.0] {
        let mut noise = ShotNoise::new(1);
        let errors: Vec<f64> = (0..100_000).map(|_| noise.count(mean) - mean).collect();
        let moment = |power| errors.iter().map(|error| error.powi(power)).sum::<f64>() / errors.len() as f64;
        assert!(moment(1).abs() < 0.01 * mean.sqrt() && (moment(2) / mean - 1.0).abs() < 0.02, "{mean}");
    }
}
