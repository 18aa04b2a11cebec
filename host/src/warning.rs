//! What a user should hear of, although the work goes on.

use std::fmt;

/// The class of a [`Warning`], for callers that react to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WarningKind {
    /// A GPU that `auto` picked does not open or has failed, so the CPU does the work.
    CpuTakesOver,
    /// A reference bead moves against the others, and is left out of the drift.
    ReferenceSlips,
    /// Two reference beads have moved apart and neither can be blamed, so the drift is unknown.
    ReferencesPart,
    /// In some frames no reference bead tells the drift.
    DriftUnknown,
    /// Beads that were found touch others.
    Clumps,
    /// Beads that touch others were found, and left out.
    ClumpsLeftOut,
    /// Patterns that may be small beads were taken for dust.
    WeakPatternsLeftOut,
    /// Beads that were found cannot be matched to those of the Z table, and get no z.
    NoTable,
    /// ROIs overhang the frame, or are far from where their tables were measured.
    OddRois,
    /// Something had to be assumed in reading a file.
    OddFile,
    /// A recording has several stage positions or channels, and none was chosen.
    SeveralMovies,
    /// A file is not as it was when the settings were stored.
    ChangedFile,
    /// A run starts within a recording without continuing a trace.
    StartsAfresh,
    /// Rows waited too long to be collected, and are now only in the trace.
    RowsNotCollected,
}

/// A message that names its cause, with a [kind](Warning::kind) and the beads that it is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    kind: WarningKind,
    message: String,
    beads: Vec<u32>,
}

impl Warning {
    pub(crate) fn new(kind: WarningKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), beads: Vec::new() }
    }

    pub(crate) fn about(self, beads: impl Into<Vec<u32>>) -> Self {
        Self { beads: beads.into(), ..self }
    }

    /// The class of the warning.
    pub fn kind(&self) -> WarningKind {
        self.kind
    }

    /// The beads that it is about. For most kinds there are none.
    pub fn beads(&self) -> &[u32] {
        &self.beads
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// `1 bead` or `2 beads`.
pub(crate) fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

/// Numbers with commas between them, cut short if they are many.
pub(crate) fn listed(numbers: impl IntoIterator<Item: fmt::Display>) -> String {
    let mut numbers = numbers.into_iter();
    let shown: Vec<_> = numbers.by_ref().take(24).map(|number| number.to_string()).collect();
    match numbers.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
