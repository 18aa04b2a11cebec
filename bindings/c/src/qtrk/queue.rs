//! The jobs that wait, the threads that track them, and the results that wait to be fetched.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use beadvox::Device;
use beadvox::tracking::Tracker;

use super::recipe::Recipe;
use super::records::{Job, JobResult};
use super::warnings::Warnings;
use crate::failure::{Outcome, caught};
use crate::handles::lock;

/// qtrk's limit on the CPU. It counts at least two threads.
const JOBS_PER_THREAD: usize = 50;
/// The most jobs that a thread takes at a time.
const CPU_BATCH: usize = 8;
const GPU_BATCH: usize = 256;

pub struct Waiting {
    pub job: Job,
    pub pixels: Vec<f32>,
    pub recipe: Arc<Recipe>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Waiting>,
    /// The thread and the frame of each job that is being tracked.
    running: Vec<(ThreadId, u32)>,
    results: VecDeque<JobResult>,
    is_closed: bool,
}

impl State {
    fn len(&self) -> usize {
        self.waiting.len() + self.running.len()
    }
}

pub struct Queue {
    state: Mutex<State>,
    job_added: Condvar,
    jobs_finished: Condvar,
    threads: usize,
    batch: usize,
    /// The most jobs that wait or run.
    pub limit: usize,
    pub warnings: Warnings,
}

impl Queue {
    pub fn new(threads: usize, is_on_gpu: bool) -> Self {
        let (batch, per_thread) =
            if is_on_gpu { (GPU_BATCH, 2 * GPU_BATCH) } else { (CPU_BATCH, JOBS_PER_THREAD) };
        Self {
            state: Mutex::default(),
            job_added: Condvar::new(),
            jobs_finished: Condvar::new(),
            threads,
            batch,
            limit: per_thread * threads.max(2),
            warnings: Warnings::default(),
        }
    }

    fn when_shorter_than(&self, len: usize) -> MutexGuard<'_, State> {
        let is_too_long = |state: &mut State| state.len() >= len;
        self.jobs_finished.wait_while(lock(&self.state), is_too_long).unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for room.
    pub fn push(&self, job: Waiting) {
        self.when_shorter_than(self.limit).waiting.push_back(job);
        self.job_added.notify_one();
    }

    /// Gives a job that cannot be tracked its result, so that a program which counts them does not wait for ever.
    pub fn refuse(&self, job: Job) {
        lock(&self.state).results.push_back(JobResult::unknown(job));
    }

    pub fn wait_until_idle(&self) {
        drop(self.when_shorter_than(1));
    }

    /// The jobs that wait or run.
    pub fn len(&self) -> usize {
        lock(&self.state).len()
    }

    /// Whether a result of this frame is still to be fetched.
    pub fn owes(&self, frame: u32) -> bool {
        let state = lock(&self.state);
        state.running.iter().any(|&(_, running)| running == frame)
            || state.waiting.iter().any(|waiting| waiting.job.frame == frame)
            || state.results.iter().any(|result| result.job.frame == frame)
    }

    pub fn result_count(&self) -> usize {
        lock(&self.state).results.len()
    }

    /// Takes the oldest results.
    pub fn fetch(&self, most: usize) -> Vec<JobResult> {
        let results = &mut lock(&self.state).results;
        results.drain(..most.min(results.len())).collect()
    }

    /// Ends the threads once they have finished what they are tracking.
    pub fn close(&self) {
        lock(&self.state).is_closed = true;
        self.job_added.notify_all();
    }

    /// A thread's share of the jobs that have the recipe of the oldest.
    fn take(&self) -> Option<Vec<Waiting>> {
        let has_nothing = |state: &mut State| state.waiting.is_empty() && !state.is_closed;
        let mut state =
            self.job_added.wait_while(lock(&self.state), has_nothing).unwrap_or_else(PoisonError::into_inner);
        let oldest = state.waiting.front().filter(|_| !state.is_closed)?;
        let share = state.waiting.len().div_ceil(self.threads).min(self.batch);
        let count = state
            .waiting
            .iter()
            .take(share)
            .take_while(|job| Arc::ptr_eq(&job.recipe, &oldest.recipe))
            .count();
        let (batch, own_thread): (Vec<_>, _) =
            (state.waiting.drain(..count).collect(), thread::current().id());
        state.running.extend(batch.iter().map(|waiting| (own_thread, waiting.job.frame)));
        Some(batch)
    }

    /// The life of one thread.
    pub fn work(&self, device: Device, may_leave_gpu: bool) {
        let own_thread = thread::current().id();
        let mut worker = Worker { device, may_leave_gpu, current: None, pixels: Vec::new() };
        while let Some(batch) = self.take() {
            let results = caught(|| worker.track(&batch, &self.warnings)).unwrap_or_else(|failure| {
                self.warnings.add(format!("results are NaN: {}", failure.message));
                batch.iter().map(|waiting| JobResult::unknown(waiting.job)).collect()
            });
            let mut state = lock(&self.state);
            state.running.retain(|&(thread, _)| thread != own_thread);
            state.results.extend(results);
            self.jobs_finished.notify_all();
        }
    }
}

struct Worker {
    device: Device,
    may_leave_gpu: bool,
    current: Option<(Arc<Recipe>, Tracker)>,
    pixels: Vec<f32>,
}

impl Worker {
    /// If a GPU that the user has not named fails, the CPU tracks this batch and all later ones.
    fn track(&mut self, batch: &[Waiting], warnings: &Warnings) -> Outcome<Vec<JobResult>> {
        match self.track_on_own_device(batch, warnings) {
            Err(failure) if self.device.is_gpu() && self.may_leave_gpu => {
                warnings.add(format!("the CPU has taken over from {}: {}", self.device, failure.message));
                self.device = Device::cpu().with_threads(1)?;
                self.track_on_own_device(batch, warnings)
            }
            outcome => outcome,
        }
    }

    fn track_on_own_device(&mut self, batch: &[Waiting], warnings: &Warnings) -> Outcome<Vec<JobResult>> {
        let recipe = &batch[0].recipe;
        let mut tracker = match self.current.take() {
            Some((last, tracker)) if Arc::ptr_eq(&last, recipe) => tracker,
            _ => recipe.tracker_on(&self.device)?,
        };
        self.pixels.clear();
        batch.iter().for_each(|waiting| self.pixels.extend_from_slice(&waiting.pixels));
        let jobs: Vec<Job> = batch.iter().map(|waiting| waiting.job).collect();
        let results = recipe.track(&mut tracker, &jobs, &mut self.pixels, warnings)?;
        self.current = Some((recipe.clone(), tracker));
        Ok(results)
    }
}
