//! What the program says: results on standard output, and warnings and progress on standard error.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub(crate) use beadvox::warning::{counted, listed};
use beadvox::{Warning, WarningKind};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// `println!`, but a closed or full output is an error and not a panic.
macro_rules! say {
    ($($text:tt)*) => {
        $crate::cli::console::print(&(format!($($text)*) + "\n"))
    };
}

pub(crate) use say;

static IS_OUTPUT_RESERVED: AtomicBool = AtomicBool::new(false);

/// Keeps standard output for a file that is written there. What the program says then goes to standard error.
pub fn reserve_standard_output() {
    IS_OUTPUT_RESERVED.store(true, Ordering::Relaxed);
}

pub fn is_standard_output_reserved() -> bool {
    IS_OUTPUT_RESERVED.load(Ordering::Relaxed)
}

pub fn print(text: &str) -> std::io::Result<()> {
    if is_standard_output_reserved() {
        std::io::stderr().write_all(text.as_bytes())
    } else {
        std::io::stdout().write_all(text.as_bytes())
    }
}

/// A line on standard error. Control characters from users' files are shown, not obeyed.
pub fn note(message: impl Display) {
    let mut line = String::new();
    for letter in message.to_string().chars() {
        if letter.is_control() { line.extend(letter.escape_default()) } else { line.push(letter) }
    }
    writeln!(std::io::stderr(), "{line}").ok();
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

/// A warning of a run, with the option that answers it.
pub fn warn_with_option(warning: Warning) {
    match warning.kind() {
        WarningKind::Clumps => warn(format_args!("{warning}; --skip-clumps leaves them out")),
        WarningKind::ClumpsLeftOut => note(format_args!("The search has {warning}.")),
        WarningKind::WeakPatternsLeftOut => {
            note(format_args!("The search has {warning}; a lower --least-strength takes them."))
        }
        WarningKind::StartsAfresh => warn(format_args!("{warning}; to continue a trace, use --after")),
        WarningKind::SeveralMovies => warn(format_args!("{warning} with --position or --channel")),
        _ => warn(warning),
    }
}

pub fn warn_about(path: &std::path::Path, warnings: &[String]) {
    warnings.iter().for_each(|warning| warn(format_args!("{}: {warning}", path.display())));
}

/// A bar for `steps` steps. It shows only on a terminal, and goes when it is dropped.
pub fn progress_bar(task: &'static str, steps: u64) -> ProgressBar {
    styled(ProgressBar::new(steps), task, "{msg} [{wide_bar}] {percent}%, {eta} left")
}

/// Likewise, for work of unknown length.
pub fn spinner(task: &'static str) -> ProgressBar {
    styled(ProgressBar::new_spinner(), task, "{msg} {spinner} {elapsed}")
}

fn styled(bar: ProgressBar, task: &'static str, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = bar.with_style(style.progress_chars("=> ").tick_chars("|/-\\ ")).with_message(task);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar.with_finish(ProgressFinish::AndClear)
}

/// Options that do not go together, where clap cannot know it.
#[derive(Debug)]
pub struct WrongUsage(pub String);

impl Display for WrongUsage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for WrongUsage {}

/// A failure in one part of a job. It keeps its cause, by which the program decides whether the CPU can take over.
#[derive(Debug)]
pub struct PartFailed {
    pub part: String,
    pub cause: Box<dyn std::error::Error + Send + Sync>,
}

impl Display for PartFailed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.part, self.cause)
    }
}

impl std::error::Error for PartFailed {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.cause)
    }
}

/// Returns a failure with a formatted message. With `usage:` before it, the exit status is 2.
macro_rules! fail {
    (usage: $($text:tt)+) => {
        return Err($crate::cli::console::WrongUsage(format!($($text)+)).into())
    };
    ($($text:tt)+) => {
        return Err(format!($($text)+).into())
    };
}

pub(crate) use fail;

pub fn file_name(path: &std::path::Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).display().to_string()
}
