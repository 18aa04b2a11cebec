//! The pace of a trace's frames, and the pauses between them, from their time stamps.

use crate::cli::console::warn;

/// A stamp may come late, and the next ones then catch up. A delay is a pause if it lasts for so many frames.
const LASTING_FRAMES: usize = 32;
/// A step is an ordinary one if it is within this share of the median. That takes in rounded stamps, but no missing frame.
const ORDINARY_SHARE: f64 = 0.6;

#[derive(Default)]
pub struct Clock {
    /// Frames with their times.
    ticks: Vec<(u64, f64)>,
    /// The earliest and the latest of those frames.
    span: Option<[u64; 2]>,
}

/// The frames after pauses, in order, each with the frames that would have filled all pauses so far.
#[derive(Default)]
pub struct Pauses(Vec<(u64, u64)>);

impl Pauses {
    /// The number that the frame would have if the camera had gone on.
    pub fn counted_through(&self, frame: u64) -> u64 {
        let earlier = &self.0[..self.0.partition_point(|&(first, _)| first <= frame)];
        frame.saturating_add(earlier.last().map_or(0, |&(_, skipped)| skipped))
    }
}

impl Clock {
    pub fn tick(&mut self, frame: u64, time_s: f64) {
        if self.span.is_none_or(|[first, last]| !(first..=last).contains(&frame)) {
            let [first, last] = self.span.unwrap_or([frame; 2]);
            self.span = Some([first.min(frame), last.max(frame)]);
            self.ticks.push((frame, time_s));
        }
    }

    /// The time between frames while the camera ran, and its pauses.
    pub fn pace(mut self) -> Option<(f64, Pauses)> {
        self.ticks.sort_by_key(|&(frame, _)| frame);
        let ticks = &self.ticks;
        let usual_s = usual_interval_s(ticks)?;
        let frames_before = |index: usize| ticks[index].0 - ticks[index - 1].0;
        let stride = (1..ticks.len()).map(frames_before).min()?;
        let (mut pauses, mut skipped) = (Vec::new(), 0_u64);
        let (mut running_s, mut running_frames, mut uneven_steps) = (0.0, 0.0, 0);
        for index in 1..ticks.len() {
            let (step_s, frames) = (ticks[index].1 - ticks[index - 1].1, frames_before(index) as f64);
            let excess = (step_s / usual_s - frames) / stride as f64;
            let strides = match excess {
                0.5.. => excess.min(lasting_delay_s(ticks, index, usual_s) / usual_s / stride as f64).round()
                    as u64,
                // After a clock that was set back, nobody knows how long the pause was.
                _ if excess < -(LASTING_FRAMES as f64) => ticks.len() as u64,
                _ => 0,
            };
            if strides > 0 {
                skipped = skipped.saturating_add(strides.saturating_mul(stride));
                pauses.push((ticks[index].0, skipped));
            } else {
                (running_s, running_frames) = (running_s + step_s, running_frames + frames);
                uneven_steps += usize::from(excess.abs() > 0.5);
            }
        }
        if let Some((frame, _)) = pauses.first() {
            warn(format_args!(
                "the time stamps show pauses, which count as gaps: {}, first before frame {frame}",
                pauses.len()
            ));
        }
        if uneven_steps > 0 {
            warn(format_args!(
                "{uneven_steps} steps of the time stamps are off by over half, but the frames are taken to be evenly spaced"
            ));
        }
        Some((running_s / running_frames, Pauses(pauses))).filter(|(interval_s, _)| *interval_s > 0.0)
    }
}

/// The mean of the ordinary steps. Where stamps are too coarse or too unsteady for that, the median pace of stretches.
fn usual_interval_s(ticks: &[(u64, f64)]) -> Option<f64> {
    let sorted_paces_s = |length: usize| {
        let pace_s = |stretch: &[(u64, f64)]| {
            (stretch[length].1 - stretch[0].1) / (stretch[length].0 - stretch[0].0) as f64
        };
        let mut paces_s: Vec<_> = ticks.windows(length + 1).map(pace_s).collect();
        paces_s.sort_by(f64::total_cmp);
        paces_s
    };
    let mut steps_s = sorted_paces_s(1);
    let (count, median_s) = (steps_s.len(), *steps_s.get(steps_s.len().saturating_sub(1) / 2)?);
    steps_s.retain(|step_s| (step_s - median_s).abs() < ORDINARY_SHARE * median_s);
    let usual_s = if 4 * steps_s.len() >= 3 * count {
        steps_s.iter().sum::<f64>() / steps_s.len() as f64
    } else {
        let paces_s = sorted_paces_s((count / 4).clamp(1, LASTING_FRAMES));
        paces_s[(paces_s.len() - 1) / 2]
    };
    (usual_s > 0.0).then_some(usual_s)
}

/// How much later the promptest stamp from `index` on is than the promptest one before it.
fn lasting_delay_s(ticks: &[(u64, f64)], index: usize, interval_s: f64) -> f64 {
    let least_delay_s = |ticks: &[(u64, f64)]| {
        ticks.iter().map(|&(frame, time_s)| time_s - frame as f64 * interval_s).fold(f64::INFINITY, f64::min)
    };
    let (before, after) = ticks.split_at(index);
    least_delay_s(&after[..after.len().min(LASTING_FRAMES)])
        - least_delay_s(&before[index.saturating_sub(LASTING_FRAMES)..])
}
