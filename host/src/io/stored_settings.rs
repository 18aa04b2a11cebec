//! A tracker's settings as JSON, as both the settings file and the Z-table file hold them.

use serde_json::{Map, Value};

use crate::Result;
use crate::error::ensure;
use crate::tracking::Settings;

pub(super) type StoredSettings = Map<String, Value>;

pub(super) fn store(settings: &Settings) -> StoredSettings {
    let value = |text: String| text.parse().map_or(Value::String(text), Value::Number);
    settings.entries().into_iter().map(|(name, text)| (name.into(), value(text))).collect()
}

/// A setting that is absent keeps its default.
pub(super) fn restore(stored: &StoredSettings) -> Result<Settings> {
    let has_size = ["roi_width", "roi_height"].iter().all(|&name| stored.contains_key(name));
    ensure!(has_size, Malformed, "the settings lack roi_width or roi_height");
    let mut settings = Settings::new(0, 0);
    for (name, value) in stored {
        settings.set(name, &value.as_str().map_or_else(|| value.to_string(), String::from))?;
    }
    Ok(settings)
}

/// Refuses a file of a version that this one does not know.
pub(super) fn check_version(found: u64, newest: u64) -> Result<()> {
    ensure!(
        (1..=newest).contains(&found),
        Unsupported,
        "the file is of version {found}, and this beadvox reads up to version {newest}; update beadvox"
    );
    Ok(())
}
